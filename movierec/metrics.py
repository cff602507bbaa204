"""Metrics of ranked lists and of predicted ratings.

Lists are a frame of user_id, rank (from 1) and movie_id, as `recommend_users` returns them.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from movierec.core.errors import InputError
from movierec.core.validation import check_integer

PAIR = ["user_id", "movie_id"]
ACCURACY = ["ndcg", "precision", "recall", "capped_recall", "map", "mrr", "hit_rate"]


def truncate_lists(lists: pd.DataFrame, k: int) -> pd.DataFrame:
    """Validate and truncate lists. A repeated movie is kept at its first rank only.

    Parameters
    ----------
    lists
        The columns user_id, rank and movie_id.
    k
        The highest rank to keep.
    """
    if missing := [column for column in [*PAIR, "rank"] if column not in lists]:
        raise InputError(f"lists needs user_id, rank and movie_id; it lacks {', '.join(missing)}.")
    ranks = pd.to_numeric(lists["rank"], errors="coerce").astype(float)
    lists = lists.assign(rank=ranks)
    if not ((ranks >= 1) & (ranks % 1 == 0)).all() or lists.duplicated(["user_id", "rank"]).any():
        raise InputError("Ranks must be integers from 1, each at most once for a user.")
    lists = lists[ranks <= check_integer(k, "k")].astype({"rank": int})
    return lists.sort_values("rank", kind="stable").drop_duplicates(PAIR)


def accuracy(lists: pd.DataFrame, relevant: pd.DataFrame, k: int = 10) -> pd.DataFrame:
    """Compute the metrics of `ACCURACY` at `k`, one row for each user in `relevant`.

    A user without a list scores 0, so skipping hard users gains nothing. Precision divides by `k`,
    recall by the number of relevant movies, and capped recall and MAP by the smaller of the two.
    MRR is the reciprocal rank of the first hit.

    Parameters
    ----------
    lists
        The columns user_id, rank and movie_id.
    relevant
        The held-out likes: user_id and movie_id.
    k
        The list length.

    Examples
    --------
    >>> lists = pd.DataFrame({"user_id": 1, "rank": [1, 2], "movie_id": [7, 8]})
    >>> relevant = pd.DataFrame({"user_id": [1, 2], "movie_id": [8, 9]})
    >>> accuracy(lists, relevant, k=2)["ndcg"].round(3).tolist()
    [0.631, 0.0]
    """
    if missing := [column for column in PAIR if column not in relevant]:
        raise InputError(f"relevant needs user_id and movie_id; it lacks {', '.join(missing)}.")
    k = check_integer(k, "k")
    relevant, lists = relevant[PAIR].drop_duplicates(), truncate_lists(lists, k)
    relevant_counts = relevant.groupby("user_id").size()
    # An empty frame's ids may have any dtype, on which a merge raises an error.
    hits = lists[[*PAIR, "rank"]].merge(relevant, on=PAIR) if len(lists) else lists
    users = relevant_counts.index.get_indexer(hits["user_id"])
    ranks = hits["rank"].to_numpy(float)

    def sum_by_user(values: np.ndarray) -> np.ndarray:
        return np.bincount(users, values, len(relevant_counts))

    hit_counts = sum_by_user(np.ones(len(hits)))
    hit_numbers = hits.groupby("user_id")["rank"].rank().to_numpy(float)
    max_hits = np.minimum(relevant_counts.to_numpy(), k)
    ideal_gain = np.cumsum(1 / np.log2(np.arange(max_hits.max(initial=0)) + 2))[max_hits - 1]
    columns = {
        "ndcg": np.minimum(sum_by_user(1 / np.log2(ranks + 1)) / ideal_gain, 1),
        "precision": hit_counts / k,
        "recall": hit_counts / relevant_counts.to_numpy(),
        "capped_recall": hit_counts / max_hits,
        "map": sum_by_user(hit_numbers / ranks) / max_hits,
        "mrr": sum_by_user((hit_numbers == 1) / ranks),
        "hit_rate": (hit_counts > 0).astype(float),
    }
    return pd.DataFrame(columns, index=relevant_counts.index)


def popularity(ratings: pd.DataFrame) -> pd.Series:
    """Compute, for each movie, the fraction of users who rated it.

    Parameters
    ----------
    ratings
        One row per user_id and movie_id.

    Examples
    --------
    >>> popularity(pd.DataFrame({"user_id": [1, 1, 2], "movie_id": [7, 8, 7]})).to_dict()
    {7: 1.0, 8: 0.5}
    """
    return ratings["movie_id"].value_counts(sort=False) / ratings["user_id"].nunique()


def coverage(lists: pd.DataFrame, movies: ArrayLike) -> float:
    """Compute the fraction of movies that are in any list. It grows with the number of lists.

    Parameters
    ----------
    lists
        A frame with the column movie_id.
    movies
        The ids of all movies.

    Examples
    --------
    >>> coverage(pd.DataFrame({"movie_id": [7, 7, 8]}), [6, 7, 8, 9])
    0.5
    """
    return float(pd.Index(movies).unique().isin(lists["movie_id"]).mean())


def novelty(lists: pd.DataFrame, shares: pd.Series) -> float:
    """Compute the mean of -log2 of the listed movies' popularity, in bits; NaN for no movies.

    Parameters
    ----------
    lists
        A frame with the column movie_id.
    shares
        The result of `popularity`. A movie that it lacks takes its minimum.

    Examples
    --------
    >>> novelty(pd.DataFrame({"movie_id": [7, 8]}), pd.Series({7: 1 / 2, 8: 1 / 8}))
    2.0
    """
    return float(-np.log2(shares.reindex(lists["movie_id"], fill_value=shares.min())).mean())


def popularity_bias(lists: pd.DataFrame, relevant: pd.DataFrame, shares: pd.Series) -> float:
    """Divide the mean popularity of the listed movies by that of the held-out likes.

    Parameters
    ----------
    lists, relevant
        Frames of user_id and movie_id. Each user has equal weight in both means.
    shares
        The result of `popularity`.

    Examples
    --------
    >>> lists, likes = (pd.DataFrame({"user_id": [1], "movie_id": [movie]}) for movie in (7, 8))
    >>> popularity_bias(lists, likes, pd.Series({7: 0.5, 8: 0.25}))
    2.0
    """

    def average_popularity(pairs: pd.DataFrame) -> float:
        values = shares.reindex(pairs["movie_id"], fill_value=0.0)
        return float(values.groupby(pairs["user_id"].to_numpy()).mean().mean())

    return average_popularity(lists) / (average_popularity(relevant) or np.nan)


def rmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the root mean squared error.

    Parameters
    ----------
    actual, predicted
        Equally many finite ratings.

    Examples
    --------
    >>> rmse([5, 3, 1, 2], [3, 3, 1, 2])
    1.0
    """
    return float(np.sqrt(np.mean(_compute_errors(actual, predicted) ** 2)))


def mae(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the mean absolute error.

    Parameters
    ----------
    actual, predicted
        Equally many finite ratings.

    Examples
    --------
    >>> mae([5, 3, 1, 2], [3, 3, 1, 2])
    0.5
    """
    return float(np.mean(np.abs(_compute_errors(actual, predicted))))


def _compute_errors(actual: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    ratings, predictions = np.asarray(actual, float), np.asarray(predicted, float)
    if ratings.shape != predictions.shape or not np.isfinite(predictions).all():
        raise InputError(
            f"Each of the {ratings.size:,} ratings needs one prediction, got "
            f"{np.isfinite(predictions).sum():,} finite ones. Predict the mean for unknown pairs."
        )
    if not ratings.size or not np.isfinite(ratings).all():
        raise InputError("actual must hold one actual rating or more, and no missing value.")
    return predictions - ratings
