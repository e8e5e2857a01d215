"""The committed results on Yelp and One Billion Word: no text in them, and one story."""

import json

import nbformat
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from redraft.kit.run import Run
from redraft.results.saving import save_examples
from redraft.results.scorecard import COMMITTED_RUNS, EDITOR, committed_results

each_corpus = pytest.mark.parametrize("name", COMMITTED_RUNS)


def text_cells(folder):
    tables = (pd.read_csv(path).select_dtypes(exclude="number") for path in folder.glob("*.csv"))
    return {cell for table in tables for cell in table.to_numpy().flat if isinstance(cell, str)}


def foreign_text(folder):
    """Cells that are no label of ours: neither in the code, nor in the results on chat."""
    code = [path.read_text("utf-8") for path in (ROOT / "lib").rglob("*.py")]
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        code += [cell.source for cell in nbformat.read(path, 4).cells]
    code, on_chat = "".join(code), text_cells(ROOT / "figures" / "lesson")
    return {cell for cell in text_cells(folder) - on_chat if f'"{cell}"' not in code}


@pytest.mark.parametrize("name", [*COMMITTED_RUNS, "yelp-alignment"])
def test_no_result_holds_a_sentence(name):
    folder = committed_results(name).folder
    assert not foreign_text(folder)
    pictures = {path.with_suffix(".png") for path in folder.glob("*.csv")}
    others = {path.name for path in folder.iterdir() if path not in pictures}
    assert {file for file in others if not file.endswith(".csv")} == {"run.json"}


def test_a_sentence_would_be_noticed(home):
    pd.DataFrame({"n": [1], "x": ["the broth was tepid ."]}).to_csv(home / "a.csv", index=False)
    assert foreign_text(home) == {"the broth was tepid ."}


def test_examples_cannot_land_in_the_yelp_folder(home, corpus_file):
    run = Run("smoke", corpus_file, name="yelp")
    save_examples(run, "guu_table7", pd.DataFrame({"context": ["the soup is warm ."]}))
    assert not (home / "figures").exists()
    assert (home / "runs" / run.name / "examples/guu_table7.csv").exists()


@each_corpus
def test_every_analysis_starts_from_table_1(name):
    results = committed_results(name)
    table, sentences = results("guu_table1").set_index("model"), results("guu_figure3")
    whole = results("scaling").iloc[-1]
    accounted = results("accounting").query("kappa == 0 and accounting == 'importance-weighted'")
    plotted = np.exp((sentences.NLM - sentences[EDITOR]).sum() / sentences.tokens.sum())
    ratios = [whole.ratio_to_nlm, accounted.ratio_to_nlm.item(), plotted]
    assert ratios == pytest.approx([table.ratio_to_nlm[EDITOR]] * 3, abs=1e-4)

    corpus = json.loads((results.folder / "run.json").read_bytes())["corpus"]
    assert whole.prototypes == corpus["splits"]["train"]["sentences"] and corpus["entities"]
    assert whole.coverage == pytest.approx(results("coverage").covered[0])


@each_corpus
def test_the_nlm_had_the_editors_time(name):
    results = committed_results(name)
    minutes = results("training_budgets").set_index("model").cpu_minutes
    assert minutes["NLM"] >= minutes.filter(like="NeuralEditor").max()
