from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from tests import oracle


@pytest.mark.usefixtures("each_counter")
@given(
    rows=oracle.transactions,
    left=st.sets(st.integers(0, 3), max_size=2),
    right=st.sets(st.integers(4, 7), max_size=2),
    min_count=st.integers(1, 3),
    max_len=st.none() | st.integers(1, 4),
    confidence=oracle.fractions,
    lift=st.sampled_from([0, 1, Fraction(4, 3), 2]),
)
def test_constrained_rules_are_the_filtered_ones(
    rows, left, right, min_count, max_len, confidence, lift
):
    rows = [*rows, range(8)]
    counts = oracle.mine_itemsets(rows, min_count, max_len)
    expected = {
        (a, c): n * len(rows) / (counts[a] * counts[c])
        for (a, c), n in oracle.mine_rules(counts, confidence, len(right) or 1).items()
        if left <= a and c == (right or c) and n * len(rows) >= lift * counts[a] * counts[c]
    }
    rules = mr.mine_rules(
        mr.Baskets.from_transactions(rows),
        min_count=min_count,
        min_confidence=float(confidence),
        max_len=max_len,
        antecedent=left,
        consequent=right,
        min_lift=float(lift),
    )
    assert oracle.collect_rules(rules, "lift") == expected
    assert all(rules.hypotheses[length] >= n for length, n in Counter(rules.lengths).items())


@pytest.mark.parametrize(
    ("constraint", "rules"),
    [({"antecedent": "a"}, 1), ({"consequent": "a"}, 1), ({"min_lift": 2}, 2)],
)
def test_a_constraint_avoids_the_explosion(constraint, rules):
    baskets = mr.Baskets.from_transactions([range(60)] * 7 + [["a", "b"]] * 3)
    with pytest.raises(mr.TooManyPatterns):
        mr.apriori(baskets, 0.3)
    assert len(mr.mine_rules(baskets, 0.3, **constraint)) == rules


def test_limit_and_overlapping_sides_raise_errors():
    baskets = mr.Baskets.from_transactions([range(6)])
    with pytest.raises(mr.TooManyPatterns, match="meet these constraints"):
        mr.mine_rules(baskets, max_patterns=100)
    with pytest.raises(mr.InputError, match="both"):
        mr.mine_rules(baskets, antecedent=[1, 2], consequent=2)
