"""The user's copies of the notebooks, and JupyterLab on them."""

import os
import shutil
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager

from movierec.core.errors import InputError
from movierec.io.paths import atomic_path, get_bundled_path
from movierec.running.privacy import create_private_directory, run_git

DEFAULT_DIRECTORY = Path("my-notebooks")


class LabKernelSpecManager(KernelSpecManager):
    """With no directory to search, JupyterLab uses the running interpreter's ipykernel."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, kernel_dirs=[])


def copy_notebooks(directory: Path) -> dict[Path, bool]:
    """Copy the bundled notebooks that `directory` lacks, and their `conftest.py` for nbval.

    Return whether each file is new.
    """
    create_private_directory(directory)
    bundle = get_bundled_path("notebooks")
    targets = [directory / source.name for source in sorted(bundle.glob("*.ipynb"))]
    is_new = {path: not os.path.lexists(path) for path in [*targets, directory / "conftest.py"]}
    for target in filter(is_new.get, is_new):
        with atomic_path(target) as temporary_path:
            shutil.copyfile(bundle / target.name, temporary_path)
    return is_new


def prepare_lab_directory(directory: Path | None) -> Path:
    """Return a directory of copies. JupyterLab saves automatically, so git must not track them."""
    if directory is None:
        originals = get_bundled_path("notebooks").glob("*.ipynb")
        has_copies = any(Path(path.name).exists() for path in originals)
        directory = (
            Path() if has_copies and not _has_shared_notebooks(Path()) else DEFAULT_DIRECTORY
        )
    if _has_shared_notebooks(directory):
        raise InputError(
            f"The notebooks in {directory} are tracked by git or part of movierec, and your edits "
            "would be saved there. Choose another directory, or use `jupyter lab` to edit them."
        )
    copy_notebooks(directory)
    return directory


def _has_shared_notebooks(directory: Path) -> bool:
    is_bundle = directory.resolve() == get_bundled_path("notebooks").resolve()
    return is_bundle or bool(run_git(directory, "ls-files", "--", "*.ipynb"))
