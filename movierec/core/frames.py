"""The one boundary for foreign frames: polars, Arrow, DuckDB and any other Arrow stream."""

from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa


def is_frame(value: object) -> bool:
    """Return whether `value` is a pandas object or exports Arrow's stream or array interface."""
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def convert_to_pandas(value: Any) -> Any:
    """Convert a foreign table to a DataFrame, and a foreign column to a Series.

    Any other value, pandas objects included, is returned unchanged. List columns become columns
    of Python lists, and integers with nulls keep their precision.

    >>> convert_to_pandas(pa.table({"order": [1], "items": [["tea", None]]})).to_dict("list")
    {'order': [1], 'items': [['tea', None]]}
    """
    if isinstance(value, pd.DataFrame | pd.Series) or not is_frame(value):
        return value
    is_stream = hasattr(value, "__arrow_c_stream__")
    data = pa.chunked_array(value if is_stream else [pa.array(value)])
    if not pa.types.is_struct(data.type):
        return _convert_to_series(data)
    frame = pd.DataFrame(dict(enumerate(map(_convert_to_series, data.flatten()))), copy=False)
    return frame.set_axis(data.type.names, axis="columns")


def normalize_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decode dictionaries, string views, UUIDs and decimals to strings, integers or floats."""
    if pa.types.is_dictionary(column.type):
        values = [normalize_column(pa.chunked_array([c.dictionary])) for c in column.chunks]
        chunks = [v.combine_chunks().take(c.indices) for v, c in zip(values, column.chunks)]  # noqa: B905
        return pa.chunked_array(chunks, None if chunks else pa.large_string())
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    if isinstance(column.type, pa.UuidType):
        return pa.chunked_array([[uuid and str(uuid) for uuid in column.to_pylist()]], pa.string())
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # raised for a fraction, or an integer past 64 bits
            return column.cast(pa.int64())
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.decimal256(76, 0)).cast(pa.string())
        return column.cast(pa.string()).cast(pa.float64())  # a direct cast is not correctly rounded
    return column


def _convert_to_series(column: pa.ChunkedArray) -> pd.Series:
    column = normalize_column(column)
    if pa.types.is_nested(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    nullable_dtype = None
    if column.null_count and pa.types.is_integer(column.type):  # float64 would round long ids
        nullable_dtype = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
    return column.to_pandas(types_mapper=lambda _: nullable_dtype, date_as_object=False)
