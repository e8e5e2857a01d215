"""Sphinx's settings for `redraft html`."""

import json
import re
from pathlib import Path
from typing import Any

from docutils import nodes

project = html_title = "Redraft"
extensions = ["myst_nb", "sphinx-mathjax-offline"]
html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "show_toc_level": 2,
    "footer_content_items": [],
    "navbar_persistent": [],
}
html_context = {"default_mode": "light"}  # as the figures are
html_static_path = ["_static"]
html_css_files = ["course.css"]
html_js_files = ["course.js"]
html_copy_source = html_use_index = html_scaled_image_link = False
smartquotes = False  # they would turn --flag into a dash

myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_dmath_allow_labels = False
myst_heading_anchors = 4
nb_execution_mode = "off"  # the pages show the stored outputs
nb_render_markdown_format = "myst"
nb_render_text_lexer = "none"
nb_merge_streams = True
suppress_warnings = ["myst.header", "misc.highlighting_failure"]

_bodies: dict[str, str] = {}
# An excerpt has no MathJax, so it keeps only a formula that reads as it is typed.
_FORMULA = re.compile(r'<(span|div) class="math [^>]*>(?:\\\(([^\\_^]*)\\\)|.*?)</\1>', re.S)
# The other spans are only colours, and most of the bytes.
_UNSEARCHED = re.compile(r"</?span\b[^>]*>|<p><a [^>]* download>.*?</p>")


def _anchor_as_on_github(app: Any, doctree: nodes.document) -> None:
    """Then one address leads to a section here, on GitHub, and in the first release's pages."""
    for section in doctree.findall(nodes.section):
        if (slug := section.get("slug")) and slug not in section["ids"]:
            section["ids"].append(slug)


def _keep_body(app: Any, name: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    if name == "search":
        app.add_js_file("excerpts.js")
    body = _FORMULA.sub(lambda formula: formula[2] or "…", context.get("body", ""))
    _bodies[f"./{name}.html"] = f'<div role="main">{_UNSEARCHED.sub("", body)}</div>'


def _write_excerpts(app: Any, error: Exception | None) -> None:
    """The search fetches each page for its excerpt, which a page opened from disk may not do."""
    script = f"const bodies = {json.dumps(_bodies)};\n"
    script += "window.fetch = async (page) => new Response(bodies[page]);\n"
    if not error:
        Path(app.outdir, "_static", "excerpts.js").write_text(script, "utf-8")


def setup(app: Any) -> None:
    app.connect("doctree-read", _anchor_as_on_github)
    app.connect("html-page-context", _keep_body)
    app.connect("build-finished", _write_excerpts)
