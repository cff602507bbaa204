"""The methods that every model shares. They convert ids to indices, and lists to frames."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from movierec.core.errors import InputError
from movierec.core.frames import convert_to_pandas
from movierec.core.validation import check_boolean
from movierec.data.dataset import Dataset
from movierec.recommenders import explanations, queries, ranking, reranking, serialization, shelves
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Model, TrainingData
from movierec.recommenders.movie_index import FILTERS, MovieIndex


class Recommender(Model):
    """The base class of all models. A subclass defines `learn` and `score`, and may `explain`.

    Parameters
    ----------
    min_rating : float or None
        The lowest rating that is a like. None makes every rating a like.
    relative : bool
        Whether a like is instead a rating above the user's own mean.
    """

    predicts_ratings = False

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        """Return what each entry of one `user` (rows) adds to the score of `movies` (columns)."""
        return explanations.compute_leave_one_out(self, user, movies)

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        """Return the text of `because` for each of `movies` in the list of one `user`."""
        contributions = self.compute_contributions(user, movies)
        return explanations.explain_pair_rules(self, user, movies, contributions)

    def score_similarity(self, user: Histories) -> np.ndarray:
        """Return the scores for `similar`, where `user` likes one movie and has seen no other."""
        return ranking.compute_scores(self, user)

    def explain_similarity(self, user: Histories, movies: np.ndarray) -> list[str]:
        """Return the text of `because` for the `movies` that are similar to that of `user`."""
        return [f"close to {self.movie_index.get_titles(user.movies)[0]}"] * len(movies)

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        """Return the values that `tune` tries on `data`, by parameter name."""
        return dict(self.param_grid)

    def fit(self, data: Dataset | pd.DataFrame | str) -> Self:
        """Learn from ratings, and return the model.

        Parameters
        ----------
        data : Dataset, or anything that `movierec.load` accepts
            The training data.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.recommenders.Popularity().fit(mr.load()).recommend(n=1)["title"].tolist()
        ['The Shawshank Redemption (1994)']
        """
        from movierec.data.loading import load

        data = load(data)
        index = MovieIndex(data.catalogue)
        users = queries.build_training_histories(index, data.ratings)
        side_tables = data.with_ratings(data.ratings[:0].copy())
        training_data = TrainingData(index, *users, data.has_stars, data.describe(), side_tables)
        self.fit_training_data(training_data, data)
        return self

    def recommend(
        self,
        liked: Any = None,
        *,
        rated: Any = None,
        user: Any = None,
        profile: pd.DataFrame | None = None,
        n: int | None = 10,
        genres: Any = None,
        without_genres: Any = None,
        min_year: int | None = None,
        max_year: int | None = None,
        candidates: Any = None,
        threshold: float | None = None,
        novelty: float = 0,
        diversity: float = 0,
    ) -> pd.DataFrame:
        """Rank unseen movies for one user. `liked`, `rated`, `user` and `profile` can be combined.

        Parameters
        ----------
        liked : title, id, or a list of them
            Movies that the user likes.
        rated : dict or Series
            Stars by title or id.
        user : id
            A user of the training data.
        profile : DataFrame
            A result of `read_profile`.
        n : int or None
            The maximum length of the list. None sets no limit.
        genres, without_genres : str or list of str
            Keep, or drop, the movies with any of these genres. `genres` alone is a valid query.
        min_year, max_year : int
            Bounds on the release year.
        candidates : list of titles or ids, path, or DataFrame
            The only movies to rank, such as a site's watchlist export. Unknown rows are skipped
            with a warning.
        threshold : float
            Keep the movies whose predicted rating, scaled to 0..1, reaches this, and rank by it.
        novelty : float
            From 0 to 1, how strongly less popular movies are favoured.
        diversity : float
            From 0 to 1, how strongly movies are penalised for resembling higher-ranked ones.

        Returns
        -------
        DataFrame
            The columns movie_id, title, score, because and significant.

        Examples
        --------
        >>> import movierec as mr
        >>> model = mr.recommenders.Genres().fit(mr.load())
        >>> model.recommend("Alien", max_year=1980, n=1)["because"].tolist()
        ['matches your taste for Horror, Sci-Fi']
        """
        genres = self.training_data.movie_index.resolve_genres(genres)
        values = genres, without_genres, min_year, max_year, candidates
        filters = dict(zip(FILTERS, values, strict=True))
        request = queries.build_request(self, n, filters, novelty, diversity)._replace(
            genres=genres
        )
        history = queries.build_user_history(self, request, liked, rated, user, profile)
        if threshold is not None:
            return self._recommend_above(history, threshold)
        lists = reranking.rank_users(self, history)
        return self._build_frame(lists, self._explain_list(history, lists.movies))

    def recommend_group(
        self,
        members: Any,
        n: int | None = 10,
        *,
        novelty: float = 0,
        diversity: float = 0,
        **filters: Any,
    ) -> pd.DataFrame:
        """Rank the movies that all members of a group would enjoy and that none has seen.

        The score is the geometric mean of the members' reciprocal ranks, and is 1 for a movie that
        is first for all. So each member has equal weight, whatever the length of their history.

        Parameters
        ----------
        members : list, or dict by name
            Each member is a profile, a list of liked titles or ids, or a dict of stars by movie.
        n, novelty, diversity, **filters
            As in `recommend`.

        Returns
        -------
        DataFrame
            The columns of `recommend`. `because` has a part for each member.

        Examples
        --------
        >>> import movierec as mr
        >>> model = mr.recommenders.PaperRules().fit(mr.load())
        >>> model.recommend_group([["Alien"], ["Toy Story"]], n=3).shape
        (3, 5)
        """
        if isinstance(members, list | tuple):
            members = {f"member {number}": member for number, member in enumerate(members, 1)}
        if not isinstance(members, Mapping) or not members:
            raise InputError(
                "members must be a non-empty list or dict of profiles or lists of titles, "
                f"got {members!r:.80}."
            )
        request = queries.build_request(self, n, filters, novelty, diversity)
        histories, allowed = [], request.allowed.copy()
        for member in map(convert_to_pandas, members.values()):
            source = "rated" if isinstance(member, Mapping) else "liked"
            arguments = {"profile" if isinstance(member, pd.DataFrame) else source: member}
            histories.append(history := queries.build_user_history(self, request, **arguments))
            allowed &= history.request.allowed
            allowed[history.movies] = False
        histories = [history.with_request(allowed=allowed) for history in histories]
        likes = np.concatenate([history.movies[history.liked] for history in histories])
        request = request._replace(allowed=allowed)
        group = queries.build_user_history(self, request, self.movie_index.get_ids(likes))
        lists = ranking.rank_scores(self, ranking.score_group(self, histories), group)
        lists = reranking.rerank(self, group, lists)
        join = explanations.join_explanations
        parts = [
            [join([text], prefix=f"{name}: ") for text in self._explain_list(history, lists.movies)]
            for name, history in zip(members, histories, strict=True)
        ]
        return self._build_frame(lists, [join(texts, " | ") for texts in zip(*parts, strict=True)])

    def similar(
        self,
        movie: Any,
        n: int | None = 10,
        *,
        novelty: float = 0,
        diversity: float = 0,
        **filters: Any,
    ) -> pd.DataFrame:
        """Rank the movies most similar to one. The list is empty if the model knows nothing of it.

        Parameters
        ----------
        movie : title or id
            The query.
        n, novelty, diversity, **filters
            As in `recommend`, whose columns the result has.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.recommenders.Genres().fit(mr.load()).similar("Alien", n=1)["because"].tolist()
        ['also Horror, Sci-Fi']
        """
        request = queries.build_request(self, n, filters, novelty, diversity)
        user = queries.build_user_history(self, request, [movie])
        lists = ranking.rank_by_model(self, user, self.score_similarity(user))
        lists = reranking.rerank(self, user, lists)
        return self._build_frame(lists, self.explain_similarity(user, lists.movies))

    def recommend_users(
        self,
        ids: Any = None,
        n: int | None = 10,
        history: Any = None,
        *,
        explain: bool = False,
        novelty: float = 0,
        diversity: float = 0,
        **filters: Any,
    ) -> pd.DataFrame:
        """Rank unseen movies for many users.

        Parameters
        ----------
        ids : list of user ids, optional
            By default the users of `history` or, without it, all training users.
        history : pandas, polars, Arrow or DuckDB table, optional
            Ratings (user_id, movie_id, rating, and optionally timestamp) of new users, and new
            ratings of known users, which extend their training ratings. Rows with an unknown movie
            are skipped with a warning, and listed in the result's `attrs["unknown_rows"]`.
        explain : bool
            Whether to add the columns title, because and significant.
        n, novelty, diversity, **filters
            As in `recommend`.

        Returns
        -------
        DataFrame
            The columns user_id, rank, movie_id and score.

        Examples
        --------
        >>> import movierec as mr
        >>> model = mr.recommenders.Popularity().fit(mr.load())
        >>> model.recommend_users([1, 2], n=2)["rank"].tolist()
        [1, 2, 1, 2]
        """
        check_boolean(explain, "explain")
        request = queries.build_request(self, n, filters, novelty, diversity)
        user_ids, users, attrs = queries.select_users(self, request, ids, history)
        lists, texts = reranking.rank_users(self, users), None
        if explain:
            texts = [
                text
                for user, span in lists.iter_spans()
                for text in self._explain_list(users.take([user]), lists.movies[span])
            ]
        frame = self._build_frame(lists, texts)
        frame.insert(0, "user_id", user_ids.take(lists.users))
        frame.insert(1, "rank", lists.ranks)
        frame.attrs = attrs
        return frame

    def recommend_shelves(
        self,
        ids: Any = None,
        shelf_count: int = 3,
        n: int = 10,
        history: Any = None,
        **filters: Any,
    ) -> pd.DataFrame:
        """Build "because you watched" shelves, each anchored on a recently watched movie.

        Parameters
        ----------
        shelf_count : int
            The maximum number of shelves per user.
        ids, n, history, **filters
            As in `recommend_users`; `n` is the length of a shelf.

        Returns
        -------
        DataFrame
            The columns user_id, anchor_id, rank, movie_id and score.
        """
        return shelves.recommend_shelves(self, ids, shelf_count, n, history, filters)

    def predict(self, pairs: pd.DataFrame) -> np.ndarray:
        """Predict ratings, if the model `predicts_ratings`.

        Parameters
        ----------
        pairs : pandas, polars, Arrow or DuckDB table
            The columns user_id and movie_id.
        """
        raise self._make_no_ratings_error()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, its catalogue and, except for `SparseRules`, its training ratings.

        Parameters
        ----------
        path : str or path-like
            The file to write. If it holds ratings, only its owner can read it.

        Examples
        --------
        >>> import movierec as mr, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     mr.recommenders.Popularity(min_rating=5).fit(mr.load()).save(f"{directory}/hits")
        ...     mr.recommenders.load(f"{directory}/hits")
        Popularity(min_rating=5)
        """
        serialization.write_model(path, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model of this class.

        Parameters
        ----------
        path : str or path-like
            A file that `save` wrote.
        """
        return serialization.read_model(path, cls)

    def _explain_list(self, user: Histories, movies: np.ndarray) -> list[str]:
        if movies.size and self.can_serve(user)[0]:
            return self.explain(user, movies)
        return explanations.explain_fallback(self, user, movies)

    def _recommend_above(self, user: Histories, threshold: float) -> pd.DataFrame:
        """Rank the movies whose predicted rating reaches `threshold`."""
        raise self._make_no_ratings_error()

    def _make_no_ratings_error(self) -> InputError:
        return InputError(
            f"{self.name} does not predict ratings. Use SVD, UserNeighbours or ItemNeighbours."
        )

    def _build_frame(self, lists: ranking.RankedLists, texts: list[str] | None) -> pd.DataFrame:
        """Return movie_id and score and, if there are `texts`, title, because and significant."""
        ids, scores = self.movie_index.ids.take(lists.movies), lists.scores.astype(float)
        frame = pd.DataFrame({"movie_id": ids, "score": scores})
        if texts is not None:
            frame.insert(1, "title", pd.array(self.movie_index.get_titles(lists.movies), "str"))
            frame["because"] = pd.array(list(map(str, texts)), "str")
            frame["significant"] = np.array(
                [isinstance(text, explanations.SignificantText) for text in texts], bool
            )
        return frame


def load(path: str | os.PathLike[str]) -> Recommender:
    """Read a built-in model of any class.

    Parameters
    ----------
    path : str or path-like
        A file that `Recommender.save` wrote.
    """
    return Recommender.load(path)
