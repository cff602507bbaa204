"""The columns of MovieLens' tables, in every release and in the layouts derived from them."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.data.readers.discovery import get_only_file
from movierec.data.readers.schemas import (
    GENRES,
    MOVIE_NAMES,
    NO_GENRES,
    TIME,
    TITLE,
    USER,
    USER_NAMES,
    YEAR,
)
from movierec.data.site_ids import parse_imdb_ids
from movierec.data.tables import Table, read_table
from movierec.data.titles.normalization import parse_years, split_titles
from movierec.io.columns import Column, choose_columns, match_header, normalize_header
from movierec.io.list_columns import parse_names

_MOVIE = Column("id", (*MOVIE_NAMES, "id"), required=True)
# Beside a bare "id", any of these headers shows that the ids are TMDB's.
_TMDB_HEADERS = ("vote_average", "original_language", "production_companies")
_GENRES_100K = (  # noqa: SIM905
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
).split()
_OCCUPATIONS_1M = (
    "other",
    "academic/educator",
    "artist",
    "clerical/admin",
    "college/grad student",
    "customer service",
    "doctor/health care",
    "executive/managerial",
    "farmer",
    "homemaker",
    "K-12 student",
    "lawyer",
    "programmer",
    "retired",
    "sales/marketing",
    "scientist",
    "self-employed",
    "technician/engineer",
    "tradesman/craftsman",
    "unemployed",
    "writer",
)


def read_movies(
    source: Any,
    encoding: str | None,
    links: list[Any] | None = None,
    rated_ids: pd.Index | None = None,
) -> pd.DataFrame:
    """Read movie_id, title, year and genres, with one row per movie.

    TMDB's ids are translated by the file in `links`. Of several id columns, the one that matches
    `rated_ids`, whose name is the header that they were read from, is used.
    """
    title = replace(TITLE, aliases=(*TITLE.aliases, "name"), required=True)
    movie = replace(
        _MOVIE, aliases=(*_MOVIE.aliases, str(getattr(rated_ids, "name", None) or "id"))
    )
    columns = {"movie_id": movie, "title": title, "year": YEAR, "genres": GENRES}
    table = Table(source, columns, allow_headerless=True, encoding=encoding)
    header = table.header or _name_movie_columns(table)
    columns |= {genre: Column("number") for genre in _GENRES_100K[1:] if not table.header}
    indices = choose_columns(table.name, header, columns, False, bool(table.header))
    if normalize_header(header[indices["movie_id"]]) == "id" and set(_TMDB_HEADERS) & set(header):
        return _join_through_links(source, table.name, encoding, links)
    if rated_ids is not None:
        indices["movie_id"] = _choose_id_column(table, header, movie, rated_ids)
    movies = table.read_frame(indices, columns, None)
    if _GENRES_100K[1] in movies:
        flags = movies.reindex(columns=_GENRES_100K) == 1
        movies["genres"] = ["|".join(flags.columns[row]) for row in flags.to_numpy()]
    movies = build_movie_table(movies, table.name)
    movies.attrs["decoding"] = table.describe_storage()
    return movies


def _name_movie_columns(table: Table) -> list[str]:
    """Name the columns of a table without a header: ML-100K's, or id, title and genres.

    A second or third column of years is the year.
    """
    names = ["movie_id", "title", "release", "video release", "url", *_GENRES_100K]
    if table.width == len(names) or getattr(table.name, "name", "").startswith("u.item"):
        return names
    names = ["movie_id", "title", "genres"]
    for index in (2, 1):
        cells = [cell for row in table.head for cell in row[index : index + 1] if cell]
        if cells and all(re.fullmatch(r"(1[89]|20)\d\d(\.0)?|NULL|NA|\\N", c) for c in cells):
            names.insert(index, "year")
            break
    if table.width > len(names):
        raise InputError(
            f"{table.name} has {table.width} columns and no header. Add a first line that names "
            "them, such as movie_id,title,year,genres, and quote titles that contain a separator."
        )
    return names[: table.width]


def _choose_id_column(table: Table, header: list[str], column: Column, rated_ids: pd.Index) -> int:
    """Return the index of the id column that contains most of `rated_ids`."""
    indices = {
        str(cell): i for i, cell in enumerate(header) if match_header([cell], {"movie_id": column})
    }
    candidates = table.read_frame(indices, dict.fromkeys(indices, Column("id", lenient=True)), None)
    rated = rated_ids.astype("str")
    coverage = candidates.astype("str").apply(lambda ids: rated.isin(ids).mean())
    names = [name for name in indices if coverage[name] >= coverage.max() / 2]
    key = normalize_header(rated_ids.name)
    names = [name for name in names if normalize_header(name) == key] or names
    if not all(candidates[name].equals(candidates[names[0]]) for name in names):
        raise InputError(
            f"{table.name}: {' and '.join(map(repr, names))} could each hold the ids of the rated "
            "movies. Remove all but one of these columns."
        )
    return indices[names[0]]


def _join_through_links(
    source: Any, source_name: object, encoding: str | None, links: list[Any] | None
) -> pd.DataFrame:
    """Read a table of TMDB's, and give each row the id that `links` has for it."""
    linked = read_side_table("links", links, [], encoding, None) if links else pd.DataFrame()
    if "tmdb_id" not in linked:
        raise InputError(
            f"{source_name} has TMDB's ids, and the ratings have no links to those. Load a "
            "directory with links.csv beside the ratings, or leave out ",
            Option("movies"),
            ". If the ratings have TMDB's ids too, rename its column id to movie_id.",
        )
    columns = {
        "id": Column("number", required=True, lenient=True),
        "title": replace(TITLE, required=True),
        "release_date": Column(),
        "genres": GENRES,
    }
    table = Table(source, columns, skip_broken=True, encoding=encoding)
    rows = table.read_frame(choose_columns(table.name, table.header, columns, False), columns, None)
    rows = rows.reindex(columns=list(columns)).dropna(subset=["id", "title"]).drop_duplicates("id")
    ids = linked.assign(id=linked["tmdb_id"].astype("float64"))[["movie_id", "id"]]
    rows = ids.drop_duplicates("movie_id").merge(rows, on="id")
    return build_movie_table(rows.assign(year=parse_years(rows["release_date"])), source_name)


def build_movie_table(table: pd.DataFrame, source_name: object) -> pd.DataFrame:
    """Parse the titles and genres of a table with movie_id and any of title, year and genres."""
    table = table.reindex(columns=["movie_id", "title", "year", "genres"]).drop_duplicates()
    titled = table.dropna(subset="title").drop_duplicates(["movie_id", "title"])
    conflicts = titled[titled["movie_id"].duplicated(keep=False)]
    if len(conflicts):
        movie = conflicts["movie_id"].tolist()[0]
        titles = conflicts["title"][conflicts["movie_id"] == movie].tolist()[:2]
        raise InputError(f"{source_name} gives the movie {movie!r} two titles: {titles}. Keep one.")
    table = table.groupby("movie_id", as_index=False).first()
    movies = table[["movie_id"]].join(split_titles(table["title"]))
    movies["year"] = movies["year"].fillna(table["year"].round().astype("Int64"))
    texts = table["genres"].astype("string").fillna("").tolist()
    genres = {text: _split_genres(text) for text in set(texts)}
    movies["genres"] = pd.Series([list(genres[text]) for text in texts], dtype=object)
    return movies


def _split_genres(text: str) -> list[str]:
    """Split a list of genres in any notation, including the unquoted [Action, Comedy]."""
    names = (name.strip("[]'\" ") for name in parse_names(text, piped="|" in text) or [])
    return [name for name in names if name and name != NO_GENRES]


def read_side_table(
    table: str, files: list[Any], text_ids: list[str], encoding: str | None, day_first: bool | None
) -> pd.DataFrame:
    """Read links, tags or users. The columns `text_ids` become text, as in the ratings."""
    file = get_only_file(table, files)
    columns = {
        "links": {
            "movie_id": _MOVIE,
            "imdb_id": Column("text", ("imdb",)),
            "tmdb_id": Column("number", ("tmdb",)),
        },
        "tags": {
            "user_id": USER,
            "movie_id": _MOVIE,
            "tag": Column("text", ("tags",), required=True),
            "timestamp": replace(TIME, lenient=file.name.lower() == "tags.dat"),
        },
        "users": {
            "user_id": replace(USER, aliases=("id", *USER_NAMES)),
            "gender": Column("text", ("sex",)),
            "age": Column("number"),
            "occupation": Column("text"),
            "zip_code": Column("text", ("zip",)),
        },
    }[table]
    order = list(columns)
    if file.name.lower().startswith("u.user"):
        order[1:3] = ["age", "gender"]
    frame = read_table(
        file, columns, order=order, others=table == "users", encoding=encoding, day_first=day_first
    )
    frame = frame.astype({name: "str" for name in text_ids if name in frame})
    if "imdb_id" in frame:
        frame["imdb_id"] = parse_imdb_ids(frame["imdb_id"])
    for name in {"imdb_id", "tmdb_id", "age"} & set(frame):
        frame[name] = frame[name].astype(float).round().astype("Int64")
    if "occupation" in frame and re.match(r"users\.dat", file.name.lower()):
        names = {str(code): name for code, name in enumerate(_OCCUPATIONS_1M)}
        frame["occupation"] = frame["occupation"].replace(names)
    if table == "tags":
        frame = frame.dropna(subset="tag")
    return frame.drop_duplicates(ignore_index=True)
