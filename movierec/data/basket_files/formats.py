"""Read the files of other miners, Weka's ARFF and SPMF's, or reject their layout by name."""

import re
from typing import NamedTuple

import numpy as np

from movierec.core.errors import InputError, Option
from movierec.data.basket_files.layout_detection import FLAGS, TRUE_FLAGS
from movierec.data.basket_files.ragged_table import RaggedTable, format_skipped, normalize_item

SPMF_SIGNATURE = r"(\s*+[#%].*\n)*+\s*@(CONVERTED_FROM_|ITEM=)"
_SPMF_COMMENTS = r"(\s*+[#%@].*\n)*+\s*+"
# The name of each layout that is not read, with its signature and its remedy.
_UNSUPPORTED_LAYOUTS = {
    "SPMF's layout of sequences": (
        rf"{_SPMF_COMMENTS}[-\d<> ]* -1 -2 *(\n|$)",
        "Baskets have no order: remove each -1 and -2, or put each itemset on a line.",
    ),
    "SPMF's layout with utilities": (
        rf"{_SPMF_COMMENTS}(\d+:-?[\d.]+:-?[\d.]+\n)*\d+( \d+)+:-?[\d.]+:[-\d. ]+(\n|:|$)",
        "Utilities are not mined: remove the rest of each line from its first colon.",
    ),
    "SPMF's layout with times": (
        rf"{_SPMF_COMMENTS}(\d+\|\d+\n)*\d+( \d+)+\|\d+ *(\n|$)",
        "Remove the bar and the time from each line.",
    ),
    "SPMF's layout of results": (
        r".* #SUP: ?\d",
        "It contains patterns: give the file that they were mined from.",
    ),
}
# As in Weka, commas and white space separate tokens, braces are tokens, and % starts a comment.
_TOKEN = re.compile(r"""%.*|[{}]|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_TYPES = ("numeric", "integer", "real")


def reject_unsupported_layout(source_name: object, head: str) -> None:
    """Reject a text whose first lines, `head`, are in a layout that does not hold baskets."""
    for name, (signature, remedy) in _UNSUPPORTED_LAYOUTS.items():
        if re.match(signature, head):
            raise _make_layout_error(source_name, name, remedy)


def reject_size_prefixes(source_name: object, table: RaggedTable) -> None:
    """Reject lines in which one of the first three cells always counts the cells after it."""
    # With rows of one length, a constant item could equal that count by chance.
    for index in range(3) if len(table) > 2 and np.ptp(table.sizes) else ():
        pairs = zip(table.get_column(index), table.sizes, strict=True)
        if all(table.values[code] == str(size - index - 1) for code, size in pairs):
            names = [
                "size, items",
                "id, size, items",
                "cSPADE and IBM Quest: sequence, time, size, items",
            ]
            remedy = f"Remove the first {['cell', 'two cells', 'three cells'][index]} of each line."
            raise _make_layout_error(source_name, f"a layout with sizes ({names[index]})", remedy)


def read_spmf(source_name: object, text: str, skipped: list[str]) -> list[list[str]]:
    """Read SPMF's transactions, with the item names that its @ITEM lines declare."""
    names = {code: normalize_item(name) for code, name in re.findall(r"@ITEM=(\d+)=(.+)", text)}
    lines = [line.split() for line in text.split("\n") if line.strip()[:1] not in "#%@"]
    return [[names.get(code, code) for code in line] for line in lines]


def _make_layout_error(source_name: object, name: str, remedy: str) -> InputError:
    return InputError(
        f"{source_name} is in {name}. {remedy} To read every cell as an item, give ",
        Option("layout", "lines"), ".",
    )  # fmt: skip


class _Attribute(NamedTuple):
    name: str
    values: dict[str, None] | None  # the declared values of a nominal attribute, in order
    is_numeric: bool


def read_arff(source_name: object, text: str, skipped: list[str]) -> list[list[str]]:
    """Return each instance's items, and append what is not used to `skipped`.

    An attribute gives the item name=value. It gives its name alone if it has one declared value,
    or if all attributes are flags: among other attributes, play=no is informative too.
    """
    attributes: list[_Attribute] = []
    instances: list[dict[int, str | None]] = []
    is_sparse, weight_count = False, 0
    for line_number, line in enumerate(text.split("\n"), 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        try:
            if tokens and tokens[0].lower() == "@attribute":
                attributes.append(_parse_attribute(tokens))
            elif tokens and tokens[0].lower() not in ("@relation", "@data"):
                if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                    tokens, weight_count = tokens[:-3], weight_count + (float(tokens[-2]) != 1)
                is_sparse |= tokens[0] == "{"
                instances.append(_parse_instance(tokens, attributes))
        except ValueError as error:
            raise InputError(
                f"{source_name}, line {line_number:,}: invalid ARFF: {error}."
            ) from error
    skipped.append(format_skipped(weight_count, "instance weight", "(each instance counts once)"))

    # Weka converts a CSV file's columns of 0 and 1 to numeric attributes.
    numbers = {v for row in instances for i, v in row.items() if attributes[i].is_numeric}
    is_one_hot = numbers <= {"0", "1", None} and all(map(_is_flag, attributes))

    def format_item(index: int, value: str | None) -> str | None:
        name, values, is_numeric = attributes[index]
        if value is None or (is_sparse and is_numeric and value == "0"):
            return None
        if values and len(values) == 1:
            return name
        return (name if value.lower() in TRUE_FLAGS else None) if is_one_hot else f"{name}={value}"

    # A sparse instance omits each nominal attribute that has its first declared value.
    defaults = {i: next(iter(a.values)) for i, a in enumerate(attributes) if a.values and is_sparse}
    defaults = {index: value for index, value in defaults.items() if format_item(index, value)}
    rows = ((defaults | instance).items() for instance in instances)
    return [[item for cell in row if (item := format_item(*cell))] for row in rows]


def _is_flag(attribute: _Attribute) -> bool:
    values = set(map(str.lower, attribute.values or ()))
    return attribute.is_numeric or (len(values) == 2 and values <= FLAGS)


def _parse_attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 3:
        raise ValueError("expected a name and a type after @attribute")
    name, data_type = normalize_item(_unquote_string(tokens[1])), tokens[2].lower()
    if data_type == "{" and tokens[-1] == "}":
        return _Attribute(name, dict.fromkeys(map(_unquote_string, tokens[3:-1])), False)
    if data_type not in (*_NUMERIC_TYPES, "string", "date"):
        raise ValueError(
            f"{name!r} must be nominal, numeric, string or date, got {data_type!r:.60}"
        )
    return _Attribute(name, None, data_type in _NUMERIC_TYPES)


def _parse_instance(tokens: list[str], attributes: list[_Attribute]) -> dict[int, str | None]:
    """Map attribute indices to values, or to None for the missing value, an unquoted ?."""
    if tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0:
        cells = dict(zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True))
    elif len(tokens) == len(attributes):
        cells = dict(enumerate(tokens))
    else:
        raise ValueError(f"expected {len(attributes)} values, got {len(tokens)}")
    instance: dict[int, str | None] = dict.fromkeys(cells)
    for index, token in cells.items():
        if not 0 <= index < len(attributes):
            raise ValueError(f"there is no attribute at index {index}")
        if token != "?":
            (name, values, is_numeric), value = attributes[index], _unquote_string(token)
            if values is not None and value not in values:
                raise ValueError(f"{value!r:.60} is not a declared value of {name!r}")
            instance[index] = f"{float(value):.15g}" if is_numeric else value
    return instance


def _unquote_string(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
