"""An exact Jaccard join by prefix filtering. Notebook 02 explains why it misses nothing."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numba
import numpy as np

from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors, exact_threshold
from redraft.progress import progress

if TYPE_CHECKING:
    from jaxtyping import Int, UInt64

QUERIES_PER_CALL = 2048

Piece = TypeVar("Piece")


class _Sets(NamedTuple):
    """Each sentence's distinct words, renumbered and ordered from rarest to commonest."""

    words: Int[np.ndarray, " word"]
    offsets: Int[np.ndarray, " sentence+1"]
    signatures: UInt64[np.ndarray, " sentence"]  # each word sets one bit


class _Index(NamedTuple):
    """The sentences that have each word in their prefix.

    They lie in buckets of one size and one place of the word, which are ruled out as a whole.
    """

    buckets: Int[np.ndarray, " vocabulary+1"]  # each word's, from short sentences to long
    sizes: Int[np.ndarray, " bucket"]
    remaining: Int[np.ndarray, " bucket"]  # words of the set from this one to its end
    postings: Int[np.ndarray, " bucket+1"]
    rows: Int[np.ndarray, " posting"]  # rising within a bucket
    signatures: UInt64[np.ndarray, " posting"]


def exact_join(
    sentences: Sentences, queries: Sentences | None = None, max_distance: float = 0.5
) -> Neighbors:
    """Every pair strictly closer than `max_distance`. With no queries, each once, as i < j."""
    found = join_in_pieces(sentences, queries, max_distance, lambda pairs: pairs)
    query, match, different, union = np.concatenate([np.empty((0, 4), np.int32), *found]).T
    count = len(sentences if queries is None else queries)
    return Neighbors(query.copy(), match.copy(), (different / union).astype(np.float32), count)


def join_in_pieces(
    sentences: Sentences,
    queries: Sentences | None,
    max_distance: float,
    finish: Callable[[Int[np.ndarray, "pair 4"]], Piece],
) -> Iterator[Piece]:
    """The join in order, on all cores, with only a few pieces in memory at a time.

    `finish` gets each piece's rows: query, match, words in only one of the two, words in either.
    """
    similarity = 1 - exact_threshold(max_distance)
    above, below = similarity.numerator, similarity.denominator
    probes = sentences if queries is None else queries
    words = max(sentences.words.max(initial=0), probes.words.max(initial=0)) + 1
    rarity = np.argsort(np.argsort(np.bincount(sentences.words, minlength=words), kind="stable"))
    sets = _as_sets(sentences, rarity)
    probe_sets = sets if queries is None else _as_sets(queries, rarity)
    index = _index_prefixes(sets, words, above, below)

    def piece(start: int) -> Piece:
        stop = min(start + QUERIES_PER_CALL, len(probes))
        pairs = _probe(probe_sets, start, stop, sets, index, above, below, queries is None)
        return finish(pairs[np.argsort(pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1])])

    threads = os.cpu_count() or 1
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Piece]] = deque()
        for start in progress(range(0, len(probes), QUERIES_PER_CALL), "Joining"):
            running.append(pool.submit(piece, start))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def _as_sets(sentences: Sentences, rarity: Int[np.ndarray, " vocabulary"]) -> _Sets:
    rows = np.repeat(np.arange(len(sentences)), sentences.lengths)
    keys = np.sort(rows << 32 | rarity[sentences.words])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    offsets = np.searchsorted(keys, np.arange(len(sentences) + 1) << 32)
    bits = np.append(1 << (keys & 63).astype(np.uint64), np.uint64(0))
    signatures = np.bitwise_or.reduceat(bits, offsets[:-1])  # an empty set's is never read
    return _Sets(keys.astype(np.int32), offsets, signatures)


def _index_prefixes(sets: _Sets, words: int, above: int, below: int) -> _Index:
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
    return _Index(
        buckets=np.searchsorted(word, np.arange(words + 1)),
        sizes=size,
        remaining=size - places,
        postings=np.append(np.flatnonzero(opens), len(rows)),
        rows=rows.astype(np.int32),
        signatures=sets.signatures[rows],
    )


@numba.extending.intrinsic
def _popcount(context: Any, word: Any) -> Any:
    """The processor's instruction for counting them, which numba has no name for."""
    return numba.int64(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


_set_bits: Any = _popcount  # numba supplies the first argument


@numba.njit(cache=True, nogil=True)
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
    """The pairs of some queries with shared / all > above / below."""
    found, count = np.empty((1024, 4), dtype=np.int32), 0
    is_candidate = np.zeros(len(sets.signatures), dtype=np.bool_)
    candidates = np.empty(len(sets.signatures), dtype=np.int32)
    in_query = np.zeros(len(index.buckets) - 1, dtype=np.uint8)
    buckets, sizes, other_remaining, postings, rows, signatures = index
    for query in range(start, stop):
        words = probes.words[probes.offsets[query] : probes.offsets[query + 1]]
        size, signature, met = len(words), probes.signatures[query], 0
        after = query if self_join else -1
        for position in range(size - size * above // below):
            for bucket in range(buckets[words[position]], buckets[words[position] + 1]):
                # shared / all > t is the same as shared * (1 + t) > t * (the two sizes).
                both = size + sizes[bucket]
                if (size - position) * (above + below) <= above * both:
                    break  # the later buckets are longer, and need more still
                if other_remaining[bucket] * (above + below) <= above * both:
                    continue
                # Each bit in which two signatures differ stands for a word that is not shared.
                most_differing = ((below - above) * both - 1) // (above + below)
                # Unsigned, which spares numba a test for a negative index.
                first, posting = np.uint64(postings[bucket]), np.uint64(postings[bucket + 1])
                while posting > first:
                    posting -= np.uint64(1)
                    match = rows[posting]
                    if match <= after:
                        break
                    if (
                        _set_bits(signature ^ signatures[posting]) <= most_differing
                        and not is_candidate[match]
                    ):
                        is_candidate[match], candidates[met] = True, match
                        met += 1

        if count + met > len(found):
            found = np.concatenate((found, np.empty((count + met, 4), dtype=np.int32)))
        in_query[words] = 1
        for match in candidates[:met]:
            is_candidate[match], shared = False, 0
            for at in range(sets.offsets[match], sets.offsets[match + 1]):
                shared += in_query[sets.words[at]]
            union = size + sets.offsets[match + 1] - sets.offsets[match] - shared
            if shared * below > union * above:
                found[count] = query, np.int64(match), union - shared, union
                count += 1
        in_query[words] = 0
    return found[:count]


@numba.njit(cache=True, nogil=True)
def as_lines(pairs: Int[np.ndarray, "pair 4"]) -> Int[np.ndarray, " byte"]:
    """`i<TAB>j<TAB>distance` in ASCII. Python's formatting would take far longer than the join."""
    text = np.empty(31 * len(pairs), dtype=np.uint8)
    at = len(text)  # written backwards, as a number's digits come
    for row in range(len(pairs) - 1, -1, -1):
        query, match, different, union = pairs[row]
        millionths = np.int64(np.rint(np.float64(np.float32(different / union)) * 1e6))
        fields = (millionths % 10**6, millionths // 10**6, np.int64(match), np.int64(query))
        for field in range(4):
            at -= 1
            text[at] = (10, 46, 9, 9)[field]  # what follows it: a line end, a point or a tab
            value, digits = fields[field], 6 if field == 0 else 1
            while value or digits > 0:
                at -= 1
                text[at], value, digits = 48 + value % 10, value // 10, digits - 1
    return text[at:]
