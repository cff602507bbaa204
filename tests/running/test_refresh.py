import shutil
import subprocess
import sys

import nbformat

from movierec.io.paths import get_bundled_path
from movierec.running.notebooks import Notebook
from movierec.running.refresh import refresh_notebooks


def test_refresh_is_idempotent_and_stores_no_local_state(write_notebook):
    notebook = write_notebook(
        "a",
        "import sys, ipywidgets, tqdm\nprint(sys.executable)\nsum(tqdm.trange(3))",
        "ipywidgets.IntSlider()",
        report=False,
    )
    assert refresh_notebooks([notebook])
    first = notebook.path.read_text()
    assert refresh_notebooks([Notebook.from_file(notebook.path)])
    assert notebook.path.read_text() == first
    for trace in (sys.prefix, "papermill", "iopub", "model_id", "it/s"):
        assert trace not in first
    assert Notebook.from_file(notebook.path).settings == {"report": False}


def test_failing_notebook_is_unchanged(write_notebook):
    notebook = write_notebook("a", "1 / 0")
    before = notebook.path.read_bytes()
    assert not refresh_notebooks([notebook])
    assert notebook.path.read_bytes() == before


def test_nbval_passes_figures_fails_changed_output_and_skips_missing_extras(write_notebook):
    figure = "from movierec.plots.style import create_figure\ncreate_figure('A title')"
    notebook = write_notebook("sums", figure, "print(2 + 2)")
    write_notebook("heavy", "import no_such_module", requires=["no_such_module"], extra="neural")
    refresh_notebooks([notebook])
    stored = nbformat.read(notebook.path, as_version=4)
    stored.cells[-1].outputs[0].text = "5\n"
    nbformat.write(stored, notebook.path)
    shutil.copy(get_bundled_path("notebooks") / "conftest.py", "books")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-ra", "books"]
    summary = subprocess.run(command, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed, 2 skipped" in summary
    assert "FAILED books/sums.ipynb::Cell 2" in summary
    assert "heavy needs no_such_module" in summary
