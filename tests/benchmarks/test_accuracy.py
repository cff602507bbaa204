import pytest

import movierec as mr
from benchmarks import accuracy


def test_ease_reproduces_the_published_figure(shared_data):
    ndcg = accuracy.measure_published_ease(mr.load(shared_data / "ml-1m"), seed=0, tune=0)
    assert ndcg == pytest.approx(0.336, abs=0.015)


def test_svd_reproduces_the_published_figure(shared_data):
    pytest.importorskip("surprise")
    rmse = accuracy.measure_published_svd(mr.load(shared_data / "ml-100k"))
    assert rmse == pytest.approx(0.934, abs=0.005)


def test_comparison_resumes_and_fails_on_a_missed_target(sample, tmp_path, capsys, monkeypatch):
    path = tmp_path / "ratings.csv"
    sample.ratings.query("movie_id < 100").iloc[:, :3].to_csv(path, index=False)
    monkeypatch.chdir(tmp_path)
    arguments = ["--only", "comparison", "--data", path.name, "--models", "Popularity"]
    arguments += ["--resume", "cache"]
    assert accuracy.main(arguments) == 0
    first = capsys.readouterr()
    expected = mr.compare(path, [mr.recommenders.Popularity()])["ndcg"].item()
    assert f"| Popularity | {expected:.3f}" in first.out
    accuracy.main(arguments)
    assert capsys.readouterr() == (first.out, "")
    monkeypatch.setitem(accuracy.RANDOM_TARGETS, (path.name, "Popularity"), 1.0)
    assert accuracy.main(arguments) == 1
