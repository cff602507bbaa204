"""The base class of the models that train in epochs, with early stopping."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from time import perf_counter
from typing import ClassVar

import numpy as np
import pandas as pd

from movierec import metrics
from movierec.core.errors import InputError, Option
from movierec.core.progress import Progress
from movierec.recommenders import ranking
from movierec.recommenders.base import Recommender
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count, NonNegativeInt
from movierec.recommenders.requirements import import_dependency

VALIDATION_FRACTION = 0.1  # of the training ratings
MIN_VALIDATION_RATINGS = 200  # ratings; fewer would stop training by chance
MAX_EPOCHS, MIN_EPOCHS = 30, 10  # bounds of the default; validation scores level off by 30
MAX_VALIDATION_USERS = 1_000  # bounds the time of validating lists after each epoch
BUDGET = 12_000_000  # ratings times epochs; bounds the default training time


class EpochRecommender(Recommender):
    """Finds its number of epochs on a validation part, then trains on all ratings.

    Parameters
    ----------
    epochs
        The maximum number of epochs. None is 30, falling from 400,000 ratings on to 12 at a
        million, and never below 10.
    patience
        Stop after this many epochs without a better validation result. None runs every epoch on
        all ratings, with no validation.
    max_ratings
        With more ratings, train on random users who have this many. None takes all.
    seed
        The random seed. Training uses one thread, so a seed gives one result on one machine.
    """

    epochs: Count | None = None
    patience: Count | None = 10
    max_ratings: Count | None = 1_000_000
    seed: NonNegativeInt = 0

    monitored: ClassVar[tuple[str, int]]  # a metric, and 1 if higher is better or else -1

    @abstractmethod
    def iter_epochs(self, users: Histories) -> Iterator[object]:
        """Initialise the weights, and yield after each epoch on `users`, without end."""

    @abstractmethod
    def validate_epoch(self, train: Histories, validation: Histories) -> dict[str, float]:
        """Return the metrics of the current weights, which were trained on `train`."""

    def validate_lists(
        self, score: Callable[[Histories], np.ndarray], train: Histories, validation: Histories
    ) -> pd.Series:
        """Return the mean accuracy at 10 of the lists that `score` gives the validation users."""
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(validation.like_sizes))
        users, likes = (part.take(rows[:MAX_VALIDATION_USERS]) for part in (train, validation))
        allowed = train.counts + validation.counts > 0
        top = ranking.select_top_n(ranking.mask_excluded(score(users), users, allowed), 10)
        lists = pd.DataFrame({"user_id": top.users, "rank": top.ranks, "movie_id": top.movies})
        relevant = pd.DataFrame({"user_id": likes.user_indices, "movie_id": likes.movies})
        return metrics.accuracy(lists, relevant[likes.liked]).mean()

    def mark_validation(self, users: Histories) -> np.ndarray:
        """Return a mask of the entries that are held out for early stopping."""
        return np.random.default_rng(self.seed).random(len(users.movies)) < VALIDATION_FRACTION

    @contextmanager
    def limit_torch_threads(self) -> Iterator[None]:
        """Use one thread: for small batches, more are slower, above all under load."""
        torch = import_dependency(self)
        thread_count = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(thread_count)

    def sample_users(self) -> Histories:
        """Return the users to train on."""
        users = self.train.sample(self.max_ratings or len(self.train.movies), self.seed)
        if not users.liked.any():
            limit = Option("max_ratings", self.max_ratings)
            raise InputError("The sample of ", limit, " has no like. Raise it.")
        return users

    def run_epochs(self, users: Histories) -> None:
        """Train, and set `best_epoch` and `history`, which has a row per validated epoch."""
        default_epochs = int(np.clip(BUDGET // len(users.movies), MIN_EPOCHS, MAX_EPOCHS))
        self.best_epoch = self.epochs or default_epochs
        mask, (metric, sign) = self.mark_validation(users), self.monitored
        train, validation = users.filter_entries(~mask), users.filter_entries(mask)
        rows, best, seconds = [], -np.inf, 0.0
        with Progress() as progress:
            if self.patience and mask.sum() >= MIN_VALIDATION_RATINGS and validation.liked.any():
                epochs, limit = self.iter_epochs(train), self.best_epoch
                for epoch in progress.track(range(1, limit + 1), f"Validating {self.name}", limit):
                    start_time = perf_counter()
                    next(epochs)
                    seconds += perf_counter() - start_time
                    scores = self.validate_epoch(train, validation)
                    rows.append({"epoch": epoch, **scores, "seconds": seconds})
                    if sign * scores[metric] > best:
                        best, self.best_epoch = sign * scores[metric], epoch
                    elif epoch - self.best_epoch >= self.patience:
                        break
            epochs = islice(self.iter_epochs(users), self.best_epoch)
            list(progress.track(epochs, f"Training {self.name}", self.best_epoch))
        self.history = pd.DataFrame(rows or {"epoch": [], "seconds": []})
