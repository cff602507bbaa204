from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from movierec.mining.condensed import basis
from tests import oracle

confidences = st.sampled_from([0, 1]) | oracle.fractions


def get_measures(rules):
    counts, confidence = oracle.collect_rules(rules), oracle.collect_rules(rules, "confidence")
    return {sides: (count, confidence[sides]) for sides, count in counts.items()}


def derive_all_rules(rules):
    """Every rule, from the basis alone. Its certain rules give each itemset's closure."""
    known = get_measures(rules)
    certain = [sides for sides, (_, confidence) in known.items() if confidence == 1]

    def compute_closure(items):
        return items.union(*(right for left, right in certain if left <= items))

    all_rules = {}
    for (generator, rest), measures in known.items():
        closed = generator | rest
        for itemset in (w for w in oracle.list_subsets(closed) if compute_closure(w) == closed):
            for left in oracle.list_subsets(itemset):
                if left != itemset and compute_closure(left) == compute_closure(generator):
                    assert all_rules.setdefault((left, itemset - left), measures) == measures
    return all_rules


@given(oracle.transactions, st.integers(1, 4), confidences)
def test_every_rule_follows_from_the_basis(rows, min_count, confidence):
    baskets = mr.Baskets.from_transactions(rows)
    counts = oracle.mine_itemsets(rows, min_count)
    every = oracle.mine_rules(counts, confidence)
    rules = mr.rule_basis(baskets, min_count=min_count, min_confidence=confidence)
    assert derive_all_rules(rules) == {(a, c): (n, n / counts[a]) for (a, c), n in every.items()}


@given(oracle.transactions, confidences)
def test_the_basis_holds_only_rules_that_no_other_implies(rows, confidence):
    counts = oracle.mine_itemsets(rows, 2)
    every = oracle.mine_rules(counts, confidence)

    def is_implied(left, right):
        others = [(left - {item}, right | {item}) for item in left]
        others += [(left, right | {item}) for item in set(range(8)) - left - right]
        measures = every[left, right], counts[left]
        return any((every[o], counts[o[0]]) == measures for o in others if o in every)

    rules = mr.rule_basis(mr.Baskets.from_transactions(rows), None, confidence, min_count=2)
    assert oracle.collect_rules(rules) == {s: n for s, n in every.items() if not is_implied(*s)}


@pytest.mark.parametrize("confidence", [Fraction(1), Fraction(4, 5)])
def test_basis_does_not_depend_on_block_size(confidence, monkeypatch):
    monkeypatch.setattr(basis, "BLOCK_WORDS", 50)
    mask = np.random.default_rng(0).random((60, 11)) < 0.7
    rows = [np.flatnonzero(row).tolist() for row in mask]
    closed, generators = (oracle.mine_condensed(rows, 3, kind) for kind in ("closed", "generators"))
    rules = mr.rule_basis(mr.Baskets.from_matrix(mask), 0.05, confidence)
    assert oracle.collect_rules(rules) == {
        (left, itemset - left): count
        for left, left_count in generators.items()
        for itemset, count in closed.items()
        if left < itemset and count >= confidence * left_count
    }


def test_long_rules_keep_exact_measures():
    baskets = mr.Baskets.from_transactions([range(400), range(400), range(300), [-1]])
    rules = mr.rule_basis(baskets, 0.5, 1)
    assert sorted(rules.lengths.tolist()) == [300] * 300 + [400] * 100
    assert set(rules.measure("lift").round(3)) == {1.333, 2}
    assert len(rules.filter(antecedent=399, consequent=0).non_redundant()) == 1


def test_the_limit_is_exact(sample):
    cohort = mr.Baskets.from_ratings(sample).containing("Drop Zone")
    size = len(mr.rule_basis(cohort, 0.3, 1))
    assert len(mr.rule_basis(cohort, 0.3, 1, max_patterns=size)) == size
    for limit in (size - 1, 2):
        with pytest.raises(mr.TooManyPatterns, match=f"More than {limit:,} rules make up"):
            mr.rule_basis(cohort, 0.3, 1, max_patterns=limit)


def test_oversized_basis_is_rejected_before_pairing(monkeypatch):
    monkeypatch.setattr(basis, "build_bitsets", None)
    twins = np.repeat(np.r_[~np.eye(6, dtype=bool), np.ones((1, 6), bool)], 100, axis=1)
    with pytest.raises(mr.TooManyPatterns, match="make up the basis"):
        mr.rule_basis(mr.Baskets.from_matrix(twins), min_count=1, max_patterns=10**6)


@pytest.mark.parametrize("seed", range(5))
def test_basis_implies_every_rule_and_pairs_no_item_with_its_category(seed):
    mask = np.random.default_rng(seed).random((12, 6)) < 0.5
    categories = {0: "a", 1: "a", 2: "b", 3: "b", 4: "b"}
    baskets = mr.Baskets.from_matrix(mask).with_categories(categories)
    expected = get_measures(mr.apriori(baskets, min_count=2).rules(0.3))
    basis_rules = mr.rule_basis(baskets, min_confidence=0.3, min_count=2)
    actual = get_measures(basis_rules)
    assert len(actual) == len(basis_rules) > 0
    assert actual.items() <= expected.items()

    def add_categories(items):
        return items | {f"category={categories[item]}" for item in items if item in categories}

    for (left, right), measures in expected.items():
        assert any(
            values == measures
            and a <= add_categories(left)
            and left | right <= add_categories(a | c)
            for (a, c), values in actual.items()
        )
