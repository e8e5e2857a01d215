"""Our versions of the figures of Guu et al. Each is drawn from one table, saved beside it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from redraft.report.perplexity import PAPER_P_NULL
from redraft.report.style import BLACK, BLUE, GREEN, GREY, MODEL_COLORS, ORANGE, RED

EDITOR = "NeuralEditor(kappa=0)"


def figure2(draws: pd.DataFrame) -> Figure:
    """Columns: kappa, epsilon, f_x, f_y, turned_x, turned_y, z_x, z_y. A panel for each noise."""
    panels = draws.groupby(["kappa", "epsilon"], sort=False)
    figure, axes = plt.subplots(1, len(panels), figsize=(11.5, 4.6), sharey=True)
    for axis, ((kappa, epsilon), rows) in zip(axes, panels, strict=True):
        f = rows.f_x.iloc[0], rows.f_y.iloc[0]
        axis.add_patch(plt.Circle((0, 0), 10, fill=False, color=GREY, ls=":", label="largest norm"))
        axis.scatter(rows.turned_x, rows.turned_y, s=9, color=ORANGE, label="f, turned (vMF)")
        axis.scatter(rows.z_x, rows.z_y, s=9, color=BLUE, label="z: then rescaled (uniform)")
        axis.annotate("", f, (0, 0), arrowprops={"arrowstyle": "-|>", "color": BLACK, "lw": 2})
        axis.annotate("f", (f[0] / 2, f[1] / 2), (-12, 5), textcoords="offset points", size=14)
        axis.set(title=f"κ = {kappa:g}, ε = {epsilon:g}", aspect="equal", xlabel="first coordinate")
        axis.set(xlim=(-10.5, 10.5), ylim=(-10.5, 10.5))
    axes[0].set_ylabel("second coordinate")
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, markerscale=2.5)
    return figure


def figure3(sentences: pd.DataFrame) -> Figure:
    """Columns: tokens, neighbors, nearest, and a sentence's log-probability under three models."""
    figure, axes = plt.subplots(1, 2, figsize=(11.5, 5.2), sharex=True, sharey=True)
    loss = -sentences[["NLM", "KN5", EDITOR]].div(sentences.tokens, axis=0)
    alone = sentences.neighbors == 0
    near = sentences[~alone].sort_values("nearest", ascending=False)
    for axis, model in zip(axes, (EDITOR, "KN5"), strict=True):
        axis.scatter(
            loss.NLM[alone], loss[model][alone], s=3, color="#BBBBBB", label="no neighbour"
        )
        points = axis.scatter(
            *loss.loc[near.index, ["NLM", model]].to_numpy().T,
            s=4 + 2 * np.sqrt(near.neighbors),
            c=near.nearest,
            cmap="viridis",
            vmin=0,
            alpha=0.6,
            linewidths=0,
        )
        axis.axline((0, 0), slope=1, color=BLACK, lw=1)
        axis.text(0.97, 0.04, "better than the NLM", transform=axis.transAxes, ha="right")
        axis.set(xlabel="NLM loss (nats per token)", ylabel="loss (nats per token)", title=model)
        axis.set(xlim=(0, loss.to_numpy().max()), ylim=(0, loss.to_numpy().max()))
    for count in (1, 30, 300):
        label = f"{count} neighbour{'s' * (count > 1)}"
        axes[0].scatter([], [], s=4 + 2 * np.sqrt(count), color=BLUE, label=label)
    axes[0].legend(loc="upper left")
    figure.colorbar(points, ax=axes, label="Jaccard distance to the nearest prototype")
    return figure


def figure7(sweep: pd.DataFrame) -> Figure:
    """Columns: model, p_null, perplexity, tuned."""
    figure, (whole, zoom) = plt.subplots(1, 2, figsize=(11.5, 4.4))
    nlm = sweep.perplexity[sweep.p_null == 1].iloc[0]
    for axis in (whole, zoom):
        axis.axhline(nlm, color=MODEL_COLORS["NLM"], lw=1.2, label="NLM")
        for (model, rows), dash in zip(sweep.groupby("model"), ("-.", "-", "--"), strict=True):
            color, best = MODEL_COLORS[model], rows[rows.tuned]
            axis.plot(rows.p_null, rows.perplexity, dash, color=color, label=model)
            axis.plot(best.p_null, best.perplexity, "o", color=color)
        axis.set(xlabel="weight of the NLM, p∅", ylabel="test perplexity")
    whole.axvline(PAPER_P_NULL, color=RED, lw=1, ls=":", label="the paper's p∅")
    whole.set_title("The whole range")
    whole.legend()
    gain = max(nlm - sweep.perplexity.min(), 0.002 * nlm)
    left = max(0, sweep.p_null[sweep.perplexity <= nlm + gain].min() - 0.05)
    zoom.set(xlim=(left, 1), ylim=(nlm - 1.25 * gain, nlm + gain))
    zoom.set_title("Near the best (dots: tuned on validation)")
    return figure


def ratio_chart(table: pd.DataFrame) -> Figure:
    """Columns: model, ratio_to_nlm with its interval, and paper_ratio."""
    figure, axis = plt.subplots(figsize=(9, 4.4))
    for place, row in enumerate(table.itertuples()):
        color = MODEL_COLORS[row.model]
        axis.plot([row.ratio_to_nlm_low, row.ratio_to_nlm_high], [place] * 2, color=color, lw=3)
        axis.plot(row.ratio_to_nlm, place, "o", color=color, zorder=3)
    axis.plot([], [], "o-", color=BLACK, label="ours, with a 95% interval")
    axis.plot(
        table.paper_ratio, range(len(table)), "x", color=GREY, mew=2, label="Guu et al., Yelp"
    )
    axis.axvline(1, color=BLACK, lw=1)
    axis.set_yticks(range(len(table)), table.model)
    axis.invert_yaxis()
    values = axis.secondary_yaxis("right")
    values.set_yticks(range(len(table)), table.ratio_to_nlm.map("{:.3f}".format))
    values.set_ylabel("ours")
    axis.set_xlabel("test perplexity ÷ the NLM's (lower is better)")
    axis.legend(loc="lower right")
    return figure


def verdict_chart(card: pd.DataFrame) -> Figure:
    """Columns: claim, verdict, corpus."""
    colors = {
        "reproduced": GREEN,
        "same direction": ORANGE,
        "not reproduced": RED,
        "not tested": GREY,
    }
    figure, axis = plt.subplots(figsize=(12, 0.8 + 0.31 * len(card)))
    places = card.verdict.map(list(colors).index)
    axis.scatter(places, range(len(card)), s=130, c=list(card.verdict.map(colors)), zorder=3)
    axis.set_xticks(range(len(colors)), list(colors))
    axis.set_yticks(range(len(card)), card.claim)
    axis.set(xlim=(-0.5, len(colors) - 0.5), ylim=(len(card) - 0.5, -0.5), frame_on=False)
    axis.grid(color="#E5E5E5")
    corpora = axis.secondary_yaxis("right")
    corpora.set_yticks(range(len(card)), card.corpus.fillna(""), color=GREY, parse_math=False)
    corpora.spines[:].set_visible(False)
    corpora.tick_params(length=0)
    axis.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure
