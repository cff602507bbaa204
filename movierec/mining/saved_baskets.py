"""Rules without their baskets: those read from a file, and those that a model holds."""

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.errors import InputError
from movierec.core.id_map import to_label_array
from movierec.core.jit import Array
from movierec.core.rules import Rules
from movierec.data.titles.catalogue import Catalogue
from movierec.mining.recount import build_prefix_tree


class SavedBaskets(BasketSource):
    """The number of baskets and the counts of the rules' items, without any basket."""

    def __init__(self, length: int, vocabulary: Vocabulary, counts: Array) -> None:
        self._length, self.vocabulary, self.counts = length, vocabulary, counts

    def __len__(self) -> int:
        return self._length

    def _raise_missing_baskets(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "This needs the baskets, which saved rules and a model's rules do not hold. Take this "
            "step before you save, or call measured_on(baskets) on these rules."
        )

    create_counter = _select_containing = _raise_missing_baskets
    partitions = property(_raise_missing_baskets)

    @property
    def population(self) -> BasketSource:
        if self.targets:
            raise InputError(
                "A file of a cohort's rules does not hold its population. Call from_target or "
                "in_population before you save."
            )
        return self

    def merge(self, other: BasketSource, indices: Array) -> SavedBaskets:
        """Add the items at `indices` of `other`, which must count the same baskets."""
        items = self.vocabulary.append_missing(other.vocabulary, indices)
        catalogues: list[Any] = [self.vocabulary.catalogue, other.vocabulary.catalogue]
        catalogue = catalogues[0]
        if None not in catalogues:
            movies = pd.concat([catalogue.raw_movies for catalogue in catalogues])
            catalogue = Catalogue(movies.drop_duplicates("movie_id"))
        added = other.vocabulary.get_indices(items.labels[len(self.vocabulary) :])
        vocabulary = Vocabulary(items.labels, catalogue, None, items.item_types, is_partial=True)
        merged = SavedBaskets(len(self), vocabulary, np.append(self.counts, other.counts[added]))
        merged.targets = self.targets
        return merged


def build_pair_rules(
    labels: Iterable[Any],
    catalogue: Catalogue | None,
    basket_count: int,
    item_counts: Array,
    antecedents: Array,
    consequents: Array,
    counts: Array,
    **columns: Any,
) -> Rules:
    """Build rules with one item on each side from their counts alone, in the order given.

    Parameters
    ----------
    labels : iterable
        The label of each item.
    catalogue : Catalogue or None
        The titles, if the items are movies.
    basket_count : int
        The number of baskets.
    item_counts : ndarray
        The number of baskets that contain each item.
    antecedents, consequents : ndarray
        Each rule's two indices into `labels`.
    counts : ndarray
        The number of baskets that contain both items of each rule.
    **columns
        Additional columns, as for `Rules.assign`.

    Examples
    --------
    >>> rules = build_pair_rules(["tea", "jam"], None, 4, [2, 1], [0], [1], [1], weight=[0.3])
    >>> rules[0].consequents, rules[0].lift, rules[0].weight
    (('jam',), 2.0, 0.3)
    """
    vocabulary = Vocabulary(to_label_array(labels), catalogue)
    baskets = SavedBaskets(basket_count, vocabulary, np.asarray(item_counts, np.int32))
    items = np.append(antecedents, consequents).astype(np.int32)
    tree, nodes = build_prefix_tree(baskets, np.arange(len(items) + 1), items)
    hypotheses = {2: len(vocabulary) * (len(vocabulary) - 1)}
    arrays = nodes[: len(counts)], nodes[len(counts) :], np.asarray(counts, np.int32)
    return Rules(tree, *arrays, 1, 2, 0.0, 1, {}, hypotheses).assign(**columns)
