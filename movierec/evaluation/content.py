"""A subset of the data, for content models that are slow to fit."""

from movierec.core.validation import check_integer
from movierec.data.dataset import Dataset
from movierec.data.metadata.merge import find_untitled
from movierec.data.summaries import select_most_frequent
from movierec.data.titles.catalogue import Catalogue


def most_rated(data: Dataset, n: int | None) -> Dataset:
    """Restrict the ratings and the catalogue to the most rated movies.

    Parameters
    ----------
    data
        The ratings.
    n
        The number of movies. None keeps all.

    Examples
    --------
    >>> from movierec import load
    >>> most_rated(load(), 2).movies["title"].tolist()
    ['Pulp Fiction', 'Forrest Gump']
    """
    if n is None:
        return data
    ids = select_most_frequent(data.ratings["movie_id"], check_integer(n, "n"))
    subset = data.with_ratings(data.ratings[data.ratings["movie_id"].isin(ids)])
    movies = data.movies.assign(title=data.movies["title"].mask(find_untitled(data.movies)))
    subset.catalogue = Catalogue(movies[movies["movie_id"].isin(ids)], data.catalogue.popularity)
    return subset
