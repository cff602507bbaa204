from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from movierec.recommenders import SASRec
from tests.recommenders.contract import Contract

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs the extra 'neural'")

MOVIE_COUNT = 40


def make_cyclic_ratings(seconds_apart):
    """Each user watches 12 movies in the order of their ids, round a ring, from a random start."""
    starts = np.random.default_rng(0).integers(MOVIE_COUNT, size=200)
    rows = [
        (user, (start + step) % MOVIE_COUNT, 5, 10**9 + step * seconds_apart)
        for user, start in enumerate(starts)
        for step in range(12)
    ]
    return pd.DataFrame(rows, columns=["user_id", "movie_id", "rating", "timestamp"])


class TestSASRec(Contract):
    model = SASRec(factors=16, layers=1, epochs=25, patience=None, learning_rate=0.01)


@pytest.mark.parametrize("seconds_apart", [1, 0])
def test_model_learns_time_order_and_not_id_order(seconds_apart):
    model = SASRec(factors=16, layers=1, length=8, ahead=1, epochs=15, learning_rate=0.01)
    model.fit(make_cyclic_ratings(seconds_apart))
    top_movies = np.array(
        [model.recommend([movie], n=1)["movie_id"].item() for movie in range(MOVIE_COUNT)]
    )
    successor_rate = np.mean(top_movies == (np.arange(MOVIE_COUNT) + 1) % MOVIE_COUNT)
    assert successor_rate > 0.9 if seconds_apart else successor_rate < 0.5
    assert model.best_epoch == model.history.set_index("epoch")["validation_ndcg"].idxmax()


def test_padding_does_not_change_scores():
    model = SASRec(factors=8, epochs=1, patience=None).fit(make_cyclic_ratings(1))
    history = make_cyclic_ratings(1).query("user_id < 2").drop(index=range(3, 12))
    alone = model.recommend_users([0], history=history[:3])
    padded = model.recommend_users([0, 1], history=history).query("user_id == 0")
    pd.testing.assert_frame_equal(alone, padded, atol=1e-4)
