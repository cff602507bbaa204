"""Choosing a support threshold for unfamiliar baskets."""

from contextlib import suppress

from movierec.core.apriori import apriori
from movierec.core.baskets.base import BasketSource
from movierec.core.errors import TooManyPatterns
from movierec.core.validation import check_integer

_PERCENTAGES = (90, 80, 70, 60, 50, 40, 30, 25, 20, 15, 12, 10, 8, 6, 5, 4, 3, 2, 1.5, 1)
_PERCENTAGES_BELOW_ONE = (0.7, 0.5, 0.3, 0.2, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01)
MIN_BASKETS = 5  # an itemset in fewer is mostly chance


def _list_round_supports(basket_count: int) -> list[float]:
    """List round supports, descending to `MIN_BASKETS` baskets, or a quarter of tiny data."""
    min_count = min(MIN_BASKETS, basket_count / 4)
    supports = [round(percent / 100, 6) for percent in _PERCENTAGES + _PERCENTAGES_BELOW_ONE]
    return [support for support in supports if support * basket_count >= min_count]


def choose_support(
    baskets: BasketSource,
    rules: int = 1000,
    min_confidence: float = 0.8,
    max_len: int | None = 3,
    *,
    max_patterns: int = 2_000_000,
) -> float:
    """Find the highest round support that yields enough rules with one item as consequent.

    Parameters
    ----------
    baskets : Baskets
    rules : int
        The minimum number of rules.
    min_confidence : float
        The minimum confidence of those rules.
    max_len : int or None
        The maximum number of items in a rule.
    max_patterns : int
        The maximum number of itemsets, and of rules, at any support that is tried.

    Returns
    -------
    float
        If no support yields `rules` rules, the lowest that means five baskets and stays within
        `max_patterns`; if none stays within it, 0.9.

    Examples
    --------
    >>> from movierec import Baskets
    >>> baskets = Baskets.from_transactions([["a", "b"]] * 3 + [["c"]] * 7)
    >>> choose_support(baskets, rules=2)
    0.3
    """
    min_rules, supports = check_integer(rules, "rules"), _list_round_supports(len(baskets))
    best = supports[0]
    with suppress(TooManyPatterns):
        for support in supports:
            itemsets = apriori(baskets, support, max_len, max_patterns=max_patterns)
            rule_count = itemsets.count_rules(min_confidence, max_consequents=1)
            best = support if rule_count <= max_patterns else best
            if rule_count >= min_rules or rule_count > max_patterns:
                break
    return best
