"""Query the rules of one movie under the panel's settings."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from movierec.core.apriori import apriori
from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.rules import Rules
from movierec.core.thresholds import support_to_count
from movierec.data.dataset import Dataset
from movierec.data.likes import STARS
from movierec.mining import paper_settings as paper
from movierec.mining.partners import also_liked

SIGNIFICANT, PAPER = "significant", "paper"
ROW_COUNT = 10  # rules in the table and the network
MAX_PATTERNS = 100_000  # bounds the time of an update
MAX_LIKE_THRESHOLDS = 10  # entries of the dropdown
_EXPLOSION_HINT = "Raise the support, or switch to the significant rules."


# The support and the confidence of each method.
DEFAULT_THRESHOLDS: dict[str, tuple[float, float]] = {
    SIGNIFICANT: (0, 0),
    PAPER: (paper.SUPPORT, paper.CONFIDENCE),
}


class Movie(NamedTuple):
    id: Any
    title: str


class Rule(NamedTuple):
    left: Movie
    right: Movie
    users: int
    support: float
    confidence: float
    lift: float


@dataclass(frozen=True)
class QueryResult:
    """The displayed rules of a movie, and a message that `warning` marks as a problem."""

    message: str
    warning: bool = False
    selection: Rules | None = None

    @property
    def rules(self) -> list[Rule]:
        """The rows of `selection`."""
        if not self.selection:
            return []
        frame, titles = self.selection.to_frame(), self.selection.to_frame(titles=True)
        lefts, rights = (
            map(Movie, frame[side].str[0].tolist(), titles[side].str[0], strict=True)
            for side in ("antecedents", "consequents")
        )
        measures = (frame[name].tolist() for name in ("count", "support", "confidence", "lift"))
        return list(map(Rule, lefts, rights, *measures, strict=True))


def list_like_thresholds(data: Dataset, selected: float | None) -> list[float | None]:
    """List the values of `min_rating` to offer. None, for any rating, replaces the lowest."""
    levels = np.sort(data.ratings["rating"].dropna().unique())[1:]
    if len(levels) and levels[-1] > STARS:
        levels = levels[levels > STARS]  # from_ratings rejects lower ones on such a scale
    if len(levels) > MAX_LIKE_THRESHOLDS:
        levels = levels[np.linspace(0, len(levels) - 1, MAX_LIKE_THRESHOLDS).astype(int)]
    thresholds = {float(str(level)) for level in levels}  # by its text, a float32 3.7 is 3.7
    return [None, *sorted(thresholds if selected is None else thresholds | {selected})]


def find_partners(
    baskets: Baskets, movie_id: Any, support: float, confidence: float
) -> QueryResult:
    """Return the movie's significant partners, or the threshold that excludes them."""

    def find(support: float, confidence: float) -> Rules:
        return also_liked(
            baskets, movie_id, ROW_COUNT, min_support=support, min_confidence=confidence
        )

    if rules := find(support, confidence):
        return QueryResult("They like these more often than chance explains.", selection=rules)
    for name, relaxed in (
        ("the support", (0, confidence)),
        ("the confidence", (support, 0)),
        ("both", (0, 0)),
    ):
        if find(*relaxed):
            return QueryResult(f"No significant partner passes the sliders. Lower {name}.", True)
    return QueryResult("The evidence is too thin: no partner is significant.", True)


def mine_cohort(baskets: Baskets, movie_id: Any, support: float, confidence: float) -> QueryResult:
    """Return the paper's rules: pair rules among the movie's fans."""
    cohort = baskets.containing(movie_id)
    min_count = support_to_count(support, len(cohort)) if support else 1
    explosion = f"Explosion: {format_count(min_count, 'fan')} can make a rule"
    try:
        pairs = apriori(
            cohort, max_len=paper.MAX_LEN, min_count=min_count, max_patterns=MAX_PATTERNS
        )
    except TooManyPatterns:
        return QueryResult(
            f"{explosion}, and mining stopped at {MAX_PATTERNS:,} itemsets. " + _EXPLOSION_HINT,
            True,
        )
    rules = pairs.rules(confidence, order_by="count")
    if not rules:
        # Any other like of a fan gives a rule of confidence 1, so only the support matters.
        hint = "Lower the support." if cohort.sizes.max() > 1 else "They like no other movie."
        return QueryResult(f"They give no rule. {hint}", True)
    summary = format_count(len(rules), "rule")
    if len(rules) > ROW_COUNT:
        summary += f"; here are the {ROW_COUNT} nearest to the sliders"
    if len(rules) > paper.RULE_LIMIT:
        message = f"{explosion}, and they give {summary}. {_EXPLOSION_HINT}"
        return QueryResult(message, True, _select_marginal(rules))
    return QueryResult(f"They give {summary}.", selection=_select_marginal(rules))


def _select_marginal(rules: Rules) -> Rules:
    """Select the rules of lowest support and of lowest confidence: a slider changes these first."""
    orders = [np.argsort(rules.measure(name), kind="stable") for name in ("count", "confidence")]
    indices = dict.fromkeys(np.column_stack(orders)[:ROW_COUNT].ravel().tolist())
    return rules.take(sorted(list(indices)[:ROW_COUNT]))
