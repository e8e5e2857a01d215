"""Ruis et al.'s Tables 2 and 3, and our studies around them, from the trials on synthetic tasks."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redraft.insdel.scores import bleu, deletion_quality, exact_match
from redraft.insdel.tasks import SYNTHETIC_TASKS
from redraft.insdel.translator import INSERTION, INSERTION_DELETION, Translator
from redraft.kit import models
from redraft.kit.cache import file_hash
from redraft.kit.paths import INSDEL_CURVES, INSDEL_SCORES
from redraft.kit.results import save_table
from redraft.kit.run import Run
from redraft.kit.store import _load
from redraft.kit.trials import (
    _BUILDER,
    _OWN_PAIRS,
    ALL,
    Trial,
    _TrialEntry,
    plan,
    splits_of,
)
from redraft.progress import progress
from redraft.training.checkpoint import load_checkpoint

DECODERS = [INSERTION, INSERTION_DELETION]
_translator = _TrialEntry._interface


def load_translator(path: Path) -> Translator:
    """Rebuild a model from its file alone."""
    return _translator(_load(path, _BUILDER, None))


def trained(run: Run, name: str) -> Translator:
    return _translator(models.trained(run, name))


def curve_of(run: Run, name: str) -> pd.DataFrame:
    return pd.DataFrame(load_checkpoint(models.weights_path(run, name))[1]["curve"])


def sacre_bleu(outputs: Sequence[str], targets: Sequence[str]) -> tuple[float, str]:
    """The score, and the signature that says how it was computed. Texts are split at spaces."""
    from sacrebleu.metrics import BLEU

    metric = BLEU(tokenize="none", force=True)
    return metric.corpus_score(outputs, [targets]).score, metric.get_signature().format()


def decoded_test_set(run: Run, name: str) -> dict[str, dict[str, Any]]:
    """For each decoder: its outputs on test, and what they took."""
    test = models._entry(run, name)._splits(run).test

    def decode(out: Path) -> None:
        translator, results = trained(run, name), {}
        for decoder, deletion in translator.decoders.items():
            traces = translator.trace(test.sources, deletion=deletion)
            results[decoder] = {
                "outputs": [trace.output for trace in traces],
                "parameters": translator.model.size(deletion),
                "end_penalty": translator.end_penalties[decoder],
                "decoding_steps": np.mean([len(trace.steps) for trace in traces]),
                "deletions": np.mean([sum(sum(s.deleted) for s in t.steps) for t in traces]),
            }
        out.write_text(json.dumps(results), "utf-8")

    path = models.weights_path(run, name)
    inputs = [file_hash(path), len(test.sources)]
    return json.loads(run.cache.entry("insdel-test.json", inputs, decode).read_bytes())


def summary(run: Run, name: str) -> str:
    targets = models._entry(run, name)._splits(run).test.targets
    rows = [
        {"model": decoder, "bleu": bleu(result["outputs"], targets)}
        | {"exact_match": exact_match(result.pop("outputs"), targets), **result}
        for decoder, result in decoded_test_set(run, name).items()
    ]
    if name == _OWN_PAIRS:  # the other trials' tables are the notebooks'
        save_table(run, "own_pairs", pd.DataFrame(rows).assign(pairs=len(targets)))
    line = "{name}, {model}: BLEU {bleu:.2f} and {exact_match:.1%} exact on test"
    return "\n".join(line.format(name=name, **row) for row in rows)


def records(run: Run, *studies: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test scores, a row for each trial and decoder; and the curves, a row for each validation.

    Of all trials, or of the studies named. Under `lesson`, ours are the committed ones of `laptop`.
    """
    trials = {n: t for n, t in plan(run.settings).items() if not studies or t.study in studies}
    stored = [pd.DataFrame(), pd.DataFrame()]
    if run.settings.reference_weights:
        stored = [pd.read_csv(INSDEL_SCORES).fillna({"variant": ""}), pd.read_csv(INSDEL_CURVES)]
        stored = [table[table.study.isin(studies or table.study)] for table in stored]
        trials = {n: t for n, t in trials.items() if not SYNTHETIC_TASKS[t.task]._recorded}
    rows, points = _scored(run, trials)
    scores, curves = map(pd.concat, zip(stored, map(pd.DataFrame, (rows, points)), strict=True))
    return scores.reset_index(drop=True), curves.reset_index(drop=True)


def _scored(run: Run, trials: dict[str, Trial]) -> tuple[list[dict], list[dict]]:
    rows, points = [], []
    for name, trial in progress(trials.items(), "trials") if trials else ():
        curve, targets = curve_of(run, name), splits_of(run, trial.task).test.targets
        labels = {"trial": name, "study": trial.study, "task": trial.task}
        labels |= {"recipe": trial.recipe_name}
        points += [labels | {"seed": trial.seed} | point for point in curve.to_dict("records")]
        for decoder, result in decoded_test_set(run, name).items():
            outputs = result.pop("outputs")
            score, signature = sacre_bleu(outputs, targets)
            rows.append(
                labels
                | {"variant": trial.variant, "seed": trial.seed, "steps": trial.steps}
                | {"p_adv": trial.recipe.objective.p_adv, "model": decoder, "bleu": score}
                | {"exact_match": exact_match(outputs, targets), **result}
                | {"cpu_minutes": curve.cpu_minutes.iloc[-1], "signature": signature}
            )
    return rows, points


def bleu_table(scores: pd.DataFrame, task: str, paper: pd.Series | None = None) -> pd.DataFrame:
    """Means and standard deviations over seeds. `paper` holds the authors' BLEU by model."""
    rows = scores[(scores.study == "tables") & (scores.task == task)]
    table = rows.groupby(["model", "recipe"], as_index=False).agg(
        bleu=("bleu", "mean"),
        bleu_std=("bleu", "std"),
        exact_match=("exact_match", "mean"),
        exact_match_std=("exact_match", "std"),
        deletions=("deletions", "mean"),
        seeds=("seed", "size"),
        steps=("steps", "first"),
        cpu_minutes=("cpu_minutes", "mean"),
    )
    table["paper"] = float("nan") if paper is None else table.model.map(paper)
    table["signature"] = rows.signature.iloc[0]
    return table.sort_values(["recipe", "model"], ascending=[False, True], ignore_index=True)


def deletion_gains(scores: pd.DataFrame) -> pd.DataFrame:
    """BLEU with deletion less BLEU without, paired by seed, since both share an insertion stack."""
    rows = scores[scores.study == "tables"]
    bleu = rows.pivot(index=["task", "recipe", "seed"], columns="model", values="bleu")
    gain = (bleu[INSERTION_DELETION] - bleu[INSERTION]).groupby(["task", "recipe"])
    return gain.agg(gain="mean", spread="std", least="min", most="max").reset_index()


def learning_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """Validation BLEU of the tables' trainings, and of the large insertion models beside them."""
    keys = ["study", "task", "recipe", "seed", "step"]
    points = curves[curves.study.isin(["tables", "size"])].melt(keys, DECODERS, "model", "bleu")
    points.loc[points.study == "size", "model"] = "insertion, large"
    points = points.dropna().sort_values("recipe", ascending=False, kind="stable")
    titles = (
        points.task.map(lambda task: SYNTHETIC_TASKS[task].title) + ": " + points.recipe + " recipe"
    )
    return points.assign(panel=titles).drop(columns="study")


def deleter_quality(run: Run) -> pd.DataFrame:
    """Along the curve of each of the tables' trainings, where that has it, and at the last step.

    The last step's is on the whole validation set. Under `lesson`, only the shipped models count.
    """
    trials, rows = plan(run.settings), []
    for name in models.named(run, ALL):
        loaded, trial = models.trained(run, name), trials[name]
        if trial.study == "tables" and loaded.model.deleter:
            translator, valid = _translator(loaded), splits_of(run, trial.task).valid
            last = deletion_quality(translator, valid, translator.end_penalties[INSERTION_DELETION])
            points = [*loaded.record["curve"][:-1], {"step": loaded.record["steps"]} | last]
            labels = {"task": trial.task, "recipe": trial.recipe_name, "seed": trial.seed}
            rows += [
                labels | {"steps": point["step"]} | point for point in points if "auc" in point
            ]
    return pd.DataFrame(rows, columns=["task", "recipe", "seed", "steps", "auc", "mistakes"])
