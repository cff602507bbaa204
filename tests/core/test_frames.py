import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from movierec.core.frames import convert_to_pandas

COLUMNS = {"id": [2**60 + 1, None], "name": ["a", "b"], "items": [["x", None], []]}


@pytest.mark.parametrize("library", ["pyarrow", "polars", "duckdb"])
def test_foreign_table_becomes_dataframe(library):
    module, table = pytest.importorskip(library), pa.table(COLUMNS)
    frame = convert_to_pandas(table if module is pa else module.from_arrow(table))
    assert frame.to_dict("list") == COLUMNS


def test_foreign_column_becomes_series():
    polars = pytest.importorskip("polars")
    assert convert_to_pandas(polars.Series(["a"], dtype=polars.Categorical)).tolist() == ["a"]
    assert convert_to_pandas(pa.array([[1, None], None])).tolist() == [[1, None], None]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), [str(uuid.UUID(int=1))]),
        (pa.array([Decimal(0), Decimal(7)], pa.decimal128(38, 10)), [0, 7]),
        (pa.array([Decimal(0), Decimal(10**20)], pa.decimal128(38, 10)), ["0", str(10**20)]),
        (pa.array([Decimal("3.7")], pa.decimal128(38, 10)), [3.7]),
    ],
)
def test_uuids_and_decimals_keep_their_values(column, expected):
    assert convert_to_pandas(column).tolist() == expected


@pytest.mark.parametrize("value", [pd.DataFrame({"a": [1]}), [[1]], "ratings.csv", None])
def test_other_values_are_unchanged(value):
    assert convert_to_pandas(value) is value
