"""Three estimates of log p(x) under the editor. Notebook 03 derives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from tqdm.auto import tqdm

from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors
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
    progress: bool = False,
) -> PairScores:
    scores = np.empty((len(PairScores._fields), samples, len(neighbors)))
    batches = scoring_batches(targets.token_counts[neighbors.queries])
    with evaluating(editor):
        for pairs in tqdm(batches, "Scoring", leave=False) if progress else batches:
            prototype = to_device_of(editor, prototypes.padded(neighbors.matches[pairs]))
            target = to_device_of(editor, targets.padded(neighbors.queries[pairs]))
            scores[..., pairs] = torch.stack(editor(prototype, target, samples)).cpu().numpy()
    return PairScores(*scores)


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
