"""Validation of thresholds, and their conversion to exact bounds."""

import math
from typing import Any

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_integer, check_number

DEFAULT_MAX_PATTERNS = 20_000_000  # about 320 MB as a tree, and a few GB as a frame
MAX_PATTERNS_LIMIT = 2_000_000_000  # itemsets are numbered with 32 bits

# This is far above a float's rounding error, and far below the difference of two ratios of counts.
TOLERANCE = 1e-12


def relax_threshold(threshold: float) -> float:
    """Lower `threshold` slightly, so that a ratio that equals it passes despite rounding."""
    return threshold - abs(threshold) * TOLERANCE if math.isfinite(threshold) else threshold


def _format_percent_hint(value: float) -> str:
    return f" For {value:g}%, write {value / 100:g}." if 1 < value <= 100 else ""


def support_to_count(min_support: Any, basket_count: int) -> int:
    """Return the minimum count that reaches `min_support` of `basket_count`.

    >>> support_to_count(0.1 + 0.2, 10), support_to_count(5 / 6, 6)
    (3, 5)
    """
    support = check_number(min_support, "min_support")
    if not 0 < relax_threshold(support) <= 1:
        hint: list[object] = [_format_percent_hint(support)]
        if support > 1 and support.is_integer():
            hint += [f" For {support:,.0f} baskets, write ", Option("min_count", int(support)), "."]
        raise InputError(
            Option("min_support"), f" must be above 0 and at most 1, got {support:g}.", *hint
        )
    return max(1, math.ceil(relax_threshold(support) * basket_count))


def resolve_min_confidence(min_confidence: Any) -> float:
    """Return the bound that a rule's count, divided by its antecedent's, must reach."""
    confidence = check_number(min_confidence, "min_confidence")
    if not 0 <= relax_threshold(confidence) <= 1:
        raise InputError(
            Option("min_confidence"),
            f" must be from 0 to 1, got {confidence:g}.{_format_percent_hint(confidence)}",
        )
    return relax_threshold(confidence)


def check_max_patterns(max_patterns: Any) -> int:
    """Return `max_patterns` as an integer within the supported range."""
    limit = check_integer(max_patterns, "max_patterns")
    if limit > MAX_PATTERNS_LIMIT:
        raise InputError(
            Option("max_patterns"), f" can be at most {MAX_PATTERNS_LIMIT:,}, got {limit:,}."
        )
    return limit
