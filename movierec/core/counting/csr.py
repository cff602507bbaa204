"""Baskets in compressed sparse row (CSR) form, and their inverted index."""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from movierec.core.jit import Array, kernel, should_compile

# The approximate time that the numpy code of this module takes for each stored item.
SECONDS_PER_ITEM = 1e-8


class CsrBaskets(NamedTuple):
    """Basket `b` contains the distinct items `indices[indptr[b]:indptr[b + 1]]`, in any order.

    Attributes
    ----------
    indptr : ndarray of int64
    indices : ndarray of integers
    counts : ndarray of int32
        The number of baskets that contain each item.
    """

    indptr: Array
    indices: Array
    counts: Array

    def get_row(self, row: int) -> Array:
        """Return the items of basket `row`; in an inverted index, the baskets of item `row`."""
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def contains(self, item: int) -> Array:
        """Return a mask of the baskets that contain `item`, which may be -1 for an absent one."""
        mask = np.zeros(len(self.indptr) - 1, bool)
        mask[self.indptr.searchsorted(np.flatnonzero(self.indices == item), "right") - 1] = True
        return mask

    def contains_all(self, items: list[int]) -> Array:
        """Return a mask of the baskets that contain every one of `items`."""
        mask = np.ones(len(self.indptr) - 1, bool)
        for item in items:
            mask &= self.contains(item)
        return mask

    def take(self, rows: Array) -> CsrBaskets:
        """Return the baskets with the indices `rows`."""
        starts = self.indptr[rows]
        indptr = compute_offsets(self.indptr[rows + 1] - starts)
        if indptr[-1] == len(self.indices) and np.array_equal(indptr[:-1], starts):
            return self._replace(indptr=indptr)  # only empty baskets are dropped
        if should_compile(_copy_rows, SECONDS_PER_ITEM * indptr[-1]):
            indices, counts = np.empty(indptr[-1], self.indices.dtype), np.zeros_like(self.counts)
            _copy_rows(self.indices, starts, indptr, indices, counts)
            return CsrBaskets(indptr, indices, counts)
        indices = self.indices.take(concatenate_ranges(starts, np.diff(indptr)))
        counts = np.bincount(indices, minlength=len(self.counts))
        return CsrBaskets(indptr, indices, counts.astype(np.int32))

    def invert(self) -> CsrBaskets:
        """Return the inverted index: for each item, its baskets in ascending order."""
        indptr, sizes = compute_offsets(self.counts), np.diff(self.indptr).astype(np.int32)
        # Sorting keys of the item and the basket groups the baskets by item.
        keys = np.left_shift(self.indices, 32, dtype=np.int64)
        keys |= np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        keys.sort()
        return CsrBaskets(indptr, keys.astype(np.int32), sizes)


def compute_offsets(sizes: Array) -> Array:
    """Return the start of each of consecutive segments of `sizes`, followed by their end."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: Array, sizes: Array) -> Array:
    """Concatenate `range(start, start + size)` over `starts` and `sizes`.

    >>> concatenate_ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    offsets = compute_offsets(sizes)
    indices = (starts - offsets[:-1]).repeat(sizes)
    indices += np.arange(offsets[-1])
    return indices


def sort_rows(indptr: Array, indices: Array) -> Array:
    """Return the non-negative `indices` in ascending order within each row of `indptr`."""
    sizes = np.diff(indptr)
    shifts = np.repeat(np.arange(len(sizes)) * (1 + int(indices.max(initial=0))), sizes)
    return (np.sort(shifts + indices) - shifts).astype(np.int32)


@kernel
def _copy_rows(source: Array, starts: Array, indptr: Array, indices: Array, counts: Array) -> None:
    """Copy the rows of `source` at `starts` into `indices`, and add their items to `counts`."""
    for row in range(len(starts)):
        for k in range(indptr[row + 1] - indptr[row]):
            indices[uintp(indptr[row] + k)] = item = source[uintp(starts[row] + k)]
            counts[uintp(item)] += 1
