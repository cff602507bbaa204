import shutil
import subprocess

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from movierec.running.notebooks import Notebook


@pytest.fixture
def write_notebook(tmp_path, monkeypatch):
    """Write small notebooks into books/, under a fresh working directory."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "books").mkdir()

    def write_file(name, *code, parameters='data = "sample"', **settings):
        cells = [
            new_markdown_cell(f"# About {name}\n\nWhat does {name} ask?\n\nMore prose."),
            new_code_cell(parameters, metadata={"tags": ["parameters"]}),
            *map(new_code_cell, code),
        ]
        path = tmp_path / "books" / f"{name}.ipynb"
        nbformat.write(new_notebook(cells=cells, metadata={"movierec": settings}), path)
        return Notebook.from_file(path)

    return write_file


@pytest.fixture
def run_git(tmp_path, monkeypatch):
    """Make the working directory a new repository, and return a function that runs git in it."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    return lambda *arguments: subprocess.check_output(["git", *arguments], text=True)
