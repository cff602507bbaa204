"""The protocol of counters, the only part of the miner that reads baskets.

A counter identifies an item by its rank, 0 for the most frequent. The *root* of an itemset is its
item of highest rank, which is its rarest.
"""

from abc import abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from movierec.core.counting.csr import CsrBaskets, compute_offsets, concatenate_ranges
from movierec.core.jit import LOAD_SECONDS, Array, should_compile
from movierec.core.kernels.pairs import keep_frequent_pairs
from movierec.core.kernels.subtrees import search_subtrees

# About half the time that the miner's kernels take to compile, since the cache serves later runs.
MINER_COMPILE_SECONDS = 4.5
# The first two searches count for this much more, so that a repeated one loads cached kernels.
_FIRST_SEARCH_SECONDS = iter([LOAD_SECONDS / 2] * 2)
# What numpy needs to set the bit of a stored item, and to AND and count one word of a pair.
ITEM_SECONDS, WORD_SECONDS = 1e-8, 1.5e-9
# Bitsets cost time and memory per cell, and lists per stored item. They break even near this ratio.
MAX_CELLS_PER_ITEM = 100


class Candidates(NamedTuple):
    """Row `p` of `prefixes`, extended in turn by each of `items[offsets[p]:offsets[p + 1]]`.

    The rows are sorted. Ranks descend along a row and on to its items, so column 0 is the root.
    """

    prefixes: Array
    offsets: Array
    items: Array


class Pairs(NamedTuple):
    """For consecutive roots, `sizes` of the lower-ranked `items`, ascending, and their `counts`."""

    sizes: Array
    items: Array
    counts: Array


class Counter(Protocol):
    """What Apriori requires of baskets. A subclass must implement only `count`.

    To mine with it, subclass `Baskets` and return it from `create_counter(item_order)`, where
    `item_order[rank]` is the item's column in `to_matrix()`. Threads call `count` and
    `count_pairs` concurrently.

    Attributes
    ----------
    block_cycles : int
        The maximum estimated CPU cycles of one call, which bounds the delay of Ctrl-C.
    block_candidates : int
        The approximate maximum of candidates in one call, which keeps them in the CPU cache.
    """

    block_cycles: int = 5_000_000
    block_candidates: int = 100_000

    @abstractmethod
    def count(self, candidates: Candidates) -> Array:
        """Return the number of baskets that contain each of `candidates`, as a new int32 array.

        Apriori passes at least one candidate.
        """

    def count_pairs(self, first: int, end: int, min_count: int) -> Pairs:
        """Return the pairs that reach `min_count` and whose root is in `range(first, end)`."""
        candidates = list_pair_candidates(first, end)
        counts = count_candidates(self, candidates)
        selected = np.flatnonzero(counts >= min_count)
        sizes = np.diff(selected.searchsorted(candidates.offsets)).astype(np.int32)
        return Pairs(sizes, candidates.items[selected], counts[selected])

    def estimate_pair_cycles(self) -> Array | int:
        """Estimate the CPU cycles of `count_pairs` for each root, or one figure for all."""
        return max(1, self.block_cycles // 64)


def count_candidates(counter: Counter, candidates: Candidates) -> Array:
    """Call `counter.count`, unless there are no `candidates`."""
    return counter.count(candidates) if len(candidates.items) else np.empty(0, np.int32)


def list_pair_candidates(first: int, end: int) -> Candidates:
    """Pair each root in `range(first, end)` with every item of lower rank."""
    roots = np.arange(first, end, dtype=np.int32)
    items = concatenate_ranges(np.zeros_like(roots), roots).astype(np.int32)
    return Candidates(roots.reshape(-1, 1), compute_offsets(roots), items)


def compute_item_ranks(baskets: CsrBaskets, item_order: Array) -> Array:
    """Return the rank in `item_order` of each item of `baskets`, or else `len(item_order)`."""
    ranks = np.full(len(baskets.counts), len(item_order), np.uint32)
    ranks[item_order] = np.arange(len(item_order))
    return ranks


def should_compile_miner(seconds: float) -> bool:
    """Apply `should_compile` to work of `seconds` in numpy. One choice covers all of Apriori."""
    kernels = search_subtrees, keep_frequent_pairs  # searches for pairs cache only the second
    return any(should_compile(kernel, seconds, MINER_COMPILE_SECONDS) for kernel in kernels)


def create_local_counter(baskets: CsrBaskets, item_order: Array) -> Counter:
    """Create the fastest counter of the items `item_order` for a job of this size and density."""
    cell_count = (len(baskets.indptr) - 1) * len(item_order)
    pair_words = cell_count * len(item_order) / 128
    seconds = ITEM_SECONDS * len(baskets.indices) + WORD_SECONDS * pair_words
    if not should_compile_miner(seconds + next(_FIRST_SEARCH_SECONDS, 0)):
        from movierec.core.counting.numpy_counter import NumpyCounter

        return NumpyCounter(baskets, item_order)
    from movierec.core.counting.compiled_counters import BitsetCounter, SparseCounter

    is_dense = 0 < cell_count <= MAX_CELLS_PER_ITEM * int(baskets.counts[item_order].sum())
    return (BitsetCounter if is_dense else SparseCounter)(baskets, item_order)
