import zipfile

import pandas as pd
import pytest

import movierec as mr
from movierec.data.tables import read_table

openpyxl = pytest.importorskip("openpyxl")
HEADER = ["user", "movie", "rating"]


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(rows, formats=(), replacements=()):
        workbook, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
        for row in rows:
            workbook.active.append(row)
        for cell, number_format in dict(formats).items():
            workbook.active[cell].number_format = number_format
        workbook.save(path)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, xml in members.items():
                for old, new in dict(replacements).items():
                    xml = xml.replace(old, new)
                archive.writestr(name, xml)
        return path

    return write_workbook


def test_rows_wider_than_the_first_hundred_are_complete(write_workbook):
    rows = [["tea"], ["jam", "tea"]] * 100 + [["jam", "rye", "tea"]]
    assert mr.read_baskets(write_workbook(rows)).to_lists() == rows


@pytest.mark.parametrize("number_format", ["0%", "0.00%", "0.0 %;[Red]-0.0%"])
def test_percentages_are_ratings_out_of_100(write_workbook, number_format):
    formats = dict.fromkeys(["C2", "C3"], number_format)
    path = write_workbook([HEADER, [1, 1, 0.95], [1, 2, 0.07]], formats)
    assert read_table(path)["rating"].tolist() == ["95%", "7%"]
    assert mr.load(path).ratings["rating"].tolist() == pytest.approx([4.75, 0.35])


def test_quoted_percent_sign_does_not_scale(write_workbook):
    path = write_workbook([HEADER, [1, 1, 4]], {"C2": '0"%"'})
    assert read_table(path)["rating"].tolist() == ["4"]


@pytest.mark.parametrize("read", [mr.load, mr.read_baskets])
def test_formula_without_cached_value_raises_input_error(write_workbook, read):
    with pytest.raises(mr.InputError, match="cell C3 has no cached value"):
        read(write_workbook([HEADER, [1, 1, 4], [1, 2, "=2+3"]]))


def test_cached_formula_value_is_read(write_workbook):
    cached = {f"</f>{empty}": "</f><v>5</v>" for empty in ("<v></v>", "<v/>", "<v />")}
    path = write_workbook([HEADER, [1, 2, "=2+3"]], replacements=cached)
    assert mr.load(path).ratings["rating"].tolist() == [5]


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!"])
@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_error_values_are_missing(write_workbook, tmp_path, error, suffix):
    def write_rows(rows):
        (tmp_path / "t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return write_workbook(rows) if suffix == "xlsx" else tmp_path / "t.csv"

    assert mr.read_baskets(write_rows([["tea", error], ["tea"]])).to_lists() == [["tea"], ["tea"]]
    assert mr.load(write_rows([HEADER, [1, 1, 4], [1, 2, error]])).cleaning.without_rating == 1
    with pytest.raises(mr.InputError, match="line 3: the user_id is missing"):
        mr.load(write_rows([HEADER, ["ann", 1, 4], [error, 2, 4]]))


def test_escaped_carriage_return_is_a_line_break(write_workbook):
    path = write_workbook([["tea@", "jam"], ["tea"]], replacements={"tea@": "tea_x000D_"})
    assert mr.read_baskets(path).to_lists() == [["tea", "jam"], ["tea"]]


def test_strict_open_xml_is_read(write_workbook):
    old, new = "http://schemas.openxmlformats.org", "http://purl.oclc.org/ooxml"
    namespaces = {
        f"{old}/spreadsheetml/2006/main": f"{new}/spreadsheetml/main",
        f"{old}/officeDocument/2006/relationships": f"{new}/officeDocument/relationships",
    }
    path = write_workbook([HEADER, [1, 2, 4]], replacements=namespaces)
    assert mr.load(path).ratings["rating"].tolist() == [4]


def test_dates_keep_their_milliseconds(write_workbook):
    time = pd.Timestamp("2024-03-01 20:15:30.250")
    path = write_workbook([[*HEADER, "date"], [1, 2, 4, time.to_pydatetime()]])
    assert mr.load(path).ratings["timestamp"].tolist() == [time]


def test_error_names_the_sheet_row_below_blank_rows(write_workbook):
    with pytest.raises(mr.InputError, match="line 4: the rating 'good'"):
        mr.load(write_workbook([[], [], HEADER, [1, 2, "good"]]))


def test_distant_cell_is_rejected_before_allocation(write_workbook):
    distant = {'r="C2"': 'r="XFD1048576"'}
    with pytest.raises(mr.InputError, match="limit"):
        mr.load(write_workbook([HEADER, [1, 2, 4]], replacements=distant))


def test_open_document_spreadsheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ("".join(map(cell.format, row)) for row in [HEADER, [1, 2, 4]])
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    assert mr.load(tmp_path / "book.ods").ratings["rating"].tolist() == [4]
