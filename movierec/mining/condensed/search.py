"""Mine closed or maximal itemsets: by filtering all frequent ones if few, or else depth first."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from movierec.core import parallel
from movierec.core.apriori import LevelSearch
from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.counting.csr import compute_offsets
from movierec.core.errors import InputError, Option, TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.itemsets import NOUNS
from movierec.core.jit import Array
from movierec.core.kernels.simd import LANES
from movierec.core.kernels.support import allocate_array
from movierec.core.prefix_tree import ItemTree
from movierec.core.progress import Progress
from movierec.core.rule_generation import SubsetTable
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS
from movierec.mining.condensed.kernels import search as dfs
from movierec.mining.condensed.kernels.covers import build_bitsets, compute_width
from movierec.mining.condensed.kernels.tables import build_index
from movierec.mining.condensed.limits import TABLE_SCANS, SizeLimit, exceeds_limit

# Apriori gets this budget of itemsets, plus as many for each stored item. An attempt that fails
# then costs about as much as reading the baskets, and one that succeeds needs no compilation.
BASE_BUDGET, BUDGET_PER_ITEM = 5000, 2
MAX_APRIORI_DENSITY = 1 / 3  # in denser baskets, few frequent itemsets are closed
CALL_WORK = 20_000_000  # vectors compared in one kernel call; Ctrl-C is handled between calls
CALL_RECORDS = 2**16  # the output buffer of one kernel call
ITEM_COST = 2  # in vector comparisons, for each stored item of a root that gets its own table
# A smaller branch does not repay a reduced table.
MIN_REDUCED_STEPS = {"closed": 10_000, "maximal": 3000}
SPARE_WORDS = 2**18  # for reduced tables
SPAN_COUNT = 64  # of roots, so that threads finish together although branches differ in size
MAX_TABLE_WORDS = 2**27  # 1 GB for each thread
_MAX_LENGTH = 2**62  # the kernel's value for max_len=None


def mine_condensed_tree(
    baskets: BasketSource, min_count: int, max_len: int | None, kind: str, limit: int
) -> tuple[ItemTree, Array]:
    """Return a prefix tree with the closed or maximal itemsets, and their nodes, shortest first."""
    counts = baskets.counts[baskets.counts >= min_count]
    is_dense = counts.sum() > MAX_APRIORI_DENSITY * len(counts) * len(baskets)
    budget = min(
        BASE_BUDGET + (not is_dense) * BUDGET_PER_ITEM * int(baskets.counts.sum()),
        DEFAULT_MAX_PATTERNS,
    )
    tree = None
    with suppress(TooManyPatterns):
        max_patterns = budget if isinstance(baskets, Baskets) else max(limit, budget)
        search = LevelSearch(baskets, min_count, max_len and max_len + 1, "all", max_patterns)
        tree = search.run(finds_max_len=False)
    if tree is not None:
        is_result = ~find_extended_nodes(tree, kind) & (tree.lengths > 0)
        nodes = np.flatnonzero(is_result & (tree.lengths <= (max_len or tree.max_length)))
        _create_size_limit(baskets, min_count, kind, limit).add(len(nodes), 0)
        return tree, nodes.astype(np.int32)
    if not isinstance(baskets, Baskets):
        raise InputError(
            f"{NOUNS[kind].capitalize()}s among more than {max_patterns:,} frequent ones are mined "
            "depth first, which needs Baskets held in this process. On a cluster, raise ",
            *(Option("min_support"), ", or give ", Option("kind", "generators"), "."),
        )
    depth_first = _DepthFirstSearch(baskets, min_count, max_len, kind, limit)
    return _build_tree(baskets, depth_first.item_order, depth_first.run(np.copy))


def find_extended_nodes(tree: ItemTree, kind: str) -> Array:
    """Return a mask of the nodes that a superset in the complete `tree` excludes from `kind`."""
    mask, subset_table = np.zeros(len(tree), bool), SubsetTable(tree)
    for length in range(2, tree.max_length + 1):
        counts = tree.counts[slice(*tree.level_offsets[length : length + 2])]
        for subsets in subset_table.get_level(length).T:
            mask[subsets[tree.counts[subsets] == counts] if kind == "closed" else subsets] = True
    return mask


def count_closed_itemsets(baskets: Baskets, min_count: int, limit: int) -> Array:
    """Return the histogram of the closed itemsets' counts, without building a tree."""
    search = _DepthFirstSearch(baskets, min_count, None, "closed", limit)
    counts = search.run(lambda records: records[records[:, 0] > 0, 2])
    return np.bincount(np.concatenate([np.empty(0, np.int32), *counts]), minlength=len(baskets) + 1)


def _create_size_limit(baskets: BasketSource, min_count: int, kind: str, limit: int) -> SizeLimit:
    predicate = f"are in at least {min_count:,} of these {format_count(len(baskets), 'basket')}"
    alternative = [] if kind == "maximal" else [", try ", Option("kind", "maximal")]
    return SizeLimit(limit, NOUNS[kind], predicate, "Raise ", Option("min_support"), *alternative)


class _DepthFirstSearch:
    """One search, whose branches are divided among the threads by their root, the rarest item."""

    def __init__(
        self, baskets: Baskets, min_count: int, max_len: int | None, kind: str, limit: int
    ) -> None:
        self.packed, self.kind = baskets.packed, kind
        self.item_order = baskets.rank_items(min_count)
        self.size_limit = _create_size_limit(baskets, min_count, kind, limit)
        max_len = min(max_len or _MAX_LENGTH, _MAX_LENGTH)
        self.settings = dfs.Settings(min_count, max_len, kind == "maximal", CALL_WORK)
        self.counts, self.width = baskets.counts[self.item_order], compute_width(len(baskets))
        item_count = len(self.counts)
        self.ranks = np.full(len(baskets.counts), -1, np.int32)
        self.ranks[self.item_order] = np.arange(item_count)
        self._max_length = min(item_count, int(baskets.sizes.max(initial=0)))
        # One table for all roots costs a comparison for each pair of items, however sparse.
        shared_cost = item_count**2 * (1 + self.width // 4) * len(baskets)
        is_cheaper = shared_cost <= ITEM_COST * int(self.counts.sum()) ** 2
        self._is_shared = is_cheaper and 3 * item_count * self.width < MAX_TABLE_WORDS
        self._cancel_event, self._lock = threading.Event(), threading.Lock()
        self._thread_state, self._progress = threading.local(), Progress()
        # The size is estimated once the search has cost as much as an estimate, and again later.
        self._work, self._estimate_at = 0, 4 * CALL_WORK + TABLE_SCANS * item_count * self.width

    @cached_property
    def _bitsets(self) -> Array:
        ranks = self.ranks.take(self.packed.indices)
        return build_bitsets(self.packed.indptr, ranks, len(self.counts), self.width)

    def run(self, convert: Callable[[Array], Array]) -> list[Array]:
        """Return `convert(records)`, which must be a copy, for each block of records in order."""
        item_count, (indptr, indices, _) = len(self.counts), self.packed
        offsets = compute_offsets(self.counts)
        index = None if self._is_shared else build_index(indptr, indices, self.ranks, offsets)

        def search_span(roots: parallel.Span) -> list[Array]:
            with parallel.cancel_on_error(self._cancel_event):
                return list(map(convert, self._iter_records(index, roots)))

        with self._progress, parallel.cancel_on_error(self._cancel_event):
            self._progress.start_stage(f"{NOUNS[self.kind].capitalize()}s", item_count)
            span_size = max(item_count // SPAN_COUNT, 4096 // len(self.packed.indptr))
            spans = parallel.split_range(item_count, span_size)
            return list(chain.from_iterable(parallel.map_in_threads(search_span, spans)))

    def _create_workspace(self, word_count: int, cell_count: int) -> dfs.Workspace:
        """Allocate at least so many words and list cells; unused ones take no physical memory."""
        if word_count > MAX_TABLE_WORDS:
            raise self.size_limit.make_error("Too many items for a depth-first search")
        item_count, max_length = len(self.counts), self._max_length
        return dfs.Workspace(
            words=allocate_array(2 * word_count + SPARE_WORDS),
            lists=np.empty((3, 2 * cell_count + item_count), np.int32),
            frames=np.zeros((max_length + 2, dfs.FRAME_SIZE), np.int64),
            path=np.empty((2, max_length + 1), np.int32),
            records=np.empty((CALL_RECORDS + max_length + 1, 3), np.int32),
            scratch=np.zeros((3, item_count + 1), np.int32),
            state=np.zeros(dfs.STATE_SIZE, np.int64),
        )

    def _create_shared_workspace(self) -> dfs.Workspace:
        """Create a workspace whose first frame lists all items, in a table of all baskets."""
        size, width = len(self.counts), self.width
        frame_count = 2 + min(self._max_length, len(self.packed.indptr))
        workspace = self._create_workspace(*dfs.compute_capacity(size, width, frame_count))
        table, items = workspace.words[: (size + 2) * width].reshape(-1, width), np.arange(size)
        table[0], table[1], table[2:] = -1, 0, self._bitsets
        workspace.lists[:, :size] = (items + 2) * width, items, self.counts
        workspace.frames[0, [dfs.END, dfs.SHIFTS, dfs.WIDTH, dfs.TOP]] = (
            size,
            width,
            width,
            table.size,
        )
        return workspace

    def _iter_records(self, index: Any, roots: parallel.Span) -> Iterator[Array]:
        """Yield the records of a span of `roots`, in a buffer that the next step overwrites."""
        local, (first_root, end_root) = self._thread_state, roots
        if not hasattr(local, "workspace"):
            local.workspace = (
                self._create_shared_workspace() if self._is_shared else self._create_workspace(0, 0)
            )
        frame, state = local.workspace.frames[0], local.workspace.state
        min_steps = MIN_REDUCED_STEPS[self.kind] if self.width > LANES else None
        if self._is_shared:
            frame[dfs.NEXT], frame[dfs.TAIL_END], state[dfs.DEPTH] = first_root, end_root, 0
        else:
            state[dfs.ROOT], state[dfs.END_ROOT], state[dfs.DEPTH] = first_root, end_root, -1
        while not self._cancel_event.is_set():
            record_count, work = dfs.search_roots(local.workspace, index, self.settings, min_steps)
            records = local.workspace.records[:record_count]
            self.size_limit.add(int(np.count_nonzero(records[:, 0] > 0)), record_count)
            yield records
            next_root = int(frame[dfs.NEXT] if self._is_shared else state[dfs.ROOT])
            self._progress.advance(next_root - first_root)
            self._reject_early(work)
            first_root = next_root
            if state[dfs.DEPTH] < 0:
                if next_root == end_root:
                    return
                larger = self._create_workspace(*state[dfs.REQUIRED_WORDS :].tolist())
                local.workspace = larger._replace(state=state)

    def _reject_early(self, work: int) -> None:
        """Count `work`; once there has been enough, raise if sampling shows too many itemsets."""
        with self._lock:  # the other threads wait, so that a rejection does not compete with them
            self._work += work
            if self._work > self._estimate_at and not self._cancel_event.is_set():
                self._estimate_at *= 4
                limit, seed = self.size_limit.max_rows, self._estimate_at
                if exceeds_limit(self._bitsets, self.settings, limit, seed):
                    raise self.size_limit.make_error()


def _build_tree(baskets: Baskets, item_order: Array, blocks: list[Array]) -> tuple[ItemTree, Array]:
    """Sort the records by length into a tree, in which every frequent item has a node too."""
    max_length = max([1, *(int(np.abs(block[:, 0]).max(initial=0)) for block in blocks)])
    sizes = np.zeros(max_length + 1, np.int64)
    for block in blocks:
        sizes += np.bincount(np.abs(block[:, 0]), minlength=len(sizes))
    sizes[:2] = 1, len(item_order)
    offsets = compute_offsets(sizes)
    level_offsets = list(dict.fromkeys(offsets.tolist()))
    arrays = parents, items, counts, is_result = np.zeros((4, offsets[-1]), np.int32)
    items[: offsets[2]] = np.arange(-1, len(item_order))
    counts[0], counts[1 : offsets[2]] = len(baskets), baskets.counts[item_order]
    blocks.reverse()
    while blocks:  # the records are freed as the tree fills
        dfs.insert_records(blocks.pop(), offsets, arrays)
    tree = ItemTree(baskets, item_order, parents, items, counts, level_offsets, False)
    return tree, np.flatnonzero(is_result).astype(np.int32)
