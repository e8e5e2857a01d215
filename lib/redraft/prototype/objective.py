"""What the editor is trained to maximise."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors
from redraft.neighbors.pairs import EditPairs
from redraft.prototype.editor import NeuralEditor
from redraft.prototype.likelihood import estimate, score_pairs
from redraft.training.batches import training_batches
from redraft.training.devices import to_device_of
from redraft.training.loop import Loss, Schedule

if TYPE_CHECKING:
    from jaxtyping import Int


@dataclass
class EditorTask:
    """A lower bound on log p(target), from a few prototypes drawn for each target.

    With one prototype its gradient is that of the paper's objective, the ELBO of a pair. With
    more, the sum over them moves inside the logarithm, and the bound tightens.
    """

    model: NeuralEditor
    prototypes: Prototypes
    pairs: EditPairs
    prototypes_per_target: int
    valid: Sentences
    valid_neighbors: Neighbors

    def batches(self, schedule: Schedule, seed: int) -> Iterator[Int[np.ndarray, " batch"]]:
        lengths = self.prototypes.sentences.token_counts
        passes = self.pairs.graph.sizes.clip(1, self.prototypes_per_target)
        return training_batches(lengths, self.pairs.target_weights, schedule, seed, passes)

    def loss(self, targets: Int[np.ndarray, " batch"], rng: np.random.Generator) -> Loss:
        sentences, pairs = self.prototypes.sentences, self.pairs
        drawn = pairs.draw(targets, self.prototypes_per_target, rng)
        # Most targets have few neighbours, so draws repeat; each pair is scored once.
        distinct, place = np.unique(drawn, return_inverse=True)
        scored = self.model(
            to_device_of(self.model, sentences.padded(pairs.graph.matches[distinct])),
            to_device_of(self.model, sentences.padded(pairs.graph.queries[distinct])),
        )
        log_edit = (scored.log_prob - scored.log_ratio)[0, to_device_of(self.model, place)]

        prior = pairs.copies[drawn] / self.prototypes.total
        proposal = pairs.weights[drawn] / pairs.target_weights[targets, None]
        log_weight = np.log(prior / proposal / self.prototypes_per_target).astype(np.float32)
        bound = torch.logsumexp(log_edit + to_device_of(self.model, log_weight), dim=1)
        return Loss(-bound.sum(), int(sentences.token_counts[targets].sum()))

    def validate(self) -> float:
        """The importance-weighted estimate, on the sentences that have a neighbour."""
        neighbors, covered = self.valid_neighbors, self.valid_neighbors.sizes > 0
        scores = score_pairs(self.model, self.prototypes.sentences, self.valid, neighbors, 1)
        log_prob = estimate(scores, neighbors, self.prototypes).importance
        return float(-log_prob[covered].sum() / self.valid.token_counts[covered].sum())
