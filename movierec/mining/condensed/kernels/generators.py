"""Select generators. Every subset of a generator is a generator too.

So an itemset is one exactly if each subset with one item fewer is in the tree, in more baskets.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import uintp

from movierec.core import parallel
from movierec.core.jit import Array, inlined, kernel
from movierec.core.kernels.rule_generation import find_child
from movierec.core.prefix_tree import ItemTree

BLOCK_NODES = 2**13


def match_generators(tree: ItemTree, nodes: Array, items: Array, counts: Array) -> Array:
    """Return a mask of the generators among `nodes`, all of one length, plus `items`."""
    arrays = tree.parents, tree.items, tree.counts, tree.child_offsets
    length = int(tree.lengths[nodes[0]]) if len(nodes) else 0
    return _match_generators(arrays, length, nodes.astype(np.int32, copy=False), items, counts)


def select_generators(tree: ItemTree) -> ItemTree:
    """Keep the generators of `tree`. It must have them all, and nothing else up to length 2."""
    mask, spans = np.ones(len(tree), bool), []
    for first, end in pairwise(tree.level_offsets[3:]):
        spans += parallel.split_range(end, BLOCK_NODES, first)

    def match_span(span: parallel.Span) -> None:
        rows = slice(*span)
        mask[rows] = match_generators(tree, tree.parents[rows], tree.items[rows], tree.counts[rows])

    parallel.map_in_threads(match_span, spans)
    new_nodes = np.cumulative_sum(mask, dtype=np.int32, include_initial=True)
    return replace(
        tree,
        parents=new_nodes.take(tree.parents[mask]),
        items=tree.items[mask],
        counts=tree.counts[mask],
        level_offsets=list(dict.fromkeys(new_nodes[tree.level_offsets].tolist())),
    )


@inlined
def _find_optional_child(items: Array, child_offsets: Array, node: int, item: int) -> int:
    """Return the child of `node` that adds `item`, or -1 if either does not exist."""
    if node < 0:
        return -1
    child = find_child(items, child_offsets, node, item)
    return child if child < child_offsets[uintp(node + 1)] and items[uintp(child)] == item else -1


@kernel
def _match_generators(
    tree: Any, length: int, nodes: Array, new_items: Array, new_counts: Array
) -> Array:
    parents, items, counts, child_offsets = tree
    path, parent_subsets = np.empty(length, np.int32), np.empty(length, np.int32)
    subsets, mask = np.empty(length, np.int32), np.empty(len(nodes), np.bool_)
    node = parent = -1
    for k in range(len(nodes)):
        if parents[uintp(nodes[k])] != parent:  # element j of a list of subsets lacks item j
            parent = ancestor = parents[uintp(nodes[k])]
            for j in range(length - 2, -1, -1):
                path[j], ancestor = items[ancestor], parents[ancestor]
                subset = ancestor
                for later in range(j + 1, length - 1):
                    subset = _find_optional_child(items, child_offsets, subset, path[later])
                parent_subsets[j] = subset
        if nodes[k] != node:
            node, subsets[length - 1] = nodes[k], parent
            for j in range(length - 1):
                subsets[j] = _find_optional_child(
                    items, child_offsets, parent_subsets[j], items[node]
                )
        is_generator, j = new_counts[k] < counts[uintp(nodes[k])], 0
        while is_generator and j < length:
            subset = _find_optional_child(items, child_offsets, subsets[j], new_items[k])
            is_generator, j = subset >= 0 and new_counts[k] < counts[uintp(subset)], j + 1
        mask[k] = is_generator
    return mask
