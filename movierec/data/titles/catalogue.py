"""The movies of a data set, indexed by id and by title."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.errors import InputError
from movierec.data.titles.matching import MAX_TITLE_LENGTH, Matcher
from movierec.data.titles.normalization import parse_years
from movierec.data.titles.search import TitleSearch

MATCHED, AMBIGUOUS, NOT_FOUND = "matched", "ambiguous", "not found"
_MAX_CANDIDATES = 8  # More would make an error message unreadable.


class UnknownTitle(InputError):
    """No movie of the catalogue has this title."""


class AmbiguousTitle(InputError):
    """Several movies match this title."""


class Catalogue:
    """Movies indexed by id and by title. It contains no ratings, so it is cheap to pickle.

    Parameters
    ----------
    movies : DataFrame
        One row per movie: movie_id, title, year and genres. A missing title is shown as the id.
    popularity : Series, optional
        The rating count by movie id, which ranks search results.
    """

    def __init__(self, movies: pd.DataFrame, popularity: pd.Series | None = None) -> None:
        self.popularity = popularity
        movies = movies.reset_index(drop=True)
        self._has_title = movies["title"].notna().to_numpy()
        titles = movies["title"].astype("str")
        self.movies = movies.assign(
            title=titles.where(self._has_title, movies["movie_id"].astype("str"))
        )
        self._ids: list[Any] = movies["movie_id"].tolist()

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, movie_id: object) -> bool:
        return isinstance(movie_id, str | Real) and movie_id in self._rows_by_id

    def __repr__(self) -> str:
        return f"<Catalogue of {len(self):,} movies>"

    def __reduce__(self) -> tuple[type, tuple[pd.DataFrame, pd.Series | None]]:
        return Catalogue, (self.raw_movies, self.popularity)

    @property
    def raw_movies(self) -> pd.DataFrame:
        """`movies`, with NA where a movie has no title."""
        return self.movies.assign(title=self.movies["title"].where(self._has_title))

    @property
    def has_titles(self) -> bool:
        """Whether any movie has a title."""
        return bool(self._has_title.any())

    @property
    def last_year(self) -> int | None:
        """The latest release year, or None if no movie has a year."""
        return max(self._years, default=0) or None

    def titles(self, ids: Iterable[Any]) -> list[str]:
        """Return display titles, such as "The Matrix (1999)".

        Parameters
        ----------
        ids : iterable
            Movie ids. An unknown id is returned as text.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.load().catalogue.titles([2571, 0])
        ['The Matrix (1999)', '0']
        """
        if isinstance(ids, str) or not isinstance(ids, Iterable):
            raise InputError(f"ids must be a list, such as [{ids!r:.60}], got {ids!r:.60}.")
        rows, labels = self._rows_by_id, self._labels
        return [labels[rows[movie]] if movie in rows else str(movie) for movie in ids]

    def find(self, query: Any) -> Any:
        """Return the id of one movie.

        Parameters
        ----------
        query : str or int
            An id, or a title with or without a year. A string is a title unless it is an id of
            this catalogue.

        Raises
        ------
        UnknownTitle, AmbiguousTitle
            If no movie matches, or several do. A title without a year is also ambiguous if a far
            more popular movie has nearly the same title. The message lists the candidates.

        Examples
        --------
        >>> import movierec as mr
        >>> catalogue = mr.load().catalogue
        >>> catalogue.find("toy story"), catalogue.find("Sabrina (1954)")
        (1, 915)
        """
        if isinstance(query, bool | np.bool_) or not isinstance(query, str | Real):
            raise InputError(f"A movie must be one id or one title, got {query!r:.80}.")
        if query in self:
            return self._ids[self._rows_by_id[query]]
        if not isinstance(query, str):
            hint = f' If that is a title, put it in quotes: "{query}".' if self.has_titles else ""
            if str(query) in self:
                hint = f' Ids are strings in this data: write "{query}".'
            raise InputError(f"No movie has the id {query}.{hint}")
        if not query.strip() or len(query) > MAX_TITLE_LENGTH:
            raise InputError(
                f"A title must have 1 to {MAX_TITLE_LENGTH:,} characters, got {query!r:.60}."
            )
        rows = self._match_rows(query)
        if len(rows) == 1:
            return self._ids[rows[0]]
        if rows:
            has_duplicates = len({self._labels[row] for row in rows}) < len(rows)
            hint = "Choose one by its id." if has_duplicates else "Give the full title and year."
            raise AmbiguousTitle(
                f"{query!r} matches {len(rows)} movies: {self._format_rows(rows)}. {hint}"
            )
        if not self.has_titles:
            raise UnknownTitle(
                f"No movie is called {query!r}: this data has no titles. Give an id, or load a "
                "directory that contains a movies file beside the ratings."
            )
        rows = self._search.search_rows(query, fuzzy=True)
        hint = f" Did you mean {self._format_rows(rows)}?" if rows else ""
        extent = f", which ends in {self.last_year}" if self.last_year else ""
        raise UnknownTitle(f"No movie is called {query!r} in this catalogue{extent}.{hint}")

    def contains_title(self, title: str) -> bool:
        """Return whether any movie matches `title`."""
        return bool(self._match_rows(title))

    def search(self, text: str, n: int = 30, *, fuzzy: bool = True) -> list[Any]:
        """Return the ids of the movies whose titles contain `text`, the most rated first.

        Parameters
        ----------
        text : str
            A title or a part of one. If it is empty, the most rated movies are returned.
        n : int, default 30
            The maximum number of ids.
        fuzzy : bool, default True
            Whether to allow misspellings when no title contains `text`. Such results are
            suggestions: "Nope" gives Rope.

        Examples
        --------
        >>> import movierec as mr
        >>> catalogue = mr.load().catalogue
        >>> catalogue.titles(catalogue.search("shawshenk"))
        ['The Shawshank Redemption (1994)']
        >>> catalogue.search("shawshenk", fuzzy=False), catalogue.search("la la land")
        ([], [])
        """
        if len(text) > MAX_TITLE_LENGTH:
            return []
        rows = self._search.rows_by_popularity
        if text.strip():
            rows = self._match_rows(text) + self._search.search_rows(text, fuzzy)
        return [self._ids[row] for row in dict.fromkeys(rows)][:n]

    def taken_for(self, queries: Iterable[Any]) -> str:
        """Return a sentence that names the movie matched to each inexact title, or "".

        Parameters
        ----------
        queries : iterable
            Titles or ids, as `find` accepts them.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.load().catalogue.taken_for(["parasite", "Heat (1995)", 1])
        "Took 'parasite' for Parasite (1982)."
        """
        queries = [queries] if isinstance(queries, str) else queries
        texts = dict.fromkeys(
            text for text in queries if isinstance(text, str) and text not in self
        )
        pairs = zip(texts, self.titles(map(self.find, texts)), strict=True)
        matches = [f"{text!r} for {title}" for text, title in pairs if text.strip() != title]
        return f"Took {'; '.join(matches)}." if matches else ""

    def match(self, titles: Iterable[Any], years: Iterable[Any] | None = None) -> pd.DataFrame:
        """Match many titles, without raising an error for an unknown or ambiguous one.

        Parameters
        ----------
        titles : iterable
            Titles, each with an optional trailing year. A Series keeps its index.
        years : iterable, optional
            One year or date per title.

        Returns
        -------
        DataFrame
            `movie_id` (NA unless matched), `status` ("matched", "ambiguous" or "not found") and
            `candidates` (the ids that match).

        Examples
        --------
        >>> import movierec as mr
        >>> mr.load().catalogue.match(["Sabrina", "Sabrina"], [1954, None])["candidates"].tolist()
        [[915], [7, 915]]
        """
        if isinstance(titles, str):
            raise InputError(f"titles must be a list, got {titles!r:.60}. Call find for one title.")
        index = titles.index if isinstance(titles, pd.Series) else None
        texts = ["" if pd.isna(title) else str(title) for title in titles]
        raw_years = pd.Series([None] * len(texts) if years is None else list(years), dtype=object)
        if len(raw_years) != len(texts):
            raise InputError(
                f"years must have one value per title, got {len(texts):,} titles but "
                f"{len(raw_years):,} years."
            )
        queries = list(zip(texts, parse_years(raw_years).fillna(0).tolist(), strict=True))
        rows = {query: self._match_rows(*query) for query in set(queries)}
        candidates = [[self._ids[row] for row in rows[query]] for query in queries]
        return self.tabulate_matches(candidates, index)

    def tabulate_matches(self, candidates: list[list[Any]], index: Any = None) -> pd.DataFrame:
        """Return the frame of `match`, given the `candidates` of each row and an `index`."""
        id_type = "Int64" if self.movies["movie_id"].dtype.kind in "iu" else "string"
        statuses = [(NOT_FOUND, MATCHED, AMBIGUOUS)[min(len(ids), 2)] for ids in candidates]
        columns = {
            "movie_id": pd.array(
                [ids[0] if len(ids) == 1 else None for ids in candidates], id_type
            ),
            "status": pd.array(statuses, "str"),
            "candidates": pd.Series(candidates, dtype=object).array,
        }
        return pd.DataFrame(columns, index=index)

    def _match_rows(self, query: str, year: int = 0) -> list[int]:
        # A display title always matches its movie, even where it is the id.
        label = f"{query.strip()} ({year})" if year else query.strip()
        rows = list(self._rows_by_label.get(label, []))
        if rows and (self._years[rows[0]] or not self._has_title[rows[0]]):
            return rows
        rows = self._matcher.match_rows(query, year)
        # If the movie has no year, the user could not resolve an ambiguity by adding it.
        if rows and not year and self.popularity is not None and self._years[rows[0]]:
            return self._search.add_popular_alternatives(query, rows)
        return rows

    def _format_rows(self, rows: list[int]) -> str:
        labels = [
            f"{self._labels[row]!r} (id {self._ids[row]!r})" for row in rows[:_MAX_CANDIDATES]
        ]
        return ", ".join(labels) + (", ..." if len(rows) > _MAX_CANDIDATES else "")

    @cached_property
    def _rows_by_id(self) -> dict[Any, int]:
        return {movie_id: row for row, movie_id in enumerate(self._ids)}

    @cached_property
    def _years(self) -> list[int]:
        return self.movies["year"].fillna(0).astype(int).tolist()

    @cached_property
    def _labels(self) -> list[str]:
        pairs = zip(self.movies["title"].tolist(), self._years, strict=True)
        return [f"{title} ({year})" if year else title for title, year in pairs]

    @cached_property
    def _rows_by_label(self) -> dict[Any, Any]:
        return self.movies.groupby(np.array(self._labels, object), sort=False).indices

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._searchable_titles, self._years)

    @cached_property
    def _search(self) -> TitleSearch:
        counts = self.movies["movie_id"].map({} if self.popularity is None else self.popularity)
        return TitleSearch(
            self._searchable_titles, self._years, counts.fillna(0).astype(int).tolist()
        )

    @cached_property
    def _searchable_titles(self) -> list[str]:
        return self.movies["title"].where(self._has_title, "").str[:MAX_TITLE_LENGTH].tolist()
