"""The paper's search: MinHash signatures in an LSH index. It misses some pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from redraft.corpus.sentences import Sentences
from redraft.neighbors.graph import Neighbors, exact_threshold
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
) -> Neighbors:
    """A subset of what `exact_join` finds: every candidate is checked on its true distance."""
    limit = exact_threshold(max_distance)
    index = empty_index(max_distance, bands_and_rows)
    sets = [frozenset(sentence) for sentence in sentences]
    found: list[tuple[int, int, float]] = []

    def near(words: frozenset[int], signature: MinHash) -> Iterator[tuple[int, float]]:
        for candidate in index.query(signature):
            shared = len(words & sets[candidate])
            union = len(words) + len(sets[candidate]) - shared
            if (union - shared) * limit.denominator < union * limit.numerator:
                yield candidate, (union - shared) / union

    for row, signature in enumerate(progress(signatures(sentences), "Hashing", total=len(sets))):
        if not sets[row]:
            continue
        if queries is None:  # asking before inserting meets each pair once
            found += [(earlier, row, distance) for earlier, distance in near(sets[row], signature)]
        index.insert(row, signature, check_duplication=False)
    if queries is not None:
        for row, signature in enumerate(signatures(queries)):
            found += [(row, *match) for match in near(frozenset(queries[row]), signature)]

    first, second, distances = np.array(found).reshape(-1, 3).T
    count = len(sentences if queries is None else queries)
    return Neighbors.sorted(first.astype(int), second.astype(int), distances, count)
