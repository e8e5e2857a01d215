"""Writes that either happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(destination: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; success moves it to `destination`."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    # A sibling, since a rename is atomic only within one file system.
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=destination.parent))
    try:
        yield scratch / destination.name
        os.replace(scratch / destination.name, destination)
    finally:
        shutil.rmtree(scratch)
