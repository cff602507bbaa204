from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr

from_rows = mr.Baskets.from_transactions


def get_kept_counts(trace):
    rows = trace.to_frame().query("outcome == 'kept'")
    return dict(zip(map(frozenset, rows["itemset"]), rows["count"], strict=True))


def get_mined_counts(itemsets):
    return dict(zip(itemsets.to_mlxtend()["itemsets"], itemsets.measure("count"), strict=True))


def test_the_join_and_prune_of_agrawal_and_srikant():
    """Their example: 123, 124, 134, 135 and 234 join into 1234 and 1345, and 1345 is pruned."""
    trace = mr.trace(from_rows([[1, 2, 3, 4], [1, 3, 5]]), min_count=1)
    frame = trace.to_frame()
    triples = frame.query("level == 3 and outcome == 'kept'")["itemset"].tolist()
    assert triples == [(1, 2, 3), (1, 2, 4), (1, 3, 4), (1, 3, 5), (2, 3, 4)]
    fours = frame.query("level == 4")
    assert fours["itemset"].tolist() == [(1, 2, 3, 4), (1, 3, 4, 5)]
    assert fours["pruned_by"].tolist() == [None, (1, 4, 5)]
    assert fours["joined_from"].tolist()[1] == ((1, 3, 4), (1, 3, 5))
    assert trace.totals().iloc[-1].tolist() == [4, 2, 1, 1, 1]
    assert trace.level(4)["pruned by"].tolist() == ["", "1 + 4 + 5"]
    assert trace.level(5).empty


@given(
    st.lists(st.sets(st.sampled_from([2, 10, 1, 7, 30, 4])), max_size=12),
    st.integers(1, 4),
    st.sampled_from([None, 1, 2, 3]),
)
def test_candidates_match_the_textbook_and_results_match_apriori(rows, min_count, max_len):
    baskets = from_rows(rows)
    trace = mr.trace(baskets, max_len=max_len, min_count=min_count)
    assert get_kept_counts(trace) == get_mined_counts(
        mr.apriori(baskets, max_len=max_len, min_count=min_count)
    )

    def count(itemset):
        return sum(set(itemset) <= row for row in rows)

    items = sorted(set().union(*rows))
    expected = {
        itemset: count(itemset)
        for size in range(1, (max_len or len(items)) + 1)
        for itemset in combinations(items, size)
        if size == 1 or all(count(part) >= min_count for part in combinations(itemset, size - 1))
    }
    unpruned = trace.to_frame().query("outcome != 'pruned'")
    assert dict(zip(unpruned["itemset"], unpruned["count"], strict=True)) == expected


def test_real_baskets_show_titles_and_keep_ids(sample):
    baskets = mr.Baskets.from_ratings(sample)
    trace = mr.trace(baskets, min_support=0.12)
    assert get_kept_counts(trace) == get_mined_counts(mr.apriori(baskets, min_support=0.12))
    assert "Fargo (1996) + Pulp Fiction (1994)" in trace.level(2)["candidate"].tolist()
    assert f"kept the {len(get_kept_counts(trace)):,} that are in at least 81 of 671" in repr(trace)


def test_max_candidates_is_checked_before_the_join():
    with pytest.raises(mr.TooManyPatterns, match="max_len=1"):
        mr.trace(from_rows([range(50_000)]), min_support=1)


def test_invalid_arguments_raise_input_error():
    with pytest.raises(mr.InputError, match="from_transactions"):
        mr.trace([["a"]])
    with pytest.raises(mr.InputError, match=r"write 0\.4"):
        mr.trace(from_rows([["a"]]), min_support=40)
