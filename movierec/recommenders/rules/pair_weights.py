"""Pair counts: Gram matrices, their inverses, and sparse matrices of pair weights."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from numpy import uintp
from numpy.typing import DTypeLike
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.sparse import csc_array, csr_array

from movierec.core.baskets.baskets import Baskets
from movierec.core.counting.cooccurrence import count_pairs
from movierec.core.counting.counters import Counter
from movierec.core.counting.csr import CsrBaskets, concatenate_ranges
from movierec.core.errors import InputError, Option, TooManyPatterns
from movierec.core.jit import Array, kernel, should_compile
from movierec.core.parallel import map_in_threads, split_range, stream_in_threads
from movierec.recommenders import ranking

type Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns and values

MAX_CELLS = 100_000_000  # pairs that a model may store: 1.2 GB while they are collected
MAX_DENSE_PRODUCTS = 2e10  # up to here BLAS is as fast as the miner's counter, and needs no kernel
MAX_WOODBURY_RATIO = 0.4  # rows per column, below which solving among the rows is faster

# The kernel reads a block's rows in random order, which is twice as fast if they fit in the cache.
BLOCK_ROWS = 4_096
SECONDS_PER_PRODUCT = 5e-9  # in scipy


def argsort_by_count(counts: np.ndarray) -> np.ndarray:
    """Return the indices of the non-zero `counts`, in descending order of count."""
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def select_top_entries(
    indptr: np.ndarray, values: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and 0-based ranks of each CSR row's `n` largest positive `values`."""
    parts = []
    for start, stop in pairwise(indptr.tolist()):
        row = -values[start:stop]
        top = np.argpartition(row, n)[:n] if len(row) > n else np.arange(len(row))
        parts.append(start + top[row[top].argsort(kind="stable")])
    entries, sizes = np.concatenate(parts), np.minimum(np.diff(indptr), n)
    is_positive = values[entries] > 0
    return entries[is_positive], concatenate_ranges(np.zeros_like(sizes), sizes)[is_positive]


def check_cell_count(block_sizes: list[int], block_size: int, *hint: object) -> None:
    """Append `block_size` to `block_sizes`, which threads share, and enforce `MAX_CELLS`."""
    block_sizes.append(block_size)
    if sum(block_sizes) > MAX_CELLS:
        raise TooManyPatterns(f"The model would store over {MAX_CELLS:,} pairs of movies. ", *hint)


def build_sparse_matrix(parts: list[Cells], size: int) -> csr_array:
    """Build a square matrix. It empties `parts`, which can be most of a fit's memory."""
    stop = sum(len(values) for _, _, values in parts)
    rows, columns = np.empty((2, stop), np.int32)
    values = np.empty(stop, np.float32)
    while parts:
        part = parts.pop()
        span = slice(stop - len(part[0]), stop)
        rows[span], columns[span], values[span] = part
        stop = span.start
    return csr_array((values, (rows, columns)), shape=(size, size))


def map_pair_counts[Result](
    likes: csr_array,
    min_counts: np.ndarray,
    function: Callable[[np.ndarray, csr_array], Result],
) -> list[Result]:
    """Call `function(movies, counts)` in threads, on blocks of the movies that reach `min_counts`.

    `counts` has a row for each of `movies` and a column for every movie. It stores the number of
    users who like both, where that reaches the row's minimum and the two movies differ.
    """
    sizes = np.bincount(likes.indices, minlength=likes.shape[1])
    baskets = CsrBaskets(likes.indptr.astype(np.int64), likes.indices, sizes.astype(np.int32))
    inverted_index, order = baskets.invert(), argsort_by_count(sizes * (sizes >= min_counts))

    def count_block(block: np.ndarray) -> Result:
        movies = order[block]
        min_count = int(min_counts[movies].min())
        indptr, partners, counts = count_pairs(baskets, inverted_index, movies, min_count)
        rows = np.repeat(movies, np.diff(indptr))
        counts = counts * ((counts >= min_counts[rows]) & (rows != partners))
        matrix = csr_array((counts, partners, indptr), shape=(len(movies), len(sizes)))
        matrix.eliminate_zeros()
        return function(movies, matrix)

    return map_in_threads(count_block, ranking.split_blocks(len(order), 2 * len(sizes)))


def compute_user_weights(sizes: np.ndarray, balance: float) -> np.ndarray:
    """Return `sizes ** -balance`, scaled to a mean of 1 over all entries.

    Sizes are rounded to powers of 3, so that a few unweighted counts give the weighted counts.
    """
    weights = 3.0 ** (-balance * np.rint(np.log(np.maximum(sizes, 1)) / np.log(3)))
    return weights / np.average(weights, weights=sizes)


def count_weighted_pairs(
    indicators: csr_array, weights: np.ndarray, order: np.ndarray, dtype: type
) -> np.ndarray:
    """Return the pair counts of the columns `order`, with row `i` counted `weights[i]` times.

    Only the triangle below the diagonal is valid.
    """
    if indicators.shape[0] * len(order) * max(len(order), 2_000) <= MAX_DENSE_PRODUCTS:
        rows = indicators[:, order].toarray() * np.sqrt(weights).astype(dtype)[:, None]
        return rows.T @ rows
    gram: np.ndarray = np.zeros((len(order), len(order)), dtype)

    def add_block(counter: Counter, weight: float, ranks: np.ndarray) -> None:
        sizes, partners, counts = counter.count_pairs(int(ranks[0]), int(ranks[-1]) + 1, 1)
        gram[np.repeat(ranks, sizes), partners] += weight * counts

    for weight in np.unique(weights):
        counter = Baskets.from_matrix(indicators[weights == weight]).create_counter(order)
        map_in_threads(partial(add_block, counter, weight), ranking.split_blocks(*gram.shape))
    return gram


def invert_gram(
    indicators: csr_array, weights: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverse of the penalised Gram matrix, and each column's index in it."""
    counts = indicators.T @ weights
    order = np.argsort(-counts, kind="stable")
    # This ratio bounds the condition number, and single precision has 7 digits.
    well_conditioned = counts.sum() / penalties.mean() < 1e5
    if well_conditioned and indicators.shape[0] < MAX_WOODBURY_RATIO * len(order):
        return _invert_by_woodbury(indicators, weights, penalties), np.arange(len(order))
    gram = count_weighted_pairs(
        indicators, weights, order, np.float32 if well_conditioned else float
    )
    np.fill_diagonal(gram, (counts + penalties)[order])
    # The transpose is in LAPACK's order, so both steps work in place.
    factorise, invert = lapack.get_lapack_funcs(("potrf", "potri"), (gram,))
    factor, status = factorise(gram.T, overwrite_a=True, clean=False)
    if status:
        raise InputError(
            "The weights have no stable solution. Raise ", Option("regularisation"), "."
        )
    inverse = invert(factor, overwrite_c=True)[0].T
    mirror_lower_triangle(inverse)
    return inverse, np.argsort(order)


def _invert_by_woodbury(
    indicators: csr_array, weights: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Compute the same inverse as D - DX'(XDX' + I)⁻¹XD, where D is 1 / `penalties`."""
    rows = indicators.toarray() * np.sqrt(weights, dtype=np.float32)[:, None]
    scaled = rows / penalties.astype(np.float32)
    gram = scaled @ rows.T + np.eye(len(rows), dtype=np.float32)
    root = solve_triangular(cholesky(gram, lower=True), scaled, lower=True)
    inverse = root.T @ root
    inverse[np.diag_indices_from(inverse)] -= 1 / penalties
    return np.negative(inverse, out=inverse)


def compute_gram(
    get_rows: Callable[[np.ndarray], csr_array],
    shape: tuple[int, int],
    dtype: DTypeLike = np.float32,
) -> np.ndarray:
    """Return the dense `X.T @ X` for a matrix `X` of `shape`, with at most 65,536 columns.

    `get_rows(indices)` returns those rows of `X`, and runs in threads. It is fastest if the
    densest columns come first.
    """

    def prepare_block(span: tuple[int, int]) -> tuple[csr_array, csc_array]:
        columns = get_rows(np.arange(*span)).tocsc().astype(dtype, copy=False)
        return columns.tocsr(), columns  # the conversion sorts each row

    gram, spans = np.zeros((shape[1], shape[1]), dtype), split_range(shape[0], BLOCK_ROWS)
    for rows, columns in stream_in_threads(prepare_block, spans):
        products = (np.diff(rows.indptr).astype(float) ** 2).sum()
        if should_compile(_add_products, SECONDS_PER_PRODUCT * products * len(spans)):
            arrays = (
                *(rows.indptr, rows.indices.astype(np.uint16), rows.data),
                *(columns.indptr, columns.indices, columns.data),
            )
            map_in_threads(partial(_add_products, *arrays, gram), split_range(len(gram), 256))
        else:
            gram += (rows.T @ rows).toarray()
    mirror_lower_triangle(gram)
    return gram


def mirror_lower_triangle(matrix: np.ndarray) -> None:
    """Make `matrix` symmetric in place, in strips that fit in the cache."""
    for start, stop in split_range(len(matrix), 256):
        matrix[:start, start:stop] = matrix[start:stop, :start].T
        corner = matrix[start:stop, start:stop]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T


@kernel
def _add_products(
    indptr: Array,
    indices: Array,
    data: Array,
    column_indptr: Array,
    column_rows: Array,
    column_data: Array,
    gram: Array,
    span: tuple[int, int],
) -> None:
    """Add to the lower triangle of the rows `span` of `gram`."""
    for column in range(span[0], span[1]):
        totals = gram[column]
        for entry in range(column_indptr[column], column_indptr[column + 1]):
            row, value = column_rows[entry], column_data[entry]
            k = uintp(indptr[row])
            while indices[k] < column:  # the row contains `column`, which ends the loop
                totals[uintp(indices[k])] += value * data[k]
                k += uintp(1)
            totals[column] += value * value
