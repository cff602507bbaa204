import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import movierec as mr


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, **options):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        return mr.load(tmp_path / "mine.csv", **options)

    return load_text


def list_triples(data):
    return list(data.ratings.iloc[:, :3].itertuples(index=False, name=None))


VIEWS = """user,title,watched at,device
1,Heat (1995),2024-06-01 20:00,TV
1,Heat (1995),2024-03-01 20:00,phone
1,Jaws (1975),2024-03-02 20:00,TV
2,Heat (1995),2024-03-05 20:00,TV
"""


def test_log_is_likes_and_a_rewatch_keeps_the_first_time(load_text):
    data = load_text(VIEWS)
    assert not data.has_stars
    assert not data.with_ratings(data.ratings[:1]).has_stars
    assert data.ratings["timestamp"][0] == pd.Timestamp("2024-03-01 20:00")
    for relative in (False, True):
        baskets = mr.Baskets.from_ratings(data, relative=relative)
        assert baskets.to_lists() == [["Heat (1995)", "Jaws (1975)"], ["Heat (1995)"]]
    assert data.describe() == (
        "mine.csv: 3 likes by 2 users of 2 movies, read as a log without stars from the columns "
        "user, title, watched at; dropped 1 seen again later; skipped the column 'device'."
    )


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("grade", "A"),
        ("minutes", "90"),
        ("x", "4/5"),
        ("x", "★★"),
        ("x", "up"),
        ("x", "no"),
    ],
)
def test_possible_rating_column_raises_input_error(load_text, header, cell):
    text = f"user,movie,{header}\n1,2,{cell}\n"
    with pytest.raises(mr.InputError, match=f"'{header}' might hold.*implicit=True"):
        load_text(text)
    assert list_triples(load_text(text, implicit=True)) == [(1, 2, 5)]


@pytest.mark.parametrize(
    ("text", "options", "timed"),
    [
        ("user,movie,rating\n1,2,1\n3,4,1\n5,6,\n", {}, False),
        ("user,movie,rating\n1,2,1\n3,4,1\n5,6,0\n", {"unrated": 0}, False),
        ("event_id,user,movie\n7,1,2\n8,3,4\n", {}, False),
        ("user,movie,rating\n1,2,0.5\n3,4,good\n", {"implicit": True}, False),
        ("user,movie,watch time\n1,2,95\n3,4,1:30:00\n", {}, False),
        ("user,movie,watch time\n1,2,2024-03-01 20:00\n3,4,\n", {}, True),
        ("1,2\n3,4\n", {"implicit": True}, False),
        ("1\t2\t881250949\n3\t4\t881250950\n", {"implicit": True}, True),
        ("1,2,17,881250949\n3,4,250,881250950\n", {"implicit": True}, True),
    ],
)
def test_log_rows_are_likes(load_text, text, options, timed):
    data = load_text(text, **options)
    assert list_triples(data) == [(1, 2, 5), (3, 4, 5)]
    assert (data.has_stars, data.has_timestamps) == (False, timed)


def make_ratings(*ratings):
    return pd.DataFrame({"user": 1, "movie": range(len(ratings)), "rating": ratings})


@pytest.mark.parametrize(
    ("ratings", "remedy", "options", "stars"),
    [
        ([-1, 9, 8, -1], "unrated=-1", {"unrated": -1, "scale": 10}, [4.5, 4]),
        ([0, 9, 8, 0], "unrated=0", {"unrated": 0, "scale": 10}, [4.5, 4]),
        ([0, 9, 8, 0], r"scale=\(0, 10\)", {"scale": (0, 10)}, [0, 4.5, 4, 0]),
        ([0] * 30 + [1, 2, 3, 4, 5], "unrated=0", {"unrated": 0}, [1, 2, 3, 4, 5]),
        ([99, 4, 99, 5, 3], "unrated=99", {"unrated": 99}, [4, 5, 3]),
        ([-10, 6, 10], r"scale=\(-10, 10\)", {"scale": [-10, 10]}, [0, 4, 5]),
        ([0, 1, 1], r"scale=\(0, 1\)", {"scale": (0, 1)}, [0, 5, 5]),
    ],
)
def test_isolated_rating_value_requires_an_option(ratings, remedy, options, stars):
    with pytest.raises(mr.InputError, match=remedy):
        mr.load(make_ratings(*ratings))
    assert mr.load(make_ratings(*ratings), **options).ratings["rating"].tolist() == stars


def test_top_of_the_scale_does_not_explain_zeros():
    with pytest.raises(mr.InputError, match="unrated=0"):
        mr.load(make_ratings(0, 9, 8, 0), scale=10)


@pytest.mark.parametrize("top", [5, 9, 10, 99])
def test_zero_within_its_scale_is_a_rating(top):
    ratings = np.random.default_rng(0).integers(0, top + 1, 2000)
    assert mr.load(make_ratings(*ratings)).ratings["rating"].tolist() == ratings.tolist()


def test_known_headers_are_recognised(load_text):
    data = load_text(
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t2\t3\t881250949\n"
    )
    assert (list_triples(data), data.has_timestamps) == ([(1, 2, 3)], True)
    assert "RecBole" in data.describe()
    assert list_triples(load_text('"User-ID";"ISBN";"Book-Rating"\n"1";"01X";"4"\n')) == [
        (1, "01X", 4)
    ]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("7:\n1,3,2005-09-06\n8:\n1,4,2005-10-19\n", "Netflix Prize"),
        ('[{"user": 1, "movie": 2},\n{"user": 1, "movie": 3}]', "JSON"),
        ("@relation r\n@attribute user numeric\n@data\n1,2,3\n", "ARFF"),
        ("<!DOCTYPE html>\n1,2,3\n", "web page"),
    ],
)
@pytest.mark.parametrize("implicit", [False, True])
def test_unsupported_layout_is_named(load_text, text, name, implicit):
    with pytest.raises(mr.InputError, match=name):
        load_text(text, implicit=implicit)


@pytest.mark.parametrize("header", ["", "a,b,c,d\n", "user,movie,rating,timestamp\n"])
def test_columns_by_position(load_text, header):
    text = header + "B1,U1,5,1400000000\nB2,U1,4,1400000001\n"
    data = load_text(text, columns={"user_id": 1, "movie_id": 0, "rating": 2})
    assert list_triples(data) == [("U1", "B1", 5), ("U1", "B2", 4)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1,2,3\n", {"columns": {"user_id": "viewer"}}, "no column 'viewer'"),
        ("1,2,3\n", {"columns": {"rating": 3}}, "position 3"),
        ("1,2,3\n", {"columns": {"user_id": 1}}, "'movie_id'"),
        ("1,2,3\n", {"columns": {"user_id": 1, "movie_id": 1}}, "both"),
        ("user,movie,rating\n1,2,3\n", {"columns": {"user_id": "movie"}}, "no column 'movie_id'"),
        ("1,2,3\n", {"sheet": "May"}, "not a workbook"),
        ("1,2,3\n", {"day_first": True}, "day_first cannot apply"),
        ("1,2,3\n", {"implicit": True, "scale": 10}, "implicit=True reads no ratings"),
        ("user,movie\n1,2\n", {"scale": 10}, "no column 'rating'"),
        ("1,2,3\n", {"scale": (5, 1)}, "scale must be"),
        ("1,2,3,881250949,x\n", {}, "column 4"),
    ],
)
def test_inapplicable_option_raises_input_error(load_text, text, options, message):
    with pytest.raises(mr.InputError, match=message):
        load_text(text, **options)


def test_options_that_need_a_file(sample):
    for source in (sample, make_ratings(4)):
        with pytest.raises(mr.InputError, match="encoding cannot apply"):
            mr.load(source, encoding="cp1252")


@pytest.mark.parametrize(
    ("header", "late", "early"),
    [
        ("user,movie,rating,date,time\n", "21:30", "9:15"),
        ("user,movie,rating,Watch Date,Watch Time\n", "9:30:00 PM", "9:15:00 AM"),
        ("user,movie,rating,date,time\n", "1709328600", "1709284500"),
        ("", "21.30", "09.15"),
    ],
)
def test_date_and_a_time_are_one_timestamp(load_text, header, late, early):
    data = load_text(
        f"{header}1,2,5,2024-03-01,{late}\n1,2,3,2024-03-01,{early}\n1,3,4,2024-03-02,\n"
    )
    assert list_triples(data) == [(1, 2, 5), (1, 3, 4)]
    assert list(map(str, data.ratings["timestamp"])) == [
        "2024-03-01 21:30:00",
        "2024-03-02 00:00:00",
    ]


def test_tmdb_ids_are_joined_through_the_links(tmp_path):
    movies = pd.DataFrame(
        {
            "id": ["1", "949", "1997-08-20"],
            "title": ["Other", "Heat", None],
            "genres": ["[]", "[{'id': 80, 'name': 'Crime'}]", None],
            "release_date": ["2001-01-01", "1995-12-15", None],
            "vote_average": 7.5,
        }
    )
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating\n1,1,4\n")
    with pytest.raises(mr.InputError, match="TMDB's ids"):
        mr.load(tmp_path, movies=movies)
    (tmp_path / "links.csv").write_text("movieId,imdbId,tmdbId\n1,113277,949\n2,1,\n")
    assert mr.load(tmp_path, movies=movies).movies.values.tolist() == [[1, "Heat", 1995, ["Crime"]]]
    bare = movies.drop(columns=["genres", "release_date"])
    assert mr.load(tmp_path, movies=bare).titles([1]) == ["Heat"]


def format_csv(rows, separator=",", header=None, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows([header, *rows] if header else rows)
    return text.getvalue()


def serialize_frame(rows, method):
    content = io.BytesIO()
    getattr(pd.DataFrame(rows, columns=HEADER), method)(content)
    return content.getvalue()


HEADER = ["userId", "movieId", "rating", "timestamp"]
RECBOLE = ["user_id:token", "item_id:token", "rating:float", "timestamp:float"]
WRITERS = {
    "csv": lambda rows: format_csv(rows, ",", HEADER).encode(),
    "quoted": lambda rows: format_csv(rows, ";", HEADER, quoting=csv.QUOTE_ALL).encode("utf-16"),
    "no header": lambda rows: format_csv(rows, "\t", quoting=csv.QUOTE_NONNUMERIC).encode(),
    "reversed": lambda rows: format_csv([row[::-1] for row in rows], "|", HEADER[::-1]).encode(),
    "double colons": lambda rows: "".join("{}::{}::{}::{}\n".format(*r) for r in rows).encode(),
    "RecBole": lambda rows: gzip.compress(format_csv(rows, "\t", RECBOLE).encode()),
    "parquet": lambda rows: serialize_frame(rows, "to_parquet"),
    "xlsx": lambda rows: serialize_frame(rows, "to_excel"),
}
ids = st.sampled_from([[1, 20, 2**40], ["007", "7", "NA"], ['é "x"', "a,b", "c; d"]])


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(users=ids, movies=ids, data=st.data())
def test_ratings_round_trip_through_each_layout(tmp_path_factory, layout, users, movies, data):
    pairs = st.tuples(st.sampled_from(users[:2]), st.sampled_from(movies[:2]))
    values = st.tuples(st.sampled_from([0.5, 3.0, 4.5]), st.integers(10**9, 2 * 10**9))
    written = {(users[2], movies[2]): (5.0, 10**9), (users[0], movies[0]): (2.0, 10**9)}
    written |= data.draw(st.dictionaries(pairs, values))
    rows = data.draw(st.permutations([(*pair, *value) for pair, value in written.items()]))
    path = tmp_path_factory.getbasetemp() / "round-trip"
    path.write_bytes(WRITERS[layout](rows))
    read = mr.load(path).ratings.astype({"timestamp": "int64"})
    assert list(read.itertuples(index=False, name=None)) == sorted(rows)


def test_amazon_product_first_layout_requires_columns(load_text):
    text = "B000000001,A2ABCDEFGHIJK,5.0,1400000000\n"
    with pytest.raises(mr.InputError, match="'user_id': 1, 'movie_id': 0"):
        load_text(text)
    data = load_text(text, columns={"user_id": 1, "movie_id": 0})
    assert list_triples(data) == [("A2ABCDEFGHIJK", "B000000001", 5)]


def test_doubled_tabs_separate_cells(load_text):
    data = load_text("1\t\t5\t\t-10.0\n1\t\t7\t\t6.0\n", scale=(-10, 10))
    assert list_triples(data) == [(1, 5, 0), (1, 7, 4)]


@pytest.mark.parametrize("last_cells", ["a band,339", "play,27.5,0"])
def test_counts_and_durations_are_not_timestamps(load_text, last_cells):
    text, positions = f"1,7,{last_cells}\n2,8,{last_cells}\n", {"user_id": 0, "movie_id": 1}
    with pytest.raises(mr.InputError, match="'user_id': 0, 'movie_id': 1"):
        load_text(text, implicit=True)
    with pytest.raises(mr.InputError, match="implicit=True"):
        load_text(text, columns=positions)
    data = load_text(text, implicit=True, columns=positions)
    assert (list_triples(data), data.has_timestamps) == ([(1, 7, 5), (2, 8, 5)], False)


@pytest.mark.parametrize("plays", [90, 528])
def test_play_count_error_suggests_implicit(load_text, plays):
    with pytest.raises(mr.InputError, match="implicit=True"):
        mr.Baskets.from_ratings(load_text(f"1,7,2\n2,8,{plays}\n"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Name,Alien,Heat,Casino\nu1,5,4,\nu2,2,,5\nu3,4,4,3\n", {}),
        ("movie,u1,u2,u3\nAlien,5,2,4\nHeat,4,NA,4\nCasino,,5,3\n", {}),
        (",Alien,Heat,Casino\nu1,5,4,0\nu2,2,0,5\nu3,4,4,3\n", {"layout": "wide", "unrated": 0}),
    ],
)
def test_wide_table_gives_ratings(load_text, text, options):
    data = load_text(text, **options)
    assert "7 ratings by 3 users of 3 movies, read from a wide table" in data.describe()
    assert list_triples(data)[2:4] == [("u2", "Alien", 2), ("u2", "Casino", 5)]
    assert data.find("heat") == "Heat"


def test_wide_table_with_numeric_headers(load_text):
    data = load_text("userId,10,20,30\n1,5,4,\n2,2,,5\n")
    assert list_triples(data) == [(1, 10, 5), (1, 20, 4), (2, 10, 2), (2, 30, 5)]


@pytest.mark.parametrize("columns", [None, {"user_id": 0, "movie_id": 1, "rating": 2}])
def test_constant_fourth_column_is_skipped_and_reported(load_text, columns):
    data = load_text("7\t1\t4.25\t1\n7\t2\t2.5\t1\n8\t1\t4.75\t1\n8\t3\t3.5\t1\n", columns=columns)
    assert "4 ratings by 2 users" in data.describe()
    assert (data.has_timestamps, data.cleaning.skipped) == (False, ["the column 3"])


def test_column_is_constant_only_if_all_rows_agree(load_text):
    with pytest.raises(mr.InputError, match="role of column 3"):
        load_text("".join(f"7,{movie},4,{int(movie > 500)}\n" for movie in range(1, 600)))


def test_short_rows_and_title_lines_are_reported(load_text):
    description = load_text("Export\nuser,movie,rating,date\n1,2,4,2024-01-13\n1,3,4\n").describe()
    assert "padded from line 4; nothing dropped; skipped 1 line at the top" in description


def test_milliseconds_order_a_sequence(load_text):
    times = [1700000000100, 1700000000700, 1700000050200, 1700000050900]
    lines = [f"{1 + k // 2},{10 + k % 2 * 10},{time}\n" for k, time in enumerate(times)]
    data = load_text("".join(["user_id,movie_id,timestamp\n", *lines]))
    assert data.ratings["timestamp"].astype("int64").tolist() == times
    assert mr.sequence_rules(data, min_count=2).to_frame()["count"].tolist() == [2]


@pytest.mark.parametrize(
    "movies",
    [
        {"book_id": [1, 2], "isbn": [439023483, 2], "title": ["Emma", "Dune"]},
        {"id": [1, 2], "book_id": [2767052, 3], "title": ["Emma", "Dune"]},
        {"id": [2, 1], "book_id": [1, 2], "title": ["Emma", "Dune"]},
    ],
)
def test_movies_join_on_the_ids_that_ratings_use(load_text, movies):
    data = load_text("user_id,book_id,rating\n1,1,4\n1,2,5\n", movies=pd.DataFrame(movies))
    assert data.titles([1, 2]) == ["Emma", "Dune"]


def test_ambiguous_id_columns_raise_input_error(load_text):
    movies = pd.DataFrame({"id": [2, 1], "film id": [1, 2], "title": ["Emma", "Dune"]})
    with pytest.raises(mr.InputError, match="could each hold the ids"):
        load_text("user,movie,rating\n1,1,4\n1,2,5\n", movies=movies)


@pytest.mark.parametrize("text", ["1,1979,Alien\n2,1995,Heat\n", "1,Alien,1979\n2,Heat,1995\n"])
def test_headerless_movies_with_a_column_of_years(load_text, tmp_path, text):
    (tmp_path / "titles.csv").write_text(text)
    data = load_text("user,movie,rating\n1,1,4\n1,2,5\n", movies=tmp_path / "titles.csv")
    assert data.titles([1, 2]) == ["Alien (1979)", "Heat (1995)"]
    assert data.movies["genres"].tolist() == [[], []]
