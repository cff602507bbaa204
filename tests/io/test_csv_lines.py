import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from movierec.io.csv_lines import format_csv_lines

TIMES = pd.Series(pd.to_datetime(["2024-12-31 10:30", None, "1999-01-02 00:00"]))
COLUMNS = [
    pd.Series([0, -5, 2**63 - 1]),
    pd.Series([0, 5, 2**64 - 1], dtype="uint64"),
    pd.Series([1, None, 3], dtype="Int64"),
    pd.Series([1, None, 0.1], dtype="Float64"),
    pd.Series([1, None, 3.7], dtype="float32"),
    pd.Series([1, None, 3], dtype=pd.ArrowDtype(pa.int32())),
    pd.Series([True, False, True]),
    pd.Series([True, None, False], dtype="boolean"),
    pd.Series([1, None, 1], dtype="Int64").astype("category"),
    pd.Series([(1, 2), None, 1.5]),
    pd.Series([None] * 3),
    TIMES,
    TIMES.dt.normalize(),
    TIMES.dt.tz_localize("UTC"),
    TIMES - TIMES[0],
]


def assert_matches_pandas(frame):
    expected = frame.to_csv(header=False, index=False, lineterminator="\n")
    assert str(format_csv_lines(frame), "utf-8").split("\n") == expected.split("\n")


def test_floats_of_every_size_round_trip_as_floats():
    random, powers = np.random.default_rng(0), 10.0 ** np.arange(-25, 25)
    values = np.concatenate(
        [
            [0, np.nan, np.inf, 5e-324, np.finfo(float).max],
            *(powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), 1.5 * powers),
            np.outer(powers, random.random(100)).ravel(),
            random.integers(0x7FF << 52, size=5_000).view(float),
        ]
    )
    text = format_csv_lines(pd.DataFrame({"positive": values, "negative": -values}))
    cells = [line.split(",") for line in str(text, "utf-8").splitlines()]
    parsed = np.array([[float(cell or "nan") for cell in row] for row in cells])
    np.testing.assert_array_equal(parsed, np.column_stack([values, -values]))
    assert not any(cell.isdigit() for cell, _ in cells)


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.dtype))
def test_each_dtype_is_formatted_as_in_pandas(column):
    assert_matches_pandas(pd.DataFrame({"a": column, "b": 1}))
    assert_matches_pandas(pd.DataFrame({"a": column, "b": 1})[1:])


@given(st.lists(st.none() | st.text("aé ,;\"'\n", max_size=4), min_size=1), st.integers(0, 2))
def test_text_is_quoted_as_pandas_quotes_it(cells, width):
    text = pd.Series(cells, dtype="string[pyarrow]")
    assert_matches_pandas(pd.DataFrame({"a": pd.concat([text, text]), "b": "x"}).iloc[1:, :width])
