import io
import subprocess
import sys

import pytest

from movierec.cli import main
from movierec.core.formatting import escape_controls


def test_help_imports_no_heavy_library():
    code = "import sys, movierec.cli, movierec.running; movierec.cli.main([]); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"report", "run", "init", "lab", "fetch"} <= set(words)
    assert not {"numpy", "pandas", "numba", "nbformat", "papermill", "jinja2"} & set(words)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "no-such"], "01-explore"),
        (["run", "rules", "dta=x"], "Did you mean data?"),
        (["run", "rules", "movie=Pulp", "Fiction"], "quote a value with spaces"),
        (["run", "rules", "-p", "movie", "Alien"], "name=value"),
        (["report", "--notebooks", "nowhere"], "nowhere has no notebooks"),
        (["init", "file"], "got the file file"),
        (["init", "file/below"], "below"),
        (["fetch", "ml-21m"], "ml-20m"),
    ],
)
def test_invalid_input_prints_one_line(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(words) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_unknown_option_is_not_ignored(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["report", "--dta", "ml-1m"])
    assert "--dta" in capsys.readouterr().err


def test_fetch_alone_lists_the_releases(capsys):
    assert main(["fetch"]) == 0
    assert {"ml-100k", "ml-20m", "ml-32m"} <= set(capsys.readouterr().out.split())


def test_control_characters_do_not_reach_the_terminal():
    assert escape_controls("Amélie\x1b[2J\n  next") == "Amélie\\x1b[2J next"


def test_redirected_cp1252_stream_is_reconfigured_to_utf8(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="cp1252") for _ in range(2))
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "stderr", err)
    assert (main(["init", "千と千尋"]), main(["run", "기생충"])) == (0, 1)
    err.flush()
    assert "copied 千と千尋" in out.buffer.getvalue().decode()
    assert "기생충" in err.buffer.getvalue().decode()


@pytest.mark.parametrize(
    "words",
    [
        ["mine", "a.csv", "--min-count", "2", "--min-count", "3"],
        ["mine", "a.csv", "--format", "csv", "--format", "json"],
        ["report", "-o", "one", "--output", "two"],
    ],
)
def test_repeated_flag_is_rejected(words, capsys):
    with pytest.raises(SystemExit):
        main(words)
    assert f"{words[-2]} can be given only once" in capsys.readouterr().err
