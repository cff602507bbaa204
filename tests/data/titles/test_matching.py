import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.title_matching import compute_rates, match_source
from movierec.core.errors import InputError
from movierec.data.readers.movielens import build_movie_table
from movierec.data.titles.catalogue import Catalogue

TITLES = [
    "Matrix, The (1999)",
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "Batman & Robin (1997)",
    "Godfather: Part II, The (1974)",
    "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "Ghostbusters (a.k.a. Ghost Busters) (1984)",
    "Ghostbusters (2016)",
    "Kill Bill: Vol. 2 (2004)",
    "Ice Age 2: The Meltdown (2006)",
    "Psycho (1998)",
    "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)",
    "Twelve Monkeys (1995)",
    "Trust (2010)",
    "Nymphomaniac: Volume II (2013)",
    "Girl with the Dragon Tattoo, The (2011)",
    "Alien³ (1992)",
    "Double, The (2011)",
    "$ (1971)",
    "Colour of Magic, The (2008)",
    "Thor (2011)",
    "Dark Horse (2014)",
    "Low Life, The (1995)",
    "Home (2009)",
    "Home Alone (1990)",
    "Coming Home (1978)",
]
CATALOGUE = Catalogue(
    build_movie_table(pd.DataFrame({"movie_id": range(len(TITLES)), "title": TITLES}), "test")
)


@pytest.mark.parametrize(
    ("title", "year", "movie"),
    [
        ("the matrix", 2000, 0),
        ("Matrix, The (1999)", None, 0),
        ("Amélie", "2001-04-25", 1),
        ("Le Fabuleux Destin d’Amélie Poulain", 2001.0, 1),
        ("Batman and Robin", None, 2),
        ("The Godfather 2", 1974, 3),
        ("The Empire Strikes Back", None, 4),
        ("Ghostbusters", 1984, 5),
        ("Kill Bill Volume Two", 2004, 7),
        ("Ice Age: The Meltdown", 2006, 8),
        ("Dr Strangelove", None, 10),
        ("12 Monkeys", 1996, 11),
        ("Alien 3", None, 15),
        ("$", 1971, 17),
        ("The Color of Magic", 2008, 18),
        ("黑客帝国/The Matrix", 1999, 0),
        ("黑客帝国 The Matrix", 1999, 0),
        ("Матрица (The Matrix)", 1999, 0),
        ("La Matrice / The Matrix", 1999, 0),
    ],
)
def test_title_variants_match_one_movie(title, year, movie):
    assert CATALOGUE.match([title], [year])["movie_id"].tolist() == [movie]


@pytest.mark.parametrize(
    ("title", "year"),
    [
        ("Psycho", 1960),
        ("The Girl with the Dragon Tattoo", 2009),
        ("Kill Bill: Vol. 1", 2003),
        ("Kill Bill: Vol. 1", 2004),
        ("Nymphomaniac: Vol. I", 2013),
        ("Nymphomaniac", 2013),
        ("The Godfather", None),
        ("The Godfather", 1974),
        ("Ice Age", None),
        ("The Matrix Reloaded", 1999),
        ("Rust", 2010),
        ("The Devil's Double", 2011),
        (None, 1999),
        ("Thor: Tales of Asgard", 2011),
        ("Dark House", 2014),
        ("Low Life", 1994),
        ("Home", 2008),
        ("The Home", 2009),
        ("Paper Foxes (Thor)", None),
        ("Paper Foxes (Thor)", 2012),
        ("Paper Foxes, or Thor", None),
        ("Loki/Thor", 2010),
    ],
)
def test_remakes_sequels_and_similar_titles_do_not_match(title, year):
    assert CATALOGUE.match([title], [year])["status"].tolist() == ["not found"]


def test_title_without_year_is_ambiguous_with_remake():
    matches = CATALOGUE.match(pd.Series(["Ghostbusters"], index=[7]))
    assert matches.loc[7, ["status", "candidates"]].tolist() == ["ambiguous", [5, 6]]
    assert matches["movie_id"].isna().all()


def test_years_must_pair_with_titles():
    with pytest.raises(InputError, match="1 titles but 2 years"):
        CATALOGUE.match(["Psycho"], [1960, 1998])


@given(st.text(alphabet="aI2 :-(),'½.é", max_size=12), st.sampled_from([None, 1999, 2004]))
def test_any_text_gets_a_status(title, year):
    assert CATALOGUE.match([title], [year])["status"].tolist() == ["not found"]


def test_tmdb_titles_agree_with_links(shared_data):
    movies = match_source(
        shared_data / "metadata/tmdb_5000_movies.csv", shared_data / "ml-latest-small"
    )
    result = compute_rates(movies[movies["id"] % 2 == 1])
    assert result["found"] >= 0.985
    assert result["wrong"] <= 0.01
