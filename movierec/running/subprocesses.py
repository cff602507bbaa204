"""Call a function in another process, which never outlives its parent."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from movierec.core.errors import MovierecError


def _initialize_worker(parent_pipe: Any) -> None:
    """Make a worker process ignore Ctrl-C, which its parent handles, and exit with the parent."""

    def wait_for_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_for_parent, daemon=True).start()


def call_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)` from a new process, which ends with the call.

    The process does not import `__main__`, so a script needs no guard and may come from stdin.
    The function's exception is raised here, and `MovierecError` if the process is terminated.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    reader, writer = Pipe(duplex=False)
    pool = ProcessPoolExecutor(1, initializer=_initialize_worker, initargs=(reader,))
    with reader, writer:
        try:
            return pool.submit(function, *arguments).result()
        except BrokenExecutor as error:
            raise MovierecError(
                "A worker process terminated unexpectedly, possibly for lack of memory."
            ) from error
        finally:
            pool.shutdown(kill_workers=True)
