"""Nearest neighbours among users and among movies, by the cosine of their ratings."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from scipy.sparse import csr_array, diags_array

from movierec.core.errors import Option
from movierec.core.parallel import map_in_threads
from movierec.data.dataset import Dataset
from movierec.recommenders import ranking
from movierec.recommenders.base import Recommender
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count, Fraction, NonNegativeInt
from movierec.recommenders.predictions import Predictor
from movierec.recommenders.rules import pair_weights

MAX_POOL_SIZE = 20_000  # users who can be neighbours; the time per query is linear in it
MOVIE_PRIOR, USER_PRIOR = 10, 15  # pseudo-ratings that shrink the biases, as in Surprise
WEIGHT_PRIOR = 0.5  # pseudo-similarity that shrinks a prediction towards the biases


def _normalize_rows(matrix: csr_array) -> csr_array:
    """Scale rows to length 1. Importing scikit-learn for it would slow a loaded model's start."""
    norms = np.sqrt((matrix * matrix).sum(axis=1))
    return diags_array(1 / np.where(norms > 0, norms, np.inf)) @ matrix


class Neighbours(Predictor):
    """Lists sum the neighbours' likes; predictions average their residuals from the biases."""

    k: Count | None = 80
    min_similarity: Fraction = 0.0
    rank_by: Literal["likes", "rating"] = "likes"
    min_movie_ratings: Count = 1
    min_user_ratings: Count = 1
    max_ratings: Count = 2_000_000
    seed: NonNegativeInt = 0

    scores_in_threads = True
    stored: ClassVar = {"predicts_ratings": "predicts_ratings", "movie_means": "_movie_means"}
    param_grid: ClassVar = {"k": [10, 20, 30, 50, 80, 120, 200, 400]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.floor = 0.0 if self.rank_by == "likes" else -np.inf
        self.needs_stars = self.rank_by == "rating"

    @abstractmethod
    def sum_likes(self, users: Histories) -> np.ndarray:
        """Return users by movies: the neighbours' likes, weighted by similarity."""

    @abstractmethod
    def sum_residuals(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Return users by movies: the neighbours' weighted residuals, and their total weights."""

    def score(self, users: Histories) -> np.ndarray:
        return self.sum_likes(users) if self.rank_by == "likes" else super().score(users)

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        return (Recommender if self.rank_by == "likes" else Predictor).explain(self, user, movies)

    def estimate_ratings(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        residuals, weights = self.sum_residuals(users)
        baselines = self._compute_user_biases(users)[:, None] + self._movie_means
        return baselines + residuals / (weights + WEIGHT_PRIOR), weights > 0

    def _learn_biases(self) -> None:
        train, self.predicts_ratings = self.train, self.has_stars
        mean = train.stars.mean(dtype=float)
        sums = np.bincount(train.movies, train.stars - np.float32(mean), train.n_movies)
        self._movie_means = (mean + sums / (train.counts + MOVIE_PRIOR)).astype(np.float32)

    def _compute_user_biases(self, users: Histories) -> np.ndarray:
        residuals = users.stars - self._movie_means[users.movies]
        return users.average_entries(residuals, USER_PRIOR).astype(np.float32)

    def _compute_residuals(self, users: Histories) -> csr_array:
        biases = self._compute_user_biases(users)[users.user_indices]
        ratings = users.fill_stars(self.train.mean_like_rating)
        return users.to_matrix(
            users.has_opinion, ratings - self._movie_means[users.movies] - biases
        )

    def _build_rating_matrix(self, users: Histories) -> csr_array:
        return users.to_matrix(users.has_opinion, users.fill_stars(self.train.mean_like_rating))

    def _sample_pool(self, max_users: int | None = None) -> Histories:
        """Select the ratings for similarities: a sample of those above both minimums."""
        active = np.flatnonzero(self.train.sizes >= self.min_user_ratings)
        pool = self.train if len(active) == len(self.train) else self.train.take(active)
        pool = pool.sample(self.max_ratings, self.seed, max_users) if len(pool) else pool
        return pool.filter_entries(self.train.counts[pool.movies] >= self.min_movie_ratings)

    def _select_nearest(self, cosines: np.ndarray) -> ranking.RankedLists:
        floor = max(0.0, self.min_similarity - 1e-6)
        return ranking.select_top_n(cosines, self.k or cosines.shape[1], floor)


class UserNeighbours(Neighbours):
    """What the most similar users liked, or how they rated it.

    Parameters
    ----------
    k : int or None
        The number of neighbours. None takes all that reach `min_similarity`.
    min_similarity : float
        The minimum cosine of a neighbour.
    rank_by : {"likes", "rating"}
        Whether lists follow the neighbours' likes or the predicted rating.
    min_movie_ratings, min_user_ratings : int
        Movies and neighbours with fewer ratings are omitted.
    max_ratings, seed : int
        On more ratings than this, neighbours come from a random sample of users.

    Examples
    --------
    >>> import movierec as mr
    >>> UserNeighbours().fit(mr.load()).recommend("Alien", n=1)["because"].item()[:22]
    'you liked Alien (1979)'
    """

    stored: ClassVar = Neighbours.stored | {
        "pool_rows": "_pool_rows",
        "raters": "_pool_vectors",
        "likes": "_likes",
        "rated": "_rated",
        "gaps": "_residuals",
    }

    def learn(self, data: Dataset) -> None:
        self._learn_biases()
        pool = self._sample_pool(MAX_POOL_SIZE)
        self._pool_rows, self._likes, self._rated = pool.identities, pool.likes, pool.rated
        self._pool_vectors = _normalize_rows(self._build_rating_matrix(pool)).T.tocsr()
        self._residuals = self._compute_residuals(pool)

    def find_neighbours(self, users: Histories) -> csr_array:
        """Return `users` by the pool's users: the cosines of each user's nearest neighbours."""
        cosines = (_normalize_rows(self._build_rating_matrix(users)) @ self._pool_vectors).toarray()
        cosines[users.identities[:, None] == self._pool_rows] = 0
        nearest = self._select_nearest(cosines)
        return csr_array((nearest.scores, (nearest.users, nearest.movies)), shape=cosines.shape)

    def sum_likes(self, users: Histories) -> np.ndarray:
        cosines = self.find_neighbours(users)
        return (cosines @ self._likes).toarray() / np.maximum(cosines.sum(axis=1), 1e-12)[:, None]

    def sum_residuals(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        cosines = self.find_neighbours(users)
        return (cosines @ self._residuals).toarray(), (cosines @ self._rated).toarray()

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        # Each of the user's ratings is one term of the cosine with each neighbour.
        neighbours = self.find_neighbours(user).indices
        opinions = self._likes if self.rank_by == "likes" else self._residuals
        terms = self._pool_vectors[user.movies][:, neighbours] @ opinions[neighbours][:, movies]
        return terms.toarray() * self._build_rating_matrix(user).toarray()[0, user.movies, None]


class ItemNeighbours(Neighbours):
    """Movies whose columns of ratings resemble those of the user's movies.

    Parameters
    ----------
    k, min_similarity, rank_by, min_movie_ratings, min_user_ratings, max_ratings, seed
        As for `UserNeighbours`; `k` is the number of neighbours of each movie.
    shrinkage : int
        Pseudo-ratings that shrink the cosines of a rarely rated movie. 0 gives the exact cosine.

    Examples
    --------
    >>> import movierec as mr
    >>> ItemNeighbours(min_movie_ratings=50).fit(mr.load()).similar("Alien", 1)["title"].item()
    'Aliens (1986)'
    """

    k: Count | None = 20
    max_ratings: Count = 4_000_000
    shrinkage: NonNegativeInt = 50

    stored: ClassVar = Neighbours.stored | {"similarities": "similarities"}
    param_grid: ClassVar = {"k": [10, 20, 50, 100], "shrinkage": [10, 100]}

    def learn(self, data: Dataset) -> None:
        self._learn_biases()
        pool = self._sample_pool()
        movies, block_sizes = np.flatnonzero(pool.counts), list[int]()
        factors = np.sqrt(pool.counts / (pool.counts + max(self.shrinkage, 1e-9)), dtype=np.float32)
        vectors = diags_array(factors) @ _normalize_rows(self._build_rating_matrix(pool).T.tocsr())
        vectors = csr_array(vectors)[movies]
        transposed = vectors.T.tocsr()

        def find_block_neighbours(block: np.ndarray) -> pair_weights.Cells:
            cosines = (vectors[block] @ transposed).toarray()
            cosines[np.arange(len(block)), block] = 0
            nearest = self._select_nearest(cosines)
            hint = "Lower ", Option("k"), ", or raise ", Option("min_similarity"), "."
            pair_weights.check_cell_count(block_sizes, len(nearest.users), *hint)
            return movies[block[nearest.users]], movies[nearest.movies], nearest.scores

        parts = map_in_threads(
            find_block_neighbours, ranking.split_blocks(len(movies), len(movies))
        )
        self.similarities = pair_weights.build_sparse_matrix(parts, len(self.movie_index))

    def sum_likes(self, users: Histories) -> np.ndarray:
        return (users.likes @ self.similarities).toarray()

    def sum_residuals(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        residuals = self._compute_residuals(users) @ self.similarities
        return residuals.toarray(), (users.rated @ self.similarities).toarray()

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        cosines = self.similarities[user.movies][:, movies].toarray()
        if self.rank_by == "likes":
            return cosines * user.liked[:, None]
        return cosines * self._compute_residuals(user).toarray()[0, user.movies, None]

    def score_similarity(self, user: Histories) -> np.ndarray:
        cosines = self.sum_likes(user)
        return np.where(cosines > 0, cosines, np.nan)
