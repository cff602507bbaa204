import numpy as np
import pandas as pd
import pytest

import movierec as mr

TITLES = ["<b>x</b>", "$5 for $10", "=1+1", '"><i>y</i>', "Alien", "Aliens", "Amélie", "Unseen"]
LONG_TITLE = (
    "A Lengthy Account of the Seven Voyages, or: How We Came to Lose the Map and Find the Way"
)


@pytest.fixture(scope="session")
def two_cluster_directory(tmp_path_factory):
    """Two clusters of 60 users. One mostly likes movies 1 to 4, and the other 5 to 7."""
    directory = tmp_path_factory.mktemp("clusters")
    rng = np.random.default_rng(0)
    rows = [
        (user, movie, rng.choice([3, 4, 5], p=[0.15, 0.35, 0.5]))
        for user in range(1, 121)
        for movie in [*([1, 2, 3, 4] if user <= 60 else [5, 6, 7]), *range(9, 29)]
        if rng.random() < (0.95 if movie < 9 else 0.3)
    ]
    ratings = pd.DataFrame(rows, columns=["userId", "movieId", "rating"])
    ratings.to_csv(directory / "ratings.csv", index=False)
    titles = [
        f"{title} (2000)"
        for title in [*TITLES, LONG_TITLE, *(f"Filler {n}" for n in range(10, 29))]
    ]
    movies = pd.DataFrame({"movieId": range(1, 29), "title": titles, "genres": "Drama"})
    movies.to_csv(directory / "movies.csv", index=False)
    return directory


@pytest.fixture(scope="session")
def two_cluster_dataset(two_cluster_directory):
    return mr.load(two_cluster_directory)
