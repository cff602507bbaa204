"""Sequential rules, "A, and then B", from ratings or from any table of events."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.apriori import resolve_min_count
from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count
from movierec.core.frames import convert_to_pandas
from movierec.core.jit import Array
from movierec.core.rules import Rules
from movierec.core.thresholds import (
    DEFAULT_MAX_PATTERNS,
    check_max_patterns,
    resolve_min_confidence,
    support_to_count,
)
from movierec.core.validation import check_boolean, check_integer
from movierec.data.baskets.sessions import (
    parse_duration,
    require_timestamps,
    sort_events,
    to_microseconds,
)
from movierec.data.likes import is_like
from movierec.data.loading import load
from movierec.data.readers.schemas import DEFAULT_COLUMNS
from movierec.data.tables import Column, read_table
from movierec.io.columns import match_header
from movierec.mining.recount import build_rule_tree, concatenate_sets
from movierec.mining.sequences.search import UNLIMITED, Search

DEFAULT_SUPPORT = 0.01  # an ordered pair is rarer than a pair, for which apriori takes 0.05
DEFAULT_MIN_COUNT = 2  # one user's order is no pattern
_ROLES = {"who": "user_id", "what": "movie_id", "when": "timestamp"}


def sequence_rules(
    data: Any,
    min_support: float | None = None,
    max_len: int = 2,
    *,
    min_count: int | None = None,
    within: Any = None,
    min_confidence: float = 0,
    min_rating: float | None = 4,
    relative: bool = False,
    who: Any = None,
    what: Any = None,
    when: Any = None,
    time_adjusted: bool = True,
    order_by: str | None = "count",
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> Rules:
    """Count the users who liked A and then B.

    A user counts once, and ratings with equal timestamps have no order.

    Parameters
    ----------
    data : Dataset, any source that `load` accepts, or a DataFrame of events
        In a DataFrame without ratings, every row is an event, repeats included.
    min_support : float, optional
        The minimum fraction of the users. By default 1%, and at least 2 users.
    max_len : int
        The maximum number of items in a rule. Those on the left may come in any order.
    min_count : int, optional
        The minimum number of users, instead of `min_support`.
    within : int, str or timedelta, optional
        With an integer, fewer than so many of the user's ratings, liked or not, lie strictly
        between A and B. With a duration such as "30D", B comes at most that long after A.
    min_confidence : float
    min_rating, relative
        What a like is, as in `Baskets.from_ratings`.
    who, what, when : column names, optional
        Common headers such as `user`, `item` and `date` need none. `when` may contain times,
        dates as text, or numbers, which are Unix seconds if `within` is a duration.
    time_adjusted : bool
        Whether `significant` tests the order among contemporaries only. Give False where `when`
        numbers each user's steps and is not a calendar time.
    order_by : str or None
        The measure to sort by, highest first.
    max_patterns : int
        The limit on the number of rules. It also limits the work: to 10 times as many candidates,
        and to extending a twentieth as many (at least a million) of three or more items.

    Returns
    -------
    Rules
        With the columns `reverse_count`, `forward_share` and, if `time_adjusted`,
        `contemporary_count` and `contemporary_reverse_count`.

    Examples
    --------
    >>> import movierec as mr
    >>> rules = sequence_rules(mr.load(), min_count=10)
    >>> rule = rules.filter(antecedent="Alien", consequent="Aliens")[0]
    >>> rule.count, rule.reverse_count
    (39, 17)
    """
    max_len, limit = check_integer(max_len, "max_len", 2), check_max_patterns(max_patterns)
    resolve_min_confidence(min_confidence)
    check_boolean(time_adjusted, "time_adjusted")
    max_steps = max_span = UNLIMITED
    if isinstance(within, Real) and not isinstance(within, np.timedelta64):
        max_steps = min(check_integer(within, "within"), UNLIMITED)
    elif within is not None:
        max_span = parse_duration(within, "within")
    roles = {"who": who, "what": what, "when": when}
    names = {role: name for role, name in roles.items() if name is not None}
    baskets, events, row_name = _read_events(
        data, names, min_rating, relative, max_span != UNLIMITED
    )
    if min_count is None and min_support is None:
        min_count = max(DEFAULT_MIN_COUNT, support_to_count(DEFAULT_SUPPORT, len(baskets)))
    min_count = resolve_min_count("sequence_rules", baskets, min_support, min_count)
    window = (
        format_count(max_steps, row_name) if max_span == UNLIMITED else _format_duration(max_span)
    )
    order = "at any later time" if within is None else f"within {window}"

    search = Search(baskets, *events, (max_steps, max_span), min_count, max_len, limit)
    del events  # the search and the result each need about as much memory again
    blocks, hypotheses, item_order = (
        search.run(),
        dict(search.hypotheses),
        search.item_order.astype(np.int32),
    )
    del search
    patterns = concatenate_sets(
        [np.empty((0, 2), np.int32), *(item_order[ranks] for ranks, _ in blocks)]
    )
    table = np.concatenate([np.empty((0, 4), np.int32), *(counts for _, counts in blocks)])
    counts, reverse_counts, *contemporary = table.T.copy()
    del blocks, table
    extras = {"reverse_count": reverse_counts, "forward_share": counts / (counts + reverse_counts)}
    if time_adjusted:
        extras["contemporary_count"], extras["contemporary_reverse_count"] = contemporary
    sides = build_rule_tree(baskets, patterns[:, 1:], patterns[:, :1])
    rules = Rules(
        *sides, counts, min_count, max_len, min_confidence, 1, extras, hypotheses, order=order
    )
    rules = rules.filter(min_confidence=min_confidence) if min_confidence else rules
    return rules if order_by is None else rules.sort(order_by)


def _format_duration(microseconds: int) -> str:
    duration = pd.Timedelta(microseconds=microseconds)
    for unit in ("day", "hour", "minute", "second", "millisecond"):
        number, remainder = divmod(duration, pd.Timedelta(1, unit))
        if not remainder:
            return format_count(number, unit)
    return format_count(microseconds, "microsecond")


def _read_events(
    data: Any, names: Mapping[str, Any], min_rating: float | None, relative: bool, has_span: bool
) -> tuple[Baskets, tuple[Array, Array, Array], str]:
    """Return the baskets of `data`, the rows for `Search`, and the noun for a row.

    `names` maps roles to columns. Times are microseconds. Without `has_span`, a numeric column
    gives only an order.
    """
    columns = _find_event_columns(data := convert_to_pandas(data), names)
    if columns is None:
        dataset = load(data)
        who, what, when = (dataset.ratings[name] for name in _ROLES.values())
        baskets = Baskets.from_ratings(dataset, min_rating, relative=relative)
        is_event: Any = is_like(dataset.ratings, min_rating, relative)
    elif relative or min_rating not in (4, None):
        option = Option("relative" if relative else "min_rating")
        raise InputError(option, " needs ratings, but every row of this table is an event.")
    else:
        (who, what, when), is_event = columns, True
        baskets = Baskets.from_frame(data, who.name, what.name)
        if when.dtype.kind in "iuf" and not has_span:
            when = pd.to_datetime(when.rank(method="dense"), unit="us")
        elif when.dtype.kind != "M":
            when = read_table(pd.DataFrame({"when": when.array}), {"when": Column("time")})["when"]
    require_timestamps(when, "sequence_rules")
    items = np.where(is_event, baskets.vocabulary.get_indices(what), -1).astype(np.int32)
    rows, indptr = sort_events(who, times := to_microseconds(when))
    return baskets, (indptr, times[rows], items[rows]), "event" if columns else "rating"


def _find_event_columns(data: Any, names: Mapping[str, Any]) -> list[pd.Series] | None:
    """Return the three columns of a table without ratings, or None for what `load` should read.

    `load` keeps one row for each user and item, but in a table of events every repeat counts.
    """
    if not isinstance(data, pd.DataFrame):
        if names:
            raise InputError(
                Option(next(iter(names))), " names a column, so data must be a DataFrame."
            )
        return None
    headers = list(data.columns)
    if not names and match_header(headers, {"rating": DEFAULT_COLUMNS["rating"]}):
        return None
    columns = []
    for role, name in _ROLES.items():
        column = replace(DEFAULT_COLUMNS[name], aliases=[role, *DEFAULT_COLUMNS[name].aliases])
        indices = match_header(headers, {name: column}).get(name, [])
        if role in names:
            indices = [index for index, header in enumerate(headers) if header == names[role]]
        if len(indices) != 1:
            raise InputError(
                Option(role), f" must name one column of {', '.join(map(repr, headers)):.400}."
            )
        columns.append(data.iloc[:, indices[0]])
    if len({column.name for column in columns}) < len(_ROLES):
        raise InputError("who, what and when must be three different columns.")
    return columns
