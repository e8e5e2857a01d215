"""Store the models of the `laptop` profile as the reference weights, in half precision.

The name `records` stands for the scores and curves of all insertion-deletion trials, and
`new-records` for those of the trials that the stored files lack.

Usage: python scripts/export_weights.py [MODEL...]
"""

import sys
from dataclasses import replace

import pandas as pd

from redraft.experiments import letters
from redraft.kit import models
from redraft.kit.paths import INSDEL_CURVES, INSDEL_SCORES, WEIGHTS
from redraft.kit.results import write_csv
from redraft.kit.run import Run
from redraft.kit.trials import plan
from redraft.training.checkpoint import load_checkpoint, save_checkpoint

run = Run("laptop")
OTHER_RUNS = {
    "editor-relational": Run("laptop", "tatoeba", ["editor.steps=2500"], "tatoeba"),
    "insdel-caesar-afterwards": Run("laptop", name="deleter"),
    "insdel-caesar-adversarial": Run("paper", None, ["insdel.curve_points=20"], "caesar-200k"),
}


def completed_records() -> list[pd.DataFrame]:
    """A trial that differs from a stored one only in its names takes over that one's rows."""
    trials, stored = plan(run.settings), letters.records(Run("lesson"))
    known = {replace(trials[name], study="", variant=""): name for name in stored[0].trial}
    parts = []
    for name, trial in trials.items():
        twin = known.get(replace(trial, study="", variant=""))
        if twin is None:
            parts.append(list(map(pd.DataFrame, letters._scored(run, {name: trial}))))
            continue
        twin = name if name in set(stored[0].trial) else twin
        scores, curves = (t[t.trial == twin].assign(trial=name, study=trial.study) for t in stored)
        parts.append([scores.assign(variant=trial.variant), curves])
    return [pd.concat(each) for each in zip(*parts, strict=True)]


for name in sys.argv[1:] or [*(path.stem for path in WEIGHTS.glob("*.safetensors")), "records"]:
    if name in ("records", "new-records"):
        scores, curves = letters.records(run) if name == "records" else completed_records()
        write_csv(INSDEL_SCORES, scores)
        write_csv(INSDEL_CURVES, curves)
        continue
    tensors, record = load_checkpoint(models.weights_path(OTHER_RUNS.get(name, run), name))
    halves = {key: tensor.half() for key, tensor in tensors.items()}
    save_checkpoint(WEIGHTS / f"{name}.safetensors", halves, record)
