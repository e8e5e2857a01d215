"""The exact join or LSH by name, on sentences or on files."""

from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np

from redraft.corpus.sentences import Sentences
from redraft.corpus.streams import read_lines
from redraft.errors import UserError
from redraft.files import atomic
from redraft.neighbors.exact import as_lines, exact_join, join_in_pieces
from redraft.neighbors.graph import Neighbors, exact_threshold
from redraft.neighbors.lsh import lsh_join

_METHODS = {"exact": exact_join, "lsh": lsh_join}


def search(
    method: str, sentences: Sentences, queries: Sentences | None, max_distance: float
) -> Neighbors:
    return _METHODS[method](sentences, queries, max_distance)


def search_files(
    file: Path, queries: Path | None, out: Path, method: str, max_distance: float, encoding: str
) -> int:
    """Write `i<TAB>j<TAB>distance` for the lines of tokenised files. Returns how many."""
    exact_threshold(max_distance)
    is_special = out.exists() and not out.is_file()
    if is_special or any(out.resolve() == path.resolve() for path in (file, queries) if path):
        raise UserError(f"--out {out} is a folder, a device or one of the inputs. Name a new file.")
    number_of = defaultdict[str, int](count().__next__).__getitem__

    def read(path: Path) -> Sentences:
        return Sentences.of(map(number_of, line.split()) for line in read_lines(path, encoding))

    def as_text(pairs: np.ndarray) -> tuple[int, np.ndarray]:
        return len(pairs), as_lines(pairs)

    inputs, total = (read(file), read(queries) if queries else None, max_distance), 0
    with atomic(out) as partial, open(partial, "wb") as table:
        if method == "exact":
            for pairs, text in join_in_pieces(*inputs, as_text):
                table.write(text.data)
                total += pairs
            return total
        found = search(method, *inputs)
        columns = (found.queries.data, found.matches.data, found.distances.data)
        table.writelines(b"%d\t%d\t%.6f\n" % row for row in zip(*columns, strict=True))
    return len(found)
