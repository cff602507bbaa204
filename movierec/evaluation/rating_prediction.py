"""Cross-validate rating predictions of classifiers, baselines and recommenders."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from movierec import metrics
from movierec.core.errors import InputError, Option
from movierec.core.progress import Progress
from movierec.core.validation import ensure_list
from movierec.data.dataset import Dataset
from movierec.data.loading import load
from movierec.data.splits import Split, k_fold
from movierec.evaluation.task import Models, label_models

MAX_LEVELS = 11  # a scale from 0 to 10; finer scales are discretised
ENCODING_FOLDS = 5  # scikit-learn's default for cross fitting


def compare_ratings(
    data: Dataset,
    models: Models | None = None,
    classifiers: Mapping[str, Any] | None = None,
    *,
    features: Sequence[str] | None = None,
    folds: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Cross-validate rating predictors, beside the majority class and a bias baseline.

    Parameters
    ----------
    data
        Ratings with stars.
    models
        Recommenders that predict ratings. Their accuracy is that of the nearest rating level.
    classifiers
        scikit-learn classifiers by name.
    features
        The classifiers' inputs, among movie_id, user_id, age, occupation and gender. None takes
        the movie, age and occupation, or the movie and the user where the data has neither.
    folds
        The number of folds.
    seed
        The random seed.

    Returns
    -------
    DataFrame
        One row per model: accuracy, rmse, mae and rmse_sd, the standard deviation over folds.

    Examples
    --------
    >>> compare_ratings(load(), folds=2)["model"].tolist()
    ['Majority guess', 'Bias baseline']
    """
    data = load(data)
    if not data.has_stars:
        raise InputError(
            f"Predicting ratings needs stars, and {data.name} is a log without any. "
            "Use mr.compare, which tests lists."
        )
    models = label_models(models) if models else {}
    classifiers = {} if classifiers is None else classifiers
    if not isinstance(classifiers, Mapping) or not all(
        isinstance(value, BaseEstimator) and not is_regressor(value)
        for value in classifiers.values()
    ):
        raise InputError(
            Option("classifiers"),
            ' must be scikit-learn classifiers by name, as in {"Bayes": GaussianNB()}, '
            f"got {classifiers!r:.80}.",
        )
    if invalid := [name for name, m in models.items() if not getattr(m, "predicts_ratings", False)]:
        raise InputError(f"{', '.join(invalid)} cannot predict ratings. Use mr.compare for lists.")
    features = resolve_features(data, features)
    rows = []
    with Progress() as progress:
        for split in progress.track(k_fold(data, folds, seed), "Cross-validating", folds):
            levels = np.sort(split.train.ratings["rating"].unique()).astype(float)
            if len(levels) > MAX_LEVELS:
                levels = np.linspace(levels[0], levels[-1], MAX_LEVELS)
            actual = split.test["rating"].to_numpy()
            predictions = _iter_predictions(split, models, classifiers, features, levels, seed)
            for index, (name, predicted) in enumerate(predictions):
                correct = _find_nearest(levels, predicted) == _find_nearest(levels, actual)
                errors = metrics.rmse(actual, predicted), metrics.mae(actual, predicted)
                rows.append((index, name, correct.mean(), *errors))
    columns = ["index", "model", "accuracy", "rmse", "mae"]
    by_model = pd.DataFrame(rows, columns=columns).groupby(columns[:2])
    table = by_model.mean().assign(rmse_sd=by_model["rmse"].std())
    return table.reset_index("model").reset_index(drop=True)


def resolve_features(data: Dataset, features: Sequence[str] | None) -> list[str]:
    """Validate `features` against the data's user attributes, or select the default ones."""
    attributes = data.users[["age", "occupation", "gender"]].dropna(axis=1, how="all").columns
    if features is None:
        return ["movie_id", *(attributes.drop("gender", "ignore").tolist() or ["user_id"])]
    features, available = ensure_list(features), ["movie_id", "user_id", *attributes]
    if not features or set(features) - set(available):
        raise InputError(
            Option("features"), f" can be any of {', '.join(available)} here, got {features}."
        )
    return features


def predict_from_biases(train: pd.DataFrame, pairs: pd.DataFrame) -> np.ndarray:
    """Predict the mean rating plus a user bias and a movie bias (Koren, 2010).

    Ten alternating rounds, regularised by 15 ratings for users and 10 for movies, as in Surprise.
    """
    (users, user_ids), (movies, movie_ids) = (pd.factorize(train[key]) for key in metrics.PAIR)
    ratings = train["rating"].to_numpy(float)
    residuals, user_bias = ratings - ratings.mean(), np.zeros(len(user_ids))
    for _ in range(10):
        movie_bias = np.bincount(movies, residuals - user_bias[users]) / (10 + np.bincount(movies))
        user_bias = np.bincount(users, residuals - movie_bias[movies]) / (15 + np.bincount(users))
    # An unknown id has index -1, which selects the appended 0.
    biases = np.append(user_bias, 0)[user_ids.get_indexer(pairs["user_id"])]
    biases += np.append(movie_bias, 0)[movie_ids.get_indexer(pairs["movie_id"])]
    return np.clip(ratings.mean() + biases, ratings.min(), ratings.max())


def _iter_predictions(
    split: Split,
    models: Mapping[str, Any],
    classifiers: Mapping[str, Any],
    features: list[str],
    levels: np.ndarray,
    seed: int,
) -> Iterator[tuple[str, np.ndarray]]:
    train, pairs = split.train.ratings, split.test[metrics.PAIR]
    classes = _find_nearest(levels, train["rating"].to_numpy())
    majority = np.full(len(pairs), levels[np.bincount(classes).argmax()])
    yield "Majority guess", majority
    yield "Bias baseline", predict_from_biases(train, pairs)
    if classifiers:
        train_inputs, test_inputs = _encode_features(split.train, pairs, features, seed)
        # With one class or constant inputs, classifiers raise errors or divide by zero.
        learnable = len(levels) > 1 and np.ptp(train_inputs, axis=0).any()
        for name, classifier in classifiers.items():
            fitted = clone(classifier).fit(train_inputs, classes) if learnable else None
            yield name, majority if fitted is None else levels[fitted.predict(test_inputs)]
    for name, model in models.items():
        yield name, np.asarray(model.with_params().fit(split.train).predict(pairs))


def _encode_features(
    train: Dataset, pairs: pd.DataFrame, features: list[str], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Encode each feature value as its mean training rating, since ids are not quantities.

    Cross fitting keeps a training row's own rating out of its features.
    """
    ratings = train.ratings["rating"].to_numpy(float)
    if len(ratings) < ENCODING_FOLDS:
        raise InputError(f"A fold has only {len(ratings)} ratings to train a classifier on.")
    rows = pd.concat([train.ratings[metrics.PAIR], pairs])
    if set(features) - set(metrics.PAIR):
        rows = rows.join(train.users.drop_duplicates("user_id").set_index("user_id"), on="user_id")
    codes = np.column_stack([pd.factorize(rows[feature])[0] for feature in features])
    train_codes, test_codes = np.split(codes, [len(ratings)])
    folds = KFold(ENCODING_FOLDS, shuffle=True, random_state=seed)
    encoder = make_pipeline(TargetEncoder(target_type="continuous", cv=folds), StandardScaler())
    return encoder.fit_transform(train_codes, ratings), encoder.transform(test_codes)


def _find_nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[:-1] + levels[1:]) / 2, values)
