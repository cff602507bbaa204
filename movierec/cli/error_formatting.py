"""Format the Python arguments that the library's errors name as command-line flags."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from movierec.core.errors import MovierecError, Option
from movierec.io.shell import command


def format_flag(name: str) -> str:
    """Return the flag of the argument `name`: "--day-first" for "day_first"."""
    return "--" + name.replace("_", "-")


def format_option(option: Option, flags: Collection[str], parameters: Collection[str] = ()) -> str:
    """Format `option` for a command that has `flags`, and takes `parameters` as name=value.

    >>> for option in Option("scale", 10), Option("header", False), Option("seed", 1):
    ...     print(format_option(option, ["scale", "header"]))
    --scale 10
    --no-header
    seed=1 (in Python)
    """
    name, value = option.name, option.value
    if name not in flags or value is None:
        return str(option) if name in parameters and name not in flags else f"{option} (in Python)"
    if value is ... or isinstance(value, bool):
        return format_flag(name if value else f"no_{name}")
    # Quotes separate a word or a punctuation mark from the sentence around it.
    return " ".join(
        f'{format_flag(name)} "{text}"'
        if re.fullmatch(r"(?!-?\d+$)[\w-]*[\w,.:=]", text)
        else command(format_flag(name), text)
        for text in _format_flag_values(value)
    )


def _format_flag_values(value: object) -> list[str]:
    """Format `value` as a flag's argument, with one string for each repetition of the flag."""
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, tuple):
        return ["..".join(map(str, value))]
    values = value if isinstance(value, list) else [value]
    return [r"\t" if item == "\t" else str(item) for item in values]


@contextmanager
def replace_options(convert: Callable[[Option], Option]) -> Iterator[None]:
    """Apply `convert` to each option that an error names."""

    def replace_part(part: object) -> object:
        if isinstance(part, MovierecError):
            part.args = tuple(map(replace_part, part.args))
        return convert(part) if isinstance(part, Option) else part

    try:
        yield
    except MovierecError as error:
        replace_part(error)
        raise


def rename_options(names: Mapping[str, str]) -> AbstractContextManager[None]:
    """Rename the options in errors by `names`, where a flag differs from the library's argument."""
    return replace_options(lambda option: Option(names.get(option.name, option.name), option.value))


def qualify_options(parameter: str, options: Mapping[str, object]) -> AbstractContextManager[None]:
    """Format options as entries of a notebook's dict `parameter`, which now has `options`."""
    return replace_options(
        lambda option: (
            option
            if option.value is ...
            else Option(parameter, {**options, option.name: option.value})
        )
    )
