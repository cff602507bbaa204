import _thread
import importlib
import os
import signal
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest

import movierec as mr
from movierec.core import jit

SOURCES = {
    "jit_constants": "STEP = 1\n",
    "jit_helpers": """
from jit_constants import STEP
from movierec.core.jit import inlined

@inlined
def add_step(index):
    return index + STEP
""",
    "jit_kernels": """
from jit_helpers import add_step
from movierec.core.jit import kernel

@kernel
def read_value(values, index):
    if index < 0:
        values[0] += 1
        raise ValueError("negative index")
    return values[add_step(index)]
""",
}


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """Return a function that imports the kernel from `tmp_path`, as a new process would."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(jit, "forced_choice", None)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))

    def import_again():
        jit._hash_file.cache_clear()
        for name in SOURCES:
            sys.modules.pop(name, None)
        return importlib.import_module("jit_kernels").read_value

    return import_again


def run_kernel(kernel):
    """Return the kernel's result, and whether its code came from the cache."""
    return kernel(np.arange(9), 0), bool(kernel.dispatcher.stats.cache_hits)


def test_editing_a_callee_or_a_constant_invalidates_the_cache(import_kernel, tmp_path):
    assert run_kernel(import_kernel()) == (1, False)
    assert run_kernel(import_kernel()) == (1, True)
    (tmp_path / "jit_helpers.py").write_text(SOURCES["jit_helpers"].replace("+ S", "+ 2 * S"))
    assert run_kernel(import_kernel()) == (2, False)
    (tmp_path / "jit_constants.py").write_text("STEP = 2\n")
    assert run_kernel(import_kernel()) == (4, False)


def test_bounds_checks_have_their_own_cache(import_kernel, monkeypatch):
    digest = import_kernel().digest
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", str(int(not numba.config.BOUNDSCHECK)))
    assert import_kernel().digest != digest


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_truncated_cache_file_is_replaced(import_kernel, tmp_path, suffix, length):
    run_kernel(import_kernel())
    (path,) = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(path.read_bytes()[:length])
    runs = [run_kernel(import_kernel()) for _ in range(3)]
    assert runs == [(1, False), (1, False), (1, True)]


def test_a_failed_cache_write_does_not_fail_the_call(import_kernel, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert run_kernel(import_kernel()) == (1, False)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache as on Linux")
@pytest.mark.parametrize("has_user_cache", [True, False])
def test_a_read_only_install_works(import_kernel, tmp_path, has_user_cache):
    (tmp_path / "__pycache__").touch()  # a file makes the directory unwritable, even for root
    if not has_user_cache:
        (tmp_path / "user").touch()
    assert run_kernel(import_kernel()) == (1, False)
    assert import_kernel().is_cached == has_user_cache
    assert run_kernel(import_kernel()) == (1, has_user_cache)


def test_an_error_in_a_kernel_is_raised_without_a_second_attempt(import_kernel):
    values = np.zeros(3, np.int64)
    with pytest.raises(ValueError, match="negative index"):
        import_kernel()(values, -1)
    assert values[0] == 1


def test_cache_paths_fit_the_limit_of_windows(import_kernel, tmp_path):
    run_kernel(import_kernel())
    (path,) = tmp_path.rglob("*.nbc")
    suffix = path.name.removeprefix("jit_kernels") + ".tmp.0123456789abcdef"
    package = Path(mr.__file__).parent
    sources = [path.relative_to(package.parent) for path in package.rglob("*.py")]
    longest = max(len(f"{path.parent}/__pycache__/{path.stem}{suffix}") for path in sources)
    assert longest <= 260 - 130  # leaves half for the path of site-packages


def test_should_compile_weighs_the_job_against_compiling(import_kernel, monkeypatch):
    kernel = import_kernel()
    choices = [jit.should_compile(kernel, 0.4, compile_seconds=1) for _ in range(3)]
    assert choices == [False, False, True]
    assert jit.should_compile(import_kernel(), 5, compile_seconds=1)
    run_kernel(kernel)
    assert jit.should_compile(kernel, 0)
    assert jit.should_compile(import_kernel(), 0)  # cached, and numba is imported
    monkeypatch.delitem(sys.modules, "numba")
    assert not jit.should_compile(import_kernel(), jit.LOAD_SECONDS / 2)
    assert jit.should_compile(import_kernel(), jit.LOAD_SECONDS)


def test_ctrl_c_inside_a_kernel_is_a_keyboard_interrupt():
    @jit.kernel
    def allocate_arrays(size):
        return np.ones(size), np.ones(size)

    def run_until_interrupted():
        threading.Timer(0.02, _thread.interrupt_main).start()
        while True:
            allocate_arrays(5_000_000)

    allocate_arrays(1)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                run_until_interrupted()
    finally:
        signal.signal(signal.SIGINT, previous)
