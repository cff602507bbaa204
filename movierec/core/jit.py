"""Lazy compilation with numba, and the choice between compiled and uncompiled code.

numba is imported by the first call of a kernel, because the import outlasts a small job.

numba compiles a kernel's callees and global constants into it, but invalidates its cache only when
the kernel's own file changes. Each cache file is therefore named after a digest of all of them.
"""

import dis
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Kernels pass this instead of 0, because numba recompiles a callee for each integer literal.
ZERO = cast(int, np.int64(0))

# The approximate time to compile one small kernel.
COMPILE_SECONDS = 1.0
# Importing numba and loading a cached kernel takes a few times this; later calls repay the rest.
LOAD_SECONDS = 0.1

_JIT_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
_lock = threading.RLock()
# True or False overrides every choice of `should_compile`.
forced_choice = {"0": True, "1": False}.get(
    "1" if _JIT_DISABLED else os.environ.get("MOVIEREC_INTERPRET", "")
)


@cache
def _hash_file(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes() if os.path.isfile(path) else b"").digest()


def _find_names(code: CodeType) -> Iterator[str]:
    """Yield the global names that are read by `code` and by the functions nested in it."""
    yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_names(constant)


class Deferred:
    """A function that kernels may call, and that `decorate` passes to numba on first use."""

    def __init__(self, function: Any, decorate: Callable[[Any], Any]) -> None:
        update_wrapper(self, function)
        self.function, self._decorate = function, decorate
        # The file is read now, because it may be edited or upgraded before the first call.
        self._file_digest = _hash_file(function.__code__.co_filename)

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    @cached_property
    def _globals(self) -> dict[str, Any]:
        namespace = self.function.__globals__
        return {n: namespace[n] for n in _find_names(self.function.__code__) if n in namespace}

    @cached_property
    def digest(self) -> str:
        """A hash of the source files and constants that the machine code depends on."""
        parts = [self.function.__name__, self._file_digest, os.environ.get("NUMBA_BOUNDSCHECK")]
        for name, value in self._globals.items():
            if isinstance(value, Deferred):
                parts.append(value.digest)
            elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
                parts.append(value.tobytes() if isinstance(value, np.ndarray) else value)
            elif isinstance(value, ModuleType) and value.__name__.startswith("movierec"):
                raise TypeError(f"A kernel must import what it uses from {name} by name.")
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]

    def _link_callees(self) -> Any:
        """Copy the function, with numba's objects instead of the `Deferred` ones that it calls."""
        callees = {n: v.callee for n, v in self._globals.items() if isinstance(v, Deferred)}
        function = self.function
        linked = FunctionType(
            function.__code__, function.__globals__ | callees, None, function.__defaults__
        )
        linked.__qualname__ = f"k{self.digest}"  # numba derives the cache file's name from this
        return linked

    @cached_property
    def callee(self) -> Any:
        """numba's object for calls from other kernels."""
        return self._decorate(self._link_callees())


def _register_callee(function: Any, forceinline: bool = False) -> Any:
    from numba.extending import register_jitable

    # Unlike `njit`, this generates no wrappers for Python and C, which take long to compile.
    return register_jitable(error_model="numpy", forceinline=forceinline)(function)


@contextmanager
def _enable_jit() -> Iterator[None]:
    """Override NUMBA_DISABLE_JIT for one call, since SIMD intrinsics cannot be interpreted."""
    import numba

    config: Any = numba.config
    with _lock:
        config.DISABLE_JIT = False
        try:
            yield
        finally:
            config.DISABLE_JIT = True


class Kernel(Deferred):
    """A function that is compiled on its first call, releases the GIL and is cached on disk."""

    def __init__(self, function: Any) -> None:
        super().__init__(function, _register_callee)
        self.dispatcher: Any = None
        self.uncompiled_seconds = 0.0

    def find_cache_files(self) -> list[Path]:
        """List this kernel's files in the directories that numba uses, without importing it."""
        import platformdirs

        pattern = f"*.k{self.digest}-*.nb[ic]"
        if directory := os.environ.get("NUMBA_CACHE_DIR"):
            return list(Path(directory).glob(f"*/{pattern}"))
        in_tree = Path(self.function.__code__.co_filename).with_name("__pycache__")
        user_wide = platformdirs.user_cache_path("numba", appauthor=False)
        return [*in_tree.glob(pattern), *user_wide.glob(f"*/{pattern}")]

    @cached_property
    def is_cached(self) -> bool:
        """Whether machine code was on disk at the first query."""
        return bool(self.find_cache_files())

    def _create_dispatcher(self, cache: bool) -> Any:
        from numba import njit

        try:
            return njit(self._link_callees(), nogil=True, cache=cache, error_model="numpy")
        except RuntimeError:  # no cache directory is writable
            return njit(self._link_callees(), nogil=True, error_model="numpy")

    def __call__(self, *arguments: Any) -> Any:
        with _enable_jit() if _JIT_DISABLED else nullcontext():
            if self.dispatcher is None:
                with _lock:
                    self.dispatcher = self.dispatcher or self._create_dispatcher(cache=True)
            try:
                return self.dispatcher(*arguments)
            except Exception as error:
                self._recover_from_cache_error(error, arguments)
            return self.dispatcher(*arguments)

    def _recover_from_cache_error(self, error: BaseException, arguments: tuple[Any, ...]) -> None:
        """Prepare a second attempt if the cache caused `error`, and raise it otherwise."""
        import numba

        cause = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):  # numba reports Ctrl-C as a SystemError
            raise cause from None
        if isinstance(error, numba.NumbaError):
            raise error
        if tuple(map(numba.typeof, arguments)) not in self.dispatcher.signatures:
            # The cache is unreadable. The next process writes it again.
            for path in self.find_cache_files():
                with suppress(OSError):
                    path.unlink()
            self.dispatcher = self._create_dispatcher(cache=False)
        elif not isinstance(error, OSError):  # after a failed write, the code is in memory
            raise error


def should_compile(
    function: Callable[..., Any], seconds: float, compile_seconds: float = COMPILE_SECONDS
) -> bool:
    """Choose between a kernel and an uncompiled equivalent, by the size of the job.

    A kernel that is loaded is always chosen. Any other is chosen once its uncompiled calls, this
    one included, would take longer than loading or compiling it. `MOVIEREC_INTERPRET=0` always
    chooses the kernel, and `MOVIEREC_INTERPRET=1` or `NUMBA_DISABLE_JIT=1` never does.

    Parameters
    ----------
    function : callable
        The kernel.
    seconds : float
        The estimated duration of the job without the kernel.
    compile_seconds : float
        The estimated compilation time of the kernel and of any others that the job needs.
    """
    if forced_choice is not None:
        return forced_choice
    target = cast(Kernel, function)
    if target.dispatcher is not None:
        return True
    target.uncompiled_seconds += seconds
    load_seconds = 0 if "numba" in sys.modules else LOAD_SECONDS
    return target.uncompiled_seconds >= compile_seconds or (
        target.uncompiled_seconds >= load_seconds and target.is_cached
    )


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call. It takes positional arguments and may not recurse."""
    return cast(Function, Kernel(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each kernel that calls it. A call from Python is interpreted."""
    return cast(Function, Deferred(function, partial(_register_callee, forceinline=True)))
