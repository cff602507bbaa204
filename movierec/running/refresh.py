"""Execute notebooks in place with their defaults, and store only reproducible content.

python -m movierec.running.refresh [NOTEBOOK ...]
"""

import contextlib
import sys
import tempfile
from collections.abc import Sequence

import nbformat

from movierec.io.paths import atomic_path
from movierec.running.execution import (
    KERNELSPEC,
    WIDGET_VIEW,
    Job,
    execute_jobs,
    get_static_outputs,
)
from movierec.running.notebooks import Notebook, find_notebook, list_notebooks
from movierec.running.path_redaction import PathRedactor


def normalize_notebook(executed: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Return a copy without timestamps, local paths and widget state."""
    notebook = nbformat.from_dict(executed)
    settings = {key: value for key, value in notebook.metadata.items() if key == "movierec"}
    notebook.metadata = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}, **settings}
    redactor = PathRedactor()
    for cell in notebook.cells:
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
        if cell.cell_type == "code":
            cell.outputs = nbformat.from_dict(redactor.redact_paths(get_static_outputs(cell)))
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_VIEW, None)
    return notebook


def refresh_notebooks(notebooks: Sequence[Notebook]) -> bool:
    """Rewrite each notebook that runs without an error, and return whether none failed."""
    succeeded = True
    for notebook in notebooks:
        if notebook.missing_modules:
            print(f"{notebook.name}: skipped, needs {', '.join(notebook.missing_modules)}")
            continue
        # An empty working directory exposes a notebook that depends on where it is run.
        with (
            tempfile.TemporaryDirectory() as directory,
            contextlib.chdir(directory),
            execute_jobs([Job(notebook, figure_format="png")], workers=1) as [result],
        ):
            print(f"{notebook.name}: {result.summary}")
        succeeded &= not result.error
        if not result.error:
            with atomic_path(notebook.path) as temporary_path:
                nbformat.write(normalize_notebook(result.executed), temporary_path)
    return succeeded


if __name__ == "__main__":
    sys.exit(not refresh_notebooks([*map(find_notebook, sys.argv[1:])] or list_notebooks()))
