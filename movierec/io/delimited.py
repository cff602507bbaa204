"""Read delimited text with Arrow.

The separator, the header and the width are inferred from a prefix, and validated on every row.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from movierec.core.errors import InputError, Option
from movierec.io.columns import (
    Column,
    find_missing_columns,
    is_default_header,
    match_header,
    normalize_header,
)
from movierec.io.files import MAX_CELL_LENGTH
from movierec.io.numeric_kernel import parse_numeric_columns

HEAD_ROWS = 100  # enough to pass any title rows and outnumber them
HEAD_BYTES = 2**20  # holds the widest header allowed, and a few long rows
MAX_COLUMNS = 20_000  # above a spreadsheet's 16,384
MAX_LINE_LENGTH = 8 * MAX_CELL_LENGTH
SEPARATORS = ("::", "\t", ";", ",", "|")  # of two that fit equally well, the earlier is chosen
ARFF_SIGNATURE = r"(?i)(\s*+%.*\n)*+\s*@relation\s"
_OTHER_FORMATS = {
    "in Weka's ARFF layout, which only read_baskets reads": ARFF_SIGNATURE,
    "in the Netflix Prize's layout, with a block of user,rating,date under each movie's id": (
        r"\d+:\s*\n\d+,\d,"
    ),
    "not a text file": r"[^\x00]{0,100}\x00",
    "JSON": r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{]\s|\[\s*(\[[\["\x27\d]|\{"))',
    "a web page (HTML) or XML": r"(?i)\s*<(\?xml|!doctype|!--|html|head|meta|body|div|table)",
    "rich text": r"\{\\rtf",
    "a Git LFS pointer to a file that was not downloaded": r"version https://git-lfs",
}
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]\d+)?")
_END_MARKER = "\x1e\x1e"  # appended as a last line, which only an unclosed quote can absorb
_QUOTED_CELL = rb'"[^"]*"'
_FENCED_TEXT = re.compile(rb"(?s)(\s*+)`{3,}+ *+\w*+ *+(.*[\r\n]) *`{3,}\s*")  # Markdown
_BLOCK_BYTES = 2**20  # Arrow's default, which fits the processor's cache


class Row(NamedTuple):
    """The trimmed cells of a record, and its first and last line, counted from 1."""

    cells: list[str]
    first_line: int
    last_line: int


def check_text_format(source_name: object, head: str) -> None:
    """Reject text in another format, which would otherwise be split into meaningless cells."""
    for description, signature in _OTHER_FORMATS.items():
        if re.match(signature, head):
            raise InputError(
                f"{source_name} is {description}. Convert it, as in a spreadsheet program, and "
                "save the table as CSV."
            )


def check_separator(sep: object) -> None:
    """Reject a `sep` that is neither None nor one character."""
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n'):
        raise InputError(Option("sep"), f' must be one character, such as "," or " ", got {sep!r}.')


def get_delimiter(separator: str) -> str:
    """Return the byte that stands for `separator`, since parsers take no longer delimiter."""
    return separator if len(separator.encode()) == 1 else "\x1f"


def iterate_rows(
    source_name: object, lines: Iterable[str], separator: str, quoted: bool = True
) -> Iterator[Row]:
    r"""Yield a row for each record that is not an empty line. A run of spaces is one separator.

    >>> [row.cells for row in iterate_rows("", ['a, "b,c"\n', "\n", "d"], ",")]
    [['a', 'b,c'], ['d']]
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    delimiter = get_delimiter(separator)
    synonym = "\t" if separator == " " else separator
    reader = csv.reader(
        (line.replace(synonym, delimiter) for line in chain(lines, [_END_MARKER])),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    first_line = 1
    try:
        for cells in reader:
            if cells and not cells[-1].endswith(_END_MARKER):
                yield Row(list(map(str.strip, cells)), first_line, reader.line_num)
            elif cells and cells != [_END_MARKER]:
                raise InputError(
                    f"{source_name}, line {first_line:,}: a quote opens here and never closes. "
                    "Close or remove it."
                )
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source_name}, line {first_line:,}: a quote never closes, or the line exceeds the "
            f"limit of {MAX_LINE_LENGTH:,} characters."
        ) from error


def _find_header(
    samples: dict[str, list[Row]], columns: Mapping[str, Column], sep: str | None
) -> tuple[str, int] | None:
    """Return the separator and the index of the row that names most of `columns`, if any does."""
    keys = {normalize_header(key) for name, c in columns.items() for key in [name, *c.aliases]}
    # One optional name is not enough: it may be data, such as a movie called "Time".
    best_score, best = (False, 1), None
    for separator, rows in samples.items():
        for index, row in enumerate(rows):
            if not keys.isdisjoint(map(normalize_header, row.cells)):
                matches = match_header(row.cells, columns, by_position=False)
                score = (bool(matches) and not find_missing_columns(matches, columns), len(matches))
                # The words of a title must not pass for a header.
                is_prose = separator == " " != sep and len(matches) < max(2, len(row.cells))
                if score > best_score and not is_prose:
                    best_score, best = score, (separator, index)
    return best


def _sample_rows(head: str, separator: str) -> list[Row]:
    """Return the first rows that are not blank, up to any quote that the prefix leaves open."""
    rows: list[Row] = []
    with suppress(InputError):
        records = iterate_rows("", io.StringIO(head, None), separator, quoted=separator != "::")
        rows.extend(islice((row for row in records if any(row.cells)), HEAD_ROWS))
    return rows


def _rank_separators(prefix: str, sep: str | None) -> dict[str, list[Row]]:
    """Split `prefix` by each candidate separator. The first splits most rows most evenly."""
    check_separator(sep)
    candidates = [sep] if sep else [*(s for s in SEPARATORS if s in prefix), " ", ","]
    samples = {candidate: _sample_rows(prefix, candidate) for candidate in candidates}
    # Spaces also occur inside cells, so they compete only among numbers, or for lack of a rival.
    is_numeric = re.fullmatch(r"[\d.,+\- \r\n]*", prefix) and not re.search(", | ,", prefix)

    def score_separator(separator: str) -> tuple[int, int, int]:
        widths = Counter(len(row.cells) for row in samples[separator] if len(row.cells) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return (
            (widths.total(), count, width)
            if separator != " " or is_numeric
            else (0, bool(widths), 0)
        )

    return {s: samples[s] for s in sorted(samples, key=score_separator, reverse=True)}


def _find_first_data_row(rows: list[Row], index: int) -> int:
    """Return where the data of a headerless table starts, given its first full row at `index`."""
    first, below = rows[index].cells, rows[index + 1 :]
    # pandas' default header names nothing. With up to three cells, it may be the row of user 0.
    if (
        below
        and is_default_header(first)
        and (len(first) > 3 or all(r.cells[0] != "0" for r in below))
    ):
        return index + 1
    # A short row that starts with a number is data, not a title.
    return next(i for i, row in enumerate(rows) if i == index or _NUMBER.fullmatch(row.cells[0]))


def _find_first_full_row(rows: list[Row]) -> int:
    """Return the index of the first row below any titles, which fill fewer cells than the rest."""
    filled_counts = [sum(map(bool, row.cells)) for row in rows]
    modal_count = Counter(filled_counts).most_common(1)[0][0]
    min_count = min(modal_count, max(2, modal_count - 1))
    return next(index for index, count in enumerate(filled_counts) if count >= min_count)


def _is_header(source_name: object, first: list[str], below: list[list[str]]) -> bool:
    """Return whether `first` is a header: it lacks the digits of its columns, and never recurs."""
    columns = [(cell, list(filter(None, rest))) for cell, *rest in zip_longest(first, *below)]
    has_digit = re.compile(r"\d").search
    if any(cell and (_NUMBER.fullmatch(cell) or cell in rest) for cell, rest in columns):
        # Numbers can name the columns of a matrix, whose first cell is then blank or a word.
        corner, ids = columns[0]
        return (
            corner != "NA" and not has_digit(corner) and len(ids) > 1 and all(map(has_digit, ids))
        )
    cells = [cell for cell, rest in columns if cell and rest and all(map(has_digit, rest))]
    if below and not cells:
        raise make_first_line_error(source_name, first, "a header", "data")
    return not below or not all(map(has_digit, cells))


def make_first_line_error(
    source_name: object, cells: list[str], if_header: str, if_data: str
) -> InputError:
    """Build the error for a first line that may or may not be data."""
    return InputError(
        f"{source_name} starts with {', '.join(map(repr, cells[:6])):.200}. If that is "
        f"{if_header}, give ", Option("header", True), f". If it is {if_data}, give ",
        Option("header", False), ".",
    )  # fmt: skip


class TextTable:
    """A table in the text `utf8`, which is bytes or a memory map.

    The header is the row that names most of `columns`. If no row names the required ones, it is
    the first full row, unless `allow_headerless` is set and that row resembles the data below it.
    `head` holds the first data rows.
    """

    def __init__(
        self,
        name: object,
        utf8: Any,
        columns: Mapping[str, Column],
        allow_headerless: bool,
        sep: str | None = None,
        header: bool | None = None,
        skip_broken: bool = False,
    ) -> None:
        if fenced := _FENCED_TEXT.fullmatch(utf8):
            utf8 = fenced[1] + fenced[2]  # the line numbers are unchanged
        self.name, self._utf8, self._skip_broken = name, utf8, skip_broken
        self.broken_row_count, self.first_short_line = 0, 0
        prefix = utf8[:HEAD_BYTES].decode(errors="ignore")
        check_text_format(name, prefix)
        if not prefix.strip(' \t\r\n,;"'):
            raise InputError(f"{name} is empty.")
        samples = _rank_separators(prefix, sep)
        named = None if header is False else _find_header(samples, columns, sep)
        separator = named[0] if named else next(iter(samples))
        if not (named or allow_headerless or sep):  # then spaces belong to a column of names
            separator = separator.replace(" ", ",")
        rows = samples[separator] or [Row([prefix.strip()], 1, 1)]  # a quote opens on line 1
        index = named[1] if named else _find_first_full_row(rows)
        first, below = rows[index].cells, [row.cells for row in rows[index + 1 :]]
        if len(first) > MAX_COLUMNS:
            raise InputError(f"{name} exceeds the limit of {MAX_COLUMNS:,} columns.")
        if header is None and allow_headerless and not named:
            header = bool(match_header(first[:1], columns, False)) or _is_header(name, first, below)
        self.header = None if header is False else first
        if self.header:
            self.head, self.width, self._skipped_lines = below, len(first), rows[index].last_line
        else:
            index = _find_first_data_row(rows, index)
            self.head, self._skipped_lines = (
                [r.cells for r in rows[index:]],
                rows[index].first_line - 1,
            )
            self.width = max(i + 1 for cells in self.head for i, cell in enumerate(cells) if cell)
        self.title_line_count, self._separator = index, separator
        # Programs that write "::", or "|" without a header, do not escape quotes.
        self._quoted = separator != "::" and (separator != "|" or header is not False)

    def read_columns(self, indices: list[int], columns: list[Column]) -> list[pa.ChunkedArray]:
        """Return the `columns` at `indices`, as strings or, from a large file, as numbers."""
        text, _ = blank_r_missing_values(self._utf8)
        line_ends = islice(re.finditer(rb"\r\n?|\n|\Z", text), self._skipped_lines)
        offset = max((line_end.end() for line_end in line_ends), default=0)
        body = memoryview(text)[offset:]
        delimiter = get_delimiter(self._separator)
        if delimiter != self._separator:
            body = memoryview(bytes(body).replace(self._separator.encode(), delimiter.encode()))
        kinds = {index: column.kind for index, column in zip(indices, columns, strict=True)}
        if len(kinds) == len(indices) and (
            parsed := parse_numeric_columns(
                body, delimiter, list(map(kinds.get, range(self.width)))
            )
        ):
            return [parsed[index] for index in indices]
        quoted = self._quoted and text.find(b'"', offset) >= 0
        # Arrow would silently misread runs of spaces, spaces before a quote and an unclosed quote.
        irregular = [b"  ", b"\n ", b" \n", b" \r", b"\t"] if delimiter == " " else []
        irregular += [f'{delimiter} "'.encode(), b'\n "'] if quoted else []
        if all(text.find(pattern, max(offset - 1, 0)) < 0 for pattern in irregular) and not (
            quoted and np.count_nonzero(np.frombuffer(body, np.uint8) == ord('"')) % 2
        ):
            with suppress(pa.ArrowInvalid):  # raised for a row of another width
                return _parse_columns(body, delimiter, quoted, self.width, indices, _BLOCK_BYTES)
        required = [i for i, column in zip(indices, columns, strict=True) if column.required]
        body = self._normalize_rows(text, max(required, default=0) + 1)
        return _parse_columns(body, ",", True, self.width, indices, 8 * MAX_LINE_LENGTH)

    def find_line(self, index: int) -> int:
        """Return the line number of the row at `index`, by parsing the text again."""
        return next(islice(self._iterate_rows(self._utf8), index, None)).first_line

    def _iterate_rows(self, text: Any) -> Iterator[Row]:
        lines = io.TextIOWrapper(io.BytesIO(text), "utf-8")
        rows = iterate_rows(self.name, lines, self._separator, self._quoted)
        return (row for row in rows if row.first_line > self._skipped_lines)

    def _normalize_rows(self, text: Any, min_width: int) -> memoryview:
        """Rewrite the rows as CSV of one width, without changing their number."""
        width, output = self.width, io.StringIO()
        writer, padding = csv.writer(output), [""] * width
        self.broken_row_count = 0
        for cells, line, _ in self._iterate_rows(text):
            if any(cells[width:]) or (len(cells) < min_width and any(cells)):
                if not self._skip_broken:
                    raise InputError(
                        f"{self.name}, line {line:,}: expected {width} cells, got {len(cells)} in "
                        f"{self._separator.join(cells)[:80]!r}. Correct the line, and put quotes "
                        f"around any cell that contains {self._separator!r}."
                    )
                self.broken_row_count += 1
                cells.clear()
            elif len(cells) < width and any(cells):
                self.first_short_line = self.first_short_line or line
            writer.writerow((cells + padding)[:width])
        return memoryview(output.getvalue().encode())


def blank_r_missing_values(text: Any) -> tuple[Any, int]:
    """Blank each unquoted NA if all other words are quoted, as R writes them, and count them."""
    if text[:1] != b'"' or text.find(b"NA") < 0:
        return text, 0
    bare_words = re.findall(rb"[A-Za-z]+", re.sub(_QUOTED_CELL, b"", text))
    if not set(bare_words) <= {b"NA", b"NaN", b"TRUE", b"FALSE", b"e"}:
        return text, 0
    return re.sub(
        rb"(%b)|\bNA\b" % _QUOTED_CELL, lambda cell: cell[1] or b'""', text
    ), bare_words.count(b"NA")


def _parse_columns(
    body: memoryview, delimiter: str, quoted: bool, width: int, indices: list[int], block_size: int
) -> list[pa.ChunkedArray]:
    names = list(map(str, range(width)))
    types = {names[index]: pa.string() for index in indices}  # as a number, the id 007 would be 7
    table = arrow_csv.read_csv(
        pa.BufferReader(body if len(body) else b"\n"),
        arrow_csv.ReadOptions(column_names=names, block_size=block_size),
        arrow_csv.ParseOptions(
            delimiter=delimiter, quote_char=quoted and '"', newlines_in_values=quoted
        ),
        arrow_csv.ConvertOptions(include_columns=list(types), column_types=types, check_utf8=False),
    )
    return [table[names[index]] for index in indices]
