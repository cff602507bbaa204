"""Grade a student's answers to the exercises of a notebook."""

import re
from collections.abc import Iterable
from fractions import Fraction
from html import escape
from typing import Any

# A fraction is right if it is within rounding to two decimals, that is, to a whole percent.
_TOLERANCE = Fraction(1, 200) + Fraction(1, 10**9)


def check_answer(answer: Any, expected: Any, hint: str, solution: str | None = None) -> str:
    """Compare an answer with the expected value, and display the verdict.

    Parameters
    ----------
    answer : object
        The student's answer, as a value or as text. None means unanswered.
    expected : int, float, set of str or list of int
        An int must be equal. A float is a fraction, and 2/3 accepts 0.67, 66.7, "67%" and "2/3".
        A set accepts its words in any order and case. A list requires the same order.
    hint : str
        Displayed after a wrong answer.
    solution : str, optional
        A worked solution, displayed collapsed.

    Returns
    -------
    str
        "right", "wrong" or "unanswered".
    """
    from IPython.display import display

    from movierec.display import say

    if answer is None:
        verdict, message = "unanswered", "Not answered yet."
    elif is_correct(answer, expected):
        verdict, message = "right", "Right."
    else:
        verdict, message = "wrong", f"Not yet. {hint}"
    say(message)
    if solution:
        html = f"<details><summary>Worked solution</summary><p>{escape(solution)}</p></details>"
        display({"text/html": html, "text/plain": f"Worked solution: {solution}"}, raw=True)
    return verdict


def is_correct(actual: Any, expected: Any) -> bool:
    """Return whether `actual` equals `expected` in a form that `check_answer` accepts."""
    is_collection = isinstance(actual, Iterable) and not isinstance(actual, str)
    text = (" ".join(map(str, actual)) if is_collection else str(actual)).casefold()
    if isinstance(expected, set | list):
        words = [word for word in re.findall(r"\w+(?:\.\d+)?", text) if word != "and"]
        expected_words = [str(item).casefold() for item in expected]
        return (
            set(words) == set(expected_words)
            if isinstance(expected, set)
            else words == expected_words
        )
    try:
        number = Fraction(text.strip(" %").replace(",", "."))
    except ValueError, ZeroDivisionError:
        return False
    if isinstance(expected, float):
        return min(abs(number - expected), abs(number / 100 - expected)) <= _TOLERANCE
    return bool(number == expected)
