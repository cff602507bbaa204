"""The time and peak memory of a whole Python process, its start and its children included."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import Measurement

# A child's peak starts at its parent's, so a small process stands between us and the job.
LAUNCHER = """
import json, subprocess, sys, threading, time

timeout, *command = sys.argv[1:]
start, memory = time.perf_counter(), None
job = subprocess.Popen(command, stdout=subprocess.DEVNULL)
(timer := threading.Timer(float(timeout), job.kill)).start()
code, seconds = job.wait(), time.perf_counter() - start
timer.cancel()
if sys.platform == "linux":
    from resource import RUSAGE_CHILDREN, getrusage

    memory = getrusage(RUSAGE_CHILDREN).ru_maxrss * 1024
print(json.dumps([code, seconds, memory]))
"""


def measure_process(
    arguments: Iterable[object],
    timeout: float = 3600,
    directory: Path | None = None,
    **variables: str,
) -> Measurement:
    """Run `python ARGUMENTS` once, in `directory`. Memory is the peak of its largest process."""
    process = subprocess.run(
        [sys.executable, "-c", LAUNCHER, str(timeout), sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables,  # pip leaves bytecode too
        cwd=directory,
        capture_output=True,
        text=True,
    )
    code, seconds, memory = json.loads(process.stdout)
    if code and seconds >= timeout:
        return Measurement("stopped", timeout)
    if code:
        return Measurement("failed", note=process.stderr)
    return Measurement("finished", seconds, seconds, memory)
