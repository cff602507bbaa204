"""Compare one viewer's profile with the ratings of all users."""

import pandas as pd

from movierec.data.dataset import Dataset
from movierec.data.likes import is_like
from movierec.data.profiles.reading import read_profile
from movierec.data.summaries import select_most_frequent

_EXAMPLE_RATINGS = {
    "Alien (1979)": 5,
    "Blade Runner (1982)": 5,
    "Heat (1995)": 4.5,
    "Fargo (1996)": 4,
    "Spirited Away (2001)": 4.5,
    "The Thing (1982)": 5,
    "Memento (2000)": None,
    "Forrest Gump (1994)": 2,
    "Pretty Woman (1990)": 1.5,
    "Parasite (2019)": 5,
}


def example_profile(data: Dataset) -> pd.DataFrame:
    """Return an invented profile. If `data` lacks its movies, it likes the most rated ones."""
    profile = read_profile(_EXAMPLE_RATINGS, data)
    if profile["movie_id"].count() >= len(profile) / 2:
        return profile
    rated = data.ratings["movie_id"]
    popular = select_most_frequent(rated, min(3, max(1, rated.nunique() // 2)))
    return read_profile(pd.DataFrame({"movie_id": popular}), data)


def shares(
    profile: pd.DataFrame, data: Dataset, by: str = "genre", min_rating: float = 4
) -> pd.DataFrame:
    """Return the fraction of the viewer's likes, and of everyone's, in each genre or decade.

    Parameters
    ----------
    profile : DataFrame
        A result of `read_profile`.
    data : Dataset
        The ratings of all users.
    by : {"genre", "decade"}
        The grouping. A movie counts in each of its genres.
    min_rating : float, default 4
        The lowest rating that is a like.

    Examples
    --------
    >>> from movierec import load
    >>> data = load()
    >>> shares(read_profile(["Alien"], data), data)["genre"][0]
    'Sci-Fi'
    """
    liked_ids = profile["movie_id"][profile["liked"] | is_like(profile, min_rating)].dropna()
    like_counts = data.ratings["movie_id"][is_like(data.ratings, min_rating)].value_counts()
    movies = data.movies.assign(
        you=data.movies["movie_id"].isin(liked_ids),
        everyone=data.movies["movie_id"].map(like_counts).fillna(0),
        genre=data.movies["genres"],
        decade=(data.movies["year"] // 10 * 10).astype("string") + "s",
    )
    totals = movies[["you", "everyone"]].sum()
    table = movies.explode("genre") if by == "genre" else movies
    table = table.groupby(by)[["you", "everyone"]].sum() / totals.clip(lower=1)
    table = table[(table["you"] > 0) | (table["everyone"] >= 0.02)].reset_index()
    if by == "genre":
        table = table.sort_values(["you", "everyone"], ascending=False, ignore_index=True)
    return table if totals["you"] else table[:0]


def disagreements(profile: pd.DataFrame, data: Dataset, min_ratings: int = 5) -> pd.DataFrame:
    """Return the viewer's ratings and everyone's mean, by descending absolute difference.

    Parameters
    ----------
    profile : DataFrame
        A result of `read_profile`.
    data : Dataset
        The ratings of all users.
    min_ratings : int, default 5
        The minimum number of ratings in a mean.

    Examples
    --------
    >>> from movierec import load
    >>> data = load()
    >>> disagreements(read_profile({"Alien": 4, "Jaws": 1}, data), data)["title"].tolist()
    ['Jaws (1975)', 'Alien (1979)']
    """
    rated = profile.dropna(subset=["movie_id", "rating"]).drop_duplicates("movie_id")
    ratings = data.ratings[data.ratings["movie_id"].isin(rated["movie_id"].tolist())]
    means = ratings.groupby("movie_id")["rating"].agg(everyone="mean", ratings="size")
    joined = rated.join(means[means["ratings"] >= min_ratings], on="movie_id", how="inner")
    table = joined[["rating", "everyone"]].astype(float).rename(columns={"rating": "you"})
    table.insert(0, "title", data.titles(joined["movie_id"]))
    table["gap"] = table["you"] - table["everyone"]
    return table.sort_values("gap", key=abs, ascending=False, kind="stable", ignore_index=True)
