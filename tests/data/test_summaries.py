import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.data import summaries


@pytest.fixture
def small(tmp_path):
    (tmp_path / "movies.csv").write_text(
        "movieId,title,genres\n"
        "1,Old (1950),Drama\n2,New (2000),Drama|Comedy\n3,Next (2001),Comedy\n4,Unseen (2000),War\n"
    )
    rows = [
        (1, 1, 3, "2000-06-01"),
        (1, 2, 4, "2000-12-31"),
        (2, 2, 3, "2001-01-01"),
        (2, 3, 5, "2000-11-01"),
        (3, 2, 1, "2012-01-01"),
    ]
    lines = (f"{u},{m},{r},{int(pd.Timestamp(day).timestamp())}\n" for u, m, r, day in rows)
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(lines))
    return mr.load(tmp_path)


def test_rating_counts(small):
    table = summaries.rating_counts(small)
    assert table.to_numpy().tolist() == [[1, 1, 0.2], [3, 2, 0.4], [4, 1, 0.2], [5, 1, 0.2]]
    banded = summaries.rating_counts(small, max_values=2)
    assert banded.to_numpy().tolist() == [[2, 1, 0.2], [4, 4, 0.8]]


def test_genres_count_rated_movies_only(small):
    assert summaries.genre_counts(small).to_numpy().tolist() == [["Comedy", 2, 4], ["Drama", 2, 4]]


def test_ages_exclude_old_movies_and_clip_previews_to_zero(small):
    assert summaries.ratings_by_age(small).to_numpy().tolist() == [
        ["0", 2, 0.5, 4.5],
        ["1", 1, 0.25, 3],
        ["10+", 1, 0.25, 1],
    ]


def test_ratings_alone_have_no_ages_or_genres(small):
    bare = mr.load(small.ratings.drop(columns="timestamp"))
    assert summaries.ratings_by_age(bare).empty
    assert summaries.genre_counts(bare).empty


def test_similarity_is_the_cosine(small):
    movies = summaries.similarity(small, "movies")
    assert movies.loc["Old (1950)", "New (2000)"] == pytest.approx(4 / np.sqrt(26))
    assert movies.loc["Old (1950)", "Next (2001)"] == 0
    users = summaries.similarity(small, "users")
    assert users.loc["user 1", "user 2"] == pytest.approx(12 / 5 / np.sqrt(34))
    [(first, second, cosine)] = summaries.closest_pairs(users, 1).to_numpy()
    assert {first, second} == {"user 1", "user 3"}
    assert cosine == pytest.approx(0.8)


def test_similarity_takes_the_most_rated(small):
    assert summaries.similarity(small, "movies", 1).index.tolist() == ["New (2000)"]


def test_text_ids_without_years_have_no_ages():
    data = mr.load(pd.DataFrame({"user": 1, "title": ["Heat", "Toy Story"], "rating": 4}))
    assert summaries.ratings_by_age(data).empty
