"""Apriori's join, prune and count for all the itemsets under a root, while it is in the CPU cache.

Items are numbered by their slots in the root's projection. The search is depth first and takes
siblings in ascending order, so the two subsets that `apriori.join_step` and `prune_step` look up
are already known. `masks[depth, :, slot]` has a bit for each frequent child of the itemset that is
`frames[depth]` with `slot` as its last item instead, so one AND of two masks both joins and prunes.
`counts[depth, slot]` is the count of the child of `frames[depth]` that adds `slot`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.compression import compress_bitset, plan_compression
from movierec.core.kernels.projection import project_root
from movierec.core.kernels.simd import (
    LANES,
    count_trailing_zeros,
    fetch_and_increment,
    popcount,
    prevent_unrolling,
    splat,
    store,
)
from movierec.core.kernels.support import (
    assign_slots,
    compute_stride,
    compute_width,
    count_common_bits,
    intersect_bitsets,
)

# One itemset of the path: its last item's `slot`, and its `count`; the `word` of its mask that is
# being visited, and that word's remaining `bits`; the offsets in `words` of its table, of its
# bitset and of free memory; and how many itemsets this depth has recorded for the root.
_FIELDS = "slot count word bits table stride width cover top level_size"
FRAME = np.dtype([(name, np.int64) for name in _FIELDS.split()], align=True)
# Projecting again pays if an itemset's children, times the words saved in each bitset, exceed so
# many times the present width, plus a fixed cost.
MIN_PROJECTED_CHILDREN, MIN_SAVED_WORDS = 5, 200


class Search(NamedTuple):
    """What all threads share.

    Attributes
    ----------
    offsets, partners, pair_counts : ndarray
        The frequent pairs in CSR form, by root.
    item_counts : ndarray
    roots : ndarray
        The tasks. `next_task[0]` is the index of the first that no thread has taken.
    level_sizes : ndarray
        Receives, in column `k`, each task's number of itemsets with `k` items besides the root.
    min_count : int
    drops_implied : bool
        As for `subtree_search.mine_subtrees`.
    max_work : int
        The number of words that one call may count.
    """

    offsets: Array
    partners: Array
    pair_counts: Array
    item_counts: Array
    roots: Array
    next_task: Array
    level_sizes: Array
    min_count: int
    drops_implied: bool
    max_work: int


class Workspace(NamedTuple):
    """One thread's memory. `state` holds its task and depth, so that a search can be resumed."""

    state: Array
    frames: Array
    masks: Array
    counts: Array
    slots: Array
    words: Array
    plan: Array


@kernel
def _project_frame(words: Array, frame: Any, masks: Array, plan: Array) -> None:
    """Give `frame` a table of its own baskets and of the slots in `masks`, if the memory allows."""
    table, width = frame.top, compute_width(frame.count)
    stride = compute_stride(width)
    if 2 * (table + frame.slot * stride) < len(words):
        plan_compression(words, frame.cover, frame.width, plan)
        for slot in range(frame.slot):
            if masks[slot >> 6] >> (slot & 63) & 1:
                row, target = frame.table + slot * frame.stride, table + slot * stride
                compress_bitset(words, row, frame.cover, frame.width, plan, words, target)
        for w in range(0, prevent_unrolling(width), LANES):
            store(words, table + w, splat(-1))
        frame.table = frame.cover = table
        frame.width, frame.stride, frame.top = width, stride, table + frame.slot * stride


@kernel
def _extend_path(
    search: Search, workspace: Workspace, partners: Array, records: Array, size: int
) -> tuple[int, int]:
    """Continue the search under one root. Return the new `size` of `records`, and the work done."""
    state, frames, masks, counts, _, words, plan = workspace
    depth, work, max_depth = state[1], 0, search.level_sizes.shape[1] - 2
    first_cell = state[0] * search.level_sizes.shape[1] + 1
    while depth >= 0 and size < len(records) and work < search.max_work:
        here, below = uintp(depth), uintp(depth + 1)
        frame = frames[here]
        if not frame.bits:
            frame.word += 1
            if 64 * frame.word < frame.slot:
                frame.bits = masks[here, uintp(frame.word), uintp(frame.slot)]
            else:
                depth -= 1
            continue
        slot = 64 * frame.word + count_trailing_zeros(frame.bits)
        frame.bits &= frame.bits - 1
        frame.level_size += 1
        count, record = counts[here, uintp(slot)], uintp(size)
        records[record, 0], records[record, 2] = first_cell + depth, count
        records[record, 1], size = partners[uintp(slot - 1)], size + 1
        if depth == max_depth:
            continue

        table, stride, width, parent_count = frame.table, frame.stride, frame.width, frame.count
        child_count, has_cover = 0, count == parent_count
        cover = frame.cover if has_cover else frame.top
        for w in range(uintp(frame.word + 1)):
            candidates = masks[here, w, uintp(frame.slot)] & masks[here, w, uintp(slot)]
            if candidates and not has_cover:
                intersect_bitsets(words, frame.cover, table + slot * stride, cover, width)
                has_cover = True
            work += popcount(candidates) * width
            frequent = 0
            while candidates:
                bit = candidates & -candidates
                other = 64 * np.int64(w) + count_trailing_zeros(candidates)
                total = counts[here, uintp(other)]
                # An item that is in all of the frame's baskets leaves the other's count unchanged.
                if total == parent_count:
                    total = count
                elif count < parent_count:
                    total = count_common_bits(words, cover, table + other * stride, width)
                counts[below, uintp(other)] = total
                frequent |= bit * (total >= search.min_count)
                candidates ^= bit
            remaining = frequent * search.drops_implied
            while remaining:
                other = 64 * np.int64(w) + count_trailing_zeros(remaining)
                if counts[below, uintp(other)] == min(count, counts[here, uintp(other)]):
                    frequent ^= remaining & -remaining
                remaining &= remaining - 1
            masks[below, w, uintp(slot)] = frequent
            child_count += popcount(frequent)
        if child_count:
            child, depth = frames[below], depth + 1
            child.slot, child.count, child.word = slot, count, 0
            child.bits = masks[below, 0, uintp(slot)]
            child.table, child.stride, child.width = table, stride, width
            child.cover, child.top = cover, frame.top + width
            saving = child_count * (width - compute_width(count))
            if saving > MIN_PROJECTED_CHILDREN * width + MIN_SAVED_WORDS and depth < max_depth:
                _project_frame(words, child, masks[below, :, slot], plan)
    state[1] = depth
    return size, work


@inlined
def _start_root(matrix: Any, index: Any, search: Search, workspace: Workspace, root: int) -> None:
    """Write the first frame and the projection of `root`, unless it has no candidate."""
    state, frames, masks, counts, slots, words, _ = workspace
    offsets, all_partners = search.offsets, search.partners
    partners, has_candidates = all_partners[offsets[root] : offsets[root + 1]], False
    assign_slots(partners, slots, ZERO + 1)
    end_slot = len(partners) + 1  # the root's own, above those of all its partners
    masks[0, :, end_slot] = 0
    for slot in range(1, end_slot):
        masks[0, slot // 64, end_slot] |= 1 << (slot & 63)
        counts[0, slot] = search.pair_counts[offsets[root] + slot - 1]
        k, end = offsets[partners[slot - 1]], offsets[partners[slot - 1] + 1]
        for w in range(slot // 64 + 1):
            mask, last = 0, partners[min(64 * w + 63, slot) - 1]
            while k < end and all_partners[uintp(k)] <= last:
                other = slots[uintp(all_partners[uintp(k)])]
                mask |= np.int64(other > 0) << (other & 63)
                k += 1
            masks[0, w, slot] = mask
            has_candidates |= mask != 0
    if has_candidates:
        frame, state[1] = frames[0], 0
        frame.slot, frame.count = end_slot, search.item_counts[root]
        frame.word, frame.bits, frame.table, frame.cover = -1, 0, 0, 0
        frame.width = compute_width(frame.count)
        project_root(matrix, index, root, frame.width, partners, slots, words)
        frame.stride = compute_stride(frame.width)
        frame.top = end_slot * frame.stride
    assign_slots(partners, slots, ZERO)


@kernel
def search_subtrees(
    matrix: Any, index: Any, search: Search, workspace: Workspace, records: Array
) -> int:
    """Take tasks until none is left, `records` is full or `max_work` is done.

    Return the number of records written.
    A record is an itemset: its cell of `level_sizes`, its last item and its count. Its parent is
    the latest record of the previous cell. The task in `state` is -1 once none is left.
    """
    state, frames = workspace.state, workspace.frames
    size = work = ZERO
    while work < search.max_work:
        if state[1] < 0:
            state[0] = fetch_and_increment(search.next_task)
            if state[0] >= len(search.roots):
                state[0] = -1
                break
            _start_root(matrix, index, search, workspace, search.roots[state[0]])
        root = search.roots[state[0]]
        partners = search.partners[search.offsets[root] : search.offsets[root + 1]]
        size, root_work = _extend_path(search, workspace, partners, records, size)
        work += root_work + 8 * search.item_counts[root]
        if state[1] >= 0:
            break
        for depth in range(search.level_sizes.shape[1] - 1):
            search.level_sizes[state[0], depth + 1] = frames[depth].level_size
            frames[depth].level_size = 0
    return size


@kernel
def insert_records(records: Array, cursors: Array, tree: Array) -> None:
    """Write `records` into the parents, items and counts of `tree`.

    `cursors` has the next free node for each cell of `level_sizes`.
    """
    for k in range(len(records)):
        cell = uintp(records[k, 0])
        node = uintp(cursors[cell])
        cursors[cell] += 1
        tree[0, node] = cursors[cell - uintp(1)] - 1
        tree[1, node], tree[2, node] = records[k, 1], records[k, 2]
