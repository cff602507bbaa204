import gzip
import io
import zipfile

import pandas as pd
import pytest

import movierec as mr
from movierec.data.profiles.reading import account, reach

ALIEN, HEAT, FARGO, JAWS, ROCKY, CASINO = 1214, 6, 608, 1387, 1954, 16
HEAD = "Date,Name,Year,Letterboxd URI"
DIARY = (
    f"{HEAD},Rating,Watched Date\n"
    "2024-05-09,Alien,1979,u1,4.5,2024-05-08\n"
    "2024-05-20,Alien,1979,u2,2,2020-01-15\n"
    "2024-05-21,Alien,1979,u3,,2024-05-21\n"
    "2024-05-22,Léon: The Professional,1994,u4,3,\n"
    "2024-05-23,Heat,1995,u5,,2024-05-23\n"
)


def list_ratings(profile):
    rated = profile.dropna(subset=["movie_id", "rating"])
    return sorted(zip(rated["movie_id"], rated["rating"], strict=True))


@pytest.fixture
def read_content(tmp_path, sample):
    def read_content(content, name="mine.csv", data=sample, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return mr.read_profile(tmp_path / name, data, **options)

    return read_content


def test_every_site_gives_the_same_ratings(shared_data):
    data = mr.load(shared_data / "ml-latest-small")
    directory = shared_data / "profiles"
    expected = sorted(pd.read_csv(directory / "expected.csv").itertuples(index=False, name=None))
    exports = [file for file in directory.iterdir() if file.name != "expected.csv"]
    assert len(exports) >= 6
    for file in exports:
        assert list_ratings(mr.read_profile(file, data)) == expected, file.name


def test_latest_rating_takes_precedence(read_content):
    profile = read_content(DIARY)
    assert profile["movie_id"].tolist() == [ALIEN, 293, HEAT]
    assert list_ratings(profile) == [(293, 3), (ALIEN, 4.5)]
    assert not profile["liked"].any()


def test_two_spellings_of_a_film_share_its_latest_rating(read_content):
    profile = read_content("Title,Rating,Date\nAlien,5,2024-03-01\nALIEN (1979),1,2020-03-01\n")
    assert list_ratings(profile) == [(ALIEN, 5), (ALIEN, 5)]


def test_ambiguous_dates_are_accepted_without_duplicates(read_content):
    assert list_ratings(read_content("Title,Rating,Date\nAlien,5,01/02/2024\n")) == [(ALIEN, 5)]


@pytest.mark.parametrize("top", ["", "letterboxd-me/"])
def test_letterboxd_archive_and_directory_are_read(tmp_path, sample, top):
    files = {
        "deleted/diary.csv": f"{HEAD},Rating\n2024-01-01,Jaws,1975,u,5\n",
        "ratings.csv": f"{HEAD},Rating\n2024-01-01,Alien,1979,u,1\n",
        "diary.csv": DIARY,
        "watched.csv": f"{HEAD}\n2024-01-01,Rocky,1976,u\n",
        "watchlist.csv": f"{HEAD}\n2024-01-01,Fargo,1996,u\n",
        "likes/films.csv": f"{HEAD}\n2024-01-01,Heat,1995,u\n2024-01-01,Alien,1979,u\n",
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(top + name, text)
        archive.extractall(tmp_path / "open")
    profile = mr.read_profile(tmp_path / "all.zip", sample)
    assert profile["movie_id"].tolist() == [ALIEN, 293, HEAT, ROCKY]
    assert profile["liked"].tolist() == [False, False, True, False]
    assert list_ratings(profile) == [(293, 3), (ALIEN, 1)]
    pd.testing.assert_frame_equal(mr.read_profile(tmp_path / "open" / top, sample), profile)
    for name in ("watchlist.csv", "deleted/diary.csv"):
        with pytest.raises(mr.InputError, match="has no viewing history"):
            mr.read_profile(tmp_path / "open" / top / name, sample)


def test_imdb_matches_by_id_with_scale_ten(read_content):
    profile = read_content(
        "Const,Your Rating,Title,Title Type,Year\n"
        "tt0078748,4,Le huitième passager,Movie,1979\n"
        "tt9000001,5,Heat,TV Episode,1995\n"
        "tt9000002,5,Fargo,Movie,1996\n"
        "tt0073195,,Jaws,Movie,1975\n"
    )
    assert list_ratings(profile) == [(ALIEN, 2)]
    assert profile["movie_id"].count() == 1
    assert account(profile) == "1 of 4 titles matched, 1 not in this catalogue, 2 set aside."


def test_foreign_movie_ids_are_ignored(read_content):
    rows = {"user": 1, "movie_id": [6, 7], "title": ["Jaws (1975)", "Heat (1995)"], "rating": 4}
    export = "movie_id,imdb_id,rating,title\n6,0113277,5,Heat (1995)\n"
    assert list_ratings(read_content(export, data=mr.load(pd.DataFrame(rows)))) == [(7, 5)]
    assert list_ratings(read_content("movieId,rating\n6.0,5\n")) == [(HEAT, 5)]


def test_text_lines_are_parsed(sample):
    lines = {
        "Alien": (ALIEN, None),
        "Heat (1995) 4,5": (HEAT, 4.5),
        "- Fargo, 1996, 3": (FARGO, 3),
        "3. Jaws 8/10": (JAWS, 4),
        "Rocky, 2": (ROCKY, 2),
        "Rocky 2": (2409, None),
        "Casino\t1995\t★★★½": (CASINO, 3.5),
        '"Good, the Bad and the Ugly, The",5': (1201, 5),
        "Fahrenheit 9/11": (8622, None),
        "Jackass 3.5": (98083, None),
        "Amelie 4.5": (4973, 4.5),
        "300": (51662, None),
        "Psycho 1960 - 4 stars": (1219, 4),
    }
    profile = mr.read_profile(list(lines), sample)
    assert profile["movie_id"].tolist() == [movie for movie, _ in lines.values()]
    assert profile["rating"].fillna(0).tolist() == [stars or 0 for _, stars in lines.values()]
    assert profile["liked"].tolist() == [stars is None for _, stars in lines.values()]


def test_text_list_equals_file_and_mapping(read_content, sample):
    text = "Alien\n\nHeat (1995), 4\nSabrina\n"
    profile = mr.read_profile(text, sample)
    assert profile["candidates"][2] == ["Sabrina (1995)", "Sabrina (1954)"]
    pd.testing.assert_frame_equal(
        read_content("\ufeff" + text.replace("\n", "\r\n"), "l.txt"), profile
    )
    by_title = {"Alien": None, "Heat (1995)": 4, "Sabrina": None}
    pd.testing.assert_frame_equal(mr.read_profile(by_title, sample), profile)
    assert list(mr.read_profile([], sample)) == list(profile)


def test_file_formats_give_equal_profiles(read_content):
    frame = pd.read_csv(io.StringIO(DIARY))
    workbook = io.BytesIO()
    frame.to_excel(workbook)
    forms = [
        "My diary\n\n" + frame.to_csv(sep=";", decimal=","),
        pd.concat([frame, frame]).rename(columns=str.upper).to_csv(sep="\t").encode("utf-16"),
        gzip.compress(frame.iloc[:, ::-1].to_csv(index=False).encode()),
        frame.to_parquet(),
        workbook.getvalue(),
    ]
    for form in forms:
        pd.testing.assert_frame_equal(read_content(form), read_content(DIARY))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title,Rating\nAlien,9\n", "scale=10"),
        ("Alien, 9\n", "scale=10"),
        ("Title,Rating\nAlien,good\n", "got 'good' for 'Alien'"),
        ("Title,Verdict\nAlien,1.5\n", "'Verdict' may contain the rating"),
        ("Titel,Year,Rating\nAlien,1979,4\n", "no column of titles"),
        ("userId,movieId,rating\n1,1,4\n2,1,4\n", "2 users"),
        ("Title,Rating,Date\nAlien,1,01/02/2024\nAlien,5,02/01/2024\n", "day_first"),
        ("Alien\n" * 100_001, "100,000 rows"),
        ("Alien " * 200, "one movie a line"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_profile_raises_input_error(read_content, content, message):
    with pytest.raises(mr.InputError, match=message):
        read_content(content)


def test_missing_file_raises_input_error(sample):
    with pytest.raises(mr.InputError, match="no file"):
        mr.read_profile("my-ratngs.csv", sample)


def test_newer_movies_suggest_larger_release(sample):
    old = mr.read_profile(["Alien"], sample)
    new = mr.read_profile(["Alien", "Parasite (2019)"], sample)
    assert reach(old, sample.catalogue, "COMMAND") == "The catalogue ends in 2016."
    assert reach(new, sample.catalogue, "COMMAND").endswith("2023: COMMAND")


@pytest.mark.parametrize(
    "line",
    ["Alien ⭐\ufe0f⭐\ufe0f", "Alien★★", "Alien **", "Alien (2)", "Alien [2/5]", '"Alien, 2"'],
)
def test_low_rating_notations_are_parsed(sample, line):
    assert list_ratings(mr.read_profile([line], sample)) == [(ALIEN, 2)]


@pytest.mark.parametrize(
    "content",
    [
        "Title\nAlien, 4\nFargo 6/10\n",
        "Alien, 4\nMovie\nFargo, 3\n",
        "Movie\n\nTitle,Rating\nAlien,4\nFargo,3\n",
        "Film,IMDb,TMDB,Rating\nAlien,8.5,8.2,4\nFargo,8.1,11,3\n",
    ],
)
def test_headings_and_average_scores_are_ignored(read_content, content):
    assert list_ratings(read_content(content)) == [(FARGO, 3), (ALIEN, 4)]


def test_year_formats_disambiguate_remakes(read_content):
    profile = read_content('Title,Year\nSabrina,(1954)\nSabrina,"1,995"\nAlien,2031-10-22\n')
    assert profile["year"].tolist() == [1954, 1995, 2031]
    assert profile["status"].tolist() == ["matched", "matched", "not found"]


def test_boolean_like_column_is_parsed(read_content):
    profile = read_content("Title,Like\nAlien,Y\nFargo,N\nJaws,✓\nCasino,1.0\nRocky,\n")
    assert profile["liked"].tolist() == [True, False, True, True, False]


def test_integer_key_is_an_id(sample):
    profile = mr.read_profile({1: 3, "Alien": 4}, sample)
    assert list_ratings(profile) == [(1, 3), (ALIEN, 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title,Grade\nAlien,1\nFargo,-\nJaws,tbd\nRocky,5\n", "'Grade' may contain"),
        ("Title,Enjoyed\nAlien,yes\nFargo,no\n", "yes or no"),
        ("Title,Liked\nAlien,oui\n", "'oui'"),
        ("1,4.5\n2571,5\n", "movieId"),
    ],
)
def test_unrecognised_rating_column_raises_input_error(read_content, content, message):
    with pytest.raises(mr.InputError, match=message):
        read_content(content)


def test_table_without_any_title_matches_nothing(read_content):
    profile = read_content("Title,Rating,Date\n,4,2020-01-15\n,3,2021-01-15\n")
    assert profile["status"].tolist() == ["not found"] * 2


def test_rating_without_title_is_reported(sample, tmp_path):
    (tmp_path / "mine.csv").write_text("Title,Rating\n,3\nAlien,5\n,\n,2\n")
    profile = mr.read_profile(tmp_path / "mine.csv", sample)
    assert profile["status"].tolist() == ["not found", "matched", "not found"]
    assert profile["rating"].tolist() == [3, 5, 2]
