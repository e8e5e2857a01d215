"""Three estimates of log p(x) under the editor. Notebook 03 derives them."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from redraft.axes import Float, Int
from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors
from redraft.progress import progress
from redraft.prototype.model import Editor, Scored, sample_prior
from redraft.training.batches import scoring_batches
from redraft.training.devices import evaluating, to_device_of


class PairScores(NamedTuple):
    """The editor's `Scored`, for every pair of a `Neighbors`."""

    log_prob: Float[np.ndarray, "sample pair"]
    log_ratio: Float[np.ndarray, "sample pair"]
    kl: Float[np.ndarray, "sample pair"]

    @property
    def weighted(self) -> Float[np.ndarray, " pair"]:
        """The importance-weighted estimate of log p(target | prototype)."""
        return logsumexp(self.log_prob - self.log_ratio, axis=0) - np.log(len(self.log_prob))


class Estimates(NamedTuple):
    """Each is minus infinity for a sentence with no neighbour."""

    jensen: Float[np.ndarray, " sentence"]
    one_sample: Float[np.ndarray, " sentence"]  # not always a bound
    importance: Float[np.ndarray, " sentence"]


def score_pairs(
    editor: Editor,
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
            if editor.noise.is_prior:
                scored = _score_blindly(editor, prototype, targets, target_rows[pairs], samples)
            else:
                target = to_device_of(editor, targets.padded(target_rows[pairs]))
                scored = editor(prototype, target, samples)
            scores[..., pairs] = torch.stack(scored).cpu().numpy()
    return PairScores(*scores[..., copy_of])


def _score_blindly(
    editor: Editor,
    prototype: Int[Tensor, "batch source"],
    targets: Sentences,
    rows: Int[np.ndarray, " batch"],
    samples: int,
) -> Scored:
    """Where q is the prior, a target's pairs can share z, and so one pass of the decoder's LSTM.

    Each pair's estimate stays unbiased, so their sum still gives a bound.
    """
    distinct, place = np.unique(rows, return_inverse=True)
    target, copy = (to_device_of(editor, each) for each in (targets.padded(distinct), place))
    memory, log_probs = editor.encode(prototype), []
    for _ in range(samples):
        z = sample_prior(len(target), editor.architecture.edit_dim, target.device)
        states = editor.decoder.states(target, z)
        log_probs.append(editor.log_prob(memory, z[copy], target[copy], states[copy]))
    log_prob = torch.stack(log_probs)
    return Scored(log_prob, torch.zeros_like(log_prob), torch.zeros_like(log_prob))


def sum_over_prototypes(
    log_edit: Float[np.ndarray, " pair"],
    neighbors: Neighbors,
    prior: Float[np.ndarray, " prototype"],
) -> Float[np.ndarray, " sentence"]:
    """log of the sum of p(prototype) p(sentence | prototype) over each sentence's pairs."""
    total = np.full(neighbors.query_count, -np.inf)
    with np.errstate(divide="ignore"):  # a prototype with no mass adds nothing
        np.logaddexp.at(total, neighbors.queries, np.log(prior[neighbors.matches]) + log_edit)
    return total


def estimate(scores: PairScores, neighbors: Neighbors, prototypes: Prototypes) -> Estimates:
    """Sum each sentence's pairs, with the prior count / |X| on each prototype."""
    prior, elbo = prototypes.prior, scores.log_prob - scores.kl
    log_mass = sum_over_prototypes(np.zeros(len(neighbors)), neighbors, prior)  # the paper's R(x)
    share = prior[neighbors.matches] / np.exp(log_mass[neighbors.queries])
    return Estimates(
        jensen=neighbors.sum(share * elbo.mean(0)) + log_mass,
        one_sample=sum_over_prototypes(elbo[0], neighbors, prior),
        importance=sum_over_prototypes(scores.weighted, neighbors, prior),
    )
