"""The model that can only repeat a training sentence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences

if TYPE_CHECKING:
    from jaxtyping import Float


def log_probs(prototypes: Prototypes, sentences: Sentences) -> Float[np.ndarray, " sentence"]:
    """log(count / |X|): minus infinity for a sentence that training lacks."""
    with np.errstate(divide="ignore"):
        return np.log(prototypes.occurrences(sentences) / prototypes.total)
