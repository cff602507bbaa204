"""The splitters that hold out later ratings."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_integer
from movierec.data.dataset import Dataset
from movierec.data.splits.splitters import Split, hold_out
from movierec.data.splits.subsets import (
    TestSizeRule,
    check_share,
    create_generator,
    create_test_size_rule,
    mark_last,
    select_before,
)


def latest_per_user(data: Dataset, test_share: float = 0.2, seed: int = 0) -> Split:
    """Hold out each user's latest ratings. Undated ratings stay in the training part.

    Parameters
    ----------
    data
        Ratings with timestamps.
    test_share
        The fraction of each user's ratings to hold out.
    seed
        Orders equal timestamps, since the row order of a file would leak.

    Examples
    --------
    >>> import movierec as mr
    >>> latest_per_user(mr.load()).description
    "the latest 20% of each user's ratings"
    """
    get_test_sizes = create_test_size_rule(test_share)
    resplit = partial(latest_per_user, test_share=test_share, seed=seed + 1)
    description = f"the latest {test_share:.0%} of each user's ratings"
    return _hold_out_latest(description, data, get_test_sizes, seed, resplit)


def last_per_user(data: Dataset, k: int = 3, seed: int = 0) -> Split:
    """Hold out each user's last `k` ratings. Every user keeps one, and undated ratings stay.

    Parameters
    ----------
    data
        Ratings with timestamps.
    k
        The number of each user's ratings to hold out.
    seed
        Orders equal timestamps, since the row order of a file would leak.

    Examples
    --------
    >>> import movierec as mr
    >>> last_per_user(mr.load(), k=1).test["user_id"].is_unique
    True
    """
    k = check_integer(k, "k")
    resplit = partial(last_per_user, k=k, seed=seed + 1)
    description = "each user's last rating" if k == 1 else f"each user's last {k:,} ratings"
    return _hold_out_latest(description, data, partial(np.minimum, k), seed, resplit)


def at_time(data: Dataset, test_share: float = 0.2, seed: int = 0, when: Any = None) -> Split:
    """Hold out all ratings from one cutoff on. Undated ratings are in neither part.

    Parameters
    ----------
    data
        Ratings with timestamps.
    test_share
        The fraction of the ratings after the cutoff, unless `when` is given.
    seed
        Unused; all splitters accept it.
    when
        The cutoff, as an ISO 8601 date or a timestamp.

    Examples
    --------
    >>> import movierec as mr
    >>> at_time(mr.load(), when="2015-01-01").train.ratings["timestamp"].max().year
    2014
    """
    times = _get_timestamps(data)
    if when is None:
        when = times.quantile(1 - check_share(test_share), interpolation="higher")
    cutoff = _parse_date(when, "when")
    test = data.ratings[times >= cutoff].reset_index(drop=True)
    description, train = f"all ratings from {cutoff.date()} on", select_before(data, cutoff)
    resplit = partial(at_time, test_share=test_share)
    return Split(description, train, test, resplit=resplit, by_time=True)


def rolling(
    data: Dataset,
    test_share: float = 0.6,
    seed: int = 0,
    cutoffs: int | Sequence[Any] = 12,
    first_day: bool = True,
) -> Split:
    """Create a backtest: at each cutoff, fit on all earlier ratings and test who returns.

    A user is tested at a cutoff if they have a rating before it, and one between it and the next.
    Undated ratings are in neither part. The validation split is a backtest of the ratings before
    the first cutoff.

    Parameters
    ----------
    data
        Ratings with timestamps.
    test_share
        The fraction of the ratings after the first cutoff, unless `cutoffs` lists dates.
    seed
        Unused; all splitters accept it.
    cutoffs
        The dates of the cutoffs, or their number. Then they fall at midnight UTC, with equally
        many ratings between them.
    first_day
        Whether to test only each user's first active day after a cutoff, or all of their ratings
        until the next.

    Examples
    --------
    >>> import movierec as mr
    >>> backtest = rolling(mr.load(), cutoffs=["2014-01-01", "2015-01-01"])
    >>> [fold.train.ratings["timestamp"].max().year for _, fold in backtest.iter_folds()]
    [2013, 2014]
    """
    times, users = _get_timestamps(data), data.ratings["user_id"]
    if pd.api.types.is_list_like(cutoffs):
        dates = [_parse_date(date, "cutoffs") for date in np.asarray(cutoffs)]
    else:
        count = check_integer(cutoffs, "cutoffs")
        dates = times.quantile(1 - check_share(test_share) * np.arange(1, count + 1) / count)
        dates = pd.DatetimeIndex(dates).floor("D")
    edges = pd.DatetimeIndex(dates).unique().sort_values()
    cutoff = pd.cut(times, edges.insert(len(edges), pd.Timestamp("2262")), False, edges)
    test = data.ratings.assign(cutoff=cutoff.astype(edges.dtype))
    test = test[times.groupby(users).transform("min") < test["cutoff"]]
    if first_day:
        days = test["timestamp"].dt.floor("D")
        test = test[days == days.groupby([test["user_id"], test["cutoff"]]).transform("min")]
    period = "first day" if first_day else "ratings"
    description = f"returning users' {period} after each of {test['cutoff'].nunique()} cutoffs"
    resplit = partial(rolling, test_share=test_share, cutoffs=len(edges), first_day=first_day)
    train, test = select_before(data, test["cutoff"].min()), test.reset_index(drop=True)
    return Split(description, train, test, resplit=resplit, by_time=True, source=data)


def _hold_out_latest(
    description: str,
    data: Dataset,
    get_test_sizes: TestSizeRule,
    seed: int,
    resplit: Callable[[Dataset], Split],
) -> Split:
    times = _get_timestamps(data)
    test_mask = mark_last(data.ratings, get_test_sizes, create_generator(seed), times)
    test_mask &= times.notna().to_numpy()
    start_times = times[test_mask].groupby(data.ratings["user_id"][test_mask]).min()

    def mark_later_tags(tags: pd.DataFrame) -> np.ndarray:
        return tags["timestamp"].to_numpy() >= start_times.reindex(tags["user_id"]).to_numpy()

    return hold_out(description, data, test_mask, resplit, mark_later_tags, by_time=True)


def _parse_date(value: Any, name: str) -> pd.Timestamp:
    date = pd.to_datetime(str(value), format="ISO8601", utc=True, errors="coerce")
    if pd.isna(date):
        raise InputError(Option(name), f' must be a date such as "2015-01-31", got {value!r}.')
    return date.tz_localize(None)


def _get_timestamps(data: Dataset) -> pd.Series:
    if not data.has_timestamps:
        raise InputError(
            f"{data.name} has no timestamps to split by. Pass ", Option("split", "random"), "."
        )
    return data.ratings["timestamp"]
