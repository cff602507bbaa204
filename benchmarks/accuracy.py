"""The recommenders' accuracy, and whether the harness reproduces published figures.

    python -m benchmarks.accuracy [--only rolling] [--data ml-100k] [--models EASE Blend]

Nothing here is timed, so the machine need not be idle. The data comes from the directory that
MOVIEREC_TEST_DATA names, or else is downloaded. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from urllib.parse import quote

import pandas as pd

import movierec as mr
from benchmarks.synthetic import get_public_directory
from benchmarks.tables import format_table
from movierec.data import splits
from movierec.evaluation import compare_ratings, evaluate
from movierec.evaluation.comparison import estimate_differences
from movierec.evaluation.default_models import create_default_models
from movierec.io.paths import atomic_path
from movierec.recommenders import EASE, NextRules, Popularity, PopularNow, WeightedRules

DATA = ["ml-1m", "ml-100k", "ml-latest-small"]
SECTIONS = ["soundness", "rolling", "shelves", "comparison"]
BUDGET = 8  # trials for every tuned model
BASELINE, ORACLE = "EASE, tuned", "EASE, best of 48 on the test part"
ROLLING_TARGETS = {"ml-100k": 1.45, "ml-latest-small": 1.25}  # NextRules over ORACLE
RANDOM_TARGETS = {("ml-1m", "WeightedRules"): 1.04, ("ml-1m", "Blend"): 1.05}  # over BASELINE
PUBLISHED_EASE, EASE_TOLERANCE = 0.336, 0.015  # Anelli et al. (2022)
PUBLISHED_SVD, SVD_TOLERANCE = {"ml-100k": 0.934, "ml-1m": 0.873}, 0.005  # Surprise's own table


def load_data(name: str) -> mr.Dataset:
    directory = get_public_directory()
    return mr.load(directory / name if directory and (directory / name).is_dir() else name)


def print_frame(title: str, frame: pd.DataFrame) -> None:
    rows = frame.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    rows = rows.replace("nan", "").reset_index()
    print(format_table([title, *frame.columns], rows.to_numpy().tolist()), end="\n\n", flush=True)


def load_or_compute(directory: Path, key: str, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    path = directory / quote(f"{key}.parquet", safe=" ,")
    if not path.exists():
        print(key, file=sys.stderr, flush=True)
        with atomic_path(path) as temporary_path:
            compute().to_parquet(temporary_path)
    return pd.read_parquet(path)


def measure_published_ease(ml_1m: mr.Dataset, seed: int, tune: int = BUDGET) -> float:
    """Return NDCG@10 under the published protocol: likes only, 10-core, 80/20 per user."""
    likes = splits.k_core(splits.only_likes(ml_1m), 10)
    return mr.compare(likes, [EASE()], tune=tune, seed=seed)["ndcg"].item()


def measure_published_svd(data: mr.Dataset) -> float:
    """Return the RMSE in five folds with Surprise's default parameters."""
    svd = mr.recommenders.SVD(factors=100, epochs=20, learning_rate=0.005, regularisation=0.02)
    return compare_ratings(data, [svd])["rmse"].iloc[-1]


def check_soundness(seed: int) -> bool:
    """Print our figures beside the published ones, and return whether all are within tolerance."""
    ease = measure_published_ease(load_data("ml-1m"), seed)
    rows = {"EASE on ml-1m, NDCG@10": (ease, PUBLISHED_EASE, EASE_TOLERANCE)}
    for name, published in PUBLISHED_SVD.items():
        rmse = measure_published_svd(load_data(name))
        rows[f"SVD on {name}, RMSE"] = rmse, published, SVD_TOLERANCE
    checks = pd.DataFrame(rows, ["measured", "published", "tolerance"]).T
    checks["passed"] = (checks["measured"] - checks["published"]).abs() <= checks["tolerance"]
    print_frame("Check", checks)
    return bool(checks["passed"].all())


def score_model(
    data: mr.Dataset, split: splits.Split, name: str, model: mr.recommenders.Recommender, seed: int
) -> pd.DataFrame:
    budget = BUDGET if name.endswith(", tuned") else 0
    return evaluate(data, {name: model}, split=split, tune=budget, seed=seed).scores()


def score_oracle_ease(data: mr.Dataset, split: splits.Split) -> pd.DataFrame:
    """Return the scores of the EASE that is best on the test part: an upper bound on tuning."""
    lists: dict[str, list[pd.DataFrame]] = {}
    penalties, weightings = [100, 200, 400, 800, 1_600, 3_200], [(0, 0), (0.4, 0.08)]
    for (cutoff, fold), penalty, (balance, damping) in product(
        split.iter_folds(), penalties, weightings
    ):
        model = EASE(penalty, balance=balance, damping=damping).fit(fold.train)
        for recency in (0, 0.5, 0.9, 1):
            model.recency = recency  # It affects only serving, so one fit suffices.
            served = model.recommend_users(fold.test["user_id"]).assign(cutoff=cutoff)
            lists.setdefault(repr(model), []).append(served)
    entries = {name: pd.concat(parts) for name, parts in lists.items()}
    scores = evaluate(data, entries, split=split).scores()
    print(best := scores.mean().idxmax(), file=sys.stderr)
    return scores[best].to_frame(ORACLE)


def summarize_scores(scores: pd.DataFrame, baseline: str, metric: str = "ndcg") -> pd.DataFrame:
    summary = scores.mean().to_frame(metric).join(estimate_differences(scores, baseline))
    return summary.sort_values(metric, ascending=False)


def check_rolling(name: str, data: mr.Dataset, cache: Path) -> bool:
    """Print the rolling backtest, and return whether NextRules meets its targets."""
    split = splits.rolling(data)
    models = create_default_models(split.train, split=split)
    models |= {BASELINE: EASE(), "PopularNow, tuned": PopularNow()}
    jobs = {
        label: partial(score_model, data, split, label, model, 0) for label, model in models.items()
    }
    jobs[ORACLE] = partial(score_oracle_ease, data, split)
    columns = [load_or_compute(cache, f"{name} rolling {key}", job) for key, job in jobs.items()]
    scores = pd.concat(columns, axis=1)
    summary = summarize_scores(scores, ORACLE)
    summary["against NextRules"] = estimate_differences(scores, "NextRules")["verdict"]
    user_count = scores.index.get_level_values("user_id").nunique()
    print_frame(f"{name}, rolling: {len(scores)} lists, {user_count} users", summary)
    reached = summary.at["NextRules", "ratio"] >= ROLLING_TARGETS.get(name, 0)
    return bool(reached) and "better" not in set(summary["against NextRules"])


def check_shelves(name: str, data: mr.Dataset) -> bool:
    """Print a backtest of the last eight weeks; return whether the first shelf beats popularity."""
    end = data.ratings["timestamp"].max().ceil("D")
    cutoffs = [end - pd.Timedelta(weeks=count) for count in range(1, 9)]
    split = splits.rolling(data, cutoffs=cutoffs, first_day=False)
    shelves, lists = [], []
    for cutoff, fold in split.iter_folds():
        model, users = NextRules().fit(fold.train), fold.test["user_id"]
        shelves.append(model.recommend_shelves(users, shelf_count=1).assign(cutoff=cutoff))
        lists.append(model.recommend_users(users).assign(cutoff=cutoff))
    entries = {"First shelf": pd.concat(shelves), "recommend_users": pd.concat(lists)}
    baselines = {"Popularity": Popularity(), "PopularNow": PopularNow()}
    scores = evaluate(data, entries | baselines, split=split).scores("hit_rate")
    summary = summarize_scores(scores, "Popularity", "hit_rate")
    print_frame(f"{name}, shelves: {len(scores)} user-weeks", summary)
    return bool(summary.at["First shelf", "difference"] > 0)


def check_comparison(
    name: str, data: mr.Dataset, split_name: str, options: argparse.Namespace, cache: Path
) -> bool:
    """Print the models' NDCG@10 on one kind of split, and return whether the targets are met.

    A user's scores under several seeds are resampled together, since they are not independent.
    """
    by_seed = []
    for seed in options.seeds:
        split = splits.create_split(data, split_name, seed)
        models = create_default_models(split.train, split=split)
        models |= {BASELINE: EASE(), "WeightedRules, tuned": WeightedRules()}
        if unknown := set(options.models or ()) - set(models):
            raise mr.InputError(f"--models must be among {list(models)}, got {sorted(unknown)}.")
        columns = [
            load_or_compute(
                cache,
                f"{name} {split_name} {seed} {label}",
                partial(score_model, data, split, label, models[label], seed),
            )
            for label in dict.fromkeys([*(options.models or models), BASELINE])
        ]
        by_seed.append(pd.concat(columns, axis=1))
    summary = summarize_scores(pd.concat(by_seed), BASELINE)
    print_frame(f"{name}, {split_name}", summary)
    return split_name != "random" or not any(
        ratio < RANDOM_TARGETS.get((name, label), 0) for label, ratio in summary["ratio"].items()
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy", description=__doc__.splitlines()[0]
    )
    parser.add_argument("--only", nargs="+", default=SECTIONS, choices=SECTIONS)
    parser.add_argument("--data", nargs="+", default=DATA, help="releases or paths")
    parser.add_argument("--splits", nargs="+", default=["random"], choices=splits.SPLITTERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--models", nargs="+", help="compare only these with the baseline")
    parser.add_argument(
        "--resume", type=Path, metavar="DIR", help="cache scores here; empty it if a model changes"
    )
    options = parser.parse_args(arguments)
    results = [check_soundness(options.seeds[0])] if "soundness" in options.only else []
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache = options.resume or Path(temporary_directory)
        cache.mkdir(parents=True, exist_ok=True)
        for name in options.data:
            data = load_data(name)
            if "rolling" in options.only and data.has_timestamps:
                results.append(check_rolling(name, data, cache))
            # latest-small has too few users in any week.
            if "shelves" in options.only and name == "ml-100k":
                results.append(check_shelves(name, data))
            if "comparison" in options.only:
                results += [check_comparison(name, data, s, options, cache) for s in options.splits]
    print("All targets are met." if all(results) else "A target is MISSED.")
    return int(not all(results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except mr.MovierecError as error:
        sys.exit(str(error))
