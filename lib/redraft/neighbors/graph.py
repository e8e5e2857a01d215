"""The result of a search: pairs of sentences and their distances."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from redraft.axes import Bool, Float, Int
from redraft.errors import UserError


def jaccard_distance(first: Iterable[Hashable], second: Iterable[Hashable]) -> float:
    """The share of the two sentences' distinct words that only one of them has."""
    a, b = set(first), set(second)
    return len(a ^ b) / len(a | b) if a or b else 0.0


def exact_threshold(max_distance: float) -> Fraction:
    """The threshold as a ratio of integers, so that rounding never decides a tie."""
    if not 1e-6 <= max_distance <= 1:
        raise UserError(f"The largest distance must be from 0.000001 to 1, not {max_distance}.")
    return Fraction(max_distance).limit_denominator(10**6)


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Pair k joins query `queries[k]` to sentence `matches[k]`. Pairs are sorted by both."""

    queries: Int[np.ndarray, " pair"]
    matches: Int[np.ndarray, " pair"]
    distances: Float[np.ndarray, " pair"]
    query_count: int

    @classmethod
    def sorted(
        cls, queries: np.ndarray, matches: np.ndarray, distances: np.ndarray, query_count: int
    ) -> "Neighbors":
        order = np.argsort(queries.astype(np.int64) << 32 | matches, kind="stable")
        return cls(
            queries[order].astype(np.int32),
            matches[order].astype(np.int32),
            distances[order].astype(np.float32),
            query_count,
        )

    def __len__(self) -> int:
        return len(self.queries)

    @cached_property
    def offsets(self) -> Int[np.ndarray, " query+1"]:
        return np.searchsorted(self.queries, np.arange(self.query_count + 1))

    @cached_property
    def sizes(self) -> Int[np.ndarray, " query"]:
        return np.diff(self.offsets)

    def of(self, query: int) -> slice:
        """Where a query's pairs lie."""
        return slice(self.offsets[query], self.offsets[query + 1])

    def where(self, keep: Bool[np.ndarray, " pair"]) -> "Neighbors":
        return Neighbors(
            self.queries[keep], self.matches[keep], self.distances[keep], self.query_count
        )

    def sum(self, values: Float[np.ndarray, " pair"]) -> Float[np.ndarray, " query"]:
        return np.bincount(self.queries, values, minlength=self.query_count).astype(float)

    def nearest(self) -> Float[np.ndarray, " query"]:
        """The distance to each query's nearest match; NaN where it has none."""
        nearest = np.full(self.query_count, np.nan)
        np.fmin.at(nearest, self.queries, self.distances)
        return nearest


def collected(
    pieces: Iterable[Int[np.ndarray, "pair 4"]], query_count: int, most: int | None
) -> Neighbors:
    """From sorted rows of query, match, words in only one and words in either.

    A piece holds all the pairs of each of its queries.
    """
    kept, crowded = [np.empty((0, 4), np.int32)], 0
    for rows in pieces:
        if most and len(rows) > most and (rows[most:, 0] == rows[:-most, 0]).any():
            # A hash breaks ties, or every query would keep the same few sentences.
            chance = (rows[:, 0] ^ rows[:, 1]).astype(np.uint32) * np.uint32(2_654_435_761)
            order = np.lexsort([chance, rows[:, 2] / rows[:, 3], rows[:, 0]])
            rank = np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0])
            rows, crowded = rows[np.sort(order[rank < most])], crowded + (rank == most).sum()
        kept.append(rows)
    if crowded:
        print(
            f"Sentences with more than {most:,} neighbours keep only their {most:,} nearest "
            f"({crowded:,} of {query_count:,}). The setting neighbors.most changes that.",
            file=sys.stderr,
        )
    query, match, different, union = np.concatenate(kept).T
    distances = np.divide(different, union).astype(np.float32)
    return Neighbors(query.copy(), match.copy(), distances, query_count)
