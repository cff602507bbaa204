"""From Python lists of names, or a one-hot frame, to itemsets at 1% support.

Every library starts from the same object, so any conversion that it needs is timed. The baskets
are generated, with about 10 of 170 items each.
"""

from collections.abc import Iterator
from typing import Literal

from benchmarks.bench import Bench
from benchmarks.comparison import COMPILED, PURE_PYTHON, Case, Target
from benchmarks.miners import ALL_MINERS, TUPLES, Mining
from benchmarks.tables import format_comparison

TARGETS = [Target("the fastest peer", COMPILED + PURE_PYTHON, 1, stop_at=6, output=TUPLES)]
FORMS: dict[Literal["lists", "frame"], str] = {"lists": "lists", "frame": "one-hot frame"}


def list_cases(bench: Bench) -> Iterator[Case]:
    for input_type, label in FORMS.items():
        for baskets in (1_000, 1_000_000):
            if bench.is_selected(name := f"{label}, {baskets:,} baskets"):
                job = Mining(
                    bench.data.get_generated_matrix(baskets, 200, 10), 0.01, input_type=input_type
                )
                warm_up = Mining(bench.data.get_tiny_matrix(), 0.1, input_type=input_type)
                yield Case(name, job, warm_up, ALL_MINERS, TARGETS)


def run(bench: Bench) -> str:
    return format_comparison(bench.compare_cases(list_cases(bench)), "Itemsets")
