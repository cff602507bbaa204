"""Users' ratings in CSR form, with movies as indices into the catalogue."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from movierec.core.counting.csr import compute_offsets, concatenate_ranges
from movierec.data.likes import STARS, is_like

NEW_USER = -1  # the training row of a user whose entries no model was fitted on
SECONDS_PER_DAY = 86_400


class Request(NamedTuple):
    """The constraints on a list. Only models that shortlist or that score by genre read them.

    Attributes
    ----------
    allowed : ndarray of bool
        For each movie, whether it passes the filters.
    n : int
        The maximum length of a list.
    genres : tuple of str
        The genres that a single user requested.
    novelty, diversity : float
        The options of `reranking.rerank`.
    reranked_length : int
        The length after reranking, which selects from a list of `n`. 0 means no reranking.
    """

    allowed: np.ndarray
    n: int
    genres: tuple[str, ...] = ()
    novelty: float = 0
    diversity: float = 0
    reranked_length: int = 0


@dataclass(frozen=True, eq=False)
class Histories:
    """Users as CSR rows: user `u` has the entries from `indptr[u]` to `indptr[u + 1]`.

    Attributes
    ----------
    movies, stars, liked, days : ndarray
        One value per entry. `stars` is NaN for a movie that was watched or liked without a rating,
        and `days` (since 1970) is NaN where the date is unknown.
    rows : ndarray
        Each user's row in the training histories, or `NEW_USER` if the entries differ from it.
    identities : ndarray
        Like `rows`, but a training user keeps their row when entries are added or removed.
    only_watched : ndarray of bool
        For each user, whether unrated viewings were converted to likes.
    """

    indptr: np.ndarray
    movies: np.ndarray
    stars: np.ndarray
    liked: np.ndarray
    days: np.ndarray
    rows: np.ndarray
    identities: np.ndarray
    only_watched: np.ndarray
    request: Request

    @classmethod
    def from_arrays(
        cls, indptr: np.ndarray, *entries: np.ndarray, n_movies: int, **fields: Any
    ) -> Histories:
        """Build histories from CSR arrays.

        Parameters
        ----------
        indptr : ndarray
            The offset of each user's first entry, and the total.
        *entries : ndarray
            `movies`, `stars`, `liked` and `days`.
        n_movies : int
            The size of the catalogue.
        **fields
            Other attributes. By default the users are the training users, in order.
        """
        movies, stars, liked, days = entries
        rows, request = np.arange(len(indptr) - 1), Request(np.ones(n_movies, bool), 1)
        users = cls(
            indptr, movies, stars, liked, days, rows, rows, np.zeros(len(rows), bool), request
        )
        return replace(users, **fields)

    @classmethod
    def from_single_likes(cls, movies: np.ndarray, n_movies: int, n: int) -> Histories:
        """Build a new user for each of `movies`, who likes only it and requests `n` others."""
        missing, liked = np.full(len(movies), np.nan), np.ones(len(movies), bool)
        arrays = np.arange(len(movies) + 1), movies, missing.astype(np.float32), liked, missing
        rows = np.full(len(movies), NEW_USER)
        return cls.from_arrays(*arrays, n_movies=n_movies, rows=rows, identities=rows).with_request(
            n=n
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_movies(self) -> int:
        """The size of the catalogue."""
        return len(self.request.allowed)

    @property
    def sizes(self) -> np.ndarray:
        """The number of entries of each user."""
        return np.diff(self.indptr)

    @property
    def user_indices(self) -> np.ndarray:
        """The user index of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @property
    def has_opinion(self) -> np.ndarray:
        """For each entry, whether it is a like or a rating, and not an unrated viewing."""
        return self.liked | ~np.isnan(self.stars)

    @property
    def likes(self) -> csr_array:
        """Users by movies: 1 for a like."""
        return self.to_matrix(self.liked)

    @property
    def rated(self) -> csr_array:
        """Users by movies: 1 for a like or any rating."""
        return self.to_matrix(self.has_opinion)

    @cached_property
    def like_sizes(self) -> np.ndarray:
        """The number of likes of each user."""
        return self.count_entries(self.liked)

    @cached_property
    def like_counts(self) -> np.ndarray:
        """For each movie, the number of users who liked it."""
        return np.bincount(self.movies[self.liked], minlength=self.n_movies)

    @cached_property
    def counts(self) -> np.ndarray:
        """For each movie, the number of users who have seen it."""
        return np.bincount(self.movies, minlength=self.n_movies)

    @cached_property
    def n_baskets(self) -> int:
        """The number of users with a like. As in the miner, the others have no basket."""
        return int(np.count_nonzero(self.like_sizes))

    @cached_property
    def size_strata(self) -> np.ndarray:
        """Each user's stratum by number of likes, which varies by at most 20% in a stratum."""
        return (np.log1p(self.like_sizes) / np.log(1.2)).astype(np.intp)

    @cached_property
    def rating_range(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return float(self.stars.min()), float(self.stars.max())

    @cached_property
    def mean_like_rating(self) -> float:
        """The rating that is imputed for a like without one."""
        return float(self.stars[self.liked].mean(dtype=float))

    @cached_property
    def scale_midpoint(self) -> float:
        """The midpoint of the rating scale: 3 for whole stars and 2.75 for half stars."""
        low, high = self.rating_range
        return (min(low, 1) + max(high, STARS)) / 2

    def count_entries(self, mask: np.ndarray) -> np.ndarray:
        """Count each user's entries that are in `mask`."""
        return np.diff(np.cumulative_sum(mask, dtype=np.int32, include_initial=True)[self.indptr])

    def average_entries(self, values: np.ndarray, prior_count: int = 0) -> np.ndarray:
        """Average each user's `values` that are not NaN, with `prior_count` additional zeros."""
        sums = np.bincount(self.user_indices, np.nan_to_num(values), len(self))
        counts = self.count_entries(~np.isnan(values)) + prior_count
        return sums / np.where(counts > 0, counts, np.nan)

    def is_disliked(self, midpoint: float) -> np.ndarray:
        """Return, for each entry, whether it is no like and is rated below `midpoint`."""
        return ~self.liked & (self.stars < midpoint)

    def drop_dislikes(self, midpoint: float) -> Histories:
        """Return the same users without the entries of `is_disliked`, marked as new users."""
        return self.filter_entries(~self.is_disliked(midpoint))

    def get_raters(self, movie: int, liked: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the users who liked `movie`, or all who rated it, and the day of each rating."""
        columns = self._days_by_movie
        span = slice(columns.indptr[2 * movie], columns.indptr[2 * movie + (1 if liked else 2)])
        return columns.indices[span], columns.data[span]

    @cached_property
    def _days_by_movie(self) -> csc_array:
        """The entries' days in two columns per movie: likes, and other ratings."""
        arrays = self.days, 2 * self.movies + ~self.liked, self.indptr.astype(np.int32)
        return csr_array(arrays, shape=(len(self), 2 * self.n_movies)).tocsc()

    def to_matrix(
        self, mask: np.ndarray, values: Any = 1, columns: Any = None, width: int | None = None
    ) -> csr_array:
        """Build a sparse float32 matrix with one row per user.

        Parameters
        ----------
        mask : ndarray of bool
            The entries to include.
        values : float or ndarray
            One value, or one per entry.
        columns : ndarray, optional
            The column of each entry; by default its movie.
        width : int, optional
            The number of columns; by default `n_movies`.
        """
        offsets = np.cumulative_sum(mask, dtype=np.int32, include_initial=True)
        entries = np.flatnonzero(mask)  # indexing twice by a random mask is slower
        data = np.broadcast_to(np.asarray(values, np.float32), mask.shape)[entries]
        indices = (self.movies if columns is None else columns)[entries]
        shape = len(self), self.n_movies if width is None else width
        return csr_array((data, indices, offsets[self.indptr]), shape=shape)

    def fill_stars(self, like_rating: float) -> np.ndarray:
        """Return `stars`, with `like_rating` for the likes that have no rating."""
        return np.where(self.liked & np.isnan(self.stars), np.float32(like_rating), self.stars)

    def get_latest_days(self) -> np.ndarray:
        """Return each user's latest day; NaN if no entry is dated."""
        latest = np.full(len(self), np.nan, self.days.dtype)
        np.fmax.at(latest, self.user_indices, self.days)
        return latest

    def count_later_entries(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Count, for each entry, the later entries of its user that are in `mask`.

        Entries with equal times get equal counts. Undated entries are the latest.
        """
        order = self.argsort_by_time(0)
        days = np.nan_to_num(self.days[order], nan=np.inf)
        boundaries = np.zeros(len(days) + 1, bool)
        boundaries[1:-1], boundaries[self.indptr] = days[1:] != days[:-1], True
        tie_ends = np.flatnonzero(boundaries)[np.cumsum(boundaries[:-1])]
        weights = np.ones(len(days), bool) if mask is None else mask[order]
        cumulative = compute_offsets(weights)
        counts = np.empty(len(days), np.float32)
        counts[order] = cumulative[self.indptr[1:]][self.user_indices] - cumulative[tie_ends]
        return counts

    def argsort_by_time(self, seed: int) -> np.ndarray:
        """Return the entries' indices sorted by user and then by time, with undated ones last.

        `seed` orders equal times randomly, since the order of movie ids would look like a pattern.
        """
        generator, order = np.random.default_rng(seed), np.empty(len(self.days), np.int32)
        for first in range(0, len(self), 2**10):
            indptr = self.indptr[first : first + 2**10 + 1]
            span = slice(indptr[0], indptr[-1])
            # Sorting one key is much faster than three: 10 bits of user, 39 of time, 14 random.
            seconds = np.rint(self.days[span].astype(float) * SECONDS_PER_DAY) + 2**38
            keys = np.repeat(np.arange(len(indptr) - 1, dtype=np.int64) << 53, np.diff(indptr))
            keys |= np.fmin(seconds, 2**39 - 1).astype(np.int64) << 14
            order[span] = span.start + np.argsort(keys | generator.integers(2**14, size=len(keys)))
        return order

    def take(self, users: Any) -> Histories:
        """Select the users with the indices `users`."""
        users = np.asarray(users, np.intp)
        sizes = self.indptr[users + 1] - self.indptr[users]
        entries, indptr = concatenate_ranges(self.indptr[users], sizes), compute_offsets(sizes)
        return replace(
            self._select_entries(entries, indptr, self.rows[users]),
            identities=self.identities[users],
            only_watched=self.only_watched[users],
        )

    def with_request(self, **changes: Any) -> Histories:
        """Return the same users, with `changes` to the fields of `request`."""
        return replace(self, request=self.request._replace(**changes))

    def with_candidates(self, movies: np.ndarray) -> Histories:
        """Return the same users, with a request to rank exactly `movies`."""
        allowed = np.zeros(self.n_movies, bool)
        allowed[movies] = True
        return self.with_request(allowed=allowed, n=len(movies))

    def filter_entries(self, mask: np.ndarray) -> Histories:
        """Return the same users with only the entries in `mask`, marked as new users."""
        indptr = compute_offsets(mask)[self.indptr]
        return self._select_entries(mask, indptr, np.full(len(self), NEW_USER))

    def sample(self, max_ratings: int, seed: int, max_users: int | None = None) -> Histories:
        """Draw at least one and at most `max_users` users, with `max_ratings` entries in total."""
        order = np.random.default_rng(seed).permutation(len(self))[:max_users]
        count = max(1, int(np.searchsorted(np.cumsum(self.sizes[order]), max_ratings, "right")))
        return self if count == len(self) else self.take(np.sort(order[:count]))

    def binarize_ratings(self, min_rating: float | None, relative: bool) -> Histories:
        """Set `liked` from each rating, as `is_like` does. Likes without a rating remain."""
        rated = ~np.isnan(self.stars)
        ratings = pd.DataFrame({"rating": self.stars[rated]}, copy=False)
        if relative:
            ratings["user_id"] = self.user_indices[rated]
        liked = self.liked.copy()
        liked[rated] = is_like(ratings, min_rating, relative)
        return self if np.array_equal(liked, self.liked) else replace(self, liked=liked)

    def _select_entries(self, entries: Any, indptr: np.ndarray, rows: np.ndarray) -> Histories:
        return replace(
            self,
            indptr=indptr,
            movies=self.movies[entries],
            stars=self.stars[entries],
            liked=self.liked[entries],
            days=self.days[entries],
            rows=rows,
        )
