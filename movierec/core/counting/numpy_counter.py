"""Support counting on vertical bitsets, in numpy alone.

Each item has a bitset, with one bit for each basket. The count of an itemset is the number of bits
that are set in the AND of its items' bitsets. The compiled counters do the same, only faster.
"""

from itertools import pairwise

import numpy as np

from movierec.core import parallel
from movierec.core.counting.counters import Candidates, Counter, compute_item_ranks
from movierec.core.counting.csr import CsrBaskets
from movierec.core.jit import Array

# The words of one vectorised step, whose temporary arrays then stay in the CPU cache.
CHUNK_WORDS = 2**16
# So many baskets become bits at a time: a multiple of 8.
BLOCK_BASKETS = 1024
# A root with fewer partners has too few candidates to repay a projection.
MIN_PROJECTED_PARTNERS = 8


class NumpyCounter(Counter):
    """Counts the items `item_order` of `baskets` without compiling anything."""

    def __init__(self, baskets: CsrBaskets, item_order: Array) -> None:
        basket_count, item_count = len(baskets.indptr) - 1, len(item_order)
        self._bitsets = np.zeros((item_count, basket_count // 64 + 1), np.uint64)
        row_starts = BLOCK_BASKETS * compute_item_ranks(baskets, item_order).astype(np.intp)

        def pack_block(span: parallel.Span) -> None:
            first, end = span
            offsets = baskets.indptr[first : end + 1]
            cells = row_starts.take(baskets.indices[offsets[0] : offsets[-1]])
            cells += np.arange(end - first).repeat(np.diff(offsets))
            onehot = np.zeros((item_count + 1, BLOCK_BASKETS), bool)  # a row for infrequent items
            onehot.ravel()[cells] = True
            packed = np.packbits(onehot[:-1, : end - first], axis=1)
            self._bitsets.view(np.uint8)[:, first // 8 : (end + 7) // 8] = packed

        parallel.map_in_threads(pack_block, parallel.split_range(basket_count, BLOCK_BASKETS))
        self._projections: dict[int, tuple[Array, Array]] = {}

    def count(self, candidates: Candidates) -> Array:
        prefixes, offsets, items = candidates
        prefix_indices = np.arange(len(prefixes)).repeat(np.diff(offsets))
        counts = np.empty(len(items), np.int32)
        root_offsets = np.flatnonzero(np.diff(prefixes[:, 0], prepend=-1, append=-1))
        for first, end in pairwise(root_offsets.tolist()):
            bitsets, rows = self._get_bitsets(int(prefixes[first, 0]))
            chunk_size = CHUNK_WORDS // bitsets.shape[1]
            for start, stop in parallel.split_range(offsets[end], chunk_size, offsets[first]):
                indices = prefix_indices[start:stop]
                prefix_rows = rows.take(prefixes[indices[0] : indices[-1] + 1].T)
                prefix_bitsets = np.bitwise_and.reduce(bitsets.take(prefix_rows, axis=0))
                covers = prefix_bitsets.take(indices - indices[0], axis=0)
                covers &= bitsets.take(rows.take(items[start:stop]), axis=0)
                np.einsum("ij->i", np.bitwise_count(covers), dtype=np.int32, out=counts[start:stop])
        return counts

    def estimate_pair_cycles(self) -> Array:
        return np.arange(len(self._bitsets)) * (20 + self._bitsets.shape[1])

    def project_roots(self, offsets: Array, partners: Array) -> None:
        """Project the bitsets of each root's partners onto the baskets that contain the root.

        At a support of 5%, that makes them up to twenty times shorter. From now on, root `r` may
        be counted only with `partners[offsets[r]:offsets[r + 1]]`.
        """
        for root in np.flatnonzero(np.diff(offsets) >= MIN_PROJECTED_PARTNERS).tolist():
            items = np.append(partners[offsets[root] : offsets[root + 1]], root)
            bits = np.unpackbits(self._bitsets[items].view(np.uint8), axis=1)
            packed = np.packbits(bits.take(np.flatnonzero(bits[-1].view(bool)), axis=1), axis=1)
            bitsets = np.zeros((len(items), packed.shape[1] // 8 + 1), np.uint64)
            bitsets.view(np.uint8)[:, : packed.shape[1]] = packed
            rows = np.zeros(root + 1, np.int32)
            rows[items] = np.arange(len(items))
            self._projections[root] = bitsets, rows

    def _get_bitsets(self, root: int) -> tuple[Array, Array]:
        """Return the bitsets for the candidates of `root`, and the row of each item in them."""
        return self._projections.get(root) or (self._bitsets, np.arange(root + 1))
