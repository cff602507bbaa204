"""Options that several commands share."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click

from movierec.cli.error_formatting import format_flag
from movierec.core.errors import InputError, Option
from movierec.running.reading_options import (
    OPTIONS,
    RATINGS,
    ReadingOption,
    merge_option_values,
    parse_boolean,
    parse_option,
)

option = partial(click.option, show_default=True)
count_option = partial(option, type=click.IntRange(min=1), metavar="N")
data_option = click.option(
    "--data", help="A release such as ml-20m, a directory, a zip or a file.  [default: the sample]"
)
min_rating_option = option(
    "--min-rating", default=4.0, metavar="STARS", help="The lowest rating that is a like."
)


def parse_path(text: str) -> Path:
    """Return the path `text`, with ~ expanded."""
    return Path(os.path.expanduser(text))


path_option = partial(option, type=parse_path, metavar="FILE")


def add_reading_options(
    options: Mapping[str, ReadingOption] = RATINGS, prefix: str = "", hidden: bool = False
) -> Callable[[Any], Any]:
    """Return a decorator that adds a flag for each of `options`. Its default is None."""

    def decorate(function: Any) -> Any:
        for name, reading_option in reversed(list(options.items())):
            flag = format_flag(prefix + name)
            attributes: dict[str, Any] = {
                "multiple": True,
                "metavar": reading_option.placeholder,
                "callback": partial(_parse_values, name),
            }
            if reading_option.convert is parse_boolean:
                flag, attributes = f"{flag}/--no-{flag[2:]}", {"default": None}
            click.option(flag, help=reading_option.help, hidden=hidden, **attributes)(function)
        return function

    return decorate


def get_reading_options(
    arguments: Mapping[str, Any], options: Mapping[str, ReadingOption] = RATINGS, prefix: str = ""
) -> dict[str, Any]:
    """Return those of `options` that are set in `arguments`, as keywords for their reader."""
    return {name: value for name in options if (value := arguments[prefix + name]) is not None}


def check_output_path(output: Path, *inputs: str | Path | None) -> None:
    """Raise if writing `output` would replace one of `inputs`, or a table of a data set."""
    from movierec.data.readers.discovery import infer_table_name

    input_paths = [parse_path(str(path)).resolve() for path in inputs if path]
    if output.exists() and (infer_table_name(output.name) or output.resolve() in input_paths):
        raise InputError(f"{output} is a file of data. Choose another ", Option("output"), ".")


def _parse_values(name: str, _: click.Context, flag: click.Parameter, texts: list[str]) -> Any:
    """Parse and merge the occurrences of the reading option `name`."""
    value = None
    try:
        for text in dict.fromkeys(texts):
            parsed = parse_option(name, text) if name in OPTIONS else text
            value = merge_option_values(name, value, parsed)
    except InputError as error:
        raise click.UsageError(error.format_message(lambda _: flag.opts[0])) from None
    return value
