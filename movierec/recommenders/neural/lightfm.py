"""LightFM (Kula, 2015): a user's or a movie's embedding is the sum of its features' embeddings."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix, csr_array, csr_matrix, eye_array, hstack

from movierec.data.baskets.builder import AGE_EDGES
from movierec.data.dataset import Dataset
from movierec.recommenders.histories import Histories
from movierec.recommenders.matrix_factorisation import compute_cosines
from movierec.recommenders.model import Count, Flag, Fraction, Positive, make_grid_around
from movierec.recommenders.movie_index import build_indicators
from movierec.recommenders.neural.training import EpochRecommender
from movierec.recommenders.requirements import import_dependency

MAX_ACTORS = 3  # later cast members say little about a movie
MIN_FEATURE_COUNT = 5  # a feature of fewer movies or users is little more than their id
FEATURE_WEIGHT = 0.3  # of each feature group, where the user's or movie's own id has 1
SHRINKAGE = 4  # pseudo-likes that shrink a short history towards the mean user
RIDGE = 0.02  # the penalty of the user map, per user


class LightFM(EpochRecommender):
    """Learns to rank each like above other movies, from ids and from features.

    Parameters
    ----------
    loss
        "warp" optimises the top of the list, and "bpr" its whole order.
    components
        The length of an embedding.
    movie_features
        Whether to use genres and decade, and any director, first three actors and keywords.
    user_features
        Whether to use gender, age band and occupation, where the data has them.
    regularisation
        LightFM's `item_alpha` and `user_alpha`. None is 50 over the rating count, at most 0.001.
    learning_rate
        AdaGrad's learning rate.
    epochs, patience, max_ratings, seed
        Control training; see `EpochRecommender`.
    """

    loss: Literal["warp", "bpr"] = "warp"
    components: Count = 50
    movie_features: Flag = True
    user_features: Flag = True
    regularisation: Fraction | None = None
    learning_rate: Positive = 0.05

    uses_content = True
    needs = "lightfm", "lightfm-next>=1.19", "lightfm"
    monitored = "ndcg", 1

    @staticmethod
    def get_default_penalty(n_ratings: int) -> float:
        # LightFM shrinks every weight at every like, so more ratings need less.
        return min(1e-3, 50 / n_ratings)

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        default = self.get_default_penalty(
            min(len(data.ratings), self.max_ratings or len(data.ratings))
        )
        return {"regularisation": make_grid_around(default, 0.2, 0.5, 2)}

    def learn(self, data: Dataset) -> None:
        users = self.sample_users()
        rated = users.counts > 0
        movie_groups, movie_indicators = encode_features(
            get_movie_features(data.movies) if self.movie_features else {}, rated
        )
        user_groups, user_indicators = encode_features(
            get_user_features(data.users, self.user_ids) if self.user_features else {},
            np.isin(self.train.rows, users.rows),
        )
        self.features = {"movies": movie_groups, "users": user_groups}
        # Unrated movies stay out of training, which would treat them as negatives.
        self._rated = np.flatnonzero(rated)
        self._movie_rows = _prepend_ids(movie_indicators[rated])
        self._user_rows = _prepend_ids(user_indicators[users.rows])
        default = self.get_default_penalty(len(users.movies))
        self._penalty = default if self.regularisation is None else self.regularisation
        self.run_epochs(users)
        self._embed_movies(movie_indicators, users.counts[rated])
        self._fit_user_map(users, user_indicators)

    def iter_epochs(self, users: Histories) -> Iterator[object]:
        self.model = import_dependency(self).LightFM(
            self.components,
            loss=self.loss,
            learning_rate=self.learning_rate,
            item_alpha=self._penalty,
            user_alpha=self._penalty,
            random_state=np.random.RandomState(np.random.MT19937(self.seed)),
        )
        likes = coo_matrix(users.likes[:, self._rated])
        # On one thread, as more would race and make the result irreproducible.
        while True:
            yield self.model.fit_partial(likes, self._user_rows, self._movie_rows)

    def validate_epoch(self, train: Histories, validation: Histories) -> dict[str, float]:
        def score_users(users: Histories) -> np.ndarray:
            biases, vectors = self.model.get_item_representations(self._movie_rows)
            rows = self._user_rows[np.searchsorted(train.identities, users.identities)]
            scores = np.zeros((len(users), users.n_movies), np.float32)
            scores[:, self._rated] = (
                self.model.get_user_representations(rows)[1] @ vectors.T + biases
            )
            return scores

        names = ["precision", "recall", "ndcg"]
        return self.validate_lists(score_users, train, validation)[names].to_dict()

    def _embed_movies(self, indicators: csr_array, counts: np.ndarray) -> None:
        """Embed all movies. An unrated one gets the mean id vector of the least rated."""
        table = np.column_stack([self.model.item_embeddings, self.model.item_biases])
        id_table, feature_table = np.split(table, [len(self._rated)])
        ids = np.tile(id_table[counts <= np.median(counts)].mean(axis=0), (indicators.shape[0], 1))
        ids[self._rated] = id_table
        embeddings = ids + FEATURE_WEIGHT * (indicators @ feature_table)
        self._embedded = indicators.sum(axis=1) > 0
        self._embedded[self._rated] = True
        embeddings[~self._embedded] = 0
        self.movie_vectors = np.ascontiguousarray(embeddings[:, :-1])
        self.movie_biases = np.where(self._embedded, embeddings[:, -1], np.nan)

    def _fit_user_map(self, users: Histories, indicators: csr_array) -> None:
        """Regress the trained users' embeddings on their likes' embeddings and their features.

        LightFM has no embedding for a new user. This map serves everyone alike, and makes a
        score a sum over the user's likes, so that `because` is exact.
        """
        from sklearn.linear_model import Ridge

        likes = users.like_counts
        centred = self.movie_vectors - likes @ self.movie_vectors / likes.sum()
        centred[~self._embedded] = 0
        centred /= np.sqrt(likes @ centred**2 / likes.sum()).mean() or 1
        inputs = np.hstack(
            [
                self._compute_like_weights(users) @ centred,
                FEATURE_WEIGHT * indicators[users.rows].toarray(),
            ]
        )
        ridge = Ridge(RIDGE * len(users))
        ridge.fit(inputs, self.model.get_user_representations(self._user_rows)[1])
        like_weights, feature_weights = np.split(
            ridge.coef_.reshape(self.components, -1).T, [self.components]
        )
        self._like_vectors = (centred @ like_weights).astype(np.float32)
        base_vectors = FEATURE_WEIGHT * (indicators @ feature_weights) + ridge.intercept_
        # The last row is for new users, whose row is -1: they start from the mean user's features.
        self._base_vectors = np.vstack([base_vectors, base_vectors.mean(axis=0)]).astype(np.float32)

    def _compute_like_weights(self, users: Histories) -> csr_array:
        """Return users by movies: each like's weight in its user's mean."""
        used = users.liked & self._embedded[users.movies]
        return users.to_matrix(
            used, 1 / (users.count_entries(used) + SHRINKAGE)[users.user_indices]
        )

    def can_serve(self, users: Histories) -> np.ndarray:
        return np.diff(self._compute_like_weights(users).indptr) > 0

    def score(self, users: Histories) -> np.ndarray:
        user_vectors = (
            self._base_vectors[users.identities]
            + self._compute_like_weights(users) @ self._like_vectors
        )
        return user_vectors @ self.movie_vectors.T + self.movie_biases

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        texts = super().explain(user, movies)
        groups = ", ".join(self.features["movies"])
        unrated = f"nobody has rated it: the score rests on its {groups}"
        counts = self.train.counts[movies]
        return [text if count else unrated for text, count in zip(texts, counts, strict=True)]

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        weights = self._compute_like_weights(user).toarray()[0, user.movies, None]
        return (weights * self._like_vectors[user.movies]) @ self.movie_vectors[movies].T

    def score_similarity(self, user: Histories) -> np.ndarray:
        return compute_cosines(self.movie_vectors, user.movies[0])


def _prepend_ids(indicators: csr_array) -> csr_matrix:
    parts = [eye_array(indicators.shape[0]), FEATURE_WEIGHT * indicators]
    rows = csr_matrix(hstack(parts, format="csr", dtype=np.float32))
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows


def get_movie_features(movies: pd.DataFrame) -> dict[str, pd.Series]:
    """Return, for each feature group, each movie's value or list of values."""
    groups = {"genres": movies["genres"], "decade": movies["year"] // 10}
    groups |= {name: movies[name] for name in ("director", "cast", "keywords") if name in movies}
    if "cast" in groups:
        groups["cast"] = groups["cast"].map(lambda names: names[:MAX_ACTORS])
    return groups


def get_user_features(users: pd.DataFrame, ids: pd.Index) -> dict[str, pd.Series]:
    """Return, for each feature group, the value of each user in `ids`."""
    users = users.drop_duplicates("user_id").set_index("user_id").reindex(ids)
    bands = pd.cut(users["age"].astype(float), [0, *AGE_EDGES, np.inf], right=False, labels=False)
    return {"gender": users["gender"], "age": bands, "occupation": users["occupation"]}


def encode_features(
    groups: dict[str, pd.Series], trained: np.ndarray
) -> tuple[list[str], csr_array]:
    """Return the groups in use, and a column for each value that enough `trained` rows share.

    Within a group, a row has unit norm, so that thirty keywords do not outweigh one director.
    """
    blocks = {}
    for group, column in groups.items():
        block = build_indicators(column)[1]
        block = block[:, np.flatnonzero(trained @ block >= MIN_FEATURE_COUNT)]
        if block.nnz:
            blocks[group] = block / np.sqrt(np.maximum(block.sum(axis=1), 1))[:, None]
    empty = csr_array((len(trained), 0), dtype=np.float32)
    return list(blocks), hstack([empty, *blocks.values()], format="csr", dtype=np.float32)
