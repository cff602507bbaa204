from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import movierec as mr
from movierec.data import splits
from movierec.evaluation import evaluate, tune
from movierec.evaluation.comparison import estimate_differences, estimate_means
from movierec.evaluation.default_models import create_default_models
from movierec.recommenders import EASE, Popularity, Recommender

SPLIT_NAMES = ["random", "latest", "time", "last", "users", "movies"]


def get_pairs(frame):
    return set(zip(frame["user_id"].tolist(), frame["movie_id"].tolist(), strict=True))


def make_spy(calls):
    """A model that records each pair that it receives: in ratings, in tags or in a history."""

    class Spy(Popularity):
        unused: int = 0

        def tuning_grid(self, data):
            calls.append(("grid", get_pairs(data.ratings)))
            return {"unused": list(range(20))}

        def learn(self, data):
            calls.append(("fit", get_pairs(data.ratings) | get_pairs(data.tags)))
            super().learn(data)

        def recommend_users(self, ids, n, history=None, **filters):
            calls.append(("serve", set() if history is None else get_pairs(history)))
            return super().recommend_users(ids, n, history, **filters)

    return Spy()


@pytest.mark.parametrize("name", SPLIT_NAMES)
def test_no_test_rating_reaches_fitting_tuning_or_serving(sample, name):
    calls = []
    result = evaluate(sample, [make_spy(calls)], split=name, tune=3, max_users=20)
    assert [step for step, _ in calls].count("fit") == 3 + 1
    test_pairs = get_pairs(result.task.split.test)
    assert all(not test_pairs & shown for _, shown in calls)


def test_test_ratings_affect_no_list_and_no_parameter(small):
    split = splits.random_per_user(small)
    # Each user's held-out likes become other movies, which a leak would follow.
    stars = split.test.groupby("user_id")["rating"].transform(
        lambda ratings: ratings.to_numpy()[::-1]
    )
    other = replace(split, test=split.test.assign(rating=stars))
    first, second = (evaluate(small, [EASE()], split=part, tune=4) for part in (split, other))
    assert first.runs["EASE"].lists.equals(second.runs["EASE"].lists)
    same = ["tuned", "coverage", "novelty"]
    assert first.table()[same].equals(second.table()[same])
    assert first.table()["ndcg"].item() != second.table()["ndcg"].item()


def test_fitted_model_is_refitted_and_not_modified(small):
    fitted = EASE().fit(small)
    table = mr.compare(small, [fitted, EASE()])
    assert table["model"].tolist() == ["EASE", "EASE (2)"]
    assert table["ndcg"][0] == table["ndcg"][1]
    assert len(fitted.train.movies) == len(small.ratings)


def test_popularity_agrees_with_a_reference_loop(small):
    split = splits.random_per_user(small)
    result = evaluate(small, [Popularity()], split=split, k=5)
    train = split.train.ratings
    likes = train.query("rating >= 4")["movie_id"].value_counts()
    order = sorted(likes.index, key=lambda movie: (-likes[movie], movie))
    expected = {}
    for user, likes in split.test.query("rating >= 4").groupby("user_id")["movie_id"]:
        rated = set(train["movie_id"][train["user_id"] == user])
        expected[user] = len(set(likes) & set([m for m in order if m not in rated][:5])) / 5
    assert result.scores("precision")["Popularity"].to_dict() == expected
    excluded_count = result.task.excluded_counts["held-out like"]
    assert excluded_count == split.test["user_id"].nunique() - len(expected) > 0
    assert f"{excluded_count} users without a held-out like" in str(result.task)


def test_skipped_users_score_zero(small):
    class SkippingUsers(Popularity):
        def recommend_users(self, ids, n, **options):
            return super().recommend_users(ids[::2], n, **options)

    result = evaluate(small, [Popularity(), SkippingUsers()])
    table, scores = result.table(), result.scores()
    assert table["empty_lists"].tolist() == [0, len(scores) // 2]
    assert table["ndcg"][1] == pytest.approx(scores["Popularity"].iloc[::2].sum() / len(scores))


def test_breakdowns_average_to_the_total(small):
    result = evaluate(small, [Popularity(), EASE()])
    table, history, movies = result.table(), result.by_history(), result.by_popularity()
    assert len(history) == 4
    assert np.average(history["EASE"], weights=history["users"]) == pytest.approx(table["ndcg"][1])
    assert movies["likes"].sum() == len(result.task.relevant)
    hits = table["precision"][1] * 10 * table["users"][1]
    assert movies["EASE"] @ movies["likes"] == pytest.approx(hits)
    assert movies.at["head", "Popularity"] > movies.at["tail", "Popularity"] == 0

    user = result.scores()["EASE"].idxmax()
    ticks = result.side_by_side(str(user))["EASE"].str.startswith("✓").sum()
    assert ticks == round(10 * result.scores("precision").at[user, "EASE"]) > 0


def test_only_a_content_model_finds_unrated_movies(small):
    class Newest(Recommender):
        uses_content = True

        def learn(self, data):
            self.years = data.movies["year"].to_numpy(float, na_value=0)

        def score(self, users):
            return np.tile(self.years, (len(users), 1))

    result = evaluate(small, [EASE(), Newest()], split="movies")
    assert result.table()["ndcg"][0] == 0 < result.table()["ndcg"][1]
    assert result.runs["Newest"].lists["movie_id"].isin(result.task.split.candidates).all()
    assert result.by_popularity().index.tolist() == ["unrated"]


def test_tuning_replaces_a_bad_parameter(small):
    bad = EASE(regularisation=0.001)
    assert tune(bad, small, grid={"regularisation": [0.001, 100]}).regularisation == 100
    table = pd.concat([mr.compare(small, [bad], tune=budget) for budget in (0, 3)])
    assert table["ndcg"].is_monotonic_increasing
    assert [bool(text) for text in table["tuned"]] == [False, True]


def test_table_reports_tuning_result(small):
    class Indifferent(Popularity):
        unused: int = 0

        def tuning_grid(self, data):
            return {"unused": [1, 2]}

    table = mr.compare(small, [Popularity(), Indifferent()], tune=8)
    assert table["tuned"].tolist() == ["not tuned", "unchanged"]


def test_tune_reports_each_trial_on_the_given_split(small):
    split = splits.last_per_user(small)
    tuned = tune(EASE(0.001), small, grid={"regularisation": [100]}, split=split)
    expected = mr.compare(small, [EASE(0.001), EASE(100)], split=split)["ndcg"]
    assert tuned.trials["regularisation"].tolist() == [0.001, 100]
    assert tuned.trials["ndcg"].tolist() == pytest.approx(expected.tolist())
    assert tuned.trials.query("chosen")["regularisation"].item() == tuned.regularisation
    with pytest.raises(mr.InputError, match="would see your test part"):
        tune(EASE(), split.train, split=split)


def test_several_splits_lengths_and_seeds_equal_single_calls(small):
    options = {"split": ["random", "last"], "k": [10, 3], "seed": range(2)}
    table = mr.compare(small, iter([Popularity()]), **options)
    assert list(table)[:4] == ["model", *options]
    assert table["ndcg"].nunique() == 8
    for row in table.to_dict("records"):
        alone = mr.compare(small, [Popularity()], **{name: row[name] for name in options})
        assert alone[["ndcg", "coverage"]].iloc[0].tolist() == [row["ndcg"], row["coverage"]]


def test_default_models_omit_missing_libraries(small, monkeypatch):
    monkeypatch.setattr("movierec.recommenders.requirements.find_spec", lambda module: None)
    assert not {"SVD", "ALS", "LightFM"} & set(create_default_models(small))


def test_default_models_run_on_a_log_without_stars_or_genres(small, monkeypatch):
    def find_spec_without_extras(module):
        return module in ("surprise", "implicit") and find_spec(module)

    monkeypatch.setattr("movierec.recommenders.requirements.find_spec", find_spec_without_extras)
    log = splits.k_core(mr.load(small.ratings.drop(columns="rating")), 8)
    table = mr.compare(log, split="last").set_index("model")
    assert {"PopularNow", "WeightedRules", "Blend"} <= set(table.index)
    assert not {"SVD", "Genres", "Cascade", "EASE on all rated"} & set(table.index)
    assert (table["ndcg"] > 0).all()
    assert table["rmse"].isna().all()
    with pytest.raises(mr.InputError, match="needs stars"):
        mr.evaluation.compare_ratings(log)


def test_intervals_agree_with_student_and_pairing_narrows_them():
    generator = np.random.default_rng(0)
    user_effects = generator.random(400)
    scores = pd.DataFrame({"a": user_effects, "same": user_effects})
    scores["b"] = user_effects + 0.01 + generator.normal(0, 0.02, 400)
    means = estimate_means(scores)
    expected = stats.ttest_1samp(scores["a"], 0).confidence_interval()
    assert means.loc["a", ["low", "high"]].tolist() == pytest.approx(expected, abs=0.003)
    assert means.at["b", "low"] < means.at["a", "high"]
    assert estimate_differences(scores, "a")["verdict"].tolist() == ["not clear", "better"]
    assert estimate_differences(scores[:9], "a")["verdict"].tolist() == ["not clear"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [EASE]}, "parentheses"),
        ({"models": "EASE"}, "must hold recommenders"),
        ({"models": []}, "models is empty"),
        ({"k": 0}, "k must be"),
        ({"k": [10, 0]}, "k must be"),
        ({"seed": []}, "seed is an empty list"),
        ({"tune": True}, "tune must be"),
        ({"max_users": 0}, "max_users"),
        ({"min_rating": 5.5}, "lower min_rating"),
    ],
)
def test_invalid_arguments_raise_input_error(small, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.compare(small, **options)


def test_tune_accepts_a_frame_and_validates_arguments(small):
    grid = {"regularisation": [50.0]}
    assert tune(EASE(1e-3), small.ratings, grid=grid).regularisation == 50
    with pytest.raises(mr.InputError, match="with the parentheses"):
        tune(EASE, small)
    for grid in ({"regularisation": 50}, {"regularisation": []}, [50]):
        with pytest.raises(mr.InputError, match="grid must list"):
            tune(EASE(), small, grid=grid)


def test_side_by_side_takes_one_name(small):
    result = evaluate(small, [Popularity(), EASE()])
    assert result.side_by_side(result.typical_user(), "EASE").columns.tolist() == ["EASE"]


def test_seed_is_validated_with_a_split_object(small):
    with pytest.raises(mr.InputError, match="seed"):
        evaluate(small, [Popularity()], split=splits.random_per_user(small), seed=-1)


def test_rolling_backtest_equals_manually_fitted_models(sample):
    split = splits.rolling(sample, cutoffs=3)
    model = mr.recommenders.PopularNow(window=700)
    result = evaluate(sample, [model], split=split)
    for cutoff, test in split.test.query("rating >= 4").groupby("cutoff"):
        deployed = model.fit(sample.with_ratings(sample.ratings.query("timestamp < @cutoff")))
        expected = mr.metrics.accuracy(deployed.recommend_users(test["user_id"]), test)
        actual = result.scores()["PopularNow"].xs(cutoff, level="cutoff")
        assert actual.to_dict() == expected["ndcg"].to_dict()
    assert result.table()["params"].item() == "window=700"
    assert result.table()["users"].item() < len(result.scores())
    assert result.by_history()["users"].sum() == len(result.scores())
    assert result.side_by_side(result.typical_user()).shape == (10, 1)


def test_rolling_tuning_uses_only_ratings_before_the_first_cutoff(sample):
    calls, split = [], splits.rolling(sample, cutoffs=2)
    evaluate(sample, [make_spy(calls)], split=split, tune=2)
    fits = [pairs for step, pairs in calls if step == "fit"]
    assert len(fits) == 2 * 2 + 2
    assert all(pairs < fits[-2] for pairs in fits[:4])
    assert not fits[-2] & get_pairs(split.test)


@pytest.mark.parametrize("model", [mr.recommenders.NextRules(), mr.recommenders.Blend()], ids=repr)
def test_training_part_does_not_reveal_its_split(small, model):
    train = splits.at_time(small).train
    copy = small.with_ratings(train.ratings).with_tags(lambda: train.tags)
    lists = [model.fit(data).recommend_users() for data in (train, copy)]
    pd.testing.assert_frame_equal(*lists)


def test_repeating_a_user_does_not_narrow_the_interval():
    scores = pd.DataFrame({"a": np.random.default_rng(0).random(50)})
    pd.testing.assert_frame_equal(estimate_means(pd.concat([scores] * 9)), estimate_means(scores))


def test_breakdown_intervals_contain_the_group_means(small):
    result = evaluate(small, [Popularity(), EASE()])
    for breakdown in (result.by_history, result.by_popularity):
        table = breakdown(intervals=True).dropna()
        means = breakdown().drop(columns=["users", "likes"], errors="ignore").stack()
        assert table["mean"].tolist() == pytest.approx(means[table.index].tolist())
        assert table["mean"].between(table["low"], table["high"]).all()
        assert (table["high"] > table["low"]).sum() >= 4


@pytest.mark.parametrize("name", ["random", "rolling"])
def test_precomputed_lists_score_as_their_model(sample, name):
    split = splits.create_split(sample, name)
    lists = pd.concat(
        Popularity().fit(fold.train).recommend_users(n=20).assign(cutoff=cutoff)
        for cutoff, fold in split.iter_folds()
    )
    scores = evaluate(sample, {"lists": lists, "model": Popularity()}, split=split).scores()
    assert scores["lists"].equals(scores["model"])


def test_known_movies_are_removed_from_precomputed_lists(small):
    split = splits.random_per_user(small)
    movies = Popularity().fit(split.train).recommend(n=None)[["movie_id"]]
    lists = split.test[["user_id"]].drop_duplicates().merge(movies, how="cross")
    lists["rank"] = lists.groupby("user_id").cumcount() + 1
    assert mr.compare(small, [lists, Popularity()], split=split)["ndcg"].nunique() == 1


def test_mined_rules_score_as_plain_rules(small):
    split = splits.random_per_user(small)
    rules = mr.apriori(mr.Baskets.from_ratings(split.train), 0.1, max_len=2).rules(0.1)
    model = mr.recommenders.PlainRules(by="confidence", max_len=2, min_support=0.1)
    table = mr.compare(small, [rules.sort("confidence"), model], split=split)
    assert table["ndcg"][0] == pytest.approx(table["ndcg"][1], abs=0.02)  # Ties are ordered apart.
    assert table["ndcg"][0] > 0.1


@pytest.mark.parametrize("name", ["random", "last", "time"])
def test_entries_built_from_test_ratings_raise_input_error(sample, name):
    rules = mr.apriori(mr.Baskets.from_ratings(sample), 0.2, max_len=2).rules(0.5)
    for entry in (rules, Popularity().fit(sample).recommend_users(n=30)):
        with pytest.raises(mr.InputError, match="test rating"):
            mr.compare(sample, entry, split=name)


def test_row_numbers_of_baskets_are_not_taken_for_user_ids(sample):
    split = splits.random_per_user(sample)
    baskets = mr.Baskets.from_transactions(mr.Baskets.from_ratings(split.train).to_lists())
    rules = mr.apriori(baskets, 0.1, max_len=2).rules(0.3)
    assert mr.compare(sample, rules, split=split)["ndcg"].item() > 0.05


def test_invalid_lists_raise_input_error(small):
    lists = Popularity().fit(splits.random_per_user(small).train).recommend_users()
    with pytest.raises(mr.InputError, match="need the columns"):
        mr.compare(small, lists.drop(columns="rank"))
    with pytest.raises(mr.InputError, match="No movie_id of the lists"):
        mr.compare(small, lists.astype({"movie_id": str}))
    with pytest.raises(mr.InputError, match="No cutoff of the lists"):
        mr.compare(small, lists.assign(cutoff="2001-01-01"), split="rolling")


def test_record_identifies_the_versions_and_the_ratings(small):
    ratings = small.ratings
    changed = ratings.assign(rating=ratings["rating"].mask(ratings.index == 7, 0.75))
    first, reordered, other = (
        mr.compare(data, Popularity()).attrs for data in (small, ratings[::-1], changed)
    )
    assert first["data_hash"] == reordered["data_hash"] != other["data_hash"]
    assert first["versions"]["numpy"] == np.__version__
