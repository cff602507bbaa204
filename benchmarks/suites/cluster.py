"""One process against a local Dask cluster with a worker process for each core.

Both start from synthetic ML-20M in Parquet files, over which each user's ratings are spread. The
cluster has no more cores than the one process, so the difference is its overhead.
"""

import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import pandas as pd

import movierec as mr
from benchmarks.bench import Bench
from benchmarks.datasets import read_ratings
from benchmarks.tables import format_duration, format_table

FILES = 8
SUPPORTS = (0.05, 0.03)
# Each returns a checksum of its result.
JOBS: dict[str, Callable[[Any], int]] = {
    "`also_liked`, a blockbuster": lambda b: _sum_counts(mr.also_liked(b, b.item_counts.idxmax())),
    "`top_rules`, every movie": lambda b: _sum_counts(mr.top_rules(b)),
    "significant rules at 5%": lambda b: len(mr.apriori(b, 0.05).rules(0.8).significant()),
    "`sweep`, 300 movies": lambda b: int(mr.sweep(b, b.items[:300])["rules"].sum()),
    "`sweep`, every movie": lambda b: int(mr.sweep(b, b.items)["rules"].sum()),
}


def _sum_counts(rules: mr.Rules) -> int:
    return int(rules.measure("count").sum())


def _time_steps(build: Callable[[], Any]) -> dict[str, tuple[float, int]]:
    start = time.perf_counter()
    baskets = build()
    steps = {"Parquet to baskets": (time.perf_counter() - start, len(baskets))}
    mr.apriori(baskets, 0.1)  # loads the kernels
    for support in SUPPORTS:
        start = time.perf_counter()
        checksum = len(mr.apriori(baskets, support))
        steps[f"itemsets at {support:.0%}"] = time.perf_counter() - start, checksum
    small = baskets.containing(baskets.item_counts.nlargest(6).index.tolist())
    mr.apriori(small, 0.8, 3).rules(0.8).significant(), mr.sweep(small, small.items[:50])
    mr.top_rules(small, movies=small.items[:50].tolist())  # the other kernels are loaded too
    for step, job in JOBS.items():
        start = time.perf_counter()
        checksum = job(baskets)
        steps[step] = time.perf_counter() - start, checksum
    return steps


def run(bench: Bench) -> str:
    if not bench.is_selected("cluster"):
        return ""
    if not find_spec("distributed"):
        bench.skipped.append("the cluster (Dask is not installed)")
        return ""
    from distributed import Client

    ratings, directory = read_ratings(bench.data.synthetic_ratings), bench.data.scratch / "parquet"
    directory.mkdir()
    for file in range(FILES):
        ratings[file::FILES].to_parquet(directory / f"part.{file}.parquet", index=False)
    local = _time_steps(lambda: mr.Baskets.from_ratings(pd.read_parquet(directory)))
    workers = {"n_workers": os.cpu_count(), "threads_per_worker": 1}
    with Client(host="127.0.0.1", dashboard_address=None, **workers):
        distributed = _time_steps(lambda: mr.Baskets.from_dask(directory))
    rows = []
    for step, (seconds, expected) in local.items():
        if distributed[step][1] != expected:
            bench.errors.append(f"cluster, {step}: {distributed[step][1]} instead of {expected}")
        bench.record_result(f"cluster, {step}", one_process=seconds, cluster=distributed[step][0])
        rows.append(
            [step, f"{expected:,}", format_duration(seconds), format_duration(distributed[step][0])]
        )
    return format_table(["Step", "Found", "One process", "Cluster"], rows)
