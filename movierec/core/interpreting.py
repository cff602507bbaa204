"""Kernels that the interpreter runs on small jobs, which spares them a version in numpy."""

import inspect
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from movierec.core import jit


class _InterpretableKernel(jit.Kernel):
    def __init__(self, function: Any, estimate: Callable[..., float]) -> None:
        super().__init__(function)
        names = list(inspect.signature(function).parameters)
        self._estimate = estimate
        self._argument_indices = [names.index(n) for n in inspect.signature(estimate).parameters]

    def __call__(self, *arguments: Any) -> Any:
        if self.dispatcher is None or jit.forced_choice is False:
            microseconds = self._estimate(*(arguments[index] for index in self._argument_indices))
            if not jit.should_compile(self, microseconds / 1e6):
                # numba widens small integers and numpy does not, so an overflow must raise.
                with np.errstate(all="ignore", over="raise"):
                    return self.function(*arguments)
        return super().__call__(*arguments)


def interpretable[Function: Callable[..., Any]](
    estimate: Callable[..., float],
) -> Callable[[Function], Function]:
    """Make a `kernel` that the interpreter runs until `should_compile` chooses otherwise.

    The kernel must use no intrinsic, and must start a sum of small integers from `ZERO`.

    Parameters
    ----------
    estimate : callable
        Takes some of the kernel's arguments by name, and returns the microseconds that the
        interpreter would need.
    """
    return lambda function: cast(Any, _InterpretableKernel(function, estimate))
