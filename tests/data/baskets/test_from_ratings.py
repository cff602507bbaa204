import pandas as pd
import pytest

import movierec as mr

RATINGS = pd.DataFrame(
    {"user_id": [1, 1, 2, 3, 4], "movie_id": [10, 20, 10, 10, 20], "rating": [5, 4, 3, 2, 4]}
)


def test_no_baskets_raises_with_the_cause():
    with pytest.raises(mr.InputError, match=r"No user has 3 likes.*the most is 2\. Lower min_size"):
        mr.Baskets.from_ratings(RATINGS, min_size=3)
    with pytest.raises(mr.InputError, match=r"(?s)scale.*min_rating"):
        mr.Baskets.from_ratings(RATINGS.assign(rating=[3, 1, 3, 2, 3]))


def test_dropping_most_users_is_described():
    assert "without 3 of 4 users" in mr.Baskets.from_ratings(RATINGS, min_size=2).describe()
    assert "without" not in mr.Baskets.from_ratings(RATINGS).describe()


@pytest.mark.parametrize("seed", range(3))
def test_sessions_keep_milliseconds_in_any_row_order(seed):
    times = pd.to_datetime([0, 1900, 2800, 100], unit="ms") + pd.Timedelta(days=15_000)
    ratings = pd.DataFrame({"user_id": [1, 1, 1, 2], "movie_id": [1, 2, 3, 1], "timestamp": times})
    baskets = mr.Baskets.from_ratings(ratings.sample(frac=1, random_state=seed), gap="1s")
    assert list(map(set, baskets.to_lists())) == [{1}, {2, 3}, {1}]
    assert baskets.ids.tolist() == [1, 1, 2]
