"""Finished work, kept under a name made from everything that went into it."""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from redraft.files import atomic

# Raise this when a change to the code alters what the same inputs give.
CACHE_VERSION = 1


def file_hash(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str, inputs: Any) -> Path:
        """`inputs` is anything made of JSON values and dataclasses."""
        text = json.dumps([CACHE_VERSION, inputs], default=dataclasses.asdict, sort_keys=True)
        return self.folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}-{name}"

    def entry(self, name: str, inputs: Any, build: Callable[[Path], object]) -> Path:
        """The entry's file or folder. If it is missing, `build` makes it at the given path."""
        path = self.path(name, inputs)
        if not path.exists():
            with FileLock(self.folder / ".locks" / path.name):
                if not path.exists():  # another process may have held the lock to build it
                    with atomic(path) as partial:
                        build(partial)
        return path

    def arrays(
        self, name: str, inputs: Any, compute: Callable[[], dict[str, Any]]
    ) -> dict[str, np.ndarray]:
        path = self.entry(f"{name}.npz", inputs, lambda out: np.savez(out, **compute()))
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
