"""`redraft figure` and `redraft table`."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from conftest import ROOT
from markdown_it import MarkdownIt
from matplotlib.text import Text

from redraft.results import tables
from redraft.results.figures import printing
from redraft.results.figures.style import font_sizes, use_style

PICTURES = {path.stem: path for path in sorted(ROOT.glob("figures/*/*.png"))}
HOSTILE = ["[a] & b_c 5% $x$ #1", r"\input{x} ~ ^ | <b>*y*</b>", "* two\nlines", "'=1+1", "κ ≥ 2"]


@pytest.mark.parametrize("stem", PICTURES)
def test_every_figure_is_legible_in_a_column(stem):
    use_style()
    with plt.rc_context(font_sizes(printing._PRINT_POINTS)):
        figure = printing._drawn(stem, PICTURES[stem].with_suffix(".csv"), 3.3)
        figure.draw_without_rendering()
        inked = figure.get_tightbbox()
    texts = [text for text in figure.findobj(Text) if text.get_text() and text.get_visible()]
    assert min(text.get_size() for text in texts if "[" not in text.get_text()) >= 6
    assert figure.get_figwidth() == 3.3 and inked.x0 > -0.02 and inked.x1 < 3.32
    plt.close(figure)


@pytest.mark.parametrize(
    "suffix, start", [("pdf", b"%PDF"), ("svg", b"<?xml"), ("PNG", b"\x89PNG")]
)
def test_the_suffix_chooses_the_format(redraft, home, suffix, start):
    out = home / f"f.{suffix}"
    assert redraft("figure", "guu_figure7", "--run=yelp", "--out", out, "--width=3.3") == 0
    assert out.read_bytes().startswith(start)
    assert suffix != "svg" or 'width="237.6pt"' in out.read_text("utf-8")


def test_what_cannot_be_drawn_is_named(redraft, home):
    (home / "figures/r").mkdir(parents=True)
    (home / "figures/r/scaling.csv").write_text("a,b\n1,2\n")
    causes = {
        ("guu_table1", "--out=f.pdf"): "no figure 'guu_table1'",
        ("scaling", "--out=f.jpg"): ".pdf, .svg or .png",
        ("scaling", "--out=f.pdf", "--width=nan"): "from 3 to 30",
        ("scaling", f"--out={home}/f.pdf", "--run=none"): "has no results",
        ("scaling", f"--out={home}/f.pdf", "--run=r"): "not a table of that figure",
    }
    for arguments, cause in causes.items():
        assert cause in redraft("figure", *arguments)
    assert "Choose from scaling." in redraft("table", "other", "--run=r")
    assert not (home / "f.pdf").exists()


def test_table_1_has_readable_names_and_intervals(redraft, capsys):
    assert redraft("table", "guu_table1", "--run=laptop", "--format=markdown") == 0
    header, _, kn5, *rest = capsys.readouterr().out.splitlines()
    assert "| Ratio to the NLM (95% interval) |" in header and "_" not in header
    assert kn5.startswith("| KN5 | 57.85 | 1.327 (1.308–1.345) |") and "(κ = 0)" in rest[4]
    assert redraft("table", "ruis_table3", "--run=laptop", "--format=latex") == 0
    latex = capsys.readouterr().out
    assert r"\toprule" in latex and r"77.02 \ensuremath{\pm} 7.82" in latex and latex.isascii()


def test_every_committed_table_prints_a_line_for_each_row():
    for path in ROOT.glob("figures/lesson/*.csv"):
        if (rows := len(pd.read_csv(path))) < 100:
            shown = tables.printable(path.stem, path)
            assert len(tables.as_markdown(shown).splitlines()) == rows + 2
            assert len((latex := tables.as_latex(shown)).splitlines()) == rows + 6
            assert latex.isascii(), path.stem


def test_a_users_text_stays_text(home):
    pd.DataFrame({"sentence": HOSTILE}).to_csv(home / "t.csv", index=False)
    shown = tables.printable("t", home / "t.csv")
    tokens = MarkdownIt().enable("table").parse(tables.as_markdown(shown))
    cells = [token.children for token in tokens if token.type == "inline"][1:]
    assert {part.type for cell in cells for part in cell} == {"text"}
    wanted = [each.replace("\n", " ").removeprefix("'") for each in HOSTILE]
    assert ["".join(part.content for part in cell) for cell in cells] == wanted
    first, second, third, *_ = tables.as_latex(shown).splitlines()[4:]
    assert first == r"{}[a] \& b\_c 5\% \$x\$ \#1 \\" and third.startswith("{}* two lines")
    assert second.startswith(r"{\textbackslash}input\{x\}")
