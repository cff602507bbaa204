"""A page in headless Chromium, on a phone and on a laptop."""

import base64
import re
import shutil

import pandas as pd
import pytest
from nbformat.v4 import new_output

from movierec.display import say, show
from movierec.io.figure_formats import FIGURES_VARIABLE, FOR_PAGES
from movierec.plots.style import create_figure, label_rows
from movierec.running.execution import Job, JobResult
from movierec.running.pages import build_page, render_template

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

TITLES = [
    "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)",
    "千と千尋の神隠し 劇場版 特別編集 完全版 (2001)",
    "<img src=x onerror=alert(1)> " + "x" * 25,
]
OVERFLOWING = """selector => [...document.querySelectorAll(selector)].filter(part => {
    const box = part.getBoundingClientRect();
    return box.left < -1 || box.right > document.documentElement.clientWidth + 1;
}).map(part => part.textContent)"""
SPLIT_WORDS = """() => [...document.querySelectorAll("td, th")].flatMap(cell =>
    [...(cell.firstChild?.nodeValue ?? "").matchAll(/[\\w.,]+/g)].filter(word => {
        const range = document.createRange();
        range.setStart(cell.firstChild, word.index);
        range.setEnd(cell.firstChild, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(word => word[0]))"""
LABEL = "cell => getComputedStyle(cell, '::before').content"


@pytest.fixture
def html(write_notebook, monkeypatch):
    notebook = write_notebook("a", "")
    outputs = notebook.content.cells[-1].outputs
    monkeypatch.setenv(FIGURES_VARIABLE, FOR_PAGES)
    monkeypatch.setattr("IPython.core.getipython.get_ipython", object)
    monkeypatch.setattr(
        "IPython.display.display",
        lambda data, raw, **more: outputs.append(new_output("display_data", data, **more)),
    )
    say("x" * 200)
    measures = dict.fromkeys(["count", "support", "confidence", "lift", "p_corrected"], 1234.5)
    show(pd.DataFrame({"antecedents": TITLES, "consequents": TITLES[::-1], **measures}))
    figure = create_figure("A title that is far too long for one line of a phone's screen")
    for ax in figure.subplots(1, 2, sharey=True):
        ax.barh(range(3), [1, 2, 3], label="a legend")
        label_rows(ax, TITLES, 40)
    figure.legend(loc="outside right center")
    figure._ipython_display_()
    page = build_page(JobResult(Job(notebook), notebook.content))
    return render_template("notebook.html", page=page, chapters=[page])


def test_cells_and_figure_labels_are_legible(html):
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        for width in (390, 1366):
            tab = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
            tab.set_content(html)
            assert tab.locator("td").count() == 21
            assert tab.evaluate(OVERFLOWING, "td, th, p, figure") == []
            assert tab.evaluate(SPLIT_WORDS) == []
            if width == 390:
                assert tab.locator("td").nth(5).evaluate(LABEL) == '"lift"'
            assert tab.evaluate("document.documentElement.scrollWidth") == width

            address, pixels = tab.locator("img").evaluate("img => [img.currentSrc, img.width]")
            svg = base64.b64decode(address.partition(",")[2]).decode()
            # Inside `img` the labels cannot be measured, so the drawing is shown alone.
            drawing = re.sub(r'width="[\d.]+pt" height="[\d.]+pt"', 'width="100%"', svg, count=1)
            tab = browser.new_page(viewport={"width": pixels, "height": 2000}, offline=True)
            tab.set_content(f'<body style="margin:0">{drawing}')
            sizes = tab.locator("text").evaluate_all(
                "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.getCTM().a)"
            )
            assert min(sizes) >= 9
            assert tab.evaluate(OVERFLOWING, "text") == []
