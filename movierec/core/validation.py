"""Validation of the numbers, choices and lists that users pass as arguments."""

import math
from collections.abc import Collection, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from movierec.core.errors import InputError, Option

_NUMBERS = (float, int, Real, Decimal)  # the first two are far quicker to recognise


def check_number(value: Any, name: str) -> float:
    """Return `value` as a float, or raise an `InputError` for the parameter `name`."""
    if isinstance(value, bool) or not isinstance(value, _NUMBERS) or math.isnan(value):
        raise InputError(Option(name), f" must be a number, got {value!r}.")
    # Converted through its text, a float32 0.3 is 0.3 and not 0.30000001.
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def check_integer(value: Any, name: str, minimum: int = 1) -> int:
    """Return `value` as an integer of `minimum` or more, or raise for the parameter `name`."""
    if not (check_number(value, name) >= minimum and float(value).is_integer()):
        raise InputError(Option(name), f" must be an integer of {minimum} or more, got {value!r}.")
    return int(value)


def check_positive(value: Any, name: str) -> float:
    """Return `value` as a finite number above 0, or raise for the parameter `name`."""
    if not 0 < check_number(value, name) < math.inf:
        raise InputError(Option(name), f" must be a number above 0, got {value!r}.")
    return float(value)


def check_fraction(value: Any, name: str) -> float:
    """Return `value` as a number from 0 to 1, or raise for the parameter `name`."""
    if not 0 <= check_number(value, name) <= 1:
        raise InputError(Option(name), f" must be from 0 to 1, such as 0.8, got {value!r}.")
    return float(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    """Raise for the parameter `name` unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        is_binary = len(choices) <= 2
        expected = " or ".join(map(repr, choices)) if is_binary else f"one of {', '.join(choices)}"
        raise InputError(Option(name), f" must be {expected}, got {value!r:.60}.")


def check_boolean(value: Any, name: str) -> None:
    """Raise unless `value` is a bool, because the text "false" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(Option(name), f" must be True or False, got {value!r:.60}.")


def ensure_list(values: Any) -> list[Any]:
    """Return `values` as a list: None is empty, and a string or a scalar is one element.

    >>> ensure_list(None), ensure_list("Alien"), ensure_list(range(2))
    ([], ['Alien'], [0, 1])
    """
    if values is None:
        return []
    is_collection = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_collection else [values]


def reject_options(cause: str, **options: object) -> None:
    """Raise for the first of `options` that is not None, since `cause` makes it inapplicable."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{cause}, so ", Option(name), " cannot apply. Leave it out.")
