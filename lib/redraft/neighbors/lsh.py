"""The paper's search: MinHash signatures in an LSH index. It misses some pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from redraft.axes import Int
from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors, collected, exact_threshold
from redraft.progress import progress

if TYPE_CHECKING:
    from datasketch import MinHash, MinHashLSH

PERMUTATIONS = 128


def signatures(sentences: Sentences) -> Iterator[MinHash]:
    from datasketch import MinHash

    words = ([word.to_bytes(4) for word in sentence] for sentence in sentences)
    return MinHash.generator(words, num_perm=PERMUTATIONS, seed=1)


def empty_index(max_distance: float, bands_and_rows: tuple[int, int] | None = None) -> MinHashLSH:
    """Without `bands_and_rows`, datasketch weighs misses and false candidates equally."""
    from datasketch import MinHashLSH

    # Above 0.9 datasketch may choose a single band, which it then refuses.
    threshold = min(1 - max_distance, 0.9)
    return MinHashLSH(threshold=threshold, num_perm=PERMUTATIONS, params=bands_and_rows)


def lsh_join(
    sentences: Sentences,
    queries: Sentences | None = None,
    max_distance: float = 0.5,
    *,
    bands_and_rows: tuple[int, int] | None = None,
    most: int | None = None,
) -> Neighbors:
    """A subset of what `exact_join` finds: every candidate is checked on its true distance."""
    found = by_query(sentences, queries, max_distance, bands_and_rows)
    return collected(found, len(sentences if queries is None else queries), most)


def by_query(
    sentences: Sentences,
    queries: Sentences | None,
    max_distance: float,
    bands_and_rows: tuple[int, int] | None = None,
) -> Iterator[Int[np.ndarray, "pair 4"]]:
    """Each query's rows in turn: query, match, words in only one of the two, words in either."""
    from datasketch import LeanMinHash

    limit, index = exact_threshold(max_distance), empty_index(max_distance, bands_and_rows)
    sets, own = [frozenset(sentence) for sentence in sentences], []
    for row, signature in enumerate(progress(signatures(sentences), "Hashing", total=len(sets))):
        if sets[row]:
            index.insert(row, signature, check_duplication=False)
        if queries is None:
            own.append(LeanMinHash(signature))
    for row, signature in enumerate(own if queries is None else signatures(queries)):
        words, after = (sets[row], row) if queries is None else (frozenset(queries[row]), -1)
        found = []
        for match in sorted(each for each in index.query(signature) if each > after):
            shared = len(words & sets[match])
            union = len(words) + len(sets[match]) - shared
            if (union - shared) * limit.denominator < union * limit.numerator:
                found.append((row, match, union - shared, union))
        if found:
            yield np.array(found, dtype=np.int32)
