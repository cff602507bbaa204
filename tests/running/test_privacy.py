import os
from pathlib import Path

import pandas as pd
import pytest

from movierec.core.errors import InputError
from movierec.running.privacy import ignore_directory, refuse_tracked_notebook, save_privately
from movierec.running.results import RECORD_VARIABLE

TABLE = pd.DataFrame({"Title": ["Alien"]})


@pytest.fixture(autouse=True)
def tracked_notebook(run_git, monkeypatch):
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    monkeypatch.delenv(RECORD_VARIABLE, raising=False)
    Path("mine.ipynb").write_text("{}")
    run_git("add", "mine.ipynb")


@pytest.mark.parametrize("session", ["{here}/mine.ipynb", "from/the/root/mine.ipynb"])
def test_tracked_notebook_in_jupyter_raises_input_error(tmp_path, monkeypatch, session):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "copy.ipynb"))
    refuse_tracked_notebook("mine.ipynb")
    monkeypatch.setenv("JPY_SESSION_NAME", session.format(here=tmp_path))
    with pytest.raises(InputError, match="movierec lab"):
        refuse_tracked_notebook("mine.ipynb")


def test_modified_tracked_notebook_raises_without_an_editor():
    refuse_tracked_notebook("mine.ipynb")
    Path("mine.ipynb").write_text('{"profile": "ratings.csv"}')
    with pytest.raises(InputError, match="git tracks"):
        refuse_tracked_notebook("mine.ipynb")


def test_git_ignores_the_saved_file(run_git):
    before = run_git("status", "--porcelain")
    assert save_privately(TABLE, "new", "list.csv").read_text() == "Title\nAlien\n"
    with pytest.raises(InputError, match="git does not ignore"):
        save_privately(TABLE, ".", "list.csv")
    assert run_git("status", "--porcelain") == before


def test_earlier_file_is_backed_up_once():
    for table in (TABLE, TABLE[:0], TABLE[:0]):
        save_privately(table, "new", "list.csv")
    saved = {file.name: file.read_text() for file in Path("new").glob("*.csv")}
    assert saved == {"list.csv": "Title\n", "list-1.csv": "Title\nAlien\n"}


@pytest.mark.skipif(os.name != "posix", reason="the stub is a shell script")
def test_git_stub_of_macos_allows_the_export_and_keeps_the_guard(tmp_path_factory, monkeypatch):
    stub = tmp_path_factory.mktemp("bin") / "git"
    stub.write_text("#!/bin/sh\nexit 1\n")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(stub.parent))
    assert save_privately(TABLE, stub.parent, "outside.csv").exists()
    assert save_privately(TABLE, "new", "list.csv").exists()
    with pytest.raises(InputError, match="git does not ignore"):
        save_privately(TABLE, ".", "list.csv")


def test_directory_with_tracked_files_cannot_be_ignored():
    with pytest.raises(InputError, match="git tracks files"):
        ignore_directory(Path())
