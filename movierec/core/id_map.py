"""The mapping between users' ids and array indices."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ABSENT = -1  # as in pandas' get_indexer


def _to_builtin(label: Any) -> Any:
    """Convert numpy scalars to built-in values, also inside tuples."""
    if type(label) is tuple:
        return tuple(map(_to_builtin, label))
    return label.item() if isinstance(label, np.number | np.str_ | np.bool_) else label


def to_label_array(labels: Iterable[Any]) -> NDArray[Any]:
    """Convert `labels` to an array: of int64 if all fit, and else of built-in objects.

    >>> to_label_array([np.int32(7), (np.str_("a"), np.float64(1))]).tolist()
    [7, ('a', 1.0)]
    """
    values = list(labels)
    if not (types := set(map(type, values))) <= {int, str}:
        values = list(map(_to_builtin, values))
        types = set(map(type, values))
    if types <= {int}:
        with suppress(OverflowError):
            return np.array(values, np.int64)
    return np.fromiter(values, object, len(values))


def argsort_labels(labels: Sequence[Any]) -> list[int]:
    """Return the indices that sort `labels`; by type and text if they are not comparable."""
    rows = range(len(labels))
    try:
        return sorted(rows, key=labels.__getitem__)
    except TypeError:
        return sorted(rows, key=lambda row: (type(labels[row]).__name__, str(labels[row])))


def _to_pandas_index(ids: Iterable[Any]) -> pd.Index:
    if isinstance(ids, pd.Index | pd.Series):
        return pd.Index(ids)
    array = ids if isinstance(ids, np.ndarray) else to_label_array(ids)
    # Without the type, pandas would read objects as text or as dates.
    return pd.Index(array, dtype=object if array.dtype == object else None, tupleize_cols=False)


class IdMap:
    """Distinct ids, of movies, users or items, and the index of each.

    >>> movies = IdMap([30, 10, 20])
    >>> movies.get_index(10), movies.get_index(99), 20 in movies
    (1, -1, True)
    """

    def __init__(self, ids: Iterable[Any]) -> None:
        self.ids = _to_pandas_index(ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, label: object) -> bool:
        return self.get_index(label) != ABSENT

    def get_index(self, label: Any) -> int:
        """Return the index of the id `label`, or `ABSENT`."""
        try:
            return int(self.ids.get_loc(label))
        except KeyError, TypeError, OverflowError, pd.errors.InvalidIndexError:
            return ABSENT

    def get_indices(self, labels: Iterable[Any]) -> NDArray[np.intp]:
        """Return the index of each id in `labels`, or `ABSENT`."""
        return self.ids.get_indexer(_to_pandas_index(labels))

    def get_ids(self, indices: Any) -> list[Any]:
        """Return the ids at `indices`, as built-in values."""
        return self.ids.take(indices).tolist()
