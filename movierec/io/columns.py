"""Describe the columns that a reader expects, and match them to a header."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Integral
from typing import Literal

from movierec.core.errors import InputError


@dataclass(frozen=True)
class Column:
    """One column for `read_table` to find and convert.

    Parameters
    ----------
    kind : {"text", "id", "number", "float32", "time"}
        "text" stays as written (`007`). "id" gives integers if every cell is a plain integer
        (`7`, `7.0`), and text otherwise. "number" gives float64. "float32" is for small numbers,
        in which a comma always marks decimals. "time" gives datetime64 in UTC.
    aliases : sequence of str
        Other headers, best first, tried after the column's own name. Case, spaces and
        punctuation are ignored.
    required : bool
        The header must be present. A required id must also be present in every row.
    lenient : bool
        A cell that cannot be converted is missing, not an error.
    own_name : bool
        If False, only `aliases` match.
    within : (float, float), optional
        The range of a number.
    suggest_remedy : callable, optional
        Maps a value outside `within` to the remedy for the error message.
    missing : float, optional
        A number that stands for a missing value.
    position : int, optional
        The column's index, counted from 0, whatever its header.
    yields_to : sequence of str
        Names of other columns. This one is dropped if it matches the same header as one of them.
    """

    kind: Literal["text", "id", "number", "float32", "time"] = "text"
    aliases: Sequence[str] = ()
    required: bool = False
    lenient: bool = False
    own_name: bool = True
    within: tuple[float, float] | None = None
    suggest_remedy: Callable[[float], object] | None = None
    missing: float | None = None
    position: int | None = None
    yields_to: Sequence[str] = ()


class MissingColumns(InputError):
    """A table lacks a required column."""


def pin_column(column: Column, selector: object) -> Column:
    """Restrict `column` to the header, or the position from 0, that the user selected."""
    column = replace(column, own_name=False, required=True, yields_to=())
    if isinstance(selector, str):
        return replace(column, aliases=[selector])
    if not isinstance(selector, Integral) or isinstance(selector, bool) or selector < 0:
        raise InputError(f"A column must be a header or a position from 0, got {selector!r:.60}.")
    return replace(column, aliases=[], position=int(selector))


@lru_cache(maxsize=2**10, typed=True)
def normalize_header(name: object) -> str:
    """Remove a header's case, punctuation and RecBole type suffix.

    >>> normalize_header("User ID"), normalize_header("userId"), normalize_header("user_id:token")
    ('userid', 'userid', 'userid')
    """
    key = re.sub(r":(token|float)(_seq)?$|[\W_]", "", str(name).casefold())
    return key or str(name).strip()


def match_header(
    header: Sequence[object], columns: Mapping[str, Column], by_position: bool = True
) -> dict[str, list[int]]:
    """Map each column that `header` contains to the indices of its best-ranked name."""
    indices_by_key: dict[str, list[int]] = {}
    for index, cell in enumerate(header):
        indices_by_key.setdefault(normalize_header(cell), []).append(index)
    matches = {}
    for name, column in columns.items():
        if by_position and column.position is not None and column.position < len(header):
            matches[name] = [column.position]
        for alias in [name, *column.aliases] if column.own_name else column.aliases:
            if indices := indices_by_key.get(normalize_header(alias)):
                exact_indices = [index for index in indices if header[index] == alias]
                matches[name] = exact_indices if exact_indices and not column.own_name else indices
                break
    return {
        name: indices
        for name, indices in matches.items()
        if not any(matches.get(other) == indices for other in columns[name].yields_to)
    }


def find_missing_columns(matches: Mapping[str, object], columns: Mapping[str, Column]) -> list[str]:
    """List the required columns that `matches` lacks."""
    return [name for name, column in columns.items() if column.required and name not in matches]


def choose_columns(
    source_name: object,
    header: Sequence[object],
    columns: Mapping[str, Column],
    others: bool,
    has_header: bool = True,
) -> dict[str, int]:
    """Map the result's column names to indices in `header`, or raise MissingColumns.

    Without `has_header`, the names in `header` were assigned by position, and are not shown.
    """
    matches = match_header(header, columns)
    if missing_names := find_missing_columns(matches, columns):
        labels = " or ".join(_format_column(name, columns[name]) for name in missing_names)
        cells = ", ".join(repr(str(cell)) for cell in header[:30])
        shape = f"Its header is {cells:.400}" if has_header else "It has no header"
        raise MissingColumns(f"{source_name} has no column {labels}. {shape}.")
    for name, indices in matches.items():
        if len(indices) > 1:
            cells = " and ".join(repr(header[index]) for index in indices[:5])
            raise InputError(f"{source_name}: {cells} could each be {name}. Rename or remove one.")
    selected = {name: indices[0] for name, indices in matches.items()}
    used_indices = set(selected.values())
    for index, cell in enumerate(header if others else []):
        if index not in used_indices and not is_unnamed(name := str(cell).strip()):
            selected[f"{name}.{index}" if name in selected else name] = index
    return selected


def is_unnamed(header: object) -> bool:
    """Return whether `header` is blank, or what pandas calls an index that had no name."""
    return bool(re.fullmatch(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?", str(header)))


def is_default_header(cells: list[str]) -> bool:
    """Return whether `cells` count from 0, as pandas names columns by default."""
    return cells == list(map(str, range(len(cells))))


def _format_column(name: str, column: Column) -> str:
    if column.position is not None:
        return f"at position {column.position}, counted from 0"
    return repr(name if column.own_name else column.aliases[0])
