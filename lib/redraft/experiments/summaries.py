"""What `redraft train` and `redraft evaluate` print about each family of models."""

from collections.abc import Iterator

import pandas as pd

from redraft.baselines import svae
from redraft.experiments import (
    analogy_systems,
    deleters,
    editor_variants,
    letters,
    perplexity,
    two_editors,
)
from redraft.experiments.perplexity import SPLITS, Row
from redraft.kit import models
from redraft.kit.entries import EditorEntry, _ReviserEntry, _SvaeEntry
from redraft.kit.results import save_table
from redraft.kit.run import Run
from redraft.kit.trials import _ADVERSARIAL, _AFTERWARDS, _OWN_PAIRS, _TrialEntry


def _after_training(run: Run, group: str) -> Iterator[str]:
    entries = [models._entry(run, name) for name in models.named(run, group)]
    if any(isinstance(entry, EditorEntry) for entry in entries):
        run.require_neighbors()
    for entry in entries:
        done = entry._trained(run)
        cost = f"{done.curve.minutes.max():.1f} minutes, in {entry._path(run)}"
        if isinstance(entry, _ReviserEntry):
            yield two_editors.summary(run, ["valid"])
        elif "valid" in done.record:
            yield f"{entry.name}: {done.record['valid']:.3f} nats a token on validation, {cost}"
        else:
            yield f"{entry.name}: {cost}"
        if entry.name == _OWN_PAIRS:
            yield letters.summary(run, entry.name)


def summary(run: Run, name: str) -> str:
    """A model's scores on held-out data. `all` writes Table 1."""
    if name == "all":
        run.require_neighbors()
        return _as_text(perplexity.write_table1(run))
    if name == models._VARIANTS:
        run.require_neighbors()
        save_table(run, "editor_variants", table := editor_variants._table(run))
        return _with_intervals(table)
    if name in ("analogies", "editor-fasttext", "editor-relational"):
        return analogy_systems._summary(run, name)
    if name == _AFTERWARDS:
        return deleters._afterwards_summary(run)
    if name == _ADVERSARIAL:
        return deleters._adversarial_summary(run)
    match None if name in perplexity._COUNTED else models._entry(run, name):
        case EditorEntry():
            run.require_neighbors()
            rows = {"nlm": Row("nlm")} | perplexity.estimate_rows(name, name)
            save_table(run, f"estimates_{name}", table := perplexity.compare(run, rows))
            return _as_text(table)
        case _TrialEntry():
            return letters.summary(run, name)
        case _ReviserEntry():
            return two_editors.summary(run, SPLITS)
        case _SvaeEntry():
            model = models.trained(run, name).model
            terms = (svae.elbo_terms(model, run.held_out[split].sentences) for split in SPLITS)
            form = "reconstruction {reconstruction:.2f} and KL {kl:.2f} nats a sentence"
            found = [form.format(**each) for each in terms]
        case _:
            scores = (perplexity.scores(run, split, [name]) for split in SPLITS)
            found = [f"perplexity {each.perplexity(each.of(name)):.2f}" for each in scores]
    return "\n".join(
        f"{name}: {text} on {split}" for text, split in zip(found, SPLITS, strict=True)
    )


def _as_text(table: pd.DataFrame) -> str:
    columns = ["model", "perplexity", "perplexity_unseen", "p_null", "ratio_to_nlm"]
    columns += ["ratio_to_nlm_low", "ratio_to_nlm_high"]
    return table[columns].to_string(index=False, na_rep="", float_format="{:.3f}".format)


def _with_intervals(table: pd.DataFrame) -> str:
    shown = table.set_index("model").rename_axis(None)
    ratios = {"over the NLM": "ratio_to_nlm", "over NLM+KN5": "ratio_to_nlm_kn5"}
    for heading, column in ratios.items():
        ends = shown[[column, f"{column}_low", f"{column}_high"]].to_numpy()
        shown[heading] = ["{:.3f} ({:.3f} to {:.3f})".format(*each) for each in ends]
    return shown[["perplexity", *ratios]].to_string(float_format="{:.2f}".format)
