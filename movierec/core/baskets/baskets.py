"""Baskets in this process. Methods that need a higher layer import it when they are called."""

from collections.abc import Iterable, Mapping
from copy import copy
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.csr import pack_matrix
from movierec.core.baskets.from_rows import pack_attributes, pack_table, pack_transactions
from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.counting.counters import Counter, create_local_counter
from movierec.core.counting.csr import CsrBaskets
from movierec.core.jit import Array
from movierec.core.validation import check_integer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from movierec.core.counting.partitions import Partitions


class BasketTimes(NamedTuple):
    """Rating `r` is a like if `mask[r]`, in the basket whose key equals `event_keys[r]`."""

    event_keys: Any
    timestamps: pd.Series
    mask: Array
    basket_keys: Array


class Baskets(BasketSource):
    """Sets of items, such as the movies that each user liked. Build them with a `from_` method.

    Parameters
    ----------
    packed : CsrBaskets
        The item indices of each basket.
    labels : ndarray or Vocabulary
        The label of each item index.
    ids : ndarray, optional
        The id of each basket.

    Examples
    --------
    >>> baskets = Baskets.from_transactions([["milk", "bread"], ["milk"], ["tea"]])
    >>> len(baskets), len(baskets.containing("milk"))
    (3, 2)
    """

    reading = ""  # for `describe`: how the input was read, and what was skipped
    times: BasketTimes | None = None  # set by `from_ratings`
    rated: pd.DataFrame | None = None  # set by `from_ratings`: every user_id and movie_id

    def __init__(self, packed: CsrBaskets, labels: Array | Vocabulary, ids: Array | None = None):
        self.packed, self.counts, self._ids = packed, packed.counts, ids
        self.vocabulary = labels if isinstance(labels, Vocabulary) else Vocabulary(labels)

    @staticmethod
    def from_ratings(
        data: Any,
        min_rating: float | None = 4,
        min_size: int = 1,
        *,
        relative: bool = False,
        dislikes: float | None = None,
        genres: bool | float = False,
        users: Any = None,
        gap: Any = None,
    ) -> Baskets:
        """Build a basket of likes for each user.

        Parameters
        ----------
        data : Dataset, frame or path
            Anything that `load` accepts.
        min_rating : float or None, default 4
            The lowest rating that is a like. None takes every rated movie.
        min_size : int, default 1
            Baskets with fewer likes and dislikes are dropped.
        relative : bool, default False
            Whether a like is a rating above the user's own mean.
        dislikes : float, optional
            Add an item "disliked=ID" for each rating of this or less.
        genres : bool or float, default False
            Add an item "genre=NAME" for each genre of any like, or of this fraction of the likes.
        users : str, list of str, True or frame, optional
            Add an item "column=value" for these columns of `data.users`, for all of them, or for
            every column of a frame with `user_id`.
        gap : str or timedelta, optional
            Build a basket for each session, which a pause longer than this, such as "6h", ends.

        Examples
        --------
        >>> baskets = Baskets.from_ratings("sample", dislikes=2, genres=True)
        >>> baskets.names([1, "disliked=1", "genre=Comedy"])
        ['liked Toy Story (1995)', 'disliked Toy Story (1995)', 'genre=Comedy']
        """
        from movierec.data.baskets.builder import build_baskets

        return build_baskets(data, min_rating, min_size, relative, dislikes, genres, users, gap)

    @classmethod
    def from_transactions(cls, rows: Iterable[Iterable[Any]]) -> Self:
        """Build a basket for each row of items. NaN, None and blank text are skipped.

        Parameters
        ----------
        rows : iterable of iterables, mapping, frame, or column of lists
            Items are numbers, text or tuples. A frame or column may come from pandas, polars,
            Arrow or DuckDB.

        Examples
        --------
        >>> Baskets.from_transactions([["bread", "jam"], ["tea", None]]).to_lists()
        [['bread', 'jam'], ['tea']]
        """
        return cls(*pack_transactions(rows))

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """Build a basket for each row of a one-hot matrix.

        Parameters
        ----------
        matrix : array, sparse matrix, or pandas, polars, Arrow or DuckDB frame
            Values are 0, 1, True or False. An item's label is its column's name or index.

        Examples
        --------
        >>> Baskets.from_matrix(pd.DataFrame({"bread": [1, 1], "jam": [1, 0]})).to_lists()
        [['bread', 'jam'], ['bread']]
        """
        return cls(*pack_matrix(matrix))

    @classmethod
    def from_frame(cls, table: Any, basket: Any = "order", item: Any = "product") -> Self:
        """Build a basket for each distinct value of a column.

        Parameters
        ----------
        table : pandas, polars, Arrow or DuckDB frame
            A row for each item, or for each list of items.
        basket : str or list of str, default "order"
            The column of basket ids. Several columns form one key, and the ids are then tuples.
        item : str, default "product"
            The column of items, of lists, or of list literals such as "['tea', 'jam']".

        Examples
        --------
        >>> table = pd.DataFrame({"member": [7, 7, 7], "day": [1, 1, 2], "product": list("aba")})
        >>> Baskets.from_frame(table, basket=["member", "day"]).to_lists()
        [['a', 'b'], ['a']]
        """
        return cls(*pack_table(table, basket, item))

    @classmethod
    def from_attributes(cls, table: Any) -> Self:
        """Build a basket for each row, with an item "column=value" for each cell with a value.

        Parameters
        ----------
        table : pandas, polars, Arrow or DuckDB frame
            A column for each attribute.

        Examples
        --------
        >>> Baskets.from_attributes(pd.DataFrame({"sex": ["f", "m"], "age": [30, None]})).to_lists()
        [['sex=f', 'age=30'], ['sex=m']]
        """
        return cls(*pack_attributes(table))

    @staticmethod
    def from_dask(
        source: Any,
        min_rating: float | None = 4,
        min_size: int = 1,
        *,
        relative: bool = False,
        movies: Any = None,
        columns: Mapping[str, str] | None = None,
        scale: float | None = None,
        unrated: float | None = None,
        implicit: bool = False,
        basket: Any = None,
        item: Any = None,
        client: Any = None,
    ) -> BasketSource:
        """Build baskets that stay on a Dask cluster.

        Parameters
        ----------
        source : path, Dask DataFrame or Dask Bag
            Parquet files or a frame of ratings, or a Bag with one basket per element.
        min_rating, min_size, relative
            As for `from_ratings`.
        movies, columns, scale, unrated, implicit
            As for `load`.
        basket, item : str, optional
            The columns of a long table, as for `from_frame`, if `source` does not hold ratings.
        client : distributed.Client, optional
            By default, the current client.
        """
        from movierec.mining.distributed import distribute_baskets

        likes = {"min_rating": min_rating, "min_size": min_size, "relative": relative}
        reading = {"scale": scale, "unrated": unrated, "implicit": implicit}
        return distribute_baskets(source, client, basket, item, movies, columns, reading, **likes)

    def with_categories(self, table: Any) -> Baskets:
        """Add each item's categories to its baskets, as items "level=category".

        No rule contains an item together with one of its own categories.

        Parameters
        ----------
        table : frame, Series or mapping
            A frame has item labels in its first column, and a column for each level of the
            hierarchy. A Series or mapping gives each label's category, at the level "category".
            An item may have several rows, a list of categories, or none. A category that is listed
            like an item passes its own categories on to its members.

        Examples
        --------
        >>> baskets = Baskets.from_transactions([["milk", "rye"], ["cream"]])
        >>> baskets.with_categories({"milk": "dairy", "cream": "dairy"}).to_lists()
        [['milk', 'rye', 'category=dairy'], ['cream', 'category=dairy']]
        """
        from movierec.data.baskets.builder import add_categories

        return add_categories(self, table)

    def with_labels(self, table: Any) -> Baskets:
        """Replace item ids by names, which filters, frames and files then use.

        Parameters
        ----------
        table : frame, Series or mapping
            The name of each id; a frame has two columns, id and name. An unlisted id keeps its
            label, and ids that share a name become "name (id)".

        Examples
        --------
        >>> Baskets.from_transactions([[1, 2], [2]]).with_labels({1: "tea", 2: "jam"}).to_lists()
        [['tea', 'jam'], ['jam']]
        """
        from movierec.data.baskets.builder import replace_labels

        return replace_labels(self, table)

    def __len__(self) -> int:
        return len(self.packed.indptr) - 1

    @property
    def sizes(self) -> Array:
        """The number of items in each basket."""
        return np.diff(self.packed.indptr)

    @property
    def ids(self) -> Array:
        """The id of each basket: a user, an order, or the index of its input row."""
        return np.arange(len(self)) if self._ids is None else self._ids

    def describe(self) -> str:
        """Return one line that describes the baskets, and what was skipped in building them."""
        return ", ".join(filter(None, [super().describe(), self.reading]))

    def create_counter(self, item_order: Array) -> Counter:
        return create_local_counter(self.packed, item_order)

    @property
    def partitions(self) -> Partitions:
        from movierec.core.counting.partitions import Partitions

        return Partitions(self.packed)

    def replace_items(self, packed: CsrBaskets, vocabulary: Vocabulary) -> Self:
        """Return a copy with other items in the same baskets, keeping ids, times and targets.

        Parameters
        ----------
        packed : CsrBaskets
            The new item indices of each basket.
        vocabulary : Vocabulary
            The label of each index.
        """
        baskets = copy(self)
        baskets.packed, baskets.counts, baskets.vocabulary = packed, packed.counts, vocabulary
        return baskets

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        counts = np.pad(self.counts, (0, len(vocabulary) - len(self.counts)))
        return self.replace_items(self.packed._replace(counts=counts), vocabulary)

    def take(self, chosen: Any) -> Self:
        """Select baskets.

        Parameters
        ----------
        chosen : array-like or slice
            Basket indices, or a boolean mask such as `baskets.sizes > 1`.
        """
        rows = np.atleast_1d(np.arange(len(self))[chosen])
        selection = type(self)(self.packed.take(rows), self.vocabulary, self.ids[rows])
        selection.targets, selection.rated = self.targets, self.rated
        if self.times is not None:
            selection.times = self.times._replace(basket_keys=self.times.basket_keys[rows])
        return selection

    def sample(self, n: int, seed: int = 0) -> Self:
        """Draw baskets without replacement.

        Parameters
        ----------
        n : int
            The number of baskets; all are returned if there are fewer.
        seed : int, default 0
            The random seed.
        """
        size = min(check_integer(n, "n", 0), len(self))
        rows = np.random.default_rng(seed).choice(len(self), size, replace=False)
        return self.take(np.sort(rows))

    def _select_containing(self, indices: list[int]) -> Self:
        return self.take(self.packed.contains_all(indices))

    def to_matrix(self) -> csr_array:
        """Convert to a sparse boolean matrix, with a column for each of `items`."""
        from scipy.sparse import csr_array

        indptr, indices, counts = self.packed
        arrays = np.ones(len(indices), bool), indices.astype(np.int32), indptr.astype(np.int32)
        matrix = csr_array(arrays, shape=(len(self), len(counts)))
        matrix.sort_indices()
        return matrix

    def to_lists(self) -> list[list[Any]]:
        """Convert to a list of labels for each basket."""
        labels = self.vocabulary.labels.astype(object)[self.packed.indices].tolist()
        return [labels[start:end] for start, end in pairwise(self.packed.indptr.tolist())]

    def to_onehot(self) -> pd.DataFrame:
        """Convert to mlxtend's dense boolean frame, with a column for each item that occurs."""
        items = np.flatnonzero(self.counts)
        mask = self.to_matrix()[:, items].toarray(order="F")
        return pd.DataFrame(mask, columns=self.items[items].rename(None), copy=False)
