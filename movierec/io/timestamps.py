"""Parse an Arrow column of dates, Unix times or spreadsheet day numbers."""

import warnings
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movierec.core.errors import Option
from movierec.io.columns import Column
from movierec.io.converters import (
    convert_to_numpy,
    convert_to_text,
    is_numeric,
    is_string,
    mask_placeholders,
    match_pattern,
    reject_cells,
    try_cast,
)

_UNITS = ("s", "ms", "us", "ns")
_ISO_TYPES = [pa.timestamp(unit, zone) for unit in ("s", "ns") for zone in (None, "UTC")]
_TIME_NUMBER = r"-?\d+([.,]\d+)?([eE]\+?\d+)?"
_GROUPED = r"\d{1,3}([.,'’ \x{a0}\x{202f}]\d{3}){2,}"  # 1,260,759,144
_YEAR_LAST = (
    r"^(?P<a>\d\d?)(?P<mark>[/.-]) ?(?P<b>\d\d?)[/.-] ?(?P<year>\d{4}|\d\d)\b,?(?P<rest>.*)"
)
_HAS_YEAR = r"\d{4}|\d[ -][A-Za-z]{3,}[ -]\d\d"
_SPREADSHEET_1970 = 25_569  # spreadsheets count days from the end of 1899
_MAX_SECONDS = 4_133_980_800  # the end of 2100: any later time is an error in the data
_MILLISECOND_DIGITS = 12  # from March 1973 on; as seconds they would be the year 5138
_WARNINGS_LOCK = Lock()  # two threads in catch_warnings could leave all warnings disabled


def parse_timestamps(cells: Any, name: str, column: Column, day_first: bool | None) -> np.ndarray:
    """Convert Arrow `cells` to datetime64, in the coarsest unit from seconds down that is exact."""
    cells = try_cast(cells, pa.int64(), *_ISO_TYPES) if is_string(cells) else cells
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return reduce_time_unit(
            convert_to_numpy(cells.cast(pa.timestamp(getattr(cells.type, "unit", "s"))))
        )
    if is_numeric(cells):
        times = _convert_numbers(cells)
    else:
        cells = mask_placeholders(convert_to_text(cells))
        times = _convert_text(cells, name, day_first)
    if not column.lenient and (is_missing := np.isnat(times)).any():
        invalid_mask = pc.and_not(pa.array(is_missing), cells.is_null(nan_is_null=True))
        message = (
            f"the {name} {{}} is not a date in the column's format. Write all as 2024-12-31, "
            "or empty it."
        )
        reject_cells(invalid_mask, cells, message)
    return reduce_time_unit(times)


def reduce_time_unit(times: np.ndarray) -> np.ndarray:
    """Convert `times` to the coarsest unit that is exact, so that file formats agree."""
    candidates = (times.astype(f"datetime64[{unit}]", copy=False) for unit in _UNITS)
    return next(c for c in candidates if c is times or np.array_equal(c, times, equal_nan=True))


def _convert_text(text: Any, name: str, day_first: bool | None) -> np.ndarray:
    distinct = pc.unique(text)
    is_number = match_pattern(distinct, f"{_TIME_NUMBER}|{_GROUPED}")
    if (pc.mean(is_number).as_py() or 0) > 0.5:  # the other cells are then reported as invalid
        digits = pc.if_else(
            match_pattern(distinct, _GROUPED),
            pc.replace_substring_regex(distinct, r"\D", ""),
            pc.if_else(is_number, pc.replace_substring(distinct, ",", "."), None),
        )
        times = _convert_numbers(try_cast(digits, pa.int64(), pa.float64()))
    else:
        dates = distinct.to_pandas().astype("string")
        times = _parse_dates(_move_year_first(dates, text, name, day_first))
    return times[pc.index_in(text, distinct).to_numpy()]


def _convert_numbers(cells: Any) -> np.ndarray:
    """Convert Unix times in any unit, spreadsheet day numbers, or digits such as 20240113."""
    low, high = (value.as_py() for value in pc.min_max(cells).values())
    if low is None or not np.isfinite([low, high]).all():
        return np.full(len(cells), "NaT", "datetime64[s]")
    digit_count = len(str(int(high)))
    # As Unix times, these would lie in 1970, 1976, the 2030s or the 27th century.
    if digit_count in range(4, 15, 2) and 1900 <= low / 10 ** (digit_count - 4) <= 2100:
        digits = cells.to_pandas().round().astype("Int64").astype("string")
        pattern = "%Y%m%d%H%M%S"[: digit_count - 2]
        dates = pd.to_datetime(digits, format=pattern, errors="coerce")
        if 2 * dates.count() > digits.count():
            return dates.to_numpy("datetime64[s]")
    if low > _SPREADSHEET_1970 and high < 2 * _SPREADSHEET_1970:
        days = cells.to_numpy(zero_copy_only=False) - np.float64(_SPREADSHEET_1970)
        return np.round(days * 86_400_000).astype("datetime64[ms]")
    exponent = min(3, max(0, digit_count - _MILLISECOND_DIGITS + 3) // 3)
    if not pa.types.is_integer(cells.type):  # a float64 holds a Unix time to the microsecond
        cells, exponent = pc.round(pc.multiply(cells, 1000.0 ** (2 - exponent))), 2
        low, high = (value.as_py() for value in pc.min_max(cells).values())
    limit = _MAX_SECONDS * 1000**exponent
    # A value that is far smaller than the others is in another unit, or is a placeholder.
    minimum = 10**8 * 1000**exponent if digit_count >= _MILLISECOND_DIGITS else -limit
    if high >= limit or low < minimum:
        cells = pc.if_else(
            pc.and_(pc.less(cells, limit), pc.greater_equal(cells, minimum)), cells, None
        )
    return convert_to_numpy(cells.cast(pa.int64()).cast(pa.timestamp(_UNITS[exponent])))


def _move_year_first(dates: pd.Series, cells: Any, name: str, day_first: bool | None) -> pd.Series:
    """Rewrite 31/12/2024 and 12/31/24 as 2024-12-31, in one order for the whole column."""
    mask = dates.str.match(_YEAR_LAST).fillna(False).to_numpy(bool)
    if not mask.any():
        return dates
    parts = dates[mask].str.extract(_YEAR_LAST)
    a, b, year = (parts[part].astype(int) for part in ("a", "b", "year"))
    if day_first is None:
        day_first = bool((a > 12).any() or ((parts["mark"] == ".").all() and (b <= 12).all()))
        if not day_first and (b <= 12).all():
            ambiguous = pa.array(dates[mask][a != b].tolist(), cells.type)
            message = f"the {name} {{}} may start with the day or the month. Give "
            options = Option("day_first", True), " or ", Option("day_first", False), "."
            reject_cells(pc.is_in(cells, ambiguous), cells, message, *options)
    day, month = (parts["a"], parts["b"]) if day_first else (parts["b"], parts["a"])
    year += np.select([year < 69, year < 100], [2000, 1900])  # POSIX's rule for two-digit years
    rewritten = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts["rest"]
    return dates.mask(mask, rewritten.where(month.astype(int) <= 12))


def _parse_dates(dates: pd.Series) -> np.ndarray:
    # pandas reads GMT-0500 with POSIX's inverted sign. JavaScript appends the zone's name.
    dates = dates.str.replace(r"(?:GMT|UTC) ?([+-]\d[\d:]*)( \(.*\))?$", r" \1", regex=True)
    # It would also complete "March" or "10:30" from today's date.
    dates = dates.where(dates.str.contains(_HAS_YEAR) & (dates.str.len() < 60))
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(dates, format="mixed", errors="coerce", utc=True).values  # type: ignore[return-value]
