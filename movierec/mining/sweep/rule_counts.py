"""The number of rules in one cohort at several supports, with no rule or itemset built.

Rules are added to a histogram by the number of baskets that contain them, which gives the count at
any support.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy import uintp

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.counting.csr import CsrBaskets
from movierec.core.jit import Array, inlined, kernel
from movierec.core.kernels.simd import prefetch
from movierec.core.parallel import Span, split_range
from movierec.core.thresholds import support_to_count
from movierec.mining.condensed.kernels.covers import compute_width
from movierec.mining.sweep.search_kernels import count_rules

TOO_MANY = -1
MAX_EXACT_FLOAT = 2**53  # longer rules are counted in floats
MAX_LENGTH = 72  # a frequent itemset this long already has more rules than that
WORDS_PER_CALL = 200_000_000  # compared in one kernel call, so that cancellation is prompt
MAX_BITSET_WORDS = 2**22  # a sparse cohort that needs more goes to the miner's counter instead
PAIRS_PER_BLOCK = 2**22  # bounds the memory of that counter's results

_PREFETCH_DISTANCE = 4  # baskets; a cohort's are scattered in memory
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class Query(NamedTuple):
    """The parameters of a sweep."""

    supports: list[float]
    min_confidence: float
    max_len: int | None
    closed: bool
    max_patterns: int  # beyond length 3, a search stops after so many antecedents or consequents
    cancel_event: Event  # once it is set, the counts are invalid

    def compute_min_counts(self, basket_count: int) -> Array:
        """Return the minimum count at each support, for a cohort of `basket_count` baskets."""
        return np.array([support_to_count(support, basket_count) for support in self.supports])


class RuleCounter:
    """Counts rules in cohorts of `packed`, on one thread, in memory that is linear in a cohort."""

    def __init__(self, packed: CsrBaskets, query: Query) -> None:
        self.packed, self.query = packed, query
        self.scratch = np.empty(len(packed.counts), np.int64)

    def count(self, members: Array, items: Array, counts: Array, min_counts: Array) -> Array:
        """Return a row of `count_cohorts`, without the closed itemsets.

        `members` are the indices of the cohort's baskets, and `counts` those of its `items`.
        """
        order = np.argsort(-counts)[: np.count_nonzero(counts >= min_counts.min())]
        items, counts, size = items[order], counts[order], len(members)
        only_pairs, confidence = self.query.max_len == 2, self.query.min_confidence
        if only_pairs and len(items) * (size // 64) > MAX_BITSET_WORDS:
            baskets = Baskets(self.packed.take(members), np.arange(len(self.packed.counts)))
            return count_rules_with_counter(baskets, min_counts, confidence)
        cohort = self.packed.indptr, self.packed.indices, members
        if not only_pairs or confidence * size <= size - 1:
            bits, _, counts, sizes = _group_items(*cohort, items, counts, self.scratch)
            return self._count_by_search(bits, counts, sizes, min_counts)

        # One exception refutes a pair rule, and a subset test is four times as fast as the search.
        result = _count_target_rules(counts, size, min_counts, confidence)
        shared_count = result[2, 0]
        # Every other frequent item implies each shared item, as it does the target.
        result[0] = shared_count * (result[1] - shared_count + 1)
        groups = _group_items(*cohort, items[shared_count:], counts[shared_count:], self.scratch)
        histogram = np.zeros(size + 1, np.int64)
        for span in self._split_range(len(groups[0]), WORDS_PER_CALL // (1 + groups[0].size)):
            _add_exact_rules(*groups, *span, histogram)
        result[0] += histogram[::-1].cumsum()[size - min_counts]
        return result

    def _split_range(self, stop: int, size: int) -> Iterator[Span]:
        return takewhile(lambda _: not self.query.cancel_event.is_set(), split_range(stop, size))

    @cached_property
    def _binomial_tables(self) -> tuple[Array, Array]:
        """For `m` items, the ways to choose exactly `r` of them, and 1 to `r`."""
        largest = int(np.diff(self.packed.indptr).max())
        length = min(self.query.max_len or MAX_LENGTH, MAX_LENGTH, max(largest, 3))
        binomials = np.zeros((largest + 1, length + 1))
        for chosen in range(1, length + 1):
            binomials[1:, chosen] = np.cumsum(binomials[:-1, chosen - 1] + (chosen == 1))
        sums = binomials.cumsum(axis=1)
        binomials[:, 0] = 1
        return binomials, sums

    def _count_by_search(
        self, bits: Array, counts: Array, sizes: Array, min_counts: Array
    ) -> Array:
        """Return a row of `count_cohorts` from the groups of `_group_items`."""
        result, is_limited = (
            np.full((4, len(min_counts)), TOO_MANY),
            self.query.max_len not in (2, 3),
        )
        result[2], thresholds = sizes[0], np.unique(min_counts).tolist()
        width, (binomials, sums) = compute_width(counts[0]), self._binomial_tables
        # One search serves all higher supports. Descending to the lowest wastes one at most.
        for min_count in reversed(thresholds) if is_limited else thresholds[:1]:
            group_count = int(np.count_nonzero(counts >= min_count))
            table = np.zeros((group_count + binomials.shape[1] + 4, width), np.int64)
            table[1], table[2 : 2 + group_count, : bits.shape[1]] = -1, bits[:group_count]
            nodes_left = np.full(2, self.query.max_patterns if is_limited else 2**62)
            histograms = np.zeros((2, counts[0] + 1))
            groups = table.ravel(), width, counts, sizes[:group_count]
            limits = min_count, self.query.min_confidence
            step = 1 if is_limited else WORDS_PER_CALL // (group_count**2 * bits.shape[1])
            for first, end in self._split_range(group_count, step):
                count_rules(*groups, first, end, *limits, binomials, sums, nodes_left, histograms)
                if nodes_left.min() < 0:
                    return result
            total, others = histograms[:, ::-1].cumsum(axis=1)[:, counts[0] - min_counts]
            is_exact = (min_counts >= min_count) & (total < MAX_EXACT_FLOAT)
            result[:2, is_exact] = total[is_exact], (total - others)[is_exact]
            if not is_exact[min_counts == min_count].all():
                break
        return result


def count_rules_with_counter(
    cohort: BasketSource, min_counts: Array, min_confidence: float
) -> Array:
    """Return `RuleCounter.count` at length 2 from the miner's pair counts, wherever `cohort` is."""
    lowest = int(min_counts.min())
    items = cohort.rank_items(lowest)
    counts, counter = cohort.counts[items], cohort.create_counter(items)
    result = _count_target_rules(counts, len(cohort), min_counts, min_confidence)
    for first, end in split_range(len(items), max(16, PAIRS_PER_BLOCK // len(items))):
        sizes, partners, both = counter.count_pairs(first, end, lowest)
        for antecedent_counts in counts[first:end].repeat(sizes), counts[partners]:
            confident = np.sort(both[both >= min_confidence * antecedent_counts])
            result[0] += len(confident) - confident.searchsorted(min_counts)
    return result


def _count_target_rules(
    counts: Array, size: int, min_counts: Array, min_confidence: float
) -> Array:
    """Start a row of `count_cohorts` at length 2, from the descending `counts` of a cohort's items.

    Every frequent item implies the target, which implies the items that reach `min_confidence`.
    """
    thresholds = [
        min_counts,
        np.maximum(min_counts, np.ceil(min_confidence * size)),
        0 * min_counts + size,
    ]
    frequent, implied, shared = (-counts).searchsorted(-np.array(thresholds, counts.dtype), "right")
    return np.array([0 * shared, frequent + implied - 2, shared, 0 * shared])


@inlined
def _is_subset(bits: Array, row: int, other: int) -> bool:
    word = 0
    while word < bits.shape[1] and bits[row, word] & ~bits[other, word] == 0:
        word += 1
    return word == bits.shape[1]


@kernel
def _group_items(
    indptr: Array, indices: Array, members: Array, items: Array, counts: Array, scratch: Array
) -> tuple[Array, Array, Array, Array]:
    """Merge the `items` that the same members contain: ten members leave at most 1,023 groups.

    Returns each group's bitset; the bitsets' first two words again, as two rows; and each group's
    count and number of items, in the order of `items`. `scratch` has a word for every item.
    """
    word_count = (len(members) + 63) >> 6
    bits = np.empty((len(items), word_count), np.int64)
    for word in range(word_count):
        for item in items:
            scratch[item] = 0
        for j in range(64 * word, min(64 * word + 64, len(members))):
            for offset in range(0, 128, 32):
                prefetch(
                    indices, indptr[members[min(j + _PREFETCH_DISTANCE, len(members) - 1)]] + offset
                )
            bit = 1 << (j & 63)
            for k in range(uintp(indptr[members[j]]), uintp(indptr[members[j] + 1])):
                scratch[indices[k]] |= bit
        for k in range(len(items)):
            bits[k, word] = scratch[items[k]]

    table_bits, group_count = 2 + int(np.log2(len(items) + 1)), 0
    table, heads = np.full(1 << table_bits, -1, np.int32), np.zeros((2, len(items)), np.int64)
    group_counts, sizes = np.empty(len(items), np.int64), np.zeros(len(items), np.int64)
    for k in range(len(items)):
        digest = np.uint64(0)
        for word in range(word_count):
            bits[group_count, word] = bits[k, word]
            digest = (
                digest ^ (digest >> np.uint64(32)) ^ np.uint64(bits[k, word])
            ) * _HASH_MULTIPLIER
        slot = np.int64(digest >> np.uint64(64 - table_bits))
        while table[slot] >= 0 and not (
            _is_subset(bits, group_count, table[slot])
            and _is_subset(bits, table[slot], group_count)
        ):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], group_counts[group_count] = group_count, counts[k]
            for word in range(min(word_count, 2)):
                heads[word, group_count] = bits[group_count, word]
            group_count += 1
        sizes[table[slot]] += 1
    return bits[:group_count], heads, group_counts[:group_count], sizes[:group_count]


@kernel
def _add_exact_rules(
    bits: Array, heads: Array, counts: Array, sizes: Array, first: int, end: int, histogram: Array
) -> None:
    """Add the rules of confidence 1 whose antecedent is in the groups `first` to `end`.

    Its bitset is then a subset of a more frequent group's. The first two words exclude nearly
    every pair of groups, so they are tested first, in a loop that the compiler vectorises.
    """
    lows, highs, more_frequent = heads[0], heads[1], 0
    for group in range(first, end):
        while counts[more_frequent] > counts[group]:
            more_frequent += 1
        low, high, consequents = lows[group], highs[group], 0
        for other in range(uintp(more_frequent)):
            outside = low & ~lows[other] | high & ~highs[other]
            consequents += sizes[other] & -np.int64(outside == 0)
        if consequents and bits.shape[1] > 2:
            consequents = 0
            for other in range(more_frequent):
                outside = low & ~lows[uintp(other)] | high & ~highs[uintp(other)]
                if outside == 0 and _is_subset(bits, group, other):
                    consequents += sizes[other]
        histogram[counts[group]] += sizes[group] * (consequents + sizes[group] - 1)
