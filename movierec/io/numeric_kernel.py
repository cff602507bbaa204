"""A compiled parser for large files of unsigned numbers, about three times as fast as Arrow's.

It validates every byte, and rejects the file at the first that it does not expect.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from movierec.core.jit import Array, kernel, should_compile
from movierec.core.parallel import map_in_threads

MIN_BYTES = 2**24  # Arrow parses less in a few hundredths of a second
_SECONDS_SAVED_PER_BYTE = 3e-9  # measured against Arrow on a file like ML-20M's
_BLOCK_BYTES = 2**21  # many blocks for each thread, yet few Python calls
_MAX_DIGITS = np.uintp(18)  # more could overflow 64 bits
_ID, _TIME, _DECIMAL, _UNUSED = range(4)
_KINDS = {"id": _ID, "time": _TIME, "float32": _DECIMAL, None: _UNUSED}


@kernel
def _parse_block(
    data: Array, delimiter: int, kinds: Array, slots: Array, rows: tuple[int, int],
    ids: Array, times: Array, decimals: Array,
) -> bool:  # fmt: skip
    """Parse `data`, whose line feeds number `rows`, into row `slots[column]` of an output."""
    cursor, one = np.uintp(0), np.uintp(1)  # unsigned indices need no check for wraparound
    for row in range(rows[0], rows[1]):
        for column in range(len(kinds)):
            kind, slot = kinds[column], (np.uintp(slots[column]), np.uintp(row))
            start, value, divisor = cursor, 0, 1
            while np.uint8(data[cursor] - 48) < 10:  # 48 is "0"
                value, cursor = 10 * value + data[cursor] - 48, cursor + one
            if kind >= _DECIMAL and data[cursor] == 46 and cursor > start:  # 46 is "."
                cursor += one
                while np.uint8(data[cursor] - 48) < 10:
                    value, cursor = 10 * value + data[cursor] - 48, cursor + one
                    divisor *= 10
            if cursor - start - one >= _MAX_DIGITS:  # an empty cell wraps around
                return False
            if kind == _ID:
                if value >= 2**31 or (data[start] == 48 and cursor > start + one):  # 007 is text
                    return False
                ids[slot] = value
            elif kind == _TIME:
                times[slot] = value
            elif kind == _DECIMAL:
                decimals[slot] = value / divisor
            if column + 1 < len(kinds) and data[cursor] != delimiter:
                return False
            cursor += np.uintp(column + 1 < len(kinds) or data[cursor] == 13)  # 13 is "\r"
        if data[cursor] != 10:  # 10 is "\n"
            return False
        cursor += one
    return True


def parse_numeric_columns(
    body: memoryview, delimiter: str, column_kinds: Sequence[str | None]
) -> list[pa.ChunkedArray | None] | None:
    """Parse the columns whose `Column.kind` is not None, or return None to leave them to Arrow."""
    if not (
        len(body) >= MIN_BYTES
        and set(column_kinds) <= _KINDS.keys()
        and re.fullmatch(rb"[\d.\r\n%b]*" % re.escape(delimiter.encode()), body[:4096])
        and should_compile(_parse_block, _SECONDS_SAVED_PER_BYTE * len(body), compile_seconds=1)
    ):
        return None
    searches = (re.compile(b"\n").search(body, i) for i in range(0, len(body), _BLOCK_BYTES))
    offsets = sorted({0, *(match.end() for match in searches if match)} - {len(body)})
    blocks = [np.frombuffer(body[start:stop], np.uint8) for start, stop in pairwise(offsets)]
    # Each block must end with a line feed, which stops every loop of the kernel.
    blocks.append(np.frombuffer(bytes(body[offsets[-1] :]).rstrip(b"\r\n") + b"\n", np.uint8))
    indptr = np.cumsum([0, *map_in_threads(lambda b: np.count_nonzero(b == 10), blocks)]).tolist()
    kinds = [_KINDS[kind] for kind in column_kinds]
    slots = [kinds[:column].count(kind) for column, kind in enumerate(kinds)]
    dtypes = (np.int32, np.int64, np.float32)
    outputs = [
        np.empty((kinds.count(kind), indptr[-1]), dtype) for kind, dtype in enumerate(dtypes)
    ]
    layout = ord(delimiter), np.array(kinds), np.array(slots)
    tasks = list(zip(blocks, pairwise(indptr), strict=True))
    if not all(
        map_in_threads(lambda task: _parse_block(task[0], *layout, task[1], *outputs), tasks)
    ):
        return None
    return [
        None if kind == _UNUSED else pa.chunked_array([outputs[kind][slot]])
        for kind, slot in zip(kinds, slots, strict=True)
    ]
