"""SparseRules against independent computations of its selection, weights, scores and lists."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import movierec as mr
from movierec.recommenders import SparseRules
from movierec.recommenders.rules import selection, sparse
from movierec.recommenders.rules.pair_weights import compute_gram
from tests.recommenders.contract import build_planted_data

PAGE = Path(__file__).parents[3] / "docs" / "sparse-rules.md"
STRENGTHS = {0.5: -0.3, 1: -0.24, 1.5: -0.18, 2: -0.12, 2.5: -0.06, 3: 0.35, 3.5: 0.35}
STRENGTHS |= {4: 0.85, 4.5: 1.0, 5: 1.15}


@pytest.fixture(scope="module")
def model(sample):
    return SparseRules().fit(sample)


@pytest.fixture(scope="module")
def rule_table(model):
    frame = model.rules.to_frame()
    return frame.assign(a=frame["antecedents"].str[0], b=frame["consequents"].str[0])


def select_by_brute_force(gram, consequent, count):
    """Forward selection that solves the normal equations for every candidate at every step."""
    selected, gains, explained = [], [], 0.0
    for _ in range(count):
        trials = {}
        for candidate in set(range(len(gram))) - {consequent, *selected}:
            columns = [*selected, candidate]
            weights = np.linalg.solve(gram[np.ix_(columns, columns)], gram[consequent, columns])
            if weights[-1] > 0:
                trials[candidate] = weights @ gram[consequent, columns]
        if not trials:
            break
        selected.append(max(trials, key=trials.get))
        gains.append(min([trials[selected[-1]] - explained, *gains]))
        explained = trials[selected[-1]]
    return list(zip(gains, selected, strict=True))


@pytest.mark.parametrize("max_rules", [1, 30, 90])
def test_selection_matches_brute_force(max_rules, monkeypatch):
    monkeypatch.setattr(selection, "BLOCK_SIZE", 5)
    random = np.random.default_rng(0)
    rows = (random.random((200, 18)) < random.uniform(0.1, 0.5, 18)) * random.random((200, 18))
    gram, priorities = rows.T @ rows + 3 * np.eye(18), random.uniform(1, 3, 18)
    steps = [
        (gain * priorities[consequent], -step, consequent, antecedent)
        for consequent in range(18)
        for step, (gain, antecedent) in enumerate(select_by_brute_force(gram, consequent, 17))
    ]
    expected = {step[2:] for step in sorted(steps, reverse=True)[:max_rules]}
    candidates = selection.select_candidates(gram, np.ones((18, 18)), min_count=1)
    consequents, columns, weights = selection.select_rules(
        gram.astype(np.float32), candidates, priorities, max_rules
    )
    antecedents = candidates.antecedents[consequents, columns]
    assert set(zip(consequents, antecedents, strict=True)) == expected
    for consequent in set(consequents):
        inputs = rows[:, antecedents[consequents == consequent]]
        system = inputs.T @ inputs + 3 * np.eye(inputs.shape[1])
        ridge = np.linalg.solve(system, inputs.T @ rows[:, consequent])
        np.testing.assert_allclose(weights[consequents == consequent], ridge, rtol=1e-3)


def test_gram_matches_dense_product(each_path, monkeypatch):
    monkeypatch.setattr("movierec.recommenders.rules.pair_weights.BLOCK_ROWS", 16)
    rows = np.float32(np.random.default_rng(0).random((40, 300)) - 0.8).clip(0)
    gram = compute_gram(lambda indices: csr_array(rows[indices]), rows.shape)
    np.testing.assert_allclose(gram, rows.T @ rows, atol=1e-6)
    assert gram.flags.c_contiguous


def test_rules_have_true_counts_of_at_least_five(model, rule_table, sample):
    fans = sample.ratings.query("rating >= 4").groupby("movie_id")["user_id"].agg(set).to_dict()
    pairs = zip(rule_table["a"], rule_table["b"], strict=True)
    assert rule_table["count"].tolist() == [len(fans[a] & fans[b]) for a, b in pairs]
    confidence = rule_table["count"] / rule_table["a"].map(lambda movie: len(fans[movie]))
    np.testing.assert_allclose(rule_table["confidence"], confidence)
    assert rule_table["count"].min() >= 5
    assert rule_table["weight"].min() > 0
    assert rule_table["weight"].is_monotonic_decreasing
    assert {movie for movie, users in fans.items() if len(users) >= 20} <= set(rule_table["a"])


def test_max_rules_is_an_upper_bound():
    assert 190 <= len(SparseRules(200).fit(build_planted_data()).rules) <= 200


@pytest.mark.parametrize("user", [1, 2, 15])
def test_score_is_sum_of_matching_rules(model, rule_table, sample, user):
    ratings = sample.ratings[sample.ratings["user_id"] == user].set_index("movie_id")["rating"]
    terms = rule_table.assign(
        term=rule_table["weight"] * rule_table["a"].map(ratings.astype(float).map(STRENGTHS))
    ).dropna(subset="term")
    expected = terms.groupby("b")["term"].sum().drop(ratings.index, errors="ignore")
    actual = model.recommend(user=user, n=None).set_index("movie_id")
    assert set(actual.index) == set(expected.index[expected > 0])
    np.testing.assert_allclose(actual["score"], expected[actual.index], rtol=1e-6, atol=1e-9)
    for movie, because in actual["because"].head(10).items():
        matching = terms[terms["b"] == movie]
        named = matching[matching["term"] > 0].nlargest(3, "term")["a"]
        assert all(title in because for title in sample.titles(named))
        assert len(matching) == len(named) or f"{len(matching) - len(named)} more rule" in because


def test_manual_runs_and_its_sql_returns_the_librarys_lists(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = PAGE.read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    (query,) = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
    with closing(sqlite3.connect("movies.db")) as connection:
        for user in (1, 2, 15, 73, 500):
            actual = pd.read_sql(query, connection, params={"user": user})
            expected = names["model"].recommend(user=user)
            assert actual["movie_id"].tolist() == expected["movie_id"].tolist()
            np.testing.assert_allclose(actual["score"], expected["score"], rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"min_year": 2005, "n": 40}, {"novelty": 0.5}])
def test_kernel_and_dense_ranking_agree(model, options, monkeypatch):
    lists = []
    for use_kernel in (True, False):
        monkeypatch.setattr(sparse, "should_compile", lambda *_, choice=use_kernel: choice)
        lists.append(model.recommend_users(range(1, 60), **options))
    pd.testing.assert_frame_equal(*lists)


def test_rare_movie_gets_popular_movies_of_its_genres(model, sample):
    horror = sample.movies["genres"].map(lambda genres: list(genres) == ["Horror"])
    rare = sample.movies["movie_id"][horror & (model.train.like_counts == 1)].iloc[0]
    genres = sample.movies.set_index("movie_id")["genres"][model.recommend(rare)["movie_id"]]
    assert sum("Horror" in names for names in genres) == 10


def test_short_list_is_padded_with_zero_scores(model, rule_table):
    counts = rule_table["a"].value_counts()
    actual = model.recommend(counts.index[counts == 3][0])
    assert (actual["score"] > 0).tolist() == [True] * 3 + [False] * 7
    assert actual["movie_id"].is_unique
    assert actual["because"][3:].str.startswith("popular, as no rule").all()


def test_saved_file_has_no_user_and_serves_from_history(model, sample, tmp_path):
    model.save(tmp_path / "model")
    with np.load(tmp_path / "model") as arrays:
        header = json.loads(arrays["header"].tobytes())
        assert header["users"]["user_id"][1] == []
        assert arrays["movies"].size == arrays["stars"].size == arrays["days"].size == 0
        assert not np.isin(arrays["popularity"], [1, 2, 3, 4]).any()
    loaded = mr.recommenders.load(tmp_path / "model")
    history = sample.ratings[sample.ratings["user_id"] < 6]
    expected = model.recommend_users(range(1, 6), explain=True, diversity=0.5)
    actual = loaded.recommend_users(history=history, explain=True, diversity=0.5)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
    pd.testing.assert_frame_equal(loaded.rules.to_frame(), model.rules.to_frame())
    for call in (lambda: loaded.recommend(user=1), loaded.recommend_users):
        with pytest.raises(mr.InputError, match=r"holds no users.*history="):
            call()


def test_movies_beyond_the_joint_limit_get_pairwise_rules(monkeypatch):
    monkeypatch.setattr(sparse, "MAX_JOINT_MOVIES", 10)
    model = SparseRules().fit(build_planted_data())
    frame = model.rules.to_frame()
    assert frame["antecedents"].value_counts().tolist() == [10] * 60
    assert (frame["antecedents"].str[0] // 100 == frame["consequents"].str[0] // 100).all()


def test_data_too_small_for_any_rule_raises_input_error():
    ratings = pd.DataFrame({"user_id": [1, 1, 2], "movie_id": [1, 2, 1], "rating": 5})
    with pytest.raises(mr.InputError, match=r"5 users.*WeightedRules"):
        SparseRules().fit(ratings)


@pytest.mark.parametrize(
    ("factor", "params"), [(2, {"min_rating": 8}), (1, {"relative": True}), (1, {"min_rating": 3})]
)
def test_other_scales_and_like_definitions_with_text_ids(factor, params):
    ratings = build_planted_data().ratings[["user_id", "movie_id", "rating"]]
    ratings = ratings.assign(
        movie_id="m" + ratings["movie_id"].astype(str), rating=factor * ratings["rating"]
    )
    model = SparseRules(**params).fit(ratings)
    actual = model.recommend(rated={"m200": 5 * factor, "m100": 1 * factor})
    assert actual["movie_id"].str.startswith("m2").sum() == 10
    weights = model.rules.filter(antecedent="m200")["weight"][:10]
    np.testing.assert_allclose(actual["score"], 1.15 * weights, rtol=1e-6)
