"""Read columns of a Parquet file, which can expand to far more data than it stores."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from movierec.core.errors import InputError
from movierec.io.files import (
    FREE_EXPANSION_BYTES,
    File,
    check_expansion,
    get_stored_size,
    read_bytes,
)

MAX_ROWS = 200_000_000  # about 4 GiB of ratings in memory
_BATCH_ROWS = 2**16  # the limits are checked after each batch
_VALUE_BYTES = {"INT64": 8, "DOUBLE": 8, "INT96": 8}  # any other value takes at least 4 once read


class ParquetTable:
    """A Parquet file. `partition_values` holds the constant columns that its path encodes."""

    def __init__(self, file: File, partition_values: dict[str, str | None]) -> None:
        self.name, self._content = file, pa.py_buffer(read_bytes(file))
        self._parquet = pq.ParquetFile(self._content)
        if self._parquet.metadata.num_rows > MAX_ROWS:
            raise InputError(f"{file} exceeds the limit of {MAX_ROWS:,} rows.")
        stored_names = self._parquet.schema_arrow.names
        self._constants = {k: v for k, v in partition_values.items() if k not in stored_names}
        self.header: list[str] = [*stored_names, *self._constants]
        self.width = len(self.header)

    def read_columns(self, indices: list[int], columns: object) -> list[pa.ChunkedArray]:
        """Return the columns at `indices`."""
        names = [self.header[index] for index in indices]
        table = self._read_within_limits(sorted(set(names) - set(self._constants)))
        for name, value in self._constants.items():
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        return [table[name] for name in names]

    def _read_within_limits(self, names: list[str]) -> pa.Table:
        """Check the number of values before reading, and the length of strings during it."""
        metadata, stored_size = self._parquet.metadata, get_stored_size(self.name)
        row_groups = range(metadata.num_row_groups)
        expanded_size, batch_rows, dictionary_paths = 0, _BATCH_ROWS, []
        for index in range(metadata.num_columns):
            leaf = metadata.schema.column(index)
            if not any(f"{leaf.path}.".startswith(f"{name}.") for name in names):
                continue
            chunks = [metadata.row_group(group).column(index) for group in row_groups]
            sizes = [chunk.total_uncompressed_size for chunk in chunks]
            width = max(_VALUE_BYTES.get(leaf.physical_type, 4), leaf.length)
            expanded_size += max(sum(sizes), width * sum(chunk.num_values for chunk in chunks))
            # Two encodings store a long string once, however often it repeats. A dictionary can be
            # read without expanding it. Shared prefixes cannot, so they are read in small batches.
            if any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks):
                batch_rows = min(batch_rows, 1 + 4 * FREE_EXPANSION_BYTES // max(sizes))
            elif any(chunk.has_dictionary_page for chunk in chunks):
                dictionary_paths.append(leaf.path)
        check_expansion(self.name, stored_size, expanded_size)

        parquet = pq.ParquetFile(self._content, metadata=metadata, read_dictionary=dictionary_paths)
        batches, string_bytes = [], 0
        for batch in (b for g in row_groups for b in parquet.iter_batches(batch_rows, [g], names)):
            string_bytes += sum(map(_count_string_bytes, batch.columns))
            check_expansion(self.name, stored_size, string_bytes)
            batches.append(batch)
        return pa.Table.from_batches(batches) if batches else parquet.schema_arrow.empty_table()


def _count_string_bytes(cells: Any) -> int:
    """Return the size of the strings in `cells` once their dictionaries are decoded."""
    if pa.types.is_struct(cells.type):
        return sum(map(_count_string_bytes, cells.flatten()))
    if isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _count_string_bytes(cells.values)
    if pa.types.is_dictionary(cells.type) and not pa.types.is_primitive(cells.type.value_type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    return 0 if pa.types.is_primitive(cells.type) else int(cells.nbytes)
