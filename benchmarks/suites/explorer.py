"""Each kind of update in the explorer, from a control's new value to the finished HTML.

The browser's painting is not included. Rules are of the most liked movie, which costs most, and
each like threshold is new to the panel. Opening and the background fit are timed once.
"""

from collections.abc import Callable, Iterable
from statistics import median
from time import perf_counter, sleep
from typing import Any

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.tables import format_duration, format_table

PAUSE_SECONDS = 0.5  # seconds between moves during the background fit


def time_call(action: Callable[..., Any], *arguments: Any) -> float:
    start = perf_counter()
    action(*arguments)
    return perf_counter() - start


def time_updates(data: mr.Dataset) -> dict[str, list[float]]:
    start = perf_counter()
    panel = mr.explore(data)
    times = {"open the panel": [perf_counter() - start]}

    def time_changes(control: Any, values: Iterable[Any]) -> list[float]:
        before = control.value
        seconds = [
            time_call(setattr, control, "value", value) for value in values if value != before
        ]
        control.value = before
        return seconds

    def list_steps(control: Any) -> list[Any]:
        return [step / 100 for step in control.steps]

    def time_addition(movie: Any) -> float:
        panel.favourite.matches.value = movie
        return time_call(panel.add.click)

    movies, title = [movie for _, movie in panel.picker.matches.options], panel.picker.matches.label
    queries = [title[:end] for end in range(1, 8)] + ["xq" + title[2:]]
    times["type a letter"] = time_changes(panel.picker.search, queries)
    panel.picker.matches.value = movies[0]
    times["switch the method"] = time_changes(panel.method, ["paper"])
    for method in "significant", "paper":
        panel.method.value = method
        times[f"{method}: pick a movie"] = time_changes(panel.picker.matches, movies[:6])
        times[f"{method}: support"] = time_changes(panel.support, list_steps(panel.support))
        times[f"{method}: confidence"] = time_changes(
            panel.confidence, list_steps(panel.confidence)[::4]
        )
        times[f"{method}: like threshold"] = time_changes(panel.like, panel.like.options)

    panel.method.value = "significant"
    start = perf_counter()
    addition_times, concurrent_times = [time_addition(movies[0])], []
    while "Learning" in panel.recommendations.value:
        # The whole round counts, so that a fit which holds the interpreter shows here.
        concurrent_times.append(
            time_call(lambda: (sleep(PAUSE_SECONDS), time_changes(panel.support, [0.01])))
            - PAUSE_SECONDS
        )
    if concurrent_times:
        times["background fit"] = [perf_counter() - start]
        times["two moves during the fit"] = concurrent_times
    times["add a movie"] = addition_times + [time_addition(movie) for movie in movies[1:6]]
    times["remove a movie"] = [time_call(panel.liked.children[0].click) for _ in range(5)]
    return times


def run(bench: Bench) -> str:
    sources = {"sample": lambda: "sample", "Synthetic ML-20M": lambda: bench.data.synthetic_ratings}
    rows = []
    for name, source in sources.items():
        if MOVIEREC in bench.excluded_libraries or not bench.is_selected(name):
            continue
        log_progress(name)
        for update, seconds in time_updates(mr.load(source())).items():
            median_seconds, max_seconds = median(seconds), max(seconds)
            bench.record_result(
                f"{name}, {update}", library=MOVIEREC, seconds=median_seconds, slowest=max_seconds
            )
            rows.append(
                [
                    name,
                    update,
                    str(len(seconds)),
                    format_duration(median_seconds),
                    format_duration(max_seconds),
                ]
            )
    return format_table(["Data", "Update", "Times", "Median", "Slowest"], rows) if rows else ""
