"""Operations on covers: the bitsets of the baskets that contain an itemset.

All bitsets lie in one array of `words`, and are identified by their offset. Their `width` is one
word, or a multiple of the vector size.
"""

import numpy as np
from numpy import uintp

from movierec.core.jit import Array, inlined, kernel
from movierec.core.kernels.simd import (
    LANES,
    has_any_bit,
    load,
    popcount,
    popcount_lanes,
    splat,
    sum_lanes,
)
from movierec.core.kernels.support import intersect_bitsets

_CHECK_INTERVAL = 8 * LANES  # words between tests for an early exit, which need a horizontal sum


@inlined
def compute_width(basket_count: int) -> int:
    """Return the number of words in a bitset."""
    return 1 if basket_count <= 64 else -(-basket_count // (64 * LANES)) * LANES


@kernel
def build_bitsets(indptr: Array, items: Array, row_count: int, width: int) -> Array:
    """Return a row of bits for each item, set for the lists that contain it; -1 is skipped."""
    bitsets = np.zeros((row_count, width), np.int64)
    for row in range(len(indptr) - 1):
        for k in range(uintp(indptr[row]), uintp(indptr[row + 1])):
            if items[k] >= 0:
                bitsets[uintp(items[k]), uintp(row >> 6)] |= 1 << (row & 63)
    return bitsets


@inlined
def intersect(words: Array, target: int, cover: int, item: int, width: int) -> None:
    """Write the baskets of `cover` that contain `item` at `target`."""
    if width == 1:
        words[uintp(target)] = words[uintp(cover)] & words[uintp(item)]
    else:
        intersect_bitsets(words, cover, item, target, width)


@inlined
def is_subset(words: Array, cover: int, item: int, width: int) -> bool:
    """Return whether every basket of `cover` contains `item`."""
    if width == 1:
        return words[uintp(cover)] & ~words[uintp(item)] == 0
    w = 0
    while w < width and not has_any_bit(
        load(words, cover + w) & (load(words, item + w) ^ splat(-1))
    ):
        w += LANES
    return w == width


@inlined
def count_missing(
    words: Array, cover: int, item: int, width: int, slack: int, shifts: int | None = None
) -> int:
    """Count the baskets of `cover` that lack `item`. The count may stop anywhere above `slack`.

    With `shifts`, a bit of word `w` of a vector stands for `2 ** words[shifts + w]` baskets.
    """
    if width == 1:
        return popcount(words[uintp(cover)] & ~words[uintp(item)])
    sums, w = splat(0), 0
    while True:
        stop = min(width, w + _CHECK_INTERVAL)
        while w < stop:
            absent = load(words, cover + w) & (load(words, item + w) ^ splat(-1))
            counts = popcount_lanes(absent)
            sums = sums + (counts if shifts is None else counts << load(words, shifts + w))
            w += LANES
        total = sum_lanes(sums)
        if w == width or total > slack:
            return total
