"""Null models: the expected counts of conditionally independent itemsets.

Both models regress each item's indicator on features of the baskets. With the one-hot matrix `X`
and the features `F`, the expected co-occurrence counts are `X.T @ F @ inv(F.T @ F) @ F.T @ X`.
`X.T @ F` and `F.T @ F` are sums over baskets, so partitions compute them separately. The features
are integers, so those sums do not depend on the order or the partitioning of the baskets.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import uintp

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import BasketTimes
from movierec.core.counting.csr import SECONDS_PER_ITEM, CsrBaskets
from movierec.core.counting.partitions import Partitions
from movierec.core.errors import InputError, Option
from movierec.core.id_map import IdMap
from movierec.core.jit import Array, kernel, should_compile
from movierec.core.parallel import map_in_threads, split_among_threads
from movierec.core.prefix_tree import ItemTree
from movierec.mining.item_index import IndexedPartition, build_item_index, get_cached
from movierec.mining.recount import extract_sets
from movierec.mining.statistics.significance import (
    BIN_COUNT,
    BINS_PER_DOUBLING,
    StratumCounter,
    assign_size_bins,
    compute_p_values,
    iter_rule_blocks,
)

MIN_COUNT = 5  # with fewer baskets, a rule could identify the people behind it
TIME_BINS = 256  # quantile bins of the likes' times; one more bin takes the missing times
GRID_CELLS = 2**18  # of the uniform histogram from which those quantiles are read
KNOT_COUNTS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)  # at least two bins an interval
# The probability of a like is a concave function of basket size, which these powers approximate.
SIZE_EXPONENTS = (0.4, 0.9)
FIXED_POINT_SCALE = 256  # features are multiplied by this and rounded
MIN_EXPECTED = 0.05  # a linear model can predict a count of 0 or less
_STRATUM_COUNT = BIN_COUNT // BINS_PER_DOUBLING
_BLOCK_RULES = 2**12  # bounds the table of feature sums
_TASK_SETS = 2**9  # 2 MB of those sums; a cluster's worker may store one for each partition


# The model of single items; and the partitions' features and their basis, which extend it to sets.
type _TimeFit = tuple[TimeModel, Partitions, Array]
type _Features = tuple[CsrBaskets, Any]  # one partition's `X.T` and `F`


class SizeModel:
    """Independence within each stratum of basket size, with an exact test."""

    def __init__(self, baskets: BasketSource) -> None:
        items = np.arange(len(baskets.counts))
        counter = StratumCounter(baskets, items)
        self.table, self.sizes = counter.count(items[:, None]), counter.sizes

    def compute_expected(self, item: int, partners: Array) -> Array:
        """Return the expected number of baskets with `item` and each of `partners`."""
        return np.vecdot(self.table[partners], self.table[item] / self.sizes)

    def compute_p_values(self, item: int, partners: Array, counts: Array, expected: Array) -> Array:
        """Return the probability of `counts` or more such baskets."""
        return compute_p_values(
            counts, np.full_like(partners, item), partners, self.table, self.sizes
        )


class TimeModel(NamedTuple):
    """Independence given a basket's size and the times of its likes.

    Attributes
    ----------
    loadings : ndarray
        `X.T @ F` in an orthonormal basis of the features. Two rows' product is an expected count.
    unexplained : ndarray
        The fraction of each item's count that the features do not predict.
    """

    loadings: Array
    unexplained: Array

    def compute_expected(self, item: int | Array, partners: Array) -> Array:
        """Return the expected number of baskets with `item` and each of `partners`."""
        products = np.vecdot(self.loadings[partners], self.loadings[item])
        return np.maximum(products, MIN_EXPECTED, dtype=np.float64)

    def compute_p_values(
        self, item: int | Array, partners: Array, counts: Array, expected: Array
    ) -> Array:
        """Return the upper tail of the binomial with the count's mean and variance.

        The variance generalises the hypergeometric one, `expected * (1 - p) * (1 - q)`.
        """
        from scipy.special import betainc

        rates = np.clip(1 - self.unexplained[item] * self.unexplained[partners], 1e-6, 1)
        return betainc(counts, np.maximum(expected / rates - counts + 1, 1), rates)


def get_null_model(
    baskets: BasketSource, min_count: int = MIN_COUNT, time_adjusted: bool = True
) -> SizeModel | TimeModel:
    """Return a `TimeModel` of the items in `min_count` baskets, or a `SizeModel` without times."""
    if time_adjusted and (fit := get_time_fit(baskets, min_count)):
        return fit[0]
    return get_cached(baskets, SizeModel)


def get_time_fit(baskets: BasketSource, min_count: int = MIN_COUNT) -> _TimeFit | None:
    """Return the cached regression on time, or None if `baskets` have no two distinct times."""
    return getattr(baskets, "times", None) and get_cached(baskets, _fit_time_model, min_count)


def compute_time_adjusted_test(
    tree: ItemTree, antecedents: Array, consequents: Array, counts: Array
) -> dict[str, Array]:
    """Return `adjusted_lift` and `p_value` under the `TimeModel` of the rules' sides."""
    if not (fit := get_time_fit(tree.baskets)):
        raise InputError(
            Option("test", "time"), " needs baskets that were built from ratings with timestamps."
        )
    (_, features, basis), (lifts, p_values) = fit, np.empty((2, len(counts)))
    for rows, nodes, sides in iter_rule_blocks(antecedents, consequents, _BLOCK_RULES):
        table = _sum_over_partitions(features, extract_sets(tree, nodes))
        model = _build_time_model(table @ basis, tree.counts[nodes])
        expected = model.compute_expected(*sides)
        lifts[rows] = counts[rows] / expected
        p_values[rows] = model.compute_p_values(sides[0], sides[1], counts[rows], expected)
    has_sides = (tree.counts[antecedents] > 0) & (tree.counts[consequents] > 0)
    return {
        "adjusted_lift": np.where(has_sides, lifts, np.nan),
        "p_value": np.where(counts > 0, p_values, 1),
    }


def _build_time_model(loadings: Array, counts: Array) -> TimeModel:
    loadings = loadings.astype(np.float32)
    return TimeModel(loadings, 1 - np.vecdot(loadings, loadings) / np.maximum(counts, 1))


def _fit_time_model(baskets: Any, min_count: int) -> _TimeFit | None:
    likes = get_cached(baskets, build_item_index)[0].map(_load_likes, baskets.times)
    bounds = likes.sum(_find_time_bounds)
    if len(set(bounds)) < 2:
        return None
    items, grid = np.flatnonzero(baskets.counts >= min_count), (min(bounds), max(bounds))
    histogram = likes.sum(partial(_compute_time_histogram, grid=grid))[:-1]
    quantiles = (np.cumsum(histogram) - histogram / 2) / histogram.sum()
    bins = np.append(np.minimum(quantiles * TIME_BINS, TIME_BINS - 1), TIME_BINS).astype(np.int32)
    features = likes.map(partial(_build_features, grid=grid, bins=bins))
    table = _sum_over_partitions(features, items[:, None].astype(np.int32))
    gram = features.sum(lambda part: part[1].T.tocsr() @ part[1]).toarray()

    basis = _select_basis(gram, table.T @ table, baskets.counts[items].sum(), len(baskets))
    loadings = np.zeros((len(baskets.counts), basis.shape[1]), np.float32)
    loadings[items] = table @ basis
    return _build_time_model(loadings, baskets.counts), features, basis


def _select_basis(gram: Array, scatter: Array, entry_count: int, basket_count: int) -> Array:
    """Choose the splines' resolution by generalised cross-validation, and return their basis.

    A test needs less bias than a prediction does, so the choice is two steps finer than the best.
    """
    bases, errors = [], []
    for knot_count in KNOT_COUNTS:
        bases.append(basis := _build_orthonormal_basis(gram, knot_count))
        residual = entry_count - np.vdot(basis, scatter @ basis)
        freedom = basket_count - basis.shape[1]
        errors.append(residual / freedom**2 if freedom > basket_count / 2 else np.inf)
        if len(errors) > np.argmin(errors) + 2:
            break
    return bases[-1] if np.isfinite(errors[-1]) else bases[np.argmin(errors)]


def _build_orthonormal_basis(gram: Array, knot_count: int) -> Array:
    """Map the binned features to quadratic splines in time, orthonormal over the baskets."""
    from scipy.linalg import block_diag

    # The distance from each bin's centre to each spline's, in intervals between knots.
    distances = np.abs(
        (np.arange(TIME_BINS)[:, None] + 0.5) * knot_count / TIME_BINS
        - np.arange(-0.5, knot_count + 1)
    )
    splines = np.where(distances < 0.5, 0.75 - distances**2, (1.5 - distances).clip(0) ** 2 / 2)
    design = block_diag(np.eye(_STRATUM_COUNT), *[splines, 1] * len(SIZE_EXPONENTS))
    products = design.T @ gram @ design
    scales = 1 / np.sqrt(products.diagonal().clip(1))
    eigenvalues, eigenvectors = np.linalg.eigh(products * scales * scales[:, None])
    independent = eigenvalues > 1e-4  # the rest are collinear but for the features' rounding
    return design * scales @ eigenvectors[:, independent] / np.sqrt(eigenvalues[independent])


class _Likes(NamedTuple):
    """One partition's baskets, and the basket index and Unix time (or NaN) of each like."""

    inverted_index: CsrBaskets
    keys: Array  # for each basket, its value in `row_indices`; `take` may repeat a basket
    row_indices: Array
    seconds: Array


def _load_likes(partition: IndexedPartition, times: BasketTimes) -> _Likes:
    keys, distinct_keys = pd.factorize(times.basket_keys)
    rows = np.flatnonzero(times.mask)  # faster to apply than a mask without long runs
    row_indices = IdMap(distinct_keys).get_indices(np.asarray(times.event_keys).take(rows))
    is_used = row_indices >= 0
    timestamps = np.asarray(times.timestamps).take(rows[is_used])
    seconds = (timestamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return _Likes(partition[1], keys, row_indices[is_used].astype(np.int32), seconds)


def _find_time_bounds(likes: _Likes) -> list[float]:
    seconds = likes.seconds[~np.isnan(likes.seconds)]
    return [seconds.min(), seconds.max()] if len(seconds) else []


def _assign_cells(likes: _Likes, grid: tuple[float, float]) -> Array:
    cells = (likes.seconds - grid[0]) * ((GRID_CELLS - 1) / (grid[1] - grid[0]))
    return np.fmin(cells, GRID_CELLS, out=cells).astype(np.int32)  # NaN takes the last cell


def _compute_time_histogram(likes: _Likes, grid: tuple[float, float]) -> Array:
    """Count the likes in each cell of `grid`, with the same total weight for every basket."""
    weights = np.ceil(2**20 / np.bincount(likes.row_indices).clip(1))
    return np.bincount(_assign_cells(likes, grid), weights[likes.row_indices], GRID_CELLS + 1)


def _build_features(likes: _Likes, grid: tuple[float, float], bins: Array) -> _Features:
    """Build the integer features of each basket.

    They are its stratum, one for each doubling of size, and for each of `SIZE_EXPONENTS` the
    fraction of its likes in each time bin, times that power of its size.
    """
    from scipy.sparse import csr_array, hstack

    sizes = likes.inverted_index.counts.astype(np.int64)
    coordinates = likes.row_indices, bins[_assign_cells(likes, grid)]
    shape = len(sizes), TIME_BINS + 1
    profiles = csr_array((np.ones(len(likes.row_indices), np.float32), coordinates), shape)[
        likes.keys
    ]
    scales = FIXED_POINT_SCALE / profiles.sum(axis=1, dtype=np.float64).clip(1)
    strata = np.arange(len(sizes)), assign_size_bins(sizes) // BINS_PER_DOUBLING
    blocks = [profiles * (scales * sizes**exponent)[:, None] for exponent in SIZE_EXPONENTS]
    indicators = csr_array((np.ones(len(sizes)), strata), (len(sizes), _STRATUM_COUNT))
    return likes.inverted_index, hstack([indicators, *blocks], "csr").rint()


def _sum_over_partitions(features: Partitions, sets: Array) -> Array:
    blocks = np.array_split(sets, 1 + len(sets) // _TASK_SETS)
    return np.vstack([features.sum(partial(_sum_features, sets=block)) for block in blocks])


def _sum_features(features: _Features, sets: Array) -> Array:
    """Return for each of `sets` the sum of the features of the baskets that contain it."""
    from scipy.sparse import csr_array

    (indptr, rows, sizes), matrix = features
    work = int(np.diff(indptr)[sets[sets >= 0]].sum() * (1 + matrix.nnz / max(1, len(sizes))))
    if should_compile(_add_features, SECONDS_PER_ITEM * work):
        sums = np.zeros((len(sets), matrix.shape[1]))
        arrays = (
            indptr,
            rows,
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32),
            matrix.data,
        )
        spans = [slice(*span) for span in split_among_threads(len(sets), work)]
        map_in_threads(lambda span: _add_features(*arrays, sets[span], sums[span]), spans)
        return sums
    transposed = csr_array(
        (np.ones(len(rows), np.int32), rows, indptr), (len(indptr) - 1, len(sizes))
    )
    contained = transposed[sets[:, 0]]
    for items in sets.T[1:]:
        contained = contained * transposed[np.where(items < 0, sets[:, 0], items)]
    return (contained @ matrix).toarray()


@kernel
def _add_features(
    indptr: Array,
    rows: Array,
    feature_offsets: Array,
    columns: Array,
    values: Array,
    sets: Array,
    sums: Array,
) -> None:
    """Fill `sums`. A basket's mark rises with each item of the current set that it contains."""
    marks, mark = np.zeros(len(feature_offsets), np.int32), 0
    for index in range(len(sets)):
        items, total, base = sets[index][sets[index] >= 0], sums[index], mark
        for item in items[:-1]:
            for k in range(uintp(indptr[item]), uintp(indptr[item + 1])):
                marks[uintp(rows[k])] = max(marks[uintp(rows[k])], base) + 1
            mark += 1
        for row in rows[indptr[items[-1]] : indptr[items[-1] + 1]]:
            if max(marks[uintp(row)], base) == mark:
                for k in range(uintp(feature_offsets[row]), uintp(feature_offsets[row + 1])):
                    total[uintp(columns[k])] += values[k]
