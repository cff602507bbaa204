"""Null data: random baskets with the same margins, by curveball trades (Strona et al., 2014)."""

import numpy as np
from numpy import uint64, uintp

from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_local
from movierec.core.jit import Array, kernel
from movierec.core.kernels.simd import prefetch
from movierec.core.validation import check_integer

# Knuth's 64-bit linear congruential generator. Its high half suffices to draw an index.
_MULTIPLIER, _INCREMENT = uint64(6364136223846793005), uint64(1442695040888963407)
_PREFETCH_DISTANCE = 8  # baskets; they are visited in random order, mostly outside the cache


def shuffled(baskets: Baskets, seed: int = 0, rounds: int = 100) -> Baskets:
    """Randomise baskets, keeping each basket's size and each item's count.

    The method is curveball trades (Strona et al., 2014). Whatever a test finds in the result is a
    false discovery.

    Parameters
    ----------
    baskets : Baskets
        In this process.
    seed : int
    rounds : int
        In each round, all baskets form random pairs, which redistribute their unshared items.

    Examples
    --------
    >>> shuffled(Baskets.from_transactions([["a", "b"], ["c"], ["a"]])).sizes.tolist()
    [2, 1, 1]
    """
    baskets = require_local(baskets, "shuffled")
    generator = np.random.default_rng(check_integer(seed, "seed", 0))
    indptr, indices, counts = packed = baskets.packed._replace(
        indices=baskets.packed.indices.copy()
    )
    for _ in range(check_integer(rounds, "rounds")):
        order, state = generator.permutation(len(baskets)), int(generator.integers(2**63))
        _trade_items(indptr[order], indptr[order + 1], indices, len(counts), state)
    result = Baskets(packed, baskets.vocabulary, baskets.ids)
    result.times = baskets.times
    return result


@kernel
def _trade_items(starts: Array, ends: Array, indices: Array, item_count: int, seed: int) -> None:
    """Shuffle the unshared items of each two consecutive baskets `indices[start:end]`."""
    occurrences, unshared = np.zeros(item_count, np.int8), np.empty(item_count + 1, uintp)
    state = uint64(seed)
    for first in range(0, len(starts) - 1, 2):
        for basket in first, first + 1:
            prefetch(indices, starts[min(basket + _PREFETCH_DISTANCE, len(starts) - 1)])
            for k in range(uintp(starts[basket]), uintp(ends[basket])):
                occurrences[indices[k]] += 1
        size = 0
        for basket in first, first + 1:
            for k in range(uintp(starts[basket]), uintp(ends[basket])):
                unshared[uintp(size)] = k
                size += occurrences[indices[k]] == 1
                occurrences[indices[k]] = 0
        for last in range(size - 1, 0, -1):
            state = state * _MULTIPLIER + _INCREMENT
            drawn = ((state >> uint64(32)) * uint64(last + 1)) >> uint64(32)
            one, other = unshared[uintp(last)], unshared[drawn]
            indices[one], indices[other] = indices[other], indices[one]
