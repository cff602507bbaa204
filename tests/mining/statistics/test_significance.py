from collections import Counter
from math import floor, log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import movierec as mr
from movierec.mining.statistics.significance import MIN_EXACT_P_VALUE, compute_p_values
from tests import oracle


@pytest.fixture(scope="module")
def likes(sample):
    return mr.Baskets.from_ratings(sample)


def compute_null_distribution(margins):
    """The distribution of a sum of hypergeometrics, each given as (baskets, left, right)."""
    probabilities = np.ones(1)
    for n, a, c in margins:
        probabilities = np.convolve(
            probabilities, stats.hypergeom.pmf(np.arange(min(a, c) + 1), n, a, c)
        )
    return probabilities


def compute_margins_by_size(rows, left, right):
    strata = {}
    for row in map(set, rows):
        strata.setdefault(floor(4 * log2(len(row) or 0.5)), []).append(row)
    return [
        (len(group), sum(left <= row for row in group), sum(right <= row for row in group))
        for group in strata.values()
    ]


@pytest.mark.usefixtures("each_counter")
@given(oracle.transactions)
def test_both_tests_match_scipy(rows):
    counts = oracle.mine_itemsets(rows, 1)
    rules = mr.apriori(mr.Baskets.from_transactions(rows), min_count=1, max_len=4).rules(0)
    rules = rules.take(slice(None, None, 1 + len(rules) // 3))
    fisher = oracle.collect_rules(rules.significant(1, "fisher"), "p_value")
    by_size = rules.significant(1)
    lifts = oracle.collect_rules(by_size, "adjusted_lift")
    assert len(fisher) == len(by_size) == len(rules)
    for (left, right), p in oracle.collect_rules(by_size, "p_value").items():
        both, a, c = counts[left | right], counts[left], counts[right]
        table = [[both, a - both], [c - both, len(rows) - a - c + both]]
        assert fisher[left, right] == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
        margins = compute_margins_by_size(rows, left, right)
        assert p == pytest.approx(compute_null_distribution(margins)[both:].sum())
        assert lifts[left, right] == pytest.approx(both / sum(a * c / n for n, a, c in margins))


@pytest.mark.parametrize("n_strata", [1, 12])
def test_far_tails_are_exact_and_then_bounded_from_above(n_strata):
    sizes = np.random.default_rng(0).integers(300, 900, n_strata)
    table = np.random.default_rng(1).integers(0, sizes, (2, n_strata)).astype(np.int32)
    exact = np.cumsum(compute_null_distribution(zip(sizes, *table, strict=True))[::-1])[::-1]
    counts = np.arange(len(exact))
    actual = compute_p_values(counts, counts * 0, counts * 0 + 1, table, sizes, MIN_EXACT_P_VALUE)
    near = exact > MIN_EXACT_P_VALUE
    assert not near.all()
    np.testing.assert_allclose(actual[near], exact[near], rtol=1e-6)
    assert np.all((exact[~near] * 0.999 <= actual[~near]) & (actual[~near] <= MIN_EXACT_P_VALUE))


def test_margins_whose_products_pass_32_bits():
    table, counts = np.array([[400_000], [300_000]], np.int32), np.array([120_000, 121_000])
    actual = compute_p_values(counts, [0, 0], [1, 1], table, np.array([10**6]), MIN_EXACT_P_VALUE)
    np.testing.assert_allclose(actual, stats.hypergeom.sf(counts - 1, 10**6, *table), rtol=1e-6)


def test_corrections_include_filtered_rules(likes):
    itemsets = mr.apriori(likes, 0.1, max_len=2)
    items = len(itemsets.filter(max_len=1))
    rules = itemsets.rules(0.6).filter(min_lift=1.5)
    assert rules.hypotheses == {2: items * (items - 1)}
    fdr, holm = (
        rules.significant(1, correction=name).sort("p_value", True) for name in ("fdr", "holm")
    )
    everything = np.append(fdr.measure("p_value"), np.ones(rules.hypotheses[2] - len(rules)))
    expected = stats.false_discovery_control(everything)[: len(rules)]
    np.testing.assert_allclose(fdr.measure("p_corrected"), expected)
    first_failure = next(i for i, p in enumerate(everything) if p > 0.05 / (len(everything) - i))
    assert np.sum(holm.measure("p_corrected") <= 0.05) == first_failure > 0
    assert len(rules.significant()) == np.sum(expected <= 0.05)


@given(oracle.transactions, st.none() | st.integers(2, 4), st.none() | st.integers(1, 2))
def test_hypotheses_cover_every_rule_between_frequent_sides(rows, max_len, max_consequents):
    frequent = oracle.mine_itemsets(rows, 3, max_len)
    possible = sum(
        not a & c and len(a | c) <= (max_len or 8) and len(c) <= (max_consequents or 8)
        for a in frequent
        for c in frequent
    )
    mined = mr.apriori(mr.Baskets.from_transactions(rows), min_count=3, max_len=max_len)
    hypothesis_count = sum(mined.rules(1, max_consequents).hypotheses.values())
    assert hypothesis_count == possible if max_consequents == 1 else hypothesis_count >= possible


def test_each_length_gets_its_part_of_the_error_rate(likes):
    pairs, longer = (mr.apriori(likes, 0.1, n).rules(0.6).significant(1) for n in (2, 4))
    expected = np.minimum(1, 3 * pairs.measure("p_corrected"))
    np.testing.assert_allclose(longer.filter(max_len=2).measure("p_corrected"), expected)


def test_a_shuffle_keeps_sizes_and_popularity_and_is_uniform():
    baskets = mr.Baskets.from_transactions([[0, 1], [0, 2], [1]])
    seen = Counter(
        str([sorted(row) for row in mr.shuffled(baskets, seed, rounds=20).to_lists()])
        for seed in range(300)
    )
    assert set(seen) == {
        "[[0, 1], [0, 2], [1]]",
        "[[0, 2], [0, 1], [1]]",
        "[[0, 1], [1, 2], [0]]",
        "[[1, 2], [0, 1], [0]]",
        "[[0, 1], [0, 1], [2]]",
    }
    assert stats.chisquare(list(seen.values())).pvalue > 0.01


@pytest.mark.parametrize("data", ["sample", "ml-1m"])
def test_only_fishers_test_is_confounded_by_basket_size(data, request):
    source = data if data == "sample" else request.getfixturevalue("shared_data") / data
    real = mr.Baskets.from_ratings(mr.load(source))
    real, fake = (mr.apriori(b, 0.05, max_len=2).rules(0) for b in (real, mr.shuffled(real)))
    assert len(fake.significant()) < 0.01 * len(real.significant())
    assert len(fake.significant(test="fisher")) > 0.2 * len(real.significant(test="fisher"))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"test": "chi2"}, "one of time, size, fisher"), ({"correction": "bh"}, "'fdr' or 'holm'")],
)
def test_invalid_choice_raises_input_error(likes, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.apriori(likes, 0.2).rules(0.5).significant(**options)
