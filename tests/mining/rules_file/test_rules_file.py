import json
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import movierec as mr
from movierec.mining import rules_file
from movierec.mining.recount import build_prefix_tree
from movierec.mining.saved_baskets import build_pair_rules

FIXTURE = Path(__file__).with_name("version-1.parquet")


def build_fixture_rules():
    """Return the rules that the fixtures were saved from."""
    rows = [
        (user, movie, 5) for user in range(1, 7) for movie in (10, 20, 30) if user % 4 or movie < 30
    ]
    ratings = pd.DataFrame(
        [*rows, (7, 10, 1), (7, 40, 5)], columns=["user_id", "movie_id", "rating"]
    )
    titles = ["Amélie (2001)", "Heat (1995)", "Alien (1979)", "Brazil (1985)", "Unrated (2000)"]
    movies = pd.DataFrame({"movie_id": [10, 20, 30, 40, 50], "title": titles})
    baskets = mr.Baskets.from_ratings(mr.load(ratings, movies=movies), dislikes=2)
    return mr.apriori(baskets, min_count=1).rules(0.8).assign(team="night", share=0.5)


@pytest.fixture
def round_trip(tmp_path):
    def save_and_load(rules):
        rules.save(tmp_path / "rules.parquet")
        return mr.load_rules(tmp_path / "rules.parquet")

    return save_and_load


def assert_same(first, second):
    for titles in False, True:
        pd.testing.assert_frame_equal(first.to_frame(titles), second.to_frame(titles))


def test_operations_give_equal_results_after_loading(sample, round_trip, monkeypatch):
    monkeypatch.setattr(rules_file, "_ROW_GROUP_SIZE", 500)
    baskets = mr.Baskets.from_ratings(sample)
    rules = mr.apriori(baskets, 0.1).rules(0.5).assign(big=lambda r: r["count"] > 90)
    loaded = round_trip(round_trip(rules))
    for step in [
        lambda r: r,
        lambda r: r.filter(antecedent="the matrix", none_of=["Jumanji", "Fargo"]),
        lambda r: r[::2].non_redundant(),
        lambda r: r[::2].significant(),
        lambda r: r.significant(test="fisher", correction="holm"),
        lambda r: r.sort("improvement").assign(phi=lambda r: r["phi"]),
        lambda r: r.measured_on(baskets.sample(200)).significant(1),
        lambda r: (r[:9] | rules[5:20]).significant(1).sort("count")[:1].measured_on(baskets),
        lambda r: r[:9] | round_trip(rules[5:20]),
        lambda r: rules - r[3:],
    ]:
        assert_same(step(loaded), step(rules))
    pd.testing.assert_frame_equal(loaded.apply(baskets), rules.apply(baskets))
    assert loaded.table().equals(rules.table())


@pytest.mark.parametrize(
    "items",
    [
        ["007", 7, "7"],
        [2**70, 1],
        [0.5, 1.5],
        [("a", 1), ("b", (2, 3))],
        [2, True],
        ["é\n", "=x"],
        [],
    ],
)
def test_item_labels_round_trip(round_trip, items):
    rules = mr.apriori(mr.Baskets.from_transactions([items, items, []])).rules()
    assert repr(list(round_trip(rules))) == repr(list(rules))


def test_other_tools_read_the_table(tmp_path):
    rules = build_fixture_rules()
    rules.save(tmp_path / "rules.parquet")
    table = pd.read_parquet(tmp_path / "rules.parquet")
    assert table["antecedents.titles"].tolist() == rules.table(None)["antecedents"].tolist()
    assert table["lift"].tolist() == rules["lift"].tolist()


@pytest.mark.parametrize("version", [1, 2])
def test_fixture_of_each_version_loads_completely(version):
    loaded = mr.load_rules(FIXTURE.with_name(f"version-{version}.parquet"))
    assert_same(loaded.significant(1), build_fixture_rules().significant(1))
    rule = loaded.filter(antecedent="disliked amelie")[0]
    assert (rule.consequents, rule.count, rule.lift, rule.team) == ((40,), 1, 7, "night")


def test_operation_that_needs_baskets_raises_input_error(round_trip, monkeypatch):
    monkeypatch.setattr(rules_file, "MAX_RECORDED_RULES", 1)
    baskets = mr.Baskets.from_transactions([["a", "b", "c"], ["a", "b"], ["c"]])
    loaded = round_trip(mr.apriori(baskets.containing("a")).rules())
    for step in loaded.significant, lambda: loaded["improvement"]:
        with pytest.raises(mr.InputError, match="measured_on"):
            step()
    with pytest.raises(mr.InputError, match="before you save"):
        loaded.from_target()


def test_corrupt_file_raises_or_loads_unchanged(tmp_path):
    content_bytes, expected, path = (
        FIXTURE.read_bytes(),
        repr(list(build_fixture_rules())),
        tmp_path / "damaged",
    )
    for offset in range(0, len(content_bytes), 23):
        path.write_bytes(
            content_bytes[:offset]
            + bytes([content_bytes[offset] ^ 4])
            + content_bytes[offset + 1 :]
        )
        with suppress(mr.MovierecError):
            assert repr(list(mr.load_rules(path))) == expected
    for content in b"", content_bytes[:-9], b"antecedents,consequents\n":
        path.write_bytes(content)
        with pytest.raises(mr.InputError, match="is damaged"):
            mr.load_rules(path)


def test_unsupported_file_error_names_the_cause(tmp_path):
    path = tmp_path / "rules.parquet"
    with pytest.raises(mr.InputError, match="There is no file"):
        mr.load_rules(path)
    build_fixture_rules().to_parquet(path)
    with pytest.raises(mr.InputError, match=r"not written by rules\.save"):
        mr.load_rules(path)
    newer = {"movierec.rules": json.dumps({"version": rules_file.VERSION + 1})}
    pq.write_table(pq.read_table(FIXTURE).replace_schema_metadata(newer), path)
    with pytest.raises(mr.InputError, match="newer movierec"):
        mr.load_rules(path)
    with pytest.raises(mr.TooManyPatterns, match="max_patterns"):
        mr.load_rules(FIXTURE, max_patterns=1)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "rules.parquet"
    path.write_text("old")
    with pytest.raises(mr.InputError, match="numbers, text or tuples"):
        mr.apriori(mr.Baskets.from_transactions([[date(2020, 1, 1), 1]])).rules().save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_operations_accept_rules_with_hundreds_of_items(round_trip):
    baskets = mr.Baskets.from_transactions([range(400), range(400), range(300), [400]])
    offsets, items = (
        np.cumsum([0, 300, 299, 100, 100]),
        [*range(300), *range(299), *[*range(300, 400)] * 2],
    )
    tree, nodes = build_prefix_tree(baskets, offsets, np.array(items))
    rules = round_trip(
        mr.Rules(
            tree,
            nodes[:2],
            nodes[2:],
            np.full(2, 2, np.int32),
            2,
            None,
            0,
            None,
            hypothesis_counts={399: 1, 400: 1},
        )
    )
    assert (
        rules["confidence"].tolist()
        == rules.measured_on(baskets)["confidence"].tolist()
        == [2 / 3] * 2
    )
    assert rules.non_redundant().lengths.tolist() == [399]
    assert (rules[:1] | rules.measured_on(baskets)).lengths.tolist() == [400, 399]
    assert rules.apply(baskets, n=1000)["item"].nunique() == 100
    with pytest.raises(mr.TooManyPatterns, match="max_len"):
        rules.measure("improvement")


def test_file_holds_only_the_items_of_its_rules(tmp_path):
    path = tmp_path / "rules.parquet"
    build_fixture_rules().filter(only=["Heat", "Alien"]).save(path)
    header = json.loads(pq.read_metadata(path).metadata[b"movierec.rules"])
    assert (sorted(header["items"]), header["movies"]["title"]) == ([20, 30], ["Heat", "Alien"])
    loaded = mr.load_rules(path)
    assert len(loaded.filter(antecedent="Brazil")) == len(loaded.filter(kinds="disliked")) == 0
    assert loaded.apply([["Alien", "Brazil", "disliked Up"]])["item"].tolist() == [20]


def test_title_of_an_omitted_movie_matches_no_other(sample, round_trip):
    rules = mr.apriori(mr.Baskets.from_ratings(sample), 0.05, 2).rules(0.2)
    loaded = round_trip(rules.filter(antecedent="Toy Story 2", consequent_none_of="Toy Story"))
    assert len(loaded.filter(antecedent="toy story 2")) == len(loaded) > 0
    assert len(loaded.filter(antecedent="Toy Story")) == 0


def test_pair_rules_need_no_baskets(sample, round_trip):
    counts = np.array([50, 20, 0])
    rules = build_pair_rules([1, 2, 3], sample.catalogue, 100, counts, [1], [0], [15], weight=[2.0])
    rule = round_trip(rules).filter(antecedent="Jumanji")[0]
    assert (rule.consequents, rule.confidence, rule.lift, rule.weight) == ((1,), 0.75, 1.5, 2)
