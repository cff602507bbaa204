"""Removal of local directories from pages and stored notebooks, which users share."""

import html
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import movierec


class PathRedactor:
    """Removes the parent directories of `paths`, and replaces standard ones by placeholders."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        home, cwd = Path.home(), Path.cwd()
        placeholders = {
            home: "~",
            Path(tempfile.gettempdir()): "TEMPORARY",
            Path(movierec.__file__).parents[1]: "PROJECT",
            Path(sys.base_prefix): "ENVIRONMENT",
            Path(sys.prefix): "ENVIRONMENT",
        }
        resolvers = (os.path.abspath, os.path.realpath)
        parents = {Path(resolve(path)).parent for path in paths for resolve in resolvers}
        removed = {cwd, *(parent for parent in parents if not parent.is_relative_to(cwd))}
        self._replacements = {}
        for directory in {*placeholders, *removed}:
            if directory != directory.parent:  # the root is a prefix of every path
                for text in _list_representations(directory, home):
                    self._replacements[text] = placeholders.get(directory, ".")
                    if directory in removed:
                        self._replacements |= {text + slash: "" for slash in ("/", "\\", "\\\\")}
        texts = sorted(self._replacements, key=len, reverse=True)
        patterns = (re.escape(text) + ("" if text[-1] in "/\\" else r"\b") for text in texts)
        self._pattern = re.compile(rf"(?<![\w/])(?:{'|'.join(patterns)})")

    def redact_paths(self, value: Any) -> Any:
        """Return a redacted copy of a string, or of a notebook's outputs."""
        if isinstance(value, list):
            return [self.redact_paths(item) for item in value]
        if isinstance(value, dict):
            return {
                key: item if key.startswith("image/") else self.redact_paths(item)
                for key, item in value.items()
            }
        if isinstance(value, str):
            return self._pattern.sub(lambda match: self._replacements[match[0]], value)
        return value


def _list_representations(directory: Path, home: Path) -> set[str]:
    """Return `directory` as printed, in a `repr`, in HTML, and as IPython abbreviates it."""
    texts = {str(directory), repr(str(directory))[1:-1], html.escape(str(directory))}
    if home in directory.parents:
        texts.add(str("~" / directory.relative_to(home)))
    return texts
