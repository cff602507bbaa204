"""Figures that describe ratings and baskets. Most draw a table from `movierec.data.summaries`."""

import numpy as np
import pandas as pd

from movierec.core.baskets.baskets import Baskets
from movierec.plots.style import (
    BLUE,
    ORANGE,
    Chart,
    add_legend,
    create_axes,
    create_figure,
    create_heatmap,
    create_placeholder,
    draw_bars,
    format_integer_axes,
    format_label,
    format_percent_axes,
)


def distribution(counts: pd.DataFrame, min_rating: float | None = None) -> Chart:
    """Draw the distribution of ratings as bars.

    Parameters
    ----------
    counts
        The table of `summaries.rating_counts`.
    min_rating
        Ratings at or above this are coloured as likes; None colours all.

    Examples
    --------
    >>> counts = pd.DataFrame({"rating": [3, 4], "share": [0.6, 0.4]})
    >>> [bars.get_label() for bars in distribution(counts, min_rating=4).axes[0].containers]
    ['not a like', 'like']
    """
    figure, ax = create_axes(
        "How often each rating is given", height=3, xlabel="Rating", ylabel="Share of ratings"
    )
    liked = counts["rating"] >= (-np.inf if min_rating is None else min_rating)
    for rows, colour, label in ((~liked, BLUE, "not a like"), (liked, ORANGE, "like")):
        if rows.any():
            ax.bar(np.flatnonzero(rows), counts["share"][rows], color=colour, label=label)
    ax.set_xticks(range(len(counts)), [f"{rating:.3g}" for rating in counts["rating"]])
    format_percent_axes(ax.yaxis)
    ax.grid(False, axis="x")
    add_legend(ax)
    return figure


def genres(counts: pd.DataFrame, n: int = 20) -> Chart:
    """Draw the numbers of movies and of ratings per genre.

    Parameters
    ----------
    counts
        The table of `summaries.genre_counts`.
    n
        The number of leading rows to draw.

    Examples
    --------
    >>> counts = pd.DataFrame({"genre": ["Drama"], "movies": [2], "ratings": [9]})
    >>> [ax.get_xlabel() for ax in genres(counts).axes]
    ['Movies', 'Ratings']
    """
    if counts.empty:
        return create_placeholder("The data names no genres.")
    counts = counts.head(n).set_index("genre")
    figure = create_figure("Movies and ratings by genre", height=1.2 + 0.19 * len(counts))
    axes = figure.subplots(1, 2, sharey=True)
    axes[0].set_ylabel("Genre")
    for ax, column in zip(axes, ("movies", "ratings"), strict=True):
        draw_bars(ax, counts[column], label_width=24)
        ax.set_xlabel(column.capitalize())
        format_integer_axes(ax.xaxis)
        ax.locator_params(axis="x", nbins=4)
    return figure


def basket_sizes(baskets: Baskets) -> Chart:
    """Draw a histogram of basket sizes.

    Parameters
    ----------
    baskets
        The baskets; empty ones are omitted.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([["a", "b"], ["a"]])
    >>> basket_sizes(baskets).axes[0].containers[0].datavalues.tolist()
    [1.0, 1.0]
    """
    sizes = baskets.sizes[baskets.sizes > 0]
    if not len(sizes):
        return create_placeholder("All baskets are empty.")
    figure, ax = create_axes("Basket sizes", height=3)
    # Power-of-two bins align with integer sizes; finer bins would leave spurious gaps.
    edges = 2 ** np.arange(int(sizes.max()).bit_length() + 1)
    ax.hist(sizes, edges.tolist(), color=BLUE)
    ax.set_xscale("log", base=2)
    ax.set(xlabel="Movies in the basket (log scale)", ylabel="Baskets", xticks=edges)
    format_integer_axes(ax.xaxis, ax.yaxis)
    return figure


def popularity(baskets: Baskets) -> Chart:
    """Draw each item's count against its rank.

    Parameters
    ----------
    baskets
        The baskets whose items are counted.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([["a", "b"], ["a"]])
    >>> popularity(baskets).axes[0].patches[0].get_data().values.tolist()
    [2, 1]
    """
    counts = np.sort(baskets.item_counts[baskets.item_counts > 0])[::-1]
    if not len(counts):
        return create_placeholder("All baskets are empty.")
    figure, ax = create_axes(
        "Likes per movie",
        height=3,
        xscale="log",
        xmargin=0,
        xlabel="Movies from most to least liked (rank, log scale)",
        ylabel="Likes",
    )
    ax.stairs(counts, np.arange(1, len(counts) + 2), fill=True, color=BLUE)
    format_integer_axes(ax.xaxis, ax.yaxis)
    return figure


def by_age(ages: pd.DataFrame) -> Chart:
    """Draw the fraction of ratings by years since the premiere.

    Parameters
    ----------
    ages
        The table of `summaries.ratings_by_age`.

    Examples
    --------
    >>> by_age(pd.DataFrame({"age": ["0", "1"], "share": [0.7, 0.3]})).axes[0].get_xlabel()
    'Years since the premiere'
    """
    if ages.empty:
        return create_placeholder("No rating can be set against its movie's premiere year.")
    figure, ax = create_axes(
        "Ratings in the premiere year (0) and later",
        height=3,
        xlabel="Years since the premiere",
        ylabel="Share of ratings",
    )
    ax.bar(ages["age"], ages["share"], color=[ORANGE if a == "0" else BLUE for a in ages["age"]])
    format_percent_axes(ax.yaxis)
    ax.grid(False, axis="x")
    return figure


def similarity(cosines: pd.DataFrame, title: str, noun: str) -> Chart:
    """Draw a similarity matrix as a heatmap, with columns labelled by row number.

    Parameters
    ----------
    cosines
        The table of `summaries.similarity`.
    title
        The figure's title.
    noun
        The axis label, such as "Movie".

    Examples
    --------
    >>> cosines = pd.DataFrame([[1, 0.4], [0.4, 1]], ["Heat", "Casino"])
    >>> similarity(cosines, "Two crime films", "Movie").get_suptitle()
    'Two crime films'
    """
    if len(cosines) < 2:
        return create_placeholder(f"There is no second {noun.lower()} to compare with.")
    numbers = pd.RangeIndex(1, len(cosines) + 1, name=f"{noun}, numbered as the rows")
    labels = [f"{format_label(name, 46)} · {n}" for n, name in enumerate(cosines.index, 1)]
    return create_heatmap(
        title,
        pd.DataFrame(cosines.to_numpy(), pd.Index(labels, name=noun), numbers),
        (8, 1.6 + 0.22 * len(cosines)),
        mask=np.eye(len(cosines), dtype=bool),
        cbar_kws={"label": "Cosine similarity"},
    )
