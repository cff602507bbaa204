"""Compare rules with those of a smaller antecedent: redundancy and improvement."""

import numpy as np
import pandas as pd

from movierec.core import parallel
from movierec.core.counting.csr import sort_rows
from movierec.core.errors import TooManyPatterns
from movierec.core.interpreting import interpretable
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.rule_generation import SubsetTable
from movierec.core.rules import Rules
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS
from movierec.mining.recount import (
    SetCounter,
    extract_sets,
    find_distinct_rows,
    number_prefixes,
    rank_set_items,
)

_MAX_MEAN_SUBSETS = 64  # up to here, visiting all subsets is about three times as fast as a search
_BLOCK_RULES = 2**13  # short enough for Ctrl-C, and for balancing the threads

_MAX_SHORTER_RULES = 5 * DEFAULT_MAX_PATTERNS  # each is only a row of item indices


def is_redundant(rules: Rules) -> Array:
    """Return a mask of the rules whose confidence is reached with a subset of their antecedent."""
    confidence, tree = rules.measure("confidence"), rules.tree
    subset_count = np.exp2(np.minimum(tree.lengths[rules.antecedents], 64.0)).sum()
    if tree.complete and subset_count <= _MAX_MEAN_SUBSETS * len(rules):
        return _find_best_of_subsets(rules, confidence) >= confidence
    return _search_prefix_trees(rules, confidence)


def _find_best_of_subsets(rules: Rules, confidence: Array) -> Array:
    """Return the highest confidence with each rule's consequent and a subset of its antecedent.

    Each subset is visited once for a consequent, however many rules share it.
    """
    tree, node_count = rules.tree, np.int64(len(rules.tree))
    lengths, subset_table = tree.lengths[rules.antecedents], SubsetTable(tree)
    keys = rules.consequents * node_count + rules.antecedents
    levels, subset_keys = [], np.empty((0, 0), np.int64)
    for length in range(int(lengths.max(initial=0)), 0, -1):
        rows = np.flatnonzero(lengths == length)
        inverse, distinct = pd.factorize(np.append(keys[rows], subset_keys))
        levels.append((rows, inverse[: len(rows)], inverse[len(rows) :].reshape(subset_keys.shape)))
        consequents, antecedents = np.divmod(distinct, node_count)
        subsets = subset_table.get_level(length)[antecedents - tree.level_offsets[length]]
        subset_keys = subsets.T + consequents * node_count
    result, best = np.empty(len(keys)), np.full(subset_keys.shape[1], -np.inf)
    for rows, rule_indices, subset_indices in reversed(levels):
        result[rows] = best[rule_indices]
        best[rule_indices] = np.fmax(result[rows], confidence[rows])
        best = best[subset_indices].max(axis=0, initial=-np.inf)
    return result


def _search_prefix_trees(rules: Rules, confidence: Array) -> Array:
    """Search a prefix tree of each consequent's antecedents, which visits only those that exist."""
    width = max(1, len(rules.tree.item_order))
    offsets, items = rules.tree.list_items(rules.antecedents)
    offsets, items = offsets.astype(np.int64), sort_rows(offsets, items).astype(np.int64)
    roots, consequents = pd.factorize(rules.consequents)
    levels, rule_nodes = number_prefixes(offsets, items, width, roots, len(consequents))
    parents, node_items = np.divmod(np.concatenate(levels), width)
    child_offsets = np.searchsorted(parents, np.arange(len(parents) + 1))

    values = np.full(len(parents), -np.inf)
    values[rule_nodes] = np.fmax(confidence, -np.inf)
    subtree_maxima, end = values.copy(), len(parents)
    for level in levels[:0:-1]:
        nodes = slice(end - len(level), end)
        np.maximum.at(subtree_maxima, parents[nodes], subtree_maxima[nodes].copy())
        end = nodes.start

    def search_block(span: tuple[int, int]) -> Array:
        rows, tree = slice(*span), (child_offsets, node_items, values, subtree_maxima)
        lists = offsets[span[0] : span[1] + 1], items
        return _search_subsets(*tree, roots[rows], rule_nodes[rows], *lists, confidence[rows])

    masks = parallel.map_in_threads(search_block, parallel.split_range(len(rules), _BLOCK_RULES))
    return np.concatenate([np.empty(0, bool), *masks])


@interpretable(lambda offsets: 5 * (np.diff(offsets) ** 2).sum())
def _search_subsets(
    child_offsets: Array,
    node_items: Array,
    values: Array,
    subtree_maxima: Array,
    roots: Array,
    rule_nodes: Array,
    offsets: Array,
    items: Array,
    confidence: Array,
) -> Array:
    """Return whether each rule's confidence is reached at another node on a subset of its items."""
    mask = np.zeros(len(roots), np.bool_)
    for rule in range(len(roots)):
        stack, end = [(roots[rule], offsets[rule])], offsets[rule + 1]
        while stack and not mask[rule]:
            node, cursor = stack.pop()
            mask[rule] = values[node] >= confidence[rule] and node != rule_nodes[rule]
            child, child_end = child_offsets[node], child_offsets[node + 1]
            while child < child_end and cursor < end:
                item, cursor, high = items[cursor], cursor + 1, child_end
                while child < high:  # a binary search, which resumes after the previous item
                    middle = (child + high) >> 1
                    child, high = (
                        (middle + 1, high) if node_items[middle] < item else (child, middle)
                    )
                is_match = child < child_end and node_items[child] == item
                if is_match and subtree_maxima[child] >= confidence[rule]:
                    stack.append((child, cursor))
    return mask


def compute_improvement(
    tree: ItemTree, antecedents: Array, consequents: Array, confidence: Array
) -> Array:
    """Return each rule's confidence, minus the highest of any proper subset of its antecedent.

    The shorter rules are counted in the baskets, so no threshold or filter changes the result.
    A shorter rule is a row: the index of its consequent, and then its antecedent's items.
    """
    lengths = tree.lengths[antecedents]
    max_length = int(lengths.max(initial=0))
    _check_size(2**max_length)
    nodes, consequent_indices = np.unique(consequents, return_inverse=True)
    consequent_sets, antecedent_sets = extract_sets(tree, nodes), extract_sets(tree, antecedents)
    counter = SetCounter(
        [tree.baskets], rank_set_items(tree.baskets, np.append(antecedent_sets, consequent_sets))
    )

    levels, total = [], 0
    shorter = np.empty((0, 1 + max_length), np.int32)
    for length in range(max_length, 0, -1):
        rows = np.flatnonzero(lengths == length)
        input_rules = np.column_stack(
            [consequent_indices[rows].astype(np.int32), np.sort(antecedent_sets[rows, :length])]
        )
        subset_count, level = len(shorter), np.concatenate([shorter, input_rules])
        _check_size(total := total + length * len(level))
        subsets = np.concatenate([np.delete(level, 1 + j, axis=1) for j in range(length)])
        first_rows, inverse = find_distinct_rows(subsets)
        shorter = subsets[first_rows]
        if length == 1:
            confidences = tree.counts[nodes[shorter[:, 0]]] / max(1, len(tree.baskets))
        else:
            both = counter.count(np.hstack([shorter[:, 1:], consequent_sets[shorter[:, 0]]]))[:, 0]
            confidences = both / np.maximum(1, counter.count(shorter[:, 1:])[:, 0])
        levels.append((rows, subset_count, inverse.reshape(length, -1), confidences))

    result, best = np.empty(len(confidence)), 0.0
    for rows, subset_count, inverse, confidences in reversed(levels):
        best_of_subsets = np.maximum(confidences, best)[inverse].max(axis=0)
        best, result[rows] = (
            best_of_subsets[:subset_count],
            confidence[rows] - best_of_subsets[subset_count:],
        )
    return result


def _check_size(rule_count: int) -> None:
    if rule_count > _MAX_SHORTER_RULES:
        raise TooManyPatterns(
            f"improvement would compare these rules with over {_MAX_SHORTER_RULES:,} shorter ones. "
            "Keep fewer or shorter rules first, as with filter(max_len=8)."
        )
