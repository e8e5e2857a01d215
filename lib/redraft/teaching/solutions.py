"""Finding a notebook's solutions, and taking them out for students."""

import re
from collections.abc import Iterator
from typing import Any

from redraft.errors import UserError

# Anything that might be meant as a marker is one, since a missed marker publishes an answer.
_CODE_MARKER = re.compile(
    r"^(?P<indent>[ \t]*)(?P<code>.*?)#[# \t=*-]*"
    r"(?:(?P<opens>begin|start)|end)[\s_-]*(?:of\s+)?solutions?\b.*$",
    re.I | re.M,
)
_DETAILS = re.compile(r"<details\b[^>]*>|(?P<closes></details\s*>)", re.I)
_SUMMARY = re.compile(r"<summary\b[^>]*>(?:<[^>]*>|\W)*solutions?\b", re.I)
_BLANK = "raise NotImplementedError  # your code here"


def _marked(source: str) -> Iterator[tuple[int, int, str]]:
    """Where each marked solution starts and ends, and its indentation."""
    markers = list(_CODE_MARKER.finditer(source))
    if [bool(each["opens"]) for each in markers] != [True, False] * (len(markers) // 2):
        raise UserError("its BEGIN SOLUTION and END SOLUTION markers do not pair up")
    for begin, end in zip(markers[::2], markers[1::2], strict=True):
        if begin["code"].strip("# "):
            raise UserError("BEGIN SOLUTION must stand on a line of its own")
        yield begin.start(), end.end(), begin["indent"]


def _folded(source: str) -> Iterator[tuple[int, int]]:
    """Where each <details> block with the summary Solution starts and ends."""
    opened, found = list[re.Match[str]](), 0
    for tag in _DETAILS.finditer(source):
        if not tag["closes"]:
            opened.append(tag)
        elif opened and _SUMMARY.match(source[(first := opened.pop()).end() :].lstrip()):
            found += 1
            yield len(source[: first.start()].rstrip("\n")), tag.end()
    if found != len(_SUMMARY.findall(source)):
        raise UserError("a solution's <details> and </details> do not pair up")


def blanked(source: str, is_code: bool = True) -> str:
    for start, end, indent in reversed(list(_marked(source))):
        source = source[:start] + (indent + _BLANK) * is_code + source[end:]
    while not is_code and (spans := list(_folded(source))):
        source = source[: spans[-1][0]] + source[spans[-1][1] :]
    return source


def count_solutions(notebook: dict[str, Any]) -> int:
    text = "\n".join("".join(cell["source"]) for cell in notebook["cells"])
    return sum(bool(each["opens"]) for each in _CODE_MARKER.finditer(text)) + len(
        _SUMMARY.findall(text)
    )


def without_solutions(notebook: dict[str, Any], name: str) -> dict[str, Any]:
    for number, cell in enumerate(notebook["cells"], 1):
        source, is_code = "".join(cell["source"]), cell["cell_type"] == "code"
        try:
            shown = blanked(source, is_code)
        except UserError as error:
            raise UserError(f"{name}, cell {number}: {error}.") from None
        if shown != source and is_code:
            cell |= {"outputs": [], "execution_count": None}
        cell["source"] = shown.splitlines(keepends=True)
    return notebook
