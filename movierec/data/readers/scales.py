"""The scale of a table's ratings: its valid range, and its conversion to stars."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from movierec.core.errors import InputError, Option
from movierec.data.likes import STARS

MAX_RATING = 100  # if no scale is given; larger values are usually counts or shifted columns


@dataclass(frozen=True)
class Scale:
    """The lowest and highest rating, if the user gave them, and the value that means unrated."""

    low: float | None = None
    high: float | None = None
    unrated: float | None = None

    @classmethod
    def from_arguments(cls, scale: Any, unrated: Any = None) -> Scale:
        """Validate the arguments `scale` and `unrated` of `load`.

        >>> scale = Scale.from_arguments((-10, 10))
        >>> scale.convert_to_stars(np.array([-10, 6], np.float32)).tolist()
        [0.0, 4.0]
        """
        if unrated is not None and not _is_number(unrated):
            raise InputError(Option("unrated"), f" must be a number, got {unrated!r:.60}.")
        if scale is None or (_is_number(scale) and scale > 0):
            return cls(None, scale, unrated)
        is_pair = isinstance(scale, tuple | list) and len(scale) == 2
        if not (is_pair and all(map(_is_number, scale))) or scale[0] >= scale[1]:
            raise InputError(
                Option("scale"),
                " must be the highest rating, such as 10, or the lowest and highest, as in ",
                Option("scale", (-10, 10)),
                f", got {scale!r:.60}.",
            )
        return cls(scale[0], scale[1], unrated)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low or 0, MAX_RATING if self.high is None else self.high

    def suggest_remedy(self, value: float) -> InputError:
        """Return the remedy for a rating `value` that is outside `bounds`."""
        log_remedy = []
        if value > MAX_RATING and self == Scale():  # play counts or timestamps, perhaps
            log_remedy = ["If the file has no stars, give ", Option("implicit", True), ". "]
        if abs(value) > 10**6:
            return InputError(*log_remedy, "If it has stars, correct the row.")
        limit = 10 ** math.ceil(math.log10(max(abs(value), 10)))
        low = -limit if value < 0 else self.low
        high = max(limit, self.high or 0)
        return InputError(
            *log_remedy,
            "If it means that there is no rating, give ",
            Option("unrated", int(value) if value.is_integer() else value),
            ". If the scale is wider, state it, as in ",
            Option("scale", high if low is None else (min(low, value), high)),
            ". Else correct the row.",
        )

    def check_extremes(
        self, source_name: object, ratings: np.ndarray, low: float, high: float
    ) -> None:
        """Reject a frequent 0, 9 or 99 that is isolated from the others: it may mean unrated."""
        if low == 0 and self.low is None and self.unrated is None and self.high != 1:
            sentinel, top = 0, self.high or next(top for top in (1, STARS, 10, 100) if high <= top)
        elif high in (9, 99) and self.high is None and self.unrated is None:
            sentinel, top = int(high), 10 if high == 9 else 100
        else:
            return
        values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
        if sentinel:
            values, counts = values[::-1], counts[::-1]
        if len(values) == 1:
            return
        steps, is_frequent = np.abs(np.diff(values)), counts[0] >= max(2, counts.sum() / 100)
        is_isolated = steps[0] > 2 * steps[1:].max(initial=1) or (steps[0] > 2 and not sentinel)
        # Chance alone seldom puts one count three standard deviations above another.
        is_spike = not sentinel and counts[0] - counts[1] > 3 * math.sqrt(counts[0] + counts[1])
        is_binary = values.tolist() == [0, 1]  # here even one zero is ambiguous
        if not (is_binary or (is_frequent and (is_isolated or is_spike))):
            return
        raise InputError(
            f"{source_name} has {counts[0]:,} of {counts.sum():,} ratings at {sentinel}, apart "
            "from the rest. If that means that there is no rating, give ",
            Option("unrated", sentinel),
            f". If it is the {'best' if sentinel else 'worst'} rating, give ",
            Option("scale", (0, top)),
            ".",
        )

    def convert_to_stars(self, ratings: np.ndarray) -> np.ndarray:
        """Map the highest rating to 5 stars. Only a scale that starts below 0 is also shifted."""
        zero = min(self.low or 0, 0)
        return ((ratings.astype(np.float64) - zero) * STARS / (self.bounds[1] - zero)).astype(
            np.float32
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
