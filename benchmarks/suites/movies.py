"""Frequent itemsets of liked movies, from each library's preferred input to its result.

movierec and rusket start from a CSR matrix, pyfim and efficient-apriori from lists, and mlxtend
from a one-hot frame that, in its favour, holds the frequent movies only. pyfim returns a list
of tuples and rusket a column of Arrow lists, so movierec is also timed to each of those.
"""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.comparison import COMPILED, PURE_PYTHON, Case, Target
from benchmarks.miners import ALL_MINERS, ARROW, ITEMSETS, TUPLES, Mining
from benchmarks.tables import format_comparison


def list_cases(bench: Bench) -> Iterator[Case]:
    targets = [
        Target("the faster compiled peer", COMPILED, 12, mean_ratio=35, output=ITEMSETS),
        Target("pyfim", ("pyfim",), 1, mean_ratio=20, output=TUPLES),
        Target("rusket", ("rusket",), 2, mean_ratio=15, output=ARROW),
        *(Target(peer, (peer,), 100, stop_at=120, output=ITEMSETS) for peer in PURE_PYTHON),
    ]
    large_supports = [0.06, 0.05, 0.03] if bench.quick else [0.06, 0.05, 0.03, 0.02]
    sets = [("Synthetic ML-20M", bench.data.get_synthetic_matrix, large_supports, 0.003)]
    if bench.has_public_data("ML-1M"):
        sets.insert(0, ("ML-1M", bench.data.get_ml_1m_matrix, [0.10, 0.07, 0.05, 0.04], 0.005))
    miners = [m for m in ALL_MINERS if not (bench.quick and m.library in PURE_PYTHON)]
    # Trees are slow to yield pairs, so Eclat runs first and bounds the others.
    pair_miners = sorted(miners, key=lambda miner: miner.algorithm != "eclat")
    for label, matrix, supports, pair_support in sets:
        settings: list[tuple[str, float, int | None]] = [
            (label, support, None) for support in sorted(bench.supports or supports, reverse=True)
        ]
        # The peers need minutes in all for the pairs of the large set.
        if not bench.supports and not (bench.quick and supports is large_supports):
            settings.append((f"{label} pairs", pair_support, 2))
        for series, support, max_len in settings:
            if bench.is_selected(name := f"{series} at {support * 100:g}%"):
                job = Mining(matrix(), support, max_len)
                warm_up = Mining(bench.data.get_tiny_matrix(), 0.1, max_len)
                yield Case(name, job, warm_up, pair_miners if max_len else miners, targets, series)


def run(bench: Bench) -> str:
    return format_comparison(bench.compare_cases(list_cases(bench)), "Itemsets")
