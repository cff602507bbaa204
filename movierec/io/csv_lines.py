"""Format a frame's rows as CSV lines with Arrow's string functions, which release the GIL.

Arrow's own writer quotes all text, and writes 1.0 as 1, which would be read back as an integer.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_START = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$"
_MAX_FIXED_POINT = 1e10  # Arrow writes an exponent from here on
_MAX_CELL_BYTES = 2**40
_TEXT = pa.large_string()


def format_csv_lines(frame: pd.DataFrame) -> memoryview:
    """Return the rows in UTF-8, without the index. Text that starts like a formula gets a '.

    >>> bytes(format_csv_lines(pd.DataFrame({"item": ["a,b", "=1+1"], "lift": [1, None]})))
    b'"a,b",1.0\\n\\'=1+1,\\n'
    """
    values: list[pa.Array] = []
    width, indices = frame.shape[1], np.empty(frame.shape[::-1], np.int64)
    if not width:
        return memoryview(b"\n" * len(frame))
    for index, (_, column) in enumerate(frame.items()):
        codes, cells = _format_distinct(column)
        if width == 1:  # readers skip an empty line
            cells = pc.if_else(pc.equal(cells, ""), '""', cells)
        indices[index] = codes + sum(map(len, values))
        values.append(_append_text(cells, "," if index < width - 1 else "\n"))
    # Gathering the cells in row order leaves the finished lines in the array's data buffer.
    cells = pa.concat_arrays(values).take(indices.T.ravel())
    _, offsets, data = cells.buffers()
    return memoryview(data)[: np.frombuffer(offsets, np.int64)[len(cells)]]


def _format_distinct(column: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Return a code for each cell, and the text of each code. Measures often repeat."""
    if column.dtype == np.float64:
        codes, bits = pd.factorize(column.to_numpy().view(np.int64))
        values = bits.view(np.float64)
        cells = pa.array(values, from_pandas=True).cast(_TEXT).fill_null("")
        is_integral = (np.abs(values) < _MAX_FIXED_POINT) & (values == np.floor(values))
        return codes, _wrap_cells(cells, pa.array(is_integral), "", ".0")
    if column.dtype.kind not in "OUS":
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        return codes, _convert_to_arrow(pd.Series(distinct))
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(str, na_action="ignore")
    return np.arange(len(column)), _escape_text(_convert_to_arrow(column))


def _convert_to_arrow(column: pd.Series) -> pa.Array:
    return pa.chunked_array(column.astype("str"), _TEXT).combine_chunks().fill_null("")


def _escape_text(text: pa.Array) -> pa.Array:
    # The patterns are slow, and text that starts with a letter or digit cannot match.
    is_plain = pc.ascii_is_alnum(pc.utf8_slice_codeunits(text, 0, 1))
    if pc.any(pc.match_substring_regex(text.filter(pc.invert(is_plain)), _FORMULA_START)).as_py():
        is_formula = pc.match_substring_regex(text, _FORMULA_START)
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _NUMBER))
        text = _wrap_cells(text, is_formula, "'", "")
    data, pattern = text.buffers()[2].to_pybytes(), ","  # four times as fast as a character class
    if any(character in data for character in b'"\r\n'):
        # Some spreadsheets start a new row at a bare carriage return, even within a cell.
        text = pc.replace_substring(pc.replace_substring_regex(text, r"\r\n?", "\n"), '"', '""')
        pattern = '[,"\n]'
    elif b"," not in data:
        return text
    return _wrap_cells(text, pc.match_substring_regex(text, pattern), '"', '"')


def _wrap_cells(cells: pa.Array, mask: pa.Array, prefix: str, suffix: str) -> pa.Array:
    if not pc.any(mask).as_py():
        return cells
    return pc.if_else(
        mask, _append_text(pc.binary_replace_slice(cells, 0, 0, prefix), suffix), cells
    )


def _append_text(cells: pa.Array, suffix: str) -> pa.Array:
    return pc.binary_replace_slice(cells, _MAX_CELL_BYTES, _MAX_CELL_BYTES, suffix)
