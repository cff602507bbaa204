"""Recount rules in other baskets, and combine the rules of two searches."""

from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.checks import require_baskets
from movierec.core.errors import InputError
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.rules import Rules
from movierec.mining.recount import (
    build_prefix_tree,
    build_rule_tree,
    concatenate_lists,
    concatenate_sets,
    count_lists,
    encode_itemsets,
    extend_sets,
    extract_sets,
    find_distinct_rows,
)
from movierec.mining.saved_baskets import SavedBaskets
from movierec.mining.statistics.rule_tests import count_rules_among


def extend_vocabulary(baskets: BasketSource, tree: ItemTree) -> BasketSource:
    """Return `baskets` with an index for each item of `tree`, including those that they lack."""
    vocabulary = baskets.vocabulary.append_missing(tree.baskets.vocabulary, tree.item_order)
    return baskets if vocabulary is baskets.vocabulary else baskets.with_vocabulary(vocabulary)


def list_rule_items(rules: Rules, baskets: BasketSource) -> tuple[Array, Array]:
    """Return the `paired_nodes` as offsets and item indices of `baskets`."""
    indices = baskets.vocabulary.get_indices(rules.tree.labels).astype(np.int32)
    return rules.tree.list_items(rules.paired_nodes, indices)


def recount_rules[R: Rules](rules: R, baskets: BasketSource, hypotheses: dict[int, int]) -> R:
    """Return `rules` with the counts of `baskets`, and with `hypotheses`."""
    rules.require_unordered("measured_on")
    baskets, labels = require_baskets(baskets, "measured_on"), rules.tree.labels
    if (
        len(rules)
        and len(baskets.vocabulary)
        and (baskets.vocabulary.get_indices(labels) < 0).all()
    ):
        raise InputError(
            f"These baskets do not know {labels[:1].tolist()[0]!r} or any other item of the rules. "
            f"Their items are such as {baskets.vocabulary.labels[:1].tolist()[0]!r}."
        )
    baskets = extend_vocabulary(baskets, rules.tree)
    offsets, items = list_rule_items(rules, baskets)
    tree, nodes = build_prefix_tree(baskets, offsets, items)
    return replace(
        rules,
        tree=tree,
        antecedents=nodes[::2].copy(),
        consequents=nodes[1::2].copy(),
        counts=count_lists(baskets, offsets[::2], items),
        extras={name: values for name, values in rules.extras.items() if name in rules.assigned},
        recorded={},
        hypothesis_counts=hypotheses,
    )


def _get_search_space(rules: Rules) -> tuple[BasketSource, int, int]:
    """Return a cohort's population, and the number of items and the length that were searched.

    Which items are frequent in a cohort is itself a result, so every item that is frequent in the
    population counts as tested.
    """
    if (population := rules.baskets.population) is rules.baskets:
        raise InputError(
            "These rules are not of a cohort. Mine baskets.containing(movie) to get a cohort's."
        )
    item_count = int(np.count_nonzero(population.counts >= rules.min_count))
    return population, item_count, min(rules.max_len or item_count, rules.tree.max_length + 1)


def measure_in_population[R: Rules](rules: R) -> R:
    """Return a cohort's rules with the counts of its population."""
    population, item_count, max_length = _get_search_space(rules)
    lengths = range(2, max_length + 1)
    hypotheses = {n: count_rules_among(item_count, n, rules.max_consequents) for n in lengths}
    return recount_rules(rules, population, hypotheses)


def move_targets_to_antecedents[R: Rules](rules: R) -> R:
    """Return a cohort's rules with its targets on the left, and the counts of its population."""
    population, item_count, max_length = _get_search_space(rules)
    targets = population.vocabulary.get_indices(rules.baskets.targets)
    sides = concatenate_sets(
        [extract_sets(rules.tree, n) for n in (rules.antecedents, rules.consequents)]
    )
    sides = sides.reshape(2, len(rules), sides.shape[1])
    sides[np.isin(sides, targets)] = -1
    is_reversed = (sides[1] < 0).all(axis=1)
    sides[:, is_reversed] = sides[::-1, is_reversed]
    sides.sort(axis=2)
    rows = np.sort(find_distinct_rows(np.hstack(list(sides)))[0])
    rows = rows[sides[1, rows, -1] >= 0]  # a rule among the targets has no consequent left
    tree, antecedents, consequents = build_rule_tree(
        population, extend_sets(sides[0, rows], targets), sides[1, rows]
    )
    other_count = max(0, item_count - len(targets))
    return replace(
        rules,
        tree=tree,
        antecedents=antecedents,
        consequents=consequents,
        counts=rules.counts[rows],  # the cohort is the baskets that contain the targets
        max_len=rules.max_len and rules.max_len + len(targets),
        max_consequents=None,
        extras={},  # a reversed rule is a different rule
        assigned=frozenset(),
        hypothesis_counts={
            n + len(targets): count_rules_among(other_count, n, rules.max_consequents)
            + (comb(other_count, n) if n < max_length else 0)  # with only the targets on the left
            for n in range(1, max_length + 1)
        },
    )


def match_rules(rules: Rules, other: Any) -> Array:
    """Return a mask of the `rules` that `other` has too."""
    for value in rules, other:
        if not isinstance(value, Rules):
            raise InputError(f"Rules combine with Rules, got a {type(value).__name__}.")
    left, right = encode_itemsets(rules.tree, rules.paired_nodes, other.tree, other.paired_nodes)
    size = np.int64(max(left.max(initial=0), right.max(initial=0))) + 1
    return pd.Index(left[::2] * size + left[1::2]).isin(right[::2] * size + right[1::2])


def merge_rules(rules: Rules, other: Any) -> Rules:
    """Return `rules`, followed by the rules of `other` that are new."""
    is_new = ~match_rules(other, rules)
    baskets, new, tree = _merge_baskets(rules, other), other.take(is_new), rules.tree
    if is_same_search := tree is other.tree:
        nodes = np.append(rules.paired_nodes, new.paired_nodes)
    else:
        lists = concatenate_lists(list_rule_items(rules, baskets), list_rule_items(new, baskets))
        counts = np.concatenate([part.tree.counts[part.paired_nodes] for part in (rules, new)])
        tree, nodes = build_prefix_tree(baskets, *lists, counts)
    hypotheses = dict(rules.hypotheses)
    for length, count in other.hypotheses.items():
        previous = hypotheses.get(length, 0)
        hypotheses[length] = max(previous, count) if is_same_search else previous + count
    return Rules(
        tree,
        nodes[::2].copy(),
        nodes[1::2].copy(),
        np.append(rules.counts, new.counts),
        min_count=min(rules.min_count, other.min_count),
        max_len=rules.max_len and other.max_len and max(rules.max_len, other.max_len),
        min_confidence=min(rules.min_confidence, other.min_confidence),
        max_consequents=rules.max_consequents
        and other.max_consequents
        and max(rules.max_consequents, other.max_consequents),
        extras={name: _concatenate_column(name, rules, new) for name in rules.extras | new.extras},
        hypothesis_counts=hypotheses,
        assigned=rules.assigned | other.assigned,
        order=rules.order,
        recorded={
            name: np.append(values, new.recorded[name])
            for name, values in rules.recorded.items()
            if name in new.recorded
        },
    )


def _merge_baskets(rules: Rules, other: Rules) -> BasketSource:
    """Return baskets with the items of both, or raise if they were counted in different ones."""
    if rules.order != other.order:
        raise InputError("These rules count in different ways, so one table cannot hold both.")
    if isinstance(rules.baskets, SavedBaskets) and not isinstance(other.baskets, SavedBaskets):
        rules, other = other, rules
    if rules.baskets is other.baskets:
        return rules.baskets
    tree = other.tree
    if isinstance(rules.baskets, SavedBaskets):
        baskets: BasketSource = rules.baskets.merge(other.baskets, tree.item_order)
    else:
        baskets = extend_vocabulary(rules.baskets, tree)
    counts = baskets.counts[baskets.vocabulary.get_indices(tree.labels)]
    is_same = len(baskets) == len(other.baskets)
    is_same = is_same and (counts == other.baskets.counts[tree.item_order]).all()
    if is_same and not other.order and not isinstance(baskets, SavedBaskets):
        offsets, items = list_rule_items(other, baskets)
        is_same = (count_lists(baskets, offsets[::2], items) == other.counts).all()
    if not is_same:
        raise InputError(
            "These rules were counted in different baskets, so their measures cannot share a "
            "table. Measure both on the same: a.measured_on(baskets) | b.measured_on(baskets)."
        )
    return baskets


def _concatenate_column(name: str, *parts: Rules) -> Array:
    """Concatenate the column `name` of `parts`, with missing values where a part lacks it."""
    is_text = {part.extras[name].dtype == object for part in parts if name in part.extras}
    if len(is_text) > 1:
        raise InputError(f"Column {name} has text in one set of rules and numbers in the other.")
    missing = None if is_text.pop() else np.nan
    return np.concatenate([part.extras.get(name, np.full(len(part), missing)) for part in parts])
