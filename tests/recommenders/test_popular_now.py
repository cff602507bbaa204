import pandas as pd
import pytest

from movierec.recommenders import Popularity, PopularNow
from tests.recommenders.contract import Contract

DAY = 86_400
LIKES = [
    *((f"early {n}", "classic", 1) for n in range(5)),
    *((f"middle {n}", "fad", 10) for n in range(3)),
    *((f"late {n}", "premiere", 20) for n in range(2)),
    ("ann", "own", 11),
]
RATINGS = pd.DataFrame(
    [(user, movie, 5, 10**9 + day * DAY) for user, movie, day in LIKES],
    columns=["user_id", "movie_id", "rating", "timestamp"],
)


class TestPopularNow(Contract):
    model = PopularNow(window=300, now="user")
    personal = False


@pytest.mark.parametrize(
    ("now", "first", "because"),
    [("user", "fad", "3 of the latest 4 likes"), ("end", "premiere", "2 of the latest 2 likes")],
)
def test_window_ends_at_now_and_includes_tied_timestamps(now, first, because):
    result = PopularNow(window=2, now=now).fit(RATINGS).recommend(user="ann")
    assert result["movie_id"].tolist()[:2] == [first, "classic"]
    assert because in result["because"][0]


def test_undated_user_gets_the_last_window():
    assert PopularNow(2, "user").fit(RATINGS).recommend(["own"])["movie_id"][0] == "premiere"


def test_without_timestamps_it_equals_popularity():
    undated = RATINGS.drop(columns="timestamp")
    actual, expected = (
        model_class().fit(undated).recommend_users() for model_class in (PopularNow, Popularity)
    )
    assert actual["movie_id"].equals(expected["movie_id"])
