"""Whole processes, Python's start included: with an empty compile cache, and with a full one.

The cache is empty after an install, and in every new container. Python's own bytecode is cached,
as pip leaves it. Each time is the best of three runs, and each ratio is for the empty cache.
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.tables import ABSENT, format_duration, format_table, format_verdict

REPEATS = 3
MINE_RATINGS = """
import sys
import movierec as mr

baskets = mr.Baskets.from_ratings(mr.load(sys.argv[1]))
for support in 0.1, 0.07, 0.045:
    itemsets = mr.apriori(baskets, support, kind=sys.argv[2])
    print(len(itemsets.to_frame() if sys.argv[3] == "tuples" else itemsets))
"""
LOAD_RATINGS = """
import sys
import movierec as mr

print(len(mr.Baskets.from_ratings(mr.load(sys.argv[1]))))
"""
# The fastest way that we know in pandas: Arrow's parser, three narrow columns, no Series per user.
PANDAS_BASKETS = """
import sys
import pandas as pd

types = {"userId": "int32", "movieId": "int32", "rating": "float32"}
ratings = pd.read_csv(sys.argv[1], engine="pyarrow", usecols=list(types), dtype=types)
liked = ratings[ratings["rating"] >= 4]
movies = liked["movieId"].to_numpy()
baskets = [movies[rows] for rows in liked.groupby("userId").indices.values()]
"""
PYFIM = f"""{PANDAS_BASKETS}
import fim

baskets = [basket.tolist() for basket in baskets]
for support in 10, 7, 4.5:
    print(len(fim.fpgrowth(baskets, sys.argv[2][0].replace("a", "s"), support)))
"""
# The equivalent of `movierec mine FILE`.
MLXTEND = """
import csv, sys
import pandas as pd
from mlxtend.frequent_patterns import apriori, association_rules
from mlxtend.preprocessing import TransactionEncoder

with open(sys.argv[-1], newline="") as file:
    baskets = list(csv.reader(file))
encoder = TransactionEncoder()
onehot = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
rules = association_rules(apriori(onehot, 0.01, use_colnames=True), min_threshold=0.5)
rules = rules.sort_values("lift", ascending=False).head(20)
print(rules[["antecedents", "consequents", "support", "confidence", "lift"]].to_string())
"""
FIRST_EXAMPLE = """
import movierec as mr

baskets = mr.Baskets.from_ratings(mr.load())
print(mr.apriori(baskets, min_support=0.08).rules(), mr.also_liked(baskets, "Toy Story"))
"""


@dataclass(frozen=True)
class Script:
    """The arguments of Python for one job, and for the same job with the library `peer`."""

    arguments: list[str]
    peer: str = ""
    peer_arguments: list[str] = field(default_factory=list)
    target: float | None = None


def time_process(arguments: list[str], scratch: Path, **variables: str) -> tuple[float, str]:
    """Return the seconds and output of `python ARGUMENTS`, by default with empty caches."""
    defaults = dict.fromkeys(("NUMBA_CACHE_DIR", "MOVIEREC_CACHE"), mkdtemp(dir=scratch))
    defaults |= {"PYTHONDONTWRITEBYTECODE": "", "MOVIEREC_INTERPRET": ""}
    command, environment = [sys.executable, *arguments], os.environ | defaults | variables
    start = time.perf_counter()
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    return time.perf_counter() - start, process.stdout


def time_best(arguments: list[str], scratch: Path, **variables: str) -> tuple[float, str]:
    return min(time_process(arguments, scratch, **variables) for _ in range(REPEATS))


def list_scripts(bench: Bench) -> dict[str, Script]:
    scripts = {}
    if bench.has_public_data("the start on ML-1M and groceries"):
        ratings = f"{bench.data.public}/ml-1m/ratings.csv"
        for name, *arguments, target in [
            ("`Itemsets`", "all", "itemsets", 2),
            ("frames of tuples", "all", "tuples", None),
            ("closed `Itemsets`", "closed", "itemsets", 1),
        ]:
            scripts[f"ML-1M at 10%, 7% and 4.5%, to {name}"] = Script(
                ["-c", MINE_RATINGS, ratings, *arguments],
                "pyfim",
                ["-c", PYFIM, ratings, *arguments],
                target,
            )
        groceries = f"{bench.data.public}/baskets/groceries.csv"
        scripts["`movierec mine groceries.csv`"] = Script(
            ["-m", "movierec", "mine", groceries], "mlxtend", ["-c", MLXTEND, groceries], 2
        )
    if bench.is_selected(name := "Synthetic ML-20M, ratings.csv to baskets"):
        ratings, peer_script = (
            str(bench.data.synthetic_ratings),
            f"{PANDAS_BASKETS}print(len(baskets))",
        )
        scripts[name] = Script(
            ["-c", LOAD_RATINGS, ratings], "pandas", ["-c", peer_script, ratings], 2
        )
    scripts["The sample, its rules and `also_liked`"] = Script(["-c", FIRST_EXAMPLE])
    scripts["`movierec recommend`, with the fit"] = Script(
        ["-m", "movierec", "recommend", "Alien (1979)", "Heat (1995)"]
    )
    return {
        name: script
        for name, script in scripts.items()
        if bench.is_selected(name) and (script.peer or not bench.quick)
    }


def run(bench: Bench) -> str:
    if MOVIEREC in bench.excluded_libraries:
        return ""
    rows, scratch = [], bench.data.scratch
    cache = {"NUMBA_CACHE_DIR": mkdtemp(dir=scratch)}
    for name, script in list_scripts(bench).items():
        log_progress(name)
        cold, output = time_best(script.arguments, scratch)
        _, compiled_output = time_process(
            script.arguments, scratch, **cache, MOVIEREC_INTERPRET="0"
        )
        warm, warm_output = time_best(script.arguments, scratch, **cache)
        bench.record_result(name, library=MOVIEREC, empty_cache=cold, full_cache=warm)
        if not output == compiled_output == warm_output:
            bench.errors.append(f"{name}: the output depends on the compile cache")
        peer_cells = [ABSENT, ABSENT]
        if script.peer and script.peer not in bench.excluded_libraries:
            seconds, peer_output = time_best(script.peer_arguments, scratch)
            bench.record_result(name, library=script.peer, seconds=seconds)
            ratio = format_verdict(seconds / cold, False, script.target)
            peer_cells = [f"{script.peer}: {format_duration(seconds)}", ratio]
            # The two tables of rules are formatted differently, so only their lengths compare.
            summarize = (lambda text: text.count("\n")) if script.peer == "mlxtend" else str
            if summarize(output) != summarize(peer_output):
                bench.errors.append(f"{name}: {script.peer} gives another result")
        rows.append([name, format_duration(cold), format_duration(warm), *peer_cells])
    return format_table(["Job", "Empty cache", "Full cache", "Peer", "Ratio"], rows) if rows else ""
