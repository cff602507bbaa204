"""`Split`, and the splitters that hold out ratings, users or movies at random."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_integer
from movierec.data.dataset import Dataset
from movierec.data.splits.subsets import (
    TagFilter,
    TestSizeRule,
    check_share,
    create_generator,
    create_test_size_rule,
    exclude_users,
    k_core,
    mark_last,
    match_pairs,
    only_likes,
    sample_ids,
    select_before,
    select_ratings,
)


@dataclass(frozen=True, eq=False)
class Split:
    """Data to fit on, and the ratings to test on. Empty or overlapping parts raise `InputError`.

    Parameters
    ----------
    description
        What is held out, as a phrase.
    train
        The training part. In a rolling split, the ratings before the first cutoff.
    test
        The held-out ratings. In a rolling split they have the column `cutoff`.
    history
        The ratings that the fitted model is given of test users who are not in `train`.
    candidates
        The ids of the movies to rank. None ranks the whole catalogue.
    resplit
        Creates the validation split from `train`. None takes `random_per_user`.
    by_time
        Whether a user's held-out ratings follow their known ones.
    source
        In a rolling split, the data from which each cutoff's training part is selected.
    """

    description: str
    train: Dataset = field(repr=False)
    test: pd.DataFrame = field(repr=False)
    history: pd.DataFrame | None = field(default=None, repr=False)
    candidates: np.ndarray | None = field(default=None, repr=False)
    resplit: Callable[[Dataset], Split] | None = field(default=None, repr=False)
    by_time: bool = field(default=False, repr=False)
    source: Dataset | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.test.empty or self.train.ratings.empty:
            raise InputError(
                f"Holding out {self.description} leaves nothing to "
                f"{'test' if self.test.empty else 'train'} on. "
                "Use more ratings, another test_share or another split."
            )
        visible = [self.train.ratings, *([] if self.history is None else [self.history])]
        if overlap_count := sum(int(match_pairs(part, self.test).sum()) for part in visible):
            raise InputError(
                f"The parts of this split overlap: {overlap_count:,} of the ratings in train or "
                "history are also in test. Keep each user's rating of a movie in one part."
            )

    @property
    def known(self) -> pd.DataFrame:
        """The ratings that a model has of the test users."""
        return self.train.ratings if self.history is None else self.history

    def validation(self) -> Split:
        """Split the training part by the same method, for tuning."""
        return (self.resplit or random_per_user)(self.train)

    def iter_folds(self) -> Iterator[tuple[pd.Timestamp | None, Split]]:
        """Yield each cutoff of a rolling split with its own `Split`, or else `(None, self)`."""
        if self.source is None:
            yield None, self
            return
        for cutoff, test in self.test.groupby("cutoff"):
            train = select_before(self.source, cutoff)
            yield cutoff, replace(self, train=train, test=test, source=None)


def random_per_user(data: Dataset, test_share: float = 0.2, seed: int = 0) -> Split:
    """Hold out a random fraction of each user's ratings. Every user keeps at least one.

    Parameters
    ----------
    data
        The ratings.
    test_share
        The fraction to hold out.
    seed
        The random seed.

    Examples
    --------
    >>> import movierec as mr
    >>> random_per_user(mr.load(), 0.1).description
    "a random 10% of each user's ratings"
    """
    test_mask = mark_last(data.ratings, create_test_size_rule(test_share), create_generator(seed))
    resplit = partial(random_per_user, test_share=test_share, seed=seed + 1)
    return hold_out(f"a random {test_share:.0%} of each user's ratings", data, test_mask, resplit)


def unseen_users(
    data: Dataset, test_share: float = 0.2, seed: int = 0, users: float = 0.2
) -> Split:
    """Exclude some users from training, and give the fitted model part of their ratings.

    Parameters
    ----------
    data
        The ratings.
    test_share
        The fraction of those users' ratings to hold out. The rest is the split's `history`.
    seed
        The random seed.
    users
        The fraction of users to exclude or, from 1 up, their number.

    Examples
    --------
    >>> import movierec as mr
    >>> unseen_users(mr.load(), users=50).history["user_id"].nunique()
    50
    """
    generator = create_generator(seed)
    user_ids = sample_ids(data.ratings["user_id"], users, "users", generator)
    get_test_sizes = create_test_size_rule(test_share)
    description = f"{test_share:.0%} of the ratings of {len(user_ids):,} users unseen in training"
    split = _split_unseen(description, *exclude_users(data, user_ids), get_test_sizes, generator)
    resplit = partial(unseen_users, test_share=test_share, seed=seed + 1, users=users)
    return replace(split, resplit=resplit)


def whole_movies(data: Dataset, test_share: float = 0.2, seed: int = 0) -> Split:
    """Hold out every rating and tag of some movies, and rank only those: the cold start.

    Parameters
    ----------
    data
        The ratings.
    test_share
        The fraction of the rated movies to hold out.
    seed
        The random seed.

    Examples
    --------
    >>> import movierec as mr
    >>> len(whole_movies(mr.load(), 0.1).candidates)
    907
    """
    movies = data.ratings["movie_id"]
    movie_ids = sample_ids(movies, check_share(test_share), "test_share", create_generator(seed))
    resplit = partial(whole_movies, test_share=test_share, seed=seed + 1)
    split = hold_out(
        f"all ratings of {len(movie_ids):,} movies",
        *(data, movies.isin(movie_ids).to_numpy(), resplit),
        lambda tags: tags["movie_id"].isin(movie_ids),
    )
    return replace(split, candidates=movie_ids)


def k_fold(data: Dataset, folds: int = 5, seed: int = 0) -> Iterator[Split]:
    """Partition the ratings into equal random folds, and hold out each in turn.

    Parameters
    ----------
    data
        The ratings.
    folds
        The number of folds.
    seed
        The random seed.

    Examples
    --------
    >>> import movierec as mr
    >>> [len(fold.test) for fold in k_fold(mr.load(), 2)]
    [50002, 50002]
    """
    folds = check_integer(folds, "folds", 2)
    fold_indices = create_generator(seed).permutation(len(data.ratings)) % folds
    resplit = partial(random_per_user, test_share=1 / folds, seed=seed + 1)
    return (
        hold_out(f"fold {index + 1} of {folds}", data, fold_indices == index, resplit)
        for index in range(folds)
    )


def liang(data: Dataset, test_share: float = 0.2, seed: int = 0, users: int = 10_000) -> Split:
    """Apply the protocol of Liang et al. (2018) for ML-20M, with our own random sample of users.

    Only likes count, of users with at least five. Test users' movies that no training user liked
    are dropped.

    Parameters
    ----------
    data
        The ratings.
    test_share
        The fraction of each test user's likes to hold out.
    seed
        The random seed.
    users
        The number of test users. As many are reserved for validation.
    """
    likes = k_core(only_likes(data), per_user=5, per_movie=1)
    user_count = likes.ratings["user_id"].nunique()
    if user_count <= 2 * users:
        raise InputError(
            f"This protocol reserves twice {users:,} users, and the data has {user_count:,} with "
            'five likes. It is meant for "ml-20m"; on less data pass ',
            *(Option("split", "users"), "."),
        )
    generator = create_generator(seed)
    user_ids = sample_ids(likes.ratings["user_id"], 2 * users, "users", generator)
    user_ids = generator.permutation(user_ids)
    train, excluded = exclude_users(likes, user_ids)
    excluded = excluded[excluded["movie_id"].isin(train.ratings["movie_id"].unique())]
    description = f"{test_share:.0%} of the likes of {users:,} unseen users (Liang et al.)"
    get_test_sizes = create_test_size_rule(test_share, np.floor)
    validation, test = (
        _split_unseen(
            description, train, excluded[excluded["user_id"].isin(ids)], get_test_sizes, generator
        )
        for ids in (user_ids[users:], user_ids[:users])
    )
    return replace(test, resplit=lambda _: validation)


def hold_out(
    description: str,
    data: Dataset,
    test_mask: np.ndarray,
    resplit: Callable[[Dataset], Split],
    *tag_filters: TagFilter,
    by_time: bool = False,
) -> Split:
    """Split `data` by `test_mask`. Training loses the tested pairs' tags, and those of a filter."""
    test = data.ratings[test_mask].reset_index(drop=True)
    train = select_ratings(data, ~test_mask, partial(match_pairs, others=test), *tag_filters)
    return Split(description, train, test, resplit=resplit, by_time=by_time)


def _split_unseen(
    description: str,
    train: Dataset,
    ratings: pd.DataFrame,
    get_test_sizes: TestSizeRule,
    generator: np.random.Generator,
) -> Split:
    """Divide the `ratings` of users who are not in `train` into a test part and a history."""
    test_mask = mark_last(ratings, get_test_sizes, generator)
    test, history = (ratings[mask].reset_index(drop=True) for mask in (test_mask, ~test_mask))
    return Split(description, train, test, history)
