"""What NextRules learns from timestamps: trends, order weights and the features' coefficients."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy import uintp
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax

from movierec.core.jit import Array, kernel
from movierec.core.parallel import map_in_threads
from movierec.recommenders.histories import Histories

SESSION_GAP_DAYS = 0.25  # a longer pause ends a session, as in the manual's gap="6h"
PERIOD_COUNT = 128  # each holds an equal fraction of the weight; bounds the tables' memory
# As fractions of all periods: from a premiere's first weeks to the all-time count.
HALF_LIVES = 1 / 256, 1 / 64, 1 / 16, 1 / 4, np.inf
# A rating's weight falls with the size of its session, since a long one records old viewings.
# These three were selected on validation data.
SESSION_EXPONENT, SESSION_OFFSET, NON_LIKE_WEIGHT = 0.75, 5, 0.3

# Half-lives in ratings, of an earlier rating as an input and of a later one as a target. These
# and REVERSE_WEIGHT were selected on validation data.
INPUT_HALF_LIFE, TARGET_HALF_LIFE = 6, 12
REVERSE_WEIGHT = 0.2  # of "B, and then A" as evidence for "A, and then B"
MAX_HALF_LIVES = 5  # a more distant pair has under 4% of the weight, and is not counted
ENTRIES_PER_TASK = 500_000  # balances the threads' load with little overhead

# The prior mean of each coefficient for now="end" and for now="user", fitted on validation data.
PRIOR_COEFFICIENTS = {
    "taste": (0.6, 0.5),
    "order, half-life 1": (0.1, 0.2),
    "order, half-life 3": (0.05, 0.1),
    "order, half-life 10": (0.0, 0.55),
    "trend, half-life 1/256": (0.05, 0.05),
    "trend, half-life 1/64": (0.05, -0.15),
    "trend, half-life 1/16": (0.05, 0.45),
    "trend, half-life 1/4": (0.5, 0.25),
    "trend, all time": (0.6, -0.2),
    "trend, before the user's last visit": (-0.35, -0.2),
    "trend, time since the first rating": (-0.5, -0.15),
    "trend, new release": (1.25, 0.7),
    "trend, new release by visit count": (0.65, 0.6),
}
RULE_FEATURE_COUNT = 4  # taste and order come first
PRIOR_PRECISION = 15.0  # a standard deviation of 0.26; 8 to 30 are equally good in validation
INNER_CUTOFFS = 0.7, 0.8, 0.9  # quantiles of the training times; each costs a small fit
LAST_RATING_COUNT = 3  # held out of each user for now="user", as in the split "last"


def compute_session_sizes(users: Histories, order: np.ndarray) -> np.ndarray:
    """Return the size of each entry's session, given `order` from `argsort_by_time`.

    An undated entry is a session of its own.
    """
    continues = np.diff(users.days[order], prepend=np.nan) <= SESSION_GAP_DAYS
    continues &= np.diff(users.user_indices, prepend=-1) == 0
    session_ids, sizes = np.cumsum(~continues), np.empty(len(order), np.float32)
    sizes[order] = np.bincount(session_ids)[session_ids]
    return sizes


class Trends:
    """The weighted rating count of each movie in each period, with a mean weight of 1."""

    stored: ClassVar[dict[str, str]] = {"ends": "period_ends", "likes": "counts"}

    def __init__(self, train: Histories, session_sizes: np.ndarray) -> None:
        dated = ~np.isnan(train.days)
        weights = (session_sizes + SESSION_OFFSET) ** -SESSION_EXPONENT
        weights = np.where(train.liked, weights, NON_LIKE_WEIGHT * weights)[dated].astype(float)
        days, fractions = train.days[dated], np.arange(1, PERIOD_COUNT) / PERIOD_COUNT
        quantiles = np.quantile(days, fractions, method="inverted_cdf", weights=weights)
        self.period_ends = np.append(quantiles, days.max())
        cells = np.searchsorted(self.period_ends, days) * train.n_movies + train.movies[dated]
        counts = np.bincount(cells, weights / weights.mean(), PERIOD_COUNT * train.n_movies)
        self.counts = counts.reshape(PERIOD_COUNT, -1).astype(np.float32)

    def count_periods(self, days: np.ndarray) -> np.ndarray:
        """Return how many periods had ended by each of `days`. NaN is the end of the data."""
        return np.searchsorted(self.period_ends, days, "right")

    @cached_property
    def decayed_counts(self) -> np.ndarray:
        """The exponentially decayed counts, by half-life, number of ended periods and movie."""
        period_count, movie_count = self.counts.shape
        factors = np.exp2(-1 / (np.array(HALF_LIVES)[:, None] * period_count))
        decayed = np.zeros((len(HALF_LIVES), period_count + 1, movie_count), np.float32)
        for period, counts in enumerate(self.counts):
            decayed[:, period + 1] = factors * decayed[:, period] + counts
        return decayed

    @cached_property
    def first_periods(self) -> np.ndarray:
        """The index of each movie's first period with a rating."""
        return np.argmax(self.counts > 0, axis=0).astype(np.float32)


@kernel
def add_transitions(
    entries: Array, movies: Array, weights: Array, later_counts: Array, decay: Array, table: Array
) -> None:
    """Add each of `entries` to its movie's row of `table`, once for each later entry of its user.

    The other arrays are sorted by user and time. `decay` is the weight at each distance. The last
    axis of `table` and `decay` holds two such counts, since one pass is faster than two.
    """
    for entry in entries:
        row, weight = table[movies[entry]], weights[entry]
        for step in range(min(later_counts[entry], len(decay))):
            later = uintp(entry + 1 + step)
            movie, product = uintp(movies[later]), weight * weights[later]
            row[movie, 0] += product * decay[uintp(step), 0]
            row[movie, 1] += product * decay[uintp(step), 1]


def solve_order_weights(
    train: Histories, order: np.ndarray, columns: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """Return frequent movies by frequent movies: what having just seen one adds to the other.

    This regresses, at every position of every user's sequence, the later ratings on the earlier.
    Both decay exponentially, so the normal equations need only pair counts weighted by distance.

    Parameters
    ----------
    train
        The training ratings.
    order
        The entries to learn from, sorted by user and time.
    columns
        Each movie's index among the frequent movies, or -1.
    weights
        The weight of each entry of `train`.
    penalty
        The ridge penalty.
    """
    size = int(columns.max()) + 1
    # Other movies still occupy a position, so they share a last column that is dropped.
    movies = np.where(columns < 0, size, columns).astype(np.int16)[train.movies[order]]
    weights, users = weights[order], train.user_indices[order]
    ends = np.cumsum(np.bincount(users), dtype=np.int32)
    later_counts = ends[users] - np.arange(1, len(users) + 1, dtype=np.int32)
    # Each task gets whole rows, so that no two threads add to the same cell.
    row_ends = np.cumsum(np.bincount(movies, minlength=size)[:size])
    boundaries = row_ends[np.flatnonzero(np.diff(row_ends // ENTRIES_PER_TASK))]
    tasks = np.split(np.argsort(movies, kind="stable")[: row_ends[-1]], boundaries)

    half_lives = np.array([INPUT_HALF_LIFE, TARGET_HALF_LIFE])
    ages = np.arange(1, MAX_HALF_LIVES * half_lives.max() + 1)[:, None] / half_lives
    decay = (np.exp2(-ages) * (ages <= MAX_HALF_LIVES)).astype(np.float32)
    table = np.zeros((size, size + 1, 2), np.float32)
    map_in_threads(
        lambda entries: add_transitions(entries, movies, weights, later_counts, decay, table), tasks
    )
    input_counts, target_counts = table[:, :size, 0], table[:, :size, 1]
    gram = np.add(input_counts, input_counts.T, order="C")
    targets = np.add(target_counts.T, np.float32(REVERSE_WEIGHT) * target_counts, order="C")
    # A movie's penalty also grows by its own count, so that popular inputs do not dominate.
    np.fill_diagonal(gram, 2 * np.bincount(movies, weights**2, size)[:size] + penalty)
    # The transposes are in Fortran order, so both LAPACK calls work in place.
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    solution = np.ascontiguousarray(cho_solve(factor, targets.T, True, check_finite=False))
    np.fill_diagonal(solution, 0)
    return solution


def mark_last_entries(users: Histories, seed: int) -> np.ndarray:
    """Return a mask of each user's last three entries by time, but of at most half of them."""
    starts = users.indptr[1:] - np.minimum(LAST_RATING_COUNT, users.sizes // 2)
    return np.argsort(users.argsort_by_time(seed)) >= starts[users.user_indices]


def iter_holdouts(train: Histories, now: str, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield masks of the known and of the target entries, which simulate serving at `now`."""
    if now == "user":
        yield ~(targets := mark_last_entries(train, seed)), targets
        return
    users = train.user_indices
    cutoffs = np.quantile(train.days, [*INNER_CUTOFFS, 1]) if train.days.size else np.empty(0)
    for cutoff, end in pairwise(cutoffs):
        window = (train.days > cutoff) & (train.days <= end)
        return_days = np.full(len(train), np.inf)
        np.minimum.at(return_days, users[window], train.days[window])
        yield train.days <= cutoff, window & (train.days <= return_days[users] + SESSION_GAP_DAYS)


def fit_coefficients(features: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the maximum a posteriori coefficients of a softmax over each user's candidates.

    `features` is users by candidates by features. `labels` is 1 for a held-out like, 0 for another
    candidate and -1 for padding. The rule coefficients are non-negative, so that a dislike cannot
    raise a score.
    """
    from scipy.optimize import minimize

    likes = labels > 0
    # As in NDCG, a user with many held-out likes counts no more than a user with one.
    targets = likes / np.maximum(likes.sum(axis=1, keepdims=True), 1)

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = log_softmax(np.where(labels < 0, -1e9, features @ coefficients), axis=1)
        residuals = np.exp(logits) * targets.sum(axis=1, keepdims=True) - targets
        offsets = coefficients - prior
        loss = PRIOR_PRECISION * (offsets @ offsets) / 2 - np.sum(targets * logits)
        return loss, PRIOR_PRECISION * offsets + np.tensordot(residuals, features)

    bounds = [(0 if index < RULE_FEATURE_COUNT else None, None) for index in range(len(prior))]
    return minimize(compute_loss, prior, jac=True, bounds=bounds, tol=1e-6).x
