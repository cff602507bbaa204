"""Execution of notebooks over a grid of parameters, with one directory per run.

A run's directory contains `page.html`, `notebook.ipynb`, the recorded `rows/` and the manifest
`run.json`. Rows are recorded in `unfinished/`, so that a failure deletes no earlier result.
"""

import glob
import hashlib
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import nbformat
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from movierec.core.errors import InputError, MovierecError
from movierec.data.export import write_csv
from movierec.data.readers.discovery import find_metadata_files
from movierec.io.hashing import hash_source_code, hash_value, stat_files
from movierec.running.execution import Job, JobResult, choose_worker_count, execute_jobs
from movierec.running.notebooks import Notebook
from movierec.running.pages import build_page, render_template
from movierec.running.parameters import Settings, check_run_count, expand_grid, read_parameter_file
from movierec.running.preflight import check_sources
from movierec.running.privacy import create_backup, create_private_directory, ignore_directory

# Written last, with the run's parameters and the fingerprint of its inputs.
_MANIFEST = "run.json"
# File systems allow 255 bytes in a name, and Windows 260 characters in a path.
_MAX_NAME_LENGTH = 100
_RESERVED_COLUMNS = ("notebook", "status", "page", "error")


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(Job):
    """A job in a grid. `labels` are the columns of a parameter file that are not parameters."""

    directory: Path
    labels: dict[str, str]


def run_grid(
    notebooks: Sequence[Notebook],
    settings: Settings,
    output: Path = Path("runs"),
    *,
    parameter_file: Path | None = None,
    workers: int | None = None,
    force: bool = False,
    log: Callable[[str], object] = print,
) -> Path:
    """Execute the runs that are missing or out of date, and return the path of their table.

    If a run fails, `MovierecError` is raised after the table has been written.

    Parameters
    ----------
    notebooks : sequence of Notebook
        Each receives the parameters that it declares.
    settings : sequence of (str, object)
        Parameter names and values. A repeated name is an axis of the grid.
    output : pathlib.Path
        The output directory.
    parameter_file : pathlib.Path, optional
        A table with one run per row, whose non-empty cells override `settings`. Columns that are
        not parameters are copied to the results.
    workers : int, optional
        The number of concurrent kernels. By default it depends on the cores and the data's size.
    force : bool
        Also repeat the runs that are up to date.
    log : callable
        Receives each progress message, which may be empty.
    """
    _check_runnable(notebooks)
    runs: list[Run] = []
    rows = read_parameter_file(parameter_file, notebooks) if parameter_file else [({}, {})]
    for row_number, (overrides, labels) in enumerate(rows, 1):
        shared = [pair for pair in settings if pair[0] not in overrides]
        try:
            pairs = expand_grid(notebooks, [*shared, *overrides.items()])
        except InputError as error:
            if not parameter_file:
                raise
            raise InputError(f"In row {row_number} of {parameter_file}: ", *error.args) from None
        runs += (_create_run(*pair, output, labels) for pair in pairs)
        check_run_count(len(runs))
    if labels:
        log(f"Columns that are not parameters, and are copied to the table: {', '.join(labels)}.")
    name = "+".join(notebook.name for notebook in notebooks)
    name = name if len(name) <= _MAX_NAME_LENGTH else f"{notebooks[0].name}+{hash_value(name)}"
    table_path = output / name / "results.csv"
    directories = sorted({table_path.parent, *(run.directory.parent for run in runs)})
    source_hash = hash_source_code()

    def find_outdated(runs: Iterable[Run], force: bool) -> dict[Run, str]:
        """Return the fingerprint of each run to execute. Identical rows share a directory."""
        distinct = {run.directory: run for run in runs}.values()
        hashes = {run: _compute_fingerprint(run, source_hash, directories) for run in distinct}
        return {
            run: fingerprint
            for run, fingerprint in hashes.items()
            if force or _read_manifest(run.directory).get("inputs") != fingerprint
        }

    # Only a notebook with the parameter `reading` is known to load its data as the check does.
    description, rating_count = check_sources(
        run.values for run in find_outdated(runs, force) if "reading" in run.values
    )
    log(description)
    create_private_directory(output)
    requested = {run.directory for run in runs}
    with ExitStack() as locks:
        for directory in directories:  # in sorted order, so that two commands cannot deadlock
            if any(run.is_personal for run in runs):
                ignore_directory(directory)
            locks.enter_context(_acquire_lock(directory, log))
        pending = find_outdated(runs, force)  # another command may have completed some
        log(f"{len(pending)} to run, {len(requested) - len(pending)} up to date.")
        errors = _execute_runs(pending, workers or choose_worker_count(rating_count), log)
        # The table of a parameter file has exactly its rows.
        earlier = [] if parameter_file else _list_earlier_runs(notebooks, requested, output)
        outdated = find_outdated(earlier, force=False)
        if earlier := [run for run in earlier if run not in outdated]:
            log(f"Earlier runs that are up to date stay in the table: {len(earlier):,}.")
        _write_table(_build_table(runs + earlier, errors, table_path.parent), table_path, log)
    if len(requested) == 1:
        log(f"The page is at {_get_page_path(runs[0].directory, bool(errors))}")
    log(f"The table is at {table_path}")
    if errors:
        raise MovierecError(f"{len(errors)} of {len(requested)} runs failed.")
    return table_path


def _check_runnable(notebooks: Sequence[Notebook]) -> None:
    names = [notebook.name for notebook in notebooks]
    if len(set(names)) < len(names):
        raise InputError(f"The notebooks must have distinct file names, got {', '.join(names)}.")
    for notebook in notebooks:
        if missing := notebook.missing_modules:
            raise InputError(
                f"{notebook.name} needs {', '.join(missing)}. Run: {notebook.install_command}"
            )


def _create_run(
    notebook: Notebook, parameters: dict[str, Any], output: Path, labels: dict[str, str]
) -> Run:
    words = "-".join(str(value) for _, value in sorted(parameters.items())) or "defaults"
    digest = hashlib.sha256(_serialize_parameters(parameters).encode()).hexdigest()[:10]
    name = f"{re.sub(r'[^A-Za-z0-9.]+', '-', words)[-50:].strip('-.')}-{digest}"
    directory = output / notebook.name / name
    return Run(notebook, parameters, directory / "unfinished", directory=directory, labels=labels)


def _get_page_path(directory: Path, has_failed: bool) -> Path:
    return directory / ("failed.html" if has_failed else "page.html")


def _serialize_parameters(parameters: dict[str, Any]) -> str:
    """The result is the same for parameters that were read back from a manifest."""
    return json.dumps(parameters, sort_keys=True, default=str)


def _acquire_lock(directory: Path, log: Callable[[str], object]) -> Any:
    """Return a context manager that releases the lock, as the process's exit also does."""
    lock = FileLock(directory / ".lock")
    with suppress(Timeout):
        return lock.acquire(blocking=False)
    log(f"Waiting for another `movierec run` that is writing to {directory} ...")
    return lock.acquire()


def _compute_fingerprint(job: Job, source_hash: str, output_directories: Sequence[Path]) -> str:
    """Hash what a result depends on: the library, the notebook, its parameters and its files."""
    excluded = {directory.resolve() for directory in output_directories}
    # Any string parameter may name a file. Only path parameters name directories and globs.
    paths = [os.path.expanduser(value) for value in job.values.values() if isinstance(value, str)]
    if isinstance(metadata := job.values.get("metadata"), str):
        with suppress(InputError):  # `check_sources` reports it
            paths += map(str, find_metadata_files(Path(metadata)))  # includes sibling files
    for pattern in map(os.path.expanduser, job.paths):
        for path in [pattern, *glob.glob(pattern, recursive=True)]:
            paths.append(path)
            # An input directory may contain the output directories, as with `data=. -o .`.
            for parent, subdirectories, names in os.walk(path):
                subdirectories[:] = [
                    name for name in subdirectories if Path(parent, name).resolve() not in excluded
                ]
                paths += (os.path.join(parent, name) for name in names)
    files = sorted({Path(path).resolve() for path in paths if os.path.isfile(path)})
    cells = [cell.source for cell in job.notebook.content.cells]
    parameters = _serialize_parameters(job.parameters)
    return hash_value([source_hash, cells, parameters, files, stat_files(files)])


def _read_manifest(directory: Path) -> dict[str, Any]:
    """Read the manifest of the last successful run. Return `{}` if an output is missing."""
    with suppress(OSError, ValueError):
        if all((directory / name).exists() for name in ("page.html", "notebook.ipynb", "rows")):
            return dict(json.loads((directory / _MANIFEST).read_text()))
    return {}


def _list_earlier_runs(
    notebooks: Sequence[Notebook], requested: set[Path], output: Path
) -> list[Run]:
    """Return the completed runs of other grids. A copy of a run's directory adds no run."""
    completed = (
        _create_run(notebook, manifest["parameters"], output, {})
        for notebook in notebooks
        for directory in sorted((output / notebook.name).iterdir())
        if (manifest := _read_manifest(directory))
    )
    return list(
        {run.directory: run for run in completed if run.directory not in requested}.values()
    )


def _execute_runs(
    fingerprints: dict[Run, str], workers: int, log: Callable[[str], object]
) -> dict[Path, str]:
    """Execute and save the runs. Return the error messages, by run directory."""
    for run in fingerprints:
        shutil.rmtree(run.directory / "unfinished", ignore_errors=True)
        (run.directory / "unfinished").mkdir(parents=True)
    errors = {}
    with execute_jobs(list(fingerprints), workers) as results:
        for result in results:
            run = cast(Run, result.job)
            try:
                _save_result(result, run.directory, fingerprints[run])
            except Exception as error:  # it must not abort the other runs
                result = replace(result, error=f"Cannot save the run: {error}")
            if result.error:
                errors[run.directory] = result.error
            settings = "".join(f" {name}={value!r}" for name, value in run.parameters.items())
            log(f"{run.notebook.name}{settings}: {result.summary}")
    return errors


def _save_result(result: JobResult, directory: Path, fingerprint: str) -> None:
    (directory / _MANIFEST).unlink(missing_ok=True)
    html = render_template("notebook.html", page=build_page(result), chapters=[])
    _get_page_path(directory, bool(result.error)).write_bytes(html.encode())
    if result.error:
        shutil.rmtree(directory / "unfinished")
        return
    (directory / "failed.html").unlink(missing_ok=True)
    nbformat.write(result.executed, directory / "notebook.ipynb")
    shutil.rmtree(directory / "rows", ignore_errors=True)
    (directory / "unfinished").rename(directory / "rows")
    manifest = {
        "parameters": result.job.parameters,
        "inputs": fingerprint,
        "no_answer": result.no_answer,
    }
    (directory / _MANIFEST).write_text(json.dumps(manifest, default=str))


def _write_table(table: pd.DataFrame, file: Path, log: Callable[[str], object]) -> None:
    """Write `table`, after a backup of `file` if that has other rows or columns."""
    # `DataFrame.map` would convert a column of integers and missing values to floats.
    cells = np.frompyfunc(_format_cell, 1, 1)(table.astype(object).to_numpy())
    table = pd.DataFrame(cells, columns=table.columns, dtype=object)
    write_csv(table, text := io.StringIO())
    if file.is_file() and not _is_superset(text.getvalue(), file):
        backup = create_backup(file)
        log(f"The earlier table has results that this one lacks. It is kept as {backup}")
    write_csv(table, file)


def _build_table(runs: Sequence[Run], errors: dict[Path, str], directory: Path) -> pd.DataFrame:
    """Join the runs with their recorded rows. A run that recorded nothing has one row."""
    varied = list(dict.fromkeys(name for run in runs for name in run.parameters))
    records, frames = [], []
    for index, run in enumerate(runs):
        has_failed = run.directory in errors
        message = errors.get(run.directory) or _read_manifest(run.directory).get("no_answer")
        page = _get_page_path(run.directory, has_failed)
        records.append(
            {"notebook": run.notebook.name}
            | {
                name + "_input" * (name in _RESERVED_COLUMNS): text
                for name, text in run.labels.items()
            }
            | {name: run.values.get(name) for name in varied}
            | {"status": "failed" if has_failed else "no answer" if message else "done"}
            | {"page": page.relative_to(directory, walk_up=True).as_posix()}
            | ({"error": message} if message else {})
        )
        for part in [] if has_failed else sorted(run.directory.glob("rows/*.parquet")):
            frame = pq.read_table(part).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
            frames.append(frame.set_axis([index] * len(frame)))
    table = pd.DataFrame(records, dtype=object)  # an integer id must not become a float
    if not frames:
        return table
    results = pd.concat(frames).rename(columns={name: f"{name}_result" for name in table.columns})
    return table.join(results).sort_index(kind="stable", ignore_index=True)


def _format_cell(cell: Any) -> Any:
    """Format a list as `Alien, Heat`, and a dictionary as `scale=10`."""
    if isinstance(cell, dict):
        return ", ".join(f"{name}={value}" for name, value in cell.items())
    return ", ".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell


def _is_superset(csv_text: str, file: Path) -> bool:
    """Return whether `csv_text` has every successful run, label and column of the table `file`."""
    new = pd.read_csv(io.StringIO(csv_text), dtype=str, na_filter=False)
    try:
        old = pd.read_csv(file, dtype=str, na_filter=False)
        keys = [*old.columns[: list(old.columns).index("status")], "page"]
        keys += old.columns.difference([*new.columns, *keys, "error"]).tolist()
        old_rows = old.loc[old["status"] != "failed", keys].to_numpy()
    except ValueError, KeyError:  # a file that movierec did not write
        return False
    return set(map(tuple, old_rows)) <= set(map(tuple, new.reindex(columns=keys).to_numpy()))
