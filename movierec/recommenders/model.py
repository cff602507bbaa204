"""The core of a model: its parameters, its training data, `learn` and `score`."""

import annotationlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

import numpy as np
import pandas as pd

from movierec.core import validation
from movierec.core.errors import InputError, Option
from movierec.data.dataset import Dataset
from movierec.data.titles.catalogue import Catalogue
from movierec.recommenders.histories import Histories
from movierec.recommenders.movie_index import MovieIndex

# A parameter with one of these types, or with a `Literal` of strings, is checked on construction.
type Count = int
type NonNegativeInt = int
type Positive = float
type Fraction = float
type Flag = bool

_CHECKS: dict[Any, Any] = {
    Count: validation.check_integer,
    NonNegativeInt: partial(validation.check_integer, minimum=0),
    Positive: validation.check_positive,
    Fraction: validation.check_fraction,
    Flag: validation.check_boolean,
}

if TYPE_CHECKING:
    from movierec.recommenders.ranking import RankedLists

# The weight of a movie that shares no genre with the user's likes, in a fallback list.
OTHER_GENRE_WEIGHT = 0.001


def make_grid_around(default: float, *factors: float) -> list[float]:
    """Multiply `default` by each of `factors`, and round to two significant digits.

    >>> make_grid_around(130, 0.5, 1.4)
    [65.0, 180.0]
    """
    return [float(f"{default * factor:.2g}") for factor in factors]


class NotFitted(InputError, AttributeError):
    """As in scikit-learn, `hasattr` is false for the attributes of a fitted model."""


class TrainingData(NamedTuple):
    """What a fitted model retains of its data. The members of a hybrid share one copy."""

    movie_index: MovieIndex
    user_ids: pd.Index
    train: Histories
    has_stars: bool
    description: str  # one line on what was read
    side_tables: Dataset | pd.DataFrame  # the links, or a Dataset that reads them on first use


@dataclass_transform(eq_default=False)
@dataclass(eq=False, repr=False)
class Model(ABC):
    """The part of `Recommender` that ranking, explanations and serialization depend on.

    Annotated attributes of a subclass become parameters of its constructor.
    """

    _: KW_ONLY
    min_rating: float | None = 4
    relative: Flag = False

    uses_content = False  # it can score a movie that nobody has rated
    scores_in_threads = False  # `score` is thread-safe and releases the GIL
    floor = -np.inf  # a score at or below this is not recommended
    pads_lists = False  # short lists are completed from `score_fallback`, with the score 0
    needs_stars = False  # it cannot learn from a log
    needs: ClassVar[tuple[str, ...]] = ()  # a module, its package, and its extra
    param_grid: ClassVar[dict[str, list[Any]]] = {}  # the `tuning_grid`, if it suits any data

    # The format of a saved model; see `serialization`.
    stored: ClassVar[Mapping[str, str] | tuple[str, ...] | None] = None  # key: attribute
    stored_parts: ClassVar[Mapping[str, Callable[..., Any]]] = {}  # key: class or function
    stores_ratings = True

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise InputError(
                f"{cls.__name__} must not define __init__. Declare each parameter as an annotated "
                "attribute, as in `bandwidth: float = 10.0`."
            )
        # FORWARDREF does not fail on an annotation that names an undefined type.
        if annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF):
            dataclass(cls, eq=False, repr=False)

    def __post_init__(self) -> None:
        for field in fields(self):
            types = get_args(field.type) if get_origin(field.type) is Union else (field.type,)
            value, choices = getattr(self, field.name), get_args(types[0])
            if value is None and NoneType in types:
                continue
            if get_origin(types[0]) is Literal and isinstance(choices[0], str):
                validation.check_choice(value, field.name, choices)
            elif check := _CHECKS.get(types[0]):
                converted = check(value, field.name)  # None for a Flag
                setattr(self, field.name, value if converted is None else converted)

    @property
    def name(self) -> str:
        """The label in a comparison."""
        return type(self).__name__

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, as the constructor takes them."""
        ordered = sorted(fields(self), key=lambda field: bool(field.kw_only))
        return {field.name: getattr(self, field.name) for field in ordered}

    def with_params(self, **changes: Any) -> Self:
        """Return an unfitted copy with some parameters changed.

        Parameters
        ----------
        **changes
            New values, by parameter name.

        Examples
        --------
        >>> import movierec as mr
        >>> mr.recommenders.EASE(regularisation=100).with_params(min_rating=3)
        EASE(regularisation=100.0, min_rating=3)
        """
        if unknown := [name for name in changes if name not in self.params]:
            raise InputError(
                f"{self.name} has no parameter {unknown[0]!r}. It has {', '.join(self.params)}."
            )
        return replace(self, **changes)

    def __repr__(self) -> str:
        changed = [
            f"{name}={value!r}"
            for name, value in self.params.items()
            if repr(value) != repr(self.__dataclass_fields__[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    @abstractmethod
    def learn(self, data: Dataset) -> None:
        """Fit to `self.train`, which holds the ratings of `data` by index."""

    @abstractmethod
    def score(self, users: Histories) -> np.ndarray:
        """Return a row for each of `users` and a column for each movie. NaN is no score."""

    def rank_batch(self, users: Histories) -> RankedLists | None:
        """Rank movies for `users` without a dense score matrix, or return None to use `score`."""
        return None

    def can_serve(self, users: Histories) -> np.ndarray:
        """Return, for each of `users`, whether `score` applies. Others get `score_fallback`."""
        usable = users.liked
        if not self.uses_content:
            usable = usable & (self.like_counts[users.movies] > 0)
        return users.count_entries(usable) > 0

    def score_fallback(self, users: Histories) -> np.ndarray:
        """Score by like rate, times the cubed cosine with the genres that `users` like, if any."""
        genres = self.movie_index.genre_vectors
        tastes = users.likes @ genres
        norms = np.linalg.norm(tastes, axis=1, keepdims=True)
        cosines = tastes / np.maximum(norms, 1e-9) @ genres.T
        like_rates = np.where(self.like_counts > 0, self.like_counts / self.user_count, np.nan)
        return like_rates * np.where(norms > 0, cosines**3 + OTHER_GENRE_WEIGHT, 1)

    @classmethod  # noqa: B027 (overriding it is optional)
    def migrate_saved(
        cls, params: dict[str, Any], learned: dict[str, Any] | None, version: int
    ) -> None:
        """Update, in place, the `params` and `learned` values of a file of format `version`.

        Both are indexed by the file's keys. `learned` is None for an unfitted model.
        """

    @property
    def training_data(self) -> TrainingData:
        """The catalogue, users and ratings that the model was fitted to."""
        if "_training_data" not in vars(self):
            raise NotFitted(f"{self.name} is not fitted yet. Call .fit(data) first.")
        return self._training_data

    @property
    def catalogue(self) -> Catalogue:
        """The movies of the training data."""
        return self.training_data.movie_index.catalogue

    @cached_property
    def links(self) -> pd.DataFrame:
        """The data's links, so that `read_profile(path, model)` needs no ratings."""
        tables = self.training_data.side_tables
        return tables if isinstance(tables, pd.DataFrame) else tables.links

    def attach_training_data(self, data: TrainingData) -> None:
        """Set the attributes of a fitted model, with likes as it defines them, and clear caches."""
        for name, value in inspect.getmembers(type(self)):
            if isinstance(value, cached_property):
                vars(self).pop(name, None)
        self.movie_index, self.user_ids, train, self.has_stars, *_ = data
        if data.has_stars:
            train = train.binarize_ratings(self.min_rating, self.relative)
        elif not train.liked.all():
            train = replace(train, liked=np.ones(len(train.liked), bool))
        self.train, self._training_data = train, data._replace(train=train)
        # Serving needs only these four aggregates, so a model that stores them can omit `train`.
        self.like_counts, self.rating_counts = train.like_counts, train.counts
        self.user_count, self.max_rating = len(train), float(train.stars.max(initial=-np.inf))

    def fit_training_data(self, training_data: TrainingData, data: Dataset) -> None:
        """Fit to `data`, whose ratings `training_data` holds by index."""
        if self.needs_stars and not training_data.has_stars:
            raise make_no_stars_error(self.name)
        self.attach_training_data(training_data)
        try:
            if not self.train.liked.any():
                raise InputError(
                    f"None of the {len(self.train.movies):,} ratings is a like at ",
                    *(Option("min_rating", self.min_rating), ". Lower it."),
                )
            self.learn(data)
        except BaseException:
            del self._training_data  # a partly fitted model must raise NotFitted
            raise

    def binarize_histories(self, users: Histories) -> Histories:
        """Return `users` with likes as this model defines them.

        An unrated viewing is a like if the data is a log, or if its user has no other like.
        """
        users = users.binarize_ratings(self.min_rating, self.relative)
        converted = np.isnan(users.stars) & ~users.liked
        if self.has_stars:
            converted &= (users.like_sizes == 0)[users.user_indices]
        only_watched = users.only_watched | (users.count_entries(converted) > 0)
        return replace(users, liked=users.liked | converted, only_watched=only_watched)


def make_no_stars_error(subject: str) -> InputError:
    """Return the error for a `subject` that needs stars, on a log."""
    return InputError(
        f"{subject} needs stars, but the data is a log without ratings. "
        "Use a model that ranks by viewings, such as SparseRules."
    )
