"""Sorting by a measure, with the same result on every machine."""

import numpy as np
import pandas as pd

from movierec.core.jit import Array


def argsort_stable(values: Array, ascending: bool = False) -> Array:
    """Return the stable sort order of numbers, booleans or strings, with missing values last."""
    if values.dtype == object:
        ranks = pd.factorize(values, sort=True)[0]
        values = np.where(ranks < 0, np.nan, ranks)
    values = values.astype(np.float64, copy=False)
    return argsort_descending(-values if ascending else values)


def argsort_descending(values: Array) -> Array:
    """Return the stable sort order of `values`, highest first.

    numpy sorts values several times as fast as it sorts indices stably, so each index is stored in
    the low bits of its value.
    """
    negated = 0.0 - values  # unlike a minus sign, this gives both zeros one bit pattern
    keys = negated.astype(np.float64).view(np.int64)
    keys ^= (keys >> 63) & np.iinfo(np.int64).max  # integers that sort as the floats do
    index_mask = (1 << len(keys).bit_length()) - 1
    keys &= ~index_mask
    keys |= np.arange(len(keys))
    keys.sort()
    order = np.bitwise_and(keys, index_mask, out=keys)
    nearly_sorted = negated[order]
    if (nearly_sorted[1:] >= nearly_sorted[:-1]).all():
        return order
    return order[np.argsort(nearly_sorted, kind="stable")]  # for NaN, and for the masked bits
