import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from tests import oracle

ROWS = [list(word) for word in ["abc", "ab", "abcd", "ac", "bcd", "a", "bd", "cde", "ace"]]


def mine_rules(rows, min_count=1, confidence=0.3):
    baskets = mr.Baskets.from_transactions(rows)
    return mr.apriori(baskets, min_count=min_count, max_len=4).rules(confidence)


def list_sides(rules):
    return [(rule.antecedents, rule.consequents) for rule in rules]


@pytest.fixture(scope="module")
def rules():
    return mine_rules(ROWS)


@given(st.sets(st.sampled_from("abcde")))
def test_filters_on_items_follow_their_definitions(rules, items):
    tests = {"any_of": lambda s: s & items, "none_of": items.isdisjoint, "only": items.issuperset}
    for prefix, part in ("", slice(2)), ("antecedent_", slice(1)), ("consequent_", slice(1, 2)):
        for name, test in tests.items():
            expected = [rule for rule in list_sides(rules) if test(set().union(*rule[part]))]
            assert list_sides(rules.filter(**{prefix + name: items})) == expected


def test_series_mask_is_aligned_by_index(rules):
    frame = rules.to_frame().sort_values("support")
    expected = list_sides(rules.filter(min_confidence=0.6))
    for mask in frame["confidence"] >= 0.6, (frame["confidence"] >= 0.6).astype("boolean"):
        assert list_sides(rules[mask]) == expected
    assert list_sides(rules[list(rules["confidence"] >= 0.6)]) == expected
    assert rules.assign(copy=frame["lift"])["copy"].tolist() == rules["lift"].tolist()
    assert list_sides(rules[rules["consequents"] == ("a",)]) == list_sides(
        rules.filter(consequent_only="a")
    )
    assert rules[-1] == list(rules)[-1]
    assert len(rules[[]]) == 0


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda r: r[[True, False]], "A mask needs"),
        (lambda r: r[r.to_frame()["lift"][1:] > 1], "index of to_frame"),
        (lambda r: r[["lift", "count"]], "mask, integers or a slice"),
        (lambda r: r.assign(gain=[1, 2]), "one for each"),
        (lambda r: r.assign(lift=1), "'lift' is reserved"),
        (lambda r: r.assign(day=pd.Timestamp(0)), "numbers, booleans or strings"),
        (lambda r: r.assign(team="x").filter(min_team=1), "numeric column"),
        (lambda r: r | mine_rules(ROWS[1:]), "different baskets"),
        (lambda r: r - r.to_frame(), "combine with Rules"),
    ],
)
def test_invalid_arguments_raise_input_error(rules, invalid_call, message):
    with pytest.raises(mr.InputError, match=message):
        invalid_call(rules)


def test_an_assigned_column_is_filtered_sorted_and_exported(rules, tmp_path):
    values = np.arange(len(rules), dtype=np.uint8)
    scored = rules.assign(
        row=values,
        odd=lambda r: r["row"] % 2 == 1,
        team=["=b", None, "a"] + ["c"] * (len(rules) - 3),
    )
    values[:] = 0
    assert "row" not in rules.measures
    assert scored.filter(min_row=2, max_row=4).sort("row")["row"].tolist() == [4, 3, 2]
    assert scored.head(4).sort("odd", ascending=True)["row"].tolist() == [0, 2, 1, 3]
    assert scored.head(4).sort("team")["row"].tolist() == [3, 2, 0, 1]
    scored.to_csv(tmp_path / "r.csv")
    scored.to_parquet(tmp_path / "r.parquet")
    files = pd.read_csv(tmp_path / "r.csv"), pd.read_parquet(tmp_path / "r.parquet")
    for frame in *files, scored.to_mlxtend(), scored.table(None):
        assert frame["row"].tolist() == list(range(len(rules)))
    assert files[0]["team"][0] == "'=b"


def test_measured_on_keeps_assigned_columns_and_recomputes_measures(rules):
    marked = rules.assign(before=rules["lift"], cosine=rules["cosine"]).significant(alpha=1)
    later = marked.measured_on(mr.Baskets.from_transactions(ROWS[:4]))
    assert list(later.table())[-2:] == ["lift", "before"]
    assert later["before"].tolist() == rules["lift"].tolist()
    assert later["cosine"].tolist() != rules["cosine"].tolist()


@given(oracle.transactions, oracle.transactions)
def test_difference_and_intersection_compare_items(rows, others):
    first, second = mine_rules(rows, 2), mine_rules(others, 2)
    second_sides = set(list_sides(second))
    assert list_sides(first - second) == [
        rule for rule in list_sides(first) if rule not in second_sides
    ]
    assert list_sides(first & second) == [
        rule for rule in list_sides(first) if rule in second_sides
    ]


@given(oracle.transactions)
def test_a_union_has_each_rule_once_with_its_measures(rows):
    first, second = mine_rules(rows, 3, 0.2), mine_rules(rows[::-1], 2, 0.8)
    for a, b in (first, second), (second, first), (first[::2], first[::3]):
        union = a.assign(own=1) | b
        assert oracle.collect_rules(union, "lift") == (
            oracle.collect_rules(a, "lift") | oracle.collect_rules(b, "lift")
        )
        assert np.isnan(union["own"]).tolist() == [False] * len(a) + [True] * len(b - a)
        assert len(union.non_redundant().significant(1, "fisher")) <= len(union)


def test_data_sets_that_number_their_movies_differently_are_not_compared(sample, shared_data):
    rules = mr.apriori(mr.Baskets.from_ratings(sample), 0.2).rules()
    with pytest.raises(mr.InputError, match="number their movies differently"):
        rules.measured_on(mr.Baskets.from_ratings(shared_data / "ml-100k"))
