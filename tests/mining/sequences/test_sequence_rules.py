import tracemalloc
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

import movierec as mr
from movierec.mining.sequences import search
from movierec.mining.sequences.search import count_contemporary_orders

START = pd.Timestamp("2024-01-01")


def build_table(rows, *more):
    table = pd.DataFrame(rows, columns=["user", "movie", "date", *more])
    return table.assign(date=START + pd.to_timedelta(table["date"], "D"))


def count_by_brute_force(rows, within, max_len, sign=1):
    """Users by rule, from rows of user, item, day and whether it is a like."""
    users = defaultdict(set)
    for user, consequent, day, liked in rows:
        days = [sign * row[2] for row in rows if row[0] == user]
        earlier = set()
        for other, item, then, item_liked in rows:
            first, last = sign * then, sign * day
            if other != user or first >= last or not (liked and item_liked) or item == consequent:
                continue
            if isinstance(within, str):
                close = last - first <= int(within[:-1])
            else:
                close = within is None or sum(first < d < last for d in days) < within
            earlier |= {item} if close else set()
        for size in range(1, max_len):
            for antecedent in combinations(sorted(earlier), size):
                users[antecedent, (consequent,)].add(user)
    return users


def assert_matches_brute_force(rules, rows, within, max_len, min_count):
    forward, backward = (count_by_brute_force(rows, within, max_len, sign) for sign in (1, -1))
    likes = defaultdict(set)
    for user, item, _, liked in rows:
        likes[user] |= {item} if liked else set()
    expected = {
        rule: (
            n,
            len(backward[rule]),
            n / sum(set(rule[0]) <= user_likes for user_likes in likes.values()),
        )
        for rule, users in forward.items()
        if (n := len(users)) >= min_count
    }
    actual = {
        (r.antecedents, r.consequents): (r.count, r.reverse_count, r.confidence) for r in rules
    }
    assert len(rules) == len(expected)
    assert actual == expected


ROWS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(1, 5), st.integers(0, 7), st.integers(0, 4)),
    min_size=1,
    max_size=40,
)
SETTINGS = st.sampled_from([None, 1, 2, 4, "1D", "3D"]), st.integers(2, 4), st.integers(1, 3)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(ROWS, *SETTINGS, st.sampled_from([1, 7, 2**17]))
def test_events_with_repeats_agree_with_brute_force(rows, within, max_len, min_count, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_BLOCK_WINDOWS", block)
        table = build_table([row[:3] for row in rows])
        rules = mr.sequence_rules(table, max_len=max_len, min_count=min_count, within=within)
    assert_matches_brute_force(
        rules, [(*row[:3], True) for row in rows], within, max_len, min_count
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(ROWS, *SETTINGS)
def test_likes_among_ratings_agree_with_brute_force(rows, within, max_len, min_count):
    rows = [(*row[:3], row[3] > 0) for row in {row[:2]: row for row in rows}.values()]
    assume(any(row[3] for row in rows))
    table = build_table([(*row[:3], 5 if row[3] else 1) for row in rows], "rating")
    data = mr.load(table, scale=5)
    rules = mr.sequence_rules(data, max_len=max_len, min_count=min_count, within=within)
    assert_matches_brute_force(rules, rows, within, max_len, min_count)


def test_any_table_of_who_what_and_when():
    table = pd.DataFrame(
        {"card": [*"aabb"], "sku": ["tent", "pegs"] * 2, "visit": [1, 2, 0.5, 0.7]}
    )
    moments = pd.to_datetime([1, 2, 3, 4], unit="ms", utc=True)
    for visits in table["visit"], moments, ["1 May 2024", "2 May 2024"] * 2:
        rules = mr.sequence_rules(table.assign(visit=visits), who="card", what="sku", when="visit")
        assert rules.table()[["antecedents", "consequents", "count"]].to_numpy().tolist() == [
            ["tent", "pegs", 2]
        ]


def test_order_test_equals_the_sign_test(sample):
    rules = mr.sequence_rules(sample, min_count=15, within=10)
    tested = rules.significant(alpha=1)
    for rule in tested.head(20):
        trials = rule.contemporary_count + rule.contemporary_reverse_count
        expected = binomtest(rule.contemporary_count, trials, 0.5, "greater").pvalue
        assert rule.p_value == pytest.approx(expected)
    assert len(rules.significant().filter("The Godfather", "The Godfather: Part II")) == 1
    assert len(rules.significant().filter("The Godfather: Part II", "The Godfather")) == 0


def test_contemporary_counts_equal_the_single_pair_function(sample):
    likes = sample.ratings.query("rating >= 4")
    seconds = (likes["timestamp"] - START).dt.total_seconds()
    times = likes.assign(seconds=seconds).pivot(
        index="user_id", columns="movie_id", values="seconds"
    )
    for rule in mr.sequence_rules(sample, min_count=15)[::100]:
        expected = count_contemporary_orders(times[rule.antecedents[0]], times[rule.consequents[0]])
        assert (rule.contemporary_count, rule.contemporary_reverse_count) == expected


def test_longer_rules_count_a_subset_of_their_parts_contemporaries(sample):
    rules = mr.sequence_rules(sample, min_count=35, max_len=3)
    counts = {(rule.antecedents, rule.consequents): rule.contemporary_count for rule in rules}
    longer = {rule: count for rule, count in counts.items() if len(rule[0]) == 2}
    assert sum(longer.values()) > 0
    for (antecedents, consequents), count in longer.items():
        assert count <= min(counts[(item,), consequents] for item in antecedents)


@pytest.mark.parametrize("as_text", [False, True])
def test_subsecond_times_keep_their_order_and_their_gap(tmp_path, as_text):
    milliseconds = 1_700_000_000_000 + np.array([100, 700, 2000, 50_200, 50_900, 52_100])
    times = pd.to_datetime(milliseconds, unit="ms").astype(str) if as_text else milliseconds
    table = pd.DataFrame({"user_id": [1] * 3 + [2] * 3, "movie_id": [10, 20, 30] * 2})
    table.assign(timestamp=times).to_csv(tmp_path / "log.csv", index=False)
    for source in tmp_path / "log.csv", table.assign(timestamp=times):
        assert len(mr.sequence_rules(source, min_count=2)) == 3
        rules = mr.sequence_rules(source, min_count=2, within="1s")
        assert [(rule.antecedents, rule.consequents) for rule in rules] == [((10,), (20,))]
        assert len(mr.sequence_rules(source, min_count=2, within="1900ms")) == 3


@pytest.mark.parametrize(("min_count", "max_len"), [(1, 6), (3, 6), (5, 10)])
def test_an_explosion_is_rejected_before_it_is_stored(sample, min_count, max_len):
    mr.sequence_rules(sample, min_count=60, max_len=3)  # compiles the kernels
    tracemalloc.start()
    try:
        with pytest.raises(mr.TooManyPatterns, match="min_count"):
            mr.sequence_rules(sample, min_count=min_count, max_len=max_len)
        assert tracemalloc.get_traced_memory()[1] < 200 * 10**6
    finally:
        tracemalloc.stop()


def test_extended_patterns_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(search, "_MIN_EXTENSION_LIMIT", 0)
    table = build_table([(1, movie, movie) for movie in range(8)])
    with pytest.raises(mr.TooManyPatterns):
        mr.sequence_rules(table, min_count=1, max_len=8, max_patterns=1000)
    assert len(mr.sequence_rules(table, min_count=1, max_len=8, max_patterns=10**5)) == 2**8 - 9


def test_a_result_of_exactly_max_patterns_is_not_rejected():
    table = build_table([(1, movie, movie) for movie in range(8)])
    assert len(mr.sequence_rules(table, min_count=1, max_len=8, max_patterns=2**8 - 9)) == 2**8 - 9


def test_saved_rules_keep_their_order_and_their_test(sample, tmp_path):
    rules = mr.sequence_rules(sample, min_count=15, within="1D")
    rules.save(tmp_path / "rules")
    loaded = mr.load_rules(tmp_path / "rules")
    assert "within 1 day" in loaded.describe()
    pd.testing.assert_frame_equal(loaded.significant().table(), rules.significant().table())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "10"}, "span of time"),
        ({"within": "-1D"}, "span of time"),
        ({"within": 0}, "within must be"),
        ({"max_len": 1}, "max_len must be"),
        ({"who": "nobody"}, "who must name one column"),
        ({"who": "movie"}, "three different"),
        ({"min_rating": 3}, "needs ratings"),
        ({"min_count": 1, "max_patterns": 1}, "passed its limit"),
    ],
)
def test_invalid_argument_raises_input_error(options, message):
    with pytest.raises(mr.MovierecError, match=message):
        mr.sequence_rules(build_table([(1, 1, 0), (1, 2, 1), (1, 3, 2)]), **options)


def test_missing_timestamps_raise_input_error():
    table = build_table([(1, 1, 0, 5), (1, 2, None, 5)], "rating")
    for mine in mr.sequence_rules, lambda data: mr.Baskets.from_ratings(data, gap="1h"):
        with pytest.raises(mr.InputError, match="1 of 2 have none"):
            mine(table)
        with pytest.raises(mr.InputError, match="this data has none"):
            mine(table.drop(columns="date"))


def test_gap_gives_a_basket_per_session():
    rows = [("b", 1, 0, 5), ("a", 4, 9, 5), ("a", 3, 2, 4), ("a", 2, 1, 1), ("a", 1, 0, 5)]
    baskets = mr.Baskets.from_ratings(build_table([*rows, ("a", 5, 5, 2)], "rating"), gap="24h")
    assert [sorted(basket) for basket in baskets.to_lists()] == [[1, 3], [4], [1]]
    assert baskets.ids.tolist() == ["a", "a", "b"]
