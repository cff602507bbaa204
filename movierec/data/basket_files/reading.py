"""Read baskets from a file in any supported layout."""

import os
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_list
from movierec.core.frames import is_frame
from movierec.core.validation import check_boolean, check_choice, reject_options
from movierec.data.basket_files import formats
from movierec.data.basket_files.builder import build_baskets
from movierec.data.basket_files.formats import read_arff
from movierec.data.basket_files.layout_detection import (
    TOTAL_LABEL,
    detect_layout,
    make_table_error,
)
from movierec.data.basket_files.ragged_table import (
    RaggedTable,
    detect_separator,
    expand_list_cells,
    format_skipped,
    normalize_item,
    split_lists,
)
from movierec.data.tables import Table, format_encodings, get_source_name, suggest_inspect
from movierec.io import converters
from movierec.io.columns import Column, choose_columns, normalize_header, pin_column
from movierec.io.delimited import (
    ARFF_SIGNATURE,
    HEAD_BYTES,
    blank_r_missing_values,
    check_separator,
    check_text_format,
)
from movierec.io.excel import read_sheet
from movierec.io.files import detect_format, list_parts, read_text

LAYOUTS = {
    "lines": "one basket a line",
    "one-hot": "a table with a column for each item",
    "attributes": "a table of attributes",
}
# The layouts that declare themselves, each with its signature and its reader.
_DECLARED_LAYOUTS = {
    "Weka's ARFF layout": (ARFF_SIGNATURE, read_arff),
    "SPMF's layout": (formats.SPMF_SIGNATURE, formats.read_spmf),
}
_FENCE = re.compile(rb"(?m)^ *```+ *\w* *$")
_COMMENTS = re.compile(rb"\A(?:[#%](?: .*)?\n|\n)*")
_QUANTITY_HEADER = (
    r"(?i)(order|item|sales?|)[ _.-]?(quantity|qty)[ _.-]?(ordered|sold|)|units|menge"
)


def read_baskets(
    path: Any,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    *,
    basket: str | int | Sequence[str | int] | None = None,
    item: str | int | None = None,
    ids: bool | None = None,
    layout: str | None = None,
    sheet: str | None = None,
) -> Baskets:
    """Read one basket a line, a table of order lines, a one-hot table, ARFF or SPMF.

    Items are trimmed, and become integers if all of them are plain integers. An ambiguous file is
    an error that names the option to give. `Baskets.describe` reports the layout and what was
    set aside.

    Parameters
    ----------
    path : str, path, list of paths or frame
        A text file, a workbook or a Parquet file; a glob, a list of files or a directory of
        Parquet parts; or a pandas, polars, Arrow or DuckDB table.
    sep : str, optional
        The character that separates items. By default it is detected.
    header : bool, optional
        Whether the first line is a header. By default it is detected.
    encoding : str, optional
        The encoding of a text file, such as "cp1252". By default it is detected.
    basket, item : str or int, optional
        The columns of a table with a row for each item, as headers or positions from 0. A list
        for `basket`, such as a member and a date, makes one key. `item` may be a column of lists.
    ids : bool, optional
        Whether each line starts with the id of its basket.
    layout : {"lines", "one-hot", "attributes"}, optional
        One basket a line; a column of flags or quantities for each item; or a column for each
        attribute, which gives items such as "sex=female".
    sheet : str, optional
        The sheet to read, in a workbook that has several.

    Returns
    -------
    Baskets

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "shop.csv")
    ...     _ = path.write_text("order,milk,tea\\nA1,2,0\\nA2,0,1\\n")
    ...     read_baskets(path).to_lists()
    [['milk'], ['tea']]
    """
    check_separator(sep)
    check_choice("lines" if layout is None else layout, "layout", LAYOUTS)
    for name, value in {"header": header, "ids": ids}.items():
        check_boolean(False if value is None else value, name)
    skipped: list[str] = []
    options = {"sep": sep, "header": header, "encoding": encoding, "sheet": sheet}
    with suggest_inspect(path):
        if basket is None and item is None:
            baskets, description = _read_any_layout(path, layout, ids, skipped, options)
        else:
            reject_options("The columns are selected", ids=ids, layout=layout)
            baskets, description = read_long_table(path, basket, item, skipped, **options)
    summary = (
        f"set aside {', '.join(filter(None, skipped))}" if any(skipped) else "nothing set aside"
    )
    if not len(baskets):
        raise InputError(
            f"{get_source_name(path)} has no baskets: read as {description}; {summary}."
        )
    baskets.reading = f"read as {description}; {summary}"
    return baskets


def _read_any_layout(
    source: Any, layout: str | None, ids: bool | None, skipped: list[str], options: dict[str, Any]
) -> tuple[Baskets, str]:
    """Return the baskets of `source`, and a description of its layout."""
    name, sep, header = get_source_name(source), options["sep"], options["header"]
    # A pipe can be read only once, so its first bytes cannot be examined in advance.
    parts = [
        (file, "text")
        if os.path.exists(str(file)) and not os.path.isfile(file)
        else detect_format(file)
        for file in ([] if is_frame(source) else list_parts(source))
    ]
    file_format = parts[0][1] if parts else "parquet"
    storage, na_count = f" in {len(parts):,} files" * (len(parts) > 1), 0
    if file_format != "text":
        reject_options(f"{name} is not a text file", encoding=options["encoding"])
    if file_format == "parquet":
        table = Table(source, {}, **options)
        cells = table.read_cells({label: i for i, label in enumerate(table.header or [])}, {})
        list_labels = [str(label) for label in cells if pa.types.is_nested(cells[label].type)]
        if len(list_labels) == 1 and not layout:
            return read_long_table(source, None, list_labels[0], skipped)
        text = (
            table.convert_cells(cells, {}, None).to_csv(index=False, lineterminator="\n").encode()
        )
        rows, header = RaggedTable.from_text(name, text, ","), bool(layout) or None
    elif file_format == "xlsx":
        text = "".join(read_sheet(file, options["sheet"])[1] for file, _ in parts).encode()
        rows = expand_list_cells(name, RaggedTable.from_text(name, text, ","), sep)
    else:
        reject_options(f"{name} is not a workbook", sheet=options["sheet"])
        texts = [read_text(file, options["encoding"], memory_map=True) for file, _ in parts]
        storage += format_encodings(encoding for _, encoding in texts)
        text, na_count = blank_r_missing_values(b"\n".join([*(utf8 for utf8, _ in texts), b""]))
        skipped.append(format_skipped(na_count, "cell", "of NA, as missing"))
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
        text, fence_count = _FENCE.subn(b"", text) if b"```" in text else (text, 0)
        skipped.append(format_skipped(fence_count, "Markdown fence"))
        head = text[:HEAD_BYTES].decode(errors="ignore")
        if layout != "lines":
            formats.reject_unsupported_layout(name, head)
        for description, (signature, read) in _DECLARED_LAYOUTS.items():
            if re.match(signature, head):
                cause = f"{name} is in {description}"
                reject_options(cause, sep=sep, header=header, ids=ids, layout=layout)
                transactions = read(name, text.decode(), skipped)
                return Baskets.from_transactions(transactions), description + storage
        rows = _split_text(name, text, sep, skipped)
    if layout is None:
        formats.reject_size_prefixes(name, rows)
    detected = detect_layout(name, rows, layout, header, ids, max(1, len(parts)))
    description, first = LAYOUTS[detected.name] + storage, rows.get_row(0)
    may_be_header = header is None and detected.body is rows and rows.count_recurrences(0) == 1
    # Parquet always names its columns. So does R, unless the first line recurs as items.
    if (file_format == "parquet" and not detected.header) or (
        may_be_header and na_count and not layout
    ):
        raise make_table_error(name, "it has named columns", first)
    if may_be_header and len(rows) > 1:
        description += f", including the first line ({format_list(first)}), which may be a header"
    return build_baskets(name, detected, skipped), description


def _split_text(name: object, text: bytes, sep: str | None, skipped: list[str]) -> RaggedTable:
    """Split `text` into cells, without Excel's sep= line and any comments at the top."""
    if sep is None and re.match(rb"(.*\n)?[\[{]", text):  # lists, perhaps below a header
        lines = [line.strip() for line in text.decode().split("\n") if line.strip()]
        header = [] if lines[0][0] in "[{" else [lines[:1]]
        if lists := split_lists(lines[len(header) :], delimited=False):
            return RaggedTable.from_lists(name, header + list(filter(None, lists)))
    check_text_format(name, text[:HEAD_BYTES].decode(errors="ignore"))
    if declared := re.match(rb'"?sep=(.)"?\n', text):
        sep, text = sep or declared[1].decode(), b"\n" + text[declared.end() :]
    top = _COMMENTS.findall(text[:HEAD_BYTES])[0]
    body = text[len(top) :]
    separator = sep or detect_separator(name, body if re.search(b"[,;|\t ]", body) else text)
    # A line such as "# 2 pencil,eraser" is a basket, since an item follows its separator directly.
    comment = rf"(?m)^(?!.*{re.escape(separator)}\w).+" if separator != " " else ".+"
    top, comment_count = re.subn(comment, "", top.decode())
    skipped.append(format_skipped(comment_count, "comment"))
    rows = RaggedTable.from_text(name, top.encode() + body, separator)
    return rows if sep or separator == " " else expand_list_cells(name, rows, None)


def read_long_table(
    source: Any, basket: Any, item: Any, skipped: list[str], **options: Any
) -> tuple[Baskets, str]:
    """Return the baskets and a description of the layout; append what is not used to `skipped`.

    Without `basket`, the column `item` must hold lists, and each row is a basket.
    """
    keys = list(basket) if isinstance(basket, list | tuple) else [basket] * (basket is not None)
    usage_error = InputError(
        "For a table with a row for each item, select different columns with ",
        Option("basket"), " and ", Option("item"), ".",
    )  # fmt: skip
    if item is None or len(set(map(normalize_header, [*keys, item]))) <= len(keys):
        raise usage_error
    names = ["basket"] if len(keys) == 1 else [f"basket's {key}" for key in keys]
    columns = {name: pin_column(Column("id"), key) for name, key in zip(names, keys, strict=True)}
    columns["item"] = pin_column(Column("id", lenient=True), item)
    table = Table(source, columns, **options)
    header = table.header or [""] * table.width
    indices = choose_columns(table.name, header, columns, False, bool(table.header))
    for index, name in enumerate(header):
        if re.fullmatch(_QUANTITY_HEADER, str(name)) and index not in indices.values():
            indices["quantity"], columns["quantity"] = index, Column("float32")
    cells = table.read_cells(indices, columns)

    def keep_rows(mask: Any, reason: str) -> None:
        if dropped_count := len(mask) - (pc.sum(mask).as_py() or 0):
            skipped.append(format_skipped(dropped_count, "row", reason))
            cells.update(table.take_rows(cells, mask))

    with table.locate_errors("item"):
        if converters.is_string(cells["item"]):
            cells["item"] = converters.convert_to_text(cells["item"])
        keep_rows(pc.invert(cells["item"].is_null(nan_is_null=True)), "without an item")
        if names and converters.is_string(first_key := cells[names[0]]):
            totals = (labels := pc.unique(first_key)).filter(
                converters.match_pattern(labels, TOTAL_LABEL)
            )
            keep_rows(pc.invert(pc.is_in(first_key, totals)), "with a total")
        if "quantity" in cells:
            quantities = converters.convert_to_numbers(
                cells["quantity"], "quantity", columns["quantity"]
            )
            keep_rows(pa.array(~(quantities <= 0)), "with a quantity of 0 or less")
    if not (row_count := len(items := cells["item"].combine_chunks())):
        raise InputError(
            f"{table.name} has no items in the column {item!r}: {', '.join(skipped) or 'no rows'}."
        )
    key_cells = {name: cells[name] for name in names} or {"row": pa.array(range(row_count))}
    if converters.is_string(items):
        encoded = items.dictionary_encode()
        distinct = list(map(normalize_item, encoded.dictionary.to_pylist()))
        has_one_row_each = (
            len(pa.table(key_cells).group_by(list(key_cells)).aggregate([])) == row_count > 2
        )
        items = pa.array(split_lists(distinct, delimited=has_one_row_each) or distinct).take(
            encoded.indices
        )
    if has_lists := pa.types.is_nested(items.type):  # an empty list is an empty basket
        items = pa.array([row or [None] for row in items.to_pylist()])
        key_cells, items = table.take_rows(key_cells, items.value_parent_indices()), items.flatten()
    elif not names:
        raise usage_error
    frame = table.convert_cells(key_cells | {"item": items}, columns | {"row": Column("id")}, None)
    skipped.append(format_skipped(frame["item"].isna().sum(), "missing item"))
    skipped += table.list_skipped(list(indices.values()))
    roles = ", ".join(f"{role} = {header[i] or i}" for role, i in indices.items())
    layout = "a column of lists" if has_lists else "a row for each item"
    baskets = Baskets.from_frame(frame, list(key_cells), "item")
    return baskets, f"a table with {layout} ({roles}){table.describe_storage()}"
