from fractions import Fraction

import efficient_apriori
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.frequent_patterns import association_rules

import movierec as mr
from movierec.core.results.sorting import argsort_descending
from tests import oracle


def mine_itemsets(rows, *args, **kwargs):
    return mr.apriori(mr.Baskets.from_transactions(rows), *args, **kwargs)


@pytest.fixture(scope="module")
def movie_itemsets(sample):
    return mr.apriori(mr.Baskets.from_ratings(sample), 0.1)


@given(oracle.transactions, st.integers(1, 4), oracle.fractions, st.none() | st.integers(1, 3))
def test_equals_the_oracle(rows, min_count, confidence, max_consequents):
    counts = oracle.mine_itemsets(rows, min_count)
    expected = oracle.mine_rules(counts, confidence, max_consequents)
    itemsets = mine_itemsets(rows, min_count=min_count)
    rules = itemsets.rules(float(confidence), max_consequents)
    assert oracle.collect_rules(rules) == expected
    assert itemsets.count_rules(float(confidence), max_consequents) == len(expected)
    lifts = oracle.collect_rules(rules, "lift")
    assert lifts == {
        (left, right): float(Fraction(count * len(rows), counts[left] * counts[right]))
        for (left, right), count in expected.items()
    }
    assert list(lifts.values()) == sorted(lifts.values(), reverse=True)


@pytest.mark.parametrize("max_consequents", [None, 1, 3])
@pytest.mark.parametrize("confidence", [0, 0.7, 1])
def test_numpy_and_kernels_give_rules_in_the_same_order(monkeypatch, confidence, max_consequents):
    mask = np.random.default_rng(0).random((40, 10)) < np.linspace(0.6, 1, 10)
    itemsets, frames = mr.apriori(mr.Baskets.from_matrix(mask), 0.2), []
    for is_compiled in False, True:
        monkeypatch.setattr("movierec.core.jit.forced_choice", is_compiled)
        frames.append(itemsets.rules(confidence, max_consequents, order_by=None).to_frame())
    assert itemsets.lengths.max() > 7
    assert len(frames[0]) > 100
    pd.testing.assert_frame_equal(*frames)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("cohort", [False, True])
def test_every_measure_equals_mlxtend(movie_itemsets, cohort):
    baskets = movie_itemsets.baskets
    itemsets = mr.apriori(baskets.containing("Toy Story"), 0.3) if cohort else movie_itemsets
    expected = association_rules(itemsets.to_mlxtend(), len(baskets), min_threshold=0.6001)
    actual = itemsets.rules(0.6001).to_mlxtend()
    assert list(actual) == list(expected)
    both = actual.merge(expected, on=["antecedents", "consequents"])
    assert len(both) == len(actual) == len(expected) > 100
    for name in list(actual)[2:]:
        np.testing.assert_allclose(both[f"{name}_x"], both[f"{name}_y"], atol=1e-9, err_msg=name)


def test_equals_efficient_apriori(movie_itemsets):
    _, rules = efficient_apriori.apriori(movie_itemsets.baskets.to_lists(), 0.1, 0.7, 20)
    expected = {(frozenset(r.lhs), frozenset(r.rhs)): r.count_full for r in rules}
    assert oracle.collect_rules(movie_itemsets.rules(0.7)) == expected


@pytest.mark.parametrize(
    ("support", "confidence", "rule_count"), [(0.001, 0.5, 5668), (0.006, 0.25, 463)]
)
def test_groceries_rule_counts_match_published_values(shared_data, support, confidence, rule_count):
    baskets = mr.read_baskets(shared_data / "baskets/groceries.csv")
    assert len(mr.apriori(baskets, support).rules(confidence, max_consequents=1)) == rule_count


def test_worked_examples():
    rows = [["A", "B"]] * 15 + [["A"]] * 15 + [["B"]] * 5 + [[]] * 65
    rule = mine_itemsets(rows).rules(0.5).filter(antecedent="A").to_frame()
    assert rule[["confidence", "lift"]].to_numpy().tolist() == [[0.5, 2.5]]
    shop = ["milk bread", "milk butter", "bread butter", "milk bread butter"]
    frame = mine_itemsets(map(str.split, shop), 0.1).rules(0.6).to_frame()
    assert frame[["confidence", "lift"]].to_numpy().tolist() == [[2 / 3, 8 / 9]] * 6


def test_confidence_is_inclusive_and_empty_baskets_count():
    rules = mine_itemsets([["A", "B"]] * 4 + [["A"], []]).rules(0.8).filter(antecedent="A")
    assert rules.measure("support").tolist() == [4 / 6]


def test_rules_of_a_selection_use_unselected_subsets(movie_itemsets):
    longest = movie_itemsets.filter(min_len=4).sort("count")
    assert longest.rules().to_frame().equals(movie_itemsets.rules().filter(min_len=4).to_frame())


def test_filter_by_title_and_bounds(movie_itemsets, sample):
    rules = movie_itemsets.rules(0.3)
    matrix, fargo = sample.find("The Matrix"), sample.find("Fargo")
    lifts = oracle.collect_rules(rules, "lift")
    assert oracle.collect_rules(rules.filter(antecedent="matrix", min_lift=2), "lift") == {
        rule: lift for rule, lift in lifts.items() if matrix in rule[0] and lift >= 2
    }
    assert set(oracle.collect_rules(rules.filter(consequent=fargo, max_len=2))) == {
        (left, right) for left, right in lifts if right == {fargo} and len(left) == 1
    }
    assert len(rules.filter(containing=[matrix, "Jumanji"])) == 0
    assert "The Matrix (1999)" in repr(rules.filter(antecedent=matrix))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"min_lfit": 2}, "Choose from.*lift"),
        ({"lift": 2}, "min_"),
        ({"min_confidence": 80}, "0 to 1"),
    ],
)
def test_invalid_filter_raises_input_error(movie_itemsets, bounds, message):
    with pytest.raises(mr.InputError, match=message):
        movie_itemsets.rules().filter(**bounds)


@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([1.0, 1 + 2e-16, 0.0, -0.0])))
def test_ordering_is_exact_and_stable(values):
    assert argsort_descending(np.array(values)).tolist() == sorted(
        range(len(values)), key=lambda k: -values[k]
    )


@pytest.mark.parametrize("other", ["tea", 7])
def test_exported_rules_escape_formulas(tmp_path, other):
    rules = mine_itemsets([["=1+1", other]]).rules().filter(antecedent="=1+1")
    rules.to_csv(tmp_path / "rules.csv")
    rules.to_parquet(tmp_path / "rules.parquet")
    assert pd.read_csv(tmp_path / "rules.csv", dtype=str).iloc[0, :3].tolist() == [
        "'=1+1",
        str(other),
        "1",
    ]
    stored = pd.read_parquet(tmp_path / "rules.parquet")
    assert [list(stored.iloc[0, side]) for side in (0, 1)] == [["=1+1"], [str(other)]]


@pytest.mark.parametrize("max_consequents", [None, 2])
def test_long_itemsets_count_as_many_rules_as_they_build(max_consequents):
    rows = [range(9)] * 3 + [range(4), range(2, 9), [0], [0]]
    expected = oracle.mine_rules(oracle.mine_itemsets(rows, 1), Fraction(3, 5), max_consequents)
    assert mine_itemsets(rows).count_rules(0.6, max_consequents) == len(expected)
    assert oracle.collect_rules(mine_itemsets(rows).rules(0.6, max_consequents)) == expected


def test_count_rules_ignores_the_pattern_limit():
    assert mine_itemsets([range(18)]).count_rules() == 3**18 - 2**19 + 1


def test_csv_does_not_depend_on_block_size(movie_itemsets, tmp_path, monkeypatch):
    rules = movie_itemsets.rules()
    rules.to_csv(tmp_path / "whole.csv")
    monkeypatch.setattr("movierec.core.results.base.BLOCK_ITEMS", 200)
    rules.to_csv(tmp_path / "pieces.csv")
    assert len(list(rules._iter_blocks())) > 2
    assert (tmp_path / "pieces.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    rules.head(0).to_csv(tmp_path / "none.csv")
    assert list(pd.read_csv(tmp_path / "none.csv")) == list(rules.to_frame())
