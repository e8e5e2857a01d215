"""What an edit did to a sentence, for a terminal."""

from difflib import SequenceMatcher

import typer


def in_color(before: list[str], after: list[str]) -> str:
    """New words are green and bold, and dropped ones red and struck through."""
    shown = []
    for kind, *edges in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        old, new = before[edges[0] : edges[1]], after[edges[2] : edges[3]]
        if kind == "equal":
            shown += new
        else:
            shown += [typer.style(word, fg="red", strikethrough=True) for word in old]
            shown += [typer.style(word, fg="green", bold=True) for word in new]
    return " ".join(shown)
