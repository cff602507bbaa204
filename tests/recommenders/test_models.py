"""Each model against its definition, computed by brute force."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import movierec as mr
from movierec import recommenders as models
from movierec.data.splits import k_core, random_per_user
from movierec.recommenders import explanations
from movierec.recommenders.rules import ridge
from movierec.recommenders.rules.mined import MEASURE_NAMES
from movierec.recommenders.rules.ridge import RATED_FACTOR
from tests.recommenders.contract import build_planted_data, skip_without_dependency

RULE = r"you (liked|rated) ([^;]*?) \(count (\d+), confidence (\d+)%, lift ([\d.]+)\)"


@pytest.fixture(scope="module")
def data(sample):
    return k_core(sample, per_user=5, per_movie=130)


@pytest.fixture(scope="module")
def stars(data):
    return data.ratings.pivot(index="user_id", columns="movie_id", values="rating").astype(float)


def get_scores(model, user):
    return model.recommend_users([user], n=None).set_index("movie_id")["score"]


def assert_scores(model, stars, expected, row=3):
    expected = pd.Series(expected, stars.columns)[stars.iloc[row].isna()]
    actual = get_scores(model, stars.index[row]).reindex(expected.index, fill_value=0)
    assert (actual > 0).sum() > 3
    np.testing.assert_allclose(actual, expected.clip(lower=0), atol=1e-4)


@pytest.mark.parametrize("penalty", [0.01, 30])
@pytest.mark.parametrize("model_class", [models.EASE, models.WeightedRules])
def test_weights_are_ridge_regressions_without_the_movie_itself(data, stars, model_class, penalty):
    from sklearn.linear_model import Ridge

    model = model_class(regularisation=penalty, balance=0.4, damping=0.1, recency=0).fit(data)
    likes, sizes = (stars >= 4).to_numpy(float), stars.count(axis=1)
    features = likes if model_class is models.EASE else np.hstack([likes, stars >= 3])
    weights = (3 ** np.round(np.emath.logn(3, sizes))) ** -0.4
    weights *= sizes.sum() / (weights * sizes).sum()
    counts, exponent = likes.sum(0), 0 if model_class is models.EASE else 0.3
    # Dividing a feature by s multiplies its penalty by s squared.
    scales = (counts / counts.mean()) ** (exponent / 2)
    scales = np.resize(scales, features.shape[1])
    features, expected = features / scales, []
    for movie in range(likes.shape[1]):
        others = features[:, np.arange(features.shape[1]) % likes.shape[1] != movie]
        ridge = Ridge(penalty, fit_intercept=False).fit(others, likes[:, movie], weights)
        coefficients = np.zeros(features.shape[1])
        coefficients[np.arange(features.shape[1]) % likes.shape[1] != movie] = ridge.coef_
        coefficients /= scales
        if model_class is models.EASE:
            expected.append(likes[3] @ coefficients)
            continue
        liked_weights, rated_weights = coefficients.reshape(2, -1)
        liked_weights, ratings = liked_weights + rated_weights, stars.iloc[3].to_numpy()
        terms = [
            (ratings >= 4, (0.3 * ratings - 0.35) * liked_weights),
            (ratings >= 3, 0.35 * RATED_FACTOR * rated_weights),
            (ratings < 3, (0.12 * ratings - 0.36) * liked_weights.clip(0)),
        ]
        expected.append(np.select(*zip(*terms, strict=True)).sum())
    assert_scores(model, stars, expected * (likes.sum(0) / likes.sum(0).mean()) ** -0.1)


def test_contributions_add_up_to_the_score(data):
    model = models.WeightedRules(max_movies=30).fit(data)
    user, movies = model.train.take([3]), np.flatnonzero(model.train.counts)
    total = model.compute_contributions(user, movies).sum(axis=0)
    np.testing.assert_allclose(total, model.score(user)[0, movies], atol=1e-6)


def test_recency_favours_the_latest_likes():
    history = pd.DataFrame({"user_id": -1, "movie_id": [*range(100, 110), *range(200, 210)]})
    history = history.assign(rating=5, timestamp=pd.date_range("2020", periods=20))
    model = models.WeightedRules(recency=1).fit(build_planted_data())
    for times, first in ((history["timestamp"], 200), (history["timestamp"][::-1], 100)):
        lists = model.recommend_users(n=5, history=history.assign(timestamp=times.to_numpy()))
        assert lists["movie_id"].between(first, first + 99).sum() == 5


def test_rare_movies_are_antecedents_and_consequents():
    rows = [(user, movie, 5) for user in (0, 3, 6) for movie in (1000, 1001)]
    extra = pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"])
    data = build_planted_data().with_ratings(pd.concat([build_planted_data().ratings, extra]))
    model = models.WeightedRules(max_movies=60).fit(data)
    actual = model.recommend([1000], n=None).set_index("movie_id")
    assert actual["because"][1001].startswith("you liked Film 1000")
    assert set(actual.index) <= {1001, *range(100, 120)}
    assert 1000 in model.recommend(range(100, 120), n=None)["movie_id"].tolist()


def test_large_basket_is_split_and_every_movie_has_rules(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_BASKET_SIZE", 20)
    likes = csr_array(np.ones((1, 200), np.float32))
    rules = ridge.compute_rare_rules(likes, np.arange(0), penalty=10)
    assert np.diff(rules.indptr).tolist() == [19] * 200
    np.testing.assert_allclose(rules.data, ridge.RARE_DISCOUNT / (1 + 20 / 200) / 11, 1e-6)


@pytest.mark.parametrize(
    "model_class", [models.WeightedRules, models.PaperRules, models.PlainRules]
)
def test_explanation_figures_match_ratings(data, stars, model_class, monkeypatch):
    monkeypatch.setattr(explanations, "ALPHA", 100)
    ids = dict(zip(data.titles(stars.columns), stars.columns, strict=True))
    user, likes = stars.index[3], stars >= 4
    actual = model_class().fit(data).recommend(user=user)
    actual = actual[actual["significant"]]
    assert len(actual)
    for movie, because in zip(actual["movie_id"], actual["because"], strict=True):
        rules = re.findall(RULE, because)
        assert rules
        for verb, titles, count, confidence, lift in rules:
            indicators = likes[likes.any(axis=1)] if verb == "liked" else stars.notna()
            has_antecedent = indicators[
                [ids[title] for title in re.split(r"(?<=\d\)) and ", titles)]
            ].all(axis=1)
            has_consequent = likes[movie][indicators.index]
            assert has_antecedent[user]
            assert int(count) == has_consequent[has_antecedent].sum()
            assert int(confidence) == pytest.approx(
                100 * has_consequent[has_antecedent].mean(), abs=0.51
            )
            assert float(lift) == pytest.approx(
                has_consequent[has_antecedent].mean() / has_consequent.mean(), abs=0.051
            )


def test_paper_rules_sum_supports_in_cohorts(data, stars):
    likes = stars >= 4
    supports = np.array([likes[likes[m]].mean() for m in likes.columns[likes.iloc[3]]])
    expected = np.where(supports >= 0.3, supports, 0).sum(axis=0)
    assert_scores(models.PaperRules().fit(data), stars, expected)


def test_paper_rules_with_small_cohorts_store_no_quadratic_rows():
    baskets = [range(300), [0, 1], [0, 2, 300]]
    rows = [(user, movie, 5) for user, basket in enumerate(baskets) for movie in basket]
    model = models.PaperRules().fit(pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"]))
    assert model.supports.nnz == 0
    scores = model.recommend([0, 7], n=None).set_index("movie_id")["score"]
    np.testing.assert_allclose(scores[[1, 5, 300]], [2 / 3 + 1, 1 / 3 + 1, 1 / 3], rtol=1e-6)


def test_default_plain_rules_sum_each_movies_ten_best_cosines(data, stars):
    likes = (stars >= 4).to_numpy(float)
    counts = likes.T @ likes
    cosines = counts / np.sqrt(np.outer(counts.diagonal(), counts.diagonal()))
    np.fill_diagonal(cosines, 0)
    cosines[cosines < np.sort(cosines)[:, [-10]]] = 0
    assert_scores(models.PlainRules().fit(data), stars, likes[3] @ cosines)


@pytest.mark.parametrize("by", MEASURE_NAMES)
def test_plain_rules_accept_every_measure(by):
    scores = models.PlainRules(by).fit(build_planted_data()).recommend([100, 101])["score"]
    assert len(scores)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(("by", "combine"), [("confidence", "best"), ("lift", "sum")])
def test_plain_rules_against_mlxtend(data, stars, by, combine):
    from mlxtend.frequent_patterns import apriori, association_rules

    likes = (stars >= 4).rename(columns=str)
    itemsets = apriori(likes[likes.any(axis=1)], 0.1, use_colnames=True, max_len=3)
    rules = association_rules(itemsets, min_threshold=0.1)
    user_movies = set(likes.columns[likes.iloc[3]])
    fired = rules[
        rules["antecedents"].map(user_movies.issuperset) & (rules["consequents"].map(len) == 1)
    ]
    values = fired.groupby(fired["consequents"].map(min))[by]
    expected = (values.max() if combine == "best" else values.sum()).reindex(likes.columns)
    model = models.PlainRules(by, combine, 3, 0.1, rules_per_antecedent=None).fit(data)
    assert_scores(model, stars, expected.fillna(0).to_numpy())


@pytest.mark.parametrize("options", [{"k": 10}, {"k": None, "min_similarity": 0.5}])
def test_user_neighbours(data, stars, options):
    from sklearn.metrics.pairwise import cosine_similarity

    cosines = pd.Series(cosine_similarity(stars.fillna(0))[3]).drop(3)
    near = cosines.nlargest(10) if options["k"] else cosines[cosines >= 0.5]
    expected = np.average(stars.iloc[near.index] >= 4, axis=0, weights=near)
    assert_scores(models.UserNeighbours(**options).fit(data), stars, expected)


def test_item_neighbours_with_minimum_counts(data, stars):
    from sklearn.metrics.pairwise import cosine_similarity

    filtered = stars[stars.count(axis=1) >= 20].fillna(0) * (stars.count() >= 150)
    expected = (stars.iloc[3] >= 4).to_numpy() @ cosine_similarity(filtered.T)
    model = models.ItemNeighbours(k=None, shrinkage=0, min_movie_ratings=150, min_user_ratings=20)
    assert_scores(model.fit(data), stars, expected)


def test_svd_matches_surprise(data):
    surprise = pytest.importorskip("surprise")
    split = random_per_user(data)
    train, test = split.train.ratings, split.test
    # Surprise numbers movies as it meets them, and draws their first factors in that order.
    first = pd.DataFrame({"user_id": 0, "movie_id": np.unique(train["movie_id"]), "rating": 3.0})
    train = pd.concat([first, train[list(first)]])
    table = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(0.5, 5)))
    peer = surprise.SVD(random_state=0).fit(table.build_full_trainset())
    expected = [peer.predict(*pair).est for pair in test[["user_id", "movie_id"]].to_numpy()]
    np.testing.assert_allclose(models.SVD().fit(train).predict(test), expected, atol=1e-4)


@pytest.mark.parametrize("model_class", [models.SVD, models.UserNeighbours, models.ItemNeighbours])
def test_a_threshold_lists_every_unseen_movie_that_reaches_it(data, stars, model_class):
    skip_without_dependency(model_class())
    model, user = model_class().fit(data), stars.index[3]
    unseen = pd.DataFrame({"user_id": user, "movie_id": stars.columns[stars.iloc[3].isna()]})
    passing = unseen["movie_id"][(model.predict(unseen) - 0.5) / 4.5 >= 0.8]
    assert 0 < len(passing) < len(unseen)
    assert set(model.recommend(user=user, threshold=0.8, n=None)["movie_id"]) == set(passing)
    with pytest.raises(mr.InputError, match="no user"):
        model.predict(unseen.assign(user_id=-5))


def test_cascade_reorders_the_first_models_pool(data, stars):
    user, first, second = stars.index[3], models.EASE(), models.Genres()
    actual = get_scores(models.Cascade(first, second, pool=8).fit(data), user).index[:8]
    assert not hasattr(first, "train")
    assert set(actual) == set(get_scores(first.fit(data), user).index[:8])
    assert get_scores(second.fit(data), user).reindex(actual).fillna(0).is_monotonic_decreasing


def test_stack_adds_reciprocal_ranks(data, stars):
    members = [models.EASE(), models.Popularity(min_rating=None)]
    lists = pd.concat(
        m.with_params().fit(data).recommend_users([stars.index[3]], None) for m in members
    )
    expected = (1 / (10 + lists["rank"])).groupby(lists["movie_id"]).sum().reindex(stars.columns)
    assert_scores(models.Stack(members).fit(data), stars, expected.fillna(0).to_numpy())


def test_blend_outperforms_random_first_member(data):
    split = random_per_user(data, seed=100)
    hits = split.test[split.test["rating"] >= 4]
    seen = []

    class Noise(models.Recommender):
        def learn(self, data):
            seen.append((len(data.ratings), len(self.train.movies)))

        def score(self, users):
            return np.random.default_rng(0).random((len(users), users.n_movies))

    def count_hits(model):
        lists = model.fit(split.train).recommend_users(n=5)
        return len(lists.merge(hits, on=["user_id", "movie_id"]))

    assert count_hits(models.Blend([Noise(), models.EASE()])) > 0.9 * count_hits(models.EASE())
    (inner, inner_entries), (complete, _) = seen
    assert inner == inner_entries == pytest.approx(0.8 * complete, rel=0.02)
