"""The numbers of the README and the manual are those of the committed runs."""

import re

import pytest
from conftest import ROOT

from redraft.results.criteria import ALIGNMENT, EDITOR
from redraft.results.scorecard import committed_results

README, RESULTS = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md"))


def table1(run, stem="guu_table1"):
    return committed_results(run)(stem).set_index("model")


def test_table_1_on_each_corpus():
    tables = [table1(run) for run in ("yelp", "billion-word", "laptop", "tatoeba")]
    for model in ("KN5", "NLM+Memorization", "NLM+KN5", EDITOR, "NLM+NLM"):
        label = model.replace("NeuralEditor(kappa=", "Neural editor (κ = ")
        line = next(each for each in RESULTS.splitlines() if each.startswith(f"| {label} |"))
        assert re.findall(r"\d\.\d{3}", line) == [f"{t.ratio_to_nlm[model]:.3f}" for t in tables]
    for table, model in ((tables[0], EDITOR), (tables[3], EDITOR), (tables[3], ALIGNMENT)):
        assert f"| By {1 - table.ratio_to_nlm[model]:.0%}" in README


@pytest.mark.parametrize(
    "where", [["tatoeba"], ["lesson"], ["yelp-alignment", "estimates_editor-alignment"]]
)
def test_the_alignment_editor(where):
    table = table1(*where)
    row = table.loc[ALIGNMENT]
    cells = f"{table.perplexity['NLM']:.2f} | {row.perplexity:.2f} | {row.ratio_to_nlm:.3f}"
    assert f"| {cells} (" in RESULTS


@pytest.mark.parametrize("stem", ["ruis_table2", "ruis_table3"])
def test_bleu(stem):
    for (tokens, recipe), rows in committed_results("laptop")(stem).groupby(["tokens", "recipe"]):
        cells = [
            f"{r.bleu:.1f} ± {r.bleu_std:.1f}".removesuffix(" ± nan") for r in rows.itertuples()
        ]
        assert f"| {tokens} | {recipe} | {rows.steps.max():,} | {' | '.join(cells)} |" in RESULTS
        if (tokens, recipe) == ("characters", "paper"):
            assert "| {:.1f} → {:.1f} |".format(*rows.bleu) in README


def test_every_class_adds_up_and_has_its_notebooks_minutes():
    page = (ROOT / "docs/teaching.md").read_text("utf-8")
    classes = re.findall(r"^\| \d+\. [^|]+\| ([^|]+) \| (\d+) \|", page, re.M)
    minutes = [dict(re.findall(r"(\d\d) \((\d+)\)", listed)) for listed, _ in classes]
    for own, (_, left) in zip(minutes, classes, strict=True):
        assert sum(map(int, own.values())) + int(left) == 120
    stated = {number: value for each in minutes for number, value in each.items()}
    for path in ROOT.glob("notebooks/[0-9]*.ipynb"):
        words = {"5": "five minutes", "60": "an hour"}
        wanted = words.get(value := stated[path.name[:2]], f"{value} minutes")
        assert f"**Time:** {wanted}" in path.read_text("utf-8"), path.name
