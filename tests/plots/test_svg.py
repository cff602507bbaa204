import warnings
from xml.etree import ElementTree

import numpy as np
import pytest

from movierec.io.figure_formats import FIGURES_VARIABLE, FOR_PAGES, SVG
from movierec.plots.style import create_axes, label_rows

TITLES = ["千と千尋の神隠し", "기생충", "<script>$5 & $6</script>"]


def test_any_title_reaches_the_browser_as_text_without_a_warning():
    figure, ax = create_axes("Titles")
    label_rows(ax, TITLES)
    with warnings.catch_warnings(action="error"):
        svg = figure.to_svg()
    assert set(TITLES) <= set(ElementTree.fromstring(svg).itertext())


@pytest.mark.parametrize("draw", ["scatter", "plot"])
def test_many_points_make_no_large_file(draw):
    figure, ax = create_axes("Dots")
    getattr(ax, draw)(*np.random.default_rng(0).normal(size=(2, 20_000)), marker=".", lw=0)
    assert len(figure.to_svg()) < 200_000


@pytest.mark.parametrize(
    ("target", "title", "mime_type"),
    [("", "Heat", "image/png"), ("", TITLES[0], SVG), (FOR_PAGES, "Heat", SVG)],
)
def test_output_is_png_except_on_pages_and_for_missing_glyphs(
    monkeypatch, target, title, mime_type
):
    bundles = []
    monkeypatch.setenv(FIGURES_VARIABLE, target)
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: bundles.append(bundle))
    create_axes(title)[0]._ipython_display_()
    assert set(bundles[0]) == {mime_type, "text/plain"}
