"""Figures that compare miners."""

import pandas as pd

from movierec.plots.style import (
    Chart,
    create_axes,
    draw_bars,
    highlight_row,
)


def timings(results: pd.DataFrame) -> Chart:
    """Draw running times as bars, with the first highlighted.

    Parameters
    ----------
    results
        A table with the columns `miner` and `seconds`.

    Examples
    --------
    >>> timings(pd.DataFrame({"miner": ["movierec"], "seconds": [0.5]})).axes[0].texts[0].get_text()
    '0.500 s'
    """
    figure, ax = create_axes(
        "Time to find all itemsets and rules",
        height=1.2 + 0.35 * len(results),
        xlabel="Seconds (shorter is better)",
        ylabel="Miner",
    )
    draw_bars(ax, results.set_index("miner")["seconds"], [highlight_row(len(results))], "{:.3f} s")
    return figure
