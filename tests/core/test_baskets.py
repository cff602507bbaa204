import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import movierec as mr
from tests import oracle


def list_item_sets(baskets):
    rows = baskets.to_lists()
    assert all(len(row) == len(set(row)) for row in rows)
    assert baskets.item_counts.tolist() == [sum(i in row for row in rows) for i in baskets.items]
    return [set(row) for row in rows]


def build_frame(mask, dtype):
    return pd.DataFrame(mask).astype(dtype)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        lambda mask: mask.astype(float),
        lambda mask: mask.astype(int).tolist(),
        sparse.csr_matrix,
        lambda mask: sparse.coo_array(mask.astype(np.float32)),
        sparse.csc_array,
        lambda mask: build_frame(mask, bool),
        lambda mask: build_frame(mask, "boolean"),
        lambda mask: build_frame(mask, "Int8"),
        lambda mask: build_frame(mask, pd.SparseDtype(bool, False)),
    ],
)
def test_matrix_formats_give_equal_baskets(convert):
    mask = np.random.default_rng(0).random((150, 70)) < 0.2
    assert list_item_sets(mr.Baskets.from_matrix(convert(mask))) == [
        set(np.flatnonzero(r)) for r in mask
    ]


def test_large_inputs_are_packed_in_blocks(monkeypatch):
    monkeypatch.setattr("movierec.core.baskets.csr._BLOCK_ITEMS", 1)
    monkeypatch.setattr("movierec.core.baskets.csr._BLOCK_CELLS", 1)
    random = np.random.default_rng(0)
    rows = random.integers(0, 30, (400, 8)).tolist()
    baskets = mr.Baskets.from_transactions(rows)
    assert list_item_sets(baskets) == list_item_sets(mr.Baskets.from_matrix(baskets.to_onehot()))
    assert list_item_sets(baskets) == list(map(set, rows))


@given(oracle.transactions)
def test_rows_long_tables_and_cohorts(rows):
    expected = list(map(set, rows))
    baskets = mr.Baskets.from_transactions(iter(row) for row in rows)
    assert list_item_sets(baskets) == expected
    long = [(f"o{k:02}", item) for k, row in enumerate(rows) for item in row or [None]]
    table = pd.DataFrame(long, columns=["order", "product"]).sample(frac=1, random_state=0)
    assert list_item_sets(mr.Baskets.from_frame(table)) == expected
    for item in baskets.items[:2]:
        assert list_item_sets(baskets.containing(item)) == [row for row in expected if item in row]


def test_missing_and_blank_items_are_skipped():
    rows = [["a", None, "a"], ["b", float("nan"), ""], [pd.NA, " ", pd.NaT]]
    assert list_item_sets(mr.Baskets.from_transactions(rows)) == [{"a"}, {"b"}, set()]
    assert list_item_sets(mr.Baskets.from_transactions(pd.DataFrame(rows))) == [{"a"}, {"b"}, set()]
    assert list_item_sets(mr.Baskets.from_transactions([[1, None], [2, np.nan]])) == [{1}, {2}]


@pytest.mark.parametrize(
    "items",
    [["007", 7, "7"], [2**40, 1], [2**70, 1], [1, 2.5], [1, "a"], [-1, 0], [("a", 1), ("b", 2)],
     [0.5, 1.5], [2, True], [2**53 + 1, 0.5]],
)  # fmt: skip
def test_item_labels_round_trip(items):
    itemsets = mr.apriori(mr.Baskets.from_transactions([items]), max_len=1).to_frame()["itemsets"]
    assert sorted(repr(item) for (item,) in itemsets.tolist()) == sorted(map(repr, items))


@pytest.mark.parametrize("rows", [["milk", "bread"], "baskets.csv", [1, 2], [[[1]]]])
def test_invalid_rows_raise_input_error(rows):
    with pytest.raises(mr.InputError):
        mr.Baskets.from_transactions(rows)


@pytest.mark.parametrize("value", [2, np.nan, "yes", None, -1])
def test_non_boolean_cell_error_names_its_column(value):
    with pytest.raises(mr.InputError, match="Column 'tea'"):
        mr.Baskets.from_matrix(pd.DataFrame({"milk": [1, 0], "tea": [0, value]}))


@given(oracle.transactions, st.booleans())
def test_sparse_rows_may_be_unsorted_or_repeat_an_item(rows, ordered):
    rows = list(map(sorted, rows)) if ordered else rows
    items = np.array([item for row in rows for item in row], np.int32)
    indptr = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_array((np.ones(len(items), bool), items, indptr), shape=(len(rows), 8))
    assert list_item_sets(mr.Baskets.from_matrix(matrix)) == list(map(set, rows))


def test_sparse_matrices():
    matrix = sparse.csr_array(([1, 0, 1], [0, 1, 1], [0, 2, 3]))
    baskets = mr.Baskets.from_matrix(matrix)
    matrix.eliminate_zeros()
    assert list_item_sets(baskets) == [{0}, {1}]
    with pytest.raises(mr.InputError, match="Column 1 holds 2"):
        mr.Baskets.from_matrix(sparse.csr_array([[1, 2]]))


def test_invalid_long_table_raises_input_error():
    table = pd.DataFrame({"order": [1, None], "product": ["a", "b"]})
    with pytest.raises(mr.InputError, match="Row 2 has the item 'b' but no 'order'"):
        mr.Baskets.from_frame(table)
    with pytest.raises(mr.InputError, match="item='sku' must name"):
        mr.Baskets.from_frame(table, item="sku")


@pytest.mark.parametrize(("min_rating", "min_size"), [(4, 1), (5, 2), (None, 1)])
def test_from_ratings_equals_pandas(sample, min_rating, min_size):
    liked = sample.ratings[sample.ratings["rating"] >= (min_rating or 0)]
    expected = {u: set(m) for u, m in liked.groupby("user_id")["movie_id"] if len(m) >= min_size}
    baskets = mr.Baskets.from_ratings(sample, min_rating, min_size)
    assert dict(zip(baskets.ids, map(set, baskets.to_lists()), strict=True)) == expected


def test_cohorts_by_title_and_id(sample):
    baskets = mr.Baskets.from_ratings(sample)
    likes = sample.ratings.query("rating >= 4")
    cohort = baskets.containing("Toy Story (1995)")
    assert cohort.ids.tolist() == likes.query("movie_id == 1")["user_id"].tolist()
    assert cohort.targets == (1,)
    assert "that hold Toy Story (1995)" in repr(pickle.loads(pickle.dumps(cohort)))
    assert baskets.containing("300").targets == (sample.find("300 (2007)"),)
    assert baskets.containing(1, "Alien").ids.tolist() == cohort.containing("Alien").ids.tolist()
    for unliked in (likes, sample.ratings):
        assert (
            len(baskets.containing(min(set(sample.movies["movie_id"]) - set(unliked["movie_id"]))))
            == 0
        )


def test_an_unknown_item_has_near_matches():
    with pytest.raises(mr.InputError, match="Did you mean 'milk'"):
        mr.Baskets.from_transactions([["milk"]]).containing("mlik")


def test_from_transactions_rejects_a_long_table():
    table = pd.DataFrame({"order": [1, 1, 2], "product": ["tea", "jam", "tea"]})
    with pytest.raises(mr.InputError, match="from_frame"):
        mr.Baskets.from_transactions(table)
    with pytest.raises(mr.InputError, match="two different columns"):
        mr.Baskets.from_frame(table, "order", "order")
    assert mr.Baskets.from_frame(table).take(1).to_lists() == [["tea"]]


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("row", [2**19, 2**19 + 1, 2**19 + 2])
def test_long_table_may_be_unsorted_at_any_row(row, text):
    orders = np.minimum(np.arange(2**19 + 3), 2)
    orders[row] = 0
    table = pd.DataFrame({"order": orders, "product": np.arange(len(orders)) == row})
    baskets = mr.Baskets.from_frame(table.astype({"order": str}) if text else table)
    assert baskets.to_lists() == [[False, True], [False], [False]]


def test_tuples_with_a_missing_value_are_one_item():
    baskets = mr.Baskets.from_transactions([[("age", float("nan"))] for _ in range(3)])
    assert baskets.counts.tolist() == [3]
