"""Pack item labels and one-hot matrices as baskets in compressed sparse row (CSR) form."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy import uintp

from movierec.core import parallel
from movierec.core.counting.csr import SECONDS_PER_ITEM, CsrBaskets, compute_offsets
from movierec.core.errors import InputError
from movierec.core.frames import convert_to_pandas
from movierec.core.id_map import argsort_labels, to_label_array
from movierec.core.jit import Array, kernel, should_compile
from movierec.core.kernels.simd import prefetch
from movierec.core.kernels.support import allocate_array

MAX_ENTRIES = 2_000_000_000  # baskets plus stored items; the kernels index them with 32 bits
_BLOCK_ITEMS = 2**17  # the temporary arrays of a block fit in the CPU cache
_CACHED_ITEMS = 2048  # they stay in the L1 cache between loops
_BLOCK_CELLS = 2**19  # a block of a column-major matrix is transposed within the CPU cache


def pack_codes(
    offsets: Array, codes: Array, item_of_code: Array, mask: Array | None = None
) -> CsrBaskets:
    """Pack the baskets `item_of_code[codes[offsets[b] : offsets[b + 1]]]`, keeping their order.

    A repeated item is dropped, as is a code or item of -1, and a code whose `mask` is False.
    """
    basket_count, item_count = len(offsets) - 1, int(item_of_code.max(initial=-1)) + 1
    dtype = _choose_index_dtype(basket_count, len(codes), item_count)
    item_of_code = np.append(item_of_code, -1).astype(np.int32)

    def pack_block(baskets: tuple[int, int]) -> tuple[Array, Array, Array]:
        bounds = offsets[baskets[0] : baskets[1] + 1]
        window = slice(bounds[0], bounds[-1])
        items = item_of_code.take(codes[window])
        selected = np.flatnonzero(items >= 0 if mask is None else (items >= 0) & mask[window])
        items, sizes = items.take(selected), np.diff(selected.searchsorted(bounds - bounds[0]))
        keys = (np.arange(len(sizes)) * item_count).repeat(sizes) + items
        if (keys[1:] <= keys[:-1]).any() and not np.diff(np.sort(keys)).all():
            is_first = ~pd.Index(keys).duplicated()
            items = items[is_first]
            sizes = np.bincount(keys[is_first] // item_count, minlength=len(sizes))
        return sizes, items.astype(dtype), np.bincount(items, minlength=item_count)

    # Blocks grow with the number of items, because each block counts all of them.
    cuts = offsets.searchsorted(np.arange(0, offsets[-1], max(_BLOCK_ITEMS, 8 * item_count))[1:])
    blocks = list(pairwise([0, *cuts.tolist(), basket_count]))
    sizes, indices, counts = zip(*parallel.map_in_threads(pack_block, blocks), strict=True)
    indptr = compute_offsets(np.concatenate(sizes))
    return CsrBaskets(indptr, np.concatenate(indices), np.sum(counts, axis=0, dtype=np.int32))


def pack_indices(indptr: Array, indices: Array, item_count: int) -> CsrBaskets:
    """Pack baskets that are item indices already, which is fastest if each basket is sorted."""
    if indices.dtype == np.int32 and should_compile(_copy_sorted, SECONDS_PER_ITEM * len(indices)):
        indptr, basket_count = indptr.astype(np.int64), len(indptr) - 1
        copied = allocate_array(
            int(indptr[-1]), _choose_index_dtype(basket_count, len(indices), item_count)
        )

        def copy_block(baskets: tuple[int, int]) -> tuple[bool, Array]:
            counts = np.zeros(item_count, np.int32)
            return _copy_sorted(
                indptr[baskets[0] : baskets[1] + 1], indices, copied, counts
            ), counts

        blocks = parallel.split_among_threads(basket_count, len(indices))
        results = parallel.map_in_threads(copy_block, blocks)
        if results and all(is_sorted for is_sorted, _ in results):
            return CsrBaskets(indptr, copied, np.sum([c for _, c in results], 0, dtype=np.int32))
    return pack_codes(indptr, indices, np.arange(item_count))


@kernel
def _copy_sorted(indptr: Array, indices: Array, copied: Array, counts: Array) -> bool:
    """Copy and count the baskets of `indptr`; return False unless each is strictly ascending."""
    first, end = indptr[0], indptr[-1]
    descents = maximum = np.uint32(0)
    for start in range(first, end, _CACHED_ITEMS):  # separate loops, so that two are vectorised
        stop = min(end, start + _CACHED_ITEMS)
        for k in range(uintp(start), uintp(stop)):
            copied[k], maximum = indices[k], max(maximum, np.uint32(indices[k]))
        for k in range(uintp(max(start, first + 1)), uintp(stop)):
            descents = np.uint32(descents + (indices[k] <= indices[k - uintp(1)]))
        if maximum >= len(counts):
            return False
        for k in range(start, stop - 15, 16):  # meanwhile, the next items are fetched
            prefetch(indices, k + _CACHED_ITEMS)
            prefetch(copied, k + _CACHED_ITEMS)
            for j in range(16):
                counts[copied[uintp(k + j)]] += 1
        for k in range(stop - (stop - start) % 16, stop):
            counts[copied[k]] += 1
    boundary_descents = 0
    for basket in range(len(indptr) - 1):
        start = indptr[basket]
        if start > first and start < indptr[basket + 1]:
            boundary_descents += indices[uintp(start)] <= indices[uintp(start - 1)]
    return boundary_descents == descents


def _choose_index_dtype(basket_count: int, stored_count: int, item_count: int) -> type:
    """Return the type of item indices, or raise `InputError` above `MAX_ENTRIES`."""
    if basket_count + stored_count > MAX_ENTRIES:
        raise InputError(
            f"One machine takes up to {MAX_ENTRIES:,} baskets and entries together, got "
            f"{basket_count + stored_count:,}. Mine them from Parquet files with Baskets.from_dask."
        )
    return np.uint16 if item_count <= 2**16 else np.uint32


def encode_labels(values: Any) -> tuple[Array, Array, Array]:
    """Return a code for each of `values`, each code's index among the labels, and the labels.

    The labels are sorted. A missing value has the code -1, and blank text has the index -1.
    """
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and len(values):
        values = np.asarray(values)
        # Small integers are their own codes, which is several times faster than hashing them.
        if values.min() >= 0 and (maximum := int(values.max())) < 4 * len(values) + 2**16:
            is_present = np.zeros(maximum + 1, bool)
            is_present[values] = True
            indices = np.where(is_present, np.cumsum(is_present) - 1, -1)
            codes = values if values.dtype.kind == "i" else values.astype(np.int64)
            return codes, indices, np.flatnonzero(is_present)
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(f"An item must be a number, text or a tuple: {error}.") from error
    labels = distinct.tolist()
    rows = [k for k, label in enumerate(labels) if not isinstance(label, str) or label.strip()]
    rows = [rows[k] for k in argsort_labels([labels[row] for row in rows])]
    indices = np.full(len(labels), -1)
    indices[rows] = np.arange(len(rows))
    return codes, indices, to_label_array([labels[row] for row in rows])


def pack_matrix(matrix: Any) -> tuple[CsrBaskets, Array]:
    """Pack a sparse matrix, an array or a one-hot frame; also return the item labels."""
    matrix = convert_to_pandas(matrix)
    if isinstance(matrix, pd.DataFrame):
        return _pack_frame(matrix)
    is_sparse = hasattr(matrix, "tocsr")
    try:
        matrix = matrix if is_sparse else np.asarray(matrix)
    except ValueError as error:
        raise InputError(
            "matrix has rows of different lengths. Pass them to Baskets.from_transactions."
        ) from error
    if matrix.ndim != 2:
        raise InputError(f"matrix must have 2 dimensions, baskets by items, got {matrix.ndim}.")
    labels = np.arange(matrix.shape[1])
    if is_sparse:
        return _pack_sparse(matrix.tocsr(), labels), labels
    return _pack_dense(_convert_to_mask(matrix, labels)), labels


def check_unique_columns(table: pd.DataFrame) -> None:
    """Raise `InputError` if two columns of `table` have the same name."""
    if not table.columns.is_unique:
        name = table.columns[table.columns.duplicated()].tolist()[0]
        raise InputError(f"Two columns are called {name!r}. Merge or rename them.")


def _make_value_error(value: Any, label: Any) -> InputError:
    value, label = (v.item() if isinstance(v, np.generic) else v for v in (value, label))
    return InputError(
        f"Column {label!r} holds {value!r}, but a one-hot table holds only 0, 1, True or False. "
        "Drop the column, or convert the table, for example with table > 0."
    )


def _convert_to_mask(values: Array, labels: Array) -> Array:
    if values.dtype == bool:
        return values
    comparable = np.where(pd.isna(values), np.nan, values) if values.dtype == object else values
    mask = comparable == 1
    is_valid = mask | (comparable == 0)
    if not is_valid.all():
        column = np.argmin(is_valid.all(axis=0))
        raise _make_value_error(values[np.argmin(is_valid[:, column]), column], labels[column])
    return mask


def _pack_frame(frame: pd.DataFrame) -> tuple[CsrBaskets, Array]:
    check_unique_columns(frame)
    labels, dtypes = to_label_array(frame.columns.tolist()), set(frame.dtypes.tolist())
    if dtypes and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in dtypes):
        return _pack_sparse(frame.sparse.to_coo().tocsr(), labels), labels
    if dtypes == {np.dtype(bool)}:
        return _pack_dense(frame.to_numpy()), labels
    mask = np.empty(frame.shape, bool, order="F")
    for index, (_, column) in enumerate(frame.items()):
        mask[:, [index]] = _convert_to_mask(column.to_numpy()[:, None], labels[index:])
    return _pack_dense(mask), labels


def _pack_sparse(matrix: Any, labels: Array) -> CsrBaskets:
    mask = matrix.data if matrix.data.dtype == bool else matrix.data == 1
    if mask.all():
        return pack_indices(matrix.indptr, matrix.indices, len(labels))
    if len(invalid := np.flatnonzero(~mask & (matrix.data != 0))):
        raise _make_value_error(matrix.data[invalid[0]], labels[matrix.indices[invalid[0]]])
    return pack_codes(matrix.indptr, matrix.indices, np.arange(len(labels)), mask)


def _pack_dense(mask: Array) -> CsrBaskets:
    width = max(1, mask.shape[1])

    def scan_block(span: tuple[int, int]) -> tuple[Array, Array]:
        block = mask[slice(*span)]
        rows, items = np.divmod(np.flatnonzero(block), width)
        return np.bincount(rows, minlength=len(block)), items.astype(np.int32)

    spans = parallel.split_range(max(1, len(mask)), max(64, _BLOCK_CELLS // width))
    sizes, items = map(
        np.concatenate, zip(*parallel.map_in_threads(scan_block, spans), strict=True)
    )
    return pack_indices(compute_offsets(sizes), items, mask.shape[1])
