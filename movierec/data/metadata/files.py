"""Read one table of plots, credits or keywords into typed columns."""

import re
from collections import Counter

import pandas as pd

from movierec.core.errors import InputError
from movierec.data.readers.schemas import NO_GENRES
from movierec.data.site_ids import IMDB_ID, parse_imdb_ids, parse_integers
from movierec.data.tables import Table
from movierec.data.titles.normalization import parse_years, split_titles
from movierec.io.columns import Column, choose_columns
from movierec.io.converters import FALSE_WORDS, MISSING_WORDS, TRUE_WORDS
from movierec.io.files import File
from movierec.io.list_columns import count_truncated_lists, parse_name_lists

TEXTS = ["overview", "tagline"]
LISTS = ["director", "cast", "keywords"]
NUMBERS = ["budget", "revenue", "runtime", "popularity", "vote_average", "vote_count"]
FIELDS = [*TEXTS, *LISTS, *NUMBERS, "release_date"]
IDS = ["tmdb_id", "imdb_id", "id", "movie_id"]

_COLUMNS = {
    "tmdb_id": Column("id", ("tmdb",)),
    "imdb_id": Column("text", ("imdb", "tconst", "imdb title id")),
    "id": Column("id"),
    "movie_id": Column("id", ("item id", "film id")),
    "title": Column("text", ("movie title", "name", "film", "original title")),
    "year": Column("text", ("release year", "title year")),
    "genres": Column("text", ("genre",)),
    "overview": Column("text", ("plot", "plot summary", "synopsis", "description", "summary")),
    "tagline": Column(),
    "director": Column("text", ("directors", "director name", "directed by")),
    "cast": Column("text", ("actors", "starring")),
    "crew": Column(),
    "keywords": Column("text", ("plot keywords",)),
    **{name: Column() for name in NUMBERS},
    "release_date": Column("text", ("released",)),
}
# Indicator columns are genres only if one of them has such a name.
_COMMON_GENRES = {"action", "comedy", "crime", "documentary", "drama", "horror", "romance"}
_MIN_BOOLEAN_FRACTION = 0.9  # Public tables have some corrupt rows.
_PLACEHOLDER_TEXT = r"(?i)no (movie )?overview( found| available| yet)?\.?"
_DIRECTOR_JOB = re.compile(r"""['"]job['"]\s*:\s*['"]Director['"]""")
_GROUPED_INTEGER = r"\$?\d{1,3}([,.' \xa0]\d{3})*"


def read_metadata_file(
    source: File | pd.DataFrame, counts: Counter[str], encoding: str | None, day_first: bool | None
) -> pd.DataFrame:
    """Return the usable rows, with any of IDS, title, year, genres and FIELDS.

    `counts` gains the rows that are read, unusable and repeated, and the unreadable cells. The
    index gives the order of the file.
    """
    table = Table(source, _COLUMNS, skip_broken=True, encoding=encoding)
    indices = choose_columns(table.name, table.header or [], _COLUMNS, others=True)
    cells = table.read_frame(indices, _COLUMNS, None)
    header = f"Its columns are {', '.join(map(repr, cells.columns[:30])):.400}."
    distinct, broken_count = (
        cells.drop_duplicates(),
        sum(p.broken_row_count for p in table.text_parts),
    )
    counts.update(rows=len(cells) + broken_count, repeated=len(cells) - len(distinct))
    cells = _parse_ids(distinct)
    keys = [name for name in [*IDS, "title"] if name in cells]
    if not keys:
        raise InputError(
            f"{table.name} has no column that identifies the movie. Name a column tmdbId, "
            f"imdbId, movieId or title. {header}"
        )
    cells = cells.dropna(subset=keys, how="all")
    counts["unusable"] += broken_count + len(distinct) - len(cells)
    if cells.empty:
        raise InputError(f"{table.name} has no row with an id or a title.")
    # The first of the rows that repeat an id takes precedence, so they are sorted by content.
    is_repeated = cells[keys[0]].duplicated(keep=False)
    cells = pd.concat([cells[~is_repeated], cells[is_repeated].sort_values(list(cells))])
    fields = _parse_fields(table, cells, counts, day_first)
    if fields.columns.empty:
        raise InputError(
            f"{table.name} has no metadata. Name a column overview, plot, director, cast or "
            f"keywords. {header}"
        )
    rows = cells[keys].join(fields)
    if "title" in cells:
        rows[["title", "year"]] = split_titles(_unescape_formulas(cells["title"]))
    for dates in (cells.get("year"), fields.get("release_date"), cells.get("release_date")):
        years = parse_years(pd.Series(dates, cells.index))
        rows["year"] = rows.get("year", years).fillna(years)
    return rows


def _parse_ids(cells: pd.DataFrame) -> pd.DataFrame:
    """Convert ids to integers. A row with other text in such a column is corrupt, and dropped."""
    # The credits of TMDB 5000 have TMDB's id under "movie_id".
    if "crew" in cells and "movie_id" in cells and "id" not in cells:
        cells = cells.rename(columns={"movie_id": "id"})
    for name in ("id", "movie_id"):
        if name in cells and "imdb_id" not in cells and _is_mostly(cells[name], IMDB_ID):
            cells = cells.assign(imdb_id=cells[name])
    for name in ("tmdb_id", "id"):
        if name in cells and (name == "tmdb_id" or _is_mostly(cells[name], r"\d+(\.0+)?")):
            ids = parse_integers(cells[name])
            cells = cells.assign(**{name: ids})[cells[name].isna() | ids.notna()]
    return cells.assign(imdb_id=parse_imdb_ids(cells["imdb_id"])) if "imdb_id" in cells else cells


def _is_mostly(cells: pd.Series, pattern: str) -> bool:
    text = cells.dropna().astype("str")
    return bool(2 * text.str.fullmatch(pattern).sum() >= len(text) > 0)


def _parse_fields(
    table: Table, cells: pd.DataFrame, counts: Counter[str], day_first: bool | None
) -> pd.DataFrame:
    fields = pd.DataFrame(index=cells.index)
    for name in cells.columns.intersection([*FIELDS, "genres"]):
        column = cells[name]
        if name in [*LISTS, "genres"]:
            fields[name] = parse_name_lists(column.mask(column == NO_GENRES))
            counts["unreadable"] += count_truncated_lists(column)
            continue
        column = column.mask(column.str.lower().isin(MISSING_WORDS))
        if name in TEXTS:
            text = _unescape_formulas(column.str.normalize("NFC"))
            fields[name] = text.mask(text.str.fullmatch(_PLACEHOLDER_TEXT, na=False))
            continue
        values = _parse_values(table, column, name, day_first)
        counts["unreadable"] += int(column.count() - values.count())
        # TMDB writes 0 for an unknown number.
        fields[name] = (
            values if name in ("vote_count", "release_date") else values.where(values > 0)
        )
    if "crew" in cells and "director" not in cells:
        fields["director"] = parse_name_lists(
            cells["crew"].fillna("").map(_keep_directors).astype("string")
        )
        counts["unreadable"] += count_truncated_lists(cells["crew"])
    if "genres" not in cells and (genres := _parse_genre_indicators(cells)) is not None:
        fields["genres"] = genres
    return fields


def _parse_values(table: Table, cells: pd.Series, name: str, day_first: bool | None) -> pd.Series:
    """Parse the number or date column `name`. An invalid cell becomes missing."""
    if name == "release_date":
        cells = cells.mask(cells.str.fullmatch(r"\d{1,4}(\.\d+)?", na=False))  # a bare year
    # In these integers a point or comma separates thousands, unless the column has decimals.
    elif name in ("budget", "revenue", "vote_count") and not (
        cells.str.fullmatch(r"\d{4,}[.,]\d{3}", na=False).any()
    ):
        is_grouped = cells.str.fullmatch(_GROUPED_INTEGER, na=False)
        cells = cells.mask(is_grouped, cells.str.replace(r"\D", "", regex=True))
    column = Column("number" if name in NUMBERS else "time", lenient=True)
    return table.convert_series(cells.str.normalize("NFKC"), name, column, day_first)


def _keep_directors(crew: str) -> str:
    """Cut the list `crew` down to its directors, which is far quicker than parsing all of it."""
    records = [
        part for part in crew.split("}") if "Director" in part and _DIRECTOR_JOB.search(part)
    ]
    return "[{" + "".join(records)


def _unescape_formulas(cells: pd.Series) -> pd.Series:
    """Remove the apostrophe that CSV exports, movierec's too, put before text like a formula."""
    return cells.str.replace(r"^'([=+\-@])", r"\1", regex=True)


def _parse_genre_indicators(cells: pd.DataFrame) -> pd.Series | None:
    """Return each row's genres from one 0/1 column per genre, or None if there are none."""
    indicators = {}
    for name in cells.columns.difference(list(_COLUMNS), sort=False):
        text = cells[name].str.lower()
        if text.isin(TRUE_WORDS | FALSE_WORDS).sum() > _MIN_BOOLEAN_FRACTION * text.count():
            indicators[name] = text.isin(TRUE_WORDS)
    if _COMMON_GENRES.isdisjoint(name.lower() for name in indicators):
        return None
    names = pd.Index(indicators).to_numpy(object)
    genres = [names[row].tolist() or None for row in pd.DataFrame(indicators).to_numpy()]
    return pd.Series(genres, cells.index, dtype=object)
