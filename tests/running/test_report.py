import hashlib
import re
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from movierec.core.errors import InputError, MovierecError
from movierec.running.execution import Job, JobResult
from movierec.running.pages import build_page, render_template
from movierec.running.report import build_report, write_pages


def build_test_report(**options):
    return build_report(notebooks=Path("books"), **options)


def read_text(path):
    return Path(path).read_text("utf-8")


def test_failure_keeps_other_pages_and_the_earlier_report(write_notebook):
    Path("<b>.csv").write_text("userId,movieId,rating\n1,1,4\n1,2,5\n2,1,3\n")
    write_notebook("1-good", "hidden_name = 6 * 7\nprint(hidden_name, data)")
    write_notebook("3-heavy", requires=["no_such_module"], extra="neural")
    write_notebook("4-own", report=False)
    build_test_report(data="<b>.csv")
    index, page = read_text("reports/index.html"), read_text("reports/1-good.html")
    assert "42 &lt;b&gt;.csv" in page
    assert "hidden_name" not in page
    assert not re.search("<b>|<script|https?:", page + index)
    for expected in ("What does 1-good ask?", "3 ratings", "pip install", "run books/4-own.ipynb"):
        assert expected in index

    bad = write_notebook("2-bad", "raise ValueError('<b>x</b>')")
    with pytest.raises(MovierecError, match=r"^2-bad failed.*incomplete"):
        build_test_report()
    assert (read_text("reports/index.html"), read_text("reports/1-good.html")) == (index, page)
    assert "ValueError: &lt;b&gt;x" in read_text("reports/incomplete/index.html")
    assert "42 sample" in read_text("reports/incomplete/1-good.html")

    bad.path.unlink()
    Path("books/1-good.ipynb").rename("books/1-renamed.ipynb")
    Path("reports/notes.html").write_text("mine")
    build_test_report()
    remaining = sorted(path.name for path in Path("reports").iterdir())
    assert remaining == [".gitignore", "1-renamed.html", "index.html", "notes.html"]


def test_missing_data_raises_before_any_output(write_notebook):
    write_notebook("a")
    with pytest.raises(InputError, match="absent"):
        build_test_report(data="absent")
    assert not Path("reports").exists()


def test_missing_metadata_raises_before_any_output(write_notebook):
    write_notebook("a", parameters="metadata = None")
    with pytest.raises(InputError, match="plots"):
        build_test_report(metadata="plots.csv")
    assert not Path("reports").exists()


def test_foreign_page_is_not_overwritten(write_notebook):
    write_notebook("a")
    Path("index.html").write_text("my site")
    with pytest.raises(InputError, match="not made by movierec"):
        build_test_report(output=Path())
    assert read_text("index.html") == "my site"


def test_markdown_renders_formulas_and_computed_markdown_is_escaped(write_notebook):
    computed = new_output("display_data", {"text/markdown": "**Top:** <b>x</b> $5 for $10"})
    cells = [
        new_markdown_cell(r"$\frac{a}{b}$"),
        new_code_cell(outputs=[computed]),
    ]
    notebook = write_notebook("a")
    notebook.content.cells += cells
    page = build_page(JobResult(Job(notebook), notebook.content))
    html = render_template("notebook.html", page=page, chapters=[])
    assert "<mfrac>" in html
    assert "<p><strong>Top:</strong> &lt;b&gt;x&lt;/b&gt; $5 for $10</p>" in html


def test_install_command_lists_the_packages_of_the_extra(write_notebook, monkeypatch):
    package = Mock(
        requires=["numpy>=2", "torch>=2.4; extra == 'neural'", "dask; extra == 'cluster'"]
    )
    monkeypatch.setattr("movierec.running.notebooks.distributions", lambda name: [package])
    notebook = write_notebook("a", requires=["no_such_module"], extra="neural")
    assert notebook.install_command.endswith(" -m pip install 'torch>=2.4'")


def test_only_unedited_earlier_pages_are_deleted(tmp_path):
    write_pages(tmp_path / "other", {"c.html": "c"})
    write_pages(tmp_path, {"a.html": "a", "b.html": "b", "stale.html": "stale"})
    shutil.copy(tmp_path / "a.html", tmp_path / "a-march.html")
    shutil.copy(tmp_path / "other/c.html", tmp_path)
    (tmp_path / "b.html").write_text("My note. " + read_text(tmp_path / "b.html"))
    write_pages(tmp_path, {"a.html": "new"})
    remaining = {page.name for page in tmp_path.glob("*.html")}
    assert remaining == {"a.html", "a-march.html", "b.html", "c.html"}


def test_pages_contain_no_warning_or_local_path(write_notebook, tmp_path_factory):
    data = tmp_path_factory.mktemp("Ann & her secret") / "ratings.csv"
    data.write_text("userId,movieId,rating\n1,1,4\n")
    write_notebook("own", report=False)
    write_notebook("heavy", requires=["no_such_module"])
    write_notebook(
        "loud",
        "import os, warnings\nfrom movierec.display import say\nwarnings.warn('a glyph')",
        "say(data)\nprint(os.getcwd(), os.__file__, [data])",
        "import json\njson.load(open(data))",
    )
    with pytest.raises(MovierecError, match="loud failed"):
        build_report(notebooks=Path("books").absolute(), data=str(data))
    html = read_text("reports/index.html") + read_text("reports/loud.html")
    assert "data = ratings.csv" in html
    assert "JSONDecodeError" in html
    for secret in ("secret", Path.cwd().name, sys.prefix, sys.base_prefix + "/", "a glyph"):
        assert secret not in html


def test_answer_and_settings_precede_the_body(write_notebook):
    parameters = 'data = "sample"\nmark = "#"  # what <stands> between'
    say = "from movierec.display import say\nsay('<Heat> wins.')"
    notebook = write_notebook("a", "print('The working.')", say, parameters=parameters)
    notebook.content.cells[-1].metadata.tags = ["answer"]
    nbformat.write(notebook.content, notebook.path)
    write_notebook("b", "from movierec.running import stop\nstop('No stars.')", "print('Unseen')")
    build_test_report()

    page = read_text("reports/a.html")
    parts = ["does a ask?", "&lt;Heat&gt; wins.", "mark = #</code> what &lt;stands", "The working."]
    assert [page.count(part) for part in parts] == [1] * 4
    assert sorted(parts, key=page.index) == parts
    assert "&lt;Heat&gt; wins." in read_text("reports/index.html")
    assert "No stars." in read_text("reports/index.html")
    assert read_text("reports/b.html").count("No stars.") == 1
    assert not re.search("Unseen|stopped", read_text("reports/b.html"))


def test_edited_page_is_not_overwritten(tmp_path):
    write_pages(tmp_path, {"a.html": "old", "b.html": "old"})
    edited = read_text(tmp_path / "b.html").replace("old", "My note.")
    (tmp_path / "b.html").write_text(edited)
    with pytest.raises(InputError, match=r"edited.*b\.html"):
        write_pages(tmp_path, {"a.html": "new", "b.html": "new"})
    assert read_text(tmp_path / "b.html") == edited
    assert read_text(tmp_path / "a.html").startswith("old")


def test_moved_report_and_single_checksum_pages_are_replaced(tmp_path):
    write_pages(tmp_path / "before", {"a.html": "old"})
    directory = (tmp_path / "before").rename(tmp_path / "after")
    for path in (directory / "b.html", directory / "stale.html"):
        checksum = hashlib.sha256(bytes(path.resolve()) + b"old").hexdigest()
        path.write_bytes(f"old<!-- sealed {checksum} -->\n".encode())
    write_pages(directory, {"a.html": "new", "b.html": "new"})
    assert [read_text(path)[:3] for path in directory.iterdir()] == ["new", "new"]
