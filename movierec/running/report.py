"""All notebooks on one data set, as one directory of HTML pages.

A page ends in a comment with two checksums: of its absolute path and content, and of its content
alone. Earlier releases wrote only the first.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from nbformat.v4 import new_code_cell, new_notebook

from movierec.core.errors import InputError, MovierecError, Option
from movierec.io.paths import atomic_path
from movierec.io.shell import command
from movierec.running.execution import Job, choose_worker_count, execute_jobs
from movierec.running.notebooks import Notebook, list_notebooks
from movierec.running.pages import build_page, render_template
from movierec.running.parameters import check_accepts_reading
from movierec.running.path_redaction import PathRedactor
from movierec.running.preflight import check_sources
from movierec.running.privacy import check_ignored, create_private_directory

_CHECKSUM_COMMENT = re.compile(rb"<!-- sealed ([\w ]+) -->\n\Z")
# The slowest jobs, in descending order of CPU time on the sample. One that started last would
# leave the other cores idle.
_SLOWEST_JOBS = (
    "10-neural-hybrid",
    "06-compare",
    "14-what-next",
    "07-rating-prediction",
    "16-sparse-rules",
    "08-content",
)
# On more ratings, each notebook gets a new kernel: a reused one would retain too much memory.
_MAX_RATINGS_FOR_KERNEL_REUSE = 2_000_000
# The atlas is a job like the notebooks, so that the same limits on cores and memory apply.
_ATLAS_CELLS = [
    new_code_cell("data = 'sample'\nreading = {}", metadata={"tags": ["parameters"]}),
    new_code_cell(
        "import movierec as mr\n"
        "from IPython.display import HTML\n"
        "from movierec.atlas.page import render_atlas\n"
        "HTML(render_atlas(mr.partners(mr.load(data, **reading)), back_link='index.html'))"
    ),
]


def build_report(
    output: Path = Path("reports"),
    *,
    data: str | None = None,
    metadata: str | None = None,
    reading: Mapping[str, Any] | None = None,
    notebooks: Path | None = None,
    workers: int | None = None,
    log: Callable[[str], object] = print,
) -> Path:
    """Execute the notebooks, write their pages, and return the path of the index.

    If a notebook fails, `MovierecError` is raised after the pages have been written.

    Parameters
    ----------
    output : pathlib.Path
        The output directory. If a notebook fails and a report exists, `output/incomplete` is used.
    data, metadata : str, optional
        The values of the notebooks' parameters of these names.
    reading : mapping, optional
        Keyword arguments for `movierec.load`.
    notebooks : pathlib.Path, optional
        A directory of notebooks to use in place of the bundled ones. The atlas is then omitted,
        because each notebook may load different data.
    workers : int, optional
        The number of concurrent kernels. By default it depends on the cores and the data's size.
    log : callable
        Receives each progress message, which may be empty.
    """
    paths = {
        name: os.path.expanduser(path)
        for name, path in (("data", data), ("metadata", metadata))
        if path
    }
    parameters: dict[str, Any] = paths | ({"reading": dict(reading)} if reading else {})
    jobs, skipped = [], []
    for notebook in list_notebooks(notebooks):
        if missing := notebook.missing_modules:
            reason = f"It needs {', '.join(missing)}. Run this, and then the report again:"
            skipped.append((notebook, reason, notebook.install_command))
        elif notebook.settings.get("report", True):
            jobs.append(_create_job(notebook, parameters))
        else:
            target = notebook.path if notebooks else notebook.name
            reason = "It is meant to be opened with `movierec lab`, or run by itself:"
            skipped.append((notebook, reason, command("movierec", "run", target)))
    _check_jobs(jobs, parameters)
    atlas = Notebook(Path("atlas.ipynb"), new_notebook(cells=_ATLAS_CELLS))
    all_jobs = jobs if notebooks else [*jobs, _create_job(atlas, parameters)]
    file_names = ["index.html", *(f"{job.notebook.name}.html" for job in all_jobs)]
    _check_replaceable(output, file_names)
    min_rating = next(filter(None, (job.values.get("min_rating") for job in jobs)), None)
    description, rating_count = check_sources([parameters | {"min_rating": min_rating}])
    create_private_directory(output)
    if any(job.is_personal for job in jobs):
        for name in file_names:
            check_ignored(output / name)

    log(description)
    for notebook, reason, remedy in skipped:
        log(f"{notebook.name}: left out. {reason} {remedy}")
    log(f"Running {', '.join(job.notebook.name for job in all_jobs)} ...")
    priorities = {name: index for index, name in enumerate(_SLOWEST_JOBS)}
    results, files = {}, {}
    with execute_jobs(
        sorted(all_jobs, key=lambda job: priorities.get(job.notebook.name, len(priorities))),
        workers or choose_worker_count(rating_count),
        reuse_kernels=not notebooks and rating_count <= _MAX_RATINGS_FOR_KERNEL_REUSE,
    ) as finished:
        for result in finished:
            log(f"{result.job.notebook.name}: {result.summary}")
            results[result.job] = result
            if result.job.notebook is atlas and not result.error:
                files["atlas.html"] = result.executed.cells[-1].outputs[-1].data["text/html"]

    pages = {f"{job.notebook.name}.html": build_page(results[job]) for job in jobs}
    targets = {"index.html", *files, *pages}
    for name, page in pages.items():
        files[name] = render_template("notebook.html", targets, page=page, chapters=pages.values())
    files["index.html"] = render_template(
        "index.html",
        targets,
        pages=pages.values(),
        day=date.today(),
        skipped=skipped,
        sources={name: Path(path).absolute().name for name, path in paths.items()},
        uses_sample=all(job.values.get("data") == "sample" for job in jobs),
        python=command(sys.executable),
        description=description,
        redact_paths=PathRedactor(
            [*paths.values(), *(str(skip[0].path) for skip in skipped)]
        ).redact_paths,
    )
    incomplete = output / "incomplete"
    if failed := ", ".join(job.notebook.name for job in jobs if results[job].error):
        directory = incomplete if (output / "index.html").exists() else output
        write_pages(directory, files)
        raise MovierecError(
            f"{failed} failed. The other notebooks are in {directory / 'index.html'}"
        )
    write_pages(output, files)
    write_pages(incomplete, {})
    with suppress(OSError):  # it does not exist, or contains the user's files
        incomplete.rmdir()
    return output / "index.html"


def _create_job(notebook: Notebook, parameters: Mapping[str, Any]) -> Job:
    defaults = notebook.defaults
    return Job(notebook, {name: value for name, value in parameters.items() if name in defaults})


def _check_jobs(jobs: Sequence[Job], parameters: Mapping[str, Any]) -> None:
    if any(job.notebook.name == "index" for job in jobs):
        raise InputError("The page of index.ipynb would replace the report's index. Rename it.")
    if "metadata" in parameters and not any("metadata" in job.parameters for job in jobs):
        raise InputError("No notebook in this report has the parameter metadata. Omit that option.")
    if "reading" in parameters:
        for job in jobs:
            check_accepts_reading(job.notebook)


def _check_replaceable(directory: Path, names: Iterable[str]) -> None:
    """Raise InputError unless each existing file of `names` is an unedited page of a report."""
    paths = (directory / name for name in names)
    if edited := [
        str(path) for path in paths if path.exists() and not any(_verify_checksums(path))
    ]:
        raise InputError(
            f"The report would overwrite files that were edited, or not made by movierec: "
            f"{', '.join(edited)}. Rename them, or choose another ",
            Option("output"),
            ".",
        )


def write_pages(directory: Path, pages: Mapping[str, str]) -> None:
    """Write `pages`, and delete earlier pages unless they were copied, renamed or edited."""
    _check_replaceable(directory, pages)
    for name, html in pages.items():
        checksums = b" ".join(_compute_checksums(directory / name, html.encode()))
        with atomic_path(directory / name) as temporary_path:
            temporary_path.write_bytes(html.encode() + b"<!-- sealed %s -->\n" % checksums)
    for path in directory.glob("*.html"):
        if path.name not in pages and path.is_file() and _verify_checksums(path)[0]:
            path.unlink()


def _compute_checksums(path: Path, content: bytes) -> list[bytes]:
    prefixes = (bytes(path.resolve()), b"")
    return [hashlib.sha256(prefix + content).hexdigest().encode() for prefix in prefixes]


def _verify_checksums(path: Path) -> list[bool]:
    """Return whether the page is unchanged at its original path, and unchanged at any path."""
    content = path.read_bytes()
    if not (comment := _CHECKSUM_COMMENT.search(content)):
        return [False, False]
    return [value in comment[1] for value in _compute_checksums(path, content[: comment.start()])]
