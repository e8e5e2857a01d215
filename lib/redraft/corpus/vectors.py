"""Word vectors for a vocabulary: trained on the corpus, or read from a GloVe file."""

from __future__ import annotations

import io
from contextlib import redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from redraft.corpus.read import read_lines
from redraft.corpus.vocabulary import Vocabulary
from redraft.errors import UserError

if TYPE_CHECKING:
    from jaxtyping import Float


def train_vectors(sentences: Path, dim: int) -> dict[str, np.ndarray]:
    """word2vec on a file with one tokenised sentence a line."""
    from gensim.models import Word2Vec
    from gensim.models.word2vec import LineSentence

    # gensim 4.4 takes a dot product of exactly -1 for an error code, and says so on stderr.
    with redirect_stderr(io.StringIO()):
        # One worker, since the order of updates among several is not repeatable.
        lines = LineSentence(str(sentences))
        model = Word2Vec(lines, vector_size=dim, min_count=1, workers=1, seed=0)
    return {word: model.wv[word] for word in model.wv.index_to_key}


def read_vectors(path: Path, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """The vocabulary's rows of a GloVe or word2vec text file; the others are never parsed."""
    found: dict[str, np.ndarray] = {}
    dim = 0
    for number, line in enumerate(read_lines(path), 1):
        fields = line.rstrip(" ").split(" ")
        is_header = number == 1 and len(fields) == 2 and all(map(str.isdigit, fields))
        if is_header or not line.strip():
            continue
        dim = dim or len(fields) - 1
        word = fields[0]
        try:
            # Some of GloVe's tokens hold a space, and their rows are longer for it.
            if word in vocabulary.index and not _continues_word(fields[1:-dim]):
                found[word] = np.asarray_chkfinite(fields[1:], dtype=np.float32).reshape(dim or 1)
        except ValueError:
            raise UserError(
                f"{path}, line {number}: expected a word and {dim or 'some'} numbers, "
                "separated by spaces."
            ) from None
    if not found:
        raise UserError(f"{path} has a vector for none of the corpus's words.")
    return found


def _continues_word(fields: list[str]) -> bool:
    return bool(fields) and not any(map(str.isdigit, fields[0]))


def vector_table(
    known: dict[str, np.ndarray], vocabulary: Vocabulary
) -> Float[np.ndarray, "vocabulary dim"]:
    """A row for each word. A word with no vector gets a random one of the others' scale."""
    sample = np.stack([known[word] for word in vocabulary.words if word in known])
    table = np.random.default_rng(0).normal(0, sample.std(), (len(vocabulary), sample.shape[1]))
    table[[word in known for word in vocabulary.words]] = sample
    return table.astype(np.float32)
