"""Convert the sheets of a workbook to CSV text, so that one reader finds the columns of both."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

from movierec.core.errors import InputError, Option
from movierec.io.files import File, check_expansion, check_zip, get_stored_size, read_bytes

_UNCALCULATED = "#UNCALCULATED!"  # replaces a formula that has no cached value
_PERCENT_FORMAT_IDS = {b"9", b"10"}  # the built-in formats 0% and 0.00%
_CELL_BYTES = 8  # calamine holds a sheet as a dense array, in which a blank cell costs this or more
_CELL = re.compile(rb"<(?P<tag>(?P<ns>\w+:|)c) (?P<attributes>[^>]*)(?<!/)>(?P<body>[^\0]*?)</\1>")


def read_sheets_as_csv(file: File) -> dict[str, str]:
    """Return the CSV text of each visible sheet that is not blank, by the sheet's name.

    Error values such as #N/A become blank cells, and a percentage is written as 95%.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = io.BytesIO(read_bytes(file))
    try:
        if content.getvalue().startswith(b"PK"):
            check_zip(file, content)
            content = _annotate_cells(file, content)
        workbook = CalamineWorkbook.from_filelike(content)
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is not a readable workbook ({error}). Save it as CSV.") from error
    texts, total_length, stored_size = {}, 0, get_stored_size(file)
    for name, sheet in sheets.items():
        output = io.StringIO()
        writer = csv.writer(output)
        for row in sheet.iter_rows() if sheet.height else ():
            total_length += writer.writerow(map(_format_cell, row))
            check_expansion(file, stored_size, total_length)  # cells can share one long string
        texts[name] = output.getvalue()
    return {name: text for name, text in texts.items() if text.strip(',"\r\n')}


def read_sheet(
    file: File, sheet: str | None, is_candidate: Callable[[str], bool] = bool
) -> tuple[str, str]:
    """Return the name for messages and the CSV text of `sheet`, or else of the one candidate."""
    texts = read_sheets_as_csv(file)
    names = [name for name, text in texts.items() if len(texts) > 1 and is_candidate(text)]
    names = [str(sheet)] if sheet in texts else names or list(texts)
    if not names:
        raise InputError(f"{file} is empty.")
    if len(names) > 1 or sheet not in (None, *names):
        cause = "several sheets" if sheet is None else f"no sheet {sheet!r}"
        raise InputError(
            f"{file} has {cause}. Give ", Option("sheet", names[0]), f" or another of {names}."
        )
    source_name = f"{file} (sheet {names[0]!r})"
    if cell := re.search(rf"{_UNCALCULATED}(\w*)", texts[names[0]]):
        raise InputError(
            f"{source_name}: the formula in cell {cell[1]} has no cached value. Open the workbook "
            "in a spreadsheet program and save it, which calculates its formulas."
        )
    return source_name, texts[names[0]]


def _format_cell(value: Any) -> Any:
    """Write 4.0 as 4. Past 15 digits a number has been rounded, and keeps its exponent."""
    if isinstance(value, float) and value.is_integer():
        return int(value) if abs(value) < 1e15 else f"{value:.14e}"
    return value


def _annotate_cells(file: File, content: io.BytesIO) -> io.BytesIO:
    """Rewrite percentages and uncalculated formulas as text, because calamine exposes neither."""
    output = io.BytesIO()
    with zipfile.ZipFile(content) as source, zipfile.ZipFile(output, "w") as target:
        styles = source.read("xl/styles.xml") if "xl/styles.xml" in source.namelist() else b""
        percent_styles = _find_percent_styles(styles)
        for name in dict.fromkeys(source.namelist()):
            xml = source.read(name)
            if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name):
                _check_sheet_area(file, xml)
                if percent_styles or re.search(rb"[<:]f[ >]", xml):
                    xml = _CELL.sub(lambda cell: _annotate_cell(cell, percent_styles), xml)
            target.writestr(name, xml)
    output.seek(0)
    return output


def _find_percent_styles(styles: bytes) -> set[bytes]:
    """Return the indices of the cell styles whose number format multiplies by 100."""
    format_ids = set(_PERCENT_FORMAT_IDS)
    for element in re.findall(rb"[<:]numFmt [^>]*", styles):
        if b"%" in re.sub(rb"&quot;.*?&quot;|\\.", b"", element):  # a quoted % is only a label
            format_ids.update(re.findall(rb'numFmtId="(\d+)"', element))
    cell_styles = re.findall(rb"[<:]xf\b[^>]*>", b"".join(styles.split(b"cellXfs")[1:2]))
    return {
        b"%d" % index
        for index, style in enumerate(cell_styles)
        if format_ids.intersection(re.findall(rb'numFmtId="(\d+)"', style))
    }


def _annotate_cell(cell: re.Match[bytes], percent_styles: set[bytes]) -> bytes:
    attributes = dict(re.findall(rb'(\w+)="([^"]*)"', cell["attributes"]))
    value = re.search(rb"[<:]v>([-+.\deE]+)<", cell["body"])
    if attributes.get(b"t", b"n") != b"n":
        return cell[0]
    if value and attributes.get(b"s") in percent_styles:
        text = b"%.15g%%" % (100 * float(value[1]))
    elif not value and re.search(rb"[<:]f[ >]", cell["body"]):
        text = _UNCALCULATED.encode() + attributes.get(b"r", b"")
    else:
        return cell[0]
    start_tag = re.sub(rb'\bt="n"', b"", cell["attributes"]) + b' t="str"'
    tag, prefix = cell["tag"], cell["ns"]
    return b"<%b %b><%bv>%b</%bv></%b>" % (tag, start_tag, prefix, text, prefix, tag)


def _check_sheet_area(file: File, xml: bytes) -> None:
    """Reject a sheet whose filled cells lie so far apart that its dense array would not fit."""
    references = re.findall(rb'c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', xml) or [(b"A", b"1")]
    letters = max({letters for letters, _ in references}, key=lambda text: (len(text), text))
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    check_expansion(file, get_stored_size(file), _CELL_BYTES * width * int(references[-1][1]))
