import re

from conftest import ROOT


def test_the_pages_are_all_there_and_their_links_lead_somewhere(redraft, home):
    assert redraft("html", home / "site") == 0
    pages = list((home / "site").rglob("*.html"))
    assert {path.stem for path in ROOT.glob("notebooks/*.ipynb")} < {page.stem for page in pages}
    for page in pages:
        body = page.read_text("utf-8").partition("<body")[2]
        links = re.findall(r'<(?:a|img) [^>]*(?:href|src)="(?!\w+:|#)([^"#]+)', body)
        assert links and not [link for link in links if not (page.parent / link).exists()]
        for link, anchor in re.findall(r'href="([\w./-]+\.html)#([^"]+)"', body):
            assert f'id="{anchor}"' in (page.parent / link).read_text("utf-8")
    index = (home / "site" / "index.html").read_text("utf-8")
    assert all(f"notebooks/{path.stem}.html" in index for path in ROOT.glob("notebooks/*.ipynb"))
    assert "&lt;unk&gt;" in (home / "site" / "notebooks" / "01_corpus.html").read_text("utf-8")


def test_a_folder_of_other_files_is_left_alone(redraft, home):
    (home / "index.html").write_text("mine")
    assert "not an empty folder" in redraft("html", home)
    assert (home / "index.html").read_text() == "mine"
