"""What the exact join searches: word sets, and an index of their prefixes. It needs no numba."""

from typing import NamedTuple

import numpy as np

from redraft.axes import Int, UInt64
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import exact_threshold


class Sets(NamedTuple):
    """Each sentence's distinct words, renumbered and ordered from rarest to commonest."""

    words: Int[np.ndarray, " word"]
    offsets: Int[np.ndarray, " sentence+1"]
    signatures: UInt64[np.ndarray, "sentence 2"]  # each word sets one of 128 bits


class Index(NamedTuple):
    """The sentences that have each word in their prefix.

    They lie in buckets of one size and one place of the word, which are ruled out as a whole.
    """

    buckets: Int[np.ndarray, " vocabulary+1"]  # each word's, from short sentences to long
    sizes: Int[np.ndarray, " bucket"]
    remaining: Int[np.ndarray, " bucket"]  # words of the set from this one to its end
    postings: Int[np.ndarray, " bucket+1"]
    rows: Int[np.ndarray, " posting"]  # rising within a bucket
    signatures: UInt64[np.ndarray, " posting"]  # folded to 64 bits, so that lists stay short


class Join(NamedTuple):
    """A search of `sets` for each of `probes`, for pairs with shared / all > above / below."""

    probes: Sets
    sets: Sets
    prefixes: Index
    above: int
    below: int
    is_self_join: bool


def plan_join(sentences: Sentences, queries: Sentences | None, max_distance: float) -> Join:
    similarity = 1 - exact_threshold(max_distance)
    above, below = similarity.numerator, similarity.denominator
    probes = sentences if queries is None else queries
    words = max(sentences.words.max(initial=0), probes.words.max(initial=0)) + 1
    rarity = np.argsort(np.argsort(np.bincount(sentences.words, minlength=words), kind="stable"))
    sets = _as_sets(sentences, rarity)
    probe_sets = sets if queries is None else _as_sets(queries, rarity)
    index = _index_prefixes(sets, words, above, below)
    return Join(probe_sets, sets, index, above, below, queries is None)


def _as_sets(sentences: Sentences, rarity: Int[np.ndarray, " vocabulary"]) -> Sets:
    rows = np.repeat(np.arange(len(sentences)), sentences.lengths)
    keys = np.sort(rows << 32 | rarity[sentences.words])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    offsets = np.searchsorted(keys, np.arange(len(sentences) + 1) << 32)
    bits = np.append(1 << (keys & 63).astype(np.uint64), np.uint64(0))
    high = bits * np.append(keys & 64 > 0, False)
    # An empty set's signature is wrong, and never read.
    halves = [np.bitwise_or.reduceat(half, offsets[:-1]) for half in (bits ^ high, high)]
    return Sets(keys.astype(np.int32), offsets, np.stack(halves, axis=1))


def _index_prefixes(sets: Sets, words: int, above: int, below: int) -> Index:
    set_sizes = np.diff(sets.offsets)
    prefix_sizes = set_sizes - set_sizes * above // below
    rows = np.repeat(np.arange(len(set_sizes)), prefix_sizes)
    places = np.arange(len(rows)) - np.repeat(np.cumsum(prefix_sizes) - prefix_sizes, prefix_sizes)
    word, size = sets.words[sets.offsets[rows] + places], set_sizes[rows]

    # Numpy sorts 16-bit keys by radix, so each key goes in the narrowest type that holds it.
    keys = [key.astype(np.min_scalar_type(key.max(initial=0))) for key in (places, size, word)]
    order = np.lexsort(keys)
    rows, keys = rows[order], [key[order] for key in keys]
    opens = np.ones(len(rows), dtype=bool)
    opens[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    places, size, word = (key[opens].astype(np.int32) for key in keys)
    return Index(
        buckets=np.searchsorted(word, np.arange(words + 1)),
        sizes=size,
        remaining=size - places,
        postings=np.append(np.flatnonzero(opens), len(rows)),
        rows=rows.astype(np.int32),
        signatures=(sets.signatures[:, 0] | sets.signatures[:, 1])[rows],
    )
