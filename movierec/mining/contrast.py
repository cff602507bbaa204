"""The rules that are stronger in one group of baskets than in another.

Each `compare_` function returns, for every rule, an effect that is positive if the rule is stronger
in the first group, and a two-sided p-value.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtr

from movierec.core.apriori import apriori
from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.checks import require_baskets
from movierec.core.errors import InputError, Option
from movierec.core.jit import Array
from movierec.core.results.item_lists import format_itemsets
from movierec.core.rules import Rules
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS
from movierec.core.validation import check_choice
from movierec.mining.recount import extract_sets
from movierec.mining.remeasuring import extend_vocabulary
from movierec.mining.statistics.rule_tests import CORRECTIONS, check_alpha, correct_by_length
from movierec.mining.statistics.significance import (
    StratumCounter,
    compute_p_values,
    iter_rule_blocks,
    sum_by_size_bin,
)

_BLOCK_RULES = 2**15  # bounds the tables of counts by stratum
_MEASURES = ("confidence", "lift", "support", "count")
_SCREEN_FACTOR = 4  # a rule whose approximate p-value is this many times alpha gets no exact test


def contrast(
    baskets_a: BasketSource,
    baskets_b: BasketSource,
    min_support: float = 0.05,
    min_confidence: float = 0,
    max_len: int | None = 3,
    *,
    names: Sequence[str] = ("a", "b"),
    by: str = "confidence",
    alpha: float = 0.05,
    test: str = "size",
    correction: str = "fdr",
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> pd.DataFrame:
    """Find the rules with one consequent that differ significantly between two groups.

    Parameters
    ----------
    baskets_a, baskets_b : Baskets
        Local or on a cluster.
    min_support, min_confidence : float
        A rule is compared if it reaches both in either group.
    max_len : int or None
        The maximum number of items in a rule.
    names : pair of str
        The groups' names in the result.
    by : {"confidence", "odds_ratio"}
        The measure to compare. The odds ratio ignores how popular each side is in a group.
    alpha : float
        The highest `p_corrected`. 1 keeps every rule.
    test : {"size", "fisher"}
        "size" reports no difference that basket size explains; "fisher" ignores size.
    correction : {"fdr", "holm"}
        Covers every rule that either search could have found.
    max_patterns : int
        The limit on each group's itemsets and rules, as in `apriori`.

    Returns
    -------
    DataFrame
        A row for each rule, the most significant first.

    Examples
    --------
    >>> from movierec import Baskets
    >>> tea = Baskets.from_transactions([["bread", "jam"]] * 40 + [["bread", "ham"]] * 10)
    >>> lunch = Baskets.from_transactions([["bread", "jam"]] * 10 + [["bread", "ham"]] * 40)
    >>> table = contrast(tea, lunch, names=("tea", "lunch")).sort_values("rule")
    >>> table[["rule", "stronger_in", "confidence_tea", "confidence_lunch"]].to_numpy().tolist()
    [['bread → ham', 'lunch', 0.2, 0.8], ['bread → jam', 'tea', 0.8, 0.2]]
    """
    alpha = check_alpha(alpha)
    check_choice(by, "by", DIFFERENCES)
    check_choice(test, "test", ("size", "fisher"))
    check_choice(correction, "correction", CORRECTIONS)
    if not isinstance(names, list | tuple) or not len(names) == len(set(map(str, names))) == 2:
        raise InputError(Option("names"), f" must be two different names, got {names!r:.60}.")
    mined = []
    for name, baskets in zip(names, (baskets_a, baskets_b), strict=True):
        if not require_baskets(baskets, "contrast").counts.any():
            raise InputError(f"The group {name!r} has no basket that contains an item.")
        itemsets = apriori(baskets, min_support, max_len, max_patterns=max_patterns)
        mined.append(itemsets.rules(min_confidence, 1, order_by=None, max_patterns=max_patterns))

    rules_a = mined[0] | mined[1].measured_on(extend_vocabulary(baskets_a, mined[1].tree))
    groups = rules_a, rules_a.measured_on(extend_vocabulary(baskets_b, rules_a.tree))
    differences, p_values = _test_rules(groups, by, test == "size", alpha)
    corrected = correct_by_length(p_values, rules_a.lengths, rules_a.hypotheses, correction)
    rows = np.flatnonzero(corrected <= alpha)
    rows = rows[np.lexsort([-np.abs(differences[rows]), p_values[rows], corrected[rows]])]

    selected = {name: rules.take(rows) for name, rules in zip(names, groups, strict=True)}
    rules = selected[names[0]]
    return pd.DataFrame(
        {
            "rule": format_itemsets(rules.tree, rules.antecedents)
            + " → "
            + format_itemsets(rules.tree, rules.consequents),
            "stronger_in": np.where(differences[rows] > 0, str(names[0]), str(names[1])),
            "difference": differences[rows],
            **{f"{key}_{name}": selected[name][key] for key in _MEASURES for name in names},
            "p_value": p_values[rows],
            "p_corrected": corrected[rows],
            "antecedents": rules["antecedents"],
            "consequents": rules["consequents"],
        }
    )


def _test_rules(groups: Sequence[Rules], by: str, adjust_for_size: bool, alpha: float) -> Array:
    """Return the differences and the p-values of the same rules, measured on two groups.

    Baskets may be smaller in one group because its users are lighter raters, which strata of size
    allow for, or because fewer of everyone's items were recorded, which `compare_rates` allows
    for. A difference must pass both tests in the same direction.
    """
    bins = np.flatnonzero(sum(rules.baskets.partitions.sum(sum_by_size_bin) for rules in groups))
    first_bins = bins if adjust_for_size else bins[:1]
    counters = [_RuleCounter(rules, first_bins, by) for rules in groups]
    results = np.empty((2, len(groups[0])))
    for rows, _, _ in iter_rule_blocks(groups[0].antecedents, groups[0].consequents, _BLOCK_RULES):
        (a, totals_a), (b, totals_b) = (counter.count(rows) for counter in counters)
        differences, p_values = DIFFERENCES[by](a, b, alpha)
        if adjust_for_size:
            excess, rate_p_values = compare_rates(*np.stack([totals_a, totals_b], axis=1))
            p_values = np.where(excess * differences > 0, np.maximum(p_values, rate_p_values), 1)
        results[:, rows] = differences, p_values
    return results


class _RuleCounter:
    """Counts rules in each stratum of one group."""

    def __init__(self, rules: Rules, first_bins: Array, by: str) -> None:
        self.rules, self.by = rules, by
        self.counter = StratumCounter(rules.baskets, rules.tree.item_order, first_bins)
        entries = rules.baskets.partitions.sum(partial(sum_by_size_bin, exponent=1))
        self.mean_sizes = np.add.reduceat(entries, first_bins) / np.maximum(self.counter.sizes, 1)

    def count(self, rows: Array) -> tuple[StratumCounts, Array]:
        """Return the counts of the rules `rows`, and this group's arguments of `compare_rates`.

        The exposure is the number of other items in the baskets that contain the antecedent. For
        the odds ratio, it is multiplied by the consequent's fraction of all items.
        """
        tree, nodes = self.rules.tree, self.rules.antecedents[rows]
        sides = extract_sets(tree, nodes), extract_sets(tree, self.rules.consequents[rows])
        both, left, right = map(self.counter.count, (np.hstack(sides), *sides))
        exposures = np.vecdot(left, (self.mean_sizes - tree.lengths[nodes][:, None]).clip(0))
        if self.by == "odds_ratio":
            exposures *= right.sum(axis=1) / tree.baskets.counts.sum()
        totals = np.array([both.sum(axis=1), left.sum(axis=1), exposures])
        return StratumCounts(both, left, right, self.counter.sizes), totals


class StratumCounts(NamedTuple):
    """One group's baskets that contain each rule, or a side of it; a column for each stratum."""

    both: Array
    left: Array
    right: Array
    baskets: Array  # one row, for all rules


def compare_confidence(a: StratumCounts, b: StratumCounts, alpha: float) -> tuple[Array, Array]:
    """Return the Mantel-Haenszel difference in confidence, and the exact test over the strata.

    Under the null hypothesis, among a stratum's baskets with the antecedent, the number that
    belong to one group and contain the consequent is hypergeometric.
    """
    left, both = a.left + b.left, a.both + b.both
    fraction = a.left / np.maximum(left, 1)
    excess = (a.both - both * fraction).sum(axis=1)
    variance = np.vecdot(fraction * (1 - fraction) * both, (left - both) / np.maximum(left - 1, 1))
    with np.errstate(invalid="ignore", divide="ignore"):  # possibly no stratum has both groups
        difference = excess / (fraction * b.left).sum(axis=1)
        approximate = 2 * ndtr(-np.abs(excess) / np.sqrt(variance))
    rows = np.flatnonzero((variance > 0) & (approximate <= _SCREEN_FACTOR * alpha))
    is_first = excess[rows, None] > 0  # the stronger group's count is tested
    counts = np.where(is_first, a.both[rows], b.both[rows]).sum(axis=1)
    table = np.vstack([np.where(is_first, a.left[rows], b.left[rows]), both[rows]], dtype=np.int32)
    sides, p_values = np.arange(len(table)).reshape(2, -1), np.ones(len(left))
    tails = compute_p_values(counts, sides[0], sides[1], table, np.maximum(left[rows], 1))
    p_values[rows] = np.minimum(1, 2 * tails)
    return difference, p_values


def compare_odds_ratios(a: StratumCounts, b: StratumCounts, alpha: float) -> tuple[Array, Array]:
    """Return the difference between the groups' log odds ratios, and Wald's test of it.

    Items crowd each other out of small baskets, so a stratum has the same weight in both groups.
    """
    common = np.minimum(a.baskets, b.baskets)
    (first, first_variance), (second, second_variance) = (
        estimate_log_odds_ratio(group, common / np.maximum(group.baskets, 1)) for group in (a, b)
    )
    z = np.abs(first - second) / np.sqrt(first_variance + second_variance)
    return first - second, np.nan_to_num(2 * ndtr(-z), nan=1)


def estimate_log_odds_ratio(
    counts: StratumCounts, weights: Array | float = 1
) -> tuple[Array, Array]:
    """Return Mantel and Haenszel's estimate, and its variance by Robins, Breslow and Greenland.

    Where it would be infinite, one more stratum has half a basket in each of its four cells.
    It is NaN where no stratum has baskets both with and without each side.
    """
    total = np.maximum(counts.baskets, 1)
    both, left, right = counts.both / total, counts.left / total, counts.right / total
    neither = (counts.baskets - counts.left - counts.right + counts.both) / total
    concordant = both * neither * total * weights
    discordant = (left - both) * (right - both) * total * weights
    top, bottom = concordant.sum(axis=1, keepdims=True), discordant.sum(axis=1, keepdims=True)
    added = np.where(top + bottom == 0, np.nan, ((top == 0) | (bottom == 0)) / 8)
    top, bottom = top + added, bottom + added

    def sum_variance(concordant: Array, discordant: Array, diagonal: Array | float) -> Array:
        terms = concordant / top + discordant / bottom
        return (terms * (diagonal / top + (1 - diagonal) / bottom)).sum(axis=1) / 2

    variance = sum_variance(concordant * weights, discordant * weights, both + neither)
    return np.log(top / bottom)[:, 0], variance + sum_variance(added, added, 0.5)


def compare_rates(both: Array, left: Array, exposures: Array) -> tuple[Array, Array]:
    """Test whether `both / exposures` differs between two groups, which are the arrays' rows.

    Given their sum, the counts are binomial. Each is out of only `left` baskets, so they are
    rescaled by the resulting underdispersion. The effect is the first group's excess count.
    """
    total = both.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):  # a group may lack a side of the rule
        fractions = exposures / exposures.sum(axis=0)
        excess = both[0] - total * fractions[0]
        unsaturated = np.clip(1 - total * fractions / left, 1 / left, 1)
        scaled = both / (fractions[::-1] * unsaturated).sum(axis=0)
    tails = betainc(scaled, scaled[::-1] + 1, fractions)
    return excess, np.nan_to_num(np.minimum(1, 2 * tails.min(axis=0)), nan=1)


DIFFERENCES = {"confidence": compare_confidence, "odds_ratio": compare_odds_ratios}
