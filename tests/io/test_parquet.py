import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from movierec.core.errors import InputError
from movierec.data.tables import read_table
from movierec.io import files

ROWS = 500_000
LONG = pa.DictionaryArray.from_arrays(np.zeros(300, np.int32), ["x" * 10_000])
COMPRESSIBLE_COLUMNS = {
    "integers": (np.ones(ROWS, np.int64), {}),
    "flags": (np.ones(ROWS, bool), {}),
    "gaps": (pa.nulls(ROWS, pa.float64()), {}),
    "one list": (pa.ListArray.from_arrays([0, ROWS], np.ones(ROWS, np.int64)), {}),
    "texts": (LONG, {}),
    "listed texts": (pa.ListArray.from_arrays([0, len(LONG)], LONG), {}),
    "fixed texts": (pa.array([b"x" * 10_000] * 300, pa.binary(10_000)), {}),
    "prefixes": (
        LONG.cast(pa.string()),
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
    ),
}


@pytest.mark.parametrize("case", COMPRESSIBLE_COLUMNS)
def test_every_column_type_counts_towards_the_limit(tmp_path, monkeypatch, case):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1000)
    cells, options = COMPRESSIBLE_COLUMNS[case]
    pq.write_table(pa.table({"a": cells}), tmp_path / "t.parquet", store_schema=False, **options)
    with pytest.raises(InputError, match="100 times its size"):
        read_table(tmp_path / "t.parquet")


def test_nested_compression_shares_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1000)
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"a": np.arange(50_000) % 2}), path, compression="none")
    assert len(read_table(path)) == 50_000
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(InputError, match="100 times its size"):
        read_table(path)


def test_strings_and_lists_are_read_from_several_row_groups(tmp_path):
    table = pa.table({"title": ["a", None, "a"], "genres": [["x", "y"], ["y"], ["z"]]})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=2)
    read = read_table(tmp_path / "t.parquet").fillna("")
    assert read.to_dict("list") == {"title": ["a", "", "a"], "genres": ["x|y", "y", "z"]}
