import os
import stat

import pytest

from movierec.core.errors import InputError
from movierec.io.paths import atomic_path


def test_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def interrupt_write():
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt_write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_read_only_file_is_kept(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"), atomic_path(path) as temporary_path:
        temporary_path.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_temporary_path_is_private_and_the_result_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(mode)
    with atomic_path(path) as temporary_path:
        temporary_path.write_text("new")
        assert stat.S_IMODE(temporary_path.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_new_file_has_the_default_mode_and_may_have_a_long_name(tmp_path):
    default, path = tmp_path / "default", tmp_path / f"{'n' * 250}.csv"
    default.touch()
    with atomic_path(path) as temporary_path:
        temporary_path.write_text("new")
    assert path.stat().st_mode == default.stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize("exists", [False, True])
def test_owner_only_overrides_umask_and_existing_mode(tmp_path, exists):
    path = tmp_path / "model.npz"
    if exists:
        path.touch(0o644)
    with atomic_path(path, owner_only=True) as temporary_path:
        temporary_path.write_text("ratings")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
