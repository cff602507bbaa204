import movierec as mr

from_rows = mr.Baskets.from_transactions
SHOP = [["a", "b"]] * 3 + [["a", "c"]] + [["c"]] * 6


def test_the_highest_support_with_enough_rules_is_taken():
    assert mr.choose_support(from_rows(SHOP), rules=2, min_confidence=0.7) == 0.3


def test_without_enough_rules_the_lowest_support_that_means_five_baskets_is_taken():
    assert mr.choose_support(from_rows(SHOP * 10)) == 0.05


def test_the_search_stays_within_max_patterns():
    baskets = from_rows([[100, 101]] * 6 + [range(45)] * 4)
    assert mr.choose_support(baskets, max_patterns=100) == 0.5
    assert mr.choose_support(from_rows([range(45)] * 3), max_patterns=100) == 0.9
