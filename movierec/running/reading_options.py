"""The options that resolve ambiguities in a file, defined once for every command.

A notebook takes them in its parameter `reading`, and passes them on to `load` or `read_baskets`.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from movierec.core.errors import InputError, Option

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def parse_boolean(text: str) -> bool:
    """Parse true, false, yes or no in any case, or raise ValueError."""
    if (word := text.strip().lower()) not in _BOOLEANS:
        raise ValueError(text)
    return _BOOLEANS[word]


def _parse_number(text: str) -> float:
    return int(value) if (value := float(text)).is_integer() else value


def _parse_scale(text: str) -> float | tuple[float, float]:
    """Parse a number, or a range written as 0..10 or (0, 10)."""
    ends = re.fullmatch(r"(.+)\.\.(.+)", text) or re.fullmatch(r"[(\[](.+),(.+)[)\]]", text)
    return (_parse_number(ends[1]), _parse_number(ends[2])) if ends else _parse_number(text)


def _parse_column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _parse_columns(text: str) -> dict[str, str | int]:
    if text.startswith("{"):
        return dict(ast.literal_eval(text))
    name, header = text.split("=", 1)
    return {name: _parse_column(header)}


def _parse_separator(text: str) -> str:
    return "\t" if text in (r"\t", "tab") else text


@dataclass(frozen=True)
class ReadingOption:
    """The parser of an option's text, and its placeholder and description in the help."""

    convert: Callable[[str], Any]
    placeholder: str
    help: str


_ANY_FILE = {
    "encoding": ReadingOption(str, "NAME", "of a text file, such as cp1252; detected by default"),
    "sheet": ReadingOption(str, "NAME", "of a workbook that has several"),
    "sep": ReadingOption(_parse_separator, "CHARACTER", r"the separator, such as ';', ' ' or '\t'"),
    "header": ReadingOption(parse_boolean, "", "whether the first line names the columns"),
    "layout": ReadingOption(
        str, "NAME", "of ratings: wide; of baskets: lines, one-hot, attributes"
    ),
}
RATINGS = {
    "scale": ReadingOption(
        _parse_scale, "TOP", "the best rating, such as 10, or a range such as 0..10"
    ),
    "unrated": ReadingOption(_parse_number, "VALUE", "the value that means not rated, such as -1"),
    "implicit": ReadingOption(parse_boolean, "", "the file has no stars, and each row is a like"),
    "columns": ReadingOption(
        _parse_columns,
        "NAME=COLUMN",
        "a header or a position from 0, as in user_id=viewer; repeat it",
    ),
    "day_first": ReadingOption(parse_boolean, "", "whether 01/02/2024 is in February"),
    "movies": ReadingOption(str, "FILE", "a table of ids and titles"),
    **_ANY_FILE,
}
BASKETS = {
    "basket": ReadingOption(
        lambda text: [_parse_column(text)], "COLUMN", "a long table's column of orders; repeat it"
    ),
    "item": ReadingOption(_parse_column, "COLUMN", "a long table's column of items"),
    "ids": ReadingOption(parse_boolean, "", "whether each line starts with the basket's id"),
    **_ANY_FILE,
}
OPTIONS = RATINGS | BASKETS


def parse_option(name: str, text: str) -> Any:
    """Parse the `text` that the user entered for the option `name`.

    >>> parse_option("scale", "0..10"), parse_option("columns", "user_id=viewer")
    ((0, 10), {'user_id': 'viewer'})
    """
    try:
        return OPTIONS[name].convert(text)
    except ValueError, SyntaxError, TypeError:
        description = OPTIONS[name].help
        raise InputError(Option(name), f" cannot be {text!r} ({description}).") from None


def merge_option_values(name: str, earlier: Any, value: Any) -> Any:
    """Merge a repeated option's values, or raise an error if one would be lost."""
    if earlier is None:
        return value
    if isinstance(value, list):
        return earlier + value
    if isinstance(value, dict) and not earlier.keys() & value.keys():
        return earlier | value
    raise InputError(Option(name), " is given twice. Give it once.")
