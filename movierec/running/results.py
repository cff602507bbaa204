"""The calls by which a notebook receives parameters and returns results."""

import ast
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from movierec.core.errors import MovierecError

if TYPE_CHECKING:
    import pandas as pd

# The directory for `record`. It is set in every kernel of the runner, and empty in a report's.
RECORD_VARIABLE = "MOVIEREC_RECORD_TO"


class NoAnswer(MovierecError):
    """The data cannot answer a notebook's question."""


def parse_parameters(namespace: dict[str, Any]) -> None:
    """Convert lists and dictionaries that `papermill -p` passed as strings, in place.

    Parameters
    ----------
    namespace : dict
        The notebook's `globals()`, in the first cell after the `parameters` cell.

    Examples
    --------
    >>> namespace = {"supports": "[0.2, 0.4]", "movie": "[REC]"}
    >>> parse_parameters(namespace)
    >>> namespace
    {'supports': [0.2, 0.4], 'movie': '[REC]'}
    """
    for name, value in namespace.items():
        if isinstance(value, str) and value.startswith(("[", "{")) and not name.startswith("_"):
            with suppress(SyntaxError, ValueError, TypeError):
                namespace[name] = ast.literal_eval(value)


def stop(reason: str) -> NoReturn:
    """End a notebook whose question the data cannot answer. The run does not count as failed.

    Parameters
    ----------
    reason : str
        The text that the page shows as its answer.

    Examples
    --------
    >>> stop("The data has no stars to predict.")
    Traceback (most recent call last):
    movierec.running.results.NoAnswer: The data has no stars to predict.
    """
    raise NoAnswer(reason)


def record(frame: pd.DataFrame) -> None:
    """Append rows to the `results.csv` of `movierec run`. Outside that command, do nothing.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows. A named or non-integer index becomes a column.
    """
    if directory := os.environ.get(RECORD_VARIABLE):
        has_labels = any(frame.index.names) or frame.index.dtype.kind not in "iu"
        table = frame.reset_index(drop=not has_labels).rename(columns=str)
        table.to_parquet(Path(directory, f"{len(os.listdir(directory)):06}.parquet"), index=False)
