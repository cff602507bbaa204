import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.cli import main


@pytest.fixture(autouse=True)
def ratings_file(tmp_path, monkeypatch):
    """Two clusters of users, each of which watches 8 of its own 15 movies."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", user % 2 * 15 + movie + 1, 5, 10**9 + 10**5 * (user + step))
        for user in range(120)
        for step, movie in enumerate(random.choice(15, 8, replace=False))
    ]
    pd.DataFrame(rows, columns=["user", "movie", "rating", "timestamp"]).to_csv(
        "log.csv", index=False
    )


def test_shelves_equal_the_library_result_in_every_format(tmp_path):
    data = mr.load("log.csv")
    expected = mr.recommenders.favoured_model(data).fit(data).recommend_shelves(shelf_count=2, n=3)
    assert expected["user_id"].nunique() == 120
    for name in ("out.csv", "out.parquet", "out.db"):
        assert main(["shelves", "--data=log.csv", "--shelf-count=2", "-n3", "-o", name]) == 0
        assert sys.platform == "win32" or (tmp_path / name).stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect("out.db")) as database:
        stored = pd.read_sql("SELECT * FROM shelves", database)
    for actual in (pd.read_csv("out.csv"), pd.read_parquet("out.parquet"), stored):
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, check_categorical=False)


def test_shelves_contain_only_candidates(tmp_path, capsys):
    (tmp_path / "available.csv").write_text("movieId\n1\n2\n16\n999\n")
    assert main(["shelves", "--data=log.csv", "--candidates=available.csv"]) == 0
    assert set(pd.read_csv("shelves.csv")["movie_id"]) == {1, 2, 16}
    assert "Not found: '999'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "output", "message"),
    [
        ("shelves", "a.xlsx", ".csv"),
        ("shelves", "log.csv", "file of data"),
        ("partners", "a.xlsx", ".csv"),
        ("partners", "log.csv", "file of data"),
        ("atlas", "a.csv", ".html"),
    ],
)
def test_invalid_output_path_is_rejected(command, output, message, capsys):
    assert main([command, "--data=log.csv", "-o", output]) == 1
    assert message in capsys.readouterr().err


def test_atlas_is_written_without_user_ids(tmp_path):
    assert main(["atlas", "--data=log.csv"]) == 0
    page = (tmp_path / "atlas.html").read_text("utf-8")
    assert "<script" in page
    assert "u117" not in page


def test_partners_are_written_to_sqlite():
    assert main(["partners", "--data=log.csv", "-o", "out.db", "-n", "2"]) == 0
    with closing(sqlite3.connect("out.db")) as database:
        actual = pd.read_sql("SELECT * FROM partners", database)
    assert len(actual) == len(mr.partners("log.csv", 2).to_frame()) > 0


def test_partners_flags_reach_the_library():
    assert main(["partners", "--data=log.csv", "--no-time-adjusted", "--include-uncertain"]) == 0
    expected = mr.partners("log.csv", time_adjusted=False, include_uncertain=True).to_frame()
    actual = pd.read_csv("partners.csv")
    assert list(actual) == list(expected)
    assert actual["shrunk_lift"].tolist() == pytest.approx(expected["shrunk_lift"].tolist())
    assert len(actual)
