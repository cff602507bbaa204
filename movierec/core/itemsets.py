"""Frequent itemsets."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.results.base import Patterns
from movierec.core.results.filters import find_trivial_rows
from movierec.core.rule_generation import RuleSearch
from movierec.core.rules import Rules
from movierec.core.thresholds import (
    DEFAULT_MAX_PATTERNS,
    check_max_patterns,
    resolve_min_confidence,
)
from movierec.core.validation import check_integer

# The values of `apriori(kind=)`, and the noun for each in messages.
NOUNS = {
    "all": "itemset",
    "closed": "closed itemset",
    "maximal": "maximal itemset",
    "generators": "generator",
}


class Itemsets(Patterns):
    """The result of `apriori`, shortest first, or a selection from it.

    A selection keeps the whole prefix tree, so its rules have the correct confidence and lift.

    Parameters
    ----------
    tree : ItemTree
        The prefix tree with the counts.
    min_count : int
        The minimum count of the search.
    max_len : int or None
        The maximum length of the search.
    nodes : ndarray, optional
        The node of each row. By default, every node except the root.
    kind : str, default "all"
        The `kind` of the search.
    """

    _is_selection = False

    def __init__(
        self,
        tree: ItemTree,
        min_count: int,
        max_len: int | None,
        nodes: Array | None = None,
        kind: str = "all",
    ) -> None:
        self.tree, self.min_count, self.max_len, self.kind = tree, min_count, max_len, kind
        self._nodes = nodes

    @cached_property
    def nodes(self) -> Array:
        """The node of each row in the prefix tree."""
        return np.arange(1, len(self.tree), dtype=np.int32) if self._nodes is None else self._nodes

    def __len__(self) -> int:
        return len(self.tree) - 1 if self._nodes is None else len(self._nodes)

    def take(self, rows: Any) -> Self:
        selection = copy(self)
        nodes = np.ascontiguousarray(self.nodes[self._resolve_rows(rows)])
        selection.nodes, selection._nodes, selection._is_selection = nodes, nodes, True
        return selection

    @property
    def measures(self) -> list[str]:
        return ["count", "support"]

    def _compute_measures(self, names: list[str]) -> dict[str, Array]:
        counts = self.tree.counts[slice(1, None) if self._nodes is None else self._nodes]
        return {
            name: counts.astype(np.int64) if name == "count" else counts / max(1, len(self.baskets))
            for name in names
        }

    def _get_item_columns(self) -> dict[str, Array]:
        return {"itemsets": self.nodes}

    def filter(self, containing: Any = None, **conditions: Any) -> Self:
        """Select the itemsets that meet all of the conditions.

        Parameters
        ----------
        containing : item or list of items, optional
            Items, by label or title, that an itemset must all contain.
        **conditions
            `any_of`, `none_of` and `only` take items, and `kinds` takes item types. A bound is
            `min_` or `max_` followed by `len`, `count` or `support`.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> list(mr.apriori(baskets).filter("bread", min_len=2)["itemsets"])
        [('bread', 'jam')]
        """
        return self.take(self._match_conditions({"containing": containing} | conditions))

    def closed(self) -> Self:
        """Select the itemsets whose every superset, of any length, has a lower count.

        Examples
        --------
        >>> import movierec as mr
        >>> itemsets = mr.apriori(mr.Baskets.from_transactions([["bread", "jam"], ["bread"]]))
        >>> list(itemsets.closed()["itemsets"])
        [('bread',), ('bread', 'jam')]
        """
        return self._select_kind("closed")

    def maximal(self) -> Self:
        """Select the itemsets that have no frequent superset of any length.

        Examples
        --------
        >>> import movierec as mr
        >>> itemsets = mr.apriori(mr.Baskets.from_transactions([["bread", "jam"], ["bread"]]))
        >>> list(itemsets.maximal()["itemsets"])
        [('bread', 'jam')]
        """
        return self._select_kind("maximal")

    def _select_kind(self, kind: str) -> Self:
        from movierec.mining.condensed.itemsets import match_kind

        return self.take(match_kind(self, kind))

    def _get_rule_nodes(self) -> Array:
        """Return the sorted nodes, without those that contain an item and its own category."""
        nodes = self.nodes if self._nodes is None else np.sort(self._nodes)
        if self.baskets.vocabulary.implied_by:
            return nodes[~find_trivial_rows(self.tree, [nodes])]
        return nodes

    def _start_rule_search(
        self, min_confidence: float, max_consequents: int | None, limit: int | None
    ) -> RuleSearch:
        size = check_integer(255 if max_consequents is None else max_consequents, "max_consequents")
        confidence = resolve_min_confidence(min_confidence)
        return RuleSearch(self.tree, self._get_rule_nodes(), confidence, min(size, 255), limit)

    def _generate_rules(
        self, min_confidence: float, max_consequents: int | None, limit: int
    ) -> tuple[ItemTree, Array, Array, Array]:
        """Return a tree, and each rule's antecedent node, consequent node and count."""
        search = self._start_rule_search(min_confidence, max_consequents, limit)
        itemsets, antecedents, consequents = search.build()
        return self.tree, antecedents, consequents, self.tree.counts.take(itemsets)

    def count_rules(
        self,
        min_confidence: float = 0.8,
        max_consequents: int | None = None,
        *,
        max_patterns: int | None = None,
    ) -> int:
        """Return the length of `rules(...)` without building the rules.

        Parameters
        ----------
        min_confidence, max_consequents
            As for `rules`.
        max_patterns : int, optional
            Raise `TooManyPatterns` above this count. By default there is no limit, except for
            closed or maximal itemsets, where it is 20 million.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.apriori(mr.Baskets.from_transactions([range(16)])).count_rules()
        42915650
        """
        limit = None if max_patterns is None else check_max_patterns(max_patterns)
        return self._start_rule_search(min_confidence, max_consequents, limit).rule_count

    def rules(
        self,
        min_confidence: float = 0.8,
        max_consequents: int | None = None,
        *,
        order_by: str | None = "lift",
        max_patterns: int = DEFAULT_MAX_PATTERNS,
    ) -> Rules:
        """Generate every split of an itemset into a rule that reaches `min_confidence`.

        Parameters
        ----------
        min_confidence : float, default 0.8
            The minimum confidence, from 0 to 1.
        max_consequents : int, optional
            The maximum number of items in a consequent.
        order_by : str or None, default "lift"
            The measure to sort by, highest first. None leaves the rules shortest first.
        max_patterns : int, default 20,000,000
            Raise `TooManyPatterns` instead of building more rules than this.

        Examples
        --------
        >>> import movierec as mr
        >>> itemsets = mr.apriori(mr.Baskets.from_transactions([["bread", "jam"], ["bread"]]))
        >>> [(rule.antecedents, rule.confidence) for rule in itemsets.rules(min_confidence=0.6)]
        [(('jam',), 1.0)]
        """
        limit = check_max_patterns(max_patterns)
        columns = self._generate_rules(min_confidence, max_consequents, limit)
        thresholds = self.min_count, self.max_len, float(min_confidence), max_consequents
        rules = Rules(*columns, *thresholds)
        return rules if order_by is None else rules.sort(order_by)

    def to_mlxtend(self) -> pd.DataFrame:
        """Convert to supports and frozensets, like mlxtend's `apriori(use_colnames=True)`."""
        return pd.DataFrame({"support": self["support"]} | self._build_frozenset_columns())

    def table(self, n: int | None = 10) -> pd.DataFrame:
        """Return the most frequent itemsets, or the first rows of a selection, with titles.

        Parameters
        ----------
        n : int or None, default 10
            The number of rows; None gives all.
        """
        ordered = self if self._is_selection else self.sort("count")
        return (ordered if n is None else ordered.head(n))._build_text_frame(self.measures)

    def describe(self) -> str:
        """Return one line that describes the itemsets and their thresholds.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> mr.apriori(baskets).describe()
        '4 itemsets of up to 2 items, in at least 1 of 3 baskets'
        """
        longest = f" of up to {format_count(self.lengths.max(), 'item')}" if len(self) else ""
        return (
            f"{format_count(len(self), NOUNS[self.kind])}{longest}, in at least "
            f"{self.min_count:,} of {format_count(len(self.baskets), 'basket')}"
        )
