"""The notebooks' own code on data unlike the sample. It runs in this process, for speed."""

import re
import sys
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import movierec as mr
from movierec.running.notebooks import find_notebook, list_notebooks

NAMES = [notebook.name for notebook in list_notebooks() if not notebook.missing_modules]
FAST_PARAMETERS = {"neural_epochs": 2, "lightfm_epochs": 2, "embedding_model": None, "folds": 2}


class NotebookStopped(Exception):
    pass


class NotebookRun:
    """A notebook's variables, what it recorded, and the text of its answer and its page."""

    def __init__(self, name, monkeypatch, capsys, parameters, edits):
        self.variables, self.recorded, self.page, self.summary = {}, [], "", ""

        def stop(reason):
            raise NotebookStopped(reason)

        monkeypatch.setattr(mr.running, "record", lambda frame: self.recorded.append(frame.copy()))
        monkeypatch.setattr(mr.running, "stop", stop)
        monkeypatch.setattr(mr.plots, "setup", lambda: None)
        labels, set_text = [], Text.set_text
        monkeypatch.setattr(
            Text, "set_text", lambda self, text: (labels.append(str(text)), set_text(self, text))[1]
        )
        for cell in find_notebook(name).content.cells:
            tags, code = cell.metadata.get("tags", []), cell.source
            if cell.cell_type != "code":
                continue
            for old, new in edits.items():
                code = code.replace(old, new)
            try:
                exec(code, self.variables)
            except NotebookStopped as reason:
                self.summary = str(reason)
                break
            if "parameters" in tags:
                self.variables |= FAST_PARAMETERS | parameters
            output = capsys.readouterr().out
            self.page += output
            self.summary += output * ("answer" in tags)
        self.figure_text = " ".join(labels)


@pytest.fixture
def run_notebook(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda name, edits=None, **parameters: NotebookRun(
        name, monkeypatch, capsys, parameters, edits or {}
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A tiny file, and two user clusters, rated out of 10 and as a log. Ids are addresses."""
    directory = tmp_path_factory.mktemp("data")
    rows = ["a,Alien,5", "a,Heat,4", "a,Fargo,2", "b,Alien,4", "b,Heat,5", "c,Jaws,4"]
    tiny = "user,title,rating\n" + "\n".join(row.replace(",", "@example.org,", 1) for row in rows)
    (directory / "tiny.csv").write_text(tiny)
    random = np.random.default_rng(0)
    users, movies = np.indices((60, 40)).reshape(2, -1)
    in_cluster = users % 2 == movies % 2
    stars = random.integers(1, 6, len(users)) + 5 * in_cluster
    table = pd.DataFrame(
        {"user": [f"u{user}@example.org" for user in users], "movie": movies, "rating": stars}
    )
    table["timestamp"] = 10**9 + random.permutation(len(users)) * 3600
    table = table[random.random(len(users)) < np.where(in_cluster, 0.6, 0.1)]
    table.to_csv(directory / "tens.csv", index=False)
    table.drop(columns="rating").to_csv(directory / "log.csv", index=False)
    return {file.stem: str(file) for file in directory.iterdir()}


# The explorer fits its model in another process, and has tests of its own.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "12-explorer"])
@pytest.mark.parametrize("layout", ["tiny", "tens", "log"])
def test_notebook_answers_or_stops_and_shows_no_user_id(run_notebook, files, name, layout):
    reading = {"scale": 10} if layout == "tens" else {}
    result = run_notebook(name, data=files[layout], reading=reading)
    assert result.summary.strip()
    assert "@example" not in result.page + result.summary + result.figure_text, (
        "a user id that nobody requested"
    )
    assert "(no rows)" not in result.page, "pass `empty=` to show()"
    assert " nan" not in result.summary.lower()
    assert (result.page + result.summary).count("no stars") <= (layout == "log")
    insufficient = {"08", "09"} | (
        {"02", "04", "05", "06", "07", "10", "15"} if layout == "tiny" else set()
    )
    assert result.summary.startswith("This data cannot") >= (name[:2] in insufficient)


def test_comparisons_run_without_surprise_and_implicit(run_notebook, files, monkeypatch):
    for module in ("surprise", "implicit"):
        monkeypatch.setitem(sys.modules, module, None)
    for name in ("compare", "rating-prediction"):
        [table] = run_notebook(name, data=files["tens"], reading={"scale": 10}).recorded
        assert "ItemNeighbours" in set(table["model"])
        assert not {"SVD", "ALS", "Genres"} & set(table["model"])


def test_single_basket_cohort_is_reported_as_an_explosion(run_notebook):
    result = run_notebook("rules", movie="A Pyromaniac's Love Story", min_support=0.2)
    [row] = result.recorded[0].to_dict("records")
    assert (row["cohort_rules"], row["exploded"]) == (1_242_110, True)
    assert result.summary.startswith(
        "This data cannot say. A Pyromaniac's Love Story (1995) is in 1"
    )


def test_pattern_limit_is_recorded_and_the_movie_is_answered(run_notebook):
    result = run_notebook("rules", min_support=0.05, max_patterns=100)
    assert result.recorded[0].loc[0, ["rules", "exploded"]].tolist() == [None, True]
    assert result.summary.startswith("Toy Story 2 (1999) goes best with Toy Story (1995): 38.4%")


@pytest.mark.parametrize(
    ("rows", "min_support", "min_confidence", "itemsets", "rules"),
    [
        (["m b", "m t", "b t", "m b t"], 0.25, 0.6, 7, 6),
        (["a b"] * 7 + ["c"] * 18, 0.28, 0.8, 4, 2),  # exactly on the support
        (["a b"] * 4 + ["a"], 0.2, 0.8, 3, 2),  # exactly on the confidence
    ],
)
def test_every_miner_finds_the_expected_counts(
    run_notebook, rows, min_support, min_confidence, itemsets, rules
):
    Path("baskets.txt").write_text("\n".join(rows))
    thresholds = {"min_support": min_support, "min_confidence": min_confidence}
    [table] = run_notebook("miners", baskets="baskets.txt", **thresholds).recorded
    assert table[["itemsets", "rules"]].to_numpy().tolist() == [[itemsets, rules]] * 4
    assert table["same answer"].all()


def test_miner_with_a_wrong_lift_is_reported(run_notebook):
    Path("baskets.txt").write_text("a b\na b\na\nc\n")
    wrong = {"rule.lift)": "rule.lift + 0.01)"}
    summary = run_notebook("miners", wrong, baskets="baskets.txt", min_support=0.25).summary
    assert summary.startswith("No. These differ from movierec: efficient-apriori.")


def test_metadata_is_joined_only_if_it_has_no_titles(run_notebook):
    plots = pd.DataFrame({"tmdbId": [8844], "plot": ["A board game comes to life."]})
    plots.to_csv("ids.csv", index=False)
    assert len(run_notebook("09", metadata="ids.csv", n_topics=2).variables["movies"]) == 9125
    plots.assign(title="Mine", genres="Drama|War").to_csv("titled.csv", index=False)
    assert run_notebook("09", metadata="titled.csv").variables["movies"]["title"].tolist() == [
        "Mine"
    ]


def test_single_title_matches_and_invalid_profile_writes_no_file(run_notebook, files):
    assert (
        "1 of 1 titles matched"
        in run_notebook("my-movies", data=files["tiny"], titles="Heat").summary
    )
    [saved] = Path("my-recommendations").glob("*.csv")
    before = saved.read_text()
    for mistake in ({"profile": "ratings.cvs"}, {"profile": "Alien"}, {"titles": ["Qwerty"]}):
        with pytest.raises(mr.InputError):
            run_notebook("my-movies", data=files["tiny"], **mistake)
    assert [file.read_text() for file in saved.parent.glob("*.csv")] == [before]


def test_rules_at_work_groups_by_user_attributes_and_saves_rules(run_notebook, files):
    plans = ["basic", "family"] * 30  # the two clusters
    pd.DataFrame({"user_id": [f"u{user}@example.org" for user in range(60)], "plan": plans}).to_csv(
        "users.csv", index=False
    )
    result = run_notebook("rules-at-work", data=files["log"], users="users.csv", export_to="out")
    assert {name: len(group) for name, group in result.variables["groups"].items()} == {
        "plan=basic": 30,
        "plan=family": 30,
    }
    assert len(mr.load_rules("out/rules.parquet")) == result.recorded[0]["rules"][0]
    with pytest.raises(mr.InputError, match="plan"):
        run_notebook("rules-at-work", data=files["log"], users="users.csv", group_by="country")


def test_printed_command_keeps_the_data_parameter(run_notebook, files):
    assert f"data={files['tiny']}" in run_notebook("my-movies", data=files["tiny"]).summary


def solve_exercises(variables):
    """Answer the exercises of 13-apriori by enumeration, from what its page shows."""
    orders = [set(order) for order in variables["orders"]]

    def count_orders(*items):
        return sum(order.issuperset(items) for order in orders)

    items = sorted(item for item in set.union(*orders) if count_orders(item) >= 2)
    [pruned] = [
        [a, b, c]
        for a, b, c in combinations(items, 3)
        if min(count_orders(a, b), count_orders(a, c)) >= 2 > count_orders(b, c)
    ]
    left, target = variables["left"].split(" + "), variables["target"]
    supports = [
        count_orders(target, a, b) / count_orders(target)
        for a, b in permutations(set.union(*orders), 2)
        if count_orders(target, a, b) == count_orders(target, a) >= count_orders(target) / 4
    ]
    return [
        len(items) * (len(items) - 1) // 2,
        pruned,
        round(100 * count_orders(*left, variables["right"]) / count_orders(*left), 1),
        len(supports),
        round(max(supports), 2),
        variables["size"] * (variables["size"] - 1),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_exercises_record_right_and_wrong_answers(run_notebook, files, seed):
    options = {"data": files["tiny"], "seed": seed}
    unanswered = run_notebook("apriori", **options)
    assert unanswered.page.count("Worked solution:") == 7
    assert unanswered.recorded[0]["exercise_1"].item() == "unanswered"
    for answers, body, expected in [
        (
            solve_exercises(unanswered.variables),
            "np.bitwise_and.reduce(bitsets).bit_count()",
            "right",
        ),
        ([99, ["tea"], 0.01, 99, 0.01, 99], "1 / 0", "wrong"),
    ]:
        options |= {f"answer_{number}": value for number, value in enumerate(answers, 1)}
        result = run_notebook(
            "apriori", {"return None": f"return {body}"}, solutions=False, **options
        )
        assert result.recorded[0].filter(like="exercise").iloc[0].tolist() == [expected] * 7
        assert "Worked solution" not in result.page


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        (notebook.name, parameter)
        for notebook in list_notebooks()
        for parameter in notebook.defaults
        if parameter.endswith("_support")
    ],
)
def test_remedy_for_a_count_given_as_support_works(run_notebook, files, name, parameter):
    options = {"data": files["log"]}
    if name.startswith("09"):  # it needs genres
        options = {"n_topics": 2, "max_words": 50}
    with pytest.raises(mr.InputError) as error:
        run_notebook(name, **options, **{parameter: 6})
    if "min_count=6" in str(error.value):
        assert "min_count" in find_notebook(name).defaults
        assert run_notebook(name, **options, min_count=6).summary


@pytest.mark.parametrize("supports", ["[0.2, 0.4]", 0.2])
def test_sweep_accepts_supports_as_papermill_passes_them(run_notebook, files, supports):
    result = run_notebook("sweep", data=files["log"], supports=supports, reading="{}")
    assert list(result.variables["supports"][:2]) == [0.2, 0.3]


def test_rules_notebook_mentions_no_movies_on_other_baskets(run_notebook):
    Path("orders.txt").write_text("tea,milk\nbread,jam\neggs\n" * 30 + "tea,milk,jam\n")
    result = run_notebook("rules", baskets="orders.txt", movie="tea")
    assert result.summary.startswith("milk goes best with tea")
    prose = [c.source for c in find_notebook("rules").content.cells if c.cell_type == "markdown"]
    assert not re.findall(
        r"(?i)\b(?:movie|fan|viewer)s?\b", " ".join([result.page, result.figure_text, *prose])
    )
