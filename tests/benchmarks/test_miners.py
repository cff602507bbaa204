"""Every implementation must solve the same problem, also where libraries' conventions differ."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from benchmarks.machine import is_installed
from benchmarks.miners import ALL_MINERS, Mining
from benchmarks.suites.rules import FROM_BASKETS, FROM_ITEMSETS, RuleJob

# 0.07 * 100 is a little over 7 in floating point, and several itemsets have a count of just 7.
SUPPORT, MIN_COUNT = 0.07, 7
ONEHOT = np.random.default_rng(0).random((100, 8)) < [1, 1, 0.7, 0.5, 0.4, 0.3, 0.2, 0.03]
COUNTS = Counter(
    itemset
    for row in ONEHOT
    for length in range(1, 9)
    for itemset in combinations(np.flatnonzero(row), length)
)
FREQUENT = {itemset: count for itemset, count in COUNTS.items() if count >= MIN_COUNT}


@pytest.fixture
def path(tmp_path):
    sparse.save_npz(tmp_path / "baskets.npz", sparse.csr_matrix(ONEHOT))
    return tmp_path / "baskets.npz"


def run_job(implementation, job):
    if not is_installed(implementation.library):
        pytest.skip(f"{implementation.library} is not installed")
    call = implementation.prepare(job)
    return call.compute_checksum(call.run())


def format_name(implementation):
    return f"{implementation.library} {implementation.algorithm}"


@pytest.mark.parametrize("implementation", ALL_MINERS, ids=format_name)
@pytest.mark.parametrize(
    ("input_type", "max_len"),
    [("preferred", None), ("preferred", 2), ("lists", None), ("frame", None)],
)
def test_itemsets_equal_brute_force(implementation, input_type, max_len, path):
    counts = [count for itemset, count in FREQUENT.items() if len(itemset) <= (max_len or 8)]
    assert MIN_COUNT in FREQUENT.values()
    assert run_job(implementation, Mining(path, SUPPORT, max_len, input_type)) == (
        len(counts),
        sum(counts),
    )


@pytest.mark.parametrize("implementation", FROM_BASKETS + FROM_ITEMSETS, ids=format_name)
def test_rules_equal_brute_force(implementation, path):
    # pyfim makes no rule between two items that are in every basket, so one of them goes.
    sparse.save_npz(path, sparse.csr_matrix(ONEHOT[:, 1:]))
    max_consequents = 1 if implementation in FROM_BASKETS else 8
    counts = [
        count
        for itemset, count in FREQUENT.items()
        if 0 not in itemset
        for length in range(max(len(itemset) - max_consequents, 1), len(itemset))
        for antecedent in combinations(itemset, length)
        if 2 * count >= FREQUENT[antecedent]
    ]
    assert run_job(implementation, RuleJob(Mining(path, SUPPORT), 0.5)) == (
        len(counts),
        sum(counts),
    )
