"""polars, Arrow and DuckDB inputs give the same baskets as pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import movierec as mr

ROWS = [["milk", "bread"], ["milk"], ["bread", "eggs"]]


@pytest.fixture(params=["pandas", "arrow", "polars", "duckdb"])
def build_frame(request):
    def convert_columns(columns):
        table = pa.table(columns)
        if request.param == "polars":
            return pytest.importorskip("polars").from_arrow(table)
        if request.param == "duckdb":
            return pytest.importorskip("duckdb").from_arrow(table)
        return table.to_pandas() if request.param == "pandas" else table

    return convert_columns


def test_rows_of_a_frame_are_baskets(build_frame):
    frame = build_frame({"a": ["milk", "milk", "bread"], "b": ["bread", None, "eggs"]})
    assert mr.Baskets.from_transactions(frame).to_lists() == ROWS


def test_one_hot_frame_keeps_item_names(build_frame):
    frame = {"milk": [1, 1, 0], "bread": [True, False, True], "eggs": [0, 0, 1]}
    assert mr.Baskets.from_matrix(build_frame(frame)).to_lists() == ROWS
    with pytest.raises(mr.InputError, match="from_matrix"):
        mr.Baskets.from_transactions(build_frame(frame))


def test_long_table_and_attributes(build_frame):
    table = {"order": [3, 1, 2, 1, 3], "product": ["bread", "milk", "milk", "bread", "eggs"]}
    assert mr.Baskets.from_frame(build_frame(table)).to_lists() == ROWS
    attributes = build_frame({"sex": ["f", None], "age": [None, 30]})
    assert mr.Baskets.from_attributes(attributes).to_lists() == [["sex=f"], ["age=30"]]


@pytest.mark.parametrize("cells", [ROWS, list(map(str, ROWS))], ids=["lists", "literals"])
def test_list_column_gives_items(build_frame, cells):
    baskets = mr.Baskets.from_frame(build_frame({"order": [1, 2, 3], "items": cells}), item="items")
    assert (baskets.to_lists(), baskets.ids.tolist()) == (ROWS, [1, 2, 3])
    assert mr.Baskets.from_transactions(build_frame({"items": cells})).to_lists() == ROWS


def test_nulls_in_lists_are_skipped(build_frame):
    cells = [[1, None, 2], None, [], [2]]
    for rows in pa.array(cells), build_frame({"items": cells}):
        assert mr.Baskets.from_transactions(rows).to_lists() == [[1, 2], [], [], [2]]


def test_malformed_list_literal_names_its_row():
    for cells in ["['a']", "b"], ["b", "['a']"]:
        with pytest.raises(mr.InputError, match=f"row {cells.index('b') + 1} holds 'b'"):
            mr.Baskets.from_frame(pd.DataFrame({"order": [1, 2], "product": cells}))
    titles = pd.DataFrame({"order": 1, "product": ["[REC]", "Heat"]})
    assert mr.Baskets.from_frame(titles).to_lists() == [["[REC]", "Heat"]]


@pytest.mark.parametrize("convert_rows", [list, np.array, lambda rows: np.array(rows, bool)])
def test_one_hot_lists_are_rejected(convert_rows):
    with pytest.raises(mr.InputError, match="from_matrix"):
        mr.Baskets.from_transactions(convert_rows([[1, 0, 1], [0, 1, 1]]))
    assert mr.Baskets.from_transactions([[0, 1], [1, 0]]).counts.tolist() == [2, 2]
