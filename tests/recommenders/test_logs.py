"""Models on a log without stars, and profiles that are such a log."""

import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec import recommenders as models
from movierec.recommenders.requirements import get_skip_reason
from tests.recommenders.contract import build_planted_data, get_genre

NAMES = [
    *("Popularity", "PopularNow", "PaperRules", "PlainRules", "EASE", "WeightedRules", "NextRules"),
    *("UserNeighbours", "ItemNeighbours", "ALS", "Genres", "Plot", "LearnedContent", "LightFM"),
    *("SparseRules", "Cascade", "Stack", "Blend"),
]
WATCHED = pd.DataFrame({"movie_id": [200, 201], "rating": np.nan, "liked": False})


@pytest.fixture(scope="module")
def log():
    views = build_planted_data().ratings.query("rating >= 4").drop(columns="rating")
    return mr.load(views, movies=build_planted_data().movies)


@pytest.mark.parametrize("name", NAMES)
def test_log_explanations_mention_no_like_or_rating(name, log):
    model = getattr(models, name)()
    if skip_reason := get_skip_reason(model, log):
        pytest.skip(skip_reason)
    model.fit(log)
    for query in ({"user": 1}, {"profile": WATCHED}, {"liked": [200, 201]}):
        actual = model.recommend(**query, n=4)
        assert name.startswith("Popular") or set(map(get_genre, actual["movie_id"])) == {1}
        assert not actual["because"].str.contains("liked|likes|rated|rating").any()
    history = WATCHED[["movie_id"]].assign(user_id=-1)
    batch = model.recommend_users(history=history, n=4)
    assert batch["movie_id"].tolist() == actual["movie_id"].tolist()
    assert not model.predicts_ratings


def test_loaded_model_retains_log_status(log, tmp_path):
    models.WeightedRules(min_rating=9).fit(log).save(tmp_path / "model")
    because = models.load(tmp_path / "model").recommend(profile=WATCHED)["because"]
    assert because.str.startswith("you watched Film 20").all()


def test_rating_features_raise_input_error_on_log(log):
    neighbours = models.UserNeighbours().fit(log)
    for call in (
        lambda: models.SVD().fit(log),
        lambda: models.NeuralFactorisation().fit(log),
        lambda: models.ItemNeighbours(rank_by="rating").fit(log),
        lambda: neighbours.predict(log.ratings),
        lambda: neighbours.recommend(user=1, threshold=0.8),
    ):
        with pytest.raises(mr.InputError, match="needs stars"):
            call()


def test_viewings_alone_give_personal_list():
    model = models.WeightedRules().fit(build_planted_data())
    actual = model.recommend(profile=WATCHED)
    assert actual["movie_id"].equals(model.recommend([200, 201])["movie_id"])
    assert actual["because"].str.startswith("you watched Film 20").all()
    assert set(map(get_genre, model.recommend(100, profile=WATCHED)["movie_id"])) == {0}
