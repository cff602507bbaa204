import sys
from pathlib import Path

import pytest

import movierec as mr
from benchmarks.bench import Bench
from benchmarks.datasets import Datasets
from benchmarks.layouts import Layouts
from benchmarks.measure import LINUX
from benchmarks.suites import features
from benchmarks.whole_process import measure_process

RATINGS = "userId,movieId,rating,timestamp\n" + "".join(
    f"{user},{movie},{3 + (user + movie) % 3},{10**9 + 3600 * user * movie}\n"
    for user in range(1, 150)
    for movie in range(10, 19 + user % 5)
)


@pytest.fixture
def layouts(tmp_path):
    (tmp_path / "ratings.csv").write_text(RATINGS)
    return Layouts(tmp_path, tmp_path / "files")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lines_path", {}),
        ("long_path", {"basket": ["shop", "card"], "item": "sku"}),
        ("one_hot_path", {}),
        ("arff_path", {}),
        ("spmf_path", {}),
    ],
)
def test_each_layout_holds_the_same_likes(layouts, name, options):
    likes = mr.Baskets.from_ratings(layouts.data)
    read = mr.read_baskets(getattr(layouts, name), **options)
    assert read.sizes.tolist() == likes.sizes.tolist()
    assert sorted(read.item_counts) == sorted(likes.item_counts)


def test_every_job_names_files_that_exist_and_is_valid_python(layouts):
    for feature in features.FEATURES.values():
        jobs = [job.format(layouts) for job in feature]
        compile(jobs[0], "job", "exec")
        named = [Path(word) for word in " ".join(jobs).split("'") if str(layouts.data) in word]
        assert named
        assert all(path.exists() for path in named)


def test_only_the_chosen_cases_run_and_a_failure_is_an_error(tmp_path, layouts, monkeypatch):
    monkeypatch.setattr(features, "prepare_inputs", lambda *_: layouts)
    monkeypatch.setitem(features.FEATURES, "broken", features.Feature("1 / 0"))
    only = "in lines, command, small|broken, python, large"
    bench = Bench(Datasets(tmp_path), set(), 60, 0, only=only)
    lines, broken = features.run(bench).splitlines()[2:]
    assert [cell != " – " for cell in lines.split("|")[2:-1]] == [0, 0, 1, 0, 0, 0]
    assert broken.split("|")[3] == " failed "
    assert [result["status"] for result in bench.results] == ["finished", "failed"]
    assert "ZeroDivisionError" in bench.errors[0]


@pytest.mark.skipif(not LINUX, reason="memory is measured on Linux only")
def test_peak_memory_includes_children_and_excludes_the_caller():
    child = [sys.executable, "-c", "b'1' * 200_000_000"]
    run = measure_process(["-c", f"import subprocess; subprocess.run({child})"])
    assert run.memory == pytest.approx(210e6, rel=0.1)
    assert measure_process(["-c", ""]).memory < 30e6


def test_a_slow_process_is_stopped():
    run = measure_process(["-c", "import time; time.sleep(600)"], timeout=0.1)
    assert (run.status, run.seconds) == ("stopped", 0.1)
