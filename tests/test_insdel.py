"""The letter tasks, and training and decoding of the Insertion-Deletion Transformer."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU
from scipy.stats import bootstrap

from redraft.errors import UserError
from redraft.insdel import recipes
from redraft.insdel.canvas import END, Symbols, open_slots
from redraft.insdel.layers import InsertionDeletion, Stack, fraction_of_side
from redraft.insdel.model import InsertionDeletionTransformer
from redraft.insdel.recipes import OURS, PAPER, train
from redraft.insdel.scores import bleu, deletion_quality, gain_interval, tune_end_penalty
from redraft.insdel.targets import outside_subsequence
from redraft.insdel.tasks import LETTERS, Pairs, as_text, make_task
from redraft.insdel.translator import Translator
from redraft.training.muon import MOMENTUM, Muon

SYMBOLS = Symbols(LETTERS)
SHIFT = make_task("shift")
both_recipes = pytest.mark.parametrize("recipe", [PAPER, OURS], ids=["paper", "ours"])


def small(recipe, **changes):
    sizes = {"width": 16, "heads": 2, "feed_forward": 16, "layers": 1, "deletion_layers": 1}
    return replace(recipe, model=replace(recipe.model, **sizes | changes))


def untrained(recipe, longest=9):
    model = InsertionDeletion(small(recipe, layers=2).model, len(SYMBOLS), longest)
    return Translator(model, SYMBOLS)


@pytest.mark.parametrize(
    ("task", "sizes", "longest", "shift"),
    [("shift", (1000, 100), 9, 10), ("caesar", (100_000, 1000), 24, 25)],
)
def test_tasks_are_the_papers(task, sizes, longest, shift):
    examples, _, test = make_task(task)
    assert (len(examples.sources), len(test.sources)) == sizes
    assert {len(source.split()) for source in examples.sources} == set(range(3, longest + 1))
    for source, target in zip(*test, strict=True):
        assert target.split() == [chr((ord(c) - 97 + shift) % 26 + 97) for c in source.split()]


def test_the_disjoint_split_divides_all_147_runs():
    splits = make_task("shift-disjoint")
    examples, valid, test = (set(split.sources) for split in splits)
    assert len(examples | valid | test) == len(examples) + len(valid) + len(test) == 147
    assert all(run.replace(" ", "") in "".join(LETTERS) for run in examples | valid | test)
    assert splits.overlap() == 0 and SHIFT.overlap() > 0.95


def test_fractions_run_from_0_to_1_along_each_side():
    fractions = fraction_of_side(SYMBOLS.rows(["a b c"], ["d"]))
    assert fractions.tolist() == [[0, 0.25, 0.5, 0.75, 1, 0.5, 1]]


@both_recipes
def test_each_loss_reaches_only_its_own_stack(recipe):
    model = untrained(recipe).model
    insertion, deletion = model(SYMBOLS.rows(*SHIFT.valid), recipe.objective)
    for loss, own, other in [
        (deletion, model.deleter, model.inserter),
        (insertion, model.inserter, model.deleter),
    ]:
        model.zero_grad()
        loss.sum().backward()
        assert all(weight.grad.any() for weight in own.parameters())
        assert all(weight.grad is None or not weight.grad.any() for weight in other.parameters())


@both_recipes
@pytest.mark.parametrize("reverse_share", [0, 0.5])
@pytest.mark.parametrize("layers", [1, 2])
def test_skipping_padding_changes_no_loss_or_gradient(recipe, reverse_share, layers, monkeypatch):
    objective = replace(recipe.objective, p_adv=0.3, reverse_share=reverse_share)
    sizes = small(recipe, layers=layers, deletion_layers=layers).model
    model, rows = InsertionDeletion(sizes, len(SYMBOLS), 9), SYMBOLS.rows(*SHIFT.train.first(16))
    tokens, found = [], []
    model.deleter.blocks[-1].feed_forward.register_forward_pre_hook(
        lambda _, inputs: tokens.append(inputs[0][..., 0].numel())
    )
    skipping = Stack.forward

    def whole(stack, rows, needed=None, hint=0):
        return skipping(stack, rows, None, hint)

    for forward in (skipping, whole):
        monkeypatch.setattr(Stack, "forward", forward)
        torch.manual_seed(0)
        nats = model(rows, objective)
        found.append([nats, torch.autograd.grad(sum(nats).sum(), list(model.parameters()))])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
    assert tokens[0] < tokens[1] / 2


def test_the_interval_of_a_gain_is_that_of_resampling_the_texts():
    targets = SHIFT.valid.targets[:30]
    own, other = ([t[2:] if n % k else t for n, t in enumerate(targets)] for k in (2, 5))

    def gain(picks):
        chosen = [[texts[n] for n in picks] for texts in (own, other, targets)]
        return bleu(chosen[0], chosen[2]) - bleu(chosen[1], chosen[2])

    peer = bootstrap([range(30)], gain, n_resamples=300, method="percentile", rng=0)
    assert gain_interval(own, other, targets, 2000) == pytest.approx(
        tuple(peer.confidence_interval), abs=0.6 * peer.standard_error
    )
    assert gain_interval(own, own, targets, 50) == (0, 0)


@both_recipes
def test_one_training_serves_both_rows(recipe):
    """The insertion stack ends the same whether or not a deletion stack trained beside it."""
    alone, together = (
        train(small(recipe, deletion_layers=layers), SYMBOLS, SHIFT.train, SHIFT.valid.first(2), 12)
        for layers in (0, 1)
    )
    torch.testing.assert_close(*(t.model.inserter.state_dict() for t, _ in (alone, together)))


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def run(checkpoint):
        data = SHIFT.train, SHIFT.valid.first(2)
        return train(small(OURS), SYMBOLS, *data, 12, points=3, checkpoint=checkpoint)[0].model

    tuning = Mock(side_effect=[(0.0, 0.0)] * 2 + [KeyboardInterrupt])  # at the second point
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recipes, "tune_end_penalty", tuning)
        run(tmp_path / "resume")
    assert (tmp_path / "resume").exists()
    resumed, whole = run(tmp_path / "resume").state_dict(), run(None).state_dict()
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_it_learns_to_edit_sentences_in_both_directions():
    pairs = Pairs(
        ["the soup was hot", "my tea is cold", "no bread"],
        ["the soup was very very good", "tea is cold", "no fresh bread today"],
    )
    symbols = Symbols(sorted(set(" ".join(pairs.sources + pairs.targets).split())))
    recipe = small(OURS, width=32, feed_forward=64, layers=2)
    recipe = replace(recipe, objective=replace(recipe.objective, reverse_share=0.5))
    translator, _ = train(recipe, symbols, Pairs(*(texts * 32 for texts in pairs)), pairs, 250)
    assert translator.translate(pairs.sources) == pairs.targets
    assert translator.translate(pairs.targets, reverse=True) == pairs.sources


@both_recipes
def test_scores_are_the_same_alone_and_padded(recipe):
    model = untrained(recipe).model
    rows = SYMBOLS.rows(["a b", "c d e f g"], ["k", "m n o p"])
    for score in (model.insertion_log_probs, model.deletion_logits):
        torch.testing.assert_close(score(rows)[0, :6], score(rows[:1, :6])[0])


@both_recipes
@pytest.mark.parametrize(
    ("end_bias", "delete_bias", "steps", "length"),
    [(100, -100, 1, 0), (-100, 100, 1, 0), (-100, -100, 6, 19)],
    ids=["never inserts", "deletes all it inserts", "never stops inserting"],
)
def test_decoding_ends(recipe, end_bias, delete_bias, steps, length):
    translator = untrained(recipe)
    translator.model.inserter.head[1].bias.data[END] = end_bias
    translator.model.deleter.head[1].bias.data[0] = delete_bias
    for trace in translator.trace(["a", "a b c d e f g h i"]):
        assert (len(trace.steps), len(trace.output.split())) == (steps, length)


def test_a_cycle_is_cut_off(monkeypatch):
    """One token is kept, three are all deleted, and so on for ever."""
    translator = untrained(PAPER)
    translator.model.inserter.head[1].bias.data[END] = -100
    monkeypatch.setattr(
        translator.model, "deletion_logits", lambda rows: torch.full(rows.shape, rows.shape[1] - 5)
    )
    (trace,) = translator.trace(["a"], max_steps=7)
    assert [len(step.result.split()) for step in trace.steps] == [1, 0, 1, 0, 1, 0, 1]


@both_recipes
def test_traces_are_the_same_alone_and_batched_and_replay_to_the_output(recipe):
    translator = untrained(recipe)
    sources, starts = SHIFT.test.sources[:8], ["", "a", "z " * 19, "q q q"] * 2
    traces = translator.trace(sources, starts=starts, max_steps=5)
    assert any(any(step.deleted) for trace in traces for step in trace.steps)
    for trace, source, start in zip(traces, sources, starts, strict=True):
        assert [trace] == translator.trace([source], starts=[start], max_steps=5)
        canvas = start.split()
        for step in trace.steps:
            assert [t for t, new in zip(*step[:2], strict=True) if not new] == canvas
            canvas = step.result.split()


def test_the_end_penalty_is_taken_from_the_log_probability_of_end():
    translator = untrained(PAPER)
    translator.model.inserter.head[1].bias.data[END] = 5
    log_probs = translator.model.insertion_log_probs(SYMBOLS.rows(["a"], [""]))[0, -1]
    margin = (log_probs[END] - log_probs[1:].max()).item()
    for change, length in ((-0.01, 0), (0.01, 1)):
        options = {"end_penalty": margin + change, "max_steps": 1, "deletion": False}
        assert len(translator.translate(["a"], **options)[0]) == length


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["a", ""], {}, "Source 2 is empty"),
        ([" \n"], {}, "Source 1 is empty"),
        (["a B"], {}, "symbol 'B'"),
        (["abc"], {}, "symbol 'abc'. Separate symbols by spaces"),
        (["a [SEP]"], {}, r"symbol '\[SEP\]'"),
        (["a " * 10], {}, "Source 1 is longer than this model's limit of 9"),
        ("a b c", {}, "list of strings"),
        ([["a", "b"]], {}, "list of strings"),
        (["a"], {"starts": ["?"]}, "symbol '\\?'"),
        (["a"], {"starts": ["a " * 20]}, "Start 1 is longer than this model's limit of 19"),
        (["a"], {"starts": []}, "1 sources, but 0 starts"),
        (["a"], {"reverse": True}, "not trained to write the source side"),
        (["a"], {"max_steps": 0}, "at least 1"),
    ],
)
def test_bad_input_is_named(sources, options, message):
    with pytest.raises(UserError, match=message):
        untrained(PAPER).translate(sources, **options)


def test_spacing_does_not_matter_and_no_sources_give_no_outputs():
    translator = untrained(OURS)
    assert translator.trace([" a\tb\u00a0 c\r\n"]) == translator.trace(["a b c"])
    assert translator.translate([]) == []


@given(st.lists(st.tuples(*[st.text("ab", max_size=12).map(" ".join)] * 2), min_size=1, max_size=5))
def test_bleu_is_sacrebleus(pairs):
    outputs, targets = zip(*pairs, strict=True)
    peer = BLEU(tokenize="none", smooth_method="none").corpus_score(outputs, [targets])
    assert bleu(outputs, targets) == pytest.approx(peer.score)


def test_muon_is_pytorchs_within_bfloat16():
    start = [torch.randn(shape) for shape in ((24, 8), (8, 16), (24, 8))]
    ours, theirs = ([torch.nn.Parameter(weight.clone()) for weight in start] for _ in range(2))
    optimizers = [
        Muon(ours, 0.05, 0.1),
        torch.optim.Muon(theirs, 0.05, 0.1, MOMENTUM, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(4):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = other.grad = torch.randn_like(mine)
        for optimizer in optimizers:
            optimizer.step()
    for first, mine, other in zip(start, ours, theirs, strict=True):
        assert (mine - other).norm() < 0.03 * (other - first).norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@both_recipes
def test_it_trains_on_a_gpu_and_scores_as_on_the_cpu(recipe):
    data = SHIFT.train, SHIFT.valid.first(4)
    model = train(small(recipe), SYMBOLS, *data, 10, device="cuda")[0].model
    rows = SYMBOLS.rows(*SHIFT.test)
    on_gpu = model.deletion_logits(rows.cuda()).cpu()
    torch.testing.assert_close(on_gpu, model.cpu().deletion_logits(rows), atol=1e-3, rtol=0)


@pytest.mark.parametrize("p_adv", [0.0, 0.5])
def test_the_paper_recipe_trains_the_papers_model(p_adv):
    rows, found = SYMBOLS.rows(*SHIFT.train.first(16)), []
    for kind in (InsertionDeletionTransformer, InsertionDeletion):
        torch.manual_seed(0)
        model = kind(PAPER.model, len(SYMBOLS), 9)
        nats = model(rows, replace(PAPER.objective, p_adv=p_adv))
        sum(nats).sum().backward()
        found.append([model.state_dict(), nats, [weight.grad for weight in model.parameters()]])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("logits", ["own", "constant", "doubled letters"])
def test_the_deleters_auc_counts_every_pair_of_a_mistake_and_a_right_token(logits, monkeypatch):
    model, seen = InsertionDeletion(small(PAPER).model, len(SYMBOLS), 9), []
    pairs = SHIFT.valid.first(6)
    score = {
        "own": model.deletion_logits,
        "constant": torch.zeros_like,
        "doubled letters": lambda rows: (rows == rows.roll(1, 1)).long(),
    }[logits]
    monkeypatch.setattr(model, "deletion_logits", lambda rows: seen.append(rows) or score(rows))
    found = deletion_quality(Translator(model, SYMBOLS), pairs, 4.0)

    wrong, right = [], []
    for rows in seen:
        doomed, counted = (
            outside_subsequence(rows, SYMBOLS.rows(*pairs)),
            open_slots(rows) & (rows > 2),
        )
        wrong += score(rows)[counted & doomed].tolist()
        right += score(rows)[counted & ~doomed].tolist()
    wins = [(a > b) + (a == b) / 2 for a in wrong for b in right]
    assert found["mistakes"] == len(wrong) > 10
    assert found["auc"] == pytest.approx(sum(wins) / len(wins), abs=1e-3)


def test_a_penalty_in_training_changes_what_the_deleter_sees_and_nothing_else():
    model, rows = untrained(PAPER).model, SYMBOLS.rows(*SHIFT.train.first(16))
    model.inserter.head[1].bias.data[0] = 5  # so that every slot ends
    widths, found = [], []
    model.deleter.register_forward_pre_hook(lambda _, given: widths.append((given[0] > 0).sum()))
    for penalty in (0, 10):
        torch.manual_seed(0)
        found.append(model(rows, replace(PAPER.objective, end_penalty=penalty))[0])
    assert torch.equal(*found) and widths[1] >= widths[0] + len(rows)


def test_bleu_with_several_references_is_sacrebleus():
    from sacrebleu.metrics import BLEU

    rng = np.random.RandomState(0)
    outputs, *sides = (
        [" ".join(rng.choice(list("ab"), rng.randint(4, 12))) for _ in range(30)] for _ in range(4)
    )
    peer = BLEU(tokenize="none").corpus_score(outputs, sides).score
    assert bleu(outputs, list(map(list, zip(*sides, strict=True)))) == pytest.approx(peer)


@pytest.mark.parametrize("task", ["shift", "caesar"])
def test_the_tasks_with_spaces_have_the_same_examples(task):
    letters, spaced = make_task(task).test, make_task(f"{task}-characters").test
    assert [list(map(as_text, side)) for side in spaced] == list(letters)
    assert spaced.sources[0].split()[1::2] == ["▁"] * letters.sources[0].count(" ")


def test_with_spaces_the_penalty_is_tuned_in_tenths_for_the_texts_bleu():
    def translate(sources, deletion, end_penalty):
        """Only 0.7 keeps the words apart. 0.2 would have the better BLEU by symbols."""
        texts = {0.7: "a ▁ ▁ b ▁ ▁ c ▁ ▁ d ▁ ▁ e", 0.2: "a ▁ b ▁ c ▁ d ▁ e e"}
        return [texts.get(end_penalty, "a ▁ b ▁ c ▁ d ▁ e f")]

    valid = Pairs(["x"], ["a ▁ b ▁ c ▁ d ▁ e"])
    assert tune_end_penalty(Mock(translate=translate), valid, False, spaced=True) == (0.7, 100)
