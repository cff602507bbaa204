import numpy as np
import pytest

from movierec.running.exercises import is_correct

ITEMS = {"bread", "eggs", "jam"}


@pytest.mark.parametrize(
    ("expected", "right_answers", "wrong_answers"),
    [
        (
            2 / 3,
            [2 / 3, 0.67, 0.667, 66.7, 67, "66.7 %", "2/3", "0,67"],
            [0.66, 0.7, 33, "1/0", ""],
        ),
        (0.625, [0.62, 0.63, 62.5], [0.61, 0.64]),
        (10, [10, 10.0, "10", np.int64(10), [10]], [11, 0.1, 1000, "ten", [1, 0], float("nan")]),
        (
            ITEMS,
            [ITEMS, ["jam", "Bread", "eggs"], "bread + eggs + jam", "{'eggs', 'jam', 'bread'}"],
            [["bread", "jam"], "bread, eggs, jam and tea", 3],
        ),
        ([3, 2], [[3, 2], (3, 2), np.array([3, 2])], [[2, 3], [3], [None, None], [3.5, 2]]),
    ],
)
def test_is_correct_accepts_equivalent_formats(expected, right_answers, wrong_answers):
    assert [value for value in right_answers if not is_correct(value, expected)] == []
    assert [value for value in wrong_answers if is_correct(value, expected)] == []
