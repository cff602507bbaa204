"""A text for each movie, and its words as counts and as baskets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import InputError
from movierec.core.validation import check_integer
from movierec.data.dataset import Dataset
from movierec.data.metadata.merge import find_untitled

# A word starts with a letter and keeps its hyphens, or "sci-fi" would give the rule sci → fi.
WORD_PATTERN = r"(?u)\b[^\W\d_]\w*(?:-\w+)+|\b[^\W\d_]\w+"
# The tokens that remain when contractions such as "doesn't" are split at the apostrophe.
_CONTRACTION_PARTS = "aren couldn didn doesn don hasn isn ll ve wasn wouldn"


def descriptions(data: Dataset | pd.DataFrame, tagline: bool = False) -> pd.Series:
    """Return one text per movie: its plot, or else its title, genres and tags.

    Parameters
    ----------
    data : Dataset or pandas.DataFrame
        A data set, or a result of `read_metadata`.
    tagline : bool
        Whether to append the tagline.

    Examples
    --------
    >>> from movierec import load
    >>> descriptions(load())[2]
    'Grumpier Old Men. Comedy, Romance'
    """
    movies = data.movies if isinstance(data, Dataset) else data
    parts = [movies["title"], movies["genres"].map(", ".join)]
    texts = movies.reindex(columns=["overview", "tagline"]).astype("string")
    if isinstance(data, Dataset):
        parts[0] = parts[0].mask(find_untitled(movies))
        tags = data.tags[data.tags["movie_id"].isin(movies["movie_id"][texts["overview"].isna()])]
        tags = tags[["movie_id", "tag"]].drop_duplicates()
        parts.append(movies["movie_id"].map(tags.groupby("movie_id")["tag"].agg(", ".join)))
    plots = texts["overview"].fillna(_join_columns(parts, ". "))
    return (_join_columns([plots, texts["tagline"]], " ") if tagline else plots).rename("text")


def _join_columns(parts: list[pd.Series], separator: str) -> pd.Series:
    rows = zip(*(part.astype("string").fillna("").tolist() for part in parts), strict=True)
    return pd.Series([separator.join(filter(None, row)) for row in rows], parts[0].index, "string")


def check_texts(texts: Any) -> list[str]:
    """Convert `texts` to a list of strings, with "" for a missing value, or raise InputError."""
    if isinstance(texts, Iterable) and not isinstance(texts, pd.DataFrame | Mapping):
        column = pd.Series([texts] if isinstance(texts, str) else list(texts), dtype=object).fillna(
            ""
        )
        if all(isinstance(text, str) for text in column):
            return column.tolist()
    raise InputError(
        f"texts must be strings, one per movie, as from descriptions(data), got {texts!r:.60}."
    )


@dataclass(frozen=True)
class WordCounts:
    """A sparse `matrix` with a row for each text and a column for each of `words`."""

    matrix: Any
    words: np.ndarray

    def baskets(self) -> Baskets:
        """Return a basket of words for each text."""
        rows = np.split(self.words[self.matrix.indices], self.matrix.indptr[1:-1])
        return Baskets.from_transactions(row.tolist() for row in rows[: self.matrix.shape[0]])

    def commonest(self, n: int = 10) -> pd.DataFrame:
        """Return the words with the highest document frequency: word, texts and share.

        Parameters
        ----------
        n : int
            The number of words.
        """
        texts = np.bincount(self.matrix.indices, minlength=len(self.words))
        shares = texts / max(self.matrix.shape[0], 1)
        table = pd.DataFrame({"word": self.words, "texts": texts, "share": shares})
        return table.sort_values("texts", ascending=False, kind="stable", ignore_index=True)[:n]


def count_words(texts: Iterable[str], max_words: int = 1000) -> WordCounts:
    """Count the most frequent words of each text, without English stop words.

    A word is counted if it is in at least two texts, and in at most 95% of them.

    Parameters
    ----------
    texts : iterable of str
        The texts. A missing value is an empty text.
    max_words : int
        The size of the vocabulary. Ties are broken alphabetically.

    Examples
    --------
    >>> count_words(["A cop in New York", "New York at war", "The war ends"]).words.tolist()
    ['new', 'war', 'york']
    """
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    max_words = check_integer(max_words, "max_words")
    texts = check_texts(texts)
    stop_words = [*ENGLISH_STOP_WORDS, *_CONTRACTION_PARTS.split()]
    vectorizer = CountVectorizer(token_pattern=WORD_PATTERN, stop_words=stop_words)
    if not any(map(vectorizer.build_analyzer(), texts)):
        return WordCounts(csr_array((len(texts), 0), dtype=np.int64), np.array([], object))
    matrix = csr_array(vectorizer.fit_transform(texts))
    text_counts = np.bincount(matrix.indices)
    allowed = np.flatnonzero((text_counts >= 2) & (text_counts <= 0.95 * len(texts)))
    # scikit-learn's max_features breaks ties differently on different processors.
    selected = np.sort(allowed[np.argsort(-matrix.sum(axis=0)[allowed], kind="stable")[:max_words]])
    return WordCounts(matrix[:, selected], vectorizer.get_feature_names_out()[selected])
