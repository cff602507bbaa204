import shlex

import pytest

from movierec.io import shell

WORDS = ["my films.csv", "Ocean's 11", "a&b", "torch>=2.4", "$(x)", "", ",", 'say "hi"', "千"]


def test_posix_quoting_round_trips(monkeypatch):
    monkeypatch.setattr(shell, "is_windows", lambda: False)
    assert shlex.split(shell.command(*WORDS)) == WORDS


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (r"C:\Users\ann\ratings.csv", r"C:\Users\ann\ratings.csv"),
        (r"C:\My Films\ratings.csv", r'"C:\My Films\ratings.csv"'),
        ("C:\\My Films\\", r'"C:\My Films\\"'),
        ("Ocean's", '"Ocean\'s"'),
        ("a&b.csv", '"a&b.csv"'),
        ("torch>=2.4", '"torch>=2.4"'),
        ('a"&b', '"a""&b"'),
        ("", '""'),
    ],
)
def test_windows_quoting_uses_double_quotes(monkeypatch, word, expected):
    monkeypatch.setattr("sys.platform", "win32")
    assert shell.command(word) == expected
