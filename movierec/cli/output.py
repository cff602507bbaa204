"""Print results and remarks. Both may contain users' text, so control characters are escaped."""

import io
import shutil
import sys
from typing import TYPE_CHECKING

from movierec.core.formatting import CONTROL_ESCAPES, escape_controls
from movierec.core.tables import format_text

if TYPE_CHECKING:
    import pandas as pd

_ESCAPES = {code: text for code, text in CONTROL_ESCAPES.items() if chr(code) not in "\t\n"}


def print_line(text: str) -> None:
    """Print `text`, unless it is empty, as one line of standard output."""
    if text:
        print(escape_controls(text), flush=True)


def print_remark(text: str) -> None:
    """Print `text`, unless it is empty, as one line of standard error."""
    if text:
        sys.stdout.flush()
        print(escape_controls(text), file=sys.stderr)


class EscapedOutput(io.TextIOBase):
    """Standard output that escapes control characters, except tabs and newlines."""

    def write(self, text: str) -> int:
        return sys.stdout.write(text.translate(_ESCAPES))


def print_json(frame: pd.DataFrame) -> None:
    """Print an array of objects. JSON has no infinity, so that becomes null."""
    print(frame.to_json(orient="records", double_precision=15, indent=1))


def print_table(frame: pd.DataFrame) -> None:
    """Print aligned columns. On a terminal, text wraps to fit its width."""
    if not frame.empty:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        print(format_text(frame.reset_index(drop=True), width=width))
