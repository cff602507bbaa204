"""From a model's scores to ranked lists: top-n selection, the fallback and group scores."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from movierec.core.errors import InputError
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Model

BLOCK_CELLS = 4_000_000  # 16 MB of float32, which malloc reuses between blocks
BLOCK_USERS = 512  # so that small data still has a block for each thread
MAX_CANDIDATE_RATIO = 8  # candidates per listed movie, above which sorting them dominates the time

GROUP_RANK_OFFSET = 10  # as in reciprocal rank fusion, it damps differences among the top ranks


class RankedLists(NamedTuple):
    """One value per listed movie, sorted by user and then by rank, which starts at 1."""

    users: np.ndarray
    ranks: np.ndarray
    movies: np.ndarray
    scores: np.ndarray

    def take(self, rows: np.ndarray) -> RankedLists:
        """Select `rows`, given as indices or as a mask."""
        return RankedLists(*(column[rows] for column in self))

    def iter_spans(self) -> Iterator[tuple[int, slice]]:
        """Yield each user who has a list, with the rows of that list."""
        for start, stop in pairwise([*np.flatnonzero(self.ranks == 1), len(self.ranks)]):
            yield self.users[start], slice(start, stop)


def split_blocks(row_count: int, width: int) -> list[np.ndarray]:
    """Split `range(row_count)` into blocks whose dense matrix of `width` columns stays small."""
    size = min(BLOCK_USERS, max(1, BLOCK_CELLS // max(1, width)))
    return [np.arange(start, min(start + size, row_count)) for start in range(0, row_count, size)]


def mask_excluded(scores: np.ndarray, users: Histories, allowed: np.ndarray) -> np.ndarray:
    """Copy `scores` with -inf for NaN, for movies not `allowed` and for each user's own movies."""
    # fmin ignores NaN, so a NaN upper bound leaves the score unchanged.
    scores = np.fmax(scores, -np.inf)
    np.fmin(scores, np.where(allowed, np.nan, -np.inf).astype(scores.dtype), out=scores)
    scores[users.user_indices, users.movies] = -np.inf
    return scores


def select_top_n(
    scores: np.ndarray, n: int, floor: float = -np.inf, ties: np.ndarray | None = None
) -> RankedLists:
    """Select each row's `n` highest scores above `floor`. Ties go by `ties`, then by column."""
    row_count, width = scores.shape
    bounds = np.full(row_count, np.nextafter(scores.dtype.type(floor), np.inf), scores.dtype)
    if n < width and row_count:
        # The n-th highest of the groups' maxima is a lower bound of the n-th highest score.
        groups = min(width, max(256, 8 * n))
        grouped = scores[:, : width - width % groups].reshape(row_count, width // groups, groups)
        bounds = np.maximum(bounds, np.partition(grouped.max(axis=1), -n, axis=1)[:, -n])
    candidates = scores >= bounds[:, None]
    if np.count_nonzero(candidates) > MAX_CANDIDATE_RATIO * n * row_count:
        # Many scores equal the bound. Only the first n can be listed, so the rest are not sorted.
        tie_order = slice(None) if ties is None else np.argsort(-ties, kind="stable")
        tied = scores[:, tie_order] == bounds[:, None]
        candidates[:, tie_order] &= ~tied | (np.cumsum(tied, axis=1, dtype=np.int32) <= n)
    rows, columns = np.divmod(np.flatnonzero(candidates), width)
    values = scores[rows, columns]
    order = np.lexsort((columns if ties is None else -ties[columns], -values, rows))
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
    return RankedLists(rows, ranks, columns[order], values[order]).take(ranks <= n)


def concatenate_lists(parts: Iterable[RankedLists]) -> RankedLists:
    """Concatenate `parts`, and sort stably by user."""
    empty = select_top_n(np.empty((0, 1), np.float32), 1)
    lists = RankedLists(*map(np.concatenate, zip(empty, *parts, strict=True)))
    return lists.take(np.argsort(lists.users, kind="stable"))


def compute_scores(model: Model, users: Histories) -> np.ndarray:
    """Return `model.score(users)` as a dense float matrix, with its shape checked."""
    scores = model.score(users)
    scores = scores.toarray() if hasattr(scores, "toarray") else np.asarray(scores)
    if scores.shape != (len(users), users.n_movies):
        raise InputError(
            f"{model.name}.score must return a row for each user and a column for each movie, "
            f"shape {len(users), users.n_movies}, got {scores.shape}."
        )
    return scores if scores.dtype in (np.float32, float) else scores.astype(float)


def rank_scores(
    model: Model, scores: np.ndarray, users: Histories, floor: float = -np.inf
) -> RankedLists:
    """Rank the `scores` above `floor`, among the movies that each user may be offered."""
    allowed = users.request.allowed & ((model.rating_counts > 0) | model.uses_content)
    scores = mask_excluded(scores, users, allowed)
    return select_top_n(scores, users.request.n, floor, model.like_counts)


def rank_by_model(model: Model, users: Histories, scores: np.ndarray | None = None) -> RankedLists:
    """Rank by `scores`, or by the model's. Users whom it cannot serve get empty lists."""
    if scores is not None or (lists := model.rank_batch(users)) is None:
        scores = compute_scores(model, users) if scores is None else scores
        lists = rank_scores(model, scores, users, model.floor)
    return lists.take(model.can_serve(users)[lists.users])


def rank_with_fallback(model: Model, users: Histories) -> RankedLists:
    """Rank by the model, and by `score_fallback` where it cannot serve a user or pads a list."""
    served, n, parts = model.can_serve(users), users.request.n, []
    lengths = np.zeros(len(users), np.intp)
    if (rows := np.flatnonzero(served)).size:
        lists = rank_by_model(model, users if served.all() else users.take(rows))
        parts.append(lists._replace(users=rows[lists.users]))
        lengths[rows] = np.bincount(lists.users, minlength=len(rows))
    incomplete = np.flatnonzero(~served | ((lengths < n) & model.pads_lists & (n < users.n_movies)))
    for block in split_blocks(len(incomplete), users.n_movies):
        rows = incomplete[block]
        subset = users.take(rows)
        scores = model.score_fallback(subset)
        if served[rows].any():
            scores[(compute_scores(model, subset) != 0) & served[rows, None]] = np.nan
        lists = rank_scores(model, scores, subset)
        rows = rows[lists.users]
        ranks, scores = lists.ranks + lengths[rows], np.where(served[rows], 0, lists.scores)
        parts.append(RankedLists(rows, ranks, lists.movies, scores).take(ranks <= n))
    return parts[0] if len(parts) == 1 else concatenate_lists(parts)


def score_group(model: Model, members: list[Histories]) -> np.ndarray:
    """Return one row: the geometric mean of the `members`' reciprocal ranks, scaled to 0..1.

    A movie that is not in a member's list has the last rank there. It is NaN if it is in none.
    """
    size = len(model.movie_index)
    ranks = np.full((len(members), size), size)
    for row, member in zip(ranks, members, strict=True):
        lists = rank_with_fallback(model, member.with_request(n=size - 1))
        row[lists.movies] = lists.ranks
    scores = np.exp(np.log(GROUP_RANK_OFFSET / (GROUP_RANK_OFFSET + ranks - 1)).mean(axis=0))
    return np.where((ranks < size).any(axis=0), scores, np.nan)[None]
