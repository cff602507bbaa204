"""Cells that hold a list of names: as JSON, as Python prints it, or separated by pipes or commas.

Regular expressions extract the names. No cell is evaluated, and the rest of a long list of
credits is never parsed.
"""

import ast
import json
import re
import sys
import unicodedata
from contextlib import suppress

import pandas as pd

_STRING = r"""('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_NAME = re.compile(rf"""name(?<=['"]name)['"]\s*:\s*{_STRING}""")
_BRACKETED = re.compile(r"""\[\s*([{'"\]])""")
_ELEMENT = re.compile(rf"""{_STRING}|[^\s,:'"\[\]{{}}][^,\[\]{{}}]*+""")
_LIST_LITERAL = re.compile(rf"[\[{{]((?:{_ELEMENT.pattern}|[\s,])*+)[\]}}],?")
_NULL_ELEMENTS = ("None", "null", "NULL", "nan")
_COMMA = re.compile(r",(?!\s*[JS]r\b)")  # "Robert Downey, Jr." is one person


def parse_name_lists(cells: pd.Series) -> pd.Series:
    """Parse each cell to its list of names, or to None if it has none.

    >>> cells = pd.Series(["a|b", '[{"id": 1, "name": "c"}]', "['d', 'e']", "[]"])
    >>> parse_name_lists(cells).tolist()
    [['a', 'b'], ['c'], ['d', 'e'], None]
    """
    piped = bool(cells.str.contains("|", regex=False).any())
    lists = [parse_names(cell, piped) for cell in cells.fillna("")]
    return pd.Series(lists, cells.index, dtype=object)


def count_truncated_lists(cells: pd.Series) -> int:
    """Count the lists that never close, as after a spreadsheet has truncated a long cell."""
    return int(
        (cells.str.match(_BRACKETED.pattern, na=False) & ~cells.str.endswith("]", na=True)).sum()
    )


def parse_names(cell: str, piped: bool) -> list[str] | None:
    """Parse one cell. Outside brackets, pipes separate names if `piped`, and else commas do."""
    if opening := _BRACKETED.match(cell):
        names = list(
            map(_unquote_string, re.findall(_NAME if opening[1] == "{" else _STRING, cell))
        )
    else:
        names = cell.split("|") if piped else _COMMA.split(cell)
    normalized = dict.fromkeys(unicodedata.normalize("NFC", name.strip()) for name in names)
    return [sys.intern(name) for name in normalized if name] or None


def parse_list_literal(text: str) -> list[str] | None:
    """Parse a flat list, set or array as Python, JSON, NumPy or PostgreSQL prints it.

    >>> parse_list_literal("['a, b' 'c']"), parse_list_literal("{1,2}"), parse_list_literal("a")
    (['a, b', 'c'], ['1', '2'], None)
    """
    if not (literal := _LIST_LITERAL.fullmatch(text)):
        return None
    # NumPy separates numbers by spaces alone.
    body = re.sub(r"\s+", ",", text[1:-1]) if re.fullmatch(r"[\d\s]*", text[1:-1]) else literal[1]
    elements = (match[0].strip() for match in _ELEMENT.finditer(body))
    return [_unquote_string(e) if e[0] in "'\"" else e for e in elements if e not in _NULL_ELEMENTS]


def _unquote_string(string: str) -> str:
    if "\\" in string:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(parse(string)).encode(errors="replace").decode()  # no lone surrogates
    return string[1:-1]
