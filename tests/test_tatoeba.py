"""`--corpus tatoeba`, against a local server that holds made-up archives."""

import hashlib
import http.server
import json
import threading
import zipfile
from functools import partial

import pandas as pd
import pytest
from conftest import ROOT, invented_documents

from redraft.errors import UserError
from redraft.kit import downloads
from redraft.kit.run import Run
from redraft.results.scorecard import committed_results, gain_by_coverage

ENGLISH = list(dict.fromkeys(invented_documents(60)))
TEXTS = {
    "fra": "".join(f"{each}\tÇa va !\n{each}\tEncore.\n" for each in ENGLISH[:40]),
    "spa": "".join(f"{each}\t¿Qué?\n" for each in ENGLISH[30:]),
}


def write_archive(folder, language, text):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{language}-eng.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{language}-eng/{language}.txt", text)
        archive.writestr(f"__MACOSX/{language}-eng/._{language}.txt", b"\0")


@pytest.fixture(autouse=True)
def served(home, monkeypatch):
    """The server's folder. Downloads go to home/redraft."""
    monkeypatch.setattr("pooch.os_cache", lambda project: home / project)
    monkeypatch.chdir(home)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=home / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
        for language, text in TEXTS.items():
            url = f"http://127.0.0.1:{server.server_port}/{language}-eng.zip"
            checksum = hashlib.sha256(text.encode()).hexdigest()
            monkeypatch.setitem(downloads._TATOEBA, language, (url, checksum))
        yield home / "served"
        server.shutdown()


def sentences_of(run):
    assert run.corpus.manifest["source"] == "tatoeba.txt"
    return next(run.cache.folder.glob("*-tatoeba/tatoeba.txt")).read_text("utf-8").splitlines()


def test_it_is_fetched_once_and_credited(served, capsys):
    for language, text in TEXTS.items():
        write_archive(served, language, text)
    run = Run("smoke", "tatoeba")
    assert sentences_of(run) == ENGLISH and "CC BY 2.0" in (said := capsys.readouterr().err)
    assert "may differ" not in said
    assert (run.name, str(run.flags)) == ("smoke-tatoeba", "--profile smoke --corpus tatoeba")
    for path in served.iterdir():
        path.unlink()
    assert sentences_of(Run("smoke", "tatoeba", name="second")) == ENGLISH


def test_a_failed_fetch_says_where_to_put_the_file_and_that_works(home, capsys):
    with pytest.raises(UserError, match="Download it yourself to .*redraft.fra-eng.zip"):
        sentences_of(Run("smoke", "tatoeba"))
    write_archive(home / "redraft", "fra", TEXTS["fra"])
    write_archive(
        home / "redraft", "spa", "\ufeff" + TEXTS["spa"].replace("\n", "\r\n") + "Hi.\tHola."
    )
    assert sentences_of(Run("smoke", "tatoeba")) == [*ENGLISH, "Hi."]
    assert "spa-eng.zip holds other text than ours did" in capsys.readouterr().err


@pytest.mark.parametrize("damage", ["a web page", "cut short", "another language"])
def test_a_damaged_archive_is_named(home, damage):
    write_archive(home, "deu" if damage == "another language" else "fra", TEXTS["fra"])
    whole = next(home.glob("*.zip")).read_bytes()
    (home / "redraft").mkdir()
    content = {"a web page": b"<html>", "cut short": whole[:200]}.get(damage, whole)
    (home / "redraft" / "fra-eng.zip").write_bytes(content)
    with pytest.raises(UserError, match="fra-eng.zip is damaged"):
        sentences_of(Run("smoke", "tatoeba"))


def test_it_has_its_own_recipe_unless_a_path_has_its_name(home):
    plain, named = Run("laptop"), Run(corpus="tatoeba", overrides="nlm.steps=7")
    assert named.settings.nlm.steps == 7
    assert (
        named.changed().settings.warm_start
        == named.settings.warm_start
        != plain.settings.warm_start
    )
    (home / "tatoeba").touch()
    assert Run(corpus="tatoeba").settings == plain.settings
    assert Run(corpus="tatoeba").source == home / "tatoeba"


MANUAL = (ROOT / "docs" / "tatoeba.md").read_text("utf-8")
EDITOR = "NeuralEditor(kappa=0)"


def ratio(row, rival, digits=3):
    """With its interval, as the manual writes it."""
    mean, low, high = (row[f"ratio_to_{rival}{end}"] for end in ("", "_low", "_high"))
    return f"{mean:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def table_of(folder, stem, units, seed):
    """A committed table, once its run's record shows that size and seed."""
    results = committed_results(folder)
    settings = json.loads((results.folder / "run.json").read_bytes())["settings"]
    assert (settings["model"]["hidden"], settings["seed"]) == (units, seed)
    return results(stem).set_index("model")


def wider(seed, stem):
    return table_of(f"tatoeba/hidden512/seed{seed}", stem, 512, seed)


def test_the_manual_has_the_committed_numbers():
    results = committed_results("tatoeba")
    for stem in ("guu_table1", "nearest_neighbor_lm"):
        for row in results(stem).itertuples():
            assert f"| {row.model} | {row.perplexity:.2f} | {row.ratio_to_nlm:.3f} " in MANUAL
    plain = results("estimates_editor-plain").iloc[-1]
    assert f"| {plain.model} | {plain.perplexity:.2f} | {plain.ratio_to_nlm:.3f} " in MANUAL
    for row in committed_results("tatoeba/seed1")("steering").itertuples():
        arrive = f"{row.editor_success:.2f} | {row.svae_success:.2f} | {row.both_arrive}"
        assert f"| {row.target} | {arrive} | {row.lead:.2f} ± {row.standard_error:.2f} |" in MANUAL
    for row in gain_by_coverage().itertuples():
        assert f"| {row.coverage:.0%} | {row.ratio_to_nlm:.3f} |" in MANUAL


def over_seeds(label, values):
    """A row of the manual: each seed's value, then their mean and spread."""
    values = pd.Series(values)
    seeds = " | ".join(map("{:.2f}".format, values))
    return f"| {label} | {seeds} | {values.mean():.2f} ± {values.std():.2f} |"


def test_the_manual_has_the_three_seeds():
    folders = ("tatoeba", "tatoeba/seed1", "tatoeba/seed2")
    tables = [table_of(each, "guu_table1", 320, seed) for seed, each in enumerate(folders)]
    networks = pd.concat([each.perplexity for each in tables], axis=1).filter(regex="^N", axis=0)
    assert len(networks) == 6
    for model, row in networks.iterrows():
        assert over_seeds(model, row) in MANUAL
    for rival in ("nlm", "nlm_kn5", "nlm_nlm"):
        assert " | ".join(ratio(each.loc[EDITOR], rival, 4) for each in tables) in MANUAL


def test_the_manual_has_the_three_seeds_of_the_wider_networks():
    tables = [wider(0, "guu_table1"), wider(1, "editor_variants"), wider(2, "guu_table1")]
    kappa25 = wider(1, "estimates_editor-kappa25").loc["editor-kappa25, importance"]
    tables[1].loc["NeuralEditor(kappa=25)"] = kappa25
    for model in ("NLM", "NLM+KN5", EDITOR, "NeuralEditor(kappa=25)"):
        assert over_seeds(model, [each.perplexity[model] for each in tables]) in MANUAL
    editors = [each.loc[EDITOR] for each in tables]
    untuned = [each["perplexity_p0.1"] for each in editors]
    assert over_seeds(f"{EDITOR} at p∅ = 0.1", untuned) in MANUAL
    for rival in ("nlm", "nlm_kn5"):
        assert " | ".join(ratio(each, rival) for each in editors) in MANUAL


def test_the_manual_has_the_mixtures_of_two_seeds():
    tables = {seed: wider(seed, "mixed_runs") for seed in (0, 2)}
    assert " |  | ".join(ratio(each.loc[EDITOR], "nlm_nlm") for each in tables.values()) in MANUAL
    for seed, table in tables.items():
        assert f"and scores {table.perplexity['NLM+NLM']:.2f}." in MANUAL
        other = table.loc[f"{EDITOR} of the other run"]
        assert f"--set seed={2 - seed} " in other.other_run
        ratios = f"{ratio(other, 'nlm_kn5')} | {ratio(other, 'nlm_nlm')}"
        assert f"| Seed {seed} | Seed {2 - seed} | {other.perplexity:.2f} | {ratios} |" in MANUAL
