"""Figures that compare recommenders."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from movierec.plots.style import (
    TEXT_COLOR,
    Chart,
    create_figure,
    create_heatmap,
    draw_bars,
    format_label,
    highlight_row,
)


def _draw_measure(ax: Axes, values: pd.Series, best_index: int, fmt: str, label: str) -> None:
    draw_bars(ax, values, [highlight_row(len(values), best_index)], fmt, label_width=32)
    ax.set(xlabel=label, xticks=[], xlim=(0, 1.6 * values.max() or 1))


def overview(table: pd.DataFrame, k: int = 10) -> Chart:
    """Draw the NDCG with its interval, the coverage and the times of each model.

    Parameters
    ----------
    table
        The result of `mr.compare`.
    k
        The list length, for the axis label.

    Examples
    --------
    >>> import movierec as mr
    >>> figure = overview(mr.compare(mr.load(), [mr.recommenders.Popularity()], max_users=20))
    >>> figure.axes[0].get_xlabel()
    'NDCG@10 and 95% interval'
    """
    table = table.sort_values("ndcg", ascending=False, kind="stable").set_index("model")
    figure = create_figure("Accuracy, reach and cost of each method", 9, 1.3 + 0.3 * len(table))
    accuracy, *others = figure.subplots(1, 4, sharey=True, width_ratios=[3, 1.2, 1.2, 1.2])
    rows, colours = np.arange(len(table)), highlight_row(len(table))
    accuracy.hlines(rows, table["ndcg_low"], table["ndcg_high"], color=colours, linewidth=2)
    accuracy.scatter(table["ndcg"], rows, color=colours, zorder=3, clip_on=False)
    ends = table["ndcg_high"].fillna(table["ndcg"])
    for row, value, end in zip(rows, table["ndcg"], ends, strict=True):
        accuracy.annotate(
            f"{value:.3f}",
            (end, row),
            (6, 0),
            textcoords="offset points",
            va="center",
            color=TEXT_COLOR,
        )
    accuracy.set(xlabel=f"NDCG@{k} and 95% interval", xlim=(0, 1.2 * ends.max() or 1))
    _draw_measure(others[0], table["coverage"], 0, "{:.1%}", "Coverage")
    _draw_measure(others[1], table["fit_seconds"], 0, "{:,.2f}", "Seconds to fit")
    _draw_measure(others[2], table["serve_ms"], 0, "{:,.2f}", "ms per user")
    accuracy.grid(False, axis="y")
    return figure


def breakdown(table: pd.DataFrame, title: str) -> Chart:
    """Draw scores by group as a heatmap, with each group's highest in bold.

    Parameters
    ----------
    table
        The result of `by_history` or `by_popularity`.
    title
        The figure's title.

    Examples
    --------
    >>> table = pd.DataFrame({"users": [40], "EASE": [0.25]}, pd.Index(["few"], name="ratings"))
    >>> breakdown(table, "NDCG").axes[0].texts[0].get_text()
    '0.250'
    """
    sizes, scores = table.iloc[:, 0], table.iloc[:, 1:].T
    scores = scores.loc[(scores @ sizes).sort_values(ascending=False, kind="stable").index]
    groups = [format_label(f"{group}\n{size:,} {sizes.name}") for group, size in sizes.items()]
    scores.columns = pd.Index(groups, name=format_label(table.index.name).capitalize())
    scores.index = [format_label(name, 32) for name in scores.index]
    figure = create_heatmap(
        title,
        scores,
        (8, 1.4 + 0.28 * len(scores)),
        annot=True,
        fmt=".3f",
        vmin=0,
        vmax=scores.max(axis=None) or 1,
        cbar=False,
    )
    best_mask = (scores == scores.max()) & (scores.round(3) > 0)
    for text, is_best in zip(figure.axes[0].texts, best_mask.to_numpy().ravel(), strict=True):
        text.set_fontweight("bold" if is_best else "normal")
    return figure


def rating_errors(table: pd.DataFrame) -> Chart:
    """Draw the RMSE and accuracy of each model, with the best highlighted.

    Parameters
    ----------
    table
        The result of `compare_ratings`.

    Examples
    --------
    >>> table = pd.DataFrame({"model": ["SVD"], "rmse": [0.9], "accuracy": [0.3]})
    >>> [ax.texts[0].get_text() for ax in rating_errors(table).axes]
    ['0.900', '30.0%']
    """
    table = table.sort_values("rmse", kind="stable").set_index("model")
    figure = create_figure("How well each method predicts a rating", 8, 1.2 + 0.3 * len(table))
    error, accuracy = figure.subplots(1, 2, sharey=True)
    _draw_measure(error, table["rmse"], 0, "{:.3f}", "RMSE (shorter is better)")
    best_index = int(table["accuracy"].argmax())
    _draw_measure(
        accuracy, table["accuracy"], best_index, "{:.1%}", "Exactly right (longer is better)"
    )
    return figure
