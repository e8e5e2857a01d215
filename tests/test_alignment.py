import torch
from hypothesis import given
from hypothesis import strategies as st

from redraft.prototype.hints import align

words = st.lists(st.integers(1, 4), min_size=1, max_size=8)


def test_hints_and_tallies_worked_by_hand():
    # a b c -> a x c, at the step that predicts c, having written a and x.
    aligned = align(torch.tensor([[1, 2, 3, 0]]), torch.tensor([[1, 9, 3, 0]]))
    positions = [hint.nonzero().flatten().tolist() for hint in aligned.hints[0, 2].T]
    assert positions == [[], [], [], [2], [1], [], [0], [2]]
    assert torch.allclose(aligned.tallies[0, 2], torch.tensor([1 / 3, 1 / 3, 2 / 3, 1.098612]))


@given(words, words, words, words)
def test_a_step_never_sees_its_own_token_or_later_ones(prototype, prefix, one_end, other_end):
    first, second = (
        align(torch.tensor([[*prototype, 0]]), torch.tensor([[*prefix, *end, 0]]))
        for end in (one_end, other_end)
    )
    for a, b in zip(first, second, strict=True):
        assert torch.equal(a[:, : len(prefix) + 1], b[:, : len(prefix) + 1])
