"""Open a user's files: detect the format, list the parts of a table, decompress and decode."""

import glob
import gzip
import io
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from movierec.core.errors import InputError, Option
from movierec.io.paths import resolve_user_path

MAX_FILE_BYTES = 4 * 2**30  # a file is parsed in memory
MAX_EXPANSION = 100  # tables compress about 5 times; decompression bombs, 1,000 times
FREE_EXPANSION_BYTES = 128 * 2**20  # small repetitive files legitimately exceed any ratio
MAX_CELL_LENGTH = 1_000_000  # far above the longest list of credits in TMDB's tables
_BLOCK_BYTES = 2**22  # the most by which a limit can be exceeded before it is checked
_SAMPLE_BYTES = 2**15  # up to here, the ASCII lines help chardet to identify the language
_SAMPLE_LINES = 4096  # about the 200 kB that chardet examines
_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_UNSUPPORTED_FORMATS = {
    b"BZh9": "compressed with bzip2",
    b"\xfd7zX": "compressed with xz",
    b"7z\xbc\xaf": "compressed with 7-Zip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"%PDF": "a PDF",
    b"SQLi": "an SQLite database",
    b"ARRO": "an Arrow IPC file",
}
_WORKBOOK_MEMBERS = ("[Content_Types].xml", "META-INF/manifest.xml")  # of xlsx and xlsb; of ods
# The names that Spark, Dask, DuckDB and BigQuery give to the parts of one table.
_PART_NAME = re.compile(
    r"(?i)[^._].*\.(parquet|parq|pq)|(part[-._]|data_)?\d[\w.-]*(csv|part)(\.gz)?"
)


@dataclass(frozen=True)
class Member:
    """A file inside a zip."""

    archive: Path
    inner: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.inner).name

    def __str__(self) -> str:
        return f"{self.archive} ({self.inner!r})"


File = str | os.PathLike[str] | Member


def read_bytes(file: File, size: int | None = None, memory_map: bool = False) -> Any:
    """Read a file's content, or its first `size` bytes, decompressed if it is gzipped.

    With `memory_map`, an uncompressed file is not copied, and the result is an mmap.
    """
    with _translate_errors(file), ExitStack() as stack:
        stored_size = get_stored_size(file)
        if isinstance(file, Member):
            archive = stack.enter_context(zipfile.ZipFile(file.archive))
            stream: Any = stack.enter_context(archive.open(file.inner))
        else:
            check_expansion(file, stored_size, stored_size)
            stream = stack.enter_context(resolve_user_path(file).open("rb"))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)
        elif memory_map and stored_size and not isinstance(file, Member):
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        # A compressed stream declares no reliable size, so the limits are checked as it is read.
        content = io.BytesIO()
        while block := stream.read(size - content.tell() if size else _BLOCK_BYTES):
            content.write(block)
            check_expansion(file, stored_size, content.tell())
        return content.getvalue()


def read_text(file: File, encoding: str | None = None, memory_map: bool = False) -> tuple[Any, str]:
    """Return a text as UTF-8 without a byte-order mark, and the encoding that it is stored in.

    Unless `encoding` is given, chardet chooses it. With `memory_map`, uncompressed ASCII text is
    returned as an mmap.
    """
    import numpy as np

    content = read_bytes(file, memory_map=memory_map)
    if encoding is None:
        is_wide = b"\0" in content[:1024]  # UTF-16 or UTF-32, whose lines do not end in one byte
        if not is_wide and np.frombuffer(content, np.int8).min(initial=0) >= 0:
            return content, "ascii"  # nothing to choose, so chardet is not imported
        import chardet

        # chardet examines a prefix, so it gets only the lines of a long file that are not ASCII.
        sample = content[:_SAMPLE_BYTES]
        if not is_wide and len(content) > _SAMPLE_BYTES:
            sample = b"".join(
                islice((x for x in io.BytesIO(content) if not x.isascii()), _SAMPLE_LINES)
            )
        encoding = chardet.detect(
            sample,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            compat_names=False,
        )["encoding"]
    if encoding is None:
        raise InputError(f"{file} is not a text file. Save the table as CSV.")
    try:
        return str(content, encoding).removeprefix("\ufeff").encode(), encoding
    except (LookupError, TypeError) as error:
        raise InputError(
            Option("encoding"), f' must name a codec, such as "cp1252", got {encoding!r}.'
        ) from error
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"{file}, line {line:,}: this is not {encoding} text. Save the file as UTF-8, or "
            "give its ", Option("encoding"), ".",
        ) from error  # fmt: skip


def list_zip_members(path: Path) -> list[Member]:
    """List the files of a zip, without directories and the hidden files that archivers add."""
    with _translate_errors(path), zipfile.ZipFile(path) as archive:
        members = [Member(path, info.filename) for info in archive.infolist() if not info.is_dir()]
    return [member for member in members if not member.name.startswith(".")]


def check_zip(file: File, content: IO[bytes] | Path) -> None:
    """Reject the zip `content` if its members together exceed the size limits."""
    with _translate_errors(file), zipfile.ZipFile(content) as archive:
        total_size = sum(info.file_size for info in archive.infolist())
        check_expansion(file, get_stored_size(file), total_size)


def get_stored_size(file: File) -> int:
    """Return the file's size on disk, whatever its layers of compression."""
    return (file.archive if isinstance(file, Member) else resolve_user_path(file)).stat().st_size


def check_expansion(file: object, stored_size: int, expanded_size: int) -> None:
    """Reject content that is too large, in absolute terms or relative to `stored_size`."""
    if expanded_size > MAX_FILE_BYTES:
        raise InputError(
            f"{file} exceeds the limit of {MAX_FILE_BYTES / 2**30:g} GiB. "
            "Keep fewer rows or columns."
        )
    if expanded_size > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * stored_size):
        raise InputError(
            f"{file} expands past the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, decompress it or save it as plain CSV first."
        )


@contextmanager
def _translate_errors(file: File) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {file}. Check the path.") from error
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{file} is damaged or truncated ({error}). Get it again.") from error
    except RuntimeError as error:  # a password, or an unknown method of compression
        raise InputError(f"Cannot decompress {file} ({error}). Extract it first.") from error
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error


def detect_format(file: File) -> tuple[File, str]:
    """Return the file to read, and "text", "parquet" or "xlsx", which stands for any workbook.

    The first bytes decide, because suffixes mislead. A zip of one file resolves to that file.
    """
    path = None if isinstance(file, Member) else resolve_user_path(file)
    if path and path.exists() and not path.is_file():
        raise InputError(f"{file} is a directory or a stream. Give the path of a regular file.")
    signature = read_bytes(file, 4)
    if description := _UNSUPPORTED_FORMATS.get(signature):
        raise InputError(f"{file} is {description}. Save it as CSV, xlsx or Parquet.")
    if path and signature.startswith(b"PK") and is_archive(path):
        members = list_zip_members(path)
        if len(members) != 1:
            raise InputError(f"{file} contains {len(members)} files. Extract it and name one.")
        return detect_format(members[0])
    return file, _FORMATS.get(signature, "text")


def is_archive(path: Path) -> bool:
    """Return whether `path` is a zip of files. A workbook is a zip too, but counts as one file."""
    is_zip = path.is_file() and zipfile.is_zipfile(path)
    return is_zip and not any(m.inner in _WORKBOOK_MEMBERS for m in list_zip_members(path))


def list_parts(source: Any) -> list[Any]:
    """List the files of one table: a file, a directory of parts, a glob or a list of those."""
    if isinstance(source, list | tuple) and source:
        return [part for element in source for part in list_parts(element)]
    if isinstance(source, Member):
        return [source]
    path = resolve_user_path(source)
    if os.path.isdir(path):
        files: list[Path] = []
        for directory, subdirectories, names in path.walk():
            subdirectories[:] = [name for name in subdirectories if "=" in name]  # Hive partitions
            files += [directory / name for name in names if _PART_NAME.fullmatch(name)]
    elif not os.path.exists(path) and re.search(r"[*?\[]", str(path)):
        files = list(map(Path, glob.glob(str(path), recursive=True)))
    else:
        return [path]
    if not (files := sorted(filter(Path.is_file, files))):
        raise InputError(
            f"{source} has no ratings file, such as ratings.csv or u.data, and no parts of a "
            "table, such as part-0.parquet. Give the path of a file, or a glob that matches some."
        )
    return files
