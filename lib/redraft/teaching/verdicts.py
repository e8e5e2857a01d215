"""The scorecard's rows as a table, with links to the sections and the files behind them."""

from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from redraft.corpus.prepare import DEFAULT_CORPUS
from redraft.kit.paths import COMMITTED, NOTEBOOKS
from redraft.kit.run import Run
from redraft.results.criteria import TOKENS
from redraft.results.scorecard import CORPORA, claims, results_of, scorecard, sources_of
from redraft.results.tables import escaped

_SECTION = "Paper-and-ours"  # which every lesson with a claim has, as JupyterLab spells its anchor


def show_claims(card: pd.DataFrame, linked: bool = True) -> None:
    """With `linked`, each verdict leads to the lesson's section that has the same row."""
    lines = [
        "| Claim, and its criterion | What we find | Verdict | Judged on |",
        "|---|---|---|---|",
    ]
    for row in card.fillna("").itertuples():
        criterion = escaped(row.criterion + "*" * row.stricter)
        (lesson,) = NOTEBOOKS.glob(f"{row.notebook}_*.ipynb")
        verdict = f"[{row.verdict}]({lesson.name}#{_SECTION})" if linked else row.verdict
        cells = f"**{escaped(row.claim)}** ({criterion})", escaped(row.remark), verdict
        lines.append(f"| {' | '.join(cells)} | {_judged_on(row)} |")
    display(Markdown("\n".join(lines)))


def _judged_on(row: Any) -> str:
    if not row.files:
        return ""
    files = row.files.split()
    folder = files[0].partition("/")[0]
    corpus = "chat" if row.corpus == DEFAULT_CORPUS else row.corpus
    if folder not in COMMITTED[1:]:
        return escaped(f"{corpus}, this run: {', '.join(f.partition('/')[2] for f in files)}")
    links = ", ".join(f"[{escaped(f.partition('/')[2])}](../figures/{f})" for f in files)
    return f"{escaped(corpus if corpus in TOKENS else CORPORA[folder])}, stored: {links}"


def show_verdicts(run: Run, notebook: str, own: bool = True) -> None:
    """A lesson's rows of the scorecard. With `own`, this run's follow where they differ."""
    wanted = [each for each in claims() if each.notebook == notebook]
    cards = [scorecard(wanted, *sources_of(run))]
    cards += [scorecard(wanted, results_of(run), []).dropna(subset="corpus")] * own
    card = pd.concat(cards).sort_index(kind="stable").drop_duplicates(["claim", "remark"])
    show_claims(card, linked=False)
