"""Generating the confident rules of a prefix tree of itemsets."""

from collections.abc import Iterator
from itertools import pairwise
from math import comb

import numpy as np

from movierec.core import parallel
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.jit import Array, should_compile
from movierec.core.kernels.rule_generation import fill_subsets, find_rules
from movierec.core.prefix_tree import ItemTree
from movierec.core.progress import Progress

# A block has at most so many nodes and splits, which bounds the delay of Ctrl-C and of the limit.
BLOCK_NODES, BLOCK_SPLITS = 2**13, 2**26
# The splits of up to this many items are faster to visit than to count by a bound.
MAX_VISITED_LENGTH = 6
# What numpy needs for a cell of `SubsetTable` and for a split, and numba to compile `find_rules`.
SUBSET_SECONDS, SPLIT_SECONDS, RULES_COMPILE_SECONDS = 3e-8, 5e-8, 2.0

_NO_OUTPUT = np.empty((3, 0), np.int32)


def count_splits(length: int, max_consequents: int | None) -> int:
    """Count the ways to split an itemset of `length` items into a rule."""
    sizes = range(1, min(length - 1, max_consequents or length) + 1)
    return sum(comb(length, size) for size in sizes)


class SubsetTable:
    """For each node of a complete `tree`, the nodes with one item fewer. Filled level by level."""

    def __init__(self, tree: ItemTree) -> None:
        self.tree = tree
        lengths, offsets = np.arange(tree.max_length + 1), np.array(tree.level_offsets)
        sizes = lengths * np.diff(offsets)
        self.bases = np.cumsum(sizes) - sizes - lengths * offsets[:-1]
        self.cells = np.empty(sizes.sum(), np.int32)
        self._filled_length = 0
        nodes = tree.parents, tree.items, tree.counts, tree.child_offsets
        self.arrays = *nodes, self.cells, self.bases  # the kernels' argument `tree`

    def get_level(self, length: int) -> Array:
        """Return a row for each node of `length` items, whose column `j` lacks its item `j`."""
        while self._filled_length < length:
            self._filled_length += 1
            self._fill_level(self._filled_length)
        first, end = self.tree.level_offsets[length : length + 2]
        cells = self.cells[self.bases[length] + first * length : self.bases[length] + end * length]
        return cells.reshape(end - first, length)

    def _fill_level(self, length: int) -> None:
        tree, subsets = self.tree, self.get_level(length)
        previous, first, end = tree.level_offsets[length - 1 : length + 2]
        is_compiled = should_compile(fill_subsets, SUBSET_SECONDS * subsets.size)

        def fill_span(span: parallel.Span) -> None:
            if is_compiled:
                return fill_subsets(self.arrays, length, *span)
            # A subset is the parent, or one of the parent's subsets plus the node's last item.
            rows, nodes = subsets[span[0] - first : span[1] - first], slice(*span)
            rows[:, -1] = tree.parents[nodes]
            prefixes = self.get_level(length - 1).take(tree.parents[nodes] - previous, axis=0)
            rows[:, :-1] = tree.find_children(prefixes.T, tree.items[nodes]).T

        parallel.map_in_threads(fill_span, parallel.split_range(end, BLOCK_NODES, first))


class RuleSearch:
    """Counts the rules of the sorted `nodes` before building any, and enforces `limit` on them."""

    def __init__(
        self,
        tree: ItemTree,
        nodes: Array,
        min_confidence: float,
        max_consequents: int,
        limit: int | None,
    ) -> None:
        self.tree, self.subsets = tree, SubsetTable(tree)
        limit = np.iinfo(np.int64).max if limit is None else limit
        self._limits = min_confidence, max_consequents, limit
        self._blocks: list[tuple[Array, int, slice]] = []
        self.rule_count = 0
        cuts = np.searchsorted(nodes, np.array(tree.level_offsets[2:], nodes.dtype)).tolist()
        with Progress() as progress:
            for length, (first, end) in enumerate(pairwise(cuts), 2):
                self.subsets.get_level(length)
                size = min(BLOCK_NODES, BLOCK_SPLITS // count_splits(length, max_consequents))
                blocks = [(nodes[a:b], length) for a, b in parallel.split_range(end, size, first)]
                counts = parallel.stream_in_threads(self._count_block, blocks)
                counts = progress.track(counts, f"Rules of {length}", len(blocks))
                for block, count in zip(blocks, counts, strict=True):
                    self._blocks.append((*block, slice(self.rule_count, self.rule_count + count)))
                    self.rule_count += count
                    if self.rule_count > limit:
                        raise _create_limit_error(limit)

    def _find_rules(self, nodes: Array, length: int, output: Array) -> int:
        """Count the rules of `nodes`, and write them into `output` unless it is empty."""
        seconds = SPLIT_SECONDS * len(nodes) * count_splits(length, self._limits[1])
        if should_compile(find_rules, seconds, RULES_COMPILE_SECONDS):
            return find_rules(self.subsets.arrays, nodes, length, self._limits, tuple(output))
        levels = self._iter_confident_splits(nodes, length)
        if not output.size:
            return sum(len(keys) for keys, *_ in levels)
        keys, *columns = map(np.concatenate, zip(*levels, strict=True))
        output[:] = np.take(columns, np.argsort(keys), axis=1)
        return len(keys)

    def _iter_confident_splits(self, nodes: Array, length: int) -> Iterator[tuple[Array, ...]]:
        """Yield, for each size of consequent, sort keys and the three rows of `build`.

        This is `find_rules` in numpy, and the keys give its depth-first order.
        """
        tree, (min_confidence, max_consequents, _) = self.tree, self._limits
        paths = tree.list_items(nodes)[1].reshape(-1, length)[:, ::-1]
        rows, antecedents, consequents = np.arange(len(nodes)), nodes, np.zeros_like(nodes)
        keys, moved = rows << length, np.full(len(nodes), -1)
        for depth in range(min(max_consequents, length - 1)):
            size = length - depth
            subsets = self.subsets.get_level(size)[antecedents - tree.level_offsets[size]]
            mask = tree.counts[nodes[rows], None] >= min_confidence * tree.counts.take(subsets)
            sources, columns = np.nonzero(mask & (np.arange(depth, length) > moved[:, None]))
            previous, moved, rows = moved[sources], columns + depth, rows[sources]
            keys = keys[sources] + 1 + (1 << (length - 1 - previous)) - (1 << (length - moved))
            antecedents = subsets[sources, columns]
            consequents = tree.find_children(consequents[sources], paths[rows, moved])
            yield keys, nodes[rows], antecedents, consequents

    def _count_block(self, block: tuple[Array, int]) -> int:
        (nodes, length), (min_confidence, max_consequents, _) = block, self._limits
        rule_count = 0
        if length > MAX_VISITED_LENGTH:
            # A path ends in its most frequent item. If that alone is confident, every split is.
            counts = self.tree.counts
            is_confident = counts[nodes] >= min_confidence * counts[1 + self.tree.items[nodes]]
            nodes = nodes[~is_confident]
            rule_count = int(is_confident.sum()) * count_splits(length, max_consequents)
        return rule_count + self._find_rules(nodes, length, _NO_OUTPUT)

    def build(self) -> Array:
        """Return three rows of nodes: each rule's itemset, antecedent and consequent."""
        rules = np.empty((3, self.rule_count), np.int32)
        tasks = [(nodes, n, rules[:, s]) for nodes, n, s in self._blocks if s.start < s.stop]
        parallel.map_in_threads(lambda task: self._find_rules(*task), tasks)
        return rules


def _create_limit_error(limit: int) -> TooManyPatterns:
    return TooManyPatterns(
        f"These itemsets give more than {format_count(limit, 'rule')}. Raise ",
        *(Option("min_confidence"), ", set ", Option("max_consequents", 1)),
        *(", mine with a higher ", Option("min_support"), " or a lower "),
        *(Option("max_len"), ", or raise ", Option("max_patterns")),
        *(" if you have the memory. ", Option("rule_basis")),
        " gives only the rules from which all the others follow.",
    )
