"""Convert an Arrow column to ids, numbers or text, or report the first invalid cell."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movierec.core.errors import InputError
from movierec.io.columns import Column
from movierec.io.files import MAX_CELL_LENGTH

NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
# A spreadsheet's error values are missing in a column of any type.
ERROR_VALUES = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")
# What R, pandas, databases and spreadsheets write for a missing value, in lower case.
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-")
# What they write for a boolean.
TRUE_WORDS, FALSE_WORDS = {"1", "1.0", "1,0", "true"}, {"0", "0.0", "0,0", "false"}
_INTEGER = r"0|-?[1-9]\d{0,18}"
_SCIENTIFIC = r"\d([.,]\d+)?[eE]\+\d+"


class InvalidCellError(Exception):
    """An invalid cell in the row at index `row`. The caller adds the file and line."""

    def __init__(self, row: int, *cause: object) -> None:
        self.row, self.cause = int(row), InputError(*cause)


def try_cast(cells: Any, *targets: pa.DataType) -> Any:
    """Cast `cells` to the first of `targets` that holds every cell; else return them as is."""
    for target in targets:
        with suppress(pa.ArrowInvalid):
            cells[:20].cast(target)  # a cast that fails in every row is slow
            return cells.cast(target)
    return cells


def convert_series_to_arrow(cells: pd.Series) -> pa.ChunkedArray:
    """Convert a pandas column to Arrow strings. Through a table, an empty column has a type too."""
    return pa.table({"cells": cells.astype("string")})["cells"]


def match_pattern(text: Any, pattern: str) -> Any:
    """Return a mask of the cells that `pattern` matches in full."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def reject_cells(invalid_mask: Any, cells: Any, message: str, *remedy: object) -> None:
    """Raise for the first cell in `invalid_mask`, whose value replaces {} in `message`."""
    row = pc.index(invalid_mask, True).as_py()
    if row >= 0:
        raise InvalidCellError(
            row, message.replace("{}", repr(str(cells[row].as_py())[:60]), 1), *remedy
        )


def is_numeric(cells: Any) -> bool:
    """Return whether the column has an integer or floating-point type."""
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def is_string(cells: Any) -> bool:
    """Return whether the column has a string type."""
    return cells.type in (pa.string(), pa.large_string())


def convert_to_text(cells: Any) -> Any:
    """Convert any column to trimmed strings, null where blank. Lists are joined with "|"."""
    if hasattr(cells.type, "value_field"):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
    text = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    if (pc.max(pc.binary_length(text)).as_py() or 0) > MAX_CELL_LENGTH:
        message = f"a cell exceeds the limit of {MAX_CELL_LENGTH:,} characters. Shorten it."
        reject_cells(pc.greater(pc.utf8_length(text), MAX_CELL_LENGTH), text, message)
    return _mask_cells(text, pc.is_in(text, pa.array(["", *ERROR_VALUES])))


def mask_placeholders(text: Any) -> Any:
    """Replace each of MISSING_WORDS with null."""
    return _mask_cells(text, pc.is_in(pc.utf8_lower(text), pa.array(MISSING_WORDS)))


def convert_to_numbers(cells: Any, name: str, column: Column) -> np.ndarray:
    """Convert cells to floats, NaN where missing, and check them against `column.within`."""
    target = pa.float32() if column.kind == "float32" else pa.float64()
    cells = try_cast(cells, target) if is_string(cells) else cells
    if not is_numeric(cells):
        cells = _parse_numbers(mask_placeholders(convert_to_text(cells)), name, column)
    values = convert_to_numpy(cells.cast(target, safe=False))
    if column.missing is not None:
        values[values == column.missing] = np.nan
    low, high = column.within or (-np.inf, np.inf)
    if (outside := (values < low) | (values > high)).any():
        if not column.lenient:
            value = float(f"{values[outside.argmax()]:g}")
            remedy = [" ", column.suggest_remedy(value)] if column.suggest_remedy else []
            message = f"the {name} {{}} is not between {low:g} and {high:g}."
            reject_cells(pa.array(outside), cells, message, *remedy)
        values[outside] = np.nan
    return values


def convert_to_ids(cells: Any, name: str, column: Column) -> Any:
    """Convert cells to int32 or int64, or to strings if any id is not a plain integer."""
    integers = try_cast(cells, pa.int32(), pa.int64()) if is_string(cells) else cells
    # The cast also accepts 007, +7 and 0x7, all of which sort before "1".
    if integers is not cells and (
        (pc.min(cells).as_py() or "") >= "1" or integers.cast(cells.type).equals(cells)
    ):
        cells = integers
    if pa.types.is_floating(cells.type):
        max_exact = 2.0 ** (53 if cells.type == pa.float64() else 24)
        cells = _mask_cells(cells.cast(pa.float64()), pc.is_nan(cells))
        message = f"the {name} {{}} is too long for a float and has lost digits. Store ids as text."
        reject_cells(pc.greater(pc.abs(cells), max_exact), cells, message)
        cells = try_cast(cells, pa.int64())
    if not pa.types.is_integer(cells.type):
        cells = _parse_integer_ids(convert_to_text(cells), name)
    if column.required and not column.lenient and cells.null_count:
        message = f"the {name} is missing. Fill it in or remove the row."
        reject_cells(cells.is_null(), cells, message)
    cells = try_cast(cells, pa.int32(), pa.int64()) if pa.types.is_integer(cells.type) else cells
    if not pa.types.is_signed_integer(cells.type):
        return cells.cast(pa.large_string()).to_pandas()
    if cells.null_count:
        return cells.cast(pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    return convert_to_numpy(cells)


def convert_to_numpy(cells: Any) -> np.ndarray:
    """Convert numbers or times to a writable array that shares the column's memory if possible."""
    values = cells.to_numpy(zero_copy_only=False)
    if getattr(cells, "num_chunks", 0) == 1 and not values.flags.writeable:
        chunk = cells.chunk(0)  # Arrow marks every view as read-only, even of a mutable buffer
        values = np.frombuffer(
            chunk.buffers()[1], values.dtype, len(chunk), chunk.offset * values.itemsize
        )
    return np.require(values, requirements="W")


def _mask_cells(cells: Any, mask: Any) -> Any:
    return pc.if_else(mask, pa.scalar(None, cells.type), cells) if pc.any(mask).as_py() else cells


def _parse_numbers(text: Any, name: str, column: Column) -> Any:
    with_commas = text.filter(pc.match_substring(text, ","))
    grouped = r"[+-]?[1-9]\d{0,2},\d{3}"
    if column.kind != "float32" and pc.all(match_pattern(with_commas, grouped)).as_py():
        message = f"the comma in the {name} {{}} may mark decimals or thousands."
        reject_cells(
            match_pattern(text, grouped), text, message, " Save it with no thousands separator."
        )
    numbers = pc.utf8_rtrim(pc.replace_substring(text, ",", "."), "% \xa0")
    invalid_mask = pc.invert(match_pattern(numbers, NUMBER))
    if not column.lenient:
        reject_cells(invalid_mask, text, f"the {name} {{}} is not a number. Correct or empty it.")
    return _mask_cells(numbers, invalid_mask)


def _parse_integer_ids(text: Any, name: str) -> Any:
    """Parse ids that programs write as 7.0, 1,234 or 1e+05. Any other text is returned as is."""
    if pc.any(match_pattern(mask_placeholders(text[:1]), "(?s).*[A-DF-Za-df-z].*")).as_py():
        return text  # no number has such a letter, and hashing the whole column is slow
    distinct = pc.unique(text)
    ids = mask_placeholders(distinct)

    def match_all(pattern: str) -> bool:
        return bool(pc.all(match_pattern(ids, pattern), min_count=0).as_py())

    if match_all(rf"({_INTEGER})[.,]0+") or match_all(rf"({_INTEGER})([.,]00?)?"):
        ids = pc.replace_substring_regex(ids, r"[.,]0+$", "")
    elif match_all(r"0|[1-9]\d{0,2}([.,'’ \x{a0}\x{202f}]\d{3})*"):
        ids = pc.replace_substring_regex(ids, r"\D", "")
    elif match_all(f"{_INTEGER}|{_SCIENTIFIC}"):
        # R writes 100000 as 1e+05. Spreadsheets do so only from 12 digits on, and round.
        numbers = pc.replace_substring(ids, ",", ".").cast(pa.float64())
        is_scientific = match_pattern(ids, _SCIENTIFIC)
        rounded = distinct.filter(pc.and_(is_scientific, pc.greater_equal(numbers, 1e11)))
        message = f"the {name} {{}} has lost digits in a spreadsheet. Export ids as text."
        reject_cells(pc.is_in(text, rounded), text, message)
        ids = pc.if_else(is_scientific, numbers.cast(pa.int64(), safe=False).cast(ids.type), ids)
    else:
        return text
    integers = try_cast(ids, pa.int64())  # fails past 64 bits
    return text if integers is ids else integers.take(pc.index_in(text, distinct))
