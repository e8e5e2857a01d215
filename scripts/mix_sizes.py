"""Set a κ = 0 editor of another size against a run's own NLMs, since their best sizes may differ.

Usage: python scripts/mix_sizes.py RUN UNITS

Trains whatever no run's cache holds, and writes mixed_sizes.csv among that run's figures.
"""

import argparse
import sys

import pandas as pd

from redraft.errors import UserError
from redraft.experiments import perplexity
from redraft.experiments.perplexity import SPLITS, TABLE1, Row
from redraft.experiments.scaling import EDITOR
from redraft.kit.results import save_table
from redraft.kit.run import Run


def mixed_sizes(run: Run, units: int) -> pd.DataFrame:
    """The editor starts from a warm start of its own size, and is smoothed by the run's NLM."""
    resized = run.changed(f"model.hidden={units}")
    valid, test = (perplexity.scores(run, split, ["kn5", "nlm", "nlm-control"]) for split in SPLITS)
    for split, scores in zip(SPLITS, (valid, test), strict=True):
        scores.by_sentence.update(perplexity.scores(resized, split, [EDITOR]).by_sentence)
    rows = {name: TABLE1[name] for name in ("NLM", "NLM+KN5", "NLM+NLM")}
    rows[f"NeuralEditor(kappa=0), {units} units"] = Row("nlm", f"{EDITOR}/importance", "sentence")
    table = perplexity.perplexity_table(valid, test, rows, run.settings.evaluation.bootstrap)
    table["perplexity_p0.1"] = table["perplexity_p0.1"].where(table.mixing == "sentence")
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", help="the name of the run whose NLMs are used")
    parser.add_argument("units", type=int, help="the editor's model.hidden")
    arguments = parser.parse_args()
    try:
        run = Run(name=arguments.run)
        if run.settings.reference_weights:  # which an unknown name falls back on too
            raise UserError(f"{run.name} is no run that trains its models. See `redraft runs`.")
        table = mixed_sizes(run, arguments.units)
    except UserError as error:
        sys.exit(str(error))
    save_table(run, "mixed_sizes", table)
    print(table.set_index("model").filter(regex="^(perplexity|ratio_to_nlm(_kn5|_nlm)?)$"))
