"""The search for sequential rules: for each consequent, the itemsets in the windows around it.

Events are numbered by user and then by time. Window `2 * e` contains the events shortly before
event `e`, and window `2 * e + 1` those shortly after it; `windows[w]` is its first event and its
end. A group is an ascending list of the windows that contain a pattern. Its members are `2 * w`,
plus 1 if the pattern's events there are contemporaries of `e`.

Each movie's event times are split at their quantiles into periods, within which its rate is nearly
constant. Two events of a user are contemporary if both lie strictly inside one period of each
movie. Swapping the two times keeps them so, and without a true order both are equally likely.
"""

import threading
from collections import Counter
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy import uintp
from scipy.special import comb

from movierec.core.baskets.baskets import Baskets
from movierec.core.counting.csr import CsrBaskets, compute_offsets, concatenate_ranges
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.jit import Array, inlined, kernel
from movierec.core.kernels.simd import prefetch
from movierec.core.parallel import Span, stream_in_threads
from movierec.core.progress import Progress

UNLIMITED = 2**62  # a window size that no data reaches, and whose sums do not overflow
_BLOCK_WINDOWS = 2**17  # scanned in one kernel call
_ROWS_PER_WINDOW = 4  # a call's result is bounded by this multiple of _BLOCK_WINDOWS
_HYPOTHESES_PER_RULE = 10  # the work limit, as a multiple of max_patterns
# Extending a pattern scans all its windows, so one of three or more items counts as this many
# rules. The first million take seconds, and are allowed under any max_patterns.
_EXTENSION_COST, _MIN_EXTENSION_LIMIT = 20, 10**6

# Patterns of one length, each the consequent's rank and then the antecedent's; and their counts
# before and after the consequent, among all users and among contemporaries.
RuleBlock = tuple[Array, Array]

_HALF_BITS = 32  # one integer has two counts: before in its low half, and after in its high half
_PREFETCH_DISTANCE = 12  # windows; a group's are scattered in memory

_MAX_TICK = 2**31 - 1  # times are scaled to int32, in steps of 0.3 s over 20 years
# A movie with n events has n ** (1 / 3) periods, the usual rate for the bins of a histogram.
PERIOD_EXPONENT = 1 / 3


class Search:
    """Finds the rules that `min_count` users follow, depth first and in blocks of bounded size.

    A pattern is a hypothesis if its two directions reach `min_count` together, since the order
    test is conditional on that total.

    Rows are sorted by user and then by time, and user `u` has `indptr[u]` to `indptr[u + 1]`.
    `items` are indices into the vocabulary of `baskets`, and -1 for a rating that is not a like.
    """

    def __init__(
        self,
        baskets: Baskets,
        indptr: Array,
        times: Array,
        items: Array,
        window: tuple[int, int],
        min_count: int,
        max_len: int,
        limit: int,
    ) -> None:
        self.min_count, self.max_len, self.limit = min_count, max_len, limit
        self.item_order, item_counts = baskets.rank_items(min_count), baskets.counts
        ranks = np.full(len(item_counts) + 1, -1, np.int32)
        ranks[self.item_order] = np.arange(len(self.item_order))
        ranks = ranks[items]
        event_offsets, self.items = compute_offsets(ranks >= 0).astype(np.int32), ranks[ranks >= 0]
        periods = find_periods(self.items, times[ranks >= 0])
        windows = _find_windows(indptr, times, event_offsets, *window)
        self.arrays = self.items, windows, periods, len(self.item_order)
        sizes = np.diff(event_offsets[indptr])
        has_repeats = len(self.items) > item_counts[self.item_order].sum()
        self.users = np.arange(len(sizes), dtype=np.int32).repeat(sizes * has_repeats)
        self.max_window_size = int((windows[:, 1] - windows[:, 0]).max(initial=0))
        # Compact types bound the memory that a search uses before it reaches the limit.
        self.types = np.min_scalar_type(len(self.item_order)), np.min_scalar_type(len(sizes))
        self.hypotheses: Counter[int] = Counter()
        self._rule_count, self._lock = 0, threading.Lock()

    def run(self) -> list[RuleBlock]:
        """Return the rules, or raise `TooManyPatterns`."""
        sizes = np.bincount(self.items, minlength=len(self.item_order))
        offsets, events, _ = CsrBaskets(np.arange(len(self.items) + 1), self.items, sizes).invert()

        def build_groups(span: Span) -> tuple[Array, Array, Array]:
            first, end = span
            members = 4 * events[offsets[first] : offsets[end], None].astype(np.int64) + [1, 3]
            patterns = np.arange(first, end, dtype=np.int32)[:, None]
            return patterns, members.ravel(), 2 * (offsets[first : end + 1] - offsets[first])

        spans, lower_bound = self._split_into_blocks(2 * sizes), 0.0
        for span in spans if self.max_len > 2 and not len(self.users) else ():
            lower_bound += self._bound_rule_count(*build_groups(span))
            self._check_limit(lower_bound)
        with Progress() as progress:
            results = stream_in_threads(lambda span: self._extend(*build_groups(span)), spans)
            return list(chain(*progress.track(results, "Counting sequences", len(spans))))

    def _bound_rule_count(self, patterns: Array, members: Array, offsets: Array) -> float:
        """Return a lower bound on the rules of the consequents `patterns`, if no item repeats.

        A greedy descent finds one long antecedent for each, whose subsets all give rules.
        """
        members, offsets = members[::2].copy(), offsets // 2  # only the windows before
        consequents, lengths = patterns[:, 0], np.zeros(len(patterns))
        while len(consequents):
            groups = members, offsets, consequents.copy(), np.full_like(consequents, -1)
            table = _count_extensions(*self.arrays, self.users, *groups, self.min_count)
            is_in_all = table[:, 2] == np.diff(offsets)[table[:, 0]]
            lengths[consequents - patterns[0, 0]] = np.bincount(
                table[:, 0], is_in_all, len(consequents)
            )
            table = table[~is_in_all][np.argsort(-table[~is_in_all, 2])]
            parents, added_items = table[np.unique(table[:, 0], return_index=True)[1], :2].T.copy()
            members, offsets = _narrow_groups(*self.arrays, members, offsets, parents, added_items)
            consequents = consequents[parents]
        return float(
            comb(lengths[:, None], np.arange(1, min(self.max_len, lengths.max() + 1))).sum()
        )

    def _extend(self, patterns: Array, members: Array, offsets: Array) -> list[RuleBlock]:
        """Find the rules that add items to `patterns`, given each one's group of windows."""
        length, consequents = patterns.shape[1] + 1, patterns[:, 0].copy()
        last_items = patterns[:, -1].copy() if length > 2 else np.full_like(consequents, -1)
        groups = members, offsets, consequents, last_items
        table = _count_extensions(*self.arrays, self.users, *groups, self.min_count)
        parents, added_items, before, after = np.ascontiguousarray(table.T[:4])
        longer = np.column_stack([patterns[parents], added_items])
        is_rule = before >= self.min_count
        with self._lock:
            self.hypotheses[length] += len(longer)
            self._rule_count += int(is_rule.sum())
            self._check_limit(max(self._rule_count, self.hypotheses.total() / _HYPOTHESES_PER_RULE))
            extended = sum(self.hypotheses[k] for k in self.hypotheses if 2 < k < self.max_len)
            self._check_limit(_EXTENSION_COST * extended * (extended > _MIN_EXTENSION_LIMIT))
        blocks = [(longer[is_rule].astype(self.types[0]), table[is_rule, 2:].astype(self.types[1]))]
        for span in self._split_into_blocks(before + after) if length < self.max_len else ():
            rows = slice(*span)
            narrowed = _narrow_groups(
                *self.arrays, members, offsets, parents[rows], added_items[rows]
            )
            blocks += self._extend(longer[rows], *narrowed)
        return blocks

    def _split_into_blocks(self, window_counts: Array) -> list[Span]:
        """Split groups into spans that are bounded in windows and in possible extensions."""
        extensions = window_counts.astype(np.int64) * self.max_window_size // self.min_count
        costs = window_counts + np.minimum(extensions, len(self.item_order)) // _ROWS_PER_WINDOW
        firsts = np.flatnonzero(np.diff(compute_offsets(costs)[:-1] // _BLOCK_WINDOWS, prepend=-1))
        return list(pairwise([*firsts.tolist(), len(costs)]))

    def _check_limit(self, rule_count: float) -> None:
        if rule_count > self.limit:
            raise TooManyPatterns(
                f"The search for sequential rules passed its limit of {self.limit:,}. Raise ",
                *(Option("min_count"), f" above {self.min_count:,}, narrow ", Option("within")),
                *(", lower ", Option("max_len"), ", or raise ", Option("max_patterns"), "."),
            )


@kernel
def _find_windows(
    indptr: Array, times: Array, event_offsets: Array, max_steps: int, max_span: int
) -> Array:
    """Return the windows of all events.

    `indptr` and `times` cover all rows, and `event_offsets[row]` counts the earlier rows that are
    events. Two rows are close if they are at most `max_span` apart, with fewer than `max_steps`
    rows between their times. Rows with equal times are never in each other's windows.
    """
    windows = np.empty((2 * event_offsets[-1], 2), np.int32)
    for user in range(len(indptr) - 1):
        start, stop = indptr[user], indptr[user + 1]
        tie_start = tie_end = first = end = start
        while tie_start < stop:
            now = times[tie_start]
            while tie_end < stop and times[tie_end] == now:
                tie_end += 1
            oldest = max(times[max(tie_start - max_steps, start)], now - max_span)
            newest = min(times[min(tie_end + max_steps, stop) - 1], now + max_span)
            while times[first] < oldest:
                first += 1
            while end < stop and times[end] <= newest:
                end += 1
            for event in range(event_offsets[tie_start], event_offsets[tie_end]):
                windows[2 * event, 0], windows[2 * event, 1] = (
                    event_offsets[first],
                    event_offsets[tie_start],
                )
                windows[2 * event + 1, 0], windows[2 * event + 1, 1] = (
                    event_offsets[tie_end],
                    event_offsets[end],
                )
            tie_start = tie_end
    return windows


@inlined
def _are_contemporary(periods: Array, one: int | uintp, other: int) -> bool:
    """Return whether both events lie strictly inside both periods, as `find_periods` gives them."""
    start, end = max(periods[one, 1], periods[other, 1]), min(periods[one, 2], periods[other, 2])
    return (start < min(periods[one, 0], periods[other, 0])) & (
        max(periods[one, 0], periods[other, 0]) < end
    )


@kernel
def _count_extensions(
    items: Array,
    windows: Array,
    periods: Array,
    item_count: int,
    users: Array,
    members: Array,
    group_offsets: Array,
    consequents: Array,
    last_items: Array,
    min_count: int,
) -> Array:
    """Count, for each group and each item above its `last_items`, the users with it in a window.

    The result has a row of group, item, before, after, and those two among contemporaries,
    wherever before + after reaches `min_count`. `users` is empty if no user repeats an item.
    """
    counts, touched = np.zeros((item_count, 2), np.int64), np.empty(item_count, np.int32)
    last_users, has_repeats = np.full((item_count, 2), -1, np.int32), len(users) > 0
    rows: list[Any] = [(0, 0, 0, 0, 0, 0)]  # a sentinel, since numba converts no empty list
    mask = 2**_HALF_BITS - 1
    for group in range(len(last_items)):
        touched_count, last_item, scanned = 0, last_items[group], np.zeros(2, np.int32)
        for index in range(group_offsets[group], group_offsets[group + 1]):
            prefetch(windows, members[min(index + 2 * _PREFETCH_DISTANCE, len(members) - 1)])
            ahead = windows[members[min(index + _PREFETCH_DISTANCE, len(members) - 1)] >> 1, 0]
            prefetch(items, ahead)
            prefetch(periods, 3 * ahead)
            window, centre = members[index] >> 1, uintp(members[index] >> 2)
            side, user = window & 1, users[centre] if has_repeats else -1
            increment = 1 << (_HALF_BITS * side)
            contemporary_increment = increment * (members[index] & 1)
            # The windows of a repeated item overlap, and the overlap needs no second scan.
            for event in range(
                uintp(max(windows[window, 0], scanned[side])), uintp(windows[window, 1])
            ):
                item = uintp(items[event])
                if items[event] <= last_item or (has_repeats and last_users[item, side] == user):
                    continue
                if has_repeats:
                    last_users[item, side] = user
                if counts[item, 0] == 0:
                    touched[touched_count] = item
                    touched_count += 1
                counts[item, 0] += increment
                counts[item, 1] += contemporary_increment * _are_contemporary(
                    periods, centre, event
                )
            scanned[side] = windows[window, 1]
        for extension in touched[:touched_count]:
            total, near = counts[extension, 0], counts[extension, 1]
            before, after = total & mask, total >> _HALF_BITS
            if before + after >= min_count and extension != consequents[group]:
                rows.append(
                    (group, np.int64(extension), before, after, near & mask, near >> _HALF_BITS)
                )
            counts[extension], last_users[extension] = 0, -1
    return np.array(rows, np.int32)[1:]


@kernel
def _narrow_groups(
    items: Array,
    windows: Array,
    periods: Array,
    item_count: int,
    members: Array,
    group_offsets: Array,
    parents: Array,
    added_items: Array,
) -> tuple[Array, Array]:
    """Return the members and offsets of new groups: each parent's windows with its added item.

    Equal `parents` are adjacent. A first pass sizes the groups, and a second fills them.
    """
    cursors, narrowed = np.zeros(len(parents) + 1, np.int64), np.empty(0, np.int64)
    for is_filling in range(2):
        group_of_item, last_members = np.full(item_count, -1), np.full(len(parents), -1)
        first = end = 0
        while first < len(parents):
            parent = parents[first]
            while end < len(parents) and parents[end] == parent:
                group_of_item[added_items[end]] = end
                end += 1
            for member in members[group_offsets[parent] : group_offsets[parent + 1]]:
                for event in range(windows[member >> 1, 0], windows[member >> 1, 1]):
                    group = group_of_item[items[event]]
                    if group >= first and last_members[group] != member:
                        last_members[group] = member
                        if is_filling:
                            bit_mask = -2 | _are_contemporary(periods, member >> 2, event)
                            narrowed[cursors[group + 1]] = member & bit_mask
                        cursors[group + 1] += 1
            first = end
        if not is_filling:
            total = 0
            for group in range(len(parents)):
                cursors[group + 1], total = total, total + cursors[group + 1]
            narrowed = np.empty(total, np.int64)
    return narrowed, cursors


def find_periods(items: Array, times: Array) -> Array:
    """Return for each event a row of its time, and the start and end of its item's period.

    An event on a boundary, such as an item's first or last, lies strictly inside no period.
    """
    if not len(items):
        return np.empty((0, 3), np.int32)
    periods = np.empty((len(items), 3), np.int32)
    periods[:, 0] = (times - times.min()) * (_MAX_TICK / (np.ptp(times) or 1))
    keys = items.astype(np.int64) << 31 | periods[:, 0]
    counts = np.bincount(items)
    counts = counts[counts > 0]
    period_counts = np.round(counts**PERIOD_EXPONENT).astype(np.int64)
    quantiles = concatenate_ranges(0 * counts, period_counts + 1)
    first, last, total = np.repeat(
        [compute_offsets(counts)[:-1], counts - 1, period_counts], period_counts + 1, 1
    )
    boundaries = np.sort(keys)[first + quantiles * last // total]
    following = boundaries.searchsorted(keys)
    ticks = (boundaries & _MAX_TICK).astype(np.int32)
    periods[:, 1], periods[:, 2] = ticks[following - 1], ticks[following]
    return periods


def count_contemporary_orders(first_times: Array, second_times: Array) -> tuple[int, int]:
    """Count the contemporaries who had one movie before the other, and those with the reverse.

    Parameters
    ----------
    first_times, second_times : ndarray of float
        For every user, the time of their event with each movie, or NaN.

    Examples
    --------
    >>> days = np.arange(100.0)
    >>> count_contemporary_orders(days, days + 0.5), count_contemporary_orders(days, days + 100)
    ((94, 0), (0, 0))
    """
    times = np.array([first_times, second_times], np.float64)
    has_event = ~np.isnan(times)
    periods = np.zeros((*times.shape, 3), np.int32)
    periods[has_event] = find_periods(has_event.nonzero()[0], times[has_event])
    ticks, starts, ends = np.moveaxis(periods, 2, 0)
    mask = (ticks.min(axis=0) > starts.max(axis=0)) & (ticks.max(axis=0) < ends.min(axis=0))
    first, second = times[:, mask]
    return int(np.sum(first < second)), int(np.sum(second < first))
