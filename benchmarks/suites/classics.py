"""Frequent itemsets of dense and sparse baskets, against the compiled miners.

Generated baskets are unions of recurring patterns: 20,000 over 50 items (dense), and
200,000 over about 4,200 items (sparse). The very dense set has 8,000 baskets of 23 attributes, and
nearly all its itemsets follow from 2,438 closed ones.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.comparison import COMPILED, Case, Target
from benchmarks.miners import ARROW, COMPILED_MINERS, ITEMSETS, TUPLES, Mining
from benchmarks.tables import format_comparison

TARGETS = [
    Target("the faster compiled peer", COMPILED, 4, output=ITEMSETS),
    Target("pyfim", ("pyfim",), 1, output=TUPLES),
    Target("rusket", ("rusket",), 2, output=ARROW),
]


def list_cases(bench: Bench) -> Iterator[Case]:
    sets: list[tuple[str, Callable[[], Path], list[float]]] = []
    if bench.has_public_data("chess and retail"):
        sets += [
            ("chess", partial(bench.data.get_fimi_matrix, "chess"), [0.6, 0.5]),
            ("retail", partial(bench.data.get_fimi_matrix, "retail"), [0.001, 0.0005]),
        ]
    sets += [
        ("generated dense", partial(bench.data.get_generated_matrix, 20_000, 60, 45), [0.2, 0.15]),
        ("generated very dense", bench.data.get_very_dense_matrix, [0.1]),
        (
            "generated sparse",
            partial(bench.data.get_generated_matrix, 200_000, 5_000, 10),
            [0.001, 0.0002],
        ),
    ]
    for label, matrix, supports in sets:
        for support in supports:
            if bench.is_selected(name := f"{label} at {support * 100:g}%"):
                job, warm_up = Mining(matrix(), support), Mining(bench.data.get_tiny_matrix(), 0.1)
                yield Case(name, job, warm_up, COMPILED_MINERS, TARGETS, label)


def run(bench: Bench) -> str:
    return format_comparison(bench.compare_cases(list_cases(bench)), "Itemsets")
