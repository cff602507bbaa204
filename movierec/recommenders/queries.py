"""The boundary at which users' titles, ratings, profiles and tables become `Histories`."""

import difflib
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count, format_list
from movierec.core.frames import convert_to_pandas
from movierec.core.validation import check_fraction, check_integer, check_number, ensure_list
from movierec.data.likes import STARS
from movierec.io.columns import Column
from movierec.io.converters import convert_series_to_arrow
from movierec.io.timestamps import parse_timestamps
from movierec.recommenders.histories import NEW_USER, Histories, Request
from movierec.recommenders.model import Model
from movierec.recommenders.movie_index import FILTERS, MovieIndex

type Entry = tuple[float, bool, float]  # stars, liked, days

POOL_SIZE = 300  # candidates to rerank; lower ranks have too little relevance to be promoted
# Warnings are attributed to the first caller outside this directory.
_PACKAGE_PREFIXES = (str(Path(__file__).parent),)


def require_columns(frame: Any, name: str, columns: list[str]) -> pd.DataFrame:
    """Convert `frame` to pandas, and check that it has `columns`. `name` is for the error."""
    frame = convert_to_pandas(frame)
    if not isinstance(frame, pd.DataFrame) or not set(columns) <= set(frame.columns):
        received = list(frame) if isinstance(frame, pd.DataFrame) else type(frame).__name__
        raise InputError(
            f"{name} must be a DataFrame with the columns {', '.join(columns)}, got {received}."
        )
    return frame


def make_unknown_user_error(user: Any, user_ids: pd.Index) -> InputError:
    """Return the error for a `user` who is not among `user_ids`."""
    hint = "Pass the user's movies as liked=, rated=, profile= or history=."
    if user_ids.empty:
        return InputError(f"There is no user {user!r}: the saved model holds no users. {hint}")
    names = user_ids.astype(str).tolist()
    close = [user_ids[names.index(name)] for name in difflib.get_close_matches(str(user), names)]
    examples = ", ".join(map(repr, pd.Index(close or user_ids[:3]).tolist()))
    return InputError(
        f"There is no user {user!r} in the training data. Its users include {examples}. {hint}"
    )


def get_user_rows(users: Any, user_ids: pd.Index) -> np.ndarray:
    """Return the index of each of `users` in `user_ids`."""
    requested = pd.Index(users, tupleize_cols=False)
    if not all(map(pd.api.types.is_scalar, requested)):
        raise InputError("user must be one id. For several users, call recommend_users.")
    rows = user_ids.get_indexer(requested)
    if (rows < 0).any():
        raise make_unknown_user_error(requested[rows < 0].tolist()[0], user_ids)
    return rows


def build_request(
    model: Model, n: int | None, filters: Any, novelty: float = 0, diversity: float = 0
) -> Request:
    """Build a `Request`. `candidates` may be a watchlist, whose unknown rows cause a warning."""
    if not isinstance(filters, Mapping) or not set(filters) <= set(FILTERS):
        received = list(filters) if isinstance(filters, Mapping) else filters
        raise InputError(
            f"The filters must be named among {', '.join(FILTERS)}, got {received!r:.80}."
        )
    index = model.training_data.movie_index
    candidates = convert_to_pandas(filters.get("candidates"))
    if candidates is not None and (
        isinstance(candidates, pd.DataFrame | Path | str)
        or (index.get_indices(candidates := ensure_list(candidates)) < 0).any()
    ):
        from movierec.data.profiles.reading import describe_unmatched
        from movierec.data.profiles.watchlist import read_watchlist

        watchlist = read_watchlist(candidates, model)
        if message := describe_unmatched(watchlist):
            warnings.warn(f"candidates: {message}", skip_file_prefixes=_PACKAGE_PREFIXES)
        candidates = watchlist["movie_id"].dropna()
    allowed = index.apply_filters(**{**filters, "candidates": candidates})
    n = len(index) if n is None else check_integer(n, "n")
    options = check_fraction(novelty, "novelty"), check_fraction(diversity, "diversity")
    if not any(options):
        return Request(allowed, n)
    return Request(allowed, max(n, min(POOL_SIZE, len(index) - 1)), (), *options, n)


def build_training_histories(
    index: MovieIndex, ratings: pd.DataFrame
) -> tuple[pd.Index, Histories]:
    """Return the user ids and histories of `ratings`, which has one row per user and movie.

    `liked` is false throughout, since each model defines its own likes.
    """
    users, user_ids = pd.factorize(ratings["user_id"], sort=True)
    movies = index.find_all(ratings["movie_id"])
    indptr = np.cumulative_sum(np.bincount(users), include_initial=True)
    keys = users * len(index) + movies
    order = slice(None) if (keys[1:] > keys[:-1]).all() else np.argsort(keys, kind="stable")
    del keys, users
    stars, liked = ratings["rating"].to_numpy(np.float32), np.zeros(len(movies), bool)
    entries = movies[order], stars[order], liked, _get_days(ratings)[order]
    return user_ids, Histories.from_arrays(indptr, *entries, n_movies=len(index))


def select_users(
    model: Model, request: Request, ids: Any, history: Any
) -> tuple[pd.Index, Histories, dict[str, list[int]]]:
    """Resolve `ids` and `history` of `recommend_users`.

    Returns the user ids, their binarized histories with `request`, and the result's `attrs`.
    """
    train, known_ids = replace(model.train, request=request), model.user_ids
    history = convert_to_pandas(history)
    ids = None if ids is None else pd.Index(ensure_list(convert_to_pandas(ids))).unique()
    if history is None and ids is None:
        if known_ids.empty:
            raise InputError("The saved model holds no users. Pass their ratings as history=.")
        return known_ids, train, {}
    if history is None or (isinstance(history, pd.DataFrame) and history.empty):
        ids = known_ids[:0] if ids is None else ids
        users = train.take(get_user_rows(ids, known_ids))
        return ids, users, {} if history is None else {"unknown_rows": []}

    added, unknown_rows = _read_history(model, history)
    ids = pd.factorize(added["user"], sort=True)[1] if ids is None else ids
    is_extended = ids.isin(added["user"])
    get_user_rows(ids[~is_extended], known_ids)
    rows = known_ids.get_indexer(ids)
    known = train.take(rows[rows >= 0])
    stars = known.stars if model.has_stars else np.nan
    user_indices = np.flatnonzero(rows >= 0)[known.user_indices]
    earlier = pd.DataFrame(
        {"user": user_indices, "movie": known.movies, "stars": stars, "days": known.days}
    )
    added = added.assign(user=ids.get_indexer(added["user"])).sort_values("days", kind="stable")
    entries = pd.concat([earlier, added[(added["user"] >= 0) & (added["movie"] >= 0)]])
    # `last` skips NaN, so an unrated viewing updates the date and retains the earlier rating.
    entries = entries.groupby(["user", "movie"], as_index=False).last()
    histories = Histories.from_arrays(
        np.searchsorted(entries["user"], np.arange(len(ids) + 1)),
        entries["movie"].to_numpy(np.int32),
        entries["stars"].to_numpy(np.float32),
        np.zeros(len(entries), bool),
        entries["days"].to_numpy(float),
        n_movies=train.n_movies,
        rows=np.where(is_extended, NEW_USER, rows),
        identities=rows,
        request=request,
    )
    return ids, model.binarize_histories(histories), {"unknown_rows": unknown_rows}


def _read_history(model: Model, history: Any) -> tuple[pd.DataFrame, list[int]]:
    """Convert `history` to the columns user, movie, stars and days, and list its unknown rows."""
    required = ["user_id", "movie_id", *["rating"] * model.has_stars]
    history = require_columns(history, "history", required)
    if "rating" not in history or history["rating"].isna().all():
        history = history.assign(rating=np.nan)
    if history["user_id"].isna().any() or history["rating"].dtype.kind not in "iuf":
        raise InputError("Every row of history needs a user_id, and ratings must be numbers.")
    movies = model.movie_index.find_all(history["movie_id"], strict=False)
    if (unknown := np.flatnonzero(movies < 0)).size:
        distinct = history["movie_id"].iloc[unknown].drop_duplicates().tolist()
        if len(unknown) == len(movies):
            model.movie_index.find(distinct[0])  # raises an error that suggests titles
        warnings.warn(
            f"Skipped {format_count(len(unknown), 'row')} of history with an unknown or ambiguous "
            f'movie: {format_list(distinct)}. The result\'s attrs["unknown_rows"] lists them.',
            skip_file_prefixes=_PACKAGE_PREFIXES,
        )
    stars = history["rating"].to_numpy(np.float32, na_value=np.nan)
    columns = {"movie": movies, "stars": stars, "days": _get_days(history)}
    return pd.DataFrame({"user": history["user_id"].array, **columns}), unknown.tolist()


def build_user_history(
    model: Model,
    request: Request,
    liked: Any = None,
    rated: Any = None,
    user: Any = None,
    profile: Any = None,
) -> Histories:
    """Build one user's binarized history from the arguments of `recommend`.

    For a repeated movie, `rated` overrides `liked`, then `profile`, then `user`. The candidates of
    ambiguous profile rows are excluded in `request.allowed`.
    """
    index, entries, identities = model.movie_index, dict[int, Entry](), np.array([NEW_USER])
    if user is not None:
        known = model.train.take(identities := get_user_rows([user], model.user_ids))
        if liked is None and rated is None and profile is None:
            return replace(known, request=request)
        stars = known.stars if model.has_stars else known.stars * np.nan
        values = zip(stars, known.liked, known.days, strict=True)
        entries.update(zip(known.movies.tolist(), values, strict=True))
    allowed = request.allowed.copy()
    if profile is not None:
        profile = require_columns(profile, "profile, as from read_profile,", ["movie_id", "rating"])
        for movie, entry in _iter_profile_entries(index, profile, model.max_rating):
            if movie not in entries or entry[1] or not np.isnan(entry[0]):
                entries[movie] = entry
        if "candidate_ids" in profile:
            allowed[index.find_all(profile["candidate_ids"].explode().dropna().tolist())] = False
    entries |= _parse_titles(model, convert_to_pandas(liked), rated)
    movies = np.array(sorted(entries), np.int32)
    stars, is_liked, days = np.array([entries[movie] for movie in movies], float).reshape(-1, 3).T
    arrays = np.array([0, len(movies)]), movies, stars.astype(np.float32), is_liked > 0, days
    history = Histories.from_arrays(
        *arrays,
        n_movies=len(index),
        rows=np.array([NEW_USER]),
        identities=identities,
        request=request._replace(allowed=allowed),
    )
    return model.binarize_histories(history)


def _parse_titles(model: Model, liked: Any, rated: Any) -> dict[int, Entry]:
    """Convert `liked` and `rated` to entries by movie index."""
    if _contains_ratings(liked):
        raise InputError("liked must be a list of movies. Pass ratings as rated= or profile=.")
    if rated is not None and not isinstance(rated, Mapping | pd.Series):
        raise InputError(
            f'rated must give stars by movie, as in {{"Alien": 4.5}}, got {rated!r:.60}.'
        )
    index, maximum = model.movie_index, max(STARS, model.max_rating)
    liked, rated = ensure_list(liked), [] if rated is None else list(rated.items())
    entries = {index.find(movie): (np.nan, True, np.nan) for movie in liked}
    for movie, value in rated:
        stars = check_number(value, f"rated[{movie!r}]")
        if not min(0, model.max_rating) <= stars <= maximum:
            raise InputError(f"rated[{movie!r}] must be from 0 to {maximum:g}, got {stars:g}.")
        entries[index.find(movie)] = stars, False, np.nan
    # A prompt and a notebook both set `sys.ps1`. There, show which movie each title matched.
    if hasattr(sys, "ps1") and (matches := index.catalogue.taken_for([*liked, *dict(rated)])):
        print(matches)
    return entries


def _get_days(table: pd.DataFrame) -> np.ndarray:
    """Return each row's time in days since 1970, or NaN."""
    if "timestamp" not in table:
        return np.full(len(table), np.nan)
    times = table["timestamp"]
    if times.dtype.kind != "M":
        times = pd.Series(
            parse_timestamps(convert_series_to_arrow(times), "timestamp", Column("time"), None)
        )
    moments = times.to_numpy(f"datetime64[{times.dt.unit}]")
    days = moments.view(np.int64) / (np.timedelta64(1, "D") / np.timedelta64(1, times.dt.unit))
    days[np.isnat(moments)] = np.nan
    return days


def _contains_ratings(liked: Any) -> bool:
    """Return whether `liked` holds stars by movie, which would be misread as movie ids."""
    if isinstance(liked, pd.Series) and liked.name != "movie_id" and liked.dtype.kind in "iuf":
        by_movie = liked.index.name == "movie_id" or liked.index.inferred_type == "string"
        return by_movie or liked.name == "rating" or liked.dtype.kind == "f"
    return isinstance(liked, Mapping | pd.DataFrame)


def _iter_profile_entries(
    index: MovieIndex, profile: pd.DataFrame, max_rating: float
) -> Iterator[tuple[int, Entry]]:
    profile = profile[profile["movie_id"].notna()]
    stars = pd.to_numeric(profile["rating"], errors="coerce")
    if (profile["rating"].notna() & ~stars.between(0, STARS)).any():
        raise InputError("A profile's ratings must be stars from 0 to 5. Use read_profile.")
    if max_rating > STARS and stars.notna().any():
        raise InputError(
            f"A profile is in stars, but this data's ratings go up to {max_rating:g}. ",
            *("Load the data with ", Option("scale"), ", which converts them to stars."),
        )
    liked = profile.reindex(columns=["liked"])["liked"].astype("boolean").fillna(False)
    days = _get_days(profile)
    # An undated row is more likely an old favourite than the latest viewing.
    days = np.where(np.isnan(days), np.fmin.reduce(days, initial=np.nan), days)
    values = zip(stars.to_numpy(float, na_value=np.nan), liked, days, strict=True)
    return zip(index.find_all(profile["movie_id"]).tolist(), values, strict=True)
