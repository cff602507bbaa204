"""Load a Dataset from a release name, a directory, a zip, files or a frame."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.frames import is_frame
from movierec.core.validation import check_boolean, reject_options
from movierec.data.dataset import SIDE_COLUMNS, Dataset, clean_ratings
from movierec.data.metadata.merge import Sources, attach_metadata
from movierec.data.readers.discovery import Tables, find_tables, get_only_file
from movierec.data.readers.download import fetch_release
from movierec.data.readers.movielens import (
    build_movie_table,
    read_movies,
    read_side_table,
)
from movierec.data.readers.ratings import RATING_COLUMNS, read_ratings
from movierec.data.readers.scales import Scale
from movierec.data.tables import get_source_name, suggest_inspect
from movierec.data.titles.catalogue import Catalogue
from movierec.io.files import detect_format, is_archive, list_parts
from movierec.io.paths import resolve_user_path


def load(
    source: Any = None,
    *,
    movies: Any = None,
    metadata: Sources | None = None,
    scale: float | Sequence[float] | None = None,
    unrated: float | None = None,
    implicit: bool = False,
    columns: Mapping[str, str | int] | None = None,
    layout: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    header: bool | None = None,
) -> Dataset:
    """Load ratings, or a log, which is a table of users and movies whose rows are all likes.

    An option that cannot apply to the source is an error.

    Parameters
    ----------
    source : str, path, list of paths, frame or Dataset, optional
        A release such as "ml-20m"; a directory or zip of tables; one table as a file, a glob, a
        list of files or a directory of Parquet parts; or a pandas, polars, Arrow or DuckDB table.
        The default is the bundled sample.
    movies : path or frame, optional
        A table of ids and titles, for a source that has none or in place of its own.
    metadata : path or list of paths, optional
        Plots, credits and keywords to add to `Dataset.movies`.
    scale : float or (float, float), optional
        The highest possible rating, such as 10, or the lowest and the highest, such as (-10, 10).
        Ratings are multiplied by 5 / highest, after shifting a negative lowest rating to 0.
    unrated : float, optional
        The value that means that there is no rating, such as -1 or 0. Such rows are dropped.
    implicit : bool
        Read a log, even if other columns might be ratings.
    columns : mapping, optional
        The header, or the position from 0, of any of user_id, movie_id, rating, timestamp, time,
        title, genres and release_year, as in {"user_id": "viewer", "movie_id": 0}.
    layout : {"wide"}, optional
        The table has a row for each user and a column for each movie, or the reverse if the
        first column is `movie_id`, by its header or by `columns`.
    encoding : str, optional
        The encoding of text files, such as "cp1252". By default it is detected.
    day_first : bool, optional
        Whether 01/02/2024 is in February, if no date in the table shows it.
    sheet : str, optional
        The sheet of ratings, in a workbook that has several.
    sep : str, optional
        The character that separates the cells of the ratings. By default it is detected.
    header : bool, optional
        Whether the ratings start with a header. By default it is detected.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> data = load()
    >>> len(data.ratings), data.titles([data.find("matrix")])
    (100004, ['The Matrix (1999)'])
    """
    options: dict[str, Any] = {"layout": layout, "sheet": sheet, "sep": sep, "header": header}
    if isinstance(source, Dataset):
        options |= {} if metadata is not None else {"encoding": encoding, "day_first": day_first}
        reject_options(
            "This data is loaded already", movies=movies, scale=scale, unrated=unrated,
            implicit=implicit or None, columns=columns or None, **options,
        )  # fmt: skip
        return attach_metadata(source, metadata, encoding, day_first)
    if not isinstance(columns, Mapping | None):
        example = '{"user_id": "viewer"}'
        raise InputError(Option("columns"), f" must be a dict like {example}, got {columns!r:.60}.")
    for option, value in {"implicit": implicit, "day_first": day_first, "header": header}.items():
        check_boolean(False if value is None else value, option)
    rating_scale = Scale.from_arguments(scale, unrated)
    name, files = ("DataFrame", {}) if is_frame(source) else locate_source(source)
    with suggest_inspect(source):
        rows, cleaning = read_ratings(
            files.get("ratings", source), columns or {}, rating_scale, implicit,
            day_first=day_first, encoding=encoding, **options,
        )  # fmt: skip
    if (
        metadata is None
        and {"timestamp", "time"}.isdisjoint(cleaning.roles)
        and "tags" not in files
    ):
        reject_options(f"{name} has no recognised column of dates", day_first=day_first)
    is_only_table = metadata is None and movies is None and len(files) <= 1
    if is_only_table and (not files or detect_format(files["ratings"][0])[1] != "text"):
        reject_options(f"{name} is not a text file", encoding=encoding)
    ratings, cleaning = clean_ratings(rows[RATING_COLUMNS], cleaning)
    if files and not len(ratings):
        raise InputError(f"{name} contains no ratings: no row has a value in that column.")

    popularity = ratings["movie_id"].value_counts(sort=False)
    if movies is not None or "movies" in files:
        movies = get_only_file("movies", files["movies"]) if movies is None else movies
        rated_ids = popularity.index.rename(cleaning.roles.get("movie_id"))
        titled = read_movies(movies, encoding, files.get("links"), rated_ids)
        if decoding := titled.attrs.pop("decoding", ""):
            cleaning = replace(
                cleaning, layout=f"{cleaning.layout} (movies {decoding.strip(', ')})"
            )
    else:
        details = rows[rows.columns.intersection(["movie_id", "title", "year", "genres"])]
        titled = build_movie_table(details if details.shape[1] > 1 else details[:0], name)
    if len(titled) and titled["movie_id"].dtype.kind != ratings["movie_id"].dtype.kind:
        titled, ratings = titled.astype({"movie_id": "str"}), ratings.astype({"movie_id": "str"})
        ratings = ratings.sort_values(["user_id", "movie_id"], ignore_index=True)
        popularity.index = popularity.index.astype("str")

    text_ids = [column for column in ("user_id", "movie_id") if ratings[column].dtype.kind != "i"]
    readers = {
        table: partial(read_side_table, table, files[table], text_ids, encoding, day_first)
        for table in SIDE_COLUMNS
        if table in files
    }
    data = Dataset(name, ratings, _build_catalogue(titled, popularity), cleaning, readers)
    return attach_metadata(data, metadata, encoding, day_first)


def locate_source(source: Any) -> tuple[str, Tables]:
    """Return a source's name and the files of each table, downloading a release if necessary."""
    if isinstance(source, list | tuple):
        return str(get_source_name(source)), {"ratings": list_parts(source)}
    if not isinstance(source, str | os.PathLike | None):
        raise InputError(
            "source must be a release name, a path, a list of paths, or a pandas, polars, Arrow "
            f"or DuckDB table, got {type(source).__name__}. Collect a lazy frame first."
        )
    path = resolve_user_path(source or "").absolute()
    if source is None or source in ("", "sample"):
        path = fetch_release("sample")
    elif not os.path.exists(path) and not re.search(r"[*?\[]", str(source)):
        path = fetch_release(str(source))
    name = path.stem if is_archive(path) else os.path.basename(os.path.abspath(path))
    tables = find_tables(path)
    ratings = get_only_file("ratings", tables["ratings"]) if tables else path
    return name, tables | {"ratings": list_parts(ratings)}


def _build_catalogue(titled: pd.DataFrame, popularity: pd.Series) -> Catalogue:
    """Combine the table of movies with an untitled row for each other movie that is rated."""
    rated = popularity.index
    untitled = rated[~rated.isin(titled["movie_id"])]
    if len(titled) and len(rated) > 1 and len(untitled) == len(rated):
        raise InputError(
            f"No rated movie is in the table of movies: ratings have ids such as "
            f"{rated[:1].tolist()[0]!r}, and movies such as {titled['movie_id'].tolist()[0]!r}. "
            "Make them agree, or load the ratings file alone."
        )
    if len(untitled):
        rows = build_movie_table(pd.DataFrame({"movie_id": untitled.array}), None)
        titled = pd.concat([titled, rows]) if len(titled) else rows
    return Catalogue(titled.sort_values("movie_id"), popularity)
