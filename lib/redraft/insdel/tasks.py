"""The paper's two synthetic translation tasks. No other file of this package knows of letters."""

from __future__ import annotations

from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

LETTERS = list(ascii_lowercase)
TASKS = ("shift", "shift-disjoint", "caesar")
SHORTEST = 3
# The paper's max_n is both the shift and the bound that lengths stay below.
SHIFT_MAX_N, CAESAR_MAX_N = 10, 25


class Pairs(NamedTuple):
    """Texts, with their symbols separated by spaces."""

    sources: list[str]
    targets: list[str]

    def first(self, count: int) -> Pairs:
        return Pairs(self.sources[:count], self.targets[:count])


class Splits(NamedTuple):
    train: Pairs
    valid: Pairs  # the paper has none; ours is for tuning
    test: Pairs

    def overlap(self) -> float:
        """The share of test sources that occur in training."""
        seen = set(self.train.sources)
        return float(np.mean([source in seen for source in self.test.sources]))


@cache
def make_task(name: str) -> Splits:
    """The data are the same for every seed of a training."""
    rng = np.random.default_rng(TASKS.index(name))
    if name == "caesar":
        splits = [_random_letters(rng, count) for count in (100_000, 1000, 1000)]
    elif name == "shift":
        splits = [_alphabetic_runs(rng, count) for count in (1000, 100, 100)]
    else:
        splits = _disjoint_runs(rng)
    shift = longest(name) + 1
    return Splits(*(Pairs(_spell(split, 0), _spell(split, shift)) for split in splits))


def longest(task: str) -> int:
    return (CAESAR_MAX_N if task == "caesar" else SHIFT_MAX_N) - 1


def _spell(sequences: list[list[int]], shift: int) -> list[str]:
    shifted = LETTERS[shift:] + LETTERS[:shift]
    return [" ".join(shifted[letter] for letter in sequence) for sequence in sequences]


def _random_letters(rng: np.random.Generator, count: int) -> list[list[int]]:
    lengths = rng.integers(SHORTEST, CAESAR_MAX_N, count)
    letters = rng.integers(len(LETTERS), size=(count, CAESAR_MAX_N)).tolist()
    return [row[:length] for row, length in zip(letters, lengths, strict=True)]


def _alphabetic_runs(rng: np.random.Generator, count: int) -> list[list[int]]:
    """A source ends at z or before. Only its target wraps round."""
    lengths = rng.integers(SHORTEST, SHIFT_MAX_N, count)
    starts = rng.integers(len(LETTERS) - lengths + 1)
    return [list(range(start, start + n)) for start, n in zip(starts, lengths, strict=True)]


def _disjoint_runs(rng: np.random.Generator) -> list[list[list[int]]]:
    """Of all 147 runs, 30 are for testing and 15 for validation. Training draws from the rest."""
    runs = [
        list(range(start, start + length))
        for length in range(SHORTEST, SHIFT_MAX_N)
        for start in range(len(LETTERS) - length + 1)
    ]
    test, valid, train = np.split(rng.permutation(len(runs)), [30, 45])
    return [[runs[row] for row in rows] for rows in (rng.choice(train, 1000), valid, test)]
