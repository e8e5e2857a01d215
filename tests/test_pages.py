"""The site of `redraft html`, as files and in a browser with no network."""

import re
import shutil
from contextlib import contextmanager

import nbformat
import pandas as pd
import pytest
from conftest import ROOT

from redraft.teaching import pages
from redraft.teaching.pages import MARK, write_site

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
PHONE, DESK = 390, 1280


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REDRAFT_HOME", str(folder))
        write_site(folder / "pages", student=False)
    return folder / "pages"


@contextmanager
def opened(browser, path, width=DESK):
    """The page must ask for nothing but files that are there, and raise no error."""
    page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    page.route(
        re.compile("^(?!file:)"), lambda route: (faults.append(route.request.url), route.abort())
    )
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.goto(path.as_uri())
    page.evaluate("window.MathJax?.startup?.promise")
    yield page
    page.close()
    assert not faults


def test_links_lead_somewhere_and_old_addresses_stay(site):
    for old in [*NOTEBOOKS, *ROOT.glob("docs/*.md"), ROOT / "data" / "README.md"]:
        assert (site / old.relative_to(ROOT).with_suffix(".html")).exists()
    assert 'id="21-the-jaccard-distance"' in (site / "notebooks/02_neighborhoods.html").read_text()
    pages = {
        page: page.read_text("utf-8")
        for page in site.rglob("[!_]*.html")
        if "_static" not in page.parts
    }
    for page, text in pages.items():
        assert "xref myst" not in text, f"{page.name} has a link that Sphinx could not resolve"
        for link, anchor in re.findall(
            r'<(?:a|img) [^>]*(?:href|src)="(?!\w+:)([^"#]*)#?([^"]*)', text
        ):
            target = (page.parent / link).resolve() if link else page
            assert target.exists() and (not anchor or f'id="{anchor}"' in pages[target]), (
                page,
                link,
                anchor,
            )
    assert "&lt;unk&gt;" in pages[site / "notebooks" / "01_corpus.html"]
    assert "make figures" not in pages[site / "index.html"]


def test_a_folder_of_other_files_is_left_alone(redraft, home):
    (home / "index.html").write_text("mine")
    assert "not an empty folder" in redraft("html", home)
    assert (home / "index.html").read_text() == "mine"


@pytest.mark.parametrize("name", ["docs/teaching.md", "notebooks/00_tour.ipynb"])
def test_a_file_that_cannot_be_read_is_named(redraft, home, name):
    assert redraft("init", home) == 0
    (home / name).write_bytes(b"caf\xe9")
    assert f"Cannot read {home / name}" in redraft("html", home / "pages")
    assert not (home / "pages").exists()


def test_the_teachers_steps_publish_no_solution_and_no_lesson_held_back(
    redraft, home, monkeypatch, capsys
):
    monkeypatch.delenv("REDRAFT_HOME")
    monkeypatch.chdir(home)
    steps = re.search(r"```\n(.*?)\n```", (ROOT / "docs/teaching.md").read_text("utf-8"), re.S)[1]
    init, enter, html = (line.partition("#")[0].split() for line in steps.splitlines())
    assert redraft(*init[1:]) == 0
    monkeypatch.chdir(enter[1])
    course, pages = home / enter[1], home / enter[1] / html[-1]
    for held_back in [*sorted(course.glob("notebooks/*"))[3:], *course.glob("docs/[a-s]*")]:
        held_back.unlink()

    # A folder as version 0.1 left it, with a page that is now held back.
    (pages / "notebooks").mkdir(parents=True)
    for name in (MARK, "CNAME", "notebooks/14_scorecard.html"):
        (pages / name).touch()
    (pages / MARK).write_text("notebooks/14_scorecard.html")
    assert redraft(*html[1:]) == 0
    assert "the student edition, with no solutions" in capsys.readouterr().out
    assert len(list(pages.glob("notebooks/*.html"))) == 3
    assert not [
        p
        for p in pages.glob("notebooks/*")
        if re.search("SOLUTION|>Solution", p.read_text("utf-8"))
    ]

    (course / "notebooks" / NOTEBOOKS[2].name).unlink()
    (course / "notebooks" / NOTEBOOKS[1].name).write_bytes(NOTEBOOKS[1].read_bytes())
    assert redraft(*html[1:]) == 0
    assert "the full edition, with 4 solutions" in capsys.readouterr().out
    assert {path.stem for path in pages.glob("notebooks/*")} == {
        path.stem for path in NOTEBOOKS[:2]
    }
    assert (pages / "CNAME").exists() and "MinHash" not in (
        pages / "notebooks/00_tour.html"
    ).read_text()

    assert redraft(*html[1:], "--student") == 0
    assert "SOLUTION" not in (pages / "notebooks" / NOTEBOOKS[1].name).read_text("utf-8")


# Whatever reaches past the screen must lie in a box that scrolls, and that box on the screen.
CUT_OFF = """() => [...document.querySelectorAll("article :is(pre, table, img, mjx-math)")]
  .filter((element) => {
    let box = element;
    while (box && !/auto|scroll/.test(getComputedStyle(box).overflowX)) box = box.parentElement;
    box = box?.closest("article") ? box : element;
    const overflows = box === element && getComputedStyle(box).overflowX === "visible"
      && box.scrollWidth > box.clientWidth + 2 && box.tagName === "PRE";
    return overflows || box.getBoundingClientRect().right > innerWidth + 1;
  }).map((element) => element.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_lesson_is_whole_offline_on_a_desk_and_on_a_phone(browser, site, path):
    with opened(browser, site / "notebooks" / f"{path.stem}.html") as page:
        formulas = page.locator("article .math").count()
        assert page.locator("article .math mjx-container").count() == formulas
        assert not page.locator("mjx-merror").count()
        assert "\\" not in "".join(page.locator("mjx-assistive-mml").all_text_contents())
        assert "$" not in "".join(page.locator("article section > p").all_inner_texts())
        descriptions = page.locator("article img").evaluate_all("all => all.map(each => each.alt)")
        assert all(len(each.split()) > 5 for each in descriptions)
        fonts = page.locator("article pre").evaluate_all(
            "all => all.map(e => getComputedStyle(e).fontFamily)"
        )
        assert all("monospace" in font for font in fonts)
        assert not page.locator("article table").evaluate_all(
            "all => all.filter(e => e.offsetWidth > e.closest('article').offsetWidth)"
            ".map(e => e.innerText)"
        )

        page.set_viewport_size({"width": PHONE, "height": 800})
        page.add_style_tag(content="* { transition: none !important }")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE
        assert not page.evaluate(CUT_OFF)


def test_there_are_contents_and_a_search(browser, site):
    with opened(browser, site / "notebooks" / "07_perplexity.html") as page:
        assert (
            page.locator(".bd-sidebar-primary")
            .get_by_role("link", name="5. Baselines")
            .is_visible()
        )
        page.locator(".bd-sidebar-secondary").get_by_role("link", name="7.6 How much").click()
        assert page.url.endswith("how-much-smoothing")
        page.locator("button.search-button-field:visible").first.click()
        page.locator("input[name=q]:visible").fill("Kneser-Ney")
        page.keyboard.press("Enter")
        page.locator("ul.search a", has_text="Baselines").first.wait_for()


def test_on_a_phone_a_figure_enlarges_and_the_menu_opens(browser, site):
    with opened(browser, site / "notebooks" / "06_neural_editor.html", PHONE) as page:
        page.locator("article img").first.click()
        assert page.locator("dialog.enlarged img").bounding_box()["width"] > 2 * PHONE
        page.keyboard.press("Escape")
        page.locator("button.primary-toggle:visible").first.click()
        page.get_by_role("link", name="5. Baselines").first.click()
        page.wait_for_url("**/05_baselines.html")


def test_a_verdict_leads_to_its_section_and_its_file(browser, site):
    card = pd.read_csv(ROOT / "figures" / "lesson" / "scorecard.csv")
    with opened(browser, site / "notebooks" / "14_scorecard.html") as page:
        rows = page.locator("tr:has(a[href*=paper-and-ours])").evaluate_all(
            "all => all.map(row => [row.cells[1].innerText, "
            "[...row.querySelectorAll('a')].map(a => a.href)])"
        )
        assert [remark for remark, _ in rows] == list(card.remark)
        for (remark, (section, *files)), names in zip(rows, card.files.fillna(""), strict=True):
            page.goto(section)
            assert remark in page.locator("#paper-and-ours").inner_text()
            for link, name in zip(files, names.split(), strict=True):
                assert (site / link.partition("/pages/")[2]).read_bytes() == (
                    ROOT / "figures" / name
                ).read_bytes()


@pytest.mark.parametrize("stem", ["00_tour", "08_generation", "12_insertion_deletion"])
def test_a_widget_leaves_a_still_picture_and_the_notebook(browser, site, stem):
    with opened(browser, site / "notebooks" / f"{stem}.html") as page:
        assert page.locator(".cell:has(+ .still) .cell_output").bounding_box()["height"] > 50
        linked = site / "notebooks" / page.locator(".still a").get_attribute("href")
        assert nbformat.read(linked, 4) == nbformat.read(ROOT / "notebooks" / linked.name, 4)


def test_a_new_build_keeps_what_somebody_added_or_changed(home, capsys):
    def build(**files):
        for name, text in files.items():
            (home / "built").mkdir(exist_ok=True)
            (home / "built" / name).write_text(text)
        pages._replace(home / "site", home / "built")
        shutil.rmtree(home / "built")
        return {path.name: path.read_text() for path in (home / "site").glob("[!.]*")}

    build(same="1", edited="1", gone="1")
    for name in ("edited", "added"):
        (home / "site" / name).write_text("mine")
    for _ in range(2):
        assert build(same="2", edited="2", added="2") == {
            "same": "2",
            "edited": "mine",
            "added": "mine",
        }
        assert capsys.readouterr().err.count("kept ") == 2
