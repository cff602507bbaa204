import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from movierec.mining.condensed import limits, search
from tests import oracle

KINDS = ["closed", "maximal", "generators"]
kinds = st.sampled_from(KINDS)
STRATEGIES = {
    "apriori": {"BASE_BUDGET": 10**6},
    "shared table": {"ITEM_COST": 10**9},
    "root tables": {"ITEM_COST": -1, "SPARE_WORDS": 0},
    "reduced tables": {"MIN_REDUCED_STEPS": {"closed": 0, "maximal": 0}},
}


@pytest.fixture(params=STRATEGIES, scope="class")
def each_strategy(request):
    """Force one strategy, with kernel calls so short that every resumption is exercised."""
    settings = {"BASE_BUDGET": 1, "BUDGET_PER_ITEM": 0, "CALL_WORK": 300, "CALL_RECORDS": 4}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (settings | STRATEGIES[request.param]).items():
            patch.setattr(search, name, value)
        yield


@pytest.fixture(scope="module")
def likes(sample):
    return mr.Baskets.from_ratings(sample)


def mine_with_pyfim(baskets, min_count, kind):
    fim = pytest.importorskip("fim")
    # pyfim leaves out the itemset that is in every basket, so it gets an empty basket too.
    rows = baskets.to_lists() + [[]] * (kind != "generators")
    actual = fim.eclat(rows, kind[0], supp=-min_count)
    return {frozenset(items): count for items, count in actual}


class TestEachStrategy:
    @given(oracle.transactions, st.integers(1, 5), kinds, st.sampled_from([None, 1, 2, 4]))
    def test_kinds_match_the_oracle(self, each_strategy, rows, min_count, kind, max_len):
        baskets = mr.Baskets.from_transactions(rows)
        actual = mr.apriori(baskets, max_len=max_len, min_count=min_count, kind=kind)
        expected = oracle.mine_condensed(rows, min_count, kind)
        assert oracle.collect_itemsets(actual) == {
            itemset: count for itemset, count in expected.items() if len(itemset) <= (max_len or 9)
        }
        assert (np.diff(actual.lengths) >= 0).all()

    @pytest.mark.parametrize("kind", ["closed", "maximal"])
    @pytest.mark.parametrize(("basket_count", "item_count"), [(65, 12), (5000, 11), (1500, 150)])
    def test_wide_bitsets_match_filtered_itemsets(
        self, each_strategy, basket_count, item_count, kind
    ):
        random = np.random.default_rng(basket_count)
        density = (
            np.linspace(0.4, 0.95, item_count) if item_count < 64 else np.full(item_count, 0.06)
        )
        mask = random.random((basket_count, item_count)) < density
        mask[:, :2] |= random.random((basket_count, 2)) < 0.8
        mask[:, 2] |= mask[:, 3] & mask[:, 8]
        mask[:, 4] = mask[:, 5]
        baskets, min_count = (
            mr.Baskets.from_matrix(mask),
            basket_count // (10 if item_count < 64 else 100),
        )
        filtered = getattr(mr.apriori(baskets, min_count=min_count), kind)()
        actual = mr.apriori(baskets, min_count=min_count, kind=kind)
        assert oracle.collect_itemsets(actual) == oracle.collect_itemsets(filtered)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "support"), [("chess", 0.7), ("retail", 0.001)])
def test_public_data_matches_pyfim(shared_data, name, support, kind):
    baskets = mr.read_baskets(shared_data / "baskets" / f"{name}.dat")
    actual = mr.apriori(baskets, support, kind=kind)
    assert oracle.collect_itemsets(actual) == mine_with_pyfim(baskets, actual.min_count, kind)


@pytest.mark.parametrize("movie", ["The Color Purple", "1408", "Drop Zone"])
def test_exploding_cohort_suggests_closed_itemsets_that_match_pyfim(likes, movie):
    cohort = likes.containing(movie)
    with pytest.raises(mr.TooManyPatterns, match='kind="closed"'):
        mr.apriori(cohort, 0.3, max_patterns=100_000)
    for kind in ("closed", "maximal"):
        actual = mr.apriori(cohort, 0.3, kind=kind)
        assert oracle.collect_itemsets(actual) == mine_with_pyfim(cohort, actual.min_count, kind)


def test_closed_itemsets_are_not_advised_where_nearly_all_are_closed(likes):
    with pytest.raises(mr.TooManyPatterns, match='kind="maximal"') as error:
        mr.apriori(likes, 0.08, max_patterns=1000)
    assert "closed" not in str(error.value)


@given(oracle.transactions, kinds, oracle.fractions, st.sampled_from([None, 1, 2]))
def test_rules_keep_exact_measures(rows, kind, confidence, max_consequents):
    counts, chosen = oracle.mine_itemsets(rows, 2), oracle.mine_condensed(rows, 2, kind)
    every = oracle.mine_rules(counts, confidence, max_consequents)
    expected = {(a, c): count for (a, c), count in every.items() if a | c in chosen}
    actual = mr.apriori(mr.Baskets.from_transactions(rows), min_count=2, kind=kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("movierec.mining.condensed.itemsets.BLOCK_CELLS", 200)
        rules = actual.rules(confidence, max_consequents)
    assert oracle.collect_rules(rules) == expected
    assert actual.count_rules(confidence, max_consequents) == len(expected)
    lifts = {(a, c): n * len(rows) / (counts[a] * counts[c]) for (a, c), n in expected.items()}
    assert oracle.collect_rules(rules, "lift") == pytest.approx(lifts)


@given(oracle.transactions, kinds, st.sampled_from(["closed", "maximal"]))
def test_one_kind_can_be_filtered_to_another(rows, kind, other):
    actual = mr.apriori(mr.Baskets.from_transactions(rows), min_count=2, kind=kind)
    both = (
        oracle.mine_condensed(rows, 2, kind).items() & oracle.mine_condensed(rows, 2, other).items()
    )
    assert oracle.collect_itemsets(getattr(actual, other)()) == dict(both)


def test_itemsets_of_hundreds_of_items():
    baskets = mr.Baskets.from_transactions([range(700), range(400), range(100, 500), [-1]])
    closed = mr.apriori(baskets, min_count=2, kind="closed")
    assert oracle.collect_itemsets(closed) == {
        frozenset(range(100, 400)): 3,
        frozenset(range(400)): 2,
        frozenset(range(100, 500)): 2,
    }
    assert closed.describe().startswith("3 closed itemsets of up to 400 items")
    assert closed.filter(containing=0, min_len=301).lengths.tolist() == [400]
    assert closed.table()["count"].tolist() == [3, 2, 2]
    rules = closed.rules(1, max_consequents=1)
    assert len(rules) == 1100
    assert set(rules.measure("lift").round(3)) == {1.333, 2}
    with pytest.raises(mr.TooManyPatterns, match="rule_basis"):
        closed.rules()


def test_significance_counts_the_rules_that_were_never_built(likes):
    direct = mr.apriori(likes, 0.15, kind="maximal").rules(0.5)
    filtered = mr.apriori(likes, 0.15).maximal().rules(0.5)
    for length in np.unique(direct.lengths).tolist():
        assert direct.hypotheses[length] >= filtered.hypotheses[length]
    tested = [rules.significant(1, "fisher") for rules in (direct, filtered)]
    assert oracle.collect_rules(tested[0], "p_value") == oracle.collect_rules(tested[1], "p_value")


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_counts_the_condensed_result(likes, kind):
    cohort = likes.containing("Drop Zone")
    size = len(mr.apriori(cohort, 0.3, kind=kind))
    assert len(mr.apriori(cohort, 0.3, kind=kind, max_patterns=size)) == size
    with pytest.raises(mr.TooManyPatterns, match=f"More than {size - 1:,} {kind[:7]}"):
        mr.apriori(cohort, 0.3, kind=kind, max_patterns=size - 1)


def test_oversized_result_raises_at_the_limit():
    all_but_one = mr.Baskets.from_matrix(~np.eye(60, dtype=bool))
    for kind in KINDS:
        with pytest.raises(mr.TooManyPatterns, match="More than 1,000 "):
            mr.apriori(all_but_one, 0.5, kind=kind, max_patterns=1000)
    assert len(mr.apriori(all_but_one, 0.5, 2, kind="closed")) == 60 + math.comb(60, 2)


def test_too_many_stored_items_raise(monkeypatch):
    monkeypatch.setattr(limits, "DEFAULT_MAX_PATTERNS", 10)
    with pytest.raises(mr.TooManyPatterns, match="hold over 50 items"):
        mr.apriori(mr.Baskets.from_transactions([range(60)]), kind="closed", max_patterns=10)


def test_results_do_not_depend_on_threads(likes, monkeypatch):
    frames = []
    for threads in (1, 3):
        monkeypatch.setattr(
            "movierec.core.parallel.get_thread_count", lambda threads=threads: threads
        )
        frames.append(mr.apriori(likes.containing(16), 0.15, kind="closed").to_frame())
    assert frames[0].equals(frames[1])


def test_ctrl_c_stops_every_thread(monkeypatch):
    calls = []

    def raise_interrupt(self, rows, items):
        calls.append(rows)
        if len(calls) == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr(limits.SizeLimit, "add", raise_interrupt)
    monkeypatch.setattr(search, "CALL_RECORDS", 2**12)
    with pytest.raises(KeyboardInterrupt):
        mr.apriori(mr.Baskets.from_matrix(~np.eye(60, dtype=bool)), 0.5, kind="closed")


@pytest.mark.parametrize("kind", ["Closed", "generator", None, ["closed"]])
def test_unknown_kind_raises_input_error(likes, kind):
    with pytest.raises(mr.InputError, match="kind must be one of all, closed, maximal, generators"):
        mr.apriori(likes, kind=kind)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize("max_len", [None, 4])
def test_estimate_is_near_the_true_count_and_never_rejects_it(kind, max_len):
    mask = np.random.default_rng(0).random((64, 30)) < np.linspace(0.6, 0.3, 30)
    count = len(mr.apriori(mr.Baskets.from_matrix(mask), None, max_len, min_count=3, kind=kind))
    bitsets = np.packbits(mask.T.copy(), axis=1).view(np.int64)
    settings = search.dfs.Settings(3, max_len or 99, kind == "maximal", 0)
    generator = np.random.default_rng(0)
    estimates = [limits.estimate_count(bitsets, settings, generator) for _ in range(20)]
    assert np.mean(estimates) == pytest.approx(count, rel=0.1)
    assert not any(limits.exceeds_limit(bitsets, settings, count, seed) for seed in range(10))
    assert limits.exceeds_limit(bitsets, settings, count // 5, 0)


@pytest.mark.parametrize(("kind", "min_count"), [("closed", 2), ("maximal", 5)])
def test_oversized_search_is_rejected_before_the_limit(shared_data, kind, min_count, monkeypatch):
    row_counts = []
    monkeypatch.setattr(limits.SizeLimit, "add", lambda _, rows, items: row_counts.append(rows))
    with pytest.raises(mr.TooManyPatterns, match=f"More than 20,000,000 {kind}"):
        mr.apriori(mr.Baskets.from_ratings(shared_data / "ml-100k"), min_count=min_count, kind=kind)
    assert sum(row_counts) < 5_000_000


def test_generators_fit_a_limit_that_equals_their_number(each_counter):
    rng = np.random.default_rng(0)
    rows = [np.flatnonzero(row).tolist() for row in rng.random((14, 12)) < 0.7]
    baskets, expected = (
        mr.Baskets.from_transactions(rows),
        oracle.mine_condensed(rows, 1, "generators"),
    )
    actual = mr.apriori(baskets, min_count=1, kind="generators", max_patterns=len(expected))
    assert oracle.collect_itemsets(actual) == expected
    with pytest.raises(mr.TooManyPatterns):
        mr.apriori(baskets, min_count=1, kind="generators", max_patterns=len(expected) - 1)
