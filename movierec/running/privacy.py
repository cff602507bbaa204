"""Guards that keep a viewer's own movies out of git repositories."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from movierec.core.errors import InputError
from movierec.io.paths import atomic_path, resolve_user_path
from movierec.running.results import RECORD_VARIABLE

if TYPE_CHECKING:
    import pandas as pd

_IGNORE_ALL = (
    b"# What is here may hold personal ratings. Delete this file to let git track it.\n*\n"
)


def refuse_tracked_notebook(name: str) -> None:
    """Raise InputError if the running notebook is tracked by git, which would store its outputs.

    Parameters
    ----------
    name : str
        The notebook's default file name. It is used when the editor does not pass the kernel the
        actual one, and is then rejected only if it has been modified.
    """
    if RECORD_VARIABLE in os.environ:  # movierec's runner executes a copy
        return
    vscode_path = getattr(sys.modules["__main__"], "__vsc_ipynb_file__", None)
    editor_path = os.environ.get("JPY_SESSION_NAME") or vscode_path
    file = Path(editor_path or name)
    if not file.is_file():  # a path from the server's root; the kernel is in its directory
        file = Path(file.name)
    options = [] if editor_path else ["--modified"]
    if run_git(file.parent, "ls-files", *options, "--", f":(literal){file.name}"):
        raise InputError(
            f"git tracks {file.name}, and your movies would be saved in it. Undo your edit, and "
            "work on a private copy: `movierec lab` opens one."
        )


def save_privately(table: pd.DataFrame, folder: str | os.PathLike[str], name: str) -> Path:
    """Write a CSV file that git ignores, or raise InputError.

    Parameters
    ----------
    table : pandas.DataFrame
        The rows to write.
    folder : str or path
        The output directory. A new or empty one gets a `.gitignore`.
    name : str
        The file name. An existing file with other content is kept, with a numbered name.

    Returns
    -------
    pathlib.Path
        The path of the file.
    """
    from movierec.data.export import write_csv

    file = create_private_directory(resolve_user_path(folder)) / name
    check_ignored(file)
    check_ignored(file.with_stem(f"{file.stem}-1"))
    backup = create_backup(file) if file.is_file() else None
    write_csv(table, file)
    if backup and backup.read_bytes() == file.read_bytes():
        backup.unlink()
    return file


def create_backup(file: Path) -> Path:
    """Copy `file` to the first unused name such as results-1.csv, and return that path."""
    paths = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(1))
    return Path(shutil.copy2(file, next(path for path in paths if not os.path.lexists(path))))


def create_private_directory(directory: Path) -> Path:
    """Create `directory` with a `.gitignore` for all its content. A non-empty one is unchanged."""
    if directory.is_file():
        raise InputError(f"The output must be a directory, got the file {directory}.")
    directory.mkdir(parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        _append_ignore_rule(directory)
    return directory


def ignore_directory(directory: Path) -> None:
    """Make git ignore all of `directory`, whatever it contains, or raise InputError."""
    directory.mkdir(parents=True, exist_ok=True)
    if run_git(directory, "ls-files"):  # ignore rules do not apply to tracked files
        raise InputError(
            f"git tracks files in {directory}, and your movies would be saved there. "
            "Choose another output directory."
        )
    _append_ignore_rule(directory)


def _append_ignore_rule(directory: Path) -> None:
    """The last rule of the deepest `.gitignore` overrides every other rule."""
    rules = _read_ignore_rules(directory)
    if not rules.endswith(_IGNORE_ALL):
        with atomic_path(directory / ".gitignore") as temporary_path:
            temporary_path.write_bytes((rules + b"\n" + _IGNORE_ALL).lstrip(b"\n"))


def _read_ignore_rules(directory: Path) -> bytes:
    file = directory / ".gitignore"
    return file.read_bytes().replace(b"\r\n", b"\n") if file.exists() else b""


def check_ignored(file: Path) -> None:
    """Raise InputError if `file` is in a git repository that does not ignore it."""
    file = file.resolve()
    if run_git(file.parent, "rev-parse") is not None:
        is_exposed = not run_git(file.parent, "check-ignore", "--", file.name)
    else:  # another git client may use the repository, so only our own rule is trusted
        has_rule = _read_ignore_rules(file.parent).endswith(_IGNORE_ALL)
        is_exposed = not has_rule and any((parent / ".git").exists() for parent in file.parents)
    if is_exposed:
        raise InputError(f"git does not ignore {file}. Choose a new directory, or an ignored one.")


def run_git(directory: Path, *arguments: str) -> bytes | None:
    """Return git's output, or None if git fails.

    It fails outside a repository, and on a Mac without developer tools, where `git` is a stub.
    """
    try:
        command = ["git", *arguments]
        return subprocess.run(command, cwd=directory, capture_output=True, check=True).stdout
    except OSError, subprocess.CalledProcessError:
        return None
