"""The accounting, by enumeration on a vocabulary of an end token and three words."""

import dataclasses
from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from torch import nn

from redraft.baselines import memorization
from redraft.baselines.mixture import mix, tune_weight
from redraft.baselines.nlm import NLM, token_log_probs
from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.neighbors.exact import exact_join
from redraft.neighbors.pairs import EditPairs, PairConfig
from redraft.prototype.copying import Architecture, NeuralEditor
from redraft.prototype.generation import EditWriter
from redraft.prototype.likelihood import PairScores, estimate, score_pairs
from redraft.prototype.model import Editor, Noise, sample_prior
from redraft.prototype.objective import EditorTask
from redraft.sequence.decoding import beam_search
from redraft.sequence.lstm import Encoder

CPU = Architecture(hidden=8, encoder_hidden=4, attention=4, edit_dim=4, softmax_cutoffs=(2, 3))
PAPER = dataclasses.replace(
    CPU,
    layers=3,
    tied=False,
    copy_gate=False,
    alignment_hints=False,
    edit_shortcut=False,
    softmax_cutoffs=(),
)
both_architectures = pytest.mark.parametrize("architecture", [CPU, PAPER], ids=["cpu", "paper"])
TRAIN = Prototypes.of(Sentences.of([[1, 2], [1, 2], [1, 2, 3], [2, 3], [3], [2, 1, 2]]))


def sentences_up_to(length):
    return Sentences.of(s for n in range(length + 1) for s in product((1, 2, 3), repeat=n))


def batch(sentences):
    sentences = Sentences.of(sentences)
    return torch.from_numpy(sentences.padded(np.arange(len(sentences))))


def scrambled(model):
    """Away from the initial weights, where biases are zero and z hardly matters."""
    for weight in model.parameters():
        nn.init.normal_(weight, std=0.4)
    return model.eval()


def new_editor(architecture, kappa=3.0, epsilon=10.0):
    return scrambled(NeuralEditor(torch.randn(4, 6), architecture, Noise(kappa, epsilon)))


def scorer(kind, architecture):
    """Token log-probabilities for a batch of targets, with all else fixed."""
    if kind == "nlm":
        return scrambled(NLM(torch.randn(4, 6), architecture))
    editor, z = new_editor(architecture), sample_prior(1, 4)
    return lambda target: (
        editor.decode(
            editor.encode(batch([[1, 2, 1]] * len(target))), z.expand(len(target), -1), target
        ).log_prob
    )


@both_architectures
@pytest.mark.parametrize("kind", ["nlm", "editor"])
@torch.no_grad()
def test_short_sentences_and_long_prefixes_share_exactly_all_probability(kind, architecture):
    score = scorer(kind, architecture)
    ended = score(batch(sentences_up_to(3))).sum(1).exp().sum()
    still_going = score(batch(product((1, 2, 3), repeat=4)))[:, :4].sum(1).exp().sum()
    assert 0 < ended < 1
    assert ended + still_going == pytest.approx(1, abs=1e-5)


@both_architectures
@torch.no_grad()
def test_a_sentence_scores_the_same_alone_and_in_a_padded_batch(architecture):
    editor, nlm = new_editor(architecture), scorer("nlm", architecture)
    prototypes, targets = [[1], [2, 3, 1, 1, 2], [3, 2]], [[2, 2, 3, 1], [3], []]
    z = sample_prior(3, 4)
    together = editor.decode(editor.encode(batch(prototypes)), z, batch(targets)).log_prob.sum(1)
    f = editor.inverse_editor(batch(prototypes), batch(targets))
    flat = token_log_probs(nlm, Sentences.of(targets))
    assert flat == pytest.approx(np.concatenate([nlm(batch([t]))[0] for t in targets]), abs=1e-5)
    for row in range(3):
        prototype, target = batch([prototypes[row]]), batch([targets[row]])
        alone = editor.decode(editor.encode(prototype), z[[row]], target).log_prob.sum()
        assert alone == pytest.approx(together[row], abs=1e-5)
        assert torch.allclose(editor.inverse_editor(prototype, target)[0], f[row], atol=1e-6)


@torch.no_grad()
def test_encoder_equals_torchs_packed_bidirectional_lstm():
    ours, theirs = Encoder(6, 4, 1), nn.LSTM(6, 4, batch_first=True, bidirectional=True)
    for own, given in zip(ours.parameters(), theirs.parameters(), strict=True):
        own.copy_(given)
    x, lengths = torch.randn(3, 5, 6), torch.tensor([5, 3, 1])
    present = torch.arange(5) < lengths[:, None]
    packed = theirs(nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True))[0]
    expected = nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)[0]
    assert torch.allclose(ours(x, present)[present], expected[present], atol=1e-6)


def test_with_every_switch_off_our_editor_is_the_papers():
    found = []
    for kind in (Editor, NeuralEditor):
        torch.manual_seed(0)
        editor = kind(torch.randn(4, 6), PAPER, Noise(25.0, 1.0))
        prototypes, targets = batch([[1], [2, 3, 1, 1]]), batch([[1, 2, 2], [3]])
        scored = editor(prototypes, targets, samples=2)
        scored.log_prob.sum().backward()
        written = beam_search(EditWriter(editor, prototypes, sample_prior(2, 4)), 3, 4)
        gradients = {name: weight.grad for name, weight in editor.named_parameters()}
        found.append([editor.state_dict(), scored, gradients, written])
    torch.testing.assert_close(*found)


@torch.no_grad()
def test_a_warm_started_decoder_is_the_nlm():
    nlm, editor, target = scorer("nlm", PAPER), new_editor(PAPER), batch([[1, 3, 2]])
    editor.decoder.start_from(nlm.decoder)
    decoded = editor.decode(editor.encode(batch([[2]])), sample_prior(1, 4), target)
    assert torch.allclose(decoded.log_prob, nlm(target), atol=1e-6)


def test_gradients_reach_exactly_the_changed_words_of_the_inverse_editor():
    editor = new_editor(PAPER, kappa=25.0, epsilon=1.0)
    editor(batch([[1, 2]]), batch([[1, 3]])).log_prob.sum().backward()
    reached = editor.inverse_editor.word_vectors.grad.abs().sum(1) > 0
    assert reached.tolist() == [False, False, True, True]


@both_architectures
@pytest.mark.parametrize("kappa", [0.0, 25.0, 1e6])
def test_gradients_are_finite_when_f_is_zero(architecture, kappa):
    editor = new_editor(architecture, kappa, epsilon=1.0).train()
    prototypes, targets = batch([[1, 2], [1, 2], [3]]), batch([[1, 2], [2, 1, 1], [3, 1]])
    assert not editor.inverse_editor(prototypes, targets)[:2].any()
    scored = editor(prototypes, targets)
    (scored.log_prob - scored.log_ratio).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in editor.parameters() if weight.numel())


@torch.no_grad()
def by_quadrature(editor, prototype, target):
    """log p(target | prototype) for a z in the plane, on a polar grid over the prior."""
    length, angle = torch.cartesian_prod(
        (torch.arange(40) + 0.5) / 4, torch.arange(60) * torch.pi / 30
    ).T
    z = torch.stack([length * angle.cos(), length * angle.sin()], dim=1)
    decoded = editor.decode(editor.encode(batch([prototype] * len(z))), z, batch([target] * len(z)))
    return logsumexp(decoded.log_prob.sum(1).numpy()) - np.log(len(z))


@pytest.mark.parametrize("kappa, epsilon", [(0.0, 10.0), (1.0, 10.0), (3.0, 2.0)])
def test_each_bound_lies_under_the_exact_value(kappa, epsilon):
    editor = new_editor(dataclasses.replace(CPU, edit_dim=2), kappa, epsilon)
    targets = sentences_up_to(2)
    joint = np.array([[by_quadrature(editor, p, x) for p in TRAIN.sentences] for x in targets])
    joint += np.log(TRAIN.counts / 6)
    exact = logsumexp(joint, axis=1)
    neighbors = exact_join(TRAIN.sentences, targets)
    near = [logsumexp(joint[x, neighbors.matches[neighbors.of(x)]]) for x in range(len(targets))]
    found = estimate(
        score_pairs(editor, TRAIN.sentences, targets, neighbors, 1500), neighbors, TRAIN
    )

    covered = neighbors.sizes > 0
    assert 0 < covered.sum() < len(targets)
    assert all(np.isneginf(each[~covered]).all() for each in found)
    assert np.exp(found.importance).sum() < np.exp(exact).sum() <= 1
    assert (found.jensen <= exact).all() and (found.importance <= exact + 0.1).all()
    assert (found.jensen <= found.importance + 0.05).all()
    if epsilon == 10:  # q covers the prior, so only the missing prototypes are lost
        assert found.importance == pytest.approx(near, abs=0.15)


def test_the_three_estimates_worked_by_hand():
    neighbors = exact_join(TRAIN.sentences, Sentences.of([[3, 2]]))
    assert TRAIN.counts[neighbors.matches].tolist() == [1, 1]
    log_prob = np.log([[0.4, 0.1], [0.2, 0.1]])
    scores = PairScores(log_prob, np.log([[4, 1], [1, 1]]), np.log([[2, 2], [2, 2]]))
    found = estimate(scores, neighbors, TRAIN)
    assert np.exp(found.jensen) == pytest.approx(2 / 6 * (0.2 * 0.1 * 0.05 * 0.05) ** 0.25)
    assert np.exp(found.one_sample) == pytest.approx((0.2 + 0.05) / 6)
    assert np.exp(found.importance) == pytest.approx(((0.1 + 0.2) / 2 + 0.1) / 6)


@pytest.mark.parametrize("prototypes_per_target", [1, 3])
@torch.no_grad()
def test_the_training_bound_estimates_the_leave_one_out_sum(prototypes_per_target):
    editor = new_editor(dataclasses.replace(CPU, edit_dim=2), 0.0)
    pairs = EditPairs.build(exact_join(TRAIN.sentences), TRAIN, PairConfig(closeness=2.0))
    task = EditorTask(editor, TRAIN, pairs, prototypes_per_target, None, None)
    rng = np.random.default_rng(0)
    estimates = [np.exp(-task.loss(np.array([0]), rng).nats.item()) for _ in range(1000)]
    others = [[1, 2], [1, 2, 3], [2, 1, 2]]  # the neighbours of [1, 2], less one copy of itself
    exact = sum(np.exp(by_quadrature(editor, p, [1, 2])) for p in others) / 6
    assert abs(np.mean(estimates) - exact) < 4 * np.std(estimates) / np.sqrt(1000) < 0.4 * exact


def test_memorization_and_its_mixture_sum_to_at_most_one():
    everything = sentences_up_to(4)
    memorized = memorization.log_probs(TRAIN, everything)
    assert sorted(np.exp(memorized))[-5:] == pytest.approx([1 / 6] * 4 + [2 / 6])
    assert np.exp(memorized).sum() == pytest.approx(1)
    with torch.no_grad():
        nlm = scorer("nlm", CPU)(batch(everything)).sum(1).numpy()
    assert np.exp(mix(nlm, memorized, 0.3)).sum() == pytest.approx(0.3 * np.exp(nlm).sum() + 0.7)


def test_the_tuned_weight_of_two_disjoint_models_is_their_share_of_the_data():
    first = np.array([0.0] * 3 + [-np.inf] * 7)
    assert tune_weight(first, np.where(first == 0, -np.inf, 0)) == pytest.approx(0.3, abs=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@both_architectures
def test_cuda_agrees_with_the_cpu(architecture):
    editor, z = new_editor(architecture), sample_prior(2, 4)
    prototype, target = batch([[1], [2, 3]]), batch([[1, 2], [3]])
    on_cpu = editor.decode(editor.encode(prototype), z, target).log_prob
    editor.cuda()
    on_gpu = editor.decode(editor.encode(prototype.cuda()), z.cuda(), target.cuda()).log_prob
    assert torch.allclose(on_gpu.cpu(), on_cpu, atol=1e-2)
    editor.train()(prototype.cuda(), target.cuda()).log_prob.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in editor.parameters() if weight.numel())
