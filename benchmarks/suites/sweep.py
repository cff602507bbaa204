"""Rules counted in each movie's cohort at 8 supports, confidence 1 and length 2.

movierec starts from a CSR matrix of all baskets. efficient-apriori is handed each cohort as a list,
and needs a run for each movie and support. It is timed on a sample of those runs (`--full` times
all), so its total is an estimate: runs are ordered by their expected work, drawn systematically
with chances that grow with its square root, and scaled to the work of all runs by the ratio
estimator. Each sampled run's count must equal movierec's.
"""

import gc
import math
import time
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.datasets import MIN_RATING, SEED, read_ratings
from benchmarks.measure import Call, Measurement, measure_call
from benchmarks.tables import format_cost, format_duration, format_table, format_verdict

MOVIES = range(1, 301)
SUPPORTS = [Fraction(tenths, 10) for tenths in range(1, 9)]
LONGER = {
    "length 3": {"max_len": 3},
    "length 4": {"max_len": 4},
    "with closed sets": {"closed": True},
}
PEER = "efficient-apriori"
SAMPLED_WORK = 0.025
TARGET_RATIO, TARGET_SECONDS, TARGET_BYTES = 1000, 120, 4e9


def build_like_matrix(path: Path) -> sparse.csr_matrix:
    """The study's baskets, of two likes or more. The swept movies' columns are their ids."""
    liked = read_ratings(path).query(f"rating >= {MIN_RATING}")
    ids = liked["movieId"].to_numpy()
    columns = np.searchsorted(np.union1d(np.arange(MOVIES.stop), pd.unique(ids)), ids)
    matrix = sparse.csr_matrix((np.ones(len(liked), bool), (liked["userId"], columns)))
    return matrix[np.diff(matrix.indptr) >= 2]


def prepare_sweep(movies: Sequence[int] | None, path: Path) -> Call:
    matrix = sparse.load_npz(path)
    return Call(
        lambda: mr.sweep(mr.Baskets.from_matrix(matrix), movies, SUPPORTS),
        lambda swept: (
            int((swept["baskets"] > 0).sum()) // len(SUPPORTS),
            int(swept["rules"].sum()),
        ),
    )


def list_peer_runs(matrix: sparse.csr_matrix) -> pd.DataFrame:
    """Every run that the peer needs, with its work in elements of a set intersected."""
    columns, rows = matrix[:, : MOVIES.stop].tocsc(), []
    for movie in range(MOVIES.start, columns.shape[1]):
        cohort = matrix[columns[:, [movie]].indices]
        counts = np.sort(np.bincount(cohort.indices))[::-1]
        for support in SUPPORTS if cohort.nnz else []:
            min_count = math.ceil(support * cohort.shape[0])
            frequent = counts[counts >= min_count]
            # It indexes every entry, and for every pair walks the rarer item's set.
            work = 5 * cohort.nnz + ((frequent + 100) * np.arange(len(frequent))).sum()
            rows.append((movie, float(support), min_count, work))
    return pd.DataFrame(rows, columns=["movie_id", "min_support", "min_count", "work"])


def sample_runs(runs: pd.DataFrame, fraction: float) -> pd.DataFrame:
    """About `fraction` of the work, with each run's chance of having been drawn."""
    runs = runs.sort_values("work")
    root = np.sqrt(runs["work"].to_numpy())
    probabilities = (root * fraction * runs["work"].sum() / (root * runs["work"]).sum()).clip(max=1)
    marks = np.floor(np.random.default_rng(SEED).random() + np.cumsum(probabilities))
    return runs.assign(chance=probabilities)[np.diff(marks, prepend=0) > 0]


def estimate_total_seconds(timed: pd.DataFrame, total_work: float) -> float:
    """The seconds that all runs would take."""
    weights = 1 / timed["chance"]
    return total_work * (weights * timed["seconds"]).sum() / (weights * timed["work"]).sum()


def time_peer(matrix: sparse.csr_matrix, movie: int, min_count: int) -> tuple[float, int]:
    from efficient_apriori import apriori

    cohort = matrix[matrix[:, [movie]].nonzero()[0]]
    rows = [tuple(row.tolist()) for row in np.split(cohort.indices, cohort.indptr[1:-1])]
    gc.disable()  # as for every other measurement
    try:
        start = time.perf_counter()
        _, rules = apriori(rows, (min_count - 0.5) / len(rows), 1, max_length=2)
        return time.perf_counter() - start, len(rules)
    finally:
        gc.enable()


def compare_with_peer(bench: Bench, name: str, path: Path, movierec_seconds: float) -> str:
    matrix = sparse.load_npz(path)
    runs = list_peer_runs(matrix)
    timed = runs.assign(chance=1.0) if bench.full else sample_runs(runs, SAMPLED_WORK)
    log_progress(f"  {PEER}: {len(timed):,} of {len(runs):,} runs")
    results = map(partial(time_peer, matrix), timed["movie_id"], timed["min_count"], strict=False)
    timed = timed.join(pd.DataFrame(results, timed.index, ["seconds", "peer_rules"]))
    both = timed.merge(mr.sweep(mr.Baskets.from_matrix(matrix), MOVIES, SUPPORTS), how="left")
    equal = int((both["rules"] == both["peer_rules"]).sum())
    if equal < len(timed):
        bench.errors.append(f"{name}: {len(timed) - equal} counts differ from {PEER}'s")
    seconds = estimate_total_seconds(timed, runs["work"].sum())
    bench.record_result(
        name, library=PEER, estimated_seconds=seconds, runs=timed.to_dict("records")
    )
    return (
        f"{PEER} took {format_duration(timed['seconds'].sum())} "
        f"for {len(timed):,} of the {len(runs):,} "
        f"runs, on {timed['movie_id'].nunique()} movies, and {equal:,} of its counts equal ours. "
        f"That makes {'' if bench.full else 'an estimated '}"
        f"{format_duration(seconds)} for all. Against "
        f"{TARGET_RATIO:,}×: {format_verdict(seconds / movierec_seconds, False, TARGET_RATIO)}."
    )


def compare_with_limits(run: Measurement) -> str:
    met = run.seconds <= TARGET_SECONDS and (run.memory or 0) <= TARGET_BYTES
    limits = f"{TARGET_SECONDS} s and {TARGET_BYTES / 1e9:g} GB"
    return f"The whole catalogue within {limits}: {'met' if met else '**missed**'}."


def prepare_longer_sweep(options: dict, _: None) -> Call:
    baskets = mr.Baskets.from_ratings(mr.load())
    return Call(
        lambda: mr.sweep(baskets, MOVIES, **options),
        lambda swept: (
            int((swept["baskets"] > 0).sum()) // len(SUPPORTS),
            int(swept["rules"].sum()),
        ),
    )


def run(bench: Bench) -> str:
    rows, notes = [], []
    for label, options in LONGER.items():
        if bench.is_selected(name := f"sample, ids 1 to 300, {label}"):
            measurement = measure_call(
                partial(prepare_longer_sweep, options), None, None, bench.timeout, bench.memory_cap
            )
            bench.record_result(name, library="movierec", **vars(measurement))
            if measurement.checksum is None:
                bench.errors.append(f"{name}: {format_cost(measurement)} {measurement.note}")
            else:
                rows.append(
                    [
                        name,
                        *(f"{number:,}" for number in measurement.checksum),
                        format_cost(measurement),
                    ]
                )
    for label, movies in (("ids 1 to 300", MOVIES), ("whole catalogue", None)):
        if not bench.is_selected(name := f"Synthetic ML-20M, {label}"):
            continue
        log_progress(name)
        path = bench.data.get_or_create_matrix(
            "by-id", lambda: build_like_matrix(bench.data.synthetic_ratings)
        )
        limit = max(bench.timeout, TARGET_SECONDS)
        measurement = measure_call(
            partial(prepare_sweep, movies),
            path,
            bench.data.get_tiny_matrix(),
            limit,
            bench.memory_cap,
        )
        bench.record_result(name, library="movierec", **vars(measurement))
        if measurement.checksum is None:
            bench.errors.append(f"{name}: {format_cost(measurement)} {measurement.note}")
            continue
        rows.append(
            [name, *(f"{number:,}" for number in measurement.checksum), format_cost(measurement)]
        )
        if movies is None:
            notes.append(compare_with_limits(measurement))
        elif PEER not in bench.excluded_libraries:
            notes.append(compare_with_peer(bench, name, path, measurement.seconds))
    if not rows:
        return ""
    return "\n\n".join(
        [format_table(["Case", "Cohorts", "Rules counted", "movierec"], rows), *notes]
    )
