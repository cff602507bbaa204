"""Pack baskets from lists of items, long tables and tables of attributes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.csr import check_unique_columns, encode_labels, pack_codes
from movierec.core.counting.csr import CsrBaskets, compute_offsets
from movierec.core.errors import InputError
from movierec.core.frames import convert_to_pandas
from movierec.core.id_map import to_label_array
from movierec.core.jit import Array

_ID_COLUMN = re.compile(
    r"(?i)(basket|order|transaction|invoice|user|customer)[ _.-]?(id|no|number|)"
)
_ONE_HOT_MESSAGE = "rows holds only flags, 0 and 1. Pass a one-hot table to Baskets.from_matrix."
_LIST_TYPES = list, set, frozenset, np.ndarray  # a tuple is a single item


def pack_transactions(rows: Any) -> tuple[CsrBaskets, Array]:
    """Pack an iterable of baskets; also return the item labels."""
    baskets = _list_baskets(convert_to_pandas(rows))
    if not set(map(type, baskets)) <= {list, tuple}:
        baskets = [_list_items(row, index) for index, row in enumerate(baskets)]
    sizes = np.fromiter(map(len, baskets), np.int64, len(baskets))
    code_of_item: dict[Any, int] = defaultdict(count().__next__)
    items = chain.from_iterable(baskets)
    try:
        codes = np.fromiter(map(code_of_item.__getitem__, items), np.int32, sizes.sum())
    except TypeError:
        index = next(k for k, row in enumerate(baskets) if not pd.api.types.is_hashable(tuple(row)))
        raise InputError(
            f"Basket {index} is {baskets[index]!r:.60}, but an item must be a number, text "
            "or a tuple."
        ) from None
    # Unlike a dict, pandas detects missing values, and treats NaN in tuples as equal.
    distinct, indices, labels = encode_labels(to_label_array(code_of_item))
    item_of_code = np.append(indices, -1)[distinct]
    packed = pack_codes(compute_offsets(sizes), codes, item_of_code)
    is_rectangular = len(labels) == 2 and len(sizes) > 1 and sizes.min() == sizes.max()
    if is_rectangular and labels.tolist() == [0, 1] and len(packed.indices) < len(codes):
        raise InputError(_ONE_HOT_MESSAGE)
    return packed, labels


def _list_baskets(rows: Any) -> list[Any]:
    if isinstance(rows, pd.DataFrame) and rows.shape[1] == 1:
        rows = rows if (lists := _parse_list_column(rows.iloc[:, 0])) is None else lists
    if isinstance(rows, pd.DataFrame):
        if name := next(filter(_ID_COLUMN.fullmatch, map(str, rows.columns)), None):
            raise InputError(
                f"The column {name!r} would be taken for items. If the table has a row for each "
                "item, or a column of lists, pass it to Baskets.from_frame. If rows are baskets, "
                "drop that column."
            )
        if rows.size and rows.isin([0, 1]).all(axis=None):
            raise InputError(_ONE_HOT_MESSAGE)
        rows = rows.to_numpy(object)
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InputError(
            f"rows must be an iterable of baskets, got {rows!r:.60}. "
            "To read a file, use read_baskets."
        )
    return list(rows.values() if isinstance(rows, Mapping) else rows)


def _list_items(row: Any, index: int) -> list[Any]:
    if pd.api.types.is_scalar(row) and pd.isna(row):  # a null in a column of lists
        return []
    if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
        raise InputError(
            f"Basket {index} is {row!r:.60}, not a list of items. "
            'Write baskets as [["milk", "bread"], ["milk"]].'
        )
    return row.tolist() if isinstance(row, np.ndarray) else list(convert_to_pandas(row))


def _parse_list_column(column: pd.Series) -> pd.Series | None:
    """Return a column of lists, or of list literals such as "['tea']", as lists; else None."""
    if column.dtype.kind not in "OU" or not (has_value := column.notna().to_numpy()).any():
        return None
    first_cell = column.iloc[has_value.argmax()]
    if isinstance(first_cell, _LIST_TYPES):
        return column.astype(object)
    if not isinstance(first_cell, str):
        return None
    is_bracketed = column.str.startswith("[", na=False).to_numpy(bool)
    if not is_bracketed.any():
        return None
    from movierec.io.list_columns import parse_list_literal

    lists = column.astype(object).where(is_bracketed).map(parse_list_literal, "ignore")
    is_list = lists.notna().to_numpy()
    if (is_list == has_value).all():
        return lists
    if column[is_list].str.contains("""['",]""").any():  # unlike a title such as "[REC]"
        row = int((is_list != has_value).argmax())
        raise InputError(
            f"The column {column.name!r} holds lists, but row {row + 1:,} holds "
            f"{column.iloc[row]!r:.60}. Correct or drop that row."
        )
    return None


def pack_table(table: Any, basket: Any, item: Any) -> tuple[CsrBaskets, Array, Array]:
    """Apply `pack_long` to the columns `basket`, which may be a list of columns, and `item`."""
    table = _require_frame(table)
    header = list(table.columns)
    is_compound = isinstance(basket, list | tuple) and len(basket) > 0 and basket not in header
    keys = list(dict.fromkeys(basket)) if is_compound else [basket]
    for parameter, name in [*(("basket", key) for key in keys), ("item", item)]:
        if header.count(name) != 1:
            names = ", ".join(map(repr, header))
            raise InputError(f"{parameter}={name!r} must name exactly one column of {names}.")
    if item in keys:
        raise InputError(f"basket and item both name {item!r}. Name two different columns.")
    items = table[item].reset_index(drop=True)
    if (lists := _parse_list_column(items)) is not None:
        items = lists.explode()
        table = table[keys].take(items.index)
    if len(keys) == 1:
        return pack_long(table[keys[0]], items)
    # A row that lacks any part of the key has no group number, and so no basket.
    groups = table.groupby([table[key] for key in keys], observed=True)
    packed, labels, _ = pack_long(groups.ngroup().rename(" or ".join(map(str, keys))), items)
    return packed, labels, to_label_array(groups.size().index.tolist())


def _require_frame(table: Any) -> pd.DataFrame:
    if not isinstance(frame := convert_to_pandas(table), pd.DataFrame):
        raise InputError(f"table must be a DataFrame or an Arrow table, got {table!r:.60}.")
    return frame


def format_attribute_item(column: Any, value: Any) -> str:
    """Return the item for a cell. pandas stores 30 as 30.0 in a column with missing values."""
    is_integral = isinstance(value, float) and value.is_integer()
    return f"{column}={int(value) if is_integral else value}"


def pack_attributes(table: Any) -> tuple[CsrBaskets, Array]:
    """Pack a basket of "column=value" items for each row; also return the item labels."""
    check_unique_columns(table := _require_frame(table))
    items: list[str] = []
    codes = np.empty(table.shape, np.int32)
    for index, (name, column) in enumerate(table.items()):
        cell_codes, value_of_code, values = encode_labels(column)
        value_indices = np.append(value_of_code, -1)[cell_codes]
        codes[:, index] = np.where(value_indices < 0, -1, value_indices + len(items))
        items += [format_attribute_item(name, value) for value in values.tolist()]
    distinct, indices, labels = encode_labels(np.array(items, object))
    offsets = np.arange(len(table) + 1) * table.shape[1]
    return pack_codes(offsets, codes.ravel(), indices[distinct]), labels


def pack_long(
    basket_ids: pd.Series, items: pd.Series, mask: Array | None = None
) -> tuple[CsrBaskets, Array, Array]:
    """Pack the rows of two columns where `mask` is True; also return the labels and basket ids."""
    codes, item_of_code, labels = encode_labels(items)
    if isinstance(basket_ids.dtype, np.dtype) and basket_ids.dtype.kind in "iu" and len(codes):
        ids = basket_ids.to_numpy()
        offsets = np.concatenate([[0], 1 + np.flatnonzero(ids[1:] != ids[:-1]), [len(ids)]])
        ids = ids[offsets[:-1]]
        if (ids[1:] > ids[:-1]).all():  # the rows are sorted by basket, as ratings usually are
            return pack_codes(offsets, codes, item_of_code, mask), labels, ids
    basket_codes, basket_of_code, ids = encode_labels(basket_ids)
    baskets = np.append(basket_of_code, -1)[basket_codes]
    has_item = np.append(item_of_code >= 0, False)[codes]
    if len(orphans := np.flatnonzero(has_item & (baskets < 0))):
        raise InputError(
            f"Row {orphans[0] + 1:,} has the item {items.iloc[orphans[0]]!r} but no "
            f"{basket_ids.name!r}. Fill that column in, or drop such rows."
        )
    rows = np.flatnonzero(has_item if mask is None else has_item & mask)
    # Sorting keys that end in the row index is several times faster than a stable argsort.
    keys = np.sort(baskets[rows] << 32 | rows)
    offsets = keys.searchsorted(np.arange(len(ids) + 1) << 32)
    return pack_codes(offsets, codes[keys & (2**32 - 1)], item_of_code), labels, ids
