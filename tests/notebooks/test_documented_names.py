"""A reader must be able to look up every name of movierec that a notebook uses."""

import ast
import builtins
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import movierec
from movierec.running.notebooks import list_notebooks

PACKAGE = Path(movierec.__file__).parent
# A name that these also have, such as `sample`, cannot be told from theirs without types.
FOREIGN = {
    name
    for owner in (pd, pd.DataFrame, pd.Series, np.ndarray, str, list, dict, Path, builtins)
    for name in dir(owner)
}


@pytest.fixture(scope="module")
def documented_names():
    """The words that the manual writes as code, and the plots that its reference lists."""
    pages = [PACKAGE.parent / "README.md", *(PACKAGE.parent / "docs").glob("*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    names = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))))
    plot_modules = re.search(r"(?s)::: movierec.plots\n.*?members: \[(.*?)\]", text)[1]
    for file in (PACKAGE / "plots").glob("*.py"):
        if file.stem in re.findall(r"\w+", plot_modules):
            names.update(re.findall(r"(?m)^def ([a-z]\w*)", file.read_text("utf-8")))
    return names


@pytest.fixture(scope="module")
def package_names():
    """The package's functions, classes, methods and attributes."""
    names = set()
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            match node:
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.AnnAssign(target=ast.Name(id=name))
                    | ast.Attribute(attr=name, ctx=ast.Store())
                ):
                    names.add(name)
    return names - FOREIGN


def find_used_names(code, package_names):
    """What the code imports from movierec, reaches through an import, or calls on our objects."""
    nodes = list(ast.walk(ast.parse(code)))
    names, imported = set(), {"mr", "movierec"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("movierec"):
            names |= {*node.module.split("."), *(alias.name for alias in node.names)}
            imported |= {alias.asname or alias.name for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            root, *rest = ast.unparse(node).split(".")
            is_path = root in imported and all(map(str.isidentifier, rest))
            if is_path or node.attr in package_names:
                names.add(node.attr)
    return names


@pytest.mark.parametrize("notebook", list_notebooks(), ids=lambda notebook: notebook.name)
def test_notebook_uses_only_documented_names(notebook, package_names, documented_names):
    code = "\n".join(cell.source for cell in notebook.content.cells if cell.cell_type == "code")
    assert find_used_names(code, package_names) - documented_names == set()


def test_scan_finds_imports_paths_and_methods_but_no_foreign_name():
    code = "from movierec.a import b\nmr.c.d\nframe.groupby(1).package_names()"
    assert find_used_names(code, {"package_names"}) == {
        "movierec",
        "a",
        "b",
        "c",
        "d",
        "package_names",
    }
