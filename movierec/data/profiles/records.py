"""Convert the text cells of a profile's table to typed records."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from movierec.core.errors import Option
from movierec.data.likes import STARS
from movierec.data.profiles.schemas import DATE_ROLES, KEY_ROLES, ROLES, Layout
from movierec.data.profiles.text_lists import parse_rating
from movierec.data.site_ids import IMDB_ID, parse_imdb_ids, parse_integers
from movierec.data.titles.normalization import parse_years, split_titles
from movierec.io.converters import FALSE_WORDS, MISSING_WORDS, TRUE_WORDS

SERIES, PLANNED, UNFINISHED = "series and episodes", "not watched", "not finished"
NON_MOVIE_TYPE = (
    r"s[eé]ri[ea]|[eé]pisod|folge|season|show|game|videospiel|podcast|^(?:tv|anime|book|audio)$"
)
_BOOLEANS = {
    **dict.fromkeys([*TRUE_WORDS, "yes", "y", "x", "✓", "✔", "✅", "♥", "❤", "👍", "liked"], True),
    **dict.fromkeys([*FALSE_WORDS, "no", "n", "✗", "❌", "👎"], False),
}
# Each status, without spaces and punctuation, and the reason to skip its rows.
_STATUSES = {
    **dict.fromkeys(["completed", "complete", "watched", "seen", "finished", "done", "rated"], ""),
    **dict.fromkeys(["rewatched", "rewatching", "repeating"], ""),
    **dict.fromkeys(["plantowatch", "planned", "planning", "towatch", "wanttowatch"], PLANNED),
    **dict.fromkeys(["watchlist", "wishlist", "unwatched", "notwatched", "unseen"], PLANNED),
    **dict.fromkeys(["notseen", "notstarted", "tosee", "wanttosee", "backlog"], PLANNED),
    **dict.fromkeys(["dropped", "abandoned", "hold", "onhold", "paused"], UNFINISHED),
    **dict.fromkeys(["watching", "inprogress", "notinteresting"], UNFINISHED),
    **{"看过": "", "想看": PLANNED, "在看": UNFINISHED},  # Douban
}
_STARS_BY_THUMBS = {0: float("nan"), 1: 1.0, 2: 4.0, 3: 5.0}
_DISLIKE_STARS = 1.0  # The same as Netflix's thumb down.
_MIN_DURATION = pd.Timedelta(minutes=5)  # Anything shorter is a preview or an autoplay.
_EPISODE_TITLE = r"(?i):\s.+:\s|:\s(?:season|episode|chapter|part|limited series)\b"
_IMDB_ID_OR_URL = rf"(?i)(?:\S*imdb\.com/\S*?)?{IMDB_ID}(?:[/?]\S*)?"
_TOTAL_LABEL = r"(?i)(?:grand )?(?:totals?|sum|average|mean):?"
_AVERAGE_SCORE = r"\d[.,][1-9]\d?(?: ?/ ?10)?|\d+ ?%"


class CellError(Exception):
    """An invalid cell. The arguments are the role, then the message parts."""


def build_records(
    table: pd.DataFrame, layout: Layout, scale: float | None, is_title: Callable[[str], bool]
) -> pd.DataFrame:
    """Return one record for each row that names or rates something, under the row's index.

    The columns of `table` are roles. `skip_reason` says why a record is not a watched movie, and
    `unreadable_count` how many of its year and id cells could not be parsed.
    """
    cells = table.reindex(columns=ROLES).astype("string")
    cells = cells.dropna(subset=[*KEY_ROLES, "original_title", "rating", "rating10"], how="all")
    for role in cells.columns.difference(["title", "original_title", "person"]):
        blanks = [*MISSING_WORDS, "no"] if role in DATE_ROLES else MISSING_WORDS
        cells[role] = cells[role].mask(cells[role].str.lower().isin(blanks))
    _normalize_keys(cells)
    parsed = pd.DataFrame(
        {
            "year": parse_years(cells["year"]),
            "imdb_id": parse_imdb_ids(cells["imdb_id"]),
            "tmdb_id": parse_integers(cells["tmdb_id"]),
        }
    )
    is_total = cells["title"].str.fullmatch(_TOTAL_LABEL, na=False) & parsed.isna().all(axis=1)
    cells.loc[is_total] = cells.loc[is_total, ["title"]]
    titles = split_titles(cells["title"].fillna(cells["original_title"]))
    ratings = _parse_ratings(cells, layout.scale or scale)
    ratings = ratings.mask(ratings.isna() & _parse_booleans(cells, "disliked"), _DISLIKE_STARS)
    is_series = cells["type"].str.lower().str.contains(NON_MOVIE_TYPE, na=False).astype(bool)
    if layout.episodes_in_titles:
        episodes = cells["title"][cells["title"].str.contains(_EPISODE_TITLE, na=False)].unique()
        is_series |= cells["title"].isin([title for title in episodes if not is_title(title)])
    durations = pd.to_timedelta(cells["duration"], errors="coerce")
    totals = durations.groupby([cells["person"], cells["title"]], dropna=False).transform("sum")
    statuses = _map_values(cells, "status", _normalize_statuses(cells["status"]), _STATUSES)
    # An explicit "no" overrides a rating, which may then be the site's average.
    is_unseen = ~_parse_booleans(cells, "seen") & (cells["seen"].notna() | ratings.isna())
    is_unseen &= "seen" in table
    if layout.watched_if:
        is_unseen |= cells[layout.watched_if].isna()
    skip_reasons = pd.Series(pd.NA, cells.index, "string").case_when(
        [
            (is_total, "totals"),
            (cells["trailer"].notna(), "trailers"),
            (is_series & (not layout.imdb_id_overrides_type), SERIES),
            (durations.notna() & (totals < _MIN_DURATION), "barely started"),
            (is_unseen | statuses.isin([PLANNED]), PLANNED),
            (ratings.isna() & statuses.isin([UNFINISHED]), UNFINISHED),
        ]
    )
    return parsed.assign(
        unreadable_count=(cells[parsed.columns].notna() & parsed.isna()).sum(axis=1),
        title=titles["title"],
        year=parsed["year"].fillna(titles["year"]),
        original_title=cells["original_title"],
        person=cells["person"].str.normalize("NFC"),
        movie_id=cells["movie_id"],
        rating=ratings,
        liked=_parse_booleans(cells, "liked") | layout.unrated_is_like,
        is_withdrawn=cells["thumbs"].notna() & ratings.isna(),
        skip_reason=skip_reasons,
        is_series=is_series.astype(bool),
        is_uncertain=pd.Series(layout.series_look_like_movies, cells.index, bool),
    )


def infer_role(cells: pd.Series) -> str | None:
    """Return the role that the values of an unrecognised column suggest, or None."""
    cells = cells.dropna().astype("str").str.lower()
    cells = cells[~cells.isin(MISSING_WORDS)]
    if cells.isin(["no", "n", "false"]).any() and cells.isin(list(_BOOLEANS)).all():
        return "liked"
    statuses = _normalize_statuses(cells).map(_STATUSES)
    if 2 * statuses.count() > len(cells) and statuses.isin([PLANNED, UNFINISHED]).any():
        return "status"
    types = cells.str.fullmatch(r"(?:tv ?|mini-?)?(?:movie|film|series|show|episode|anime|tv)s?")
    if 2 * types.sum() > len(cells) and cells.str.contains(NON_MOVIE_TYPE).any():
        return "type"
    # Remarks such as "tbd" may occur among ratings, but larger numbers do not. The numbers 1 to n
    # are row numbers.
    ratings = list(filter(None, map(parse_rating, cells)))
    is_row_number = set(cells) == {str(number + 1) for number in range(len(cells))}
    in_range = all(value <= (scale or 10) for value, scale in ratings)
    return "rating" if 2 * len(ratings) > len(cells) and in_range and not is_row_number else None


def _normalize_keys(cells: pd.DataFrame) -> None:
    """Keep only ids in the id columns, and give each row an id or a title."""
    for role in ("imdb_id", "tmdb_id"):
        # Under a header such as "IMDb", 8.5 is the site's average score.
        if cells[role].str.fullmatch(_AVERAGE_SCORE).any():
            cells.loc[:, role] = pd.NA
    is_id = cells["title"].str.fullmatch(_IMDB_ID_OR_URL, na=False)
    cells.loc[is_id, "imdb_id"] = cells["title"][is_id]
    cells.loc[is_id, "title"] = pd.NA
    has_no_key = cells[[*KEY_ROLES, "original_title"]].isna().all(axis=1)
    cells.loc[has_no_key, "title"] = [f"Untitled entry {n + 1}" for n in range(has_no_key.sum())]


def _normalize_statuses(cells: pd.Series) -> pd.Series:
    return cells.str.normalize("NFKC").str.lower().str.replace(r"[\s_.-]", "", regex=True)


def _parse_booleans(cells: pd.DataFrame, role: str) -> pd.Series:
    keys = cells[role].str.lower().str.replace("\ufe0f", "")  # the emoji variation selector
    # A date in such a column records when it became true.
    keys = keys.mask(keys.str.match(r"\d{1,4}[-/.]\d\d?[-/.]\d", na=False), "yes")
    return _map_values(cells, role, keys, _BOOLEANS).isin([True])


def _map_values(
    cells: pd.DataFrame, role: str, keys: pd.Series, mapping: Mapping[Any, Any]
) -> pd.Series:
    """Look up the `keys` of the column `role` in `mapping`, which must contain them all."""
    unknown = cells[role][cells[role].notna() & ~keys.isin(list(mapping))]
    if len(unknown):
        examples = {"status": "watched, planned or dropped", "thumbs": "0, 1, 2 or 3"}
        raise CellError(
            role, f"must be {examples.get(role, 'yes or no')}, got {unknown.min()!r:.60}."
        )
    return keys.astype(object).map(mapping)


def _parse_ratings(cells: pd.DataFrame, scale: float | None) -> pd.Series:
    """Return each row's rating in stars."""
    if cells["thumbs"].count():
        # Netflix's older rows have stars, where a value below 1 means unrated.
        stars = parse_integers(cells["rating"]).astype(float)
        thumbs = _map_values(cells, "thumbs", parse_integers(cells["thumbs"]), _STARS_BY_THUMBS)
        return thumbs.astype(float).fillna(stars.where(stars.between(1, STARS)))
    stars = _convert_to_stars(cells, "rating", scale)
    return _convert_to_stars(cells, "rating10", 10).fillna(stars)


def _convert_to_stars(cells: pd.DataFrame, role: str, scale: float | None) -> pd.Series:
    ratings = {
        text: parse_rating(text) or (math.inf, None) for text in cells[role].dropna().unique()
    }
    stars = {}
    # The highest value is checked first, so that the suggested scale fits every row.
    for text, (value, own_scale) in sorted(ratings.items(), key=lambda item: -item[1][0]):
        maximum = own_scale or scale or STARS
        if value > maximum:
            title = cells["title"].fillna("a movie")[cells[role].isin([text])].iloc[0]
            hint: list[object] = ["."]
            if not (own_scale or scale or value > 100):
                hint = [
                    ", or give your maximum, such as ",
                    Option("scale", 10 if value <= 10 else 100),
                    ".",
                ]
            raise CellError(
                role,
                f"must be a rating from 0 to {maximum:g}, or such as 9/10, got {text!r:.60} for "
                f"{title!r:.100}. Correct it",
                *hint,
            )
        stars[text] = value * STARS / maximum
    return cells[role].astype(object).map(stars).astype(float)
