"""Two changes of ours to how the editor is scored. Neither needs any more training."""

import numpy as np
import pandas as pd

from redraft.baselines.mixture import tune_weight
from redraft.experiments import perplexity
from redraft.experiments.perplexity import SPLITS, TABLE1, Row, Scores
from redraft.experiments.scaling import EDITOR
from redraft.kit import models
from redraft.kit.run import Run
from redraft.prototype.likelihood import estimate

_ENSEMBLE = "NLM+KN5"


def _table(run: Run) -> pd.DataFrame:
    """The paper's method, with a wider neighbourhood, with NLM+KN5 as its smoother, and both."""
    valid, test = (perplexity.scores(run, split, ["kn5", "nlm", EDITOR]) for split in SPLITS)
    weight = tune_weight(*valid.components(TABLE1[_ENSEMBLE]))
    searches, counts = {"importance": run, "wider": run._widened()}, {}
    for split, scores in zip(SPLITS, (valid, test), strict=True):
        scores.by_sentence[_ENSEMBLE] = scores.log_probs(TABLE1[_ENSEMBLE], weight)
        _add_wider(scores, run, split)

    label = models.ENTRIES[EDITOR].label
    rows = {name: TABLE1[name] for name in ("NLM", _ENSEMBLE)}
    for smoother, smoothed in (("nlm", ""), (_ENSEMBLE, f", smoothed by {_ENSEMBLE}")):
        for kind, searched in searches.items():
            name = label + ", wider neighbourhood" * (searched is not run) + smoothed
            rows[name] = Row(smoother, f"{EDITOR}/{kind}", "sentence")
            sizes = searched.neighbors("test").sizes
            counts[name] = {
                "max_distance": searched.settings.neighbors.max_distance,
                "coverage": np.mean(sizes > 0),
                "mean_neighbors": sizes.mean(),
            }
    table = perplexity.perplexity_table(valid, test, rows, run.settings.evaluation.bootstrap)
    table.loc[table.mixing != "sentence", "perplexity_p0.1"] = np.nan
    return table.join(pd.DataFrame(counts).T, on="model")


def _add_wider(scores: Scores, run: Run, split: str) -> None:
    """More prototypes in the sum give a tighter bound on the same model's likelihood."""
    wider = run._widened()
    pairs = perplexity._pair_scores(run, EDITOR, split, None, wider)
    found = estimate(pairs, wider.neighbors(split), run.corpus.prototypes)
    scores.by_sentence[f"{EDITOR}/wider"] = found.importance
