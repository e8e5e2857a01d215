"""One column of a CSV or TSV file, as a stream."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from redraft.corpus.streams import MAX_LINE_CHARACTERS, TextFile
from redraft.errors import UserError

HEAD_LINES = 50  # the header must lie within these
DELIMITERS = ",;\t"
NO_DELIMITER = "\0"  # no line holds it
_QUOTED = re.compile('"([^"]|"")*"')


def column(file: TextFile, wanted: str) -> Iterator[str]:
    """The cells under a heading. A number stands for that column of a file with no header."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    head = list(islice(file.lines, HEAD_LINES))
    delimiters = DELIMITERS[::-1] if file.suffix == ".tsv" else DELIMITERS  # the first wins a tie
    numbered = wanted.isdecimal()
    if numbered:
        skip, place = 0, int(wanted) - 1
        delimiter, width = _shape(head, delimiters)
        if not 0 <= place < width:
            raise UserError(f"{file.name} has columns 1 to {width}, and no --text-column {wanted}.")
    else:
        skip, place, delimiter, width = _header(head, delimiters, wanted, file.name)

    # With one column nothing shows the delimiter, and a comma in the text may stand unquoted.
    lines, quoting = (
        chain(head[skip:], file.lines),
        _quoting(head[skip:], delimiter, width, file.name),
    )
    rows = _reader(lines, delimiter if width > 1 else NO_DELIMITER, strict=True, quoting=quoting)
    start = skip + 1
    try:
        for row in rows:
            if "".join(row[width:]).strip():
                raise UserError(
                    f"{file.name}, line {start}: has {len(row)} cells where {width} are expected. "
                    f"A text that holds {delimiter!r} must be in double quotes."
                )
            if "".join(row).strip():
                text = row[place] if place < len(row) else ""
                # The headerless sets of Zhang et al. 2015 put a backslash before these two.
                yield text.replace("\\n", "\n").replace('\\"', '"') if numbered else text
            start = skip + rows.line_num + 1
    except csv.Error:
        raise UserError(
            f"{file.name}, line {start}: a cell opens with a double quote, and does not end "
            "with one. Inside a quoted cell, write each double quote twice."
        ) from None


def _reader(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    ended = (line + "\n" for line in lines)  # or a line break inside quotes would vanish
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, **dialect)


def _quoting(head: list[str], delimiter: str, width: int, name: str) -> int:
    """Many TSV files quote nothing. Then each line is a full row, and some quotes do not pair."""
    rows = [line.split("\t") for line in head if line.strip()]
    if delimiter != "\t" or any(len(row) != width for row in rows):
        return csv.QUOTE_MINIMAL
    bare = any(cell.startswith('"') and not _QUOTED.fullmatch(cell) for cell in chain(*rows))
    if not bare or width == 1:
        return csv.QUOTE_MINIMAL
    try:
        list(_reader(head, delimiter, strict=True))
    except csv.Error:
        return csv.QUOTE_NONE
    raise UserError(
        f"{name} is ambiguous: some lines could be rows of their own, or one quoted cell with "
        "tabs and line breaks in it. Save it with commas, or as JSON lines."
    )


def _shape(head: list[str], delimiters: str) -> tuple[str, int]:
    """The delimiter that gives most rows one width above 1, and that width."""
    shapes = [(0, ",", 1)]
    for delimiter in delimiters:
        widths = [len(row) for row in _reader(head, delimiter) if "".join(row).strip()]
        usual = {width for width in widths if width > 1 and 2 * widths.count(width) > len(widths)}
        shapes += [(widths.count(width), delimiter, width) for width in usual]
    return max(shapes, key=lambda shape: shape[0])[1:]


def _header(head: list[str], delimiters: str, wanted: str, name: str) -> tuple[int, int, str, int]:
    """The lines up to and with the header, the column's place, the delimiter and the width."""
    for number, line in enumerate(head, 1):
        for delimiter in delimiters:
            cells = [cell.strip().casefold() for cell in next(_reader([line], delimiter))]
            if cells.count(wanted.casefold()) > 1:
                raise UserError(f"{name}, line {number}: two columns are called {wanted!r}.")
            # Under a row as full as itself, this is a row of data that happens to hold the word.
            above = (sum(map(bool, row)) for row in _reader(head[: number - 1], delimiter))
            if wanted.casefold() in cells and not any(n == len(cells) > 1 for n in above):
                return number, cells.index(wanted.casefold()), delimiter, len(cells)
    delimiter, width = _shape(head, delimiters)
    full = (row for row in _reader(head, delimiter) if sum(map(bool, row)) >= min(2, width))
    found = ", ".join(repr(cell[:30]) for cell in next(full, [])[:30]) or "none, since it is empty"
    raise UserError(
        f"{name} has no column {wanted!r}. Its columns are {found}. Choose one with "
        "--text-column NAME, or with --text-column NUMBER if there is no header."
    )
