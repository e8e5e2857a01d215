"""Figures on what the models write: our Figures 4 to 6 of Guu et al., and the analogies."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from redraft.report.style import BLACK, BLUE, GREEN, GREY, MODEL_COLORS, ORANGE, PURPLE, RED, SKY

PROXY, PEOPLE = "automatic proxy", "people's ratings"
MARKERS = "os^D"


def rated_sweep(sweep: pd.DataFrame, ratings: pd.DataFrame) -> pd.DataFrame:
    """The temperature sweep with people's mean ratings in place of the proxies."""
    keys, scales = ["system", "temperature"], ["grammaticality", "plausibility"]
    ratings = ratings.assign(temperature=pd.to_numeric(ratings.temperature))
    by_item = ratings.groupby([*keys, "scale", "item"], dropna=False).rating.mean()
    means = by_item.groupby(level=[*keys, "scale"], dropna=False).mean().unstack()
    rated = sweep.drop(columns=scales).merge(
        means.reindex(columns=scales).reset_index(), "left", keys
    )
    return rated.assign(source=PEOPLE)


def step_shares(steps: pd.DataFrame, answers: Sequence[str], source: str) -> pd.DataFrame:
    """Each system's steps by category. Columns of `steps`: system, first, second, rating."""
    categories = ["identical", *reversed(answers)]
    named = np.where(
        steps["first"] == steps["second"], "identical", np.take(answers, steps.rating - 1)
    )
    rows = [
        (system, category, np.mean(named[steps.system == system] == category), count, source)
        for system, count in steps.system.value_counts(sort=False).items()
        for category in categories
    ]
    return pd.DataFrame(rows, columns=["system", "category", "share", "n", "source"])


def neighbor_shares(ratings: pd.DataFrame, paper: pd.Series) -> pd.DataFrame:
    """The three shares of the paper's section 3.1."""
    ours = {
        "pairs rated paraphrases": (ratings.rating == 4).mean(),
        "pairs rated roughly equivalent": (ratings.rating >= 3).mean(),
        "pairs rated negated or off topic": (ratings.rating == 1).mean(),
    }
    return pd.DataFrame({"ours": ours, "paper": paper}).rename_axis("quantity").reset_index()


def figure4(sweep: pd.DataFrame) -> Figure:
    """Columns: system, temperature, entropy, grammaticality, plausibility, source."""
    figure, axes = plt.subplots(1, 3, figsize=(13, 4.7))
    unit = "share attested" if sweep.source.iloc[0] == PROXY else "mean rating, 1 to 3"
    for (system, rows), marker in zip(sweep.groupby("system", sort=False), MARKERS, strict=False):
        color = MODEL_COLORS[system]
        if rows.temperature.isna().all():
            axes[0].axhline(rows.entropy.iloc[0], color=color, ls=":")
        else:
            axes[0].plot(rows.temperature, rows.entropy, marker=marker, color=color)
        for axis, scale in zip(axes[1:], ("grammaticality", "plausibility"), strict=True):
            axis.plot(rows.entropy, rows[scale], marker=marker, color=color, label=system)
            axis.set(xlabel="unigram entropy (nats)", ylabel=unit, title=scale.capitalize())
            coldest = rows[rows.temperature == rows.temperature.min()]
            axis.plot(coldest.entropy, coldest[scale], marker, color=color, mfc="white", ms=9)
    axes[0].set(xlabel="temperature", ylabel="unigram entropy (nats)", title="Diversity")
    figure.suptitle(f"Quality against diversity ({sweep.source.iloc[0]}; hollow: the coldest)")
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def figure5(shares: pd.DataFrame) -> Figure:
    """Columns: system, category, share, source."""
    figure, axis = plt.subplots(figsize=(10, 4.4))
    systems = shares.groupby("system", sort=False)
    width = 0.8 / len(systems)
    for number, (system, rows) in enumerate(systems):
        places = np.arange(len(rows)) - 0.4 + (number + 0.5) * width
        bars = axis.bar(places, 100 * rows.share, width, color=MODEL_COLORS[system], label=system)
        axis.bar_label(bars, fmt="{:.0f}", size=10)
    axis.set_xticks(range(len(rows)), rows.category.str.replace(", ", ",\n"))
    axis.set(ylabel="steps (%)", title=f"How far one step moves ({shares.source.iloc[0]})")
    figure.legend(loc="outside lower center", ncols=len(systems))
    return figure


def figure6(paths: pd.DataFrame) -> Figure:
    """Columns: target, system, step, success, similarity."""
    targets = paths.groupby("target", sort=False)
    figure, axes = plt.subplots(1, len(targets), figsize=(13, 4.7), sharex=True, sharey=True)
    for axis, (target, panel) in zip(axes, targets, strict=True):
        for (system, rows), marker in zip(
            panel.groupby("system", sort=False), MARKERS, strict=False
        ):
            success, color = 100 * rows.success, MODEL_COLORS[system]
            axis.plot(success, rows.similarity, marker=marker, color=color, label=system)
            last = success.iloc[-1], rows.similarity.iloc[-1]
            axis.plot(*last, marker, color=color, mfc="white", ms=9)
        axis.set(title=target, xlabel="sentences that meet the target (%)")
    axes[0].set(ylabel="similarity to the start", xlim=(-4, 104), ylim=(0, 1.04))
    figure.suptitle(f"Steered walks, a point for each step ({PROXY}; hollow: the last step)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def analogy_chart(table: pd.DataFrame) -> Figure:
    """The columns of guu_table6.csv."""
    figure, axis = plt.subplots(figsize=(11.5, 4.8))
    colors = {"word vectors": GREY, "edit top-10": SKY, "edit top-1": BLUE, "sampling top-10": RED}
    for number, (method, color) in enumerate(colors.items()):
        rows = table[table.method == method]
        places = np.arange(len(rows)) + 0.2 * (number - 1.5)
        axis.bar(places, rows.accuracy, 0.2, color=color, label=method)
        axis.plot(places, rows.paper, "X", color=color, mec=BLACK, ms=9)
    axis.plot([], [], "X", color="white", mec=BLACK, ms=9, label="Guu et al., Yelp")
    names = [f"{row.category.split('-')[-1]}\nn = {row.n}" for row in rows.itertuples()]
    for place in np.flatnonzero(rows.accuracy.isna()):
        axis.text(place + 0.1, 0.2, "too few", ha="center", rotation=90, color=GREY)
    axis.set_xticks(range(len(rows)), names, size=11)
    axis.set(ylabel="accuracy", ylim=(0, 1.03))
    figure.legend(loc="outside lower center", ncols=5)
    return figure


def edit_space(points: pd.DataFrame) -> Figure:
    """Columns: category, x, y."""
    figure, axis = plt.subplots(figsize=(8, 5.4))
    colors = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
    for number, (category, rows) in enumerate(points.groupby("category", sort=False)):
        color, marker = colors[number % 6], "os^Dv<"[number % 6]
        axis.plot(rows.x, rows.y, marker, color=color, alpha=0.8, label=category)
    axis.set(xlabel="first principal component", ylabel="second principal component")
    axis.set(title="The directions of one-word edits", aspect="equal")
    if len(points):
        figure.legend(loc="outside right center")
    return figure
