"""The one reader of users' tables: delimited text, workbooks, Parquet and frames."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movierec.core.errors import InputError
from movierec.core.formatting import format_count, format_list
from movierec.core.frames import convert_to_pandas, is_frame, normalize_column
from movierec.core.parallel import map_in_threads
from movierec.core.validation import reject_options
from movierec.io import converters
from movierec.io.columns import (
    Column,
    choose_columns,
    find_missing_columns,
    is_unnamed,
    match_header,
)
from movierec.io.delimited import TextTable
from movierec.io.files import detect_format, list_parts, read_text
from movierec.io.shell import command
from movierec.io.timestamps import parse_timestamps

__all__ = ["Column", "read_table"]

INSPECT_HINT = " To see how the file is parsed, run: "
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_table(
    source: Any,
    columns: Mapping[str, Column] | None = None,
    *,
    order: Sequence[str] = (),
    others: bool = False,
    encoding: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """Read a table as people save it, or raise an error that names the file, line and cause.

    Cells are trimmed, and blank rows and repeated headers are dropped.

    Parameters
    ----------
    source : path, list of paths or frame
        A file, a zip of one file, a glob, a directory of parts, a list of files, or a pandas,
        polars, Arrow or DuckDB table.
    columns : mapping of str to Column, optional
        The columns to return, under these names. An optional column that the table lacks is
        omitted. By default every column is returned as text under its own header.
    order : sequence of str
        The names of the columns of a file without a header. By default a header is required.
    others : bool
        Also return the columns that `columns` does not name, as text.
    encoding, day_first, sheet, sep, header : optional
        As for `movierec.load`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> frame = pd.DataFrame({"Order No.": ["1.0", "2.0"], "SKU": ["007", "12"]})
    >>> columns = {
    ...     "basket": Column("id", aliases=["order no"], required=True),
    ...     "item": Column("text", aliases=["sku", "product"], required=True),
    ... }
    >>> read_table(frame, columns).to_dict("list")
    {'basket': [1, 2], 'item': ['007', '12']}
    """
    columns = columns or {}
    table = Table(
        source, columns, bool(order), encoding=encoding, sheet=sheet, sep=sep, header=header
    )
    names = table.header or [*order, *[""] * table.width][: table.width]
    indices = choose_columns(table.name, names, columns, others or not columns, bool(table.header))
    return table.read_frame(indices, columns, day_first)


class Table:
    """An opened table in one or more parts, whose header is known and whose cells are unread.

    `columns` guides the search for the header. `head` holds the first data rows of a text.
    With `skip_broken`, lines with the wrong number of cells are counted, and are no error.
    """

    def __init__(
        self,
        source: Any,
        columns: Mapping[str, Column],
        allow_headerless: bool = False,
        skip_broken: bool = False,
        **options: Any,
    ) -> None:
        self.name = get_source_name(source)
        allow_headerless |= any(column.position is not None for column in columns.values())
        sources = [source] if is_frame(source) else list_parts(source)
        with self.locate_errors():
            self.parts, self._encodings = zip(
                *(
                    _open_part(
                        columns, allow_headerless, skip_broken, part, len(sources) > 1, **options
                    )
                    for part in sources
                ),
                strict=True,
            )
        self.text_parts = [part for part in self.parts if isinstance(part, TextTable)]
        self.header, self.width = self.parts[0].header, self.parts[0].width
        self.head = self.text_parts[0].head if self.text_parts else []
        for part in self.parts:
            if (part.header, part.width) != (self.header, self.width):
                raise InputError(
                    f"{self.parts[0].name} and {part.name} have different columns. Give one file, "
                    "or a glob that matches the parts of one table."
                )

    @property
    def first_short_line(self) -> int:
        """The first line of the last read that had fewer cells than the header, or 0."""
        return next(filter(None, (part.first_short_line for part in self.text_parts)), 0)

    def read_frame(
        self, indices: Mapping[str, int], columns: Mapping[str, Column], day_first: bool | None
    ) -> pd.DataFrame:
        """Read the columns at `indices`, converted as `columns` describes, or else as text."""
        return self.convert_cells(self.read_cells(indices, columns), columns, day_first)

    def read_cells(
        self, indices: Mapping[Any, int], columns: Mapping[str, Column]
    ) -> dict[str, pa.ChunkedArray]:
        """Read the columns at `indices` as stored, without blank rows and repeated headers."""
        if not indices:
            return {}
        specs = [columns.get(name, Column()) for name in indices]
        with self.locate_errors():
            pieces = [part.read_columns(list(indices.values()), specs) for part in self.parts]
        self._row_offsets = np.cumsum([0, *(len(piece[0]) for piece in pieces)])
        cells = dict(zip(indices, map(_concatenate_parts, zip(*pieces, strict=True)), strict=True))
        self._row_indices: Any = None  # of the rows that remain, unless all do
        if any(map(_is_all_numbers, cells.values())):  # then no row is blank or a header
            return cells
        return self.take_rows(cells, self._find_data_rows(cells, indices))

    def take_rows(self, cells: dict[str, Any], rows: Any) -> dict[str, Any]:
        """Select `rows`, by index or by mask, so that later errors still name the right lines."""
        rows = np.flatnonzero(rows) if pa.types.is_boolean(rows.type) else rows.to_numpy()
        self._row_indices = rows if self._row_indices is None else self._row_indices[rows]
        return {name: column.take(rows) for name, column in cells.items()}

    def convert_cells(
        self, cells: dict[str, Any], columns: Mapping[str, Column], day_first: bool | None
    ) -> pd.DataFrame:
        """Convert `cells` in parallel, removing each column from it to release its memory."""

        def pop_and_convert(name: str) -> Any:
            with self.locate_errors(name):
                return _convert_column(
                    cells.pop(name), name, columns.get(name, Column()), day_first
                )

        names = list(cells)
        converted = map_in_threads(pop_and_convert, names)
        return pd.DataFrame(dict(zip(names, converted, strict=True)), copy=False)

    def convert_series(
        self, cells: pd.Series, name: str, column: Column, day_first: bool | None
    ) -> pd.Series:
        """Convert a text column of the last frame read, or any of its rows, to another type."""
        text = converters.convert_series_to_arrow(
            cells.reindex(range(cells.index.max() + 1 if len(cells) else 0))
        )
        return self.convert_cells({name: text}, {name: column}, day_first)[name][cells.index]

    @contextmanager
    def locate_errors(self, column_name: object = None) -> Iterator[None]:
        """Convert an invalid cell, or an error of Arrow, to an InputError that names the source."""
        try:
            yield
        except converters.InvalidCellError as error:
            row = error.row if self._row_indices is None else self._row_indices[error.row]
            index = np.searchsorted(self._row_offsets, row, "right") - 1
            part, row = self.parts[index], row - self._row_offsets[index]
            where = (
                f"line {part.find_line(row):,}"
                if isinstance(part, TextTable)
                else f"row {row + 1:,}"
            )
            raise InputError(f"{part.name}, {where}: ", error.cause) from None
        except (pa.ArrowException, OSError) as error:
            subject = f": the column {column_name!r}" if column_name else ""
            raise InputError(f"{self.name}{subject} cannot be read ({error}).") from error

    def list_skipped(self, used_indices: Sequence[int]) -> list[str]:
        """Describe the title lines, and the columns outside `used_indices`."""
        labels = self.header or range(self.width)
        unused = [
            label for index, label in enumerate(labels)
            if index not in used_indices and not is_unnamed(label)
        ]  # fmt: skip
        title_count = sum(part.title_line_count for part in self.text_parts)
        return [f"{format_count(title_count, 'line')} at the top"] * bool(title_count) + [
            f"the column{'s' * (len(unused) > 1)} {format_list(unused, 20)}"
        ] * bool(unused)

    def describe_storage(self) -> str:
        """Describe the number of parts, any legacy encoding and any short rows, for a summary."""
        line = self.first_short_line
        return "".join([
            f" in {len(self.parts):,} files" * (len(self.parts) > 1),
            format_encodings(self._encodings),
            f", with short rows padded from line {line:,}" if line else "",
        ])  # fmt: skip

    def _find_data_rows(self, cells: dict[str, Any], indices: Mapping[str, int]) -> Any:
        """Return a mask of the rows that are neither blank nor a repetition of the header."""
        mask = reduce(
            pc.or_,
            [
                pc.invert(_trim_strings(column).is_null(nan_is_null=True))
                for column in cells.values()
            ],
        )
        # In a single column, a cell may well equal its header.
        if self.header and len(self.text_parts) == len(self.parts) and len(cells) > 1:
            differs = [
                pc.not_equal(_trim_strings(cells[n]), self.header[i]) for n, i in indices.items()
            ]
            mask = pc.and_(mask, reduce(pc.or_kleene, differs).fill_null(False))
        return mask


@contextmanager
def suggest_inspect(source: object) -> Iterator[None]:
    """Append a reference to `movierec inspect` to any InputError about the file `source`."""
    try:
        yield
    except InputError as error:
        if isinstance(source, str | os.PathLike) and os.path.isfile(source):
            error.args += (INSPECT_HINT, command("movierec", "inspect", os.fspath(source)))
        raise


def get_source_name(source: Any) -> object:
    """Return the name of a table's source for use in messages."""
    if isinstance(source, list | tuple) and source:
        return f"{source[0]}{f' and {len(source) - 1:,} more' * (len(source) > 1)}"
    return "The DataFrame" if is_frame(source) else source


def format_encodings(encodings: Iterable[str | None]) -> str:
    """Format `encodings` for a summary. ASCII and UTF-8 need no mention."""
    names = set(filter(None, encodings)) - {"ascii", "utf-8", "utf-8-sig"}
    return f", decoded as {' and '.join(sorted(names))}" if names else ""


class _FrameTable:
    """A pandas or foreign frame, with the interface of TextTable and ParquetTable."""

    name = "The DataFrame"

    def __init__(self, source: Any) -> None:
        frame = pd.DataFrame(convert_to_pandas(source))
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        self._frame = frame.reset_index(levels) if levels else frame
        self.header, self.width = list(self._frame), self._frame.shape[1]

    def read_columns(self, indices: list[int], columns: object) -> list[pa.ChunkedArray]:
        return map_in_threads(_convert_to_arrow, [self._frame.iloc[:, i] for i in indices])


def _open_part(
    columns: Mapping[str, Column],
    allow_headerless: bool,
    skip_broken: bool,
    source: Any,
    is_part: bool,
    encoding: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    header: bool | None = None,
) -> tuple[Any, str | None]:
    """Return the table in `source`, and the encoding if it is a text file."""
    file, file_format = ("The DataFrame", "frame") if is_frame(source) else detect_format(source)
    if file_format != "xlsx":
        reject_options(f"{file} is not a workbook", sheet=sheet)
    if file_format in ("frame", "parquet"):
        reject_options(f"{file} has named columns", sep=sep, header=header)
    if file_format == "frame":
        return _FrameTable(source), None
    if file_format == "parquet":
        from movierec.io.parquet import ParquetTable

        # Among several parts, a directory such as year=2024 encodes a column.
        pairs = re.findall(r"([^/\\=]+)=([^/\\]*)(?=[/\\])", str(file))
        values = {key: None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
        return ParquetTable(file, values if is_part else {}), None

    if file_format == "text":
        name, (utf8, encoding) = file, read_text(file, encoding, memory_map=True)
    else:
        from movierec.io.excel import read_sheet

        def has_columns(text: str) -> bool:
            cells = TextTable(file, text.encode(), columns, False, ",").header
            return not find_missing_columns(match_header(cells or [], columns), columns)

        name, text = read_sheet(file, sheet, has_columns)
        utf8, encoding, sep = text.encode(), None, sep or ","
    return TextTable(name, utf8, columns, allow_headerless, sep, header, skip_broken), encoding


def _concatenate_parts(pieces: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Join the parts of a column, as text if their types differ."""
    pieces = list(map(normalize_column, pieces))
    if len({piece.type for piece in pieces}) > 1:
        pieces = list(map(converters.convert_to_text, pieces))
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def _trim_strings(column: Any) -> Any:
    """Trim strings, and make blank ones null. A concatenated file may have byte-order marks."""
    if not converters.is_string(column):
        return column
    text = pc.utf8_trim(column, " \t\r\n\xa0\ufeff")
    return pc.if_else(pc.equal(text, ""), None, text)


def _is_all_numbers(column: pa.ChunkedArray) -> bool:
    if column.null_count or not converters.is_string(column):
        return not column.null_count and pa.types.is_integer(column.type)
    return all(pc.all(pc.ascii_is_decimal(cells)).as_py() for cells in (column[:9], column))


def _convert_to_arrow(column: pd.Series) -> pa.ChunkedArray:
    try:
        array = pa.array(column.copy(), from_pandas=True)  # the result must not share memory
    except pa.ArrowException, OverflowError:  # numbers and text mixed
        array = pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _convert_column(cells: Any, name: str, column: Column, day_first: bool | None) -> Any:
    """Convert Arrow `cells` to a numpy array or a Series, as `column` describes."""
    if column.kind == "id":
        return converters.convert_to_ids(cells, name, column)
    if column.kind == "time":
        return parse_timestamps(cells, name, column, day_first)
    if column.kind == "text":
        return converters.convert_to_text(cells).to_pandas()
    return converters.convert_to_numbers(cells, name, column)
