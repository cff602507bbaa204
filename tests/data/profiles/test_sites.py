"""Each site's layout, on an invented viewer who gave Fargo 1 star and Casino 5."""

import json
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import movierec as mr
from movierec.data.profiles.reading import describe, guesses

ALIEN, FARGO, JAWS, CASINO, WHIPLASH = 1214, 608, 1387, 16, 112552
TMDB = "TMDb ID,IMDb ID,Type,Name,Release Date,Season Number,Episode Number,Rating,Your Rating,Date Rated\n"  # noqa: E501
TRAKT = "rated_at,type,title,year,trakt_rating,trakt_id,imdb_id,tmdb_id,url,released,rating\n"
VIEWING = (
    "Profile Name,Start Time,Duration,Attributes,Title,Supplemental Video Type,Device Type\n"
    "Ann,2025-01-05 20:00:00,00:03:00,,Casino,,TV\n"
    "Ann,2025-01-06 20:00:00,00:04:00,,Casino,,TV\n"
    "Ann,2025-01-07 20:00:00,00:00:12,Autoplayed,Jaws,HOOK,TV\n"
    "Ann,2025-01-07 20:01:00,00:00:40,,Alien,,TV\n"
    "Ann,2025-01-08 20:00:00,00:50:00,,Fargo: Staffel 2: Eine Folge (Folge 3),,TV\n"
    "Ann,2025-01-09 20:00:00,02:00:00,,Star Wars: Episode IV: A New Hope,,TV\n"
    "Bob,2025-01-10 16:00:00,01:20:00,,Toy Story,,Tablet\n"
)
THUMBS = (
    "Profile Name,Title Name,Rating Type,Star Value,Thumbs Value,Event Utc Ts\n"
    "Ann,Jaws,thumb,,0,2025-02-09 10:00:00\n"
    "Ann,Jaws,thumb,,2,2025-02-01 10:00:00\n"
    "Ann,Fargo,thumb,,1,2025-02-02 10:00:00\n"
    "Ann,Casino,thumb,,3,2025-02-03 10:00:00\n"
)


def make_trakt_item(kind, title, rating, **ids):
    work = {"title": title, "year": None, "ids": {"trakt": 1, "imdb": None, **ids}}
    return {"rated_at": "2025-02-01T10:00:00.000Z", "rating": rating, "type": kind, kind: work}


TRAKT_JSON = [
    make_trakt_item("movie", "Fargo", 2, tmdb=275),
    make_trakt_item("movie", "Casino", 10, tmdb=524),
    make_trakt_item("show", "Some Series", 9, tmdb=603),
]
EXPORTS = {
    "a TMDB export": TMDB + "275,tt0116282,movie,Fargo,1996-03-08T00:00:00Z,,,7.9,2.0,2025-02-01\n"
    "524,,movie,Casino,1995-11-22T00:00:00Z,,,8.0,10.0,2025-02-02\n"
    "603,,tv,Some Series,2011-01-01T00:00:00Z,,,8.3,9.0,2025-02-03\n"
    "578,tt0073195,movie,Jaws,1975-06-20T00:00:00Z,,,7.7,,\n",
    "a Trakt export": TRAKT + "2025-02-01T10:00:00Z,movie,Fargo,1996,8.1,1,tt0116282,275,u,,2\n"
    "2025-02-02T10:00:00Z,movie,Casino,1995,8.2,2,,524,u,,10\n"
    "2025-02-03T10:00:00Z,episode,Some Series,2011,7.0,3,tt0133093,603,u,,9\n",
    "a Trakt export (": json.dumps(TRAKT_JSON, indent=1),
    "an IMDb export": "Const,Your Rating,Title,Title Type,IMDb Rating,Year\n"
    "tt0116282,2,Fargo: Blutiger Schnee,Spielfilm,8.1,1996\n"
    "tt0112641,10,Casino,Film à épisodes,8.2,1995\n"
    "tt9000003,9,Jaws,Fernsehserie,8.9,1975\n",
    "a table of your own": "Title,Type,Rating,My Rating,TMDB\nFargo,movie,4,1,275\n"
    "Casino,TV movie,4,5,524\nSome Series,tv show,4,4,603\n",
}


@pytest.fixture
def read_content(tmp_path, sample):
    def read_content(content, **options):
        (tmp_path / "mine").write_text(content, "utf-8")
        return mr.read_profile(str(tmp_path / "mine"), sample, **options)

    return read_content


def get_stars(profile):
    matched = profile.dropna(subset="movie_id")
    return dict(zip(matched["movie_id"], matched["rating"].fillna(0), strict=True))


@pytest.mark.parametrize("site", EXPORTS)
def test_personal_movie_ratings_are_read(read_content, site):
    profile = read_content(EXPORTS[site])
    assert get_stars(profile) == {FARGO: 1, CASINO: 5}
    assert set(profile["status"][2:]) == {"set aside"}
    assert describe(profile).startswith(f"Read {site}")


@settings(max_examples=4, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 400), st.integers(1, 10), min_size=1, max_size=6))
def test_ratings_round_trip_through_every_layout(sample, tmp_path_factory, tens):
    movies = sample.movies.merge(sample.links.dropna()).loc[list(tens)]
    ten, imdb = list(tens.values()), "tt" + movies["imdb_id"].astype("string").str.zfill(7)
    name, tmdb, day = movies["title"], movies["tmdb_id"], "2025-02-01"
    file = tmp_path_factory.mktemp("sites") / "export"
    tables = [
        {"Const": imdb, "Your Rating": ten},
        {"TMDb ID": tmdb, "Type": "movie", "Name": name, "Rating": 7.5, "Your Rating": ten},
        {"rated_at": day, "type": "movie", "trakt_id": 1, "tmdb_id": tmdb, "rating": ten},
    ]
    items = [make_trakt_item("movie", "?", n, imdb=i) for n, i in zip(ten, imdb, strict=True)]
    text_list = "\n".join(f"{i} {n}/10" for n, i in zip(ten, imdb, strict=True))
    for text in [
        *(pd.DataFrame(t).to_csv(index=False) for t in tables),
        json.dumps(items),
        text_list,
    ]:
        file.write_text(text, "utf-8")
        expected = dict(zip(movies["movie_id"], [n / 2 for n in ten], strict=True))
        assert get_stars(mr.read_profile(file, sample)) == expected


def test_different_years_do_not_match_one_movie(read_content):
    head = "Date,Name,Year,Letterboxd URI,Rating\n"
    profile = read_content(head + "2025-01-01,Whiplash,2014,a,5\n2025-01-09,Whiplash,2013,b,2\n")
    assert get_stars(profile) == {WHIPLASH: 5}
    assert profile["status"].tolist() == ["matched", "not found"]
    assert get_stars(read_content("Whiplash (2013), 1\nWhiplash (2015), 5")) == {}


def test_letterboxd_list_rows_are_likes(read_content):
    profile = read_content(
        "Letterboxd list export v7\nDate,Name,Tags,URL,Description\n"
        '2025-01-01,Jaws,,u,"Two lines,\nof words"\n\n'
        "Position,Name,Year,URL,Description\n1,Fargo,1996,u,\n2,Casino,1995,u,no\n"
    )
    assert profile["movie_id"].tolist() == [FARGO, CASINO]
    assert profile["liked"].all()


def test_netflix_viewing_activity_requires_person(read_content):
    with pytest.raises(mr.InputError, match=r"'Ann', 'Bob'.* person=.Ann"):
        read_content(VIEWING)
    with pytest.raises(mr.InputError, match="no person 'Cy'"):
        read_content(VIEWING, person="Cy")
    profile = read_content(VIEWING, person="Ann")
    assert get_stars(profile) == {CASINO: 0, 260: 0}
    assert profile["timestamp"][0] == pd.Timestamp("2025-01-06 20:00")
    assert describe(profile) == (
        "Read Netflix's viewing activity (leaving out: barely started, series and episodes, "
        "trailers): 2 of 5 titles matched, 3 set aside."
    )
    assert guesses(profile).startswith("Took 'Casino' for Casino (1995);")


def test_netflix_short_history_skips_episodes(read_content):
    profile = read_content('Title,Date\n"Fargo: Season 1: Pilot",1/25/25\nCasino,1/26/25\n')
    assert profile["status"].tolist() == ["set aside", "matched"]


def test_netflix_thumbs_and_older_stars(read_content):
    older = "Ann,Alien,star,3,,2015-01-01 10:00:00\nAnn,Toy Story,star,-1,,2015-01-01 10:00:00\n"
    profile = read_content(THUMBS + older, include_uncertain=True)
    assert get_stars(profile) == {JAWS: 0, FARGO: 1, CASINO: 5, ALIEN: 3, 1: 0}
    assert not read_content(THUMBS)["liked"].any()


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        (
            {
                "Cover sheet.pdf": "",
                "CONTENT_INTERACTION/Ratings.csv": THUMBS,
                "CONTENT_INTERACTION/ViewingActivity.csv": VIEWING,
            },
            {"person": "Ann"},
            {CASINO: 5, 260: 0},  # Her Fargo is the series, and her Jaws was never played.
        ),
        (
            {
                "ratings-movies.json": json.dumps(TRAKT_JSON[:2]),
                "watched-history-1.json": "[]",
                "lists-watchlist.json": json.dumps([make_trakt_item("movie", "Jaws", 9, tmdb=578)]),
            },
            {},
            {FARGO: 1, CASINO: 5},
        ),
    ],
)
def test_export_archive_and_directory_are_read(tmp_path, sample, files, options, expected):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        archive.extractall(tmp_path / "open")
    for source in ("all.zip", "open"):
        assert get_stars(mr.read_profile(tmp_path / source, sample, **options)) == expected


@pytest.mark.parametrize(
    "content",
    [
        "tt0116282\ntt0112641\n",
        "Const\ntt0116282\ntt0112641\n",
        "tt0116282, tt0112641",
        "tt0116282 tt0112641\n",
        "https://www.imdb.com/title/tt0116282/,https://www.imdb.com/title/tt0112641/\n",
        "https://www.imdb.com/title/tt0116282/?ref_=x\nimdb.com/de/title/tt0112641\n",
    ],
)
def test_bare_imdb_ids(read_content, content):
    profile = read_content(content)
    assert profile["title"].tolist() == ["Fargo", "Casino"]
    assert profile["liked"].all()


def test_numbered_title_is_not_parsed_as_rating(read_content):
    assert get_stars(read_content("Apollo: 13\nDistrict - 9\nCasino: 3")) == {
        150: 0,
        70286: 0,
        CASINO: 3,
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Toy Story: 3", {}, "'Toy Story 3' for the sequel"),
        ('{"movies": ["Fargo"]}', {}, "not an array of objects"),
        ('[{"movie": {"title": "Far', {}, "damaged"),
        ('```json\n[\n {"rating": 4}\n]\n```', {}, "JSON, but is damaged"),
        ("<!DOCTYPE html>\n<p>Fargo</p>", {}, "web page"),
        ("Werk;Gattung;Ort\nFargo;Krimi;Kino\nCasino;Drama;Sofa\n", {}, "'title': 'Werk'"),
        ("listed_at,type,title,trakt_id\n2025-01-01,movie,Fargo,1\n", {}, "watchlist"),
        ("Profile Name,Title Name,Utc Title Add Date\nAnn,Fargo,2025-01-01\n", {}, "watchlist"),
        (EXPORTS["a TMDB export"], {"scale": 5}, "is 10. Omit scale"),
        ("Fargo\n", {"person": "Ann"}, "person is for"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_unsupported_source_raises_input_error(read_content, content, options, message):
    with pytest.raises(mr.InputError, match=message):
        read_content(content, **options)


def test_title_that_starts_like_json_is_a_title(read_content):
    assert read_content("[REC] (2007)\nFargo\n")["status"].tolist() == ["matched", "matched"]


def test_rows_with_only_a_date_are_skipped(read_content):
    assert read_content("Title,Date\n,2025-01-01\n").empty
