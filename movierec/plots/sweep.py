"""Figures of sweeps and explosions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from movierec.mining import explosions
from movierec.mining import paper_settings as paper
from movierec.mining.explosions import GROUPS, get_rule_counts
from movierec.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    Chart,
    create_axes,
    create_placeholder,
    format_integer_axes,
    format_percent_axes,
)

COLOURS = dict(zip(GROUPS, (GREY, BLUE, ORANGE), strict=True))
MAX_CURVES = 1000  # more curves would only overplot
_SUPPORT_LABEL = "Minimum support in the cohort"
_EMPTY_MESSAGE = "No basket contains any of these movies."


def _format_rule_axis(ax: Axes, rules: pd.Series, limit: int) -> None:
    """Use a symlog y-axis, which includes zero; mark `limit` and add the legend."""
    ax.axhline(limit, color=TEXT_COLOR, linestyle=":", linewidth=1, label=f"{limit:,} rules")
    ax.set_yscale("symlog", linthresh=1, linscale=0.5)
    ax.set(ylabel="Rules", ylim=(-0.2, 2 * max([limit, *rules[np.isfinite(rules)]])))
    format_integer_axes(ax.yaxis)
    legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for handle in filter(None, legend.legend_handles):
        handle.set_alpha(1)


def curves(
    swept: pd.DataFrame,
    min_support: float = paper.SUPPORT,
    limit: int = paper.RULE_LIMIT,
    title: str = "Rules against support, a curve for each movie",
) -> Chart:
    """Draw each movie's rule count against support, for at most 1,000 random movies.

    Parameters
    ----------
    swept
        The result of `mr.sweep`.
    min_support
        The support at which a curve's group, and so its colour, is determined.
    limit
        The rule count above which a cohort is excessive.
    title
        The figure's title.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])
    >>> curves(mr.sweep(baskets)).axes[0].get_xlabel()
    'Minimum support in the cohort'
    """
    detected = explosions.detect(swept, min_support, limit).query("baskets > 0")
    if detected.empty:
        return create_placeholder(_EMPTY_MESSAGE)
    if len(detected) > MAX_CURVES:
        title += f" ({MAX_CURVES:,} of {len(detected):,}, at random)"
        detected = detected.sample(MAX_CURVES, random_state=0)
    plotted = swept.assign(rules=get_rule_counts(swept))[
        swept["movie_id"].isin(detected["movie_id"])
    ]
    table = plotted.pivot_table("rules", "movie_id", "min_support", sort=False).sort_index(axis=1)
    figure, ax = create_axes(title, height=4.4, xlabel=_SUPPORT_LABEL)
    alpha = float(np.clip(4 / np.sqrt(len(detected)), 0.15, 0.9))
    for group in reversed(GROUPS):
        rows = table.loc[detected.loc[detected["group"] == group, "movie_id"]].to_numpy()
        lines = [np.column_stack([table.columns, row]) for row in rows]
        label = f"{group} at {100 * min_support:g}%"
        ax.add_collection(
            LineCollection(lines, colors=COLOURS[group], alpha=alpha, linewidths=0.8, label=label)
        )
    typical = explosions.compute_typical_curve(swept)
    ax.plot(typical.index, typical, "o-", color=TEXT_COLOR, markersize=4, label="typical curve")
    format_percent_axes(ax.xaxis)
    _format_rule_axis(ax, plotted["rules"], limit)
    return figure


def groups(
    swept: pd.DataFrame,
    limit: int = paper.RULE_LIMIT,
    title: str = "Movies in each group, by support",
) -> Chart:
    """Draw the number of movies in each explosion group, by support.

    Parameters
    ----------
    swept
        The result of `mr.sweep`.
    limit
        The rule count above which a cohort is excessive.
    title
        The figure's title.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])
    >>> [bars.get_label() for bars in groups(mr.sweep(baskets)).axes[0].containers]
    ['excessive', 'moderate', 'none']
    """
    counts = explosions.group_counts(swept, limit)
    if counts.empty:
        return create_placeholder(_EMPTY_MESSAGE)
    figure, ax = create_axes(title, height=3.2, ylabel="Movies")
    counts.index = [f"{100 * support:g}%" for support in counts["min_support"]]
    counts[list(reversed(GROUPS))].plot.bar(
        ax=ax, stacked=True, color=COLOURS, width=0.8, linewidth=0, rot=0, xlabel=_SUPPORT_LABEL
    )
    ax.grid(False, axis="x")
    format_integer_axes(ax.yaxis)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, reverse=True)
    return figure


def cohort_sizes(
    detected: pd.DataFrame,
    limit: int = paper.RULE_LIMIT,
    title: str = "Rules against the size of the cohort",
) -> Chart:
    """Draw rule count against cohort size; a cross marks an atypical curve.

    Parameters
    ----------
    detected
        The result of `explosions.detect`.
    limit
        The rule count above which a cohort is excessive.
    title
        The figure's title.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])
    >>> cohort_sizes(explosions.detect(mr.sweep(baskets))).axes[0].get_xlabel()
    'Baskets in the cohort'
    """
    detected = detected.assign(rules=get_rule_counts(detected)).query("baskets > 0")
    if detected.empty:
        return create_placeholder(_EMPTY_MESSAGE)
    figure, ax = create_axes(title, xscale="log", xlabel="Baskets in the cohort")
    for group in reversed(GROUPS):
        for departs, marker, note in ((True, "x", ", curve departs"), (False, "o", "")):
            rows = detected[(detected["group"] == group) & (detected["departs"] == departs)]
            if len(rows):
                style: Any = {"color": COLOURS[group], "marker": marker, "label": group + note}
                ax.plot(rows["baskets"], rows["rules"], ls="", ms=4, alpha=0.5, **style)
    format_integer_axes(ax.xaxis)
    _format_rule_axis(ax, detected["rules"], limit)
    return figure


def shrinking(shrunk: pd.DataFrame, limit: int = paper.RULE_LIMIT) -> Chart:
    """Draw the rule counts of subsampled cohorts, and their median at each size.

    Parameters
    ----------
    shrunk
        The result of `explosions.shrink`.
    limit
        The rule count above which a cohort is excessive.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])
    >>> shrinking(explosions.shrink(baskets, 1, repeats=1)).get_suptitle()
    'Shrinking the cohort of 1'
    """
    shrunk = shrunk.assign(rules=get_rule_counts(shrunk))
    figure, ax = create_axes(
        f"Shrinking the cohort of {shrunk['title'].iloc[0]}",
        xscale="log",
        xlabel="Baskets drawn from the cohort",
    )
    ax.plot(shrunk["baskets"], shrunk["rules"], "o", color=BLUE, ms=4, alpha=0.4, label="one draw")
    medians = shrunk.groupby("baskets")["rules"].median()
    ax.plot(medians.index, medians, color=ORANGE, linewidth=2, label="median")
    format_integer_axes(ax.xaxis)
    _format_rule_axis(ax, shrunk["rules"], limit)
    return figure
