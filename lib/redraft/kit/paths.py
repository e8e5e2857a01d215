"""Where the course and its data lie."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]
NOTEBOOKS = CHECKOUT / "notebooks"
DATA = CHECKOUT / "data"
WEIGHTS = DATA / "weights"
EDITOR_TRIALS = DATA / "editor_trials.csv"
INSDEL_SCORES = DATA / "insdel_scores.csv"
INSDEL_CURVES = DATA / "insdel_curves.csv"
PAPER_NUMBERS = DATA / "papers.csv"


def course_folder() -> Path:
    """The folder that holds `runs/` and `figures/`. Jupyter starts kernels in `notebooks/`."""
    if chosen := os.environ.get("REDRAFT_HOME"):
        return Path(chosen).absolute()
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here
