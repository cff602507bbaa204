"""Count what a few items share with all others, through the inverted index."""

import numpy as np
from numpy import uintp

from movierec.core.counting.csr import SECONDS_PER_ITEM, CsrBaskets, concatenate_ranges
from movierec.core.jit import Array, kernel, should_compile


def count_pairs(
    baskets: CsrBaskets, inverted_index: CsrBaskets, items: Array, min_count: int = 1
) -> tuple[Array, Array, Array]:
    """Count the baskets that each of `items` shares with every item, itself included.

    The result is the rows `items` of `X.T @ X` for the one-hot matrix `X`. The time is linear in
    the total size of the baskets of `items`. Threads may count separate blocks of items at once.

    Parameters
    ----------
    baskets : CsrBaskets
    inverted_index : CsrBaskets
        `baskets.invert()`, or any other lists of baskets, which `items` then indexes.
    items : ndarray of integers
    min_count : int
        Pairs in fewer baskets are omitted. At least 1.

    Returns
    -------
    indptr, partners, counts : ndarray
        A CSR matrix with a row for each of `items`. A row's partners are in no particular order.

    Examples
    --------
    >>> baskets = CsrBaskets(np.array([0, 2, 4]), np.array([0, 1, 0, 2]), np.array([2, 1, 1]))
    >>> [array.tolist() for array in count_pairs(baskets, baskets.invert(), np.array([0]), 2)]
    [[0, 1], [0], [2]]
    """
    starts, ends = inverted_index.indptr[items], inverted_index.indptr[items + 1]
    mean_size = len(baskets.indices) / max(1, len(baskets.indptr) - 1)
    # Baskets are drawn in proportion to their size, and each numpy row has a fixed overhead.
    work = 3 * mean_size * (ends - starts).sum() + len(items) * (3000 + len(baskets.counts) // 4)
    if should_compile(_count_rows, SECONDS_PER_ITEM * work):
        arrays = baskets.indptr, baskets.indices, inverted_index.indices, starts, ends
        return _count_rows(*arrays, len(baskets.counts), min_count)
    partners, counts = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for item in items:
        rows = inverted_index.get_row(item)
        sizes = baskets.indptr[rows + 1] - baskets.indptr[rows]
        totals = np.bincount(baskets.indices[concatenate_ranges(baskets.indptr[rows], sizes)])
        partners.append(np.flatnonzero(totals >= min_count).astype(np.int32))
        counts.append(totals[partners[-1]].astype(np.int32))
    return np.cumsum(list(map(len, partners))), np.concatenate(partners), np.concatenate(counts)


@kernel
def _count_rows(
    indptr: Array,
    indices: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    item_count: int,
    min_count: int,
) -> tuple[Array, Array, Array]:
    """Count the items of the baskets `rows[start:end]`, for each of `starts` and `ends`."""
    visits, capacity = np.zeros(len(starts), np.int64), 1
    for query in range(len(starts)):
        for row in rows[starts[query] : ends[query]]:
            visits[query] += indptr[row + 1] - indptr[row]
        capacity += min(visits[query] // min_count, item_count)
    partners, counts = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    offsets, totals, size = np.zeros(len(starts) + 1, np.int64), np.zeros(item_count, np.int32), 0
    for query in range(len(starts)):
        cohort = rows[starts[query] : ends[query]]
        for row in cohort:
            for k in range(uintp(indptr[row]), uintp(indptr[row + 1])):
                totals[uintp(indices[k])] += 1
        if visits[query] >= item_count:
            for item in range(item_count):
                partners[uintp(size)], counts[uintp(size)] = item, totals[item]
                size += totals[item] >= min_count
                totals[item] = 0
        else:  # a second pass over a few baskets is shorter than one over all items
            for row in cohort:
                for partner in indices[indptr[row] : indptr[row + 1]]:
                    partners[uintp(size)], counts[uintp(size)] = partner, totals[partner]
                    size += totals[partner] >= min_count
                    totals[partner] = 0
        offsets[query + 1] = size
    return offsets, partners[:size], counts[:size]
