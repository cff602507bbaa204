import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import movierec as mr
from movierec.data import splits
from movierec.evaluation import compare_ratings
from movierec.evaluation.rating_prediction import predict_from_biases, resolve_features


def make_dense_dataset(stars):
    users, movies = np.indices(stars.shape).reshape(2, -1)
    return mr.load(pd.DataFrame({"user_id": users, "movie_id": movies, "rating": stars.ravel()}))


def test_bias_baseline_agrees_with_surprise(small):
    surprise = pytest.importorskip("surprise")
    split = splits.whole_movies(small)
    train, test = split.train.ratings, pd.concat([split.test[:50], split.train.ratings[::50]])
    table = surprise.Dataset.load_from_df(train.iloc[:, :3], surprise.Reader(rating_scale=(0.5, 5)))
    reference = surprise.BaselineOnly(verbose=False).fit(table.build_full_trainset())
    expected = [reference.predict(row.user_id, row.movie_id).est for row in test.itertuples()]
    assert predict_from_biases(train, test) == pytest.approx(expected, abs=1e-5)


def test_noise_cannot_be_predicted():
    """With two ratings a movie, a held-out one in the movie's mean would leak the target."""
    data = make_dense_dataset(np.random.default_rng(0).choice([1, 5], (2, 1500)))
    classifiers = {"tree": DecisionTreeClassifier(random_state=0), "linear": LogisticRegression()}
    table = compare_ratings(data, classifiers=classifiers, folds=3)
    assert table["accuracy"].between(0.45, 0.55).all()


def test_a_planted_pattern_is_found():
    data = make_dense_dataset(np.tile([1, 2, 5, 5], (60, 5)))
    table = compare_ratings(data, classifiers={"tree": DecisionTreeClassifier(max_depth=3)})
    majority, _, tree = table.itertuples()
    assert (majority.accuracy, majority.mae) == pytest.approx((0.5, 1.75))
    assert (tree.accuracy, tree.rmse) == (1, 0)


@pytest.mark.filterwarnings("error")
def test_one_level_and_a_continuous_scale():
    classifiers = {"bayes": GaussianNB(), "linear": LogisticRegression()}
    assert (
        compare_ratings(make_dense_dataset(np.full((9, 9), 3)), None, classifiers)["rmse"] == 0
    ).all()
    fine = make_dense_dataset(np.random.default_rng(0).uniform(0, 5, (30, 30)))
    assert compare_ratings(fine, None, classifiers, folds=2)["accuracy"].max() < 0.2


def test_invalid_arguments_raise_input_error(small):
    assert resolve_features(small, None) == ["movie_id", "user_id"]
    with pytest.raises(mr.InputError, match="any of movie_id, user_id here"):
        compare_ratings(small, features=["age"])
    with pytest.raises(mr.InputError, match="EASE cannot predict"):
        compare_ratings(small, [mr.recommenders.EASE()])


def test_published_baseline_and_demographics_on_ml_100k(shared_data):
    data = mr.load(shared_data / "ml-100k")
    assert resolve_features(data, None) == ["movie_id", "age", "occupation"]
    majority, baseline, bayes = compare_ratings(data, None, {"bayes": GaussianNB()}).itertuples()
    assert majority.accuracy == pytest.approx(34_174 / 100_000)
    assert baseline.rmse == pytest.approx(0.944, abs=0.002)  # Surprise's own table
    assert bayes.accuracy > majority.accuracy


def test_frame_without_models_returns_baselines(small):
    expected = compare_ratings(small, folds=2)
    pd.testing.assert_frame_equal(compare_ratings(small.ratings, [], folds=2), expected)


@pytest.mark.parametrize(
    "classifiers", [[GaussianNB()], {"a": GaussianNB}, {"a": LinearRegression()}]
)
def test_classifiers_are_checked(small, classifiers):
    with pytest.raises(mr.InputError, match="classifiers by name"):
        compare_ratings(small, classifiers=classifiers)
