"""Synthetic ratings of the size of MovieLens 20M, for time and memory only, never for accuracy.

Real users of a small set are resampled and their ratings thinned, which keeps the correlations
that make mining hard. Draws from ML-20M's popularity then add the long tail of rare movies.
Without the public data in MOVIEREC_TEST_DATA, the bundled sample serves, and the tail is missing.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

USERS_20M, RATINGS_20M = 138_493, 20_000_263
USERS_32M, RATINGS_32M, MOVIES_32M = 200_948, 32_000_204, 87_585
DRAWN_FRACTION = 0.05  # of all ratings
POPULAR_FRACTION = 0.05  # of users who rated a movie
USERS_PER_BLOCK = 20_000
SEED = 20
DATA = Path(__file__).resolve().parents[1] / "data"
COLUMNS = ["userId", "movieId", "rating", "timestamp"]


@dataclass(frozen=True)
class Source:
    """The real users to resample, and the catalogue that they are placed in."""

    ratings: pd.DataFrame  # COLUMNS, sorted by user and movie
    movies: pd.DataFrame  # movieId, title, genres
    links: pd.DataFrame
    popularity: pd.Series  # ratings by movieId


def get_public_directory() -> Path | None:
    """Return the directory of public data sets, if the environment names one."""
    directory = os.environ.get("MOVIEREC_TEST_DATA")
    return Path(directory) if directory else None


def read_source() -> Source:
    """Read ML-20M's catalogue and popularity if the public data exists, else the sample's."""
    link_types = {"imdbId": str, "tmdbId": "Int64"}
    if directory := get_public_directory():
        catalogue = directory / "ml-20m-catalogue"
        ratings = pd.read_csv(directory / "ml-latest-small" / "ratings.csv")
        movies = pd.read_csv(catalogue / "movies.csv")
        links = pd.read_csv(catalogue / "links.csv", dtype=link_types)
        popularity = pd.read_csv(catalogue / "ratings_per_movie.csv", index_col=0)["ratings"]
    else:
        ratings = pd.read_csv(DATA / "sample" / "ratings.csv.gz")
        movies = pd.read_csv(DATA / "sample" / "movies.csv.gz")
        links = pd.read_csv(DATA / "sample" / "links.csv.gz", dtype=link_types)
        popularity = ratings["movieId"].value_counts().sort_index() * (RATINGS_20M // len(ratings))
    ratings = ratings[ratings["movieId"].isin(movies["movieId"])].sort_values(COLUMNS[:2])
    return Source(ratings, movies, links, popularity)


def add_invented_movies(source: Source, total: int) -> Source:
    """Grow the catalogue to `total` movies with invented titles, as rare as its rarer half."""
    rng = np.random.default_rng(SEED)
    extra = total - len(source.movies)
    ids = source.movies["movieId"].max() + 1 + np.arange(extra)
    syllables = np.array([c + v for c in "bdfgklmnprstvz" for v in "aeiou"])
    parts = rng.choice(syllables, (extra, 5))
    years = rng.integers(1920, 2024, extra)
    invented = pd.DataFrame(
        {
            "movieId": ids,
            "title": [
                f"{a}{b} {c}{d}{e} ({year})".title()
                for (a, b, c, d, e), year in zip(parts, years, strict=True)
            ],
            "genres": rng.choice(source.movies["genres"].to_numpy(), extra),
        }
    )
    rare = source.popularity[source.popularity <= source.popularity.median()].to_numpy()
    return Source(
        source.ratings,
        pd.concat([source.movies, invented], ignore_index=True),
        source.links,
        pd.concat([source.popularity, pd.Series(rng.choice(rare, extra), index=ids)]),
    )


def iter_rating_blocks(
    source: Source, users: int, per_user: float = RATINGS_20M / USERS_20M, seed: int = SEED
) -> Iterator[pd.DataFrame]:
    """Yield the ratings of `users` users, sorted by user and movie, in blocks of whole users."""
    rng = np.random.default_rng(seed)
    user, movie, stars, time = (source.ratings[name].to_numpy() for name in COLUMNS)
    _, starts, sizes = np.unique(user, return_index=True, return_counts=True)
    keep = _compute_keep_probabilities(movie, len(sizes), (1 - DRAWN_FRACTION) * per_user)
    draws_per_rating = per_user / sizes.mean() - keep.mean()
    drawable = _build_draw_table(source)

    for first in range(0, users, USERS_PER_BLOCK):
        models = rng.integers(len(sizes), size=min(USERS_PER_BLOCK, users - first))
        lengths = sizes[models]
        user_ids = np.repeat(np.arange(len(models)) + first + 1, lengths)
        offsets = starts[models] - (lengths.cumsum() - lengths)
        rows = np.arange(len(user_ids)) + np.repeat(offsets, lengths)

        kept_rows = np.flatnonzero(rng.random(len(rows), dtype=np.float32) < keep[rows])
        # A drawn movie borrows the stars and the time of one of that user's real ratings.
        source_rows = rng.integers(len(rows), size=round(len(rows) * draws_per_rating))
        movies = np.concatenate([movie[rows[kept_rows]], rng.choice(drawable, len(source_rows))])
        chosen = np.concatenate([kept_rows, source_rows])
        _, first_indices = np.unique(user_ids[chosen] << 32 | movies, return_index=True)
        chosen = chosen[first_indices]
        yield pd.DataFrame(
            {
                "userId": user_ids[chosen].astype(np.int32),
                "movieId": movies[first_indices].astype(np.int32),
                "rating": stars[rows[chosen]].astype(np.float32),
                "timestamp": time[rows[chosen]].astype(np.int64),
            }
        )


def _compute_keep_probabilities(movie: np.ndarray, users: int, per_user: float) -> np.ndarray:
    """Return each rating's probability of being kept, such that about `per_user` a user remain.

    Ratings of popular movies are spared: thinning them by a fifth would lower every confidence
    by a fifth, and leave almost no rule.
    """
    popular = np.bincount(movie)[movie] >= POPULAR_FRACTION * users
    others = (per_user * users - popular.sum()) / (~popular).sum()
    return np.where(popular, 1, np.clip(others, 0, 1)).astype(np.float32)


def _build_draw_table(source: Source) -> np.ndarray:
    """List movie ids, each as often as it should be drawn.

    Movies that no resampled user has rated come from the draws alone, so they weigh more. That
    gives them about their real number of ratings, and so the real number of tiny cohorts.
    """
    popularity = source.popularity
    resampled = popularity.index.isin(source.ratings["movieId"])
    weights = np.where(resampled, np.ceil(popularity * DRAWN_FRACTION), popularity)
    return np.repeat(popularity.index.to_numpy(), weights.astype(np.int64))


def write_dataset(
    directory: Path, users: int | None = None, like_32m: bool = False, seed: int = SEED
) -> None:
    """Write ratings.csv, movies.csv and links.csv. The directory appears atomically."""
    if directory.exists() and any(directory.iterdir()):
        raise SystemExit(
            f"{directory} is not empty. Name a new directory, or remove this one first."
        )
    source, full_users, full_ratings = read_source(), USERS_20M, RATINGS_20M
    if like_32m:
        source = add_invented_movies(source, MOVIES_32M)
        full_users, full_ratings = USERS_32M, RATINGS_32M
    per_user = full_ratings / full_users

    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent, prefix=f"{directory.name}-") as scratch:
        temporary_directory = Path(scratch) / "temporary_directory"
        temporary_directory.mkdir()
        source.movies.to_csv(temporary_directory / "movies.csv", index=False)
        source.links.to_csv(temporary_directory / "links.csv", index=False)
        with (temporary_directory / "ratings.csv").open("wb") as file:
            file.write(",".join(COLUMNS).encode() + b"\n")
            for block in iter_rating_blocks(source, users or full_users, per_user, seed):
                # As decimals, stars are written as MovieLens writes them: 4.0, not 4.
                table = pa.Table.from_pandas(block)
                table = table.set_column(2, "rating", table["rating"].cast(pa.decimal128(2, 1)))
                pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
        temporary_directory.replace(directory)


def get_default_directory() -> Path:
    """Return the directory under data/, whose files are generated on first use."""
    directory = DATA / (
        "ml-20m-synthetic" if get_public_directory() else "ml-20m-synthetic-from-sample"
    )
    if not (directory / "ratings.csv").exists():
        print(f"Generating synthetic ratings in {directory}", file=sys.stderr)
        write_dataset(directory)
    return directory


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.synthetic", description=__doc__)
    parser.add_argument("directory", type=Path, help="a new or empty directory")
    parser.add_argument("--users", type=int, help=f"default: {USERS_20M:,}, as in ML-20M")
    parser.add_argument(
        "--like-32m",
        action="store_true",
        help=f"{USERS_32M:,} users, 32 million ratings and {MOVIES_32M:,} movies, most invented",
    )
    options = parser.parse_args()
    if options.users is not None and options.users < 1:
        parser.error("--users must be at least 1")
    write_dataset(options.directory, options.users, options.like_32m)
    print(f"Wrote synthetic ratings to {options.directory}")


if __name__ == "__main__":
    main()
