import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import movierec as mr
from movierec.data import splits
from movierec.recommenders import (
    EASE,
    Blend,
    Histories,
    NextRules,
    PopularNow,
    WeightedRules,
    favoured_model,
)
from movierec.recommenders.next_rules import training
from movierec.recommenders.next_rules.training import compute_session_sizes
from tests.recommenders.contract import build_planted_data
from tests.recommenders.next_rules.synthetic import (
    DAY,
    make_chain_log,
    make_evening_log,
    make_ratings,
    make_release_log,
)

FIXTURES = Path(__file__).parent


@pytest.fixture(scope="module")
def sample_model(sample):
    return NextRules(max_movies=600).fit(sample)


def make_profile(movies, ratings, dates):
    return pd.DataFrame({"movie_id": movies, "rating": ratings, "timestamp": pd.to_datetime(dates)})


def test_successor_of_the_latest_movie_ranks_first():
    model = NextRules().fit(make_chain_log())
    assert set(model.recommend([20], n=2)["movie_id"]) == {21, 22}
    for first, last in ((10, 40), (40, 10)):
        history = make_ratings([(-1, first, 10**9), (-1, last, 10**9 + DAY)])
        assert 0 < model.recommend_users(history=history, n=1)["movie_id"].item() - last <= 2


@pytest.mark.parametrize("make_log", [make_evening_log, make_release_log])
def test_default_model_leads_a_backtest_of_single_viewings(make_log):
    models = [NextRules(), WeightedRules(), EASE(), EASE(recency=1), PopularNow()]
    result = mr.evaluation.evaluate(make_log(), models, split=splits.rolling(make_log(), 0.4, 0, 2))
    assert (result.differences("NextRules")["verdict"] == "worse").all()


def test_coefficients_follow_the_data():
    by_order, by_trend = (NextRules().fit(log()).mix for log in (make_chain_log, make_release_log))
    assert by_order["order"] > 0.15 > 0.05 > by_trend["order"]
    assert by_trend["trend"] > 0.9


def test_last_movie_counts_more_as_a_viewing_than_in_a_rating_session():
    model, movies = NextRules().fit(make_evening_log()), [*range(30, 45), 12]
    odds = []
    for interval in (DAY, 60):
        history = make_ratings([(-1, m, 10**9 + i * interval) for i, m in enumerate(movies)])
        scores = model.recommend_users(history=history, n=None).set_index("movie_id")["score"]
        odds.append(scores[13] / scores[0])
    assert odds[0] > 2 * odds[1]


def test_session_sizes_follow_time_gaps():
    days = np.array([3.1, 0.9, 1.1, 3.0, 2.0, np.nan, 3.2, 3.2])
    users = Histories.from_arrays(np.array([0, 6, 8]), *np.zeros((3, 8), int), days, n_movies=1)
    sizes = compute_session_sizes(users, users.argsort_by_time(0))
    assert sizes.tolist() == [2, 2, 2, 2, 1, 1, 2, 2]


def test_coefficients_of_two_candidates_agree_with_logistic_regression():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 2, 6))
    differences = features[:, 0] - features[:, 1]
    first_wins = differences @ [1, 1, 1, 1, -1, 0] + generator.logistic(size=300) > 0
    labels = np.column_stack([first_wins, ~first_wins]).astype(int)
    expected = LogisticRegression(alpha=training.PRIOR_PRECISION, fit_intercept=False, tol=1e-8)
    actual = training.fit_coefficients(features, labels, np.zeros(6))
    np.testing.assert_allclose(actual, expected.fit(differences, first_wins).coef_[0], atol=0.01)


def test_blend_benefits_from_order():
    table = mr.compare(make_chain_log(), [Blend(holdout="latest"), WeightedRules()], split="last")
    assert table["ndcg"][0] > table["ndcg"][1] + 0.1


def test_without_timestamps_it_equals_weighted_rules():
    ratings = build_planted_data().ratings.drop(columns="timestamp")
    actual, expected = NextRules().fit(ratings), WeightedRules().fit(ratings)
    assert actual.recommend_users().equals(expected.recommend_users())
    assert actual.recommend(user=1).equals(expected.recommend(user=1))


def test_equal_timestamps_give_no_order():
    model = NextRules().fit(make_ratings([(u, m, 10**9 + u) for u, m in np.ndindex(2_000, 5)]))
    weights = model.order_weights
    assert np.triu(weights).sum() == pytest.approx(np.tril(weights).sum(), rel=0.05)
    assert "after" not in model.recommend([0])["because"].sum()


def test_order_weights_solve_the_normal_equations(monkeypatch):
    monkeypatch.setattr(training, "ENTRIES_PER_TASK", 100)
    train = WeightedRules().fit(build_planted_data()).train
    columns = np.where(np.arange(train.n_movies) < 40, np.arange(train.n_movies), -1)
    weights = np.where(train.liked, 1, 0.8).astype(np.float32)
    gram, targets = 7 * np.eye(train.n_movies), np.zeros((train.n_movies,) * 2)
    for user in range(len(train)):
        entries = sorted(range(*train.indptr[user : user + 2]), key=train.days.__getitem__)
        for i, j in np.ndindex(len(entries), len(entries)):
            pair = [entries[i], entries[j]]
            cell, product = tuple(train.movies[pair]), weights[pair].prod()
            gram[cell] += product * (2 if i == j else 0.5 ** (abs(i - j) / 6))
            targets[cell] += product * 0.5 ** (abs(i - j) / 12) * ((i < j) + 0.2 * (i > j))
    expected = np.linalg.solve(gram[:40, :40], targets[:40, :40]) * (1 - np.eye(40))
    actual = training.solve_order_weights(train, train.argsort_by_time(0), columns, weights, 7)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_contributions_sum_to_the_score_of_an_undated_query(sample_model):
    user = sample_model.train.take([3])
    user.days[:], movies = np.nan, np.flatnonzero(sample_model.train.counts)
    total = sample_model.compute_contributions(user, movies).sum(axis=0)
    np.testing.assert_allclose(total, sample_model.score(user)[0, movies], atol=1e-5)


def test_order_explanation_quotes_the_figures_of_the_ratings():
    times = make_chain_log().ratings.set_index(["movie_id", "user_id"])["timestamp"]
    result = NextRules().fit(make_chain_log()).recommend([20], candidates=[21]).iloc[0]
    later = times[21].reindex(times[20].index) > times[20]
    figures = f"count {later.sum()}, lift {later.mean() / (len(times[21]) / 400):.1f}"
    assert result["because"] == f"after 20, {later.mean():.0%} watched 21 ({figures})"
    assert result["significant"]


def test_release_order_is_not_given_as_an_explanation():
    model = NextRules().fit(make_release_log(cluster_count=8))
    lists = pd.concat(model.recommend([movie], n=3) for movie in range(40, 160, 3))
    assert lists["significant"].mean() > 0.3, "the movies of a cluster are associated"
    assert lists["because"].str.startswith("after").mean() < 0.05


def test_trend_explanation_quotes_its_count():
    ratings = make_release_log().ratings
    best = NextRules().fit(make_release_log()).recommend(user=3, n=3).iloc[2]
    count = re.search(r"popular at the time: watched by (\d+) users in the 30 days", best.because)
    recent = ratings["timestamp"] > ratings["timestamp"].max() - pd.Timedelta(days=30)
    assert int(count[1]) == (ratings["movie_id"][recent] == best["movie_id"]).sum()


@pytest.mark.parametrize("dated", [True, False])
def test_dislike_lowers_its_sequel_and_raises_no_score(sample_model, dated):
    dates = ["2001-01-01", "2002-01-01", "2003-01-01", "2003-01-02"] if dated else [None] * 4
    profile = make_profile([1198, 1240, 260, 1210], [5, 4, 0.5, 0.5], dates)
    after, before = (
        sample_model.recommend(profile=rows, n=None).set_index("movie_id")["score"]
        for rows in (profile, profile[:2])
    )
    assert (after <= before[after.index]).all()
    assert after[1196] < 0.8 * before[1196]


def test_releases_are_not_new_to_a_profile_from_a_later_decade(sample_model):
    scores = []
    for date in ("2016-10-17", "2026-10-17"):
        profile = make_profile([1, 260], 5, [date] * 2)
        ranked = sample_model.recommend(profile=profile, candidates=[318, 122904])  # 1994, 2016
        scores.append(ranked.set_index("movie_id")["score"])
    assert scores[1][318] == pytest.approx(scores[0][318])
    assert scores[1][122904] < 0.9 * scores[0][122904]


def test_five_stars_outweigh_three(sample_model):
    def score_empire(ratings):
        profile = make_profile([260, 5618], ratings, ["2010-01-01"] * 2)
        return sample_model.recommend(profile=profile, candidates=[1196])["score"].item()

    assert score_empire([5, 3]) > score_empire([4, 4]) > score_empire([3, 5])


def test_favoured_model_is_next_rules_only_for_a_dated_dataset(sample):
    profile = make_profile(range(50), 4, ["2020-01-01"] * 50)
    undated = sample.with_ratings(sample.ratings.assign(timestamp=pd.NaT))
    assert favoured_model(sample).name == "NextRules"
    assert {favoured_model(source).name for source in (profile, undated, None)} == {"SparseRules"}


def test_order_with_a_lift_below_one_is_not_quoted():
    # Half of the users watch 1 and 2, mostly in that order. The others watch 2 without liking it.
    rows = []
    for user in range(400):
        movies = ([1, 2] if user % 10 else [2, 1]) if user < 200 else [2, 3]
        stars = 5 if user < 200 else 3
        rows += [(user, movie, 5, 10**9) for movie in ([4] if user < 200 else [4, 5])]
        rows += [
            (user, m, 5 if m == 3 else stars, 10**9 + 10**6 * (user % 7 + 1 + i))
            for i, m in enumerate(movies)
        ]
    ratings = pd.DataFrame(rows, columns=["user_id", "movie_id", "rating", "timestamp"])
    because = NextRules().fit(ratings).recommend([1], candidates=[2])["because"].item()
    assert because.startswith("you liked 1 (count 200")


@pytest.mark.parametrize("name", ["next-rules", "next-rules-end", "blend"])
def test_format_2_model_gives_its_original_lists(name, tmp_path):
    profile = make_profile([100, 101, 205], np.nan, ["2002-01-01", "2003-01-01", "2003-06-01"])
    queries = {"profile": profile.assign(liked=True), "liked": [100, 101, 205]}
    expected = json.loads((FIXTURES / "version-2-lists.json").read_text())[name]
    model = mr.recommenders.load(FIXTURES / f"version-2-{name}.model")
    model.save(tmp_path / "model")
    for loaded in (model, mr.recommenders.load(tmp_path / "model")):
        for argument, value in queries.items():
            actual = loaded.recommend(**{argument: value}, n=8)
            assert actual["movie_id"].tolist() == expected[argument]["movie_id"]
            assert actual["score"].tolist() == pytest.approx(expected[argument]["score"], rel=1e-3)


@given(st.lists(st.lists(st.sampled_from([-9e4, 0, 1 / DAY, 2e4, np.nan])), max_size=5))
def test_count_later_entries_agrees_with_brute_force(users):
    days, indptr = np.concatenate([[], *users]), np.cumsum([0, *map(len, users)])
    histories = Histories.from_arrays(indptr, *np.zeros((3, len(days)), int), days, n_movies=1)
    rows = [np.nan_to_num(row, nan=1e9) for row in users]
    expected = [(row > day).sum() for row in rows for day in row]
    assert histories.count_later_entries().tolist() == expected
