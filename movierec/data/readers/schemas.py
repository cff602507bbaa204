"""The headers by which the columns of a table of ratings are recognised."""

from collections.abc import Mapping

from movierec.io.columns import Column

# A layout is recognised when it has all of these headers.
KNOWN_HEADERS = {
    "RecBole": {"user_id": "user_id:token", "movie_id": "item_id:token"},
    "Book-Crossing": {"user_id": "User-ID", "movie_id": "ISBN", "rating": "Book-Rating"},
    "MyAnimeList": {"user_id": "user_id", "movie_id": "anime_id"},
    "Goodreads": {"user_id": "user_id", "movie_id": "book_id"},
    "Amazon reviews": {"user_id": "reviewerID", "movie_id": "asin", "rating": "overall"},
    "Amazon reviews 2023": {"user_id": "user_id", "movie_id": "parent_asin"},
}


def _list_known_headers(name: str) -> list[str]:
    return [headers[name] for headers in KNOWN_HEADERS.values() if name in headers]


def _list_event_headers(*suffixes: str) -> list[str]:
    events = "rated rating review watched watch viewed view purchased purchase order event created"
    return [f"{event} {suffix}" for event in events.split() for suffix in suffixes]


USER_NAMES = (
    "user",
    "uid",
    "customer id",
    "user name",
    "customer",
    *_list_known_headers("user_id"),
)
_ITEM_NAMES = ("item id", "film id", "movie", "item", "film", "iid", "mid", "product id")
MOVIE_NAMES = (*_ITEM_NAMES, *_list_known_headers("movie_id"))
_EXACT_TIMES = (
    "unix timestamp",
    "tstamp",
    "ts",
    "unix review time",
    *_list_event_headers("at", "timestamp"),
)
_DATES = ("date rated", "date watched", *_list_event_headers("date", "on"), "datetime", "date")
_CLOCKS = (
    "time",
    "time of day",
    *_list_event_headers("time"),
)  # alone, a "watch time" may be a duration

USER = Column("id", USER_NAMES, required=True)
TIME = Column("time", (*_EXACT_TIMES, *_DATES, "time", "rating time", "event time"))
TITLE = Column("text", ("movie title", "movie name"))
YEAR = Column("number", ("release year",), lenient=True, within=(1800, 2200))
GENRES = Column("text", ("genre",))
NO_GENRES = "(no genres listed)"  # MovieLens writes this in place of an empty list.
DEFAULT_COLUMNS = {
    "user_id": USER,
    "movie_id": Column("id", (*MOVIE_NAMES, "title", *TITLE.aliases, "product"), required=True),
    "rating": Column(
        "float32",
        ("ratings", "user rating", "stars", "score", "rate", *_list_known_headers("rating")),
        required=True,
    ),
    "timestamp": TIME,
    "time": Column("text", _CLOCKS, yields_to=["timestamp"]),
    "title": TITLE,
    "genres": GENRES,
    "release_year": Column(
        "number", ("movie year", "year released"), lenient=True, within=YEAR.within
    ),
    "year": YEAR,
}


def describe_layout(headers: Mapping[str, str]) -> str:
    """Describe a table's layout, given the header of each role.

    >>> describe_layout({"user_id": "user_id:token", "movie_id": "item_id:token"})
    'the RecBole layout'
    """
    for name, signature in KNOWN_HEADERS.items():
        if all(headers.get(role, "").lower() == text.lower() for role, text in signature.items()):
            return f"the {name} layout"
    if not headers:
        return "a table without a header"
    roles = ("user_id", "movie_id", "rating", "timestamp", "time")
    return "the columns " + ", ".join(headers[role] for role in roles if role in headers)
