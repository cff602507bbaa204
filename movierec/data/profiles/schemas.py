"""The schema table: the layout of each site's export. To support a site, add a row to `SITES`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from movierec.io.columns import Column, pin_column

KEY_ROLES = ["title", "imdb_id", "tmdb_id", "movie_id"]
DATE_ROLES = ["watched", "date"]
# These precede a plain "Rating", which beside one of them is the critics' or the site's average.
_PERSONAL_RATING = (
    "your rating",
    "you rated",
    "my rating",
    "my score",
    "your score",
    "user rating",
)
# The headers of each role, in order of precedence, unless a layout overrides them.
DEFAULT_HEADERS: dict[str, tuple[str, ...]] = {
    "title": (
        *("title", "movie title", "film title", "movie name", "film name"),
        *("name", "movie", "film"),
    ),
    "original_title": ("original title",),
    "year": ("year", "release year", "year released", "released", "release date"),
    "imdb_id": ("imdb id", "const", "tconst", "imdb url", "imdb link", "imdb"),
    "tmdb_id": ("tmdb id", "tmdb"),
    "movie_id": ("movie id",),
    "rating": (*_PERSONAL_RATING, "rating", "stars", "score", "ratings"),
    "rating10": ("rating10",),
    "liked": ("liked", "like", "favorite", "favourite"),
    "disliked": ("disliked", "dislike"),
    "type": ("title type", "media type", "item type", "type"),
    "status": ("status", "watch status"),
    "seen": ("seen", "watched"),
    "person": ("user id", "user", "username", "profile name"),
    "watched": ("watched date", "date watched", "watched at", "last watched"),
    "date": ("date", "date rated", "rated at", "vote date", "timestamp", "created"),
}
# Only Netflix has the last three: thumbs from 0 to 3, a mark of trailers, and the time played.
ROLES = [*DEFAULT_HEADERS, "thumbs", "trailer", "duration"]


@dataclass(frozen=True)
class Layout:
    """One row of the schema table: how a table is recognised, and what its rows mean.

    Parameters
    ----------
    name : str
        The description in messages.
    signature : tuple of str
        The columns that the table must have: roles, or other keys of `headers`.
    headers : mapping
        Headers by column, which override `DEFAULT_HEADERS`.
    scale : float, optional
        The maximum rating, if the site fixes it.
    watched_if : str, optional
        A role that is empty in the rows of movies that were not watched.
    unrated_is_like : bool
        Whether a row without a rating is a like, and not just a viewing.
    is_watchlist : bool
        Whether the table lists movies to watch.
    imdb_id_overrides_type : bool
        Whether a row typed as a series still matches a movie by its IMDb id.
    episodes_in_titles : bool
        Whether only its title shows that a row is an episode.
    series_look_like_movies : bool
        Whether nothing distinguishes a series from a movie of the same name.
    exact_signature : bool
        Whether the table has no column beyond its signature.
    is_custom : bool
        Whether the table is of no known site, so that its other columns must be checked.
    """

    name: str
    signature: tuple[str, ...]
    headers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    scale: float | None = None
    watched_if: str | None = None
    unrated_is_like: bool = False
    is_watchlist: bool = False
    imdb_id_overrides_type: bool = False
    episodes_in_titles: bool = False
    series_look_like_movies: bool = False
    exact_signature: bool = False
    is_custom: bool = False

    def build_columns(self, overrides: Mapping[str, Any]) -> dict[str, Column]:
        """Return the columns for `read_table`. `overrides` is `read_profile`'s `columns`."""
        columns = {}
        for role, headers in {**DEFAULT_HEADERS, **self.headers}.items():
            column = Column(
                "id" if role == "movie_id" else "text",
                [] if role in overrides else headers,
                required=role in self.signature,
                lenient=True,
                own_name=False,
                yields_to=list(overrides),
            )
            header = overrides.get(role)
            columns[role] = column if header in (None, "") else pin_column(column, header)
        return columns


TEXT_LIST = Layout("a list of titles", (), unrated_is_like=True)
CUSTOM_TABLES = [Layout("a table of your own", (role,), is_custom=True) for role in KEY_ROLES]

# The watchlists and lists of IMDb and TMDB have the layout of their ratings.
_IMDB = Layout(
    "an IMDb export",
    ("imdb_id", "rating"),
    {"imdb_id": ("const",)},
    scale=10,
    watched_if="rating",
    imdb_id_overrides_type=True,
)
_NETFLIX = {"title": ("title name", "title"), "person": ("profile name",)}
_TRAKT = {
    "trakt_id": ("trakt id", "ids.trakt"),
    "imdb_id": ("imdb id", "ids.imdb"),
    "tmdb_id": ("tmdb id", "ids.tmdb"),
    "status": (),
    "watched": (),
}
SITES = [
    Layout("a Letterboxd export", ("title", "uri"), {"uri": ("letterboxd uri",)}, scale=5),
    Layout(
        "a Letterboxd list",
        ("position", "title", "year", "url"),
        {"position": ("position",), "title": ("name",), "url": ("url",)},
        unrated_is_like=True,
    ),
    _IMDB,
    replace(
        _IMDB,
        signature=("title", "type", "rating"),
        headers={"type": ("title type",), "rating": _PERSONAL_RATING},
    ),
    replace(_IMDB, signature=("imdb_id", "type"), is_watchlist=True),
    Layout(
        "a TMDB export",
        ("tmdb_id", "type", "title", "rating"),
        {"type": ("type",), "title": ("name",), "rating": ("your rating",)},
        scale=10,
        watched_if="rating",
    ),
    Layout(
        "a Trakt export",
        ("trakt_id", "date"),
        {**_TRAKT, "date": ("rated at", "watched at", "last watched at")},
        scale=10,
    ),
    Layout(
        "a Trakt list",
        ("trakt_id", "date"),
        {**_TRAKT, "date": ("listed at", "collected at", "last collected at")},
        is_watchlist=True,
    ),
    Layout(
        "a Simkl export",
        ("simkl_id", "status"),
        {"simkl_id": ("simkl id",), "status": ("watchlist",)},
        scale=10,
        imdb_id_overrides_type=True,  # Its type "anime" includes movies.
    ),
    Layout(
        "a Criticker export",
        ("title", "rating", "review"),
        {"rating": ("score",), "review": ("mini review",)},
        scale=100,
    ),
    Layout(
        "an iCheckMovies export",
        ("imdb_id", "watched", "disliked"),
        {"original_title": ("aka title",), "watched": ("checked",)},
        watched_if="watched",
    ),
    Layout(
        "a Plex export",
        ("title", "rating_key"),
        {"rating_key": ("rating key",), "rating": ("user rating",), "date": ("last viewed at",)},
        scale=10,
    ),
    Layout(
        "a Douban export",
        ("title", "rating"),
        {"title": ("标题",), "rating": ("个人评分",), "year": ("上映日期",), "date": ("打分日期",)}
        | {"status": ("状态",)},
        scale=5,
    ),
    Layout(
        "Netflix's ratings",
        ("title", "thumbs"),
        {
            **_NETFLIX,
            "thumbs": ("thumbs value",),
            "rating": ("star value",),
            "date": ("event utc ts",),
        },
        scale=5,
        series_look_like_movies=True,
    ),
    Layout(
        "Netflix's viewing activity",
        ("title", "trailer"),
        {
            **_NETFLIX,
            "trailer": ("supplemental video type",),
            "duration": ("duration",),
            "watched": ("start time", "start time utc"),
        },
        episodes_in_titles=True,
    ),
    Layout(
        "Netflix's My List",
        ("title", "added"),
        {**_NETFLIX, "added": ("utc title add date",)},
        is_watchlist=True,
        series_look_like_movies=True,
    ),
    Layout(
        "a viewing history",  # Netflix's "Download all"
        ("title", "date"),
        {"title": ("title",), "date": ("date",)},
        episodes_in_titles=True,
        exact_signature=True,
    ),
    Layout(
        "a MovieLens export",
        ("movie_id", "rating", "average"),
        {"average": ("average rating",), "rating": ("rating",)},
    ),
]

# The files to read from a whole export. Where they disagree, the earlier one takes precedence,
# because it has the current rating and a diary has older ones.
PROFILE_FILES = (
    *("ratings.csv", "diary.csv", "watched.csv", "likes/films.csv"),  # Letterboxd
    *("content_interaction/ratings.csv", "*viewingactivity.csv"),  # Netflix
    *("*ratings-movies*.json", "*watched-history*.json", "*watched-movies*.json"),  # Trakt
)
WATCHLIST_FILES = ("watchlist.csv", "*mylist.csv", "*watchlist*.json")
