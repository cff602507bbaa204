"""Expected results by brute force, straight from the definitions."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

from hypothesis import strategies as st

transactions = st.lists(st.lists(st.integers(0, 7), max_size=8), max_size=25)
fractions = st.builds(lambda a, b: Fraction(min(a, b), b), st.integers(1, 12), st.integers(1, 12))


def list_subsets(items, longest=None):
    sizes = range(1, min(len(items), longest or len(items)) + 1)
    return (frozenset(chosen) for size in sizes for chosen in combinations(items, size))


def mine_itemsets(rows, min_count, max_len=None):
    counts = Counter(subset for row in rows for subset in list_subsets(set(row), max_len))
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def mine_condensed(rows, min_count, kind):
    counts = mine_itemsets(rows, min_count)
    smaller = {(itemset, itemset - {item}) for itemset in counts for item in itemset}
    same = [(w, part) for w, part in smaller if counts[w] == counts.get(part, len(rows))]
    dropped = {
        "closed": {part for _, part in same},
        "maximal": {part for _, part in smaller},
        "generators": {itemset for itemset, _ in same},
    }[kind]
    return {itemset: count for itemset, count in counts.items() if itemset not in dropped}


def mine_rules(counts, confidence, max_consequents=None):
    return {
        (itemset - right, right): count
        for itemset, count in counts.items()
        for right in list_subsets(itemset, max_consequents)
        if right != itemset and Fraction(count, counts[itemset - right]) >= confidence
    }


def collect_itemsets(result):
    frame = result.to_frame()
    actual = dict(zip(map(frozenset, frame["itemsets"].tolist()), frame["count"], strict=True))
    assert len(actual) == len(frame) == len(result)
    return actual


def collect_rules(result, column="count"):
    frame = result.to_frame()
    sides = (map(frozenset, frame[side].tolist()) for side in ("antecedents", "consequents"))
    actual = dict(zip(zip(*sides, strict=True), frame[column], strict=True))
    assert len(actual) == len(frame) == len(result)
    return actual
