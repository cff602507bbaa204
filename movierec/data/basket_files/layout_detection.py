"""Detect whether a file has one basket a line, a column for each item, or another layout.

A header must be among the first lines. Every other test uses all rows, in any order.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_list
from movierec.core.jit import Array
from movierec.data.basket_files.ragged_table import MISSING, RaggedTable
from movierec.io.columns import is_default_header, is_unnamed
from movierec.io.converters import FALSE_WORDS, MISSING_WORDS, NUMBER, TRUE_WORDS
from movierec.io.delimited import make_first_line_error

TRUE_FLAGS = {*TRUE_WORDS, "t", "yes", "y", "x", "✓", "wahr", "vrai", "verdadero"}
FALSE_FLAGS = {*FALSE_WORDS, *MISSING_WORDS, "f", "no", "n", "?", "", "falsch", "faux", "falso"}
FLAGS = TRUE_FLAGS | FALSE_FLAGS
TOTAL_LABEL = r"(?i)(grand |sub)?totals?:?|sum:?"
_BASKET_HEADER = (
    r"(?i)(basket|order|transaction|trans|invoice|receipt|bill|session|user|customer|member)"
    r"[ _.-]?(id|no\.?|nr|number|#|)|tid"
)
_ID_HEADER = rf"{_BASKET_HEADER}|id|.+[ _.-]id|(?-i:.*[a-z]I[dD])|no\.?|#|index|unnamed: 0|"
_ITEM_HEADER = r"(?i)(item|product|movie)[ _.-]?(id|no|number|name|description|)|sku|stock ?code"
_LIST_HEADER = r"(?i)(item|product|movie|transaction|basket)(s|\(s\)|[ _]?(list|set))"
_NUMBERED_HEADER = r"(?i)(item|product|movie|column|col|v|x)[ _.-]?[0-9]+"
_TITLE = r"(?i).*(\b(exported|export|report|baskets|transactions|sales|orders|data)\b.*|:)"
_ORANGE_TYPES = {"d", "c", "s", "discrete", "continuous", "string", "time"}
_ORANGE_ROLES = {"", "class", "meta", "ignore", "weight", "c", "m", "i", "w"}
_ID = r"[A-Za-z#_-]{0,12}\d[\d./: -]*|(?=.*\d)[0-9a-fA-F-]{16,}"
_TIME = r"1\d{9}(\d{3})?|[89]\d{8}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T].*)?"
_AMOUNT = rf"{NUMBER}|\d+,\d+"
_MAX_TITLE_LINES = 10
_MAX_RECORD_WIDTH = 8  # logs have few columns; wider rectangles are encoded attributes, like chess
_SIGNIFICANCE = 0.01  # a pattern that baskets show less often than this indicates another layout


class Layout(NamedTuple):
    """A detected layout. In `body`, the baskets follow `id_column_count` columns."""

    name: str
    body: RaggedTable
    header: list[str] | None = None
    id_column_count: int = 0
    title_count: int = 0


def match_all(pattern: str, cells: Iterable[str]) -> bool:
    """Return whether there are cells, and `pattern` matches each in full."""
    cells = list(cells)
    return bool(cells) and all(map(re.compile(pattern).fullmatch, cells))


def detect_layout(
    source_name: object,
    table: RaggedTable,
    layout: str | None,
    header: bool | None,
    ids: bool | None,
    part_count: int = 1,
) -> Layout:
    """Infer what the options leave open, or raise an error that names the options.

    `table` holds `part_count` files, each of which may repeat the header.
    """
    if not len(table):
        raise InputError(f"{source_name} is empty, so there are no baskets.")
    # A title above a table fills one cell, and occurs nowhere else.
    head = [table.get_row(index) for index in range(min(len(table), _MAX_TITLE_LINES))]
    top = next((index for index, row in enumerate(head) if sum(map(bool, row)) > 1), 0)
    is_unique = [table.count_recurrences(index) <= part_count for index in range(top + 1)]
    top = top if all(is_unique[:top]) else 0
    first, body = head[top], _get_body(table, top, part_count)
    has_id_header = match_all(_ID_HEADER, first[:1])
    # Orange writes a row of types, and one of roles, below the header.
    types = set(body.get_row(0)) if len(body) > 1 and header is not False else set()
    if (
        types
        and types <= _ORANGE_TYPES
        and table.counts[np.isin(table.values, list(types))].sum() <= len(first) + 1
    ):
        body = body.take(slice(1 + (set(body.get_row(1)) <= _ORANGE_ROLES), None))
        is_one_hot = {value.lower() for value in body.get_used_values()} <= FLAGS
        layout, header = layout or ("one-hot" if is_one_hot else "attributes"), True

    if layout in ("one-hot", "attributes"):
        if header is None and _resembles_body(first, body):
            raise make_first_line_error(source_name, first, "a header", "a row")
        if header is False:
            body, has_id_header = table.take(slice(top, None)), False
        if ids is None:
            ids = has_id_header or (layout == "one-hot" and _has_id_column(body))
        return Layout(layout, body, None if header is False else first, int(ids), top)
    if header is not False and len(body):
        id_count = int(has_id_header or _has_id_column(body) if ids is None else ids)
        if not layout and _is_one_hot(first[id_count:], body, id_count):
            return Layout("one-hot", body, first, id_count, top)
        if (id_count := _count_columns_before_items(first, body, is_unique[top])) >= 0:
            return Layout(
                "lines", body, first, id_count if ids is None else max(id_count, 1) * ids, top
            )
    if not (layout or ids) and (cause := _find_table_evidence(first, body, is_unique[top], header)):
        raise make_table_error(source_name, cause, first)

    # What remains is one basket a line, perhaps below a header, and perhaps after ids.
    first = head[0]
    if header is None and len(table) > 1 and is_unique[0]:
        header = len(first) == 1 and (
            match_all(f"{_LIST_HEADER}|{_ITEM_HEADER[4:]}|{_BASKET_HEADER[4:]}", first)
            or (first == ["0"] and not head[1][0][:1].isdigit())  # pandas' name for a column
        )
        if (
            not (header or layout or (ids and len(first) == 1))
            and len(table) > 2
            and _is_improbable(first, table)
        ):
            raise make_first_line_error(source_name, first, "a title or a header", "a basket")
    if header and ids is None and len(first) > 1 and match_all(_ID_HEADER, first[:1]):
        ids = True
    body = _get_body(table, 0, part_count) if header else table.take(slice(top, None))
    if ids is None and _starts_with_ids(body):
        raise InputError(
            f"{source_name} has lines that start with {body.get_row(0)[0]!r}, "
            f"{body.get_row(1)[0]!r} and so on. If those are the baskets' ids, give ",
            Option("ids", True), ". If they are items, give ", Option("ids", False), ".",
        )  # fmt: skip
    has_title = ids and not header and not match_all(_ID, first[:1])
    body = body if header or has_title else table
    return Layout("lines", body, first if header else None, int(bool(ids)), top if has_title else 0)


def make_table_error(source_name: object, cause: str, header: Sequence[Any]) -> InputError:
    """Build the error for a table whose layout must be given, suggesting columns of `header`."""
    baskets = _find_headers(header, _BASKET_HEADER)
    items = _find_headers(header, _ITEM_HEADER) + _find_headers(header, _LIST_HEADER)
    basket, item = (baskets[0], items[0]) if baskets and items else (0, 1)
    return InputError(
        f"{source_name} looks like a table, since {cause}. If it has a row for each item, select "
        "its columns by header or by position from 0, as in ", Option("basket", basket), " and ",
        Option("item", item), ". If it has a column for each item, give ",
        Option("layout", "one-hot"), ", or for each attribute, ", Option("layout", "attributes"),
        ". If each line is a basket, give ", Option("layout", "lines"), ".",
    )  # fmt: skip


def _find_headers(header: Sequence[Any], pattern: str) -> list[Any]:
    return [name for name in header if match_all(pattern, [str(name)])]


def _get_body(table: RaggedTable, header_index: int, part_count: int) -> RaggedTable:
    """Return the rows below the header, without the copies of it that start later parts."""
    body, header = table.take(slice(header_index + 1, None)), table.get_row(header_index)
    is_candidate = (body.get_column(0) == table.get_column(0)[header_index]) & (part_count > 1)
    copies = [
        index for index in np.flatnonzero(is_candidate).tolist() if body.get_row(index) == header
    ]
    return body.take(np.delete(np.arange(len(body)), copies)) if copies else body


def _get_values(table: RaggedTable, codes: Array) -> list[str]:
    """Return the distinct values of `codes`, other than missing values and totals' labels."""
    used = np.flatnonzero(np.bincount(codes))
    return list(table.values[used[~table.match_values(f"{MISSING}|{TOTAL_LABEL}|", used)]])


def _is_distinct(codes: Array) -> bool:
    return bool(np.bincount(codes).max(initial=0) <= 1)


def _resembles_body(first: list[str], body: RaggedTable) -> bool:
    """Return whether most cells of a presumed header recur in their own columns."""
    recurs = [name in _get_values(body, body.get_column(i)) for i, name in enumerate(first) if name]
    return 2 * sum(recurs) > len(recurs) and not is_default_header(first)


def _has_id_column(body: RaggedTable) -> bool:
    """Return whether the first column of a presumed one-hot table identifies its rows."""
    values = _get_values(body, body.get_column(0))
    if match_all(_AMOUNT, values):
        return len(body) > 3 and _is_distinct(body.get_column(0)) and "0" not in values
    return bool(values) and not any(v.lower() in FLAGS or match_all(_AMOUNT, [v]) for v in values)


def _is_one_hot(items: list[str], table: RaggedTable, id_column_count: int) -> bool:
    """Return whether `items` heads columns of flags, or of quantities that are often 0."""
    names = {item.lower() for item in items}
    is_full = np.mean(table.sizes >= len(items) + id_column_count) >= 0.5
    if len(items) < 2 or not is_full or (names <= FLAGS and not is_default_header(items)):
        return False
    body = drop_total_rows(table).take(slice(None), id_column_count)
    if body.take(slice(None), len(items)).codes.any():
        return False
    values = {value.lower() for value in body.get_used_values()}
    if values <= FLAGS:
        has_one_flag = len({value[0] for value in values & TRUE_FLAGS}) == 1  # x and y may be items
        return has_one_flag and (len(items) > 2 or not names & values)
    if match_all(_NUMBERED_HEADER, items) or _find_headers(items, f"{_ITEM_HEADER}|{_AMOUNT}"):
        return False
    if not match_all(_AMOUNT, values - FALSE_FLAGS) or not values & {"0", "0.0", "0,0"}:
        return False
    is_zero = np.array([value.lower() in FALSE_FLAGS for value in body.values])[body.codes]
    zero_fractions = np.bincount(body.column_indices, is_zero)[: len(items)] / len(body)
    return bool(zero_fractions.mean() >= 0.25 and zero_fractions.all())


def drop_total_rows(table: RaggedTable) -> RaggedTable:
    """Drop the rows whose first cell is a label such as Total."""
    return table.take(np.flatnonzero(~table.match_values(TOTAL_LABEL)[table.get_column(0)]))


def _count_columns_before_items(first: list[str], body: RaggedTable, is_unique: bool) -> int:
    """Count the columns before those that the header `first` marks as items, or return -1."""
    has_index = is_unnamed(first[0])
    if is_default_header(first[has_index:]):
        # Among plain integers, 0 1 2 is as likely to be a basket.
        is_header = has_index or not match_all(r"\d+", body.get_used_values())
        return (
            int(has_index)
            if is_header and len(first) > 1 and (body.sizes == len(first)).all()
            else -1
        )
    if not is_unique or len(first) < 2:
        return -1
    if len(first) == 2 and match_all(_LIST_HEADER, first[1:]):
        return 1 if _is_distinct(body.get_column(0)) else -1
    numbered = _find_headers(first, _NUMBERED_HEADER)
    numbers = [int(re.sub(r"\D", "", name)) for name in numbered]
    is_numbered = numbered and first[-len(numbered) :] == numbered and set(np.diff(numbers)) == {1}
    return len(first) - len(numbered) if is_numbered else -1


def _is_improbable(first: list[str], table: RaggedTable) -> bool:
    """Return whether a first line whose cells occur nowhere else is unlikely to be a basket."""
    cells = list(filter(None, first))
    if match_all(_ID, cells[:1]):
        return False
    # By Good and Turing's estimate, this is the probability that an item is new.
    counts = table.counts[1:]
    new_fraction = (np.count_nonzero(counts == 1) - len(cells) + 1) / counts.sum()
    is_title = len(cells) <= 2 and " " in cells[0] and match_all(_TITLE, cells[:1])
    is_above_numbers = match_all(_ID, set(table.get_used_values()) - set(cells))
    return (
        is_title
        or is_above_numbers
        or (len(table) > 3 and new_fraction ** len(cells) < _SIGNIFICANCE)
    )


def _find_table_evidence(
    first: list[str], body: RaggedTable, is_unique: bool, header: bool | None
) -> str | None:
    """Return evidence that the columns have meanings of their own, which baskets' do not."""
    known_headers = f"{_ID_HEADER[:-1]}|{_ITEM_HEADER[4:]}|{_LIST_HEADER[4:]}"
    has_names = len(first) > 1 and is_unique and _find_headers(first, known_headers)
    if has_names and header is not False and not (header and _is_distinct(body.get_column(0))):
        return f"it starts with the column names {format_list(first, 6)}"
    if header is not None or len(body) < 2:
        return None
    # As users and record types do, unlike items. Repeats of a few whole baskets are no evidence.
    first_counts = np.bincount(body.get_column(0), minlength=len(body.values))
    is_narrow = np.median(body.sizes) <= _MAX_RECORD_WIDTH and len(body.get_used_values()) > 4
    is_separate = (
        body.sizes.min() > 1 and not (first_counts * (body.counts - first_counts))[1:].any()
    )
    if is_narrow and is_separate and max(6, 2 * int(np.count_nonzero(first_counts))) <= len(body):
        return "its first column repeats, and shares no value with the others"
    width = int(np.bincount(body.sizes).argmax())
    matrix = body.take(np.flatnonzero(body.sizes == width)).codes.reshape(-1, width)
    if width < 2 or len(matrix) < 0.95 * len(body) - (len(body) > 5):  # a last line may be a total
        return None
    columns = [_get_values(body, column) for column in matrix.T]
    types = [_classify_values(values) for values in columns]
    if any(
        t in ("numbers", "times")
        and _classify_values([name]) == "words"
        and name.lower() not in MISSING_WORDS
        for t, name in zip(types, first, strict=False)
    ):
        return f"it starts with the column names {format_list(first, 6)}"
    if (
        _is_distinct(matrix[:, 0])
        and match_all(_ID, columns[0])
        and set(types[1:]) <= {"words", None}
    ):
        return None  # ids before baskets, which _starts_with_ids reports
    if len(distinct_types := sorted(set(filter(None, types[: None if matrix.all() else 2])))) > 1:
        return f"it has columns of {' and of '.join(distinct_types)}"
    ordered = np.sort(matrix, axis=1)
    has_repeat = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] > 0)).any(axis=1)
    if matrix.all() and has_repeat.sum() >= max(2, 0.2 * len(matrix)):
        return "many lines contain a value twice"
    is_uneven = is_narrow and matrix.all() and _has_uneven_columns(matrix, body.values)
    return "its columns contain different values" if is_uneven else None


def _classify_values(values: list[str]) -> str | None:
    """Return the type of all `values`, or None if they are mixed or missing."""
    patterns = {"times": _TIME, "numbers": _AMOUNT, "words": rf"(?s)(?!({_ID})$).+"}
    return next((name for name, pattern in patterns.items() if match_all(pattern, values)), None)


def _has_uneven_columns(matrix: Array, values: Array) -> bool:
    """Return whether rows are unsorted, and a chi-squared test finds that columns differ."""
    numeric_order = sorted(range(len(values)), key=lambda code: (len(values[code]), values[code]))
    if any((np.diff(np.argsort(o)[matrix]) > 0).all() for o in (numeric_order, np.argsort(values))):
        return False
    counts = np.array([np.bincount(column, minlength=len(values)) for column in matrix.T])
    counts = counts[:, counts.any(axis=0)]
    statistic = (len(counts) * counts.var(axis=0) / counts.mean(axis=0)).sum()
    degrees = counts.size - counts.shape[1]
    return bool(statistic > degrees + 5 * np.sqrt(2 * degrees))  # five standard deviations


def _starts_with_ids(table: RaggedTable) -> bool:
    """Return whether the first cells look like ids, and are distributed unlike the other cells."""
    column = table.get_column(0)
    firsts = _get_values(table, column)
    other_counts = (table.counts - np.bincount(column, minlength=len(table.values)))[1:].astype(
        float
    )
    others = table.values[1:][other_counts > 0]
    if len(table) < 2 or not len(others) or not match_all(_ID, firsts):
        return False
    if not any(map(re.compile(_ID).fullmatch, others)):  # numbers, and then words
        return _is_distinct(column) or table.sizes.min() < table.sizes.max()
    if not _is_distinct(column) or len(table) < 4:
        return False
    numbers = [int(re.sub(r"\D", "", value)[:18] or 0) for value in firsts]
    # As in the birthday problem, this is the number of repeats expected among as many items.
    collision_rate = (other_counts * (other_counts - 1)).sum() / other_counts.sum() ** 2
    expected_repeats = collision_rate * len(table) * (len(table) - 1) / 2
    return bool(np.ptp(numbers) == len(numbers) - 1 or np.exp(-expected_repeats) < _SIGNIFICANCE)
