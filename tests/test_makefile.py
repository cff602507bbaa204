import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def run_make(*arguments):
    command = ["env", "-u", "MAKEFLAGS", "make", "--no-print-directory", *arguments]
    return subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)


def test_make_alone_lists_the_targets():
    targets = {line.split()[1] for line in run_make().splitlines()}
    assert {"report", "test", "lab", "bench", "notebooks", "lint"} <= targets


@pytest.mark.parametrize("value", ["ml-20m", "Ann's films, 2024/$5 for $(10) & #1.csv"])
def test_a_value_arrives_as_typed(value):
    command = run_make("--dry-run", "report", f"DATA={value}").splitlines()[-1]
    assert shlex.split(command)[-2:] == ["report", f"--data={value}"]


def test_the_default_install_takes_only_wheels_and_extras_are_added():
    commands = run_make("--dry-run", "--always-make", "test", "EXTRAS=neural,cluster")
    assert commands.count("--only-binary=:all:") == commands.count("pip install") == 3
    assert all(f"'.[{extra}]'" in commands for extra in ("test", "neural", "cluster"))


@pytest.mark.parametrize(("status", "rebuilt"), [(0, False), (1, True)])
def test_environment_is_rebuilt_only_if_its_interpreter_is_too_old(tmp_path, status, rebuilt):
    python = tmp_path / "bin" / "python"
    python.parent.mkdir()
    python.write_text(f"#!/bin/sh\nexit {status}\n")  # the result of the version check
    python.chmod(0o755)
    for stamp in ".created", ".installed-base":
        (tmp_path / stamp).touch()
    commands = run_make("--dry-run", "install", f"VENV={tmp_path}")
    assert ("-m venv --clear" in commands) == ("pip install" in commands) == rebuilt
