import numpy as np
import pandas as pd
import pytest

from movierec.core.errors import InputError
from movierec.data.titles.normalization import split_titles


@pytest.mark.parametrize(
    ("query", "movie"),
    [
        ("toy story", 1),
        ("Toy Story 2", 3114),
        ("Alien", 1214),
        ("matrix, the", 2571),
        ("Matrix", 2571),
        ("Sabrina (1954)", 915),
        ("Sabrina 1995", 7),
        ("amelie", 4973),
        ("Se7en", 47),
        ("300", 51662),
        (300, 300),
        (np.int64(1), 1),
    ],
)
def test_find(sample, query, movie):
    assert sample.find(query) == movie


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("Sabrina", r"Sabrina \(1995\).*Sabrina \(1954\)"),
        ("Toy Stroy", r"Did you mean 'Toy Story \(1995\)"),
        ("Toy Story (2010)", "Did you mean"),
        ("Star Wars", "Episode IV"),
        (999_999, "No movie has the id"),
        (" ", "characters"),
        (True, "one id or one title"),
        (["Alien"], "one id or one title"),
    ],
)
def test_find_rejects_unknown_and_ambiguous_queries(sample, query, message):
    with pytest.raises(InputError, match=message):
        sample.find(query)


def test_unique_display_titles_round_trip(sample):
    labels = pd.Series(sample.titles(sample.movies["movie_id"]), sample.movies["movie_id"])
    labels = labels.drop_duplicates(keep=False)
    assert [sample.find(title) for title in labels] == labels.index.tolist()


@pytest.mark.parametrize(
    ("raw", "title", "year"),
    [
        ("Matrix,\xa0The (1999) ", "The Matrix", 1999),
        ("Kid, The (Enfant, L') (2005)", "The Kid (L'Enfant)", 2005),
        ("Good, the Bad and the Ugly, The (1966)", "The Good, the Bad and the Ugly", 1966),
        ("Die, Monster, Die! (1965)", "Die, Monster, Die!", 1965),
        ("Some Series (2007–2013)", "Some Series", 2007),
        ("Blade Runner 2049", "Blade Runner 2049", 0),
        ("Ame\u0301lie\x1b(2001)", "Amélie", 2001),
    ],
)
def test_split_titles(raw, title, year):
    assert split_titles(pd.Series([raw])).fillna({"year": 0}).iloc[0].tolist() == [title, year]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Star Wars", ["Episode IV", "Episode V -", "Episode VI -"]),
        ("e.t.", ["E.T. the Extra-Terrestrial"]),
        ("harry poter", ["Sorcerer's Stone", "Prisoner of Azkaban"]),
        ("shawshenk", ["The Shawshank Redemption"]),
        ("godfater 2", ["The Godfather: Part II"]),
        ("Toy Story (2010)", ["Toy Story 3", "Toy Story (1995)"]),
        ("Lord of the Rings", ["Fellowship", "Two Towers", "Return of the King", "(1978)"]),
    ],
)
def test_search_and_error_rank_by_popularity(sample, query, first):
    suggestions = sample.titles(sample.catalogue.search(query, len(first)))
    assert all(part in title for part, title in zip(first, suggestions, strict=True))
    with pytest.raises(InputError) as caught:
        sample.find(query)
    offsets = [str(caught.value).index(repr(title)) for title in suggestions]
    assert offsets == sorted(offsets)


@pytest.mark.parametrize("query", ["Lord of the Rings", "The Hobbit", "Mask"])
def test_popular_similar_title_causes_ambiguity(sample, query):
    assert sample.catalogue.match([query])["status"].tolist() == ["ambiguous"]


def test_year_or_popularity_resolves_ambiguity(sample):
    query = ["Lord of the Rings 1978", "Alien", "The Terminator", "Blade", "Heat (1995)", 1]
    assert sample.catalogue.taken_for(query) == (
        "Took 'Lord of the Rings 1978' for The Lord of the Rings (1978); 'Alien' for Alien (1979); "
        "'The Terminator' for The Terminator (1984); 'Blade' for Blade (1998)."
    )


@pytest.mark.parametrize("title", ["barbie", "la la land", "Oppenheimer", "Knives Out"])
def test_absent_title_is_reported_without_a_match(sample, title):
    assert sample.catalogue.search(title) == []
    with pytest.raises(InputError, match=r"in this catalogue, which ends in 2016\.$"):
        sample.find(title)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("shindler", "Schindler's List (1993)"),
        ("casablank", "Casablanca (1942)"),
        ("teh matrix", "The Matrix (1999)"),
        ("jurrasic park", "Jurassic Park (1993)"),
        ("Nope", "Rope (1948)"),
    ],
)
def test_misspelling_matches_only_in_fuzzy_search(sample, query, expected):
    assert expected in sample.titles(sample.catalogue.search(query, 5))
    assert sample.catalogue.search(query, fuzzy=False) == []
