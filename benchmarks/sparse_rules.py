"""Accuracy of SparseRules by number of rules, and the cost and gain of novelty and diversity.

    python -m benchmarks.sparse_rules [--data ml-1m ml-100k] [--seeds 0 1 2]

A random fifth of each user's ratings is the test part. Only EASE is tuned, on a validation part
of the training ratings; the other models have their default parameters.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import movierec as mr
from movierec import metrics, recommenders
from movierec.data.splits import Split, random_per_user
from movierec.recommenders.requirements import get_skip_reason

BASELINE = "EASE, tuned"
RULE_BUDGETS = 10_000, 25_000, 100_000
OPTIONS = [(0, 0), (0.25, 0), (0.5, 0), (1, 0), (0, 0.25), (0, 0.5), (0, 1)]  # novelty, diversity
OPTION_USERS = 1_000  # enough for two digits, since reranking is slower than ranking


def get_relevant(split: Split) -> pd.DataFrame:
    """Return the held-out likes."""
    return split.test.loc[split.test["rating"] >= 4, ["user_id", "movie_id"]]


def measure_accuracy(split: Split, seed: int) -> Iterator[dict[str, Any]]:
    """Yield each model's NDCG@10."""
    models = {
        BASELINE: mr.evaluation.tune(recommenders.EASE(), split.train, seed=seed),
        **{f"SparseRules({count:,})": recommenders.SparseRules(count) for count in RULE_BUDGETS},
    }
    for name in ("SparseRules", "WeightedRules", "ALS", "PlainRules", "ItemNeighbours"):
        models[name] = getattr(recommenders, name)()
    relevant = get_relevant(split)
    for name, unfitted in models.items():
        if not get_skip_reason(unfitted, split.train):
            model = unfitted.with_params().fit(split.train)
            lists = model.recommend_users(relevant["user_id"].unique())
            ndcg = metrics.accuracy(lists, relevant)["ndcg"].mean()
            rule_count = len(model.rules) if hasattr(model, "rules") else np.nan
            yield {"model": name, "ndcg": ndcg, "rules": rule_count}


def measure_options(split: Split) -> Iterator[dict[str, Any]]:
    """Yield the accuracy, popularity and redundancy of SparseRules' lists for each of `OPTIONS`."""
    model, relevant = recommenders.SparseRules().fit(split.train), get_relevant(split)
    users = relevant["user_id"].drop_duplicates()
    users = users.sample(min(OPTION_USERS, len(users)), random_state=0)
    relevant = relevant[relevant["user_id"].isin(users)]
    popularity_ranks = pd.Series(model.like_counts).rank(ascending=False).to_numpy()
    vectors = normalize(model.train.likes.T.tocsr())
    cosines = (vectors @ vectors.T).toarray()
    np.fill_diagonal(cosines, np.nan)
    for novelty, diversity in OPTIONS:
        lists = model.recommend_users(users, novelty=novelty, diversity=diversity)
        movies = pd.Series(model.movie_index.find_all(lists["movie_id"]))
        groups = [group.to_numpy() for _, group in movies.groupby(lists["user_id"])]
        nearest = [np.nanmax(cosines[np.ix_(group, group)], axis=1) for group in groups]
        yield {
            "novelty": novelty,
            "diversity": diversity,
            "ndcg": metrics.accuracy(lists, relevant)["ndcg"].mean(),
            "median popularity rank": np.median(popularity_ranks[movies]),
            "distinct movies": movies.nunique(),
            "nearest cosine in list": np.concatenate(nearest).mean(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["ml-1m", "ml-100k", "ml-latest-small"])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    directory = os.environ.get("MOVIEREC_TEST_DATA")
    for name in arguments.data:
        data = mr.load(Path(directory, name) if directory else name)
        rows = [
            row
            for seed in arguments.seeds
            for row in measure_accuracy(random_per_user(data, seed=seed), seed)
        ]
        if rows:
            table = pd.DataFrame(rows).groupby("model", sort=False).mean()
            table["ratio"] = table["ndcg"] / table.at[BASELINE, "ndcg"]
            print(name, table.round(4).to_string(), sep="\n", flush=True)
        options = pd.DataFrame(measure_options(random_per_user(data)))
        print(options.round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
