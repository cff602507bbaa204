import pandas as pd
import pytest

import movierec as mr
from movierec import recommenders as models
from tests.recommenders.contract import Contract, skip_without_dependency


class TestPopularity(Contract):
    model = models.Popularity()
    personal = False


class TestEASE(Contract):
    model = models.EASE()


class TestWeightedRules(Contract):
    model = models.WeightedRules()
    uses_dislikes = True


class TestMostlyRareRules(Contract):
    model = models.WeightedRules(max_movies=10)
    uses_dislikes = True


class TestNextRules(Contract):
    model = models.NextRules()
    uses_dislikes = True


class TestNextRulesAtUserTime(Contract):
    model = models.NextRules(now="user", max_movies=50)
    uses_dislikes = True


class TestPaperRules(Contract):
    model = models.PaperRules()


class TestPlainRules(Contract):
    model = models.PlainRules()


class TestBestLift(Contract):
    model = models.PlainRules(by="lift", combine="best", max_len=3)


class TestUserNeighbours(Contract):
    model = models.UserNeighbours()


class TestItemNeighbours(Contract):
    model = models.ItemNeighbours()


class TestSVD(Contract):
    model = models.SVD(factors=5, epochs=60)


class TestSampledSVD(Contract):
    model = models.SVD(factors=5, epochs=100, max_ratings=1_800)


class TestALS(Contract):
    model = models.ALS(factors=3)


class TestGenres(Contract):
    model = models.Genres()


class TestCascade(Contract):
    model = models.Cascade()


class TestStack(Contract):
    model = models.Stack()


class TestBlend(Contract):
    model = models.Blend()
    uses_dislikes = True


NAMES = "Popularity EASE WeightedRules PaperRules PlainRules UserNeighbours ItemNeighbours SVD ALS"
NAMES += " NextRules"


@pytest.mark.parametrize("name", [*NAMES.split(), "Genres", "Cascade", "Stack", "Blend"])
@pytest.mark.parametrize(
    "rows",
    [
        [("ann", "a", 5)],
        [
            ("ann", "a", 5),
            ("bo", "a", 4),
            ("bo", "b", 5),
            ("cy", "a", 4),
            ("cy", "b", 4),
            ("di", "c", 1),
        ],
    ],
)
def test_minimal_data_with_string_ids(name, rows):
    skip_without_dependency(getattr(models, name)())
    model = getattr(models, name)().fit(
        pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"])
    )
    expected = ["b"] if len(rows) > 1 and name != "Genres" else []
    assert model.recommend(user="ann", n=1)["movie_id"].tolist() == expected
    assert model.recommend_users(["ann"], n=1)["movie_id"].tolist() == expected
    assert "a" not in model.similar("a")["movie_id"].tolist()
    assert model.recommend_users([]).empty
    with pytest.raises(mr.InputError, match="no genres"):
        model.recommend(genres="Drama")


class TestSparseRules(Contract):
    model = models.SparseRules()
    uses_dislikes = True
