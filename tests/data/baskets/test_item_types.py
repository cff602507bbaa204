import pandas as pd
import pytest

import movierec as mr
from tests import oracle

RATINGS = pd.DataFrame(
    [(1, 10, 5), (1, 20, 1), (1, 30, 4), (2, 10, 4), (2, 20, 2), (2, 30, 5), (3, 20, 5), (3, 30, 3),
     (4, 10, 1)],
    columns=["user_id", "movie_id", "rating"],
)  # fmt: skip
MOVIES = pd.DataFrame(
    {
        "movie_id": [10, 20, 30],
        "title": ["Alien (1979)", "Big (1988)", "Casino (1995)"],
        "genres": ["Horror|Sci-Fi", "Comedy", "Crime|Sci-Fi"],
    }
)
USERS = pd.DataFrame(
    {"user_id": [3, 2, 1, 9], "gender": ["M", "F", "F", "M"], "age": [None, 34, 25, 7]}
)


@pytest.fixture(scope="module")
def data():
    return mr.load(RATINGS, movies=MOVIES)


def test_each_item_type_is_added_to_its_users_basket(data):
    baskets = mr.Baskets.from_ratings(data, dislikes=2, genres=True, users=USERS)
    fans = {10, 30, "disliked=20", "gender=F", "age=25-34"}
    fans |= {"genre=Horror", "genre=Sci-Fi", "genre=Crime"}
    assert baskets.ids.tolist() == [1, 2, 3, 4]
    assert list(map(set, baskets.to_lists())) == [
        fans, fans, {20, "genre=Comedy", "gender=M"}, {"disliked=10"}
    ]  # fmt: skip
    assert mr.Baskets.from_ratings(data, users=USERS, min_size=2).ids.tolist() == [1, 2]
    mostly = mr.Baskets.from_ratings(data, genres=0.6)
    assert set(mostly.to_lists()[0]) == {10, 30, "genre=Sci-Fi"}


def test_item_types_are_displayed_and_filtered_by_side(data):
    rules = mr.apriori(mr.Baskets.from_ratings(data, dislikes=2, users=USERS), min_count=2).rules()
    left = ["gender=F", "age=25-34", "liked Alien", "disliked big"]
    table = rules.filter(antecedent=left).table()
    assert set(table["antecedents"].item().split(" + ")) == {
        "gender=F", "age=25-34", "liked Alien (1979)", "disliked Big (1988)"
    }  # fmt: skip
    assert table["consequents"].item() == "liked Casino (1995)"
    selected = rules.filter(antecedent_kinds=["gender", "disliked"], consequent_kinds="liked")
    assert set(oracle.collect_rules(selected)) == {
        (left, right)
        for left, right in oracle.collect_rules(rules)
        if left <= {"gender=F", "disliked=20"} and right <= {10, 30}
    }
    assert len(selected) == 9


def test_no_rule_holds_a_movie_and_its_own_genre(data):
    baskets = mr.Baskets.from_ratings(data, genres=True)
    implications = [{10, "genre=Horror"}, {10, "genre=Sci-Fi"}, {20, "genre=Comedy"}]
    implications += [{30, "genre=Crime"}, {30, "genre=Sci-Fi"}]
    expected = {
        (left, right)
        for left, right in oracle.mine_rules(oracle.mine_itemsets(baskets.to_lists(), 1), 0, 1)
        if not any(pair <= left | right for pair in implications)
    }
    itemsets = mr.apriori(baskets, min_count=1)
    assert set(oracle.collect_rules(itemsets.rules(0, 1))) == expected
    assert itemsets.count_rules(0, 1) == len(expected)
    assert set(oracle.collect_rules(mr.mine_rules(baskets, None, 0, min_count=1))) == expected
    assert set(oracle.collect_rules(mr.top_rules(baskets, min_count=1, alpha=1))) <= expected


def test_basis_consequents_omit_implied_genres(data):
    basis = mr.rule_basis(mr.Baskets.from_ratings(data, genres=True), 0.3, 1)
    assert [rule.consequents for rule in basis.filter(antecedent="Alien")] == [(30,)]
    assert len(basis.filter(antecedent="Big")) == 0
    assert len(basis.filter(antecedent="genre=Comedy", consequent="Big")) == 0


def test_apply_offers_movies_but_none_that_was_disliked(data):
    baskets = mr.Baskets.from_ratings(data, dislikes=2, users=USERS)
    rules = mr.apriori(baskets, min_count=2).rules()
    offers = rules.apply([["gender=F"], ["gender=F", "disliked Alien"]])
    assert sorted(offers[["basket", "item"]].to_numpy().tolist()) == [[0, 10], [0, 30], [1, 30]]
    assert rules.apply([["Alien"]], kinds="gender")["item"].tolist() == ["gender=F"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dislikes": True}, "dislikes=2"),
        ({"dislikes": 4}, "both a like and a dislike"),
        ({"genres": 30}, "from 0 to 1"),
        ({"users": ["gender"]}, "has no user attributes"),
        ({"users": USERS.astype({"user_id": str})}, "whose ids are such as '3'"),
        ({"users": pd.concat([USERS, USERS])}, "one row for each user"),
    ],
)
def test_invalid_arguments_raise_input_error(data, arguments, message):
    with pytest.raises(mr.InputError, match=message):
        mr.Baskets.from_ratings(data, **arguments)


def test_a_log_has_no_dislikes():
    with pytest.raises(mr.InputError, match="only views"):
        mr.Baskets.from_ratings(RATINGS[["user_id", "movie_id"]], dislikes=2)


def test_counts_on_movielens_100k_equal_those_of_pandas(shared_data):
    data = mr.load(shared_data / "ml-100k")
    baskets = mr.Baskets.from_ratings(data, dislikes=2, users=["gender", "age"])
    table = data.ratings.merge(data.users).query("gender == 'F' and 25 <= age <= 34")
    expected = len(
        table[(table["movie_id"] == data.find("Scream (1996)")) & (table["rating"] <= 2)]
    )
    assert (
        len(baskets.containing("gender=F", "age=25-34", "disliked Scream (1996)")) == expected > 0
    )
    with pytest.raises(mr.InputError, match="They have gender, age"):
        mr.Baskets.from_ratings(data, users="sex")
