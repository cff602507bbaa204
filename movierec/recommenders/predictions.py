"""The base class of the models that also predict ratings."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from movierec.core.validation import check_fraction
from movierec.recommenders import explanations, queries, ranking, reranking
from movierec.recommenders.base import Recommender
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import make_no_stars_error


class Predictor(Recommender):
    """A subclass defines `learn` and `estimate_ratings`."""

    predicts_ratings = True
    needs_stars = True

    @abstractmethod
    def estimate_ratings(self, users: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Return predicted ratings in the shape of `score`, and a mask that broadcasts to them.

        Where the mask is false, a rating rests on biases alone. Only `predict` uses those.
        """

    def score(self, users: Histories) -> np.ndarray:
        ratings, has_evidence = self.estimate_ratings(users)
        return np.where(has_evidence, ratings, np.nan)

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        ratings = np.clip(self.estimate_ratings(user)[0][0, movies], *self.train.rating_range)
        return [
            explanations.join_explanations([text], prefix=f"predicted rating {rating:.1f}; ")
            for rating, text in zip(ratings, super().explain(user, movies), strict=True)
        ]

    def predict(self, pairs: pd.DataFrame) -> np.ndarray:
        """Predict a rating for each pair of user and movie.

        Parameters
        ----------
        pairs : pandas, polars, Arrow or DuckDB table
            The columns user_id and movie_id. If some users are known, the unknown ones get the
            estimate for an empty history, as cross-validation requires.

        Examples
        --------
        >>> import movierec as mr
        >>> data = mr.load()
        >>> mr.recommenders.UserNeighbours().fit(data).predict(data.ratings.head(3)).shape
        (3,)
        """
        self._require_stars()
        pairs = queries.require_columns(pairs, "pairs", ["user_id", "movie_id"])
        movies = self.movie_index.find_all(pairs["movie_id"])
        rows = self.user_ids.get_indexer(pd.Index(pairs["user_id"]))
        ratings = np.empty(len(rows))
        if (unknown := rows < 0).any():
            if unknown.all():
                raise queries.make_unknown_user_error(
                    pairs["user_id"].head(1).item(), self.user_ids
                )
            empty_history = queries.build_user_history(self, self.train.request)
            ratings[unknown] = self.estimate_ratings(empty_history)[0][0, movies[unknown]]
        order = np.argsort(rows)
        sorted_rows, distinct = rows[order], np.unique(rows[~unknown])
        for block in ranking.split_blocks(len(distinct), len(self.movie_index)):
            users = distinct[block]
            selected = order[slice(*np.searchsorted(sorted_rows, [users[0], users[-1] + 1]))]
            estimates, _ = self.estimate_ratings(self.train.take(users))
            ratings[selected] = estimates[np.searchsorted(users, rows[selected]), movies[selected]]
        return np.clip(ratings, *self.train.rating_range)

    def _recommend_above(self, user: Histories, threshold: float) -> pd.DataFrame:
        self._require_stars()
        low, high = self.train.rating_range
        ratings = np.clip(Predictor.score(self, user), low, high)
        ratings[ratings < low + check_fraction(threshold, "threshold") * (high - low)] = np.nan
        lists = reranking.rerank(self, user, ranking.rank_scores(self, ratings, user))
        return self._build_frame(lists, Predictor.explain(self, user, lists.movies))

    def _require_stars(self) -> None:
        if not self.training_data.has_stars:
            raise make_no_stars_error("A predicted rating")
