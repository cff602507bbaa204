"""The items of a set of baskets: lookup by label or title, display names and item types.

The label "gender=F" has the item type "gender", and a movie's id has the type "liked".
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from movierec.core.errors import InputError
from movierec.core.id_map import ABSENT, IdMap, to_label_array
from movierec.core.jit import Array
from movierec.core.validation import ensure_list

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LIKED, DISLIKED, GENRE = "liked", "disliked", "genre"
_UNTYPED = "item"
_COMPARED_TITLES = 200  # a sample that shows whether two catalogues use the same movie ids


class TitleLookup(Protocol):
    """What the core needs from a catalogue of movies."""

    @property
    def has_titles(self) -> bool:
        """Whether any movie has a title."""

    def __contains__(self, movie_id: object) -> bool: ...

    def contains_title(self, title: str) -> bool:
        """Return whether any movie has `title`."""

    def find(self, query: Any) -> Any:
        """Return the id for an id or a title, or raise `InputError`."""

    def titles(self, ids: Iterable[Any]) -> list[str]:
        """Return the title of each id."""


def make_item_label(item_type: Any, value: Any) -> str:
    """Return the label of a typed item, such as "gender=F"."""
    return f"{item_type}={value}"


class Vocabulary(IdMap):
    """The label of each item index.

    Parameters
    ----------
    labels : ndarray
        The distinct labels.
    catalogue : TitleLookup, optional
        The titles, if the items are movies.
    implied_by : dict, optional
        For the index of a category, such as a genre, the indices of the items that imply it.
    item_types : ndarray, optional
        The type of each item. By default it is inferred from the labels.
    is_partial : bool, default False
        Whether this holds only the items of saved rules, so that an unknown item is no error.
    """

    def __init__(
        self,
        labels: Array,
        catalogue: TitleLookup | None = None,
        implied_by: Mapping[int, Array] | None = None,
        item_types: Array | None = None,
        is_partial: bool = False,
    ) -> None:
        self.labels, self.catalogue, self.implied_by = labels, catalogue, dict(implied_by or {})
        self.is_partial = is_partial
        if item_types is not None:
            self.item_types = item_types

    @cached_property
    def ids(self) -> pd.Index:  # type: ignore[override]  # lazy, as mining looks up no label
        return IdMap(self.labels).ids

    def __len__(self) -> int:
        return len(self.labels)

    def _parse_type(self, label: Any) -> str:
        is_movie = self.catalogue is not None and label in self.catalogue
        if isinstance(label, str) and "=" in label[1:] and not is_movie:
            return label.partition("=")[0]
        return _UNTYPED if self.catalogue is None else LIKED

    @cached_property
    def item_types(self) -> Array:
        """The type of each item. Among untyped items, a lone "E=mc2" is untyped too."""
        if self.labels.dtype != object:
            return np.full(len(self), self._parse_type(None), object)
        types = np.array([self._parse_type(label) for label in self.labels], object)
        if _UNTYPED in types:
            types[~pd.Index(types).duplicated(keep=False)] = _UNTYPED
        return types

    @cached_property
    def _type_names(self) -> list[str]:
        return list(dict.fromkeys(self.item_types))

    @property
    def only_movies(self) -> bool:
        """Whether every item is a liked movie."""
        return self.catalogue is not None and self._type_names in ([], [LIKED])

    def match_types(self, item_types: Any) -> Array:
        """Return a mask of the items that have one type, or any of a list of types."""
        requested = ensure_list(item_types)
        unknown = [name for name in requested if name not in self._type_names]
        if unknown and len(self) and not self.is_partial:
            raise InputError(
                f"No item is of the kind {unknown[0]!r}. "
                f"The kinds are {', '.join(map(repr, self._type_names[:20]))}."
            )
        return np.isin(self.item_types, np.array(requested, object))

    def build_implication_matrix(self) -> csr_array:
        """Return a boolean matrix of items by items, True where the row implies the column."""
        from scipy.sparse import csr_array

        rows = np.concatenate([np.empty(0, int), *self.implied_by.values()])
        columns = np.array(list(self.implied_by), int).repeat([*map(len, self.implied_by.values())])
        return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(self),) * 2)

    def find_related_items(self, index: int) -> list[int]:
        """Return an item, its categories and its members: a rule among these is trivial."""
        categories = [item for item, members in self.implied_by.items() if index in members]
        return [index, *categories, *self.implied_by.get(index, ())]

    def find(self, item: Any) -> int:
        """Return the index of a label or a name; -1 for a catalogue's movie that nobody rated."""
        return self.get_index(self.resolve_label(item))

    def find_all(self, items: Any) -> list[int]:
        """Return the index of one item, or of each item of a collection."""
        is_single = isinstance(items, str | bytes) or not isinstance(items, Iterable)
        return [self.find(item) for item in ([items] if is_single or items in self else items)]

    def resolve_label(self, item: Any) -> Any:
        """Return the label for a label, a title or a name such as "disliked Heat"."""
        if self.catalogue is None:
            return self._check_label(item)
        if not isinstance(item, str) or self.only_movies:
            return self._find_movie(self.catalogue, item)
        if item in self or self._parse_type(item) in set(self._type_names) - {LIKED, DISLIKED}:
            return self._check_label(item)
        item_type, _, title = item.partition(" ")
        if self._parse_type(item) == DISLIKED:
            item_type, title = DISLIKED, self.get_movie_id(item)
        elif item_type not in (LIKED, DISLIKED):
            item_type, title = LIKED, item
        query = title if self.catalogue.has_titles else self._parse_movie_id(title)
        movie = self._find_movie(self.catalogue, query)
        return movie if item_type == LIKED else make_item_label(DISLIKED, movie)

    def _find_movie(self, catalogue: TitleLookup, query: Any) -> Any:
        is_omitted = self.is_partial and not (
            isinstance(query, str) and catalogue.contains_title(query)
        )
        return query if is_omitted else catalogue.find(query)

    def _check_label(self, item: Any) -> Any:
        if item not in self and not self.is_partial:
            by_text = {str(label): label for label in self.labels.tolist()}
            close = ", ".join(repr(by_text[text]) for text in get_close_matches(str(item), by_text))
            hint = f" Did you mean {close}?" if close else ""
            raise InputError(f"There is no item {item!r}.{hint}")
        return item

    def _parse_movie_id(self, text: str) -> Any:
        with suppress(ValueError):
            return text if self.catalogue is not None and text in self.catalogue else int(text)
        return text

    def get_movie_id(self, label: Any) -> Any:
        """Return the movie of a label such as "disliked=6", and any other label unchanged."""
        if isinstance(label, str) and self._parse_type(label) == DISLIKED:
            return self._parse_movie_id(label.partition("=")[2])
        return label

    def names(self, labels: Iterable[Any]) -> list[str]:
        """Return each label's display name. Among other item types, a like is marked as such."""
        if self.catalogue is None:
            return [str(label) for label in labels]
        if self.only_movies:
            return self.catalogue.titles(labels)
        labels = list(labels)
        titles = self.catalogue.titles(map(self.get_movie_id, labels))
        return [
            f"{item_type} {title}" if item_type in (LIKED, DISLIKED) else label
            for label, item_type, title in zip(
                labels, map(self._parse_type, labels), titles, strict=True
            )
        ]

    def map_to(self, other: Vocabulary) -> Array:
        """Return each item's index in `other`, or -1; raise if their movie ids differ."""
        indices = other.get_indices(self.labels)
        left, right = self.catalogue, other.catalogue
        if left and right and left is not right and left.has_titles and right.has_titles:
            shared = self.labels[indices != ABSENT]
            movies = shared[:: 1 + len(shared) // _COMPARED_TITLES].tolist()
            movies = [movie for movie in movies if movie in left and movie in right]
            rows = zip(movies, left.titles(movies), right.titles(movies), strict=True)
            # A title ends in its year, which a translated title shares.
            mismatches = [(m, a, b) for m, a, b in rows if a[-6:] != b[-6:] and a[:6] != b[:6]]
            if 2 * len(mismatches) > len(movies):
                movie, left_title, right_title = mismatches[0]
                raise InputError(
                    f"These two data sets number their movies differently: {movie!r} is "
                    f"{left_title} in one and {right_title} in the other."
                )
        return indices

    def append_missing(self, other: Vocabulary, indices: Array) -> Vocabulary:
        """Return this vocabulary followed by the items of `other` at `indices` that it lacks."""
        missing = indices[other.map_to(self)[indices] == ABSENT]
        if not len(missing):
            return self
        labels, catalogue = other.labels[missing].tolist(), self.catalogue
        if other.catalogue and not (catalogue and all(label in catalogue for label in labels)):
            catalogue = other.catalogue
        item_types = np.append(self.item_types, other.item_types[missing])
        all_labels = to_label_array([*self.labels.tolist(), *labels])
        return Vocabulary(all_labels, catalogue, self.implied_by, item_types)
