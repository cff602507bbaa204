import errno
from pathlib import Path

import pytest

from movierec.core.errors import InputError
from movierec.io.paths import get_bundled_path
from movierec.running.workspace import copy_notebooks, prepare_lab_directory


def test_second_copy_keeps_edits_and_restores_missing_files(tmp_path):
    edited, deleted, *_ = copy_notebooks(tmp_path / "copies")
    edited.write_text("my edit")
    deleted.unlink()
    assert [file for file, is_new in copy_notebooks(tmp_path / "copies").items() if is_new] == [
        deleted
    ]
    assert edited.read_text() == "my edit"
    assert deleted.read_bytes() == (get_bundled_path("notebooks") / deleted.name).read_bytes()


def test_git_ignores_the_lab_directory(run_git):
    directory = prepare_lab_directory(None)
    (directory / "my-ratings.csv").write_text("Alien,5")
    assert (directory / "01-explore.ipynb").exists()
    assert run_git("status", "--porcelain") == ""


def test_lab_uses_the_working_directory_only_if_untracked(run_git):
    copy_notebooks(Path())
    assert prepare_lab_directory(None) == Path()
    run_git("add", "01-explore.ipynb")
    assert prepare_lab_directory(None) == Path("my-notebooks")
    with pytest.raises(InputError, match="tracked by git"):
        prepare_lab_directory(Path())


def test_lab_rejects_the_bundled_notebooks():
    with pytest.raises(InputError, match="part of movierec"):
        prepare_lab_directory(get_bundled_path("notebooks"))


def test_full_disk_leaves_no_truncated_copy(tmp_path, monkeypatch):
    def copy_partially(source, target):
        target.write_bytes(source.read_bytes()[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", copy_partially)
    with pytest.raises((OSError, InputError), match="No space"):
        copy_notebooks(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [".gitignore"]
