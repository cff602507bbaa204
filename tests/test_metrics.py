import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, ndcg_score, root_mean_squared_error

from movierec import InputError, metrics


def make_lists(by_user):
    rows = [(u, r, m) for u, movies in by_user.items() for r, m in enumerate(movies, 1)]
    return pd.DataFrame(rows, columns=["user_id", "rank", "movie_id"])


def make_pairs(by_user):
    return make_lists(by_user)[["user_id", "movie_id"]]


movies = st.lists(st.integers(0, 14), min_size=1, max_size=12, unique=True)


@settings(max_examples=30)
@given(st.lists(st.tuples(movies, movies), min_size=1, max_size=6), st.integers(1, 12))
def test_agrees_with_trec_eval(users, k):
    pytrec_eval = pytest.importorskip("pytrec_eval", reason="it has no wheel for Linux on Arm")
    rankings, liked = (dict(enumerate(side)) for side in zip(*users, strict=True))
    actual = metrics.accuracy(
        make_lists(rankings).sample(frac=1, random_state=0), make_pairs(liked), k
    )
    names = {"ndcg": "ndcg_cut", "precision": "P", "recall": "recall", "hit_rate": "success"}
    evaluator = pytrec_eval.RelevanceEvaluator(
        {str(user): {str(movie): 1 for movie in liked[user]} for user in liked},
        {f"{name}.{k}" for name in [*names.values(), "map_cut"]} | {"recip_rank"},
    )
    run = {str(u): {str(m): -float(r) for r, m in enumerate(rankings[u])} for u in rankings}
    for user, expected in evaluator.evaluate(run).items():
        row, relevant_count = actual.loc[int(user)], len(liked[int(user)])
        for measure, name in names.items():
            assert row[measure] == pytest.approx(expected[f"{name}_{k}"])
        assert row["mrr"] == pytest.approx(expected["recip_rank"] * expected[f"success_{k}"])
        cap = relevant_count / min(relevant_count, k)  # trec_eval divides by all relevant movies
        assert row["map"] == pytest.approx(expected[f"map_cut_{k}"] * cap)
        assert row["capped_recall"] == pytest.approx(expected[f"recall_{k}"] * cap)
    assert ((actual >= 0) & (actual <= 1)).all().all()


def test_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    scores, truth = generator.random((40, 60)), generator.random((40, 60)) < 0.3
    lists = make_lists(dict(enumerate(np.argsort(-scores))))
    relevant = pd.DataFrame(np.argwhere(truth), columns=["user_id", "movie_id"])
    actual = metrics.accuracy(lists, relevant)["ndcg"].mean()
    assert actual == pytest.approx(ndcg_score(truth, scores, k=10))
    assert metrics.rmse(*scores[:2]) == pytest.approx(root_mean_squared_error(*scores[:2]))
    assert metrics.mae(*scores[:2]) == pytest.approx(mean_absolute_error(*scores[:2]))


def test_skipped_users_score_zero_and_users_without_likes_have_no_row():
    scores = metrics.accuracy(make_lists({"a": [1], "c": [1]}), make_pairs({"a": [1], "b": [2]}))
    assert scores["ndcg"].to_dict() == {"a": 1, "b": 0}
    assert scores.loc["a", "precision"] == 0.1
    assert metrics.accuracy(make_lists({}), make_pairs({1: [1]})).to_numpy().tolist() == [[0] * 7]
    assert metrics.accuracy(make_lists({1: [1]}), make_pairs({1: [1]})[:0]).empty


def test_repeated_movies_count_once():
    scores = metrics.accuracy(make_lists({1: [5, 5, 5]}), make_pairs({1: [5, 5]}), k=3).loc[1]
    assert scores[["ndcg", "recall", "precision"]].tolist() == [1, 1, 1 / 3]


@pytest.mark.parametrize("ranks", [[0, 1], [1, 1], [1, 1.5], [1, None]])
def test_invalid_ranks_raise_input_error(ranks):
    with pytest.raises(InputError, match="Ranks"):
        metrics.accuracy(make_lists({1: [1, 2]}).assign(rank=ranks), make_pairs({1: [1, 2]}))


def test_coverage_novelty_and_bias_match_hand_computed_values():
    shares = metrics.popularity(make_pairs({1: [1, 2, 3], 2: [1, 2], 3: [1], 4: [1]}))
    lists = make_lists({1: [1, 2], 2: [1, 9]})
    assert metrics.coverage(lists, [1, 2, 3, 4]) == 0.5
    assert metrics.novelty(lists, shares) == (0 + 1 + 0 + 2) / 4
    assert metrics.popularity_bias(lists, make_pairs({1: [3], 2: [3]}), shares) == 0.625 / 0.25
    assert np.isnan(metrics.novelty(lists[:0], shares))
    assert np.isnan(metrics.popularity_bias(lists[:0], make_pairs({1: [3]}), shares))


@pytest.mark.parametrize("predicted", [[4, np.nan], [4]])
def test_missing_predictions_raise_input_error(predicted):
    with pytest.raises(InputError, match="one prediction"):
        metrics.rmse([4, 1], predicted)


def test_integral_float_k_is_accepted_and_missing_inputs_raise():
    lists = make_lists({1: [7, 8]})
    assert metrics.accuracy(lists, lists[1:], k=2.0)["precision"].tolist() == [0.5]
    with pytest.raises(InputError, match="lacks user_id"):
        metrics.accuracy(lists, lists.drop(columns="user_id"))
    for actual in ([], [np.nan, 1]):
        with pytest.raises(InputError, match="actual rating"):
            metrics.rmse(actual, np.ones(len(actual)))
