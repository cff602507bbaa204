"""Count given itemsets in any baskets, and build a prefix tree of those.

Itemsets are passed as `sets`, a matrix with a row of item indices for each, padded with -1. Where
some may be very long, they are passed as lists: `offsets` into one array of `items`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from movierec.core import parallel
from movierec.core.baskets.base import BasketSource
from movierec.core.counting.counters import Candidates, Counter
from movierec.core.counting.csr import compute_offsets, sort_rows
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree


def extract_sets(tree: ItemTree, nodes: Array) -> Array:
    """Return the itemsets at `nodes` as sets."""
    items = np.append(tree.item_order, -1)  # the empty set's item is -1
    sets = np.empty((len(nodes), tree.lengths[nodes].max(initial=1)), np.int32)
    for column in sets.T:
        column[:], nodes = items[tree.items[nodes]], tree.parents[nodes]
    return sets


def concatenate_sets(parts: Sequence[Array]) -> Array:
    """Stack the sets of all `parts`, padding them to one width."""
    width = max((part.shape[1] for part in parts), default=1)
    padded = [np.pad(p, ((0, 0), (0, width - p.shape[1])), constant_values=-1) for p in parts]
    return np.concatenate([np.empty((0, width), np.int32), *padded])


def extend_sets(sets: Array, items: Sequence[int] | Array) -> Array:
    """Return each of `sets` with `items` appended."""
    return np.hstack([sets, np.tile(np.array(items, np.int32), (len(sets), 1))])


def find_distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the first index of each distinct row, in sorted order, and the inverse mapping."""
    order = np.lexsort(rows.T[::-1])
    is_new = _mark_new_rows(rows[order])
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return order[is_new], inverse


def _mark_new_rows(rows: Array) -> Array:
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return is_new


def rank_set_items(baskets: BasketSource, sets: Array) -> Array:
    """Return the items that occur in `sets`, the most frequent in `baskets` first."""
    items = np.flatnonzero(np.bincount(sets[sets >= 0]))
    return items[np.argsort(-baskets.counts[items], kind="stable")]


def _convert_to_paths(sets: Array, item_order: Array) -> Array:
    """Convert `sets` to the form of trees and counters: descending ranks, then padding."""
    ranks = np.full(item_order.max(initial=0) + 2, -1, np.int32)
    ranks[item_order] = np.arange(len(item_order))
    return np.sort(ranks[sets], axis=1)[:, ::-1]


def _group_by_prefix(paths: Array) -> Candidates:
    """Group distinct, sorted `paths` of one length by their prefix."""
    firsts = np.flatnonzero(_mark_new_rows(paths[:, :-1]))
    prefixes, items = np.ascontiguousarray(paths[firsts, :-1]), paths[:, -1].copy()
    return Candidates(prefixes, np.append(firsts, len(paths)), items)


class SetCounter:
    """Counts sets of the items `item_order` in each of several groups of baskets."""

    def __init__(self, groups: Sequence[BasketSource], item_order: Array) -> None:
        self.groups, self.item_order = groups, item_order
        self._counters: list[Counter] = []

    def count(self, sets: Array) -> Array:
        """Return the counts, with a row for each of `sets` and a column for each group."""
        paths = _convert_to_paths(sets, self.item_order)
        firsts, inverse = find_distinct_rows(paths)
        paths = paths[firsts]
        lengths = (paths >= 0).sum(axis=1)
        table = np.empty((len(paths), len(self.groups)), np.int32)
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            table[rows] = np.transpose(self._count_paths(paths[rows, :length]))
        return table[inverse]

    def _count_paths(self, paths: Array) -> list[Array]:
        if paths.shape[1] == 0:
            return [np.full(len(paths), len(group)) for group in self.groups]
        if paths.shape[1] == 1:
            return [group.counts[self.item_order[paths[:, 0]]] for group in self.groups]
        self._counters = self._counters or [
            group.create_counter(self.item_order) for group in self.groups
        ]
        candidates = _group_by_prefix(paths)
        return parallel.map_in_threads(lambda counter: counter.count(candidates), self._counters)


def count_sets(baskets: BasketSource, sets: Array) -> Array:
    """Return the number of baskets that contain each set."""
    return SetCounter([baskets], rank_set_items(baskets, sets)).count(sets)[:, 0].copy()


def count_lists(baskets: BasketSource, offsets: Array, items: Array) -> Array:
    """Return the number of baskets that contain each list."""
    counter, sizes = SetCounter([baskets], rank_set_items(baskets, items)), np.diff(offsets)
    counts = np.empty(len(sizes), np.int32)
    for size in np.flatnonzero(np.bincount(sizes)):
        rows = np.flatnonzero(sizes == size)
        counts[rows] = counter.count(items[offsets[rows, None] + np.arange(size)])[:, 0]
    return counts


def number_prefixes(
    offsets: Array, items: Array, width: int, roots: Array, root_count: int
) -> tuple[list[Array], Array]:
    """Number the prefixes of lists that start at the nodes `roots`, shortest first.

    Return the keys of each level, where a key is parent * `width` + item, and each list's node.
    """
    levels, end_nodes, total = [np.full(root_count, -1)], roots.astype(np.int64), root_count
    rows, sizes = np.arange(len(roots)), np.diff(offsets)
    while len(rows := rows[sizes[rows] >= len(levels)]):
        keys = end_nodes[rows] * width + items[offsets[rows] + len(levels) - 1]
        inverse, keys = pd.factorize(keys, sort=True)
        end_nodes[rows] = total + inverse
        levels.append(keys)
        total += len(keys)
    return levels, end_nodes


def concatenate_lists(*lists: tuple[Array, Array]) -> tuple[Array, Array]:
    """Concatenate pairs of `offsets` and `items`."""
    sizes = np.concatenate([np.diff(offsets) for offsets, _ in lists])
    return compute_offsets(sizes), np.concatenate([items for _, items in lists])


def encode_itemsets(
    tree: ItemTree, nodes: Array, other: ItemTree, other_nodes: Array
) -> tuple[Array, Array]:
    """Return a code for each of `nodes` and of `other_nodes`; equal itemsets get equal codes."""
    if tree is other:
        return nodes, other_nodes
    items = tree.baskets.vocabulary.append_missing(other.baskets.vocabulary, other.item_order)
    (left, nodes), (right, other_nodes) = pd.factorize(nodes), pd.factorize(other_nodes)
    offsets, indices = concatenate_lists(
        tree.list_items(nodes, items.get_indices(tree.labels).astype(np.int32)),
        other.list_items(other_nodes, items.get_indices(other.labels).astype(np.int32)),
    )
    roots = np.zeros(len(offsets) - 1, np.int64)
    _, codes = number_prefixes(offsets, sort_rows(offsets, indices), len(items), roots, 1)
    return codes[left], codes[len(nodes) + right]


def build_prefix_tree(
    baskets: BasketSource, offsets: Array, items: Array, counts: Array | None = None
) -> tuple[ItemTree, Array]:
    """Return a tree of non-empty lists and their prefixes, and the node of each list.

    The lists are counted in `baskets` unless their `counts` are given. Other nodes count -1.
    """
    item_order = rank_set_items(baskets, items)
    width = max(1, len(item_order))
    reverse_ranks = np.zeros(item_order.max(initial=0) + 1, np.int32)
    reverse_ranks[item_order] = np.arange(len(item_order))[::-1]
    paths = width - 1 - sort_rows(offsets, reverse_ranks[items])
    # Every item has a node of its own, so single items are the roots of longer paths.
    suffixes = offsets - np.arange(len(offsets)), np.delete(paths, offsets[:-1])
    levels, end_nodes = number_prefixes(
        *suffixes, width, 1 + paths[offsets[:-1]], 1 + len(item_order)
    )
    levels[:1] = [np.array([-1]), np.arange(len(item_order))]
    parents, ranks = (part.astype(np.int32) for part in np.divmod(np.concatenate(levels), width))
    parents[0], ranks[0] = 0, -1
    level_offsets = list(dict.fromkeys([0, *np.cumsum(list(map(len, levels))).tolist()]))
    node_counts, nodes = np.full(len(parents), -1, np.int32), end_nodes.astype(np.int32)
    tree = ItemTree(baskets, item_order, parents, ranks, node_counts, level_offsets, complete=False)
    node_counts[0], node_counts[1 : 1 + len(item_order)] = len(baskets), baskets.counts[item_order]
    if counts is not None:
        node_counts[nodes] = counts
    elif len(longer := pd.unique(nodes[nodes > len(item_order)])):
        node_counts[longer] = count_lists(
            baskets, *tree.list_items(longer, item_order.astype(np.int32))
        )
    return tree, nodes


def build_rule_tree(
    baskets: BasketSource, left: Array, right: Array
) -> tuple[ItemTree, Array, Array]:
    """Return a tree for rules from the sets `left` to the sets `right`, and the nodes of both."""
    sets = concatenate_sets([left, right])
    tree, nodes = build_prefix_tree(
        baskets, compute_offsets((sets >= 0).sum(axis=1)), sets[sets >= 0]
    )
    return tree, nodes[: len(left)], nodes[len(left) :]
