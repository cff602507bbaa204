"""Check that an argument holds baskets that an operation can read."""

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import InputError


def require_baskets(baskets: BasketSource, operation: str) -> BasketSource:
    """Return `baskets` if they are local or distributed baskets; otherwise raise `InputError`."""
    if not isinstance(baskets, BasketSource):
        raise InputError(
            f"{operation} needs Baskets, got a {type(baskets).__name__}. Build them with "
            "Baskets.from_ratings or from_transactions."
        )
    baskets.partitions  # noqa: B018  # raises for the counts of loaded rules
    return baskets


def require_local(baskets: BasketSource, operation: str) -> Baskets:
    """Return `baskets` if they are in this process; otherwise raise `InputError`."""
    if not isinstance(baskets := require_baskets(baskets, operation), Baskets):
        raise InputError(
            f"{operation} needs Baskets held in this process, got a {type(baskets).__name__}. "
            "Build them with Baskets.from_ratings or from_transactions."
        )
    return baskets
