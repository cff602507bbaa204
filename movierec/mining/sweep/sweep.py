"""The number of rules in each movie's cohort, at each of several supports.

Small cohorts have too many pairs to transfer between partitions, so a task receives their baskets,
in blocks. A large cohort stays in its partitions, and the counts of its pairs are summed.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from numbers import Real
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_baskets
from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.counting.cooccurrence import count_pairs
from movierec.core.counting.csr import CsrBaskets, compute_offsets
from movierec.core.errors import InputError, Option, TooManyPatterns
from movierec.core.id_map import to_label_array
from movierec.core.jit import Array
from movierec.core.parallel import cancel_on_error
from movierec.core.progress import Progress
from movierec.core.thresholds import (
    DEFAULT_MAX_PATTERNS,
    check_max_patterns,
    relax_threshold,
    resolve_min_confidence,
)
from movierec.core.validation import check_integer, check_number, ensure_list
from movierec.mining import paper_settings as paper
from movierec.mining.condensed.search import count_closed_itemsets
from movierec.mining.item_index import IndexedPartition, build_item_index, get_cached
from movierec.mining.sweep.rule_counts import (
    TOO_MANY,
    Query,
    RuleCounter,
    count_rules_with_counter,
)

_Block = tuple[Array, Array | None]  # targets, and optionally the only items to transfer

LARGE_COHORT_SIZE = 2**24  # total size of the baskets; about 100 MB for the task that loads them
_SHARING_FACTOR = 16  # cohorts overlap, so a block's baskets are far fewer than their sum
_COHORT_OVERHEAD = 500  # the fixed cost of one cohort, in the units of Partitions.block_size


def sweep(
    baskets: BasketSource,
    movies: Any = None,
    supports: float | Iterable[float] = paper.SWEPT_SUPPORTS,
    min_confidence: float = paper.CONFIDENCE,
    max_len: int | None = paper.MAX_LEN,
    *,
    closed: bool = False,
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> pd.DataFrame:
    """Count the rules that mining each movie's cohort would give, without listing them.

    Parameters
    ----------
    baskets : Baskets
        Local or on a cluster.
    movies : id, title or list of them, optional
        By default, the whole catalogue. An absent integer id has an empty cohort.
    supports : float or list of float
        Fractions of a cohort. The default is 10% to 80%, as in the study.
    min_confidence : float
    max_len : int or None
        The maximum number of items in a rule.
    closed : bool
        Add the column `closed`: the number of the cohort's closed itemsets, of any length.
    max_patterns : int
        The limit on closed itemsets and, beyond length 3, on the steps of one count.

    Returns
    -------
    DataFrame
        A row for each movie and support: `movie_id`, `title`, `min_support`; the `baskets` in
        the cohort; its `rules`; the movies `shared` by all its baskets, itself included; the
        `target_rules` that contain the movie; and `too_many`. That is true, and both counts of
        rules are missing, past `max_patterns` or past 9 × 10¹⁵ longer rules.

    Examples
    --------
    >>> from movierec import Baskets
    >>> baskets = Baskets.from_transactions([[1, 2, 3], [1, 2], [1, 4], [2, 4]])
    >>> sweep(baskets, movies=[1, 9], supports=[0.3, 0.6])["rules"].tolist()
    [4, 1, 0, 0]
    >>> sweep(baskets, movies=1, supports=0.3, closed=True)["closed"].tolist()
    [4]
    """
    baskets = require_baskets(baskets, "sweep")
    supports = list(
        dict.fromkeys(check_number(value, "supports") for value in ensure_list(supports))
    )
    if not supports or not all(0 < relax_threshold(support) <= 1 for support in supports):
        raise InputError(
            Option("supports"),
            f" must be at least one support above 0 and at most 1, got {supports}. For 30%, write ",
            *(Option("supports", [0.3]), "."),
        )
    max_len = None if max_len is None else check_integer(max_len, "max_len")
    confidence, limit = resolve_min_confidence(min_confidence), check_max_patterns(max_patterns)
    ids = resolve_movie_ids(baskets.vocabulary, movies)
    targets, repeats = baskets.vocabulary.get_indices(ids), len(supports)
    query = Query(supports, confidence, max_len and max(2, max_len), closed, limit, _CancelEvent())
    counts = count_cohorts(baskets, targets, query)
    if baskets.vocabulary.implied_by and max_len == 2:
        _subtract_trivial_pairs(counts, baskets, targets, query)
    counts[:, :2] *= max_len != 1
    rules, target_rules, shared, closed_counts = (
        pd.arrays.IntegerArray(values, values == TOO_MANY)
        for values in counts.swapaxes(0, 1).reshape(4, -1)
    )
    columns = {
        "movie_id": to_label_array(ids).repeat(repeats),
        "title": pd.array(baskets.names(ids), "str").repeat(repeats),
        "min_support": np.tile(supports, len(ids)),
        "baskets": np.append(baskets.counts, 0)[targets].astype(np.int64).repeat(repeats),
        "rules": rules,
        "shared": shared.to_numpy(np.int64),
        "target_rules": target_rules,
        "too_many": rules.isna(),
    }
    return pd.DataFrame(columns | ({"closed": closed_counts} if closed else {}))


def resolve_movie_ids(vocabulary: Vocabulary, movies: Any) -> list[Any]:
    """Return the distinct ids of `movies`. An integer may be absent, but a title must exist."""
    catalogue: Any = vocabulary.catalogue
    if movies is None:
        return (vocabulary.labels if catalogue is None else catalogue.movies["movie_id"]).tolist()
    if isinstance(movies, pd.DataFrame):
        raise InputError(
            Option("movies"), ' must be ids or titles, such as one column: table["movie_id"].'
        )
    known = vocabulary if catalogue is None else catalogue

    def resolve_id(movie: Any) -> Any:
        is_integer = isinstance(movie, Real) and not isinstance(movie, bool) and movie % 1 == 0
        if is_integer and movie not in known and str(movie) not in known:
            return int(movie)
        return vocabulary.resolve_label(movie) if catalogue is None else catalogue.find(movie)

    return list(dict.fromkeys(map(resolve_id, ensure_list(movies))))


class _CancelEvent(Event):
    """Stops local threads. A worker process gets a copy that is never set."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


def count_cohorts(baskets: BasketSource, targets: Array, query: Query) -> Array:
    """Count the cohort of each of `targets`, where -1 is an absent item.

    The result has the shape (target, 4, support). Its second axis has the rules, the rules that
    contain the target, the items in every basket, and the closed itemsets.
    """
    partitions, cohort_sizes = get_cached(baskets, build_item_index)
    present = np.unique(targets[targets >= 0])
    present = present[
        np.argsort(-baskets.counts[present])[: np.count_nonzero(cohort_sizes[present])]
    ]
    is_large, is_local = cohort_sizes[present] > LARGE_COHORT_SIZE, len(partitions) == 1
    only_pairs = query.max_len == 2 and not query.closed
    small, large = present[~is_large], present[is_large].tolist()
    costs = cohort_sizes[small] // (_SHARING_FACTOR if only_pairs else 1) + _COHORT_OVERHEAD
    costs += np.minimum(cohort_sizes[small], len(baskets.counts))  # its items' counts
    blocks: list[_Block] = [(block, None) for block in partitions.split_into_blocks(small, costs)]
    rows = {}
    with Progress() as progress, cancel_on_error(query.cancel_event):
        for target in progress.track(large, "Large cohorts", len(large)):
            cohort = baskets._select_containing([target])
            min_counts = query.compute_min_counts(len(cohort))
            if only_pairs:
                rows[target] = count_rules_with_counter(cohort, min_counts, query.min_confidence)
            else:
                frequent_items = _check_capacity(cohort, target, min_counts.min())
                blocks.append((np.array([target]), frequent_items))
        select = partial(_select_baskets, is_only_partition=is_local)
        count = partial(_count_block, query=query)
        results = partitions.map_reduce(select, _concatenate_baskets, count, blocks)
        for result in progress.track(results, "Cohorts", len(blocks)):
            rows |= result
    zeros = np.zeros((4, len(query.supports)), np.int64)
    return np.array([rows.get(target, zeros) for target in targets.tolist()] + [zeros])[:-1]


def _subtract_trivial_pairs(
    counts: Array, baskets: BasketSource, targets: Array, query: Query
) -> None:
    """Subtract the rules between an item and its own category from `count_cohorts`' result."""
    items, categories = baskets.vocabulary.build_implication_matrix().nonzero()
    packed, inverted_index = get_cached(baskets, build_item_index)[0].value  # a hierarchy is local
    for row, target in zip(counts, targets, strict=True):
        cohort = packed.take(inverted_index.get_row(target))  # empty for an absent item
        both = cohort.counts[items]
        # An item always implies its category, and the reverse rule may be confident too.
        rules = 1 + (both >= query.min_confidence * cohort.counts[categories])
        is_frequent = both[:, None] >= query.compute_min_counts(len(cohort.indptr) - 1)
        row[:2] -= [rules, rules * ((items == target) | (categories == target))] @ is_frequent


def _check_capacity(cohort: BasketSource, target: int, min_count: int) -> Array:
    """Return the frequent items of `cohort`, if one task can load their occurrences."""
    items = cohort.rank_items(min_count)
    size, capacity = cohort.counts[items].sum(), cohort.partitions.get_capacity()
    if size > capacity:
        [name] = cohort.names([cohort.vocabulary.labels.item(target)])
        raise InputError(
            f"Longer rules and closed itemsets are counted on one worker, whose capacity is "
            f"{capacity:,} entries, and the cohort of {name} has {size:,} of frequent items. "
            "Raise ",
            *(Option("supports"), ", give ", Option("max_len", 2), " without ", Option("closed")),
            ", or give the workers more memory.",
        )
    return items


def _select_baskets(
    partition: IndexedPartition, block: _Block, is_only_partition: bool
) -> IndexedPartition | CsrBaskets:
    """Return the baskets that `block` needs from `partition`."""
    if is_only_partition:
        return partition
    (packed, inverted_index), (targets, frequent_items) = partition, block
    selected = packed.take(np.flatnonzero(inverted_index.take(targets).counts))
    if frequent_items is None:
        return selected
    is_frequent = np.bincount(frequent_items, minlength=len(selected.counts)) > 0
    mask = is_frequent[selected.indices]
    indptr = compute_offsets(mask)[selected.indptr]
    return CsrBaskets(indptr, selected.indices[mask], selected.counts * is_frequent)


def _concatenate_baskets(*parts: CsrBaskets) -> CsrBaskets:
    indptr = compute_offsets(np.concatenate([np.diff(part.indptr) for part in parts]))
    counts = np.sum([part.counts for part in parts], axis=0, dtype=np.int32)
    return CsrBaskets(indptr, np.concatenate([part.indices for part in parts]), counts)


def _count_block(
    baskets: IndexedPartition | CsrBaskets, block: _Block, query: Query
) -> dict[int, Array]:
    """Return the rows of `count_cohorts` for the targets of `block`, by target."""
    packed, inverted_index = (
        (baskets, baskets.invert()) if isinstance(baskets, CsrBaskets) else baskets
    )
    counter, targets, rows = RuleCounter(packed, query), block[0], {}
    thresholds = {
        size: query.compute_min_counts(size) for size in set(packed.counts[targets].tolist())
    }
    lowest = int(thresholds[min(thresholds)].min())
    indptr, items, counts = count_pairs(packed, inverted_index, targets, lowest)
    for target, (start, end) in zip(targets.tolist(), pairwise(indptr), strict=True):
        members, min_counts = inverted_index.get_row(target), thresholds[packed.counts[target]]
        rows[target] = counter.count(members, items[start:end], counts[start:end], min_counts)
        if query.closed and not query.cancel_event.is_set():
            cohort = Baskets(packed.take(members), np.arange(len(packed.counts)))
            rows[target][3] = _count_closed_itemsets(cohort, min_counts, query.max_patterns)
    return rows


def _count_closed_itemsets(cohort: Baskets, min_counts: Array, max_patterns: int) -> Array:
    """Closedness does not depend on the support, so the lowest one that fits serves the rest."""
    for min_count in np.unique(min_counts).tolist():
        with suppress(TooManyPatterns):
            histogram = count_closed_itemsets(cohort, min_count, limit=max_patterns)
            at_least = histogram[::-1].cumsum()[::-1]
            return np.where(min_counts >= min_count, at_least[min_counts], TOO_MANY)
    return np.full(len(min_counts), TOO_MANY)
