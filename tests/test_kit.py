import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading
import zipfile
from functools import partial

import nbformat
import pandas as pd
import pytest
import torch
from conftest import ROOT, weights_of

from redraft.corpus.vocabulary import Vocabulary
from redraft.errors import UserError
from redraft.kit import models
from redraft.kit.downloads import fetch_member
from redraft.kit.run import Run
from redraft.neighbors.pairs import PairConfig
from redraft.results import perplexity, scoring
from redraft.results.perplexity import TABLE1


def test_run_names_and_folders(corpus_file, home):
    assert (Run().name, Run().figures) == ("lesson", home / "figures" / "lesson")
    assert Run(corpus=corpus_file).folder == home / "runs" / "laptop-cafe"
    assert Run(out=home / "x").figures == home / "x" / "figures"
    for bad in ({"name": "../up"}, {"profile": "lesson", "corpus": corpus_file}, {"profile": "x"}):
        with pytest.raises(UserError):
            Run(**bad)


def test_the_cache_follows_settings_and_content(corpus_file, home):
    copy = home / "copy.txt"
    copy.write_text(corpus_file.read_text())
    run = Run("smoke", copy)

    def key(*changes, name="editor-kappa0"):
        return run.cache.path(name, models.model_key(run.changed(*changes), name))

    original = key()
    assert original == key("nlm.steps=7", "threads=1", "kappa25.noise.epsilon=1")
    changes = ["seed=1", "warm_start.steps=7", "editor.steps=7", "neighbors.max_distance=0.4"]
    changes += ["kappa0.pairs.closeness=1", "model.hidden=9", "corpus.vocabulary_size=9"]
    assert len({original, *map(key, changes)}) == len(changes) + 1
    copy.write_text(corpus_file.read_text() + "One more document.\n")
    assert key() != original


def test_sampled_targets_keep_their_whole_neighbourhoods(corpus_file):
    def weights(run):
        pairs = run.edit_pairs(PairConfig(identity_share=0.0))
        return dict(zip(zip(pairs.graph.queries, pairs.graph.matches), pairs.weights))  # noqa: B905

    whole = Run("smoke", corpus_file)
    part = whole.changed("training_targets=30")
    targets = {target for target, _ in weights(part)}
    assert 20 < len(targets) <= 30 and len(part.prototype_pairs) < len(whole.prototype_pairs) / 2
    assert weights(part) == {pair: w for pair, w in weights(whole).items() if pair[0] in targets}
    assert len({models.entry(run, "editor-kappa0").finished(run) for run in (whole, part)}) == 2


def test_an_nlm_is_never_worse_than_its_warm_start(corpus_file):
    run = Run("smoke", corpus_file, ["nlm.learning_rate=5", "nlm.steps=2"])
    warm, nlm = (scoring.token_scores(run, name, "valid") for name in ("warm-start", "nlm"))
    assert models.trained(run, "nlm").curve.valid.min() > -warm.mean() >= -nlm.mean()


def test_weights_with_another_vocabulary_are_refused(corpus_file):
    path = weights_of(Run("smoke", corpus_file), "nlm")
    with pytest.raises(UserError, match="another vocabulary"):
        models.load_model(path, Vocabulary(["</s>", "<unk>", "other"]))


def test_the_paper_profile_trains_its_architecture(corpus_file, home):
    (home / "glove.txt").write_text("the" + " 0.1 -0.2" * 150 + "\n")
    changes = [f"corpus.vectors={home / 'glove.txt'}", "corpus.entities=false", "editor.steps=2"]
    changes += ["editor.batch_size=4", "evaluation.valid_sentences=2"]
    changes += ["neighbors.method=lsh", "kappa25.pairs.sampling=breadth_first"]
    editor = models.trained(Run("paper", corpus_file, changes), "editor-kappa25").model
    sizes = [(lstm.input_size, lstm.hidden_size) for lstm in editor.decoder.layers]
    assert sizes == [(300 + 128, 256), (256, 256), (256, 256)]
    assert len(editor.encoder.leftward) == 3 and editor.copy_gate is None
    assert sum(weight.numel() for weight in editor.encoder.parameters()) // 100_000 == 12
    tables = [
        weight for weight in editor.parameters() if weight.shape == editor.decoder.embedding.shape
    ]
    assert len(tables) == 2 and editor.decoder.output_vectors is editor.decoder.embedding
    assert torch.equal(
        editor.embed(torch.tensor([[2]]))[0, 0], editor.inverse_editor.word_vectors[2]
    )


def test_seeds_give_table1_a_spread(corpus_file, home):
    changes = ["seeds=2", "evaluation.valid_sentences=10", "evaluation.test_sentences=10"]
    perplexity.write_table1(Run("smoke", corpus_file, changes, out=home))
    table = pd.read_csv(home / "figures" / "guu_table1.csv", index_col="model")
    assert list(table.index) == list(TABLE1)
    assert table.perplexity_std["KN5"] == 0 < table.perplexity_std["NLM"]
    assert table.paper.isna().tolist() == [False] * 7 + [True] * 3


@pytest.mark.parametrize(
    "model, report",
    [("editor-kappa25", "importance"), ("insdel-shift", "insertion-deletion: BLEU")],
)
def test_training_and_evaluation_need_only_the_core_packages(
    redraft, corpus_file, home, model, report
):
    assert redraft("prepare", corpus_file, "--out", home / "ready") == 0
    absent = "spacy gensim kenlm datasketch matplotlib papermill IPython ipywidgets "
    absent += (
        "joblib rapidfuzz lemminflect pooch chitchat_dataset sacrebleu seaborn tabulate pyarrow"
    )
    script = f"import sys, runpy; sys.modules.update(dict.fromkeys({absent.split()}))\n"
    script += "runpy.run_module('redraft', run_name='__main__')"
    arguments = ["evaluate", model, "--profile", "smoke", "--name", "smoke-ready"]
    arguments += [] if "insdel" in model else ["--corpus", home / "ready"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT / "lib")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert f"{model}, {report}" in done.stdout
    assert (home / "runs" / "smoke-ready" / "logs" / f"{model}.csv").exists()


@pytest.mark.parametrize("method", ["exact", "lsh"])
def test_neighbors_command(redraft, home, method):
    (home / "a.txt").write_text("a b c d e f g h i\n\na b c d e f g h\nx y\nx y\nx\n")
    (home / "q.txt").write_text("new\ny x\n")
    arguments = ["neighbors", home / "a.txt", "--out", home / "o.tsv", "--method", method]
    assert redraft(*arguments) == 0
    assert (home / "o.tsv").read_text() == "0\t2\t0.111111\n3\t4\t0.000000\n"
    assert "already exists" in redraft(*arguments, "--queries", home / "q.txt")
    assert (home / "o.tsv").read_text() == "0\t2\t0.111111\n3\t4\t0.000000\n"
    (home / "o.tsv").unlink()
    assert redraft(*arguments, "--queries", home / "q.txt") == 0
    assert (home / "o.tsv").read_text() == "1\t3\t0.000000\n1\t4\t0.000000\n"
    assert "already exists" in redraft("neighbors", home / "a.txt", "--out", home / "a.txt")
    assert "Cannot read" in redraft("neighbors", home / "none.txt", "--out", home / "p.tsv")


def write_notebook(path, *sources):
    parameters = "profile = None\ncorpus = None\noverrides = []\nname = None\nout = None"
    cells = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})]
    cells += map(nbformat.v4.new_code_cell, sources)
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def test_a_failed_notebook_stops_the_run_and_keeps_finished_work(redraft, corpus_file, home):
    write_notebook(home / "notebooks" / "01_fine.ipynb", "assert profile == 'smoke'")
    write_notebook(home / "notebooks" / "02_broken.ipynb", "x = 0", "1 / x")
    write_notebook(home / "notebooks" / "03_later.ipynb", "pass")
    message = redraft("run", "--profile", "smoke", "--corpus", corpus_file, "--name", "r")
    assert "02_broken.ipynb failed in cell 3" in message and "ZeroDivisionError" in message
    executed = sorted(path.stem for path in (home / "runs" / "r").glob("*.ipynb"))
    assert executed == ["01_fine", "02_broken"]
    assert list(json.loads((home / "figures/r/run.json").read_text())["minutes"]) == ["01_fine"]
    assert "01_fine, 02_broken" in redraft("run", "9")


def test_a_download_is_checked(tmp_path):
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.writestr("v.txt", "the 1 2\n")
    checksum = ["sha256:other", "md5:" + hashlib.md5((tmp_path / "v.zip").read_bytes()).hexdigest()]
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v.zip"
        try:
            with pytest.raises(UserError, match="Download it yourself to .*v.zip.none"):
                fetch_member(f"{url}.none", checksum, "v.txt", tmp_path / "cache")
            with pytest.raises(UserError, match="v.zip is not the archive"):
                fetch_member(url, checksum[:1], "v.txt", tmp_path / "cache")
            fetched = fetch_member(url, checksum, "v.txt", tmp_path / "cache")
        finally:
            server.shutdown()
    assert fetched.read_text() == "the 1 2\n"
    fetched.write_text("the 1")  # as an interrupted unzipping left it
    assert fetch_member(url, checksum, "v.txt", tmp_path / "cache").read_text() == "the 1 2\n"


def test_the_paper_profile_needs_a_corpus_only_for_the_first_paper(redraft, home):
    write_notebook(home / "notebooks" / "01_corpus.ipynb", "pass")
    write_notebook(home / "notebooks" / "11_insertion.ipynb", "pass")
    assert "needs --corpus" in redraft("run", "1", "--profile", "paper")
    assert "needs --corpus" in redraft("train", "nlm", "--profile", "paper")
    assert redraft("run", "11", "--profile", "paper") == 0
    record = json.loads((home / "figures/paper/run.json").read_text())
    assert record["corpus"] is None
    assert record["settings"]["insdel"]["steps"]["caesar_paper"] == 200_000
