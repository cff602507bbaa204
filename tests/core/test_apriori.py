import math
from fractions import Fraction

import efficient_apriori
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.frequent_patterns import fpgrowth
from scipy import sparse

import movierec as mr
from movierec.core import jit, parallel
from movierec.core.counting import counters
from movierec.core.counting.numpy_counter import NumpyCounter
from movierec.core.kernels import subtrees
from movierec.core.kernels.simd import LANE_BITS, MAX_ADDITIONS
from tests import oracle


def mine_rows(rows, *args, **kwargs):
    return mr.apriori(mr.Baskets.from_transactions(rows), *args, **kwargs)


@given(oracle.transactions, oracle.fractions, st.none() | st.integers(1, 4))
def test_equals_the_oracle(each_counter, rows, support, max_len):
    expected = oracle.mine_itemsets(rows, math.ceil(support * len(rows)), max_len)
    assert oracle.collect_itemsets(mine_rows(rows, float(support), max_len)) == expected


@pytest.mark.parametrize("basket_count", [511, 513, MAX_ADDITIONS * LANE_BITS + 1, 16_385])
def test_counts_are_exact_across_words_and_tiles(each_counter, basket_count):
    rng = np.random.default_rng(basket_count)
    activity = rng.uniform(0.3, 1.7, (basket_count, 1))
    onehot = rng.random((basket_count, 140)) < activity * np.geomspace(0.5, 0.03, 140)
    min_count = basket_count // 25
    actual = oracle.collect_itemsets(
        mr.apriori(mr.Baskets.from_matrix(onehot), None, 3, min_count=min_count)
    )
    expected = {frozenset([a]): n for a, n in enumerate(onehot.sum(axis=0)) if n >= min_count}
    for a in range(140):
        cohort = onehot[onehot[:, a]].astype(np.float32)
        gram = cohort.T @ cohort
        for b, c in np.argwhere(gram >= min_count).tolist():
            expected[frozenset([a, b, c])] = gram[b, c]
    assert actual == expected


@pytest.mark.parametrize(("basket_count", "item_count"), [(3000, 1300), (40_000, 130), (70, 600)])
@pytest.mark.parametrize("summed", [False, True])
def test_pair_counts_equal_a_matrix_product(each_counter, basket_count, item_count, summed):
    onehot = np.random.default_rng(0).random((basket_count, item_count)) < np.geomspace(
        0.9, 0.001, item_count
    )
    baskets = mr.Baskets.from_matrix(onehot)
    item_order = baskets.rank_items()
    counter = baskets.create_counter(item_order)
    if summed:
        counter._first_summed_root = 0
    sizes, partners, counts = counter.count_pairs(0, len(item_order), 2)
    ordered = onehot[:, item_order].astype(np.float32)
    gram = np.tril(ordered.T @ ordered, -1)
    roots, expected = np.nonzero(gram >= 2)
    assert np.array_equal(np.repeat(np.arange(len(item_order)), sizes), roots)
    assert np.array_equal(partners, expected)
    assert np.array_equal(counts, gram[roots, expected])


def count_all_subsets(onehot):
    """Count every set of items, at the index whose bits are its items."""
    item_count = onehot.shape[1]
    counts = np.bincount(onehot @ (1 << np.arange(item_count)), minlength=2**item_count)
    for bit in range(item_count):  # each set takes the baskets of its supersets
        halves = counts.reshape(-1, 2, 2**bit)
        halves[:, 0] += halves[:, 1]
    return counts


@pytest.mark.parametrize("basket_count", [5_000, 70_001])
def test_deep_searches_count_exactly(each_counter, basket_count, monkeypatch):
    monkeypatch.setattr(counters.Counter, "block_cycles", 500_000)
    rng = np.random.default_rng(0)
    is_heavy_user = rng.random((basket_count, 1)) < 0.1
    onehot = rng.random((basket_count, 18)) < np.where(
        is_heavy_user, 0.85, np.geomspace(0.6, 0.02, 18)
    )
    onehot[:700] = True  # words with every bit set
    expected = count_all_subsets(onehot)
    min_count = 700 + basket_count // 30
    actual = mr.apriori(mr.Baskets.from_matrix(onehot), min_count=min_count)
    offsets, bits = actual.tree.list_items(actual.nodes, (1 << actual.tree.labels).astype(np.int32))
    assert len(actual) == np.count_nonzero(expected[1:] >= min_count) > 10_000
    assert np.array_equal(actual.measure("count"), expected[np.add.reduceat(bits, offsets[:-1])])


@pytest.mark.parametrize("basket_count", [1024, 9000])
def test_kernels_equal_numpy_on_roots_with_many_partners(each_counter, basket_count, monkeypatch):
    rng = np.random.default_rng(basket_count)
    activity = rng.choice([0.2, 1], (basket_count, 1))
    onehot = rng.random((basket_count, 150)) < activity * np.geomspace(0.62, 0.45, 150)
    onehot[:, 7] = onehot[:, 90]  # their counts are implied
    baskets = mr.Baskets.from_matrix(onehot)
    actual = mr.apriori(baskets, 0.093).tree
    monkeypatch.setattr(jit, "forced_choice", False)
    expected = mr.apriori(baskets, 0.093).tree
    assert actual.level_offsets == expected.level_offsets
    assert actual.max_length > 3
    assert np.diff(actual.child_offsets[1:152]).max() > 128
    for name in "parents", "items", "counts":
        assert np.array_equal(getattr(actual, name), getattr(expected, name))


def test_tiles_with_every_bit_set_do_not_overflow(each_counter):
    onehot = np.ones((40_000, 7), bool)
    onehot[np.arange(7), np.arange(7)] = False
    actual = mr.apriori(mr.Baskets.from_matrix(onehot), 0.5)
    assert len(actual) == 2**7 - 1
    assert np.array_equal(actual.measure("count"), 40_000 - actual.lengths)


def test_equals_efficient_apriori_and_mlxtend(sample):
    baskets = mr.Baskets.from_ratings(sample)
    actual = mr.apriori(baskets, 0.08)
    levels, _ = efficient_apriori.itemsets_from_transactions(baskets.to_lists(), 0.08, 20)
    expected = {frozenset(s): n for level in levels.values() for s, n in level.items()}
    assert oracle.collect_itemsets(actual) == expected
    frame = fpgrowth(baskets.to_onehot(), 0.08, use_colnames=True)
    assert list(actual.to_mlxtend()) == list(frame)
    supports = [f.set_index("itemsets")["support"].to_dict() for f in (actual.to_mlxtend(), frame)]
    assert supports[0] == pytest.approx(supports[1])


@pytest.mark.parametrize(
    ("name", "support", "expected"), [("chess.dat", 0.6, 254_944), ("retail.dat", 0.0005, 19_242)]
)
def test_published_itemset_counts(shared_data, name, support, expected):
    assert len(mr.apriori(mr.read_baskets(shared_data / "baskets" / name), support)) == expected


def test_published_itemset_count_of_ml_1m(shared_data, each_path):
    assert len(mr.apriori(mr.Baskets.from_ratings(mr.load(shared_data / "ml-1m")))) == 236_543


def test_a_threshold_is_inclusive():
    assert len(mine_rows([["A", "B"]] * 7 + [["C"]] * 18, 0.28)) == 4


@pytest.mark.parametrize(
    ("support", "count", "total"),
    [(5 / 6, 5, 6), (0.1 + 0.2, 3, 10), (np.float32(0.3), 3, 10), (Fraction(1, 3), 1, 3),
     (1.0000000000000002, 4, 4)],
)  # fmt: skip
def test_a_threshold_tolerates_rounding_error(support, count, total):
    rows = [["in"]] * count + [[]] * (total - count)
    rows[: count - 1] = [["in", "out"]] * (count - 1)
    assert oracle.collect_itemsets(mine_rows(rows, support)) == {frozenset(["in"]): count}


def test_an_item_in_every_basket_is_frequent():
    assert oracle.collect_itemsets(mine_rows([[1, 2], [1]], 1)) == {frozenset([1]): 2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_support": 0}, "above 0 and at most 1"),
        ({"min_support": -1}, "above 0 and at most 1"),
        ({"min_support": 30}, r"write 0\.3.*min_count=30"),
        ({"min_support": "5%"}, "must be a number"),
        ({"min_support": float("nan")}, "must be a number"),
        ({"min_count": 0.5}, "integer"),
        ({"min_count": 2, "min_support": 0.1}, "not both"),
        ({"max_len": 0}, "integer"),
    ],
)
def test_invalid_thresholds_raise_input_error(arguments, message):
    with pytest.raises(mr.InputError, match=message):
        mine_rows([[1]], **arguments)


@pytest.mark.parametrize("rows", [[], [[]], [[1], [2], [3]], [["a"], ["b"], ["c"]]])
def test_an_empty_result_passes_every_later_step(rows, tmp_path):
    itemsets = mine_rows(rows, 0.9)
    rules = itemsets.rules().filter(min_lift=2).sort("count")
    assert list(itemsets.to_frame()) == ["itemsets", "count", "support"]
    assert list(rules.to_frame()) == list(mine_rows([[1, 2]]).rules().to_frame())
    for result in (itemsets, rules):
        assert len(result) == len(result.to_mlxtend()) == len(result.table()) == 0
        assert repr(result).startswith("0 ")
        result.to_csv(tmp_path / "empty.csv")
        result.to_parquet(tmp_path / "empty.parquet")


def test_many_items_in_sparse_baskets():
    rng = np.random.default_rng(0)
    columns = rng.integers(0, 70_000, (200_000, 3))
    columns[:50] = [5, 66_000, 69_999]
    offsets = np.arange(0, columns.size + 1, 3)
    matrix = sparse.csr_array((np.ones(columns.size, bool), columns.ravel(), offsets))
    actual = mr.apriori(mr.Baskets.from_matrix(matrix), min_count=4).filter(min_len=2)
    assert oracle.collect_itemsets(actual) == {
        itemset: 50 for itemset in oracle.list_subsets([5, 66_000, 69_999]) if len(itemset) > 1
    }


def test_selection_and_display():
    itemsets = mine_rows([["<b>x</b>", "tea"], ["tea"], ["tea", "jam"]], 0.1)
    assert itemsets.table(1).to_numpy().tolist() == [["tea", 3, 1.0]]
    assert len(itemsets.filter(containing="tea", min_len=2)) == 2
    assert "&lt;b&gt;x" in itemsets._repr_html_()
    assert "<b>" not in itemsets._repr_html_()


@pytest.mark.parametrize(
    "rows",
    [
        np.random.default_rng(0).integers(9, size=(40, 6)).tolist(),
        [[0, 1], [1, 2], [2, 3], [3, 0]] * 2,  # the pairs join to no candidate
    ],
)
def test_a_counter_needs_only_count(each_path, rows):
    class SetCounter(counters.Counter):
        def __init__(self, baskets, item_order):
            columns = baskets.to_matrix().toarray()[:, item_order].T
            self.covers = [set(np.flatnonzero(column)) for column in columns]

        def count(self, candidates):
            prefixes, offsets, items = candidates
            assert len(items)
            rows = np.column_stack([prefixes.repeat(np.diff(offsets), axis=0), items])
            covers = (set.intersection(*(self.covers[item] for item in row)) for row in rows)
            return np.array([len(cover) for cover in covers], np.int32)

    class CustomBaskets(mr.Baskets):
        def create_counter(self, item_order):
            created.append(SetCounter(self, item_order))
            return created[-1]

    created = []
    itemsets = mr.apriori(CustomBaskets.from_transactions(rows), min_count=2)
    assert oracle.collect_itemsets(itemsets) == oracle.mine_itemsets(rows, 2)
    assert len(created) == 1


def test_custom_baskets_may_always_return_a_numpy_counter(each_path):
    class NumpyBaskets(mr.Baskets):
        def create_counter(self, item_order):
            return NumpyCounter(self.packed, item_order)

    rows = np.random.default_rng(0).integers(12, size=(40, 8)).tolist()
    itemsets = mr.apriori(NumpyBaskets.from_transactions(rows), min_count=2)
    assert oracle.collect_itemsets(itemsets) == oracle.mine_itemsets(rows, 2)


def test_threads_share_the_cursors_of_many_roots(monkeypatch):
    rows = np.arange(30_000).reshape(-1, 3).tolist() + [[-1, item] for item in range(-41, -1)]
    rows += [[item] for item in range(-41, -1)] * 50  # so -1 is a root with 40 partners
    insert_records, cursor_arrays = subtrees.insert_records, []

    def record_cursors(records, cursors, tree):
        cursor_arrays.append(cursors)
        insert_records(records, cursors, tree)

    monkeypatch.setattr(subtrees, "insert_records", record_cursors)
    monkeypatch.setattr(parallel, "get_thread_count", lambda: 4)
    assert oracle.collect_itemsets(mine_rows(rows, min_count=1)) == oracle.mine_itemsets(rows, 1)
    assert not any(cursors.flags.owndata for cursors in cursor_arrays)


@pytest.mark.parametrize("switch_level", [3, 4, 5])
def test_switching_to_kernels_between_levels_changes_nothing(sample, switch_level, monkeypatch):
    baskets = mr.Baskets.from_ratings(sample)
    expected = mr.apriori(baskets, 0.06).tree
    choices = iter([False] * 2 * (switch_level - 1))  # each decision asks about two kernels
    monkeypatch.setattr(counters, "should_compile", lambda *_: next(choices, True))
    actual = mr.apriori(baskets, 0.06).tree
    assert actual.max_length > switch_level
    for name in "parents", "items", "counts", "child_offsets":
        assert np.array_equal(getattr(actual, name), getattr(expected, name))


def test_both_paths_give_the_same_rules_in_the_same_order(sample, monkeypatch):
    baskets = mr.Baskets.from_ratings(sample)
    expected = mr.apriori(baskets, 0.1).rules().to_frame()
    monkeypatch.setattr(jit, "forced_choice", False)
    pd.testing.assert_frame_equal(mr.apriori(baskets, 0.1).rules().to_frame(), expected)
