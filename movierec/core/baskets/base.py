"""The base class of local and distributed baskets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.counting.counters import Counter
from movierec.core.errors import InputError
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.tables import Displayed

if TYPE_CHECKING:
    from movierec.core.counting.partitions import Partitions


class BasketSource(Displayed, ABC):
    """Baskets that can be mined. `counts` has the number of baskets for each item index."""

    vocabulary: Vocabulary
    counts: Array
    targets: tuple[Any, ...] = ()  # for a cohort, the labels of the items that define it
    _population: BasketSource | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def create_counter(self, item_order: Array) -> Counter:
        """Create a counter of the items at the indices `item_order`."""

    @property
    @abstractmethod
    def partitions(self) -> Partitions:
        """The packed baskets, for map-reduce work."""

    @abstractmethod
    def _select_containing(self, indices: list[int]) -> Self: ...

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """Return the same baskets under a `vocabulary` that appends items which none contains."""
        missing = vocabulary.names(vocabulary.labels[len(self.vocabulary) :][:1].tolist())
        raise InputError(
            f"These baskets do not know {missing[0]}. Drop its rules with filter(none_of=...)."
        )

    def containing(self, *movies: Any) -> Self:
        """Select a cohort: the baskets that contain all of the items.

        Parameters
        ----------
        *movies : label, title, or list of them
            The cohort's targets.

        Examples
        --------
        >>> from movierec import Baskets
        >>> len(Baskets.from_transactions([["bread", "jam"], ["bread"]]).containing("jam"))
        1
        """
        indices = [index for movie in movies for index in self.vocabulary.find_all(movie)]
        cohort = self._select_containing(indices)
        labels = self.vocabulary.labels[[index for index in indices if index >= 0]]
        cohort.targets = tuple(dict.fromkeys((*self.targets, *labels.tolist())))
        cohort._population = self._population if self.targets else self
        return cohort

    @property
    def population(self) -> BasketSource:
        """The baskets that a cohort was drawn from; for other baskets, themselves."""
        if self._population is None and self.targets:
            raise InputError(
                "Part of a cohort has no population. Take or sample the baskets first, and then "
                "call containing."
            )
        return self if self._population is None else self._population

    @property
    def items(self) -> pd.Index:
        """The label of each item."""
        return pd.Index(self.vocabulary.labels, name="item", tupleize_cols=False)

    @property
    def item_counts(self) -> pd.Series:
        """The number of baskets that contain each item."""
        return pd.Series(self.counts.astype(np.int64), self.items, name="count")

    def names(self, labels: Iterable[Any]) -> list[str]:
        """Return the display name of each label: for a movie, its title.

        Parameters
        ----------
        labels : iterable
            Item labels, such as a rule's antecedents.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.Baskets.from_ratings("sample").names([1])
        ['Toy Story (1995)']
        """
        return self.vocabulary.names(labels)

    def rank_items(self, min_count: int = 1) -> Array:
        """Return the indices of the items in `min_count` baskets or more, most frequent first."""
        frequent = (self.counts >= min_count).nonzero()[0]
        return frequent[(-self.counts[frequent]).argsort(kind="stable")]

    def table(self, n: int | None = 10) -> pd.DataFrame:
        """Return the most frequent items, with their names, counts and supports.

        Parameters
        ----------
        n : int or None, default 10
            The number of items; None gives all.
        """
        top = self.rank_items()[:n]
        counts = self.counts[top].astype(np.int64)
        names = self.names(self.vocabulary.labels[top].tolist())
        return pd.DataFrame({"item": names, "count": counts, "support": counts / max(1, len(self))})

    def describe(self) -> str:
        """Return one line that describes the baskets.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> baskets.describe()
        '3 baskets, over 3 items, with 1.3 in a basket on average'
        """
        cohort = f" that hold {' and '.join(self.names(self.targets))}" if self.targets else ""
        noun = "movie" if self.vocabulary.only_movies else "item"
        mean = self.counts.sum() / max(1, len(self))
        return (
            f"{format_count(len(self), 'basket')}{cohort}, over "
            f"{format_count(int((self.counts > 0).sum()), noun)}, "
            f"with {mean:.1f} in a basket on average"
        )
