"""The rule basis: the few rules from which all the others follow (Bastide et al., 2000)."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array, vstack

from movierec.core import parallel
from movierec.core.apriori import apriori, resolve_min_count
from movierec.core.baskets.base import BasketSource
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.jit import Array
from movierec.core.progress import Progress
from movierec.core.results.filters import build_item_matrix
from movierec.core.rules import Rules
from movierec.core.thresholds import (
    DEFAULT_MAX_PATTERNS,
    MAX_PATTERNS_LIMIT,
    check_max_patterns,
    resolve_min_confidence,
)
from movierec.mining.condensed.kernels.covers import build_bitsets
from movierec.mining.condensed.limits import SizeLimit
from movierec.mining.condensed.search import mine_condensed_tree
from movierec.mining.recount import build_prefix_tree, count_lists

BLOCK_WORDS = 2**16  # bounds the memory of one comparison, whose bits may all be rules


def rule_basis(
    baskets: BasketSource,
    min_support: float | None = None,
    min_confidence: float = 0.8,
    *,
    min_count: int | None = None,
    order_by: str | None = "lift",
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> Rules:
    """Mine the rules from a generator to the rest of a closed itemset.

    Every other rule has the count and the confidence of one of these, whose antecedent is no larger
    and whose itemset is no smaller.

    Parameters
    ----------
    baskets : Baskets
        The baskets to mine.
    min_support : float, default 0.05
        The minimum fraction of the baskets that contain a rule.
    min_confidence : float, default 0.8
        The minimum confidence, from 0 to 1.
    min_count : int, optional
        The minimum number of baskets, instead of `min_support`.
    order_by : str or None, default "lift"
        The measure to sort by, highest first.
    max_patterns : int, default 20,000,000
        Raise `TooManyPatterns` instead of building more rules than this.

    Examples
    --------
    >>> from movierec import Baskets
    >>> baskets = Baskets.from_transactions([[1, 2, 3, 4], [1, 2, 3, 4], [1, 2], [5]])
    >>> for rule in rule_basis(baskets, min_support=0.5, min_confidence=1):
    ...     print(rule.antecedents, rule.consequents)
    (3,) (1, 2, 4)
    (4,) (1, 2, 3)
    (1,) (2,)
    (2,) (1,)
    """
    min_count = resolve_min_count("rule_basis", baskets, min_support, min_count)
    confidence, limit = resolve_min_confidence(min_confidence), check_max_patterns(max_patterns)
    predicate = f"make up the basis at {min_count:,} of these {len(baskets):,} baskets"
    hint = [" or ", Option("min_confidence")] if min_confidence < 1 else []
    size_limit = SizeLimit(limit, "rule", predicate, "Raise ", Option("min_support"), *hint)

    max_closed = max(limit, DEFAULT_MAX_PATTERNS)
    tree, nodes = mine_condensed_tree(baskets, min_count, None, "closed", max_closed)
    nodes = nodes[np.argsort(-tree.counts[nodes], kind="stable")]
    try:
        # Each generator that is not closed gives a rule, so more than this many cannot fit.
        max_generators = min(limit + len(nodes), MAX_PATTERNS_LIMIT)
        mined = apriori(
            baskets, min_count=min_count, kind="generators", max_patterns=max_generators
        )
    except TooManyPatterns:
        raise size_limit.make_error() from None
    # A rule needs an antecedent, so each item that is in every basket replaces the empty generator.
    # Those items rank first, and the generators' tree lacks them.
    ranks, item_count = np.zeros(len(baskets.counts), np.int32), len(tree.item_order)
    ranks[tree.item_order] = np.arange(item_count)
    universal = eye_array(item_count - len(mined.tree.item_order), item_count, dtype=bool)
    generators = build_item_matrix(mined.tree, mined.nodes, ranks, item_count)
    generators = vstack([universal, generators], "csr")
    generator_counts = np.append(np.full(universal.shape[0], len(baskets)), mined["count"])
    closed, closed_counts = build_item_matrix(tree, nodes, ranks, item_count), tree.counts[nodes]
    rows, supersets = _pair_with_supersets(
        generators, generator_counts, closed, closed_counts, confidence, size_limit
    )

    antecedents, itemsets, counts = generators[rows], closed[supersets], closed_counts[supersets]
    consequents = itemsets > antecedents
    if baskets.vocabulary.implied_by:  # no rule may contain an item and one of its categories
        order = tree.item_order
        implication = baskets.vocabulary.build_implication_matrix()[order][:, order]
        consequents = consequents > antecedents @ implication.T
        reduced = antecedents + consequents
        # If a reduced itemset is in more baskets, its own closure has a row already.
        changed = np.flatnonzero(np.diff(reduced.indptr) < np.diff(itemsets.indptr))
        lists, keep_mask = reduced[changed], np.ones(len(counts), bool)
        keep_mask[changed] = (
            count_lists(baskets, lists.indptr, order[lists.indices]) == counts[changed]
        )
        consequents = consequents > reduced @ implication
        rows = np.flatnonzero(keep_mask & (np.diff(consequents.indptr) > 0))
        antecedents, consequents, counts = antecedents[rows], consequents[rows], counts[rows]
    sides = vstack([antecedents, consequents], "csr")
    items = tree.item_order.astype(np.int32)[sides.indices]
    rule_tree, nodes = build_prefix_tree(baskets, sides.indptr.astype(np.int64), items)
    thresholds = min_count, None, float(min_confidence), None
    rules = Rules(rule_tree, nodes[: len(counts)], nodes[len(counts) :], counts, *thresholds)
    return rules if order_by is None else rules.sort(order_by)


def _pair_with_supersets(
    generators: csr_array,
    generator_counts: Array,
    closed: csr_array,
    closed_counts: Array,
    confidence: float,
    size_limit: SizeLimit,
) -> Array:
    """Return a row of generators, and a row of the closed supersets that reach `confidence`.

    `closed_counts` is descending. Generators are grouped by their rarest item, the root, and are
    compared only with the closed itemsets that contain it, as bitsets.
    """
    by_item, item_count = closed.tocsc(), closed.shape[1]
    roots = np.maximum.reduceat(generators.indices, generators.indptr[:-1])

    def pair_root(group: tuple[int, Array]) -> list[Array]:
        root, rows = group[0], group[1][np.argsort(-generator_counts[group[1]], kind="stable")]
        members = by_item.indices[by_item.indptr[root] : by_item.indptr[root + 1]]
        group_matrix, supersets, blocks = generators[rows], closed[members], []
        group_slots, items = pd.factorize(group_matrix.indices)
        slots = np.full(item_count, -1, np.int32)  # only the group's items get a bitset
        slots[items] = np.arange(len(items))
        shape = len(items), (len(members) + 63) // 64
        bitsets = build_bitsets(supersets.indptr.astype(np.int64), slots[supersets.indices], *shape)
        counts, lengths = closed_counts[members], np.diff(supersets.indptr)
        indptr, min_counts = group_matrix.indptr, np.ceil(confidence * generator_counts[rows])
        block_size = BLOCK_WORDS // (shape[1] * int(np.diff(indptr).max()))
        for start, stop in parallel.split_range(len(rows), block_size):
            # Only these words hold itemsets whose count can reach the confidence.
            first = np.searchsorted(-counts, -generator_counts[rows[start]]) // 64
            end = np.searchsorted(-counts, -min_counts[stop - 1], side="right") // 64 + 1
            words = bitsets[group_slots[indptr[start] : indptr[stop]], first:end]
            words = np.bitwise_and.reduceat(words, indptr[start:stop] - indptr[start])
            left, columns = np.nonzero(words)
            bits = np.unpackbits(words[left, columns].view(np.uint8), bitorder="little")
            matches, bit_indices = np.divmod(np.flatnonzero(bits.view(bool)), 64)
            left, right = start + left[matches], 64 * (first + columns[matches]) + bit_indices
            is_rule = counts[right] >= min_counts[left]
            is_rule &= lengths[right] > indptr[left + 1] - indptr[left]
            size_limit.add(int(is_rule.sum()), int(lengths[right[is_rule]].sum()))
            blocks.append(np.stack([rows[left[is_rule]], members[right[is_rule]]]))
        progress.advance()
        return blocks

    groups = list(pd.Series(roots).groupby(roots).indices.items())
    with Progress() as progress:
        progress.start_stage("Rules", len(groups))
        results = parallel.map_in_threads(pair_root, groups)
    return np.hstack(
        [np.empty((2, 0), np.int64), *(block for blocks in results for block in blocks)]
    )
