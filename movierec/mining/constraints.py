"""Mine only the rules with given items, in the baskets that contain those items."""

from math import comb
from typing import Any

import numpy as np

from movierec.core.apriori import apriori, resolve_min_count
from movierec.core.baskets.base import BasketSource
from movierec.core.errors import InputError, Option, TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.progress import Progress
from movierec.core.results.filters import find_trivial_rows
from movierec.core.rules import Rules
from movierec.core.thresholds import (
    DEFAULT_MAX_PATTERNS,
    check_max_patterns,
    relax_threshold,
    resolve_min_confidence,
)
from movierec.core.validation import check_integer, check_number
from movierec.mining.recount import (
    SetCounter,
    build_rule_tree,
    concatenate_sets,
    count_sets,
    extend_sets,
    extract_sets,
)


def mine_rules(
    baskets: BasketSource,
    min_support: float | None = None,
    min_confidence: float = 0.8,
    max_len: int | None = None,
    *,
    antecedent: Any = None,
    consequent: Any = None,
    min_lift: float = 0,
    min_count: int | None = None,
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> Rules:
    """Mine only the rules that meet constraints, highest lift first.

    Only the baskets that contain the given items are mined, one consequent at a time, so this
    works at supports where `apriori` raises `TooManyPatterns`.

    Parameters
    ----------
    baskets : Baskets
        Local or on a cluster.
    min_support : float, optional
        A fraction of all baskets; 0.05 by default.
    min_confidence : float
    max_len : int, optional
        The maximum number of items in a rule.
    antecedent : item or list of items, optional
        The left side contains all of these.
    consequent : item or list of items, optional
        The exact right side. By default, any one item.
    min_lift : float
        A consequent that is too frequent to reach it is not mined.
    min_count : int, optional
        A number of baskets, instead of `min_support`.
    max_patterns : int
        The limit on the rules, and on the itemsets of one consequent.

    Examples
    --------
    >>> from movierec import Baskets
    >>> baskets = Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
    >>> [rule.antecedents for rule in mine_rules(baskets, consequent="bread")]
    [('jam',)]
    """
    min_count = resolve_min_count("mine_rules", baskets, min_support, min_count)
    confidence = resolve_min_confidence(min_confidence)
    lift = relax_threshold(check_number(min_lift, "min_lift"))
    max_len = None if max_len is None else check_integer(max_len, "max_len")
    limit, basket_count = check_max_patterns(max_patterns), len(baskets)
    left, right = (
        [] if items is None else list(dict.fromkeys(baskets.vocabulary.find_all(items)))
        for items in (antecedent, consequent)
    )
    if set(left) & set(right) - {-1}:
        raise InputError("An item cannot be in both the antecedent and the consequent.")

    left_cohort = _select_cohort(baskets, left, left) if left else baskets
    consequents = np.array([right]) if right else left_cohort.rank_items(min_count)[:, None]
    if -1 in left + right:  # a movie that nobody rated
        consequents = np.empty((0, 1), np.int32)
    right_counts, right_length = count_sets(baskets, consequents), consequents.shape[1]
    free_length = None if max_len is None else max_len - len(left) - right_length
    # Confidence is at most 1, so a lift is at most basket_count over the consequent's count.
    feasible = np.flatnonzero((lift * right_counts <= basket_count) & ((free_length or 0) >= 0))
    counter = SetCounter([left_cohort], left_cohort.rank_items(min_count))
    antecedents, counts, max_length, rule_count = [], [], 0, 0
    with Progress() as progress:
        for index in progress.track(feasible, "Consequents", len(feasible)):
            items = consequents[index].tolist()
            cohort = _select_cohort(left_cohort, items, left + items)
            sets, both = _mine_sets(cohort, min_count, free_length, limit, include_empty=bool(left))
            confidences = both / counter.count(sets)[:, 0]
            mask = (confidences >= confidence) & (
                confidences * basket_count >= lift * right_counts[index]
            )
            antecedents.append(extend_sets(sets[mask], left))
            counts.append(both[mask])
            max_length = max(max_length, sets.shape[1])
            if (rule_count := rule_count + len(counts[-1])) > limit:
                raise TooManyPatterns(
                    f"More than {format_count(limit, 'rule')} meet these constraints. Raise ",
                    *(Option("min_support"), ", ", Option("min_confidence"), " or "),
                    *(Option("min_lift"), ", set ", Option("max_len"), ", or raise "),
                    *(Option("max_patterns"), "."),
                )

    other_count = max(0, np.count_nonzero(baskets.counts >= min_count) - len(left) - right_length)
    searched_length = max_length + 1 if free_length is None else min(free_length, max_length + 1)
    hypotheses = {
        len(left) + length + right_length: (1 if right else int(other_count) + 1)
        * comb(other_count, length)
        for length in range(0 if left else 1, searched_length + 1)
    }
    repeated = np.repeat(consequents[feasible], np.array(list(map(len, counts)), np.int64), axis=0)
    sides = build_rule_tree(baskets, concatenate_sets(antecedents), repeated)
    both = np.concatenate([np.empty(0, np.int32), *counts])
    rules = Rules(
        *sides, both, min_count, max_len, float(min_confidence), right_length, {}, hypotheses
    )
    trivial = find_trivial_rows(rules.tree, [rules.antecedents, rules.consequents])
    return rules.take(~trivial).sort("lift")


def _select_cohort(baskets: BasketSource, items: list[int], hidden: list[int]) -> BasketSource:
    """Return the baskets that contain `items`, with counts of 0 to exclude `hidden` from mining."""
    cohort = baskets._select_containing(items)
    cohort.counts = cohort.counts.copy()
    cohort.counts[hidden] = 0
    return cohort


def _mine_sets(
    cohort: BasketSource, min_count: int, max_len: int | None, limit: int, include_empty: bool
) -> tuple[Array, Array]:
    """Return the frequent itemsets of `cohort` as padded rows, and their counts."""
    include_empty = include_empty and len(cohort) >= min_count
    if max_len == 0:
        size = int(include_empty)
        return np.full((size, 1), -1, np.int32), np.full(size, len(cohort), np.int32)
    tree = apriori(cohort, min_count=min_count, max_len=max_len, max_patterns=limit).tree
    nodes = np.arange(0 if include_empty else 1, len(tree))
    return extract_sets(tree, nodes), tree.counts[nodes]
