"""Figures of association rules."""

from itertools import chain

import networkx as nx
import numpy as np
import pandas as pd

from movierec.core.errors import InputError
from movierec.core.formatting import format_count
from movierec.core.rules import Rules
from movierec.core.validation import check_integer
from movierec.plots.network import draw_network
from movierec.plots.style import (
    COLORMAP,
    Chart,
    create_axes,
    create_heatmap,
    create_placeholder,
    draw_dumbbells,
    format_label,
    format_percent_axes,
)

_EMPTY_MESSAGE = "There are no rules to draw."
_MAX_CANDIDATES = 20_000  # bounds the time to select the rules of a matrix or network
_SUPPORT_LABEL = "Support: share of all baskets that contain the rule's items"
_FRACTION_MEASURES = "support", "confidence", "antecedent support", "consequent support"


def _get_values(rules: Rules, name: str) -> np.ndarray:
    """Return the measure or assigned column `name`, with NaN for non-finite values."""
    values = rules.measure(name)
    if values.dtype == object:
        raise InputError(f"The column {name!r} must be numeric, got text. Filter by it instead.")
    return np.where(np.isfinite(values), values, np.nan)


def _format_name(name: str) -> str:
    return format_label(name[:1].upper() + name[1:].replace("_", " "))


def _select_strongest(rules: Rules, color: str, sort: bool) -> pd.DataFrame:
    """Return the leading rules that have a finite `color`, as the column `value`.

    Each side is a tuple of (item, name) pairs, since two movies may have the same title.
    """
    values = _get_values(rules, color)
    indices = np.argsort(-values, kind="stable") if sort else np.arange(len(values))
    indices = indices[~np.isnan(values[indices])][:_MAX_CANDIDATES]
    selected, frame = rules.take(indices), pd.DataFrame({"value": values[indices]})
    items, names = selected.to_frame(), selected.to_frame(titles=True)
    for side in ("antecedents", "consequents"):
        pairs = zip(items[side], names[side], strict=True)
        frame[side] = [tuple(zip(*pair, strict=True)) for pair in pairs]
    return frame


def _format_side(side: tuple[tuple[object, str], ...]) -> str:
    return "\n+ ".join(format_label(name, 46) for _, name in side)


def _describe_selection(drawn_count: int, rule_count: int) -> str:
    if drawn_count == rule_count:
        return format_count(rule_count, "rule")
    return f"{drawn_count:,} of {rule_count:,} rules; {rule_count - drawn_count:,} omitted"


def scatter(
    rules: Rules,
    max_points: int = 20_000,
    *,
    x: str = "support",
    y: str = "confidence",
    color: str = "lift",
) -> Chart:
    """Draw each rule as a point.

    Parameters
    ----------
    rules
        The rules to draw.
    max_points
        Above this number, an evenly spaced sample is drawn.
    x, y, color
        The measures or assigned columns for the two axes and the colour.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([["a", "b"], ["a", "b"], ["c"]])
    >>> scatter(mr.apriori(baskets, 0.5).rules()).get_suptitle()
    'Support, confidence and lift of 2 rules'
    """
    if not len(rules):
        return create_placeholder(_EMPTY_MESSAGE)
    step = -(-len(rules) // max_points)
    sample = rules.take(slice(None, None, step))
    points = np.array([_get_values(sample, name) for name in (x, y, color)])
    points = points[:, ~np.isnan(points).any(axis=0)]
    x_values, y_values, color_values = points[:, np.argsort(points[2], kind="stable")]
    description = format_count(len(rules), "rule") + (
        f" (one in {step:,} drawn)" if step > 1 else ""
    )
    if omitted_count := len(sample) - len(color_values):
        description += f"; {omitted_count:,} with no finite value left out"
    figure, ax = create_axes(f"{_format_name(f'{x}, {y} and {color}')} of {description}")
    markers = ax.scatter(x_values, y_values, c=color_values, cmap=COLORMAP, s=16, linewidths=0)
    figure.colorbar(markers, label=_format_name(color))
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        axis.set_label_text(_SUPPORT_LABEL if name == "support" else _format_name(name))
        if name.replace("_", " ") in _FRACTION_MEASURES:
            format_percent_axes(axis)
    return figure


def matrix(
    rules: Rules, rows: int = 14, columns: int = 8, *, color: str = "lift", sort: bool = True
) -> Chart:
    """Draw the strongest rules as a heatmap of antecedents by consequents.

    The title gives the number of omitted rules.

    Parameters
    ----------
    rules
        The rules to select from.
    rows, columns
        The maximum numbers of antecedents and of consequents.
    color
        The measure or assigned column in the cells.
    sort
        Whether to select rules by descending `color`, or else in their current order.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([["a", "b"], ["a", "b"], ["c"]])
    >>> [text.get_text() for text in matrix(mr.apriori(baskets, 0.5).rules()).axes[0].texts]
    ['1.50', '1.50']
    """
    frame = _select_strongest(rules, color, sort)
    if frame.empty:
        return create_placeholder(_EMPTY_MESSAGE)
    # factorize numbers the sides in order of their strongest rule.
    frame = frame[pd.factorize(frame["consequents"])[0] < check_integer(columns, "columns")]
    frame = frame[pd.factorize(frame["antecedents"])[0] < check_integer(rows, "rows")]
    row_indices, antecedents = pd.factorize(frame["antecedents"])
    column_indices, consequents = pd.factorize(frame["consequents"])
    values = np.full((len(antecedents), len(consequents)), np.nan)
    values[row_indices, column_indices] = frame["value"]
    table = pd.DataFrame(values, map(_format_side, antecedents), map(_format_side, consequents))
    line_count = max(map(len, frame["antecedents"]))
    figure = create_heatmap(
        f"{_format_name(color)} of the strongest rules "
        f"({_describe_selection(len(frame), len(rules))})",
        table.rename_axis(index="Antecedent", columns="Consequent"),
        (8.5, 3.1 + len(table) * (0.1 + 0.13 * line_count)),
        rotation=40,
        annot=True,
        fmt=".2f" if frame["value"].max() < 100 else ".0f",
        annot_kws={"size": 8},
        cbar_kws={"label": f"{_format_name(color)} (blank: no such rule)"},
    )
    figure.axes[0].tick_params(labelsize=8)
    return figure


def _build_graph(
    frame: pd.DataFrame, max_nodes: int, max_per_item: int | None
) -> tuple[nx.DiGraph, int]:
    """Return the graph of the leading rules that fit in `max_nodes`, and their number.

    A rule between two items is an edge. A longer rule is an unnamed node between its sides.
    """
    graph, rule_count = nx.DiGraph(), 0
    for index, value, antecedent, consequent in frame.itertuples():
        if len(antecedent) == len(consequent) == 1:
            edges = [(antecedent[0], consequent[0])]
        else:
            rule_node = (("rule", index), "")
            edges = [(item, rule_node) for item in antecedent]
            edges += [(rule_node, item) for item in consequent]
        node_count = len({*graph, *chain(*edges)})
        degree = max(len(graph.succ.get(node, ())) for node in antecedent)
        # More than two edges per node would be illegible.
        fits = node_count <= max_nodes and len(graph.edges) < 2 * max_nodes
        if (fits and degree < (max_per_item or np.inf)) or graph.has_edge(*reversed(edges[0])):
            graph.add_edges_from(edges, value=value)
            rule_count += 1
    return graph, rule_count


def network(
    rules: Rules,
    max_nodes: int = 30,
    title: str = "The strongest rules",
    *,
    color: str = "lift",
    sort: bool = True,
    max_per_item: int | None = None,
    columns: int = 6,
) -> Chart:
    """Draw the strongest rules as arrows from antecedent to consequent.

    Parameters
    ----------
    rules
        The rules to select from.
    max_nodes
        The maximum number of nodes. A rule of three or more items has a node of its own.
    title
        The figure's title, to which the number of omitted rules is appended.
    color
        The measure or assigned column that colours the arrows.
    sort
        Whether to select rules by descending `color`, or else in their current order.
    max_per_item
        The maximum number of rules from one item, so that one series does not fill the figure.
    columns
        The number of nodes side by side, which sets the figure's width.

    Examples
    --------
    >>> import movierec as mr
    >>> baskets = mr.Baskets.from_transactions([["a", "b"], ["a", "b"], ["c"]])
    >>> network(mr.apriori(baskets, 0.5).rules()).get_suptitle()
    'The strongest rules (2 rules)'
    """
    frame = _select_strongest(rules, color, sort)
    graph, rule_count = _build_graph(frame, check_integer(max_nodes, "max_nodes", 2), max_per_item)
    if not graph:
        return create_placeholder(
            f"No rule fits in max_nodes={max_nodes}." if len(frame) else _EMPTY_MESSAGE
        )
    title += f" ({_describe_selection(rule_count, len(rules))})"
    return draw_network(graph, title, _format_name(color), check_integer(columns, "columns", 2))


def cohort_gap(partners: Rules, movie: str) -> Chart:
    """Draw each partner's support in the movie's cohort and in the population.

    Parameters
    ----------
    partners
        The result of `mr.also_liked`.
    movie
        The movie's name, for the title.

    Examples
    --------
    >>> import movierec as mr
    >>> partners = mr.also_liked(mr.Baskets.from_ratings(mr.load()), "Alien", n=1)
    >>> cohort_gap(partners, "Alien").axes[0].get_yticklabels()[0].get_text()
    'Aliens (1986)'
    """
    if not len(partners):
        return create_placeholder("There is no significant partner to draw.")
    names = [" + ".join(side) for side in partners.to_frame(titles=True)["consequents"]]
    supports = {
        "all baskets": partners.measure("consequent support"),
        "the cohort": partners.measure("confidence"),
    }
    figure, ax = create_axes(
        f"What goes with {movie[:70]}",
        height=1.5 + 0.24 * len(partners),
        xlabel="Share of baskets that contain it",
        ylabel="Partner",
    )
    draw_dumbbells(ax, pd.DataFrame(supports, names))
    ax.set_xlim(left=0)
    format_percent_axes(ax.xaxis)
    return figure
