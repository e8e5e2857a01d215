"""The exact join or LSH by name, on sentences or on files."""

from pathlib import Path

from redraft.corpus.sentences import Sentences
from redraft.errors import UserError
from redraft.files import atomic
from redraft.neighbors.graph import Neighbors, exact_threshold
from redraft.neighbors.lsh import lsh_join
from redraft.neighbors.reader import planning, read_numbered


def search(
    method: str, sentences: Sentences, queries: Sentences | None, max_distance: float
) -> Neighbors:
    from redraft.neighbors.exact import exact_join

    return {"exact": exact_join, "lsh": lsh_join}[method](sentences, queries, max_distance)


def search_files(
    file: Path, queries: Path | None, out: Path, method: str, max_distance: float, encoding: str
) -> int:
    """Write `i<TAB>j<TAB>distance` for the lines of tokenised files. Returns how many."""
    exact_threshold(max_distance)
    is_special = out.exists() and not out.is_file()
    if is_special or any(out.resolve() == path.resolve() for path in (file, queries) if path):
        raise UserError(f"--out {out} is a folder, a device or one of the inputs. Name a new file.")
    with atomic(out) as partial:
        if method == "exact":
            return _write_exact(file, queries, partial, max_distance, encoding)
        found = search(method, *read_numbered(file, queries, encoding), max_distance)
        columns = (found.queries.data, found.matches.data, found.distances.data)
        with open(partial, "wb") as table:
            table.writelines(b"%d\t%d\t%.6f\n" % row for row in zip(*columns, strict=True))
    return len(found)


def _write_exact(
    file: Path, queries: Path | None, out: Path, max_distance: float, encoding: str
) -> int:
    # Loading numba takes as long as reading and indexing 100,000 lines, so the two go on at once.
    with planning(file, queries, max_distance, encoding) as planned:
        from redraft.neighbors.exact import as_lines, load_compiled_code, probe_in_pieces

        load_compiled_code()
        join, total = planned.result(), 0
    with open(out, "wb") as table:
        for pairs, text in probe_in_pieces(join, lambda found: (len(found), as_lines(found))):
            table.write(text.data)
            total += pairs
    return total
