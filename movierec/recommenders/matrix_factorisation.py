"""Matrix factorisation: Surprise's SVD of the ratings, and implicit's ALS of the likes."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from movierec.core.errors import InputError, Option
from movierec.data.dataset import Dataset
from movierec.recommenders.base import Recommender
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count, NonNegativeInt, Positive, make_grid_around
from movierec.recommenders.predictions import Predictor
from movierec.recommenders.requirements import import_dependency

# Ridge penalties on a new user's bias and factors, which replace SGD's implicit regularisation.
BIAS_PENALTY, FACTOR_PENALTY = 5.0, 15.0


def compute_cosines(vectors: np.ndarray, movie: int) -> np.ndarray:
    """Return one row: the cosine of each of `vectors` with that of `movie`; NaN for zeros."""
    norms = np.linalg.norm(vectors, axis=1)
    norms[norms == 0] = np.nan
    return (vectors @ vectors[movie] / (norms * norms[movie]))[None]


class SVD(Predictor):
    """Biased factorisation of the ratings, with Surprise's defaults. Lists go by predicted rating.

    Parameters
    ----------
    factors, epochs, learning_rate, regularisation
        Surprise's `n_factors`, `n_epochs`, `lr_all` and `reg_all`.
    max_ratings, seed : int
        On more ratings than this, it learns from a random sample of users and folds in the others.
    """

    factors: Count = 100
    epochs: Count = 20
    learning_rate: Positive = 0.005
    regularisation: Positive = 0.02
    max_ratings: Count = 3_000_000
    seed: NonNegativeInt = 0

    needs = "surprise", "scikit-surprise", ""
    stored: ClassVar = {
        "known": "_trained_movies",
        "movie_means": "_movie_means",
        "movies": "_movie_vectors",
        "users": "_user_vectors",
        "places": "_vector_indices",
    }
    param_grid: ClassVar = {
        "factors": [20, 100],
        "epochs": [10, 20],
        "regularisation": [0.02, 0.06],
    }

    def learn(self, data: Dataset) -> None:
        surprise = import_dependency(self)
        pool = self.train.sample(self.max_ratings, self.seed)
        self._trained_movies, movies = np.unique(pool.movies, return_inverse=True)
        # Surprise's loader would hold three copies of every rating.
        parts = zip(*(np.split(a, pool.indptr[1:-1]) for a in (movies, pool.stars)), strict=True)
        by_user = [list(zip(m.tolist(), stars.tolist(), strict=True)) for m, stars in parts]
        sizes = len(pool), len(self._trained_movies), len(movies)
        ratings = surprise.Trainset(
            dict(enumerate(by_user)), {}, *sizes, self.train.rating_range, {}, {}
        )
        fitted = surprise.SVD(
            self.factors,
            self.epochs,
            lr_all=self.learning_rate,
            reg_all=self.regularisation,
            random_state=self.seed,
        ).fit(ratings)
        if not np.isfinite(fitted.qi).all():
            raise InputError(
                *("SVD diverged. Lower ", Option("learning_rate"), ", or load the data with "),
                *(Option("scale"), ", which converts the ratings to stars."),
            )
        self._movie_means = np.full(len(self.movie_index), ratings.global_mean, np.float32)
        self._movie_means[self._trained_movies] += fitted.bi
        # Column 0 multiplies the user's bias.
        self._movie_vectors = np.zeros((len(self.movie_index), 1 + self.factors), np.float32)
        self._movie_vectors[:, 0], self._movie_vectors[self._trained_movies, 1:] = 1, fitted.qi
        self._user_vectors = np.column_stack((fitted.bu, fitted.pu)).astype(np.float32)
        # The extra last element serves NEW_USER, which is -1.
        self._vector_indices = np.full(len(self.train) + 1, -1)
        self._vector_indices[pool.rows] = np.arange(len(pool))

    def estimate_ratings(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        indices = self._vector_indices[users.rows]
        vectors = self._user_vectors[indices]
        residuals = users.fill_stars(self.train.mean_like_rating) - self._movie_means[users.movies]
        penalties = np.diag([BIAS_PENALTY] + [FACTOR_PENALTY] * self.factors)
        for user in np.flatnonzero(indices < 0):
            entries = np.arange(*users.indptr[user : user + 2])
            entries = entries[~np.isnan(residuals[entries])]
            movies = self._movie_vectors[users.movies[entries]]
            vectors[user] = np.linalg.solve(
                movies.T @ movies + penalties, residuals[entries] @ movies
            )
        is_trained = np.isin(np.arange(users.n_movies), self._trained_movies)
        return vectors @ self._movie_vectors.T + self._movie_means, is_trained

    def score_similarity(self, user: Histories) -> np.ndarray:
        return compute_cosines(self._movie_vectors[:, 1:], user.movies[0])


class ALS(Recommender):
    """Factorisation of the likes by alternating least squares (Hu, Koren and Volinsky, 2008).

    Parameters
    ----------
    factors, iterations, seed : int
        implicit's `factors`, `iterations` and `random_state`.
    regularisation : float, optional
        The ridge penalty. By default it follows the number of ratings.
    alpha : float
        The confidence in a like, relative to 1 for its absence.
    """

    factors: Count = 64
    regularisation: Positive | None = None
    alpha: Positive = 3.0
    iterations: Count = 15
    seed: NonNegativeInt = 0

    floor = 0.0
    needs = "implicit.cpu.als", "implicit", ""
    stored: ClassVar = {"movie_vectors": "movie_vectors"}

    @staticmethod
    def get_default_regularisation(rating_count: int) -> float:
        """Return the ridge penalty for `rating_count` training ratings."""
        return min(100.0, 0.07 * rating_count**0.5)

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        penalties = make_grid_around(self.get_default_regularisation(len(data.ratings)), 0.7, 1.4)
        return {"factors": [32, 128], "regularisation": penalties, "alpha": [2.0, 5.0]}

    def learn(self, data: Dataset) -> None:
        import_dependency(self)  # its BLAS must be loaded before the thread limit is set
        self.movie_vectors: Any = None
        # implicit runs its own threads, which BLAS threads would oversubscribe.
        with threadpool_limits(1, "blas"):
            self._solver.fit(csr_matrix(self.train.likes), show_progress=False)
        self.movie_vectors = self._solver.item_factors

    @cached_property
    def _solver(self) -> Any:
        with threadpool_limits(1, "blas"):
            solver = import_dependency(self).AlternatingLeastSquares(
                self.factors,
                self.regularisation or self.get_default_regularisation(len(self.train.movies)),
                self.alpha,
                iterations=self.iterations,
                random_state=self.seed,
            )
        solver.item_factors = self.movie_vectors
        return solver

    def score(self, users: Histories) -> np.ndarray:
        # Known users are folded in too, so that equal likes always give equal lists.
        vectors = self._solver.recalculate_user(np.arange(len(users)), csr_matrix(users.likes))
        return vectors @ self.movie_vectors.T

    def score_similarity(self, user: Histories) -> np.ndarray:
        return compute_cosines(self.movie_vectors, user.movies[0])
