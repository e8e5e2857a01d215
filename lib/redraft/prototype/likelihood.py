"""Three estimates of log p(x) under the editor. Notebook 03 derives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp

from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors
from redraft.progress import progress
from redraft.prototype.editor import NeuralEditor
from redraft.training.batches import scoring_batches
from redraft.training.devices import evaluating, to_device_of

if TYPE_CHECKING:
    from jaxtyping import Float


class PairScores(NamedTuple):
    """The editor's `Scored`, for every pair of a `Neighbors`."""

    log_prob: Float[np.ndarray, "sample pair"]
    log_ratio: Float[np.ndarray, "sample pair"]
    kl: Float[np.ndarray, "sample pair"]


class Estimates(NamedTuple):
    """Each is minus infinity for a sentence with no neighbour."""

    jensen: Float[np.ndarray, " sentence"]
    one_sample: Float[np.ndarray, " sentence"]  # not always a bound
    importance: Float[np.ndarray, " sentence"]


def score_pairs(
    editor: NeuralEditor,
    prototypes: Sentences,
    targets: Sentences,
    neighbors: Neighbors,
    samples: int,
    show_progress: bool = False,
) -> PairScores:
    """A target that occurs several times is scored once, and its copies share the draws."""
    first: dict[tuple[int, ...], int] = {}
    original = np.array([first.setdefault(target, row) for row, target in enumerate(targets)])
    keys = original[neighbors.queries] << 32 | neighbors.matches
    keys, copy_of = np.unique(keys, return_inverse=True)
    target_rows, prototype_rows = np.divmod(keys, 1 << 32)

    scores = np.empty((len(PairScores._fields), samples, len(keys)))
    batches = scoring_batches(targets.token_counts[target_rows])
    with evaluating(editor):
        for pairs in progress(batches, "Scoring") if show_progress else batches:
            prototype = to_device_of(editor, prototypes.padded(prototype_rows[pairs]))
            target = to_device_of(editor, targets.padded(target_rows[pairs]))
            scores[..., pairs] = torch.stack(editor(prototype, target, samples)).cpu().numpy()
    return PairScores(*scores[..., copy_of])


def estimate(scores: PairScores, neighbors: Neighbors, prototypes: Prototypes) -> Estimates:
    """Sum each sentence's pairs, with the prior count / |X| on each prototype."""
    prior = prototypes.counts[neighbors.matches] / prototypes.total
    elbo = scores.log_prob - scores.kl
    weighted = logsumexp(scores.log_prob - scores.log_ratio, axis=0) - np.log(len(elbo))

    def log_sum(values: Float[np.ndarray, " pair"]) -> Float[np.ndarray, " sentence"]:
        total = np.full(neighbors.query_count, -np.inf)
        np.logaddexp.at(total, neighbors.queries, np.log(prior) + values)
        return total

    log_mass = log_sum(np.zeros(len(neighbors)))  # the paper's R(x)
    share = prior / np.exp(log_mass[neighbors.queries])
    return Estimates(
        jensen=neighbors.sum(share * elbo.mean(0)) + log_mass,
        one_sample=log_sum(elbo[0]),
        importance=log_sum(weighted),
    )
