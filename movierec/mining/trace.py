"""Textbook Apriori, which records every candidate and its outcome.

`apriori` has optimisations that change its candidates but not its result. This has none.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain, combinations, groupby
from math import comb
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movierec.core.apriori import resolve_min_count
from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_local
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.tables import Displayed
from movierec.core.validation import check_integer

MAX_CANDIDATES = 1_000_000  # each is a Python object of about 200 bytes
PRUNED, INFREQUENT, KEPT = "pruned", "infrequent", "kept"

Itemset = tuple[int, ...]  # ascending indices into the sorted list of items


class Candidate(NamedTuple):
    itemset: Itemset
    outcome: str
    baskets: int | None = None  # a pruned candidate is never counted
    pruned_by: Itemset | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Displayed):
    """The candidates of each level. `items` and `names` are in the order that the join uses."""

    items: list[Any]
    names: list[str]
    levels: list[list[Candidate]]
    min_count: int
    basket_count: int

    def totals(self) -> pd.DataFrame:
        """Return a row for each level: how many candidates were joined, pruned, counted and kept.

        >>> baskets = Baskets.from_transactions([["a", "b"], ["a", "c"], ["a", "b"]])
        >>> trace(baskets, min_count=2).totals()
           level  joined  pruned  counted  kept
        0      1       3       0        3     2
        1      2       1       0        1     1
        """
        totals = (Counter(candidate.outcome for candidate in level) for level in self.levels)
        rows = [
            [level, n.total(), n[PRUNED], n[INFREQUENT] + n[KEPT], n[KEPT]]
            for level, n in enumerate(totals, 1)
        ]
        return pd.DataFrame(rows, columns=["level", "joined", "pruned", "counted", "kept"])

    def level(self, size: int) -> pd.DataFrame:
        """Return the candidates of one level as a frame with titles.

        Parameters
        ----------
        size : int
            The number of items. Past the last level, the frame is empty.

        Examples
        --------
        >>> baskets = Baskets.from_transactions([["a", "b"], ["a", "c"], ["a", "b"]])
        >>> trace(baskets, min_count=2).level(1)["outcome"].tolist()
        ['kept', 'kept', 'infrequent']
        """
        size = check_integer(size, "size")
        candidates = self.levels[size - 1] if size <= len(self.levels) else []

        def format_itemset(itemset: Itemset | None) -> str:
            return " + ".join(self.names[item] for item in itemset or ())

        table = pd.DataFrame(
            {
                "candidate": [format_itemset(candidate.itemset) for candidate in candidates],
                "outcome": [candidate.outcome for candidate in candidates],
                "count": pd.array([candidate.baskets for candidate in candidates], "Int64"),
                "pruned by": [format_itemset(candidate.pruned_by) for candidate in candidates],
            }
        )
        # Every subset of a pair is one of the two items that made it, so no pair is pruned.
        return table if size > 2 else table.drop(columns="pruned by")

    def to_frame(self) -> pd.DataFrame:
        """Return all candidates, with tuples of labels: level, itemset, outcome, count, pruned_by.

        `joined_from` holds the two itemsets of the level before that made it.

        >>> baskets = Baskets.from_transactions([["a", "b"], ["a", "c"], ["a", "b"]])
        >>> trace(baskets, min_count=2).to_frame()["joined_from"].iloc[-1]
        (('a',), ('b',))
        """

        def get_labels(itemset: Itemset | None) -> tuple[Any, ...] | None:
            return tuple(self.items[item] for item in itemset) if itemset else None

        rows = []
        for itemset, outcome, count, pruned_by in chain.from_iterable(self.levels):
            parents = get_labels(itemset[:-1]), get_labels(itemset[:-2] + itemset[-1:])
            joined_from = parents if len(itemset) > 1 else None
            rows.append(
                [
                    len(itemset),
                    get_labels(itemset),
                    outcome,
                    count,
                    get_labels(pruned_by),
                    joined_from,
                ]
            )
        columns = ["level", "itemset", "outcome", "count", "pruned_by", "joined_from"]
        return pd.DataFrame(rows, columns=columns).astype({"count": "Int64"})

    def table(self, n: int | None = 10) -> pd.DataFrame:
        """Return the `totals` of the first `n` levels."""
        return self.totals()[:n]

    def describe(self) -> str:
        """Summarise this run in one line."""
        totals = self.totals().sum()
        return (
            f"Apriori counted {format_count(int(totals['counted']), 'candidate')} and kept the "
            f"{int(totals['kept']):,} that are in at least {self.min_count:,} of "
            f"{format_count(self.basket_count, 'basket')}"
        )


def trace(
    baskets: Baskets,
    min_support: float | None = None,
    max_len: int | None = None,
    *,
    min_count: int | None = None,
    max_candidates: int = MAX_CANDIDATES,
) -> Trace:
    """Run Apriori step by step, with the thresholds of `apriori`, and keep every candidate.

    Parameters
    ----------
    baskets : Baskets
        Held in this process.
    min_support, max_len, min_count
        As in `apriori`.
    max_candidates : int
        With more candidates, `TooManyPatterns` is raised.

    Returns
    -------
    Trace

    Examples
    --------
    >>> baskets = Baskets.from_transactions([["a", "b"], ["a", "c"], ["a", "b"], ["a", "c"]])
    >>> trace(baskets, min_support=0.5).level(3).iloc[0].tolist()
    ['a + b + c', 'pruned', <NA>, 'b + c']
    """
    baskets = require_local(baskets, "trace")
    min_count = resolve_min_count("trace", baskets, min_support, min_count)
    max_len = None if max_len is None else check_integer(max_len, "max_len")
    limit = check_integer(max_candidates, "max_candidates")
    item_indices, items, names = _sort_items(baskets)
    inverted_index = baskets.packed.invert()

    @cache
    def get_bitset(item: int) -> int:
        mask = np.zeros(len(baskets), bool)
        mask[inverted_index.get_row(item_indices[item])] = True
        return int.from_bytes(np.packbits(mask).tobytes())

    def prune_or_count(itemset: Itemset) -> Candidate:
        for subset in combinations(itemset, len(itemset) - 1):
            if subset not in frequent:
                return Candidate(itemset, PRUNED, pruned_by=subset)
        return classify_candidate(itemset, reduce(and_, map(get_bitset, itemset)).bit_count())

    def classify_candidate(itemset: Itemset, count: int) -> Candidate:
        return Candidate(itemset, KEPT if count >= min_count else INFREQUENT, count)

    counts = baskets.counts[item_indices].tolist()
    levels = [[classify_candidate((item,), count) for item, count in enumerate(counts)]]
    while len(levels) != max_len:
        frequent = dict.fromkeys(c.itemset for c in levels[-1] if c.outcome == KEPT)
        # The join pairs the itemsets that differ only in their last item.
        groups = [list(group) for _, group in groupby(frequent, key=lambda itemset: itemset[:-1])]
        if not (join_count := sum(comb(len(group), 2) for group in groups)):
            break
        if sum(map(len, levels)) + join_count > limit:
            raise TooManyPatterns(
                f"A trace keeps every candidate, and these are more than {limit:,}. Raise ",
                *(Option("min_support"), " or set ", Option("max_len", len(levels)), "."),
            )
        joined = (a + b[-1:] for group in groups for a, b in combinations(group, 2))
        levels.append(list(map(prune_or_count, joined)))
    return Trace(items, names, levels, min_count, len(baskets))


def _sort_items(baskets: Baskets) -> tuple[np.ndarray, list[Any], list[str]]:
    """Return the indices, labels and names of the items in use, by name; numbers by value."""
    item_indices = np.flatnonzero(baskets.counts)
    labels = baskets.items[item_indices].tolist()
    names = baskets.names(labels)
    is_numeric = all(name.isdecimal() for name in names)
    order = sorted(range(len(names)), key=lambda i: (is_numeric * len(names[i]), names[i]))
    return item_indices[order], [labels[i] for i in order], [names[i] for i in order]
