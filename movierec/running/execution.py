"""Concurrent execution of notebooks: papermill injects the parameters, and nbclient runs them."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from papermill.parameterize import parameterize_notebook

from movierec.io.figure_formats import FIGURES_VARIABLE, FOR_PAGES
from movierec.running.notebooks import Notebook
from movierec.running.parameters import PATH_PARAMETERS
from movierec.running.results import RECORD_VARIABLE, NoAnswer

KERNELSPEC = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
# Imports allocate many objects and no garbage, and the final collection at exit is unnecessary.
# Skipping both collections saves about a second per kernel.
_LAUNCHER = (
    "import atexit, gc, runpy; gc.set_threshold(100_000); atexit.register(gc.freeze); "
    "runpy.run_module('ipykernel_launcher', run_name='__main__', alter_sys=True)"
)
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_MEMORY_BUDGET_BYTES = 4 * 10**9  # for all kernels together: half of a small laptop's memory
_KERNEL_BYTES = 700 * 10**6  # the libraries of one kernel
_BYTES_PER_RATING = 100  # the ratings, and the tables that a notebook derives from them
# For a kernel's start and for a finished cell's output. A loaded machine exceeds nbclient's 4 s.
_TIMEOUT_SECONDS = 180
# Clears a reused kernel. Freezing spares later collections a traversal of the imported libraries.
_RESET_CODE = "%reset -f\n__import__('gc').freeze()"


@dataclass(frozen=True, eq=False)
class Job:
    """One execution of a notebook. `record` writes to `record_directory`."""

    notebook: Notebook
    parameters: dict[str, Any] = field(default_factory=dict)
    record_directory: Path | None = None
    figure_format: str = FOR_PAGES

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter, including the defaults."""
        return self.notebook.defaults | self.parameters

    @property
    def paths(self) -> list[str]:
        """The values that may name a file, a directory or a glob."""
        values = self.values
        sources = [*map(values.get, PATH_PARAMETERS), (values.get("reading") or {}).get("movies")]
        groups = (source if isinstance(source, list) else [source] for source in sources)
        return [path for group in groups for path in group if path and isinstance(path, str)]

    @property
    def is_personal(self) -> bool:
        """Whether the outputs show a viewer's own movies."""
        return any(map(self.values.get, ("profile", "titles", "watchlist", "members")))


@dataclass(frozen=True)
class JobResult:
    """A job's notebook, executed up to any error. `no_answer` is the argument of `stop`."""

    job: Job
    executed: nbformat.NotebookNode
    error: str | None = None
    no_answer: str | None = None

    @property
    def summary(self) -> str:
        if self.error:
            return f"failed. {self.error}"
        return f"no answer. {self.no_answer}" if self.no_answer else "done"


def choose_worker_count(rating_count: int) -> int:
    """Return the number of kernels that fit the cores and the memory budget."""
    capacity = _MEMORY_BUDGET_BYTES // (_KERNEL_BYTES + _BYTES_PER_RATING * rating_count)
    return max(1, min(capacity, os.process_cpu_count() or 1))


@contextmanager
def execute_jobs(
    jobs: Sequence[Job], workers: int, reuse_kernels: bool = False
) -> Iterator[Iterator[JobResult]]:
    """Yield an iterator of results, in order of completion. Exiting kills the remaining kernels.

    Parameters
    ----------
    jobs : sequence of Job
        Started in order, except that notebooks with the setting `alone` run last, one at a time.
    workers : int
        The maximum number of concurrent kernels.
    reuse_kernels : bool
        Run successive jobs in one kernel, to import the libraries once. The jobs must differ only
        in `notebook` and `parameters`, and must not modify the state of imported modules.
    """
    kernels, executor = _KernelPool(reuse_kernels), ThreadPoolExecutor(workers)
    exclusive = [job for job in jobs if job.notebook.settings.get("alone")]
    batches = [[job for job in jobs if job not in exclusive], *([job] for job in exclusive)]

    def iterate_results() -> Iterator[JobResult]:
        for batch in batches:
            concurrency = min(workers, len(batch))
            futures = (executor.submit(_execute_job, job, kernels, concurrency) for job in batch)
            yield from (future.result() for future in as_completed(futures))

    try:
        yield iterate_results()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        kernels.kill_all()
        executor.shutdown()
        for manager in kernels.idle:
            manager.shutdown_kernel(now=True)


class _BatchKernelSpecManager(KernelSpecManager):
    """Selects this interpreter without importing ipykernel, which would load its debugger."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        argv = [sys.executable, "-c", _LAUNCHER, "-f", "{connection_file}"]
        # A batch would otherwise append its cells to the user's IPython history.
        return KernelSpec(argv=[*argv, "--HistoryManager.enabled=False"], **KERNELSPEC)


class _KernelPool:
    """The kernels of one batch. They do not receive Ctrl-C, so `kill_all` must stop them."""

    def __init__(self, reuse_kernels: bool) -> None:
        self.idle: list[KernelManager] = []
        self._reuse_kernels = reuse_kernels
        self._processes: list[subprocess.Popen[bytes]] = []
        self._is_cancelled = False

    def execute_notebook(self, job: Job, notebook: nbformat.NotebookNode, concurrency: int) -> None:
        """Execute `notebook` in place, in an idle kernel or a new one."""
        try:
            manager = self.idle.pop()
        except IndexError:
            manager = self._start_kernel(job, concurrency)
        client = NotebookClient(
            notebook,
            manager,
            startup_timeout=_TIMEOUT_SECONDS,
            iopub_timeout=_TIMEOUT_SECONDS,
            raise_on_iopub_timeout=True,
        )
        is_reusable = False
        try:
            client.execute()
            if is_reusable := self._reuse_kernels:
                client.wait_for_reply(client.kc.execute(_RESET_CODE, silent=True))  # type: ignore[union-attr]
        finally:
            if client.kc:
                client.kc.stop_channels()
            if is_reusable:
                self.idle.append(manager)
            else:
                manager.shutdown_kernel()

    def _start_kernel(self, job: Job, concurrency: int) -> KernelManager:
        # Idle OpenMP and BLAS threads spin, so more threads than cores slow every kernel.
        thread_count = max(1, (os.process_cpu_count() or 1) // concurrency)
        environment = {
            **({"OMP_NUM_THREADS": str(thread_count)} if concurrency > 1 else {}),
            **os.environ,
            RECORD_VARIABLE: str(job.record_directory.resolve()) if job.record_directory else "",
            FIGURES_VARIABLE: job.figure_format,
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        }
        manager = KernelManager(
            kernel_spec_manager=_BatchKernelSpecManager(),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
        )
        manager.start_kernel(
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._processes.append(manager.provisioner.process)  # type: ignore[union-attr]
        if self._is_cancelled:
            self.kill_all()
        return manager

    def kill_all(self) -> None:
        self._is_cancelled = True
        for process in self._processes:
            process.kill()


def _execute_job(job: Job, kernels: _KernelPool, concurrency: int) -> JobResult:
    # No stored output or earlier parameter may appear as this run's.
    notebook = nbformat.from_dict(job.notebook.content)
    stale_cells = job.notebook.get_tagged_cells("injected-parameters")
    notebook.cells = [cell for cell in notebook.cells if cell not in stale_cells]
    notebook.metadata.papermill = {}
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])  # papermill requires the key
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    try:
        if job.parameters:
            # JSON turns tuples, which papermill would inject as strings, into lists.
            parameters = json.loads(json.dumps(job.parameters, default=str))
            notebook = parameterize_notebook(
                notebook, parameters, kernel_name="python3", language="python"
            )
        kernels.execute_notebook(job, notebook, concurrency)
    except CellExecutionError as error:
        if error.ename == NoAnswer.__name__:
            return JobResult(job, notebook, no_answer=error.evalue)
        is_sentence = error.evalue.endswith((".", "?"))  # as movierec's messages are
        return JobResult(job, notebook, f"{error.ename}: " * (not is_sentence) + error.evalue)
    except DeadKernelError:
        return JobResult(job, notebook, "The kernel died, perhaps for lack of memory.")
    except Exception as error:  # a timeout or a failed start must not abort the other jobs
        return JobResult(job, notebook, f"{type(error).__name__}: {error}".partition("\n")[0])
    return JobResult(job, notebook)


def get_static_outputs(cell: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    """Return a cell's outputs with adjacent stream chunks merged, and without progress bars."""
    outputs: list[nbformat.NotebookNode] = []
    for output in cell.get("outputs", []):
        if "text" in output and outputs and outputs[-1].get("name") == output.name:
            outputs[-1] = nbformat.NotebookNode(output, text=outputs[-1].text + output.text)
        else:
            outputs.append(output)
    # Every line of a progress bar starts with a carriage return.
    return [
        output
        for output in outputs
        if output.get("name") != "stderr" or re.search(r"(?m)^[^\r\n]", output.text)
    ]
