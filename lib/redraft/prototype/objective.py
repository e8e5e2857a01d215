"""What the editor is trained to maximise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from redraft.axes import Float, Int
from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors
from redraft.neighbors.pairs import EditPairs
from redraft.prototype.likelihood import estimate, score_pairs
from redraft.prototype.model import Editor
from redraft.training.batches import training_batches
from redraft.training.devices import to_device_of
from redraft.training.loop import Loss, Schedule


@dataclass
class EditorTask:
    """A lower bound on log p(target), from a few prototypes drawn for each target.

    With one prototype its gradient is that of the paper's objective, the ELBO of a pair. With
    more, the sum over them moves inside the logarithm, and the bound tightens.
    """

    model: Editor
    prototypes: Prototypes
    pairs: EditPairs
    prototypes_per_target: int
    valid: Sentences
    valid_neighbors: Neighbors

    def batches(self, schedule: Schedule, seed: int) -> Iterator[Int[np.ndarray, " batch"]]:
        lengths = self.prototypes.sentences.token_counts
        passes = self.pairs.graph.sizes.clip(1, self.prototypes_per_target)
        return training_batches(lengths, self.pairs.target_weights, schedule, seed, passes)

    def bound(
        self, targets: Int[np.ndarray, " batch"], rng: np.random.Generator
    ) -> Float[Tensor, " batch"]:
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
        return torch.logsumexp(log_edit + to_device_of(self.model, log_weight), dim=1)

    def loss(self, targets: Int[np.ndarray, " batch"], rng: np.random.Generator) -> Loss:
        tokens = self.prototypes.sentences.token_counts[targets].sum()
        return Loss(-self.bound(targets, rng).sum(), int(tokens))

    def valid_log_probs(self) -> Float[np.ndarray, " sentence"]:
        scores = score_pairs(
            self.model, self.prototypes.sentences, self.valid, self.valid_neighbors, 1
        )
        return estimate(scores, self.valid_neighbors, self.prototypes).importance

    def validate(self) -> float:
        """The importance-weighted estimate, on the sentences that have a neighbour."""
        log_prob, covered = self.valid_log_probs(), self.valid_neighbors.sizes > 0
        return float(-log_prob[covered].sum() / self.valid.token_counts[covered].sum())
