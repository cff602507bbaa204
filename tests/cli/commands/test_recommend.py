import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import movierec as mr
from movierec.cli import main, model_cache

MOVIES = """movieId,title,genres
1,Alien (1979),Horror
2,Aliens (1986),Action
3,Sabrina (1954),Romance
4,Sabrina (1995),Romance
5,=1+1 \x1b[2J (2001),Action
"""
LIKES = {"ann": [1, 2], "bob": [1, 2], "cy": [1, 2, 5], "di": [3, 4], "ed": [3, 4], "flo": [3, 4]}


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOVIEREC_CACHE", str(tmp_path / "cache"))
    data = tmp_path / "data"
    data.mkdir()
    rows = [
        f"viewer-{user}{copy},{movie},5\n"
        for user, movies in LIKES.items()
        for movie in movies
        for copy in range(10)
    ]
    (data / "ratings.csv").write_text("userId,movieId,rating\n" + "".join(rows))
    (data / "movies.csv").write_text(MOVIES)
    (data / "links.csv").write_text("movieId,imdbId,tmdbId\n1,0078748,348\n2,0090605,679\n")
    (tmp_path / "mine.csv").write_text(
        "imdbID,Title,Year,Rating\ntt0078748,Mine,1979,5\n,New,2020,5\n"
    )
    return tmp_path


@pytest.fixture
def run_recommend(capsys):
    return lambda *words: (main(["recommend", "--data", "data", *words]), *capsys.readouterr())


@pytest.fixture
def fit_calls(monkeypatch):
    calls, fit = [], model_cache.fit_anonymously
    monkeypatch.setattr(
        model_cache,
        "fit_anonymously",
        lambda *arguments: calls.append(arguments) or fit(*arguments),
    )
    return calls


def list_cached_models(directory):
    return sorted((directory / "cache/models").iterdir())


def test_command_equals_library_result(run_recommend):
    expected = mr.recommenders.favoured_model().fit("data").recommend(liked=["Alien"])
    assert expected["movie_id"].tolist() == [2, 5]
    for _ in ("fitted", "cached"):
        actual = pd.DataFrame(json.loads(run_recommend("Alien", "--format", "json")[1]))
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
    table = pd.read_csv(io.StringIO(run_recommend("--id", "1", "--format", "csv")[1]))
    assert table["title"].tolist() == ["Aliens (1986)", "'=1+1 [2J (2001)"]
    assert run_recommend("Alien", "--format", "letterboxd", "-n", "1")[1] == (
        "Title,Year,imdbID,tmdbID\nAliens,1986,tt0090605,679\n"
    )
    assert (
        run_recommend("Alien", "--min-year", "2000", "Aliens")[1].splitlines()[1].startswith("=1+1")
    )


def test_cache_hit_loads_no_ratings_and_stores_no_profile(run_recommend, directory, monkeypatch):
    run_recommend("Alien")
    (file,) = list_cached_models(directory)
    before = file.read_bytes()
    monkeypatch.setattr(mr, "load", None)
    status, out, err = run_recommend("--profile", "mine.csv")
    assert (status, out.splitlines()[1][:6]) == (0, "Aliens")
    assert "1 of 2 titles matched" in err
    assert "add --data ml-32m" in err
    assert [file.read_bytes() for file in list_cached_models(directory)] == [before]
    assert b"viewer-" not in before


def test_dated_profile_uses_sparse_rules(run_recommend, directory, fit_calls):
    rows = [
        f"{user},{movie},5,{10**9 + 10**5 * (user + step)}\n"
        for user in range(30)
        for step, movie in enumerate([1, 2] if user % 3 else [3, 4])
    ]
    (directory / "data/ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(rows))
    (directory / "diary.csv").write_text("Date,Name,Year,Rating\n2024-03-01,Alien,1979,5\n")
    for _ in ("fitted", "cached"):
        _, out, _ = run_recommend("--profile", "diary.csv")
        assert "you liked Alien (1979)" in " ".join(out.split())
    assert len(fit_calls) == 1
    assert mr.recommenders.load(list_cached_models(directory)[0]).name == "SparseRules"
    assert "you liked Alien" in run_recommend("Alien")[1]
    assert len(list_cached_models(directory)) == 1


def test_changed_data_invalidates_cache_despite_equal_size_and_mtime(run_recommend, directory):
    run_recommend("Alien")
    file = directory / "data/movies.csv"
    stat = file.stat()
    file.write_text(MOVIES.replace("Aliens", "Others"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "Others" in run_recommend("Alien")[1]
    assert len(list_cached_models(directory)) == 1


def test_changed_code_and_parameters_invalidate_cache(
    run_recommend, directory, monkeypatch, fit_calls
):
    code = directory / "package/__init__.py"
    code.parent.mkdir()
    code.write_text("")
    monkeypatch.setattr(mr, "__file__", str(code))
    for words, count in (([], 1), ([], 1), (["--min-rating", "3"], 2), (["--data-scale", "5"], 3)):
        run_recommend("Alien", *words)
        assert len(fit_calls) == count
    code.write_text("# changed")
    run_recommend("Alien")
    assert len(fit_calls) == 4


def test_damaged_or_unwritable_cache_changes_no_result(run_recommend, directory, monkeypatch):
    out = run_recommend("Alien")[1]
    (file,) = list_cached_models(directory)
    content = file.read_bytes()
    for damaged in (b"", content[: len(content) // 2], content.replace(b"Aliens", b"Broken")):
        file.write_bytes(damaged)
        assert run_recommend("Alien")[:2] == (0, out)
    monkeypatch.setenv("MOVIEREC_CACHE", "mine.csv")
    assert run_recommend("Alien")[:2] == (0, out)


@pytest.mark.parametrize(
    ("limit", "value", "expected_count"), [("MAX_MODELS", 2, 2), ("MAX_BYTES", 1, 1)]
)
def test_cache_is_bounded(
    run_recommend, directory, monkeypatch, fit_calls, limit, value, expected_count
):
    monkeypatch.setattr(model_cache, limit, value)
    for stars in "1233":
        run_recommend("Alien", "--min-rating", stars)
    assert len(list_cached_models(directory)) == expected_count
    assert len(fit_calls) == 3


def test_concurrent_runs_share_the_cache(directory):
    def recommend_first(_):
        file = model_cache.get_cache_path("data", {}, 4)
        if not (model := model_cache.read_model(file)):
            model_cache.write_model(model := model_cache.fit_anonymously(mr.load("data"), 4), file)
        return model.recommend(["Alien"])["movie_id"][0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(recommend_first, range(6))) == [2] * 6
    assert len(list_cached_models(directory)) == 1


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("", "--profile FILE"),
        ("Sabrina", "give the id with --id"),
        ("Alein", "Did you mean 'Alien (1979)'"),
        ("mine.csv", "put --profile before it"),
        ("--profile nothing.csv", "no file nothing.csv"),
        ("--profile ten.txt", "such as --scale 10."),
        ("--profile none.txt", "0 of 1 titles matched"),
        ("--id 9", "No movie has the id 9"),
        ("Alien --min-year 2000 --max-year 1990", "--min-year (2000) is after --max-year"),
    ],
)
def test_invalid_input_prints_one_line(run_recommend, directory, words, hint):
    (directory / "ten.txt").write_text("Alien, 9")
    (directory / "none.txt").write_text("Nothing Like It")
    status, out, err = run_recommend(*words.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert hint in err


def test_unknown_title_fails_before_fitting(run_recommend, fit_calls):
    assert run_recommend("Alein")[0] == 1
    assert not fit_calls


def test_unquoted_title_is_rejected(run_recommend, directory):
    (directory / "data/movies.csv").write_text(MOVIES + "6,Alien Aliens (1999),Action\n")
    status, _, err = run_recommend("Alien", "Aliens")
    assert status == 1
    assert 'in quotes: "Alien Aliens"' in err
    assert run_recommend("Alien (1979)", "Aliens")[0] == 0


def test_inapplicable_option_is_rejected(run_recommend):
    assert "use --data-scale" in run_recommend("Alien", "--scale", "10")[2]
    assert "no file ~old.csv" in run_recommend("--profile", "~old.csv")[2]
    with pytest.raises(SystemExit):
        run_recommend("--profile", "mine.csv", "--profile", "mine.csv")


def test_title_matches_are_reported_with_cached_model(capsys):
    for _ in ("fitted", "cached"):
        assert main(["recommend", "Parasite", "Joker", "Lord of the Rings"]) == 1
        assert "The Fellowship of the Ring (2001)" in capsys.readouterr().err
    assert main(["recommend", "Parasite", "Joker"]) == 0
    assert "'Parasite' for Parasite (1982); 'Joker' for Joker (2012)" in capsys.readouterr().err


def test_person_flag_selects_rows(run_recommend, directory):
    (directory / "ours.csv").write_text(
        "Profile Name,Start Time,Title,Supplemental Video Type\n"
        "Ann,2025-01-01 20:00:00,Alien,\nBob,2025-01-01 20:00:00,Aliens,\n"
    )
    assert '--person "Ann"' in run_recommend("--profile", "ours.csv")[2]
    status, out, err = run_recommend("--profile", "ours.csv", "--person", "Ann")
    assert (status, out.splitlines()[1][:6]) == (0, "Aliens")
    assert "Read Netflix's viewing activity: 1 of 1 titles matched.\nTook 'Alien' for" in err


def test_new_options_give_the_library_result(capsys, sample):
    def run_command(*words):
        assert main(["recommend", "Alien", "Fargo", "--format=json", *words]) == 0
        out, err = capsys.readouterr()
        return [row["movie_id"] for row in json.loads(out)], err

    model, liked = mr.recommenders.favoured_model().fit(sample), ["Alien", "Fargo"]
    default_ids = run_command()[0]
    for words, expected in [
        (["--novelty=0.7"], model.recommend(liked, novelty=0.7)),
        (["--diversity=0.7"], model.recommend(liked, diversity=0.7)),
        (["--member=Toy Story; Shrek"], model.recommend_group([liked, ["Toy Story", "Shrek"]])),
    ]:
        assert run_command(*words)[0] == expected["movie_id"].tolist() != default_ids
    ids, err = run_command("--watchlist=Aliens; Barbie")
    assert ids == [1200]
    assert "Not found: 'Barbie'" in err


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_cache_is_owner_only(run_recommend, directory):
    (directory / "cache/models").mkdir(parents=True, mode=0o755)
    run_recommend("Alien")
    for path in (directory / "cache/models", *list_cached_models(directory)):
        assert path.stat().st_mode & 0o077 == 0
