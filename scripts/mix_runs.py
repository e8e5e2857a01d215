"""Mix a run's NLM with the NLM and the κ = 0 editor of a run with another seed or size.

Usage: python scripts/mix_runs.py RUN OTHER

Trains whatever the two runs lack, and writes mixed_runs.csv among the first one's figures.
"""

import argparse
import sys

import pandas as pd

from redraft.errors import UserError
from redraft.experiments import perplexity
from redraft.experiments.perplexity import SPLITS, TABLE1, Row, Scores
from redraft.experiments.scaling import EDITOR
from redraft.kit import models
from redraft.kit.results import save_table
from redraft.kit.run import Run

LABEL = "NeuralEditor(kappa=0)"
ROWS = {name: TABLE1[name] for name in ("NLM", "NLM+KN5", LABEL, "NLM+NLM")}
ROWS[f"{LABEL} of the other run"] = Row("nlm", "other-editor", "sentence")


def trained_run(name: str) -> Run:
    run = Run(name=name)
    if run.settings.reference_weights:  # which an unknown name falls back on too
        raise UserError(f"{name} is no run that trains its models. See `redraft runs`.")
    return run


def scores_of_both(run: Run, other: Run, split: str) -> Scores:
    """The other run's NLM takes the place of the second one in NLM+NLM."""
    scores = perplexity.scores(run, split, ["kn5", "nlm", EDITOR])
    borrowed = perplexity.scores(other, split, ["nlm", EDITOR])
    scores.by_token["nlm-control"] = borrowed.by_token["nlm"]
    scores.by_sentence["other-editor"] = borrowed.of(f"{EDITOR}/importance")
    return scores


def mixed_runs(run: Run, other: Run) -> pd.DataFrame:
    if any(run.split_inputs(split) != other.split_inputs(split) for split in SPLITS):
        raise UserError(f"{run.name} and {other.name} do not score the same sentences.")
    if models.model_inputs(run, "nlm") == models.model_inputs(other, "nlm"):
        raise UserError(f"{run.name} and {other.name} have the same NLM. Change the seed or size.")
    valid, test = (scores_of_both(run, other, split) for split in SPLITS)
    table = perplexity.perplexity_table(valid, test, ROWS, run.settings.evaluation.bootstrap)
    table["perplexity_p0.1"] = table["perplexity_p0.1"].where(table.mixing == "sentence")
    return table.assign(other_run=other.flags())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", help="the name of the run whose NLM is in every mixture")
    parser.add_argument("other", help="the name of another run on the same corpus")
    arguments = parser.parse_args()
    try:
        run = trained_run(arguments.run)
        table = mixed_runs(run, trained_run(arguments.other))
    except UserError as error:
        sys.exit(str(error))
    save_table(run, "mixed_runs", table)
    print(table.set_index("model").filter(regex="^(perplexity|ratio_to_nlm(_kn5|_nlm)?)$"))
