import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import movierec as mr
from tests import oracle


def apply_naively(rules, rows, n, by):
    ranked = sorted(enumerate(rules), key=lambda pair: -getattr(pair[1], by) if by else 0)
    results = []
    for basket, items in enumerate(map(set, rows)):
        offers = {}
        for number, rule in ranked:
            if items.issuperset(rule.antecedents):
                for item in set(rule.consequents) - items:
                    offers.setdefault(item, number)
        results.append((basket, list(offers.values())[:n], offers))
    return results


def assert_matches_naive(rules, rows, n, by):
    frame = rules.apply(mr.Baskets.from_transactions(rows), n, by)
    expected = apply_naively(rules, rows, n, by)
    assert frame[["basket", "rank", "rule"]].to_numpy().tolist() == [
        [basket, rank, rule] for basket, best, _ in expected for rank, rule in enumerate(best, 1)
    ]
    assert not frame.duplicated(["basket", "item"]).any()
    assert [expected[b][2][i] for b, i in frame[["basket", "item"]].to_numpy()] == [*frame["rule"]]
    columns = ["antecedents", "consequents", "confidence"]
    assert frame[columns].equals(rules[frame["rule"]].to_frame()[columns])


@given(
    oracle.transactions,
    oracle.transactions,
    st.integers(1, 4) | st.just(10**9),
    st.sampled_from(["confidence", "lift", None]),
)
def test_equals_firing_each_rule_on_each_basket(rows, others, n, by):
    rules = mr.apriori(mr.Baskets.from_transactions(rows), min_count=2, max_len=4).rules(0.4)
    assert_matches_naive(rules, others, n, by)


def test_offers_do_not_depend_on_tile_size(monkeypatch):
    monkeypatch.setattr("movierec.mining.rule_matching.TILE_BASKETS", 128)
    rows = [np.flatnonzero(row).tolist() for row in np.random.default_rng(0).random((333, 9)) < 0.4]
    assert_matches_naive(
        mr.apriori(mr.Baskets.from_transactions(rows), 0.05, 3).rules(0.3), rows, 3, "lift"
    )


@pytest.fixture(scope="module")
def rules(sample):
    return mr.apriori(mr.Baskets.from_ratings(sample), 0.08, 3).rules(0.5)


def test_titles_resolve_to_movie_ids(rules):
    fellowship = "The Lord of the Rings: The Fellowship of the Ring (2001)"
    typed = rules.apply([[fellowship.lower()]], n=2, titles=True)
    assert typed["title"].str.startswith("The Lord of the Rings").tolist() == [True, True]
    assert set(typed["antecedents"]) == {(fellowship,)}
    table = pd.DataFrame({"order": "Ann", "product": [fellowship, "Not a Film at All"]})
    read = rules.apply(mr.Baskets.from_frame(table), n=2)
    assert read[["basket", "item"]].to_numpy().tolist() == [["Ann", m] for m in typed["item"]]
    with pytest.raises(mr.InputError, match="Did you mean"):
        rules.apply([["Toy Storry"]])


def test_mismatched_id_type_raises_input_error(rules):
    with pytest.raises(mr.InputError, match="hold '4993' where the rules hold 4993"):
        rules.apply(mr.Baskets.from_transactions([["4993"]]))


def test_assigned_column_ranks_and_missing_values_do_not_fire():
    rules = mr.apriori(mr.Baskets.from_transactions([["a", "b", "c", "d"]]), max_len=2).rules()
    margins = rules.to_frame()["consequents"].map({("b",): 1, ("c",): 5}.get)
    offers = rules.assign(margin=margins).apply({"Ann": ["a"]}, by="margin")
    assert offers[["item", "margin"]].to_numpy().tolist() == [["c", 5], ["b", 1]]
    assert offers["basket"].tolist() == ["Ann", "Ann"]


@pytest.mark.parametrize("options", [{}, {"gap": "30D"}, {"dislikes": 2, "genres": 0.5}])
def test_rated_movies_are_replaced_by_the_next_best(rules, sample, options):
    baskets = mr.Baskets.from_ratings(sample, **options).sample(200)
    rated = set(zip(sample.ratings["user_id"], sample.ratings["movie_id"], strict=True))
    unfiltered = rules.apply(mr.Baskets.from_transactions(baskets.to_lists()), n=1000)
    pairs = zip(baskets.ids[unfiltered["basket"]], unfiltered["item"], strict=True)
    is_new = np.array([pair not in rated for pair in pairs])
    expected = unfiltered[is_new].groupby("basket").head(5)
    assert not is_new.all()
    assert rules.apply(baskets)["item"].tolist() == expected["item"].tolist()


def test_baskets_without_categories_get_those_of_the_rules():
    categories = {"milk": "dairy", "cream": "dairy", "rye": "bread"}
    rows = [["milk", "jam"]] * 3 + [["cream", "rye"], ["rye", "jam"]]
    baskets = mr.Baskets.from_transactions(rows).with_categories(categories)
    rules = mr.apriori(baskets, min_count=2).rules(0.5)
    assert rules.apply([["cream"], ["unknown"]])["item"].tolist() == ["jam"]
    pd.testing.assert_frame_equal(rules.apply(rows), rules.apply(baskets))
