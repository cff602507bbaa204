"""Jobs at their usual size and at ten times that size, under a cap on memory.

Time and memory should grow no faster than the job. A case fails if it passes the cap of 4 GB or
twice the timeout, or if ten times the job takes over twenty times as long.
"""

import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.measure import Call, measure_call
from benchmarks.tables import ABSENT, format_cost, format_ratio, format_table

MEMORY_CAP = 4 * 10**9
MAX_GROWTH = 20
NOISE_SECONDS = 0.05  # shorter runs are too uneven to divide by


class ScalingCase(NamedTuple):
    """`prepare(size)` builds a job's input in a process of its own, and returns the call to time.

    It must be a module's function.
    """

    name: str
    unit: str
    prepare: Callable[[int], Call]
    warm_up_size: int
    base_size: int


def wrap_unchecked(run: Callable[[], object]) -> Call:
    """Return a call whose result is not checked here."""
    return Call(run, lambda _: (0, 0))


def _build_pair_rules(rule_count: int) -> mr.Rules:
    items = range(round(rule_count**0.5))
    return mr.apriori(mr.Baskets.from_transactions([items, items, []]), max_len=2).rules()


def _mine_equal_baskets(item_count: int) -> mr.Itemsets:
    return mr.apriori(mr.Baskets.from_transactions([range(item_count)] * 3))


def prepare_to_csv(rule_count: int) -> Call:
    return wrap_unchecked(partial(_build_pair_rules(rule_count).to_csv, os.devnull))


def prepare_long_non_redundant(itemset_count: int) -> Call:
    closed = _mine_equal_baskets(itemset_count.bit_length()).closed()
    return wrap_unchecked(closed.rules(max_consequents=1).non_redundant)


def prepare_short_non_redundant(rule_count: int) -> Call:
    items = range(round((2 * rule_count) ** (1 / 3)))
    itemsets = mr.apriori(mr.Baskets.from_transactions([items, items[::2], []]), max_len=3)
    return wrap_unchecked(itemsets.rules(0, max_consequents=1).non_redundant)


def prepare_count_rules(rule_count: int) -> Call:
    items = range(round(rule_count ** (1 / 3)))
    itemsets = mr.apriori(mr.Baskets.from_transactions([items, items[::2], []]), max_len=3)
    return wrap_unchecked(itemsets.count_rules)


def prepare_top_rules(basket_count: int) -> Call:
    rows = np.random.default_rng(0).integers(basket_count, size=(basket_count, 5))
    return wrap_unchecked(partial(mr.top_rules, mr.Baskets.from_transactions(rows.tolist())))


def prepare_contrast(basket_count: int) -> Call:
    mask = np.random.default_rng(0).random((2, basket_count, 60)) < np.linspace(0.05, 0.5, 60)
    return wrap_unchecked(partial(mr.contrast, *map(mr.Baskets.from_matrix, mask)))


def _resample_likes(basket_count: int) -> mr.Baskets:
    """Draw the sample's users with replacement."""
    likes = mr.Baskets.from_ratings("sample")
    return likes.take(np.random.default_rng(0).integers(len(likes), size=basket_count))


def _mine_sample_rules(rule_count: int) -> mr.Rules:
    itemsets = mr.apriori(mr.Baskets.from_ratings("sample"), 0.025 if rule_count > 1000 else 0.1, 5)
    rules = itemsets.rules(0.3, max_consequents=1, order_by=None)
    return rules[np.linspace(0, len(rules) - 1, rule_count).astype(int)]


def prepare_apply(basket_count: int) -> Call:
    rules = _mine_sample_rules(1_000_000 if basket_count > 100 else 100)
    return wrap_unchecked(partial(rules.apply, _resample_likes(basket_count)))


def prepare_save_and_load(rule_count: int) -> Call:
    rules = _mine_sample_rules(rule_count)

    def run() -> None:
        with tempfile.TemporaryDirectory() as directory:
            rules.save(f"{directory}/rules.parquet")
            mr.load_rules(f"{directory}/rules.parquet")

    return wrap_unchecked(run)


def _prepare_fit(users: np.ndarray, movies: np.ndarray) -> Call:
    data = mr.load(pd.DataFrame({"user_id": users, "movie_id": movies, "rating": 5.0}))
    return wrap_unchecked(partial(mr.recommenders.WeightedRules().fit, data))


def prepare_one_user_fit(rating_count: int) -> Call:
    return _prepare_fit(np.zeros(rating_count, int), np.arange(rating_count))


def prepare_rare_movies_fit(rating_count: int) -> Call:
    movies = np.random.default_rng(0).integers(rating_count // 3, size=rating_count)
    return _prepare_fit(np.arange(rating_count) // 50, movies)


CASES = [
    ScalingCase("WeightedRules.fit, one user", "ratings", prepare_one_user_fit, 1_500, 10_000),
    ScalingCase(
        "WeightedRules.fit, rare movies", "ratings", prepare_rare_movies_fit, 6_000, 100_000
    ),
    ScalingCase("contrast", "baskets a group", prepare_contrast, 100, 20_000),
    ScalingCase("top_rules", "baskets of 5 out of as many items", prepare_top_rules, 10, 30_000),
    ScalingCase("to_csv", "rules", prepare_to_csv, 100, 500_000),
    ScalingCase(
        "non_redundant, rules of 19 and 22 items",
        "itemsets",
        prepare_long_non_redundant,
        10,
        400_000,
    ),
    ScalingCase("non_redundant, short rules", "rules", prepare_short_non_redundant, 100, 500_000),
    ScalingCase("count_rules", "candidate rules", prepare_count_rules, 100, 10_000_000),
    ScalingCase("apply, a million rules", "baskets", prepare_apply, 100, 100_000),
    ScalingCase("save and load_rules", "rules", prepare_save_and_load, 100, 250_000),
]


def run(bench: Bench) -> str:
    rows = []
    for case in CASES:
        if MOVIEREC in bench.excluded_libraries or not bench.is_selected(case.name):
            continue
        log_progress(case.name)
        runs, cap = [], min(MEMORY_CAP, bench.memory_cap)
        for size in case.base_size, 10 * case.base_size:
            runs.append(
                last := measure_call(case.prepare, size, case.warm_up_size, 2 * bench.timeout, cap)
            )
            bench.record_result(case.name, library=MOVIEREC, size=size, **asdict(last))
            if not last.finished:
                bench.errors.append(f"{case.name} at {size:,}: {last.status}. {last.note}")
        base, large = runs
        growth = ABSENT
        if base.finished and large.finished:
            growth = format_ratio(large.seconds / base.seconds, bound=False)
            if large.seconds > MAX_GROWTH * max(base.seconds, NOISE_SECONDS):
                bench.errors.append(f"{case.name}: ten times the job took {growth} as long.")
        rows.append(
            [
                case.name,
                f"{case.base_size:,} {case.unit}",
                format_cost(base),
                format_cost(large),
                growth,
            ]
        )
    header = ["Case", "Usual size", "At that size", "At ten times", "Growth of time"]
    return format_table(header, rows) if rows else ""
