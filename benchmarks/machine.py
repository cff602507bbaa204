"""The hardware and versions behind a run, and the switch that turns AVX-512 off."""

import os
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from benchmarks.comparison import LIBRARIES, MOVIEREC
from benchmarks.measure import LINUX, get_process_context


def get_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def is_installed(library: str) -> bool:
    """Return whether `library` is installed. movierec may run from the checkout instead."""
    return library == MOVIEREC or bool(get_version(library))


def get_total_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def describe_machine() -> str:
    name = platform.processor()
    if LINUX and "model name" in (info := Path("/proc/cpuinfo").read_text()):
        name = info.partition("model name")[2].splitlines()[0].strip("\t :")
    packages = {
        name: get_version(name) for name in (*LIBRARIES, "numba", "numpy", "pandas", "pyarrow")
    }
    versions = ", ".join(f"{package} {number}" for package, number in packages.items() if number)
    return (
        f"{name} ({llvm.get_host_cpu_name()}), {os.cpu_count()} cores, "
        f"{get_total_memory() / 1e9:.0f} GB, "
        f"{platform.system()}. Python {platform.python_version()}, {versions}."
    )


def turn_off_avx512() -> None:
    """For numba, numpy and Arrow in the measuring processes. Call it before the first starts."""
    features = llvm.get_host_cpu_features()
    for feature in features:
        if feature.startswith(("avx512", "avx10", "evex512")):
            features[feature] = False
    os.environ["NUMBA_CPU_NAME"] = llvm.get_host_cpu_name()
    os.environ["NUMBA_CPU_FEATURES"] = features.flatten()
    extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    wide = [name for name in extensions if name.startswith(("AVX512", "X86_V4"))]
    os.environ["NPY_DISABLE_CPU_FEATURES"] = " ".join(wide)
    os.environ["ARROW_USER_SIMD_LEVEL"] = "AVX2"


def numba_uses_avx512() -> bool:
    """Return whether a measuring process compiles a loop to instructions that only AVX-512 has."""
    with ProcessPoolExecutor(1, mp_context=get_process_context()) as pool:
        assembly = pool.submit(_probe_assembly).result()
    return any(mark in assembly for mark in ("%zmm", "vpmullq", "vpopcnt"))


def _probe_assembly() -> str:
    import numba

    @numba.njit("uint64(uint64[::1], uint64[::1])")
    def compute_dot_product(left: np.ndarray, right: np.ndarray) -> np.uint64:
        total = np.uint64(0)
        for word in range(len(left)):
            total += left[word] * right[word]
        return total

    return compute_dot_product.inspect_asm(compute_dot_product.signatures[0])
