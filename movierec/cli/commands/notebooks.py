"""The commands that copy, open and execute notebooks."""

from pathlib import Path
from typing import Any

import click

from movierec.cli.error_formatting import rename_options
from movierec.cli.options import (
    add_reading_options,
    count_option,
    data_option,
    get_reading_options,
    parse_path,
    path_option,
)
from movierec.cli.output import print_line
from movierec.core.errors import InputError
from movierec.io.shell import command
from movierec.running.reading_options import OPTIONS

_jobs_option = count_option(
    "-j", "--jobs", help="Concurrent notebooks.  [default: as many as the cores and 4 GB allow]"
)


@click.command()
@click.argument("directory", required=False, type=parse_path)
def init(directory: Path | None) -> None:
    """Copy the notebooks to DIRECTORY for editing.

    The default is my-notebooks. Existing files are kept.
    """
    from movierec.running.workspace import DEFAULT_DIRECTORY, copy_notebooks

    directory = directory or DEFAULT_DIRECTORY
    for file, is_new in copy_notebooks(directory).items():
        print_line(f"{'copied' if is_new else 'kept  '} {file}")
    print_line(f"To open them: {command('movierec', 'lab', directory)}")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, metavar="[DIRECTORY]")
# Without this declaration, the number in `--port 8890` would be parsed as the directory.
@click.option("--port", type=int, help="[default: the first free port from 8888]")
def lab(words: tuple[str, ...], port: int | None) -> None:
    """Open your own copies of the notebooks in JupyterLab.

    The default DIRECTORY is the current one if it contains your copies, else my-notebooks. Missing
    copies are created, and edits are never overwritten. Other options go to JupyterLab, written as
    --no-browser or --name=value.
    """
    from jupyterlab.labapp import LabApp

    from movierec.running.workspace import prepare_lab_directory

    options = [word for word in words if word.startswith("-")]
    paths = [parse_path(word) for word in words if word not in options]
    if len(paths) > 1:
        raise InputError("Give one directory, and write JupyterLab's options as --name=value.")
    directory = prepare_lab_directory(paths[0] if paths else None)
    print_line(f"Your copies are in {directory.resolve()}")
    LabApp.launch_instance(
        argv=[
            f"--ServerApp.root_dir={directory.resolve()}",
            "--ServerApp.kernel_spec_manager_class=movierec.running.workspace.LabKernelSpecManager",
            *options,
            *([] if port is None else [f"--port={port}"]),
        ]
    )


@click.command()
@data_option
@click.option("--metadata", help="Plots and credits, for the notebooks that use them.")
@path_option("--notebooks", metavar="DIR", help="Your own copies, from `movierec init`.")
@path_option("-o", "--output", default="reports", metavar="DIR")
@_jobs_option
@add_reading_options()
def report(**arguments: Any) -> None:
    """Run the notebooks and write an illustrated report."""
    from movierec.running.report import build_report

    index = build_report(
        arguments["output"],
        data=arguments["data"],
        metadata=arguments["metadata"],
        reading=get_reading_options(arguments),
        notebooks=arguments["notebooks"],
        workers=arguments["jobs"],
        log=print_line,
    )
    print_line(f"The report is at {index}")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True, metavar="NOTEBOOK... [NAME=VALUE]...")
@path_option(
    "--parameters",
    "parameter_file",
    help="A table with one run per row. Columns that are not parameters are copied to results.csv.",
)
@click.option("--force", is_flag=True, help="Also repeat runs that are up to date.")
@path_option("-o", "--output", default="runs", metavar="DIR")
@_jobs_option
@add_reading_options(OPTIONS)
@add_reading_options(OPTIONS, prefix="data_", hidden=True)
def run(words: tuple[str, ...], **arguments: Any) -> None:
    """Run a notebook with your parameters, or over a grid of them.

    NOTEBOOK is a file, or a built-in one: 02-rules, 02 or rules. Repeat a name to run every
    combination. The results are collected in one table, and a repeated command executes only the
    runs that are missing or out of date.

    \b
      movierec run 02-rules movie="Pulp Fiction" data=ml-1m
      movierec run 02-rules movie=Alien movie=Fargo min_support=0.1 min_support=0.2
      movierec run 03 --parameters roster.csv

    A reading option can be written as --scale 10 or as scale=10. If the notebook has a parameter
    of that name, it sets the parameter, and --data-scale applies to the data.
    """
    from movierec.running.grid import run_grid
    from movierec.running.notebooks import find_notebook

    notebooks = [find_notebook(words[0])]
    settings: list[tuple[str, object]] = []
    for word in words[1:]:
        name, equals_sign, value = word.partition("=")
        if equals_sign and name.isidentifier():
            settings.append((name, value))
        elif word.startswith("-") or settings:
            raise InputError(
                f"{word!r} is not understood. Write parameters as name=value, and quote a "
                'value with spaces: movie="Pulp Fiction".'
            )
        else:
            notebooks.append(find_notebook(word))
    for prefix in ("", "data_"):
        flags = get_reading_options(arguments, OPTIONS, prefix)
        settings += [(prefix + name, value) for name, value in flags.items()]
    parameters = {name for notebook in notebooks for name in notebook.defaults}
    click.get_current_context().meta["parameters"] = parameters
    renamed = {name: f"data_{name}" for name in parameters & OPTIONS.keys()}
    with rename_options(renamed):
        run_grid(
            notebooks,
            settings,
            arguments["output"],
            parameter_file=arguments["parameter_file"],
            workers=arguments["jobs"],
            force=arguments["force"],
            log=print_line,
        )
