"""Apriori (Agrawal and Srikant, 1994): each level's itemsets come from join, prune and count.

Itemsets are the nodes of a prefix tree (see `prefix_tree`), so the itemsets that differ only in
their last item are siblings. `join_step`, `prune_step` and `count_step` are the algorithm in numpy.
After the pairs, large jobs on one machine run the same steps in `kernels.subtrees`.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from movierec.core import parallel
from movierec.core.baskets.base import BasketSource
from movierec.core.counting.compiled_counters import CompiledCounter
from movierec.core.counting.counters import (
    Candidates,
    Counter,
    count_candidates,
    should_compile_miner,
)
from movierec.core.counting.csr import compute_offsets, concatenate_ranges
from movierec.core.counting.numpy_counter import NumpyCounter
from movierec.core.errors import InputError, Option
from movierec.core.itemsets import NOUNS, Itemsets
from movierec.core.jit import Array
from movierec.core.pattern_limit import PatternLimit
from movierec.core.prefix_tree import ItemTree
from movierec.core.progress import Progress
from movierec.core.subtree_search import mine_subtrees
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS, check_max_patterns, support_to_count
from movierec.core.validation import check_choice, check_integer

DEFAULT_SUPPORT = 0.05
# A level's cost is estimated from every 11th node: a prime, as dense data repeats in powers of two.
SAMPLE_STEP = 11
# A candidate takes 40 cycles to join and store, and one to count per 64 baskets of its prefix.
CANDIDATE_CYCLES, CYCLE_BASKETS = 40, 64
# The time that numpy needs for one cycle of the compiled kernels, and for each root of a level.
NUMPY_SECONDS_PER_CYCLE, NUMPY_SECONDS_PER_ROOT = 3e-9, 3e-5


def apriori(
    baskets: BasketSource,
    min_support: float | None = None,
    max_len: int | None = None,
    *,
    min_count: int | None = None,
    kind: str = "all",
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> Itemsets:
    """Mine the frequent itemsets of `baskets`.

    Parameters
    ----------
    baskets : Baskets
    min_support : float, optional
        The minimum fraction of the baskets that contain an itemset, inclusive; by default 0.05.
    max_len : int, optional
        The maximum number of items in an itemset.
    min_count : int, optional
        The threshold as a number of baskets, instead of `min_support`.
    kind : {"all", "closed", "maximal", "generators"}
        Which itemsets to mine. A closed itemset loses a basket with any further item, a maximal
        one becomes infrequent, and a generator gains a basket without any one of its items.
    max_patterns : int
        The maximum number of itemsets, up to 2 billion.

    Returns
    -------
    Itemsets

    Raises
    ------
    TooManyPatterns
        If there are more than `max_patterns` itemsets. A result is never truncated.

    Examples
    --------
    >>> from movierec import Baskets
    >>> baskets = Baskets.from_transactions([["milk", "bread"], ["milk"], ["tea"]])
    >>> apriori(baskets, min_support=0.5).to_frame()["itemsets"].tolist()
    [('milk',)]
    >>> apriori(baskets, min_count=1, kind="closed").to_frame()["itemsets"].tolist()
    [('milk',), ('tea',), ('bread', 'milk')]
    """
    min_count = resolve_min_count("apriori", baskets, min_support, min_count)
    max_len = None if max_len is None else check_integer(max_len, "max_len")
    max_patterns = check_max_patterns(max_patterns)
    check_choice(kind, "kind", NOUNS)
    if kind in ("all", "generators"):
        tree, nodes = LevelSearch(baskets, min_count, max_len, kind, max_patterns).run(), None
    else:
        from movierec.mining.condensed.search import mine_condensed_tree

        tree, nodes = mine_condensed_tree(baskets, min_count, max_len, kind, max_patterns)
    if kind == "all":
        return Itemsets(tree, min_count, max_len)
    from movierec.mining.condensed.itemsets import CondensedItemsets

    return CondensedItemsets(tree, min_count, max_len, nodes, kind)


def join_step(tree: ItemTree, first: int, end: int) -> tuple[Array, Array]:
    """Pair each node from `first` to `end` with each of its earlier siblings.

    A pair stands for the candidate that is the union of its two itemsets.
    """
    nodes = np.arange(first, end)
    first_siblings = tree.child_offsets[tree.parents[first:end]]
    sibling_counts = nodes - first_siblings
    return nodes.repeat(sibling_counts), concatenate_ranges(first_siblings, sibling_counts)


def prune_step(tree: ItemTree, nodes: Array, siblings: Array) -> tuple[Array, Array]:
    """Drop the candidates whose subset without the last item of their shared prefix is infrequent.

    That item is the prefix's most frequent, so this subset is the likeliest to be infrequent.
    Looking up the others would cost more than counting the candidate.
    """
    span = slice(first := nodes.min(initial=len(tree)), nodes.max(initial=0) + 1)
    links = tree.find_children(tree.parents.take(tree.parents[span]), tree.items[span])
    keep_mask = tree.has_children(links.take(nodes - first), tree.items.take(siblings))
    return nodes[keep_mask], siblings[keep_mask]


def count_step(tree: ItemTree, counter: Counter, nodes: Array, siblings: Array) -> Array:
    """Count the baskets that contain each candidate."""
    offsets = np.flatnonzero(np.diff(nodes, prepend=-1, append=-1))
    prefixes = tree.get_paths(nodes[offsets[:-1]])
    return count_candidates(counter, Candidates(prefixes, offsets, tree.items.take(siblings)))


class LevelSearch:
    """The level loop. It works in blocks, so that the limit and Ctrl-C are checked promptly."""

    def __init__(
        self, baskets: BasketSource, min_count: int, max_len: int | None, kind: str, limit: int
    ) -> None:
        item_order = baskets.rank_items(min_count)
        if kind == "generators":  # the empty set has the same baskets as an item that is in all
            item_order = item_order[baskets.counts[item_order] < len(baskets)]
        self.baskets, self.item_order, self.kind = baskets, item_order, kind
        self.min_count, self.max_len = min_count, max_len or len(item_order)
        self.limit, self.has_tried_subtrees = PatternLimit(min_count, kind, limit), False

    def run(self, finds_max_len: bool = True) -> ItemTree:
        """Mine level by level or, with a compiled counter, the itemsets after the pairs by root.

        With `finds_max_len`, a `TooManyPatterns` names the highest `max_len` that fits.
        """
        ranks, root = np.arange(len(self.item_order)), np.array([[0], [-1], [len(self.baskets)]])
        tree = ItemTree(self.baskets, self.item_order, root[0], root[1], root[2], [0, 1])
        self.limit.add(tree, len(ranks))
        tree = tree.append_level([(0 * ranks, ranks, self.baskets.counts[self.item_order])])
        for length in range(1, self.max_len):
            # An itemset of k + 1 items needs k + 1 frequent subsets.
            if tree.max_length < length or len(tree.items[tree.last_level]) <= length:
                break
            if length <= 2:
                pairs = tree
                self.limit.check_lower_bound(tree, self.max_len)
            spans = self._plan_pairs(tree) if length == 1 else self._plan_level(tree)
            if not spans and (result := self._mine_subtrees(pairs, finds_max_len)) is not None:
                return result
            tree = self._extend_level(tree, spans or self._plan_level(tree))
        return tree

    def _mine_subtrees(self, pairs: ItemTree, finds_max_len: bool) -> ItemTree | None:
        """Return the result, or None if only the level loop can tell whether generators fit."""
        assert isinstance(self.counter, CompiledCounter)
        settings = self.min_count, self.kind == "generators", self.limit.max_patterns
        mine = partial(mine_subtrees, pairs, self.counter, *settings)
        tree, self.has_tried_subtrees = mine(self.max_len), True
        if self.kind == "generators":
            from movierec.mining.condensed.kernels.generators import select_generators

            return tree and select_generators(tree)
        if tree is not None:
            return tree
        # A depth-first search completes no level, so the error's `max_len` takes further searches.
        tree = pairs
        while finds_max_len and (longer := mine(tree.max_length + 1)) is not None:
            tree = longer
        raise self.limit.make_error(tree)

    def _extend_level(self, tree: ItemTree, spans: list[parallel.Span]) -> ItemTree:
        def extend_span(span: parallel.Span) -> tuple[Array, Array, Array]:
            children = self._find_children(tree, span)
            self.limit.add(tree, len(children[0]))
            progress.advance()
            return children

        with Progress() as progress:
            progress.start_stage(f"Itemsets of {tree.max_length + 1}", len(spans))
            return tree.append_level(parallel.map_in_threads(extend_span, spans))

    def _find_children(self, tree: ItemTree, span: parallel.Span) -> tuple[Array, Array, Array]:
        """Return the parents, items and counts of the frequent children of a `span` of nodes."""
        first, end = span
        if tree.max_length == 1:  # node 1 + r is the item of rank r
            sizes, items, counts = self.counter.count_pairs(first - 1, end - 1, self.min_count)
            nodes = np.arange(first, end, dtype=np.int32).repeat(sizes)
        else:
            nodes, siblings = prune_step(tree, *join_step(tree, first, end))
            counts = count_step(tree, self.counter, nodes, siblings)
            rows = np.flatnonzero(counts >= self.min_count)
            nodes, items, counts = nodes[rows], tree.items.take(siblings[rows]), counts[rows]
        if self.kind == "generators":
            from movierec.mining.condensed.kernels.generators import match_generators

            mask = match_generators(tree, nodes, items, counts)
            return nodes[mask], items[mask], counts[mask]
        return nodes, items, counts

    def _plan_pairs(self, tree: ItemTree) -> list[parallel.Span]:
        """Create the counter, and split the single items into spans."""
        self.counter = self.baskets.create_counter(self.item_order)
        cycles = np.broadcast_to(self.counter.estimate_pair_cycles(), len(self.item_order))
        return self._split_level(tree, cycles, 0, 1)

    def _plan_level(self, tree: ItemTree) -> list[parallel.Span]:
        """Split the last level into spans, or return none if the kernels take over by root."""
        if isinstance(self.counter, CompiledCounter) and not self.has_tried_subtrees:
            return []
        level = tree.last_level
        sample = np.arange(level.start, level.stop, SAMPLE_STEP)
        candidates = SAMPLE_STEP * (sample + 1 - tree.child_offsets[tree.parents[sample]])
        cycles = candidates * (CANDIDATE_CYCLES + tree.counts[sample] // CYCLE_BASKETS)
        if isinstance(self.counter, NumpyCounter):
            root_count = np.count_nonzero(np.diff(tree.get_paths(sample)[:, 0]))
            seconds = NUMPY_SECONDS_PER_CYCLE * cycles.sum() + NUMPY_SECONDS_PER_ROOT * root_count
            if should_compile_miner(seconds):
                self.counter = self.baskets.create_counter(self.item_order)
                if not isinstance(self.counter, NumpyCounter):  # a subclass may always return one
                    return self._plan_level(tree)
            if tree.max_length == 2 and self.max_len > 3:
                self.counter.project_roots(tree.child_offsets[1 : level.start + 1], tree.items)
        return self._split_level(tree, cycles, int(candidates.sum()), SAMPLE_STEP)

    def _split_level(
        self, tree: ItemTree, cycles: Array, candidate_count: int, step: int
    ) -> list[parallel.Span]:
        """Split the last level into spans of equal cost, given the `cycles` per `step` nodes."""
        level, offsets, counter = tree.last_level, compute_offsets(cycles), self.counter
        total = int(offsets[-1])
        full_blocks = max(total / counter.block_cycles, candidate_count / counter.block_candidates)
        # A tenth of a full block repays a thread's wake-up, and every thread gets as many blocks.
        thread_count = max(1, min(parallel.get_thread_count(), int(10 * full_blocks)))
        block_count = min(len(cycles), (int(full_blocks) // thread_count + 1) * thread_count)
        if block_count == 1:
            return [(level.start, level.stop)]
        cuts = offsets.searchsorted(np.arange(block_count) * (total / block_count))
        starts = np.minimum(level.start + step * cuts, level.stop)
        return list(pairwise(sorted({*starts.tolist(), level.stop})))


def resolve_min_count(
    function_name: str, baskets: BasketSource, min_support: float | None, min_count: int | None
) -> int:
    """Return the threshold as a number of baskets, from either `min_support` or `min_count`."""
    if not isinstance(baskets, BasketSource):
        raise InputError(
            f"{function_name} takes Baskets, got a {type(baskets).__name__}. Build them with "
            "Baskets.from_ratings, from_transactions, from_matrix or from_frame."
        )
    if min_count is None:
        support = DEFAULT_SUPPORT if min_support is None else min_support
        return support_to_count(support, len(baskets))
    if min_support is not None:
        raise InputError("Give ", Option("min_support"), " or ", Option("min_count"), ", not both.")
    return check_integer(min_count, "min_count")
