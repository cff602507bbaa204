"""Closed and maximal itemsets, against pyfim's fastest method for the same target.

movierec starts from a CSR matrix, and pyfim from lists; both end with
tuples. The cohorts are those of the bundled sample. Generated baskets are as in the classics.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import movierec as mr
from benchmarks.bench import Bench
from benchmarks.comparison import MOVIEREC, Case, Implementation, Target
from benchmarks.datasets import MIN_RATING, build_incidence_matrix, read_ratings
from benchmarks.measure import Call, Checksum
from benchmarks.miners import Mining, compute_checksum
from benchmarks.tables import format_comparison

TARGETS = [Target("pyfim", ("pyfim",), 2, stop_at=100, mean_ratio=5)]
SAMPLE = Path(__file__).parents[2] / "data" / "sample" / "ratings.csv.gz"
COHORTS = {"The Color Purple": (2739, 0.3), "Casino": (16, 0.15), "Drop Zone": (227, 0.3)}
FOR_ANY = ("fpgrowth", "eclat", "sam", "relim", "apriori")
FOR_FEW_BASKETS = ("carpenter", "ista")


def prepare_movierec(kind: str, job: Mining) -> Call:
    matrix, min_count = job.matrix, job.min_count
    return Call(
        lambda: mr.apriori(
            mr.Baskets.from_matrix(matrix), min_count=min_count, kind=kind
        ).to_frame(),
        compute_checksum,
    )


def prepare_pyfim(algorithm: str, kind: str, job: Mining) -> Call:
    import fim

    def summarize_itemsets(itemsets: list) -> Checksum:
        # pyfim may leave out the itemset that is in every basket.
        counts = [count for _, count in itemsets]
        shared = (job.count_items() == job.basket_count).any() and (
            kind == "closed" or not itemsets
        )
        counts += [job.basket_count] * bool(shared and job.basket_count not in counts)
        return len(counts), sum(counts)

    mine = getattr(fim, algorithm)
    return Call(
        partial(mine, job.to_lists(), target=kind[0], supp=-job.min_count, report="a"),
        summarize_itemsets,
    )


def build_cohort(movie: int) -> sparse.csr_matrix:
    liked = read_ratings(SAMPLE).query(f"rating >= {MIN_RATING}")
    cohort_likes = liked[np.isin(liked["userId"], liked.loc[liked["movieId"] == movie, "userId"])]
    return build_incidence_matrix(
        cohort_likes["userId"].to_numpy(), cohort_likes["movieId"].to_numpy()
    )


def iter_cases(bench: Bench, kind: str) -> Iterator[Case]:
    data = bench.data
    sets: list[tuple[str, Callable[[], Path], list[float]]] = []
    if bench.has_public_data(f"{kind} itemsets of chess, retail and ML-1M"):
        sets += [
            ("chess", partial(data.get_fimi_matrix, "chess"), [0.6, 0.4, 0.25]),
            ("retail", partial(data.get_fimi_matrix, "retail"), [0.001, 0.0001]),
            ("ML-1M", data.get_ml_1m_matrix, [0.05, 0.035]),
        ]
    sets += [
        ("generated dense", partial(data.get_generated_matrix, 20_000, 60, 45), [0.15]),
        ("generated sparse", partial(data.get_generated_matrix, 200_000, 5_000, 10), [0.0002]),
    ]
    for title, (movie, support) in COHORTS.items():
        matrix = partial(data.get_or_create_matrix, f"cohort-{movie}", partial(build_cohort, movie))
        sets.append((f"cohort of {title}", matrix, [support]))
    for label, matrix, supports in sets:
        algorithms = FOR_ANY + FOR_FEW_BASKETS * label.startswith("cohort")
        implementations = [Implementation(MOVIEREC, "", partial(prepare_movierec, kind))]
        implementations += [
            Implementation("pyfim", a, partial(prepare_pyfim, a, kind)) for a in algorithms
        ]
        for support in supports:
            if bench.is_selected(name := f"{kind}, {label} at {support * 100:g}%"):
                job, warm_up = Mining(matrix(), support), Mining(data.get_tiny_matrix(), 0.1)
                yield Case(name, job, warm_up, implementations, TARGETS, f"{kind}, {label}")


def run(bench: Bench) -> str:
    tables = (
        format_comparison(bench.compare_cases(iter_cases(bench, k)), "Itemsets")
        for k in ("closed", "maximal")
    )
    return "\n\n".join(filter(None, tables))
