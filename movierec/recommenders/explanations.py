"""The columns `because` and `significant`.

An explanation names the user's movies that contribute most to a score. It quotes a rule's figures
only if the rule is significant after correcting for its selection from all of the user's rules.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce

import numpy as np
from scipy.special import gammainc

from movierec.recommenders import ranking
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Model

MAX_NAMED = 2  # rules per explanation, so that it fits in a table cell
MAX_LEFT_OUT = 200  # likes that `compute_leave_one_out` rescores, which bounds its time
ALPHA = 0.05  # the probability that a list quotes any figure on data without associations


class SignificantText(str):
    """An explanation that quotes a significant rule. It sets the column `significant`."""


def join_explanations(texts: Iterable[str], separator: str = "; ", prefix: str = "") -> str:
    """Join the non-empty `texts`. The result is a `SignificantText` if any of them is."""
    texts = [text for text in texts if text]
    is_significant = any(isinstance(text, SignificantText) for text in texts)
    return (SignificantText if is_significant else str)(prefix + separator.join(texts))


def get_like_verb(model: Model) -> str:
    """Return the verb for the training entries that count as likes."""
    if not model.has_stars:
        return "watched"
    return "rated" if model.min_rating is None and not model.relative else "liked"


def describe_popularity(model: Model, movies: np.ndarray) -> list[str]:
    """State how many users liked each of `movies`."""
    verb, total = get_like_verb(model), model.user_count
    return [f"{verb} by {count:,} of {total:,} users" for count in model.like_counts[movies]]


def explain_fallback(model: Model, user: Histories, movies: np.ndarray) -> list[str]:
    """Explain `movies` that come from `score_fallback`."""
    cause = f"too few users {'like' if model.has_stars else 'watched'} your movies"
    if not user.liked.any():
        cause = "you have no likes yet" if model.has_stars else "you have no viewings yet"
    elif model.uses_content:
        cause = "this model knows nothing of your movies"
    elif model.can_serve(user)[0]:
        cause = "no rule from your movies applies"
    return [f"popular, as {cause}: {text}" for text in describe_popularity(model, movies)]


def select_largest(values: np.ndarray, count: int = MAX_NAMED) -> np.ndarray:
    """Return the indices of the `count` largest positive `values`, in descending order."""
    order = np.argsort(-values, kind="stable")[:count]
    return order[values[order] > 0]


def compute_p_values(
    counts: np.ndarray | int, left: np.ndarray, right: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Test whether rules' `counts` exceed their expectation within strata of users.

    `left`, `right` and `totals` count the users with the antecedent, with the consequent, and in
    all; their last axis is the stratum. The mean and variance are Cochran-Mantel-Haenszel's. The
    tail is a Poisson's with that variance, since a normal tail is far too thin for small counts.

    >>> compute_p_values(np.array([10, 30]), *np.array([[50], [40], [200]])).round(2)
    array([0.55, 0.  ])
    """
    totals = np.maximum(totals, 1.0)
    expected = left / totals * right
    variance = expected * (1 - left / totals) * (totals - right) / np.maximum(totals - 1, 1)
    variance = variance.sum(axis=-1) + 1e-9
    return gammainc(variance + np.maximum(counts - expected.sum(axis=-1), 0), variance)


def describe_entries(model: Model, user: Histories, entries: np.ndarray) -> str:
    """Name some of one user's `entries`, as in "you liked Alien (1979) and Heat (1995)"."""
    is_unrated, liked = np.isnan(user.stars[entries]), user.liked[entries]
    verbs = np.select(
        [
            np.array(not model.has_stars),
            is_unrated & (~liked | user.only_watched),
            is_unrated,
            liked,
        ],
        ["watched", "watched", "liked", get_like_verb(model)],
        "rated",
    )
    titles = model.movie_index.get_titles(user.movies[entries])
    if len(set(verbs)) > 1:
        return "you " + " and ".join(map("{} {}".format, verbs, titles, strict=True))
    return f"you {verbs[0]} {' and '.join(titles)}"


def describe_contributors(model: Model, user: Histories, contributions: np.ndarray) -> list[str]:
    """Name, for each column of `contributions`, the user's movies that contribute most."""
    return [
        "; ".join(describe_entries(model, user, entry) for entry in select_largest(column)[:, None])
        or "your movies as a whole"
        for column in contributions.T
    ]


def format_rule(
    model: Model,
    user: Histories,
    entries: np.ndarray,
    p_value: float,
    count: int,
    antecedent_count: int,
    base_rate: float,
) -> str:
    """Name the user's `entries`, and append their rule's figures if it is significant.

    The threshold is Bonferroni's, for a rule that was selected among all that fit the user.
    """
    text = describe_entries(model, user, entries)
    rule_count = math.comb(len(user.movies), len(entries)) * int(
        np.count_nonzero(model.like_counts)
    )
    if p_value > ALPHA / max(1, rule_count):
        return text
    confidence = count / antecedent_count
    figures = f"count {count:,}, confidence {confidence:.0%}, lift {confidence / base_rate:.1f}"
    return SignificantText(f"{text} ({figures})")


def describe_rule(model: Model, user: Histories, movie: int, entries: np.ndarray) -> str:
    """Test the rule from the user's `entries` to `movie` on the training ratings, and format it."""
    train, liked = model.train, user.liked[entries[0]]
    raters = (train.get_raters(antecedent, liked)[0] for antecedent in user.movies[entries])
    with_antecedent = reduce(partial(np.intersect1d, assume_unique=True), raters)
    with_consequent, _ = train.get_raters(movie, liked=True)
    count = int(np.isin(with_antecedent, with_consequent, kind="table").sum())
    # Users with many likes make every pair look associated, so the test is stratified by size.
    totals = np.bincount(train.size_strata)
    left, right = (
        np.bincount(train.size_strata[users], minlength=len(totals))
        for users in (with_antecedent, with_consequent)
    )
    p_value = compute_p_values(count, left, right, totals).item()
    base_rate = len(with_consequent) / (train.n_baskets if liked else len(train))
    return format_rule(model, user, entries, p_value, count, len(with_antecedent), base_rate)


def describe_rules(
    model: Model, user: Histories, movie: int, antecedents: Sequence[np.ndarray] | np.ndarray
) -> str:
    """Join `describe_rule` for each of `antecedents`, which are arrays of the user's entries."""
    texts = (describe_rule(model, user, movie, entries) for entries in antecedents)
    return join_explanations(texts) or "your movies as a whole"


def explain_pair_rules(
    model: Model, user: Histories, movies: np.ndarray, contributions: np.ndarray
) -> list[str]:
    """Describe, for each of `movies`, the rules from the entries with the largest contributions."""
    contributions = contributions * ~user.is_disliked(model.train.scale_midpoint)[:, None]
    return [
        describe_rules(model, user, movie, select_largest(column)[:, None])
        for movie, column in zip(movies, contributions.T, strict=True)
    ]


def compute_leave_one_out(model: Model, user: Histories, movies: np.ndarray) -> np.ndarray:
    """Return entries by `movies`: the fall in score without each of the highest-rated likes."""
    contributions = np.zeros((len(user.movies), len(movies)))
    likes = np.flatnonzero(user.liked)
    if len(likes) == 1:
        contributions[likes] = 1
        return contributions
    likes = likes[np.argsort(-np.nan_to_num(user.stars[likes], nan=np.inf), kind="stable")]
    likes, user = likes[:MAX_LEFT_OUT], user.with_candidates(movies)

    def score_movies(users: Histories) -> np.ndarray:
        scores = ranking.compute_scores(model, users)[:, movies].astype(float)
        return np.nan_to_num(scores, posinf=0, neginf=0)

    full_scores = score_movies(user.filter_entries(np.ones(len(user.movies), bool)))
    for block in ranking.split_blocks(len(likes), user.n_movies):
        mask = np.arange(len(user.movies)) != likes[block, None]
        copies = user.take(np.zeros(len(block))).filter_entries(mask.ravel())
        contributions[likes[block]] = full_scores - score_movies(copies)
    return contributions
