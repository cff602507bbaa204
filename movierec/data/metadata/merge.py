"""Read metadata on its own, or match its rows to the movies of a Dataset."""

import os
from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.errors import InputError
from movierec.core.frames import is_frame
from movierec.data.metadata.files import FIELDS, IDS, LISTS, read_metadata_file
from movierec.data.readers.discovery import find_metadata_files
from movierec.data.site_ids import LinkedMovies
from movierec.data.titles.catalogue import Catalogue
from movierec.data.titles.normalization import list_names, make_title_key
from movierec.io.paths import resolve_user_path

type Source = str | os.PathLike[str] | pd.DataFrame
type Sources = Source | Sequence[Source]
_SAMPLE_SIZE = 200  # Right ids agree on nearly all titles and wrong ones on almost none.
# IMDb's lists put a series in quotes and its episode in braces.
_SERIES_TITLE = r'^".*"$|\{.*\}$'
# The meanings that each id column may have, in order of precedence.
_ID_MEANINGS = {
    "tmdb_id": ["TMDB id"],
    "id": ["TMDB id", "movie id"],
    "movie_id": ["movie id", "TMDB id"],
    "imdb_id": ["IMDb id"],
}


def read_metadata(
    source: Sources, *, encoding: str | None = None, day_first: bool | None = None
) -> pd.DataFrame:
    """Read metadata without ratings.

    Parameters
    ----------
    source : path, frame, or list of them
        A file, a directory, a zip, or a pandas, polars, Arrow or DuckDB table.
    encoding : str, optional
        The encoding of text files. By default it is detected.
    day_first : bool, optional
        Whether the release date 01/02/2024 is in February.

    Returns
    -------
    DataFrame
        The columns of `data.movies`, and any TMDB and IMDb ids. `movie_id` numbers the rows from
        1, a missing title is replaced by an id, and `attrs["metadata"]` is a text that counts
        the unusable and repeated rows.

    Examples
    --------
    >>> plots = pd.DataFrame({"Title": ["Up (2009)"], "Plot": ["A house flies."], "Comedy": [1]})
    >>> read_metadata(plots).iloc[0].tolist()[1:]
    ['Up', np.int64(2009), ['Comedy'], 'A house flies.']
    """
    counts: Counter[str] = Counter()
    table = pd.concat(_read_tables(source, counts, encoding, day_first), ignore_index=True)
    for key in ("tmdb_id", "imdb_id"):
        table = _merge_rows(table, key)
    extra = [name for name in [*FIELDS, "tmdb_id", "imdb_id"] if name in table]
    movies = table.reindex(columns=["movie_id", "title", "year", "genres", *extra])
    movies = _fill_empty_lists(movies).astype({"title": "string", "year": "Int64"})
    movies["movie_id"] = range(1, len(movies) + 1)
    movies.attrs["has_titles"] = bool(movies["title"].count())
    for name in table.columns.intersection(IDS):
        movies["title"] = movies["title"].fillna(f"{name} " + table[name].astype("string"))
    movies.attrs["metadata"] = _summarize_import(
        f"describes {len(movies):,} movies", movies, counts
    )
    return movies


def attach_metadata(
    data: Any, source: Sources | None, encoding: str | None, day_first: bool | None
) -> Any:
    """Return a copy of the Dataset `data` with metadata. An earlier table takes precedence."""
    if source is None or (isinstance(source, str) and not source):
        return data
    counts: Counter[str] = Counter()
    notes: list[str] = []
    parts = []
    for table in _read_tables(source, counts, encoding, day_first):
        matches = _match_rows(data, table, notes)
        parts.append(table.loc[matches["row"]].set_axis(matches.index).assign(by=matches["by"]))
    joined = pd.concat(parts).groupby(level=0).first().reindex(data.catalogue.movies.index)
    if not joined["by"].count():
        raise InputError(
            " ".join(["No row of the metadata matches a movie of this data.", *notes])
            + " TMDB and IMDb ids need a links file beside the ratings, and titles a movies file."
        )
    movies = data.catalogue.movies.drop(columns=FIELDS, errors="ignore")
    is_untitled = find_untitled(movies)
    movies["title"] = movies["title"].mask(is_untitled, joined.get("title"))
    if "year" in joined:
        movies["year"] = movies["year"].mask(is_untitled, joined["year"])
    # Sources name genres differently, so they are never mixed.
    if "genres" in joined and not movies["genres"].map(len).any():
        movies["genres"] = joined["genres"]
    movies = _fill_empty_lists(movies.join(joined[[name for name in FIELDS if name in joined]]))
    enriched = copy(data)
    enriched.catalogue = Catalogue(movies, data.catalogue.popularity)
    keys = ", ".join(f"{count:,} by {by}" for by, count in joined["by"].value_counts().items())
    scope = f"matched {joined['by'].count():,} of {len(movies):,} movies ({keys})"
    enriched.metadata = " ".join([_summarize_import(scope, movies, counts), *dict.fromkeys(notes)])
    return enriched


def _read_tables(
    source: Sources, counts: Counter[str], encoding: str | None, day_first: bool | None
) -> list[pd.DataFrame]:
    """Read each table of plots, and join the credits and keywords that share its ids."""
    sources: Any = source if isinstance(source, list | tuple) and source else [source]
    files: dict[object, Any] = {}
    for item in sources:
        if is_frame(item):
            files[id(item)] = item
        else:
            files |= {
                file: file for file in find_metadata_files(resolve_user_path(item).absolute())
            }
    raw_tables = [read_metadata_file(file, counts, encoding, day_first) for file in files.values()]
    tables: list[pd.DataFrame] = []
    for raw_table in sorted(raw_tables, key=lambda table: "overview" not in table):
        key = next((name for name in IDS if name in raw_table and raw_table[name].count()), None)
        table = _merge_rows(raw_table, key)
        counts["repeated"] += len(raw_table) - len(table)
        targets = [
            index for index, main in enumerate(tables) if key in main and "overview" not in table
        ]
        for index in targets:
            both = pd.concat([tables[index], table.dropna(subset=key)], ignore_index=True)
            tables[index] = _merge_rows(both, key)
        if not targets:
            tables.append(table)
    return tables


def _merge_rows(table: pd.DataFrame, key: str | None) -> pd.DataFrame:
    """Merge rows with equal `key`, by the first value of each column, and sort by the index."""
    groups = table.index.to_series()
    if key in table:
        groups = groups.groupby(table[key]).transform("min").fillna(groups)
    merged = table.sort_index() if groups.is_unique else table.groupby(groups).first()
    return merged.reset_index(drop=True)


def _fill_empty_lists(movies: pd.DataFrame) -> pd.DataFrame:
    for name in movies.columns.intersection(["genres", *LISTS]):
        lists = [list(cell) if isinstance(cell, list) else [] for cell in movies[name]]
        movies[name] = pd.Series(lists, movies.index, dtype=object)
    return movies


def _summarize_import(scope: str, movies: pd.DataFrame, counts: Counter[str]) -> str:
    plot_count = movies["overview"].count() if "overview" in movies else 0
    return (
        f"Metadata {scope}, {plot_count:,} with a plot. Rows read: {counts['rows']:,}; unusable: "
        f"{counts['unusable']:,}; repeated: {counts['repeated']:,}. "
        f"Unreadable cells: {counts['unreadable']:,}."
    )


def find_untitled(movies: pd.DataFrame) -> pd.Series:
    """Return a mask of the `movies` whose id stands in for a title."""
    return (movies["title"] == movies["movie_id"].astype("str")) & movies["year"].isna()


def _match_rows(data: LinkedMovies, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return `row` in `table`, and the key that it matched `by`, indexed by catalogue row.

    A note is appended to `notes` for each id column that is rejected.
    """
    movies = data.catalogue.movies
    links = data.links.drop_duplicates("movie_id").set_index("movie_id").reindex(movies["movie_id"])
    ids = {"TMDB id": links["tmdb_id"], "IMDb id": links["imdb_id"], "movie id": movies["movie_id"]}
    matches = pd.DataFrame({"row": pd.Series(dtype="int64"), "by": pd.Series(dtype="str")})
    for column in filter(table.__contains__, _ID_MEANINGS):
        joins = {by: _join_ids(ids[by], table[column]) for by in _ID_MEANINGS[column]}
        for rank, (by, rows) in enumerate(joins.items()):
            # An ambiguous header may also be over row numbers, which the titles reveal.
            agrees = len(joins) == 1 or _compare_titles(movies, table, rows)
            if agrees or (agrees is None and len(rows) and rank == 0):
                matches = pd.concat(
                    [
                        matches,
                        pd.DataFrame({"row": rows.drop(matches.index, errors="ignore"), "by": by}),
                    ]
                )
                break
        else:
            if len(joins[_ID_MEANINGS[column][0]]):
                notes.append(
                    f"The column {column} was not used: its ids belong to other movies. "
                    "If they are TMDB's, name it tmdbId."
                )
    if "title" not in table or not data.catalogue.has_titles:
        return matches
    rows = _match_by_title(data, table, matches)
    return pd.concat([matches, pd.DataFrame({"row": rows, "by": "title"})])


def _join_ids(movie_ids: pd.Series, row_ids: pd.Series) -> pd.Series:
    """Return the index in `row_ids` of each of `movie_ids` that occurs there."""
    movie_ids = movie_ids.reset_index(drop=True).dropna().astype("str")
    row_ids = row_ids.dropna().astype("str").drop_duplicates()
    return movie_ids.map(pd.Series(row_ids.index, row_ids)).dropna().astype("int64")


def _compare_titles(movies: pd.DataFrame, table: pd.DataFrame, rows: pd.Series) -> bool | None:
    """Return whether most joined pairs agree in title or, without titles, year; None if unknown."""
    rows = rows.iloc[:: max(1, len(rows) // _SAMPLE_SIZE)]
    left = movies.loc[rows.index].reset_index(drop=True)
    right = table.loc[rows].reindex(columns=["title", "year"]).reset_index(drop=True)
    has_titles = ~find_untitled(left) & right["title"].notna()
    if has_titles.any():
        pairs = zip(left["title"][has_titles], right["title"][has_titles], strict=True)
        return bool(np.mean([bool(_make_keys(a) & _make_keys(b)) for a, b in pairs]) >= 0.5)
    year_differences = (left["year"] - right["year"]).dropna().abs()
    return bool((year_differences <= 1).mean() >= 0.5) if len(year_differences) else None


def _make_keys(title: str) -> set[str]:
    return set(map(make_title_key, list_names(title)))


def _match_by_title(data: LinkedMovies, table: pd.DataFrame, id_matches: pd.DataFrame) -> pd.Series:
    movies = data.catalogue.movies.drop(id_matches.index)
    rows = table.drop(id_matches["row"].unique()).dropna(subset="title")
    rows = rows[~rows["title"].str.contains(_SERIES_TITLE)]
    # Where ids match, a row with an unmatched id is probably another movie. It needs the exact
    # title and year.
    is_lenient = rows.filter(regex=r"(^|_)id$").isna().all(axis=1) | id_matches.empty
    titles = {name.lower() for title in movies["title"] for name in list_names(title)}
    rows = rows[is_lenient | rows["title"].str.lower().isin(titles)]
    movie_ids = data.catalogue.match(rows["title"], rows["year"])["movie_id"].dropna()
    indices = movie_ids.map(pd.Series(movies.index, movies["movie_id"])).dropna().astype("int64")
    differences = rows["year"][indices.index] - movies["year"][indices].set_axis(indices.index)
    pairs = pd.DataFrame(
        {"movie": indices, "row": indices.index, "difference": differences.abs().fillna(2)}
    )
    pairs = pairs[is_lenient[pairs.index] | (pairs["difference"] == 0)]
    nearest = pairs[pairs["difference"] == pairs.groupby("movie")["difference"].transform("min")]
    # Two rows that match one movie equally well may be two movies, so neither is used.
    return nearest.drop_duplicates("movie", keep=False).set_index("movie")["row"]
