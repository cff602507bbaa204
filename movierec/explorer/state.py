"""The user's selections and their results, independent of the widgets."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from threading import Thread
from typing import Any, NamedTuple

from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import InputError, MovierecError, Option
from movierec.core.formatting import format_count
from movierec.core.validation import check_integer, check_number, ensure_list
from movierec.data.dataset import Dataset
from movierec.explorer.queries import (
    DEFAULT_THRESHOLDS,
    PAPER,
    SIGNIFICANT,
    QueryResult,
    find_partners,
    mine_cohort,
)
from movierec.recommenders import Recommender, favoured_model, load

MAX_CACHED_BASKETS = 5  # each like threshold has its own baskets and inverted index
MAX_FOREGROUND_RATINGS = 200_000  # fitting more would delay the panel by over a second

type ModelSource = Recommender | str | os.PathLike[str] | None


class Recommendations(NamedTuple):
    """(title, explanation) pairs, or a message that says why there are none."""

    items: list[tuple[str, str]]
    message: str = ""
    warning: bool = False


class State:
    """The selected `movie`, `method`, `thresholds`, `min_rating` and `liked` movies.

    `thresholds` has a support and a confidence per method, since they differ in meaning. The model
    is fitted once. On large data `fit_thread` does so at the first request, and calls `on_fitted`.
    """

    def __init__(
        self,
        data: Dataset,
        movie: Any,
        liked: Any,
        min_rating: float | None,
        model: ModelSource,
        n: int,
    ) -> None:
        min_rating = None if min_rating is None else check_number(min_rating, "min_rating")
        self.data, self.min_rating, self.n = data, min_rating, check_integer(n, "n")
        self.method, self.thresholds = SIGNIFICANT, dict(DEFAULT_THRESHOLDS)
        self._get_baskets = lru_cache(MAX_CACHED_BASKETS)(partial(Baskets.from_ratings, data))
        counts = self._get_baskets(min_rating).item_counts
        self.movie = data.find(counts.idxmax() if movie is None else movie)
        self.liked = list(dict.fromkeys(map(data.find, ensure_list(liked))))
        self.match_summary = data.catalogue.taken_for([*ensure_list(movie), *ensure_list(liked)])

        self.on_fitted: Callable[[], None] = lambda: None
        self.fit_thread = Thread(target=self._fit_in_background, args=[min_rating], daemon=True)
        self._model = load(model) if isinstance(model, str | os.PathLike) else model
        self._fit_error = ""
        if isinstance(self._model, Recommender):
            self._model.recommend_users([])  # raises if it is not fitted
        elif model is not None:
            raise InputError(
                Option("model"), f" must be a fitted recommender or its path, got {model!r:.60}."
            )
        elif len(data.ratings) <= MAX_FOREGROUND_RATINGS:
            self._model = favoured_model(min_rating=min_rating).fit(data)

    def answer(self) -> QueryResult:
        """Return the displayed `rules` of the selected movie, and a `message`."""
        if self.movie is None:
            return QueryResult("Pick a movie to see its rules.")
        baskets, (title,) = self._get_baskets(self.min_rating), self.data.titles([self.movie])
        if not (fan_count := int(baskets.item_counts.get(self.movie, 0))):
            is_rated = (self.data.ratings["movie_id"] == self.movie).any()
            hint = "Lower the like threshold." if is_rated else "Pick another movie."
            return QueryResult(f"Nobody likes {title} in this data. {hint}", True)
        find_rules = mine_cohort if self.method == PAPER else find_partners
        result = find_rules(baskets, self.movie, *self.thresholds[self.method])
        fans, users = format_count(fan_count, "fan"), format_count(len(baskets), "user")
        return replace(result, message=f"{title} has {fans} among {users}. {result.message}")

    def advice(self) -> Recommendations:
        """Return the recommendations for the `liked` movies, without waiting for a fit."""
        if self._fit_error:
            return Recommendations(
                [], f"The recommender could not be fitted. {self._fit_error}", True
            )
        if not self.liked:
            return Recommendations([], "Add movies that you like, and recommendations appear here.")
        if self._model is None:
            if self.fit_thread.ident is None:
                self.fit_thread.start()
            return Recommendations(
                [],
                f"Learning from {len(self.data.ratings):,} ratings. Keep exploring: "
                "recommendations will appear here.",
            )
        try:
            table = self._model.recommend(liked=self.liked, n=self.n)
        except MovierecError as error:
            return Recommendations([], str(error), True)
        items = list(zip(table["title"], table["because"], strict=True))
        return Recommendations(items, "" if items else "There is nothing more to recommend.")

    def _fit_in_background(self, min_rating: float | None) -> None:
        try:
            self._model = favoured_model(min_rating=min_rating).fit(self.data)
        except Exception as error:  # a thread's traceback would never reach the panel
            self._fit_error = str(error) or type(error).__name__
        self.on_fitted()
