"""The conditions of `filter`: on items, item types and measures.

Each function takes `columns`, one array of tree nodes for each item column that it tests.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from movierec.core.errors import InputError, Option
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.thresholds import relax_threshold
from movierec.core.validation import check_number

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def build_item_matrix(tree: ItemTree, nodes: Array, codes: Array, width: int) -> csr_array:
    """Return a boolean matrix with a row for each node, and item `i` in column `codes[i]`."""
    from scipy.sparse import csr_array

    offsets, items = tree.list_items(nodes, codes[tree.item_order].astype(np.int32))
    return csr_array((np.ones(len(items), bool), items, offsets), shape=(len(nodes), width))


def find_trivial_rows(tree: ItemTree, columns: Sequence[Array]) -> Array:
    """Return a mask of the rows that contain an item together with a category that it implies."""
    codes = np.arange(len(tree.baskets.vocabulary))
    matrix = reduce(add, (build_item_matrix(tree, nodes, codes, len(codes)) for nodes in columns))
    implied = matrix @ tree.baskets.vocabulary.build_implication_matrix()
    return implied.multiply(matrix).sum(axis=1) > 0


def _contains_any(tree: ItemTree, indices: Any, columns: Sequence[Array]) -> Array:
    node_mask = tree.contains(indices)
    return np.logical_or.reduce([node_mask[nodes] for nodes in columns])


def _match_all_of(tree: ItemTree, items: Any, columns: Sequence[Array]) -> Array:
    mask = np.ones(len(columns[0]), bool)
    for index in tree.baskets.vocabulary.find_all(items):
        mask &= _contains_any(tree, [index], columns)
    return mask


def _match_any_of(tree: ItemTree, items: Any, columns: Sequence[Array]) -> Array:
    return _contains_any(tree, tree.baskets.vocabulary.find_all(items), columns)


def _match_only(tree: ItemTree, items: Any, columns: Sequence[Array]) -> Array:
    allowed = tree.baskets.vocabulary.find_all(items)
    return ~_contains_any(tree, np.setdiff1d(tree.item_order, allowed), columns)


def _match_types(tree: ItemTree, item_types: Any, columns: Sequence[Array]) -> Array:
    allowed = tree.baskets.vocabulary.match_types(item_types)
    return ~_contains_any(tree, np.flatnonzero(~allowed), columns)


ITEM_TESTS: dict[str, Callable[[ItemTree, Any, Sequence[Array]], Array]] = {
    "containing": _match_all_of,
    "any_of": _match_any_of,
    "none_of": lambda tree, items, columns: ~_match_any_of(tree, items, columns),
    "only": _match_only,
    "kinds": _match_types,
}


def match_bound(values: Array, key: str, bound: Any) -> Array:
    """Return a mask of the `values` that meet a bound such as `min_lift=2`; NaN meets none."""
    prefix, _, name = key.partition("_")
    limit = check_number(bound, key)
    if name in ("support", "confidence") and not 0 <= relax_threshold(limit) <= 1:
        raise InputError(Option(key), f" must be from 0 to 1, got {limit:g}.")
    if values.dtype.kind not in "biuf":
        raise InputError(
            Option(key), f' needs a numeric column. Use a mask: rules[rules["{name}"] == ...].'
        )
    if prefix == "min":
        return values >= relax_threshold(limit)
    return values <= -relax_threshold(-limit)
