"""Convert nodes of a prefix tree to columns of tuples, Arrow lists or text."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from movierec.core import parallel
from movierec.core.counting.csr import sort_rows
from movierec.core.id_map import argsort_labels
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree

SEPARATOR = " + "  # titles often contain commas
_AMBIGUOUS_NAME = re.compile(r'^"|(^| )\+( |$)')
# Below either size, building each tuple from its items is faster than joining two shared halves.
_MIN_HALVED_LENGTH, _MIN_HALVED_COUNT = 4, 2048
_BLOCK_TUPLES = 2048  # the garbage collector then visits new tuples while they are in the cache
_BLOCK_ITEMS = 2**18  # of one chunk of Arrow lists, which is transposed within the CPU cache


def build_tuples(tree: ItemTree, nodes: Array, titles: bool = False) -> Array:
    """Return an object array with a tuple of labels, or of titles, for each of `nodes`.

    Items are sorted by label, so an itemset is the same tuple in every result.
    """
    order = _argsort_labels(tree.labels)
    labels = tree.labels[order].astype(object)
    if titles:
        labels = np.array(tree.baskets.names(labels.tolist()), object)
    distinct, inverse = _find_distinct(tree, nodes)
    tuples, start = np.empty(len(distinct), object), 0
    for level in _iter_levels(tree, distinct, order):
        _write_tuples(level, labels, tuples[start : start + level.shape[1]])
        start += level.shape[1]
    return tuples if inverse is None else tuples.take(inverse)


def build_arrow_lists(tree: ItemTree, nodes: Array, values: pa.Array) -> pa.ChunkedArray:
    """Return a list for each of `nodes`, sorted by label; `values` has an element for each rank."""
    return _build_sorted_lists(tree, nodes, values, _argsort_labels(tree.labels))


def format_itemsets(tree: ItemTree, nodes: Array) -> Any:
    """Return a pandas string array with each node's names joined by " + ", most frequent first.

    Distinct itemsets give distinct text: a name that contains the separator is quoted, and items
    that share a name are followed by their labels.
    """
    import pyarrow.compute as pc

    labels = tree.labels.tolist()
    names = tree.baskets.names(labels)
    name_counts = Counter(names)
    for rank, (name, label) in enumerate(zip(names, labels, strict=True)):
        if name_counts[name] > 1:
            name = f"{name} [{label!r}]"
        names[rank] = '"' + name.replace('"', '""') + '"' if _AMBIGUOUS_NAME.search(name) else name
    distinct, inverse = _find_distinct(tree, nodes)
    values = pa.array(names, pa.large_string())
    lists = _build_sorted_lists(tree, distinct, values, np.arange(len(names)))
    text = pc.binary_join(lists, pa.scalar(SEPARATOR, values.type))
    return pd.array(text if inverse is None else text.take(inverse), "str")


def to_arrow_labels(labels: Array) -> pa.Array:
    """Convert labels to Arrow in their own type if they share one, and otherwise to strings."""
    if labels.dtype != object or set(map(type, labels.tolist())) in ({float}, {bool}):
        return pa.array(labels)
    return pa.array(list(map(str, labels.tolist())), pa.large_string())


def _argsort_labels(labels: Array) -> Array:
    order = np.argsort(labels) if labels.dtype != object else argsort_labels(labels.tolist())
    return np.asarray(order, np.intp)


def _find_distinct(tree: ItemTree, nodes: Array) -> tuple[Array, Array | None]:
    """Return the sorted distinct `nodes`, and the indices, if needed, that restore `nodes`."""
    if (nodes[1:] > nodes[:-1]).all():
        return nodes, None
    inverse, distinct = pd.factorize(nodes, sort=True)
    return distinct, inverse


def _iter_levels(tree: ItemTree, nodes: Array, order: Array) -> Iterator[Array]:
    """Yield a matrix for each length of the sorted, distinct `nodes`, with a column per node.

    A column holds the node's items as ascending indices into `order`, a permutation of the ranks.
    """
    codes = np.argsort(order).astype(np.uint16 if len(order) <= 2**16 else np.int32)
    cuts = np.searchsorted(nodes, np.array(tree.level_offsets[1:], nodes.dtype)).tolist()
    if 4 * len(nodes) < len(tree):  # a small selection must not cost a pass over the whole tree
        offsets, values = tree.list_items(nodes, codes.astype(np.int32))
        values = sort_rows(offsets, values)
        for length, (first, end) in enumerate(pairwise(cuts), 1):
            if first < end:
                yield values[offsets[first] : offsets[end]].reshape(-1, length).T
        return
    matrix = np.empty((0, 1), codes.dtype)
    for length, (first, end) in enumerate(pairwise(cuts), 1):
        previous_start, start, stop = tree.level_offsets[length - 1 : length + 2]
        parents = matrix.take(tree.parents[start:stop] - previous_start, axis=1)
        # One step of an insertion sort, for all nodes of the level at once.
        matrix = np.empty((length, stop - start), codes.dtype)
        matrix[-1] = codes.take(tree.items[start:stop])
        np.minimum(parents, matrix[-1], out=matrix[:-1])
        np.maximum(parents, matrix[1:], out=matrix[1:])
        if first < end:
            is_complete = end - first == stop - start
            yield matrix if is_complete else matrix.take(nodes[first:end] - start, axis=1)


def _write_tuples(matrix: Array, labels: Array, output: Array) -> Array:
    """Write a tuple of `labels` for each column of `matrix` into `output`, and return that."""
    length, count = matrix.shape
    half = (length + 1) // 2
    if length < _MIN_HALVED_LENGTH or count < _MIN_HALVED_COUNT or len(labels) ** half >= 2**63:
        output[:] = np.fromiter(zip(*labels.take(matrix).tolist(), strict=True), object, count)
        return output
    halves = []
    for part in matrix[:half], matrix[half:]:
        keys = part[0].astype(np.int64)
        for row in part[1:]:
            keys *= len(labels)
            keys += row
        inverse, keys = pd.factorize(keys, size_hint=_MIN_HALVED_COUNT)
        distinct = np.array(np.unravel_index(keys, (len(labels),) * len(part)))
        halves.append((_write_tuples(distinct, labels, np.empty(len(keys), object)), inverse))
    for start in range(0, count, _BLOCK_TUPLES):
        block = slice(start, start + _BLOCK_TUPLES)
        left, right = (tuples.take(inverse[block]) for tuples, inverse in halves)
        np.add(left, right, out=output[block])
    return output


def _build_sorted_lists(
    tree: ItemTree, nodes: Array, values: pa.Array, order: Array
) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    def build_chunk(block: Array) -> pa.Array:
        offsets = np.arange(0, block.size + 1, len(block), dtype=np.int32)
        items = pc.take(values, block.T.ravel(), boundscheck=False)
        return pa.ListArray.from_arrays(offsets, items)

    distinct, inverse = _find_distinct(tree, nodes)
    values, blocks = values.take(order), []
    for level in _iter_levels(tree, distinct, order):
        blocks += np.array_split(level, min(level.shape[1], 1 + level.size // _BLOCK_ITEMS), axis=1)
    lists = pa.chunked_array(parallel.map_in_threads(build_chunk, blocks), pa.list_(values.type))
    return lists if inverse is None else lists.take(inverse)
