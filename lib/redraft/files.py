"""Writing files safely: whole or not at all, and with text that stays text."""

from __future__ import annotations

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def atomic(destination: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; success moves it to `destination`."""
    destination = destination.resolve()  # through a link, and not in place of it
    destination.parent.mkdir(parents=True, exist_ok=True)
    # A sibling, since a rename is atomic only within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(destination), dir=destination.parent))
    try:
        yield scratch / destination.name
        _flush(scratch)
        os.replace(scratch / destination.name, destination)
    finally:
        shutil.rmtree(scratch)


def _scratch_prefix(destination: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(destination.name)):08x}-"


def _flush(scratch: Path) -> None:
    """A full disk or a power cut may otherwise show only after the old file is gone."""
    for path in filter(Path.is_file, scratch.rglob("*")):
        with open(path, "r+b") as file:
            os.fsync(file.fileno())


def discard_partials(destination: Path) -> None:
    """Remove what killed writers of `destination` left. No other may be writing it now."""
    destination = destination.resolve()
    for scratch in destination.parent.glob(_scratch_prefix(destination) + "*"):
        shutil.rmtree(scratch)


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before each text that a spreadsheet would take for a formula."""
    return table.replace(r"^(\s*[=+\-@])", r"'\1", regex=True)
