"""Controls for notebooks. Each needs a kernel, so a static picture stands beside it."""

import io
from collections.abc import Callable
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import softmax

from redraft.errors import UserError
from redraft.progress import WIDGET
from redraft.prototype.sentence_editor import SentenceEditor
from redraft.report.changes import as_text, in_html


def show_widget(widget: Any) -> None:
    """With no text beside it, which would differ from run to run."""
    display(widget, include=[WIDGET])


def sliders(draw: Callable[..., object], **choices: tuple[list[Any], Any]) -> Any:
    """A slider for each (values, first value), and a picture by `draw(axis, *their values)`."""
    controls = [
        ipywidgets.SelectionSlider(
            options=values, value=first, description=label, continuous_update=False
        )
        for label, (values, first) in choices.items()
    ]
    picture = ipywidgets.Image(format="png")

    def update(_: object = None) -> None:
        figure, png = Figure(figsize=(7.5, 3.8)), io.BytesIO()
        draw(figure.subplots(), *(control.value for control in controls))
        figure.savefig(png, format="png")
        picture.value = png.getvalue()

    for control in controls:
        control.observe(update, "value")
    update()
    return ipywidgets.VBox([*controls, ipywidgets.Box([picture])])


def temperature_widget(log_probs: np.ndarray, words: list[str]) -> Any:
    likeliest = np.argsort(-log_probs)[:12]

    def draw(axis: Axes, temperature: float) -> None:
        shown = softmax(log_probs / temperature)[likeliest]
        labels = [*(words[word] for word in likeliest), "all others"]
        axis.bar(range(len(labels)), [*shown, 1 - shown.sum()])
        axis.set_xticks(range(len(labels)), labels, rotation=45, parse_math=False)
        axis.set(ylabel="probability", ylim=(0, 1))

    return sliders(draw, temperature=([0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0], 1.0))


def edit_widget(editor: SentenceEditor, sentence: str, insert: str = "", delete: str = "") -> Any:
    """Three boxes, and the editor's answers, which follow on Enter."""
    boxes = [
        ipywidgets.Text(value, description=label, continuous_update=False, layout={"width": "95%"})
        for label, value in (("Sentence", sentence), ("Insert", insert), ("Delete", delete))
    ]
    answers = ipywidgets.HTML()

    def update(_: object = None) -> None:
        typed, inserted, deleted = (box.value for box in boxes)
        try:
            edits = editor.edit(typed, inserted, deleted, top=5)
            lines = [in_html(editor.tokens(typed), edited.split()) for edited in edits]
        except UserError as error:
            lines = [f"<i>{as_text(str(error))}</i>"]
        answers.value = "<br>".join(lines)

    for box in boxes:
        box.observe(update, "value")
    update()
    return ipywidgets.VBox([*boxes, answers])
