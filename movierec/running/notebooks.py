"""Notebook lookup, and the title, parameters and settings that a notebook declares."""

import ast
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import nbformat

from movierec.core.errors import InputError
from movierec.io.paths import get_bundled_path
from movierec.io.shell import command


@dataclass(frozen=True)
class Notebook:
    """A notebook file and its parsed content."""

    path: Path
    content: nbformat.NotebookNode

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            return cls(path, nbformat.read(path, as_version=4))
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise InputError(f"{path} is not a Jupyter notebook.") from error

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        return self.header[0] or self.name

    @property
    def header(self) -> tuple[str, str, str]:
        """The first Markdown cell's heading, first paragraph and remaining text."""
        sources = (cell.source for cell in self.content.cells if cell.cell_type == "markdown")
        markdown = next(sources, "")
        heading, _, body = markdown.strip().partition("\n")
        if not heading.startswith("# "):
            return "", "", markdown
        introduction, _, remainder = body.strip().partition("\n\n")
        return heading.removeprefix("# ").strip(), introduction, remainder

    @property
    def settings(self) -> dict[str, Any]:
        return self.content.metadata.get("movierec", {})

    @property
    def missing_modules(self) -> list[str]:
        required = self.settings.get("requires", [])
        return [name for name in required if find_spec(name.partition(".")[0]) is None]

    @property
    def install_command(self) -> str:
        """The command that installs the missing modules for this interpreter."""
        # By requirement, because `pip install movierec[extra]` could query an index for movierec.
        markers = [f"extra == '{name}'" for name in self.settings.get("extra", "").split(",")]
        lines = [
            line for package in distributions(name="movierec") for line in package.requires or []
        ]
        packages = {line.partition(";")[0] for line in lines if any(m in line for m in markers)}
        return command(
            sys.executable, "-m", "pip", "install", *sorted(packages or self.missing_modules)
        )

    def get_tagged_cells(self, tag: str) -> list[nbformat.NotebookNode]:
        return [cell for cell in self.content.cells if tag in cell.metadata.get("tags", [])]

    @property
    def defaults(self) -> dict[str, Any]:
        """The default value of each parameter."""
        return {name: value for name, value, _ in self.declarations}

    @cached_property
    def declarations(self) -> list[tuple[str, Any, str]]:
        """The name, default value and trailing comment of each parameter.

        Only literals are allowed: papermill injects parameters after their cell has run, so a
        value computed in that cell would silently be derived from the defaults.
        """
        cells = self.get_tagged_cells("parameters")
        if len(cells) > 1:
            raise InputError(f"{self.path.name} has {len(cells)} `parameters` cells; keep one.")
        source = cells[0].source if cells else ""
        try:
            return [_parse_declaration(statement, source) for statement in ast.parse(source).body]
        except (SyntaxError, ValueError) as error:
            raise InputError(
                f"The `parameters` cell of {self.path.name} must contain only assignments of "
                "literal values, such as `name = 0.5`. Move other code to a later cell."
            ) from error


def _parse_declaration(statement: ast.stmt, source: str) -> tuple[str, Any, str]:
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            line = source.encode().splitlines()[(statement.end_lineno or 1) - 1]
            comment = line[statement.end_col_offset :].decode().partition("#")[2]
            return name, ast.literal_eval(value), comment.strip()
    raise ValueError(ast.unparse(statement))


def list_notebooks(directory: Path | None = None) -> list[Notebook]:
    """Read the notebooks of `directory`, by default the bundled ones, in order of name."""
    directory = directory or get_bundled_path("notebooks")
    paths = sorted(directory.glob("*.ipynb"))
    if not paths:
        raise InputError(f"{directory} has no notebooks. Create them with `movierec init DIR`.")
    return [Notebook.from_file(path) for path in paths]


def find_notebook(name: str) -> Notebook:
    """Read a notebook by its path, or a bundled one by a name such as 02-rules, 02 or rules."""
    for path in (Path(name), Path(f"{name}.ipynb")):
        if path.is_file():
            return Notebook.from_file(path)
    bundled = list_notebooks()
    for notebook in bundled:
        if name.removesuffix(".ipynb") in (notebook.name, *notebook.name.split("-", 1)):
            return notebook
    names = ", ".join(notebook.name for notebook in bundled)
    raise InputError(f"There is no notebook {name!r}. Give a file, or one of: {names}.")
