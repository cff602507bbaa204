"""Summary tables of a data set."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from movierec.data.dataset import Dataset

AGES = [*map(str, range(10)), "10+"]  # after ten years, the differences are small


def rating_counts(data: Dataset, max_values: int = 20) -> pd.DataFrame:
    """Count each rating value, in the columns rating, ratings and share.

    Parameters
    ----------
    data : Dataset
        The ratings.
    max_values : int
        A scale with more values is divided into this many equal bins.

    Examples
    --------
    >>> from movierec import load
    >>> rating_counts(load()).nlargest(1, "ratings")[["rating", "ratings"]].to_numpy().tolist()
    [[4.0, 28750.0]]
    """
    counts = data.ratings["rating"].value_counts().sort_index()
    if len(counts) > max_values:
        totals, edges = np.histogram(counts.index, max_values, weights=counts)
        counts = pd.Series(totals, index=(edges[:-1] + edges[1:]) / 2)
    table = counts.rename_axis("rating").reset_index(name="ratings")
    return table.assign(share=table["ratings"] / table["ratings"].sum())


def genre_counts(data: Dataset) -> pd.DataFrame:
    """Count rated movies and ratings per genre, most movies first. A movie counts in each genre.

    Parameters
    ----------
    data : Dataset
        The ratings.

    Examples
    --------
    >>> from movierec import load
    >>> genre_counts(load())["genre"][:2].tolist()
    ['Drama', 'Comedy']
    """
    ratings = data.ratings["movie_id"].value_counts().rename("ratings")
    movies = data.movies.join(ratings, on="movie_id", how="inner").explode("genres")
    table = movies.groupby("genres")["ratings"].agg(movies="size", ratings="sum")
    table = table.rename_axis("genre").reset_index()
    return table.sort_values("movies", ascending=False, kind="stable", ignore_index=True)


def select_most_frequent(ids: pd.Series, n: int) -> pd.Index:
    """Return the `n` most frequent ids. The lowest id wins a tie."""
    return ids.value_counts(sort=False).sort_index().nlargest(n).index


def ratings_by_age(data: Dataset) -> pd.DataFrame:
    """Group ratings by the movie's age in years when rated: age, ratings, share, mean rating.

    Only movies released since the first rating's year count: nobody could have rated an older
    one in its premiere year. Without timestamps or release years the table is empty.

    Parameters
    ----------
    data : Dataset
        The ratings.

    Examples
    --------
    >>> from movierec import load
    >>> ratings_by_age(load())["ratings"][:2].tolist()
    [3961, 10393]
    """
    first_year = data.ratings["timestamp"].min().year
    years = data.movies.set_index("movie_id")["year"].astype("float64")
    years = years[years >= first_year]
    ratings = data.ratings[data.ratings["movie_id"].isin(years.index)]
    # Previews are rated before the year of release; they count as age 0.
    release_years = years.reindex(ratings["movie_id"]).to_numpy()
    ages = (ratings["timestamp"].dt.year - release_years).clip(0, len(AGES) - 1)
    groups = ratings["rating"].astype("float64").groupby(ages)
    table = pd.DataFrame({"ratings": groups.size(), "share": groups.size() / ages.count()})
    table.insert(0, "age", [AGES[int(age)] for age in table.index])
    if data.has_stars:
        table["mean rating"] = groups.mean()
    return table.reset_index(drop=True)


def similarity(data: Dataset, between: Literal["movies", "users"], n: int = 15) -> pd.DataFrame:
    """Compute the cosine similarities of the most rated movies or the most active users.

    A missing rating counts as 0. The square table is ordered so that similar rows are adjacent.

    Parameters
    ----------
    data : Dataset
        The ratings.
    between : {"movies", "users"}
        What to compare.
    n : int
        The number of rows and columns.

    Examples
    --------
    >>> from movierec import load
    >>> closest_pairs(similarity(load(), "movies", 2)).iloc[0, :2].tolist()
    ['Forrest Gump (1994)', 'Pulp Fiction (1994)']
    """
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.sparse import csr_array
    from sklearn.metrics.pairwise import cosine_similarity

    key, other = {"movies": ("movie_id", "user_id"), "users": ("user_id", "movie_id")}[between]
    ids = select_most_frequent(data.ratings[key], n)
    selected = data.ratings[data.ratings[key].isin(ids)]
    cells = (ids.get_indexer(selected[key]), pd.factorize(selected[other])[0])
    cosines = cosine_similarity(csr_array((selected["rating"].to_numpy("float64"), cells)))
    names = list(data.titles(ids)) if between == "movies" else [f"user {user}" for user in ids]
    distances = (1 - cosines[np.triu_indices(len(ids), 1)]).round(9).clip(0)
    order = leaves_list(linkage(distances, "average")) if len(ids) > 1 else [0]
    return pd.DataFrame(cosines, index=names, columns=names).iloc[order, order]


def closest_pairs(cosines: pd.DataFrame, n: int = 3) -> pd.DataFrame:
    """Return the most similar pairs, each once, in the columns first, second and cosine.

    Parameters
    ----------
    cosines : pandas.DataFrame
        A result of `similarity`.
    n : int
        The number of pairs.
    """
    rows, columns = np.triu_indices(len(cosines), 1)
    pairs = pd.DataFrame({"first": cosines.index[rows], "second": cosines.index[columns]})
    return pairs.assign(cosine=cosines.to_numpy()[rows, columns]).nlargest(n, "cosine")
