import pandas as pd
import pytest

import movierec as mr
from movierec.mining import explosions


@pytest.fixture(scope="module")
def planted_sweep():
    """Movie 0 has 100 fans who agree on one other movie, 2 has none, and 3 has one heavy rater."""
    rows = [[0, 1, 1000 + fan] for fan in range(60)] + [[0, 1000 + fan] for fan in range(60, 100)]
    rows += [[3, *range(100, 139)], [4], [4], [5, 6, *range(200, 230)], [5, 6], [5, 6], [5, 6]]
    return mr.sweep(mr.Baskets.from_transactions(rows), [0, 2, 3, 4, 5], [0.1, 0.3, 0.8])


def test_the_limit_and_the_curve_are_separate_tests(planted_sweep):
    detected = explosions.detect(planted_sweep)
    assert detected["rules"].tolist() == [1, 0, 40 * 39, 0, 2]
    assert detected["group"].tolist() == ["moderate", "none", "excessive", "none", "moderate"]
    assert detected["over_limit"].tolist() == [False, False, True, False, False]
    assert detected["departs"].tolist() == [False, False, True, False, True]
    assert detected["excess"].tolist() == [0.1, 0, 156, 0, (30 * 31 + 2) / 10]


def test_excessive_means_over_the_limit(planted_sweep):
    over = [
        explosions.detect(planted_sweep, limit=limit)["over_limit"].sum() for limit in (1559, 1560)
    ]
    assert over == [1, 0]


def test_explanations_give_the_size_and_the_shared_movies(planted_sweep):
    assert explosions.detect(planted_sweep, 0.1)["explanation"].tolist() == [
        "10 of its 100 baskets make a pair frequent. They share no other movie, and every rule "
        "contains the movie itself.",
        "No basket contains it.",
        "One basket, of 40 movies: each implies every other.",
        "No rule holds in 1 or more of its 2 baskets.",
        "Any one of its 4 baskets makes all its pairs frequent, and every frequent movie implies "
        "the 2 that all share.",
    ]


def test_many_tiny_cohorts_do_not_become_the_norm():
    baskets = mr.Baskets.from_transactions([[0, 1]] * 100 + [range(2, 42)])
    assert explosions.detect(mr.sweep(baskets))["departs"].tolist() == [False] * 2 + [True] * 40


def test_too_many_to_count_is_an_explosion():
    baskets = mr.Baskets.from_transactions([[0, 1]] * 5 + [range(2, 42)])
    detected = explosions.detect(mr.sweep(baskets, [0, 2], max_len=None))
    assert detected["rules"].tolist() == [2, pd.NA]
    assert detected["over_limit"].tolist() == detected["departs"].tolist() == [False, True]


def test_groups_and_the_highest_support_leave_out_movies_without_baskets(planted_sweep):
    assert explosions.group_counts(planted_sweep).to_numpy().tolist() == [
        [0.1, 1, 1, 2],
        [0.3, 1, 2, 1],
        [0.8, 2, 1, 1],
    ]
    assert [explosions.highest_support(planted_sweep, s) for s in (0.5, 0.75, 1)] == [
        0.8,
        0.3,
        None,
    ]


def test_empty_sweep_gives_empty_results(planted_sweep):
    for empty in (planted_sweep.head(0), planted_sweep[planted_sweep["baskets"] == 0]):
        assert not explosions.detect(empty)["departs"].any()
        assert explosions.highest_support(empty) is None


def test_shrinking_a_large_cohort_makes_it_explode(sample):
    baskets = mr.Baskets.from_ratings(sample)
    shrunk = explosions.shrink(baskets, "Toy Story", [3, 10**6], repeats=5)
    cohort = baskets.containing("Toy Story")
    assert shrunk["baskets"].tolist() == [len(cohort)] + [3] * 5
    assert shrunk["rules"][0] == mr.apriori(cohort, 0.3, 2).count_rules(1) < 500
    assert shrunk["rules"][1] == mr.apriori(cohort.sample(3, 0), 0.3, 2).count_rules(1)
    assert shrunk["rules"][1:].median() > 500
    assert shrunk["rules"][1:].nunique() == 5


def test_invalid_argument_raises_input_error(planted_sweep):
    with pytest.raises(mr.InputError, match=r"0\.1, 0\.3, 0\.8"):
        explosions.detect(planted_sweep, 0.25)
    with pytest.raises(mr.InputError, match="table that sweep returns"):
        explosions.detect(planted_sweep[["rules"]])
    with pytest.raises(mr.InputError, match="No basket contains 7"):
        explosions.shrink(mr.Baskets.from_transactions([[1]]), 7)
