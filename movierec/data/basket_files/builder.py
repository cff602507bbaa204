"""Build baskets from the cells of a file, once its layout is known."""

import re
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.csr import encode_labels, pack_codes
from movierec.core.errors import InputError
from movierec.core.jit import Array
from movierec.data.basket_files.layout_detection import (
    FALSE_FLAGS,
    FLAGS,
    TRUE_FLAGS,
    Layout,
    drop_total_rows,
    match_all,
)
from movierec.data.basket_files.ragged_table import (
    MISSING,
    RaggedTable,
    expand_list_cells,
    format_skipped,
)
from movierec.io.converters import NUMBER

_INTEGER = r"(0|-?[1-9][0-9]{0,17})(\.0)?"  # pandas writes 4.0 in a column with missing values
_PLACEHOLDER = f"{MISSING}|[-–—=?]+"


def build_baskets(source_name: object, layout: Layout, skipped: list[str]) -> Baskets:
    """Build the baskets of `layout`, and append what is not used to `skipped`."""
    table, id_count, ids = layout.body, layout.id_column_count, None
    if layout.name != "lines" and len(layout.header or ()) > 1:
        table = table.take(np.flatnonzero(table.sizes > 1))
    if id_count or layout.name == "one-hot":
        table = drop_total_rows(table)
    if layout.name == "one-hot":
        table = _drop_placeholder_rows(table, id_count)
    skipped += [
        format_skipped(layout.title_count, "line", "at the top"),
        "the header" if layout.header and layout.name == "lines" else "",
        format_skipped(len(layout.body) - len(table), "line", "with a total or a note"),
    ]
    if id_count:
        skipped.append("the first column" if id_count == 1 else f"the first {id_count} columns")
        first_cells = table.values[table.get_column(0)]
        ids = _parse_integers(first_cells) if pd.Index(first_cells).is_unique else None
        table = table.take(slice(None), id_count)
    header = layout.header and layout.header[id_count:]
    if layout.name == "lines":
        table = expand_list_cells(source_name, table, None) if id_count else table
        baskets = _build_from_lines(table, len(header or ()) > 1, skipped)
        if not id_count and not baskets.sizes.all():
            baskets = baskets.take(baskets.sizes > 0)
    elif layout.name == "one-hot":
        baskets = _build_from_flags(source_name, table, _check_header(source_name, table, header))
    else:
        baskets = _build_from_attributes(table, _check_header(source_name, table, header), skipped)
    return Baskets(baskets.packed, baskets.vocabulary, ids)


def _drop_placeholder_rows(table: RaggedTable, id_count: int) -> RaggedTable:
    """Drop the units or separator rows of a one-hot table: those with only cells such as "-".

    If other rows use placeholders as false flags, such a row is an empty basket, unless it lacks
    the id that `id_count` requires.
    """
    cells = table.take(slice(None), id_count)
    is_placeholder = cells.match_values(_PLACEHOLDER)[cells.codes]
    if not is_placeholder.any():
        return table
    rows = np.repeat(np.arange(len(table)), cells.sizes)
    has_placeholder = np.bincount(rows[is_placeholder], minlength=len(table)) > 0
    has_flag = np.bincount(rows[~is_placeholder & (cells.codes > 0)], minlength=len(table)) > 0
    is_dropped = has_placeholder & ~has_flag
    if (has_placeholder & has_flag).any():
        is_dropped &= table.match_values(f"{_PLACEHOLDER}|")[table.get_column(0)] & bool(id_count)
    return table.take(np.flatnonzero(~is_dropped))


def _parse_integers(values: Array) -> Array:
    """Convert strings to integers if all are plain integers; else return them unchanged."""
    if match_all(_INTEGER, values):
        return np.array([int(value.removesuffix(".0")) for value in values], np.int64)
    return values


def _build_from_lines(table: RaggedTable, has_columns: bool, skipped: list[str]) -> Baskets:
    is_used = np.r_[False, table.counts[1:] > 0]
    is_missing = is_used & table.match_values(MISSING)
    if is_missing.any() and (
        match_all(NUMBER, table.values[is_used & ~is_missing])
        or _is_padding(table, is_missing, has_columns)
    ):
        skipped.append(_describe_missing(table.values[table.codes[is_missing[table.codes]]]))
        is_used &= ~is_missing
    codes, item_of_code, labels = encode_labels(_parse_integers(table.values[is_used]))
    item_of_value = np.full(len(table.values), -1)
    item_of_value[is_used] = item_of_code[codes]
    return Baskets(pack_codes(table.indptr, table.codes, item_of_value), labels)


def _is_padding(table: RaggedTable, is_missing: Array, has_columns: bool) -> bool:
    """Return whether words such as NA only pad the rows to one width, as R and pandas do.

    Without a header, items must also move between columns, or NA may be one column's value.
    """
    is_item = (table.codes > 0) & ~is_missing[table.codes]
    precedes_item = is_missing[table.codes] & np.append(is_item[1:], False)
    precedes_item[table.indptr[1:] - 1] = False
    if precedes_item.any() or np.ptp(table.sizes):
        return False
    later_items = table.codes[is_item & (table.column_indices > 0)]
    return has_columns or bool(np.isin(later_items, table.get_column(0)).any())


def _describe_missing(cells: Any) -> str:
    words = " or ".join(map(repr, sorted(set(cells))[:3]))
    return format_skipped(len(cells), "cell", f"of {words}, as missing")


def _check_header(source_name: object, table: RaggedTable, header: list[str] | None) -> list[Any]:
    if header is None:
        return list(range(table.sizes.max(initial=0)))
    if not all(header) or table.take(slice(None), len(header)).codes.any():
        raise InputError(f"{source_name} has a column without a header. Name it, or remove it.")
    return list(_parse_integers(np.array(header, object)).tolist())


def _build_from_flags(source_name: object, table: RaggedTable, header: list[Any]) -> Baskets:
    is_true = np.zeros(len(table.values), bool)
    for code in np.flatnonzero(table.counts):
        word = table.values[code].lower().replace(",", ".")
        if word not in FLAGS and not (re.fullmatch(NUMBER, word) and float(word) >= 0):
            cell = np.argmax(table.codes == code)
            raise InputError(
                f"{source_name} has {table.values[code]!r:.60} in row "
                f"{np.searchsorted(table.indptr, cell, 'right'):,} of its column "
                f"{header[table.column_indices[cell]]!r}, but expected a flag or a quantity. "
                "Correct it, or remove the column."
            )
        is_true[code] = word in TRUE_FLAGS or (word not in FALSE_FLAGS and float(word) > 0)
    codes, item_of_code, labels = encode_labels(pd.Series(header).to_numpy())
    columns = table.column_indices.clip(max=len(header) - 1)  # any further cells are blank
    return Baskets(
        pack_codes(table.indptr, columns, item_of_code[codes], is_true[table.codes]), labels
    )


def _build_from_attributes(table: RaggedTable, header: list[Any], skipped: list[str]) -> Baskets:
    columns, missing_cells = {}, []
    for index in range(len(header)):
        codes, distinct = pd.factorize(table.get_column(index))
        values, is_missing = table.values[distinct], table.match_values(MISSING, distinct)
        if match_all(NUMBER, values[is_value := ~is_missing & (distinct > 0)]):
            missing_cells += values[codes[is_missing[codes]]].tolist()
            values[is_missing], values[is_value] = "", _parse_integers(values[is_value])
        columns[index] = values[codes]
    skipped.append(_describe_missing(missing_cells))
    return Baskets.from_attributes(pd.DataFrame(columns, dtype=object).set_axis(header, axis=1))
