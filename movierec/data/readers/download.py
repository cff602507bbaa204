"""Download, check and extract a MovieLens release. Nothing heavy is imported here."""

import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from movierec.core.errors import InputError, MovierecError
from movierec.data.readers.discovery import find_tables, infer_table_name
from movierec.io.files import check_zip, list_zip_members, read_bytes
from movierec.io.paths import get_bundled_path, get_download_directory

_SITE = "https://files.grouplens.org/datasets/movielens"
_TIMEOUT_SECONDS = 30  # without a byte, not for the whole download
_RETRIES = 2  # enough for a brief outage, and quick to fail when offline


class DownloadError(MovierecError):
    """A release could not be downloaded completely."""


class Release(NamedTuple):
    """A zip to download."""

    url: str
    md5: str | None  # the "latest" sets change without notice, so they have none
    description: str


RELEASES = {
    name: Release(f"{_SITE}/{name}.zip", md5, description)
    for name, md5, description in [
        ("ml-100k", "0e33842e24a9c977be4e0107933c0723", "100,000 ratings, up to 1998"),
        ("ml-1m", "c4d9eecfca2ab87c1945afe126590906", "1 million ratings, up to 2003"),
        ("ml-10m", "ce571fd55effeba0271552578f2648bd", "10 million ratings, up to 2009"),
        ("ml-20m", "cd245b17a1ae2cc31bb14903e1204af3", "20 million ratings, up to 2015"),
        ("ml-25m", "6b51fb2759a8657d3bfcbfc42b592ada", "25 million ratings, up to 2019"),
        ("ml-32m", "d472be332d4daa821edc399621853b57", "32 million ratings, up to 2023"),
        ("ml-latest-small", None, "about 100,000 ratings; changes over time"),
        ("ml-latest", None, "the full current set; changes over time"),
    ]
}


def fetch_release(name: str) -> Path:
    """Return a release's directory, downloading, checking and extracting it on first use.

    A zip that is already in the download directory under the release's name is used instead.
    """
    if name == "sample":
        return get_bundled_path("data/sample")
    key = "ml-" + name.strip().lower().replace("_", "-").removeprefix("ml-")  # 20M is ml-20m
    if key not in RELEASES:
        raise InputError(
            f"There is no file, directory or data set {name!r}. "
            f"The data sets are sample, {', '.join(RELEASES)}."
        )
    directory = get_download_directory().absolute() / key
    if find_tables(directory):
        return directory
    if any(directory.glob("*")):
        raise InputError(f"{directory} exists but contains no ratings. Move it away, then retry.")
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        # The rename comes last, so an interrupted run leaves nothing that looks complete.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=directory.parent) as staging:
            archive = _fetch_archive(
                RELEASES[key], directory.with_name(f"{key}.zip"), Path(staging)
            )
            _extract_tables(archive, Path(staging, key))
            if not find_tables(directory):  # a concurrent run may have finished first
                if directory.exists():
                    directory.rmdir()
                Path(staging, key).rename(directory)
    except OSError as error:
        raise DownloadError(
            f"Cannot save {key} in {directory.parent}: {error.strerror}. "
            "Set MOVIEREC_DATA to a directory that you can write to."
        ) from error
    return directory


def _fetch_archive(release: Release, manual_path: Path, temporary_directory: Path) -> Path:
    import pooch
    import requests

    if manual_path.exists():
        if release.md5 and pooch.file_hash(str(manual_path), alg="md5") != release.md5:
            raise DownloadError(f"{manual_path} has the wrong checksum. Delete it, then retry.")
        return manual_path

    def download_zip(url: str, path: str, cache: object) -> None:
        pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)(url, path, cache)
        if not zipfile.is_zipfile(path):  # the only sign of truncation without Content-Length
            raise ValueError("the zip is truncated or damaged")

    name, checksum = manual_path.name, release.md5 and f"md5:{release.md5}"
    cache = pooch.create(
        temporary_directory, "", registry={name: checksum}, urls={name: release.url},
        retry_if_failed=_RETRIES,
    )  # fmt: skip
    try:
        return Path(cache.fetch(name, downloader=download_zip))
    except (requests.RequestException, ValueError) as error:
        raise DownloadError(
            f"Cannot download {release.url} ({str(error).split('. ')[0]:.300}). Retry, or "
            f"download it manually and save it as {manual_path}."
        ) from error


def _extract_tables(archive: Path, directory: Path) -> None:
    """Extract the tables and the licence by their base names, so no path in the zip is followed."""
    check_zip(archive, archive)
    if not find_tables(archive):
        raise DownloadError(f"{archive.name} contains no ratings. Download it again.")
    directory.mkdir(parents=True)
    for member in list_zip_members(archive):
        if infer_table_name(member.name) or member.name in ("README", "README.txt", "README.html"):
            (directory / member.name).write_bytes(read_bytes(member))
