"""Check what a model requires, and import its optional dependency."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import (
    Any,
)

from movierec.core.errors import InputError
from movierec.data.dataset import Dataset
from movierec.recommenders.model import (
    Model,
)

NEWEST_PYTHON_WITH_WHEELS = 3, 14  # of implicit and Surprise; pyproject.toml has the same bound


def get_skip_reason(model: Model, data: Dataset) -> str:
    """Return why `model` cannot be fitted to `data` here, or "". No library is imported.

    >>> import movierec as mr
    >>> get_skip_reason(mr.recommenders.EASE(), mr.load())
    ''
    """
    if model.needs_stars and not data.has_stars:
        return f"{model.name} needs stars."
    if model.needs and not find_spec(model.needs[0].partition(".")[0]):
        return _describe_missing_dependency(model)
    return ""


def import_dependency(model: Model) -> Any:
    """Import the module in `model.needs`, or raise an error that says how to install it."""
    try:
        return import_module(model.needs[0])
    except ImportError as error:
        raise InputError(f"{_describe_missing_dependency(model)} ({error})") from error


def _describe_missing_dependency(model: Model) -> str:
    _, package, extra = model.needs
    command = f'Install it with: pip install "{package}"'
    if extra:
        in_clone = f"or in a clone: make install EXTRAS={extra}"
        return f"{model.name} needs the extra {extra!r}. {command}, {in_clone}"
    if sys.version_info[:2] > NEWEST_PYTHON_WITH_WHEELS:
        running, newest = (f"{v[0]}.{v[1]}" for v in (sys.version_info, NEWEST_PYTHON_WITH_WHEELS))
        return (
            f"{model.name} needs {package}, which has no wheel for Python {running}. "
            f"Install movierec on Python {newest} to use it."
        )
    return (
        f"{model.name} needs {package}, which movierec installs only on platforms where it has a "
        f"wheel. {command}, which may need a C compiler."
    )
