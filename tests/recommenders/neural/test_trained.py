import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec import metrics
from movierec.core.errors import InputError
from movierec.data import splits
from movierec.recommenders import LightFM, NeuralFactorisation
from movierec.recommenders.neural import training
from movierec.recommenders.neural.lightfm import encode_features
from tests.recommenders.contract import Contract, build_planted_data_with_text


def skip_without_extra(model):
    module, _, extra = model.needs
    return pytest.mark.skipif(not find_spec(module), reason=f"needs the extra {extra!r}")


torch, lightfm = skip_without_extra(NeuralFactorisation), skip_without_extra(LightFM)
each_model = pytest.mark.parametrize(
    "model_class",
    [
        pytest.param(model_class, marks=skip_without_extra(model_class))
        for model_class in (NeuralFactorisation, LightFM)
    ],
)
GENRES = ["Horror", "Comedy"]


@pytest.fixture(scope="module")
def two_clusters(tmp_path_factory):
    """Even users like even movies, which are horror. Nobody rates 60 to 62; 62 has no features."""
    generator = np.random.default_rng(0)
    users, movies = np.nonzero(generator.random((200, 60)) < 0.4)
    stars = np.where(users % 2 == movies % 2, 4, 1) + generator.integers(2, size=len(users))
    directory = tmp_path_factory.mktemp("ratings")
    ratings = pd.DataFrame({"userId": users, "movieId": movies, "rating": stars})
    ratings.to_csv(directory / "ratings.csv", index=False)
    rows = [(movie, f"Film {movie} (1990)", GENRES[movie % 2]) for movie in range(62)]
    rows.append((62, "Blank", "(no genres listed)"))
    catalogue = pd.DataFrame(rows, columns=["movieId", "title", "genres"])
    catalogue.to_csv(directory / "movies.csv", index=False)
    return mr.load(directory)


@torch
class TestMSE(Contract):
    model = NeuralFactorisation(regularisation=4, epochs=10)  # The default suits longer histories.


@torch
class TestMAE(Contract):
    model = NeuralFactorisation(loss="mae", regularisation=2, epochs=10)


@lightfm
class TestWARP(Contract):
    model = LightFM()


@lightfm
class TestBPRWithMetadata(Contract):
    model = LightFM(loss="bpr")

    @pytest.fixture(scope="class")
    @classmethod
    def data(cls):
        return build_planted_data_with_text()

    def test_uses_the_credits(self, fitted):
        assert fitted.features["movies"] == ["genres", "decade", "director", "cast", "keywords"]


@each_model
@pytest.mark.parametrize("rows", [1, 3, 4])
def test_minimal_data_with_string_ids(model_class, rows):
    table = {"user_id": ["ann", "bo", "bo", "cy"], "movie_id": list("aabc"), "rating": [5, 5, 5, 1]}
    model = model_class(epochs=3).fit(pd.DataFrame(table).head(rows))
    assert model.history.empty
    assert sorted(model.recommend(user="ann")["movie_id"]) == ["b", "c"][: max(0, rows - 2)]
    assert "a" not in model.similar("a")["movie_id"].tolist()


@each_model
def test_model_depends_on_seed_only(model_class, two_clusters):
    first, same, other = (
        model_class(epochs=2, seed=seed).fit(two_clusters).movie_vectors for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, same)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("model_class", [NeuralFactorisation, LightFM])
def test_a_missing_extra_names_the_command(model_class, two_clusters, monkeypatch):
    monkeypatch.setitem(sys.modules, model_class.needs[0], None)
    with pytest.raises(InputError, match=f'pip install "{model_class.needs[1]}"'):
        model_class().fit(two_clusters)


@pytest.mark.parametrize("model_class", [NeuralFactorisation, LightFM])
@pytest.mark.parametrize(
    ("name", "value"),
    [("loss", "l1"), ("epochs", 0), ("patience", 1.5), ("seed", -1), ("learning_rate", 0)],
)
def test_invalid_parameters_raise_input_error(model_class, name, value):
    with pytest.raises(InputError, match=name):
        model_class(**{name: value})


@each_model
def test_early_stopping_is_followed_by_a_refit_on_all_ratings(model_class, two_clusters):
    model = model_class(patience=2).fit(two_clusters)
    measure, sign = model.monitored
    assert model.best_epoch == (sign * model.history[measure]).idxmax() + 1
    assert len(model.history) == model.best_epoch + 2
    unvalidated = model_class(epochs=model.best_epoch, patience=None).fit(two_clusters)
    assert unvalidated.history.empty
    np.testing.assert_array_equal(model.movie_vectors, unvalidated.movie_vectors)


@each_model
def test_validation_ratings_are_not_learnt_from(model_class, two_clusters):
    matrices = []

    class Recording(model_class):
        def iter_epochs(self, users):
            matrices.append(users.rated)
            return super().iter_epochs(users)

        def validate_epoch(self, train, validation):
            matrices.append(validation.rated)
            return super().validate_epoch(train, validation)

    Recording(epochs=1).fit(two_clusters)
    train, validation, final = matrices
    assert train.multiply(validation).sum() == 0 < validation.nnz
    assert train.nnz + validation.nnz == final.nnz == len(two_clusters.ratings)


@each_model
def test_large_data_gets_fewer_epochs_and_serves_users_outside_the_sample(
    model_class, two_clusters, monkeypatch
):
    monkeypatch.setattr(training, "BUDGET", 30_000)
    model = model_class(max_ratings=2_000, patience=None).fit(two_clusters)
    assert model.best_epoch == 15
    assert len(model.sample_users()) < 100
    lists = model.recommend_users(n=3)
    assert lists["user_id"].nunique() == 200
    assert (lists["user_id"] % 2 == lists["movie_id"] % 2).mean() > 0.95


@torch
@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize("scale", [1, 20])
def test_rmse_approaches_the_noise_level_on_any_scale(two_clusters, loss, scale):
    split = splits.random_per_user(two_clusters)
    ratings = split.train.ratings
    train = split.train.with_ratings(ratings.assign(rating=scale * ratings["rating"]))
    model = NeuralFactorisation(loss=loss, regularisation=2, epochs=8, min_rating=None).fit(train)
    # The noise alone has an RMSE of 0.5, and predicting the mean 1.58.
    assert 0.45 < metrics.rmse(split.test["rating"], model.predict(split.test) / scale) < 0.7
    assert model.history["validation_loss"].min() > 0.2 * scale


@torch
@pytest.mark.parametrize(("loss", "expected"), [("mse", 4.2), ("mae", 5)])
def test_mse_finds_the_mean_and_mae_the_median(loss, expected):
    users, movies = np.indices((60, 60)).reshape(2, -1)
    stars = np.where(np.random.default_rng(0).random(len(users)) < 0.2, 1, 5)
    ratings = pd.DataFrame({"user_id": users, "movie_id": movies, "rating": stars})
    model = NeuralFactorisation(loss=loss, epochs=10, patience=None).fit(ratings)
    assert model.predict(ratings).mean() == pytest.approx(expected, abs=0.15)


@torch
def test_fit_restores_pytorch_global_state(two_clusters):
    import torch

    state, threads = torch.get_rng_state(), torch.get_num_threads()
    NeuralFactorisation(epochs=1).fit(two_clusters)
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


@lightfm
@pytest.mark.parametrize("loss", ["warp", "bpr"])
def test_an_unrated_movie_is_scored_by_its_features(two_clusters, loss):
    model = LightFM(loss=loss, epochs=10, patience=None).fit(two_clusters)
    for cluster in (0, 1):
        result = model.recommend([cluster, cluster + 2], candidates=[60, 61, 62])
        assert result["movie_id"].tolist() == [60 + cluster, 61 - cluster]
        assert (model.recommend([60 + cluster], n=5)["movie_id"] % 2 == cluster).all()
        assert (model.similar(60 + cluster, n=5)["movie_id"] % 2 == cluster).all()
    without_features = model.with_params(movie_features=False).fit(two_clusters)
    assert without_features.recommend([0], candidates=[60, 61]).empty
    assert without_features.recommend([60])["because"].str.startswith("popular").all()


@lightfm
def test_contributions_add_up_to_the_score(two_clusters):
    model = LightFM(epochs=3).fit(two_clusters)
    user = model.train.take([5])
    movies = np.arange(60)
    blank = model.score(user.filter_entries(np.zeros(len(user.movies), bool)))
    parts = model.compute_contributions(user, movies)
    np.testing.assert_allclose(parts.sum(axis=0), (model.score(user) - blank)[0, :60], atol=1e-4)
    assert not parts[~user.liked].any()


@lightfm
def test_validation_precision_and_recall_agree_with_the_library(two_clusters):
    from lightfm import evaluation
    from scipy.sparse import csr_matrix

    model = LightFM(epochs=2, patience=None).fit(two_clusters)
    validation = np.arange(len(model.train.movies)) % 7 == 0
    train, validation = (
        model.train.filter_entries(~validation),
        model.train.filter_entries(validation),
    )
    actual = model.validate_epoch(train, validation)
    matrices = [csr_matrix(part[:, :60]) for part in (validation.likes, train.rated)]
    rows = {"user_features": model._user_rows, "item_features": model._movie_rows}
    for name in ("precision", "recall"):
        expected = getattr(evaluation, f"{name}_at_k")(model.model, *matrices, k=10, **rows)
        assert actual[name] == pytest.approx(expected.mean(), abs=1e-3)


@lightfm
def test_user_features_determine_scores_without_informative_likes(two_clusters):
    ratings = two_clusters.ratings[two_clusters.ratings["user_id"] >= 2]
    same = pd.DataFrame({"user_id": [0, 1], "movie_id": 62, "rating": 5.0})
    data = two_clusters.with_ratings(pd.concat([same, ratings]))
    users = pd.DataFrame({"user_id": range(200), "occupation": ["a", "b"] * 100})
    data._tables, data._readers = {}, {"users": lambda: users}
    model = LightFM(epochs=10, patience=None).fit(data)
    assert model.features["users"] == ["occupation"]
    scores = model.score(model.train.take([0, 1]))[:, :60]
    differences = scores[0] - scores[1]
    assert differences[0::2].min() > 0 > differences[1::2].max()


def test_features_need_five_rows_and_have_unit_norm_by_group():
    groups = {
        "keywords": pd.Series([["a", "b", "a"]] * 5 + [["a", "c"]] * 5 + [[]]),
        "director": pd.Series(["x"] + [None] * 10),
    }
    used, indicators = encode_features(groups, np.arange(11) < 9)
    assert used == ["keywords"]
    np.testing.assert_allclose(indicators.toarray()[[0, 9, 10]], [[0.5**0.5] * 2, [1, 0], [0, 0]])


@lightfm
def test_extended_user_retains_features(two_clusters):
    data = two_clusters.with_ratings(two_clusters.ratings)
    users = pd.DataFrame({"user_id": range(200), "occupation": ["a", "b"] * 100})
    data._tables, data._readers = {}, {"users": lambda: users}
    model = LightFM(epochs=3, patience=None).fit(data)
    assert model.features["users"]
    same = two_clusters.ratings.query("user_id == 0").set_index("movie_id")["rating"].head(1)
    pd.testing.assert_frame_equal(model.recommend(user=0, rated=same), model.recommend(user=0))
