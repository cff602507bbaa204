import gzip
import pickle
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import movierec as mr
from movierec.io.paths import get_bundled_path

CLEAN = (
    "userId,movieId,rating,timestamp\n1,10,4.5,978300760\n1,20,3.0,978302109\n2,10,5.0,978301968\n"
)
BODY = CLEAN.partition("\n")[2]
EXPECTED = pd.DataFrame(
    {
        "user_id": pd.array([1, 1, 2], "int32"),
        "movie_id": pd.array([10, 20, 10], "int32"),
        "rating": pd.array([4.5, 3, 5], "float32"),
        "timestamp": pd.to_datetime([978300760, 978302109, 978301968], unit="s").as_unit("s"),
    }
)
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "headers": '"User ID","ITEM","Stars","Date"\n' + BODY,
    "no header": BODY,
    "double colons": BODY.replace(",", "::"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Ratings, by user\nsep=,\n\n" + CLEAN,
    "twice over": CLEAN + CLEAN,
    "trailing commas": CLEAN.partition("\n")[0] + "\n" + BODY.replace("\n", ",\n"),
    "index and floats": EXPECTED.astype({"user_id": float}).iloc[::-1, ::-1].to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": EXPECTED.to_parquet(),
}


def write_files(path, files):
    for name, content in files.items():
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("form", VARIANTS)
def test_file_variant_equals_clean_file(tmp_path, form):
    data = mr.load(write_files(tmp_path, {"mine.csv": VARIANTS[form]}) / "mine.csv")
    pd.testing.assert_frame_equal(data.ratings, EXPECTED)
    assert data.titles([10]) == ["10"]


def test_workbook_and_frames(tmp_path):
    EXPECTED.to_excel(tmp_path / "mine.xlsx", startrow=2)
    zoned = EXPECTED["timestamp"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    indexed = EXPECTED.set_index(["user_id", "movie_id"])
    for source in (tmp_path / "mine.xlsx", indexed, EXPECTED.assign(timestamp=zoned)):
        pd.testing.assert_frame_equal(mr.load(source).ratings, EXPECTED)


FLAGS = "|0|1" + "|0" * 17
RELEASES = {
    "100k": {
        "u.data": BODY.replace(",", "\t"),
        "u.item": f"10|Misérables, Les (1995)|01-Jan-1995||http://x{FLAGS}\n".encode("latin-1"),
    },
    "1m": {
        "ratings.dat": BODY.replace(",", "::"),
        "movies.dat": "10::Misérables, Les (1995)::Action\n".encode("latin-1"),
    },
    "10m": {
        "ratings.dat": BODY.replace(",", "::"),
        "movies.dat": '10::Misérables, Les (1995)::Action\n30::"Live" Cats: 2 (1998)::Musical\n',
        "tags.dat": '1::10::"sad::978300760\n',
    },
    "kaggle": {
        "rating.csv": EXPECTED.to_csv(index=False, quoting=2),
        "movie.csv": '"movieId","title","genres"\n10,"Misérables, Les (1995)","Action"\n',
        "tag.csv": '"userId","movieId","tag","timestamp"\n1,10,"""sad",2000-12-31 22:12:40\n',
    },
}


@pytest.mark.parametrize("release", RELEASES)
def test_release_layout_loads_from_directory_and_zip(tmp_path, release):
    files = RELEASES[release]
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"inner/{name}", content)
            archive.writestr(f"__MACOSX/inner/._{name}", b"\0")
    for source in (tmp_path / "set.zip", write_files(tmp_path, files)):
        data = mr.load(source)
        pd.testing.assert_frame_equal(data.ratings, EXPECTED)
        assert data.movies.iloc[0].tolist() == [10, "Les Misérables", 1995, ["Action"]]
        assert data.titles([20]) == ["20"]
        assert data.tags["tag"].tolist() == (['"sad'] if len(files) == 3 else [])
        assert list(data.links) == ["movie_id", "imdb_id", "tmdb_id"]


def test_sample_matches_pandas_read_csv(sample):
    expected = pd.read_csv(get_bundled_path("data/sample/ratings.csv.gz"))
    assert len(expected) == 100_004
    actual = sample.ratings.assign(timestamp=sample.ratings["timestamp"].astype("int64"))
    assert (actual.to_numpy() == expected.to_numpy()).all()
    assert (len(sample.movies), len(sample.tags)) == (9125, 1296)
    assert sample.links.iloc[0].tolist() == [1, 114709, 862]
    assert mr.load(sample) is sample


def test_loading_imports_no_compiler():
    code = "import sys, movierec; movierec.load(); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "ratings", "movies", "users"),
    [
        ("ml-100k", 100_000, 1682, 943),
        ("ml-1m", 1_000_209, 3883, 6040),
        ("ml-latest-small", 100_836, 9742, 0),
    ],
)
def test_published_sizes(shared_data, name, ratings, movies, users):
    data = mr.load(shared_data / name)
    assert (len(data.ratings), len(data.movies), len(data.users)) == (ratings, movies, users)
    assert data.find("Toy Story") == 1
    assert data.movies["title"].str.contains("À la folie|Cérémonie|À nous la liberté").any()


def test_string_ids_agree_across_tables(tmp_path):
    files = {
        "ratings.csv": "user,movie,rating\nann,007,4\nann,7,5\n",
        "movies.csv": "id,title,year\n7,Seven,1995\n",
        "links.csv": "movieId,imdbId\n7,tt0114369\n",
    }
    data = mr.load(write_files(tmp_path, files))
    assert data.titles(["007", "7"]) == ["007", "Seven (1995)"]
    assert (data.find("007"), data.find("seven"), data.links["movie_id"][0]) == ("007", "7", "7")
    assert not data.has_timestamps


def test_users_keep_their_other_columns(tmp_path):
    files = {"ratings.csv": CLEAN, "users.csv": "id,Country,age\n1,NA,30\n"}
    users = mr.load(write_files(tmp_path, files)).users
    assert users[["user_id", "age", "Country"]].values.tolist() == [[1, 30, "NA"]]
    assert users["gender"].isna().all()


def test_columns_scale_and_movies_options_apply():
    frame = pd.DataFrame({"viewer": [1, 1], "movie": [1, 2], "rating": [8, 7]})
    with pytest.raises(mr.InputError, match=r"no column 'user_id'.*columns="):
        mr.load(frame)
    movies = pd.DataFrame({"id": [1], "title": ["Heat (1995)"], "genres": [["Crime", "Drama"]]})
    data = mr.load(frame, columns={"user_id": "viewer"}, scale=10, movies=movies)
    assert data.ratings["rating"].tolist() == [4, 3.5]
    assert data.movies["genres"].tolist() == [["Crime", "Drama"], []]
    with pytest.raises(mr.InputError, match=r"row 1.*between 0 and 5"):
        mr.load(frame, columns={"user_id": "viewer"}, scale=5)


def test_titles_serve_as_ids():
    data = mr.load(pd.DataFrame({"user": [1], "title": ["Matrix, The (1999)"], "rating": [5]}))
    assert data.titles([data.find("the matrix")]) == ["The Matrix (1999)"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ratings.csv": CLEAN + "3,10,good,1\n"}, r"ratings\.csv, line 5: the rating 'good'"),
        ({"ratings.csv": CLEAN + "3,,4,1\n"}, "line 5: the movie_id is missing"),
        ({"ratings.csv": CLEAN + "NA,10,4,1\n"}, "line 5: the user_id is missing"),
        ({"ratings.csv": CLEAN + "3,10\n"}, "line 5: expected 4 cells"),
        ({"ratings.csv": CLEAN + "3,4.0,978300760\n"}, "line 5.*not between"),
        ({"ratings.csv": CLEAN + "3,10,4,5,978300760\n"}, "line 5: expected 4 cells"),
        ({"ratings.dat": BODY.replace(",", "::") * 100 + "1:2:10::4::978300760\n"}, "line 301"),
        ({"ratings.csv": "user,movie,rating\n"}, "contains no ratings"),
        ({"ratings.csv": CLEAN, "ratings.dat": CLEAN}, "could each be the ratings"),
        ({"ratings.csv": CLEAN, "movies.csv": "id,title\n10,A\n10,B\n"}, "two titles"),
        ({"ratings.csv": CLEAN, "movies.csv": "id,title\n010,A\n"}, "No rated movie"),
        ({"movies.csv": "id,title\n10,A\n"}, "no ratings file"),
    ],
)
def test_invalid_source_raises_input_error(tmp_path, files, message):
    with pytest.raises(mr.InputError, match=message):
        mr.load(write_files(tmp_path, files))


def test_unknown_name_lists_the_known_ones():
    with pytest.raises(mr.InputError, match="ml-20m"):
        mr.load("ml-21m")


def test_split_shares_catalogue_and_pickles(sample):
    part = sample.with_ratings(sample.ratings[sample.ratings["user_id"] == 1])
    assert part.catalogue is sample.catalogue
    assert (len(part.ratings), len(sample.ratings)) == (20, 100_004)
    assert pickle.loads(pickle.dumps(part)).find("Alien") == 1214


def test_repr_names_the_file_and_the_dropped_rows(tmp_path):
    text = repr(mr.load(write_files(tmp_path, {"mine.csv": CLEAN + BODY}) / "mine.csv"))
    assert text.startswith("<Dataset mine.csv: 3 ratings by 2 users")
    assert "3 exactly repeated" in text


def test_remakes_get_distinct_title_ids():
    table = pd.DataFrame(
        {"user": 1, "title": ["Dune", "Dune", "Heat"], "year": [1984, 2021, 1995], "rating": 4}
    )
    with pytest.raises(mr.InputError, match="release_year"):
        mr.load(table)
    data = mr.load(table.rename(columns={"year": "Release Year"}))
    assert data.titles(data.ratings["movie_id"]) == ["Dune (1984)", "Dune (2021)", "Heat (1995)"]


def test_titles_in_movie_column_are_searchable():
    data = mr.load(pd.DataFrame({"user": 1, "movie": ["Toy Story", "Heat"], "rating": 4}))
    assert data.find("toy story") == "Toy Story"


@pytest.mark.parametrize(("rows", "users"), [("1,2,4\n", [1]), ("0,2,4\n", [0, 0])])
def test_numbered_columns_are_a_header_unless_there_is_a_user_0(tmp_path, rows, users):
    data = mr.load(write_files(tmp_path, {"ratings.csv": f"0,1,2\n{rows}"}))
    assert data.ratings["user_id"].tolist() == users


def test_bare_years_are_not_seconds():
    data = mr.load(pd.DataFrame({"user": 1, "movie": [1, 2], "rating": 4, "date": [2020, None]}))
    assert data.ratings["timestamp"].tolist() == [pd.Timestamp("2020-01-01"), pd.NaT]


@pytest.mark.parametrize("content", ["0,1,2,4.0\n1,1,3,3.5\n", "1,2,4,5\n1,3,3,0\n"])
def test_shifted_headerless_columns_raise_input_error(tmp_path, content):
    with pytest.raises(mr.InputError, match=r"no header.*column 3"):
        mr.load(write_files(tmp_path, {"ratings.csv": content}))


@pytest.mark.parametrize(
    "options",
    [
        {"source": "~old.csv"},
        {"columns": ["a"]},
        {"movies": 3},
        {"encoding": 5},
        {"source": 3},
        {"source": pd.DataFrame()},
    ],
)
def test_invalid_argument_raises_input_error(options):
    with pytest.raises(mr.InputError):
        mr.load(**options)


@pytest.mark.parametrize(
    "cell",
    [
        "Crime|Drama",
        "Crime, Drama",
        "[Crime, Drama]",
        "['Crime' 'Drama']",
        '[{"id": 80, "name": "Crime"}, {"id": 18, "name": "Drama"}]',
    ],
)
def test_genres_are_parsed_from_each_list_notation(cell):
    movies = pd.DataFrame({"movieId": [10], "title": ["Heat (1995)"], "genres": [cell]})
    assert mr.load(EXPECTED, movies=movies).movies["genres"][0] == ["Crime", "Drama"]


@pytest.mark.parametrize("shift", [0, 2**22 - 20, -5])
def test_popularity_counts_each_movie(shift):
    rows = [(user, movie + shift, 4) for user in range(30) for movie in range(0, user, 3)]
    data = mr.load(pd.DataFrame(rows, columns=["user", "movie", "rating"]))
    assert data.catalogue.popularity.to_dict() == {m + shift: 29 - m for m in range(0, 29, 3)}
