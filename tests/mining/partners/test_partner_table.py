import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import movierec as mr


@pytest.fixture(scope="module")
def two_cluster_partners():
    """30 users like movies 1 to 3, 40 like 4 to 6, 6 like only movie 7 and 4 only movie 8."""
    clusters = [(30, [1, 2, 3]), (40, [4, 5, 6]), (6, [7]), (4, [8])]
    rows = [
        (100 * size + user, movie, 5)
        for size, movies in clusters
        for user in range(size)
        for movie in movies
    ]
    return mr.partners(pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"]))


def run_query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def test_rows_equal_also_liked_and_match_the_ratings(sample):
    table = mr.partners(sample, n=5).to_frame()
    baskets = mr.Baskets.from_ratings(sample)
    fans = sample.ratings.query("rating >= 4").groupby("movie_id")["user_id"].agg(set)
    for movie in table["movie_id"].unique()[::40]:
        rows = table[table["movie_id"] == movie]
        expected = mr.also_liked(baskets, movie, n=5).table()["also liked"]
        assert rows["partner_title"].tolist() == expected.tolist()
        assert rows["rank"].tolist() == list(range(1, len(rows) + 1))
        for row in rows.to_dict("records"):
            left, right = fans[movie], fans[row["partner_id"]]
            counts = [len(left & right), len(left), len(right)]
            assert [row["count"], row["movie_count"], row["partner_count"]] == counts
            assert row["lift"] == pytest.approx(counts[0] * len(baskets) / counts[1] / counts[2])


def test_description_counts_movies_without_partners(two_cluster_partners):
    assert "12 partners for 6 of 8 movies. 2 had too little evidence: 1 with fewer than 5" in repr(
        two_cluster_partners
    )
    assert not two_cluster_partners.time_adjusted


@pytest.mark.parametrize("suffix", ["csv", "parquet", "sqlite"])
def test_saved_table_equals_the_frame(two_cluster_partners, tmp_path, suffix):
    path, expected = tmp_path / f"out.{suffix}", two_cluster_partners.to_frame()
    for _ in range(2):
        two_cluster_partners.save(path)
    if suffix == "sqlite":
        actual = pd.DataFrame(run_query(path, "SELECT * FROM partners"), columns=expected.columns)
    else:
        actual = getattr(pd, f"read_{suffix}")(path).astype({"title": str, "partner_title": str})
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_saving_preserves_other_database_content(two_cluster_partners, tmp_path):
    shop, firm, notes = (tmp_path / f"{name}.db" for name in ("shop", "firm", "notes"))
    run_query(shop, "CREATE TABLE orders AS SELECT 7 AS number")
    two_cluster_partners.save(shop)
    assert run_query(shop, "SELECT number, count(*) FROM orders, partners") == [(7, 12)]
    run_query(firm, "CREATE TABLE partners AS SELECT 'Ann' AS name")
    notes.write_text("not a database")
    for path in firm, notes:
        before = path.read_bytes()
        with pytest.raises(mr.InputError, match=path.name):
            two_cluster_partners.save(path)
        assert path.read_bytes() == before


def test_data_without_evidence_gives_an_empty_table(tmp_path):
    empty = mr.partners(pd.DataFrame({"user_id": [1, 2], "movie_id": [1, 1], "rating": 5}))
    for suffix in "csv", "parquet", "db":
        empty.save(tmp_path / f"out.{suffix}")
    assert pd.read_csv(tmp_path / "out.csv").empty


def test_uncertain_partners_are_marked_and_follow_the_significant_ones(sample):
    result = mr.partners(sample, n=5, include_uncertain=True)
    table = result.to_frame()
    assert result.time_adjusted
    assert table["significant"].equals(table["p_corrected"] <= 0.05)
    assert table["count"].min() >= 5
    assert table["movie_id"].nunique() > 3 * table.query("significant")["movie_id"].nunique()
    assert (table["title"] == "Groundhog Day (1993)").sum() == 5
    significant = table.query("significant").drop(columns="significant").reset_index(drop=True)
    pd.testing.assert_frame_equal(significant, result.to_frame(include_uncertain=False))
    steps = table.groupby(["movie_id", "significant"])["shrunk_lift"].diff()
    assert steps.max() <= 0
