"""A run: its settings, its folders, and the data that every notebook starts from."""

import dataclasses
import importlib
import re
import shlex
import sys
import traceback
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from redraft.corpus import prepared, vectors
from redraft.corpus.formats.streams import uncompressed
from redraft.corpus.prepare import DEFAULT_CORPUS, prepare
from redraft.corpus.prepared import Corpus, HeldOut
from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import Vocabulary
from redraft.errors import UserError
from redraft.files import atomic
from redraft.kit import downloads
from redraft.kit.cache import Cache, content_hash, file_hash
from redraft.kit.memory import _recall
from redraft.kit.paths import WEIGHTS, course_folder
from redraft.kit.settings import _FOR_TATOEBA, GLOVE, PATH_SETTINGS, Settings, load_settings
from redraft.neighbors.graph import Neighbors
from redraft.neighbors.pairs import NO_PAIRS, EditPairs, PairConfig, as_self_join, is_held_out
from redraft.neighbors.search import search
from redraft.training.checkpoint import load_checkpoint
from redraft.training.devices import choose_device
from redraft.training.loop import Curve

_MARKS_OF_PREPARED = ("manifest.json", "vocab.txt", "vectors.npy", "train.documents.txt")
_WIDER_BY = 0.1  # in Jaccard distance; on Tatoeba, that gives eight times the pairs to score
_TEXT_COLUMN = "corpus.text_column"
_FOR_FILES = {_TEXT_COLUMN, "corpus.encoding", "corpus.paragraphs"}


class Run:
    """Its arguments are the notebooks' parameters. Nothing is computed until it is asked for.

    Given a name, and neither a profile nor a corpus, it starts from the flags that it remembers.
    """

    def __init__(
        self,
        profile: str | None = None,
        corpus: str | Path | None = None,
        overrides: Sequence[str] | str = (),
        name: str | None = None,
        out: str | Path | None = None,
    ) -> None:
        self.out = Path(out).absolute() if out else None
        runs = (self.out or course_folder()) / "runs"
        self.overrides = shlex.split(overrides) if isinstance(overrides, str) else list(overrides)
        self._minutes: float | None = None  # the budget, and the overrides that it stands for
        self._sized: list[str] = []
        self._is_variant = False  # made by `changed`
        if name is not None and not profile and not corpus:
            kept = _recall(runs / _checked(str(name)))
            profile, corpus = kept.profile, kept.corpus
            self.overrides = [*kept.sized, *kept.overrides, *self.overrides]
            self._minutes, self._sized = kept.minutes, kept.sized

        self.profile = profile or ("laptop" if corpus else "lesson")
        self._is_tatoeba = str(corpus) == "tatoeba" and not Path("tatoeba").exists()
        base = Path() if self._is_tatoeba else Path.cwd()  # a name stays a name
        self.source = base / corpus if corpus else None
        self.settings = self._settings_with(self.overrides)
        self._check_source()
        self.name = _checked(self._default_name() if name is None else str(name))
        self.folder = runs / self.name
        self.figures = self.out / "figures" if self.out else course_folder() / "figures" / self.name
        self.cache = Cache(self.folder / "cache", self._other_caches)
        self.device = choose_device(self.settings.device)
        if self.settings.plugin:
            _import_file(Path(self.settings.plugin))
        if self.settings.threads:  # which PyTorch can only set for the whole process
            torch.set_num_threads(self.settings.threads)

    def _settings_with(self, overrides: Iterable[str]) -> Settings:
        return _settings_of(self.profile, self.source, overrides)

    def _other_caches(self) -> Iterator[Path]:
        """Precision changes weights, and is in no cache key, so it must be the same there."""
        for folder in sorted(self.folder.parent.glob("*/")):
            with suppress(UserError):
                if folder != self.folder and _recall(folder).precision == self.settings.precision:
                    yield folder / "cache"

    def _check_source(self) -> None:
        if self.source and not (self._is_tatoeba or self.source.exists()):
            raise UserError(f"There is no corpus at {self.source}.")
        if self.source and self.settings.reference_weights:
            raise UserError(
                "The reference weights belong to the default corpus. "
                "With --corpus, choose the profile laptop, paper or smoke."
            )
        if self.settings.benchmark != "none" and not self.source:
            raise UserError(f"benchmark={self.settings.benchmark} needs that corpus as --corpus.")

    def _default_name(self) -> str:
        if not self.source:
            return self.profile
        return f"{self.profile}-" + re.sub(r"[^\w.-]+", "_", uncompressed(self.source.name).stem)

    def changed(self, *overrides: str) -> "Run":
        """The same run, folders and cache, with some settings changed."""
        other = Run(self.profile, self.source, [*self.overrides, *overrides], self.name, self.out)
        other._is_variant = True
        return other

    def _widened(self) -> "Run":
        """With the wider neighbourhoods that `evaluate editor-variants` sums over."""
        wider = min(1, self.settings.neighbors.max_distance + _WIDER_BY)
        return self.changed(f"neighbors.max_distance={wider:g}")

    def _setting(self, name_or_value: Any) -> Any:
        is_name = isinstance(name_or_value, str)
        return getattr(self.settings, name_or_value) if is_name else name_or_value

    def flags(self) -> str:
        """The flags that select this run. Of a path, only the name is kept."""
        words = ["--profile", self.profile]
        words += ["--corpus", self.source.name] if self.source else []
        return shlex.join(words + [w for each in self._public_overrides() for w in ("--set", each)])

    def _public_overrides(self) -> Iterator[str]:
        for override in self.overrides:
            key, _, value = (part.strip() for part in override.partition("="))
            yield f"{key}={Path(value).name if key in PATH_SETTINGS else value}"

    def log_curve(self, model: str, curve: Curve) -> None:
        """The first curve of a model has its plain name, and no later one replaces it."""
        text = pd.DataFrame(curve).to_csv(index=False).encode()
        path = self.folder / "logs" / f"{model}.csv"
        if path.exists() and path.read_bytes() != text:
            path = path.with_stem(f"{model}-{zlib.crc32(text):08x}")
        with atomic(path) as file:
            file.write_bytes(text)

    @cached_property
    def corpus(self) -> Corpus:
        if self.profile == "paper" and not self.source:
            raise UserError("The paper profile needs --corpus: see docs/corpus.md for the data.")
        config, source = self.settings.corpus, self.source
        if self._is_tatoeba:
            source = self.cache.entry("tatoeba", [], downloads._write_tatoeba) / "tatoeba.txt"
        asked = {each.partition("=")[0].strip() for each in self.overrides}
        if source and sum((source / name).exists() for name in _MARKS_OF_PREPARED) > 1:
            if unused := sorted(key for key in asked if key.startswith("corpus.")):
                said = f"{source.name} is prepared already, so it ignores {', '.join(unused)}."
                print(f"Warning: {said}", file=sys.stderr)
            return Corpus(source)
        if not source and (unused := sorted(asked & _FOR_FILES)):
            print(f"Warning: {', '.join(unused)} has no effect without --corpus.", file=sys.stderr)
        if config.vectors == GLOVE:
            path = downloads.fetch_member(downloads.GLOVE_URL, downloads.GLOVE_HASH, f"{GLOVE}.txt")
            config = dataclasses.replace(config, vectors=str(path))
        inputs = [
            prepared.FORMAT_VERSION,
            content_hash(source) if source else DEFAULT_CORPUS,
            source.suffixes if source else None,
            file_hash(Path(config.vectors)) if Path(config.vectors).is_file() else config.vectors,
            dataclasses.replace(config, vectors=""),
        ]
        try:
            build = partial(prepare, source, config=config, needs_column=_TEXT_COLUMN in asked)
            folder = self.cache.entry("corpus", inputs, build)
        except UserError as error:  # which speaks of the flags of `redraft prepare`
            said = re.sub("--text-column ?", "--set corpus.text_column=", str(error))
            said = said.replace("--encoding", "--set corpus.encoding=NAME")
            raise UserError(re.sub(r"--(paragraphs|tokenized)", r"corpus.\1", said)) from None
        if not self.settings.reference_weights:
            return Corpus(folder)
        _, record = load_checkpoint(WEIGHTS / "nlm.safetensors")
        return Corpus(folder, Vocabulary(record["vocabulary"]))

    def _fasttext(self) -> np.ndarray:
        """Vectors of z's size that know word analogies, from the training sentences."""
        corpus, dim = self.corpus, self.settings.model.edit_dim

        def compute() -> dict[str, np.ndarray]:
            known = vectors._train_fasttext(map(corpus.vocabulary.decode, corpus.train), dim)
            return {"vectors": vectors.vector_table(known, corpus.vocabulary)}

        return self.cache.arrays("fasttext", [corpus.fingerprint, dim], compute)["vectors"]

    @cached_property
    def held_out(self) -> dict[str, HeldOut]:
        """The validation and test sentences that every model is scored on."""
        sizes = self.settings.evaluation
        return {
            "valid": self.corpus.held_out("valid", sizes.valid_sentences),
            "test": self.corpus.held_out("test", sizes.test_sentences),
        }

    def split_inputs(self, split: str) -> list[Any]:
        """What decides a held-out split's sentences, as a part of cache keys."""
        return [self.corpus.fingerprint, split, len(self.held_out[split].sentences)]

    def neighbors(self, split: str) -> Neighbors:
        """The prototypes near each sentence of `valid` or `test`."""
        return self._search(split, self.split_inputs(split), self.held_out[split].sentences)

    @cached_property
    def prototype_pairs(self) -> Neighbors:
        """Every two distinct training sentences that are neighbours, if either is a target."""
        if self._targets is None:
            return self._search("train", self.corpus.fingerprint, None)
        sentences, inputs = self.corpus.prototypes.sentences, self.pair_inputs()
        found = self._search(
            "train", [self.corpus.fingerprint, inputs], sentences.take(self._targets)
        )
        return as_self_join(found, self._targets, len(sentences))

    @cached_property
    def _targets(self) -> np.ndarray | None:
        """The prototypes that editors are trained to write, unless that is all of them."""
        count, limit = len(self.corpus.prototypes.counts), self.settings.training_targets
        return (
            np.sort(np.random.RandomState(0).permutation(count)[:limit])
            if 0 < limit < count
            else None
        )

    def pair_inputs(self) -> list[Any]:
        """What decides the training pairs, besides the corpus, as a part of cache keys."""
        limit = self.settings.training_targets
        return [self.settings.neighbors, *([] if self._targets is None else [limit])]

    def edit_pairs(self, config: PairConfig) -> EditPairs:
        """The pairs to train on: all but the held-out share."""
        self.require_neighbors()
        return EditPairs.build(self._training_pairs, self.corpus.prototypes, config, self._targets)

    @property
    def _training_pairs(self) -> Neighbors:
        pairs, sentences = self.prototype_pairs, self.corpus.prototypes.sentences
        return pairs.where(~is_held_out(pairs, sentences, self.corpus.vocabulary))

    def require_neighbors(self) -> None:
        """Ask this before training anything that an editor will follow."""
        if not len(self.prototype_pairs):
            raise UserError(NO_PAIRS)
        if not len(self.neighbors("valid")):
            raise UserError(
                "No validation sentence has a neighbour in training, so no editor can be tuned. "
                "Use a larger corpus, or raise neighbors.max_distance."
            )

    def _search(self, split: str, inputs: Any, queries: Sentences | None) -> Neighbors:
        config = self.settings.neighbors

        def compute() -> dict[str, Any]:
            sentences = self.corpus.prototypes.sentences
            return dataclasses.asdict(
                search(config.method, sentences, queries, config.max_distance, config.most)
            )

        found = self.cache.arrays(f"neighbors-{split}", [inputs, config], compute)
        return Neighbors(
            found["queries"], found["matches"], found["distances"], int(found["query_count"])
        )


def _checked(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"The run name {name!r} may hold only letters, digits, '.', '-', '_'.")
    return name


def _settings_of(profile: str, source: Path | str | None, overrides: Iterable[str]) -> Settings:
    recipe = _FOR_TATOEBA if str(source) == "tatoeba" and profile == "laptop" else ()
    return load_settings(profile, [*recipe, *overrides])


def _import_file(path: Path) -> None:
    """Once, and as `import` would from its own folder, so that it finds the files beside it."""
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"plugin={path}: there is no such Python file.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        found = getattr(importlib.import_module(path.stem), "__file__", None)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {f.lineno}" for f in frames if Path(f.filename).name == path.name]
        raise UserError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None
    if not (found and path.samefile(found)):
        raise UserError(f"plugin={path}: Python has another module of that name. Rename the file.")
