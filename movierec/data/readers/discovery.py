"""Find the files of a data set in a directory or a zip. Nothing heavy is imported here."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from movierec.core.errors import InputError
from movierec.io.files import Member, is_archive, list_zip_members

_SUFFIX = r"(\.(csv|tsv|txt|dat))?\.gz|\.(csv|tsv|txt|dat|parquet|xlsx)"
_FILE_NAMES = {
    "ratings": rf"ratings?({_SUFFIX})|u\.data(\.gz)?|.+\.inter",
    "movies": rf"movies?({_SUFFIX})|.+\.item(\.gz)?",
    "links": rf"links?({_SUFFIX})",
    "tags": rf"tags?({_SUFFIX})",
    "users": rf"users?({_SUFFIX})|.+\.user(\.gz)?",
}

_TABLE_FILE = re.compile(rf"(.+?)({_SUFFIX})(\.zip)?")
_METADATA_NAMES = re.compile(r"metadata|tmdb|credits|keywords|plot|overview|movies_genres")
_COMPANIONS = {
    "movies_metadata": ("credits", "keywords"),
    "tmdb_5000_movies": ("tmdb_5000_credits",),
}

Tables = dict[str, list[Path | Member]]


def infer_table_name(file_name: str) -> str | None:
    """Infer a file's table from its name: "rating.csv" and "u.data" give "ratings"."""
    name = file_name.lower()
    return next((table for table, names in _FILE_NAMES.items() if re.fullmatch(names, name)), None)


def find_tables(path: Path) -> Tables:
    """Find each table's files in a directory or zip, or in its one subdirectory with ratings.

    The result is empty if there are no ratings, as for any other path.
    """
    directories: dict[str, Tables] = {}
    for file in _list_files(path, lambda file: infer_table_name(file.name) == "ratings"):
        if table := infer_table_name(file.name):
            parent = PurePosixPath(file.inner).parent if isinstance(file, Member) else file.parent
            directories.setdefault(str(parent), {}).setdefault(table, []).append(file)
    candidates = [directory for directory, tables in directories.items() if "ratings" in tables]
    if len(candidates) > 1:
        raise InputError(f"{path} contains several data sets: {candidates[:5]}. Name one.")
    return directories[candidates[0]] if candidates else {}


def get_only_file(table: str, files: list[Path | Member]) -> Path | Member:
    """Return the one file of `table`, or raise an error if there are several."""
    if len(files) > 1:
        names = " and ".join(file.name for file in files)
        raise InputError(f"{names} could each be the {table}. Keep one of them in the directory.")
    return files[0]


def find_metadata_files(path: Path) -> list[Path | Member]:
    """Find the metadata tables in a directory or zip, or a file and its Kaggle companions."""
    if not path.exists():
        raise InputError(f"There is no file or directory {path}. Check the path of the metadata.")
    if not path.is_dir() and (_get_stem(path) or not is_archive(path)):
        companions = _COMPANIONS.get(_get_stem(path), ())
        siblings = sorted(path.parent.glob("*")) if companions else []
        return [path, *(file for file in siblings if _get_stem(file) in companions)]
    tables = [
        file
        for file in _list_files(path, _get_stem)
        if _get_stem(file) and infer_table_name(file.name) in (None, "movies")
    ]
    named = [file for file in tables if _METADATA_NAMES.search(_get_stem(file))]
    if all(re.search("credits|keywords", _get_stem(file)) for file in named):
        named = [file for file in tables if infer_table_name(file.name)] + named
    if not named and len(tables) != 1:
        raise InputError(
            f"{path} contains no file of metadata, such as movies_metadata.csv or "
            "tmdb_5000_movies.csv. If yours has another name, give the path of that file."
        )
    return named or tables


def _get_stem(file: Path | Member) -> str:
    """Return a table file's name without its suffixes, or "" for any other file."""
    match = _TABLE_FILE.fullmatch(file.name.lower())
    return match[1] if match and not file.name.startswith((".", "~$")) else ""


def _list_files(path: Path, is_table: Callable[[Path], object]) -> Sequence[Path | Member]:
    """List a zip's or directory's files; if no file `is_table`, those of its subdirectories."""
    if is_archive(path):
        return sorted(list_zip_members(path), key=str)
    files = sorted(path.glob("*"))
    return files if any(map(is_table, files)) else sorted(path.glob("*/*"))
