"""Cleaned ratings, with the tables that describe their movies and users."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.formatting import format_count
from movierec.data.titles.catalogue import Catalogue

_ID_COLUMNS = ["user_id", "movie_id"]
SIDE_COLUMNS = {
    "links": {"movie_id": "int32", "imdb_id": "Int64", "tmdb_id": "Int64"},
    "tags": {"user_id": "int32", "movie_id": "int32", "tag": "str", "timestamp": "datetime64[s]"},
    "users": {
        "user_id": "int32",
        "gender": "str",
        "age": "Int64",
        "occupation": "str",
        "zip_code": "str",
    },
}


@dataclass(frozen=True)
class Cleaning:
    """How a table of ratings was read, and how many rows were dropped for each reason.

    Attributes
    ----------
    rows_read, without_rating, duplicates : int
        The rows in the table, those with a missing rating, and exact repeats.
    superseded : int
        Ratings that a later or higher one replaced; in a log, later viewings.
    layout : str
        The detected layout.
    is_log : bool
        Whether the table has no ratings, so that every row is a like.
    roles : mapping of str to str
        The header, or the position, of the column that has each role.
    skipped : sequence of str
        Descriptions of the title lines and columns that were not used.
    rewatches : pandas.DataFrame or None
        In a log with repeats: user_id, movie_id and timestamp of every row of a repeated pair.
    """

    rows_read: int = 0
    without_rating: int = 0
    duplicates: int = 0
    superseded: int = 0
    layout: str = "a table"
    is_log: bool = False
    roles: Mapping[str, str] = field(default_factory=dict, hash=False)
    skipped: Sequence[str] = field(default=(), hash=False)
    rewatches: pd.DataFrame | None = field(default=None, repr=False, compare=False)

    @property
    def rows_kept(self) -> int:
        """The number of rows in `Dataset.ratings`."""
        return self.rows_read - self.without_rating - self.duplicates - self.superseded

    def to_frame(self) -> pd.DataFrame:
        """Return the counts as a table with the columns step and rows.

        >>> Cleaning(rows_read=10, duplicates=1).to_frame()["rows"].tolist()
        [10, 0, 1, 0, 9]
        """
        steps = {"read": self.rows_read, **self._count_dropped(), "kept": self.rows_kept}
        return pd.DataFrame({"step": list(steps), "rows": list(steps.values())})

    def __str__(self) -> str:
        dropped = [f"{count:,} {cause}" for cause, count in self._count_dropped().items() if count]
        return f"dropped {', '.join(dropped)}" if dropped else "nothing dropped"

    def _count_dropped(self) -> dict[str, int]:
        cause = "seen again later" if self.is_log else "replaced by a later rating"
        return {
            "without a rating": self.without_rating,
            "exactly repeated": self.duplicates,
            cause: self.superseded,
        }


def clean_ratings(ratings: pd.DataFrame, cleaning: Cleaning) -> tuple[pd.DataFrame, Cleaning]:
    """Sort by user and movie, and keep the latest rating of each pair, or in a log the earliest.

    A dated rating beats an undated one, and the highest rating breaks a tie, so the order of the
    rows never matters. Ratings that are clean already are returned without a copy.
    """
    rows_read = len(ratings)
    if np.isnan(ratings["rating"].to_numpy().min(initial=0)):
        ratings = ratings[ratings["rating"].notna()].reset_index(drop=True)
    cleaning = replace(cleaning, rows_read=rows_read, without_rating=rows_read - len(ratings))
    users, movies = (ratings[name].values for name in _ID_COLUMNS)
    is_ascending = (users[1:] > users[:-1]) | (
        (users[1:] == users[:-1]) & (movies[1:] > movies[:-1])
    )
    if is_ascending.all():
        return ratings, cleaning

    # Sorting one integer key is many times faster than sorting by two columns.
    user_ranks, movie_ranks = (pd.factorize(ratings[name], sort=True)[0] for name in _ID_COLUMNS)
    keys = user_ranks * (movie_ranks.max() + 1) + movie_ranks
    order = np.argsort(keys)
    if (repeats_pair := np.diff(keys[order]) == 0).any():
        is_repeated = np.r_[repeats_pair, False] | np.r_[False, repeats_pair]
        repeated = ratings.iloc[order[is_repeated]].set_axis(np.flatnonzero(is_repeated))
        duplicates = int(repeated.duplicated().sum())
        cleaning = replace(
            cleaning,
            duplicates=duplicates,
            superseded=int(repeats_pair.sum()) - duplicates,
            rewatches=repeated.drop(columns="rating") if cleaning.is_log else None,
        )
        ranked = repeated.sort_values(
            ["timestamp", "rating"], ascending=not cleaning.is_log, na_position="first"
        )
        order = np.delete(order, ranked.index[ranked.duplicated(_ID_COLUMNS, keep="last")])
    return ratings.take(order).reset_index(drop=True), cleaning


class Dataset:
    """Ratings and their side tables, as `movierec.load` returns them.

    `ratings` has one row per user and movie, sorted by both. `links`, `tags` and `users` are read
    on first use, and are empty where the source has none. `metadata` is None, or says how the
    plots and credits in `movies` were matched.
    """

    def __init__(
        self,
        name: str,
        ratings: pd.DataFrame,
        catalogue: Catalogue,
        cleaning: Cleaning,
        readers: Mapping[str, Callable[[], pd.DataFrame]] | None = None,
    ) -> None:
        self.name = name
        self.ratings = ratings
        self.catalogue = catalogue
        self.cleaning = cleaning
        self.metadata: str | None = None
        self._readers = dict(readers or {})
        self._tables: dict[str, pd.DataFrame] = {}

    @property
    def movies(self) -> pd.DataFrame:
        """movie_id, title, year, genres and any metadata, with a row for every rated movie."""
        return self.catalogue.movies

    @property
    def links(self) -> pd.DataFrame:
        """movie_id, imdb_id and tmdb_id. IMDb's tt0114709 is the number 114709."""
        return self._load_table("links")

    @property
    def tags(self) -> pd.DataFrame:
        """user_id, movie_id, tag and timestamp."""
        return self._load_table("tags")

    @property
    def users(self) -> pd.DataFrame:
        """user_id, gender, age, occupation and zip_code, and any other columns as text."""
        return self._load_table("users")

    @property
    def has_timestamps(self) -> bool:
        """Whether any rating has a timestamp."""
        return bool(self.ratings["timestamp"].notna().any())

    @property
    def has_stars(self) -> bool:
        """False for a log, whose rows are all likes. Its `ratings` then hold 5 throughout."""
        return not self.cleaning.is_log

    def describe(self) -> str:
        """Describe in one line what was read, dropped and skipped.

        >>> import movierec as mr
        >>> print(mr.load(pd.DataFrame({"user": [1, 1, 2], "movie": [7, 7, 8]})).describe())
        ... # doctest: +NORMALIZE_WHITESPACE
        DataFrame: 2 likes by 2 users of 2 movies, read as a log without stars from the columns
        user, movie; dropped 1 exactly repeated.
        """
        skipped = " and ".join(self.cleaning.skipped)
        users, movies = (self.ratings[ids].nunique() for ids in ("user_id", "movie_id"))
        rows, log = ("rating", "") if self.has_stars else ("like", "as a log without stars ")
        return (
            f"{self.name}: {format_count(len(self.ratings), rows)} by "
            f"{format_count(users, 'user')} of "
            f"{format_count(movies, 'movie')}, read {log}from {self.cleaning.layout}; "
            f"{self.cleaning}{f'; skipped {skipped}' * bool(skipped)}."
        )

    def find(self, query: Any) -> Any:
        """Return the id of one movie, or raise an InputError that lists candidates.

        Parameters
        ----------
        query : str or int
            A title, optionally with its year in brackets, or an id.

        Examples
        --------
        >>> import movierec as mr
        >>> data = mr.load()
        >>> data.find("toy story"), data.titles([1])
        (1, ['Toy Story (1995)'])
        """
        return self.catalogue.find(query)

    def titles(self, ids: Iterable[Any]) -> list[str]:
        """Return display titles, such as "The Matrix (1999)".

        Parameters
        ----------
        ids : iterable
            Movie ids.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.load().titles([2571, 1])
        ['The Matrix (1999)', 'Toy Story (1995)']
        """
        return self.catalogue.titles(ids)

    def with_ratings(self, ratings: pd.DataFrame) -> Dataset:
        """Return the same movies and side tables with a subset of the ratings, as for a split.

        Parameters
        ----------
        ratings : pandas.DataFrame
            Rows of `self.ratings`. They are not validated or sorted again, so select them with a
            mask to keep their order.

        Examples
        --------
        >>> import movierec as mr
        >>> data = mr.load()
        >>> len(data.with_ratings(data.ratings[data.ratings["user_id"] == 1]).ratings)
        20
        """
        other = copy(self)
        other.ratings = ratings.reset_index(drop=True)
        return other

    def with_tags(self, read: Callable[[], pd.DataFrame]) -> Dataset:
        """Return the same data with other tags.

        Parameters
        ----------
        read : callable
            Returns the table of tags. It is called on first use.
        """
        other = copy(self)
        other._tables = {name: table for name, table in self._tables.items() if name != "tags"}
        other._readers = {**self._readers, "tags": read}
        return other

    def __repr__(self) -> str:
        return f"<Dataset {self.describe().removesuffix('.')}>"

    def _load_table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            dtypes = SIDE_COLUMNS[name]
            table = self._readers[name]() if name in self._readers else pd.DataFrame()
            absent = {column: dtype for column, dtype in dtypes.items() if column not in table}
            self._tables[name] = table.reindex(
                columns=list(dict.fromkeys([*dtypes, *table]))
            ).astype(absent)
        return self._tables[name]
