from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from tests import oracle

lengths = st.none() | st.integers(1, 4)


@given(oracle.transactions, st.integers(1, 4), lengths)
def test_closed_and_maximal_follow_their_definitions(rows, min_count, max_len):
    counts = oracle.mine_itemsets(rows, min_count)
    mined = oracle.mine_itemsets(rows, min_count, max_len)
    closed = {s: n for s, n in mined.items() if not any(s < t and counts[t] == n for t in counts)}
    maximal = {s: n for s, n in mined.items() if not any(s < t for t in counts)}
    mined = mr.apriori(mr.Baskets.from_transactions(rows), min_count=min_count, max_len=max_len)
    assert oracle.collect_itemsets(mined.closed()) == closed
    assert oracle.collect_itemsets(mined.maximal()) == maximal
    short = {s: n for s, n in closed.items() if len(s) == 1}
    assert oracle.collect_itemsets(mined.filter(max_len=1).closed()) == short

    confidences = oracle.collect_rules(mined.maximal().rules(0, 1), "confidence")
    assert confidences == {
        (left, right): n / counts[left]
        for (left, right), n in oracle.mine_rules(counts, 0, 1).items()
        if left | right in maximal
    }


@given(oracle.transactions, oracle.fractions, st.integers(1, 3))
def test_non_redundant_matches_its_definition(rows, confidence, step):
    counts = oracle.mine_itemsets(rows, 2)
    mined = mr.apriori(mr.Baskets.from_transactions(rows), min_count=2)
    rules = mined.rules(float(confidence), 2).take(slice(None, None, step))  # leaves gaps
    actual = oracle.collect_rules(rules)
    confidences = {rule: Fraction(n, counts[rule[0]]) for rule, n in actual.items()}
    assert oracle.collect_rules(rules.non_redundant()) == {
        (left, right): n
        for (left, right), n in actual.items()
        if not any(
            confidences.get((part, right), -1) >= confidences[left, right]
            for part in oracle.list_subsets(left)
            if part != left
        )
    }


@given(oracle.transactions, st.integers(1, 60), st.integers(1, 3), st.none() | st.integers(3, 4))
def test_top_itemsets_are_the_most_frequent_and_then_the_shortest(rows, k, min_len, max_len):
    counts = {s: n for s, n in oracle.mine_itemsets(rows, 1, max_len).items() if len(s) >= min_len}
    top = mr.top_itemsets(mr.Baskets.from_transactions(rows), k, min_len, max_len)
    actual = oracle.collect_itemsets(top)
    assert actual.items() <= counts.items()
    assert [(-n, len(s)) for s, n in actual.items()] == sorted(
        (-n, len(s)) for s, n in counts.items()
    )[:k]
    counts = oracle.mine_itemsets(rows, 1)
    closed = {s for s, n in actual.items() if not any(s < t and counts[t] == n for t in counts)}
    assert set(oracle.collect_itemsets(top.closed())) == closed


def test_top_itemsets_succeeds_where_apriori_exceeds_the_limit():
    baskets = mr.Baskets.from_transactions([range(40), range(50)])
    with pytest.raises(mr.TooManyPatterns):
        mr.apriori(baskets, min_support=1)
    assert mr.top_itemsets(baskets, 100).lengths.tolist() == [1] * 40 + [2] * 60
    with pytest.raises(mr.TooManyPatterns, match="Lower k or min_len"):
        mr.top_itemsets(baskets, 5, min_len=20)


def test_redundancy_does_not_visit_the_subsets_of_a_long_antecedent():
    closed = mr.apriori(mr.Baskets.from_transactions([range(60)] * 3), kind="closed")
    rules = closed.rules(max_consequents=1)
    assert len(rules.non_redundant()) == len(rules) == 60


def test_max_len_does_not_add_closed_or_maximal_itemsets(sample):
    baskets = mr.Baskets.from_ratings(sample)
    full, truncated = mr.apriori(baskets, 0.06), mr.apriori(baskets, 0.06, max_len=2)
    assert oracle.collect_itemsets(truncated.maximal()) == oracle.collect_itemsets(
        full.maximal().filter(max_len=2)
    )


def test_top_itemsets_pair_no_item_with_its_category():
    rows = [["milk"]] * 5 + [["milk", "rye"]] * 2
    baskets = mr.Baskets.from_transactions(rows).with_categories({"milk": "dairy"})
    assert oracle.collect_itemsets(mr.top_itemsets(baskets, 5, min_len=2)) == {
        frozenset(["milk", "rye"]): 2,
        frozenset(["category=dairy", "rye"]): 2,
    }
