"""Locate bundled files, downloads and caches, resolve users' paths, and write atomically."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from movierec.core.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
_WHEEL_FILES = _PACKAGE / "_bundled"


def get_bundled_path(relative: str) -> Path:
    """Locate a bundled file by its path in the repository, such as "data/sample"."""
    return (_WHEEL_FILES if _WHEEL_FILES.is_dir() else _PACKAGE.parent) / relative


def get_download_directory() -> Path:
    """Return MOVIEREC_DATA if set, else a checkout's data/, else the user's cache directory."""
    if directory := os.environ.get("MOVIEREC_DATA"):
        return resolve_user_path(directory)
    if _WHEEL_FILES.is_dir():
        return platformdirs.user_cache_path("movierec", appauthor=False) / "data"
    return get_bundled_path("data")


def get_cache_directory() -> Path:
    """Return MOVIEREC_CACHE if set, else the user's cache directory."""
    if directory := os.environ.get("MOVIEREC_CACHE"):
        return resolve_user_path(directory)
    return platformdirs.user_cache_path("movierec", appauthor=False)


def resolve_user_path(path: str | os.PathLike[str]) -> Path:
    """Convert `path` to a Path, expanding a leading ~ to the home directory."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be str or os.PathLike, got {path!r:.60}.")
    return Path(os.path.expanduser(path))  # Path.expanduser raises on a name such as ~old.csv


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, owner_only: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds.

    Parameters
    ----------
    path : str or path-like
        The file to write. A read-only file is rejected. An existing file keeps its permissions,
        and its replacement is private until it is complete.
    owner_only : bool
        Give the file mode 0600, whatever the umask or the permissions of the file it replaces.
    """
    user_path = resolve_user_path(path)
    try:
        if user_path.is_dir():
            raise InputError(f"{path} is a directory. Give the name of a file to write.")
        if user_path.exists() and not user_path.is_file():  # a pipe or a device has no replacement
            yield user_path
            return
        target = user_path.resolve()
        old_stat = target.stat() if target.exists() else None
        # A rename needs no permission on the file itself, and root passes os.access.
        if old_stat and not (old_stat.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise InputError(f"{path} is read-only. Make it writable, or choose another path.")
        target.parent.mkdir(parents=True, exist_ok=True)
        # The target's suffix is kept, because writers choose a format by it.
        temporary_path = target.with_name(f".{secrets.token_hex(4)}-{user_path.name[-50:]}")
        temporary_path.touch(0o600 if old_stat or owner_only else 0o666, exist_ok=False)
        try:
            yield temporary_path
            if old_stat:
                _copy_permissions(old_stat, temporary_path, owner_only)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def _copy_permissions(old_stat: os.stat_result, path: Path, owner_only: bool) -> None:
    mode, new_stat = 0o600 if owner_only else stat.S_IMODE(old_stat.st_mode), path.stat()
    if (new_stat.st_uid, new_stat.st_gid) != (old_stat.st_uid, old_stat.st_gid):
        try:  # only root may change a file's owner
            os.chown(path, old_stat.st_uid if os.geteuid() == 0 else -1, old_stat.st_gid)
        except OSError:  # the old group's permissions must not apply to another group
            mode &= ~stat.S_IRWXG
    path.chmod(mode)
