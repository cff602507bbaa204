"""Figures of rule reduction and of its validation."""

import pandas as pd

from movierec.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    add_legend,
    create_axes,
    create_figure,
    create_placeholder,
    draw_bars,
    format_integer_axes,
)


def before_and_after(table: pd.DataFrame, title: str = "Rules before and after each cure") -> Chart:
    """Draw rule counts after each reduction step.

    Parameters
    ----------
    table
        Counts, with a row per step and a column for each of up to three movies.
    title
        The figure's title.

    Examples
    --------
    >>> table = pd.DataFrame({"Heat": [1200, 3]}, ["uncured", "significant"])
    >>> [text.get_text() for text in before_and_after(table).axes[0].texts]
    ['1,200', '3']
    """
    if table.empty:
        return create_placeholder("There is no movie to show.")
    figure, ax = create_axes(title, height=1.2 + 0.17 * len(table) * (table.shape[1] + 0.5))
    ax.set_xscale("symlog", linthresh=1, linscale=0.5)
    draw_bars(ax, table, [BLUE, ORANGE, GREY], "{:,.0f}")
    format_integer_axes(ax.xaxis)
    add_legend(ax)
    return figure


def shuffle(table: pd.DataFrame) -> Chart:
    """Draw the rule counts on real and on shuffled baskets.

    Parameters
    ----------
    table
        Counts, with a row per test and two columns: real and shuffled.

    Examples
    --------
    >>> table = pd.DataFrame({"real": [60], "shuffled": [2]}, ["adjusted for size"])
    >>> [text.get_text() for text in shuffle(table).axes[0].texts]
    ['60', '2']
    """
    figure, ax = create_axes("Pair rules found in real and in shuffled baskets", height=2.8)
    draw_bars(ax, table, [BLUE, GREY], "{:,.0f}")
    format_integer_axes(ax.xaxis)
    add_legend(ax)
    return figure


def held_out(table: pd.DataFrame) -> Chart:
    """Draw each method's confirmation rate and the popularity of its partners.

    Parameters
    ----------
    table
        The result of `holdout.held_out_comparison`.
    """
    if not table["rules"].any():
        return create_placeholder("Half of these baskets yield no rule to check.")
    figure = create_figure("Rules from half of the users, checked on the other half", height=3.4)
    panels = {"confirmed": "Lift clearly above 1", "popularity": "Users who like the partner"}
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (column, title) in zip(axes, panels.items(), strict=True):
        fractions = table.pivot_table(column, "targets", "method", sort=False, dropna=False)
        draw_bars(ax, fractions, [GREY, ORANGE, BLUE], "{:.0%}")
        ax.set_title(title)
        ax.set_xticks([])  # each bar has its value, and the panels' tick labels would touch
    add_legend(axes[0])
    return figure
