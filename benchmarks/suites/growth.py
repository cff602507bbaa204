"""How time and memory grow with the data, for movierec alone.

The ratings are a frame: a tenth of synthetic ML-20M, all of it, and ten copies of it under
new user ids. Mining is at 5% support. Growth is against the row above, beside that of the data.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import movierec as mr
from benchmarks.bench import Bench
from benchmarks.comparison import MOVIEREC, Case, Implementation
from benchmarks.datasets import read_ratings
from benchmarks.measure import Call, Measurement
from benchmarks.miners import compute_checksum
from benchmarks.tables import ABSENT, format_cost, format_ratio, format_table

SCALES = (0.1, 1, 10)


@dataclass(frozen=True)
class Ratings:
    """The first `rows` ratings of a saved table, which is repeated with new users as needed."""

    path: Path
    rows: int
    support: float = 0.05

    def to_frame(self) -> pd.DataFrame:
        saved = pd.read_feather(self.path)
        columns = {name: np.resize(saved[name].to_numpy(), self.rows) for name in saved}
        for copy, start in enumerate(range(0, self.rows, len(saved))):
            columns["userId"][start : start + len(saved)] += copy * saved["userId"].max()
        return pd.DataFrame(columns, copy=False)


def prepare_baskets(job: Ratings) -> Call:
    frame = job.to_frame()
    return Call(
        lambda: mr.Baskets.from_ratings(mr.load(frame)), lambda b: (len(b), int(b.sizes.sum()))
    )


def prepare_itemsets(job: Ratings) -> Call:
    baskets = mr.Baskets.from_ratings(mr.load(job.to_frame()))
    return Call(lambda: mr.apriori(baskets, min_support=job.support), compute_checksum)


def run(bench: Bench) -> str:
    steps = {"ratings to baskets": prepare_baskets, "baskets to itemsets": prepare_itemsets}
    names = {(step, scale): f"{step}, {scale:g} × ML-20M" for step in steps for scale in SCALES}
    selected = {key: name for key, name in names.items() if bench.is_selected(name)}
    if not selected or MOVIEREC in bench.excluded_libraries:
        return ""
    ratings, path = (
        read_ratings(bench.data.synthetic_ratings),
        bench.data.scratch / "ratings.feather",
    )
    ratings.to_feather(path, compression="uncompressed")
    warm_up = Ratings(path, min(len(ratings), 100_000), support=0.2)

    rows, previous = [], {}
    for (step, scale), name in selected.items():
        job = Ratings(path, round(len(ratings) * scale))
        (case_result,) = bench.compare_cases(
            [Case(name, job, warm_up, [Implementation(MOVIEREC, "", steps[step])])]
        )
        _, now = case_result.get_fastest_run(MOVIEREC)
        rows.append(
            [
                name,
                f"{job.rows:,}",
                format_cost(now),
                *_format_growth(previous.get(step), (job, now)),
            ]
        )
        previous[step] = job, now
    return format_table(
        ["Case", "Ratings", "Time, memory", "Data grew", "Time grew", "Memory grew"], rows
    )


def _format_growth(
    before: tuple[Ratings, Measurement] | None, after: tuple[Ratings, Measurement]
) -> list[str]:
    if not (before and before[1].finished and after[1].finished):
        return [ABSENT] * 3
    old, new = ((job.rows, run.seconds, run.memory) for job, run in (before, after))
    return [
        format_ratio(b / a, False) if a and b else ABSENT for a, b in zip(old, new, strict=True)
    ]
