"""Commands that are printed for the user to paste into a shell."""

import re
import shlex
import sys


def is_windows() -> bool:
    return sys.platform == "win32"


def command(*words: object) -> str:
    """Join `words` into a command line for this system's shell, quoting where necessary.

    Parameters
    ----------
    *words : object
        The program and its arguments, which are converted to strings.

    Examples
    --------
    >>> command("movierec", "run", "02-rules", "movie=Alien")
    'movierec run 02-rules movie=Alien'
    """
    return " ".join(map(_quote_for_windows if is_windows() else shlex.quote, map(str, words)))


def _quote_for_windows(word: str) -> str:
    """Quote for both cmd and PowerShell. `subprocess.list2cmdline` leaves & and > unquoted."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes before a quote are doubled, because they would otherwise escape it.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
