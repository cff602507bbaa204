"""Counting a cohort's rules of any length, without listing an itemset.

Items that the same baskets contain form a group. The search chooses groups depth first, those of an
antecedent and then those of a consequent, and takes only steps that lose a basket. A node stands
for every way to take at least one item of each chosen group and any of its free items: the items of
earlier groups that are in all its baskets. A polynomial counts those ways by their number of items.
Any other item that is in all the antecedent's baskets may join the consequent, so these are counted
by binomials too. The counts are floats, which are exact below 2 ** 53.
"""

import numpy as np
from numpy import uintp

from movierec.core.jit import ZERO, Array, inlined, kernel
from movierec.core.kernels.simd import popcount
from movierec.mining.condensed.kernels.covers import count_missing, intersect

# The columns of a frame. Its list of groups is FIRST to END, and its children are NEXT to TAIL_END.
# CHOSEN counts its side's groups. CLOSURE counts the items in all the antecedent's baskets, and is
# negative in a consequent's frame.
FIRST, NEXT, TAIL_END, END, COVER, CHOSEN, FREE, CLOSURE = range(8)
_CONSEQUENT = ZERO - 1


@inlined
def _multiply_polynomial(
    ways: Array,
    source: int,
    target: int,
    binomials: Array,
    size: int,
    min_taken: int,
    max_taken: int,
) -> None:
    """Combine the ways of row `source` with taking `min_taken` or more of `size` further items."""
    for total in range(max_taken + 1):
        way_count = 0.0
        for taken in range(min_taken, min(size, total) + 1):
            way_count += ways[source, uintp(total - taken)] * binomials[uintp(size), uintp(taken)]
        ways[target, uintp(total)] = way_count


@inlined
def _compute_weights(
    ways: Array,
    row: int,
    max_taken: int,
    closure: int,
    sums: Array,
    remaining_length: int,
    weights: Array,
) -> None:
    """Count the rules of an antecedent's node, for each number of items from outside its closure.

    `sums[m, r]` is the ways to take 1 to `r` of `m` items.
    """
    max_len = sums.shape[1] - 1
    for outside in range(remaining_length + 1):
        way_count = 0.0
        for size in range(1, min(max_taken, closure, max_len - outside) + 1):
            inside = sums[uintp(closure - size), uintp(max_len - outside - size)]
            way_count += ways[row, uintp(size)] * (inside + (outside > 0))
        weights[uintp(outside)] = way_count


@inlined
def _push_frame(frames: Array, depth: int, first: int, *rest: int) -> None:
    """Write a frame: where its list starts, and then its columns from TAIL_END on."""
    frames[depth, FIRST] = frames[depth, NEXT] = first
    for column in range(len(rest)):
        frames[depth, TAIL_END + column] = rest[column]


@kernel
def count_rules(
    words: Array,
    width: int,
    group_counts: Array,
    sizes: Array,
    first_group: int,
    end_group: int,
    min_count: int,
    confidence: float,
    binomials: Array,
    sums: Array,
    nodes_left: Array,
    histograms: Array,
) -> None:
    """Add the rules whose antecedent's rarest group is from `first_group` to `end_group`.

    `words` contains a bitset of zeros, one of ones, the groups' and a stack. Group 0 is in
    every basket and contains the target. `histograms` are by count: of all rules, and of those
    without the target. The search stops when either of `nodes_left`, for antecedents and for
    consequents, falls below 0.
    """
    max_len, group_count = sums.shape[1] - 1, len(sizes)
    max_depth = min(max_len, group_count) + 2
    groups, counts = np.empty((2, (max_depth + 1) * group_count), np.int64)
    heads = np.empty(len(groups), np.int64)
    frames = np.zeros((max_depth, 8), np.int64)
    ways, scratch_row = np.zeros((max_depth + 2, max_len + 1)), max_depth + 1
    weights = np.zeros((2, max_len + 1))
    for group in range(group_count):
        groups[group], counts[group] = group, group_counts[group]
        heads[group] = words[(group + 2) * width]
    frames[0, NEXT], frames[0, TAIL_END], frames[0, END] = first_group, end_group, group_count
    frames[0, COVER], ways[0, 0] = width, 1
    depth = remaining_length = min_rule_count = 0
    while depth >= 0 and min(nodes_left[0], nodes_left[1]) >= 0:
        first, child, end = frames[depth, FIRST], frames[depth, NEXT], frames[depth, END]
        if child == frames[depth, TAIL_END]:
            depth -= 1
            continue
        frames[depth, NEXT] += 1
        group, count = groups[child], counts[child]
        chosen, free, closure = (
            frames[depth, CHOSEN] + 1,
            frames[depth, FREE],
            frames[depth, CLOSURE],
        )
        in_antecedent = closure != _CONSEQUENT
        nodes_left[1 - in_antecedent] -= 1
        cover = (group_count + 2 + depth) * width
        intersect(words, cover, frames[depth, COVER], (group + 2) * width, width)
        if in_antecedent:
            min_rule_count = max(min_count, int(np.ceil(confidence * count)))
            remaining_length = max_len - chosen
        slack = count - (min_count if in_antecedent and remaining_length > 1 else min_rule_count)

        # List the groups that stay frequent, and add up those that lose no basket.
        write_index = tail_end = end
        head, covering_count = words[cover], 0
        for j in range(uintp(first), uintp(end if in_antecedent else child)):
            if popcount(head & ~heads[j]) <= slack:
                lost_count = count_missing(words, cover, (groups[j] + 2) * width, width, slack)
                k = uintp(write_index)
                groups[k], counts[k], heads[k] = groups[j], count - lost_count, heads[j]
                write_index += uintp(lost_count - 1) < uintp(slack)
                covering_count += sizes[uintp(groups[j])] * (lost_count == 0)
                if j < uintp(child):
                    tail_end, free = write_index, frames[depth, FREE] + covering_count

        max_taken = (
            min(max_len - 1, closure + covering_count) if in_antecedent else remaining_length
        )
        ways[depth + 1] = 0
        if group == 0:
            ways[depth + 1, 0], free = 1, covering_count
        else:
            _multiply_polynomial(ways, depth, depth + 1, binomials, sizes[group], 1, max_taken)
        if in_antecedent:
            closure += covering_count
            for absent in range(2):  # the target is present, and then absent
                _multiply_polynomial(
                    ways, depth + 1, scratch_row, binomials, free - absent, 0, max_taken
                )
                _compute_weights(
                    ways,
                    scratch_row,
                    max_taken,
                    closure - absent,
                    sums,
                    remaining_length * (write_index > end),
                    weights[absent],
                )
                histograms[absent, count] += weights[absent, 0]
        else:
            _multiply_polynomial(ways, depth + 1, scratch_row, binomials, free, 0, max_taken)
            for size in range(chosen, remaining_length + 1):
                histograms[0, count] += ways[scratch_row, size] * weights[0, size]
                histograms[1, count] += ways[scratch_row, size] * weights[1, size]
        if write_index == end:
            continue

        if in_antecedent:
            if remaining_length > 1:
                depth += 1
                _push_frame(frames, depth, end, tail_end, write_index, cover, chosen, free, closure)
                list_end = end = write_index
                for j in range(frames[depth, FIRST], list_end):
                    groups[write_index], counts[write_index], heads[write_index] = (
                        groups[j],
                        counts[j],
                        heads[j],
                    )
                    write_index += counts[j] >= min_rule_count
            chosen = free = 0
            ways[depth + 1] = 0
            ways[depth + 1, 0] = 1
        if chosen + 1 < remaining_length:
            depth += 1
            _push_frame(
                frames, depth, end, write_index, write_index, cover, chosen, free, _CONSEQUENT
            )
        else:  # Only one more item fits, so no list is needed below here.
            for absent in range(2):
                weight = ways[depth + 1, chosen] * weights[absent, remaining_length]
                for j in range(uintp(end), uintp(write_index)):
                    histograms[absent, uintp(counts[j])] += weight * sizes[uintp(groups[j])]
