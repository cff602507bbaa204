import numpy as np
import pandas as pd

from movierec.data.baskets.sessions import sort_events


def test_events_are_sorted_stably_by_user_and_time():
    rng = np.random.default_rng(0)
    users, times = rng.integers(700, size=9_000), rng.integers(-5, 5, size=9_000)
    rows, offsets = sort_events(pd.Series(users), times)
    assert rows.tolist() == sorted(range(9_000), key=lambda r: (users[r], times[r]))
    assert users[rows[offsets[:-1]]].tolist() == sorted(set(users))
