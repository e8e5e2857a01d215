"""From the graph of neighbours to the pairs that the editor is trained on."""

import hashlib
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np

from redraft.axes import Bool, Float, Int
from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import Vocabulary
from redraft.errors import UserError
from redraft.neighbors.graph import Neighbors

HELD_OUT_SHARE = 0.1  # of distinct pairs. Changing it invalidates the reference weights
NO_PAIRS = (
    "No two training sentences are neighbours, so the editor has nothing to learn from. "
    "Use a larger corpus, or raise neighbors.max_distance."
)


@dataclass(frozen=True)
class PairConfig:
    sampling: Literal["target_first", "breadth_first"] = "target_first"
    identity_share: Annotated[float, "[0, 1)"] = 0.1  # the most that pairs x -> x may take
    closeness: Annotated[float, "[0, 100]"] = 0.0  # a pair's weight is exp(-closeness * distance)
    seeds: Annotated[int, "(0, 1e9]"] = 100_000  # breadth-first only: where searches start
    pairs_per_seed: Annotated[int, "(0, 1e9]"] = 100  # breadth-first only: when a search stops


def is_held_out(
    pairs: Neighbors, sentences: Sentences, vocabulary: Vocabulary
) -> Bool[np.ndarray, " pair"]:
    """Pairs that no editor trains on, in either direction. Their text alone decides."""
    texts = (" ".join(vocabulary.decode(sentence)).encode() for sentence in sentences)
    hashes = np.frombuffer(
        b"".join(hashlib.blake2b(t, digest_size=8).digest() for t in texts), ">u8"
    )
    combined = hashes[pairs.queries] + hashes[pairs.matches]  # wraps around, and stays uniform
    return (combined < np.uint64(HELD_OUT_SHARE * 2**64)) & (pairs.queries != pairs.matches)


def as_self_join(found: Neighbors, rows: Int[np.ndarray, " query"], count: int) -> Neighbors:
    """A search for some rows of `count` sentences among them all, with each pair once, as i < j."""
    first, second = np.sort([rows[found.queries], found.matches], axis=0).astype(np.int64)
    once = np.unique(first << 32 | second, return_index=True)[1]
    once = once[first[once] != second[once]]
    return Neighbors.sorted(first[once], second[once], found.distances[once], count)


def both_directions(pairs: Neighbors, counts: Int[np.ndarray, " sentence"]) -> Neighbors:
    """Each pair both ways, and x -> x wherever x occurs again to be its own prototype."""
    repeated = np.flatnonzero(counts > 1)
    return Neighbors.sorted(
        np.concatenate([pairs.queries, pairs.matches, repeated]),
        np.concatenate([pairs.matches, pairs.queries, repeated]),
        np.concatenate([pairs.distances, pairs.distances, np.zeros(len(repeated))]),
        pairs.query_count,
    )


def breadth_first(graph: Neighbors, seed: int, limit: int) -> list[int]:
    """The first `limit` pairs that a breadth-first search from sentence `seed` meets."""
    met: list[int] = []
    visited, queue = {seed}, deque([seed])
    while queue and len(met) < limit:
        span = graph.of(queue.popleft())
        # Shuffled by the seed, or a search that stops early would favour low numbers.
        pairs = np.random.default_rng(seed).permutation(np.arange(span.start, span.stop))
        for pair in pairs[: limit - len(met)].tolist():
            met.append(pair)
            if (match := int(graph.matches[pair])) not in visited:
                visited.add(match)
                queue.append(match)
    return met


@dataclass(frozen=True, eq=False)
class EditPairs:
    """A distribution over pairs. The graph's queries are targets, and its matches prototypes."""

    graph: Neighbors
    weights: Float[np.ndarray, " pair"]  # how often a pair is drawn in one pass
    copies: Int[np.ndarray, " pair"]  # of the prototype in training, the target itself aside

    @classmethod
    def build(
        cls,
        pairs: Neighbors,
        prototypes: Prototypes,
        config: PairConfig,
        targets: Int[np.ndarray, " target"] | None = None,
    ) -> "EditPairs":
        """`pairs` is a self-join of the prototypes, which need be whole only around `targets`."""
        if not len(pairs):
            raise UserError(NO_PAIRS)
        counts = prototypes.counts
        graph = both_directions(pairs, counts)
        if targets is not None:
            graph = graph.where(np.isin(graph.queries, targets))
        identity = graph.queries == graph.matches
        copies = counts[graph.matches] - identity
        if config.sampling == "target_first":
            weights = copies * np.exp(-config.closeness * graph.distances.astype(float))
            weights *= counts[graph.queries] / graph.sum(weights)[graph.queries]
        else:
            starts = np.random.default_rng(0).permutation(np.flatnonzero(graph.sizes))
            weights = np.zeros(len(graph))
            for start in starts[: config.seeds].tolist():
                weights[breadth_first(graph, start, config.pairs_per_seed)] = 1.0
        share = weights[identity].sum() / weights.sum()
        if share > config.identity_share:
            odds_allowed = config.identity_share / (1 - config.identity_share)
            weights[identity] *= odds_allowed * (1 - share) / share
        drawn = weights > 0
        return cls(graph.where(drawn), weights[drawn], copies[drawn])

    @cached_property
    def target_weights(self) -> Float[np.ndarray, " sentence"]:
        return self.graph.sum(self.weights)

    @cached_property
    def _cumulative(self) -> Float[np.ndarray, " pair+1"]:
        return np.concatenate([[0.0], np.cumsum(self.weights)])

    def draw(
        self, targets: Int[np.ndarray, " batch"], each: int, rng: np.random.Generator
    ) -> Int[np.ndarray, "batch each"]:
        """Pairs for each target, one from each of `each` equal slices of its weight."""
        first, end = self.graph.offsets[targets, None], self.graph.offsets[targets + 1, None]
        low, high = self._cumulative[first], self._cumulative[end]
        quantiles = (np.arange(each) + rng.random((len(targets), each))) / each
        pairs = np.searchsorted(self._cumulative, low + quantiles * (high - low), "right") - 1
        return pairs.clip(first, end - 1)
