"""Sentences and tables for notebooks.

Each is sent as HTML for readers and as complete plain text for nbval and terminals.
"""

from html import escape
from typing import TYPE_CHECKING

from movierec.core.tables import disable_mathjax, format_html, format_text

if TYPE_CHECKING:
    import pandas as pd


def say(text: str) -> None:
    """Display a computed sentence as a paragraph.

    Parameters
    ----------
    text
        Plain text; it is never interpreted as markup.

    Examples
    --------
    >>> say("Fans of <Heat> also liked Casino.")
    Fans of <Heat> also liked Casino.
    """
    _publish_output(text, disable_mathjax(f"<p>{escape(text)}</p>"))


def show(
    frame: pd.DataFrame, digits: int = 3, max_rows: int = 50, empty: str = "The table is empty."
) -> None:
    """Display a table with rounded numbers and full titles.

    Parameters
    ----------
    frame
        The table. An unnamed integer index is hidden.
    digits
        The number of decimals.
    max_rows
        The maximum number of rows; a note gives the total if there are more.
    empty
        The sentence to display if `frame` has no rows. It should give the reason.

    Examples
    --------
    >>> import pandas as pd
    >>> show(pd.DataFrame({"title": ["Heat", "Casino"], "lift": [2.5, 4 / 3]}), digits=2)
    title   lift
    Heat    2.50
    Casino  1.33
    """
    if frame.empty:
        return say(empty)
    rows = frame.head(max_rows)
    text, html = format_text(rows, digits), format_html(rows, digits)
    if len(frame) > max_rows:
        note = f"The first {max_rows:,} of {len(frame):,} rows."
        text, html = f"{text}\n{note}", f"{html}<p>{note}</p>"
    _publish_output(text, html)


def _publish_output(text: str, html: str) -> None:
    from IPython.core.getipython import get_ipython
    from IPython.display import display

    if get_ipython() is None:
        print(text)
    else:
        display({"text/plain": text, "text/html": html}, raw=True)
