"""Layouts that were once misread, the remedies of errors, and invariance to order and format."""

import ast
import io
import json
import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import movierec as mr
from movierec.cli import main
from movierec.data.profiles.reading import describe, describe_unmatched
from movierec.data.profiles.watchlist import read_watchlist

ALIEN, HEAT, CASINO, FARGO, JAWS, GODFATHER = 1214, 6, 16, 608, 1387, 858
LIKED, WATCHED = "liked", "watched"
SIMKL = """SIMKL_ID,Title,Type,Year,Watchlist,LastEpWatched,WatchedDate,Rating,Memo,TVDB,TMDB,IMDB
1,Alien,movie,1979,completed,,03-14-2023 20:00:00,,,,348,tt0078748
2,Heat,movie,1995,plantowatch,,,,,,949,tt0113277
3,Casino,movie,1995,dropped,,,,,,524,tt0112641
4,Harbour Lights,anime,2019,completed,s1e12,03-20-2023 20:00:00,,,,603,
"""
CRITICKER = """Score, Film Name, Year, Date Rated, Mini Review, URL, IMDB ID
90,"Alien",1979,"Mar 14 2023, 20:00","",,tt0078748
70,"Casino",1995,"Mar 16 2023, 20:00","",,
"""
PLEX = """audienceRating,rating,ratingKey,title,userRating,year
9.4,9.8,11,Alien,2.0,1979
9.4,8.7,12,Heat,10.0,1995
9.3,8.0,13,Casino,,1995
"""
ICHECKMOVIES = """title,year,akatitle,imdburl,checked,favorite,disliked,watchlist,owned
Heat,1995,,http://www.imdb.com/title/tt0113277/,2021-03-02 20:00:00,no,yes,no,no
Innocence,2004,,http://www.imdb.com/title/tt0375233/,2021-03-04 20:00:00,yes,no,no,no
Obcy,1979,Alien,http://www.imdb.com/title/tt0078748/,2021-03-05 20:00:00,yes,no,no,no
Casino,1995,,http://www.imdb.com/title/tt0112641/,no,no,no,yes,no
"""
JELLYFIN = (
    "2024-01-02 20:00:00.1234567\tab12\tcd34\tMovie\tAlien\tDirectPlay\t7000\n"
    "2024-01-03 20:00:00.1234567\tab12\tcd35\tEpisode\tFargo\tDirectPlay\t3000\n"
    "2024-01-04 21:00:00.1234567\tab12\tcd36\tMovie\tHeat\tDirectPlay\t9000\n"
)
SCORE_FIRST = "My rankings\n\n" + "".join(
    f"{score}\t{title}\nSummary: A ship answers a call.\nhttps://example.org/{score}\n\n"
    for score, title in [(95, "Alien (1979)"), (10, "Heat (1995)"), (70, "Casino (1995)")]
)
CASES = {
    "simkl": (SIMKL, {}, {ALIEN: WATCHED}),
    "criticker": (CRITICKER, {"scale": 100}, {ALIEN: 4.5, CASINO: 3.5}),
    "plex": (PLEX, {"scale": 10}, {ALIEN: 1, HEAT: 5, CASINO: WATCHED}),
    "plex without ratings": ("rating,ratingKey,title\n9.8,11,Alien\n", {}, {ALIEN: WATCHED}),
    "critics beside user": ("Title,Rating,User Rating\nAlien,5,1\n", {}, {ALIEN: 1}),
    "icheckmovies": (ICHECKMOVIES, {}, {HEAT: 1, ALIEN: LIKED}),
    "douban": (
        "标题,个人评分,上映日期,状态\n异形/Alien/异种(港),5,1979/05/25,看过\n盗火线/Heat,,1995/12/15,想看\n",
        {},
        {ALIEN: 5},
    ),
    "brackets": ("Paper Foxes (Casino)\nAlien\n", {}, {ALIEN: LIKED}),
    "two languages": (
        "Title,Year,Rating\n异形/Alien,1979,5\n盗火线 Heat,1995,4\n",
        {},
        {ALIEN: 5, HEAT: 4},
    ),
    "translated with ids": (
        "title,movieid,rating\nLe Parrain,858,5\nLes Dents de la mer,1387,4\nAlien,1214,4.5\n"
        "Top Gun,274053,2\n",
        {},
        {GODFATHER: 5, JAWS: 4, ALIEN: 4.5},
    ),
    "unconfirmed ids": ("title,movieid,rating\nLe Parrain,1,5\nHajen,2,4\n", {}, {}),
    "total": ("Title,Rating\nAlien,4\nHeat,5\nTotal,9\n", {}, {ALIEN: 4, HEAT: 5}),
    "exponent": ("Title,Rating\nAlien,4.5E+00\n", {}, {ALIEN: 4.5}),
    "status": (
        "Title,Status,Rating\nAlien,Watched,4\nHeat,To watch,\nJaws,Dropped,1\nFargo,Dropped,\n",
        {},
        {ALIEN: 4, JAWS: 1},
    ),
    "seen": ("Title,Watched?\nAlien,yes\nHeat,no\nJaws,\n", {}, {ALIEN: WATCHED}),
    "unseen with an average": ("title,rating,watched\nAlien,4,1\nHeat,4,0\n", {}, {ALIEN: 4}),
    "ignored role": ("title,rating\nAlien,1\n", {"columns": {"rating": None}}, {ALIEN: LIKED}),
    "stars first": ("★★ Alien\n2/10 - Heat (1995)\n* Jaws\n", {}, {ALIEN: 2, HEAT: 1, JAWS: LIKED}),
    "json": ('[{"name": "Fargo", "stars": 4}]', {}, {FARGO: 4}),
    "omitted last cells": ("Title,Rating,Notes\nAlien,4\nHeat\n", {}, {ALIEN: 4, HEAT: WATCHED}),
    "positions": (
        JELLYFIN,
        {"columns": {"title": 4, "type": 3, "watched": 0}},
        {ALIEN: WATCHED, HEAT: WATCHED},
    ),
    "other language": (
        "Titel;Jahr;Wertung\nSabrina;1954;7\n",
        {"columns": {"title": "Titel", "year": "Jahr", "rating": "Wertung"}, "scale": 10},
        {915: 3.5},
    ),
    "override a site": (
        PLEX,
        {"columns": {"rating": "audienceRating"}},
        {ALIEN: 4.7, HEAT: 4.7, CASINO: 4.65},
    ),
}
# Each source fails at first, and gives the result when the first remedy of each error is followed.
REMEDIES = {
    "scale": ("Title,Rating\nAlien,9\nHeat,80\n", {ALIEN: 0.45, HEAT: 4}),
    "title, rating, scale": ("Titel,Note\nAlien,2\nHeat,10\n", {ALIEN: 1, HEAT: 5}),
    "status": ("Title,Shelf\nAlien,completed\nHeat,planned\n", {ALIEN: WATCHED}),
    "type": ("Title,Format,Rating\nAlien,Film,4\nFargo,Series,5\n", {ALIEN: 4}),
    "yes or no": ("Title,Done\nAlien,yes\nHeat,no\n", {ALIEN: WATCHED}),
    "numeric header": ("Title,0\nAlien,4\nHeat,2\n", {ALIEN: 4, HEAT: 2}),
    "other status": ("Title,Status,Rating\nAlien,Released,4\n", {ALIEN: 4}),
    "certificate": ("Title,Rating\nAlien,R\n", {ALIEN: LIKED}),
    "dates": ("Title,Rating,Date\nAlien,1,01/02/2024\nAlien,5,02/01/2024\n", {ALIEN: 1}),
    "person": ("Profile Name,Title,Rating\nBo Li,Alien,4\nCy,Heat,2\n", {ALIEN: 4}),
}


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="profile.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return write_file


def summarize_profile(profile):
    return {
        row.movie_id: round(row.rating, 2)
        if pd.notna(row.rating)
        else LIKED
        if row.liked
        else WATCHED
        for row in profile.dropna(subset="movie_id").itertuples()
    }


@pytest.mark.parametrize("name", CASES)
def test_layout_gives_expected_movies(sample, write_file, name):
    content, options, expected = CASES[name]
    assert summarize_profile(mr.read_profile(write_file(content), sample, **options)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SCORE_FIRST, "not a list of titles"),
        ("2 - Pulp Fiction (1994)\n5 - Toy Story (1995)\n", "not a list of titles"),
        ("Alien\n" + "".join(f"Remark number {n}\n" for n in range(30)), "not a list of titles"),
        ("id,mark,day\n293,5,2020-03-09\n2,7,2020-03-27\n", "Add a first line"),
        ("Titel,Views\nAlien,2\nHeat,1\n", "'title': 'Titel'"),
        (JELLYFIN, "Add a first line"),
        ("30 31 32\n33 34 35 36\n", "not a list of titles"),
        ("Alien,Movie,4\nHeat,Movie,3\nFargo,Episode,5\n", "Add a first line"),
        ("<html><table><tr><td>title</td></tr></table></html>", "HTML.*save the table as CSV"),
        ("VoteDate;MovieTitle;IMDB;Score\n2011-05-01,Hajen;73195;4\n", "line 2"),
        ("Code;Title;IMDB;Score\nHajen;73195;4\nx;Heat;113277;2\n", "line 2"),
        ("Title,Year,Rating\nHeat,1995,4\nAlien,1\n", "line 3"),
    ],
    ids=lambda value: value[:16],
)
def test_unsafe_layout_raises_input_error(sample, write_file, content, message):
    with pytest.raises(mr.InputError, match=message):
        mr.read_profile(write_file(content), sample)


def test_suggested_header_makes_a_headerless_log_readable(sample, write_file):
    file = write_file("Date\ta\tb\tType\tTitle\tc\td\n" + JELLYFIN)
    assert summarize_profile(mr.read_profile(file, sample)) == {ALIEN: WATCHED, HEAT: WATCHED}


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"titel": "Title"}, "must map roles"), ({"rating": "Note"}, "no column 'Note'")],
)
def test_invalid_columns_raise_input_error(sample, write_file, columns, message):
    with pytest.raises(mr.InputError, match=message):
        mr.read_profile(write_file("Title,Year\nAlien,1979\n"), sample, columns=columns)


@pytest.mark.parametrize("name", REMEDIES)
def test_python_remedy_works(sample, write_file, name):
    content, expected = REMEDIES[name]
    options, profile = {}, None
    for _ in range(4):
        try:
            profile = mr.read_profile(write_file(content), sample, **options)
        except mr.InputError as error:
            option, value = re.search(r'(\w+)=(\{.*?\}|".*?"|\w+)', str(error)).groups()
            options[option] = ast.literal_eval(value)
    assert options
    assert summarize_profile(profile) == expected


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        *((name, "--profile") for name in REMEDIES),
        ("uncertain", "--profile"),
        ("title, rating, scale", "--member"),
    ],
)
def test_command_line_remedy_works(write_file, tmp_path, monkeypatch, capsys, name, flag):
    monkeypatch.setenv("MOVIEREC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("movierec.io.shell.is_windows", lambda: False)
    ratings = write_file("user,title,rating\n1,Alien,5\n1,Heat,5\n1,Fargo,5\n2,Heat,5\n", "all.csv")
    content = REMEDIES[name][0] if name in REMEDIES else "Title Name,Thumbs Value\nFargo,2\n"
    words = ["recommend", "--data", str(ratings), flag, str(write_file(content))]
    statuses = []
    while len(statuses) < 4 and 0 not in statuses:
        statuses.append(main(words))
        hint = re.search(
            r"""( --[\w-]+(?: '.*?'| ".*?"| [\w]+=\w*| \d+)?)+""", capsys.readouterr().err
        )
        words += shlex.split(hint[0]) if hint else []
    assert (statuses[0], statuses[-1]) == (1, 0)


def test_unused_columns_and_cells_are_reported(sample, write_file):
    file = write_file("Title,Year,Rating,Tom,Date\nAlien,soon,4,1,last week\n")
    assert describe(mr.read_profile(file, sample)).endswith(
        "Columns not used: 'Tom'. Invalid years or ids, not used: 1. "
        "The dates were not used: some are invalid, or ambiguous without day_first."
    )


def test_code_page_is_detected_and_reported(sample, tmp_path):
    text = "Title;Rating\nAmélie;4\nLéon: The Professional;5\nLa Cité des enfants perdus;3\n"
    (tmp_path / "excel.csv").write_text(text, "cp1252")
    profile = mr.read_profile(tmp_path / "excel.csv", sample)
    assert summarize_profile(profile) == {4973: 4, 293: 5, 29: 3}
    assert re.search(r"in \S*125\d:", describe(profile))


def test_netflix_ratings_are_uncertain_without_the_viewing_activity(sample, write_file):
    file = write_file("Title Name,Thumbs Value\nFargo,2\n")
    profile = mr.read_profile(file, sample)
    assert profile[["status", "candidate_ids"]].values.tolist() == [["uncertain", [FARGO]]]
    assert summarize_profile(profile) == {}
    assert "series of the same name; to use them, give include_uncertain=True" in describe(profile)
    assert summarize_profile(mr.read_profile(file, sample, include_uncertain=True)) == {FARGO: 4}


def test_candidates_of_an_ambiguous_row_are_not_recommended(sample):
    model = mr.recommenders.Popularity().fit(sample)
    profile = mr.read_profile(["Alien", "Sabrina"], sample)
    assert profile["candidate_ids"].tolist() == [[], [7, 915]]
    assert model.recommend(profile=profile, candidates=[7, 915, HEAT])["movie_id"].tolist() == [
        HEAT
    ]


@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_format_do_not_change_a_profile(sample, tmp_path, seed):
    random = np.random.default_rng(seed)
    titles = [
        "Alien",
        "ALIEN (1979)",
        "Heat",
        "Sabrina",
        "Unknown Movie",
        "Whiplash (2013)",
        "Whiplash (2014)",
    ]
    table = pd.DataFrame(
        {
            "Title": random.choice(titles, 40),
            "Rating": random.choice([1, 2.5, 4, 5, np.nan], 40),
            "Date": random.choice(["2024-01-15", "2024-02-15", None], 40),
            "Status": random.choice(["watched", "watched", "planned"], 40),
        }
    )

    def read_sorted(source):
        profile = mr.read_profile(source, sample)
        return profile.sort_values(["title", "year", "status"], ignore_index=True)

    table.sample(frac=1, random_state=1).to_csv(tmp_path / "a.csv", index=False)
    table.sample(frac=1, random_state=2).to_excel(tmp_path / "a.xlsx", index=False)
    table.sample(frac=1, random_state=3).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(table[::-1].to_json(orient="records"))
    expected = read_sorted(table)
    assert expected["rating"].count() >= 5
    for source in [*tmp_path.iterdir(), pa.table(table[::-1].reset_index(drop=True))]:
        pd.testing.assert_frame_equal(read_sorted(source), expected)


def test_polars_frame_equals_pandas_frame(sample):
    polars = pytest.importorskip("polars")
    frame = pd.read_csv(io.StringIO(PLEX))
    actual = mr.read_profile(polars.from_pandas(frame), sample)
    pd.testing.assert_frame_equal(actual, mr.read_profile(frame, sample))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("watchlist.csv", "Date,Name,Year,Letterboxd URI\n2024-01-01,Heat,1995,u\n"),
        ("imdb.csv", "Const,Title,Your Rating\ntt0113277,Heat,\ntt0078748,Alien,9\n"),
        ("simkl.csv", SIMKL),
        ("mylist.csv", "Profile Name,Title Name,Utc Title Add Date\nAnn,Heat (1995),2025-01-01\n"),
        ("own.csv", "Title,Priority,Rating\nHeat (1995),3,PG\n"),
        ("list.txt", "Heat (1995)\nUnknown Movie\n"),
        (
            "trakt.json",
            json.dumps([{"listed_at": "2025-01-01", "movie": {"ids": {"trakt": 1, "tmdb": 949}}}]),
        ),
    ],
)
def test_watchlist_gives_the_movies_to_watch(sample, write_file, name, content):
    assert read_watchlist(write_file(content, name), sample)["movie_id"].dropna().tolist() == [HEAT]


def test_watchlist_reports_unknown_rows(sample):
    watchlist = read_watchlist(["Alien", HEAT, "Sabrina", "Barbie", 10**9], sample)
    assert watchlist["movie_id"].dropna().tolist() == [ALIEN, HEAT]
    assert describe_unmatched(watchlist) == (
        "Add a year to: 'Sabrina'. Not found: 'Barbie', '1000000000'."
    )


def test_inspection_shows_roles_rows_and_skipped_data(write_file, capsys):
    def inspect_text(content):
        assert main(["inspect", str(write_file(content))]) == 0
        return capsys.readouterr().out

    text = inspect_text(SIMKL)
    for part in "Simkl", "'Watchlist': status", "'LastEpWatched': not used", "not watched: 1":
        assert part in text
    assert "Alien" in text
    assert "read as a list of titles" in inspect_text("Paper Foxes\nBlade Runner\nHeat (1995), 4\n")
    for content in ("user,title,rating\n1,Alien,4\n2,Heat,5\n", "tea,jam\ntea\n", "1 2\n2 3 4\n"):
        assert "a profile" not in inspect_text(content)
