import ast
import sys
import tomllib
import warnings
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"]]


def iter_imported_packages():
    for path in (ROOT / "movierec").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    declared = {
        canonicalize_name(requirement.name)
        for requirement in [*REQUIRED, *map(Requirement, extras)]
    }
    providers = packages_distributions()
    installed = (set(iter_imported_packages()) - sys.stdlib_module_names) & set(providers)
    assert "numba" in installed
    undeclared = {
        package
        for package in installed
        if declared.isdisjoint(map(canonicalize_name, providers[package]))
    }
    assert not undeclared


@pytest.mark.parametrize(
    ("python", "system", "machine", "excluded"),
    [
        ("3.14", "linux", "x86_64", set()),
        ("3.14", "darwin", "arm64", set()),
        ("3.14", "win32", "AMD64", set()),
        ("3.14", "darwin", "x86_64", {"scikit-surprise"}),
        ("3.14", "win32", "ARM64", {"scikit-surprise", "implicit"}),
        ("3.15", "linux", "x86_64", {"scikit-surprise", "implicit"}),
    ],
)
def test_baselines_are_excluded_only_without_a_wheel(python, system, machine, excluded):
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    marked = [requirement for requirement in REQUIRED if requirement.marker]
    assert {
        requirement.name for requirement in marked if not requirement.marker.evaluate(platform)
    } == excluded


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
def test_deprecation_attributed_to_movierec_is_an_error(category):
    with pytest.raises(category):
        warnings.warn_explicit("deprecated", category, "apriori.py", 1, "movierec.core.apriori")
