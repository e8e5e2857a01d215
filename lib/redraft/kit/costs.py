"""How long work will take, from a few timed steps of each kind of model."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from redraft.extensions.stacks import hidden_matrices
from redraft.kit import models
from redraft.kit.entries import (
    BaselineEntry,
    EditorEntry,
    _LogSumEntry,
    _ReviserEntry,
    _validated_every,
)
from redraft.kit.run import Run
from redraft.kit.trials import _TrialEntry
from redraft.training.loop import Loss, Schedule, Task, fit

_ON_PAIRS = EditorEntry, _ReviserEntry  # they draw their targets by weight
_TIMED_STEPS = 9
_SCORING = 0.28  # the time to score a token, over the time to train on one
_DECODING = 1.2  # the time to decode an example, over the time to train on one
_PENALTIES = 3  # end penalties that a tuning usually tries
_EACH_MODEL = 1.5  # seconds to build, save and load one
_TABLE1 = ("nlm", "nlm-control", "editor-kappa0", "editor-kappa25")
_TRAINED_FOR = {
    "kn5": (),
    models._VARIANTS: ("editor-kappa0",),
    "analogies": ("nlm", "editor-kappa100", "editor-relational"),
}
# What each notebook trains, and about how many seconds it needs besides, at `lesson`'s sizes.
_NOTEBOOKS: dict[str, tuple[tuple[str, ...], float]] = {
    "00": ((), 15),
    "01": ((), 15),
    "02": ((), 30),
    "03": ((), 10),
    "04": ((), 15),
    "05": (_TABLE1[:2], 60),
    "06": (("nlm", *_TABLE1[2:], "editor-kappa100"), 60),
    "07": (("all", "editor-kappa100"), 40),
    "08": (("nlm", "editor-kappa25"), 60),
    "09": (("editor-kappa25", "svae"), 120),
    "10": (("editor-kappa100",), 60),
    "11": (("insdel-all",), 60),
    "12": (("insdel-all",), 60),
    "13": (("editor-kappa100", "reviser"), 60),
    "14": ((), 10),
    "15": (("nlm", "editor-kappa0"), 60),
    "A1": (("nlm", *_TABLE1[2:], "editor-kappa100"), 15),
    "A2": (("all", "editor-kappa100"), 40),
    "A3": (("insdel-all",), 30),
    "A4": (("insdel-all",), 50),
}


@dataclass(frozen=True)
class _Work:
    """What a command has to do."""

    names: tuple[str, ...]  # of models, or of groups of them
    scores: bool = False  # the editors and the language models, on held-out text
    seconds: float = 0  # of all else

    @classmethod
    def of_notebooks(cls, run: Run, stems: list[str]) -> "_Work":
        parts = [_NOTEBOOKS.get(stem[:2], ((), 0)) for stem in stems]
        names = [name for needed, _ in parts for name in needed]
        scores = any(stem.startswith(("07", "15", "A2")) for stem in stems)
        if scores and run.settings.refinement.steps:
            names += [e.name for e in models.ENTRIES.values() if e.schedule == "refinement"]
        return cls(tuple(names), scores, sum(seconds for _, seconds in parts))

    def entries(self, run: Run) -> list[Any]:
        """Each after those that it starts from. Trials that share a training stand once."""
        found: dict[Any, Any] = {}

        def add(entry: Any) -> None:
            if run.settings.reference_weights and entry.reference:
                return
            if isinstance(entry, _TrialEntry):
                if entry.parent:
                    add(entry.parent)
                found.setdefault(replace(entry.trial, study="", variant=""), entry)
                return
            for earlier in filter(None, (entry._parent(run), getattr(entry, "nlm", None))):
                add(earlier)
            found.setdefault(entry.name, entry)

        groups = [each for group in self.names for each in _TRAINED_FOR.get(group, [group])]
        names = [name for group in groups for name in models.named(run, group)]
        entries = [models._entry(run, name) for name in dict.fromkeys(names)]
        if "analogies" in self.names:
            entries += models._entry(run, "editor-fasttext")._for_each_kappa()
        if self.scores and any(isinstance(entry, EditorEntry) for entry in entries):
            add(models.ENTRIES["nlm"])  # which smooths them
        for entry in entries:
            add(entry)
        return list(found.values())


def _schedule(run: Run, entry: Any) -> Schedule:
    if not isinstance(entry, _TrialEntry):
        return entry._schedule(run)
    return Schedule(entry.trial.steps, entry.trial.recipe.batch_size, "sentences")


class _Stopwatch:
    """A task that notes when each step begins, and is never validated."""

    def __init__(self, task: Task) -> None:
        self.task, self.model, self.batches = task, task.model, task.batches
        self.times: list[float] = []

    def loss(self, batch: Any, rng: np.random.Generator, /) -> Loss:
        if next(self.model.parameters()).is_cuda:
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())
        return self.task.loss(batch, rng)

    def validate(self) -> float:
        return 0.0


class _Costs:
    """Of one run on this machine. Its methods take that run with other schedules too."""

    def __init__(self, run: Run) -> None:
        self._run, self._measured = run, dict[Any, tuple[float, float, float]]()

    def _measure(self, entry: Any) -> tuple[float, float, float]:
        """The seconds of a step, the steps of a pass over the data, and a batch's tokens."""
        if isinstance(entry, _LogSumEntry):  # whose task may need a trained NLM
            return self._measure(entry.parent)
        run, is_trial = self._run, isinstance(entry, _TrialEntry)
        schedule = _schedule(run, entry)
        kind: Any = (type(entry), getattr(entry, "module", None), getattr(entry, "recipe", None))
        kind = (entry.trial.task, entry.trial.recipe_name) if is_trial else kind
        if (key := (kind, schedule.batch_size, schedule.batch_unit)) not in self._measured:
            task = _Stopwatch(entry._new_task(run))
            few = replace(schedule, steps=_TIMED_STEPS, learning_rate=1e-6, validate_every=10**9)
            is_adam = is_trial and entry.trial.recipe.optimizer != "muon"
            fit(task, few, 0, label="Timing", muon=() if is_adam else hidden_matrices(task.model))
            count, tokens = self._one_pass(entry, task.task)
            size = schedule.batch_size * (1 if schedule.batch_unit == "tokens" else tokens / count)
            seconds = float(np.diff(task.times[2:]).mean())  # the first two are slower
            self._measured[key] = seconds, max(1, tokens / size), size
        return self._measured[key]

    def _one_pass(self, entry: Any, task: Any) -> tuple[float, float]:
        """Its examples, and their tokens."""
        if isinstance(entry, _TrialEntry):
            return (len(entry.task.splits.train.sources),) * 2
        prototypes = self._run.corpus.prototypes
        weights = task.pairs.target_weights if isinstance(entry, _ON_PAIRS) else prototypes.counts
        return weights.sum(), weights @ prototypes.sentences.token_counts

    def step(self, entry: Any) -> float:
        return self._measure(entry)[0]

    def steps_a_pass(self, entry: Any) -> float:
        return self._measure(entry)[1]

    def sentence(self, entry: Any) -> float:
        """The seconds to score one held-out sentence, with one draw of z."""
        if not isinstance(entry, BaselineEntry | EditorEntry):
            return 0.0
        tokens = self._run.held_out["valid"].sentences.token_counts
        if isinstance(entry, EditorEntry):
            tokens = tokens * self._run.neighbors("valid").sizes
        seconds, _, size = self._measure(entry)
        return _SCORING * tokens.mean() * seconds / size

    def _held_out(self, run: Run) -> Iterator[int]:
        for split in ("valid", "test"):
            whole = self._run.corpus.manifest["splits"][split]["sentences"]
            yield min(whole, getattr(run.settings.evaluation, f"{split}_sentences") or whole)

    def training(self, run: Run, entry: Any) -> float:
        schedule = _schedule(run, entry)
        if isinstance(entry, _TrialEntry):
            _, valid, test = (len(split.sources) for split in entry._splits(run))
            decoded = _PENALTIES * (entry.trial.points * min(200, valid) + valid) + test
            besides = 2 * decoded * _DECODING / schedule.batch_size * self.step(entry)
        else:
            valid, _ = self._held_out(run)
            is_editor = isinstance(entry, EditorEntry)
            times = schedule.steps / schedule.validate_every
            if is_editor:
                pairs = valid * self._run.neighbors("valid").sizes.mean()
                valid //= _validated_every(valid, int(pairs))
            besides = (np.ceil(times) + (1 if is_editor else 3)) * valid * self.sentence(entry)
        return schedule.steps * self.step(entry) + besides + _EACH_MODEL

    def draws(self, run: Run, entry: Any) -> int:
        is_noisy = isinstance(entry, EditorEntry) and entry._recipe(run).noise.kappa
        return run.settings.evaluation.samples if is_noisy and entry.table1 else 1

    def scoring(self, run: Run, entry: Any) -> float:
        each = self.sentence(entry)
        return each and each * self.draws(run, entry) * sum(self._held_out(run))

    @cached_property
    def _wider_pairs(self) -> float:
        """How many times as many pairs the wider neighbourhoods hold."""
        own, wider = (len(each.neighbors("valid")) for each in (self._run, self._run._widened()))
        return wider / max(1, own)

    def total(self, run: Run, work: _Work, entries: list[Any]) -> float:
        def seconds(entry: Any) -> float:
            scoring = work.scores * self.scoring(run, entry)
            if models._VARIANTS in work.names and isinstance(entry, EditorEntry):
                scoring *= 1 + self._wider_pairs
            once = self.training(run, entry) + scoring
            in_table1 = work.scores and (entry.name == "warm-start" or entry.name in _TABLE1)
            return once * (run.settings.seeds if in_table1 else 1)

        return work.seconds + sum(map(seconds, entries))
