"""The base class and the default content members of the hybrids, Cascade and Stack."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from movierec.core.errors import InputError
from movierec.data.dataset import Dataset
from movierec.recommenders import ranking
from movierec.recommenders.base import Recommender
from movierec.recommenders.baselines import Genres
from movierec.recommenders.content.base import Credits, Plot
from movierec.recommenders.content.dense import LearnedContent
from movierec.recommenders.explanations import join_explanations
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count
from movierec.recommenders.neighbours import ItemNeighbours, UserNeighbours
from movierec.recommenders.rules.ridge import WeightedRules

MIN_PLOTS = 20  # fewer may have no word in common

RANK_OFFSET = 10  # in reciprocal rank fusion, keeps one member's first rank from dominating


def create_content_models(data: Dataset) -> list[Recommender]:
    """Return the content models that `data` supports, the most accurate first.

    None needs an extra, so the installed packages do not change a hybrid's lists.
    """
    models = {} if data.metadata is None else create_metadata_models(data)
    return [models[name] for name in ("LearnedContent", "Credits") if name in models] + [Genres()]


def create_metadata_models(data: Dataset, **params: Any) -> dict[str, Recommender]:
    """Return those of Plot, Credits and LearnedContent whose inputs `data` has."""

    def has_shared_value(column: str, max_values: int | None = None) -> bool:
        if column not in data.movies:
            return False
        lists = data.movies[column].dropna().map(lambda names: list(set(names[:max_values])))
        return bool(lists.explode().dropna().duplicated().any())

    plot_count = data.movies["overview"].count() if "overview" in data.movies else 0
    has_words = plot_count >= MIN_PLOTS or has_shared_value("genres")
    columns = ("director", None), ("keywords", None), ("cast", Credits.actors)
    has_credits = any(has_shared_value(*column) for column in columns)
    supported = {Plot: has_words, Credits: has_credits, LearnedContent: has_words or has_credits}
    return {cls.__name__: cls(**params) for cls, has_inputs in supported.items() if has_inputs}


class Ensemble(Recommender):
    """A model whose `fitted` holds fitted copies of its members."""

    stored: ClassVar[dict[str, str]] = {"fitted": "fitted", "uses_content": "uses_content"}

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("members", "first", "second"):
            if (value := getattr(self, name, None)) is None:
                continue
            models = value if name == "members" else [value]
            is_sequence = isinstance(models, list | tuple) and models
            if not (is_sequence and all(isinstance(model, Recommender) for model in models)):
                raise InputError(f"{name} takes models such as EASE(), got {value!r:.80}.")

    def copy_like_params(self, *models: Recommender) -> list[Recommender]:
        """Return copies of `models` with this model's definition of a like."""
        return [m.with_params(min_rating=self.min_rating, relative=self.relative) for m in models]

    def fit_members(self, models: Sequence[Recommender], data: Dataset, train: Histories) -> None:
        """Replace `fitted` by copies of `models` that are fitted to `train`."""
        self.fitted: list[Recommender] = [model.with_params() for model in models]
        for member in self.fitted:
            member.fit_training_data(self.training_data._replace(train=train), data)

    def convert_likes(self, member: Recommender, users: Histories) -> Histories:
        """Return `users` with likes as `member` defines them."""
        if (member.min_rating, member.relative) == (self.min_rating, self.relative):
            return users
        return member.binarize_histories(users)

    def rank_by_member(self, member: Recommender, users: Histories, n: int) -> ranking.RankedLists:
        """Return the first `n` movies of `member`, under the users' filters."""
        users = self.convert_likes(member, users).with_request(n=n)
        return ranking.rank_by_model(member, users)

    def explain_by_member(
        self, member: Recommender, user: Histories, movies: np.ndarray
    ) -> dict[int, str]:
        """Return the member's name and explanation for those of `movies` that it would list."""
        lists = self.rank_by_member(member, user.with_candidates(movies), max(1, len(movies)))
        movies = lists.movies
        texts = member.explain(self.convert_likes(member, user), movies) if movies.size else []
        return {
            movie: join_explanations([text], prefix=f"{member.name}: ")
            for movie, text in zip(movies.tolist(), texts, strict=True)
        }

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        by_member = [self.explain_by_member(member, user, movies) for member in self.fitted]
        return [
            join_explanations((texts.get(movie, "") for texts in by_member), ". ")
            for movie in movies.tolist()
        ]


class Cascade(Ensemble):
    """A collaborative model proposes movies, and a content model reorders them.

    Parameters
    ----------
    first
        The model that proposes. None takes WeightedRules.
    second
        The model that reorders. None takes the best content model that the data supports.
    pool
        The number of consecutive proposals that are reordered together.

    Examples
    --------
    >>> import movierec as mr
    >>> model = Cascade(first=mr.recommenders.Popularity()).fit(mr.load())
    >>> model.recommend("Alien", n=1)["title"].item()
    'Terminator 2: Judgment Day (1991)'
    """

    first: Recommender | None = None
    second: Recommender | None = None
    pool: Count = 30

    param_grid: ClassVar = {"pool": [15, 20, 30, 50, 100]}

    def learn(self, data: Dataset) -> None:
        first, second = self.copy_like_params(WeightedRules(), create_content_models(data)[0])
        self.fit_members([self.first or first, self.second or second], data, self.train)
        self.uses_content = self.fitted[0].uses_content

    def score(self, users: Histories) -> np.ndarray:
        (first, second), n = self.fitted, users.request.n
        rows, ranks, movies, _ = self.rank_by_member(first, users, self.pool * -(-n // self.pool))
        converted = self.convert_likes(second, users).with_request(n=users.n_movies)
        keys = np.nan_to_num(ranking.compute_scores(second, converted)[rows, movies], nan=-np.inf)
        # Sorting within pools makes a shorter list a prefix of a longer one.
        order = np.lexsort((ranks, -keys, (ranks - 1) // self.pool, rows))
        scores = np.full((len(users), users.n_movies), np.nan, np.float32)
        scores[rows, movies[order]] = 1 / ranks
        return scores


class Stack(Ensemble):
    """The members' lists merged with equal weight, by the sum of 1 / (10 + rank).

    Parameters
    ----------
    members
        The models. None takes user neighbours, item neighbours and a content model.
    depth
        The length of each member's list.

    Examples
    --------
    >>> import movierec as mr
    >>> members = [mr.recommenders.Popularity(), mr.recommenders.Genres()]
    >>> Stack(members).fit(mr.load()).recommend("Alien", n=1)["title"].item()
    'The Shawshank Redemption (1994)'
    """

    members: Sequence[Recommender] | None = None
    depth: Count = 100

    def learn(self, data: Dataset) -> None:
        defaults = UserNeighbours(), ItemNeighbours(), create_content_models(data)[0]
        self.fit_members(self.members or self.copy_like_params(*defaults), data, self.train)
        self.uses_content = any(member.uses_content for member in self.fitted)

    def score(self, users: Histories) -> np.ndarray:
        scores = np.zeros((len(users), users.n_movies), np.float32)
        for member in self.fitted:
            lists = self.rank_by_member(member, users, max(self.depth, users.request.n))
            scores[lists.users, lists.movies] += 1 / (RANK_OFFSET + lists.ranks)
        return np.where(scores > 0, scores, np.nan)

    def explain_by_member(
        self, member: Recommender, user: Histories, movies: np.ndarray
    ) -> dict[int, str]:
        """A member explains only the movies to whose score it contributes."""
        lists = self.rank_by_member(member, user, max(self.depth, user.request.n))
        return super().explain_by_member(member, user, np.intersect1d(movies, lists.movies))
