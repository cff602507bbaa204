"""Pair rules weighted by ridge regression: EASE (Steck, 2019) and WeightedRules."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, hstack

from movierec.core.counting.csr import concatenate_ranges
from movierec.core.errors import InputError, Option
from movierec.core.parallel import map_in_threads
from movierec.core.progress import Progress
from movierec.data.dataset import Dataset
from movierec.recommenders import ranking
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import (
    Count,
    Fraction,
    Positive,
    make_grid_around,
)
from movierec.recommenders.rules import pair_weights
from movierec.recommenders.rules.base import RuleRecommender

MAX_ANTECEDENTS = 30_000  # solved jointly; their Gram matrix alone takes 3.6 GB
MIN_FREQUENT_MOVIES = 1_000  # solved jointly whatever `min_count`, since that costs little
HALF_LIFE = 10  # in ratings, of the part of a strength that `recency` decays
# The weights of "rated A" are smaller than those of "liked A", so they take a higher strength.
RATED_FACTOR = 1.5

OUTGOING_RULES = 50  # from each rare movie: enough for a filtered list
INCOMING_RULES = 10  # to each rare movie: enough for it to be recommended
RARE_DISCOUNT = 0.3  # these rules are not solved jointly, so they count shared evidence repeatedly
MAX_BASKET_SIZE = 1_000  # a larger basket has very many pairs, each with little information


class Ridge(RuleRecommender):
    """Jointly solved rules between the `frequent` movies, and `rare` rules for the others.

    `weights` has a column for each frequent movie. Its first rows are the rules "liked A", and
    with two `antecedent_types` the remaining rows are the rules for a rating that is no like.
    """

    regularisation: Positive | None = None
    max_movies: Count = 8_000
    min_count: Count = 3
    balance: Fraction = 0.0
    damping: Fraction = 0.0
    recency: Fraction = 0.0

    antecedent_types: ClassVar[int]
    penalty_exponent: ClassVar[float] = 0  # of an antecedent's likes, in its ridge penalty
    stored: ClassVar[dict[str, str]] = {
        "frequent": "frequent",
        "weights": "weights",
        "rare": "rare",
        "ignored_below": "dislike_threshold",
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_movies > (limit := MAX_ANTECEDENTS // self.antecedent_types):
            constraint = f" must be at most {limit:,}, got {self.max_movies:,}."
            raise InputError(Option("max_movies"), constraint)

    def get_default_regularisation(self, rating_count: int) -> float:
        """Return the ridge penalty for `rating_count` training ratings."""
        raise NotImplementedError

    def solve_weights(self, penalties: np.ndarray) -> np.ndarray:
        """Return the weights of the rules "liked A → likes B" between the frequent movies."""
        train, columns = self.train, self.frequent_indices[self.train.movies]
        likes = train.to_matrix((columns >= 0) & train.liked, 1, columns, len(self.frequent))
        user_weights = pair_weights.compute_user_weights(train.sizes, self.balance)
        inverse, indices = pair_weights.invert_gram(likes, user_weights, penalties)
        weights = inverse[np.ix_(indices, indices)]
        weights /= -weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        return weights.astype(np.float32, copy=False)

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        default = self.get_default_regularisation(len(data.ratings))
        if data.has_timestamps:
            penalties = make_grid_around(default, 0.5, 1.4, 3)
            return {"regularisation": penalties, "recency": [0.0, 0.5, 0.9, 1.0]}
        return {"regularisation": make_grid_around(default, 0.25, 0.5, 0.7, 1.4, 2, 3, 5)}

    def learn(self, data: Dataset) -> None:
        train, only_likes = self.train, self.antecedent_types == 1
        self.dislike_threshold = -np.inf if only_likes else train.scale_midpoint
        counts = train.like_counts if only_likes else train.counts * (train.like_counts > 0)
        size = max(MIN_FREQUENT_MOVIES, int(np.count_nonzero(counts >= self.min_count)))
        self.frequent = np.sort(pair_weights.argsort_by_count(counts)[: min(size, self.max_movies)])
        penalty = self.regularisation or self.get_default_regularisation(len(train.movies))
        likes = train.like_counts[self.frequent]
        relative_likes = likes / likes.mean()
        self.weights = self.solve_weights(penalty * relative_likes**self.penalty_exponent)
        self.weights *= (relative_likes**-self.damping).astype(np.float32)
        self.rare = compute_rare_rules(train.likes, self.frequent, penalty)

    def score(self, users: Histories) -> np.ndarray:
        rows, joint_factors, rare_factors = self._match_rules(users)
        scores = (users.to_matrix(rare_factors != 0, rare_factors) @ self.rare).toarray()
        # In CSC form, each row of weights is read once for all the users who match it.
        inputs = users.to_matrix(joint_factors > 0, joint_factors, rows, len(self.weights)).tocsc()
        joint = inputs @ self.weights
        if (disliked := joint_factors < 0).any():
            distinct, columns = np.unique(rows * disliked, return_inverse=True)
            inputs = users.to_matrix(disliked, joint_factors, columns, len(distinct)).tocsc()
            joint += inputs @ np.maximum(self.weights[distinct], 0)
        for row, joint_row in zip(scores, joint, strict=True):  # faster than 2-D fancy indexing
            row[self.frequent] += joint_row
        return scores

    def score_dislikes(self, users: Histories) -> np.ndarray:
        return Ridge.score(self, users.filter_entries(users.is_disliked(self.dislike_threshold)))

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        rows, joint_factors, rare_factors = self._match_rules(user)
        columns = self.frequent_indices[movies]
        joint = self.weights[np.ix_(rows, columns)] * (columns >= 0)
        np.maximum(joint, 0, out=joint, where=joint_factors[:, None] < 0)
        rare = self.rare[user.movies][:, movies].toarray()
        return joint * joint_factors[:, None] + rare * rare_factors[:, None]

    def _match_rules(self, users: Histories) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each entry's row of `weights`, its factor there, and its factor in `rare`.

        A dislike has a negative factor, which applies to the positive weights of "liked A" only.
        """
        indices, disliked = (
            self.frequent_indices[users.movies],
            users.is_disliked(self.dislike_threshold),
        )
        strengths = self.compute_strengths(users)
        strengths = np.where(disliked, np.minimum(strengths, 0), np.maximum(strengths, 0))
        if self.recency and not np.isnan(users.days).all():
            decay = np.exp2(-users.count_later_entries(~disliked) / HALF_LIFE)
            strengths *= 1 + self.recency * (decay - 1)
        as_like, has_rated_rules = users.liked | disliked, len(self.weights) > len(self.frequent)
        rows = np.maximum(indices, 0) + (~as_like & has_rated_rules) * len(self.frequent)
        factors = np.where(as_like, strengths, strengths * (RATED_FACTOR * has_rated_rules))
        return rows, factors * (indices >= 0), strengths * as_like

    @cached_property
    def frequent_indices(self) -> np.ndarray:
        """Each movie's index in `frequent`, or -1."""
        indices = np.full(len(self.movie_index), -1, np.int32)
        indices[self.frequent] = np.arange(len(self.frequent))
        return indices


class EASE(Ridge):
    """Each movie's likes, regressed on the likes of all other movies (Steck, 2019).

    Parameters
    ----------
    regularisation : float, optional
        The ridge penalty. By default it follows the number of ratings.
    max_movies, min_count : int
        At most `max_movies` movies, with at least `min_count` likes each, are solved jointly.
    balance : float
        From 0 to 1. A user's weight is their number of ratings to the power of `-balance`.
    damping : float
        From 0 to 1. A weight is multiplied by its consequent's likes to the power of `-damping`.
    recency : float
        From 0 to 1, the fraction of a rating's strength that halves with every 10 later ratings.

    Examples
    --------
    >>> import movierec as mr
    >>> EASE(max_movies=500).fit(mr.load()).recommend("Alien", n=1)["title"].tolist()
    ['Aliens (1986)']
    """

    antecedent_types = 1

    def get_default_regularisation(self, rating_count: int) -> float:
        return min(800.0, 2.8 * rating_count**0.4)

    def compute_strengths(self, users: Histories) -> np.ndarray:
        return users.liked.astype(np.float32)  # as published, the input is binary


class WeightedRules(Ridge):
    """The rules "rated A → likes B" and "liked A → likes B", each weighted by ridge regression.

    This is EASE with a second type of antecedent, and a penalty that grows with an antecedent's
    likes. Each rating applies its rules with a strength
    that follows its stars, and a dislike lowers the scores of its movie's partners.

    Parameters
    ----------
    regularisation, max_movies, min_count, balance, damping, recency
        As for `EASE`, except that `min_count` counts ratings.

    Examples
    --------
    >>> import movierec as mr
    >>> WeightedRules().fit(mr.load()).recommend(liked=["Alien"], n=1)["title"].tolist()
    ['Aliens (1986)']
    """

    max_movies: Count = 5_000
    min_count: Count = 10
    balance: Fraction = 0.4
    damping: Fraction = 0.14
    recency: Fraction = 0.3

    antecedent_types = 2
    penalty_exponent = 0.3

    def get_default_regularisation(self, rating_count: int) -> float:
        return min(2_000.0, 6 * rating_count**0.4)

    def solve_weights(self, penalties: np.ndarray) -> np.ndarray:
        size, train = len(self.frequent), self.train
        if train.liked.all():  # as in a log: two equal antecedents are one at half the penalty
            return super().solve_weights(penalties / 2)
        columns = self.frequent_indices[train.movies]
        masks = train.liked, ~train.is_disliked(self.dislike_threshold)
        parts = [train.to_matrix(mask & (columns >= 0), 1, columns, size) for mask in masks]
        indicators, parts = hstack(parts, format="csr"), []
        user_weights = pair_weights.compute_user_weights(train.sizes, self.balance)
        inverse, indices = pair_weights.invert_gram(indicators, user_weights, np.tile(penalties, 2))
        del indicators
        liked, rated = indices[:size], indices[size:]
        # Neither type of rule may predict its own movie: two Lagrange multipliers per column.
        ll, lr, rr = inverse[liked, liked], inverse[liked, rated], inverse[rated, rated]
        liked_factors, rated_factors = np.array([-rr, lr]) / (ll * rr - lr * lr)
        weights = np.empty((2 * size, size), np.float32)
        for row, index in zip(weights, indices, strict=True):
            row[:] = inverse[index, liked] * liked_factors + inverse[index, rated] * rated_factors
        np.fill_diagonal(weights[:size], 0)
        np.fill_diagonal(weights[size:], 0)
        weights[:size] += weights[size:]  # a liked movie is also rated
        return weights


def compute_rare_rules(likes: csr_array, frequent: np.ndarray, penalty: float) -> csr_array:
    """Return weights, movies by movies, between each movie outside `frequent` and its partners.

    A weight is the ridge solution for that pair alone, on its count in excess of the expectation.
    The time is linear in the number of likes, and not quadratic in the number of movies.
    """
    counts = np.bincount(likes.indices, minlength=likes.shape[1]).astype(np.float32)
    is_rare = ~np.isin(np.arange(len(counts)), frequent)
    popularity_ranks = np.lexsort((-counts, is_rare)).argsort().astype(np.int32)
    rare_movies, baskets = np.flatnonzero(is_rare & (counts > 0)), _split_large_baskets(likes)
    inverted_index = baskets[:, rare_movies].T.tocsr()
    # Users who like rare movies like many, so the expectation follows their baskets' sizes.
    expected_rates = (inverted_index @ np.diff(baskets.indptr) / counts.sum()).astype(np.float32)

    def select_rules(rows: np.ndarray) -> pair_weights.Cells:
        pairs = inverted_index[rows] @ baskets
        rows, partners = np.repeat(rows, np.diff(pairs.indptr)), pairs.indices
        # This is positive for every pair, so a movie with any partner has a rule.
        excess = pairs.data**2 / (pairs.data + expected_rates[rows] * counts[partners])
        # Each pair is evaluated once, in the row of its rarer movie.
        is_more_frequent = popularity_ranks[partners] < popularity_ranks[rare_movies][rows]
        scores = excess / np.sqrt(counts[partners]) * is_more_frequent
        entries, ranks = pair_weights.select_top_entries(pairs.indptr, scores, OUTGOING_RULES)
        movies, partners, excess = rare_movies[rows[entries]], partners[entries], excess[entries]
        reverse = (ranks < INCOMING_RULES) | is_rare[partners]
        sources, targets = (
            np.append(movies, partners[reverse]),
            np.append(partners, movies[reverse]),
        )
        progress.advance()
        weights = RARE_DISCOUNT * np.append(excess, excess[reverse]) / (counts[sources] + penalty)
        return sources.astype(np.int32), targets.astype(np.int32), weights

    blocks = ranking.split_blocks(len(rare_movies), len(counts))
    with Progress() as progress:
        progress.start_stage("Rules for rare movies", len(blocks))
        return pair_weights.build_sparse_matrix(map_in_threads(select_rules, blocks), len(counts))


def _split_large_baskets(baskets: csr_array) -> csr_array:
    """Split each basket above `MAX_BASKET_SIZE` into several, in round-robin order."""
    sizes = np.diff(baskets.indptr)
    part_counts = np.maximum(1, -(-sizes // MAX_BASKET_SIZE))
    rows = concatenate_ranges(np.zeros_like(sizes), sizes) % part_counts.repeat(sizes)
    rows += (np.cumsum(part_counts) - part_counts).repeat(sizes)
    cells = rows.astype(np.int32), baskets.indices
    return csr_array((baskets.data, cells), shape=(part_counts.sum(), baskets.shape[1]))
