"""Closed itemsets, maximal itemsets and generators, and the rules of an incomplete tree."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from movierec.core import parallel
from movierec.core.counting.csr import compute_offsets
from movierec.core.errors import Option
from movierec.core.itemsets import Itemsets
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.progress import Progress
from movierec.core.thresholds import (
    DEFAULT_MAX_PATTERNS,
    resolve_min_confidence,
)
from movierec.core.validation import check_integer
from movierec.mining.condensed.limits import SizeLimit
from movierec.mining.condensed.search import find_extended_nodes, mine_condensed_tree
from movierec.mining.recount import SetCounter, build_prefix_tree, encode_itemsets, extract_sets

BLOCK_CELLS = 2**20  # bounds the memory for the items of the candidate rules of one block


def match_kind(itemsets: Itemsets, kind: str) -> Array:
    """Return a mask of the `itemsets` that are "closed" or "maximal" in their baskets."""
    tree, max_len = itemsets.tree, itemsets.max_len
    if itemsets.kind in (kind, "maximal"):
        return np.ones(len(itemsets), bool)
    if itemsets.kind == "all" and (max_len is None or tree.max_length < max_len):
        return ~find_extended_nodes(tree, kind)[itemsets.nodes]
    # The tree lacks some supersets, so the kind is mined from the baskets.
    limit = max(DEFAULT_MAX_PATTERNS, len(tree))
    other, nodes = mine_condensed_tree(tree.baskets, itemsets.min_count, max_len, kind, limit)
    return np.isin(*encode_itemsets(tree, itemsets.nodes, other, nodes))


class CondensedItemsets(Itemsets):
    """The result of `apriori` with a `kind`, whose tree may lack the subsets of its itemsets."""

    def count_rules(
        self,
        min_confidence: float = 0.8,
        max_consequents: int | None = None,
        *,
        max_patterns: int | None = None,
    ) -> int:
        if self.tree.complete:
            return super().count_rules(min_confidence, max_consequents, max_patterns=max_patterns)
        limit = DEFAULT_MAX_PATTERNS if max_patterns is None else max_patterns
        return len(self.rules(min_confidence, max_consequents, order_by=None, max_patterns=limit))

    def _generate_rules(
        self, min_confidence: float, max_consequents: int | None, limit: int
    ) -> tuple[ItemTree, Array, Array, Array]:
        if self.tree.complete:
            return super()._generate_rules(min_confidence, max_consequents, limit)
        if max_consequents is not None:
            max_consequents = check_integer(max_consequents, "max_consequents")
        hint = (
            *(Option("rule_basis"), " gives only the rules from which all the others follow. "),
            *("Or raise ", Option("min_confidence"), ", set ", Option("max_consequents", 1)),
        )
        size_limit = SizeLimit(limit, "rule", "follow from these itemsets", *hint)
        confidence, nodes = resolve_min_confidence(min_confidence), self._get_rule_nodes()
        splits = _iter_confident_splits(self.tree, nodes, confidence, max_consequents, size_limit)
        empty = *np.empty((2, 0, 1), np.int32), np.empty(0, np.int32)
        antecedents, consequents, counts = zip(*[*splits, empty][::-1], strict=True)
        lengths = np.concatenate([np.full(*side.shape) for side in antecedents + consequents])
        items = np.concatenate([side.ravel() for side in antecedents + consequents])
        tree, nodes = build_prefix_tree(self.baskets, compute_offsets(lengths), items)
        return tree, nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :], np.concatenate(counts)


def _iter_confident_splits(
    tree: ItemTree, nodes: Array, confidence: float, max_consequents: int | None, limit: SizeLimit
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield blocks of the antecedents, consequents and counts of the rules of the sorted `nodes`.

    Items move to the consequent one by one, and a branch ends where the confidence, which can only
    fall, is too low. Depth-first order soon finds a consequent whose subsets alone exceed `limit`.
    """
    counter = SetCounter([tree.baskets], tree.item_order)

    def split_paths(
        paths: Array, counts: Array, in_consequent: Array, last_moved: Array, depth: int
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Move one more item of each path, from a column after `last_moved`, to the consequent."""
        length = paths.shape[1]
        all_rows, all_columns = np.nonzero(np.arange(length) > last_moved[:, None])
        for span in parallel.split_range(len(all_rows), BLOCK_CELLS // length):
            rows, columns = all_rows[slice(*span)], all_columns[slice(*span)]
            mask = in_consequent[rows]
            mask[np.arange(len(rows)), columns] = True
            antecedents = paths[rows][~mask].reshape(len(rows), -1)
            is_confident = counts[rows] >= confidence * counter.count(antecedents)[:, 0]
            if not is_confident.any():
                continue
            limit.check_lower_bound(2**depth - 1)
            rows, mask, columns = rows[is_confident], mask[is_confident], columns[is_confident]
            itemsets = paths[rows]
            limit.add(len(rows), itemsets.size)
            yield (antecedents[is_confident], itemsets[mask].reshape(-1, depth), counts[rows])
            if depth < min(max_consequents or length, length - 1):
                yield from split_paths(itemsets, counts[rows], mask, columns, depth + 1)

    cuts = np.searchsorted(nodes, np.array(tree.level_offsets[2:], nodes.dtype)).tolist()
    with Progress() as progress:
        progress.start_stage("Rules", len(nodes))
        for length, (first, end) in reversed(list(enumerate(pairwise(cuts), 2))):
            for span in parallel.split_range(end, BLOCK_CELLS // length**2, first):
                block = nodes[slice(*span)]
                paths = extract_sets(tree, block)
                state = np.zeros(paths.shape, bool), np.full(len(block), -1)
                yield from split_paths(paths, tree.counts[block], *state, 1)
                progress.advance(len(block))
