"""How each library mines itemsets, from the input that suits it best or from a given one.

The functions here run in the measuring process. Only what is inside `Call.run` is timed.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

import movierec as mr
from benchmarks.comparison import MOVIEREC, Implementation
from benchmarks.measure import Call, Checksum

MAX_PATTERNS = 200_000_000  # synthetic ML-20M at 2% is past movierec's default; peers have no limit
# `Itemsets` is a prefix tree with counts. pyfim returns tuples, and rusket a column of Arrow lists.
ITEMSETS, TUPLES, ARROW = "`Itemsets`", "`to_frame()`", "`to_arrow()`"
OUTPUTS = {
    ITEMSETS: lambda itemsets: itemsets,
    TUPLES: mr.Itemsets.to_frame,
    ARROW: mr.Itemsets.to_arrow,
}

# The generally fastest come first, because a finished algorithm cuts its library's others short.
# rusket's fifth algorithm, LCM, is left out: it finds closed itemsets only.
RUSKET_ALGORITHMS = ("fpgrowth", "eclat", "negfin", "fin")
PYFIM_ALGORITHMS = {
    "fpgrowth": ("fpgrowth", {}),
    "eclat": ("eclat", {}),
    "eclat, bits": ("eclat", {"algo": "b"}),
    "apriori": ("apriori", {}),
    "relim": ("relim", {}),
    "sam": ("sam", {}),
}
MLXTEND_ALGORITHMS = {
    "apriori, low memory": ("apriori", {"low_memory": True}),
    "fpgrowth": ("fpgrowth", {}),
    "apriori": ("apriori", {}),
    "hmine": ("hmine", {}),
}


@dataclass(frozen=True)
class Mining:
    """The job of finding the frequent itemsets of a saved matrix."""

    path: Path
    support: float
    max_len: int | None = None
    input_type: Literal["preferred", "lists", "frame"] = "preferred"

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        return sparse.load_npz(self.path)

    @property
    def basket_count(self) -> int:
        return self.matrix.shape[0]

    @property
    def min_count(self) -> int:
        return math.ceil(Fraction(str(self.support)) * self.basket_count)

    @property
    def min_support(self) -> float:
        """Half a basket under the count, so that no library's rounding can move the threshold."""
        return (self.min_count - 0.5) / self.basket_count

    def count_items(self) -> np.ndarray:
        return np.bincount(self.matrix.indices, minlength=self.matrix.shape[1])

    def get_labels(self) -> list:
        """Users' own lists and frames name their items. Otherwise numbers are the fastest."""
        indices = range(self.matrix.shape[1])
        return list(indices) if self.input_type == "preferred" else [f"item {i}" for i in indices]

    def to_lists(self) -> list[list]:
        return _build_lists(self.matrix.indptr, self.matrix.indices, self.get_labels())

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix.toarray(order="F"), columns=self.get_labels(), copy=False)

    def get_input(self) -> Any:
        return self.to_lists() if self.input_type == "lists" else self.to_frame()

    def compute_checksum_from_supports(self, result: pd.DataFrame) -> Checksum:
        counts = np.rint(result["support"].to_numpy(float) * self.basket_count)
        return len(result), int(counts.sum())


def compute_checksum(result: Any) -> Checksum:
    return len(result), int(np.asarray(result["count"], np.int64).sum())


def _build_lists(bounds: np.ndarray, items: np.ndarray, labels: list) -> list[list]:
    """Equal items are one object, which is the quickest to hash and compare."""
    flat = np.array(labels, dtype=object)[items].tolist()
    return [flat[start:end] for start, end in pairwise(bounds.tolist())]


def _frame_to_lists(frame: pd.DataFrame) -> list[list]:
    rows, items = np.divmod(np.flatnonzero(frame.to_numpy()), frame.shape[1])
    return _build_lists(
        np.searchsorted(rows, np.arange(len(frame) + 1)), items, list(frame.columns)
    )


def _create_list_getter(job: Mining) -> Any:
    """Return a function that returns lists. Only the conversion of a frame is timed."""
    if job.input_type == "frame":
        return partial(_frame_to_lists, job.to_frame())
    lists = job.to_lists()
    return lambda: lists


def prepare_movierec(output: str, job: Mining) -> Call:
    source = job.matrix if job.input_type == "preferred" else job.get_input()
    build = mr.Baskets.from_transactions if job.input_type == "lists" else mr.Baskets.from_matrix
    options = {"min_support": job.min_support, "max_len": job.max_len, "max_patterns": MAX_PATTERNS}
    return Call(lambda: OUTPUTS[output](mr.apriori(build(source), **options)), compute_checksum)


def prepare_rusket(algorithm: str, job: Mining) -> Call:
    import rusket

    source = job.matrix if job.input_type == "preferred" else job.get_input()
    options: dict[str, Any] = {"min_support": job.min_support, "max_len": job.max_len}
    if job.input_type == "preferred":  # without names it would make them within the timed call
        options |= {"use_colnames": False, "column_names": job.get_labels()}

    def run() -> pd.DataFrame:
        table = rusket.from_transactions(source) if job.input_type == "lists" else source
        return rusket.mine(table, method=algorithm, **options)

    return Call(run, job.compute_checksum_from_supports)


def prepare_pyfim(algorithm: str, job: Mining) -> Call:
    import fim

    name, variant = PYFIM_ALGORITHMS[algorithm]
    lists = _create_list_getter(job)
    options = {"supp": -job.min_count, "report": "a", **variant}  # negative means a count
    if job.max_len:
        options["zmax"] = job.max_len

    def summarize(itemsets: list) -> Checksum:
        # pyfim leaves out the itemsets that are in every basket.
        universal_count = int((job.count_items() == job.basket_count).sum())
        lengths = range(1, (job.max_len or universal_count) + 1)
        omitted = sum(math.comb(universal_count, length) for length in lengths)
        counts = [count for _, count in itemsets]
        omitted -= counts.count(job.basket_count)
        return len(itemsets) + omitted, sum(counts) + omitted * job.basket_count

    return Call(lambda: getattr(fim, name)(lists(), **options), summarize)


def prepare_mlxtend(algorithm: str, job: Mining) -> Call:
    from mlxtend import frequent_patterns
    from mlxtend.preprocessing import TransactionEncoder

    name, variant = MLXTEND_ALGORITHMS[algorithm]
    options = {"min_support": job.min_support, "max_len": job.max_len, **variant}
    if job.input_type == "preferred":
        # A dense frame of all items would take gigabytes, so it is spared the infrequent ones.
        frequent = job.matrix[:, job.count_items() >= job.min_count]
        by_rows = algorithm != "apriori"  # the layout in which each is faster
        source = pd.DataFrame(frequent.toarray(order="C" if by_rows else "F"), copy=False)
    else:
        source = job.get_input()
        options["use_colnames"] = True

    def run() -> pd.DataFrame:
        frame = source
        if job.input_type == "lists":
            encoder = TransactionEncoder()
            onehot = encoder.fit_transform(source)
            frame = pd.DataFrame(onehot, columns=encoder.columns_, copy=False)
        return getattr(frequent_patterns, name)(frame, **options)

    return Call(run, job.compute_checksum_from_supports)


def prepare_efficient_apriori(job: Mining) -> Call:
    from efficient_apriori import itemsets_from_transactions

    lists = _create_list_getter(job)
    options = {"min_support": job.min_support, "max_length": job.max_len or job.matrix.shape[1]}

    def summarize(by_length: dict) -> Checksum:
        counts = [count for level in by_length.values() for count in level.values()]
        return len(counts), sum(counts)

    return Call(lambda: itemsets_from_transactions(lists(), **options)[0], summarize)


COMPILED_MINERS = [
    *(Implementation(MOVIEREC, name, partial(prepare_movierec, name)) for name in OUTPUTS),
    *(Implementation("rusket", name, partial(prepare_rusket, name)) for name in RUSKET_ALGORITHMS),
    *(Implementation("pyfim", name, partial(prepare_pyfim, name)) for name in PYFIM_ALGORITHMS),
]
ALL_MINERS = [
    *COMPILED_MINERS,
    *(
        Implementation("mlxtend", name, partial(prepare_mlxtend, name))
        for name in MLXTEND_ALGORITHMS
    ),
    Implementation("efficient-apriori", "", prepare_efficient_apriori),
]
