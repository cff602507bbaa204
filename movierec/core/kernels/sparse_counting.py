"""Counting sparse baskets in lists, so that time and memory are linear in the stored items.

`index` is the tuple `(rows, postings, starts, ends)`. `rows` holds each basket's items in ascending
rank, and `postings[starts[item]:ends[item]]` are the offsets in `rows` of the item's baskets.
A root's partners rank below it, so the root itself terminates the scan of a row.
"""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.simd import LANES, prefetch, prevent_unrolling, splat, store
from movierec.core.kernels.support import append_frequent

# In baskets: enough to hide a cache miss. `postings` has this many spare cells.
PREFETCH_DISTANCE = 8
# Scanning all totals costs about as much as revisiting one in this many.
SCAN_RATIO = 32


@kernel
def build_index(indptr: Array, indices: Array, ranks: Array, starts: Array) -> Any:
    """Build `index` from the CSR baskets that have at least two ranked items."""
    item_count = len(starts) - 1
    rows = np.empty(starts[-1] + 1, np.uint32)
    postings = np.zeros(starts[-1] + PREFETCH_DISTANCE, np.uint32)
    ends = starts[:-1].copy()
    row = 0
    for basket in range(len(indptr) - 1):
        end = row
        for k in range(uintp(indptr[basket]), uintp(indptr[basket + 1])):
            rows[uintp(end)] = rank = ranks[indices[k]]
            end += rank < item_count
        if end - row > 1:
            for cell in range(uintp(row), uintp(end)):
                postings[uintp(ends[rows[cell]])] = row
                ends[rows[cell]] += 1
            rows[uintp(row)] = end - row - 1
            row = end
    # Writing the items back in order of rank sorts each row. A row is filled from its end, and its
    # first cell holds the write index until the last item overwrites it.
    for item in range(item_count - 1, -1, -1):
        for k in range(uintp(starts[item]), uintp(ends[item])):
            prefetch(rows, postings[k + uintp(PREFETCH_DISTANCE)])
            first = postings[k]
            write_index = rows[first]
            rows[first] = write_index - 1
            rows[first + write_index] = item
    return rows, postings, starts, ends


@kernel
def count_pairs_in_rows(index: Any, first: int, end: int, min_count: int) -> Any:
    """Return the arrays of `counters.Pairs` for roots `first` to `end`, with unsorted items."""
    rows, postings, starts, ends = index
    totals, sizes = np.zeros(end + 64, np.int32), np.zeros(end - first, np.int32)
    partners, counts = np.empty(end + 1, np.int32), np.empty(end + 1, np.int32)
    size = ZERO
    for root in range(first, end):
        baskets = postings[starts[root] : ends[root] + PREFETCH_DISTANCE]
        visits = 0
        for j in range(len(baskets) - PREFETCH_DISTANCE):
            prefetch(rows, baskets[uintp(j + PREFETCH_DISTANCE)])
            cell = np.int64(baskets[j])
            while rows[uintp(cell)] < root:
                totals[rows[uintp(cell)]] += 1
                cell += 1
            visits += cell - baskets[j]
        if size + min(root, visits) >= len(partners):
            partners, counts = _double_capacity(partners), _double_capacity(counts)
        previous_size = size
        if root < SCAN_RATIO * visits:
            size = append_frequent(totals, root, min_count, partners, counts, size)
            for item in range(root):
                totals[item] = 0
        else:
            for j in range(len(baskets) - PREFETCH_DISTANCE):
                cell = np.int64(baskets[j])
                while rows[uintp(cell)] < root:
                    partner = rows[uintp(cell)]
                    partners[uintp(size)], counts[uintp(size)] = partner, totals[partner]
                    size += totals[partner] >= min_count
                    totals[partner] = 0
                    cell += 1
        sizes[root - first] = size - previous_size
    return sizes, partners[:size], counts[:size]


@inlined
def _double_capacity(values: Array) -> Array:
    larger = np.empty(2 * len(values), np.int32)
    for index, value in enumerate(values):
        larger[index] = value
    return larger


@kernel
def project_lists(
    index: Any, root: int, partners: Array, slots: Array, stride: int, table: Array
) -> None:
    """Write the rows of `partners` for `projection.project_root`."""
    rows, postings, starts, ends = index
    baskets, size, last_partner = postings[starts[root] :], ends[root] - starts[root], -1
    for partner in partners:
        last_partner = max(last_partner, partner)
    for w in range(stride, prevent_unrolling((1 + len(partners)) * stride), LANES):
        store(table, w, splat(0))
    for j in range(size):
        prefetch(rows, baskets[uintp(j + PREFETCH_DISTANCE)])
        cell = np.int64(baskets[uintp(j)])
        # Other items have the slot 0, where setting a bit changes nothing.
        while rows[uintp(cell)] <= last_partner:
            table[uintp(slots[rows[uintp(cell)]] * stride + (j >> 6))] |= 1 << (j & 63)
            cell += 1
