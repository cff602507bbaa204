import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from tests import oracle

EVERYTHING = [list(range(8))]  # a basket that makes every item known


def count_baskets(rows, items):
    return sum(items <= set(row) for row in rows)


def compute_lift(rows, left, right):
    return (
        count_baskets(rows, left | right)
        * len(rows)
        / (count_baskets(rows, left) * count_baskets(rows, right))
    )


@pytest.mark.usefixtures("each_counter")
@given(oracle.transactions, st.sets(st.integers(0, 7), min_size=1, max_size=2), oracle.fractions)
def test_a_cohorts_rules_in_the_population(rows, targets, confidence):
    rows = rows + EVERYTHING
    cohort = baskets = mr.Baskets.from_transactions(rows)
    for target in targets:
        cohort = cohort.containing(target)
    assert cohort.population is baskets
    rules = mr.apriori(cohort, min_count=2, max_len=3).rules(float(confidence))
    mined = oracle.collect_rules(rules)
    recounted = oracle.collect_rules(rules.in_population(), "lift")
    assert recounted == {rule: compute_lift(rows, *rule) for rule in mined}

    turned = {
        (left | targets, right - targets)
        if right - targets
        else (frozenset(targets), left - targets)
        for left, right in mined
    }
    expected = {rule: compute_lift(rows, *rule) for rule in turned if rule[1]}
    assert oracle.collect_rules(rules.from_target(), "lift") == expected
    assert len(rules.from_target().significant(1, "fisher")) == len(expected)
    assert len(rules.in_population().significant(1, "fisher")) == len(mined)
    assert len(rules.from_target().non_redundant()) <= len(expected)


def test_in_a_cohort_every_pair_rule_with_the_target_has_lift_1(sample):
    cohort = mr.Baskets.from_ratings(sample).containing("Toy Story")
    rules = mr.apriori(cohort, 0.3, max_len=2).rules(0).filter(containing="Toy Story")
    assert set(rules.measure("lift")) == {1}
    assert len(rules.from_target()) == len(rules) / 2
    assert rules.from_target().table(1)["consequents"].item() == "Toy Story 2 (1999)"


@pytest.mark.usefixtures("each_counter")
@given(oracle.transactions, oracle.transactions)
def test_rules_measured_on_other_baskets(rows, others):
    rules = mr.apriori(mr.Baskets.from_transactions(rows), min_count=2, max_len=4).rules(0.7)
    held_out = mr.Baskets.from_transactions([[-1], *EVERYTHING, *others]).take(slice(2, None))
    assert oracle.collect_rules(rules.measured_on(held_out)) == {
        (left, right): count_baskets(others, left | right)
        for left, right in oracle.collect_rules(rules)
    }


def test_invalid_argument_raises_input_error():
    baskets = mr.Baskets.from_transactions([["c"], ["a", "b"], ["a", "b"]])
    rules = mr.apriori(baskets).rules()
    with pytest.raises(mr.InputError, match="not of a cohort"):
        rules.from_target()
    with pytest.raises(mr.InputError, match="no population"):
        mr.apriori(baskets.containing("a").sample(1)).rules().in_population()
    with pytest.raises(mr.InputError, match="do not know 'a' or any other item"):
        rules.measured_on(mr.Baskets.from_transactions([["A"]]))


def test_empty_cohort_gives_empty_results(sample):
    baskets = mr.Baskets.from_ratings(sample)
    unrated = sample.movies["movie_id"][~sample.movies["movie_id"].isin(baskets.items)]
    for movie in [baskets.items[baskets.counts == 0][0], *unrated[:1]]:
        rules = mr.apriori(baskets.containing(movie)).closed().maximal().rules()
        for reduced in rules, rules.from_target(), mr.mine_rules(baskets, antecedent=movie):
            assert reduced.non_redundant().significant().table().empty
        assert len(rules.in_population()) == len(mr.top_itemsets(rules.baskets)) == 0


def test_an_item_that_later_baskets_lack_has_a_count_of_0():
    rules = mr.apriori(mr.Baskets.from_transactions([["a", "b"], ["a"]])).rules(0)
    later = rules.measured_on(mr.Baskets.from_transactions([["a"], ["c"]]))
    frame = later.to_frame().set_index("antecedents")[["confidence", "lift", "conviction"]]
    assert {row[0]: str(row[1:]) for row in frame.itertuples()} == {
        ("a",): "(0.0, nan, 1.0)",
        ("b",): "(nan, nan, nan)",
    }
    assert later.significant(alpha=1)["p_value"].tolist() == [1, 1]
    assert later.sort("confidence", ascending=True)[0].antecedents == ("a",)


def test_rules_are_measured_on_a_later_period(sample):
    late = sample.ratings["timestamp"] > sample.ratings["timestamp"].quantile(0.8)
    before, after = (
        mr.Baskets.from_ratings(sample.with_ratings(sample.ratings[rows])) for rows in (~late, late)
    )
    rules = mr.apriori(before, 0.03, max_len=2).rules(0.7).measured_on(after)
    baskets = list(map(set, after.to_lists()))
    assert rules["count"].tolist() == [
        sum({*rule.antecedents, *rule.consequents} <= basket for basket in baskets)
        for rule in rules
    ]
    assert (rules["antecedent_support"] == 0).any()
