"""Generating text by editing: the library behind the Redraft notebooks."""

from typing import Any

from redraft.errors import UserError

__version__ = "0.1.0"


def load(name: str) -> Any:
    """A model with its reference weights, on the CPU.

    `editor` has the method `edit`; `insdel-caesar` and `insdel-shift` have `translate`.
    """
    from redraft.kit import models, translators  # here, so that the package imports without torch

    if name == "editor":
        return models.sentence_editor()
    if name not in translators.SHIPPED:
        choices = ", ".join(["editor", *translators.SHIPPED])
        raise UserError(f"There is no model {name!r}. Choose from {choices}.")
    return translators.load_translator(translators.reference_path(name))
