"""Batches of sentences of nearly equal length, so that little work goes into padding."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from redraft.axes import Float, Int
from redraft.errors import UserError
from redraft.training.loop import Schedule

SCORING_TOKENS = 4096


def training_batches(
    lengths: Int[np.ndarray, " row"],
    weights: Float[np.ndarray, " row"],
    schedule: Schedule,
    seed: int,
    passes: Int[np.ndarray, " row"] | int = 1,
) -> Iterator[Int[np.ndarray, " batch"]]:
    """Row numbers without end. In each epoch a row appears `weights[row]` times on average.

    `passes` is how often the model reads a row in one step, which counts towards its size.
    """
    if not weights.sum() > 0:
        raise UserError("There is nothing to train on.")
    costs = lengths * passes if schedule.batch_unit == "tokens" else np.ones_like(lengths)
    weights = weights / min(1, weights.sum())  # or epoch after epoch would be empty
    for epoch in count():
        rng = np.random.default_rng([seed, epoch])
        repeats = np.floor(weights + rng.random(len(weights))).astype(int)
        rows = rng.permutation(np.repeat(np.arange(len(weights)), repeats))
        rows = rows[np.argsort(lengths[rows], kind="stable")]
        batches = _cut(rows, costs[rows], schedule.batch_size)
        yield from (batches[number] for number in rng.permutation(len(batches)))


def scoring_batches(
    lengths: Int[np.ndarray, " row"], tokens: int = SCORING_TOKENS
) -> list[Int[np.ndarray, " batch"]]:
    """Every row once."""
    rows = np.argsort(lengths, kind="stable")
    return _cut(rows, lengths[rows], tokens)


def _cut(rows: np.ndarray, costs: np.ndarray, budget: int) -> list[np.ndarray]:
    batch_numbers = (np.cumsum(costs) - 1) // budget
    return np.split(rows, np.flatnonzero(np.diff(batch_numbers)) + 1) if len(rows) else []
