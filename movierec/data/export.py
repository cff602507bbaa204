"""Write tables atomically, in the format that a path's suffix names."""

import bz2
import gzip
import lzma
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from html import escape
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from movierec.core import parallel
from movierec.core.errors import InputError
from movierec.io.csv_lines import format_csv_lines
from movierec.io.paths import atomic_path, resolve_user_path

if TYPE_CHECKING:
    from movierec.core.results.base import Patterns

_COMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SUFFIXES = {
    "CSV": (".csv", ".txt", *(f".csv{suffix}" for suffix in _COMPRESSORS)),
    "Parquet": (".parquet", ".pq"),
    "SQLite": (".sqlite", ".sqlite3", ".db"),
    "HTML": (".html", ".htm"),
}
MAX_HTML_ROWS = 100_000  # a browser needs several seconds to sort a table of this size
_BLOCK_ROWS = 2**15  # a block's hash tables and strings fit in the CPU cache
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title></head>
<body style="font-family:system-ui,sans-serif;margin:1rem"><h1 style="font-size:1.2rem">{title}</h1>
{script}{table}</body></html>
"""


def get_table_format(
    path: str | os.PathLike[str], formats: Sequence[str] = ("CSV", "Parquet", "SQLite")
) -> str:
    """Return which of `formats` the suffix of `path` names, or raise `InputError`.

    If there is only one format, a path without a suffix, such as /dev/stdout, is accepted too.
    """
    file = resolve_user_path(path)
    for name in formats:
        if file.name.lower().endswith(SUFFIXES[name]) or (len(formats) == 1 and not file.suffix):
            return name
    expected = " or ".join(SUFFIXES[name][0] for name in formats)
    raise InputError(f"path must end in {expected} to write {' or '.join(formats)}, got {path}.")


def write_table(
    frame: pd.DataFrame, path: str | os.PathLike[str], table_name: str, index_columns: Sequence[str]
) -> None:
    """Write CSV, Parquet or SQLite, according to the suffix of `path`.

    Parameters
    ----------
    frame : DataFrame
        The table. Its index is not written.
    path : path
        The output file. An existing SQLite database keeps its other tables.
    table_name : str
        The name of the SQLite table.
    index_columns : sequence of str
        The columns of the SQLite table's index.
    """
    match get_table_format(path):
        case "CSV":
            write_csv(frame, path)
        case "Parquet":
            write_parquet(frame, path)
        case _:
            file = resolve_user_path(path)
            with nullcontext(file) if file.is_file() else atomic_path(path) as database_path:
                try:
                    _replace_sqlite_table(frame, database_path, table_name, index_columns)
                except sqlite3.Error as error:
                    message = f"Cannot write {path}: {error}. Choose another path."
                    raise InputError(message) from error


def _replace_sqlite_table(
    frame: pd.DataFrame, path: Path, name: str, index_columns: Sequence[str]
) -> None:
    """Recreate the table in one transaction, so that its column types follow `frame`."""
    index_name = f"{name}_by_{index_columns[0].removesuffix('_id')}"
    with closing(sqlite3.connect(path, autocommit=False)) as database, database:
        columns = [row[1] for row in database.execute(f'PRAGMA table_info("{name}")')]
        query = "SELECT name, sql FROM sqlite_master WHERE tbl_name = ? AND type != 'table'"
        indexes_and_triggers = dict(database.execute(f"{query} AND sql NOT NULL", [name]))
        if columns and columns != list(frame.columns) and index_name not in indexes_and_triggers:
            raise sqlite3.Error(f"it has a table {name} of its own, with other columns")
        database.execute(f'DROP TABLE IF EXISTS "{name}"')
        database.execute(pd.io.sql.get_schema(frame, name, con=database))
        values = [column.to_numpy(object, na_value=None) for _, column in frame.items()]
        insert = f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(values))})'
        database.executemany(insert, zip(*values, strict=True))
        create_index = f'CREATE INDEX "{index_name}" ON "{name}" ({", ".join(index_columns)})'
        for statement in (indexes_and_triggers | {index_name: create_index}).values():
            database.execute(statement)


def write_csv(
    frame: pd.DataFrame | Iterable[pd.DataFrame], path_or_buffer: str | os.PathLike[str] | IO[Any]
) -> None:
    """Write UTF-8 CSV without the index. Text that starts like a formula gets a leading '.

    Parameters
    ----------
    frame : DataFrame or iterable of DataFrame
        The table, or its blocks, which have the same columns and are written one at a time.
    path_or_buffer : path or file object
        A name that ends in .csv.gz, .csv.bz2 or .csv.xz gives a compressed file.

    Examples
    --------
    >>> import sys
    >>> write_csv((pd.DataFrame({"item": [item]}) for item in ["tea", "=1+1"]), sys.stdout)
    item
    tea
    '=1+1
    """
    with ExitStack() as stack:
        stream: Any = path_or_buffer
        if not hasattr(stream, "write"):
            get_table_format(stream, ["CSV"])
            open_file = _COMPRESSORS.get(Path(stream).suffix.lower(), open)
            stream = stack.enter_context(open_file(stack.enter_context(atomic_path(stream)), "wb"))
        is_text = _is_text_stream(stream)
        blocks = _iter_blocks([frame] if isinstance(frame, pd.DataFrame) else frame)
        for lines in parallel.stream_in_threads(format_csv_lines, blocks):
            stream.write(str(lines, "utf-8") if is_text else lines)
        if not is_text:
            stream.flush()


def _iter_blocks(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield the header as a frame of one row, and then the rows in blocks."""
    for index, frame in enumerate(frames):
        if index == 0:
            yield pd.DataFrame([list(frame.columns)], dtype=object)
        for start, stop in parallel.split_range(len(frame), _BLOCK_ROWS):
            yield frame.iloc[start:stop]


def _is_text_stream(stream: IO[Any]) -> bool:
    try:
        stream.write("")
    except TypeError:
        return False
    return True


def write_parquet(table: pd.DataFrame | pa.Table, path: str | os.PathLike[str]) -> None:
    """Write Parquet without the index, in a form that `pandas.read_parquet` opens."""
    import pyarrow.parquet as pq

    get_table_format(path, ["Parquet"])
    if isinstance(table, pd.DataFrame):
        # pandas cannot parse its own metadata for Arrow list columns.
        table = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    with atomic_path(path) as temporary_path:
        pq.write_table(table, temporary_path)


def write_html(patterns: Patterns, path: str | os.PathLike[str]) -> None:
    """Write the `table` of itemsets or rules as one page that embeds its scripts and styles."""
    import itables

    get_table_format(path, ["HTML"])
    if len(patterns) > MAX_HTML_ROWS:
        raise InputError(
            f"to_html writes at most {MAX_HTML_ROWS:,} rows, got {len(patterns):,}. Select fewer "
            f"with filter(...) or head({MAX_HTML_ROWS}), or use to_csv."
        )
    table = itables.to_html_datatable(
        patterns.table(None).reset_index(drop=True),
        connected=False,
        allow_html=False,
        maxBytes=0,
        pageLength=25,
        text_in_header_can_be_selected=False,  # a click anywhere on a header sorts
        layout={"top": None},  # itables hides the search box of a short table in its default layout
        style="table-layout:auto;width:100%",
        classes="display compact",
        display_logo_when_loading=False,
        table_id="patterns",
    )
    script = itables.javascript.generate_init_offline_itables_html(itables.options.dt_bundle)
    page = _PAGE.format(title=escape(patterns.describe()), script=script, table=table)
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(page, "utf-8")
