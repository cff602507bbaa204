"""Every call that claims a finding, on seeded null data and on data with a planted effect."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import movierec as mr
from tests.release_followers import GENRE_COUNT, generate_ratings

MOVIE_COUNT = 800
NULL_OPTIONS = {
    "one session": {},
    "few users": {"user_count": 500},
    "brief releases": {"delay": 0.01},
    "long-lived users": {"lifetime": 0.15},
}


@cache
def load_synthetic(**options):
    return mr.load(generate_ratings(**options))


def find_pairs_with_top_rules(data, **options):
    rules = mr.top_rules(mr.Baskets.from_ratings(data), **options)
    return [(rule.antecedents[0], rule.consequents[0]) for rule in rules]


def find_pairs_with_also_liked(data, **options):
    baskets = mr.Baskets.from_ratings(data)
    results = (mr.also_liked(baskets, movie, **options) for movie in baskets.items[::8])
    return [(rule.antecedents[0], rule.consequents[0]) for rules in results for rule in rules]


def find_pairs_with_partners(data, **options):
    return mr.partners(data, **options).to_frame()[["movie_id", "partner_id"]].to_numpy()


each_partner_call = pytest.mark.parametrize(
    ("find_pairs", "target_count"),
    [
        (find_pairs_with_top_rules, MOVIE_COUNT),
        (find_pairs_with_also_liked, MOVIE_COUNT // 8),
        (find_pairs_with_partners, MOVIE_COUNT),
    ],
)


@each_partner_call
@pytest.mark.parametrize("null", NULL_OPTIONS)
def test_release_followers_get_almost_no_partners(find_pairs, target_count, null):
    pairs = find_pairs(load_synthetic(**NULL_OPTIONS[null]))
    assert len({movie for movie, _ in pairs}) <= 0.05 * target_count


@each_partner_call
def test_release_followers_get_partners_without_the_time_adjustment(find_pairs, target_count):
    pairs = find_pairs(load_synthetic(), time_adjusted=False)
    assert len({movie for movie, _ in pairs}) > 0.5 * target_count


@each_partner_call
@pytest.mark.parametrize("lifetime", [0, 0.15])
def test_planted_taste_gives_partners_of_the_same_genre(find_pairs, target_count, lifetime):
    movies, partners = np.transpose(find_pairs(load_synthetic(taste=16, lifetime=lifetime)))
    assert len(set(movies)) >= 0.25 * target_count
    assert np.mean((movies - partners) % GENRE_COUNT == 0) >= 0.95


@pytest.fixture(scope="module")
def shuffled_likes(sample):
    return mr.shuffled(mr.Baskets.from_ratings(sample))


@pytest.mark.parametrize("time_adjusted", [True, False])
def test_shuffled_likes_get_almost_no_partners(shuffled_likes, time_adjusted):
    rules = mr.top_rules(shuffled_likes, time_adjusted=time_adjusted)
    assert len(set(rules["antecedents"])) <= 0.02 * np.sum(shuffled_likes.counts >= 5)


def plant_pair(baskets, seed=0):
    """Add the item -1 to a fifth of the baskets, and -2 to most of those and a few others."""
    draws = np.random.default_rng(seed).random((len(baskets), 2))
    return mr.Baskets.from_transactions(
        row + [-1] * (first < 0.2) + [-2] * (second < (0.7 if first < 0.2 else 0.05))
        for row, (first, second) in zip(baskets.to_lists(), draws.tolist(), strict=True)
    )


@pytest.mark.parametrize("correction", ["fdr", "holm"])
def test_significant_keeps_only_a_planted_pair(shuffled_likes, correction):
    def find_significant(baskets):
        rules = mr.apriori(baskets, 0.05, max_len=2).rules(0)
        assert len(rules) > 1000
        return {
            rule.antecedents + rule.consequents for rule in rules.significant(correction=correction)
        }

    assert find_significant(shuffled_likes) == set()
    assert find_significant(plant_pair(shuffled_likes)) == {(-1, -2), (-2, -1)}


@pytest.mark.parametrize("null", NULL_OPTIONS)
def test_release_followers_give_no_significant_rule(null):
    baskets = mr.Baskets.from_ratings(load_synthetic(**NULL_OPTIONS[null]))
    rules = mr.apriori(baskets, 0.02, max_len=3).rules(0.3)
    assert len(rules.significant()) == 0
    assert len(rules.significant(test="size")) > 50


def test_significant_rules_of_a_planted_taste_stay_within_a_genre():
    baskets = mr.Baskets.from_ratings(load_synthetic(taste=16))
    rules = mr.apriori(baskets, 0.01, max_len=3).rules(0, max_consequents=1).significant()
    assert min(np.bincount(rules.lengths)[2:4]) > 100
    is_within_genre = [
        any((movie - rule.consequents[0]) % GENRE_COUNT == 0 for movie in rule.antecedents)
        for rule in rules
    ]
    assert np.mean(is_within_genre) >= 0.95


def split_ratings(data, seed, fraction=0.75):
    mask = np.random.default_rng(seed).random(len(data.ratings)) < fraction
    return [
        mr.Baskets.from_ratings(data.with_ratings(data.ratings[m]), None) for m in (mask, ~mask)
    ]


each_measure = pytest.mark.parametrize("by", ["confidence", "odds_ratio"])


@each_measure
@pytest.mark.parametrize("source", ["sample", "ml-100k"])
def test_contrast_finds_nothing_in_a_random_split_of_ratings(request, source, by):
    data = mr.load(
        source if source == "sample" else request.getfixturevalue("shared_data") / source
    )
    for seed in range(2):
        assert mr.contrast(*split_ratings(data, seed), max_len=2, by=by).empty


@each_measure
def test_contrast_finds_nothing_in_a_random_split_of_users(sample, by):
    likes = mr.Baskets.from_ratings(sample)
    for seed in range(3):
        mask = np.random.default_rng(seed).random(len(likes)) < 0.5
        assert mr.contrast(likes.take(mask), likes.take(~mask), max_len=2, by=by).empty


@each_measure
@pytest.mark.parametrize("planted_group", ["large", "small"])
def test_contrast_finds_a_planted_rule_in_either_part_of_a_split(sample, by, planted_group):
    groups = dict(zip(["large", "small"], split_ratings(sample, 0), strict=True))
    for name, baskets in groups.items():
        draws = np.random.default_rng(len(baskets)).random((len(baskets), 2))
        rates = (0.9, 0.03) if name == planted_group else (0.1, 0.2)
        groups[name] = mr.Baskets.from_transactions(
            row + [-1] * (first < 0.25) + [-2] * (second < rates[first >= 0.25])
            for row, (first, second) in zip(baskets.to_lists(), draws.tolist(), strict=True)
        )
    table = mr.contrast(*groups.values(), 0.1, max_len=2, names=list(groups), by=by)
    assert table.set_index("rule").at["-1 → -2", "stronger_in"] == planted_group
    assert table["rule"].str.contains("-").all()


@pytest.mark.parametrize("options", [{}, {"within": 10}, {"within": "365D"}, {"max_len": 3}])
def test_release_order_is_not_a_significant_sequence(options):
    data = load_synthetic(movie_count=100, lifetime=0.3)
    assert len(mr.sequence_rules(data, min_count=10, **options).significant()) == 0
    assert len(mr.sequence_rules(data, min_count=10, time_adjusted=False, **options).significant())


def test_planted_sequel_is_the_only_significant_sequence():
    data = load_synthetic(movie_count=100, lifetime=0.3, sequels=0.5)
    rules = mr.sequence_rules(data, min_count=10).significant()
    assert [(rule.antecedents, rule.consequents) for rule in rules] == [((0,), (1,))]


def test_permuted_times_give_no_significant_sequence(sample):
    times = sample.ratings.groupby("user_id")["timestamp"].transform(
        np.random.default_rng(0).permutation
    )
    data = sample.with_ratings(sample.ratings.assign(timestamp=times))
    rules = mr.sequence_rules(data, min_count=20)
    assert len(rules) > 1000
    assert len(rules.significant()) == 0


@pytest.mark.parametrize("model_name", ["PlainRules", "WeightedRules", "SparseRules", "EASE"])
def test_explanations_are_significant_only_with_a_planted_taste(model_name):
    def measure_significant_fraction(baskets):
        likes = pd.Series(baskets.to_lists()).explode().dropna().astype(int)
        ratings = pd.DataFrame({"user_id": likes.index, "movie_id": likes.array, "rating": 5})
        model = getattr(mr.recommenders, model_name)().fit(ratings)
        users = ratings["user_id"].unique()[:40]
        return model.recommend_users(users, explain=True)["significant"].mean()

    planted = mr.Baskets.from_ratings(load_synthetic(movie_count=200, taste=16, delay=10))
    assert measure_significant_fraction(mr.shuffled(planted)) < 0.05
    assert measure_significant_fraction(planted) > 0.5
