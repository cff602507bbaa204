"""End-to-end commands, each in a new process, and the matching of 5,000 titles.

The first `recommend` finds no model in the cache; the kernels are compiled beforehand. The
synthetic data of ML-32M's size runs only with `--only 32M`.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import synthetic
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.layouts import Layouts
from benchmarks.tables import format_duration, format_size, format_table
from benchmarks.whole_process import measure_process
from movierec.data.readers.movielens import read_movies
from movierec.data.titles.catalogue import Catalogue
from movierec.io.paths import get_bundled_path

TITLES = ["Alien (1979)", "Heat (1995)"]
LARGEST = "synthetic ML-32M"

Figures = tuple[float, int | None]


def time_command(cache: Path, *words: object) -> Figures:
    process = measure_process(["-m", "movierec", *words], MOVIEREC_CACHE=str(cache))
    if not process.finished:
        raise RuntimeError(process.note)
    return process.seconds, process.memory


def read_catalogue_movies(directory: Path) -> pd.DataFrame:
    return read_movies(next(directory.glob("movies.csv*")), None)


def build_export(directory: Path, rows: int) -> pd.DataFrame:
    """Titles and years. Every fourth is altered, so that most of those meet every comparison."""
    movies = read_catalogue_movies(directory).sample(rows, random_state=0, ignore_index=True)[
        ["title", "year"]
    ]
    movies.loc[::4, "title"] += " Rides Again"
    return movies.assign(rating=[2, 3, 4, 4.5, 5] * (rows // 5))


def time_matching(directory: Path) -> Figures:
    """From a catalogue that has no index yet."""
    catalogue, queries = Catalogue(read_catalogue_movies(directory)), build_export(directory, 5_000)
    start = time.perf_counter()
    catalogue.match(queries["title"], queries["year"])
    return time.perf_counter() - start, None


def write_largest_dataset() -> Path:
    directory = synthetic.DATA / "ml-32m-synthetic"
    if not (directory / "ratings.csv").exists():
        synthetic.write_dataset(directory, like_32m=True)
    return directory


def run_cases(
    bench: Bench, name: str, get_directory: Callable[[], Path]
) -> Iterator[tuple[str, Figures]]:
    scratch = bench.data.scratch
    run = partial(time_command, scratch / f"cache of {name}")
    if bench.is_selected(case := f"matching 5,000 titles, {name}"):
        yield case, time_matching(get_directory())
    if bench.is_selected(case := f"recommend, {name}"):
        time_command(scratch / "warm-up", "recommend", *TITLES)
        build_export(get_directory(), 1_000).to_csv(scratch / "profile.csv", index=False)
        by_profile = ["recommend", "--data", get_directory(), "--profile", scratch / "profile.csv"]
        yield f"{case}, first, with a profile", run(*by_profile)
        yield f"{case}, repeated, with a profile", run(*by_profile)
        yield f"{case}, repeated, two titles", run("recommend", "--data", get_directory(), *TITLES)
    if name != LARGEST and bench.is_selected(case := f"mine, {name}"):
        words = ["mine", Layouts(get_directory(), scratch / name).lines_path, "--min-support", 0.08]
        yield f"{case}, first", run(*words)
        yield f"{case}, repeated", run(*words)


def run(bench: Bench) -> str:
    if MOVIEREC in bench.excluded_libraries:
        return ""
    sources = {
        "sample": lambda: get_bundled_path("data/sample"),
        "synthetic ML-20M": lambda: bench.data.synthetic_ratings.parent,
    }
    if "32m" in bench.only.lower():
        sources[LARGEST] = write_largest_dataset
    results = {}
    if bench.is_selected("--help"):
        results["--help"] = min(time_command(bench.data.scratch, "--help") for _ in range(3))
    for name, get_directory in sources.items():
        for case, figures in run_cases(bench, name, get_directory):
            log_progress(case)
            results[case] = figures
    for case, (seconds, memory) in results.items():
        bench.record_result(case, library=MOVIEREC, seconds=seconds, memory=memory)
    rows = [
        [case, format_duration(seconds), format_size(memory)]
        for case, (seconds, memory) in results.items()
    ]
    return format_table(["Case", "Time", "Whole process"], rows) if rows else ""
