"""The lattice of itemsets, with the outcome of each Apriori candidate."""

from itertools import batched, combinations
from string import ascii_uppercase

from matplotlib.patches import Patch

from movierec.core.errors import InputError
from movierec.mining.trace import Trace
from movierec.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    Chart,
    create_axes,
    create_placeholder,
    format_label,
)

MAX_ITEMS = 6  # the 127 subsets of seven items would be illegible
# The fill, the border and the text of a node.
_NODE_COLORS = {
    "kept": (BLUE, BLUE, "white"),
    "infrequent": ("white", BLUE, TEXT_COLOR),
    "pruned": (ORANGE, ORANGE, TEXT_COLOR),
    "never joined": ("#f3f6f8", "#e8ebee", "#66727c"),
}


def lattice(trace: Trace) -> Chart:
    """Draw every subset of up to six items with its count, coloured by outcome.

    Items are lettered in the order of the trace. A thick edge leads from an infrequent subset to
    the candidate that it pruned.

    Parameters
    ----------
    trace
        The result of `mr.trace`.

    Examples
    --------
    >>> import movierec as mr
    >>> figure = lattice(mr.trace(mr.Baskets.from_transactions([["x", "y"], ["x"]]), 1))
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['A 2', 'B 1', 'AB']
    """
    item_count = len(trace.items)
    if not item_count:
        return create_placeholder("All baskets are empty.")
    if item_count > MAX_ITEMS:
        raise InputError(f"trace must have at most {MAX_ITEMS} items, got {item_count}.")
    levels = [list(combinations(range(item_count), size)) for size in range(1, item_count + 1)]
    positions = {
        itemset: (len(itemset), (len(level) - 1) / 2 - row)
        for level in levels
        for row, itemset in enumerate(level)
    }
    candidates = {candidate.itemset: candidate for level in trace.levels for candidate in level}
    max_level_size = max(map(len, levels))
    key = [f"{ascii_uppercase[i]} = {format_label(name, 24)}" for i, name in enumerate(trace.names)]
    figure, ax = create_axes(
        f"The sets of {item_count} items; a set needs a count of {trace.min_count:,}",
        width=7,
        height=1.9 + 0.34 * max_level_size,
        xlabel=",\n".join(map(", ".join, batched(key, 3, strict=False))),
        xlim=(0.6, item_count + 0.45),
        ylim=(-max_level_size / 2, max_level_size / 2),
        yticks=[],
        frame_on=False,
    )
    for itemset, position in positions.items():
        candidate = candidates.get(itemset)
        for subset in filter(None, combinations(itemset, len(itemset) - 1)):
            pruned = candidate is not None and candidate.pruned_by == subset
            colour, width = (ORANGE, 2.5) if pruned else (GREY, 0.4)
            ax.plot(
                *zip(positions[subset], position, strict=True),
                c=colour,
                lw=width,
                zorder=1 + pruned,
            )
        fill, border, text_color = _NODE_COLORS[candidate.outcome if candidate else "never joined"]
        count = f" {candidate.baskets:,}" if candidate and candidate.baskets is not None else ""
        label = "".join(ascii_uppercase[item] for item in itemset) + count
        box = {"boxstyle": "round,pad=0.3", "facecolor": fill, "edgecolor": border}
        ax.text(*position, label, color=text_color, ha="center", va="center", bbox=box)
    ax.set_xticks(range(1, item_count + 1), [f"level {size}" for size in range(1, item_count + 1)])
    ax.grid(False)
    handles = [
        Patch(fc=fill, ec=border, label=name) for name, (fill, border, _) in _NODE_COLORS.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    return figure
