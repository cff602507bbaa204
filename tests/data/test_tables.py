import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from movierec.core.errors import InputError
from movierec.data.tables import Column, read_table
from movierec.io import delimited, files

ORDERS = {
    "basket": Column("id", ["order no"], required=True),
    "item": Column("text", ["sku"], required=True),
}


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_column(write_file):
    def read_cells(kind, cells, **options):
        path = write_file("row\tvalue\n" + "".join(f"1\t{cell}\n" for cell in cells))
        columns = {"row": Column(), "value": Column(kind)}
        return read_table(path, columns, **options)["value"].tolist()

    return read_cells


def test_columns_are_returned_under_requested_names(write_file):
    path = write_file("Shop export\n\n;SKU;Note;Order No.\n0;007;x;1.0\n1; NA ;;2.0\n")
    assert read_table(path, ORDERS).to_dict("list") == {"basket": [1, 2], "item": ["007", "NA"]}
    assert list(read_table(path, ORDERS, others=True)) == ["basket", "item", "Note"]
    assert list(read_table(path)) == ["SKU", "Note", "Order No."]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_enclosing_markdown_fences_are_ignored(write_file, newline):
    text = "\n```csv\nbasket,item\n1,a\n2,b\n```\n".replace("\n", newline)
    actual = read_table(write_file(text), ORDERS).to_dict("list")
    assert actual == {"basket": [1, 2], "item": ["a", "b"]}
    with pytest.raises(InputError, match="line 5: expected 2 cells"):
        read_table(write_file(text.replace("2,b", "2,b,c")), ORDERS)


def test_single_column_keeps_spaces_and_a_cell_that_equals_its_header(write_file):
    table = read_table(write_file("title\nToy Story\ntitle\nThe Big Sleep\n"))
    assert table["title"].tolist() == ["Toy Story", "title", "The Big Sleep"]


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["0", "7", "-1"], [0, 7, -1]),
        (["007", "7"], ["007", "7"]),
        (["0x1A", "7"], ["0x1A", "7"]),
        (["1.0", "2"], [1, 2]),
        (["1,0", "2,0"], [1, 2]),
        (["1.000", "999"], [1000, 999]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1e+05", "3"], [100_000, 3]),
        ([2**40, f"{2**53 + 1}.0"], [2**40, 2**53 + 1]),
        ([2**63, 1], [str(2**63), "1"]),
        (["NA", "DE"], ["NA", "DE"]),
    ],
)
def test_ids_are_integers_only_if_lossless(read_column, cells, ids):
    assert read_column("id", cells) == ids


@pytest.mark.parametrize(
    "cell",
    [
        "1703980800",
        "1703980800.0",
        "1703980800000",
        "1703980800000000000",
        "1,703,980,800",
        "20231231",
        "45291",
        "2023-12-31",
        "2023-12-31T01:00:00+01:00",
        "31/12/2023",
        "12/31/23 0:00",
        "31.12.2023",
        "31-Dec-23",
        "Sun Dec 31 00:00:00 2023",
    ],
)
def test_time_formats_give_one_timestamp(read_column, cell):
    assert read_column("time", [cell, ""]) == [pd.Timestamp("2023-12-31"), pd.NaT]


def test_day_first_resolves_ambiguous_date(read_column):
    assert read_column("time", ["01/02/2024"], day_first=True) == [pd.Timestamp("2024-02-01")]
    assert read_column("time", ["01/02/2024"], day_first=False) == [pd.Timestamp("2024-01-02")]


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("time", ["01/01/2024", "01/02/2024"], "line 3.*day_first="),
        ("time", ["13/01/2024", "01/13/2024"], "line 3.*not a date"),
        ("time", ["2024-01-01", "March"], "line 3.*not a date"),
        ("number", ["5", "1,234"], "line 3.*thousands"),
        ("id", ["5", "1.23457E+11"], "line 3.*lost digits"),
        ("text", ["a", '"b', "c"], "line 3.*never closes"),
        ("text", ["a", "b\tc"], "line 3: expected 2 cells"),
        ("text", ["x" * 1_000_001], "limit of 1,000,000"),
        ("text", ["a", "x" * 11_000_000], "limit of 8,000,000"),
    ],
    ids=range(9),
)
def test_errors_name_the_line_and_cause(read_column, kind, cells, message):
    with pytest.raises(InputError, match=message):
        read_column(kind, cells)


def test_two_columns_of_one_name_are_ambiguous(write_file):
    with pytest.raises(InputError, match="could each be item"):
        read_table(write_file("basket,Item,item\n1,a,b\n"), ORDERS)


ids = st.one_of(st.integers(0, 99).map(str), st.sampled_from(["007", "a", str(2**40)]))
texts = st.text('ab,;" \né', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(rows=st.lists(st.tuples(ids, texts), min_size=1, max_size=30), block=st.integers(20, 200))
def test_any_block_size_returns_what_the_csv_module_wrote(tmp_path_factory, rows, block):
    text = io.StringIO()
    csv.writer(text).writerows([("basket", "item"), *rows])
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", block)
        table = read_table(path, ORDERS)
    assert list(table.astype(str).itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("invalid_line", [",a", "1,a,b"])
def test_line_numbers_span_blocks(write_file, monkeypatch, invalid_line):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    path = write_file("Title\nbasket,item\n" + '1,"a\nb"\n\n,\n' * 50 + invalid_line + "\n")
    with pytest.raises(InputError, match=r"table\.csv, line 203:"):
        read_table(path, ORDERS)


def test_encoding_is_detected_unless_overridden(write_file):
    path = write_file("basket,item\n1,a\n2,café\n".encode("cp1252"))
    assert read_table(path, ORDERS)["item"].tolist() == ["a", "café"]
    with pytest.raises(InputError, match=r"line 3: this is not utf-8"):
        read_table(path, ORDERS, encoding="utf-8")
    assert read_table(path, ORDERS, encoding="cp1252")["item"].tolist() == ["a", "café"]
    with pytest.raises(InputError, match="must name a codec"):
        read_table(path, encoding="klingon")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gb18030"])
def test_multibyte_characters_span_blocks(write_file, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1001)
    items = [f"é{k}映画🎬" for k in range(3_000)]
    content = "\r\n".join(["basket,item", *(f"1,{item}" for item in items)]).encode(encoding)
    assert read_table(write_file(content), ORDERS, encoding=encoding)["item"].tolist() == items
    with pytest.raises(InputError, match=r"line 3,001: this is not"):
        read_table(write_file(content[:-1]), ORDERS, encoding=encoding)
    with pytest.raises(InputError, match="truncated"):
        read_table(write_file(gzip.compress(content)[:-9]), ORDERS, encoding=encoding)


def test_several_matching_sheets_are_ambiguous(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["hello"]}).to_excel(book, sheet_name="About")
        for name in ("May", "June"):
            pd.DataFrame({"basket": [1], "item": [name]}).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match=r"sheet=.May. or another of \['May', 'June'\]"):
        read_table(path, ORDERS)
    assert read_table(path, ORDERS, sheet="June")["item"].tolist() == ["June"]


def test_frames_of_any_column_type():
    frame = pd.DataFrame({"basket": pd.Categorical([2.0, None, 1.0]), "item": [7, None, "b"]})
    assert read_table(frame, ORDERS).to_dict("list") == {"basket": [2, 1], "item": ["7", "b"]}


def test_result_is_writable_and_shares_no_memory():
    frame = pd.DataFrame({"value": np.array([1.0, 2.0])})
    table = read_table(frame, {"value": Column("number")})
    table.loc[0, "value"] = 9
    assert frame["value"].tolist() == [1, 2]


def test_size_limits_raise_input_error(write_file, tmp_path, monkeypatch):
    content = b"basket,item\n" + b"1,a\n" * 100_000
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "one.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    for path in (tmp_path / "one.zip", write_file(gzip.compress(content))):
        with pytest.raises(InputError, match="100 times its size"):
            read_table(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="GiB"):
        read_table(write_file(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b"basket,item\n1,a\n")[:-9], "truncated"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "truncated"),
        (b"\xd0\xcf\x11\xe0", "workbook"),
    ],
    ids=range(5),
)
def test_unreadable_file_raises_input_error(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content), ORDERS)


@pytest.mark.parametrize("space", ["", " ", "\t", "\xa0", "\u3000"])
def test_any_space_around_a_text_id_is_trimmed(space):
    frame = pd.DataFrame({"basket": ["a1", f"{space}a1", f"b2{space}"], "item": ["x", "", "y"]})
    table = read_table(frame, ORDERS)
    assert table["basket"].tolist() == ["a1", "a1", "b2"]
    assert table["item"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1700000000123", "2023-11-14 22:13:20.123"),
        ("1700000000.123", "2023-11-14 22:13:20.123"),
        ("1700000000123456789", "2023-11-14 22:13:20.123456789"),
        ("2024-01-15T10:00:00.000900+01:00", "2024-01-15 09:00:00.0009"),
        ("15.01.2024 10:00:00.25", "2024-01-15 10:00:00.25"),
        ("Mon Jan 15 2024 10:00:00 GMT-0500", "2024-01-15 15:00"),
        ("Mon Jan 15 2024 10:00:00 GMT+0530 (India Standard Time)", "2024-01-15 04:30"),
        ("2024-01-15 10:00:00 UTC+2", "2024-01-15 08:00"),
        ("20240113120000", "2024-01-13 12:00"),
        ("202401131200", "2024-01-13 12:00"),
        ("2024011312", "2024-01-13 12:00"),
    ],
)
@pytest.mark.parametrize("others", [[], ["NA"]])
def test_times_keep_precision_and_offset(read_column, cell, expected, others):
    assert read_column("time", [cell, *others])[0] == pd.Timestamp(expected)


@pytest.mark.parametrize(
    "cells", [["20240113", "20240114", "20241399"], ["1700000000", "1700000001", "17000000000"]]
)
def test_implausible_number_is_not_a_date(read_column, cells):
    with pytest.raises(InputError, match=r"line 4.*not a date"):
        read_column("time", cells)
