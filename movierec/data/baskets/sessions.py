"""Sort each user's events by time, and split them into sessions."""

import warnings
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from movierec.core import parallel
from movierec.core.counting.csr import compute_offsets
from movierec.core.errors import InputError, Option
from movierec.core.jit import Array

_BLOCK_USERS = 256  # their indices fit in a byte, for which numpy uses a radix sort


def parse_duration(value: Any, name: str) -> int:
    """Convert a duration such as "6h" or "30D" to microseconds; `name` is the parameter's."""
    # pandas would read a bare number as nanoseconds.
    has_unit = isinstance(value, str) and any(map(str.isalpha, value))
    if has_unit or isinstance(value, timedelta | np.timedelta64):
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            if (duration := pd.Timedelta(value)) > pd.Timedelta(0):
                return duration // pd.Timedelta(microseconds=1)
    raise InputError(
        Option(name), f' takes a span of time such as "90min", "6h" or "30D", got {value!r:.60}.'
    )


def require_timestamps(times: pd.Series, operation: str) -> None:
    """Raise `InputError`, naming `operation`, if any of `times` is missing."""
    missing_count = int(times.isna().sum())
    if missing_count and missing_count == len(times):
        raise InputError(f"{operation} needs timestamps, and this data has none.")
    if missing_count:
        raise InputError(
            f"{operation} needs a timestamp in every row, and {missing_count:,} of {len(times):,} "
            "have none. Leave them out, as in "
            'data.with_ratings(data.ratings.dropna(subset="timestamp")).'
        )


def to_microseconds(times: pd.Series) -> Array:
    """Convert timestamps of any unit to integer microseconds since 1970."""
    return times.to_numpy("datetime64[us]").view(np.int64)


def sort_events(users: pd.Series, times: Array) -> tuple[Array, Array]:
    """Return the row indices sorted by user and then by time, and each user's offset in them."""
    codes = pd.factorize(users, sort=True, use_na_sentinel=False)[0]
    offsets, rows = compute_offsets(np.bincount(codes)), np.argsort(codes, kind="stable")
    del codes

    def sort_block(span: tuple[int, int]) -> None:
        bounds = offsets[span[0] : span[1] + 1]
        block = rows[bounds[0] : bounds[-1]]
        user_indices = np.arange(len(bounds) - 1, dtype=np.uint8).repeat(np.diff(bounds))
        block[:] = block[np.lexsort((times[block], user_indices))]

    parallel.map_in_threads(sort_block, parallel.split_range(len(offsets) - 1, _BLOCK_USERS))
    return rows, offsets


def assign_sessions(ratings: pd.DataFrame, gap: Any) -> tuple[pd.Series, Array]:
    """Return each rating's session index, and each session's user.

    A pause of more than `gap` between two of a user's ratings ends a session.
    """
    max_pause = parse_duration(gap, "gap")
    require_timestamps(ratings["timestamp"], "A basket for each session")
    times = to_microseconds(ratings["timestamp"])
    rows, offsets = sort_events(ratings["user_id"], times)
    offsets = np.union1d(offsets, 1 + np.flatnonzero(np.diff(times[rows]) > max_pause))
    sessions = np.empty(len(rows), np.int64)
    sessions[rows] = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    return pd.Series(sessions, copy=False), ratings["user_id"].take(rows[offsets[:-1]]).to_numpy()
