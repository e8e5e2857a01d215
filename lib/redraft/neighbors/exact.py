"""An exact Jaccard join by prefix filtering. Notebook 02 explains why it misses nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numba
import numpy as np

from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors, exact_threshold
from redraft.progress import progress

if TYPE_CHECKING:
    from jaxtyping import Int

QUERIES_PER_CALL = 4096


class _Sets(NamedTuple):
    """Each sentence's distinct words, renumbered and ordered from rarest to commonest."""

    words: Int[np.ndarray, " word"]
    offsets: Int[np.ndarray, " sentence+1"]


class _Index(NamedTuple):
    """For each word, the sentences that have it in their prefix, from short to long."""

    offsets: Int[np.ndarray, " vocabulary+1"]
    rows: Int[np.ndarray, " posting"]
    sizes: Int[np.ndarray, " posting"]
    remaining: Int[np.ndarray, " posting"]  # words of the set from this one to its end


def exact_join(
    sentences: Sentences, queries: Sentences | None = None, max_distance: float = 0.5
) -> Neighbors:
    """Every pair strictly closer than `max_distance`. With no queries, each once, as i < j."""
    similarity = 1 - exact_threshold(max_distance)
    above, below = similarity.numerator, similarity.denominator
    probes = sentences if queries is None else queries
    words = max(sentences.words.max(initial=0), probes.words.max(initial=0)) + 1
    rarity = np.argsort(np.argsort(np.bincount(sentences.words, minlength=words), kind="stable"))
    sets = _as_sets(sentences, rarity)
    probe_sets = sets if queries is None else _as_sets(queries, rarity)
    index = _index_prefixes(sets, words, above, below)

    found = [np.empty((0, 4), dtype=np.int32)]
    for start in progress(range(0, len(probes), QUERIES_PER_CALL), "Joining"):
        stop = min(start + QUERIES_PER_CALL, len(probes))
        found.append(_probe(probe_sets, start, stop, sets, index, above, below, queries is None))
    query, match, shared, union = np.concatenate(found).T
    if queries is None:
        query, match = np.minimum(query, match), np.maximum(query, match)
    return Neighbors.sorted(query, match, (union - shared) / union, len(probes))


def _as_sets(sentences: Sentences, rarity: Int[np.ndarray, " vocabulary"]) -> _Sets:
    rows = np.repeat(np.arange(len(sentences)), sentences.lengths)
    keys = np.sort(rows << 32 | rarity[sentences.words])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    offsets = np.searchsorted(keys >> 32, np.arange(len(sentences) + 1))
    return _Sets((keys & 0xFFFFFFFF).astype(np.int32), offsets)


def _index_prefixes(sets: _Sets, words: int, above: int, below: int) -> _Index:
    set_sizes = np.diff(sets.offsets)
    rows = np.repeat(np.arange(len(set_sizes)), set_sizes)
    sizes = set_sizes[rows]
    remaining = sets.offsets[rows + 1] - np.arange(len(rows))
    prefix = np.flatnonzero(remaining * below > sizes * above)
    prefix = prefix[np.lexsort((sizes[prefix], sets.words[prefix]))]
    offsets = np.searchsorted(sets.words[prefix], np.arange(words + 1))
    return _Index(
        offsets, *(column[prefix].astype(np.int32) for column in (rows, sizes, remaining))
    )


@numba.njit(cache=True)
def _probe(
    probes: _Sets,
    start: int,
    stop: int,
    sets: _Sets,
    index: _Index,
    above: int,
    below: int,
    self_join: bool,
) -> Int[np.ndarray, "pair 4"]:
    """Rows of (query, match, shared words, all words) with shared / all > above / below."""
    found = []
    last_probed_by = np.full(len(sets.offsets) - 1, -1, dtype=np.int32)
    in_query = np.zeros(len(index.offsets) - 1, dtype=np.uint8)
    for query in range(start, stop):
        words = probes.words[probes.offsets[query] : probes.offsets[query + 1]]
        size = len(words)
        in_query[words] = 1
        for position in range(size):
            remaining = size - position
            if remaining * below <= size * above:
                break
            for posting in range(
                index.offsets[words[position]], index.offsets[words[position] + 1]
            ):
                match, other_size = index.rows[posting], index.sizes[posting]
                # shared / all > t is the same as shared * (1 + t) > t * (size + other_size).
                needed = above * (size + other_size)
                if remaining * (above + below) <= needed:
                    break  # the later postings are longer, and need more still
                if self_join and (other_size, match) >= (size, query):
                    break  # the longer of the two finds the pair
                if index.remaining[posting] * (above + below) <= needed:
                    continue
                if last_probed_by[match] == query:
                    continue
                last_probed_by[match] = query
                shared = 0
                for at in range(sets.offsets[match], sets.offsets[match + 1]):
                    shared += in_query[sets.words[at]]
                if shared * (above + below) > needed:
                    found.extend([query, int(match), shared, size + other_size - shared])
        in_query[words] = 0
    return np.array(found, dtype=np.int32).reshape(-1, 4)
