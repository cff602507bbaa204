import pandas as pd
import pytest

import movierec as mr
from movierec.study.holdout import held_out_comparison


def get_labels(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_bars_carry_the_counts_and_an_explosion_has_none():
    table = pd.DataFrame({"x": [1, 1, 3, 1, 1, 2, 2], "$a_$": [10, *[None] * 6]}, dtype="Int64")
    figure = mr.plots.cures.before_and_after(table)
    assert get_labels(figure) == [*"1131122", "10", *[""] * 6]
    assert figure.to_png()  # a title between dollar signs is no formula


@pytest.mark.parametrize("rows", [[], [["a"]], [["a", "b"]] * 4])
def test_tiny_data_gives_figures(rows):
    baskets = mr.Baskets.from_transactions(rows)
    tests = pd.DataFrame({"real": [2, 0, 0], "shuffled": [2, 0, 0]})
    assert get_labels(mr.plots.cures.shuffle(tests))[1:3] == ["0", "0"]
    assert mr.plots.cures.held_out(held_out_comparison(baskets)).to_png()
