"""Every training of the Insertion-Deletion Transformer that the notebooks report, by name."""

import dataclasses
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from redraft.corpus.pairs import _read_pairs
from redraft.errors import UserError
from redraft.extensions.recipes import InsertionDeletionTask, Recipe, train
from redraft.extensions.stacks import Architecture, InsertionDeletion
from redraft.insdel.canvas import Symbols
from redraft.insdel.own_pairs import _split
from redraft.insdel.tasks import SYNTHETIC_TASKS, Splits, SyntheticTask, longest, make_task
from redraft.insdel.translator import Translator, _CharacterTranslator
from redraft.kit.run import Run
from redraft.kit.settings import Settings, replace_setting
from redraft.kit.store import Entry, Trained, _Builder, _Record

ALL, _OWN_PAIRS = "insdel-all", "insdel"
SHIPPED = ("insdel-caesar", "insdel-shift", "insdel-caesar-both", "insdel-caesar-paper")
INSERTION_ONLY = {"model.deletion_layers": 0}
# Each undoes one change of `ours`, by giving these settings the `paper` recipe's values.
INSERTION_ABLATIONS = {
    "fractional-positions": ["model.positions", "model.rotary"],
    "rotary": ["model.rotary"],
    "convolution": ["model.convolution"],
    "query-key-norm": ["model.query_key_norm"],
    "large-embeddings": ["model.embedding_scale"],
    "muon": ["optimizer", "learning_rate", "weight_decay"],
    "tree-canvases": ["objective.tree_share"],
    "leftmost-repeats": ["objective.leftmost_repeats"],
    "low-temperature": ["objective.temperature"],
}
DELETION_ABLATIONS = {
    "reading-inserter": ["model.deleter_reads_inserter", "model.deletion_layers"],
    "subsequence-rule": ["objective.deletion_rule"],
}
P_ADV = (0.0, 0.1, 0.3, 0.6)
_P_ADV_REPEATS = "p_adv_repeats"  # a study apart, since `p_adv` promises one seed for each rate
_AFTERWARDS, _ADVERSARIAL = "insdel-afterwards", "insdel-caesar-adversarial"
# Three things that the paper leaves open, chosen so that its deleter learns.
_FOR_THE_DELETER = {
    "objective.p_adv": 0.15,
    "objective.deletion_rule": "subsequence",
    "tune_threshold": True,
}
_MUON = {"optimizer": "muon", "learning_rate": 5e-3}


@dataclass(frozen=True)
class Trial:
    study: str  # the question that it helps to answer
    task: str
    recipe_name: str
    recipe: Recipe
    steps: int
    points: int  # of its learning curve
    seed: int
    variant: str = ""

    def varied(self, study: str, variant: str, changes: dict[str, Any]) -> "Trial":
        recipe = self.recipe
        for key, value in changes.items():
            recipe = replace_setting(recipe, key, value)
        return dataclasses.replace(self, study=study, variant=variant, recipe=recipe)


def plan(settings: Settings) -> dict[str, Trial]:
    """Trials that differ only in their names share one training, through the cache."""
    return dict(_plan(settings, *SYNTHETIC_TASKS.values()))


@cache
def _plan(settings: Settings, *tasks: SyntheticTask) -> dict[str, Trial]:
    config, trials = settings.insdel, {}
    seeds = settings.seeds if settings.seeds > 1 else config.seeds
    for task in tasks:
        for recipe, suffix in (("ours", ""), ("paper", "-paper")):
            steps = getattr(config.steps, f"{task.steps_of}_{recipe}")
            for number in range(seeds):
                name = f"insdel-{task.name}{suffix}" + (f"-repeat{number}" if number else "")
                trials[name] = Trial(
                    *("tables", task.name, recipe, getattr(config, recipe), steps),
                    *(config.curve_points, settings.seed + number),
                )

    def add(name: str, study: str, variant: str, changes: dict[str, Any], steps: int = 0) -> None:
        trial = trials[name].varied(study, variant, changes)
        shortened = dataclasses.replace(trial, steps=steps, points=1)
        trials[f"{name}-{variant}"] = shortened if steps else trial

    short = config.steps.short
    add("insdel-caesar", "reverse", "both", {"objective.reverse_share": 0.5}, config.steps.both)
    add("insdel-caesar", "ablation", "short", {}, short)
    for ablations, rest in ((INSERTION_ABLATIONS, INSERTION_ONLY), (DELETION_ABLATIONS, {})):
        for change, keys in ablations.items():
            undone = {key: attrgetter(key)(config.paper) for key in keys}
            add("insdel-caesar", "ablation", f"no-{change}", undone | rest, short)
    uniform = {"objective.loss": "uniform"} | INSERTION_ONLY
    add("insdel-caesar", "ablation", "uniform-loss", uniform, short)
    for name, steps, values in (
        ("insdel-caesar", short, P_ADV),
        ("insdel-caesar-paper", 0, (0.0, 0.3)),
    ):
        for p_adv in values:
            add(name, "p_adv", variant := f"p-adv-{p_adv:g}", {"objective.p_adv": p_adv}, steps)
            for number in range(1, seeds):
                trials[f"{name}-{variant}-repeat{number}"] = dataclasses.replace(
                    trials[f"{name}-{variant}"], study=_P_ADV_REPEATS, seed=settings.seed + number
                )
    for name in ("insdel-caesar", "insdel-caesar-paper", "insdel-shift-paper"):
        add(name, "size", "large", _as_large_as_both_stacks(trials[name]))
    return trials


def _as_large_as_both_stacks(trial: Trial) -> dict[str, Any]:
    """One stack with the layers of both, and feed-forward layers widened to make up the rest."""
    both = trial.recipe.model
    one = dataclasses.replace(both, layers=both.layers + both.deletion_layers, deletion_layers=0)
    shape = len(Symbols(SYNTHETIC_TASKS[trial.task].symbols)), longest(trial.task)
    with torch.random.fork_rng([]):
        sizes = [InsertionDeletion(each, *shape).size() for each in (both, one)]
    units = round((sizes[0] - sizes[1]) / (one.layers * (2 * one.width + 1)))
    return {"model": dataclasses.replace(one, feed_forward=one.feed_forward + units)}


def splits_of(run: Run, task: str) -> Splits:
    """The task's data, with validation and test cut to the run's sizes."""
    return _cut_to_size(run, make_task(task))


def _cut_to_size(run: Run, splits: Splits) -> Splits:
    examples, valid, test = splits
    config = run.settings.insdel
    return Splits(examples, valid.first(config.valid_examples), test.first(config.test_examples))


@dataclass(frozen=True, kw_only=True)
class _TrialEntry(Entry):
    trial: Trial
    task: SyntheticTask
    characters: bool = False  # of a user's texts
    parent: "_TrialEntry | None" = None  # whose trained inserter it keeps
    kind: str = "insertion-deletion"
    _has_vocabulary = False

    @property
    def _stem(self) -> str:
        return _OWN_PAIRS if self.name == _OWN_PAIRS else f"insdel-{self.trial.task}"

    def _splits(self, run: Run) -> Splits:
        return _cut_to_size(run, self.task.splits)

    def _new_task(self, run: Run) -> InsertionDeletionTask:
        """On a sample of the examples, for timing."""
        symbols, examples, recipe = (
            Symbols(self.task.symbols),
            self.task.splits.train,
            self.trial.recipe,
        )
        model = InsertionDeletion(recipe.model, len(symbols), examples._longest()).to(run.device)
        rows = symbols.rows(*examples.first(1000))
        return InsertionDeletionTask(model, recipe.objective, rows, rows)

    def _inputs(self, run: Run) -> list[Any]:
        trial, valid_examples = self.trial, run.settings.insdel.valid_examples
        data = () if self.reference else self.task.splits  # a user's generator may change
        return [
            trial.task,
            trial.recipe,
            trial.steps,
            trial.points,
            self.seed,
            valid_examples,
            *data,
            *([self.parent._inputs(run)] if self.parent else []),
        ]

    def _fit(self, run: Run, resume: Path) -> tuple[nn.Module, _Record]:
        trial, symbols = self.trial, self.task.symbols
        translator, curve = train(
            *(trial.recipe, Symbols(symbols), *self._splits(run)[:2], trial.steps),
            points=trial.points,
            seed=self.seed,
            device=run.device,
            checkpoint=resume,
            label=self.name,
            precision=run.settings.precision,
            inserter=self.parent._trained(run).model.inserter if self.parent else None,
        )
        recipe = dataclasses.asdict(trial.recipe)
        return translator.model, {
            "architecture": recipe.pop("model"),
            "recipe": recipe,
            "vocabulary": symbols,
            "longest": translator.model.longest,
            "end_penalties": translator.end_penalties,
            "task": trial.task,
            "characters": self.characters,
            "seed": self.seed,
            "steps": trial.steps,
            "curve": curve,
        }

    @staticmethod
    def _rebuild(record: _Record, tensors: dict[str, Tensor]) -> nn.Module:
        symbols = len(Symbols(record["vocabulary"]))
        return InsertionDeletion(Architecture(**record["architecture"]), symbols, record["longest"])

    @staticmethod
    def _interface(loaded: Trained) -> Translator:
        model, record = loaded
        kind = _CharacterTranslator if record.get("characters") else Translator
        reversible = record["recipe"]["objective"]["reverse_share"] > 0
        return kind(model, Symbols(record["vocabulary"]), reversible, record["end_penalties"])


_BUILDER: dict[str, _Builder] = {_TrialEntry.kind: _TrialEntry._rebuild}


def _entries(settings: Settings) -> dict[str, _TrialEntry]:
    def entry(name: str, trial: Trial) -> _TrialEntry:
        task = SYNTHETIC_TASKS[trial.task]
        return _TrialEntry(name, seed=trial.seed, trial=trial, task=task, reference=task._recorded)

    return {name: entry(name, trial) for name, trial in plan(settings).items()}


def _outside_plan(settings: Settings) -> dict[str, _TrialEntry]:
    """Trials that take long and have commands of their own, so that the notebooks need none."""
    return _afterwards(settings) | _adversarial(settings)


def _adversarial(settings: Settings) -> dict[str, _TrialEntry]:
    """The `paper` recipe on Caesar with forced mistakes, for one seed unless `seeds` says more."""
    found, first = {}, plan(settings)["insdel-caesar-paper"]
    for number in range(settings.seeds):
        name, seed = _ADVERSARIAL + f"-repeat{number}" * bool(number), first.seed + number
        trial = dataclasses.replace(first, seed=seed).varied("adversarial", "", _FOR_THE_DELETER)
        found[name] = _TrialEntry(name, seed=seed, trial=trial, task=SYNTHETIC_TASKS[trial.task])
    return found


def _afterwards(settings: Settings) -> dict[str, _TrialEntry]:
    """The `paper` recipe's inserter on Caesar, with a deleter that trains once it has finished."""
    found, task = {}, SYNTHETIC_TASKS["caesar"]
    for name, trial in plan(settings).items():
        if (trial.study, trial.task, trial.recipe_name) != ("tables", "caesar", "paper"):
            continue
        repeat = name.removeprefix("insdel-caesar-paper")
        entry = partial(_TrialEntry, seed=trial.seed, task=task)
        alone = dataclasses.replace(trial.varied("", "", INSERTION_ONLY), points=1)
        parent = entry(f"insdel-caesar-inserter{repeat}", trial=alone)
        copy = {"model.deletion_layers": trial.recipe.model.layers}
        variants: dict[str, dict[str, Any]] = {
            "": copy,
            "-p-adv-0": copy | {"objective.p_adv": 0.0},
            "-control": INSERTION_ONLY
            | {"objective.p_adv": 0.0},  # the same steps, for the inserter
        }
        for suffix, changes in variants.items():
            own = trial.varied("afterwards", suffix.strip("-"), _FOR_THE_DELETER | _MUON | changes)
            own = dataclasses.replace(own, steps=settings.insdel.steps.afterwards, points=4)
            name = f"insdel-caesar-afterwards{suffix}{repeat}"
            found[name] = entry(name, trial=own, parent=parent)
        found[parent.name] = parent
    return found


def _on_own_pairs(settings: Settings) -> _TrialEntry:
    pairs, config, path = settings.pairs, settings.insdel, Path(settings.pairs.file).absolute()
    if not pairs.file:
        raise UserError("The model insdel learns from your own pairs. Give them with --pairs FILE.")
    if not path.is_file():
        raise UserError(f"There is no file of pairs at {path}.")
    task = _task_in(path, path.stat().st_mtime_ns, pairs.characters, pairs.encoding)
    trial = Trial("", "pairs", "ours", config.ours, pairs.steps, config.curve_points, settings.seed)
    return _TrialEntry(
        _OWN_PAIRS, seed=trial.seed, trial=trial, task=task, characters=pairs.characters
    )


@cache
def _task_in(path: Path, modified: int, characters: bool, encoding: str) -> SyntheticTask:
    try:
        splits = _split(_read_pairs(path, encoding), characters, path.name)
    except UserError as error:
        raise UserError(str(error).replace("--encoding", "--set pairs.encoding=NAME")) from None
    return SyntheticTask("pairs", lambda _: splits, 0, path.name)
