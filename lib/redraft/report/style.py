"""One look for every figure: the colour-blind-safe Okabe-Ito palette, sized for a slide."""

import matplotlib.pyplot as plt
import pandas as pd
from cycler import cycler

BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY, BLACK = "#CC79A7", "#56B4E9", "#8C8C8C", "#222222"

# A model has the same colour wherever it appears.
MODEL_COLORS = {
    "KN5": ORANGE,
    "KN5+Memorization": "#A87400",
    "NLM": BLACK,
    "NLM+Memorization": PURPLE,
    "NLM+KN5": RED,
    "NLM+NLM": GREY,
    "NeuralEditor(kappa=0)": BLUE,
    "NeuralEditor(kappa=25)": GREEN,
    "NeuralEditor(kappa=100)": SKY,
    "SVAE": ORANGE,
    "Cosine": PURPLE,
    "Synonyms": RED,
    "real sentences": GREY,
    "insertion": ORANGE,
    "insertion-deletion": BLUE,
    "insertion, large": PURPLE,
}
INSERTED, DELETED = GREEN, RED


def use_style() -> None:
    pd.set_option("display.max_colwidth", None)  # sentences in tables stay whole
    pd.set_option("display.html.use_mathjax", False)  # and their dollar signs stay dollar signs
    plt.rcParams.update(
        {
            "figure.figsize": (7.5, 4.2),
            "figure.dpi": 90,
            "figure.constrained_layout.use": True,
            "font.size": 12,
            "axes.titlesize": 13,
            "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY]),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "legend.fontsize": 11,
            "lines.linewidth": 2,
        }
    )
