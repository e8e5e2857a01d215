"""What an edit did to a sentence, for a terminal or a page."""

from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from html import escape
from typing import Any

import typer

_IN_TERMINAL: dict[str, dict[str, Any]] = {
    "del": {"fg": "red", "strikethrough": True},
    "ins": {"fg": "green", "bold": True},
}
_ON_PAGE = {"del": "color:#D55E00", "ins": "color:#009E73;font-weight:bold"}
_Pieces = Iterable[tuple[str, str, str, str]]  # as `spelling.Piece`


def marked(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    """The words of both sentences in one order, each with `del`, `ins` or no mark."""
    for kind, *edges in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind != "equal":
            yield from ((word, "del") for word in before[edges[0] : edges[1]])
        yield from ((word, "" if kind == "equal" else "ins") for word in after[edges[2] : edges[3]])


def _joined(pieces: _Pieces, show: Callable[[str, str], str]) -> str:
    """A word always stands apart from a deleted one before it."""
    parts, last = [], ""
    for _, space, word, mark in pieces:
        parts += [space or " " * (last == "del" and word[:1].isalnum()), show(word, mark)]
        last = mark
    return "".join(parts).lstrip(" ")


def for_terminal(pieces: _Pieces) -> str:
    return _joined(
        pieces, lambda word, mark: typer.style(word, **_IN_TERMINAL[mark]) if mark else word
    )


def as_text(text: str) -> str:
    """HTML that shows `text` as typed. MathJax finds no formula across the edge of an element."""
    return escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def in_html(before: list[str], after: list[str]) -> str:
    return for_page(("", " ", *each) for each in marked(before, after))


def for_page(pieces: _Pieces) -> str:
    def show(word: str, mark: str) -> str:
        return (
            f'<{mark} style="{_ON_PAGE[mark]}">{as_text(word)}</{mark}>' if mark else as_text(word)
        )

    return _joined(pieces, show)
