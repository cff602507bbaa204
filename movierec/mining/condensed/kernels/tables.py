"""Tables of bitsets for the depth-first search: projected from lists, or reduced from a table.

A table is a bitset of all its baskets, then the `shifts` of `covers.count_missing`, and then a
bitset for each item.
"""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.bitsets import transpose_square
from movierec.core.kernels.simd import (
    LANE_BITS,
    LANES,
    count_trailing_zeros,
    load,
    popcount,
    prefetch,
    splat,
    store,
)
from movierec.core.kernels.support import allocate_aligned_words

WEIGHT_BITS = 32  # a weight is a number of baskets
_PREFETCH_DISTANCE = 4  # in baskets: enough to hide a cache miss
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@kernel
def build_index(indptr: Array, indices: Array, ranks: Array, offsets: Array) -> Any:
    """Return the baskets as `rows` of ranks without -1, and each item's `spans` of `rows`.

    The item of rank `r` is in the baskets `spans[offsets[r]:offsets[r + 1]]`.
    """
    rows, cursors = np.empty(offsets[-1] + 1, np.uint32), offsets.copy()
    spans = np.zeros((offsets[-1] + _PREFETCH_DISTANCE, 2), np.uint32)
    end = 0
    for basket in range(len(indptr) - 1):
        start = end
        for k in range(uintp(indptr[basket]), uintp(indptr[basket + 1])):
            rows[uintp(end)] = rank = ranks[indices[k]]
            end += rank >= 0
        for cell in range(uintp(start), uintp(end)):
            cursor = uintp(cursors[rows[cell]])
            spans[cursor, 0], spans[cursor, 1] = start, end
            cursors[rows[cell]] += 1
    return rows, spans, offsets


@inlined
def list_partners(
    index: Any, root: int, min_count: int, scratch: Array, lists: Array
) -> tuple[int, int]:
    """List the items that are frequent with `root`: lower ranks, `root`, and then higher ranks.

    Return the list's length, and the index of `root` in it. `fill_table` must follow, because it
    resets the counts in `scratch[0]`.
    """
    (rows, spans, offsets), totals, frequent, size = index, scratch[0], scratch[1], 0
    for j in range(uintp(offsets[root]), uintp(offsets[root + 1])):
        prefetch(rows, spans[j + uintp(_PREFETCH_DISTANCE), 0])
        for cell in range(uintp(spans[j, 0]), uintp(spans[j, 1])):
            frequent[uintp(size)] = item = rows[cell]
            totals[item] += 1
            size += totals[item] == min_count
    low, high = 0, size - 1
    for item in frequent[:size]:
        slot = uintp(low if item < root else high)
        lists[1, slot], lists[2, slot] = item, totals[uintp(item)]
        low, high = low + (item < root), high - (item > root)
    lists[1, low], lists[2, low] = root, totals[root]
    return size, low


@inlined
def fill_table(
    index: Any, root: int, size: int, width: int, scratch: Array, lists: Array, words: Array
) -> None:
    """Write the table of the `size` listed items over the baskets of `root`, from offset 0 on."""
    (rows, spans, offsets), totals, row_offsets = index, scratch[0], scratch[2]
    for w in range(0, (size + 2) * width, LANES):
        store(words, w, splat(0))
    for w in range(width):
        words[w] = -1
    for k in range(size):
        lists[0, k] = row_offsets[uintp(lists[1, k])] = (k + 2) * width
    for bit in range(offsets[root + 1] - offsets[root]):
        j = uintp(offsets[root] + bit)
        for cell in range(uintp(spans[j, 0]), uintp(spans[j, 1])):
            # Other items have the row offset 0, where setting a bit changes nothing.
            words[uintp(row_offsets[rows[cell]] + (bit >> 6))] |= 1 << (bit & 63)
            totals[rows[cell]] = 0
    for k in range(size):
        row_offsets[uintp(lists[1, k])] = 0


@inlined
def _extract_rows(
    words: Array, cover: int, shifts: int, width: int, offsets: Array, square: Array
) -> tuple[Array, Array]:
    """Return the baskets of `cover`, with a bit for each bitset at `offsets`, and their weights."""
    size = 0
    for w in range(width):
        size += popcount(words[cover + w])
    rows, weights = np.empty(((len(offsets) + 63) >> 6, size), np.int64), np.empty(size, np.int64)
    for column in range(len(rows)):
        row = 0
        for w in range(0, width, LANES):
            for k in range(64):
                in_range = 64 * column + k < len(offsets)
                vector = load(words, offsets[64 * column + k] + w) if in_range else splat(0)
                store(square, k * LANES, vector)
            transpose_square(square, square, ZERO)
            for lane in range(LANES):
                bits, weight = words[cover + w + lane], 1 << words[shifts + w + lane]
                while bits:
                    basket = count_trailing_zeros(bits) * LANES + lane
                    rows[column, uintp(row)], weights[uintp(row)] = square[uintp(basket)], weight
                    bits, row = bits & (bits - 1), row + 1
    return rows, weights


@inlined
def _merge_rows(rows: Array, weights: Array, key_length: int) -> int:
    """Merge the rows that agree on their first `key_length` bits, up to 64; return their number.

    A merged row has any other bit only if all its baskets do.
    """
    key_mask, slot_bits = -1 if key_length == 64 else (1 << key_length) - 1, 2
    while slot_bits < key_length + 2 and 1 << slot_bits < 3 * len(weights):
        slot_bits += 1
    slots, size = np.zeros(1 << slot_bits, np.int32), 0  # each holds 1 + a row, or 0
    for row in range(uintp(len(weights))):
        key = rows[0, row] & key_mask
        slot = np.int64(np.uint64(key) * _HASH_MULTIPLIER >> np.uint64(64 - slot_bits))
        while slots[uintp(slot)] and rows[0, uintp(slots[uintp(slot)] - 1)] & key_mask != key:
            slot = (slot + 1) & (len(slots) - 1)
        is_new = slots[uintp(slot)] == 0
        target = uintp(size if is_new else slots[uintp(slot)] - 1)
        slots[uintp(slot)] = target + uintp(1)
        weights[target] = weights[row] + (0 if is_new else weights[target])
        for column in range(len(rows)):
            rows[column, target] = rows[column, row] & (-1 if is_new else rows[column, target])
        size += is_new
    return size


@inlined
def _assign_bits(weights: Array, words: Array, table: int) -> Array:
    """Give each row a bit for every binary digit 1 of its weight, and write the first two rows.

    Return the row of each bit of the table, or -1.
    """
    cursors, word_count = np.zeros(WEIGHT_BITS, np.int64), 0
    for digits in weights:
        while digits:
            cursors[uintp(count_trailing_zeros(digits))] += 1
            digits &= digits - 1
    for digit in range(WEIGHT_BITS):
        cursors[digit], word_count = 64 * word_count, word_count + (cursors[digit] + 63) // 64
    width = (word_count + LANES - 1) & -LANES
    bit_rows = np.empty(64 * width, np.int32)
    bit_rows[:], words[table : table + width], words[table + width : table + 2 * width] = -1, -1, 0
    for row in range(len(weights)):
        digits = weights[row]
        while digits:
            shift = uintp(count_trailing_zeros(digits))
            bit_rows[uintp(cursors[shift])] = row
            words[uintp(table + width + (cursors[shift] >> 6))] = shift
            cursors[shift] += 1
            digits &= digits - 1
    return bit_rows


@kernel
def reduce_table(
    words: Array, cover: int, shifts: int, width: int, offsets: Array, key_length: int, table: int
) -> int:
    """Write at `table` a table of only the baskets of `cover`; update `offsets`, return its width.

    This is LCM's database reduction. Baskets that agree on the first `key_length` items become one
    weighted basket, so the other items tell only whether they are in all baskets of a cover.
    """
    square = allocate_aligned_words(LANE_BITS)
    rows, weights = _extract_rows(words, cover, shifts, width, offsets, square)
    size = _merge_rows(rows, weights, key_length) if key_length <= 64 else len(weights)
    bit_rows = _assign_bits(weights[:size], words, table)
    width = len(bit_rows) >> 6
    for k in range(len(offsets)):
        offsets[k] = table + (k + 2) * width
    for column in range(len(rows)):
        for w in range(0, width, LANES):
            for bit in range(LANE_BITS):
                row = bit_rows[uintp(64 * w + bit)]
                bits = rows[column, uintp(max(row, 0))] * (row >= 0)
                square[uintp((bit & 63) * LANES + (bit >> 6))] = bits
            transpose_square(square, square, ZERO)
            for k in range(min(64, len(offsets) - 64 * column)):
                store(words, offsets[uintp(64 * column + k)] + w, load(square, k * LANES))
    return width
