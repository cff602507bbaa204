import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.data import splits
from movierec.recommenders import NextRules, Popularity, WeightedRules
from tests.recommenders.next_rules.synthetic import DAY, make_evening_log, make_ratings

COLUMNS = ["user_id", "anchor_id", "rank", "movie_id", "score"]


@pytest.fixture(scope="module")
def model():
    return NextRules().fit(make_evening_log())


def test_shelves_exclude_watched_and_repeated_movies(model):
    ratings = make_evening_log().ratings
    shelves = model.recommend_shelves(range(60), n=4)
    assert list(shelves) == COLUMNS
    assert shelves["rank"].tolist() == [1, 2, 3, 4] * 3 * 60
    assert shelves.merge(ratings, on=["user_id", "movie_id"]).empty
    assert not shelves.duplicated(["user_id", "movie_id"]).any()
    assert (shelves.groupby(["user_id", "anchor_id"])["score"].diff().dropna() <= 0).all()
    latest = ratings.sort_values("timestamp").groupby("user_id").tail(10)
    anchors = shelves[["user_id", "anchor_id"]].set_axis(["user_id", "movie_id"], axis=1)
    assert splits.match_pairs(anchors, latest).all()
    alone = model.recommend_shelves([7], n=4)
    pd.testing.assert_frame_equal(alone, shelves.query("user_id == 7").reset_index(drop=True))


def test_each_shelf_follows_its_anchor(model):
    history = make_ratings([(-1, movie, 10**9 + movie * DAY) for movie in (3, 66, 129)])
    shelves = model.recommend_shelves(history=history, n=5)
    assert set(shelves["anchor_id"]) == {3, 66, 129}
    assert (shelves["movie_id"] // 60 == shelves["anchor_id"] // 60).all()


def test_candidates_restrict_the_movies_but_not_the_anchors(model):
    shelves = model.recommend_shelves(range(20), candidates=range(0, 300, 2))
    assert (shelves["movie_id"] % 2 == 0).all()
    assert (shelves["anchor_id"] % 2 == 1).any()


def test_rewatch_counts_as_recent(model):
    rows = [(-1, 64, 10**9), *((-1, movie, 10**9 + (movie + 1) * DAY) for movie in range(12))]
    rewatch = (-1, 64, 10**9 + 99 * DAY)
    for events, expected in ((rows, False), ([rewatch, *rows], True)):
        history = make_ratings(events).drop(columns="rating")
        shelves = model.recommend_shelves(history=history)
        assert (64 in set(shelves["anchor_id"])) == expected


def test_rewatch_after_the_cutoff_does_not_reach_a_training_part():
    rows = [(-1, 64, 10**9), *((-1, movie, 10**9 + (movie + 1) * DAY) for movie in range(12))]
    log = make_ratings([*rows, (-1, 64, 2 * 10**9)]).astype({"timestamp": "datetime64[s]"})
    data = mr.load(pd.concat([make_evening_log().ratings, log]).drop(columns="rating"))
    for part, expected in ((data, True), (splits.at_time(data).train, False)):
        shelves = WeightedRules().fit(part).recommend_shelves([-1])
        assert (64 in set(shelves["anchor_id"])) == expected


def test_disliked_movie_is_no_anchor(sample):
    history = pd.DataFrame({"user_id": -1, "movie_id": [1, 260], "rating": [5, 1]})
    shelves = WeightedRules(max_movies=300).fit(sample).recommend_shelves(history=history)
    assert set(shelves["anchor_id"]) == {1}


def test_first_shelf_beats_popularity_in_a_backtest():
    split = splits.at_time(make_evening_log())
    shelves = NextRules().fit(split.train).recommend_shelves(shelf_count=1)
    result = mr.evaluation.evaluate(make_evening_log(), [shelves, Popularity()], split=split)
    assert result.differences("Popularity", "hit_rate")["verdict"].item() == "better"


def test_empty_result_has_the_columns_and_invalid_arguments_raise(model):
    assert list(model.recommend_shelves([])) == COLUMNS
    assert np.issubdtype(model.recommend_shelves([])["rank"].dtype, np.integer)
    with pytest.raises(mr.InputError, match="shelf_count"):
        model.recommend_shelves(shelf_count=0)
