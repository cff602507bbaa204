"""The boundary at which movie ids, titles and filters become indices."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from movierec.core.errors import InputError, Option
from movierec.core.id_map import ABSENT, IdMap
from movierec.core.validation import check_integer, ensure_list
from movierec.data.titles.catalogue import Catalogue

FILTERS = "genres", "without_genres", "min_year", "max_year", "candidates"


def build_indicators(column: pd.Series, sort: bool = False) -> tuple[list[Any], csr_array]:
    """Return the distinct values in a column of values or lists, and a matrix of rows by values."""
    pairs = column.reset_index(drop=True).explode().dropna()
    codes, values = pd.factorize(pairs, sort=sort)
    cells = np.ones(len(codes), np.float32), (pairs.index.to_numpy(), codes)
    return list(values), csr_array(cells, shape=(len(column), len(values))).sign()


class MovieIndex(IdMap):
    """The catalogue by index: index `i` is row `i` of `data.movies`."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue.movies["movie_id"])
        self.catalogue = catalogue

    @cached_property
    def years(self) -> np.ndarray:
        """Each movie's year, or NaN."""
        return self.catalogue.movies["year"].to_numpy(np.float32, na_value=np.nan)

    @cached_property
    def genres(self) -> tuple[list[str], csr_array]:
        """The genres' names, and an indicator matrix of movies by genres."""
        return build_indicators(self.catalogue.movies["genres"], sort=True)

    @cached_property
    def genre_vectors(self) -> np.ndarray:
        """The dense indicator matrix of `genres`, with each non-zero row scaled to length 1."""
        indicators = self.genres[1].toarray()
        return indicators / np.sqrt(np.maximum(indicators.sum(axis=1, keepdims=True), 1))

    def get_titles(self, indices: Any) -> list[str]:
        """Return the titles of the movies at `indices`."""
        return self.catalogue.titles(self.get_ids(indices))

    def find(self, movie: Any) -> int:
        """Return the index of one id or title."""
        return self.get_index(self.catalogue.find(movie))

    def find_all(self, movies: Any, strict: bool = True) -> np.ndarray:
        """Return the indices of ids or titles. Unless `strict`, an unmatched one is `ABSENT`."""

        def find_movie(movie: Any) -> int:
            try:
                return self.find(movie)
            except InputError:
                if strict:
                    raise
                return ABSENT

        movies = pd.Index(movies)
        indices = self.get_indices(movies).astype(np.int32)
        if (missing := indices == ABSENT).any():
            codes, distinct = pd.factorize(movies[missing], use_na_sentinel=False)
            indices[missing] = np.array([find_movie(movie) for movie in distinct.tolist()])[codes]
        return indices

    def resolve_genres(self, genres: Any) -> tuple[str, ...]:
        """Return `genres` in the catalogue's spelling, without duplicates."""
        if not (requested := ensure_list(genres)):
            return ()
        names = {name.casefold(): name for name in self.genres[0]}
        for genre in requested:
            if str(genre).strip().casefold() not in names:
                hint = f"The genres are {', '.join(names.values())}"
                hint = hint if names else "This data has no genres"
                raise InputError(f"There is no genre {genre!r}. {hint}.")
        return tuple(dict.fromkeys(names[str(genre).strip().casefold()] for genre in requested))

    def apply_filters(
        self,
        genres: Any = None,
        without_genres: Any = None,
        min_year: int | None = None,
        max_year: int | None = None,
        candidates: Any = None,
    ) -> np.ndarray:
        """Return, for each movie, whether it passes the filters of `Recommender.recommend`."""
        allowed = np.full(len(self), candidates is None)
        if candidates is not None:
            allowed[self.find_all(ensure_list(candidates))] = True
        for value, required in ((genres, True), (without_genres, False)):
            if selected := self.resolve_genres(value):
                names, indicators = self.genres
                allowed &= (indicators @ np.isin(names, selected) > 0) == required
        if min_year is not None or max_year is not None:
            first = -np.inf if min_year is None else check_integer(min_year, "min_year")
            last = np.inf if max_year is None else check_integer(max_year, "max_year")
            if first > last:
                raise InputError(
                    *(Option("min_year"), f" ({first}) is after "),
                    *(Option("max_year"), f" ({last}). Swap them."),
                )
            if np.isnan(self.years).all():
                raise InputError("This data has no years to filter by.")
            allowed &= (self.years >= first) & (self.years <= last)
        return allowed
