"""The compiled counters: of a bit matrix for dense baskets, and of lists for sparse ones.

Both count a root's candidates in its *projection*: the bitsets of its partners over only the
baskets that contain the root. Costs are CPU cycles, approximated from timings with AVX2.
"""

from typing import Any

import numpy as np

from movierec.core import parallel
from movierec.core.counting.counters import Candidates, Counter, Pairs, compute_item_ranks
from movierec.core.counting.csr import CsrBaskets, compute_offsets
from movierec.core.jit import Array
from movierec.core.kernels import bitsets, pairs, sparse_counting
from movierec.core.kernels.simd import LANE_BITS, LANES
from movierec.core.kernels.support import allocate_array, compute_stride, compute_width

# The fixed cost of producing and filtering the count of one pair.
PAIR_CYCLES = 20
# One AND and popcount of eight words takes about this many cycles with AVX2 or NEON.
VECTOR_CYCLES = 6


class CompiledCounter(Counter):
    """A counter whose roots `kernels.projection` can project.

    Attributes
    ----------
    sources : tuple
        The kernels' arguments `matrix` and `index`, one of which is None.
    widths : ndarray
        For each root, the number of words in a bitset of its projection.
    pair_cycles : ndarray
    """

    sources: tuple[Any, Any]
    widths: Array
    pair_cycles: Array

    def count(self, candidates: Candidates) -> Array:
        from movierec.core.kernels.candidates import count_in_projections

        return count_in_projections(*self.sources, self.widths, tuple(candidates))

    def estimate_pair_cycles(self) -> Array:
        return self.pair_cycles


class BitsetCounter(CompiledCounter):
    """Counts in a bit matrix of all baskets, stored both by item and by basket."""

    def __init__(self, baskets: CsrBaskets, item_order: Array) -> None:
        counts = baskets.counts[item_order].astype(np.int64)
        basket_count, column_count = len(baskets.indptr) - 1, -(-len(item_order) // 64)
        # At these widths no basket's row straddles a cache line.
        width = min(1 << (column_count - 1).bit_length(), -(-column_count // LANES) * LANES)
        by_basket = allocate_array((basket_count + LANES) * width).reshape(-1, width)
        by_basket[basket_count:] = 0
        stride = compute_stride(compute_width(basket_count))
        by_item = allocate_array(64 * column_count * stride).reshape(-1, stride)
        self._matrix = by_basket, by_item, basket_count, counts
        self.sources, self.widths = (self._matrix, None), compute_width(counts)
        csr = baskets.indptr, baskets.indices, len(baskets.counts)
        parallel.map_in_threads(
            lambda span: bitsets.fill_bitsets(*csr, item_order, self._matrix, *span),
            parallel.split_among_threads(basket_count, len(baskets.indices), LANE_BITS),
        )

        # A frequent root has few partners to AND with, and a rare one has few rows to sum.
        partner_counts, vector_count = np.arange(len(item_order)), -(-basket_count // LANE_BITS)
        and_cycles = partner_counts * VECTOR_CYCLES * vector_count
        sum_cycles = pairs.estimate_sum_cycles(vector_count, counts, partner_counts)
        self.pair_cycles = PAIR_CYCLES * partner_counts + np.minimum(and_cycles, sum_cycles)
        self._first_summed_root = int(np.count_nonzero(and_cycles < sum_cycles))

    def count_pairs(self, first: int, end: int, min_count: int) -> Pairs:
        middle = min(max(first, self._first_summed_root), end)
        counts = pairs.list_pair_counts(self._matrix, first, middle, end)
        return Pairs(*pairs.keep_frequent_pairs(counts, first, end, min_count))


class SparseCounter(CompiledCounter):
    """Counts in the sorted lists of items of the baskets that contain each root."""

    def __init__(self, baskets: CsrBaskets, item_order: Array) -> None:
        counts = baskets.counts[item_order].astype(np.int64)
        ranks, offsets = compute_item_ranks(baskets, item_order), compute_offsets(counts)
        self._index = sparse_counting.build_index(baskets.indptr, baskets.indices, ranks, offsets)
        self.sources, self.widths = (None, self._index), compute_width(counts)
        # Each of a root's baskets costs a cache miss, and an increment for half of its items.
        self.pair_cycles = counts * (30 + 6 * offsets[-1] // len(baskets.indptr))

    def count_pairs(self, first: int, end: int, min_count: int) -> Pairs:
        sizes, items, counts = sparse_counting.count_pairs_in_rows(
            self._index, first, end, min_count
        )
        order = np.argsort(np.arange(len(sizes)).repeat(sizes) * end + items, kind="stable")
        return Pairs(sizes, items[order], counts[order])
