"""What every recommender must do, on data with planted tastes.

To test a model, in any test file:

    class TestMine(Contract):
        model = Mine()
"""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import movierec as mr

GENRES = ["Horror", "Comedy", "Western"]
WORDS = ["ghost haunts the crypt", "clown jokes at a wedding", "cowboy rides the prairie"]
SIZE = 20  # rated movies in each genre
UNRATED = [1000, 1001, 1002]  # one of each genre
USERS = 150
NO_LIKES = 999
UNSAVABLE_MODELS = "Embeddings", "LightFM", "NeuralFactorisation", "SASRec"
LIST_COLUMNS = ["movie_id", "title", "score", "because", "significant"]
FIGURES = r"count (\d+), confidence \d+%, lift ([\d.]+)"


def skip_without_dependency(model):
    if model.needs:
        pytest.importorskip(model.needs[0])


def get_genre(movie):
    """The genre of a movie. User `u` is a fan of genre `u % 3`."""
    return movie % 1000 if movie in UNRATED else movie // 100 - 1


def get_movie_ids(genre):
    return [100 * (genre + 1) + number for number in range(SIZE)]


@cache
def build_planted_data():
    """Fans love 12 movies of their genre and dislike 6 others. One more user likes nothing."""
    random = np.random.default_rng(7)
    rows = [(NO_LIKES, movie, 1.0) for movie in (100, 200, 300)]
    for user in range(USERS):
        user_movies, others = (
            get_movie_ids(user % 3),
            get_movie_ids((user + 1) % 3) + get_movie_ids((user + 2) % 3),
        )
        rows += [
            (user, m, random.choice([4.5, 5]))
            for m in random.choice(user_movies, 12, replace=False)
        ]
        rows += [
            (user, m, random.choice([1, 1.5])) for m in random.choice(others, 6, replace=False)
        ]
    ratings = pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"])
    ratings["timestamp"] = random.integers(10**9, 11 * 10**8, len(ratings))
    ids = [*get_movie_ids(0), *get_movie_ids(1), *get_movie_ids(2), *UNRATED]
    movies = pd.DataFrame(
        {
            "movie_id": ids,
            "title": [f"Film {movie} ({1980 + movie % 100})" for movie in ids],
            "genres": [GENRES[get_genre(movie)] for movie in ids],
        }
    )
    return mr.load(ratings, movies=movies)


@cache
def build_planted_data_with_text():
    """The same, with metadata that also tells the genres apart."""
    data = build_planted_data().with_ratings(build_planted_data().ratings)
    groups = [get_genre(movie) for movie in data.movies["movie_id"]]
    described = data.movies.assign(
        overview=[f"A {WORDS[element]}." for element in groups],
        director=[[f"Director {GENRES[element]}"] for element in groups],
        cast=[[f"Star {GENRES[element]}"] for element in groups],
        keywords=[WORDS[element].split()[:2] for element in groups],
    )
    data.catalogue = type(data.catalogue)(described)
    return data


def get_user_ratings(data, user):
    return data.ratings[data.ratings["user_id"] == user]


class Contract:
    model = None
    personal = True  # False where everyone gets the same list
    uses_dislikes = False  # True where a dislike must raise no score; baselines have no such rule

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def data(cls):
        skip_without_dependency(cls.model)
        return build_planted_data()

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls, data):
        model = cls.model.with_params()
        assert model.fit(data) is model
        return model

    def assert_mostly(self, movies, genres):
        assert len(movies)
        if self.personal:
            assert np.mean(np.array([get_genre(movie) for movie in movies]) == genres) >= 0.9

    def test_batch_lists_match_genre_and_exclude_rated_movies(self, fitted, data):
        lists = fitted.recommend_users(range(USERS), n=4)
        assert list(lists) == ["user_id", "rank", "movie_id", "score"]
        assert lists["user_id"].tolist() == np.repeat(range(USERS), 4).tolist()
        assert lists["rank"].tolist() == [1, 2, 3, 4] * USERS
        assert lists.merge(data.ratings, on=["user_id", "movie_id"]).empty
        assert (lists.groupby("user_id")["score"].diff().dropna() <= 0).all()
        self.assert_mostly(lists["movie_id"], lists["user_id"].to_numpy() % 3)

    def test_new_user_list_matches_genre_and_has_explanations(self, fitted):
        liked = ["Film 200", 201, "film 202 (1982)", 203, 204]
        actual = fitted.recommend(liked=liked, rated={100: 1, 300: 1}, n=5)
        assert list(actual) == LIST_COLUMNS
        assert len(actual) == 5
        assert actual["because"].str.len().min() > 5
        assert not actual["movie_id"].between(200, 204).any()
        self.assert_mostly(actual["movie_id"], 1)

    def test_single_user_list_equals_batch_list(self, fitted):
        batch = fitted.recommend_users([5, NO_LIKES, 4], n=5)
        assert batch["user_id"].unique().tolist() == [5, NO_LIKES, 4]
        for user, user_list in batch.groupby("user_id"):
            alone = fitted.recommend(user=user, n=5)
            assert alone["movie_id"].tolist() == user_list["movie_id"].tolist()
            np.testing.assert_allclose(alone["score"], user_list["score"], rtol=1e-3)

    def test_history_profile_and_ratings_agree(self, fitted, data):
        history = get_user_ratings(data, 7)[["movie_id", "rating"]].assign(user_id=5_000)
        batch = fitted.recommend_users([5_000], n=5, history=history[::-1])
        from_titles = fitted.recommend(rated=history.set_index("movie_id")["rating"].to_dict(), n=5)
        profile = fitted.recommend(profile=history.assign(liked=False), n=5)
        assert batch["movie_id"].tolist() == from_titles["movie_id"].tolist()
        pd.testing.assert_frame_equal(from_titles, profile)
        self.assert_mostly(from_titles["movie_id"], 1)

    def test_watched_movies_are_excluded(self, fitted):
        watched = fitted.recommend(liked=[100, 101], n=2)["movie_id"].tolist()
        profile = pd.DataFrame(
            {
                "movie_id": pd.array([100, 101, None, *watched], "Int64"),
                "rating": [np.nan, np.nan, 5, np.nan, np.nan],
                "liked": [True, True, False, False, False],
            }
        )
        actual = fitted.recommend(profile=profile, n=None)["movie_id"]
        assert len(actual)
        assert not actual.isin([100, 101, *watched]).any()

    def test_long_list_has_unique_unseen_movies_and_finite_scores(self, fitted, data):
        actual = fitted.recommend(user=3, n=10_000)
        assert actual["movie_id"].is_unique
        assert np.isfinite(actual["score"]).all()
        assert not actual["movie_id"].isin(get_user_ratings(data, 3)["movie_id"]).any()
        assert actual["movie_id"].isin(UNRATED).any() == fitted.uses_content

    def test_filters(self, fitted):
        actual = fitted.recommend(
            liked=[100, 101, 200], genres="horror", min_year=1985, max_year=1990
        )
        assert len(actual)
        assert actual["movie_id"].between(105, 110).all()
        actual = fitted.recommend(liked=[100, 200, 201], without_genres=["Horror", "Western"])
        assert set(map(get_genre, actual["movie_id"])) == {1}

    def test_candidates(self, fitted):
        lists = fitted.recommend_users(range(9), n=1, candidates=UNRATED)
        if fitted.uses_content:
            assert lists["movie_id"].tolist() == UNRATED * 3
        else:
            assert lists.empty

    def test_user_without_likes_gets_popular_movies(self, fitted, data):
        likes = data.ratings[data.ratings["rating"] >= 4]["movie_id"].value_counts()
        actual = fitted.recommend(n=5)
        assert likes[actual["movie_id"]].tolist() == likes.head(5).tolist()
        assert fitted.recommend(user=NO_LIKES)["because"].str.contains("no likes").all()

    def test_shared_options_return_valid_lists(self, fitted, data):
        lists = fitted.recommend_users([0, 1], n=5, novelty=0.5, diversity=0.5, explain=True)
        assert lists["rank"].tolist() == [1, 2, 3, 4, 5] * 2
        assert lists.merge(data.ratings, on=["user_id", "movie_id"]).empty
        assert not lists.duplicated(["user_id", "movie_id"]).any()
        shared = fitted.recommend_group([[100, 101], [102, 103]], n=4)
        assert list(shared) == LIST_COLUMNS
        assert not shared["movie_id"].between(100, 103).any()
        self.assert_mostly(shared["movie_id"], 0)

    def test_genres_alone_are_a_valid_query(self, fitted):
        assert (
            list(map(get_genre, fitted.recommend(genres=["Western"], n=3)["movie_id"])) == [2] * 3
        )

    def test_similar(self, fitted):
        actual = fitted.similar("Film 305", n=5)
        assert list(actual) == LIST_COLUMNS
        assert 305 not in actual["movie_id"].tolist()
        self.assert_mostly(actual["movie_id"], 2)
        assert fitted.similar(UNRATED[0]).empty != fitted.uses_content

    def test_refit_discards_previous_state(self, fitted, data):
        again = fitted.with_params()
        assert again.params == fitted.params
        again.fit(data.with_ratings(data.ratings[data.ratings["movie_id"] > 110])).recommend([201])
        again.fit(data)
        pd.testing.assert_frame_equal(again.recommend(user=1), fitted.recommend(user=1), rtol=1e-3)

    def test_explanations_quote_positive_rules_and_no_dislike(self, fitted, data):
        for user in (0, 1):
            disliked = get_user_ratings(data, user).query("rating < 3")["movie_id"]
            for because in fitted.recommend(user=user, n=30)["because"]:
                for count, lift in re.findall(FIGURES, because):
                    assert int(count) >= 3
                    assert float(lift) > 1
                assert not any(f"Film {movie} " in because for movie in disliked)

    def test_dislike_is_excluded_and_raises_no_score(self, fitted):
        for query in ({"liked": [100, 101, 200]}, {"user": 4}, {}):
            before = fitted.recommend(**query, n=None).set_index("movie_id")["score"]
            for disliked in before.index[[0, -1]]:
                after = fitted.recommend(**query, rated={disliked: 1}, n=None)
                after = after.set_index("movie_id")["score"]
                assert disliked not in after.index
                if self.uses_dislikes:
                    assert (after <= before.reindex(after.index) + 1e-6).all()

    def test_loaded_model_returns_equal_lists(self, fitted, tmp_path):
        if fitted.name in UNSAVABLE_MODELS:
            with pytest.raises(mr.InputError, match="cannot be saved"):
                fitted.save(tmp_path / "model")
            return
        fitted.save(tmp_path / "model")
        loaded = mr.recommenders.load(tmp_path / "model")
        assert repr(loaded) == repr(fitted)
        for query in (
            lambda model: model.recommend(
                user=3 if fitted.stores_ratings else None, liked=[110], n=None
            ),
            lambda model: model.recommend("film 101", rated={200: 1}, min_year=1990),
            lambda model: model.recommend(genres="Comedy"),
            lambda model: model.similar(305),
        ):
            pd.testing.assert_frame_equal(query(loaded), query(fitted))

    def test_tuning_grid_has_valid_parameters(self, data):
        for name, values in self.model.tuning_grid(data).items():
            for value in values:
                assert self.model.with_params(**{name: value}).params[name] == value

    def test_predictions(self, fitted, data):
        pairs = data.ratings.sample(200, random_state=0)
        if not fitted.predicts_ratings:
            with pytest.raises(mr.InputError, match="does not predict"):
                fitted.predict(pairs)
            return
        errors = fitted.predict(pairs[["user_id", "movie_id"]]) - pairs["rating"]
        assert errors.abs().mean() < 0.7 * (pairs["rating"] - pairs["rating"].mean()).abs().mean()
        unknown_pairs = pd.DataFrame({"user_id": [1, 5_000], "movie_id": [UNRATED[0], 100]})
        assert all(1 <= stars <= 5 for stars in fitted.predict(unknown_pairs))

    def test_invalid_queries_raise_input_error(self, fitted):
        with pytest.raises(mr.InputError, match="no user 1500"):
            fitted.recommend(user=1500)
        with pytest.raises(mr.InputError, match="Did you mean"):
            fitted.recommend(liked=["Flim 100"])
        with pytest.raises(mr.InputError, match="not fitted"):
            fitted.with_params().recommend(liked=[100])
