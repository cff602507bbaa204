"""Content models with dense vectors: a regression to collaborative factors, and embeddings."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.preprocessing import normalize

from movierec.core.errors import InputError
from movierec.core.validation import check_choice, ensure_list
from movierec.data.dataset import Dataset
from movierec.recommenders.content.base import METADATA_HINT, VECTOR_KEYS, Content
from movierec.recommenders.model import (
    Count,
    Flag,
    NonNegativeInt,
    Positive,
)
from movierec.text.embeddings import DEFAULT_MODEL, embed_texts
from movierec.text.features import FeatureVectorizer, build_content_table
from movierec.text.words import descriptions

# Votes, popularity and revenue are not features, because a new movie has none.
FIELDS = ("plot", "genres", "director", "cast", "keywords", "era")
ACTOR_COUNT = 5  # minor roles add terms, and say little about the audience
DAMPING = 0.25  # a like has the weight like_count ** -DAMPING, so that hits do not dominate the SVD
MAX_LIKES = 2_000_000  # users are sampled down to this, to bound the SVD's time and memory


class LearnedContent(Content):
    """A ridge regression from a movie's content to its factors in an SVD of the likes.

    Unlike a cosine, it learns which terms matter, and how widely such movies are liked.

    Parameters
    ----------
    features : sequence of str
        Any of "plot", "genres", "director", "cast", "keywords" and "era".
    factors : int
        The rank of the SVD.
    penalty : float
        The ridge penalty. The higher it is, the more movies a term needs to have an effect.
    seed : int
        The seed of the user sample and of the randomized SVD.

    Examples
    --------
    >>> import movierec as mr
    >>> len(LearnedContent(["genres", "era"]).fit(mr.load()).audience(genres="Western", n=3))
    3
    """

    features: Sequence[str] = FIELDS
    factors: Count = 32
    penalty: Positive = 10.0
    seed: NonNegativeInt = 0

    floor = -np.inf
    stored: ClassVar = VECTOR_KEYS | {
        "features": "_features",
        "mean": "_mean",
        "weights": "_weights",
    }
    param_grid: ClassVar = {"penalty": [1, 3, 10, 30], "factors": [16, 32]}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.features = tuple(ensure_list(self.features))
        for field in self.features or [None]:
            check_choice(field, "features", FIELDS)

    def learn(self, data: Dataset) -> None:
        from sklearn.utils.extmath import randomized_svd

        self._features = FeatureVectorizer(
            build_content_table(data), dict.fromkeys(self.features, 1), ACTOR_COUNT
        )
        if not self._features.names:
            fields = ", ".join(self.features)
            raise InputError(f"{self.name} found no two movies alike in {fields}. {METADATA_HINT}")
        users = self.train.take(np.flatnonzero(self.train.like_sizes))
        max_ratings = round(MAX_LIKES * len(users.movies) / users.liked.sum())
        users = users.sample(max_ratings, self.seed)
        damping = np.maximum(users.like_counts, 1).astype(np.float32) ** -DAMPING
        likes = csr_array(users.likes * damping)
        _, singular_values, axes = randomized_svd(likes, self.factors, random_state=self.seed)
        is_nonzero = singular_values > 1e-3 * singular_values[0]
        singular_values, factors = (
            singular_values[is_nonzero],
            axes[is_nonzero].T * singular_values[is_nonzero],
        )
        # A movie that nobody has rated is not a negative example.
        rated = np.flatnonzero(self.rating_counts)
        self._mean = factors[rated].mean(axis=0)
        self._weights = solve_ridge(
            self._features.matrix[rated], factors[rated] - self._mean, self.penalty
        )
        predicted = self._features.matrix @ self._weights + self._mean
        like_factors = np.where(users.like_counts[:, None] > 0, factors, predicted)
        self.set_vectors(
            predicted, like_vectors=like_factors * damping[:, None] / singular_values**2
        )

    def compute_directions(self, vectors: np.ndarray) -> np.ndarray:
        # All predictions share the mean, which would make an average movie similar to all others.
        return normalize(vectors - self._mean)

    def vectorize_movies(self, table: pd.DataFrame) -> np.ndarray:
        terms = self._features.transform(table)
        return (terms @ self._weights + self._mean) * (terms.sum(axis=1) > 0)[:, None]


def solve_ridge(inputs: csr_array, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Return ridge weights for all targets from one solve; scikit-learn solves each separately."""
    transposed = inputs.T.tocsr()

    def multiply_system(flat: np.ndarray) -> np.ndarray:
        return (inputs @ (transposed @ flat.reshape(targets.shape))).ravel() + penalty * flat

    system = LinearOperator((targets.size, targets.size), multiply_system, dtype=targets.dtype)
    dual, _ = cg(system, targets.ravel(), rtol=1e-3, maxiter=500)
    return transposed @ dual.reshape(targets.shape)


class Embeddings(Content):
    """The cosine between sentence vectors of the plots. It needs the extra `embeddings`.

    Parameters
    ----------
    model : str
        A sentence-transformers model: its name on Hugging Face, or its directory.
    components : int or None
        The number of principal components to keep. None applies no PCA.
    tagline : bool
        Whether to append the tagline to the plot.

    Attributes
    ----------
    variance : numpy.ndarray
        After `fit`, the fraction of the variance that each component explains.
    """

    model: str = DEFAULT_MODEL
    components: Count | None = 60
    tagline: Flag = False

    param_grid: ClassVar = {"components": [30, 60, 120, None]}

    def learn(self, data: Dataset) -> None:
        from sklearn.decomposition import PCA

        texts = descriptions(data, self.tagline)
        if texts[texts != ""].nunique() < 2:
            raise InputError(f"{self.name} needs at least two distinct texts. {METADATA_HINT}")
        embeddings = self._encode_texts(texts)
        self._pca, self.variance = None, np.empty(0)
        if self.components is not None:
            nonzero = embeddings[embeddings.any(axis=1)]
            component_count = min(self.components, len(nonzero) - 1, nonzero.shape[1])
            self._pca = PCA(component_count, svd_solver="covariance_eigh").fit(nonzero)
            self.variance = self._pca.explained_variance_ratio_
        self.set_vectors(self._reduce_dimensions(embeddings))

    def vectorize_movies(self, table: pd.DataFrame) -> np.ndarray:
        return self._reduce_dimensions(self._encode_texts(table["text"]))

    def _encode_texts(self, texts: pd.Series) -> np.ndarray:
        vectors = embed_texts(texts, self.model)
        vectors[(texts == "").to_numpy()] = 0
        return vectors

    def _reduce_dimensions(self, embeddings: np.ndarray) -> np.ndarray:
        if self._pca is None:
            return embeddings
        return normalize(self._pca.transform(embeddings) * embeddings.any(axis=1, keepdims=True))
