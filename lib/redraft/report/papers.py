"""The papers' own numbers. They are theirs, and every table says so."""

from pathlib import Path

import pandas as pd


def paper_values(
    file: Path, source: str, corpus: str = "Yelp", paper: str = "guu2018"
) -> pd.Series:
    """What a paper reports in one table or section, by quantity."""
    numbers = pd.read_csv(file, keep_default_na=False)
    chosen = (numbers.paper == paper) & (numbers.source == source) & (numbers.corpus == corpus)
    return numbers[chosen].set_index("quantity")["value"]
