"""Pair counts from `by_basket`: a root's counts are the column sums of its baskets' rows of bits.

The sums are kept bit-sliced. Plane `p` holds bit `p` of the sums of 512 items, so a few logical
operations add a basket to all of them.
"""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.bitsets import list_basket_rows
from movierec.core.kernels.simd import (
    LANE_BITS,
    LANES,
    add_bytes,
    append_bits,
    compare_at_least,
    load,
    popcount,
    prefetch,
    splat,
    store,
)
from movierec.core.kernels.support import (
    allocate_aligned_words,
    append_frequent,
    compute_width,
    count_common_bits,
)

_CACHED_ROWS = 2**12  # so many rows stay in the CPU cache from one vector of items to the next
_SCAN_WORDS = 128  # of a root's bitset at a time, which may add 64 times as many rows
_MAX_ROWS = _CACHED_ROWS + 64 * _SCAN_WORDS
_PLANE_COUNT = _MAX_ROWS.bit_length()
_PREFETCH_DISTANCE = 80  # in rows: enough to hide a cache miss


def estimate_sum_cycles(vector_count: int, root_counts: Array, partner_counts: Array) -> Array:
    """Estimate the cycles to sum the rows of each root.

    Scanning a vector of its bitset takes 12, listing a basket 3, and adding 512 of its items 6.
    """
    return 12 * vector_count + root_counts * (3 + 6 * (partner_counts // LANE_BITS + 1))


@inlined
def _add_bits(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Return the sum and the carry of three bits."""
    either = b ^ c
    return a ^ either, (b & c) | (a & either)


@inlined
def _add_four_rows(rows: Array, offsets: Array, j: int, column: int, ones: Any, twos: Any) -> Any:
    for ahead in range(4):
        prefetch(rows, offsets[uintp(j + _PREFETCH_DISTANCE + ahead)] + column)
    ones, low = _add_bits(
        ones, load(rows, offsets[uintp(j)] + column), load(rows, offsets[uintp(j + 1)] + column)
    )
    ones, high = _add_bits(
        ones, load(rows, offsets[uintp(j + 2)] + column), load(rows, offsets[uintp(j + 3)] + column)
    )
    twos, fours = _add_bits(twos, low, high)
    return ones, twos, fours


@inlined
def _sum_rows(
    rows: Array, offsets: Array, size: int, column: int, planes: Array, depth: int
) -> None:
    """Sum the vectors at `offsets + column`, sixteen at a time, into `depth` planes."""
    ones = twos = fours = eights = splat(0)
    for plane in range(4, depth):
        store(planes, plane * LANES, splat(0))
    for j in range(0, size, 16):
        ones, twos, first = _add_four_rows(rows, offsets, j, column, ones, twos)
        ones, twos, second = _add_four_rows(rows, offsets, j + 4, column, ones, twos)
        fours, low = _add_bits(fours, first, second)
        ones, twos, first = _add_four_rows(rows, offsets, j + 8, column, ones, twos)
        ones, twos, second = _add_four_rows(rows, offsets, j + 12, column, ones, twos)
        fours, high = _add_bits(fours, first, second)
        eights, carry = _add_bits(eights, low, high)
        for plane in range(4, depth):
            old = load(planes, plane * LANES)
            store(planes, plane * LANES, old ^ carry)
            carry = old & carry
    store(planes, 0, ones)
    store(planes, LANES, twos)
    store(planes, 2 * LANES, fours)
    store(planes, 3 * LANES, eights)


@inlined
def _add_planes(planes: Array, depth: int, item_count: int, counts: Array, start: int) -> None:
    """Add the sums of the first `item_count`, of up to 512, to the counts from `start` on."""
    for lane in range(min(LANES, (item_count + 63) // 64)):
        mask = -1 if item_count - 64 * lane >= 64 else (1 << (item_count - 64 * lane)) - 1
        for low in range(0, depth, 8):
            digits = splat(0)
            for plane in range(min(depth, low + 8) - 1, low - 1, -1):
                digits = append_bits(digits, planes[uintp(plane * LANES + lane)] & mask)
            add_bytes(counts, start + 64 * lane, digits, low)


@kernel
def list_pair_counts(matrix: Any, first: int, middle: int, end: int) -> Array:
    """List the count of each root from `first` to `end` with every item of lower rank.

    Roots before `middle` are counted by AND and popcount, and the others by summing rows.
    The list ends in spare zeros. `by_basket` must have eight empty rows after those of the baskets.
    """
    by_basket, by_item, basket_count, _ = matrix
    size = (end * (end - 1) - first * (first - 1)) // 2
    counts = np.zeros(size + LANE_BITS, np.int32)
    rows, width, words = by_basket.reshape(-1), by_basket.shape[1], compute_width(basket_count)
    offsets = np.zeros(_MAX_ROWS + 16 + _PREFETCH_DISTANCE, np.int64)
    planes, start = allocate_aligned_words(_PLANE_COUNT * LANES), 0
    table, stride = by_item.reshape(-1), by_item.shape[1]
    for root in range(first, middle):
        for item in range(root):
            counts[start + item] = count_common_bits(table, root * stride, item * stride, words)
        start += root
    for root in range(middle, end):
        word = ZERO
        while word < words:
            row_count, depth = ZERO, 4
            while word < words and row_count < _CACHED_ROWS:
                stop = min(words, word + _SCAN_WORDS)
                word, row_count = (
                    stop,
                    list_basket_rows(by_item[root], word, stop, width, offsets, row_count),
                )
            for j in range(row_count, row_count + 16):
                offsets[j] = basket_count * width
            while row_count >> depth:
                depth += 1
            for item in range(0, root, LANE_BITS):
                _sum_rows(rows, offsets, row_count, item // 64, planes, depth)
                _add_planes(planes, depth, root - item, counts, start + item)
        start += root
    return counts


@kernel
def keep_frequent_pairs(totals: Array, first: int, end: int, min_count: int) -> Any:
    """Reduce a list like that of `list_pair_counts` to the arrays of `counters.Pairs`."""
    sizes, capacity = np.empty(end - first, np.int32), 0
    for cell in range(0, len(totals) - 63, 64):
        capacity += popcount(compare_at_least(totals, cell, min_count))
    items, counts = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    start = size = ZERO
    for root in range(first, end):
        new_size = append_frequent(totals[start:], root, min_count, items, counts, size)
        sizes[root - first], size = new_size - size, new_size
        start += root
    return sizes, items, counts
