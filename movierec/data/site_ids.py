"""Movie ids of IMDb and TMDB."""

from typing import Protocol

import pandas as pd

from movierec.data.titles.catalogue import Catalogue

IMDB_ID = r"tt\d{5,15}"


class LinkedMovies(Protocol):
    """A catalogue with its movies' ids on other sites: a Dataset or a fitted model."""

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def links(self) -> pd.DataFrame: ...


def parse_integers(cells: pd.Series) -> pd.Series:
    """Return the integer in each of `cells`, or NA.

    A spreadsheet may have added a thousands separator or a zero fraction.

    >>> parse_integers(pd.Series(["1,234", 862.0, "007", "8.5"])).tolist()
    [1234, 862, 7, <NA>]
    """
    text = cells.astype("string").str.normalize("NFKC").str.strip()
    text = text.str.replace(r"[.,]00?$|(?<=\d)[^\w/](?=\d{3}\b)", "", regex=True)
    return pd.to_numeric(text.str.extract(r"^([0-9]{1,15})$")[0]).astype("Int64")


def parse_imdb_ids(cells: pd.Series) -> pd.Series:
    """Return the number of each IMDb id, or NA. A cell may contain the id, its number or a URL.

    >>> cells = pd.Series(["tt0114709", 114709.0, "imdb.com/title/tt0114709/", "nm0000138", "8.5"])
    >>> parse_imdb_ids(cells).tolist()
    [114709, 114709, 114709, <NA>, <NA>]
    """
    text = cells.astype("string").str.normalize("NFKC")
    numbers = parse_integers(text.str.extract(r"(?i)\btt([0-9]+)\b")[0].fillna(text))
    return numbers.where(numbers > 0)


def format_imdb_ids(numbers: pd.Series) -> pd.Series:
    """Format `numbers` as IMDb's ids.

    >>> format_imdb_ids(pd.Series([114709])).tolist()
    ['tt0114709']
    """
    return "tt" + numbers.astype("string").str.zfill(7)
