"""The content models at 60,000 generated movies: the peak memory of a whole process.

Each loads a million ratings and the metadata, fits, and serves 1,000 users. The limit is 4 GB.
Embeddings reads random vectors of 768 numbers from a filled cache, so nothing is encoded.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd

import movierec as mr
from benchmarks.bench import Bench, log_progress
from benchmarks.comparison import MOVIEREC
from benchmarks.measure import LINUX, get_process_context, read_resident_memory
from benchmarks.tables import format_duration, format_table

MODELS = ["Plot", "Credits", "LearnedContent", "Embeddings"]
MOVIE_COUNT, MAX_BYTES = 60_000, 4 * 10**9


def generate_data(directory: Path, n_movies: int) -> None:
    """Ratings, movies and metadata whose words and names have long tails, as real ones do."""
    rng = np.random.default_rng(0)

    def draw_terms(vocabulary_size: int, shape: tuple[int, ...]) -> np.ndarray:
        weights = 1 / (np.arange(vocabulary_size) + 20)
        return rng.choice(vocabulary_size, shape, p=weights / weights.sum())

    def format_cells(
        prefix: str, vocabulary_size: int, term_count: int, separator: str = "|"
    ) -> list[str]:
        rows = draw_terms(vocabulary_size, (n_movies, term_count)).tolist()
        return [separator.join(f"{prefix}{term}" for term in row) for row in rows]

    ids = np.arange(1, n_movies + 1)
    titles = [f"Movie {movie} ({1920 + movie % 100})" for movie in ids]
    size = n_movies * 17
    ratings = {
        "userId": rng.integers(1, n_movies // 6, size),
        "movieId": draw_terms(n_movies, (size,)) + 1,
        "rating": rng.integers(1, 6, size),
    }
    tables = {
        "ratings": pd.DataFrame(ratings).drop_duplicates(["userId", "movieId"]),
        "movies": {"movieId": ids, "title": titles, "genres": format_cells("Genre ", 20, 2)},
        "links": {"movieId": ids, "imdbId": ids, "tmdbId": ids},
        "plots": {
            "tmdbId": ids,
            "overview": format_cells("word", 2 * n_movies, 50, " "),
            "director": format_cells("Director ", n_movies // 2, 1),
            "cast": format_cells("Actor ", 3 * n_movies, 10),
            "keywords": format_cells("keyword", n_movies // 2, 10),
        },
    }
    directory.mkdir(exist_ok=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(directory / f"{name}.csv", index=False)


def _load_data(directory: Path) -> mr.Dataset:
    os.environ["MOVIEREC_CACHE"] = str(directory / "cache")
    return mr.load(directory, metadata=directory / "plots.csv")


def fill_cache(directory: Path) -> None:
    from movierec.text import embeddings, words

    rng = np.random.default_rng(0)
    encoder = Mock(encode=lambda texts, **_: rng.normal(0, 768**-0.5, (len(texts), 768)))
    with patch.multiple(embeddings, _load_encoder=lambda *_: encoder, BATCH_SIZE=5_000):
        embeddings.embed_texts(words.descriptions(_load_data(directory)))


def measure_serving(directory: Path, name: str) -> tuple[float, int]:
    data = _load_data(directory)
    start = time.perf_counter()
    model = getattr(mr.recommenders, name)().fit(data)
    model.recommend_users(model.user_ids[:1_000])
    model.similar(1)
    return time.perf_counter() - start, read_resident_memory("VmHWM")


def run(bench: Bench, n_movies: int = MOVIE_COUNT) -> str:
    names = [name for name in MODELS if bench.is_selected(name)]
    if not (names and LINUX) or MOVIEREC in bench.excluded_libraries:
        return ""
    directory = bench.data.scratch / "content"
    generate_data(directory, n_movies)
    rows = []
    with ProcessPoolExecutor(1, get_process_context(), max_tasks_per_child=1) as executor:
        if "Embeddings" in names:
            executor.submit(fill_cache, directory).result()
        for name in names:
            log_progress(name)
            seconds, peak = executor.submit(measure_serving, directory, name).result()
            bench.record_result(name, library=MOVIEREC, seconds=seconds, memory=peak)
            if peak > MAX_BYTES:
                bench.errors.append(f"{name} needs {peak / 1e9:.1f} GB at {n_movies:,} movies")
            rows.append([name, format_duration(seconds), f"{peak / 1e9:.2f} GB"])
    return format_table(["Model", "Fit and serve", "Peak memory"], rows)
