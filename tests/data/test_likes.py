import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.core.errors import InputError
from movierec.data.likes import is_like


def make_ratings(values, users=1):
    return pd.DataFrame({"user_id": users, "rating": np.float32(values)})


def test_threshold_is_inclusive():
    assert is_like(make_ratings([3.5, 4, 5])).tolist() == [False, True, True]
    assert is_like(make_ratings([3.6, 3.3]), np.float64(3.6)).tolist() == [True, False]
    assert is_like(make_ratings([0.5, 9]), None).tolist() == [True, True]
    assert is_like(make_ratings([]), relative=True).tolist() == []


def test_relative_likes_are_above_the_users_mean():
    frame = make_ratings([1, 2, 3, 4, 5, 5, 5, 2, 2], list("aaabbccdd"))
    assert np.flatnonzero(is_like(frame, relative=True)).tolist() == [2, 4, 5, 6]


def test_ratings_out_of_ten_require_scale_or_threshold():
    with pytest.raises(InputError, match="scale=10"):
        is_like(make_ratings([4, 9]))
    assert is_like(make_ratings([4, 9]), 8).tolist() == [False, True]


@pytest.mark.parametrize("threshold", ["4", True, float("nan")])
def test_threshold_is_a_number(threshold):
    with pytest.raises(InputError, match="min_rating"):
        is_like(make_ratings([4]), threshold)


def test_scale_without_likes_raises_input_error():
    table = make_ratings([1, 2, 3] * 40, np.arange(120)).assign(movie_id=1)
    with pytest.raises(InputError, match="scale=3"):
        mr.Baskets.from_ratings(table)
    assert len(mr.Baskets.from_ratings(table, min_rating=2)) == 80
    assert len(mr.Baskets.from_ratings(mr.load(table, scale=3))) == 40
