"""The model that can only repeat a training sentence."""

import numpy as np

from redraft.axes import Float
from redraft.corpus.prepared import Prototypes
from redraft.corpus.sentences import Sentences


def log_probs(prototypes: Prototypes, sentences: Sentences) -> Float[np.ndarray, " sentence"]:
    """log(count / |X|): minus infinity for a sentence that training lacks."""
    with np.errstate(divide="ignore"):
        return np.log(prototypes.occurrences(sentences) / prototypes.total)
