"""Matrix factorisation of the ratings, trained by gradient descent on PyTorch."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from movierec.data.dataset import Dataset
from movierec.recommenders.histories import Histories
from movierec.recommenders.matrix_factorisation import compute_cosines
from movierec.recommenders.model import Count, Positive
from movierec.recommenders.neural.training import EpochRecommender
from movierec.recommenders.predictions import Predictor
from movierec.recommenders.requirements import import_dependency

PENALTIES = {"mse": 12.0, "mae": 6.0}  # selected on validation data
BIAS_PENALTY = 0.25  # of the factors' penalty
MIN_STEPS, MAX_BATCH_SIZE = 25, 16_384  # an epoch's steps, and a step's ratings
REWEIGHTINGS = 5  # rounds of iteratively reweighted least squares
MIN_RESIDUAL = 0.2  # in standard deviations; keeps a zero residual's weight finite
SHRINKAGE_COUNT = 50  # ratings; the direction of a rare movie's embedding is mostly noise


class NeuralFactorisation(EpochRecommender, Predictor):
    """A rating is the mean, a user's and a movie's bias, and the dot product of their embeddings.

    Parameters
    ----------
    loss
        "mse" estimates the mean rating; "mae" estimates the median, and is robust to outliers.
    factors
        The length of an embedding.
    regularisation
        The penalty on squared embeddings. None is 12 for "mse" and 6 for "mae".
    learning_rate
        Adam's learning rate.
    epochs, patience, max_ratings, seed
        Control training; see `EpochRecommender`.
    """

    loss: Literal["mse", "mae"] = "mse"
    factors: Count = 20
    regularisation: Positive | None = None
    learning_rate: Positive = 0.01

    needs = "torch", "torch>=2.16", "neural"
    monitored = "validation_loss", -1

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        return {"regularisation": [PENALTIES[self.loss] * factor for factor in (0.5, 1, 2)]}

    def learn(self, data: Dataset) -> None:
        users = self.sample_users()
        self._counts = users.counts
        with self.limit_torch_threads():
            self.run_epochs(users)
        self.movie_vectors, self.movie_biases = (t.detach().numpy() for t in self._tables[2:])
        del self._tables

    def iter_epochs(self, users: Histories) -> Iterator[object]:
        torch = import_dependency(self)
        generator = np.random.default_rng(self.seed)
        # On standardised ratings, one penalty and one learning rate suit any scale.
        self.mean = float(users.stars.mean(dtype=float))
        self.deviation = float(users.stars.std(dtype=float)) or 1.0
        self._tables: list[Any] = []
        for counts in (users.sizes, users.counts):
            vectors = generator.normal(0, 0.05, (len(counts), self.factors)) * (counts > 0)[:, None]
            for start in (vectors, np.zeros(len(counts))):
                self._tables.append(torch.tensor(start, dtype=torch.float32, requires_grad=True))
        decay = 2 * self._penalty / len(users.movies)
        groups = [
            {"params": self._tables[0::2], "weight_decay": decay},
            {"params": self._tables[1::2], "weight_decay": decay * BIAS_PENALTY},
        ]
        optimiser = torch.optim.Adam(groups, self.learning_rate, fused=True)
        ratings = self._create_tensors(users)

        while True:
            order = torch.from_numpy(generator.permutation(len(users.movies)))
            for batch in order.chunk(max(MIN_STEPS, len(order) // MAX_BATCH_SIZE)):
                optimiser.zero_grad()
                self._compute_loss(*(column[batch] for column in ratings)).backward()
                optimiser.step()
            yield None

    def validate_epoch(self, train: Histories, validation: Histories) -> dict[str, float]:
        unit = self.deviation ** (2 if self.loss == "mse" else 1)
        parts = {"training_loss": train, "validation_loss": validation}
        with import_dependency(self).no_grad():
            return {
                name: unit * self._compute_loss(*self._create_tensors(part)).item()
                for name, part in parts.items()
            }

    def _create_tensors(self, users: Histories) -> list[Any]:
        columns = users.user_indices, users.movies, (users.stars - self.mean) / self.deviation
        return [import_dependency(self).tensor(column) for column in columns]

    def _compute_loss(self, users: Any, movies: Any, targets: Any) -> Any:
        user_vectors, user_biases, movie_vectors, movie_biases = self._tables
        products = user_vectors.index_select(0, users) * movie_vectors.index_select(0, movies)
        biases = user_biases.index_select(0, users) + movie_biases.index_select(0, movies)
        residuals = products.sum(1) + biases - targets
        return (residuals.square() if self.loss == "mse" else residuals.abs()).mean()

    @property
    def _penalty(self) -> float:
        return self.regularisation or PENALTIES[self.loss]

    def estimate_ratings(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        embeddings = self._fold_in_users(users)
        offsets = embeddings[:, :-1] @ self.movie_vectors.T + embeddings[:, -1:] + self.movie_biases
        return self.mean + self.deviation * offsets, self._counts > 0

    def score_similarity(self, user: Histories) -> np.ndarray:
        shrinkage = self._counts / (self._counts + SHRINKAGE_COUNT)
        return shrinkage * compute_cosines(self.movie_vectors, user.movies[0])

    def _fold_in_users(self, users: Histories) -> np.ndarray:
        """Solve for each user's embedding and bias, with the movies' held fixed."""
        stars = (users.fill_stars(self.train.mean_like_rating) - self.mean) / self.deviation
        targets = stars - self.movie_biases[users.movies]
        penalties = np.diag(self._penalty * np.append(np.ones(self.factors), BIAS_PENALTY))
        embeddings = np.zeros((len(users), self.factors + 1), np.float32)
        for user, (start, stop) in enumerate(pairwise(users.indptr)):
            entries = start + np.flatnonzero(~np.isnan(targets[start:stop]))
            rows = np.column_stack(
                [self.movie_vectors[users.movies[entries]], np.ones(len(entries))]
            )
            weighted = rows.T
            # Iteratively reweighted least squares converges to the least absolute error.
            for _ in range(REWEIGHTINGS if self.loss == "mae" else 1):
                embeddings[user] = np.linalg.solve(
                    weighted @ rows + penalties, weighted @ targets[entries]
                )
                residuals = np.abs(targets[entries] - rows @ embeddings[user])
                weighted = rows.T / (2 * np.maximum(residuals, MIN_RESIDUAL))
        return embeddings
