"""Generating text by editing: the library behind the Redraft notebooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from redraft.insdel.translator import Translator

__version__ = "0.1.0"


def load(name: str) -> Translator:
    """A model with its reference weights, on the CPU: `insdel-caesar` or `insdel-shift`."""
    from redraft.kit import translators  # here, so that importing the package needs no torch

    return translators.load_translator(translators.reference_path(name))
