import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks.measure import LINUX, Call, measure_call

pytestmark = pytest.mark.skipif(not LINUX, reason="memory is measured on Linux only")
ROOT = Path(__file__).parents[2]
CAP = 4_000_000_000


def run_measurement(function, job, warm_up, timeout=60):
    # A child cannot import this file, so the job is put together from importable parts.
    return measure_call(
        partial(eval, "Call(lambda: f(), lambda _: (1, 2))"),
        *({"Call": Call, "f": partial(function, argument)} for argument in (job, warm_up)),
        timeout,
        CAP,
    )


def test_the_memory_that_a_call_adds_is_measured():
    result = run_measurement(np.ones, 10_000_000, 1)
    assert (result.status, result.checksum) == ("finished", (1, 2))
    assert result.memory == pytest.approx(80e6, rel=0.1)


def test_a_slow_call_is_stopped_with_a_lower_bound():
    result = run_measurement(time.sleep, 600, 0, timeout=0.1)
    assert (result.status, result.seconds) == ("stopped", 0.1)


def test_memory_is_capped():
    assert run_measurement(np.empty, CAP // 4, 1).status == "out of memory"


def test_an_error_is_reported():
    result = run_measurement(int, "many", "1")
    assert result.status == "failed"
    assert "ValueError" in result.note


def test_avx512_can_be_turned_off():
    script = "from benchmarks.machine import *; turn_off_avx512(); print(numba_uses_avx512())"
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert process.stdout.strip() == "False", process.stderr
