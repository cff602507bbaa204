import math
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from movierec.mining.sweep import rule_counts
from tests import oracle


@pytest.fixture(scope="module")
def baskets(sample):
    return mr.Baskets.from_ratings(sample)


@pytest.fixture(params=["groups", "pairs"], scope="class")
def each_pair_path(request):
    """Forces one way of counting pairs, in calls so small that every cut is exercised."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rule_counts, "WORDS_PER_CALL", 8)
        if request.param == "pairs":
            patch.setattr(rule_counts, "MAX_BITSET_WORDS", -1)
        yield


def compute_expected_row(rows, movie, support, confidence, max_len, limit=math.inf):
    cohort = [set(row) for row in rows if movie in row]
    itemsets = oracle.mine_itemsets(cohort, math.ceil(support * len(cohort)), max_len)
    rules = oracle.mine_rules(itemsets, confidence)
    shared = len(set.intersection(*cohort)) if cohort else 0
    if max(len(itemsets), len(rules)) > limit:
        return [len(cohort), None, shared, None, True]
    return [len(cohort), len(rules), shared, sum(movie in a | b for a, b in rules), False]


def get_rows(swept):
    table = swept[["baskets", "rules", "shared", "target_rules", "too_many"]]
    return table.to_numpy(object, na_value=None).tolist()


supports = st.lists(oracle.fractions, min_size=1, max_size=4, unique=True)
confidences = st.sampled_from([0, 1]) | oracle.fractions


@given(oracle.transactions, supports, confidences)
def test_pairs_match_the_oracle_whatever_the_limit(each_pair_path, rows, supports, confidence):
    swept = mr.sweep(
        mr.Baskets.from_transactions(rows), range(9), supports, confidence, max_patterns=1
    )
    assert get_rows(swept) == [
        compute_expected_row(rows, m, s, confidence, 2) for m in range(9) for s in supports
    ]


@given(
    oracle.transactions,
    supports,
    confidences,
    st.sampled_from([1, 3, 4, None]),
    st.sampled_from([5, 30, 200, 10**6]),
)
def test_other_lengths_match_the_oracle_up_to_the_limit(rows, supports, confidence, length, limit):
    baskets = mr.Baskets.from_transactions(rows)
    swept = mr.sweep(baskets, [0, 3], supports, confidence, length, max_patterns=limit)
    for row, (movie, support) in zip(get_rows(swept), product((0, 3), supports), strict=True):
        # Beyond length 3 a count may be missing, but only where listing would pass the limit too.
        allowed = limit if row[-1] and length in (4, None) else math.inf
        assert row == compute_expected_row(rows, movie, support, confidence, length, allowed)


@pytest.mark.parametrize("length", [3, 4, 5, None])
@pytest.mark.parametrize("confidence", [1, 0.8, 0.5, 0])
@pytest.mark.parametrize("n_baskets", [12, 700])
def test_longer_rules_match_mining_where_items_come_in_groups(n_baskets, confidence, length):
    random = np.random.default_rng(n_baskets)
    flags = (random.random((n_baskets, 8)) < np.linspace(0.3, 1, 8))[:, random.integers(8, size=13)]
    flags[:, 1] &= flags[:, 2]
    baskets = mr.Baskets.from_matrix(flags)
    for row in mr.sweep(baskets, [0, 1, 5], [0.1, 0.4], confidence, length).itertuples():
        itemsets = mr.apriori(baskets.containing(row.movie_id), row.min_support, length)
        assert row.rules == itemsets.count_rules(confidence)
        assert row.target_rules == itemsets.filter(containing=row.movie_id).count_rules(confidence)


def test_exploding_cohorts_have_counts_at_length_three(baskets):
    heavy = mr.Baskets.from_transactions([range(3000)])
    assert mr.sweep(heavy, 0, 0.3, max_len=3).at[0, "rules"] == (
        2 * math.comb(3000, 2) + 6 * math.comb(3000, 3)
    )
    swept = mr.sweep(baskets, range(1, 41), max_len=3, max_patterns=1)
    assert not swept["too_many"].any()
    assert swept["rules"].max() > 10**8


@given(oracle.transactions, supports, st.sampled_from([2, 6, 10**6]))
def test_closed_itemset_counts_up_to_max_patterns(rows, supports, limit):
    baskets = mr.Baskets.from_transactions(rows)
    swept = mr.sweep(baskets, 0, supports, closed=True, max_patterns=limit)
    cohort = [row for row in rows if 0 in row]
    min_counts = [math.ceil(support * len(cohort)) for support in supports]
    sizes = [len(oracle.mine_condensed(cohort, count, "closed")) for count in min_counts]
    assert swept["closed"].tolist() == [size if size <= limit else pd.NA for size in sizes]


@pytest.mark.parametrize("confidence", [Fraction(1), Fraction(99, 100), Fraction(1, 2)])
def test_cohorts_of_many_words_match_the_oracle(each_pair_path, confidence):
    flags = np.random.default_rng(0).random((400, 12)) < np.linspace(0.02, 0.95, 12)
    flags[:, 1] = flags[:, 2] & flags[:, 8]
    flags[:, 3] = flags[:, 4] = flags[:, 5]
    flags[-1, 3], flags[-1, 6:] = not flags[-1, 3], True  # twins but for the last word
    rows = [np.flatnonzero(row).tolist() for row in flags]
    fractions = [Fraction(1, 200), Fraction(3, 10)]
    swept = mr.sweep(mr.Baskets.from_matrix(flags), None, fractions, confidence)
    assert get_rows(swept) == [
        compute_expected_row(rows, m, s, confidence, 2) for m in range(12) for s in fractions
    ]


@pytest.mark.parametrize(("confidence", "max_len"), [(1.0, 2), (0.7, 2), (0.9, 3)])
def test_the_sample_matches_efficient_apriori(baskets, confidence, max_len):
    peer = pytest.importorskip("efficient_apriori")
    swept = mr.sweep(baskets, [1, 2, 6], [0.375, 0.5], confidence, max_len)
    for row in swept.itertuples():
        cohort = baskets.containing(row.movie_id).to_lists()
        _, rules = peer.apriori(cohort, row.min_support, confidence, max_len)
        assert row.rules == len(rules)
        assert row.target_rules == sum(row.movie_id in rule.lhs + rule.rhs for rule in rules)
    assert swept["rules"].sum() > 0


@pytest.mark.parametrize("confidence", [1.0, 0.6])
def test_the_sample_matches_mining_each_cohort(baskets, confidence):
    for row in mr.sweep(baskets, range(1, 31), [0.1, 0.3], confidence).itertuples():
        if row.baskets:
            itemsets = mr.apriori(baskets.containing(row.movie_id), row.min_support, 2)
            assert row.rules == itemsets.count_rules(confidence)


def test_large_cohorts_with_and_without_rules_among_their_partners():
    flags = np.random.default_rng(1).random((6000, 8)) < 0.5
    flags[:, 2] |= flags[:, 1] & flags[:, 0]  # 1 implies 2, but only in the cohort of 0
    flags[:5000, 4] |= flags[:5000, 3]  # 3 implies 4 in the first baskets only
    baskets = mr.Baskets.from_matrix(flags)
    counts = mr.sweep(baskets, supports=0.1)["rules"].tolist()
    assert counts == [mr.apriori(baskets.containing(m), 0.1, 2).count_rules(1) for m in range(8)]
    assert (counts[0], counts[7]) == (8, 7)


def test_rule_counts_exceed_32_bits():
    heavy = mr.Baskets.from_transactions([range(100_000), range(50_000)])
    both, one = 50_000 * 49_999, 50_000 * 49_999 + 50_000**2
    assert mr.sweep(heavy, 0, [0.5, 1])["rules"].tolist() == [both + one, both]


def test_a_cohort_past_the_limit_does_not_end_the_sweep():
    heavy = mr.Baskets.from_transactions([range(3000), [0, 1, 2], [-1, -2]])
    swept = mr.sweep(heavy, [0, -1], [0.5, 1], max_len=None)
    assert swept["too_many"].tolist() == [True, False, False, False]
    assert swept["rules"].tolist() == [pd.NA, 12, 2, 2]


def test_movies_are_ids_or_titles_and_an_absent_id_has_no_baskets(baskets):
    swept = mr.sweep(baskets, ["Toy Story", np.int32(1), 10**9, 2.0], 0.3)
    assert swept["movie_id"].tolist() == [1, 10**9, 2]
    assert swept["title"].tolist() == ["Toy Story (1995)", "1000000000", "Jumanji (1995)"]
    assert get_rows(swept)[1] == [0, 0, 0, 0, False]
    assert mr.sweep(baskets, "Toy Story", 0.3).equals(swept.head(1))
    assert mr.sweep(baskets, []).dtypes.equals(swept.dtypes)


def test_full_catalogue_includes_movies_without_likes(sample, baskets):
    swept = mr.sweep(baskets, supports=0.8)
    assert swept["movie_id"].tolist() == sample.movies["movie_id"].tolist()
    assert swept["baskets"].sum() == baskets.sizes.sum()
    assert (swept["baskets"] == 0).any()


def test_items_may_be_text():
    words = mr.Baskets.from_transactions([["tea", "7"], ["tea"]])
    assert mr.sweep(words, "tea", 0.5)["rules"].tolist() == [1]
    for mistake in ("tee", 7):
        with pytest.raises(mr.InputError, match="Did you mean"):
            mr.sweep(words, mistake)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"supports": [30]}, "For 30%, write"),
        ({"supports": [0], "movies": []}, "above 0"),
        ({"supports": []}, "at least one support"),
        ({"supports": "0.3"}, "must be a number"),
        ({"min_confidence": 100}, "from 0 to 1"),
        ({"max_len": 0}, "max_len"),
        ({"movies": ["Toy Storry"]}, "Did you mean"),
        ({"movies": [1.5]}, "No movie has the id"),
        ({"movies": pd.DataFrame({"movie_id": [1]})}, "one column"),
        ({"baskets": [[1, 2]]}, "needs Baskets"),
    ],
)
def test_invalid_argument_raises_input_error(baskets, arguments, message):
    with pytest.raises(mr.InputError, match=message):
        mr.sweep(**{"baskets": baskets, "movies": [1]} | arguments)


@pytest.mark.parametrize("confidence", [1, 0.6, 0])
def test_pair_sweep_omits_rules_between_an_item_and_its_category(confidence):
    mask = np.random.default_rng(0).random((20, 6)) < 0.4
    baskets = mr.Baskets.from_matrix(mask).with_categories({0: "a", 1: "a", 2: "b", 3: "b", 4: "c"})
    for row in mr.sweep(baskets, None, [0.1, 0.5], confidence).itertuples():
        rules = mr.apriori(baskets.containing(row.movie_id), row.min_support, 2).rules(confidence)
        assert row.rules == len(rules)
        assert row.target_rules == len(rules.filter(containing=row.movie_id))
    assert get_rows(mr.sweep(baskets, 99, 0.5, confidence)) == [[0, 0, 0, 0, False]]
