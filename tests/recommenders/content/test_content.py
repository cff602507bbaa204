import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array
from sklearn.linear_model import Ridge

import movierec as mr
from movierec.core.errors import InputError
from movierec.data import splits
from movierec.evaluation import content, default_models
from movierec.recommenders import Blend, Cascade, Credits, Embeddings, Genres, LearnedContent, Plot
from movierec.recommenders.content.dense import solve_ridge
from movierec.recommenders.hybrids.ensembles import create_content_models, create_metadata_models
from movierec.text.embeddings import SMALL_MODEL

THEMES = [
    ["spaceship", "planet", "astronaut", "galaxy", "rocket", "orbit"],
    ["wedding", "bride", "romance", "kiss", "marriage", "groom"],
    ["cowboy", "sheriff", "saloon", "outlaw", "ranch", "cattle"],
]
MOVIES, USERS, BLANK = 60, 45, 60  # a movie's or a user's theme is its id modulo 3


def load_tables(directory, movies, ratings, plots):
    pd.DataFrame(movies).to_csv(directory / "movies.csv", index=False)
    pd.DataFrame(ratings, columns=["userId", "movieId", "rating"]).to_csv(
        directory / "ratings.csv", index=False
    )
    pd.DataFrame(plots).to_csv(directory / "plots.csv", index=False)
    return mr.load(directory, metadata=directory / "plots.csv")


@pytest.fixture(scope="module")
def themed_data(tmp_path_factory):
    """Plots and credits give a movie's theme away, and genres do not."""
    rng = np.random.default_rng(0)
    ids = np.arange(MOVIES)
    movies = {
        "movieId": [*ids, BLANK],
        "title": [*(f"Film{movie} (2000)" for movie in ids), "Unknown"],
        "genres": [*(["Drama", "Comedy"][movie % 2] for movie in ids), "(no genres scores)"],
    }
    plots = {
        "title": [f"Film{movie}" for movie in ids],
        "year": 2000,
        "overview": [" ".join(rng.choice(THEMES[movie % 3], 4, replace=False)) for movie in ids],
        "tagline": ["Twins forever" if movie < 2 else "" for movie in ids],
        "director": [f"Director {movie % 6}" for movie in ids],
        "cast": [f"Star {movie % 3}|Actor {movie % 9}" for movie in ids],
        "keywords": [THEMES[movie % 3][0] + "s" for movie in ids],
    }
    ratings = [
        (user, movie, 5 if user % 3 == movie % 3 else 2)
        for user in range(USERS)
        for movie in ids
        if rng.random() < (0.8 if user % 3 == movie % 3 else 0.1)
    ]
    return load_tables(tmp_path_factory.mktemp("themed_data"), movies, ratings, plots)


@pytest.fixture(scope="module", autouse=True)
def cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOVIEREC_CACHE", str(tmp_path_factory.mktemp("cache_directory")))
        yield


@pytest.fixture(
    scope="module",
    params=[Plot(), Credits(), LearnedContent(), Embeddings(SMALL_MODEL)],
    ids=lambda model: model.name,
)
def model(request, themed_data):
    if isinstance(request.param, Embeddings):
        pytest.importorskip("sentence_transformers")
    return request.param.with_params().fit(themed_data)


def test_ranks_unrated_movies_better_than_genres(model, themed_data):
    genres, actual = mr.compare(themed_data, [Genres(), model], split="movies", k=3)["ndcg"]
    assert actual > 0.7 > 0.55 > genres


def test_new_movie_is_matched_by_text_alone(model):
    text = "An astronaut flies his spaceship to a planet."
    assert set(model.similar_to(text, n=5)["movie_id"] % 3) == {0}
    assert set(model.audience(text, n=5)["user_id"] % 3) == {0}
    comedies = model.similar_to(text, n=3, filters={"genres": "Comedy"})
    assert (comedies["movie_id"] % 6).tolist() == [3, 3, 3]


def test_new_movie_scores_as_in_the_catalogue(model, themed_data):
    movie = themed_data.movies.iloc[3]
    facts = movie[["genres", "director", "cast", "keywords", "year"]].to_dict()
    audience = model.audience(movie["overview"], n=None, **facts).set_index("user_id")["score"]
    scores = model.recommend_users(candidates=[3]).set_index("user_id")["score"]
    assert len(scores)
    assert np.allclose(audience[scores.index], scores, atol=1e-5)


def test_new_user_is_served_from_genres(model):
    results = model.recommend(genres="comedy", n=5)
    assert (results["movie_id"] % 2).tolist() == [1] * 5
    assert results["because"].str.contains("Comedy").all()


@pytest.mark.parametrize(
    ("text", "facts", "message"),
    [
        (" ", {}, "knows no term"),
        (["a", "b"], {}, "one string"),
        ("rocket", {"actors": "Star 0"}, "got actors"),
        ("rocket", {"genres": "Opera"}, "no genre 'Opera'"),
        ("rocket", {"year": "soon"}, "year"),
        ("rocket", {"n": 0}, "n "),
    ],
)
def test_invalid_description_raises_input_error(model, text, facts, message):
    for method in (model.similar_to, model.audience):
        with pytest.raises(InputError, match=message):
            method(text, **facts)


@pytest.mark.parametrize("model_class", [Plot, Credits])
def test_movie_without_content_falls_back_to_popularity(model_class, themed_data):
    model = model_class().fit(themed_data)
    assert model.similar(BLANK).empty
    assert model.recommend([BLANK], n=3)["because"].str.startswith("popular").tolist() == [True] * 3


def test_credits_scores_match_manual_calculation(themed_data):
    # Each movie has a director, a star, an actor and a keyword: a squared length of 9 + 1 + 1 + 1.
    results = Credits().fit(themed_data).similar(0, n=None).set_index("movie_id")
    assert np.allclose(results["score"][[18, 6, 9, 3]], [12 / 12, 11 / 12, 3 / 12, 2 / 12])
    assert results.at[6, "because"] == "close to Film0 (2000): Director 0, Star 0, spaceships"
    assert 1 not in results.index
    stars = Credits(director=0, keywords=0, actors=1).fit(themed_data).similar(0, n=None)
    assert np.allclose(stars["score"], np.ones(19))


def test_tagline_is_used_only_if_requested(themed_data):
    assert 1 not in Plot().fit(themed_data).similar(0, n=None)["movie_id"].tolist()
    assert 1 in Plot(tagline=True).fit(themed_data).similar(0, n=None)["movie_id"].tolist()


def test_movie_without_a_plot_has_a_shorter_vector(themed_data):
    data = themed_data.with_ratings(themed_data.ratings)
    plots = themed_data.movies["overview"].mask(themed_data.movies["movie_id"] == 2)
    data.catalogue = type(data.catalogue)(themed_data.movies.assign(overview=plots))
    model = Plot().fit(data)
    # Its text is the one word "Drama", where the others have five.
    lengths = np.linalg.norm(model.vectors[[0, 2]].toarray(), axis=1)
    assert np.allclose(lengths, [1, 5**-0.5])


def test_pca_keeps_the_requested_components(themed_data):
    pytest.importorskip("sentence_transformers")
    embeddings = Embeddings(SMALL_MODEL, None).fit(themed_data).vectors
    reduced = Embeddings(SMALL_MODEL, 5).fit(themed_data)
    variances = np.linalg.svd(embeddings - embeddings.mean(axis=0), compute_uv=False) ** 2
    assert reduced.vectors.shape == (MOVIES + 1, 5)
    assert np.allclose(reduced.variance, variances[:5] / variances.sum(), atol=1e-4)


def test_ridge_matches_scikit_learn():
    inputs = random_array((40, 70), density=0.2, format="csr", random_state=0)
    targets = np.random.default_rng(0).normal(size=(40, 3))
    expected = Ridge(2, fit_intercept=False).fit(inputs.toarray(), targets).coef_.T
    assert np.allclose(solve_ridge(inputs, targets, 2), expected, atol=2e-3)


@pytest.mark.parametrize(
    "create_model",
    [
        lambda: Credits(director=-1),
        lambda: Credits(director=0, cast=0, keywords=0),
        lambda: Credits(actors=0),
        lambda: LearnedContent(["revenue"]),
        lambda: LearnedContent([]),
        lambda: LearnedContent(penalty=0),
        lambda: Embeddings(components=0),
    ],
)
def test_invalid_parameters_raise_input_error(create_model):
    with pytest.raises(InputError):
        create_model()


@pytest.fixture(scope="module")
def ratings_only_data(themed_data):
    return mr.load(themed_data.ratings)


@pytest.mark.parametrize("model_class", [Plot, Credits, LearnedContent, Embeddings])
def test_data_without_content_raises_with_a_metadata_hint(model_class, ratings_only_data):
    with pytest.raises(InputError, match="metadata="):
        model_class().fit(ratings_only_data)


def test_content_members_depend_on_the_data(themed_data, ratings_only_data, sample):
    assert list(create_metadata_models(themed_data)) == ["Plot", "Credits", "LearnedContent"]
    assert list(create_metadata_models(sample)) == ["Plot", "LearnedContent"]
    assert create_metadata_models(ratings_only_data) == {}
    assert [model.name for model in create_content_models(sample)] == ["Genres"]
    assert Cascade().fit(themed_data).fitted[1].name == "LearnedContent"
    assert "Credits" in [model.name for model in Blend()._create_default_members(themed_data)]


@pytest.mark.parametrize("installed", [True, False])
def test_default_models_depend_on_the_extras(installed, themed_data, sample, monkeypatch):
    monkeypatch.setattr("movierec.recommenders.requirements.find_spec", lambda _: installed)
    monkeypatch.setattr(default_models.embeddings, "is_installed", lambda: installed)
    extras = {"Embeddings, small model", "NeuralFactorisation", "LightFM"}
    assert extras & set(default_models.create_default_models(themed_data)) == (
        extras if installed else set()
    )
    assert "Embeddings, small model" not in default_models.create_default_models(sample)


def test_most_rated_keeps_only_those_movies(ratings_only_data):
    top = content.most_rated(ratings_only_data, 5)
    assert top.ratings["movie_id"].value_counts().tolist() == (
        ratings_only_data.ratings["movie_id"].value_counts().head(5).tolist()
    )
    assert len(top.movies) == 5
    assert not top.catalogue.has_titles


def test_real_plots_beat_genres_by_half_on_held_out_movies(shared_data):
    plots = shared_data / "metadata" / "ml-latest-small-metadata.csv"
    split = splits.whole_movies(mr.load(shared_data / "ml-latest-small", metadata=plots), seed=100)
    genres, actual = mr.compare(split.train, [Genres(), LearnedContent()], split=split)["ndcg"]
    assert actual > 1.5 * genres
