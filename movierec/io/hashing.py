"""Fingerprints that detect whether a stored result is out of date."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import movierec


def hash_value(value: object) -> str:
    """Return a 16-digit hexadecimal digest of `repr(value)`."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def stat_files(files: Iterable[Path]) -> list[tuple[int, int, int]]:
    """Return each file's size, modification time and status-change time."""
    # A copy can preserve the size and mtime, but not the ctime.
    return [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)]


def hash_source_code() -> str:
    """Return a digest that changes with any source file of movierec."""
    return hash_value(stat_files(sorted(Path(movierec.__file__).parent.rglob("*.py"))))
