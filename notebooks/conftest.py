"""Makes `pytest --nbval` skip notebooks that need a missing extra. `movierec init` copies it."""

import pytest

from movierec.running.notebooks import Notebook


def pytest_collection_modifyitems(items):
    paths = {item.path for item in items if item.path.suffix == ".ipynb"}
    missing_modules = {path: Notebook.from_file(path).missing_modules for path in paths}
    for item in items:
        if missing := missing_modules.get(item.path):
            item.add_marker(pytest.mark.skip(f"{item.path.stem} needs {', '.join(missing)}"))
