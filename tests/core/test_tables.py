import pandas as pd
import pytest

from movierec.core.tables import format_html, format_text


@pytest.mark.parametrize("width", [5, 30, 60])
def test_a_narrow_terminal_wraps_text_and_loses_nothing(width):
    frame = pd.DataFrame({"title": ["z" * 70, "Heat"], "users": [1234567, 1], "lift": [2.5, 1]})
    text = format_text(frame, width=width)
    assert text.count("z") == 70
    assert {"1,234,567", "2.500"} <= set(text.split())
    assert max(map(len, text.splitlines())) <= max(width, 32)


def test_wide_characters_keep_the_columns_aligned():
    lines = format_text(pd.DataFrame({"title": ["千と千尋", "Heat"], "n": [1, 2]})).splitlines()
    assert lines[1:] == ["千と千尋  1", "Heat      2"]


def test_markup_and_control_characters_stay_text():
    frame = pd.DataFrame({"[b]": ["[red]<i>:smile:\x1b[2J"]})
    assert format_text(frame).split() == ["[b]", r"[red]<i>:smile:\x1b[2J"]
    assert r"[red]&lt;i&gt;:smile:\x1b[2J" in format_html(frame)


def test_an_index_may_share_its_name_with_a_column():
    frame = pd.DataFrame({"title": ["a"]}, index=pd.Index(["b"], name="title"))
    assert format_text(frame).split() == ["title", "title", "b", "a"]


def test_only_a_table_too_wide_for_a_phone_wraps():
    numbers = dict.fromkeys(["level", "joined", "pruned", "counted", "kept"], (1200,))
    assert "wrapping" not in format_html(pd.DataFrame(numbers))
    assert 'wrapping"' in format_html(
        pd.DataFrame({"title": "Fried Green Tomatoes (1991)", **numbers})
    )
