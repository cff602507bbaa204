"""Locate the files of an export, and convert sources that are not tables to tables or lines."""

import json
import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from movierec.core.errors import InputError
from movierec.io.files import Member, is_archive, list_zip_members

DELETED_DIRECTORIES = {"deleted", "orphaned"}  # in Letterboxd's export
# A comment or a code fence may precede pasted JSON. "[REC]" is a title.
JSON_START = re.compile(
    r'(?m)\A(?:(?:```|//|#).*\n)?\s*(?:[\[{]\s*$|\[\s*[\[{\]]|\[\s*"[^"]*"\s*[,\]]|\{\s*["}])'
)
_PATH = re.compile(
    r"(?i)(?:[/~]|\.\.?/|[a-z]:\\).*|.*\.(?:csv|tsv|txt|json|zip|gz|xlsx?|ods|parquet)"
)


def is_path(source: object) -> bool:
    """Return whether `source` is a path. A string without a known suffix must exist."""
    if not isinstance(source, str) or "\n" in source:
        return isinstance(source, os.PathLike)
    return bool(os.path.exists(os.path.expanduser(source)) or _PATH.fullmatch(source))


def list_export_files(path: Path, patterns: Sequence[str]) -> list[Path | Member]:
    """Return the files of a directory or zip in the order of `patterns`, or else `path` itself."""
    files: dict[str, Path | Member]
    if path.is_dir():
        paths = filter(Path.is_file, [*path.glob("*"), *path.glob("*/*")])
        files = {file.relative_to(path).as_posix(): file for file in paths}
    elif is_archive(path) and len(members := list_zip_members(path)) != 1:
        files = {m.inner: m for m in members if DELETED_DIRECTORIES.isdisjoint(m.inner.split("/"))}
        top = min(files, key=lambda name: name.count("/"), default="")
        files = {name.removeprefix(top[: top.rfind("/") + 1]): m for name, m in files.items()}
    else:
        return [path]
    names = [n for pattern in patterns for n in sorted(files) if fnmatchcase(n.lower(), pattern)]
    if not names:
        raise InputError(
            f"{path} is not an export of Letterboxd, Netflix or Trakt: no file in it matches "
            f"{', '.join(patterns)}. Give the path of one file."
        )
    return [files[name] for name in names]


def tabulate_mapping(ratings: Mapping[Any, Any], ids: Container[Any] = ()) -> pd.DataFrame:
    """Return the columns title, movie_id and rating. A key is an id if an integer or in `ids`."""
    rows = [
        (None, key, rating) if isinstance(key, Integral) or key in ids else (key, None, rating)
        for key, rating in ratings.items()
    ]
    return pd.DataFrame(rows, columns=["title", "movie_id", "rating"], dtype=object)


def tabulate_json(text: str, source_name: object) -> pd.DataFrame:
    """Flatten a JSON array of objects. Trakt nests the title and ids under "movie" or "show"."""
    try:
        rows = [
            {"type": "show", **item, **item.pop("show")}
            if "show" in item
            else {**item, **(item["movie"] if isinstance(item.get("movie"), dict) else {})}
            for item in json.loads(text)
        ]
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{source_name} starts as JSON, but is damaged ({error}). Export it again."
        ) from None
    except AttributeError, TypeError:
        raise InputError(
            f"{source_name} is JSON, but not an array of objects. Save it as a table with a "
            "column 'Title'."
        ) from None
    # Trakt's export contains empty arrays.
    table = pd.json_normalize(rows or [dict.fromkeys(["trakt_id", "rated_at"])])
    return table.filter(regex=r"^(?!(?:movie|show|episode)\.)").map(str, na_action="ignore")


def ensure_lines(source: Any) -> list[str]:
    """Return the lines of a string, or an iterable of strings as a list."""
    lines = source.splitlines() if isinstance(source, str) else source
    lines = list(lines) if isinstance(lines, Iterable) else [lines]
    if not all(isinstance(line, str) for line in lines):
        raise InputError(
            'source must be a path, a table or titles such as ["Alien", "Heat (1995), 4"], '
            f"got {source!r:.60}."
        )
    return lines
