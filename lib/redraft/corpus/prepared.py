"""Open a prepared corpus folder. Needs numpy alone."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from redraft.axes import Float, Int
from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import CONTROL_TOKENS, Vocabulary
from redraft.errors import UserError

FORMAT_VERSION = 1
SPLITS = ("train", "valid", "test")
FILES = (
    *(f"{split}{kind}.txt" for split in SPLITS for kind in ("", ".documents")),
    "vocab.txt",
    "vectors.npy",
)


@dataclass(frozen=True, eq=False)
class Prototypes:
    """The training set X as distinct sentences, each with the number of times it occurs."""

    sentences: Sentences
    counts: Int[np.ndarray, " prototype"]

    @classmethod
    def of(cls, training: Sentences) -> "Prototypes":
        numbers: dict[bytes, int] = {}
        of_each = (numbers.setdefault(each, len(numbers)) for each in training.as_bytes())
        _, firsts, counts = np.unique(np.fromiter(of_each, np.int32), True, return_counts=True)
        numbers.clear()
        return cls(training.where(np.isin(np.arange(len(training)), firsts)), counts)

    @cached_property
    def total(self) -> int:
        """|X|, repeats included."""
        return int(self.counts.sum())

    @cached_property
    def prior(self) -> Float[np.ndarray, " prototype"]:
        """Uniform over the training sentences, so a repeated one has its repeats' mass."""
        return self.counts / self.total

    def occurrences(self, sentences: Sentences) -> Int[np.ndarray, " sentence"]:
        """How often each of `sentences` occurs in training."""
        asked = dict.fromkeys(sentences.as_bytes(), 0)
        for each, count in zip(self.sentences.as_bytes(), self.counts, strict=True):
            if each in asked:
                asked[each] = count
        return np.array([asked[each] for each in sentences.as_bytes()])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Validation or test sentences, with the document that each came from."""

    sentences: Sentences
    documents: Int[np.ndarray, " sentence"]


def is_prepared(path: Path) -> bool:
    """It may be damaged, and is still not to be read as a folder of raw text."""
    marks = ("manifest.json", "vocab.txt", "vectors.npy", "train.documents.txt")
    return sum((path / name).exists() for name in marks) > 1


def _require(holds: object) -> None:
    if not holds:
        raise ValueError


class Corpus:
    """A prepared corpus, numbered with its own vocabulary or with the given one."""

    def __init__(self, folder: Path, vocabulary: Vocabulary | None = None) -> None:
        for name in ("manifest.json", *FILES):
            if not (folder / name).is_file():
                raise UserError(
                    f"{folder} is not a prepared corpus: it has no {name}. "
                    "Make one with `redraft prepare`."
                )
        self.folder = folder
        try:
            self.manifest: dict[str, Any] = json.loads((folder / "manifest.json").read_bytes())
            version = self.manifest["format_version"]
            if version == FORMAT_VERSION:
                sizes = self.manifest["splits"]
                self._sizes = {s: (sizes[s]["sentences"], sizes[s]["words"]) for s in SPLITS}
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{folder / 'manifest.json'} is damaged. Prepare it again.") from None
        if version != FORMAT_VERSION:
            raise UserError(f"{folder} has corpus format {version}, which needs a newer Redraft.")
        with self._intact("vocab.txt"):
            words = (folder / "vocab.txt").read_text("utf-8-sig").split()
            _require(words[:2] == CONTROL_TOKENS and len(set(words)) == len(words))
        with self._intact("vectors.npy"):
            shape = np.load(folder / "vectors.npy", "r", allow_pickle=False).shape
        with self._intact("vocab.txt or vectors.npy"):
            _require(len(shape) == 2 and shape[0] == len(words))
        self._own_vocabulary = Vocabulary(words)
        self.vocabulary = vocabulary or self._own_vocabulary

    @contextmanager
    def _intact(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, EOFError):
            said = f"{self.folder}: {name} was changed or cut short. Prepare the corpus again."
            raise UserError(said) from None

    def text(self, split: str) -> Iterator[list[str]]:
        """A split's sentences as written, with their rare words still there."""
        sentences = words = 0
        path = self.folder / f"{split}.txt"
        with self._intact(path.name), open(path, encoding="utf-8-sig") as lines:
            for sentence in map(str.split, lines):
                sentences, words = sentences + 1, words + len(sentence)
                yield sentence
            _require((sentences, words) == self._sizes[split])

    def sentences(self, split: str) -> Sentences:
        return Sentences.of(map(self.vocabulary.encode, self.text(split)))

    def held_out(self, split: str, limit: int = 0) -> HeldOut:
        """A split, or a fixed random sample of `limit` of its sentences."""
        sentences = self.sentences(split)
        with self._intact(name := f"{split}.documents.txt"):
            sizes = np.array((self.folder / name).read_text("utf-8-sig").split(), dtype=int)
            _require(sizes.sum() == len(sentences) and sizes.min() > 0)
        # RandomState's stream, unlike Generator's, is frozen across versions of numpy.
        rows = np.sort(np.random.RandomState(0).permutation(len(sentences))[: limit or None])
        return HeldOut(sentences.take(rows), np.repeat(np.arange(len(sizes)), sizes)[rows])

    def show(self, sentence: tuple[int, ...]) -> str:
        return " ".join(self.vocabulary.decode(sentence))

    @cached_property
    def train(self) -> Sentences:
        return self.sentences("train")

    @cached_property
    def prototypes(self) -> Prototypes:
        return Prototypes.of(self.train)

    @cached_property
    def vectors(self) -> Float[np.ndarray, "vocabulary dim"]:
        table = np.load(self.folder / "vectors.npy", allow_pickle=False)
        return table[self._own_vocabulary.encode(self.vocabulary.words)]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, the same wherever the folder is copied."""
        digest = hashlib.sha256(" ".join(self.vocabulary.words).encode())
        for name in FILES:
            with open(self.folder / name, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
