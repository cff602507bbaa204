from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import movierec as mr
from tests import oracle

BASKETS = "abc ab abcd ac bcd a bd cd abd abc d bc acde ce ace"


def test_measures_equal_those_of_arules():
    """The file holds `interestMeasure` and `confint(rules, "oddsRatio")` for these baskets, from
    `apriori` at support 0.13, confidence 0 and minlen 1, less the rules with no antecedent."""
    expected = pd.read_csv(Path(__file__).with_name("arules-1.7.14.csv"))
    names = list(expected)[2:]
    baskets = mr.Baskets.from_transactions(map(list, BASKETS.split()))
    rules = mr.apriori(baskets, 0.13).rules(0, max_consequents=1)
    actual = rules.assign(**{name: rules.measure(name) for name in names}).to_frame()
    for side in "antecedents", "consequents":
        actual[side] = actual[side].map(" ".join)
    both = actual.merge(expected, on=["antecedents", "consequents"])
    assert len(both) == len(actual) == len(expected) > 30
    for name in names:
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"], atol=1e-9, err_msg=name)


@given(oracle.transactions, oracle.fractions)
def test_improvement_counts_every_shorter_rule_whatever_was_dropped(rows, confidence):
    counts = oracle.mine_itemsets(rows, 1, 5) | {frozenset(): len(rows)}
    mined = mr.apriori(mr.Baskets.from_transactions(rows), min_count=2, max_len=5)
    rules = mined.rules(float(confidence), 2)[::3]
    expected = []
    for rule in rules:
        left, right = frozenset(rule.antecedents), frozenset(rule.consequents)
        parts = {frozenset(), *oracle.list_subsets(left)} - {left}
        expected.append(rule.confidence - max(counts[p | right] / counts[p] for p in parts))
    assert rules.measure("improvement").tolist() == pytest.approx(expected)
