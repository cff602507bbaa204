"""Watchlists: read one as candidates, and export one with links to other sites."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from movierec.core.frames import convert_to_pandas
from movierec.data.profiles.files import ProfileReader
from movierec.data.profiles.reading import build_profile, get_catalogue
from movierec.data.profiles.records import PLANNED
from movierec.data.profiles.sources import tabulate_mapping
from movierec.data.site_ids import LinkedMovies, format_imdb_ids


def read_watchlist(source: Any, data: LinkedMovies, **options: Any) -> pd.DataFrame:
    """Read a list of movies to choose from, for a model's `candidates`.

    Unknown and ambiguous rows are reported in the column `status`, and raise no error.

    Parameters
    ----------
    source : path, frame, str or list
        A site's watchlist or whole export, a table, or titles and ids. If the source marks some
        rows as not yet watched, the other rows are set aside.
    data : Dataset or fitted model
        The catalogue and its links to IMDb and TMDB.
    **options
        `encoding`, `sheet`, `person` and `columns`, as for `read_profile`.

    Returns
    -------
    DataFrame
        The columns of `read_profile`, without ratings and likes.

    Examples
    --------
    >>> from movierec import load
    >>> read_watchlist(["Alien", 6, "Barbie"], load())["movie_id"].tolist()
    [1214, 6, <NA>]
    """
    catalogue, source = get_catalogue(data), convert_to_pandas(source)
    if isinstance(source, Iterable) and not isinstance(source, str | pd.DataFrame):
        source = tabulate_mapping(dict.fromkeys(source), catalogue)
    reader = ProfileReader(catalogue.contains_title, as_watchlist=True, **options)
    records = reader.read_records(source)
    reasons = records["skip_reason"]
    if (is_planned := reasons.isin([PLANNED])).any():
        reasons = reasons.fillna("already watched").mask(is_planned)
    for summary in reader.summaries:
        summary.layout, summary.date_error = replace(summary.layout, unrated_is_like=False), None
    records = records.assign(skip_reason=reasons, rating=float("nan"), liked=False)
    return build_profile(records, reader.summaries, data, include_uncertain=True)


def letterboxd_table(movie_ids: Iterable[Any], data: LinkedMovies) -> pd.DataFrame:
    """Return the columns that Letterboxd imports.

    Parameters
    ----------
    movie_ids : iterable
        The movies, one per row.
    data : Dataset or fitted model
        The catalogue and its links.

    Examples
    --------
    >>> from movierec import load
    >>> letterboxd_table([1214], load()).iloc[0].to_dict()
    {'Title': 'Alien', 'Year': 1979, 'imdbID': 'tt0078748', 'tmdbID': 348}
    """
    movies = _join_links(movie_ids, data)
    return pd.DataFrame(
        {
            # Letterboxd does not parse CSV's doubled quotes.
            "Title": movies["title"].str.replace('"', "'"),
            "Year": movies["year"],
            "imdbID": movies["imdb_id"],
            "tmdbID": movies["tmdb_id"],
        }
    )


def site_links(movie_ids: Iterable[Any], data: LinkedMovies) -> pd.DataFrame:
    """Return each movie's URL on IMDb and TMDB, or NA where the data has no link.

    Parameters
    ----------
    movie_ids : iterable
        The movies, one per row.
    data : Dataset or fitted model
        The catalogue and its links.

    Examples
    --------
    >>> from movierec import load
    >>> site_links([1214], load())["IMDb"][0]
    'https://www.imdb.com/title/tt0078748/'
    """
    movies = _join_links(movie_ids, data)
    return pd.DataFrame(
        {
            "IMDb": "https://www.imdb.com/title/" + movies["imdb_id"] + "/",
            "TMDB": "https://www.themoviedb.org/movie/" + movies["tmdb_id"].astype("string"),
        }
    )


def _join_links(movie_ids: Iterable[Any], data: LinkedMovies) -> pd.DataFrame:
    ids = list(movie_ids)
    links = data.links.drop_duplicates("movie_id").set_index("movie_id").reindex(ids)
    movies = data.catalogue.movies.set_index("movie_id").reindex(ids)
    return movies.assign(
        imdb_id=format_imdb_ids(links["imdb_id"]).array,
        tmdb_id=links["tmdb_id"].array,
    ).reset_index(drop=True)
