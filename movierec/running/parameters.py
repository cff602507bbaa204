"""Validated notebook parameters, from `name=value` arguments and parameter files."""

import ast
import difflib
import itertools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from movierec.core.errors import InputError
from movierec.data.tables import read_table
from movierec.running.notebooks import Notebook
from movierec.running.reading_options import (
    OPTIONS,
    merge_option_values,
    parse_boolean,
    parse_option,
)

PATH_PARAMETERS = ("data", "metadata", "baskets", "profile", "watchlist", "members")
MAX_RUNS = 10_000  # at several seconds each, a larger grid is probably a mistake

type Settings = Sequence[tuple[str, Any]]


def expand_grid(
    notebooks: Sequence[Notebook], settings: Settings
) -> list[tuple[Notebook, dict[str, Any]]]:
    """Return each notebook with every combination of its parameters' values.

    A name may repeat in `settings`. String values are parsed by the type of the parameter's
    default, and reading options are merged into the parameter `reading`.
    """
    for name, _ in settings:
        if name not in (accepted_names := _list_accepted_names(notebooks)):
            own_names = dict.fromkeys(name for notebook in notebooks for name in notebook.defaults)
            matches = difflib.get_close_matches(name, accepted_names, n=1)
            hint = f" Did you mean {matches[0]}?" if matches else ""
            raise InputError(
                f"There is no parameter {name!r} in {', '.join(n.name for n in notebooks)}.{hint}"
                f" The parameters are: {', '.join(own_names) or 'none'}."
            )
    runs: list[tuple[Notebook, dict[str, Any]]] = []
    for notebook in notebooks:
        defaults = notebook.defaults
        axes: dict[str, dict[str, Any]] = {}
        for name, value in settings:
            if name in defaults:
                if isinstance(value, str):
                    value = parse_value(name, value, defaults[name])
                axes.setdefault(name, {})[repr(value)] = value  # a repeated value runs once
        check_run_count(len(runs) + math.prod(map(len, axes.values())))
        reading = _collect_reading_options(notebook, settings)
        for values in itertools.product(*(axis.values() for axis in axes.values())):
            parameters = dict(zip(axes, values, strict=True))
            if reading:
                parameters["reading"] = ((defaults | parameters)["reading"] or {}) | reading
            runs.append((notebook, parameters))
    return runs


def check_run_count(run_count: int) -> None:
    if run_count > MAX_RUNS:
        raise InputError(
            f"A grid must have at most {MAX_RUNS:,} runs, got {run_count:,}. Give fewer values."
        )


def read_parameter_file(
    path: Path, notebooks: Sequence[Notebook]
) -> list[tuple[dict[str, str], dict[str, str]]]:
    """Return each row's non-empty parameters, and its other columns, as strings."""
    table = read_table(path, header=True).fillna("")
    # A spreadsheet's header "Min support" is the parameter min_support.
    names = {"_".join(name.casefold().split()): name for name in table.columns}
    columns = {name: names[name] for name in _list_accepted_names(notebooks) if name in names}
    if not columns or table.empty:
        raise InputError(
            f"{path} must have at least one row, and a column named after a parameter "
            f"({', '.join(notebooks[0].defaults)}), got {len(table)} rows and the columns "
            f"{list(table.columns)}."
        )
    return [
        (
            {name: row[column] for name, column in columns.items() if row[column]},
            {column: text for column, text in row.items() if column not in columns.values()},
        )
        for row in table.to_dict("records")
    ]


def _list_accepted_names(notebooks: Sequence[Notebook]) -> list[str]:
    names = [name for notebook in notebooks for name in notebook.defaults]
    options = [prefix + name for prefix in ("", "data_") for name in OPTIONS]
    return names + options if "data" in names else names


def _collect_reading_options(notebook: Notebook, settings: Settings) -> dict[str, Any]:
    """Return the reading options in `settings`. `data_NAME` avoids a clash with a parameter."""
    reading: dict[str, Any] = {}
    for raw_name, value in settings:
        name = raw_name.removeprefix("data_")
        if name in OPTIONS and raw_name not in notebook.defaults and "data" in notebook.defaults:
            check_accepts_reading(notebook)
            value = parse_option(name, value) if isinstance(value, str) else value
            reading[name] = merge_option_values(name, reading.get(name), value)
    return dict(sorted(reading.items()))  # a run's name must not depend on the options' order


def check_accepts_reading(notebook: Notebook) -> None:
    """Raise InputError if `notebook` would load its data without the reading options."""
    if "data" in notebook.defaults and "reading" not in notebook.defaults:
        raise InputError(
            f"{notebook.path.name} takes no reading options. Add `reading = {{}}` to its "
            "parameters, and call `mr.load(data, **reading)`."
        )


def parse_value(name: str, text: str, default: Any) -> Any:
    """Parse the command-line value `text` of parameter `name` by the type of its `default`."""
    word = text.strip().lower()
    if text == "None" or (word in ("none", "null") and not isinstance(default, str)):
        return None
    value = _parse_literal(text)
    if name in PATH_PARAMETERS:
        path = os.path.expanduser(text) or default
        return value if isinstance(value, list) else [path] if default == [] else path
    if name == "columns" and default is None:  # 11-my-movies passes it to read_profile
        return parse_option(name, text)
    if name == "movie":  # an id or a title, whichever the default is
        return value if type(value) is int else text
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        try:
            return parse_boolean(text)
        except ValueError:
            raise InputError(f"{name} must be true or false, got {text!r}.") from None
    if isinstance(default, dict) and not isinstance(value, dict):
        raise InputError(f'{name} must be a dictionary such as {{"scale": 10}}, got {text!r}.')
    if _is_number(default) and not _is_number(value):
        raise InputError(
            f"{name} must be a number such as {default}, got {text!r}. "
            f"For several runs, repeat the name: {name}=... {name}=..."
        )
    if type(default) is int and value % 1 == 0:  # a spreadsheet may write the seed 12 as 12.0
        return int(value)
    if isinstance(default, list | tuple):
        values = value if isinstance(value, list) else [value]
        # `movies` takes ids and titles alike.
        is_numeric = default and all(map(_is_number, default)) and name != "movies"
        if is_numeric and not all(map(_is_number, values)):
            raise InputError(
                f"{name} must be a list of numbers such as {list(default)}, got {text!r}."
            )
        return values
    return {"true": True, "false": False}.get(word, value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _parse_literal(text: str) -> Any:
    """Return the number, list or dictionary that `text` represents, or else `text`."""
    try:
        value = ast.literal_eval(text.strip())
    except SyntaxError, ValueError, TypeError:
        return text
    if isinstance(value, list | tuple) and text.lstrip()[0] in "[(":
        return list(value)
    return value if isinstance(value, dict) or (_is_number(value) and "#" not in text) else text
