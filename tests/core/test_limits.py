import os
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import efficient_apriori
import numpy as np
import pytest

import movierec as mr
from movierec.core import parallel, progress, subtree_search
from movierec.core.counting import counters
from movierec.core.kernels import subtrees
from tests import oracle


def make_identical_baskets(item_count, others=()):
    return mr.Baskets.from_transactions([range(item_count)] * 3 + list(others))


@pytest.mark.parametrize("others", [[], [[-1]]])
@pytest.mark.parametrize("item_count", [45, 3000])
def test_lower_bound_rejects_before_any_join(item_count, others, monkeypatch):
    monkeypatch.setattr("movierec.core.apriori.mine_subtrees", None)
    with pytest.raises(mr.TooManyPatterns, match=r"20,000,000 itemsets.*Raise min_support"):
        mr.apriori(make_identical_baskets(item_count, others), 0.5)


def test_itemsets_may_fit_where_their_rules_do_not():
    itemsets = mr.apriori(make_identical_baskets(21), 0.5)
    assert len(itemsets) == 2**21 - 1
    with pytest.raises(mr.TooManyPatterns, match="max_consequents=1"):
        itemsets.rules()


def test_limit_is_exact_and_its_hint_is_correct(sample, each_path):
    baskets = mr.Baskets.from_ratings(sample)
    itemsets = mr.apriori(baskets, 0.08)
    assert len(mr.apriori(baskets, 0.08, max_patterns=len(itemsets))) == len(itemsets)
    shorter = itemsets.lengths.max() - 1
    with pytest.raises(mr.TooManyPatterns, match=f"max_len={shorter} fits"):
        mr.apriori(baskets, 0.08, max_patterns=len(itemsets) - 1)
    rule_count = len(itemsets.rules())
    assert itemsets.count_rules(max_patterns=rule_count) == rule_count
    with pytest.raises(mr.TooManyPatterns):
        itemsets.rules(max_patterns=rule_count - 1)


def test_an_explosion_that_the_pairs_do_not_reveal_is_rejected(each_path):
    baskets = mr.Baskets.from_matrix(~np.eye(60, dtype=bool))
    with pytest.raises(mr.TooManyPatterns, match="max_len=3 fits"):
        mr.apriori(baskets, min_count=2, max_patterns=100_000)


def test_the_bound_respects_max_len():
    assert len(mr.apriori(make_identical_baskets(45), 0.5, max_len=2)) == 45 + 990


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_a_run_between_blocks(sample, monkeypatch):
    calls = []
    search = subtrees.search_subtrees

    def search_and_interrupt(*arguments):
        calls.append(1)
        if len(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        return search(*arguments)

    monkeypatch.setattr(subtree_search, "MAX_CALL_WORK", 20_000)
    monkeypatch.setattr(subtrees, "search_subtrees", search_and_interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            mr.apriori(mr.Baskets.from_ratings(sample), 0.025)
    finally:
        signal.signal(signal.SIGINT, previous)
    stopped_after = len(calls)
    mr.apriori(mr.Baskets.from_ratings(sample), 0.025)
    assert 10 * stopped_after < len(calls)


def test_ctrl_c_while_the_caller_waits_stops_the_other_threads(sample, monkeypatch):
    workers = []

    def interrupt_waiting(function, _):
        workers.append(function)
        raise KeyboardInterrupt

    interrupting = SimpleNamespace(**vars(parallel) | {"map_in_threads": interrupt_waiting})
    monkeypatch.setattr(subtree_search, "parallel", interrupting)
    with pytest.raises(KeyboardInterrupt):
        mr.apriori(mr.Baskets.from_ratings(sample), 0.1)
    record_blocks = workers[0](0)
    assert len(record_blocks) == 0


def test_only_long_runs_show_progress(sample, monkeypatch, capsys):
    baskets = mr.Baskets.from_ratings(sample)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    monkeypatch.setattr(counters.Counter, "block_cycles", 20_000)
    monkeypatch.setattr(progress, "PROGRESS_DELAY_SECONDS", 3600)
    mr.apriori(baskets, 0.1)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "PROGRESS_DELAY_SECONDS", 0)
    mr.apriori(baskets, 0.1)
    assert "Itemsets of " in capsys.readouterr().err


def test_results_do_not_depend_on_threads(sample, monkeypatch):
    baskets = mr.Baskets.from_ratings(sample)

    def mine_frame(_=None):
        return mr.apriori(baskets, 0.04).rules(0.9).to_frame()

    with ThreadPoolExecutor(3) as callers:
        frames = list(callers.map(mine_frame, range(3)))
    monkeypatch.setattr("movierec.core.parallel.get_thread_count", lambda: 1)
    assert all(map(mine_frame().equals, frames))


def test_small_blocks_give_the_same_itemsets(sample, each_counter):
    baskets = mr.Baskets.from_ratings(sample)
    levels, _ = efficient_apriori.itemsets_from_transactions(baskets.to_lists(), 0.06, 20)
    expected = {frozenset(s): n for level in levels.values() for s, n in level.items()}
    for _ in range(3):
        assert oracle.collect_itemsets(mr.apriori(baskets, 0.06)) == expected
