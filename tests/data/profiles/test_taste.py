import pandas as pd
import pytest

import movierec as mr
from movierec.data.profiles import taste
from movierec.data.profiles.watchlist import letterboxd_table, site_links
from movierec.plots import taste as taste_plots

HOSTILE = '<b>"x"</b> $5 for $10'


@pytest.fixture(scope="module")
def data():
    movies = pd.DataFrame(
        {"movie_id": [1, 2], "title": [f"{HOSTILE} (1979)", "B (1995)"], "genres": ["X|Y", "Y"]}
    )
    ratings = pd.DataFrame({"user": [1, 2, 3, 1, 2], "movie": [1, 1, 1, 2, 2]})
    return mr.load(ratings.assign(rating=[5, 4, 4, 4, 1]), movies=movies)


def test_shares_and_disagreements(data):
    profile = mr.read_profile({"B": 5, HOSTILE: 1}, data)
    genres, decades = taste.shares(profile, data), taste.shares(profile, data, "decade")
    assert genres.to_numpy().tolist() == [["Y", 1, 1], ["X", 0, 0.75]]
    assert decades.to_numpy().tolist() == [["1970s", 0, 0.75], ["1990s", 1, 0.25]]
    differences = taste.disagreements(profile, data, min_ratings=2)
    assert differences["gap"].tolist() == pytest.approx([1 - 13 / 3, 2.5])
    bars = taste_plots.likes(genres, decades).axes[0].patches
    assert [bar.get_width() for bar in bars] == [1, 0, 1, 0.75]
    assert r"\$5" in taste_plots.disagreements(differences).axes[0].get_yticklabels()[1].get_text()


def test_example_viewer_exists_on_any_data(data):
    assert taste.example_profile(data)["movie_id"].tolist() == [1]


def test_links_and_the_letterboxd_table(sample, data):
    assert letterboxd_table([2571], sample).to_dict("records") == [
        {"Title": "The Matrix", "Year": 1999, "imdbID": "tt0133093", "tmdbID": 603}
    ]
    assert site_links([2571], sample).iloc[0].tolist() == [
        "https://www.imdb.com/title/tt0133093/",
        "https://www.themoviedb.org/movie/603",
    ]
    assert '"' not in letterboxd_table([1], data)["Title"][0]


def test_titles_stay_text_in_the_list(data):
    rows = pd.DataFrame({"title": [HOSTILE], "because": [HOSTILE]})
    page = taste_plots.LinkedList(rows, site_links([1], data))._repr_html_()
    assert page.count("&lt;b&gt;") == 2
    assert "<a" not in page
