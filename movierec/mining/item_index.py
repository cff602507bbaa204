"""The inverted index of any baskets, and a cache for values that are derived from them."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from movierec.core.baskets.base import BasketSource
from movierec.core.counting.csr import CsrBaskets, compute_offsets
from movierec.core.counting.partitions import Partitions
from movierec.core.jit import Array

IndexedPartition = tuple[CsrBaskets, CsrBaskets]  # a partition's baskets and their inverted index

_caches: WeakKeyDictionary[BasketSource, dict[Any, Any]] = WeakKeyDictionary()


def get_cached[Value](baskets: BasketSource, build: Callable[..., Value], *arguments: Any) -> Value:
    """Return `build(baskets, *arguments)`, which is cached for the lifetime of `baskets`."""
    cache, key = _caches.setdefault(baskets, {}), (build, *arguments)
    if key not in cache:
        cache[key] = build(baskets, *arguments)
    return cache[key]


def build_item_index(baskets: BasketSource) -> tuple[Partitions, Array]:
    """Return the indexed partitions, and for each item the total size of its cohort's baskets."""
    partitions = baskets.partitions.map(lambda packed: (packed, packed.invert()))
    return partitions, partitions.sum(_sum_cohort_sizes)


def _sum_cohort_sizes(partition: IndexedPartition) -> Array:
    indptr, basket_indices, basket_sizes = partition[1]
    return np.diff(compute_offsets(basket_sizes[basket_indices])[indptr])
