"""How the two editors that are meant for analogies are built and trained."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from redraft.corpus.vocabulary import END, UNKNOWN
from redraft.extensions import swaps
from redraft.extensions.relational import _RelationalEditor
from redraft.kit import interfaces
from redraft.kit.entries import (
    EditorEntry,
    _architecture,
    _CorpusEntry,
    _validated_every,
    _Vectors,
)
from redraft.kit.run import Run
from redraft.kit.settings import EditorRecipe
from redraft.kit.store import _Record
from redraft.neighbors.pairs import both_directions
from redraft.prototype.analogies import STOP_WORDS
from redraft.prototype.model import InverseEditor
from redraft.prototype.objective import EditorTask
from redraft.sequence.lstm import initial_vectors
from redraft.training.loop import Task

_KAPPAS = (10, 25, 100, 400)  # among which validation chooses


@dataclass(frozen=True, kw_only=True)
class _FastTextEntry(EditorEntry):
    """The paper's f, on frozen vectors that know word analogies."""

    kappa: float | None = None  # by default `analogies.kappa`

    @property
    def _stem(self) -> str:
        return self.kind

    def _for_each_kappa(self) -> list["_FastTextEntry"]:
        return [replace(self, name=f"{self.name}, κ = {k}", kappa=float(k)) for k in _KAPPAS]

    def _recipe(self, run: Run) -> EditorRecipe:
        recipe, kappa = super()._recipe(run), self.kappa or run.settings.analogies.kappa
        return replace(recipe, noise=replace(recipe.noise, kappa=kappa))

    def _build(self, vectors: _Vectors, record: _Record) -> nn.Module:
        model, dim = super()._build(vectors, record), record["architecture"]["edit_dim"]
        frozen = nn.Parameter(torch.zeros(len(vectors), dim), requires_grad=False)
        model.inverse_editor = InverseEditor(frozen, dim)
        return model

    def _task(self, run: Run, model: Any) -> EditorTask:
        model.inverse_editor.word_vectors.copy_(initial_vectors(run._fasttext()))
        return super()._task(run, model)


class _RelationalEntry(_CorpusEntry):
    _on_text = interfaces._AnalogyEditor

    def _inputs(self, run: Run) -> list[Any]:
        return [*super()._inputs(run), run.settings.model, *run.pair_inputs()]

    def _build(self, vectors: _Vectors, record: _Record) -> nn.Module:
        return _RelationalEditor(vectors, _architecture(record))

    def _start(self, model: Any, parent: Any) -> None:
        super()._start(model.writer, parent)

    def _task(self, run: Run, model: Any) -> Task:
        run.require_neighbors()
        relations = F.normalize(initial_vectors(run._fasttext()), dim=1)
        relations[[END, UNKNOWN, *run.corpus.vocabulary.encode(STOP_WORDS)]] = 0
        model.relations.copy_(relations)

        prototypes, valid = run.corpus.prototypes, run.held_out["valid"].sentences
        sentences, graph = (
            prototypes.sentences,
            both_directions(run._training_pairs, prototypes.counts),
        )
        pairs = swaps._one_word_swaps(sentences, sentences, graph, relations)
        held_out = swaps._one_word_swaps(sentences, valid, run.neighbors("valid"), relations)
        every = _validated_every(len(held_out.targets), 0)
        held_out = swaps._SwapPairs(*(column[::every] for column in held_out))
        return swaps._RelationalTask(model, sentences, pairs, valid, held_out)
