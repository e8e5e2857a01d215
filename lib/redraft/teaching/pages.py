"""The executed course and its manual as a site, built by Sphinx, that needs no network."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from redraft.errors import UserError
from redraft.kit.cache import file_hash
from redraft.kit.paths import NOTEBOOK_NAMES, course_file
from redraft.teaching.lab import lasting
from redraft.teaching.solutions import count_solutions, without_solutions

MARK = ".redraft-pages"  # it lists the files of the last build, each with a tab and its hash
_SITE = Path(__file__).parent / "site"  # Sphinx's settings, the front page and the styles
_LINK = re.compile(r"\[((?:[^][]|\\.)*)\]\((?!\w+:|#)([^()#\s]+)(#[^()\s]*)?\)")


def write_site(out: Path, student: bool) -> tuple[int, int]:
    """Returns the number of pages, and of the solutions that they show."""
    is_ours = (out / MARK).is_file() and (out / MARK).stat().st_size
    if out.exists() and (out.is_file() or any(out.iterdir())) and not is_ours:
        raise UserError(f"{out} already exists and is not an empty folder. Choose another.")
    root = course_file("notebooks").parent
    paths = sorted(root.glob(f"notebooks/{NOTEBOOK_NAMES}"))
    notebooks = {path.relative_to(root): _read(path, student) for path in paths}
    listed = [
        *root.glob("README.md"),
        *root.glob("CHANGELOG.md"),
        *sorted(root.glob("docs/*.md")),
        *root.glob("data/*.md"),
    ]
    manual = {path.relative_to(root): _text(path) for path in listed}
    solutions = sum(map(count_solutions, notebooks.values()))

    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        shutil.copytree(_SITE, source)
        texts = manual | {Path("index.md"): _front_page(notebooks, list(manual))}
        links = _Links(root, source, {*notebooks, *texts})
        for page, text in texts.items():
            _write(source / page, links.mended(text, page))
        for page, notebook in notebooks.items():
            _write(built / page, nbformat.writes(notebook))  # to download
            _write(source / page, nbformat.writes(_for_the_site(notebook, page, links)))
        _build(source, built)
        _replace(out, built)
    return len(notebooks) + len(texts), solutions


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"Cannot read {path}: {error}. Save it as UTF-8.") from None


def _read(path: Path, student: bool) -> nbformat.NotebookNode:
    text = _text(path)
    try:
        notebook = nbformat.reads(text, 4)
    except (ValueError, nbformat.ValidationError) as error:
        raise UserError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
    if student:
        notebook = nbformat.reads(json.dumps(without_solutions(notebook, path.name)), 4)
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = lasting(cell.outputs)
    return notebook


def _front_page(notebooks: dict[Path, nbformat.NotebookNode], manual: list[Path]) -> str:
    """Each lesson stands with its question, which is the first line in bold."""
    rows = []
    for page, notebook in notebooks.items():
        opening = "".join(cell.source for cell in notebook.cells[:1])
        title, question = (
            re.search(each, opening, re.M) for each in ("^# (.+)", r"^\*\*(.+)\*\*$")
        )
        cells = f"[{title[1] if title else page.stem}]({page.as_posix()})", question and question[1]
        rows.append(f"| {cells[0]} | {cells[1] or ''} |")
    groups = {
        "Lessons": [page for page in notebooks if page.name[0].isdigit()],
        "Appendices": [page for page in notebooks if not page.name[0].isdigit()],
        "Manual": manual,
    }
    trees = [
        "\n".join(
            [
                "```{toctree}",
                ":hidden:",
                f":caption: {caption}",
                "",
                *map(Path.as_posix, pages),
                "```",
            ]
        )
        for caption, pages in groups.items()
        if pages
    ]
    front = (_SITE / "index.md").read_text("utf-8").replace("LESSONS", "\n".join(rows))
    return "\n\n".join([front, *trees])


class _Links:
    """A link to a page stays. A result file is copied for it. Any other link becomes text."""

    def __init__(self, root: Path, source: Path, pages: set[Path]) -> None:
        self.root, self.source, self.pages = root, source, pages

    def mended(self, text: str, page: Path) -> str:
        def replace(link: re.Match[str]) -> str:
            target = Path(os.path.normpath(page.parent / link[2]))
            if target in self.pages:
                return f"[{link[1]}]({link[2]}{(link[3] or '').lower()})"
            if target.parts[:1] != ("figures",) or not (self.root / target).is_file():
                return link[1]
            (self.source / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.root / target, self.source / target)
            return link[0]

        return _LINK.sub(replace, text)


def _for_the_site(
    notebook: nbformat.NotebookNode, page: Path, links: _Links
) -> nbformat.NotebookNode:
    cells, download = [], f'<a href="{page.name}" download>Download this notebook</a>'
    for cell in notebook.cells:
        cells.append(cell)
        if cell.cell_type == "markdown":
            cell.source = links.mended(cell.source, page)
            continue
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "text/markdown" in data and not data["text/markdown"].startswith("```"):
                data["text/markdown"] = links.mended(data["text/markdown"], page)
        if "%pip install" in cell.source or "use_style()" in cell.source:
            cell.metadata["tags"] = ["hide-input"]
            cell.metadata["mystnb"] = {"code_prompt_show": "Show the set-up"}
        if "alt" in cell.metadata:
            cell.metadata["mystnb"] = {"image": {"alt": cell.metadata["alt"]}}
        if "show_widget(" in cell.source:
            said = f'<p class="still">This is a still picture. {download} to use the controls.</p>'
            cells.append(nbformat.v4.new_markdown_cell(said))
    cells.insert(1, nbformat.v4.new_markdown_cell(f"<p>{download} to run it.</p>"))
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def _build(source: Path, built: Path) -> None:
    trees = source.with_name("doctrees")
    command = [sys.executable, "-m", "sphinx", "--quiet", "--doctree-dir", trees, source, built]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    said = done.stderr.replace(f"{source}{os.sep}", "").strip()
    if done.returncode:
        raise UserError(f"Sphinx could not build the pages: {said.splitlines()[-1]}")
    print(said, end="\n" * bool(said), file=sys.stderr)


def _replace(out: Path, built: Path) -> None:
    """What the last build wrote goes. A file that somebody has added or changed stays."""
    mark = out / MARK
    for line in mark.read_text("utf-8").splitlines() if mark.exists() else []:
        name, _, digest = line.partition("\t")
        if (path := out / name).is_file() and path.resolve().is_relative_to(out.resolve()):
            is_older = path.stat().st_mtime <= mark.stat().st_mtime  # all that 0.1 lets us know
            if file_hash(path) == digest if digest else is_older:
                path.unlink()
    files = {
        path.relative_to(built).as_posix(): path for path in built.rglob("*") if path.is_file()
    }
    _write(mark, "\n".join(f"{name}\t{file_hash(files[name])}" for name in sorted(files)))
    for name, path in files.items():
        if not (out / name).exists():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / name)
        elif (out / name).is_dir() or file_hash(out / name) != file_hash(path):
            print(f"kept {out / name}, which is not as the last build left it", file=sys.stderr)
