"""Finding the confident rules of a prefix tree's nodes.

`subsets[bases[length] + node * length + j]` is the node that lacks item `j` of `node`'s path.
"""

from typing import Any

import numpy as np
from numpy import uintp

from movierec.core.jit import Array, inlined, kernel


@inlined
def find_child(items: Array, child_offsets: Array, node: int, item: int) -> int:
    """Return the child of `node` that adds `item`, which must exist."""
    low = int(child_offsets[uintp(node)])
    # Children have distinct ranks from 0 up, so the one sought is among the first `item + 1`.
    size = min(child_offsets[uintp(node + 1)] - low, item + 1)
    while size > 1:
        half = size >> 1
        low += half * (items[uintp(low + half)] <= item)
        size -= half
    return low


@kernel
def fill_subsets(tree: Any, length: int, first: int, end: int) -> None:
    """Write the subsets of the nodes from `first` to `end`, given those of the level above."""
    parents, items, _, child_offsets, subsets, bases = tree
    for node in range(first, end):
        parent, item, row = parents[uintp(node)], items[uintp(node)], bases[length] + node * length
        parent_row = bases[length - 1] + parent * (length - 1)
        for j in range(length - 1):
            prefix = subsets[uintp(parent_row + j)]
            subsets[uintp(row + j)] = find_child(items, child_offsets, prefix, item)
        subsets[uintp(row + length - 1)] = parent


@kernel
def find_rules(tree: Any, nodes: Array, length: int, limits: Any, output: Any) -> int:
    """Count the confident rules of `nodes`, all of `length` items, stopping once past `limit`.

    Unless the arrays in `output` are empty, write each rule's itemset, antecedent and consequent.
    Items move to the consequent one by one, and a branch ends where confidence fails, since it can
    only fall.
    """
    parents, items, counts, child_offsets, subsets, bases = tree
    min_confidence, max_consequents, limit = limits
    is_writing = len(output[0]) > 0
    max_depth = min(max_consequents, length - 1) - 1
    antecedent_rows = np.empty(length, np.int64)
    consequents = np.zeros(length, np.int64)
    next_indices = np.empty(length, np.int64)
    path = np.empty(length, np.int32)
    rule_count = 0
    for itemset in nodes:
        count = counts[uintp(itemset)]
        if is_writing:
            ancestor = itemset
            for j in range(length - 1, -1, -1):
                path[uintp(j)], ancestor = items[uintp(ancestor)], parents[uintp(ancestor)]
        depth = j = 0
        antecedent_rows[0] = row = bases[length] + itemset * length
        while True:
            if j == length:
                depth -= 1
                if depth < 0:
                    break
                j, row = next_indices[uintp(depth)], antecedent_rows[uintp(depth)]
                continue
            antecedent = subsets[uintp(row + j - depth)]
            j += 1
            if count < min_confidence * counts[uintp(antecedent)]:
                continue
            consequent = 0
            if is_writing:
                consequent = find_child(
                    items, child_offsets, consequents[uintp(depth)], path[uintp(j - 1)]
                )
                output[0][uintp(rule_count)] = itemset
                output[1][uintp(rule_count)], output[2][uintp(rule_count)] = antecedent, consequent
            rule_count += 1
            if depth < max_depth and j < length:
                next_indices[uintp(depth)] = j
                depth += 1
                size = length - depth
                antecedent_rows[uintp(depth)] = row = bases[uintp(size)] + antecedent * size
                consequents[uintp(depth)] = consequent
        if rule_count > limit:
            break
    return rule_count
