from math import floor, log2

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from movierec.mining.statistics import null_models
from movierec.study.holdout import held_out_comparison
from tests import oracle
from tests.release_followers import generate_ratings


@pytest.fixture(scope="module")
def likes(sample):
    return mr.Baskets.from_ratings(sample)


def compute_expected_count(rows, left, right):
    strata = {}
    for row in map(set, rows):
        strata.setdefault(floor(4 * log2(len(row) or 0.5)), []).append(row)
    return sum(
        sum(left <= row for row in group) * sum(right <= row for row in group) / len(group)
        for group in strata.values()
    )


@given(oracle.transactions, st.integers(1, 3))
def test_top_rules_have_the_best_shrunk_lifts(rows, k):
    scores = {}
    for (left, right), n in oracle.mine_rules(oracle.mine_itemsets(rows, 2, 2), 0).items():
        expected = compute_expected_count(rows, left, right)
        if (score := round((n + 3) / (expected + 3), 10)) > 1:
            scores.setdefault(left, []).append((-score, min(right), right))
    best = {(a, c): -score for a, entries in scores.items() for score, _, c in sorted(entries)[:k]}
    rules = mr.top_rules(mr.Baskets.from_transactions(rows), k, alpha=1, prior=3, min_count=2)
    assert oracle.collect_rules(rules, "shrunk_lift") == pytest.approx(best)


def test_also_liked_finds_related_movies_and_not_blockbusters(likes):
    rules = mr.also_liked(likes, "Toy Story")
    titles = rules.table()["also liked"].tolist()
    assert len(titles) == 10
    assert titles[0] == "Toy Story 2 (1999)"
    assert len(set(titles) & set(likes.table(20)["item"])) < 3
    assert rules.measure("p_corrected").max() <= 0.05
    by_size = mr.also_liked(likes, "Toy Story", time_adjusted=False)
    np.testing.assert_allclose(by_size.significant(1, "size")["p_value"], by_size["p_value"])
    assert mr.also_liked(likes, 1, n=3).table().equals(rules.table(3))
    assert mr.also_liked(likes.containing(1), 1).table().equals(rules.table())
    constrained = mr.also_liked(likes, 1, min_support=0.07, min_confidence=0.3)
    assert constrained.measure("support").min() >= 0.07
    assert constrained.measure("confidence").min() >= 0.3


def test_also_liked_reports_insufficient_evidence(sample, likes):
    unrated = np.setdiff1d(sample.movies["movie_id"], likes.items[likes.counts > 0])
    for movie in [likes.items[likes.counts == 2][0], unrated[0], unrated[-1]]:
        rules = mr.also_liked(likes, movie)
        assert rules.to_frame().empty
        assert "too thin" in repr(rules)


def test_also_liked_is_confirmed_more_often_on_held_out_users(likes):
    table = held_out_comparison(likes, movies=30).set_index(["targets", "method"])
    paper, actual = (table.loc["50 likes or more", method] for method in ("paper", "also_liked"))
    assert actual["confirmed"] > paper["confirmed"]
    assert actual["popularity"] < paper["popularity"]


def test_time_adjustment_replaces_contemporaries_with_related_movies(likes):
    def list_partners(movie, **options):
        return " ".join(mr.also_liked(likes, movie, **options).table(None)["also liked"])

    assert "Ace Ventura" in list_partners("Terminator 2: Judgment Day", time_adjusted=False)
    assert "Ace Ventura" not in list_partners("Terminator 2: Judgment Day")
    assert list_partners("Terminator 2: Judgment Day").startswith("The Terminator")
    assert "Crimson Tide" in list_partners("The Silence of the Lambs", time_adjusted=False)
    assert "Crimson Tide" not in list_partners("The Silence of the Lambs", n=200)
    assert "Se7en" in list_partners("The Silence of the Lambs", n=200)


def test_time_model_equals_least_squares_on_dense_features(monkeypatch):
    """With one interval, the splines span the quadratics in a like's time quantile."""
    monkeypatch.setattr(null_models, "KNOT_COUNTS", [1])
    ratings = generate_ratings(300, 60, delay=0.5, lifetime=0.5)
    baskets = mr.Baskets.from_ratings(ratings)
    onehot = pd.crosstab(ratings["user_id"], ratings["movie_id"])
    sizes = onehot.sum(axis=1)
    ratings = ratings.sort_values("timestamp")
    quantiles = (1 / ratings["user_id"].map(sizes)).cumsum() / len(sizes)
    moments = [(quantiles**power).groupby(ratings["user_id"]).mean() for power in range(3)]
    features = np.column_stack(
        [pd.get_dummies(np.log2(sizes) // 1)]
        + [moment * sizes**power for moment in moments for power in null_models.SIZE_EXPONENTS]
    )
    expected = onehot.T @ (features @ np.linalg.lstsq(features, onehot, rcond=1e-4)[0])
    rules = mr.top_rules(baskets, alpha=1)
    assert len(rules) > 100
    for rule in rules:
        column = onehot.columns.get_loc(rule.consequents[0])
        actual = rule.count / rule.adjusted_lift
        assert actual == pytest.approx(expected.at[rule.antecedents[0], column], rel=0.05)


def test_significant_keeps_the_time_adjusted_p_values(likes, tmp_path):
    rules = mr.also_liked(likes, "Terminator 2: Judgment Day")
    rules.save(tmp_path / "rules.parquet")
    for source in rules, mr.load_rules(tmp_path / "rules.parquet"):
        for name in "p_value", "adjusted_lift":
            np.testing.assert_allclose(source.significant(1)[name], rules[name], rtol=1e-4)
        by_size = source.significant(1, "size")["adjusted_lift"]
        assert not np.allclose(by_size, rules["adjusted_lift"], rtol=0.01)


def test_feature_sums_of_itemsets_equal_those_of_their_baskets(likes, each_path):
    baskets = likes.sample(200)
    features = null_models.get_time_fit(baskets)[1].value
    sets = np.random.default_rng(0).permuted(np.tile(baskets.rank_items()[:20], (30, 1)), axis=1)
    sets = np.where(np.arange(4) <= np.arange(30)[:, None] % 4, sets[:, :4], -1).astype(np.int32)
    masks = [baskets.packed.contains_all(row[row >= 0].tolist()) for row in sets]
    expected = np.array(masks) @ features[1].toarray()
    np.testing.assert_array_equal(null_models._sum_features(features, sets), expected)


def test_time_test_without_timestamps_raises_input_error():
    rules = mr.apriori(mr.Baskets.from_transactions([["a", "b"]])).rules()
    with pytest.raises(mr.InputError, match="timestamps"):
        rules.significant(test="time")


def test_result_ignores_row_order_and_time_unit():
    ratings = generate_ratings(400, 80, taste=16, delay=0.3)
    expected = mr.partners(ratings).to_frame()
    assert len(expected) > 50
    permuted = ratings.sample(frac=1, random_state=0)
    for variant in permuted, permuted.assign(timestamp=permuted["timestamp"] * 1000 + 250):
        pd.testing.assert_frame_equal(mr.partners(variant).to_frame(), expected, rtol=1e-3)


def test_missing_or_constant_timestamps_need_no_option():
    ratings = generate_ratings(400, 80, taste=16, delay=0.3)
    expected = mr.partners(ratings, time_adjusted=False).to_frame()
    for variant in ratings.drop(columns="timestamp"), ratings.assign(timestamp=10**9):
        pd.testing.assert_frame_equal(mr.partners(variant).to_frame(), expected)
    partly = mr.partners(
        ratings.assign(timestamp=ratings["timestamp"].where(ratings.index % 5 > 0))
    )
    table = partly.to_frame()
    assert partly.time_adjusted
    assert ((table["movie_id"] - table["partner_id"]) % 8 == 0).mean() > 0.9


def test_sessions_item_types_and_repeated_baskets_are_time_adjusted(sample, likes):
    for baskets in (
        mr.Baskets.from_ratings(sample, gap="6h"),
        mr.Baskets.from_ratings(sample, genres=True, dislikes=2),
        likes.take(np.arange(len(likes)).repeat(2)),
    ):
        rules = mr.also_liked(baskets, "The Godfather")
        assert "Godfather: Part II" in rules.table()["also liked"][0]
        assert "time" in rules.describe()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda baskets: mr.also_liked(baskets, "Toy Stoory Zzz"), "Toy Stoory"),
        (lambda baskets: mr.also_liked(baskets, 1, n=0), "n must"),
        (lambda baskets: mr.also_liked(baskets, 1, alpha=5), "alpha"),
        (lambda baskets: mr.also_liked("ratings.csv", 1), "Baskets"),
        (lambda baskets: mr.top_rules(baskets, prior=-1), "prior"),
        (lambda baskets: mr.top_rules(baskets, time_adjusted="no"), "time_adjusted"),
    ],
)
def test_invalid_argument_raises_input_error(likes, call, message):
    with pytest.raises(mr.InputError, match=message):
        call(likes)
