"""Every movie's partners on the ML-20M synthetic data, and opening its atlas in Chromium.

Each step is timed once. Opening runs from asking for the file to a movie's partners on the screen.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.tables import format_duration, format_table

SEARCH = """() => {
    const box = document.getElementById("search");
    box.value = "harry poter and the";
    box.dispatchEvent(new Event("input"));
}"""
ADD_FAVOURITE = """async () => {
    document.querySelector("#matches .like").click();
    await new Promise(resolve => addEventListener("hashchange", resolve));
}"""


def run(bench: Bench) -> str:
    if MOVIEREC in bench.excluded_libraries or not bench.is_selected("atlas"):
        return ""
    return measure_atlas(bench, mr.load(bench.data.synthetic_ratings.parent))


def measure_atlas(bench: Bench, data: mr.Dataset) -> str:
    rows = []

    def time_step(step: str, action: Callable[[], Any]) -> Any:
        log_progress(step)
        start, result = perf_counter(), action()
        bench.record_result(step, library=MOVIEREC, seconds=(seconds := perf_counter() - start))
        rows.append([step, format_duration(seconds)])
        return result

    mr.partners("sample")  # compiles
    partners = time_step("find the partners", lambda: mr.partners(data))
    with TemporaryDirectory() as directory:
        path = Path(directory) / "atlas.html"
        time_step("write CSV", lambda: partners.save(path.with_suffix(".csv")))
        time_step("write the atlas", lambda: partners.save_atlas(path))
        megabytes = path.stat().st_size / 1e6
        if chromium := shutil.which("chromium"):
            from playwright.sync_api import sync_playwright

            with sync_playwright() as driver:
                page = driver.chromium.launch(executable_path=chromium).new_page()
                url = f"{path.as_uri()}#movie={partners.baskets.item_counts.idxmax()}"
                time_step("open it", lambda: (page.goto(url), page.wait_for_selector("#list a")))
                time_step("index the titles", lambda: page.focus("#search"))
                time_step("search", lambda: page.evaluate(SEARCH))
                time_step("add a favourite", lambda: page.evaluate(ADD_FAVOURITE))
    table = format_table(["Step", "Time"], rows)
    return f"{table}\n\n{partners.describe()} The atlas has {megabytes:.1f} MB."
