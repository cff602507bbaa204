"""Sequential rules and sessions, on the loaded Synthetic ML-20M.

Memory is what the call adds at its peak to the loaded ratings.
"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.measure import Call, measure_call
from benchmarks.tables import format_cost, format_table

CASES: dict[str, dict[str, Any]] = {
    "pairs within 10 ratings, 20 users": {"min_count": 20, "within": 10},
    "pairs within 30 days, 20 users": {"min_count": 20, "within": "30D"},
    "pairs at any distance, 100 users": {"min_count": 100},
    "two on the left, within 10 ratings, 1% of users": {"max_len": 3, "within": 10},
    "a basket for each session": {"gap": "6h"},
}


def prepare_call(options: dict[str, Any], path: Path) -> Call:
    function: Any = mr.Baskets.from_ratings if "gap" in options else mr.sequence_rules
    return Call(partial(function, mr.load(path), **options), lambda result: (len(result), 0))


def run(bench: Bench) -> str:
    rows = []
    for name, options in CASES.items():
        if MOVIEREC in bench.excluded_libraries or not bench.is_selected(name):
            continue
        log_progress(name)
        path, tiny = bench.data.synthetic_ratings, bench.data.scratch / "few-ratings.csv"
        pd.read_csv(path, nrows=2_000).to_csv(tiny, index=False)
        result = measure_call(
            partial(prepare_call, options), path, tiny, bench.timeout, bench.memory_cap
        )
        bench.record_result(name, library=MOVIEREC, **asdict(result))
        rows.append(
            [name, f"{result.checksum[0]:,}" if result.checksum else "", format_cost(result)]
        )
    return format_table(["Case", "Rules or baskets", "Time and memory"], rows) if rows else ""
