"""Fit and serving times of default models on synthetic data of ML-20M's size, in new processes.

Memory is the peak of the whole process up to the end of each step, loading included. One user is
the median of 50 calls of `recommend`, with titles and explanations.
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.measure import LINUX, read_resident_memory
from benchmarks.tables import format_duration, format_size, format_table
from movierec.recommenders.requirements import get_skip_reason

MODELS = "SparseRules", "EASE", "WeightedRules", "NextRules", "ALS", "ItemNeighbours"
BATCH_USERS = 20_000  # enough for a stable time; all 138,493 would take minutes for dense models


def time_call(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def measure_steps(directory: Path, name: str) -> dict[str, tuple[float, int | None]]:
    """Return each step's seconds and the peak memory after it; nothing if a library is missing."""

    def add_peak_memory(seconds: float) -> tuple[float, int | None]:
        return seconds, read_resident_memory("VmHWM") if LINUX else None

    model, data = getattr(mr.recommenders, name)(), mr.load(directory)
    if get_skip_reason(model, data):
        return {}
    steps = {"fit": add_peak_memory(time_call(model.fit, data))}
    users = model.user_ids.to_series().sample(frac=1, random_state=0)[:BATCH_USERS]
    seconds = [time_call(model.recommend, user=user) for user in users[:50]]
    steps["the first user"] = add_peak_memory(seconds[0])
    steps["one user"] = add_peak_memory(statistics.median(seconds))
    steps[f"{len(users):,} users"] = add_peak_memory(time_call(model.recommend_users, users))
    return steps


def run(bench: Bench) -> str:
    """Run it twice after a change to a kernel, since the first run includes compilation."""
    rows = []
    for model in MODELS:
        name = f"Synthetic ML-20M, {model}"
        if MOVIEREC in bench.excluded_libraries or not bench.is_selected(name):
            continue
        log_progress(name)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            steps = process.submit(
                measure_steps, bench.data.synthetic_ratings.parent, model
            ).result()
        for step, (seconds, memory) in steps.items():
            bench.record_result(f"{name}, {step}", library=MOVIEREC, seconds=seconds, memory=memory)
            rows.append([model, step, format_duration(seconds), format_size(memory)])
    return format_table(["Model", "Step", "Time", "Whole process"], rows) if rows else ""
