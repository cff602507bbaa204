import pandas as pd
import pytest

import movierec as mr

TITLES = {
    "a&b=1": "</script><img src=x onerror=alert(1)> (2000)",
    "m 2": "=1+1 (2000)",
    "#3": "Amélie (2001)",
    "m4": "E.T. the Extra-Terrestrial (1982)",
    "m5": "千と千尋の神隠し (2001)",
    "m6": "A Lengthy Account of the Voyages, Part II, or: How We Came to Lose the Map (1999)",
    "lone": "Loner (2003)",
    "rare": "Secret Pleasure (2004)",
    "none": "Unseen (2005)",
}


@pytest.fixture(scope="session")
def small_directory(tmp_path_factory):
    """30 people like the first three movies, 40 the next three, 6 "lone" and 4 "rare"."""
    ids = list(TITLES)
    groups = [(30, ids[:3]), (40, ids[3:6]), (6, ["lone"]), (4, ["rare"])]
    rows = [
        (f"person-{size}-{number}", movie, stars)
        for size, movies in groups
        for number in range(size)
        for movie, stars in ({"m4": 1} | dict.fromkeys(movies, 5)).items()
    ]
    directory = tmp_path_factory.mktemp("clusters")
    pd.DataFrame(rows, columns=["userId", "movieId", "rating"]).to_csv(
        directory / "ratings.csv", index=False
    )
    pd.DataFrame(TITLES.items(), columns=["movieId", "title"]).to_csv(
        directory / "movies.csv", index=False
    )
    return directory


@pytest.fixture(scope="session")
def small_partners(small_directory):
    return mr.partners(small_directory)
