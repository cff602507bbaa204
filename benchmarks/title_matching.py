"""Accuracy of matching by title and year, with the ids hidden and links.csv as the reference.

    python -m benchmarks.title_matching SOURCE MOVIELENS_DIRECTORY [MOVIELENS_DIRECTORY ...]

SOURCE is a CSV file of TMDB's movies or the directory of a larger MovieLens release. The matcher
was developed on movies with an even TMDB id, so those with an odd one are the test set.
"""

import argparse
from pathlib import Path

import pandas as pd

from movierec.data.readers.movielens import read_movies
from movierec.data.titles.catalogue import Catalogue

MIN_POPULAR_VOTES = 100  # A film with fewer votes or ratings than this is little known.


def read_linked_movies(directory: Path) -> pd.DataFrame:
    """Return a release's movies, each with its TMDB `id`."""
    links = pd.read_csv(next(directory.glob("links.csv*"))).set_index("movieId")
    movies = read_movies(next(directory.glob("movies.csv*")), None)
    return movies.assign(id=movies["movie_id"].map(links["tmdbId"]).astype("Int64"))


def read_source_movies(source: Path) -> pd.DataFrame:
    """Return the columns id, title, year and votes."""
    if source.is_dir():
        queries = read_linked_movies(source)
        if (counts_file := source / "ratings_per_movie.csv").exists():
            votes = pd.read_csv(counts_file, index_col="movieId")["ratings"]
        else:
            votes = pd.read_csv(source / "ratings.csv")["movieId"].value_counts()
        # Other sites do not show MovieLens's second titles.
        titles = queries["title"].str.replace(r" \(.*\)$", "", regex=True)
        queries = queries.assign(title=titles, votes=queries["movie_id"].map(votes).fillna(0))
    else:
        queries = pd.read_csv(source, dtype=str).rename(columns={"release_date": "year"})
        queries["id"] = pd.to_numeric(queries["id"], errors="coerce").astype("Int64")
        queries["votes"] = pd.to_numeric(queries["vote_count"], errors="coerce")
    queries = queries[["id", "title", "year", "votes"]].dropna(subset=["id", "title"])
    return queries.drop_duplicates("id", ignore_index=True)


def match_source(source: Path, directory: Path) -> pd.DataFrame:
    """Return each movie of `source` with its match, `in_catalogue` and `is_correct`."""
    queries, movies = read_source_movies(source), read_linked_movies(directory)
    queries = queries.join(Catalogue(movies).match(queries["title"], queries["year"]))
    matched_id = queries["movie_id"].map(movies.set_index("movie_id")["id"])
    return queries.assign(
        in_catalogue=queries["id"].isin(movies["id"].dropna()),
        is_correct=(matched_id == queries["id"]).fillna(False),
    )


def compute_rates(queries: pd.DataFrame) -> dict[str, float]:
    match_count, correct_count = queries["movie_id"].notna().sum(), queries["is_correct"].sum()
    return {
        "queries": len(queries),
        "in_catalogue": queries["in_catalogue"].sum(),
        "found": correct_count / queries["in_catalogue"].sum(),
        "wrong": (match_count - correct_count) / match_count,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("directories", type=Path, nargs="+")
    arguments = parser.parse_args()
    line = "{queries:,} movies, {in_catalogue:,} known, {found:.2%} found, {wrong:.2%} wrong"
    for directory in arguments.directories:
        queries = match_source(arguments.source, directory)
        for half, name in enumerate(["development", "test"]):
            part = queries[queries["id"] % 2 == half]
            for label, rows in (
                ("all", part),
                ("little known", part[part["votes"] < MIN_POPULAR_VOTES]),
            ):
                print(f"{directory.name}, {name}, {label}:", line.format(**compute_rates(rows)))


if __name__ == "__main__":
    main()
