"""Partners, top-k, redundancy, significance, contrast and shuffling, on the Synthetic ML-20M.

Each figure is the median of three calls, after one that indexes the baskets and compiles.
"""

from collections.abc import Callable, Sized
from functools import cache
from statistics import median
from timeit import repeat

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.tables import format_duration, format_table


def run(bench: Bench) -> str:
    @cache
    def load_data() -> mr.Dataset:
        return mr.load(bench.data.synthetic_ratings)

    @cache
    def load_likes() -> mr.Baskets:
        return mr.Baskets.from_ratings(load_data())

    @cache
    def mine_rules(support: float) -> mr.Rules:
        return mr.apriori(load_likes(), support).rules(0.5, 1, order_by=None)

    def find_most_liked() -> int:
        return int(load_likes().item_counts.idxmax())

    def split_in_halves() -> tuple[mr.Baskets, mr.Baskets]:
        return load_likes().take(slice(0, None, 2)), load_likes().take(slice(1, None, 2))

    cases: dict[str, tuple[Callable[[], Sized], float | None]] = {
        "also_liked, the most liked movie": (
            lambda: mr.also_liked(load_likes(), find_most_liked()),
            None,
        ),
        "partners, every movie": (lambda: mr.partners(load_data()).rules, None),
        "partners, time_adjusted=False": (
            lambda: mr.partners(load_data(), time_adjusted=False).rules,
            None,
        ),
        "shuffled, a tenth, 10 rounds": (
            lambda: mr.shuffled(load_likes().take(slice(0, None, 10)), rounds=10),
            None,
        ),
        "shuffled, all, 10 rounds": (lambda: mr.shuffled(load_likes(), rounds=10), None),
        "top_itemsets, 1,000": (lambda: mr.top_itemsets(load_likes(), 1000, min_len=2), None),
        "non_redundant, support 5%": (lambda: mine_rules(0.05).non_redundant(), 0.05),
        "non_redundant, support 3%": (lambda: mine_rules(0.03).non_redundant(), 0.03),
        "significant, support 5%": (lambda: mine_rules(0.05).significant(), 0.05),
        "contrast of two halves, support 5%": (lambda: mr.contrast(*split_in_halves()), None),
    }
    rows = []
    for name, (call, support) in cases.items():
        if MOVIEREC in bench.excluded_libraries or not bench.is_selected(name):
            continue
        log_progress(name)
        result_size, seconds = len(call()), median(repeat(call, number=1, repeat=3))
        bench.record_result(name, library=MOVIEREC, seconds=seconds, result_size=result_size)
        input_size = f"{len(mine_rules(support)):,}" if support else ""
        rows.append([name, input_size, f"{result_size:,}", format_duration(seconds)])
    return format_table(["Case", "Rules given", "Result", "Time"], rows) if rows else ""
