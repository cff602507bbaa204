"""Assign the roles user, movie, rating and time to the columns of a table, and read them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_choice, reject_options
from movierec.data.dataset import Cleaning
from movierec.data.likes import STARS
from movierec.data.readers import schemas
from movierec.data.readers.scales import Scale
from movierec.data.tables import Table
from movierec.data.titles.normalization import split_titles
from movierec.io import converters
from movierec.io.columns import (
    Column,
    MissingColumns,
    choose_columns,
    find_missing_columns,
    is_unnamed,
    match_header,
    normalize_header,
    pin_column,
)
from movierec.io.timestamps import parse_timestamps, reduce_time_unit

RATING_COLUMNS = ["user_id", "movie_id", "rating", "timestamp"]
_OPINION_HEADER = re.compile(r"(?i)rating|rated?\b|score|stars?\b|like|vote|thumb|grade|opinion")
_OPINION = (
    rf"(?i)\W*({converters.NUMBER}|\d+,\d+)( ?(/ ?\d+|%|stars?))?|[★☆½*👍👎]+"
    "|(dis)?liked?|(thumbs? )?(up|down)|good|bad|positive|negative|yes|no|y|n|true|false"
)
_ID_HEADER = re.compile(r"(\b|_)(?i:id|no|number|index)\W*$|[a-z]([Ii][dD]|No)$")
_TIME_OF_DAY = r"\d\d?[:.h]\d\d(?![./]\d{4})"
_SMALL_NUMBER = re.compile(r"(\d|10)([.,]\d+)?")
_FULL_TIME = r"\d{9}|\d+[-/.]\w+[-/.]\d"
# Without a header: also 20240113, a date in words, a year, or a spreadsheet's day number.
_ANY_TIME = rf".*({_FULL_TIME}|\b(19|20)\d\d(\d{{4}})?\b).*|[34]\d{{4}}([.,]\d+)?|[\d,.'\s]{{11,}}"
# Amazon's files of 2018 start with the product, and those of 2014 with the reviewer.
_PRODUCT_FIRST = re.compile(r"(\d{9}[\dX]|B[\dA-Z]{9}),A[\dA-Z]{9,},\d.*")


def resolve_rating_columns(overrides: Mapping[str, str | int], scale: Scale) -> dict[str, Column]:
    """Describe the columns of ratings, by their default names or as `overrides` selects them."""
    columns = dict(schemas.DEFAULT_COLUMNS)
    columns["rating"] = replace(
        columns["rating"],
        within=scale.bounds,
        suggest_remedy=scale.suggest_remedy,
        missing=scale.unrated,
    )
    for name, selector in overrides.items():
        if name not in columns:
            keys = ", ".join(columns)
            raise InputError(Option("columns"), f" must have keys among {keys}, got {name!r}.")
        columns[name] = pin_column(columns[name], selector)
    roles = [name for name in overrides if name in RATING_COLUMNS]
    if len({normalize_header(overrides[name]) for name in roles}) < len(roles):
        raise InputError(Option("columns"), " selects one column for both of two roles.")
    for name in {*RATING_COLUMNS, "year"} - set(overrides):
        columns[name] = replace(columns[name], yields_to=list(overrides))
    return columns


def read_ratings(
    source: Any,
    overrides: Mapping[str, str | int],
    scale: Scale,
    implicit: bool,
    layout: str | None,
    day_first: bool | None,
    **options: Any,
) -> tuple[pd.DataFrame, Cleaning]:
    """Read ratings, or a log, in which every row is a like.

    The frame has RATING_COLUMNS, and title, year and genres if the table has them. The Cleaning
    describes the table, and has no row counts yet.
    """
    expects_ratings = "rating" in overrides or scale != Scale()
    if implicit and expects_ratings:
        raise InputError(
            Option("implicit", True), " reads no ratings, so it cannot be combined with a scale, "
            "an unrated value or a column of ratings. Omit one or the other.",
        )  # fmt: skip
    check_choice(layout or "wide", "layout", ["wide"])
    columns = resolve_rating_columns(overrides, scale)
    if implicit:
        del columns["rating"]
    table = Table(source, columns, not layout, **options)
    if layout or (not overrides and not implicit and _is_wide(table, columns)):
        reject_options("The table is wide", implicit=implicit or None)
        rows, description = _read_wide(table, columns)
        roles, skipped = {}, table.list_skipped(range(table.width))
    else:
        indices = _assign_roles(table, columns, overrides, expects_ratings)
        cells = table.read_cells(indices, columns)
        with table.locate_errors("rating"):
            if "rating" in cells and scale.high is None and _has_percentages(cells["rating"]):
                scale = replace(scale, low=0, high=100)
        rows = table.convert_cells(cells, columns, day_first)
        with table.locate_errors("time"):
            if "time" in rows and not _merge_time_column(rows, day_first):
                del indices["time"]
        rows = _add_titles(rows, table.name)
        indices.pop("year", None)  # it only serves to detect remakes
        roles = {
            role: str(table.header[i]) if table.header else f"column {i}"
            for role, i in indices.items()
        }
        description = schemas.describe_layout(roles if table.header else {})
        skipped = table.list_skipped(list(indices.values()))
    is_log = not _convert_to_stars(rows, scale, table.name)
    if "timestamp" not in rows:  # pandas would copy a bare array
        rows["timestamp"] = pd.Series(np.full(len(rows), "NaT", "datetime64[s]"), copy=False)
    description += table.describe_storage()
    return rows, Cleaning(layout=description, is_log=is_log, roles=roles, skipped=skipped)


def _assign_roles(
    table: Table, columns: dict[str, Column], overrides: Mapping[str, Any], expects_ratings: bool
) -> dict[str, int]:
    """Map each role to a column index, or raise an error that suggests a mapping."""
    header = _name_columns(table, columns, overrides) if table.header is None else table.header
    matches = match_header(header, columns)
    unused = {
        str(cell) if table.header else index: index
        for index, cell in enumerate(header)
        if [index] not in matches.values() and not (table.header and is_unnamed(cell))
    }
    missing = find_missing_columns(matches, columns)
    mapping = {role: selector for role, selector in overrides.items() if role not in missing}
    mapping |= dict(zip([role for role in missing if role != "rating"], unused, strict=False))
    candidates = {
        name: index
        for name, index in unused.items()
        if table.header and name not in mapping.values()
    }
    cells = table.read_cells(candidates, {}) if "rating" in missing else {}
    if rating := next((name for name in cells if _may_be_ratings(name, cells[name])), None):
        mapping["rating"] = rating
    elif table.header and "rating" in missing and not expects_ratings:
        del columns["rating"]  # the table is a log
    try:
        indices = choose_columns(table.name, header, columns, False, bool(table.header))
    except MissingColumns as error:
        is_log = missing == ["rating"] and not expects_ratings
        is_wide = (
            "movie_id" in missing and len(unused) > 2 - ("user_id" in matches) and not overrides
        )
        raise MissingColumns(
            error,
            f" The column {rating!r} might hold ratings." * bool(rating and is_log),
            *[" Select columns by header or by position from 0, as in ", Option("columns", mapping),
              "."] * bool(mapping.keys() & set(missing)),
            *[" If every row is a like, give ", Option("implicit", True), "."] * is_log,
            *[" If it has a column for each movie, give ", Option("layout", "wide"),
              "; for each user, add ", Option("columns", {"movie_id": 0}), "."] * is_wide,
        ) from None  # fmt: skip
    for name in candidates if "rating" in indices and "rating" not in overrides else ():
        if match_header([name], {"rating": columns["rating"]}):
            first = str(header[indices["rating"]])
            raise InputError(
                f"{table.name}: {first!r} and {name!r} could each hold the users' ratings. "
                "Give ", Option("columns", {**overrides, "rating": name}), " or ",
                Option("columns", {**overrides, "rating": first}), ".",
            )  # fmt: skip
    return indices


def _name_columns(
    table: Table, columns: dict[str, Column], overrides: Mapping[str, Any]
) -> list[str]:
    """Name the columns of a table without a header: user, movie, rating, and any times.

    Any other column is an error, unless it is constant or `overrides` selects the columns.
    """
    if _PRODUCT_FIRST.fullmatch(",".join(table.head[0])) and "user_id" not in overrides:
        raise InputError(
            f"{table.name} has Amazon's products before its reviewers. Give ",
            Option("columns", {"user_id": 1, "movie_id": 0}), ".",
        )  # fmt: skip
    samples = [list(filter(None, cells)) for cells in zip_longest(*table.head)][: table.width]

    def is_mostly(pattern: str, index: int) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, c)) for c in samples[index]) > len(samples[index])

    # A column that is blank throughout comes from a doubled separator, as in Jester's files.
    filled = [index for index, cells in enumerate(samples) if cells]
    patterns = [".*", ".*", r"[-+\d.,eE]{1,7} ?%?|[-\d.,]*\d[.,]\d+"]
    names = [""] * table.width
    for name, pattern, index in zip(RATING_COLUMNS, patterns, filled, strict=False):
        names[index] = name * is_mostly(pattern, index)
    for index in (i for i in filled if not names[i] and i not in overrides.values()):
        if "timestamp" not in names and is_mostly(_ANY_TIME, index):
            names[index] = "timestamp"
        elif names[index - 1] == "timestamp" and is_mostly(f"{_TIME_OF_DAY}.*", index):
            names[index] = "time"
    unnamed = {str(i): i for i, name in enumerate(names) if not name and not overrides}

    def suggest_columns(indices: list[int]) -> list[Any]:
        """Suggest each column of small numbers as the ratings, since nothing tells them apart."""
        ids = dict(zip(RATING_COLUMNS[:2], indices, strict=False))
        small = [i for i in indices[2:] if all(map(_SMALL_NUMBER.fullmatch, samples[i]))]
        mappings = [ids | {"rating": i} for i in small or indices[2:3] if "rating" in columns]
        return [part for m in mappings or [ids] for part in (" or ", Option("columns", m))][1:]

    # If the first column has no repeats, it may be an index that has shifted the others.
    has_index = len(set(samples[filled[0]])) == len(table.head)
    for label, cells in table.read_cells(unnamed, {}).items():
        if pc.count_distinct(converters.convert_to_text(cells)).as_py() > (not has_index):
            raise InputError(
                f"{table.name} has no header, and the role of column {label} in "
                f"{table.head[0][:9]} is unknown. Select columns by position from 0, as in ",
                *suggest_columns(filled),
                *[", or, if the first column numbers the rows, ", *suggest_columns(filled[1:])]
                * has_index, ".",
            )  # fmt: skip
    return names


def _may_be_ratings(header: str, cells: Any) -> bool:
    if _OPINION_HEADER.search(header):
        return True
    if _ID_HEADER.search(header) or pa.types.is_nested(cells.type):
        return False
    values = converters.mask_placeholders(pc.unique(converters.convert_to_text(cells)))
    return bool((pc.mean(converters.match_pattern(values, _OPINION)).as_py() or 0) > 0.5)


def _has_percentages(cells: Any) -> bool:
    """Return whether the ratings are percentages, and reject a mixture with plain numbers."""
    if not converters.is_string(cells) or not pc.any(pc.match_substring(cells, "%")).as_py():
        return False
    message = (
        "the rating {} has no % sign, unlike others. Add it, or if it is out of 100 too, give "
    )
    is_plain = converters.match_pattern(cells, r"[^%]*\d[^%]*")
    converters.reject_cells(is_plain, cells, message, Option("scale", (0, 100)), ".")
    return True


def _is_wide(table: Table, columns: dict[str, Column]) -> bool:
    """Return whether a column of users or movies precedes columns of small numbers with gaps."""
    corner, *labels = table.header or [""]
    if len(labels) < 2 or match_header(labels, columns).keys() & set(RATING_COLUMNS[:3]):
        return False
    if not match_header([corner], columns) and normalize_header(corner) != "name":
        return False  # the rows could be either
    cells = table.read_frame({str(index): index for index in range(table.width)}, {}, None)
    keys, is_missing = cells.pop("0"), cells.isna() | cells.isin(["NA", "NaN", "-"])
    is_small = cells.apply(lambda column: column.str.fullmatch(_SMALL_NUMBER.pattern))
    return bool(
        keys.is_unique and is_missing.any().sum() > 1 and (is_missing | is_small).all(axis=None)
    )


def _read_wide(table: Table, columns: dict[str, Column]) -> tuple[pd.DataFrame, str]:
    """Read a matrix with a row for each user, or for each movie if its first column is movies."""
    corner, *labels = map(str, table.header or [""])
    is_transposed = "movie_id" in match_header([corner], columns)
    row_role, column_role = ("movie_id", "user_id") if is_transposed else ("user_id", "movie_id")
    specs = {row_role: columns[row_role]} | {
        f"rating under {c!r}": columns["rating"] for c in labels
    }
    if len(specs) != table.width or not labels or any(map(is_unnamed, labels)):
        raise InputError(f"{table.name} has a blank or repeated header. Name each column once.")
    frame = table.read_frame(dict(zip(specs, range(table.width), strict=True)), specs, None)
    keys, matrix = frame.pop(row_role).array, frame.to_numpy(np.float32)
    ids = pd.Series(converters.convert_to_ids(pa.array(labels), column_role, Column())).array
    i, j = np.nonzero(~np.isnan(matrix))
    rows = pd.DataFrame({row_role: keys.take(i), column_role: ids.take(j), "rating": matrix[i, j]})
    if rows["movie_id"].dtype.kind != "i":
        rows["title"] = rows["movie_id"]
    return rows, f"a wide table with a row for each {row_role.removesuffix('_id')}"


def _convert_to_stars(rows: pd.DataFrame, scale: Scale, source_name: object) -> bool:
    """Rescale the ratings in place. Return False for a log: one without ratings, or with all 1."""
    ratings = rows["rating"].to_numpy() if "rating" in rows else np.ones(len(rows), np.float32)
    low, high = np.fmin.reduce(ratings, initial=np.inf), np.fmax.reduce(ratings, initial=-np.inf)
    if "rating" not in rows or (low == high == 1 and scale.high is None):
        rows["rating"] = STARS * ratings
        return False
    scale.check_extremes(source_name, ratings, float(low), float(high))
    if scale.high is not None:
        rows["rating"] = scale.convert_to_stars(ratings)
    return True


def _merge_time_column(rows: pd.DataFrame, day_first: bool | None) -> bool:
    """Merge the column time into timestamp, and return whether it held usable times."""
    cells, dates = rows.pop("time"), rows.get("timestamp")
    if dates is not None and (dates > dates.dt.normalize()).any():
        return False
    is_time_of_day = dates is not None and cells.str.match(_TIME_OF_DAY, na=False).any()
    if is_time_of_day:
        cells = "1970-01-01 " + cells.str.replace(r"^(\d\d?)[.h]", r"\1:", regex=True)
    elif not cells.dropna().str.contains(_FULL_TIME).mean() > 0.5:
        return False  # durations, perhaps
    parsed = parse_timestamps(
        converters.convert_series_to_arrow(cells), "time", Column("time"), day_first
    )
    times = pd.Series(parsed)
    if dates is not None and is_time_of_day:
        times = dates + (times - pd.Timestamp("1970")).fillna(pd.Timedelta(0))
    elif dates is not None:  # the date may be local, and so a day away from UTC
        times = times.where((times.dt.normalize() - dates).abs() <= pd.Timedelta(days=1), dates)
    rows["timestamp"] = reduce_time_unit(times.to_numpy())
    return True


def _add_titles(ratings: pd.DataFrame, source_name: object) -> pd.DataFrame:
    """If movies are identified by title, make the titles searchable and keep remakes apart."""
    # A plain "year" may be that of the rating, so it is never taken for the movie's.
    ambiguous_years = ratings.pop("year") if "year" in ratings else None
    ratings = ratings.rename(columns={"release_year": "year"})
    ids = ratings["movie_id"]
    if ids.dtype.kind == "i":
        return ratings
    distinct = pd.Series(ids.unique(), dtype="str")
    if "title" not in ratings and distinct.str.contains(r"[^\d ] .*[^\d ]| \(").any():
        ratings["title"] = ids
    years = ratings.get("year", ambiguous_years)
    if years is None or "title" not in ratings or not ids.equals(ratings["title"]):
        return ratings
    undated = distinct[split_titles(distinct)["year"].isna()]
    is_remake = ids.isin(undated) & years.notna() & (years.groupby(ids).transform("nunique") > 1)
    if is_remake.any() and years is ambiguous_years:
        raise InputError(
            f"{source_name} has {ids[is_remake].iloc[0]!r} under several years. If they tell "
            "movies apart, give ", Option("columns", {"release_year": "year"}),
            ". If they date the ratings, give ", Option("columns", {"timestamp": "year"}), ".",
        )  # fmt: skip
    dated = ids.mask(is_remake, ids + " (" + years.round().astype("Int64").astype("str") + ")")
    return ratings.assign(movie_id=dated, title=dated)
