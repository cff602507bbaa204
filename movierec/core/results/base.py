"""The base class of itemsets and rules: rows that can be selected, sorted and exported."""

import os
from abc import abstractmethod
from collections import namedtuple
from collections.abc import Iterator, Mapping
from typing import IO, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from movierec.core import parallel
from movierec.core.baskets.base import BasketSource
from movierec.core.errors import InputError, Option
from movierec.core.jit import Array
from movierec.core.prefix_tree import ItemTree
from movierec.core.results import filters
from movierec.core.results.item_lists import (
    build_arrow_lists,
    build_tuples,
    format_itemsets,
    to_arrow_labels,
)
from movierec.core.results.sorting import argsort_stable
from movierec.core.tables import Displayed
from movierec.core.validation import check_integer

BLOCK_ITEMS = 2**20  # bounds the memory for converting items to text or Python objects


class Patterns(Displayed):
    """An immutable table whose rows refer to nodes of a prefix tree."""

    tree: ItemTree

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Any) -> Self:
        """Select rows.

        Parameters
        ----------
        rows : array-like or slice
            Row indices, a boolean mask or a slice. A boolean Series is aligned by its index.
        """

    @property
    @abstractmethod
    def measures(self) -> list[str]:
        """The names that `measure` accepts."""

    @abstractmethod
    def _compute_measures(self, names: list[str]) -> dict[str, Array]: ...

    @abstractmethod
    def _get_item_columns(self) -> dict[str, Array]:
        """Return the nodes of each column of items."""

    @property
    def columns(self) -> list[str]:
        """The measures that frames and files contain."""
        return self.measures

    @property
    def baskets(self) -> BasketSource:
        """The baskets in which the rows were counted."""
        return self.tree.baskets

    @property
    def lengths(self) -> Array:
        """The number of items in each row."""
        lengths = [self.tree.lengths[nodes] for nodes in self._get_item_columns().values()]
        return np.add.reduce(lengths, dtype=np.int64)

    def measure(self, name: str) -> Array:
        """Return a measure or an assigned column, with a value for each row.

        Parameters
        ----------
        name : str
            One of `measures`. An underscore may replace a space.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> mr.apriori(baskets).rules(0.5, order_by="confidence").measure("confidence")
        array([1. , 0.5])
        """
        by_identifier = {measure.replace(" ", "_"): measure for measure in self.measures}
        measure = by_identifier.get(str(name).replace(" ", "_"))
        if measure is None:
            raise InputError(
                f"There is no measure {name!r}. Choose from {', '.join(by_identifier)}."
            )
        return self._compute_measures([measure])[measure]

    def __getitem__(self, key: Any) -> Any:
        """Return a column by name, a row by index, or the rows of a mask, a list or a slice."""
        if isinstance(key, str):
            if (nodes := self._get_item_columns().get(key)) is None:
                return self.measure(key)
            # A Series compares its cells with a tuple, where an array would broadcast it.
            return pd.Series(build_tuples(self.tree, nodes), name=key, copy=False)
        if pd.api.types.is_integer(key):
            return next(iter(self.take([key])))
        return self.take(key)

    def __iter__(self) -> Iterator[Any]:
        """Yield each row as a named tuple, with underscores for the spaces in column names."""
        names = [name.replace(" ", "_") for name in (*self._get_item_columns(), *self.columns)]
        row_class = namedtuple("Row", names, rename=True)  # type: ignore[misc]
        for block in self._iter_blocks():
            yield from map(row_class._make, block.to_frame().itertuples(index=False, name=None))

    def _iter_blocks(self) -> Iterator[Self]:
        """Yield the rows in blocks of about `BLOCK_ITEMS` items; an empty table is one block."""
        size = BLOCK_ITEMS // int(self.lengths.max(initial=1))
        return (self.take(slice(*span)) for span in parallel.split_range(max(1, len(self)), size))

    def _align_series(self, values: Any, name: str) -> Any:
        """Return the values of a Series in the order of its index, and other values unchanged."""
        if not isinstance(values, pd.Series):
            return values
        values = values.sort_index()
        if not values.index.equals(pd.RangeIndex(len(self))):
            raise InputError(
                f"{name} must have the index of to_frame(): each of the {len(self):,} row numbers "
                "once. To use its values in their order, add .to_numpy()."
            )
        return values.array

    def _resolve_rows(self, key: Any) -> slice | Array:
        """Convert the argument of `take` to a numpy index."""
        if isinstance(key, slice):
            return key
        if pd.api.types.is_bool_dtype(key):
            key = self._align_series(key, "A mask")
        if isinstance(key, pd.api.extensions.ExtensionArray) and key.dtype.kind == "b":
            key = key.to_numpy(bool, na_value=False)
        rows = np.asarray(key)
        if rows.dtype == bool and rows.shape != (len(self),):
            raise InputError(f"A mask needs {len(self):,} values, one per row, got {rows.size:,}.")
        if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "biu"):
            raise InputError(f"rows must be a mask, integers or a slice, got {key!r:.60}.")
        return np.atleast_1d(rows if rows.size else rows.astype(np.intp))

    def head(self, n: int = 10) -> Self:
        """Select the first rows.

        Parameters
        ----------
        n : int, default 10
            The number of rows.
        """
        return self.take(slice(check_integer(n, "n", 0)))

    def sort(self, by: str, ascending: bool = False) -> Self:
        """Sort stably by a measure, with missing values last.

        Parameters
        ----------
        by : str
            A measure or an assigned column.
        ascending : bool, default False
            Whether the lowest value comes first.
        """
        return self.take(argsort_stable(self.measure(by), ascending))

    def _match_conditions(self, conditions: Mapping[str, Any]) -> Array:
        """Return a mask of the rows that meet all of the keyword arguments of `filter`."""
        columns = self._get_item_columns()
        tests = {key: (test, list(columns.values())) for key, test in filters.ITEM_TESTS.items()}
        for column, nodes in columns.items() if len(columns) > 1 else ():
            prefix = column.removesuffix("s")
            for key, test in filters.ITEM_TESTS.items():
                tests[prefix if key == "containing" else f"{prefix}_{key}"] = test, [nodes]
        mask = np.ones(len(self), bool)
        for key, value in conditions.items():
            if key not in tests and not key.startswith(("min_", "max_")):
                raise InputError(
                    "filter has no argument ",
                    Option(key),
                    f". It takes {', '.join(tests)}, and bounds that start with min_ or max_.",
                )
            if value is None:
                continue
            if key in tests:
                test, node_columns = tests[key]
                mask &= test(self.tree, value, node_columns)
            else:
                values = self.lengths if key[4:] == "len" else self.measure(key[4:])
                mask &= filters.match_bound(values, key, value)
        return mask

    def _build_frame(self, item_columns: dict[str, Any], measures: list[str]) -> pd.DataFrame:
        return pd.DataFrame(item_columns | self._compute_measures(measures), copy=False)

    def _build_text_frame(self, measures: list[str]) -> pd.DataFrame:
        columns = self._get_item_columns().items()
        return self._build_frame(
            {k: format_itemsets(self.tree, nodes) for k, nodes in columns}, measures
        )

    def _build_frozenset_columns(self) -> dict[str, Array]:
        return {
            name: np.fromiter(map(frozenset, self[name]), object, len(self))
            for name in self._get_item_columns()
        }

    def to_frame(self, titles: bool = False) -> pd.DataFrame:
        """Convert to a DataFrame whose item columns hold tuples, sorted by label.

        Parameters
        ----------
        titles : bool, default False
            Whether the tuples hold titles instead of labels.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> frame = mr.apriori(baskets).rules(0.5).to_frame()
        >>> frame.groupby("antecedents")["confidence"].max().to_dict()
        {('bread',): 0.5, ('jam',): 1.0}
        """
        columns = self._get_item_columns().items()
        tuples = {name: build_tuples(self.tree, nodes, titles) for name, nodes in columns}
        return self._build_frame(tuples, self.columns)

    def to_arrow(self, titles: bool = False) -> pa.Table:
        """Convert to an Arrow table with the columns of `to_frame`, and lists in place of tuples.

        It creates no Python object per row, so it is the faster export, and polars and DuckDB read
        it without a copy. Labels of mixed types become strings.

        Parameters
        ----------
        titles : bool, default False
            Whether the lists hold titles instead of labels.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> mr.apriori(baskets, 0.5).to_arrow().select(["itemsets", "count"]).to_pylist()
        [{'itemsets': ['bread'], 'count': 2}]
        """
        tree, columns = self.tree, self._get_item_columns().items()
        labels = np.array(self.baskets.names(tree.labels.tolist()), object) if titles else None
        values = to_arrow_labels(tree.labels if labels is None else labels)
        lists = {name: build_arrow_lists(tree, nodes, values) for name, nodes in columns}
        return pa.table(lists | self._compute_measures(self.columns))

    def to_csv(self, path: str | os.PathLike[str] | IO[Any]) -> None:
        """Write CSV, with the titles of each itemset joined by " + ".

        A title that contains the separator is quoted, as in `"a + b" + c`.

        Parameters
        ----------
        path : path or file object
            A name that ends in .csv, .txt, .csv.gz, .csv.bz2 or .csv.xz.

        Examples
        --------
        >>> import sys
        >>> import movierec as mr
        >>> mr.apriori(mr.Baskets.from_transactions([["bread"], ["bread"]])).to_csv(sys.stdout)
        itemsets,count,support
        bread,2,1.0
        """
        from movierec.data.export import write_csv

        write_csv((block._build_text_frame(self.columns) for block in self._iter_blocks()), path)

    def to_parquet(self, path: str | os.PathLike[str], titles: bool = False) -> None:
        """Write `to_arrow(titles)` as Parquet.

        Parameters
        ----------
        path : path
            A name that ends in .parquet or .pq.
        titles : bool, default False
            Whether the lists hold titles instead of labels.
        """
        from movierec.data.export import write_parquet

        write_parquet(self.to_arrow(titles), path)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one offline HTML file with a sortable, searchable table of up to 100,000 rows.

        Parameters
        ----------
        path : path
            A name that ends in .html or .htm.
        """
        from movierec.data.export import write_html

        write_html(self, path)
