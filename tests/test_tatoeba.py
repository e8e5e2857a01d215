"""`--corpus tatoeba`, against a local server that holds made-up archives."""

import hashlib
import http.server
import threading
import zipfile
from functools import partial

import pytest
from conftest import invented_documents

from redraft.errors import UserError
from redraft.kit import downloads
from redraft.kit.run import Run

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
