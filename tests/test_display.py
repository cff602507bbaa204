import subprocess
import sys

import pandas as pd
import pytest

from movierec.display import say, show

MARKUP_TEXT = "<b>x</b> & $5 for $10 *y*"


@pytest.fixture
def outputs(monkeypatch):
    """The display bundles that a notebook would receive."""
    bundles = []
    monkeypatch.setattr("IPython.core.getipython.get_ipython", object)
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: bundles.append(bundle))
    return bundles


@pytest.mark.parametrize(
    "present",
    [
        say,
        lambda text: show(pd.DataFrame({"title": [text]})),
        lambda text: show(pd.DataFrame({text: [1]})),
        lambda text: show(pd.DataFrame({"n": [1]}, index=[text])),
        lambda text: show(pd.DataFrame({"items": [[text, "b"]]})),
    ],
)
def test_users_text_stays_text(outputs, present):
    present(MARKUP_TEXT)
    [bundle] = outputs
    assert MARKUP_TEXT in bundle["text/plain"]
    assert "&lt;b&gt;x&lt;/b&gt; &amp; $5 for $10 *y*" in bundle["text/html"]
    assert "mathjax_ignore" in bundle["text/html"]


def test_numbers_are_rounded_but_never_to_zero_and_ids_are_not_grouped(capsys):
    row = {"movie_id": 2571, "year": 1999, "n": 12345, "a": 2 / 3, "b": 0.00004, "c": None}
    show(pd.DataFrame([row]))
    assert capsys.readouterr().out.split()[6:] == ["2571", "1999", "12,345", "0.667", "4e-05"]


def test_titles_are_not_truncated_and_omitted_rows_are_reported(capsys):
    show(pd.DataFrame({"title": ["x" * 200] * 3}), max_rows=2)
    text = capsys.readouterr().out
    assert text.count("x" * 200) == 2
    assert "first 2 of 3 rows" in text


def test_empty_table_shows_the_reason(capsys):
    show(pd.DataFrame({"title": []}), empty="No movie has five likes.")
    assert capsys.readouterr().out == "No movie has five likes.\n"


def test_importing_loads_no_heavy_library():
    code = "import sys, movierec.display, movierec.plots; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "movierec.display" in loaded
    assert not {"pandas", "numpy", "matplotlib", "IPython"} & set(loaded)
