"""Map and reduce over the partitions of some baskets. Local baskets are a single partition."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from movierec.core.jit import Array
from movierec.core.parallel import get_thread_count, stream_in_threads

Function = Callable[..., Any]


class Partitions:
    """One value for each partition, initially its `CsrBaskets`.

    This class is the single partition of a local process. `ClusterPartitions` overrides it.
    """

    block_size = 2**18  # array elements that one task should produce; they fit in a core's cache

    def __init__(self, value: Any) -> None:
        self.value = value

    def __len__(self) -> int:
        return 1

    def get_slot_count(self) -> int:
        """Return the number of tasks that run concurrently."""
        return get_thread_count()

    def get_capacity(self) -> int:
        """Return the maximum total size of the baskets that one task can load."""
        return sys.maxsize

    def map(self, function: Function, *others: Any) -> Partitions:
        """Apply `function` to each value and to that partition's part of each of `others`."""
        return Partitions(function(self.value, *others))

    def sum(self, function: Function) -> Any:
        """Return the sum of `function(value)` over the partitions."""
        return function(self.value)

    def map_reduce(
        self, mapper: Function, merge: Function, finalize: Function, tasks: Sequence[Any]
    ) -> Iterator[Any]:
        """Yield `finalize(merge(mapper(value, task), ...), task)` for each of `tasks`, in order.

        `merge` must be associative, and is skipped for a single partition.
        """
        return stream_in_threads(lambda task: finalize(mapper(self.value, task), task), tasks)

    def split_into_blocks(self, values: Array, sizes: Array, overhead: int = 0) -> list[Array]:
        """Split `values`, which produce `sizes` elements each, into tasks for every slot.

        A task grows with its fixed `overhead`, whose total would otherwise be quadratic.
        """
        if len(values) < 2:
            return [values] if len(values) else []
        ends = np.cumsum(sizes)
        size = min(max(self.block_size, 8 * overhead), 1 + ends[-1] // (2 * self.get_slot_count()))
        return np.split(values, 1 + np.flatnonzero(np.diff((ends - sizes) // size)))
