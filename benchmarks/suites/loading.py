"""From synthetic ML-20M's `ratings.csv` to baskets of likes, read for the first time.

pandas filters and groups what `read_csv` returns, with either of its fast parsers, narrow types
and only the three columns needed. The file is in the operating system's cache for both.
Two more cases read a large file of baskets, and exceed the limit on a Parquet file's expansion.
"""

import csv
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import movierec as mr
from benchmarks.bench import Bench
from benchmarks.comparison import MOVIEREC, Case, Implementation, Target
from benchmarks.datasets import MIN_RATING, RATING_TYPES
from benchmarks.measure import Call, Checksum
from benchmarks.tables import format_comparison, format_cost, format_table

NAME = "Synthetic ML-20M, ratings.csv to baskets"
PARQUET = "Parquet of 50 million constant rows, rejected"
BASKETS = "groceries.csv 100 times over, read"


def count_likes(baskets: Any) -> Checksum:
    """Return the number of baskets, and their total number of items."""
    singles = mr.apriori(baskets, min_count=1, max_len=1).to_frame()
    return len(baskets), int(singles["count"].sum())


def prepare_movierec(path: Path) -> Call:
    return Call(lambda: mr.Baskets.from_ratings(mr.load(path)), count_likes)


def prepare_pandas(engine: Any, path: Path) -> Call:
    def run() -> list:
        ratings = pd.read_csv(path, engine=engine, usecols=list(RATING_TYPES), dtype=RATING_TYPES)
        liked = ratings[ratings["rating"] >= MIN_RATING]
        # This spares pandas the Series per user that groupby(...).agg(list) would make.
        movies = liked["movieId"].to_numpy()
        return [movies[rows] for rows in liked.groupby("userId").indices.values()]

    return Call(run, lambda baskets: (len(baskets), sum(map(len, baskets))))


def prepare_parquet_rejection(path: Path) -> Call:
    def run() -> bool:
        try:
            mr.load(path)
        except mr.InputError as error:
            return "limit" in str(error)
        return False

    return Call(run, lambda rejected: (rejected, 0))


def write_constant_parquet(path: Path, rows: int) -> Path:
    piece = pa.table({name: np.ones(10**6, np.int64) for name in ("user", "movie", "rating")})
    with pq.ParquetWriter(path, piece.schema) as writer:
        for _ in range(rows // len(piece)):
            writer.write_table(piece)
    return path


def measure_parquet_limit(bench: Bench) -> str:
    """A small file that expands to 50 million rows must be rejected before they are read."""
    path = write_constant_parquet(bench.data.scratch / "constant.parquet", 50 * 10**6)
    (result,) = bench.compare_cases(
        [Case(PARQUET, path, path, [Implementation(MOVIEREC, "", prepare_parquet_rejection)])]
    )
    _, measured = result.get_fastest_run(MOVIEREC)
    if measured.checksum != (True, 0):
        bench.errors.append(f"{PARQUET}: it was not rejected.")
    return format_table(["Case", "Time, memory"], [[PARQUET, format_cost(measured)]])


def prepare_read_baskets(path: Path) -> Call:
    return Call(partial(mr.read_baskets, path), count_likes)


def prepare_csv_module(path: Path) -> Call:
    def run() -> list[list[str]]:
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return Call(run, lambda baskets: (len(baskets), sum(map(len, baskets))))


def measure_basket_file(bench: Bench) -> str:
    groceries, path = bench.data.public / "baskets/groceries.csv", bench.data.scratch / "large.csv"
    path.write_bytes(groceries.read_bytes() * 100)
    implementations = [
        Implementation(MOVIEREC, "", prepare_read_baskets),
        Implementation("csv", "", prepare_csv_module),
    ]
    return format_comparison(
        bench.compare_cases([Case(BASKETS, path, groceries, implementations)]), "Baskets"
    )


def run(bench: Bench) -> str:
    parts = {NAME: measure_ratings_file, PARQUET: measure_parquet_limit}
    if bench.is_selected(BASKETS) and bench.has_public_data(BASKETS):
        parts[BASKETS] = measure_basket_file
    return "\n\n".join(part(bench) for name, part in parts.items() if bench.is_selected(name))


def measure_ratings_file(bench: Bench) -> str:
    path = bench.data.synthetic_ratings
    tiny = bench.data.scratch / "tiny" / "ratings.csv"
    tiny.parent.mkdir(exist_ok=True)
    pd.read_csv(path, nrows=2_000).to_csv(tiny, index=False)
    with path.open(
        "rb"
    ) as file:  # fill the page cache, so that no implementation waits for the disk
        while file.read(1 << 24):
            pass

    implementations = [
        Implementation(MOVIEREC, "", prepare_movierec),
        Implementation("pandas", "pyarrow parser", partial(prepare_pandas, "pyarrow")),
        Implementation("pandas", "C parser", partial(prepare_pandas, "c")),
    ]
    case = Case(NAME, path, tiny, implementations, [Target("pandas", ("pandas",), 2)])
    return format_comparison(bench.compare_cases([case]), "Baskets")
