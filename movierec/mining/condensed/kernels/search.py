"""The depth-first search for closed or maximal itemsets, after LCM (Uno et al., 2004).

A frame of the stack is a closed itemset with a list of the items that are frequent with it. The
list starts with the frame's tail, the most frequent first, and ends with its excluded items. The
child that adds an item of the tail gets the earlier items as its tail, and excludes the later ones.
Items of that tail that are in all the child's baskets join it at once. If an excluded item is in
them all, the child belongs to that item's branch, and is dropped with everything below it. So each
closed itemset is reached once, and none is stored for lookup.

All state is in arrays, so a call can return at any step and the next one resumes there.
Itemsets are output as records of (length, item, count), in preorder of their prefix tree.
A negative length marks a record that is only a prefix of results.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.simd import LANES
from movierec.mining.condensed.kernels.covers import (
    compute_width,
    count_missing,
    intersect,
    is_subset,
)
from movierec.mining.condensed.kernels.tables import (
    WEIGHT_BITS,
    fill_table,
    list_partners,
    reduce_table,
)

# The columns of a stack frame. Its list is FIRST to END, its children are NEXT to TAIL_END, and its
# itemset is the first LENGTH items of the path. COVER, SHIFTS and WIDTH describe its bitsets, and
# words are free from TOP on. A step compares two bitsets: STARTED is the number of steps before
# the frame, and CHILD_STEPS that of its latest child's branch.
FIRST, NEXT, TAIL_END, END, LENGTH, COVER, SHIFTS, WIDTH, TOP, STARTED, CHILD_STEPS = range(
    FRAME_SIZE := 11
)
# The cells of `Workspace.state`. ROOT is the next root to project, which needs REQUIRED_WORDS words
# and REQUIRED_CELLS columns of the lists.
DEPTH, STEPS, ROOT, END_ROOT, REQUIRED_WORDS, REQUIRED_CELLS = range(STATE_SIZE := 6)
MIN_FILTERED_TAIL = 3  # with a shorter tail, counting the excluded items costs more than it saves


class Settings(NamedTuple):
    """The thresholds of a search. A kernel call returns after comparing `max_work` vectors."""

    min_count: int
    max_len: int
    maximal: bool
    max_work: int


class Workspace(NamedTuple):
    """One thread's arrays."""

    words: Array  # a stack of tables and covers
    lists: Array  # the frames' lists, in three rows: bitset offsets, items and counts
    frames: Array
    path: Array  # the current itemset's items, and the count of each of its prefixes
    records: Array
    scratch: Array  # three rows with a cell for each item, for `list_partners` and `fill_table`
    state: Array


@inlined
def _sort_by_count(offsets: Array, items: Array, counts: Array, first: int, end: int) -> None:
    """Sort by descending count. A tail is nearly sorted, which suits an insertion sort."""
    for index in range(first + 1, end):
        j = uintp(index)
        offset, item, count = offsets[j], items[j], counts[j]
        while j > uintp(first) and counts[j - uintp(1)] < count:
            previous = j - uintp(1)
            offsets[j], items[j], counts[j] = offsets[previous], items[previous], counts[previous]
            j = previous
        offsets[j], items[j], counts[j] = offset, item, count


@kernel
def _search_branches(
    workspace: Workspace,
    settings: Settings,
    min_reduced_steps: int | None,
    record_count: int,
    work: int,
) -> tuple[int, int]:
    """Resume until the stack is empty, `max_work` is done or the records are full."""
    words, lists, frames, path, records, _, state = workspace
    offsets, items, counts, min_count = lists[0], lists[1], lists[2], settings.min_count
    depth, steps, written_length = state[DEPTH], state[STEPS], 0
    while depth >= 0 and work < settings.max_work and record_count + path.shape[1] <= len(records):
        f = uintp(depth)
        first, child, end = frames[f, FIRST], frames[f, NEXT], frames[f, END]
        if child == frames[f, TAIL_END]:
            depth -= 1
            frames[uintp(max(depth, 0)), CHILD_STEPS] = steps - frames[f, STARTED]
            continue
        frames[f, NEXT] = child + 1
        cover, shifts, width = frames[f, TOP], frames[f, SHIFTS], frames[f, WIDTH]
        steps, work = steps + end - first, work + (end - first) * (1 + (width >> 3))

        count, length, top = counts[uintp(child)] + ZERO, frames[f, LENGTH], cover + width
        intersect(words, cover, frames[f, COVER], offsets[uintp(child)] + ZERO, width)
        other = child + 1
        while other < end and not is_subset(words, cover, offsets[uintp(other)], width):
            other += 1
        if other < end:
            continue

        written_length = min(written_length, length)
        path[0, uintp(length)], path[1, uintp(length)] = items[uintp(child)], count
        length += 1
        slack, tail_end = count - min_count, end
        for j in range(uintp(first), uintp(child)):
            missing, k = (
                count_missing(words, cover, offsets[j], width, slack, shifts),
                uintp(tail_end),
            )
            offsets[k], items[k], counts[k] = offsets[j], items[j], count - missing
            path[0, uintp(length)], path[1, uintp(length)] = items[j], count
            length += missing == 0
            tail_end += uintp(missing - 1) < uintp(slack)
        if length > settings.max_len:
            continue
        _sort_by_count(offsets, items, counts, end, tail_end)

        next_child, is_result = end, True
        if settings.maximal:
            # If the first items of the tail are frequent together, only the last of them can start
            # a maximal itemset. If all of them are, their union is the only candidate.
            joint_end, joint_cover, joint_slack = end, cover, slack
            while joint_end < tail_end:
                bitset = offsets[uintp(joint_end)]
                joint_slack -= count_missing(words, joint_cover, bitset, width, joint_slack, shifts)
                if joint_slack < 0:
                    break
                intersect(words, top, joint_cover, bitset + ZERO, width)
                joint_cover, cursor = top, uintp(length + joint_end - end)
                path[0, cursor], path[1, cursor] = items[uintp(joint_end)], min_count + joint_slack
                joint_end += 1
            next_child, is_result = joint_end - 1, joint_end == tail_end
            if is_result:
                length, tail_end, other = length + tail_end - end, end, child + 1
                while is_result and other < end:
                    bitset, other = offsets[uintp(other)], other + 1
                    missing = count_missing(words, joint_cover, bitset, width, joint_slack, shifts)
                    is_result = missing > joint_slack
        if is_result and length <= settings.max_len:
            for index in range(written_length, length):
                row = uintp(record_count)
                records[row, 0] = length if index + 1 == length else -(index + 1)
                records[row, 1], records[row, 2] = path[0, uintp(index)], path[1, uintp(index)]
                record_count += 1
            written_length = length
        if tail_end == end or length == settings.max_len:
            continue

        list_end, tail_length = tail_end, tail_end - end
        for j in range(uintp(child + 1), uintp(end)):
            offsets[uintp(list_end)] = bitset = offsets[j]
            list_end += tail_length < MIN_FILTERED_TAIL or (
                count_missing(words, cover, bitset, width, slack, shifts) <= slack
            )
        if min_reduced_steps is not None and width > LANES and tail_length > MIN_FILTERED_TAIL:
            # The latest sibling's branch is the best estimate of this one's size.
            size = list_end - end
            is_large = max(frames[f, CHILD_STEPS], tail_length * size) > min_reduced_steps
            # Each frame below needs a cover, and removes at least one item from the tail.
            capacity = (size + tail_length + 4) * (width + WEIGHT_BITS + LANES)
            if is_large and top + capacity <= len(words):
                key_length, item_offsets = (
                    size if settings.maximal else tail_length,
                    offsets[end:list_end],
                )
                width = reduce_table(words, cover, shifts, width, item_offsets, key_length, top)
                cover, shifts, top = top, top + width, top + (size + 2) * width
        depth += 1
        f = uintp(depth)
        frames[f, FIRST], frames[f, NEXT], frames[f, TAIL_END] = end, next_child, tail_end
        frames[f, END], frames[f, LENGTH], frames[f, TOP] = list_end, length, top
        frames[f, COVER], frames[f, SHIFTS], frames[f, WIDTH] = cover, shifts, width
        frames[f, STARTED], frames[f, CHILD_STEPS] = steps, 0
    state[DEPTH], state[STEPS] = depth, steps
    return record_count, work


@inlined
def compute_capacity(item_count: int, width: int, frame_count: int) -> tuple[int, int]:
    """Return the words and list cells that suffice to search a table without reducing it."""
    frame_count = min(frame_count, item_count + 2)
    return (item_count + frame_count + 2) * width + LANES, (frame_count + 1) * item_count


@kernel
def search_roots(
    workspace: Workspace, index: Any, settings: Settings, min_reduced_steps: int | None
) -> tuple[int, int]:
    """Resume the search, and continue with a table of its own baskets for each remaining root.

    Also stop at a root that needs larger arrays. Return the number of records and the work done.
    A branch gets a reduced table if it is expected to take over `min_reduced_steps`. Where that or
    `index` is None, numba compiles no code for it, which saves seconds.
    """
    words, lists, frames, _, _, scratch, state = workspace
    record_count = work = ZERO
    while True:
        record_count, work = _search_branches(
            workspace, settings, min_reduced_steps, record_count, work
        )
        root = state[ROOT]
        if index is None or state[DEPTH] >= 0 or root == state[END_ROOT]:
            return record_count, work
        size, root_index = list_partners(index, root, settings.min_count, scratch, lists)
        count = index[2][root + 1] - index[2][root]
        width = compute_width(count)
        capacity = compute_capacity(size, width, min(len(frames), count + 2))
        state[REQUIRED_WORDS], state[REQUIRED_CELLS] = capacity
        if capacity[0] > len(words) or capacity[1] > lists.shape[1]:
            scratch[0] = 0
            return record_count, work
        fill_table(index, root, size, width, scratch, lists, words)
        frames[0, NEXT], frames[0, TAIL_END], frames[0, END] = root_index, root_index + 1, size
        frames[0, SHIFTS], frames[0, WIDTH], frames[0, TOP] = width, width, (size + 2) * width
        frames[0, STARTED], state[DEPTH], state[ROOT] = state[STEPS], 0, root + 1
        work += count


@kernel
def insert_records(records: Array, cursors: Array, tree: Array) -> None:
    """Write `records` into the rows of `tree`: parents, items, counts and whether it is a result.

    `cursors` holds the next free node of each length.
    """
    path = np.zeros(len(cursors), np.int32)
    for index in range(len(records)):
        length, item = uintp(abs(records[index, 0])), records[index, 1]
        path[length] = node = 1 + item if length == 1 else cursors[length]
        cursors[length] += 1
        tree[0, uintp(node)], tree[1, uintp(node)] = path[length - uintp(1)], item
        tree[2, uintp(node)] = records[index, 2]
        tree[3, uintp(node)] |= records[index, 0] > 0
