"""The definition of a like, for baskets, recommenders and metrics alike."""

import math

import numpy as np
import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_number

STARS = 5  # MovieLens's scale, to which all others are converted


def is_like(
    ratings: pd.DataFrame, min_rating: float | None = 4, relative: bool = False
) -> np.ndarray:
    """Return a boolean for each row of `ratings`: whether that rating is a like.

    Parameters
    ----------
    ratings : pandas.DataFrame
        A table with the columns `user_id` and `rating`, such as `Dataset.ratings`.
    min_rating : float or None
        The lowest rating that is a like. None makes every rating one.
    relative : bool
        A like is a rating above the user's own mean. `min_rating` still decides for a user whose
        ratings are all equal.

    Examples
    --------
    >>> ratings = pd.DataFrame({"user_id": [1, 1, 2, 2], "rating": [2.0, 3.0, 4.0, 5.0]})
    >>> is_like(ratings).tolist(), is_like(ratings, relative=True).tolist()
    ([False, False, True, True], [False, True, False, True])
    """
    values = ratings["rating"].to_numpy()
    if not relative:
        return _apply_threshold(values, min_rating)
    users, _ = pd.factorize(ratings["user_id"])
    means = np.bincount(users, weights=values) / np.bincount(users)
    # The margin keeps a rating that equals the mean from exceeding it through rounding.
    is_above = values > (means + 1e-6 * np.abs(means))[users]
    is_constant = (np.bincount(users[is_above], minlength=len(means)) == 0)[users]
    return is_above | (
        is_constant & _apply_threshold(values, min_rating if is_constant.any() else None)
    )


def binarize_ratings(
    ratings: pd.DataFrame, min_rating: float | None = 4, relative: bool = False
) -> np.ndarray:
    """Apply `is_like` to a whole data set, and raise an error if no rating is a like."""
    liked = is_like(ratings, min_rating, relative)
    if len(liked) and not liked.any():
        top = float(str(ratings["rating"].max()))  # a float32 3.3 stays 3.3
        rescale = [" If that is near the best possible rating, load the data with ",
                   Option("scale", max(1, math.ceil(top))), "."]  # fmt: skip
        raise InputError(
            f"The highest rating is {top:g}, so none reaches the like threshold of {min_rating:g}.",
            *(rescale if top < STARS - 1 else []),
            " To lower the threshold, give ",
            Option("min_rating", int(top) if top.is_integer() else top),
            ".",
        )
    return liked


def _apply_threshold(values: np.ndarray, min_rating: float | None) -> np.ndarray:
    if min_rating is None:
        return np.ones(len(values), dtype=bool)
    threshold, top = check_number(min_rating, "min_rating"), np.fmax.reduce(values, initial=0)
    if threshold <= STARS < top:
        scale = 10 if top <= 10 else 100 if top <= 100 else math.ceil(top)
        raise InputError(
            f"Ratings go up to {top:g}, but a like threshold of {threshold:g} assumes "
            f"{STARS} stars. Convert them to stars by loading them with ",
            Option("scale", scale),
            ", or give a threshold on their own scale, such as ",
            Option("min_rating", round(0.8 * scale)),
            *([". If they are counts or prices, give ", Option("implicit", True)] * bool(top > 10)),
            ".",
        )
    # A Python float takes the array's precision, so 3.7 reaches 3.7 in float32 too.
    return values >= threshold
