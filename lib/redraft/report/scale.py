"""Figures of how the editor's gain depends on the prototypes, and on the accounting."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from redraft.report.style import BLACK, BLUE, GREY, MODEL_COLORS, ORANGE


def scaling_chart(table: pd.DataFrame) -> Figure:
    """`Variations.scaling`, with the columns paper_coverage and paper_ratio."""
    figure, (covered, whole, zoom) = plt.subplots(1, 3, figsize=(12.5, 4.3), sharex=True)
    size = table.prototypes
    covered.plot(size, table.coverage, "o-", color=BLUE, label="sentences")
    covered.plot(size, table.token_coverage, "s--", color=ORANGE, label="their tokens")
    covered.set(ylim=(0, 1), ylabel="share of the test set", title="With a neighbour")
    covered.yaxis.set_major_formatter(PercentFormatter(1))
    covered.legend(loc="upper left", ncols=2, columnspacing=1)

    for axis in (whole, zoom):
        axis.axhline(1, color=BLACK, lw=1)
        axis.plot(size, table.ratio_to_nlm, "o-", color=BLUE, label="our editor")
        axis.set_ylabel("perplexity ÷ the NLM's")
    whole.plot(
        size, table.best_possible_ratio, "^--", color=ORANGE, label="limit: every edit certain"
    )
    lowest = min(table.best_possible_ratio.min(), table.paper_ratio.iloc[0])
    whole.set(title="The gain", ylim=(lowest - 0.3 * (1 - lowest), None))
    whole.legend(loc="lower left")
    zoom.errorbar(
        size,
        (table.ratio_to_nlm_low + table.ratio_to_nlm_high) / 2,
        (table.ratio_to_nlm_high - table.ratio_to_nlm_low) / 2,
        fmt="none",
        color=BLUE,
        capsize=4,
    )
    zoom.set_title("Ours, with 95% intervals")

    # The paper does not say how many prototypes it had, so its values are lines and not points.
    for axis, value in ((covered, table.paper_coverage), (whole, table.paper_ratio)):
        axis.axhline(value.iloc[0], color=GREY, ls=":")
        place = {"transform": axis.get_yaxis_transform(), "va": "bottom", "color": "#555555"}
        axis.text(0.02, value.iloc[0], "Guu et al., Yelp", **place)
    for axis in figure.axes:
        axis.set(xscale="log", xlabel="prototypes (training sentences)")
    return figure


def accounting_chart(table: pd.DataFrame) -> Figure:
    """`Variations.accounting`, with the column paper_ratio."""
    figure, axis = plt.subplots(figsize=(11, 5))
    labels = list(table[table.kappa == table.kappa.max()].accounting)
    labels += [label for label in table.accounting.unique() if label not in labels]
    editors = table.groupby(["kappa", "epsilon"], sort=False)
    for shift, ((kappa, epsilon), rows) in enumerate(editors, -1):
        color = MODEL_COLORS.get(f"NeuralEditor(kappa={kappa:g})", BLACK)
        places = rows.accounting.map(labels.index) + 0.22 * shift
        fills = [color if bound else "white" for bound in rows.bound]
        axis.scatter(rows.ratio_to_nlm, places, 70, fills, edgecolors=color, lw=2, zorder=3)
        axis.plot([], [], "s", color=color, label=f"κ = {kappa:g}, ε = {epsilon:g}")
    axis.plot([], [], "o", color=BLACK, ms=8, label="a bound")
    axis.plot([], [], "o", color=BLACK, ms=8, mfc="white", label="not a bound")
    axis.axvline(table.paper_ratio.iloc[0], color=GREY, ls=":", label="Guu et al., Yelp")
    axis.axvline(1, color=BLACK, lw=1)
    axis.set_yticks(range(len(labels)), labels)
    axis.grid(axis="y", color="#E5E5E5")
    axis.set(ylim=(len(labels) - 0.5, -0.5), xlabel="test perplexity ÷ the NLM's (lower is better)")
    figure.legend(loc="outside right upper")
    return figure
