"""Read one viewer's movies, match them to a catalogue, and summarise the result."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_list
from movierec.core.validation import check_boolean, check_positive
from movierec.data.profiles.files import ProfileReader, TableSummary
from movierec.data.profiles.records import SERIES
from movierec.data.profiles.schemas import DATE_ROLES
from movierec.data.site_ids import LinkedMovies, format_imdb_ids
from movierec.data.titles.catalogue import AMBIGUOUS, MATCHED, NOT_FOUND, Catalogue

SITE_IDS = ["imdb_id", "tmdb_id"]
_MIN_ID_AGREEMENT = 0.8  # Ids of another catalogue agree with almost no title.
UNCERTAIN, SET_ASIDE = "uncertain", "set aside"
INCLUDE_UNCERTAIN = Option("include_uncertain", True)
_RECORD_KEY = ["title", "year", "movie_id", *SITE_IDS, "skip_reason"]
_MAX_NAMES = 10  # More names would make a message unreadable.
_MIN_NEWER_FRACTION = 0.2  # With fewer newer movies, a large download is not worthwhile.
_ML_32M_LAST_YEAR = 2023


def read_profile(
    source: Any,
    data: LinkedMovies,
    *,
    scale: float | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    person: str | int | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    include_uncertain: bool = False,
) -> pd.DataFrame:
    """Read one viewer's movies and match them to the catalogue of `data`.

    Parameters
    ----------
    source : path, frame, str, list of str or dict
        A site's export, a table (pandas, polars, Arrow or DuckDB), lines such as
        "Heat (1995), 4.5", or ratings by title or integer id.
    data : Dataset or fitted model
        The catalogue and its links to IMDb and TMDB.
    scale : float, optional
        The maximum rating, if the source does not state it and it is not 5.
    encoding : str, optional
        The encoding of a text file. By default it is detected.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    sheet : str, optional
        The sheet of a workbook.
    person : str or int, optional
        Whose rows to read, in a file of several people.
    columns : dict, optional
        A header, or a position from 0, for any of the roles title, original_title, year, imdb_id,
        tmdb_id, movie_id, rating, rating10, liked, disliked, type, status, seen, person, watched
        (a date) and date. "" or None means that no column has the role.
    include_uncertain : bool, default False
        Use the rows that may be a series with the name of a movie, as in Netflix's Ratings.csv.

    Returns
    -------
    DataFrame
        One row per distinct movie of `source`, in order of first occurrence.

        - `title`, `year`: as given.
        - `movie_id`, `taken_for`: the matched movie and its display title, or NA.
        - `rating`: the latest rating in stars, or NaN. Among equal dates, the highest.
        - `liked`: whether the movie is a like without a rating.
        - `status`: "matched", "uncertain", "ambiguous", "not found" or "set aside".
        - `candidates`, `candidate_ids`: the titles and ids that an ambiguous or uncertain row
          matches.
        - `timestamp`: the latest viewing or else rating, or NaT.

    Examples
    --------
    >>> from movierec import load
    >>> profile = read_profile(["Alien", "Heat (1995), 9/10", "Sabrina"], load())
    >>> profile["status"].tolist(), profile["rating"].tolist()
    (['matched', 'matched', 'ambiguous'], [nan, 4.5, nan])
    """
    check_boolean(include_uncertain, "include_uncertain")
    if scale is not None:
        scale = check_positive(scale, "scale")
    is_title = get_catalogue(data).contains_title
    reader = ProfileReader(is_title, scale, encoding, day_first, sheet, person, columns)
    return build_profile(reader.read_records(source), reader.summaries, data, include_uncertain)


def get_catalogue(data: LinkedMovies) -> Catalogue:
    """Return the catalogue of `data`, which is the second argument of the readers."""
    if not isinstance(getattr(data, "catalogue", None), Catalogue):
        raise InputError(
            f"data must come from movierec.load(), after the source; got {data!r:.60}."
        )
    return data.catalogue


def build_profile(
    records: pd.DataFrame,
    summaries: list[TableSummary],
    data: LinkedMovies,
    include_uncertain: bool,
) -> pd.DataFrame:
    """Match `records` to the movies of `data`, and merge those of the same movie."""
    catalogue = data.catalogue
    records = _skip_rated_series(records)
    matches = catalogue.tabulate_matches(_find_candidates(records, data))
    record_keys = records.groupby(_RECORD_KEY, dropna=False, sort=False).ngroup()
    # Two spellings of one movie keep their rows, and share its latest rating.
    movie_keys = matches["movie_id"].astype("string").fillna("\0" + record_keys.astype("string"))
    date_error = next(filter(None, (summary.date_error for summary in summaries)), None)
    rating_counts = records["rating"].groupby([movie_keys, records["priority"]]).nunique()
    if date_error and (rating_counts > 1).any():  # Only the dates can say which rating is latest.
        raise date_error
    merged = _merge_records(records, movie_keys)
    is_uncertain = matches["movie_id"].notna() & merged["is_uncertain"] & (not include_uncertain)
    matches.loc[is_uncertain, ["movie_id", "status"]] = pd.NA, UNCERTAIN
    is_matched = matches["movie_id"].notna()
    skip_reasons = records["skip_reason"].mask(records["is_series"] & ~is_matched, SERIES)
    movies = matches[["movie_id"]].merge(catalogue.movies, how="left", on="movie_id")
    titles = records["title"].fillna(movies["title"]).fillna(format_imdb_ids(records["imdb_id"]))
    pairs = zip(matches["candidates"], is_matched, strict=True)
    ambiguous_ids = pd.Series([[] if matched else ids for ids, matched in pairs], dtype=object)
    labels = pd.Series(catalogue.titles(matches["movie_id"].astype(object)), dtype="str")
    profile = pd.DataFrame(
        {
            "title": titles.fillna(records["movie_id"]).fillna("(no title)").astype("str"),
            "year": records["year"].fillna(movies["year"]),
            "movie_id": matches["movie_id"],
            "taken_for": labels.where(is_matched),
            "rating": merged["rating"],
            "liked": merged["liked"] & merged["rating"].isna(),
            "status": matches["status"].mask(skip_reasons.notna(), SET_ASIDE),
            "candidates": ambiguous_ids.map(catalogue.titles).astype(object),
            "candidate_ids": ambiguous_ids.astype(object),
            "timestamp": merged["watched"].combine_first(merged["date"]),
        }
    )
    has_title_only = records[["year", *SITE_IDS]].isna().all(axis=1) & records["title"].notna()
    is_guess = is_matched & has_title_only & (profile["title"] != labels)
    is_first = ~record_keys.duplicated()
    profile = profile[is_first].reset_index(drop=True)
    profile.attrs["guessed"] = tuple(profile.index[is_guess[is_first].to_numpy(bool)])
    profile.attrs["read_as"] = _describe_layouts(summaries, skip_reasons)
    profile.attrs["notes"] = describe_skipped_cells(summaries, records)
    return profile


def describe(profile: pd.DataFrame) -> str:
    """Return the detected layout of `profile`, its `account`, and what was not used.

    Examples
    --------
    >>> from movierec import load
    >>> describe(read_profile(pd.DataFrame({"Const": ["tt0078748"], "Your Rating": [9]}), load()))
    'Read an IMDb export: 1 of 1 titles matched.'
    """
    sentence = f"Read {profile.attrs.get('read_as', 'a profile')}: {account(profile)}"
    return f"{sentence} {profile.attrs.get('notes', '')}".strip()


def account(profile: pd.DataFrame) -> str:
    """Return a sentence with the number of rows of `profile` that have each status."""
    counts = profile["status"].value_counts()
    labels = {
        UNCERTAIN: "uncertain (each may be a series of the same name; to use them, give "
        f"{INCLUDE_UNCERTAIN})",
        AMBIGUOUS: "ambiguous",
        NOT_FOUND: "not in this catalogue",
        SET_ASIDE: "set aside",
    }
    others = "".join(f", {counts[key]:,} {text}" for key, text in labels.items() if key in counts)
    return f"{counts.get(MATCHED, 0):,} of {len(profile):,} titles matched{others}."


def guesses(profile: pd.DataFrame) -> str:
    """Return a sentence on the rows of `profile` that matched without a year or an id, or "".

    Examples
    --------
    >>> from movierec import load
    >>> guesses(read_profile(["joker", "Heat (1995)"], load()))
    "Took 'joker' for Joker (2012)."
    """
    rows = profile.loc[profile.index.intersection(profile.attrs.get("guessed", ()))]
    matches = [f"{row.title!r:.80} for {row.taken_for}" for row in rows[:_MAX_NAMES].itertuples()]
    more = f", and {len(rows) - _MAX_NAMES:,} more by title alone" if len(rows) > _MAX_NAMES else ""
    return f"Took {'; '.join(matches)}{more}." if matches else ""


def describe_unmatched(profile: pd.DataFrame) -> str:
    """Return sentences that name the ambiguous and unknown rows of `profile`, or "".

    Examples
    --------
    >>> from movierec import load
    >>> describe_unmatched(read_profile(["Alien", "Sabrina", "Barbie (2023)"], load()))
    "Add a year to: 'Sabrina'. Not found: 'Barbie (2023)'."
    """
    labels = profile["title"] + (" (" + profile["year"].astype("string") + ")").fillna("")
    return " ".join(
        f"{prefix}: {format_list(titles)}."
        for status, prefix in ((AMBIGUOUS, "Add a year to"), (NOT_FOUND, "Not found"))
        if (titles := labels[profile["status"] == status].tolist())
    )


def reach(profile: pd.DataFrame, catalogue: Catalogue, command: str) -> str:
    """Return a sentence on the catalogue's last year, and on the movies that are newer.

    Parameters
    ----------
    profile : DataFrame
        A result of `read_profile`.
    catalogue : Catalogue
        The catalogue that it was matched to.
    command : str
        How to use MovieLens 32M. It is included if a fifth of `profile` or more is newer.

    Examples
    --------
    >>> from movierec import load
    >>> data = load()
    >>> reach(read_profile(["Alien"], data), data.catalogue, "use ml-32m")
    'The catalogue ends in 2016.'
    """
    if (last_year := catalogue.last_year) is None:
        return ""
    movies = profile[profile["status"] != SET_ASIDE]
    newer_count = int(((movies["year"] > last_year) & (movies["status"] == NOT_FOUND)).sum())
    sentence = f"The catalogue ends in {last_year}."
    if newer_count:
        sentence += f" Newer movies: {newer_count:,} of your {len(movies):,}."
    if (
        newer_count
        and newer_count >= _MIN_NEWER_FRACTION * len(movies)
        and last_year < _ML_32M_LAST_YEAR
    ):
        sentence += f" MovieLens 32M reaches {_ML_32M_LAST_YEAR}: {command}"
    return sentence


def describe_skipped_cells(summaries: list[TableSummary], records: pd.DataFrame) -> str:
    """Return sentences on the columns and cells that were not used, or ""."""
    # The other columns of a site's export are known to be irrelevant.
    unused = [c for s in summaries if s.layout.is_custom for c in s.unused_columns]
    unreadable_count = int(records["unreadable_count"].sum())
    notes = {
        f"Columns not used: {format_list(unused, _MAX_NAMES)}.": unused,
        f"Invalid years or ids, not used: {unreadable_count:,}.": unreadable_count,
        "Ratings of 0 count as dislikes; if they mean unrated, empty them.": (
            summaries[0].layout.is_custom and records["rating"].eq(0).any()
        ),
        "The dates were not used: some are invalid, or ambiguous without day_first.": any(
            summary.date_error for summary in summaries
        ),
    }
    return " ".join(note for note, applies in notes.items() if applies)


def _find_candidates(records: pd.DataFrame, data: LinkedMovies) -> list[list[Any]]:
    """Return the movie ids that each record may be: by IMDb, TMDB or movie id, else by title."""
    catalogue = data.catalogue
    by_title, by_original = (
        catalogue.match(records[column], records["year"])["candidates"]
        for column in ("title", "original_title")
    )
    by_title = by_title.where(by_title.map(len) > 0, by_original)
    links = data.links[data.links["movie_id"].isin(catalogue.movies["movie_id"])]
    links = links.sort_values("movie_id", ascending=False)
    # For each kind of id: each movie's id, and the inverse. The lowest movie id is kept for a
    # movie that the catalogue lists twice.
    ids = {
        site: links.dropna(subset=site).set_index("movie_id")[site].to_dict() for site in SITE_IDS
    }
    if len(records) and not records[["title", "movie_id"]].count().any() and not any(ids.values()):
        raise InputError(
            "The profile names its movies only by their IMDb or TMDB ids, and this data has no "
            "links to those sites. Give titles, or use data with a links file, such as the sample."
        )
    ids["movie_id"] = {movie: str(movie) for movie in catalogue.movies["movie_id"].tolist()}
    movies = {role: {key: movie for movie, key in keys.items()} for role, keys in ids.items()}
    records = records.assign(
        movie_id=_mask_foreign_ids(records, by_title, movies["movie_id"], catalogue)
    )
    candidates: list[list[Any]] = []
    id_matched_rows = []
    for record, title_matches in zip(records.to_dict("records"), by_title, strict=True):
        # TMDB numbers series apart from movies, so only the IMDb id of a series can match.
        roles = [r for r in (["imdb_id"] if record["is_series"] else ids) if pd.notna(record[r])]
        id_matches = [movies[r][record[r]] for r in roles if record[r] in movies[r]]
        id_matched_rows.append(bool(id_matches))
        if pd.notna(record["skip_reason"]) or (record["is_series"] and not id_matches):
            candidates.append([])
        elif id_matches:
            # Among duplicates in the catalogue, the record's own movie id decides.
            is_duplicate = ids[roles[0]].get(id_matches[-1]) == record[roles[0]]
            candidates.append([id_matches[-1 if is_duplicate else 0]])
        else:  # A movie with the same title and another id is another movie.
            candidates.append([m for m in title_matches if not any(m in ids[r] for r in roles)])
    matched_by_id = pd.Series(id_matched_rows, dtype=bool)
    return _drop_year_conflicts(candidates, records["year"], matched_by_id, catalogue)


def _mask_foreign_ids(
    records: pd.DataFrame, by_title: pd.Series, movies: dict[str, Any], catalogue: Catalogue
) -> pd.Series:
    """Return the column movie_id, or NA if the titles do not confirm the catalogue's numbering.

    A title that matches nothing, such as a translated one, is no evidence either way.
    """
    raw_ids = records["movie_id"]
    agreements = [
        movies[raw_id] in title_matches
        for raw_id, title_matches in zip(raw_ids.fillna(""), by_title, strict=True)
        if title_matches and raw_id in movies
    ]
    if agreements:
        return raw_ids.where(
            [sum(agreements) >= _MIN_ID_AGREEMENT * len(agreements)] * len(raw_ids)
        )
    return raw_ids.mask(records["title"].notna() & catalogue.has_titles)


def _drop_year_conflicts(
    candidates: list[list[Any]], years: pd.Series, matched_by_id: pd.Series, catalogue: Catalogue
) -> list[list[Any]]:
    """Records of different years are different works, so they cannot match one movie.

    The year of a record that matched by id wins, or else the catalogue's year.
    """
    groups = catalogue.tabulate_matches(candidates, years.index)["movie_id"]
    catalogue_years = groups.map(catalogue.movies.set_index("movie_id")["year"])
    expected = years.where(matched_by_id).groupby(groups).transform("min").fillna(catalogue_years)
    has_conflict = years.groupby(groups).transform("nunique") > 1
    is_dropped = has_conflict & years.notna() & (years != expected.fillna(0))
    is_dropped = is_dropped.fillna(False).mask(matched_by_id, False)
    return [[] if dropped else ids for ids, dropped in zip(candidates, is_dropped, strict=True)]


def _merge_records(records: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """Give each record the latest rating and dates of its key, whatever the row order."""
    ordered = records.assign(
        time=records["watched"].combine_first(records["date"]),
        # A withdrawn rating must replace an earlier one, so it is negative until merged.
        rating=records["rating"].mask(records["is_withdrawn"], -1),
    ).sort_values(["priority", "time", "date", "rating"], na_position="first")
    groups = ordered.groupby(keys)
    merged = groups[["liked", *DATE_ROLES]].transform("max")
    return merged.assign(
        rating=groups["rating"].transform("last").replace(-1, float("nan")),
        is_uncertain=groups["is_uncertain"].transform("min"),
    ).sort_index()


def _skip_rated_series(records: pd.DataFrame) -> pd.DataFrame:
    """Netflix rates a series under its bare name, and only its episodes show that it is one."""
    titles, is_used = records["title"], records["skip_reason"].isna()
    series = titles[records["is_series"]].str.extract(r"^(.+?):\s")[0]
    is_series = titles.isin(series) & ~titles.isin(titles[is_used & ~records["is_uncertain"]])
    return records.assign(skip_reason=records["skip_reason"].mask(is_series & is_used, SERIES))


def _describe_layouts(summaries: list[TableSummary], skip_reasons: pd.Series) -> str:
    text = " and ".join(dict.fromkeys(summary.layout.name for summary in summaries))
    encodings = {summary.encoding for summary in summaries} - {None, "ascii", "utf-8", "utf-8-sig"}
    text += "".join(f" in {encoding}" for encoding in encodings)
    if all(summary.layout.unrated_is_like for summary in summaries):
        text += ", where a title without a rating is a like"
    reasons = ", ".join(sorted(skip_reasons.dropna().unique()))
    return f"{text} (leaving out: {reasons})" if reasons else text
