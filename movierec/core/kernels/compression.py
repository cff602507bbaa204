"""Shorten bitsets to the baskets of a cover, as x86's `pext` would, with portable instructions.

Each word's selected bits move to its low end in six shifts (Warren, Hacker's Delight, 7-4), and
the words are then concatenated. A `plan` has `PLAN_ROWS` vectors for each vector of the cover: the
bits that each shift moves, the words' positions in the result, and scratch space.
"""

import numpy as np
from numpy import uintp

from movierec.core.jit import Array, kernel
from movierec.core.kernels.simd import LANES, load, popcount, prevent_unrolling, splat, store

PLAN_ROWS = 9
_POSITIONS, _LOW, _HIGH = (row * LANES for row in range(6, PLAN_ROWS))
SPARE_WORDS = 2 * LANES  # `compress_bitset` may write fewer than this many words past its result
# The cycles to compress one vector, and to plan it.
COMPRESS_CYCLES, PLAN_CYCLES = 30, 80


@kernel
def plan_compression(words: Array, cover: int, width: int, plan: Array) -> None:
    """Write the `plan` for the bitset `cover`."""
    position = 0
    for w in range(0, prevent_unrolling(width), LANES):
        mask, start = load(words, cover + w), w * PLAN_ROWS
        zeros = (mask ^ splat(-1)) << splat(1)
        for step in range(6):
            parity = zeros
            for exponent in range(6):
                parity = parity ^ (parity << splat(1 << exponent))
            moved = parity & mask
            store(plan, start + step * LANES, moved)
            mask = (mask ^ moved) | (moved >> splat(1 << step))
            zeros = zeros ^ (zeros & parity)
        for lane in range(LANES):
            plan[uintp(start + _POSITIONS + lane)] = position
            position += popcount(words[uintp(cover + w + lane)])


@kernel
def compress_bitset(
    words: Array, row: int, cover: int, width: int, plan: Array, output: Array, target: int
) -> None:
    """Write the bits of `row` that are in `cover` to `output`, from `target` on."""
    for w in range(0, width, LANES):
        bits, start = load(words, row + w) & load(words, cover + w), w * PLAN_ROWS
        for step in range(6):
            moved = bits & load(plan, start + step * LANES)
            bits = (bits ^ moved) | (moved >> splat(1 << step))
        shifts = load(plan, start + _POSITIONS) & splat(63)
        store(plan, start + _LOW, bits << shifts)
        store(plan, start + _HIGH, bits >> splat(1) >> (shifts ^ splat(63)))
    # Each word of the result receives the running XOR of all pieces up to its own, which needs
    # no branch. The differences of neighbours are then the words themselves.
    total = index = 0
    for start in range(0, width * PLAN_ROWS, LANES * PLAN_ROWS):
        for lane in range(LANES):
            index = target + (plan[uintp(start + _POSITIONS + lane)] >> 6)
            output[uintp(index)] = total = total ^ plan[uintp(start + _LOW + lane)]
            total ^= plan[uintp(start + _HIGH + lane)]
    store(output, index + 1, splat(total))
    previous = np.int64(0)
    for k in range(uintp(target), uintp(index + 1 + LANES)):
        output[k], previous = output[k] ^ previous, output[k]
