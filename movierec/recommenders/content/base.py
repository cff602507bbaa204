"""The base class of the content models, and the models on shared terms: Plot and Credits."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.preprocessing import normalize

from movierec.core.errors import InputError
from movierec.core.validation import check_integer, check_number, ensure_list
from movierec.data.dataset import Dataset
from movierec.recommenders import explanations, queries, ranking
from movierec.recommenders.base import Recommender
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count, Flag
from movierec.text import features as text_features

MAX_EXPLAINED_TERMS = 3  # more would not fit a line of `because`
METADATA_HINT = "Load plots and credits with mr.load(data, metadata=...), or --metadata."
# The attributes that `set_vectors` sets, by their keys in a saved model.
VECTOR_KEYS = {
    "vectors": "vectors",
    "as_likes": "_like_vectors",
    "directions": "_directions",
    "described": "_has_content",
}


def _to_dense(rows: Any) -> np.ndarray:
    return rows.toarray() if issparse(rows) else rows


def _compute_products(rows: np.ndarray, vectors: Any) -> np.ndarray:
    """Dense products are computed in float64 and then rounded, so that equal movies tie."""
    return np.ascontiguousarray(rows @ vectors.T, np.float32)


class Content(Recommender):
    """A movie is a row of `vectors`, and a user is the normalized sum of their likes' rows.

    A subclass calls `set_vectors` in `learn`, and defines `vectorize_movies`.
    """

    uses_content = True
    floor = 0.0
    stored_parts: ClassVar = {
        "Features": text_features.FeatureVectorizer,
        "Terms": text_features.TermVectorizer,
        "folded": text_features.normalize_term,
        "stem": text_features.stem_phrase,
    }

    def vectorize_movies(self, table: pd.DataFrame) -> Any:
        """Return rows like those of `vectors`, for a result of `build_content_table`."""
        raise NotImplementedError(f"{self.name} must define vectorize_movies(self, table).")

    def set_vectors(self, vectors: Any, like_vectors: Any = None) -> None:
        """Set `vectors`. `like_vectors` is what a like adds to a user's vector, if it differs."""
        self.vectors = vectors = vectors if issparse(vectors) else vectors.astype(float)
        self._like_vectors = vectors if like_vectors is None else like_vectors
        self._directions = self.compute_directions(vectors)
        self._has_content = abs(self._like_vectors).sum(axis=1) > 0

    def compute_directions(self, vectors: Any) -> Any:
        """Return the rows, of length 1 or 0, whose products are the movies' similarities."""
        return vectors

    def can_serve(self, users: Histories) -> np.ndarray:
        return self._has_user_vector(users) | bool(users.request.genres)

    def _has_user_vector(self, users: Histories) -> np.ndarray:
        return users.likes @ self._has_content > 0

    def _compute_user_vectors(self, users: Histories) -> np.ndarray:
        vectors = _to_dense(users.likes @ self._like_vectors)
        if users.request.genres:
            # Without likes, the genres' movies are used, weighted by their smoothed like counts.
            names, indicators = self.movie_index.genres
            weights = indicators @ np.isin(names, users.request.genres) * (self.like_counts + 0.01)
            vectors[~self._has_user_vector(users)] = self._like_vectors.T @ weights
        return normalize(vectors)

    def score(self, users: Histories) -> np.ndarray:
        return _compute_products(self._compute_user_vectors(users), self.vectors)

    def score_similarity(self, user: Histories) -> np.ndarray:
        return self._compute_cosines(self.vectors[user.movies])

    def _compute_cosines(self, vector: Any) -> np.ndarray:
        return _compute_products(_to_dense(self.compute_directions(vector)), self._directions)

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        products = self._like_vectors[user.movies] @ self.vectors[movies].T
        return _to_dense(products) * user.liked[:, None]

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        if not self._has_user_vector(user)[0]:
            return [f"fits what people like in {', '.join(user.request.genres)}"] * len(movies)
        contributions = self.compute_contributions(user, movies)
        texts = explanations.describe_contributors(self, user, contributions)
        return self._append_terms(texts, self._compute_user_vectors(user), movies)

    def explain_similarity(self, user: Histories, movies: np.ndarray) -> list[str]:
        texts = super().explain_similarity(user, movies) if len(movies) else []
        return self._append_terms(texts, self.vectors[user.movies], movies)

    def _append_terms(self, texts: list[str], vector: Any, movies: np.ndarray) -> list[str]:
        return texts

    def similar_to(
        self, text: str = "", n: int | None = 10, *, filters: Any = None, **facts: Any
    ) -> pd.DataFrame:
        """Rank the movies that are most similar to one outside the catalogue.

        Parameters
        ----------
        text : str
            The new movie's plot.
        n : int or None
            The maximum length of the list. None sets no limit.
        filters : dict, optional
            The filters of `recommend`, whose columns the result has.
        **facts
            The new movie's `year`, and its `genres`, `director`, `cast` and `keywords`, each a
            name or a list. A model ignores those that it does not use.

        Examples
        --------
        >>> import movierec as mr
        >>> Plot().fit(mr.load()).similar_to("a toy story", n=1)["title"].item()
        'The Toy (1982)'
        """
        request = queries.build_request(self, n, {} if filters is None else filters)
        vector = self._vectorize_new_movie(text, **facts)
        empty_user = queries.build_user_history(self, request)
        lists = ranking.rank_scores(self, self._compute_cosines(vector), empty_user, self.floor)
        texts = ["close to the new movie"] * len(lists.movies)
        return self._build_frame(lists, self._append_terms(texts, vector, lists.movies))

    def audience(self, text: str = "", n: int | None = 10, **facts: Any) -> pd.DataFrame:
        """Rank the users by the score that a new movie would have in their lists.

        Parameters
        ----------
        text, n, **facts
            As in `similar_to`.

        Returns
        -------
        pandas.DataFrame
            The columns user_id and score.

        Examples
        --------
        >>> import movierec as mr
        >>> Plot().fit(mr.load()).audience("a war story", n=3).shape
        (3, 2)
        """
        vector = _to_dense(self._vectorize_new_movie(text, **facts))[0]
        blocks = map(self.train.take, ranking.split_blocks(len(self.train), len(vector)))
        scores = np.concatenate([self._compute_user_vectors(users) @ vector for users in blocks])
        n = len(scores) if n is None else check_integer(n, "n")
        top = ranking.select_top_n(scores[None], n, self.floor)
        return pd.DataFrame(
            {"user_id": self.user_ids.take(top.movies), "score": top.scores.astype(float)}
        )

    def _vectorize_new_movie(self, text: Any, year: Any = None, **names: Any) -> Any:
        if unknown := names.keys() - text_features.LIST_FIELDS:
            raise InputError(
                "A new movie takes text, genres, director, cast, keywords and year, "
                f"got {min(unknown)}."
            )
        if not isinstance(text, str):
            raise InputError(f"text must be one string, got {text!r:.80}.")
        row = {field: ensure_list(names.get(field)) for field in text_features.LIST_FIELDS} | {
            "genres": list(self.training_data.movie_index.resolve_genres(names.get("genres"))),
            "text": text.strip(),
            "year": None if year is None else check_integer(year, "year"),
        }
        vector = self.vectorize_movies(pd.DataFrame([row]))
        if not abs(vector).sum():
            raise InputError(
                f"{self.name} knows no term of the new movie's text {text!r:.80}. "
                "Give a longer one, in the language of the other movies' descriptions."
            )
        return vector


class SharedTerms(Content):
    """The cosine between sparse term vectors. Explanations name the shared terms."""

    scores_in_threads = True
    stored: ClassVar = VECTOR_KEYS | {"features": "features"}

    def set_features(self, features: text_features.FeatureVectorizer, term_types: str) -> None:
        """Set `features` and `vectors`. The error for an empty vocabulary names `term_types`."""
        if not features.names:
            raise InputError(
                f"{self.name} found no two movies that share {term_types}. {METADATA_HINT}"
            )
        self.features = features
        self.set_vectors(normalize(features.matrix))

    def vectorize_movies(self, table: pd.DataFrame) -> csr_array:
        return normalize(self.features.transform(table))

    def _append_terms(self, texts: list[str], vector: Any, movies: np.ndarray) -> list[str]:
        shared = csr_array(self.vectors[movies] * _to_dense(vector))
        shared.eliminate_zeros()
        results = []
        for text, (start, stop) in zip(texts, pairwise(shared.indptr), strict=True):
            top = np.argsort(-shared.data[start:stop].round(6), kind="stable")[:MAX_EXPLAINED_TERMS]
            terms = [self.features.names[term] for term in shared.indices[start + top]]
            results.append(f"{text}: {', '.join(terms)}" if terms else text)
        return results


class Plot(SharedTerms):
    """The cosine between TF-IDF vectors of the plot and genres, without English stop words.

    A movie without a plot uses its title and tags, with a lower weight if they are short.

    Parameters
    ----------
    tagline : bool
        Whether to append the tagline to the plot.

    Examples
    --------
    >>> import movierec as mr
    >>> Plot().fit(mr.load()).similar("Toy Story", n=1)["title"].item()
    'Toy Story 3 (2010)'
    """

    tagline: Flag = False

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        return {"tagline": [False, True]} if "tagline" in data.movies else {}

    def learn(self, data: Dataset) -> None:
        table = text_features.build_content_table(data, self.tagline)
        features = text_features.FeatureVectorizer(table, {"plot and genres": 1})
        self.set_features(features, "a word of a plot, title, genre or tag")
        if (has_plot := data.movies.reindex(columns=["overview"])["overview"].notna()).any():
            # A text of little but genres is similar to every user, and would outrank the plots.
            term_counts = np.diff(self.vectors.indptr)
            length_ratios = np.minimum(1, term_counts / max(1, np.median(term_counts[has_plot])))
            weights = np.where(has_plot, 1, np.sqrt(length_ratios)).astype(np.float32)
            self.set_vectors(csr_array(self.vectors * weights[:, None]))


class Credits(SharedTerms):
    """The cosine between movies' directors, leading actors and stemmed keywords.

    Parameters
    ----------
    director, cast, keywords, genres : float
        The weight of one term of the field, from 0, which omits the field, to 1,000. A movie
        without keywords uses its tags.
    actors : int
        The number of leading actors to use.

    Examples
    --------
    >>> import movierec as mr
    >>> Credits(genres=1).fit(mr.load()).similar("Alien", n=1)["because"].item()
    'close to Alien (1979): Horror, Sci-Fi'
    """

    director: float = 3
    cast: float = 1
    keywords: float = 1
    genres: float = 0
    actors: Count = 3

    param_grid: ClassVar = {"director": [1, 3], "cast": [1, 2], "actors": [3, 8]}

    def __post_init__(self) -> None:
        super().__post_init__()
        for field, weight in self._weights.items():
            if not 0 <= check_number(weight, field) <= 1000:
                raise InputError(f"{field} must be a weight from 0 to 1,000, got {weight!r}.")
        if not any(self._weights.values()):
            raise InputError("One of director, cast, keywords and genres must be above 0.")

    @property
    def _weights(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("director", "cast", "keywords", "genres")}

    def learn(self, data: Dataset) -> None:
        table = text_features.build_content_table(data)
        features = text_features.FeatureVectorizer(table, self._weights, self.actors, idf=False)
        self.set_features(features, "a director, an actor, a keyword or a tag")

    def vectorize_movies(self, table: pd.DataFrame) -> csr_array:
        """A new movie without keywords uses the words of its text."""
        pairs = zip(table["keywords"], table["text"], strict=True)
        keywords = [names or text_features.tokenize_text(text) for names, text in pairs]
        return super().vectorize_movies(table.assign(keywords=keywords))
