import sys

import pandas as pd
import pytest

from movierec import recommenders as models
from movierec.core.errors import InputError
from movierec.evaluation.default_models import create_default_models
from movierec.recommenders import requirements
from tests.recommenders.contract import (
    USERS,
    build_planted_data,
    build_planted_data_with_text,
    get_user_ratings,
)


@pytest.fixture(scope="module")
def model():
    return models.WeightedRules().fit(build_planted_data())


def test_extended_user_is_excluded_from_neighbours():
    fitted = models.UserNeighbours(k=5).fit(build_planted_data())
    same = get_user_ratings(build_planted_data(), 0).set_index("movie_id")["rating"].head(1)
    pd.testing.assert_frame_equal(fitted.recommend(user=0, rated=same), fitted.recommend(user=0))


@pytest.mark.parametrize("depth", [3, 100])
@pytest.mark.parametrize("filters", [{}, {"min_year": 1990}])
def test_stack_explanation_names_only_contributing_members(depth, filters):
    members = [models.EASE(), models.Popularity(), models.Genres()]
    stack = models.Stack(members, depth).fit(build_planted_data())
    lists = {m.name: m.recommend(user=0, n=depth, **filters)["movie_id"] for m in stack.fitted}
    actual = stack.recommend(user=0, n=3, **filters)
    assert len(actual) == 3
    for movie, because in zip(actual["movie_id"], actual["because"], strict=True):
        for name, movie_ids in lists.items():
            assert (f"{name}: " in because) == (movie in set(movie_ids))


@pytest.mark.parametrize("class_name", ["EASE", "PlainRules", "ItemNeighbours", "Plot"])
def test_one_star_rating_is_described_as_rated(class_name):
    fitted = getattr(models, class_name)(min_rating=None).fit(build_planted_data_with_text())
    assert fitted.recommend(rated={100: 1})["because"][0].startswith("you rated Film 100")
    assert fitted.recommend(liked=[100])["because"][0].startswith("you liked Film 100")


def test_content_fallback_names_missing_metadata(sample):
    because = models.Credits().fit(sample).recommend("Jumanji")["because"]
    assert because.str.startswith("popular, as this model knows nothing of your movies").all()


@pytest.mark.parametrize("dtype", ["int64", "str"])
def test_history_accepts_numeric_and_text_timestamps(model, dtype):
    history = get_user_ratings(build_planted_data(), 0).assign(user_id=-1)
    raw = history.assign(timestamp=history["timestamp"].astype(dtype))
    expected = model.recommend_users(history=history)
    pd.testing.assert_frame_equal(model.recommend_users(history=raw), expected)
    assert not model.recommend_users(history=history.drop(columns="timestamp")).equals(expected)


def test_a_movie_given_by_title_and_by_id_counts_once(model):
    history = pd.DataFrame(
        {"user_id": USERS + 9, "movie_id": ["Film 100", 100, 201], "rating": [5, 1, 5]}
    )
    expected = model.recommend_users(history=history[1:])
    pd.testing.assert_frame_equal(model.recommend_users(history=history), expected)


def test_a_series_of_stars_is_not_read_as_ids(model):
    user_movies = get_user_ratings(build_planted_data(), 0)
    for stars in (user_movies.set_index("movie_id")["rating"], pd.Series({"Film 100": 5})):
        with pytest.raises(InputError, match="rated="):
            model.recommend(stars)
    assert model.recommend(user_movies["movie_id"]).equals(
        model.recommend(user_movies["movie_id"].tolist())
    )


def test_unknown_filter_error_lists_filters(model):
    plot = models.Plot().fit(build_planted_data_with_text())
    for call in (
        lambda: model.similar(100, genre="Drama"),
        lambda: model.recommend_users(genre="Drama"),
        lambda: plot.similar_to("film", filters={"genre": "Drama"}),
        lambda: plot.similar_to("film", filters="Drama"),
    ):
        with pytest.raises(InputError, match="genres, without_genres"):
            call()


@pytest.mark.parametrize(
    ("class_name", "name"), [("EASE", "relative"), ("Plot", "tagline"), ("Embeddings", "tagline")]
)
def test_boolean_parameter_rejects_string(class_name, name):
    with pytest.raises(InputError, match=f"{name} must be True or False"):
        getattr(models, class_name)(**{name: "false"}).fit(build_planted_data())


def test_plain_rules_find_pairs_when_item_counts_exceed_pair_counts():
    baskets = [(1, 2), (1, 3), (2, 3)] * 5
    rows = [(user, movie, 5.0) for user, basket in enumerate(baskets) for movie in basket]
    fitted = models.PlainRules().fit(pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"]))
    assert fitted.recommend([1])["score"].tolist() == [0.5, 0.5]


@pytest.fixture(scope="module")
def sample_model(sample):
    return models.WeightedRules().fit(sample)


def test_dislike_does_not_promote_sequels(sample_model):
    disliked = {"The Lord of the Rings: The Fellowship of the Ring": 0.5}
    actual = sample_model.recommend(rated=disliked | {"Amelie": 5})
    assert not actual["title"].head(3).str.contains("Lord of the Rings").any()
    assert not actual["because"].str.contains("Fellowship").any()


def test_unknown_history_rows_are_skipped_and_reported(model):
    history = pd.DataFrame(
        {"user_id": [-1, -1, -2, -3], "movie_id": [100, "Nope", 200, 7], "rating": 5}
    )
    with pytest.warns(UserWarning, match="2 rows .*'Nope', 7"):
        actual = model.recommend_users(history=history, n=3)
    assert actual.attrs["unknown_rows"] == [1, 3]
    assert actual["user_id"].tolist() == [-3] * 3 + [-2] * 3 + [-1] * 3
    expected = model.recommend_users(history=history.iloc[[0, 2]], n=3)
    assert actual["movie_id"][3:].tolist() == expected["movie_id"].tolist()
    with pytest.raises(InputError, match="No movie is called 'Nope'"):
        model.recommend_users(history=history.iloc[[1]])


def test_interactive_session_prints_matched_titles(model, monkeypatch, capsys):
    model.recommend("film 100")
    assert not capsys.readouterr().out
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    model.recommend("film 100", rated={"film 201": 1, 202: 5})
    model.similar("film 305")
    first, second = capsys.readouterr().out.splitlines()
    assert "Film 100 (1980)" in first
    assert "Film 201 (1981)" in first
    assert "Film 305 (1985)" in second


@pytest.mark.parametrize(
    ("class_name", "package"), [("SVD", "scikit-surprise"), ("ALS", "implicit")]
)
def test_without_surprise_and_implicit(class_name, package, monkeypatch):
    for module in ("surprise", "implicit", "implicit.cpu.als"):
        monkeypatch.setitem(sys.modules, module, None)
    for newest, remedy in [((9, 0), f'pip install "{package}"'), ((3, 0), "on Python 3.0 to use")]:
        monkeypatch.setattr(requirements, "NEWEST_PYTHON_WITH_WHEELS", newest)
        with pytest.raises(InputError, match=remedy) as error:
            getattr(models, class_name)().fit(build_planted_data())
    assert "pip install" not in str(error.value)
    defaults = create_default_models(build_planted_data())
    assert class_name not in defaults
    assert (
        len(
            defaults["Blend" if class_name == "SVD" else "Stack"]
            .fit(build_planted_data())
            .recommend(100)
        )
        == 10
    )
