"""Generating text by editing: the library behind the Redraft notebooks."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from redraft.errors import UserError  # noqa: F401
from redraft.version import VERSION

if TYPE_CHECKING:
    from redraft.kit.run import Run

__version__ = VERSION


def load(name: str | Path, run: str | Run | None = None) -> Any:
    """A shipped model, one that a run has trained, or an exported file, for use on strings.

    It is on the CPU. docs/using.md has the methods of each kind.
    """
    from redraft.kit import loading  # here, so that the package imports without torch

    return loading.load(name, run)
