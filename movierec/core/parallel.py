"""The thread pool that runs kernels on all cores.

Threads are used instead of numba's `prange`: they balance uneven blocks, deliver Ctrl-C between
blocks, and are safe after a fork and under callers that have threads of their own.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

Span = tuple[int, int]

# In elementary operations: less is not worth a thread's wake-up, and more would delay Ctrl-C.
MIN_TASK_WORK, MAX_TASK_WORK = 200_000, 50_000_000

_thread_state = threading.local()


@cache
def get_thread_count() -> int:
    """Return `NUMBA_NUM_THREADS`, or else the number of cores that this process may use."""
    requested = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    return max(1, int(requested) if requested.isdecimal() else os.process_cpu_count() or 1)


@cache
def _get_thread_pool(thread_count: int, process_id: int) -> Executor:
    """Return the shared pool. `process_id` is a cache key, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count, "movierec", setattr, (_thread_state, "is_worker", True))


def stream_in_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], buffer_size: int | None = None
) -> Iterator[Result]:
    """Yield `function(task)` for each task in order, computed on all cores.

    A call from one of the pool's own threads runs serially, so nested calls cannot deadlock.
    The first error in task order is raised, and cancels the tasks that have not started.

    Parameters
    ----------
    function : callable
        It should release the GIL, as kernels and most numpy and Arrow functions do.
    tasks : iterable
        Consumed lazily, on the calling thread.
    buffer_size : int, optional
        The maximum number of results that are computed ahead; by default two per thread.

    Examples
    --------
    >>> list(stream_in_threads(str.upper, "ab"))
    ['A', 'B']
    """
    thread_count = get_thread_count()
    is_single = isinstance(tasks, Sequence) and len(tasks) < 2
    if thread_count == 1 or is_single or hasattr(_thread_state, "is_worker"):
        return map(function, tasks)
    pool = _get_thread_pool(thread_count, os.getpid())
    return pool.map(function, tasks, buffersize=buffer_size or 2 * thread_count)


def map_in_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task]
) -> list[Result]:
    """Return `[function(task) for task in tasks]`, computed by the caller and by idle threads.

    The first error in task order is raised, and cancels the tasks that have not started.
    """
    results: list[Any] = [None] * len(tasks)
    indices, errors = iter(range(len(tasks))), {}

    def run_tasks() -> None:
        try:
            for index in indices:
                results[index] = function(tasks[index])
        except Exception as error:
            errors[index] = error
        finally:
            deque(indices, maxlen=0)  # exhausting the shared iterator cancels the remaining tasks

    pool = _get_thread_pool(get_thread_count(), os.getpid())
    try:
        futures = [pool.submit(run_tasks) for _ in range(min(len(tasks), get_thread_count()) - 1)]
        run_tasks()
        for future in futures:
            if not future.cancel():
                future.result()
        if errors:
            raise errors[min(errors)]
    finally:
        deque(indices, maxlen=0)  # Ctrl-C may arrive during `submit`
        errors.clear()  # their tracebacks form a reference cycle that would keep `results` alive
    return results


@contextmanager
def cancel_on_error(cancel_event: threading.Event) -> Iterator[None]:
    """Set `cancel_event` on an error or Ctrl-C, so that long tasks on other threads can stop."""
    try:
        yield
    except BaseException:
        cancel_event.set()
        raise


def split_range(stop: int, size: int, start: int = 0) -> list[Span]:
    """Split `range(start, stop)` into spans of `size`, each as `(start, stop)`."""
    return list(pairwise([*range(start, stop, max(1, size)), stop]))


def split_among_threads(stop: int, work: int, multiple: int = 1) -> list[Span]:
    """Split `range(stop)`, which takes `work` operations, at multiples of `multiple`."""
    span_count = max(1, min(get_thread_count(), work // MIN_TASK_WORK), work // MAX_TASK_WORK)
    return split_range(stop, -(-stop // (span_count * multiple)) * multiple)
