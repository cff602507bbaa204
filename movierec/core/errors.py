"""The errors that a user can act on. The command line prints them as one line."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """A parameter that a message names, optionally with a suggested value.

    >>> print(Option("max_len"), Option("scale", 10), Option("encoding", "cp1252"))
    max_len scale=10 encoding="cp1252"
    """

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        needs_no_escapes = isinstance(self.value, str) and repr(self.value)[1:-1] == self.value
        if needs_no_escapes and '"' not in self.value:
            return f'{self.name}="{self.value}"'
        return f"{self.name}={self.value!r}"


class MovierecError(Exception):
    """Base of every error whose message tells the user what to change.

    A message is given in parts: text, options and other errors. Each interface can then format
    the options in its own way, as the command line does with flags.

    >>> error = InputError("Ratings go up to 10. Give ", Option("scale", 10), ".")
    >>> print(error)
    Ratings go up to 10. Give scale=10.
    >>> error.format_message(lambda option: f"--{option.name} {option.value}")
    'Ratings go up to 10. Give --scale 10.'
    """

    def format_message(self, format_option: Callable[[Option], str]) -> str:
        """Return the message, with each `Option` as `format_option` writes it."""

        def format_part(part: object) -> str:
            if isinstance(part, MovierecError):
                return part.format_message(format_option)
            return format_option(part) if isinstance(part, Option) else str(part)

        return "".join(map(format_part, self.args))

    def __str__(self) -> str:
        return self.format_message(str)

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython displays instead of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class InputError(MovierecError, ValueError):
    """A file, an argument or a name is invalid or ambiguous."""


class TooManyPatterns(MovierecError):
    """Raised instead of a result that would exceed the pattern limit."""
