"""Formatting of values for messages."""

from collections.abc import Sequence

# For `str.translate`: each control character as its Python escape.
CONTROL_ESCAPES = {code: repr(chr(code))[1:-1] for code in [*range(32), *range(127, 160)]}


def format_count(number: int, noun: str) -> str:
    """Format `number` with its `noun`, as in "1 rule" or "2,000 rules"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(names: Sequence[object], max_count: int = 5) -> str:
    """Quote up to `max_count` of `names`, and count the rest.

    >>> print(format_list(["Alien", "Heat", "Up"], max_count=2))
    'Alien', 'Heat' and 1 more
    """
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(f"{name!r:.80}" for name in names[:max_count]) + suffix


def escape_controls(text: str) -> str:
    r"""Return `text` as one line, with control characters escaped so that terminals print them.

    >>> print(escape_controls("Heat\x1b[2J\n  (1995)"))
    Heat\x1b[2J (1995)
    """
    line = " ".join(filter(None, map(str.strip, text.split("\n"))))
    return line.translate(CONTROL_ESCAPES)
