"""A crawl of the pages of a report and of a grid."""

import re
from pathlib import Path
from urllib.parse import unquote

import nbformat

from movierec.running import report as report_module
from movierec.running.grid import run_grid

MARKDOWN = (
    "[included](b%20c.ipynb#part) [skipped](own.ipynb) [manual](../docs/data.md 'A title') "
    "[external](https://example.org/)"
)


def find_links(page):
    """Return the page's relative links, after checking that each one resolves."""
    urls = re.findall(r'href="([^":#][^":]*)"', page.read_text("utf-8"))
    assert [url for url in urls if not (page.parent / unquote(url)).is_file()] == []
    return set(urls)


def test_report_and_grid_have_no_broken_link(write_notebook, monkeypatch):
    notebooks = [write_notebook("a"), write_notebook("b c"), write_notebook("own", report=False)]
    notebooks[0].content.cells.append(nbformat.v4.new_markdown_cell(MARKDOWN))
    monkeypatch.setattr(report_module, "list_notebooks", lambda _: notebooks)
    index = report_module.build_report(workers=1)
    links = {page.name: find_links(page) for page in Path("reports").glob("*.html")}
    assert links["a.html"] == {"index.html", "a.html", "b%20c.html", "atlas.html"}
    assert "atlas.html" in links[index.name]
    assert "index.html" in links["atlas.html"]
    assert '<a href="b%20c.html">included</a> skipped manual <a href="https:' in Path(
        "reports/a.html"
    ).read_text("utf-8")

    [page] = run_grid(notebooks[:1], []).parent.glob("*/page.html")
    assert find_links(page) == set()
    assert "included skipped manual" in page.read_text("utf-8")
