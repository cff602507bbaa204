"""Figures of numeric metadata and of content models."""

import numpy as np
import pandas as pd

from movierec.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    Chart,
    create_axes,
    create_heatmap,
    create_placeholder,
    draw_bars,
    format_integer_axes,
    format_percent_axes,
)


def correlations(table: pd.DataFrame) -> Chart:
    """Draw the lower triangle of a correlation matrix.

    Parameters
    ----------
    table
        A square table of correlations.

    Examples
    --------
    >>> table = pd.DataFrame({"budget": [1, 2, 3], "revenue": [1, 3, 2]}).corr()
    >>> correlations(table).axes[0].texts[0].get_text()
    '0.50'
    """
    triangle = table.iloc[1:, :-1]
    if triangle.isna().all(axis=None):
        return create_placeholder("The movies have too few numbers to correlate.")
    side = 1.8 + 0.45 * len(triangle)
    return create_heatmap(
        "Which of a movie's numbers go together",
        triangle,
        (side + 2.2, side),
        rotation=40,
        mask=~np.tri(len(triangle), dtype=bool),
        vmin=-1,
        vmax=1,
        cmap="vlag_r",
        annot=True,
        fmt=".2f",
        cbar_kws={"label": "Rank correlation"},
    )


def variance(variance_ratios: np.ndarray, components: int | None) -> Chart:
    """Draw the cumulative explained variance of principal components.

    Parameters
    ----------
    variance_ratios
        The explained variance ratio of each component.
    components
        The number of components to mark; None marks all.

    Examples
    --------
    >>> variance(np.array([0.5, 0.3, 0.2]), 2).axes[0].texts[0].get_text()
    '2 keep 80%'
    """
    total = np.cumsum(variance_ratios)
    components = min(components or len(total), len(total))
    figure, ax = create_axes(
        "Variance of the embeddings that PCA keeps",
        height=3,
        xlabel="Components",
        ylabel="Share of the variance",
        ylim=(0, 1.03),
    )
    ax.plot(np.arange(1, len(total) + 1), total, color=BLUE)
    point = components, total[components - 1]
    ax.plot(*point, "o", color=ORANGE)
    ax.annotate(f"{components} keep {point[1]:.0%}", point, (8, -12), textcoords="offset points")
    format_percent_axes(ax.yaxis)
    format_integer_axes(ax.xaxis)
    return figure


def cold_start(table: pd.DataFrame, k: int = 10, baseline: str = "Genres") -> Chart:
    """Draw the NDCG of each model on unrated movies, with its interval.

    Parameters
    ----------
    table
        The result of `mr.compare(..., split="movies")`.
    k
        The list length, for the axis label.
    baseline
        The model to draw in grey.

    Examples
    --------
    >>> row = {"model": "Plot", "ndcg": 0.2, "ndcg_low": 0.1, "ndcg_high": 0.3}
    >>> print(cold_start(pd.DataFrame([row])).axes[0].patches[0].get_width())
    0.2
    """
    table = table.sort_values("ndcg", ascending=False, kind="stable").set_index("model")
    figure, ax = create_axes(
        "Accuracy on movies that nobody has rated",
        height=1.2 + 0.3 * len(table),
        xlabel=f"NDCG@{k}, with its 95% interval",
    )
    draw_bars(ax, table["ndcg"], [np.where(table.index == baseline, GREY, BLUE)])
    ax.hlines(range(len(table)), table["ndcg_low"], table["ndcg_high"], color=TEXT_COLOR)
    return figure
