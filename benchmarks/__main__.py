"""Time movierec side by side with its peers. Tables go to standard output, as Markdown."""

import argparse
import pkgutil
import re
import shlex
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks import machine, suites
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import LIBRARIES
from benchmarks.datasets import Datasets
from benchmarks.measure import MAX_REPEATS, MIN_REPEATS, REPEAT_WITHIN_SECONDS

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]
QUICK_SUITES = ["startup", "movies", "classics", "rules"]
METHOD = (
    "Each figure comes from a process of its own, after a warm-up on a tiny input: the best of "
    f"{MIN_REPEATS} runs, or of up to {MAX_REPEATS} begun within {REPEAT_WITHIN_SECONDS:g} s, "
    "and the peak memory that the first run adds. A library's fastest algorithm counts, and all "
    "that finish must give the same result. Ratios are a peer's time over movierec's. "
    '">" marks a lower bound: the peer was stopped, here or at an easier threshold.'
)


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add(
        "--quick",
        action="store_true",
        help=f"omit the slowest peers and cases; by default, run {', '.join(QUICK_SUITES)}",
    )
    add("--only", default="", metavar="PATTERN", help="a regular expression for names of cases")
    add("--miners", nargs="+", choices=LIBRARIES, default=LIBRARIES, help="default: all")
    add("--supports", nargs="+", type=float, default=[], help="for movies, such as 0.08 0.045")
    add("--synthetic", type=Path, metavar="DIR", help="default: generated once under data/")
    add("--timeout", type=float, default=60, help="seconds a run may take (default: 60)")
    add("--memory", type=float, metavar="GB", help="a process's cap (default: 2/3 of the machine)")
    add("--full", action="store_true", help="stop a peer at the timeout only, never earlier")
    add("--no-avx512", action="store_true", help="turn AVX-512 off in numba, numpy and Arrow")
    add("--out", type=Path, metavar="FILE.json", help="save every measurement, case by case")
    options = parser.parse_args(arguments)

    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"no suite is called {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if not all(0 < support <= 1 for support in options.supports):
        parser.error("--supports takes fractions: write 0.05 for 5%")
    if options.timeout <= 0 or (options.memory is not None and options.memory <= 0):
        parser.error("--timeout and --memory must be above 0")
    if options.synthetic and not (options.synthetic / "ratings.csv").is_file():
        parser.error(
            f"{options.synthetic} has no ratings.csv; `python -m benchmarks.synthetic` makes it"
        )
    if options.out and (options.out.is_dir() or not options.out.parent.is_dir()):
        parser.error("--out must name a file in a directory that exists")
    try:
        re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    return options


def main(arguments: list[str]) -> int:
    options = parse_arguments(arguments)
    if options.no_avx512:
        machine.turn_off_avx512()
    avx512 = machine.numba_uses_avx512()
    if options.no_avx512 and avx512:
        raise SystemExit("--no-avx512 had no effect: numba still emits AVX-512 instructions.")
    absent = [name for name in options.miners if not machine.is_installed(name)]

    with tempfile.TemporaryDirectory(prefix="movierec-bench-") as scratch:
        bench = Bench(
            Datasets(Path(scratch), options.synthetic),
            set(LIBRARIES) - set(options.miners) | set(absent),
            timeout=options.timeout,
            memory_cap=int(
                options.memory * 1e9 if options.memory else machine.get_total_memory() * 2 / 3
            ),
            full=options.full,
            only=options.only,
            supports=options.supports,
            out=options.out,
            setting=f"{machine.describe_machine()} AVX-512 is {'on' if avx512 else 'off'}.",
            quick=options.quick,
            skipped=[f"{name} (not installed)" for name in absent],
        )
        command = shlex.join(["python", "-m", "benchmarks", *arguments])
        print(f"`{command}`\n\n{bench.setting}\n\n{METHOD}\n", flush=True)
        for name in options.suites or (QUICK_SUITES if options.quick else SUITES):
            start = time.perf_counter()
            suite = import_module(f"benchmarks.suites.{name}")
            if tables := suite.run(bench):
                print(
                    f"## {name.capitalize()}\n\n{suite.__doc__.strip()}\n\n{tables}\n", flush=True
                )
                log_progress(f"The suite {name} took {time.perf_counter() - start:.0f} s.")

    if bench.skipped:
        print(f"Skipped: {'; '.join(bench.skipped)}.")
    if not bench.results:
        bench.errors.append("Nothing was measured. Check --only and --miners.")
    for error in bench.errors:
        print(f"FAILED: {error}")
    return 1 if bench.errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
