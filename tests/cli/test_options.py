import shlex

import click
import pytest

from movierec.cli.error_formatting import format_option
from movierec.cli.options import add_reading_options, get_reading_options
from movierec.core.errors import Option
from movierec.running.reading_options import OPTIONS


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale", 10),
        ("scale", (-10, 10)),
        ("scale", (0.5, 5)),
        ("unrated", -1),
        ("implicit", True),
        ("day_first", False),
        ("columns", {"user_id": "Who's there", "rating": 2, "status": ""}),
        ("sheet", "-2024 Q1"),
        ("basket", ["Member", 1]),
        ("sep", "\t"),
    ],
)
def test_formatted_option_parses_to_its_value(name, value, monkeypatch):
    monkeypatch.setattr("movierec.io.shell.is_windows", lambda: False)
    command = click.command("test")(add_reading_options(OPTIONS)(lambda **arguments: arguments))
    words = shlex.split(format_option(Option(name, value), OPTIONS))
    assert get_reading_options(command.main(words, standalone_mode=False), OPTIONS) == {name: value}
