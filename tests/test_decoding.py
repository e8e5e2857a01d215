"""Sampling and beam search, against enumeration on an end token and three words."""

from collections import Counter

import numpy as np
import pytest
import torch
from test_models import batch, both_architectures, scrambled, sentences_up_to

from redraft.baselines.nlm import NLM
from redraft.baselines.svae import SVAE
from redraft.corpus.vocabulary import END, PAD
from redraft.prototype.copying import NeuralEditor
from redraft.prototype.generation import EditWriter
from redraft.prototype.model import Noise, sample_prior
from redraft.sequence.decoding import PlainWriter, beam_search, sample

ALL = torch.from_numpy(sentences_up_to(3).padded(np.arange(40)))
both_models = pytest.mark.parametrize("kind", ["nlm", "svae", "editor"])


def writer_and_scorer(kind, architecture, prototypes):
    """`score(item, targets)` is the likelihood that training uses."""
    if kind == "nlm":
        nlm = scrambled(NLM(torch.randn(4, 6), architecture))
        return PlainWriter(nlm.decoder, len(prototypes)), lambda _, targets: nlm(targets).sum(1)
    if kind == "svae":
        svae, count = scrambled(SVAE(torch.randn(4, 6), architecture, 3)), len(prototypes)
        codes = torch.randn(count, 3) if count < 10 else torch.ones(count, 3)
        writer = PlainWriter(svae.decoder, count, codes)
        return writer, lambda item, targets: svae.decode(codes[[item] * len(targets)], targets)
    editor = scrambled(NeuralEditor(torch.randn(4, 6), architecture, Noise(25, 1)))
    rows = batch(prototypes)
    z = torch.stack([sample_prior(1, 4)[0] if len(rows) < 10 else torch.ones(4) for _ in rows])

    def score(item, targets):
        same = torch.full((len(targets),), item)
        return editor.decode(editor.encode(rows[same]), z[same], targets).log_prob.sum(1)

    return EditWriter(editor, rows, z), score


def words(row):
    return tuple(row[row > END].tolist())


@both_models
@both_architectures
@torch.no_grad()
def test_a_wide_beam_is_exhaustive_search(kind, architecture):
    writer, score = writer_and_scorer(kind, architecture, [[1, 2, 1, 3], [2], [3, 3]])
    found = beam_search(writer, width=45, max_words=3)
    for item in range(3):
        exact = score(item, ALL).sort(descending=True)
        assert list(map(words, found.tokens[item, :40])) == list(map(words, ALL[exact.indices]))
        torch.testing.assert_close(found.log_prob[item, :40], exact.values, atol=1e-4, rtol=1e-5)
        assert found.log_prob[item, 40:].isneginf().all()


@both_models
@both_architectures
@torch.no_grad()
def test_reported_scores_are_the_scoring_functions(kind, architecture):
    writer, score = writer_and_scorer(kind, architecture, [[1, 2, 1, 3, 2, 2], [2], [3, 3]])
    beams = beam_search(writer, width=3, max_words=8, banned=[1])
    drawn = sample(writer, temperature=5.0, max_words=8, banned=[1])
    for item in range(3):
        for tokens, log_prob in ((x[item] for x in beams), (x[item, None] for x in drawn)):
            torch.testing.assert_close(log_prob, score(item, tokens), atol=1e-4, rtol=1e-5)
            assert (tokens != 1).all() and ((tokens == END).sum(1) == 1).all()
            assert torch.equal(tokens == PAD, (tokens == END).cumsum(1) > (tokens == END))
    greedy, narrowest = sample(writer, 0.0, 8), beam_search(writer, 1, 8)
    assert torch.equal(greedy.tokens, narrowest.tokens[:, 0])


@both_models
@both_architectures
@pytest.mark.parametrize("temperature", [1.0, 3.0])
@torch.no_grad()
def test_samples_follow_the_tempered_model(kind, architecture, temperature):
    """With one word at most, there are four sentences, and only the first token is free."""
    writer, score = writer_and_scorer(kind, architecture, [[1, 2]] * 6000)
    first_tokens = score(0, torch.arange(4)[:, None])
    counts = Counter(sample(writer, temperature, max_words=1).tokens[:, 0].tolist())
    expected = (first_tokens / temperature).softmax(0).tolist()
    assert [counts[token] / 6000 for token in range(4)] == pytest.approx(expected, abs=0.025)
