"""Exact one-sided tests of a rule against independence.

Strata of basket size make a test compare heavy raters with heavy raters. If two itemsets are
independent within a stratum, the number of its baskets that contain both is hypergeometric.
"""

import math
from collections.abc import Iterator
from functools import partial
from operator import methodcaller

import numpy as np
from numpy import uintp

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.counting.csr import CsrBaskets
from movierec.core.interpreting import interpretable
from movierec.core.jit import ZERO, Array, inlined
from movierec.core.parallel import Span, map_in_threads, split_range
from movierec.core.prefix_tree import ItemTree
from movierec.core.progress import Progress
from movierec.mining.recount import SetCounter, extract_sets, rank_set_items

BINS_PER_DOUBLING = 4  # sizes in one bin differ by under 19%
BIN_COUNT = 33 * BINS_PER_DOUBLING  # from empty baskets to those of 2**32 items
MIN_EXACT_P_VALUE = 1e-20  # a smaller size-adjusted p-value may be an upper bound, which is faster
_MIN_EXACT_FISHER_P_VALUE = 1e-290  # one stratum needs no convolution; this is near underflow
_BLOCK_RULES = 2**17  # bounds the table of counts by stratum
_TASK_RULES = 2**10  # enough work for a thread

_NEGLIGIBLE = 1e-12  # dropping the lowest outcomes changes an upper tail by only this fraction


def assign_size_bins(sizes: Array) -> Array:
    """Return the index of the logarithmic bin of each basket size."""
    return (BINS_PER_DOUBLING * np.log2(np.maximum(2 * sizes, 1)) + 1e-9).astype(np.int64)


def sum_by_size_bin(packed: CsrBaskets, exponent: int = 0) -> Array:
    """Sum `size ** exponent` over the baskets of each bin; the default counts the baskets."""
    sizes = np.diff(packed.indptr)
    return np.bincount(assign_size_bins(sizes), sizes**exponent, BIN_COUNT).astype(np.int64)


class StratumCounter:
    """Counts itemsets in each stratum of basket size.

    Parameters
    ----------
    baskets : BasketSource
    items : ndarray
        The items that the itemsets may contain, the most frequent first.
    first_bins : ndarray, optional
        The size bin at which each stratum begins. By default every occupied bin is a stratum.

    Attributes
    ----------
    sizes : ndarray
        The number of baskets in each stratum.
    """

    def __init__(self, baskets: BasketSource, items: Array, first_bins: Array | None = None):
        histogram = baskets.partitions.sum(sum_by_size_bin)
        first_bins = np.flatnonzero(histogram) if first_bins is None else first_bins
        self.sizes = np.add.reduceat(histogram, first_bins)
        build = partial(_PartitionCounter, items=items, first_bins=first_bins)
        self._counters = baskets.partitions.map(build)

    def count(self, sets: Array) -> Array:
        """Return a row of counts for each of `sets`, with a column for each stratum."""
        return self._counters.sum(methodcaller("count", sets))


class _PartitionCounter(SetCounter):
    def __init__(self, packed: CsrBaskets, items: Array, first_bins: Array) -> None:
        strata = first_bins.searchsorted(assign_size_bins(np.diff(packed.indptr)), "right") - 1
        vocabulary = Vocabulary(np.arange(len(packed.counts)))
        parts = [packed.take(np.flatnonzero(strata == index)) for index in range(len(first_bins))]
        super().__init__([Baskets(part, vocabulary) for part in parts], items)
        self._byte_count = sum(array.nbytes for part in parts for array in part)

    def __sizeof__(self) -> int:
        """Dask spills by this size, which allows for the counters that are built later."""
        return 3 * self._byte_count


def compute_p_values(
    counts: Array,
    antecedents: Array,
    consequents: Array,
    table: Array,
    sizes: Array,
    min_exact: float = MIN_EXACT_P_VALUE,
) -> Array:
    """Call `compute_upper_tails` on all cores. One row of `sizes` may serve all rules."""
    columns = np.array([counts, antecedents, consequents], np.int32)
    sizes = np.broadcast_to(sizes, (len(counts), table.shape[1]))

    def compute_block(span: Span) -> Array:
        block, totals = columns[:, slice(*span)].copy(), sizes[slice(*span)].astype(np.int64, "C")
        capacity = int(totals.sum(axis=1).max()) + 1  # numba takes seconds to compile this
        return compute_upper_tails(block[0], block[1], block[2], table, totals, min_exact, capacity)

    tails = map_in_threads(compute_block, split_range(len(counts), _TASK_RULES))
    return np.concatenate([np.empty(0), *tails])


def compute_fisher_test(
    tree: ItemTree, antecedents: Array, consequents: Array, counts: Array
) -> dict[str, Array]:
    """Return `p_value` of Fisher's exact test, for which all baskets form one stratum."""
    strata = tree.counts.reshape(-1, 1), np.array([len(tree.baskets)]), _MIN_EXACT_FISHER_P_VALUE
    return {"p_value": compute_p_values(counts, antecedents, consequents, *strata)}


def compute_size_adjusted_test(
    tree: ItemTree, antecedents: Array, consequents: Array, counts: Array
) -> dict[str, Array]:
    """Return `adjusted_lift` and the exact conditional `p_value`, over strata of basket size."""
    items = rank_set_items(tree.baskets, extract_sets(tree, np.union1d(antecedents, consequents)))
    counter = StratumCounter(tree.baskets, items)
    lifts, p_values = np.empty((2, len(counts)))
    for rows, nodes, (left, right) in iter_rule_blocks(antecedents, consequents, _BLOCK_RULES):
        table = counter.count(extract_sets(tree, nodes))
        expected = np.einsum("rs,rs,s->r", table[left], table[right], 1 / counter.sizes)
        lifts[rows] = counts[rows] / np.where(expected > 0, expected, np.nan)
        p_values[rows] = compute_p_values(counts[rows], left, right, table, counter.sizes)
    return {"adjusted_lift": lifts, "p_value": p_values}


def iter_rule_blocks(
    antecedents: Array, consequents: Array, block_size: int
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield blocks of rules: their rows, their distinct nodes, and each side's index into those."""
    order, blocks = (
        np.argsort(antecedents, kind="stable"),
        split_range(len(antecedents), block_size),
    )
    with Progress() as progress:
        for block in progress.track(blocks, "Testing rules", len(blocks)):
            rows = order[slice(*block)]
            yield rows, *np.unique([antecedents[rows], consequents[rows]], return_inverse=True)


@inlined
def _compute_bennett_bound(count: int, left: Array, right: Array, sizes: Array) -> float:
    """Bound the upper tail. A hypergeometric variable is a sum of independent Bernoulli ones."""
    mean = variance = 0.0
    for stratum in range(len(sizes)):
        a, c, n = float(left[stratum]), float(right[stratum]), float(sizes[stratum])
        mean += a * c / n
        variance += a * c * (n - a) * (n - c) / (n * n * max(1.0, n - 1))
    excess = count - mean
    if excess <= 0 or variance == 0:
        return 1.0
    return math.exp(excess - (variance + excess) * math.log1p(excess / variance))


@inlined
def _fill_pmf(a: int, c: int, n: int, cutoff: float, pmf: Array) -> tuple[int, int]:
    """Fill `pmf` outwards from the mode, for margins `a` and `c` of `n`; return its range."""
    first = last = (a + 1) * (c + 1) // (n + 2)
    pmf[first] = total = 1.0
    rest = n - a - c
    while last < min(a, c) and pmf[last] > cutoff:
        pmf[last + 1] = pmf[last] * ((a - last) * (c - last) / ((last + 1) * (rest + last + 1)))
        last += 1
        total += pmf[last]
    while first > max(0, -rest) and pmf[first] > _NEGLIGIBLE:
        pmf[first - 1] = pmf[first] * (first * (rest + first) / ((a - first + 1) * (c - first + 1)))
        first -= 1
        total += pmf[first]
    for outcome in range(first, last + 1):
        pmf[outcome] /= total
    return first, last + 1


def _estimate_microseconds(
    counts: Array, lefts: Array, rights: Array, table: Array, sizes: Array
) -> float:
    outcomes = np.minimum(table[lefts], table[rights]).sum(axis=1) + sizes.shape[1]
    totals = counts if sizes.shape[1] > 1 else 0  # each outcome is added to each partial sum
    return float((outcomes * (3 + totals / 10)).sum())


@interpretable(_estimate_microseconds)
def compute_upper_tails(
    counts: Array,
    lefts: Array,
    rights: Array,
    table: Array,
    sizes: Array,
    min_exact: float,
    capacity: int,
) -> Array:
    """Return for each rule the probability that `counts` or more baskets contain both its sides.

    `lefts` and `rights` index the rows of `table`, which counts sides by stratum. `sizes` has
    each rule's numbers of baskets in those strata. `capacity` exceeds the sum of any such row.
    The convolution is exact, but a result below `min_exact` may be an upper bound.
    """
    tails, cutoff = np.empty(len(counts)), min_exact * _NEGLIGIBLE
    sums, next_sums, pmf = np.empty(capacity), np.empty(capacity), np.empty(capacity)
    for rule in range(len(counts)):
        count, left, right = int(counts[rule]), table[lefts[rule]], table[rights[rule]]
        tails[rule] = _compute_bennett_bound(count, left, right, sizes[rule])
        if tails[rule] < min_exact or count == 0:
            continue
        # sums[low:high] is the distribution of the partial sums that are still below `count`.
        low, high, tail, sums[0] = 0, 1, 0.0, 1.0
        for s in range(len(left)):
            if left[s] == 0 or right[s] == 0 or low >= high:
                continue
            # The products of the margins need 64 bits.
            first, end = _fill_pmf(
                ZERO + left[s], ZERO + right[s], ZERO + sizes[rule, s], cutoff, pmf
            )
            next_low, next_high = low + first, min(count, high + end - 1)
            next_sums[next_low:next_high] = 0.0
            upper_mass, boundary = 0.0, high
            for outcome in range(first, end):
                while boundary > max(low, count - outcome):
                    boundary -= 1
                    upper_mass += sums[boundary]
                probability = pmf[outcome]
                tail += probability * upper_mass
                for total in range(low, boundary):
                    next_sums[uintp(total + outcome)] += probability * sums[uintp(total)]
            sums, next_sums, low, high = next_sums, sums, next_low, next_high
            while low < high and sums[low] < _NEGLIGIBLE:
                low += 1
            while low < high and sums[high - 1] < cutoff:
                high -= 1
        tails[rule] = min(1.0, max(tail, min_exact * 1e-6))
    return tails
