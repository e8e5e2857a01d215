"""The registry: every model by name. docs/extending.md says how to add one.

One warm start is trained first. The NLM, the editors and the SVAE branch from it, so that they
are compared on an equal budget. The control is a second NLM, trained apart.
"""

import inspect
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from redraft._released import serve_old_names
from redraft.corpus.vocabulary import Vocabulary
from redraft.errors import UserError, _check_names
from redraft.figures import BLACK, BLUE, GREEN, ORANGE, PURPLE, SKY
from redraft.kit import analogy_entries, entries, trials
from redraft.kit.cache import file_hash
from redraft.kit.entries import _WARM_START, BaselineEntry, EditorEntry
from redraft.kit.run import Run
from redraft.kit.settings import setting_types
from redraft.kit.store import Trained, _load
from redraft.prototype.model import Editor
from redraft.training.loop import Schedule, Task

__getattr__ = serve_old_names(__name__)

_nlm = partial(BaselineEntry, kind="nlm", reference=True)
_editor = partial(EditorEntry, kind="editor", reference=True)
_NLM = _nlm("nlm", seed=1, label="NLM", color=BLACK, schedule="nlm", parent=_WARM_START)
_KAPPA0 = _editor(
    "editor-kappa0", seed=3, label="NeuralEditor(kappa=0)", color=BLUE, recipe="kappa0"
)
# Ours: the editor with kappa = 0, trained further on one of three objectives.
_FURTHER: dict[str, Any] = {"kind": "editor", "schedule": "refinement", "recipe": "kappa0"}
_FURTHER |= {"parent": _KAPPA0, "table1": False}
# fmt: off
ENTRIES: dict[str, entries._CorpusEntry] = {entry.name: entry for entry in (
    _WARM_START,
    _NLM,
    _nlm("nlm-control", seed=2),
    _KAPPA0,
    _editor("editor-kappa25", seed=4, label="NeuralEditor(kappa=25)", color=GREEN),
    _editor("editor-kappa100", seed=5, label="NeuralEditor(kappa=100)", color=SKY,
            recipe="kappa100", table1=False),
    entries._SvaeEntry("svae", seed=6, label="SVAE", color=ORANGE, kind="svae", reference=True,
                       schedule="svae", recipe="svae_recipe", parent=_WARM_START, table1=False),
    EditorEntry("editor-longer", seed=7, **_FURTHER),
    entries._LogSumEntry("editor-log-sum", seed=8, **_FURTHER),
    entries._LogSumEntry("editor-smoothed", seed=9, nlm=_NLM, **_FURTHER),
    EditorEntry("editor-plain", seed=10, label="Plain editor", color=PURPLE, kind="editor-plain",
                module=Editor, recipe="kappa0", table1=False),
    analogy_entries._FastTextEntry("editor-fasttext", seed=11, kind="editor-fasttext",
                                   recipe="kappa100", table1=False),
    analogy_entries._RelationalEntry("editor-relational", seed=12, kind="editor-relational",
                                     schedule="editor", parent=_WARM_START, table1=False),
    entries._ReviserEntry("reviser", seed=0, kind="reviser", reference=True,
                          schedule="reviser", recipe="kappa100", table1=False),
)}
# fmt: on
_OURS = frozenset(ENTRIES)
_VARIANTS = "editor-variants"  # a name for `evaluate`, and no model
_COLORS = {entry.label: entry.color for entry in ENTRIES.values() if entry.label}


def register(entry: BaselineEntry | EditorEntry) -> None:
    """Add a model of one's own, or replace one."""
    name, label = entry.name, entry.label or entry.name
    labels = [each.label for each in ENTRIES.values() if each.name != name]
    reserved = (*_OURS, _VARIANTS, "all", "analogies", "kn5", "memorization")
    taken = name in reserved or name.startswith("insdel")
    _check_names(name, label, taken or label in labels or label.startswith(("KN5", "NLM+")))
    for group, key in ((entry.schedule, "steps"), (entry.recipe, "noise.kappa")):
        if isinstance(group, str) and f"{group}.{key}" not in setting_types():
            raise UserError(f"{name} takes its settings from {group!r}, which has no {key}.")
    classes = [each for each in (type(entry), *vars(entry).values()) if isinstance(each, type)]
    code = tuple(_fingerprint(base) for each in classes for base in each.__mro__)
    ENTRIES[name] = replace(entry, label=label, kind=name, reference=False, _code=code)
    _COLORS[label] = entry.color


def _fingerprint(kind: type) -> str:
    """Its whole file counts, since a class may use any helper or constant there."""
    if kind.__module__.partition(".")[0] in ("builtins", "torch", "redraft"):
        return kind.__qualname__
    try:
        return f"{kind.__qualname__} {file_hash(Path(inspect.getfile(kind)))}"
    except (OSError, TypeError):
        raise UserError(
            f"Put {kind.__name__} in a .py file, so that changes are noticed."
        ) from None


def _entry(run: Run, name: str) -> Any:
    if name in ENTRIES:
        return ENTRIES[name]
    if name == trials._OWN_PAIRS:
        return trials._on_own_pairs(run.settings)
    planned = trials._entries(run.settings) | trials._outside_plan(run.settings)
    if name not in planned:
        choices = (
            [trials.ALL, "insdel", *planned] if "insdel" in name else ["all", *ENTRIES, trials.ALL]
        )
        raise UserError(f"There is no model {name!r}. Choose from {', '.join(choices)}.")
    return planned[name]


def named(run: Run, name: str) -> list[str]:
    """The models that a name stands for: `all` is Table 1's, and `insdel-all` every trial."""
    if name == trials._AFTERWARDS:
        return [each.name for each in trials._afterwards(run.settings).values() if each.parent]
    if name == trials._ADVERSARIAL:
        return list(trials._adversarial(run.settings))
    if name != trials.ALL:
        listed = (each for each in ENTRIES.values() if each.table1 and each._schedule(run).steps)
        return [each.name for each in listed] if name == "all" else [name]
    planned = trials._entries(run.settings)
    if run.settings.reference_weights:
        return [*trials.SHIPPED, *(each.name for each in planned.values() if not each.reference)]
    return list(planned)


def recipe_of(run: Run, name: str) -> Any:
    """An editor's `EditorRecipe`, or the SVAE's `SvaeRecipe`."""
    return _entry(run, name)._recipe(run)


def schedule_of(run: Run, name: str) -> Schedule:
    return _entry(run, name)._schedule(run)


def model_inputs(run: Run, name: str) -> Any:
    """What decides a model's weights, as a cache key."""
    return _entry(run, name)._key(run)


def new_task(run: Run, name: str) -> Task:
    """An untrained model of this kind, with the data to train it on."""
    return _entry(run, name)._new_task(run)


def weights_path(run: Run, name: str) -> Path:
    """The reference weights under `lesson`. Otherwise the run's own, trained if need be."""
    return _entry(run, name)._path(run)


def trained(run: Run, name: str) -> Trained:
    return _entry(run, name)._trained(run)


def load_model(path: Path, vocabulary: Vocabulary | None = None) -> Trained:
    """Rebuild a model from its file alone. With `vocabulary`, refuse one that has another."""
    builders = {entry.kind: entry._rebuild for entry in ENTRIES.values()}
    return _load(path, {**builders, **trials._BUILDER}, vocabulary)


def _is_file_of(run: Run, name: str, file: str) -> bool:
    """Whether the run's settings give a model the weights of this name."""
    try:
        return _entry(run, name)._file(run).name == file
    except UserError:
        return False
