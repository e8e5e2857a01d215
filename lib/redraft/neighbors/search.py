"""The exact join or LSH by name, on sentences or on files."""

from pathlib import Path

from redraft.corpus.sentences import Sentences
from redraft.corpus.streams import read_lines
from redraft.errors import UserError
from redraft.files import atomic
from redraft.neighbors.exact import exact_join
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
    if out.is_dir() or any(out.resolve() == path.resolve() for path in (file, queries) if path):
        raise UserError(f"--out {out} is a folder or one of the inputs. Name a new file.")
    index: dict[str, int] = {}

    def read(path: Path) -> Sentences:
        lines = map(str.split, read_lines(path, encoding))
        return Sentences.of([index.setdefault(w, len(index)) for w in line] for line in lines)

    found = search(method, read(file), read(queries) if queries else None, max_distance)
    with atomic(out) as partial, open(partial, "w", encoding="utf-8", newline="") as table:
        columns = (found.queries.data, found.matches.data, found.distances.data)
        table.writelines(map("{}\t{}\t{:.6f}\n".format, *columns))
    return len(found)
