"""The executed course and its manual as linked web pages."""

import os
import re
import shutil
from html import escape
from pathlib import Path
from urllib.parse import unquote

import nbformat
from nbconvert import HTMLExporter

from redraft.errors import UserError
from redraft.files import atomic
from redraft.kit.paths import course_file

MARK = ".redraft-pages"  # a folder that holds this may be written again
_LINK = re.compile(r"\[([^][]*)\]\((?!\w+:|#)([^()#\s]+)(#[^()\s]*)?\)")
_ANCHOR = re.compile(r'(<h\d id="|class="anchor-link" href="#)([^"]*)')
_STYLE = """<style>
body.jp-Notebook { max-width: 66em; margin: auto; }
nav { display: flex; justify-content: space-between; padding: 1em; font: 15px sans-serif; }
nav a { color: #0072B2; }
.jp-RenderedHTMLCommon table { table-layout: auto; margin-left: 0; }
.jp-RenderedHTMLCommon td, .jp-RenderedHTMLCommon th { text-align: left; }
summary { cursor: pointer; color: #0072B2; }
</style>"""


def write_pages(out: Path) -> int:
    """Returns how many. The README becomes the index."""
    if out.exists() and (out.is_file() or any(out.iterdir())) and not (out / MARK).exists():
        raise UserError(f"{out} already exists and is not an empty folder. Choose another.")
    root = course_file("notebooks").parent
    lessons = sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))
    manual = [course_file("README.md"), *root.glob("docs/*.md"), *root.glob("data/*.md")]
    page_of = {
        path: out / path.relative_to(root).with_suffix(".html") for path in lessons + manual[1:]
    }
    page_of[manual[0]] = out / "index.html"

    out.mkdir(parents=True, exist_ok=True)
    (out / MARK).touch()
    exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True)
    for source, page in page_of.items():
        notebook = _as_notebook(source)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _relinked(cell.source, source, page_of, root, out)
        html, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": _title(source)}})

        place = lessons.index(source) if source in lessons else None
        before, after = (
            ([], []) if place is None else (lessons[:place][-1:], lessons[place + 1 :][:1])
        )
        stops = [(f"← {_title(path)}", path) for path in before] + [("Contents", manual[0])]
        stops += [(f"{_title(path)} →", path) for path in after]
        links = (f'<a href="{_href(page, page_of[to])}">{escape(text)}</a>' for text, to in stops)
        html = _ANCHOR.sub(lambda found: found[1] + _as_on_github(found[2]), html)
        nav = f"<nav>{''.join(links)}</nav>"
        html = html.replace("</head>", _STYLE + "</head>", 1).replace("<main>", nav + "<main>", 1)
        with atomic(page) as partial:
            partial.write_text(html.replace("</main>", "</main>" + nav, 1), "utf-8")
    return len(page_of)


def _as_notebook(path: Path) -> nbformat.NotebookNode:
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".ipynb":
            return nbformat.reads(text, 4)
    except (ValueError, nbformat.ValidationError) as error:
        raise UserError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])


def _as_on_github(anchor: str) -> str:
    return re.sub(r"[^\w-]", "", unquote(anchor).lower())


def _title(path: Path) -> str:
    return "Redraft" if path.stem == "README" else path.stem.replace("_", " ")


def _href(page: Path, target: Path) -> str:
    return Path(os.path.relpath(target, page.parent)).as_posix()


def _relinked(text: str, source: Path, page_of: dict[Path, Path], root: Path, out: Path) -> str:
    """Links to pages lead to their HTML. Figures and tables are copied. Other links become text."""

    def replace(link: re.Match[str]) -> str:
        target = Path(os.path.normpath(source.parent / link[2]))
        if target in page_of:
            return f"[{link[1]}]({_href(page_of[source], page_of[target])}{link[3] or ''})"
        if not (target.is_relative_to(root / "figures") and target.is_file()):
            return link[1]
        copy = out / target.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(target, copy)
        return link[0]

    return _LINK.sub(replace, text)
