"""Count given candidates, as a cluster's level loop and the recounting of rules require."""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.compression import SPARE_WORDS
from movierec.core.kernels.projection import project_root
from movierec.core.kernels.support import (
    allocate_aligned_words,
    assign_slots,
    compute_stride,
    count_common_bits,
    intersect_bitsets,
)


@inlined
def _list_partners(prefixes: Array, items: Array, slots: Array, buffer: Array) -> Array:
    """List in `buffer` the distinct items of `prefixes` and `items`, but for the root."""
    size, slots[prefixes[0, 0]] = 0, 1
    for group in (prefixes.reshape(-1), items):
        for item in group:
            if slots[uintp(item)] == 0:
                buffer[size], slots[uintp(item)] = item, 1
                size += 1
    slots[prefixes[0, 0]] = 0
    return buffer[:size]


@kernel
def count_in_projections(matrix: Any, index: Any, widths: Array, candidates: Any) -> Array:
    """Count `counters.Candidates` root by root, in projections of the given `widths`."""
    prefixes, offsets, items = candidates
    counts = np.zeros(len(items), np.int32)
    slots, buffer = np.zeros(len(widths), np.int32), np.empty(len(widths), np.int32)
    end = ZERO
    while end < len(prefixes):
        first, root = end, ZERO + prefixes[end, 0]
        while end < len(prefixes) and prefixes[uintp(end), 0] == root:
            end += 1
        extensions = items[offsets[first] : offsets[end]]
        partners = _list_partners(prefixes[first:end], extensions, slots, buffer)
        assign_slots(partners, slots, ZERO + 1)
        width, stride = widths[root], compute_stride(widths[root])
        words = allocate_aligned_words((len(partners) + 2) * stride + SPARE_WORDS)
        project_root(matrix, index, root, width, partners, slots, words)
        for p in range(first, end if width else first):
            cover, target = ZERO, (len(partners) + 1) * stride
            for item in prefixes[p, 1:]:
                intersect_bitsets(words, cover, slots[uintp(item)] * stride, target, width)
                cover = target
            for k in range(uintp(offsets[p]), uintp(offsets[p + 1])):
                counts[k] = count_common_bits(words, cover, slots[uintp(items[k])] * stride, width)
        assign_slots(partners, slots, ZERO)
    return counts
