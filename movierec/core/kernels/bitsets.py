"""Counting dense baskets in a bit matrix.

`matrix` is the tuple `(by_basket, by_item, basket_count, item_counts)`. The first two hold the same
bits, with a row of words for each basket, and with a row for each item. A root's projection comes
from compressing its partners' rows, or from gathering its baskets' rows and transposing them.
"""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.compression import (
    COMPRESS_CYCLES,
    PLAN_CYCLES,
    PLAN_ROWS,
    compress_bitset,
    plan_compression,
)
from movierec.core.kernels.simd import (
    LANE_BITS,
    LANES,
    count_trailing_zeros,
    load,
    prefetch,
    prevent_unrolling,
    splat,
    store,
)
from movierec.core.kernels.support import allocate_aligned_words, compute_width


@inlined
def _swap_blocks(low: Any, high: Any, distance: int) -> tuple[Any, Any]:
    """Exchange the blocks of `distance` bits that lie off the diagonal of two vectors."""
    mask = splat(np.int64(np.uint64(0xFFFFFFFFFFFFFFFF) // np.uint64((1 << distance) + 1)))
    moved = ((low >> splat(distance)) ^ high) & mask
    return low ^ (moved << splat(distance)), high ^ moved


@inlined
def _swap_eight(source: Array, start: int, target: Array, to: int, distance: int) -> None:
    """Do three of a transposition's six rounds in registers, on vectors `distance` apart."""
    step = distance * LANES
    a, e = _swap_blocks(load(source, start), load(source, start + 4 * step), 4 * distance)
    b, f = _swap_blocks(load(source, start + step), load(source, start + 5 * step), 4 * distance)
    c, g = _swap_blocks(
        load(source, start + 2 * step), load(source, start + 6 * step), 4 * distance
    )
    d, h = _swap_blocks(
        load(source, start + 3 * step), load(source, start + 7 * step), 4 * distance
    )
    (a, c), (b, d) = _swap_blocks(a, c, 2 * distance), _swap_blocks(b, d, 2 * distance)
    (e, g), (f, h) = _swap_blocks(e, g, 2 * distance), _swap_blocks(f, h, 2 * distance)
    (a, b), (c, d) = _swap_blocks(a, b, distance), _swap_blocks(c, d, distance)
    (e, f), (g, h) = _swap_blocks(e, f, distance), _swap_blocks(g, h, distance)
    for index, vector in enumerate((a, b, c, d, e, f, g, h)):
        store(target, to + start + index * step, vector)


@kernel
def transpose_square(square: Array, target: Array, to: int) -> None:
    """Transpose the 64 by 64 bits in each lane of 64 vectors, into `target` from `to` on."""
    for group in range(prevent_unrolling(8)):
        _swap_eight(square, group * LANES, square, ZERO, ZERO + 8)
    for group in range(prevent_unrolling(8)):
        _swap_eight(square, 8 * group * LANES, target, to, ZERO + 1)


@inlined
def _set_bits(indices: Array, start: int, stop: int, words: Array, bit: int) -> None:
    """Set `bit` in the words at `indices[start:stop]`. Setting some twice avoids a second loop."""
    if stop - start >= 8:
        for k in range(start, stop, 8):
            prefetch(indices, k + 1024)
            for j in range(8):
                words[indices[uintp(min(k, stop - 8) + j)]] |= bit
    else:
        for k in range(uintp(start), uintp(stop)):
            words[indices[k]] |= bit


@kernel
def fill_bitsets(
    indptr: Array,
    indices: Array,
    item_count: int,
    item_order: Array,
    matrix: Any,
    first: int,
    end: int,
) -> None:
    """Write the bits of the CSR baskets from `first`, a multiple of 512, to `end`."""
    by_basket, by_item, _, _ = matrix
    rows, table = by_basket.reshape(-1), by_item.reshape(-1)
    words = np.zeros(item_count, np.int64)  # each item's bits for 64 baskets
    vectors = allocate_aligned_words(len(by_item) * LANES)
    square = allocate_aligned_words(LANE_BITS)
    for low in range(first, end, LANE_BITS):
        for lane in range(prevent_unrolling(LANES)):
            for basket in range(low + 64 * lane, min(end, low + 64 * lane + 64)):
                start, stop = indptr[uintp(basket)], indptr[uintp(basket + 1)]
                _set_bits(indices, start, stop, words, 1 << (basket & 63))
            for rank in range(len(item_order)):
                item = uintp(item_order[rank])
                vectors[uintp(rank * LANES + lane)], words[item] = words[item], 0
        for rank in range(len(by_item)):
            if rank >= len(item_order):
                store(vectors, rank * LANES, splat(0))
            store(table, rank * by_item.shape[1] + low // 64, load(vectors, rank * LANES))
        for column in range(len(by_item) // 64):
            transpose_square(vectors[column * LANE_BITS :], square, ZERO)
            for j in range(min(LANE_BITS, end - low)):
                word = square[uintp((j & 63) * LANES + (j >> 6))]
                rows[uintp((low + j) * by_basket.shape[1] + column)] = word


@inlined
def list_basket_rows(
    bitset: Array, first: int, end: int, width: int, rows: Array, size: int
) -> int:
    """Append `width` times each basket in words `first` to `end` to `rows`; return its size.

    Each round takes one bit from every word that has any left, which avoids a branch per word.
    """
    words, bases, word_count = np.empty(end - first, np.int64), np.empty(end - first, np.int64), 0
    for w in range(first, end):
        words[uintp(word_count)], bases[uintp(word_count)] = bitset[uintp(w)], 64 * w
        word_count += bitset[uintp(w)] != 0
    while word_count:
        remaining = 0
        for k in range(word_count):
            bits, base = words[k], bases[k]
            rows[uintp(size + k)] = (base + count_trailing_zeros(bits)) * width
            words[uintp(remaining)], bases[uintp(remaining)] = bits & (bits - 1), base
            remaining += bits & (bits - 1) != 0
        size, word_count = size + word_count, remaining
    return size


@kernel
def project_matrix(matrix: Any, root: int, partners: Array, stride: int, table: Array) -> None:
    """Write the rows of `partners` for `projection.project_root`, in the faster of two ways."""
    by_basket, by_item, basket_count, item_counts = matrix
    root_count, is_used = item_counts[root], np.zeros(by_basket.shape[1], np.int64)
    column_count, full_width = 0, compute_width(basket_count)
    for item in partners:
        column_count += 1 - is_used[item >> 6]
        is_used[item >> 6] = 1
    # A basket takes about 10 cycles to list and fetch, and 3 for each column to transpose.
    compress_cycles = full_width // LANES * (PLAN_CYCLES + COMPRESS_CYCLES * len(partners))
    if compress_cycles < 10 * root_count + 3 * column_count * (root_count + LANE_BITS // 2):
        words, cover = by_item.reshape(-1), root * by_item.shape[1]
        plan = allocate_aligned_words(PLAN_ROWS * full_width)
        plan_compression(words, cover, full_width, plan)
        for row in range(len(partners)):
            source = partners[row] * by_item.shape[1]
            compress_bitset(words, source, cover, full_width, plan, table, (row + 1) * stride)
        return
    words, width, rows = by_basket.reshape(-1), by_basket.shape[1], np.empty(root_count, np.int64)
    list_basket_rows(by_item[root], ZERO, full_width, width, rows, ZERO)
    square, vectors = allocate_aligned_words(LANE_BITS), allocate_aligned_words(width * LANE_BITS)
    for first in range(0, root_count, LANE_BITS):
        size = min(LANE_BITS, root_count - first)
        for j in range(size):  # issued together, the cache misses overlap
            prefetch(words, rows[uintp(first + j)])
        for column in range(width):
            if is_used[column]:
                for j in range(size // LANES * LANES, LANE_BITS, LANES):
                    store(square, j, splat(0))
                for j in range(size):
                    square[j] = words[uintp(rows[uintp(first + j)] + column)]
                transpose_square(square, vectors, column * LANE_BITS)
        for row in range(len(partners)):
            store(table, (row + 1) * stride + first // 64, load(vectors, partners[row] * LANES))
