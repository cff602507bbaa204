import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from tests import oracle

SIDES = ["antecedents", "consequents"]


def mine_itemsets(rows, **options):
    return mr.apriori(mr.Baskets.from_transactions(rows), min_count=1, **options)


@given(oracle.transactions, st.sampled_from([1, -1, 7]), st.sampled_from(["all", "closed"]))
def test_frame_and_arrow_hold_the_sorted_itemsets(rows, step, kind):
    counts = oracle.mine_itemsets(rows, 1)
    itemsets = mine_itemsets(rows, kind=kind)[::step]
    frame, table = itemsets.to_frame(), itemsets.to_arrow()
    assert frame["itemsets"].dtype == object
    assert [counts[frozenset(items)] for items in frame["itemsets"]] == frame["count"].tolist()
    assert all(items == tuple(sorted(items)) for items in frame["itemsets"])
    assert table["itemsets"].to_pylist() == list(map(list, frame["itemsets"]))
    assert table.column_names == list(frame)


def test_large_levels_hold_every_combination():
    items = [f"i{k:02}" for k in range(15)]
    tuples = mine_itemsets([items, items[9:], items[3:5]]).to_frame()["itemsets"]
    assert len(set(tuples)) == 2**15 - 1
    assert all(list(row) == sorted(set(row)) for row in tuples)


def test_item_columns_support_pandas_operations():
    frame = mine_itemsets([["a", "b"], ["b"]]).rules(0.5, order_by="confidence").to_frame()
    assert (frame["antecedents"] + frame["consequents"]).tolist() == [("a", "b"), ("b", "a")]
    assert frame["antecedents"].min() == ("a",)
    assert frame["antecedents"].reindex([0, 5]).fillna("none").tolist() == [("a",), "none"]


def test_tuple_does_not_depend_on_item_frequencies():
    first, second = (
        mine_itemsets([["a", "b", "c"], [item]]).rules(0.3).to_frame() for item in "ac"
    )
    assert len(first.merge(second, on=SIDES)) == len(first) == 12


def test_movies_that_share_a_title_differ_only_in_text():
    ratings = pd.DataFrame({"user_id": 1, "movie_id": [1, 2, 3], "rating": 5})
    movies = pd.DataFrame({"movie_id": [1, 2, 3], "title": ["Emma", "Emma", "Alien"]})
    itemsets = mr.apriori(mr.Baskets.from_ratings(mr.load(ratings, movies=movies)), max_len=1)
    assert itemsets.to_frame(titles=True)["itemsets"].tolist() == [("Emma",), ("Emma",), ("Alien",)]
    assert itemsets.to_arrow(titles=True)["itemsets"][2].as_py() == ["Alien"]
    assert itemsets.table()["itemsets"].tolist() == ["Emma [1]", "Emma [2]", "Alien"]


def test_distinct_itemsets_have_distinct_text():
    items = ["a + b", "c", "a", "b + c", "b", "a +", "+ b", "+", '"a + b"', 7, "7"]
    itemsets = mine_itemsets([items], max_len=3)
    assert itemsets.table(None)["itemsets"].is_unique
    assert '"a + b"' in itemsets.table(None)["itemsets"].tolist()


def test_table_can_be_written_to_sql():
    with closing(sqlite3.connect(":memory:")) as database:
        mine_itemsets([["jam", "tea"]]).rules().table(None).to_sql("rules", database)
        assert sorted(database.execute("select antecedents from rules")) == [("jam",), ("tea",)]


@pytest.mark.parametrize("constructor", ["from_transactions", "from_frame"])
def test_tuple_items_hold_builtin_values(constructor):
    pairs = list(zip(np.array(["a", "b"]), np.array([1, 2]), strict=True))
    table = pd.DataFrame({"order": 1, "product": pairs})
    baskets = getattr(mr.Baskets, constructor)(table if constructor == "from_frame" else [pairs])
    assert repr(mr.apriori(baskets).to_frame()["itemsets"][2]) == "(('a', 1), ('b', 2))"
