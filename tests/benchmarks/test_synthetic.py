import pandas as pd
import pytest

from benchmarks import synthetic


@pytest.fixture
def from_sample(monkeypatch):
    monkeypatch.delenv("MOVIEREC_TEST_DATA", raising=False)


@pytest.mark.usefixtures("from_sample")
def test_the_files_are_seeded_sorted_and_laid_out_as_in_movielens(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "USERS_PER_BLOCK", 120)
    for name in "ab":
        synthetic.write_dataset(tmp_path / name, users=300)
    assert (tmp_path / "a/ratings.csv").read_bytes() == (tmp_path / "b/ratings.csv").read_bytes()

    ratings = pd.read_csv(tmp_path / "a/ratings.csv", dtype={"rating": str})
    keys = pd.MultiIndex.from_frame(ratings[["userId", "movieId"]])
    assert list(ratings) == ["userId", "movieId", "rating", "timestamp"]
    assert keys.is_monotonic_increasing
    assert keys.is_unique
    assert set(ratings["userId"]) == set(range(1, 301))
    assert set(ratings["rating"]) == {f"{halves / 2:.1f}" for halves in range(1, 11)}
    assert ratings["movieId"].isin(pd.read_csv(tmp_path / "a/movies.csv")["movieId"]).all()


def test_a_directory_with_files_is_not_modified(tmp_path):
    (tmp_path / "ratings.csv").write_text("real")
    with pytest.raises(SystemExit, match="not empty"):
        synthetic.write_dataset(tmp_path, users=1)
    assert (tmp_path / "ratings.csv").read_text() == "real"


@pytest.mark.usefixtures("from_sample")
def test_the_larger_variant_has_the_catalogue_size_of_ml_32m(tmp_path):
    synthetic.write_dataset(tmp_path / "large", users=50, like_32m=True)
    assert pd.read_csv(tmp_path / "large/movies.csv")["movieId"].nunique() == 87_585


@pytest.mark.usefixtures("shared_data")
def test_users_rate_and_like_as_much_as_in_ml_20m():
    ratings = pd.concat(synthetic.iter_rating_blocks(synthetic.read_source(), 10_000))
    assert len(ratings) / 10_000 == pytest.approx(144.4, rel=0.05)
    assert (ratings["rating"] >= 4).sum() / 10_000 == pytest.approx(72, rel=0.05)
