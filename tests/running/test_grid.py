import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from movierec import InputError, MovierecError
from movierec.cli import main
from movierec.running import grid as grid_module
from movierec.running import record
from movierec.running.execution import Job, _KernelPool
from movierec.running.grid import run_grid

CODE = """
import pandas as pd
from movierec.running import record
with open("log", "a") as log:
    log.write(f"{x}\\n")
record(pd.DataFrame({"quotient": [int(open(data).read()) // (x - offset)], "items": [["=a", "b"]]}))
"""
PARAMETERS = "data = None\nx = 1"


def run_command(*values):
    """Return the exit status, the values of x that were executed, and the table."""
    Path("log").write_text("")
    settings = [f"x={x}" for x in values]
    status = main(["run", "books/divide.ipynb", "data=n.txt", "--jobs", "2", *settings])
    executed = sorted(map(int, Path("log").read_text().split()))
    return status, executed, pd.read_csv("runs/divide/results.csv")


def test_grid_repeats_only_failed_and_outdated_runs(write_notebook, capsys):
    write_notebook("divide", "offset = 0", CODE, parameters=PARAMETERS)
    Path("n.txt").write_text("12")

    status, executed, table = run_command(0, 3)
    assert (status, executed) == (1, [0, 3])
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert table[["x", "status"]].to_numpy().tolist() == [[0, "failed"], [3, "done"]]
    assert table.error[0].startswith("ZeroDivisionError")
    assert (table.quotient[1], table["items"][1]) == (4, "'=a, b")

    status, executed, table = run_command(3, 4)
    assert (status, executed, table.quotient.tolist()) == (0, [4], [4, 3])

    Path("n.txt").write_text("120")
    status, executed, table = run_command(3)
    assert (executed, table.quotient.tolist()) == ([3], [40])

    write_notebook("divide", "offset = 1", CODE, parameters=PARAMETERS)
    status, executed, table = run_command(3)
    assert (executed, table.quotient.tolist()) == ([3], [60])


def test_record_does_nothing_outside_a_grid(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert record(pd.DataFrame({"a": [1]})) is None
    assert (list(tmp_path.iterdir()), capsys.readouterr().out) == ([], "")


def test_smaller_grid_keeps_earlier_rows_and_names_each_page(write_notebook):
    write_notebook("divide", "offset = 0", CODE, parameters=PARAMETERS)
    Path("n.txt").write_text("12")
    run_command(2, 3)
    _, executed, table = run_command(3)
    assert (executed, table.x.tolist(), table.quotient.tolist()) == ([], [3, 2], [4, 6])
    for x, page in zip(table.x, table.page, strict=True):
        html = Path("runs/divide", page).read_text("utf-8")
        assert f"<title>data=n.txt · x={x} · About divide" in html
    assert not Path("runs/divide/results-1.csv").exists()

    Path("n.txt").write_text("120")
    assert run_command(3)[2].quotient.tolist() == [40]
    assert pd.read_csv("runs/divide/results-1.csv").quotient.tolist() == [4, 6]


@pytest.mark.parametrize("data", ["input/n.txt", "input", ".", "input/*.txt", "['input/n.txt']"])
def test_changed_input_inside_the_output_directory_is_detected(write_notebook, monkeypatch, data):
    executed = []

    def execute_without_kernel(self, job, notebook, concurrency):
        executed.append(job)

    monkeypatch.setattr(_KernelPool, "execute_notebook", execute_without_kernel)
    notebook = write_notebook("a")
    Path("input").mkdir()
    for content, expected_count in [("1", 1), (None, 1), ("22", 2)]:
        if content:
            Path("input/n.txt").write_text(content)
        run_grid([notebook], [("data", data)], Path())
        assert len(executed) == expected_count


def test_concurrent_identical_grids_execute_once_and_lose_no_rows(write_notebook):
    # The first run cannot finish until the second command has found the lock taken.
    wait = "import os, time\nwhile not os.path.exists('waiting'): time.sleep(0.05)"
    notebook = write_notebook("a", "offset = 0", CODE, wait, CODE, parameters=PARAMETERS)
    Path("n.txt").write_text("12")

    def log_message(message):
        if message.startswith("Waiting"):
            Path("waiting").touch()

    with ThreadPoolExecutor(2) as executor:
        arguments = [notebook], [("data", "n.txt")]
        futures = [executor.submit(run_grid, *arguments, log=log_message) for _ in range(2)]
    assert [future.exception() for future in futures] == [None, None]
    assert Path("log").read_text() == "1\n1\n"
    assert pd.read_csv("runs/a/results.csv").quotient.tolist() == [12, 12]


def test_error_while_saving_fails_only_its_own_run(write_notebook, monkeypatch):
    def save_or_fail(result, *arguments, save_result=grid_module._save_result):
        if result.job.parameters["x"] == 1:
            raise OSError("No space left on device")
        save_result(result, *arguments)

    monkeypatch.setattr(grid_module, "_save_result", save_or_fail)
    with pytest.raises(MovierecError, match="1 of 2 runs failed"):
        run_grid([write_notebook("a", parameters="x = 0")], [("x", 1), ("x", 2)])
    assert pd.read_csv("runs/a/results.csv").status.tolist() == ["failed", "done"]


def test_parameter_file_runs_one_job_per_row_and_copies_other_columns(write_notebook):
    notebook = write_notebook("a", "offset = 0", CODE, parameters=PARAMETERS)
    Path("n.txt").write_text("12")
    roster = Path("roster.csv")
    roster.write_text("student,X,status\n007,2,new\nAnn,,\nBob,2,repeat\n")
    settings = [("data", "n.txt"), ("x", "4")]
    table_path = run_grid([notebook], settings, parameter_file=roster)
    assert pd.read_csv(table_path, dtype=str, na_filter=False)[
        ["student", "status_input", "x", "status", "quotient"]
    ].to_numpy().tolist() == [
        ["007", "new", "2", "done", "6"],
        ["Ann", "", "4", "done", "3"],
        ["Bob", "repeat", "2", "done", "6"],
    ]
    assert sorted(Path("log").read_text().split()) == ["2", "4"]

    run_grid([notebook], settings, parameter_file=roster)
    assert not Path("runs/a/results-1.csv").exists()
    run_grid([notebook], settings)
    assert "Ann" in Path("runs/a/results-1.csv").read_text()


def test_integer_parameter_stays_an_integer_beside_empty_cells(write_notebook):
    notebook = write_notebook("a", parameters="answer = None")
    Path("roster.csv").write_text("student,answer\nAnn,10\nBob,\n")
    table_path = run_grid([notebook], [], parameter_file=Path("roster.csv"))
    assert pd.read_csv(table_path, dtype=str, na_filter=False)["answer"].tolist() == ["10", ""]


def test_invalid_value_in_a_parameter_file_names_its_row(write_notebook):
    notebook = write_notebook("a", parameters="seed = 0")
    Path("roster.csv").write_text("student,seed\nAnn,1\nBob,x\n")
    with pytest.raises(InputError, match=r"row 2 of roster\.csv: seed must be a number"):
        run_grid([notebook], [], parameter_file=Path("roster.csv"))


@pytest.mark.parametrize("rules", [None, "!*\n", "*.csv\n!*.html\n!*/"])
def test_personal_run_is_ignored_in_a_directory_with_other_files(write_notebook, run_git, rules):
    notebook = write_notebook("mine", "print(profile)", parameters="profile = None")
    Path("docs/mine").mkdir(parents=True)
    Path("docs/guide.md").write_text("A guide.")
    if rules:
        for directory in ("docs", "docs/mine"):
            Path(directory, ".gitignore").write_text(rules)
    run_grid([notebook], [("profile", "p.csv")], Path("docs"))
    visible = run_git("ls-files", "--others", "--exclude-standard", "docs").split()
    assert set(visible) - {"docs/.gitignore"} == {"docs/guide.md"}


def test_script_without_a_main_guard_runs_once(write_notebook):
    write_notebook("a", parameters="data = 'sample'\nreading = {}")
    Path("r.csv").write_text("userId,movieId,rating\n1,1,4\n")
    script = (
        "print('started')\nfrom movierec.cli import main\nmain(['run', 'books/a', 'data=r.csv'])"
    )
    Path("script.py").write_text(script)
    output = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert output.count("started") == 1
    assert pd.read_csv("runs/a/results.csv").status.tolist() == ["done"]


def test_changed_sibling_of_a_metadata_file_is_detected(write_notebook):
    job = Job(write_notebook("a", parameters="metadata = 'movies_metadata.csv'"))
    Path("movies_metadata.csv").write_text("id")
    before = grid_module._compute_fingerprint(job, "", [])
    Path("credits.csv").write_text("id")
    assert grid_module._compute_fingerprint(job, "", []) != before
