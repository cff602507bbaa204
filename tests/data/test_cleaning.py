import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr

rows = st.tuples(
    st.integers(0, 2),
    st.integers(0, 2),
    st.sampled_from([None, 1.0, 5.0]),
    st.sampled_from([None, 100, 200]),
)
labels = st.sampled_from([[1, 2, 3], [-5, 2**40, 7], [0, 2**31 - 1, 9], ["b", "007", "a"]])


@given(st.lists(rows, max_size=25), labels)
def test_cleaning_equals_a_loop(rows, labels):
    rows = [(labels[user], labels[movie], rating, time) for user, movie, rating, time in rows]
    rated = [row for row in rows if row[2] is not None]
    latest = {row[:2]: row[2] for row in sorted(rated, key=lambda row: (row[3] or 0, row[2]))}

    data = mr.load(pd.DataFrame(rows, columns=["user", "movie", "rating", "time"]), scale=5)

    actual = data.ratings[["user_id", "movie_id", "rating"]].itertuples(index=False, name=None)
    assert list(actual) == sorted((*pair, rating) for pair, rating in latest.items())
    assert data.cleaning.to_frame()["rows"].tolist() == [
        len(rows),
        len(rows) - len(rated),
        len(rated) - len(set(rated)),
        len(set(rated)) - len(latest),
        len(latest),
    ]
