"""Movies as sparse vectors of plot words, genres, people, keywords and release years."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import snowballstemmer
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

from movierec.data.dataset import Dataset
from movierec.text.words import WORD_PATTERN, descriptions

LIST_FIELDS = ("genres", "director", "cast", "keywords")
ERA_YEARS = 5  # movies whose release years differ by less than this share an era term

tokenize_text = CountVectorizer(token_pattern=WORD_PATTERN, stop_words="english").build_analyzer()


def build_content_table(data: Dataset, tagline: bool = False) -> pd.DataFrame:
    """Return each movie's text, year and `LIST_FIELDS`. Tags replace missing keywords."""
    table = data.movies.reindex(columns=["year", *LIST_FIELDS])
    for field in LIST_FIELDS:
        table[field] = [list(v) if pd.api.types.is_list_like(v) else [] for v in table[field]]
    tags = data.tags.dropna(subset="tag").drop_duplicates(["movie_id", "tag"])
    tags_by_movie = tags.groupby("movie_id")["tag"].agg(list).to_dict()
    pairs = zip(data.movies["movie_id"], table["keywords"], strict=True)
    table["keywords"] = [keywords or tags_by_movie.get(movie, []) for movie, keywords in pairs]
    return table.assign(text=descriptions(data, tagline))


def normalize_term(term: str) -> str:
    """Fold the case of `term`, and collapse its whitespace."""
    return " ".join(str(term).casefold().split())


@lru_cache(maxsize=2**17)  # more than the distinct keywords of a large catalogue
def stem_phrase(phrase: str) -> str:
    """Reduce each word of `phrase` to its stem.

    >>> stem_phrase("Talking Dogs"), stem_phrase("talking dog")
    ('talk dog', 'talk dog')
    """
    return " ".join(snowballstemmer.stemmer("english").stemWords(normalize_term(phrase).split()))


def list_eras(year: Any) -> list[str]:
    """Return the ranges of `ERA_YEARS` years that contain `year`, which may be missing."""
    starts = [] if pd.isna(year) else [year - offset for offset in range(ERA_YEARS)]
    return [f"{start}–{start + ERA_YEARS - 1}" for start in starts]


class TermVectorizer:
    """The vocabulary of one field, such as cast, without the terms that only one movie has.

    Parameters
    ----------
    term_lists : iterable of list of str
        The terms of each movie. Their vectors are in `matrix`.
    key : callable
        Terms with equal keys are one term. `names` has its most frequent spelling.
    idf : bool
        Weight by TF-IDF and normalize the rows. Otherwise the vectors are binary.
    """

    stored: ClassVar = {"key": "_key", "names": "names", "idf": "_idf"}

    def __init__(
        self,
        term_lists: Iterable[list[str]],
        key: Callable[[str], str] = normalize_term,
        idf: bool = True,
    ) -> None:
        term_lists, self._key = list(term_lists), key
        frequencies = Counter(chain.from_iterable(term_lists))
        spellings = pd.Index([term for term, _ in frequencies.most_common()], dtype=object)
        keys = spellings.map(key)
        self._keys = keys.unique()
        counts = self._count_terms(term_lists)
        shared = np.flatnonzero(np.bincount(counts.indices, minlength=len(self._keys)) > 1)
        self._keys, counts = self._keys[shared], counts[:, shared]
        self.names: list[str] = spellings[~keys.duplicated()][shared].tolist()
        self._idf = TfidfTransformer().fit(counts).idf_ if idf and self.names else None
        self.matrix = self._weight_counts(counts)

    @cached_property
    def _keys(self) -> pd.Index:  # a loaded model has only `names`
        return pd.Index([self._key(name) for name in self.names], dtype=object)

    def transform(self, term_lists: Iterable[list[str]]) -> csr_array:
        """Return rows like those of `matrix`, for other movies."""
        return self._weight_counts(self._count_terms(list(term_lists)))

    def _count_terms(self, term_lists: list[list[str]]) -> csr_array:
        codes, terms = pd.factorize(np.array(list(chain.from_iterable(term_lists)), object))
        columns = self._keys.get_indexer([self._key(term) for term in terms])[codes]
        rows = np.repeat(np.arange(len(term_lists)), list(map(len, term_lists)))
        is_known = columns >= 0
        entries = np.ones(is_known.sum(), np.float32), (rows[is_known], columns[is_known])
        return csr_array(entries, shape=(len(term_lists), len(self._keys)))

    def _weight_counts(self, counts: csr_array) -> csr_array:
        return counts.sign() if self._idf is None else normalize(counts * np.float32(self._idf))


class FeatureVectorizer:
    """The weighted concatenation of several fields' term vectors.

    Parameters
    ----------
    table : pandas.DataFrame
        A result of `build_content_table`. Its vectors are in `matrix`.
    weights : dict
        The weight of "plot", "plot and genres", "era" or any of `LIST_FIELDS`. 0 omits the field.
    actor_count : int
        The number of leading actors to use.
    idf : bool
        As in `TermVectorizer`.
    """

    stored: ClassVar = {
        "weights": "_weights",
        "actors": "_actor_count",
        "kinds": "_vectorizers",
        "names": "names",
    }

    def __init__(
        self, table: pd.DataFrame, weights: dict[str, float], actor_count: int = 3, idf: bool = True
    ) -> None:
        self._weights, self._actor_count = weights, actor_count
        self._vectorizers = {
            field: TermVectorizer(
                self._extract_terms(table, field),
                stem_phrase if field == "keywords" else normalize_term,
                idf,
            )
            for field, weight in weights.items()
            if weight
        }
        self.names = [name for terms in self._vectorizers.values() for name in terms.names]
        self.matrix = self._stack_blocks(terms.matrix for terms in self._vectorizers.values())

    def transform(self, table: pd.DataFrame) -> csr_array:
        """Return rows like those of `matrix`, for other movies."""
        return self._stack_blocks(
            terms.transform(self._extract_terms(table, field))
            for field, terms in self._vectorizers.items()
        )

    def _extract_terms(self, table: pd.DataFrame, field: str) -> Iterable[list[str]]:
        if field == "plot":
            return map(tokenize_text, table["text"])
        if field == "plot and genres":
            pairs = zip(table["text"], table["genres"], strict=True)
            return (tokenize_text(" ".join([text, *genres])) for text, genres in pairs)
        if field == "era":
            return map(list_eras, table["year"])
        return (names[: self._actor_count] if field == "cast" else names for names in table[field])

    def _stack_blocks(self, blocks: Iterable[csr_array]) -> csr_array:
        pairs = zip(self._vectorizers, blocks, strict=True)
        return hstack([block * np.float32(self._weights[field]) for field, block in pairs], "csr")
