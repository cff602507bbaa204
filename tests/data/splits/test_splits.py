import networkx as nx
import pandas as pd
import pytest
from scipy import stats

import movierec as mr
from movierec.data import splits

SPLIT_NAMES = ["random", "latest", "time", "last", "users", "movies"]


def get_pairs(frame):
    return set(zip(frame["user_id"].tolist(), frame["movie_id"].tolist(), strict=True))


@pytest.mark.parametrize("name", SPLIT_NAMES)
def test_parts_are_disjoint_and_complete_and_tags_do_not_leak(sample, name):
    split = splits.create_split(sample, name)
    test, train = get_pairs(split.test), get_pairs(split.train.ratings)
    assert not test & (train | get_pairs(split.known))
    assert test | train | get_pairs(split.known) == get_pairs(sample.ratings)
    assert test & get_pairs(sample.tags), "the sample has tags that could leak"
    assert not test & get_pairs(split.train.tags)
    assert 0 < len(split.train.tags) < len(sample.tags)

    inner = split.validation()
    assert get_pairs(inner.test) | get_pairs(inner.known) | get_pairs(inner.train.ratings) == train
    assert not (test | get_pairs(inner.test)) & get_pairs(inner.train.tags)


@pytest.mark.parametrize("name", ["random", "users", "movies"])
def test_split_depends_on_seed_only(sample, name):
    first, again, other = (splits.create_split(sample, name, seed=seed).test for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_random_split_holds_out_fraction_and_keeps_one_rating(sample):
    sizes = sample.ratings.groupby("user_id").size()
    held_out = splits.random_per_user(sample).test.groupby("user_id").size()
    assert (held_out - sizes / 5).abs().max() <= 0.5
    train = splits.random_per_user(sample, 0.999).train.ratings
    assert train["user_id"].nunique() == len(sizes)


def test_training_ratings_precede_test_ratings(sample):
    latest = splits.latest_per_user(sample)
    starts = latest.test.groupby("user_id")["timestamp"].min()
    for past in (latest.train.ratings, latest.train.tags):
        assert not (past["timestamp"] > past["user_id"].map(starts)).any()
    split = splits.at_time(sample, when="2010-01-01")
    last = max(split.train.ratings["timestamp"].max(), split.train.tags["timestamp"].max())
    assert last < pd.Timestamp("2010-01-01") <= split.test["timestamp"].min()
    assert len(splits.at_time(sample).test) == pytest.approx(20_000, abs=50)


@pytest.mark.parametrize("k", [1, 3, 25])
def test_last_per_user_holds_out_k_ratings(sample, k):
    split = splits.last_per_user(sample, k)
    sizes = sample.ratings.groupby("user_id").size()
    assert split.test.groupby("user_id").size().equals((sizes - 1).clip(upper=k))
    starts = split.test.groupby("user_id")["timestamp"].min()
    assert (split.train.ratings.groupby("user_id")["timestamp"].max() <= starts).all()
    assert split.validation().description == split.description


@pytest.mark.parametrize("name", ["latest", "last"])
def test_equal_timestamps_are_ordered_at_random(name):
    rows = [(user, movie, 5, 10**9) for user in range(1000) for movie in range(15)]
    data = mr.load(pd.DataFrame(rows, columns=["user_id", "movie_id", "rating", "timestamp"]))
    split = splits.create_split(data, name)
    for held_out in split.test, split.validation().test:
        counts = held_out["movie_id"].value_counts().reindex(range(15), fill_value=0)
        assert stats.chisquare(counts).pvalue > 0.01


def test_overlapping_parts_raise_input_error(sample):
    split = splits.unseen_users(sample)
    with pytest.raises(mr.InputError, match="overlap: 7 of"):
        splits.Split("mine", sample, sample.ratings[::15_000])
    with pytest.raises(mr.InputError, match="overlap: 2 of"):
        splits.Split("mine", split.train, split.history[:2], split.history)


def test_unseen_users_and_movies_are_absent_from_training(sample):
    users, movies = splits.unseen_users(sample, users=50), splits.whole_movies(sample)
    assert users.history["user_id"].nunique() == 50
    assert set(movies.candidates) == set(movies.test["movie_id"])
    for split, column in ((users, "user_id"), (movies, "movie_id")):
        for table in (split.train.ratings, split.train.tags):
            assert not table[column].isin(split.test[column]).any()


def test_folds_hold_out_each_rating_once(sample):
    folds = list(splits.k_fold(sample, 3))
    assert sorted(len(fold.test) for fold in folds) == [33_334, 33_335, 33_335]
    assert set.union(*(get_pairs(fold.test) for fold in folds)) == get_pairs(sample.ratings)
    assert not get_pairs(folds[0].test) & get_pairs(folds[0].train.ratings)


def test_k_core_agrees_with_networkx(sample):
    data = splits.sample_users(sample, 8_000)
    core = nx.k_core(nx.Graph((-user, movie) for user, movie in get_pairs(data.ratings)), 6)
    expected = {(-min(edge), max(edge)) for edge in core.edges}
    assert expected
    assert get_pairs(splits.k_core(data, 6).ratings) == expected


def test_liang_protocol(sample):
    split = splits.liang(sample, users=100)
    parts = [split.train.ratings, split.history, split.validation().history]
    users = [set(part["user_id"]) for part in parts]
    eligible_count = (sample.ratings.query("rating >= 4").groupby("user_id").size() >= 5).sum()
    assert [len(group) for group in users] == [eligible_count - 200, 100, 100]
    assert len(set.union(*users)) == eligible_count
    assert min(part["rating"].min() for part in [*parts, split.test]) == 4
    assert split.test["movie_id"].isin(split.train.ratings["movie_id"]).all()
    held_out = split.test.groupby("user_id").size()
    assert held_out.equals(
        (held_out + split.history.groupby("user_id").size()[held_out.index]) // 5
    )


def test_sample_keeps_all_ratings_of_its_users(sample):
    sizes = splits.sample_users(sample, 10_000).ratings.groupby("user_id").size()
    assert 7_000 < sizes.sum() <= 10_000
    assert sizes.equals(sample.ratings.groupby("user_id").size()[sizes.index])
    assert splits.sample_users(sample, None) is sample


@pytest.mark.parametrize("name", SPLIT_NAMES)
def test_text_ids_and_undated_ratings(sample, name):
    rows = sample.ratings[:3000].copy()
    rows.loc[::7, "timestamp"] = pd.NaT
    rows[["user_id", "movie_id"]] = "x" + rows[["user_id", "movie_id"]].astype(str)
    split = splits.create_split(mr.load(rows), name)
    assert not get_pairs(split.test) & get_pairs(split.train.ratings)
    assert split.train.tags.empty
    assert split.test["timestamp"].notna().all() == (name in ("latest", "time", "last"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: splits.create_split(data, "temporal"), "random, rolling, latest"),
        (lambda data: splits.random_per_user(data, 20), "between 0 and 1"),
        (lambda data: splits.random_per_user(data, seed=None), "seed"),
        (lambda data: splits.rolling(data, cutoffs=0), "cutoffs must"),
        (lambda data: splits.rolling(data, cutoffs=["soon"]), "date such as"),
        (lambda data: splits.rolling(data, cutoffs=["2030-01-01"]), "nothing to test"),
        (lambda data: splits.rolling(data, cutoffs=[]), "nothing to test"),
        (lambda data: splits.last_per_user(data, 0.2), "k must"),
        (lambda data: splits.k_fold(data, 1), "folds"),
        (lambda data: splits.liang(data), "ml-20m"),
        (lambda data: splits.unseen_users(data, users=5000), "below 671"),
        (lambda data: splits.at_time(data, when="01/02/2010"), "date such as"),
        (lambda data: splits.at_time(data, when=2030), "nothing to test"),
        (lambda data: splits.at_time(mr.load(data.ratings.iloc[:9, :3])), "no timestamps"),
    ],
)
def test_invalid_arguments_raise_input_error(sample, call, message):
    with pytest.raises(mr.InputError, match=message):
        call(sample)


@pytest.mark.parametrize("first_day", [True, False])
def test_rolling_folds_agree_with_a_loop_over_users(sample, first_day):
    cutoffs = pd.to_datetime(["2005-01-01", "2009-06-01", "2015-01-01"])
    split = splits.rolling(sample, cutoffs=cutoffs[::-1], first_day=first_day)
    ratings, ends = sample.ratings, [*cutoffs[1:], pd.Timestamp("2100")]
    for (cutoff, fold), start, end in zip(split.iter_folds(), cutoffs, ends, strict=True):
        expected = set()
        for _, rows in ratings.groupby("user_id"):
            later = rows[rows["timestamp"].between(start, end, "left")]
            if len(later) and rows["timestamp"].min() < start:
                dates = later["timestamp"].dt.date
                expected |= get_pairs(later[dates == dates.min()] if first_day else later)
        assert cutoff == start
        assert get_pairs(fold.test) == expected
        assert fold.train.ratings.equals(
            ratings[ratings["timestamp"] < start].reset_index(drop=True)
        )
        assert (fold.train.tags["timestamp"] < start).all()
        assert not get_pairs(fold.train.tags) & expected


def test_rolling_validation_precedes_every_test_cutoff(sample):
    split = splits.rolling(sample)
    assert split.test["cutoff"].nunique() == 12
    assert len(split.train.ratings) == pytest.approx(40_000, rel=0.02)
    assert split.validation().test["timestamp"].max() < split.test["cutoff"].min()
