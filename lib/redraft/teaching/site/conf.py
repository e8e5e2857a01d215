"""Sphinx's settings for `redraft html`."""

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
html_show_search_summary = False  # a page that was opened as a file may not fetch others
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


def _anchor_as_on_github(app: Any, doctree: nodes.document) -> None:
    """Then one address leads to a section here, on GitHub, and in the first release's pages."""
    for section in doctree.findall(nodes.section):
        if (slug := section.get("slug")) and slug not in section["ids"]:
            section["ids"].append(slug)


def setup(app: Any) -> None:
    app.connect("doctree-read", _anchor_as_on_github)
