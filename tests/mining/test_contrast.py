import math
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom

import movierec as mr
from movierec.mining.contrast import StratumCounts, estimate_log_odds_ratio

BY = ["confidence", "odds_ratio"]
build_baskets = mr.Baskets.from_transactions


def draw_baskets(n, mean_size, seed, items=40):
    """Baskets whose items depend on nothing but their size."""
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(np.log(mean_size), 0.5, n).astype(int).clip(1, items - 5)
    orders = np.argsort(0.7 * np.log(np.arange(1, items + 1)) - rng.gumbel(size=(n, items)))
    return [set(order[:size].tolist()) for order, size in zip(orders, sizes, strict=True)]


def compute_exact_test(groups, left, right, stratum_of):
    """The doubled tail of the sum of each stratum's hypergeometric, and its direction."""
    tables = defaultdict(lambda: np.zeros((2, 2), int))
    for side, rows in enumerate(groups):
        for row in filter(left.issubset, rows):
            tables[stratum_of(len(row))][side, int(right in row)] += 1
    probabilities, seen = np.ones(1), sum(table[0, 1] for table in tables.values())
    for t in tables.values():
        outcomes = np.arange(t[0].sum() + 1)
        probabilities = np.convolve(
            probabilities, hypergeom.pmf(outcomes, t.sum(), t[:, 1].sum(), t[0].sum())
        )
    excess = seen - probabilities @ np.arange(len(probabilities))
    tail = probabilities[seen:] if excess > 0 else probabilities[: seen + 1]
    return (min(1, 2 * tail.sum()), excess) if abs(excess) > 1e-9 else (1, 0)


@pytest.mark.parametrize(
    ("test", "stratum_of"),
    [("fisher", lambda size: 0), ("size", lambda size: math.floor(4 * math.log2(size) + 1e-9))],
)
def test_rules_measures_and_p_values_equal_brute_force(test, stratum_of):
    first = [{f"i{item}" for item in row} for row in draw_baskets(60, 3, 1, 10)]
    second = [{f"i{10 - item}" for item in row} for row in draw_baskets(90, 4, 2, 10)]
    table = mr.contrast(build_baskets(first), build_baskets(second), 0.15, alpha=1, test=test)

    def count_baskets(rows, items):
        return sum(set(items) <= row for row in rows)

    items = sorted(set().union(*first, *second))
    expected = {
        (tuple(item for item in itemset if item != right), (right,))
        for itemset in [*combinations(items, 2), *combinations(items, 3)]
        if any(count_baskets(rows, itemset) >= 0.15 * len(rows) for rows in (first, second))
        for right in itemset
    }
    assert len(table) == len(expected) > 20
    assert set(zip(table.antecedents, table.consequents, strict=True)) == expected
    exact_count = 0
    for rule in table.itertuples():
        both = count_baskets(second, rule.antecedents + rule.consequents)
        left = count_baskets(second, rule.antecedents)
        assert rule.count_b == both
        assert rule.confidence_b == pytest.approx(both / left if left else np.nan, nan_ok=True)
        p_value, excess = compute_exact_test(
            (first, second), set(rule.antecedents), *rule.consequents, stratum_of
        )
        if test == "fisher":
            assert rule.p_value == pytest.approx(p_value, rel=1e-6)
        else:  # the larger of this and the p-value of compare_rates
            assert rule.p_value >= p_value * (1 - 1e-6)
            exact_count += rule.p_value < 1 and rule.p_value == pytest.approx(p_value)
        assert p_value == 1 or rule.stronger_in == ("a" if excess > 0 else "b")
        if test == "fisher" and excess:
            assert rule.difference == pytest.approx(rule.confidence_a - rule.confidence_b)
    assert test == "fisher" or exact_count > 5


def test_the_common_odds_ratio_is_that_of_berkeleys_admissions():
    """R's mantelhaen.test(UCBAdmissions) gives 0.9047, with the interval 0.7719 to 1.0603."""
    both, men = [512, 353, 120, 138, 53, 22], [825, 560, 325, 417, 191, 373]
    admitted, everyone = [601, 370, 322, 269, 147, 46], [933, 585, 918, 792, 584, 714]
    estimate, variance = estimate_log_odds_ratio(
        StratumCounts(*np.array([[both], [men], [admitted], [everyone]]))
    )
    table = np.exp(estimate + np.array([-1.96, 0, 1.96]) * np.sqrt(variance))
    assert table == pytest.approx([0.7719, 0.9047, 1.0603], abs=1e-4)


@pytest.mark.parametrize("by", BY)
def test_larger_baskets_are_no_difference(by):
    small, large = (
        build_baskets(draw_baskets(10_000, 5, 3)),
        build_baskets(draw_baskets(10_000, 12, 4)),
    )
    assert mr.contrast(small, large, max_len=2, by=by).empty
    assert len(mr.contrast(small, large, max_len=2, by=by, test="fisher"))


@pytest.mark.parametrize("by", BY)
def test_a_planted_rule_is_found_in_its_group(by):
    def build_group(seed, tied):
        rng, rows = np.random.default_rng(seed), draw_baskets(1500, 8, seed)
        for row in rows:
            has_x = rng.random() < 0.3
            row |= {"x"} if has_x else set()
            row |= {"y"} if (has_x if rng.random() < tied else rng.random() < 0.3) else set()
        return build_baskets(rows)

    table = mr.contrast(
        build_group(5, 0), build_group(6, 0.7), max_len=2, names=("old", "new"), by=by
    )
    assert sorted(table["rule"]) == ["x → y", "y → x"]
    assert (table["stronger_in"] == "new").all()
    assert (table["confidence_new"] > table["confidence_old"] + 0.4).all()


def test_odds_ratios_ignore_an_item_that_is_only_more_popular():
    def build_group(seed, fraction):
        flags = np.random.default_rng(seed).random((3000, 20)) < [fraction, *[0.3] * 19]
        return mr.Baskets.from_matrix(flags)

    groups = build_group(0, 0.5), build_group(1, 0.25)
    assert mr.contrast(*groups, max_len=2)["consequents"][0] == (0,)
    assert mr.contrast(*groups, max_len=2, by="odds_ratio").empty


def test_groups_without_rules_give_no_rows():
    singles, pairs = build_baskets([["a"], ["b"]]), build_baskets([["a", "b"]])
    for groups in (singles, singles), (singles, pairs), (pairs, singles):
        assert mr.contrast(*groups).empty


@pytest.mark.parametrize("by", BY)
@pytest.mark.parametrize("common_count", [0, 1, 2])
def test_groups_with_few_common_items_give_a_table(by, common_count):
    common = ["tea", "jam"][:common_count]
    first = build_baskets([["a", "b", *common], ["a", "c"]] * 30)
    second = build_baskets([["x", "y", *common], ["x"]] * 30)
    assert len(mr.contrast(first, second, by=by, alpha=1)) > 4
    assert "rule" in mr.contrast(first, second, by=by)


def test_groups_of_different_movies_give_a_table(sample):
    is_old = sample.ratings["timestamp"].dt.year < 1997
    is_recent = sample.ratings["movie_id"] > 50_000
    groups = [
        mr.Baskets.from_ratings(sample.with_ratings(sample.ratings[mask]))
        for mask in (is_old, is_recent)
    ]
    assert len(mr.contrast(*groups, 0.15, max_len=2, alpha=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "lift"}, "by must be 'confidence' or 'odds_ratio'"),
        ({"names": ("a", "a")}, "two different names"),
        ({"baskets_b": build_baskets([[]])}, "group 'b' has no basket"),
        ({"baskets_b": [["a"]]}, "needs Baskets"),
    ],
)
def test_invalid_argument_raises_input_error(options, message):
    some = build_baskets([["a", "b"]])
    with pytest.raises(mr.InputError, match=message):
        mr.contrast(**{"baskets_a": some, "baskets_b": some} | options)
