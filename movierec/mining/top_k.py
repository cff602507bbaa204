"""The most frequent itemsets, with no support threshold."""

from itertools import count

import numpy as np

from movierec.core.apriori import apriori
from movierec.core.baskets.base import BasketSource
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.itemsets import Itemsets
from movierec.core.results.filters import find_trivial_rows
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS
from movierec.core.validation import check_integer

_THRESHOLD_FACTOR = 0.85  # the number of itemsets grows steeply as the threshold falls


def top_itemsets(
    baskets: BasketSource,
    k: int = 10,
    min_len: int = 1,
    max_len: int | None = None,
    *,
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> Itemsets:
    """Find the most frequent itemsets. Ties go to the shorter one.

    The threshold is searched length by length, so a cohort that explodes at every support still
    gets a result. The result's `max_len` says where mining stopped. No itemset contains an item
    together with its own category.

    Parameters
    ----------
    baskets : Baskets
        Local or on a cluster.
    k : int
        The number of itemsets.
    min_len, max_len : int
        The range of their lengths. By default there is no maximum.
    max_patterns : int
        The limit on the itemsets of any one search.

    Examples
    --------
    >>> from movierec import Baskets
    >>> baskets = Baskets.from_transactions([["milk", "bread"], ["milk"], ["tea"]])
    >>> top_itemsets(baskets, k=1, min_len=2).to_frame()["itemsets"].tolist()
    [('bread', 'milk')]
    """
    k, min_len = check_integer(k, "k"), check_integer(min_len, "min_len")
    max_len = None if max_len is None else check_integer(max_len, "max_len", min_len)
    highest, lowest = int(apriori(baskets, min_count=1, max_len=1)["count"].max(initial=1)), 1

    def mine_top(length: int, floor: int) -> Itemsets:
        """Lower the threshold until it gives `k` itemsets or reaches `floor`."""
        min_count = highest
        while True:
            mined = apriori(baskets, None, length, min_count=min_count, max_patterns=max_patterns)
            if baskets.vocabulary.implied_by:
                mined = mined.take(~find_trivial_rows(mined.tree, [mined.nodes]))
            top = mined.filter(min_len=min_len).sort("count").head(k)
            if len(top) == k or min_count <= floor:
                return top
            min_count = max(floor, int(_THRESHOLD_FACTOR * min_count))

    for length in count(min_len):
        try:
            top = mine_top(length, lowest)
        except TooManyPatterns as error:
            raise TooManyPatterns(
                f"Finding these itemsets takes more than {max_patterns:,} others. Lower ",
                *(Option("k"), " or ", Option("min_len"), ", or raise ", Option("max_patterns")),
                " if you have the memory.",
            ) from error
        last_count = int(top["count"][-1]) if len(top) == k else 0
        lowest = max(1, last_count)
        # A longer itemset can enter only if its subsets are more frequent than the last of the k.
        if length == max_len or not np.any((top.lengths == length) & (top["count"] > last_count)):
            break
    return top
