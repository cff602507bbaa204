import pandas as pd
import pytest

import movierec as mr
from movierec.cli import main
from movierec.study import replication


def get_figures(table, column="this_run"):
    return dict(zip(table["figure"], table[column], strict=True))


@pytest.fixture
def tiny_directory(tmp_path):
    """Movie 1's cohort has 27 rules: 5 · 4 among movies 2 to 6, and 7 that point at movie 1."""
    liked = {1: [1, 2, 3, 4, 5, 6], 2: [1, 2, 3, 4, 5, 6], 3: [1, 7], 4: [1, 8], 5: [9]}
    liked |= {6: [1, 7], 7: [1, 8]}
    rows = [(user, movie, 4.5) for user, movies in liked.items() for movie in movies]
    path = tmp_path / "ml-20m" / "ratings.csv"
    path.parent.mkdir()
    pd.DataFrame(rows, columns=["userId", "movieId", "rating"]).to_csv(path, index=False)
    return str(path.parent)


def test_other_data_claims_no_match_whatever_its_name(tiny_directory, capsys):
    assert main(["replicate", "--data", tiny_directory]) == 0
    output = capsys.readouterr().out
    assert output.count("not compared") == 19
    assert "no match is claimed" in output
    assert "matches" not in output


def test_the_studys_data_gets_a_verdict_for_each_figure(tiny_directory, monkeypatch, capsys):
    monkeypatch.setattr(replication, "ML_20M", (21, 7, 9, 4.5))
    table = replication.replicate(mr.load(tiny_directory))
    actual, matches = get_figures(table), get_figures(table, "matches")
    assert actual["Mean basket"] == "3.3"
    assert actual["Rules of movie 1, Toy Story (1995), at 30%"] == "27"
    assert actual["Movies with no rules at 30%"] == "1"
    assert [name for name in matches if matches[name]] == [
        "Lift 1, among rules that contain the target"
    ]
    main(["replicate", "--data", tiny_directory])
    assert "1 of 19 figures match" in capsys.readouterr().out


@pytest.mark.parametrize(
    "facts", [(22, 7, 9, 4.5), (21, 8, 9, 4.5), (21, 7, 8, 4.5), (21, 7, 9, 4)]
)
def test_one_differing_fact_rules_the_data_out(tiny_directory, monkeypatch, facts):
    monkeypatch.setattr(replication, "ML_20M", facts)
    assert not replication.is_ml_20m(mr.load(tiny_directory))


@pytest.mark.parametrize(
    ("title", "has_value"), [("Toy Story (1995)", True), ("Heat (1995)", False)]
)
def test_the_studys_ids_have_values_only_for_the_same_movies(tiny_directory, title, has_value):
    movies = pd.DataFrame({"movie_id": [1, 12, 56], "title": [title, "Fargo (1996)", "Up (2009)"]})
    table = replication.replicate(mr.load(tiny_directory, movies=movies))
    by_id = table[table["figure"].str.contains(r"(?i)ids|movie \d|named|their|143")]
    values = by_id.loc[by_id["this_run"] != replication.NOT_APPLICABLE, "this_run"]
    assert len(by_id) == 9
    assert values.tolist() == ["27"] * has_value


def test_text_ids_leave_nothing_to_sweep():
    ratings = pd.DataFrame({"user_id": [1, 1], "movie_id": ["a", "b"], "rating": [5, 5]})
    actual = get_figures(replication.replicate(mr.load(ratings)))
    assert actual["Movies with 1 to 500 rules"] == "0"
    assert actual["Everyone's rules at 8%, confidence 80%, length 3"] == "2"


def test_the_groups_of_ml_latest_small_are_the_known_ones(shared_data, monkeypatch):
    data = mr.load(shared_data / "ml-latest-small")
    monkeypatch.setattr(replication, "ML_20M", (100_836, 610, 9_724, 3.501557))
    table = replication.replicate(data)
    actual, matches = get_figures(table), get_figures(table, "matches")
    assert actual["Movies with over 500 rules"] == "126"
    assert actual["Movies with no rules at 30%"] == str(80 - 39)  # 39 of the ids are absent
    assert matches["Most common genres"]
    assert not matches["Movies with over 500 rules"]
