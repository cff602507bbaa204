"""Baselines that only count: the most liked movies, of all time or recently, and genres."""

from typing import Any, ClassVar, Literal

import numpy as np

from movierec.data.dataset import Dataset
from movierec.recommenders.base import Recommender
from movierec.recommenders.explanations import describe_popularity
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count


class Popularity(Recommender):
    """The most liked movies first. A score is the fraction of users who liked the movie.

    >>> import movierec as mr
    >>> Popularity().fit(mr.load()).recommend("Alien", n=1)["because"].item()
    'popular: liked by 274 of 671 users'
    """

    floor = 0.0
    scores_in_threads = True
    stored: ClassVar = {}

    def learn(self, data: Dataset) -> None:
        """The base class already has the like counts."""

    def score(self, users: Histories) -> np.ndarray:
        return np.broadcast_to(self.like_counts / self.user_count, (len(users), users.n_movies))

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        return [f"popular: {text}" for text in describe_popularity(self, movies)]

    explain_similarity = explain


class PopularNow(Recommender):
    """The movies with the largest fraction of the latest likes. All-time likes break ties.

    On data without timestamps, the lists are those of `Popularity`.

    Parameters
    ----------
    window
        The number of likes in the window. Unlike a number of days, it suits any site's traffic.
    now
        Where the window ends: at the "end" of the data, or at each "user"'s latest dated rating.

    Examples
    --------
    >>> import movierec as mr
    >>> PopularNow(window=1000).fit(mr.load()).recommend(["Alien"], n=1)["because"].item()
    'popular now: 7 of the latest 1,000 likes'
    """

    window: Count = 1_500
    now: Literal["user", "end"] = "end"

    floor = 0.0
    stored: ClassVar[dict[str, str]] = {"days": "_days", "movies": "_movies"}

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        grid: dict[str, list[Any]] = {"window": [500, 1_500, 5_000, 15_000], "now": ["user", "end"]}
        return grid if data.has_timestamps else {}

    def learn(self, data: Dataset) -> None:
        dated = np.flatnonzero(self.train.liked & ~np.isnan(self.train.days))
        order = dated[np.argsort(self.train.days[dated])]
        self._days, self._movies = self.train.days[order], self.train.movies[order]

    def score(self, users: Histories) -> np.ndarray:
        # This term is below 1, so it only orders movies with equal recent counts.
        all_time = self.train.like_counts / (self.train.like_counts.max() + 1)
        return np.array(
            [(counts + all_time) / max(1, counts.sum()) for counts in self._count_likes(users)]
        )

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        counts = self._count_likes(user)[0]
        noun = "likes" if self.has_stars else "viewings"
        return [
            f"popular now: {counts[movie]:,} of the latest {counts.sum():,} {noun}"
            if counts[movie]
            else f"popular: {all_time}"
            for movie, all_time in zip(movies, describe_popularity(self, movies), strict=True)
        ]

    explain_similarity = explain

    def _count_likes(self, users: Histories) -> list[np.ndarray]:
        """Count, for each user, every movie's likes in the window that ends at their `now`."""
        days = users.get_latest_days() if self.now == "user" else np.full(len(users), np.nan)
        ends = np.searchsorted(self._days, days, "right")  # NaN sorts last: the end of the data
        # Likes with equal timestamps have no order, so the window takes all of them or none.
        starts = [
            np.searchsorted(self._days, self._days[end - self.window]) if end > self.window else 0
            for end in ends
        ]
        windows = map(slice, starts, ends, strict=True)
        return [np.bincount(self._movies[window], minlength=users.n_movies) for window in windows]


class Genres(Recommender):
    """The cosine between a movie's genres and the sum of the user's likes and named genres.

    Movies with the same genres tie, and the more liked comes first.

    Examples
    --------
    >>> import movierec as mr
    >>> Genres().fit(mr.load()).recommend(genres="Western", n=1)["because"].item()
    'matches your taste for Western'
    """

    uses_content = True
    floor = 0.0
    stored: ClassVar = {}

    def learn(self, data: Dataset) -> None:
        """The catalogue already has the genre vectors."""

    def can_serve(self, users: Histories) -> np.ndarray:
        return super().can_serve(users) | bool(users.request.genres)

    def _compute_user_vectors(self, users: Histories) -> np.ndarray:
        index = self.movie_index
        sums = users.likes @ index.genre_vectors.astype(float) + np.isin(
            index.genres[0], users.request.genres
        )
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def score(self, users: Histories) -> np.ndarray:
        # Rounding the float64 products makes movies with equal genres tie exactly.
        return (self._compute_user_vectors(users) @ self.movie_index.genre_vectors.T).astype(
            np.float32
        )

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        return [
            f"matches your taste for {shared}"
            for shared in self._format_shared_genres(user, movies)
        ]

    def explain_similarity(self, user: Histories, movies: np.ndarray) -> list[str]:
        return [f"also {shared}" for shared in self._format_shared_genres(user, movies)]

    def _format_shared_genres(self, user: Histories, movies: np.ndarray) -> list[str]:
        return [
            ", ".join(
                self.movie_index.genres[0][g]
                for g in np.argsort(-row, kind="stable")[:3]
                if row[g] > 0
            )
            for row in self.movie_index.genre_vectors[movies] * self._compute_user_vectors(user)
        ]
