"""One measurement: a call's time, added peak memory and checksum, in a process of its own."""

import ctypes
import gc
import multiprocessing
import signal
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple

LINUX = sys.platform == "linux"  # memory is measured and capped on Linux only
# One run misleads: a virtual machine is several times slower at memory that is new to it.
MIN_REPEATS, MAX_REPEATS = 2, 7
REPEAT_WITHIN_SECONDS = 1.0
PREPARE_TIMEOUT_SECONDS = 600
# Imported once, then forked. None of them starts its worker threads on import.
PRELOADED = [
    "efficient_apriori",
    "fim",
    "mlxtend.frequent_patterns",
    "mlxtend.preprocessing",
    "numba",
    "pandas",
    "pyarrow",
    "rusket",
    "scipy.sparse",
]

Checksum = tuple[int, int]  # such as the number of patterns and the sum of their counts


class Call(NamedTuple):
    """`run` is timed. `compute_checksum` summarises its result afterwards."""

    run: Callable[[], Any]
    compute_checksum: Callable[[Any], Checksum]


Prepare = Callable[[Any], Call]  # builds a library's input for a job; must be picklable


@dataclass(frozen=True)
class Measurement:
    status: Literal["finished", "stopped", "out of memory", "failed"]
    seconds: float = 0.0  # the best run, or a lower bound if stopped
    first_seconds: float = 0.0
    memory: int | None = None  # bytes that the first run added at its peak
    checksum: Checksum | None = None
    compiled: bool = False  # numba compiled something during the first run
    note: str = ""

    @property
    def finished(self) -> bool:
        return self.status == "finished"


def get_process_context() -> Any:
    """Return the multiprocessing context. Its children see the environment as of its first use."""
    context = multiprocessing.get_context("forkserver" if LINUX else "spawn")
    context.set_forkserver_preload(PRELOADED)
    return context


def measure_call(
    prepare: Prepare, job: Any, warm_up: Any, timeout: float, memory_cap: int
) -> Measurement:
    """Time `prepare(job).run`, stopping it after `timeout` seconds or at `memory_cap` bytes."""
    context = get_process_context()
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run_worker, args=(sender, prepare, job, warm_up, memory_cap))
    child.start()
    sender.close()
    try:
        for step, step_timeout in [
            ("preparing", PREPARE_TIMEOUT_SECONDS),
            ("running", timeout),
            ("checking", PREPARE_TIMEOUT_SECONDS),
        ]:
            if not receiver.poll(step_timeout):
                if step == "running":
                    return Measurement("stopped", timeout)
                return Measurement("failed", note=f"still {step} after {step_timeout} s")
            if (message := receiver.recv()) is not None:
                break
        return message
    except EOFError:
        child.join()
        # Rust aborts when an allocation fails, and the kernel kills when memory runs out.
        is_out_of_memory = -child.exitcode in (signal.SIGABRT, signal.SIGKILL)
        status: Any = "out of memory" if is_out_of_memory else "failed"
        return Measurement(status, note=f"exit code {child.exitcode}")
    finally:
        child.kill()
        child.join()
        receiver.close()


def _run_worker(
    sender: Connection, prepare: Prepare, job: Any, warm_up: Any, memory_cap: int
) -> None:
    """Send None as the first run starts and as it ends, then the measurement."""
    try:
        from numba.core.event import install_recorder

        from movierec.core import jit

        jit.forced_choice = True  # the warm-up compiles; the startup suite times first calls
        if LINUX:
            import resource

            resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))
        gc.disable()  # as in timeit; it spares the libraries that make many Python objects
        prepare(warm_up).run()
        call = prepare(job)

        before = _reset_peak_memory()
        with install_recorder("numba:compile") as compilations:
            sender.send(None)
            seconds, result = _time_call(call)
        sender.send(None)
        memory = max(read_resident_memory("VmHWM") - before, 0) if LINUX else None
        first = Measurement(
            "finished",
            seconds,
            seconds,
            memory,
            call.compute_checksum(result),
            bool(compilations.buffer),
        )
        del result

        times = [seconds]
        while len(times) < (MAX_REPEATS if sum(times) < REPEAT_WITHIN_SECONDS else MIN_REPEATS):
            times.append(_time_call(call)[0])
        sender.send(replace(first, seconds=min(times)))
    except MemoryError:
        sender.send(Measurement("out of memory"))
    except Exception:
        sender.send(Measurement("failed", note=traceback.format_exc()))


def _time_call(call: Call) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call.run()
    return time.perf_counter() - start, result


def _reset_peak_memory() -> int:
    """Release free pages, which the call could otherwise reuse unmeasured. Returns RSS."""
    if not LINUX:
        return 0
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return read_resident_memory("VmRSS")


def read_resident_memory(field: str) -> int:
    """Return this process's current (VmRSS) or peak (VmHWM) memory in bytes."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024
