"""Support counting by AND and popcount of vertical bitsets, and the memory that holds them.

A bitset is `width` consecutive `words`, and is identified by the offset of the first.
"""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import Array, inlined
from movierec.core.kernels.simd import (
    LANE_BITS,
    LANES,
    MAX_ADDITIONS,
    add_popcounts,
    compare_at_least,
    count_trailing_zeros,
    load,
    prevent_unrolling,
    splat,
    store,
    sum_bytes,
)

HUGE_PAGE_BYTES = 2**21


@inlined
def compute_width(basket_count: Any) -> Any:
    """Return the words of a bitset, rounded up to whole vectors."""
    return (basket_count + LANE_BITS - 1) // LANE_BITS * LANES


@inlined
def compute_stride(width: Any) -> Any:
    """Pad `width` to an odd number of cache lines, so that rows do not evict one another."""
    return width | LANES


@inlined
def allocate_aligned_words(size: int) -> Array:
    """Allocate uninitialised words that start on a cache line."""
    words = np.empty(size + LANES, np.int64)
    skip = (-np.int64(words.ctypes.data) & 63) >> 3
    return words[skip : skip + size]


def allocate_array(size: int, dtype: type = np.int64) -> Array:
    """Allocate uninitialised memory that starts on a cache line, or on a huge page if large.

    Linux provides huge pages ten times as fast as small ones, which numpy gets at both ends.
    """
    byte_count = size * np.dtype(dtype).itemsize
    alignment = 64 if 2 * byte_count < HUGE_PAGE_BYTES else HUGE_PAGE_BYTES
    buffer = np.empty(byte_count + -byte_count % alignment + alignment, np.uint8)
    return np.ndarray(size, dtype, buffer, -buffer.ctypes.data % alignment)


@inlined
def assign_slots(partners: Array, slots: Array, step: int) -> None:
    """Number `partners` from 1 on in `slots` if `step` is 1, and reset them if it is 0."""
    for index in range(len(partners)):
        slots[uintp(partners[index])] = (1 + index) * step


@inlined
def append_frequent(
    totals: Array, size: int, min_count: int, items: Array, counts: Array, write_index: int
) -> int:
    """Append the items below `size` whose total reaches `min_count`, and return the next index.

    `totals` must have 64 spare cells.
    """
    for base in range(0, size, 64):
        bits = compare_at_least(totals, base, min_count)
        if size - base < 64:
            bits &= (1 << (size - base)) - 1
        while bits:
            item = base + count_trailing_zeros(bits)
            bits &= bits - 1
            items[uintp(write_index)], counts[uintp(write_index)] = item, totals[uintp(item)]
            write_index += 1
    return write_index


@inlined
def intersect_bitsets(words: Array, first: int, second: int, target: int, width: int) -> None:
    """Write the AND of the bitsets `first` and `second` to `target`."""
    w = 0
    while w < width:
        store(words, target + w, load(words, first + w) & load(words, second + w))
        w = prevent_unrolling(w + LANES)


@inlined
def count_common_bits(words: Array, first: int, second: int, width: int) -> int:
    """Count the bits that are set in both bitsets. `width` must not be 0."""
    count, w, sums = 0, 0, splat(0)
    while True:
        sums = add_popcounts(sums, load(words, first + w) & load(words, second + w))
        w = prevent_unrolling(w + LANES)
        if w >= width:
            return count + sum_bytes(sums)
        if w % (MAX_ADDITIONS * LANES) == 0:
            count, sums = count + sum_bytes(sums), splat(0)
