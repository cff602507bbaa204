"""Shelves of "because you watched": movies related to a recent one, ranked for the user."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from movierec.core.progress import Progress
from movierec.core.validation import check_integer
from movierec.recommenders import queries, ranking
from movierec.recommenders.histories import Histories

if TYPE_CHECKING:
    from movierec.recommenders.base import Recommender

# These four were selected on validation weeks.
ANCHOR_COUNT = 10  # a user's latest likes, among which the anchors are selected
RELATED_COUNT = 100  # an anchor's most similar movies; further ones are hardly related
RANK_OFFSET = 3  # keeps the user's first few movies from outweighing similarity
GENRE_OFFSET = 0.1  # added to the genre cosine, so a strong rule may cross genres
MIN_ANCHOR_LIKES = 5  # with fewer training likes, a movie's partners are noise
MAX_RANK = 500  # a user's ranks saturate here, which bounds the cost of sorting

type Shelf = tuple[int, int, np.ndarray, np.ndarray]  # user, anchor, movies and scores


def recommend_shelves(
    model: Recommender, ids: Any, shelf_count: int, n: int, history: Any, filters: dict[str, Any]
) -> pd.DataFrame:
    """Implement `Recommender.recommend_shelves`.

    A movie's score on a shelf is the root of its relative similarity to the anchor, genres
    included, divided by its offset rank in the user's list. The first shelf has the highest total
    score. The others have the latest anchors that fill a shelf.
    """
    shelf_count, n = check_integer(shelf_count, "shelf_count"), check_integer(n, "n")
    request = queries.build_request(model, MAX_RANK, filters)
    user_ids, users, attrs = queries.select_users(model, request, ids, history)
    anchors = _find_anchors(model, user_ids, users, max(ANCHOR_COUNT, 2 * shelf_count))

    @cache
    def find_related(anchor: int) -> tuple[np.ndarray, np.ndarray]:
        # Relatedness ignores the filters, so a small catalogue admits no unrelated movie.
        query = Histories.from_single_likes(
            np.array([anchor], np.int32), users.n_movies, max(RELATED_COUNT, 2 * n)
        )
        genres = model.movie_index.genre_vectors
        scores = model.score_similarity(query) * (GENRE_OFFSET + genres @ genres[anchor])
        _, _, movies, scores = ranking.rank_by_model(model, query, scores)
        mask = request.allowed[movies] & (scores > 0)
        return movies[mask], np.sqrt(scores[mask] / scores.max(initial=0))

    shelves: list[Shelf] = []
    blocks = ranking.split_blocks(len(users), 8 * users.n_movies)
    with Progress() as progress:
        for block in progress.track(blocks, "Building shelves", len(blocks)):
            subset = users.take(block)
            lists = ranking.rank_with_fallback(model, subset)
            values = np.full((len(block), users.n_movies), 1 / (RANK_OFFSET + MAX_RANK), np.float32)
            values[lists.users, lists.movies] = 1 / (RANK_OFFSET + lists.ranks)
            values[subset.user_indices, subset.movies] = 0
            for row, user_values in zip(block, values, strict=True):
                shelves += _select_shelves(
                    row, anchors.get(row, []), user_values, find_related, shelf_count, n
                )

    table = pd.DataFrame(shelves, columns=["user_id", "anchor_id", "movie_id", "score"])
    table = table.explode(["movie_id", "score"]).dropna().astype({"score": float})
    table.insert(2, "rank", table.groupby(level=0).cumcount() + 1)
    for column in ("user_id", "anchor_id", "movie_id"):
        labels = user_ids if column == "user_id" else model.movie_index.ids
        table[column] = labels.take(table[column].astype(int))
    table.attrs = attrs
    return table.reset_index(drop=True)


def _find_anchors(
    model: Recommender, user_ids: pd.Index, users: Histories, count: int
) -> dict[int, list[int]]:
    """Return each user's `count` latest eligible likes and viewings, the latest first."""
    days, data = users.days, model.training_data.side_tables  # a saved model has only the links
    # `users.days` has a log's first viewings.
    if not isinstance(data, pd.DataFrame) and (rewatches := data.cleaning.rewatches) is not None:
        later = (rewatches["timestamp"] - pd.Timestamp(0)) / pd.Timedelta(days=1)
        if len(model.train.movies) < data.cleaning.rows_kept:  # A split must not see its future.
            later = later.where(later <= np.fmax.reduce(model.train.days))
        later = later.groupby([rewatches["user_id"], rewatches["movie_id"]]).max()
        pairs = [user_ids.take(users.user_indices), model.movie_index.ids.take(users.movies)]
        days = np.fmax(days, later.reindex(pd.MultiIndex.from_arrays(pairs)).to_numpy())
    order = np.lexsort((users.stars, days))[::-1]
    has_evidence = (model.like_counts[users.movies] >= MIN_ANCHOR_LIKES) | model.uses_content
    order = order[((users.liked | np.isnan(users.stars)) & has_evidence)[order]]
    latest = pd.Series(users.movies[order], users.user_indices[order]).groupby(level=0).head(count)
    return latest.groupby(level=0).agg(list).to_dict()


def _select_shelves(
    user: int,
    anchors: list[int],
    values: np.ndarray,
    find_related: Callable[[int], tuple[np.ndarray, np.ndarray]],
    shelf_count: int,
    n: int,
) -> Iterator[Shelf]:
    """Yield one user's best shelves. `values` is zeroed for each movie that a shelf takes."""

    def build_shelf(anchor: int) -> Shelf:
        movies, similarities = find_related(anchor)
        scores = similarities * values[movies]
        best = np.argsort(-scores, kind="stable")[: min(n, np.count_nonzero(scores))]
        return user, anchor, movies[best], scores[best]

    for index in range(min(shelf_count, len(anchors))):
        # `max` takes the first of equally long shelves, which has the latest anchor.
        measure = np.count_nonzero if index else np.sum
        shelf = max(map(build_shelf, anchors), key=lambda candidate: measure(candidate[3]))
        anchors.remove(shelf[1])
        values[shelf[2]] = 0
        yield shelf
