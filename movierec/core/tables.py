"""Format a DataFrame as text for terminals and nbval, and as HTML for readers."""

import io
from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, Any

from movierec.core.formatting import escape_controls

if TYPE_CHECKING:
    import pandas as pd

_UNLIMITED_WIDTH = 1_000_000  # rich needs a finite width
_MIN_TEXT_WIDTH = 12  # characters; a narrower column would split most words
_PHONE_WIDTH = 44  # characters that fit a screen of 360 CSS pixels


def disable_mathjax(html: str) -> str:
    """Return HTML in which MathJax 2 or 3 does not typeset "$5 for $10" as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def format_text(frame: pd.DataFrame, digits: int = 3, width: int | None = None) -> str:
    """Return aligned columns. With `width`, text wraps to fit, and is never truncated.

    >>> import pandas as pd
    >>> print(format_text(pd.DataFrame({"title": ["Heat"], "users": [1200], "lift": [2 / 3]})))
    title  users   lift
    Heat   1,200  0.667
    """
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = _format_columns(frame, digits)
    table = Table(box=None, pad_edge=False)
    min_width = 0
    for (name, *cells), is_numeric in columns:
        justify: Any = "right" if is_numeric else "left"
        table.add_column(Text(name), justify=justify, no_wrap=is_numeric, overflow="fold")
        min_width += 2 + (max(map(cell_len, [name, *cells])) if is_numeric else _MIN_TEXT_WIDTH)
    for row in zip(*(cells[1:] for cells, _ in columns), strict=True):
        table.add_row(*map(Text, row))
    text = io.StringIO()
    Console(
        file=text,
        width=max(width or _UNLIMITED_WIDTH, min_width),
        color_system=None,
        force_terminal=False,
        force_jupyter=False,
        legacy_windows=False,
    ).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def format_html(frame: pd.DataFrame, digits: int = 3) -> str:
    """Return an HTML table in which every cell is escaped.

    A table that is too wide for a phone has the class `wrapping`, and each cell has its column's
    name in `data-label`, so that a style sheet can stack the cells.
    """
    columns = _format_columns(frame, digits)
    min_width, header, body_columns = 0, "", []
    for (name, *cells), is_numeric in columns:
        width = max(map(len, cells), default=0)
        can_wrap = width > _MIN_TEXT_WIDTH and not is_numeric
        min_width += 1 + max([width // 2 if can_wrap else width, *map(len, name.split())])
        # Jupyter aligns cells to the right, and only an inline style overrides that.
        style = "" if is_numeric else ' style="text-align:left"'
        header += f"<th{style}>{escape(name)}</th>"
        start_tag = f'<td data-label="{escape(name)}"{style}>'
        body_columns.append([f"{start_tag}{escape(cell)}</td>" for cell in cells])
    body = "".join(f"<tr>{''.join(row)}</tr>\n" for row in zip(*body_columns, strict=True))
    classes = "dataframe wrapping" if min_width > _PHONE_WIDTH and len(columns) > 3 else "dataframe"
    return disable_mathjax(
        f'<table class="{classes}"><thead><tr>{header}</tr>\n</thead><tbody>{body}</tbody></table>'
    )


def _format_columns(frame: pd.DataFrame, digits: int) -> list[tuple[list[str], bool]]:
    """Return each column's name and cells as text, and whether it is numeric.

    An index of labels comes first. An unnamed integer index is omitted.
    """
    import pandas as pd

    columns = list(frame.items())
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        levels = map(frame.index.get_level_values, range(frame.index.nlevels))
        columns[:0] = [(level.name or "", level) for level in levels]
    return [
        (
            [
                escape_controls(str(name)),
                *(_format_cell(value, str(name), digits) for value in values.tolist()),
            ],
            pd.api.types.is_numeric_dtype(values.dtype),
        )
        for name, values in columns
    ]


def _format_cell(value: Any, column: str, digits: int) -> str:
    import pandas as pd

    if pd.api.types.is_list_like(value):
        return escape_controls("; ".join(map(str, value)))
    if pd.isna(value):
        return ""
    if pd.api.types.is_float(value):
        too_small = 0 < abs(value) < 10**-digits
        return f"{value:.2g}" if too_small else f"{value:,.{digits}f}"
    is_label = column.endswith(("_id", "year")) or column == "id"
    if pd.api.types.is_integer(value) and not is_label:
        return f"{value:,}"
    return escape_controls(str(value))


class Displayed(ABC):
    """An object that is displayed as its `describe()` line above its `table()`."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def table(self, n: int | None = 10) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        rows = self.table().reset_index(drop=True)
        return escape_controls(self.describe()) + (f"\n{format_text(rows)}" if len(rows) else "")

    def _repr_html_(self) -> str:
        rows = self.table().reset_index(drop=True)
        table = format_html(rows) if len(rows) else ""
        return disable_mathjax(f"<p>{escape(self.describe())}</p>") + table
