"""Run `kernels.subtrees` on all cores, and merge the roots' itemsets into one prefix tree."""

import threading
from collections import deque
from dataclasses import replace

import numpy as np

from movierec.core import parallel
from movierec.core.counting.compiled_counters import CompiledCounter
from movierec.core.jit import Array
from movierec.core.kernels import subtrees
from movierec.core.kernels.compression import PLAN_ROWS, SPARE_WORDS
from movierec.core.kernels.support import allocate_array, compute_stride
from movierec.core.prefix_tree import ItemTree
from movierec.core.progress import Progress

# The subsets of a longer itemset that share its root would exceed any `max_patterns`.
MAX_LENGTH = 34
# One kernel call counts so many words at most, since Ctrl-C and the limit are checked in between.
MAX_CALL_WORK = 100_000_000
# The capacity of a thread's first output buffer, and of its later ones: a huge page of records.
FIRST_RECORDS, CALL_RECORDS = 2**15, 2**21 // 12
# Each thread copies the cursors to avoid false sharing, unless they exceed this many bytes.
MAX_COPIED_CURSOR_BYTES = 2**21


def mine_subtrees(
    pairs: ItemTree,
    counter: CompiledCounter,
    min_count: int,
    drops_implied: bool,
    limit: int,
    max_len: int,
) -> ItemTree | None:
    """Extend a tree of `pairs` to `max_len` items, or return None once it has over `limit`.

    `drops_implied` omits an itemset that has the count of either of the two that it is joined from.
    """
    first_pair = pairs.level_offsets[2]
    offsets = pairs.parents[first_pair:].searchsorted(np.arange(1, first_pair + 1, dtype=np.int32))
    partner_counts = np.diff(offsets)
    roots = np.flatnonzero(partner_counts > 1)
    if not len(roots):
        return pairs
    # With the longest tasks first, the threads finish together.
    tasks = roots[partner_counts[roots].argsort()[::-1]]
    slot_count = 2 + int(partner_counts[tasks[0]])  # partners start at slot 1, and the root is last
    level_sizes = np.zeros((len(tasks), min(max_len, slot_count, MAX_LENGTH)), np.int32)
    search = subtrees.Search(
        offsets=offsets,
        partners=pairs.items[first_pair:],
        pair_counts=pairs.counts[first_pair:],
        item_counts=pairs.counts[1:first_pair],
        roots=tasks,
        next_task=np.zeros(1, np.int64),
        level_sizes=level_sizes,
        min_count=min_count,
        drops_implied=drops_implied,
        max_work=MAX_CALL_WORK,
    )
    sizes, stop_event, progress = [], threading.Event(), Progress()

    def run_tasks(_: int) -> deque[Array]:
        workspace = _create_workspace(search, slot_count, counter.widths)
        blocks: deque[Array] = deque()
        with parallel.cancel_on_error(stop_event):
            while workspace.state[0] >= 0 and not stop_event.is_set():
                capacity = CALL_RECORDS if blocks else FIRST_RECORDS
                records = allocate_array(3 * capacity, np.int32).reshape(-1, 3)
                size = subtrees.search_subtrees(*counter.sources, search, workspace, records)
                blocks.append(records[:size] if 2 * size > capacity else records[:size].copy())
                sizes.append(size)
                if sum(sizes) > limit:
                    stop_event.set()
                if workspace.state[0] >= 0:
                    progress.advance_to(workspace.state[0])
        return blocks

    work = int(partner_counts[tasks] ** 3 @ counter.widths[tasks])
    # Ctrl-C may also arrive while the caller has no task left and waits for the other threads.
    with progress, parallel.cancel_on_error(stop_event):
        progress.start_stage("Itemsets of 3 or more", len(tasks))
        threads = range(max(1, min(parallel.get_thread_count(), work // parallel.MIN_TASK_WORK)))
        blocks_by_thread = parallel.map_in_threads(run_tasks, threads)
    if stop_event.is_set() or len(pairs) - 1 + level_sizes[:, 2:].sum() > limit:
        return None
    return _merge_records(pairs, search, blocks_by_thread)


def _create_workspace(
    search: subtrees.Search, slot_count: int, widths: Array
) -> subtrees.Workspace:
    """Allocate for the worst case. Unused memory is never touched, so it costs nothing."""
    depth_count, strides = search.level_sizes.shape[1], compute_stride(widths[search.roots])
    row_counts = search.offsets[search.roots + 1] - search.offsets[search.roots] + 1
    # Half of `words` is for tables, and the bitsets of a path fit in the other half.
    word_count = 2 * int((np.maximum(2 * row_counts, depth_count) * strides).max()) + SPARE_WORDS
    return subtrees.Workspace(
        state=np.array([0, -1]),
        frames=np.zeros(depth_count, subtrees.FRAME),
        masks=np.empty((depth_count, slot_count // 64 + 1, slot_count), np.int64),
        counts=np.empty((depth_count, slot_count), np.int32),
        slots=np.zeros(len(widths), np.int32),
        words=allocate_array(word_count),
        plan=allocate_array(PLAN_ROWS * int(strides.max())),
    )


def _merge_records(
    pairs: ItemTree, search: subtrees.Search, blocks_by_thread: list[deque[Array]]
) -> ItemTree:
    """Order the records by length and root. Those of pairs overwrite their own nodes."""
    order = search.roots.argsort()
    levels = slice(2, max(3, 1 + int(search.level_sizes.any(axis=0).sum())))
    sizes = search.level_sizes[order, levels].T
    ends = len(pairs) + sizes.cumsum().reshape(sizes.shape)
    cursors = np.empty(search.level_sizes.shape, np.int64)
    cursors[order, levels] = (ends - sizes).T
    cursors[:, 0] = search.roots + 2  # a parent is the node before a cursor: here `1 + root`
    cursors[:, 1] = pairs.level_offsets[2] + search.offsets[search.roots]
    arrays = allocate_array(3 * int(ends[-1, -1]), np.int32).reshape(3, -1)
    arrays[:, : len(pairs)] = pairs.parents, pairs.items, pairs.counts
    is_copied = cursors.nbytes <= MAX_COPIED_CURSOR_BYTES

    def insert_blocks(blocks: deque[Array]) -> None:
        # Threads may share `cursors`, because a root's records all belong to one thread.
        thread_cursors = cursors.flatten() if is_copied else cursors.ravel()
        while blocks:  # the records are freed as the tree fills
            subtrees.insert_records(blocks.popleft(), thread_cursors, arrays)

    parallel.map_in_threads(insert_blocks, blocks_by_thread)
    level_offsets = list(dict.fromkeys(pairs.level_offsets + ends[:, -1].tolist()))
    parents, items, counts = arrays
    return replace(pairs, parents=parents, items=items, counts=counts, level_offsets=level_offsets)
