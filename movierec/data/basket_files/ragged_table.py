"""The cells of a file whose rows may differ in length, and the splitting of text into them."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movierec.core.counting.csr import compute_offsets, concatenate_ranges
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.io.converters import ERROR_VALUES, MISSING_WORDS, match_pattern
from movierec.io.delimited import SEPARATORS, get_delimiter, iterate_rows
from movierec.io.files import MAX_CELL_LENGTH
from movierec.io.list_columns import parse_list_literal

MISSING = f"(?i){'|'.join(map(re.escape, MISSING_WORDS))}"
_PROSE = re.compile(r"[,;|] |\d,\d{3}\b(?!,)")
_SEPARATOR_MARGIN = 4  # a separator must occur in this many times as many lines as any other
_MIN_SEPARATOR_FRACTION = 0.05  # of the lines with spaces; a rarer one may be part of an item


@dataclass(frozen=True)
class RaggedTable:
    """Row `k` has the cells `values[codes[indptr[k]:indptr[k + 1]]]`. Code 0 is a blank cell."""

    indptr: Array
    codes: Array
    values: Array

    @classmethod
    def from_lists(cls, source_name: object, rows: Any) -> RaggedTable:
        """Encode an Arrow array, or a Python list, of lists of strings."""
        rows = rows if isinstance(rows, pa.Array) else pa.array(rows, pa.list_(pa.large_string()))
        cells = rows.values.dictionary_encode()
        raw_values = ["", *cells.dictionary.to_pylist()]
        if max(map(len, raw_values)) > MAX_CELL_LENGTH:
            raise InputError(f"{source_name} has an item of over {MAX_CELL_LENGTH:,} characters.")
        codes, values = pd.factorize(np.array(list(map(normalize_item, raw_values)), object))
        indptr = rows.offsets.to_numpy().astype(np.int64)
        return cls(indptr, codes[1:].astype(np.int32)[cells.indices.to_numpy()], values)

    @classmethod
    def from_text(cls, source_name: object, text: bytes, separator: str) -> RaggedTable:
        """Split the UTF-8 `text`, and drop the rows that are blank."""
        if is_quoted := b'"' in text and separator != "::":
            rows = list(_iterate_quoted_rows(source_name, text.decode(), separator))
        else:
            delimiter = get_delimiter(separator)
            text = (
                text.replace(separator.encode(), delimiter.encode())
                if separator != delimiter
                else text
            )
            cells = _split_after(text, delimiter.replace(" ", " \t")).dictionary_encode()
            ends_row = np.asarray(pc.ends_with(cells.dictionary, "\n"))[cells.indices.to_numpy()]
            values = pc.utf8_slice_codeunits(cells.dictionary, 0, -1)
            rows = pa.LargeListArray.from_arrays(
                np.r_[0, np.flatnonzero(ends_row) + 1],
                pa.DictionaryArray.from_arrays(cells.indices, values, safe=False),
            )
        table = cls.from_lists(source_name, rows)
        if separator != " " or is_quoted:
            return table.take(np.flatnonzero(np.maximum.reduceat(table.codes, table.indptr[:-1])))
        filled = np.flatnonzero(table.codes)  # a run of spaces is one separator
        return cls(pd.unique(filled.searchsorted(table.indptr)), table.codes[filled], table.values)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def sizes(self) -> Array:
        """The number of cells in each row, blank ones included."""
        return np.diff(self.indptr)

    @cached_property
    def counts(self) -> Array:
        """The number of occurrences of each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def column_indices(self) -> Array:
        """The index of each cell within its row."""
        return np.arange(len(self.codes)) - np.repeat(self.indptr[:-1], self.sizes)

    def get_row(self, index: int) -> list[str]:
        """Return a row's cells, without trailing blanks."""
        codes = self.codes[self.indptr[index] : self.indptr[index + 1]]
        return list(self.values[np.trim_zeros(codes, "b")])

    def count_recurrences(self, index: int) -> int:
        """Return how often the most frequent value of the row at `index` occurs in the table."""
        codes = self.codes[self.indptr[index] : self.indptr[index + 1]]
        return int(self.counts[codes[codes > 0]].max(initial=0))

    def get_column(self, index: int) -> Array:
        """Return the code of each row's cell at `index`."""
        cells = self.codes.take(self.indptr[:-1] + index, mode="clip") if len(self.codes) else 0
        return cells * (self.sizes > index)

    def get_used_values(self) -> Array:
        """Return the values that occur, other than the blank."""
        return self.values[1:][self.counts[1:] > 0]

    def match_values(self, pattern: str, codes: Array | slice = slice(None)) -> Array:
        """Return a mask of the `values` at `codes` that the RE2 `pattern` matches in full."""
        return np.asarray(match_pattern(pa.array(self.values[codes], pa.large_string()), pattern))

    def take(self, rows: Array | slice, first_column: int = 0) -> RaggedTable:
        """Select `rows`, in ascending order, and their cells from `first_column` on."""
        starts = self.indptr[:-1][rows] + first_column
        sizes = np.maximum(self.sizes[rows] - first_column, 0)
        # Consecutive rows need no copy, which would take a third of the time to read a file.
        is_range = (
            len(sizes) and not first_column and starts[-1] + sizes[-1] - starts[0] == sizes.sum()
        )
        codes = self.codes[
            slice(starts[0], starts[-1] + sizes[-1])
            if is_range
            else concatenate_ranges(starts, sizes)
        ]
        return RaggedTable(compute_offsets(sizes), codes, self.values)


def normalize_item(name: str) -> str:
    """Trim `name`, and unify accents and spaces that look alike. An error value becomes blank."""
    name = unicodedata.normalize("NFC", name.strip()).replace("\N{NO-BREAK SPACE}", " ")
    return "" if name in ERROR_VALUES else name


def detect_separator(source_name: object, text: bytes) -> str:
    """Return the separator that occurs in far more lines than any other; without one, a space."""
    if not text.translate(None, b"0123456789 \t\n"):
        return " "
    lines = _split_after(re.sub(rb'"[^"\n]*"', b'""', text) if b'"' in text else text)

    def count_lines(pattern: str) -> int:
        return int(pc.sum(pc.match_substring_regex(lines, pattern)).as_py())

    # A tab beside a comma or semicolon, or at either end of a line, is padding.
    patterns = {s: re.escape(s) for s in SEPARATORS} | {
        "\t": r"[^,;\s] *\t[ \t]*[^,;\s]|[^,;\s]\t\t"
    }
    counts = +Counter(
        {s: count_lines(pattern) for s, pattern in patterns.items() if s[0].encode() in text}
    )
    if not counts:
        # Quoted cells that each fill a line are one column, not words.
        return "," if b'"' in text and re.search(rb'(?m)^"[^"\n]*[,;|][^"\n]*"$', text) else " "
    (best, best_count), (second, second_count) = [*counts.most_common(), ("", 0)][:2]
    if best_count < _MIN_SEPARATOR_FRACTION * len(lines) and not second_count:
        second, second_count = (
            " ",
            round(_MIN_SEPARATOR_FRACTION * count_lines(r"\S +\S") / _SEPARATOR_MARGIN),
        )
    # A separator that splits all lines equally outweighs any rarer one, such as a decimal comma.
    is_even = second.strip(" ") and len(set(pc.count_substring(lines, best).to_numpy()) - {0}) == 1
    if best_count < (second_count + 1 if is_even else _SEPARATOR_MARGIN * second_count):
        raise InputError(
            f"{source_name} has both {best!r} and {second!r}. Give the separator of its items: ",
            Option("sep", best), " or ", Option("sep", second), ".",
        )  # fmt: skip
    return best


def split_lists(cells: Sequence[str], sep: str | None = None, delimited: bool = True) -> Any:
    """Split distinct `cells` that each hold a list of items, or return None if they hold items.

    Lists are literals such as ['a', 'b'], or, if `delimited`, items with a separator. Without
    `sep`, names such as "Monsters, Inc." stay whole: they read as prose, and their parts do not
    recur as items do.
    """
    if any(cells) and all(parse_list_literal(cell) is not None for cell in cells if cell):
        return [parse_list_literal(cell) or [] for cell in cells]
    is_numeric = all(re.fullmatch(r"[\d ]*", cell) for cell in cells)
    separator = sep or (" " if is_numeric else max(",;|\t", key="".join(cells).count))
    separated = [index for index, cell in enumerate(cells) if separator in cell]
    if not (delimited and separated):
        return None
    lists = [[item.strip(' "') for item in cell.split(separator)] for cell in cells]
    counts = Counter(chain.from_iterable(map(set, lists)))
    recurring_count = sum(sum(counts[item] > 1 for item in lists[i]) > 1 for i in separated)
    prose_count = sum(bool(_PROSE.search(cells[index])) for index in separated)
    is_list = sep or 3 * recurring_count >= len(separated) or 2 * prose_count < len(separated)
    return lists if is_list else None


def format_skipped(count: int, noun: str, reason: str = "") -> str:
    """Format an entry of a reader's list `skipped`, which is blank if `count` is 0."""
    return f"{format_count(count, noun)} {reason}".strip() if count else ""


def expand_list_cells(source_name: object, table: RaggedTable, sep: str | None) -> RaggedTable:
    """If `table` has one column, whose cells are lists, give each item a cell of its own."""
    if np.count_nonzero(table.codes) > np.count_nonzero(column := table.get_column(0)):
        return table
    rows, distinct = pd.factorize(column)
    lists = split_lists(table.values[distinct].tolist(), sep)
    return RaggedTable.from_lists(source_name, [lists[row] for row in rows]) if lists else table


def _iterate_quoted_rows(source_name: object, text: str, separator: str) -> Iterator[list[str]]:
    """Yield each row's cells, and reject a quoted cell that has absorbed further rows."""
    for cells, first, last in iterate_rows(source_name, io.StringIO(text, None), separator):
        if last > first and any("\n" in cell and separator in cell for cell in cells):
            raise InputError(
                f"{source_name}, line {first:,}: a quote opens here and closes only on line "
                f"{last:,}. Close or remove it."
            )
        yield cells


def _split_after(text: bytes, delimiters: str = "") -> pa.Array:
    """Split `text` after each line feed and each of the ASCII `delimiters`.

    The pieces keep their delimiters and share one buffer, which is several times as fast as
    Arrow's `split_pattern`.
    """
    data = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
    is_end = np.isin(data, np.frombuffer(f"\n{delimiters}".encode(), np.uint8), kind="sort")
    offsets = np.r_[0, np.flatnonzero(is_end) + 1]
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, data)))
