import pytest

import movierec as mr
from movierec.mining import explosions
from movierec.plots import sweep as plots


@pytest.fixture(scope="module")
def baskets():
    return mr.Baskets.from_transactions([["$5_$", "b"]] * 4 + [["c"], range(30)])


def test_each_movie_has_a_curve_in_its_group(baskets):
    figure = plots.curves(mr.sweep(baskets, ["$5_$", "c", 0], [0.6, 0.3]))
    drawn = {
        lines.get_label(): [line.tolist() for line in lines.get_segments()]
        for lines in figure.axes[0].collections
    }
    assert drawn == {
        "none at 30%": [[[0.3, 0], [0.6, 0]]],
        "moderate at 30%": [[[0.3, 2], [0.6, 2]]],
        "excessive at 30%": [[[0.3, 870], [0.6, 870]]],
    }


def test_the_bars_count_the_groups(baskets):
    figure = plots.groups(mr.sweep(baskets, supports=0.3))
    assert [bar.get_height() for bar in figure.axes[0].patches] == [30, 2, 1]


@pytest.mark.parametrize("movies", [[], [99], [0], ["c", "b", 0]])
def test_nothing_and_too_many_can_be_drawn(baskets, movies):
    swept = mr.sweep(baskets, movies, max_len=None)
    for figure in (plots.curves(swept), plots.cohort_sizes(explosions.detect(swept))):
        assert figure.to_png(dpi=20)
        assert bool(figure.axes) == (0 in movies)


def test_a_title_with_dollars_stays_text(baskets):
    figure = plots.shrinking(explosions.shrink(baskets, "$5_$", repeats=1))
    assert figure.get_suptitle().endswith(r"\$5_\$")
    assert figure.to_png(dpi=20)
