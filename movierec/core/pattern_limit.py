"""The limit on a search's itemsets, and the error that says how to stay within it."""

import threading
from itertools import accumulate
from math import comb

import numpy as np

from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.itemsets import NOUNS
from movierec.core.prefix_tree import ItemTree

# Either suggests that closed itemsets are far fewer than all: so few baskets, or this fraction of
# a level having the same baskets as their parents.
FEW_BASKETS, REDUNDANT_FRACTION = 64, 0.01


class PatternLimit:
    """Raises `TooManyPatterns` as soon as a search is known to exceed `max_patterns` itemsets.

    Each method takes the `tree` of the levels that are complete, and fit.
    """

    def __init__(self, min_count: int, kind: str, max_patterns: int) -> None:
        self.min_count, self.kind, self.max_patterns = min_count, kind, max_patterns
        self._itemset_count, self._lock = 0, threading.Lock()

    def add(self, tree: ItemTree, itemset_count: int) -> None:
        """Count further itemsets, from any thread."""
        with self._lock:
            self._itemset_count += itemset_count
        if self._itemset_count > self.max_patterns:
            raise self.make_error(tree)

    def make_error(self, tree: ItemTree) -> TooManyPatterns:
        """Create the error, with the remedies that apply."""
        hint = [", set ", Option("max_len"), " (", Option("max_len", tree.max_length), " fits)"]
        return TooManyPatterns(
            f"More than {format_count(self.max_patterns, NOUNS[self.kind])} are in at "
            f"least {self.min_count:,} of these {format_count(len(tree.baskets), 'basket')}.",
            *(" Raise ", Option("min_support"), *(hint if tree.max_length else [])),
            *(", or raise ", Option("max_patterns"), " if you have the memory."),
            *self._suggest_kind(tree),
        )

    def check_lower_bound(self, tree: ItemTree, max_len: int) -> None:
        """Check a bound: the items in all baskets of an itemset extend it in any combination."""
        if len(parents := _find_redundant_parents(tree)):
            item_count = int(np.bincount(parents).max())
            lengths = range(1, min(item_count, max_len - tree.max_length + 1) + 1)
            bounds = accumulate(comb(item_count, length) for length in lengths)
            if any(bound > self.max_patterns for bound in bounds):
                raise self.make_error(tree)

    def _suggest_kind(self, tree: ItemTree) -> list[object]:
        """Name a `kind` that fits, or that may fit judging by the levels so far."""
        closed, maximal = Option("kind", "closed"), Option("kind", "maximal")
        if not isinstance(tree.baskets, Baskets):
            return []
        # Closed itemsets have distinct covers, so they cannot outnumber the subsets of baskets.
        n = len(tree.baskets)
        bounds = accumulate(comb(n, omitted) for omitted in range(n - self.min_count + 1))
        if all(bound <= self.max_patterns for bound in bounds):
            return [" Or give ", closed, ", which fits and implies all the others."]
        level_size = len(tree.items[tree.last_level])
        is_redundant = len(_find_redundant_parents(tree)) > REDUNDANT_FRACTION * level_size
        if is_redundant or n <= FEW_BASKETS or self.kind == "generators":
            return [" ", closed, " implies all the others and may fit; ", maximal, " gives fewer."]
        hint = [" ", maximal, " keeps only the longest, and may fit."]
        return hint if tree.max_length > 1 else []


def _find_redundant_parents(tree: ItemTree) -> np.ndarray:
    """Return the parent of each node of the last level, but node 0, that has the same count."""
    level = slice(max(1, tree.last_level.start), len(tree))
    parents = tree.parents[level]
    return parents[tree.counts[level] == tree.counts.take(parents)]
