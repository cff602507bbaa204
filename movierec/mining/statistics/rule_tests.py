"""`Rules.significant`: the choice of a test, and its correction for multiple testing."""

from collections import Counter
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np

from movierec.core.errors import InputError, Option
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.rule_generation import count_splits
from movierec.core.rules import Rules
from movierec.core.validation import check_choice, check_number
from movierec.mining.statistics.null_models import compute_time_adjusted_test, get_time_fit
from movierec.mining.statistics.significance import compute_fisher_test, compute_size_adjusted_test

TESTS = {
    "time": compute_time_adjusted_test,
    "size": compute_size_adjusted_test,
    "fisher": compute_fisher_test,
}
RECORDED_PREFIXES = {"time": "time.", "size": ""}  # of a test's columns in `Rules.recorded`


CORRECTIONS = ("fdr", "holm")  # Benjamini and Hochberg's step-up, and Holm's step-down
_MAX_HYPOTHESES = 10**300  # still converts to a float


def select_significant[R: Rules](rules: R, alpha: float, test: str | None, correction: str) -> R:
    """Implement `Rules.significant`, which documents the parameters."""
    check_choice(correction, "correction", CORRECTIONS)
    alpha, test = check_alpha(alpha), choose_default_test(rules) if test is None else test
    if test in list(TESTS) or "reverse_count" not in rules.extras:
        rules.require_unordered(f"The test {test!r}")
    check_choice(test, "test", ["order"] if rules.order else TESTS)
    columns = run_test(rules, test)
    columns["p_corrected"] = correct_by_length(
        columns["p_value"], rules.lengths, rules.hypotheses, correction
    )
    tested = replace(rules, extras=rules.extras | columns, assigned=rules.assigned - set(columns))
    return tested.take(columns["p_corrected"] <= alpha)


def choose_default_test(rules: Rules) -> str:
    """Return the test that allows for the most that is known about the baskets of `rules`."""
    if rules.order:
        return "order"
    return "time" if "time.p_value" in rules.recorded or get_time_fit(rules.baskets) else "size"


def run_test(rules: Rules, test: str) -> dict[str, Array]:
    """Return `p_value` and, for an adjusted test, `adjusted_lift`."""
    if test == "order":
        return {"p_value": _compute_sign_test(rules)}
    if (prefix := RECORDED_PREFIXES.get(test)) is not None and prefix + "p_value" in rules.recorded:
        return {name: rules.recorded[prefix + name] for name in ("adjusted_lift", "p_value")}
    return TESTS[test](rules.tree, rules.antecedents, rules.consequents, rules.counts)


def _compute_sign_test(rules: Rules) -> Array:
    """Test whether both orders are equally likely, among contemporaries if they were counted."""
    from scipy.special import bdtrc

    counts = rules.extras.get("contemporary_count", rules.counts)
    reverse_counts = rules.extras.get("contemporary_reverse_count", rules.extras["reverse_count"])
    return bdtrc(counts - 1, counts + reverse_counts, 0.5)


def adjust_p_values(p_values: Array, hypothesis_count: int, correction: str) -> Array:
    """Apply one of `CORRECTIONS`. Hypotheses beyond `p_values` have a p-value of 1."""
    order, ranks = np.argsort(p_values, kind="stable"), np.arange(len(p_values))
    total = float(min(max(hypothesis_count, len(order)), _MAX_HYPOTHESES))
    adjusted = np.empty(len(order))
    if correction == "holm":
        adjusted[order] = np.maximum.accumulate(p_values[order] * (total - ranks))
    else:
        adjusted[order[::-1]] = np.minimum.accumulate((p_values[order] * total / (ranks + 1))[::-1])
    return np.minimum(1, adjusted)


def correct_by_length(
    p_values: Array, lengths: Array, hypotheses: dict[int, int], correction: str
) -> Array:
    """Adjust `p_values`, giving each rule length an equal part of the error rate.

    In a single family, the many long rules would leave the short ones no power.
    """
    family_count = max(1, sum(count > 0 for count in hypotheses.values()))
    adjusted = np.empty(len(p_values))
    for length in np.unique(lengths).tolist():
        rows = lengths == length
        adjusted[rows] = adjust_p_values(p_values[rows], hypotheses[length], correction)
    return np.minimum(1, family_count * adjusted)


def check_alpha(alpha: Any) -> float:
    """Return `alpha` as a float in (0, 1], or raise `InputError`."""
    if not 0 < (rate := check_number(alpha, "alpha")) <= 1:
        raise InputError(
            Option("alpha"), f" must be above 0 and at most 1, such as 0.05, got {rate:g}."
        )
    return rate


def count_possible_rules(
    tree: ItemTree, min_count: int, max_len: int | None, max_consequents: int | None
) -> dict[int, int]:
    """Count the rules between any two frequent itemsets of `tree`, by length.

    Where both sides have several items, overlapping sides count too, which is conservative.
    """
    frequent = np.diff(tree.level_offsets).tolist()
    if not tree.complete:  # any set of frequent items may be frequent
        item_count = len(tree.baskets.rank_items(min_count))
        frequent = [min(comb(item_count, k), _MAX_HYPOTHESES) for k in range(len(frequent))]
    hypotheses: Counter[int] = Counter()
    for left in range(1, tree.max_length + 1):
        for right in range(1, min(tree.max_length, max_consequents or tree.max_length) + 1):
            shorter, longer = sorted([left, right])
            other_sides = frequent[1] - longer if shorter == 1 else frequent[shorter]
            if max_len is None or left + right <= max_len:
                hypotheses[left + right] += frequent[longer] * other_sides
    return dict(hypotheses)


def count_rules_among(item_count: int, length: int, max_consequents: int | None) -> int:
    """Count all the rules of `length` items out of `item_count`."""
    return comb(item_count, length) * count_splits(length, max_consequents)
