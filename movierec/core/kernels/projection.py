"""Projections: bitsets over only the baskets that contain an itemset.

A root's projection is a table with rows of `compute_stride(width)` words. Row 0 is all ones, even
beyond the root's baskets, and row `slots[item]` is the bitset of a partner. It is made from the
`matrix` of `bitsets` or from the `index` of `sparse_counting`; the other of the two is None.
"""

from typing import Any

from movierec.core.jit import Array, inlined
from movierec.core.kernels.bitsets import project_matrix
from movierec.core.kernels.simd import LANES, prevent_unrolling, splat, store
from movierec.core.kernels.sparse_counting import project_lists
from movierec.core.kernels.support import compute_stride


@inlined
def project_root(
    matrix: Any, index: Any, root: int, width: int, partners: Array, slots: Array, table: Array
) -> None:
    """Write the projection of `root`. `table` must have `SPARE_WORDS` after its rows."""
    stride = compute_stride(width)
    for w in range(0, prevent_unrolling(stride), LANES):
        store(table, w, splat(-1))
    if matrix is not None:
        project_matrix(matrix, root, partners, stride, table)
    if index is not None:
        project_lists(index, root, partners, slots, stride, table)
