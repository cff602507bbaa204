"""Itemsets as a prefix tree in flat arrays, with no Python object for any of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import uintp

from movierec.core import parallel
from movierec.core.baskets.base import BasketSource
from movierec.core.counting.csr import SECONDS_PER_ITEM, compute_offsets
from movierec.core.jit import Array, kernel, should_compile
from movierec.core.kernels.support import allocate_array


@dataclass(frozen=True, eq=False)
class ItemTree:
    """Node `n` is the itemset of node `parents[n]` plus the item of rank `items[n]`.

    Node 0 is the empty set, and node `1 + rank` is a single item. Ranks descend along a path, so
    its first item, the root, is its rarest. Nodes are ordered by length, parent and item.

    Attributes
    ----------
    baskets : BasketSource
    item_order : ndarray
        The vocabulary index of each rank, the most frequent item first.
    parents, items : ndarray
    counts : ndarray
        The number of `baskets` that contain each node.
    level_offsets : list of int
        The nodes of `k` items are `range(level_offsets[k], level_offsets[k + 1])`.
    complete : bool
        Whether every subset of a node is a node too.
    """

    baskets: BasketSource
    item_order: Array
    parents: Array
    items: Array
    counts: Array
    level_offsets: list[int]
    complete: bool = True

    def __len__(self) -> int:
        return len(self.parents)

    @property
    def max_length(self) -> int:
        """The number of items of the longest itemset."""
        return len(self.level_offsets) - 2

    @property
    def last_level(self) -> slice:
        """The nodes of the longest itemsets."""
        return slice(*self.level_offsets[-2:])

    @cached_property
    def child_offsets(self) -> Array:
        """The children of node `n` are `range(child_offsets[n], child_offsets[n + 1])`."""
        sizes = np.bincount(self.parents, minlength=len(self))  # node 0 is its own parent
        offsets = np.ones(len(self) + 1, np.int32)
        sizes.cumsum(dtype=np.int32, out=offsets[1:])
        return offsets

    @cached_property
    def lengths(self) -> Array:
        """The number of items of each node."""
        dtype = np.uint8 if self.max_length < 256 else np.int32
        return np.arange(self.max_length + 1, dtype=dtype).repeat(np.diff(self.level_offsets))

    @cached_property
    def labels(self) -> Array:
        """The label of each rank."""
        return self.baskets.vocabulary.labels[self.item_order]

    @cached_property
    def _edges(self) -> Array:
        return encode_edges(self.parents, self.items, len(self.item_order))

    def find_children(self, nodes: Array, items: Array) -> Array:
        """Return the child of each of `nodes` that adds its item. The tree must be complete."""
        return self._edges.searchsorted(encode_edges(nodes, items, len(self.item_order)))

    def has_children(self, nodes: Array, items: Array) -> Array:
        """Return whether each of `nodes` has a child that adds its item."""
        keys = encode_edges(nodes, items, len(self.item_order))
        return self._edges.take(self._edges.searchsorted(keys), mode="clip") == keys

    def append_level(self, blocks: Sequence[tuple[Array, Array, Array]]) -> ItemTree:
        """Return a tree with a further level, given blocks of its parents, items and counts."""
        size = len(self) + sum(len(block[0]) for block in blocks)
        parents, items, counts = arrays = allocate_array(3 * size, np.int32).reshape(3, -1)
        for array, *parts in zip(
            arrays, (self.parents, self.items, self.counts), *blocks, strict=True
        ):
            np.concatenate(parts, out=array)
        level_offsets = list(dict.fromkeys([*self.level_offsets, size]))
        return ItemTree(self.baskets, self.item_order, parents, items, counts, level_offsets)

    def get_paths(self, nodes: Array) -> Array:
        """Return a row of items for each of some nodes of the last level, the root first."""
        paths = np.empty((len(nodes), self.max_length), np.int32)
        for column in reversed(paths.T):
            column[:], nodes = self.items.take(nodes), self.parents.take(nodes)
        return paths

    def contains(self, items: Any) -> Array:
        """Return a mask of the nodes that contain any of `items`, given as vocabulary indices."""
        mask = np.zeros(len(self), bool)
        mask[1:] = np.isin(self.item_order, items)[self.items[1:]]
        for first, end in pairwise(self.level_offsets[2:]):
            mask[first:end] |= mask[self.parents[first:end]]
        return mask

    def list_items(self, nodes: Array, codes: Array | None = None) -> tuple[Array, Array]:
        """List the items of `nodes` in CSR form, each node's last item first.

        Parameters
        ----------
        nodes : ndarray
        codes : ndarray of int32, optional
            The value to write for each rank; by default the rank.

        Returns
        -------
        offsets, values : ndarray
        """
        codes = np.arange(len(self.item_order), dtype=np.int32) if codes is None else codes
        offsets = compute_offsets(self.lengths.take(nodes))
        values = np.empty(offsets[-1], np.int32)
        if should_compile(_write_items, SECONDS_PER_ITEM * len(values)):
            nodes, arrays = nodes.astype(np.int32, copy=False), (self.parents, self.items, codes)
            parallel.map_in_threads(
                lambda span: _write_items(*arrays, nodes[slice(*span)], offsets[span[0] :], values),
                parallel.split_among_threads(len(nodes), len(values)),
            )
            return offsets, values
        cells = offsets[:-1]
        while len(cells := cells[nodes > 0]):
            nodes = nodes[nodes > 0]
            values[cells] = codes.take(self.items.take(nodes))
            nodes, cells = self.parents.take(nodes), cells + 1
        return offsets, values


def encode_edges(parents: Array, items: Array, item_count: int) -> Array:
    """Combine each parent and item into one key. The keys of a tree's nodes ascend."""
    return parents.astype(np.int64) * item_count + items


@kernel
def _write_items(
    parents: Array, items: Array, codes: Array, nodes: Array, offsets: Array, values: Array
) -> None:
    for index in range(len(nodes)):
        node = uintp(nodes[index])
        for cell in range(uintp(offsets[index]), uintp(offsets[index + 1])):
            values[cell] = codes[uintp(items[node])]
            node = uintp(parents[node])
