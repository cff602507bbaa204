import csv
import io
import shutil
import sqlite3
import tempfile
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pytest

import movierec as mr
from movierec.core.errors import InputError
from movierec.data.export import write_csv, write_parquet, write_table


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())])
def test_formulas_stay_text(dtype):
    cells = ["=1+1", " @SUM(A1)", "-2+3", "+x", "-2", "a\r=1", "<b>$5</b>", None]
    frame = pd.DataFrame({"=name": pd.Series(cells, dtype=dtype), "lift": -1.5})
    before, text = frame.copy(), io.StringIO()
    write_csv(frame, text)
    names, lifts = zip(*csv.reader(io.StringIO(text.getvalue())), strict=True)
    assert names == ("'=name", "'=1+1", "' @SUM(A1)", "'-2+3", "'+x", "-2", "a\n=1", cells[6], "")
    assert set(lifts[1:]) == {"-1.5"}
    pd.testing.assert_frame_equal(frame, before)


def test_plain_pandas_reads_list_columns_from_parquet(tmp_path):
    items = pd.Series([[1, 2], [3]], dtype=pd.ArrowDtype(pa.list_(pa.int64())))
    write_parquet(pd.DataFrame({"items": items}), tmp_path / "new" / "out.parquet")
    saved = pd.read_parquet(tmp_path / "new" / "out.parquet")
    assert saved["items"].map(list).tolist() == [[1, 2], [3]]


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
def test_blocks_are_written_as_one_table(tmp_path, suffix):
    frame = pd.DataFrame({"item": ["thé", "b", "c"], "lift": [1.5, 2, 3]})
    write_csv((frame[start : start + 2] for start in (0, 2)), tmp_path / f"out.csv{suffix}")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"out.csv{suffix}"), frame)


@pytest.mark.parametrize("mode", ["w+b", "w+"])
def test_long_frame_is_written_to_a_file_object(mode):
    frame = pd.DataFrame({"item": "thé", "count": range(70_000), "lift": 1.0})
    with tempfile.NamedTemporaryFile(mode, encoding=None if "b" in mode else "utf-8") as file:
        write_csv(frame, file)
        file.seek(0)
        pd.testing.assert_frame_equal(pd.read_csv(file), frame)


def test_directory_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path)


def test_a_missing_path_is_an_error():
    with pytest.raises(InputError, match="path must be"):
        write_csv(pd.DataFrame({"a": [1]}), None)


@pytest.fixture
def rules():
    items = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "<b>tea</b> & jam", "bun"]
    return mr.apriori(mr.Baskets.from_transactions([items, items[2:], ["bun"]]), max_len=2).rules(0)


@pytest.mark.parametrize("method", ["save", "to_csv", "to_parquet", "to_html"])
def test_writer_rejects_another_suffix(rules, method, tmp_path):
    with pytest.raises(InputError, match=r"path must end in .*rules\.xlsx"):
        getattr(rules, method)(tmp_path / "rules.xlsx")
    assert not list(tmp_path.iterdir())


def test_replaced_sqlite_table_keeps_id_types_and_other_objects(tmp_path):
    path = tmp_path / "shop.db"
    write_table(pd.DataFrame({"movie_id": [7], "rank": [1]}), path, "partners", ["movie_id"])
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE TABLE own (a); CREATE INDEX by_rank ON partners (rank)")
        frame = pd.DataFrame({"movie_id": ["007", "7"], "rank": pd.array([1, None], "Int64")})
        write_table(frame, path, "partners", ["movie_id"])
        with pytest.raises(InputError, match="table own of its own"):
            write_table(frame, path, "own", ["movie_id"])
        with pytest.raises(InputError, match="Cannot write"):
            write_table(frame.assign(rank=[[1], [2]]), path, "partners", ["movie_id"])
        assert database.execute("SELECT * FROM partners").fetchall() == [("007", 1), ("7", None)]
        names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    assert names == {"partners", "partners_by_movie", "own", "by_rank"}


def test_html_sorts_and_searches_offline_with_items_as_text(rules, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    rules.to_html(path := tmp_path / "rules.html")
    with playwright.sync_playwright() as driver:
        page, urls = driver.chromium.launch(executable_path=chromium).new_page(offline=True), []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("input[type=search]")
        cells = page.locator("#patterns tbody td:first-child")
        assert cells.all_inner_texts() == rules.table(None)["antecedents"].tolist()
        page.get_by_role("columnheader").filter(has_text="confidence").first.click()
        playwright.expect(cells.first).to_have_text("bun")
        page.fill("input[type=search]", "onerror")
        playwright.expect(cells).to_have_count(6)
        assert page.locator("img, td b").count() == 0
    assert not [url for url in urls if url.startswith("http")]


def test_html_holds_long_items_in_full(tmp_path):
    mr.apriori(mr.Baskets.from_transactions([["long " * 60 + "title"]])).to_html(
        tmp_path / "a.html"
    )
    assert "long " * 60 + "title" in (tmp_path / "a.html").read_text("utf-8")
