"""Train/test splits. The training part of a `Split` contains no held-out rating or tag.

>>> import movierec as mr
>>> split = random_per_user(mr.load())
>>> len(split.train.ratings) + len(split.test)
100004
"""

from collections.abc import Callable

from movierec.core.validation import check_choice
from movierec.data.dataset import Dataset
from movierec.data.splits.splitters import (
    Split,
    k_fold,
    liang,
    random_per_user,
    unseen_users,
    whole_movies,
)
from movierec.data.splits.subsets import k_core, match_pairs, only_likes, sample_users
from movierec.data.splits.temporal import at_time, last_per_user, latest_per_user, rolling

__all__ = [
    "SPLITTERS",
    "Split",
    "at_time",
    "create_split",
    "k_core",
    "k_fold",
    "last_per_user",
    "latest_per_user",
    "liang",
    "match_pairs",
    "only_likes",
    "random_per_user",
    "rolling",
    "sample_users",
    "unseen_users",
    "whole_movies",
]

SPLITTERS: dict[str, Callable[..., Split]] = {
    "random": random_per_user,
    "rolling": rolling,
    "latest": latest_per_user,
    "time": at_time,
    "last": last_per_user,
    "users": unseen_users,
    "movies": whole_movies,
    "liang": liang,
}


def create_split(data: Dataset, split: str | Split, seed: int = 0) -> Split:
    """Call a splitter by name, with its default parameters.

    Parameters
    ----------
    data
        The ratings.
    split
        A key of `SPLITTERS`. A `Split` is returned unchanged.
    seed
        The random seed.

    Examples
    --------
    >>> import movierec as mr
    >>> create_split(mr.load(), "last").description
    "each user's last 3 ratings"
    """
    if isinstance(split, Split):
        return split
    check_choice(split, "split", SPLITTERS)
    return SPLITTERS[split](data, seed=seed)
