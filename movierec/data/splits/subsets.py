"""Subsets of a Dataset, and the selections from which the splits are built."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_integer
from movierec.data.dataset import Dataset
from movierec.data.likes import is_like

PAIR = ["user_id", "movie_id"]

type TestSizeRule = Callable[[np.ndarray], np.ndarray]  # users' rating counts to held-out counts
type TagFilter = Callable[[pd.DataFrame], Any]


def only_likes(data: Dataset, min_rating: float | None = 4) -> Dataset:
    """Drop the ratings that are not likes.

    Parameters
    ----------
    data
        The ratings.
    min_rating
        The lowest rating that is a like.

    Examples
    --------
    >>> import movierec as mr
    >>> only_likes(mr.load()).ratings["rating"].min().item()
    4.0
    """
    return data.with_ratings(data.ratings[is_like(data.ratings, min_rating)])


def k_core(data: Dataset, per_user: int = 10, per_movie: int | None = None) -> Dataset:
    """Repeatedly drop the users and movies that have too few ratings.

    Parameters
    ----------
    data
        The ratings.
    per_user, per_movie
        The minimum rating counts. `per_movie` defaults to `per_user`.

    Examples
    --------
    >>> import movierec as mr
    >>> k_core(mr.load(), 10).ratings["movie_id"].value_counts().min().item()
    10
    """
    users, movies = (pd.factorize(data.ratings[column])[0] for column in PAIR)
    per_movie = per_user if per_movie is None else per_movie
    keep_mask = np.ones(len(users), dtype=bool)
    while True:
        next_mask = keep_mask & (np.bincount(users, keep_mask) >= per_user)[users]
        next_mask &= (np.bincount(movies, next_mask) >= per_movie)[movies]
        if next_mask.sum() == keep_mask.sum():
            return data.with_ratings(data.ratings[keep_mask])
        keep_mask = next_mask


def sample_users(data: Dataset, max_ratings: int | None, seed: int = 0) -> Dataset:
    """Select random users, at least one, with all their ratings.

    Parameters
    ----------
    data
        The ratings.
    max_ratings
        The maximum rating count of the sample. With None, or if `data` is no larger, `data` is
        returned.
    seed
        The random seed.

    Examples
    --------
    >>> import movierec as mr
    >>> len(sample_users(mr.load(), 10_000).ratings) <= 10_000
    True
    """
    if max_ratings is None or len(data.ratings) <= check_integer(max_ratings, "max_ratings"):
        return data
    sizes = data.ratings["user_id"].value_counts(sort=False).sort_index()
    sizes = sizes.sample(frac=1, random_state=create_generator(seed))
    user_ids = sizes.index[: max(1, int((sizes.cumsum() <= max_ratings).sum()))]
    return data.with_ratings(data.ratings[data.ratings["user_id"].isin(user_ids)])


def match_pairs(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Return a mask of the `rows` whose user and movie occur together in `others`.

    Parameters
    ----------
    rows, others
        Frames with the columns user_id and movie_id.
    """
    users, movies = (pd.Index(others[column].unique()) for column in PAIR)

    def encode_pairs(table: pd.DataFrame) -> pd.Index:
        # An unknown id has index -1; the extra column keeps its key distinct from known pairs'.
        row, column = users.get_indexer(table["user_id"]), movies.get_indexer(table["movie_id"])
        return pd.Index(row * (len(movies) + 1) + column)

    return encode_pairs(rows).isin(encode_pairs(others))


def select_ratings(data: Dataset, keep_mask: Any, *tag_filters: TagFilter) -> Dataset:
    """Select ratings, and drop the tags that any filter marks: a tag reveals who saw a movie."""

    def read_tags() -> pd.DataFrame:
        if data.tags.empty:
            return data.tags
        hidden = np.any([tag_filter(data.tags) for tag_filter in tag_filters], axis=0)
        return data.tags[~hidden].reset_index(drop=True)

    return data.with_ratings(data.ratings[keep_mask]).with_tags(read_tags)


def create_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(check_integer(seed, "seed", 0))


def select_before(data: Dataset, cutoff: pd.Timestamp) -> Dataset:
    """Select the ratings and tags before `cutoff`, but no tag of a pair that is rated later."""
    keep_mask = data.ratings["timestamp"] < cutoff
    return select_ratings(
        data,
        keep_mask,
        lambda tags: ~(tags["timestamp"] < cutoff) | match_pairs(tags, data.ratings[~keep_mask]),
    )


def exclude_users(data: Dataset, user_ids: np.ndarray) -> tuple[Dataset, pd.DataFrame]:
    """Return `data` without these users, and their ratings."""
    mask = data.ratings["user_id"].isin(user_ids)
    train = select_ratings(data, ~mask, lambda tags: tags["user_id"].isin(user_ids))
    return train, data.ratings[mask]


def mark_last(
    ratings: pd.DataFrame,
    get_test_sizes: TestSizeRule,
    generator: np.random.Generator,
    times: pd.Series | None = None,
) -> np.ndarray:
    """Mark each user's last rows, ordered by `times` and then at random. One row stays unmarked."""
    users = pd.factorize(ratings["user_id"])[0]
    random_keys = generator.random(len(users))
    if times is None:
        order = np.argsort(users + random_keys / 2)
    else:
        order = np.lexsort((random_keys, times.to_numpy().view("int64"), users))
    sizes = np.bincount(users)
    counts = np.minimum(get_test_sizes(sizes), sizes - 1).astype(np.int64)
    mask = np.empty(len(users), dtype=bool)
    mask[order] = np.arange(len(users)) >= np.repeat(np.cumsum(sizes) - counts, sizes)
    return mask


def create_test_size_rule(test_share: float, rounding: TestSizeRule = np.rint) -> TestSizeRule:
    fraction = check_share(test_share)
    # The epsilon keeps a product such as 0.29 * 100 from rounding down to 28.
    return lambda sizes: rounding(fraction * sizes + 1e-9)


def sample_ids(
    ids: pd.Series, amount: float, name: str, generator: np.random.Generator
) -> np.ndarray:
    distinct = np.sort(np.asarray(ids.unique()))
    if not (isinstance(amount, Real) and 0 < amount < len(distinct)):
        raise InputError(
            Option(name),
            f" must be a fraction between 0 and 1 or a count below {len(distinct):,}, "
            f"got {amount!r}.",
        )
    count = int(amount) if amount >= 1 else max(1, round(amount * len(distinct)))
    return np.sort(generator.choice(distinct, count, replace=False))


def check_share(value: float) -> float:
    if not (isinstance(value, Real) and 0 < value < 1):
        raise InputError(Option("test_share"), f" must be between 0 and 1, got {value!r}.")
    return float(value)
