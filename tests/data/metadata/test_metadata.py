import ast
import json
import zipfile
from unicodedata import normalize

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from movierec.io.list_columns import parse_name_lists

CAST = [
    {"cast_id": 1, "character": "Self {'old'}", "name": "Ann O'Neil", "profile_path": None},
    {"cast_id": 2, "character": 'The "Kid"', "name": "Bo\xa0É", "original_name": "Other"},
]
CREW = [
    {"job": "Director of Photography", "name": "Eye"},
    {"department": "Directing", "job": "Director", "name": "Dee"},
]
FLAT = pd.DataFrame(
    {
        "tmdbId": [862, 949],
        "overview": ["Toys; they talk, too.", "A heist."],
        "cast": ["Ann|Bo", "Cy"],
        "budget": [30000000, 0],
        "popularity": [21.946, 7.5],
        "release_date": ["1995-10-30", "1995-12-15"],
    }
)


def get_movie(data, movie_id):
    return data.movies.set_index("movie_id").loc[movie_id]


@given(
    st.lists(
        st.text().map(lambda name: normalize("NFC", name).strip()).filter(bool),
        min_size=1,
        unique=True,
    )
)
def test_names_round_trip_through_json_and_python_literals(names):
    records = [{"id": 1, "name": name} for name in names]
    cells = [write(value) for write in (json.dumps, repr) for value in (records, names)]
    assert parse_name_lists(pd.Series(cells)).tolist() == [names] * 4


@pytest.mark.parametrize("form", ["file", "directory", "zip"])
@pytest.mark.parametrize(
    ("main", "credits", "key", "write"),
    [
        ("tmdb_5000_movies", "tmdb_5000_credits", "movie_id", json.dumps),
        ("movies_metadata", "credits", "id", repr),
    ],
)
def test_kaggle_credits_are_discovered(sample, tmp_path, form, main, credits, key, write):
    plots = pd.DataFrame({"id": [862], "title": ["Toy Story"], "overview": ["Toys talk."]})
    plots.to_csv(tmp_path / f"{main}.csv", index=False)
    people = pd.DataFrame({"cast": [write(CAST)], "crew": [write(CREW)], key: [862]})
    people.to_csv(tmp_path / f"{credits}.csv", index=False)
    (tmp_path / "ratings_small.csv").write_text("userId,movieId,rating\n1,1,4\n")
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        for file in tmp_path.glob("*.csv"):
            archive.write(file, file.name)
    source = tmp_path / {"file": f"{main}.csv", "directory": "", "zip": "archive.zip"}[form]
    for row in get_movie(mr.load(sample, metadata=source), 1), mr.read_metadata(source).iloc[0]:
        assert row["cast"] == ["Ann O'Neil", "Bo\xa0É"]
        assert (row["director"], row["overview"]) == (["Dee"], "Toys talk.")
    assert sample.metadata is None
    assert "overview" not in sample.movies


def test_only_the_sources_columns_are_added_and_zero_is_unknown(sample):
    data = mr.load(sample, metadata=FLAT)
    assert list(data.movies)[4:] == list(FLAT)[1:]
    assert get_movie(data, 1)["budget"] == 30_000_000
    assert pd.isna(get_movie(data, 6)["budget"])
    assert get_movie(data, 2)["cast"] == []
    assert "matched 2 of 9,125 movies (2 by TMDB id)" in str(data.metadata)


SAVED = {
    "semicolons.csv": lambda path: FLAT.to_csv(path, sep=";", decimal=",", index=False),
    "windows.csv": lambda path: FLAT.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n"),
    "floats.tsv": lambda path: FLAT.astype({"tmdbId": float}).to_csv(path, sep="\t"),
    "headers.csv": lambda path: FLAT.iloc[:, ::-1].rename(columns=str.upper).to_csv(path),
    "titled.csv": lambda path: path.write_text("My films\n\n" + FLAT.to_csv(index=False) + ",,\n"),
    "repeated.csv.gz": lambda path: pd.concat([FLAT, FLAT]).to_csv(path),
    "dollars.csv": lambda path: FLAT.assign(budget=["$30,000,000", "0"]).to_csv(path),
    "points.csv": lambda path: FLAT.assign(budget=["30.000.000", "0"]).to_csv(path),
    "decimals.csv": lambda path: FLAT.astype({"budget": float}).to_csv(path, float_format="%.3f"),
    "commas.csv": lambda path: FLAT.assign(cast=["Ann, Bo", "Cy"]).to_csv(path),
    "lists.parquet": lambda path: FLAT.assign(cast=[["Ann", "Bo"], ["Cy"]]).to_parquet(path),
    "serials.csv": lambda path: FLAT.assign(release_date=[35002, 35048]).to_csv(path),
    "sheet.xlsx": lambda path: FLAT.to_excel(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_file_formats_give_equal_metadata(tmp_path, name):
    SAVED[name](tmp_path / name)
    pd.testing.assert_frame_equal(mr.read_metadata(tmp_path / name), mr.read_metadata(FLAT))


def test_summary_counts_invalid_rows_and_cells(sample, tmp_path):
    (tmp_path / "plots.csv").write_text(
        "budget,id,overview,cast\n"
        "lots,862,Toys talk.,\"[{'name': 'Ann'}, {'na\"\n"
        "/poster.jpg,1997-08-20,slipped,\n"
        "1,949,too,many,cells\n"
        "5,,nobody's,\n"
    )
    data = mr.load(sample, metadata=tmp_path)
    assert "matched 1 of" in data.metadata
    assert "Rows read: 4; unusable: 3; repeated: 0. Unreadable cells: 2." in data.metadata
    assert get_movie(data, 1)["cast"] == ["Ann"]


def test_every_key_type_matches_and_first_table_takes_precedence(sample):
    tables = [
        pd.DataFrame({"imdb_id": ["tt0114709"], "plot": ["first"]}),
        pd.DataFrame({"movieId": [1, 2], "plot": ["second", "own"]}),
        pd.DataFrame({"title": ["Matrix, The"], "year": [1999], "plot": ["titled"]}),
    ]
    data = mr.load(sample, metadata=tables)
    assert [get_movie(data, n)["overview"] for n in (1, 2, 2571)] == ["first", "own", "titled"]
    assert "(1 by IMDb id, 1 by movie id, 1 by title)" in data.metadata


def test_row_numbers_are_not_used_as_tmdb_ids(sample):
    table = pd.DataFrame({"id": [5, 6], "title": ["Alien", "Fargo"], "plot": ["space", "snow"]})
    data = mr.load(sample, metadata=table)
    assert data.movies.dropna(subset="overview")["title"].tolist() == ["Fargo", "Alien"]
    assert "id was not used" in str(data.metadata)


def test_tab_separated_plots_with_genre_flags(sample, tmp_path):
    titles = ["Heat (1995)", '"Fargo" (1996)', '"Alien" (1979) {Pilot (#1.1)}']
    indicators = {"Action": [1, 0, 0], "Sci-Fi": [0, 0, 1], "Drama": [1, 0, 1], "plot_lang": "en"}
    table = pd.DataFrame({"title": titles, "plot": ['"Run," he says.', "b", "c"], **indicators})
    table.to_csv(tmp_path / "movies_genres.csv", sep="\t", index=False)
    alone = mr.read_metadata(tmp_path)
    assert alone["genres"].tolist() == [["Action", "Drama"], [], ["Sci-Fi", "Drama"]]
    data = mr.load(sample, metadata=tmp_path)
    assert "matched 1 of" in data.metadata  # the series are not the films
    assert get_movie(data, 6)["overview"] == '"Run," he says.'
    assert get_movie(data, 6)["genres"] == get_movie(sample, 6)["genres"]


def test_bare_year_is_not_read_as_seconds():
    table = mr.read_metadata(FLAT.assign(release_date=["1995", "1895-12-28"]))
    assert table["year"].tolist() == [1995, 1895]
    assert table["release_date"].tolist() == [pd.NaT, pd.Timestamp("1895-12-28")]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("nowhere.csv", "no file"),
        (FLAT.drop(columns="tmdbId"), "identifies the movie"),
        (FLAT[["tmdbId"]], "has no metadata"),
        (FLAT.assign(tmdbId=[10**9, 10**9 + 1]), "No row of the metadata matches"),
        (FLAT[:0], "no row"),
        (3, "path"),
    ],
)
def test_invalid_metadata_raises_input_error(sample, source, cause):
    with pytest.raises(mr.InputError, match=cause):
        mr.load(sample, metadata=source)


def test_real_files_agree_with_pandas_and_literal_eval(sample, shared_data):
    directory = shared_data / "metadata/the-movies-dataset"
    actual = mr.load(sample, metadata=directory / "movies_metadata.csv").movies.set_index(
        "movie_id"
    )
    expected = pd.read_csv(directory / "keywords.csv").merge(
        sample.links, left_on="id", right_on="tmdb_id"
    )
    assert len(expected) > 3900
    for movie_id, cell in zip(expected["movie_id"], expected["keywords"], strict=True):
        names = [keyword["name"].strip() for keyword in ast.literal_eval(cell)]
        assert actual["keywords"][movie_id] == list(dict.fromkeys(filter(None, names)))


def test_empty_columns_are_missing_values(tmp_path):
    (tmp_path / "plots.csv").write_text(
        "title,plot,tagline,cast,budget,release_date\nUp,Air.,,,,\n"
    )
    movie = mr.read_metadata(tmp_path / "plots.csv").iloc[0]
    assert movie["cast"] == []
    assert movie[["tagline", "budget", "release_date"]].isna().all()


@pytest.mark.parametrize("seed", range(4))
def test_row_order_does_not_change_metadata(sample, seed):
    table = pd.concat([FLAT, FLAT.assign(overview=["Other.", None], popularity=[1.5, 99.0])])
    expected = mr.load(sample, metadata=table).movies
    actual = mr.load(sample, metadata=table.sample(frac=1, random_state=seed)).movies
    pd.testing.assert_frame_equal(actual, expected)
    assert actual["overview"].count() == 2


def test_arrow_table_equals_pandas_frame():
    pd.testing.assert_frame_equal(mr.read_metadata(pa.table(FLAT)), mr.read_metadata(FLAT))


def test_ambiguous_release_date_names_the_file_and_the_option(tmp_path):
    FLAT.assign(release_date=["01/02/1995", "03/04/1995"]).to_csv(tmp_path / "plots.csv")
    with pytest.raises(mr.InputError, match=r"plots\.csv, line 2.*day_first=True"):
        mr.read_metadata(tmp_path / "plots.csv")
    assert mr.read_metadata(tmp_path / "plots.csv", day_first=True)["release_date"][0].month == 2
