import pandas as pd
import pytest

import movierec as mr
from tests import oracle

ROWS = [["milk", "rye"], ["cream", "rye", "soap"], ["milk", "cream"], ["bun", "pen"], ["soap"]]
TABLE = pd.DataFrame(
    [
        ("milk", "dairy", "food"),
        ("cream", "dairy", "food"),
        ("rye", "bread", "food"),
        ("bun", "bread", "food"),
        ("soap", None, "home"),
        ("unsold", "toys", "home"),
    ],
    columns=["product", "aisle", "department"],
)
ANCESTORS = {
    "milk": {"aisle=dairy", "department=food"},
    "cream": {"aisle=dairy", "department=food"},
    "rye": {"aisle=bread", "department=food"},
    "bun": {"aisle=bread", "department=food"},
    "soap": {"department=home"},
    "aisle=dairy": {"department=food"},
    "aisle=bread": {"department=food"},
}


@pytest.fixture
def baskets():
    return mr.Baskets.from_transactions(ROWS)


@pytest.mark.parametrize("form", ["frame", "indexed frame", "two calls", "categories as items"])
def test_rules_are_those_without_an_item_and_its_ancestor(baskets, form):
    if form.endswith("frame"):
        baskets = baskets.with_categories(TABLE if form == "frame" else TABLE.set_index("product"))
    else:
        departments = TABLE[["product", "department"]]
        if form == "categories as items":
            parents = {"aisle=dairy": "food", "aisle=bread": "food", "soap": "home"}
            departments = pd.Series(parents, name="department")
        baskets = baskets.with_categories(TABLE[["product", "aisle"]]).with_categories(departments)
    rows = [set(row).union(*(ANCESTORS.get(item, ()) for item in row)) for row in ROWS]
    assert list(map(set, baskets.to_lists())) == rows
    expected = {
        (left, right): count
        for (left, right), count in oracle.mine_rules(oracle.mine_itemsets(rows, 1), 0, 1).items()
        if not any(ANCESTORS.get(item, set()) & (left | right) for item in left | right)
    }
    assert oracle.collect_rules(mr.apriori(baskets, min_count=1).rules(0, 1)) == expected
    assert oracle.collect_rules(mr.mine_rules(baskets, None, 0, min_count=1)) == expected


def test_mapping_may_chain_and_list_categories(baskets):
    parents = {"milk": ["dairy", "drink"], "dairy": "food", "rye": "food", "food": "dairy2"}
    baskets = baskets.with_categories(parents)
    categories = {f"category={name}" for name in ("dairy", "drink", "food", "dairy2")}
    assert set(baskets.to_lists()[0]) == {"milk", "rye", *categories}
    rules = mr.apriori(baskets, min_count=1).rules(0)
    assert len(rules.filter(containing=["category=dairy", "category=food"])) == 0


def test_cohort_keeps_its_population(baskets):
    cohort = baskets.containing("rye").with_categories(TABLE).with_labels({"rye": "Rye"})
    rules = mr.apriori(cohort, min_count=2).rules().from_target()
    assert [(r.antecedents, r.consequents, r.lift) for r in rules.filter(max_len=2)] == [
        (("Rye",), ("aisle=dairy",), 5 / 3)
    ]


def test_labels_replace_ids_and_stay_distinct():
    names = pd.DataFrame({"id": [1, 2, 3, 9], "name": ["tea", "jam", "jam", "unsold"]})
    baskets = mr.Baskets.from_transactions([[1, 2], [3, 4]]).with_labels(names)
    assert baskets.to_lists() == [["tea", "jam (2)"], ["jam (3)", 4]]
    assert mr.apriori(baskets).rules().filter(antecedent="tea")[0].consequents == ("jam (2)",)


@pytest.mark.parametrize(
    ("method", "table", "message"),
    [
        ("with_categories", "aisles.csv", "read_csv"),
        ("with_categories", TABLE[["aisle", "product"]], "Put the items first"),
        ("with_labels", TABLE, "two columns"),
        ("with_labels", pd.DataFrame({"id": "rye", "name": ["a", "b"]}), "several names"),
    ],
)
def test_invalid_table_raises_input_error(baskets, method, table, message):
    with pytest.raises(mr.InputError, match=message):
        getattr(baskets, method)(table)


def test_equals_sign_in_a_lone_item_is_not_a_type():
    vocabulary = mr.Baskets.from_transactions([["E=mc2", "Heat", "sex=f"], ["sex=m"]]).vocabulary
    assert vocabulary.item_types.tolist() == ["item", "item", "sex", "sex"]
