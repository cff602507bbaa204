"""The command line.

A command is a click command in `commands/`, listed in `_COMMANDS`. It imports the library inside
its function, so that `--help` starts quickly, and raises `InputError` for a user's mistake.
"""

import atexit
import gc
import io
import os
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from movierec.cli.commands.analyses import atlas, partners, replicate, shelves
from movierec.cli.commands.inputs import fetch, inspect
from movierec.cli.commands.mine import mine
from movierec.cli.commands.notebooks import init, lab, report, run
from movierec.cli.commands.recommend import recommend
from movierec.cli.error_formatting import format_option
from movierec.cli.output import print_remark
from movierec.core.errors import MovierecError

GC_THRESHOLD = 500_000  # new objects between garbage collections; importing pandas creates 130,000
_COMMANDS = [
    recommend,
    mine,
    inspect,
    partners,
    atlas,
    shelves,
    report,
    run,
    init,
    lab,
    fetch,
    replicate,
]


class _Group(click.Group):
    """Rejects repeated options, and turns errors into one line and an exit status."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        assert command is not None
        parser = command.make_parser(click.Context(command, ctx, name, **command.context_settings))
        for parameter, count in Counter(parser.parse_args(list(arguments))[2]).items():
            if count > 1 and not parameter.multiple:  # click would keep only the last value
                raise click.UsageError(f"{parameter.opts[-1]} can be given only once")
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> int:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except MovierecError as error:
            flags = {option.name for option in self.commands[str(ctx.invoked_subcommand)].params}
            formatter = partial(
                format_option, flags=flags, parameters=ctx.meta.get("parameters", ())
            )
            print_remark(f"movierec: {error.format_message(formatter)}")
            return 1
        except OSError as error:
            print_remark(f"movierec: {error}")
            return 1
        except KeyboardInterrupt:
            print_remark("movierec: interrupted")
            return 130
        return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else in `sys.argv`, and return its exit status."""
    if argv is None:
        # Collections during imports and at exit take a fifth of a short command, and free nothing.
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)
        # jsonschema, under nbformat, spends a second on this grammar, which no notebook needs.
        sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a redirected stream a code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    group = _Group(
        commands=_COMMANDS,
        help="Association rules on movie ratings, in notebooks.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        return int(group.main(arguments, "movierec", standalone_mode=False))
    except click.UsageError as error:
        print_remark(f"movierec: error: {error.format_message()} (--help lists the options)")
        raise SystemExit(error.exit_code) from None
