import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from movierec import recommenders as models
from movierec.recommenders import ranking
from tests.recommenders.contract import UNRATED, build_planted_data

PAGE = Path(__file__).parents[2] / "docs" / "recommenders.md"


@pytest.fixture(scope="module")
def model():
    return models.WeightedRules().fit(build_planted_data())


@given(st.integers(0, 999), st.integers(1, 700), st.integers(1, 40), st.sampled_from([3, 1000]))
def test_select_top_n_equals_truncated_sort(seed, width, n, levels):
    random = np.random.default_rng(seed)
    scores = random.integers(-1, levels, (3, width)).astype(np.float32)
    ties = random.integers(0, 3, width)
    actual = ranking.select_top_n(scores, n, 0, ties)
    for row in range(3):
        best = sorted(np.flatnonzero(scores[row] > 0), key=lambda c: (-scores[row, c], -ties[c], c))
        assert actual.movies[actual.users == row].tolist() == best[:n]


def test_lists_are_independent_of_block_size_and_row_order(model, monkeypatch):
    complete = model.recommend_users()
    monkeypatch.setattr(ranking, "BLOCK_USERS", 7)
    shuffled = build_planted_data().with_ratings(
        build_planted_data().ratings.sample(frac=1, random_state=0)
    )
    pd.testing.assert_frame_equal(model.with_params().fit(shuffled).recommend_users(), complete)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"user": "1"}, "no user '1'.*include 1"),
        ({"user": [1, 2]}, "recommend_users"),
        ({"liked": [7]}, "No movie has the id 7"),
        ({"liked": {100: 1}}, "rated="),
        ({"rated": [100]}, "stars by movie"),
        ({"rated": {100: 9}}, "from 0 to 5"),
        ({"rated": {100: "good"}}, "must be a number"),
        ({"profile": "ratings.csv"}, "read_profile"),
        ({"profile": pd.DataFrame({"movie_id": [100], "rating": [9]})}, "stars from 0 to 5"),
        ({"genres": "Horor"}, "genres are Comedy, Horror"),
        ({"min_year": 2000, "max_year": 1990}, "Swap"),
        ({"threshold": 0.8}, "does not predict"),
    ],
)
def test_invalid_query_raises_input_error(model, arguments, message):
    with pytest.raises(mr.InputError, match=message):
        model.recommend(**arguments)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: models.EASE(regularisation=-1), "above 0"),
        (lambda: models.WeightedRules(max_movies=50_000), "at most 15,000"),
        (lambda: models.EASE().with_params(regularization=1), "has regularisation"),
        (lambda: models.PlainRules(by="cosin"), "by must be.*cosine"),
        (lambda: models.Blend([models.EASE]), "takes models"),
        (lambda: models.EASE(min_rating=5.5).fit(build_planted_data()), "is a like"),
    ],
)
def test_invalid_parameter_raises_input_error(make, message):
    with pytest.raises(mr.InputError, match=message):
        make()


def test_unknown_likes_get_popular_movies_of_their_genre(model):
    actual = model.recommend(UNRATED[1])
    assert actual["because"].str.contains("too few users like").sum() == 10
    assert actual["movie_id"].between(200, 219).all()


def test_known_user_combines_with_new_ratings(model):
    first = model.recommend(user=1)["movie_id"]
    more = model.recommend(user=1, rated={first[0]: 1})["movie_id"]
    assert set(more[:3]) < set(first[1:])


def test_relative_likes_apply_to_new_users():
    model = models.EASE(relative=True).fit(build_planted_data())
    assert model.recommend(rated={100: 1, 200: 3}, n=5)["movie_id"].between(201, 219).sum() == 5


def test_custom_model_takes_parameters_and_needs_a_score_per_movie():
    class Newest(models.Recommender):
        sign: int = 1

        def learn(self, data):
            self.years = data.movies["year"].to_numpy(int)

        def score(self, users):
            return np.tile(self.sign * self.years, (len(users), 1))

    oldest = Newest().with_params(sign=-1).fit(build_planted_data())
    assert set(oldest.recommend([101, 102], n=3)["movie_id"]) == {100, 200, 300}
    oldest.years = oldest.years[1:]
    with pytest.raises(mr.InputError, match="a column for each movie"):
        oldest.recommend([101])


def test_custom_constructor_raises_input_error():
    with pytest.raises(mr.InputError, match="annotated attribute"):

        class Custom(models.Popularity):
            def __init__(self, sign=1):
                self.sign = sign


def test_annotation_may_name_an_undefined_type():
    class Custom(models.Popularity):
        encoder: Undefined | None = None  # noqa: F821

    assert repr(Custom().with_params(encoder=1).fit(build_planted_data())).endswith(
        "Custom(encoder=1)"
    )


def test_manual_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pd.option_context("display.max_columns", None):
        exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)), {})
    assert "you liked Alien (1979)" in capsys.readouterr().out
