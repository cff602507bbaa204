"""Topics of movies' texts, by LDA and by NMF with either loss."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from movierec.core.errors import InputError
from movierec.core.validation import check_choice, check_integer
from movierec.text.words import WordCounts

METHODS = {"lda": "LDA", "frobenius": "NMF, Frobenius", "kullback-leibler": "NMF, Kullback-Leibler"}


@dataclass(frozen=True)
class Topics:
    """`weights` is topics by words, and `shares` texts by topics. The largest topic is first.

    Each row sums to 1, or to 0 for a text without any counted word.
    """

    name: str
    counts: WordCounts
    weights: np.ndarray
    shares: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def top_words(self, n: int = 20) -> pd.DataFrame:
        """Return the columns topic, which is numbered from 1, word and weight.

        Parameters
        ----------
        n : int
            The maximum number of words per topic.
        """
        top = self._rank_words(n)
        topics = np.repeat(np.arange(len(self)), top.shape[1])
        words, weights = self.counts.words[top.ravel()], self.weights[topics, top.ravel()]
        table = pd.DataFrame({"topic": topics + 1, "word": words, "weight": weights})
        return table[table["weight"] > 0].reset_index(drop=True)

    def find_typical_texts(self, n: int = 3) -> list[list[int]]:
        """Return the indices of each topic's `n` most typical texts.

        The share is weighted by the log of the length, or a text of one word would always win.
        """
        scores = (self.shares * np.log1p(self.counts.matrix.sum(axis=1)[:, None])).T
        best = np.argsort(-scores, axis=1, kind="stable")[:, :n]
        return [rows[score[rows] > 0].tolist() for rows, score in zip(best, scores, strict=True)]

    def table(self, titles: Sequence[str], words: int = 6, movies: int = 3) -> pd.DataFrame:
        """Return each topic's share of all texts, its top words and its typical movies.

        Parameters
        ----------
        titles : sequence of str
            The title of each text.
        words, movies : int
            The number of words and of movies per topic.

        Examples
        --------
        >>> from movierec.text.words import count_words
        >>> counts = count_words(["cop thief"] * 3 + ["ship planet"] * 2)
        >>> topics = find_topics(counts, "frobenius", n_topics=2)
        >>> topics.table(["Heat"] * 3 + ["Alien"] * 2, movies=1)["typical movies"].tolist()
        ['Heat', 'Alien']
        """
        top, names = self.top_words(words), list(titles)
        if len(names) != len(self.shares):
            raise InputError(
                f"titles must name all {len(self.shares):,} texts, got {len(names):,}."
            )
        numbers = range(1, len(self) + 1)
        return pd.DataFrame(
            {
                "topic": numbers,
                "share": self.shares.sum(axis=0) / (self.shares.sum() or 1),
                "words": [", ".join(top["word"][top["topic"] == topic]) for topic in numbers],
                "typical movies": [
                    "; ".join(names[r] for r in rs) for rs in self.find_typical_texts(movies)
                ],
            }
        )

    def coherence(self, n: int = 10) -> float:
        """Return the mean normalised pointwise mutual information of each topic's word pairs.

        It is 1 if they always co-occur, 0 if they are independent, and -1 if they never co-occur.

        Parameters
        ----------
        n : int
            The number of top words per topic.
        """
        present = (self.counts.matrix > 0).astype(np.float64).tocsc()
        scores: list[float] = []
        for words in self._rank_words(n):
            joint = (present[:, words].T @ present[:, words]).toarray() / present.shape[0]
            left, right = np.triu_indices(len(words), 1)
            pair, independent = joint[left, right], joint[left, left] * joint[right, right]
            with np.errstate(divide="ignore", invalid="ignore"):
                score = np.log(pair / independent) / -np.log(pair)
            scores.extend(np.select([pair == 0, pair == 1], [-1, 1], score))
        return float(np.mean(scores)) if scores else np.nan

    def _rank_words(self, n: int) -> np.ndarray:
        return np.argsort(-self.weights, axis=1, kind="stable")[:, :n]


def find_topics(
    counts: WordCounts,
    method: str = "lda",
    n_topics: int = 15,
    max_texts: int | None = 20_000,
    seed: int = 0,
) -> Topics:
    """Fit a topic model.

    Parameters
    ----------
    counts : WordCounts
        A result of `count_words`.
    method : {"lda", "frobenius", "kullback-leibler"}
        LDA on the counts, or NMF with that loss on their TF-IDF weights.
    n_topics : int
        The number of topics. It is reduced to the number of words or texts.
    max_texts : int or None
        The size of the random sample to fit on. All texts are then transformed.
    seed : int
        The seed of the sample and of the model.

    Examples
    --------
    >>> from movierec.text.words import count_words
    >>> counts = count_words(["cop thief"] * 3 + ["ship planet"] * 2)
    >>> top = find_topics(counts, "frobenius", n_topics=2).top_words(2)
    >>> top.groupby("topic")["word"].agg(sorted).tolist()
    [['cop', 'thief'], ['planet', 'ship']]
    """
    check_choice(method, "method", METHODS)
    n_topics = check_integer(n_topics, "n_topics")
    if not isinstance(counts, WordCounts):
        raise InputError(f"counts must be a result of count_words(texts), got {counts!r:.60}.")
    max_texts = (
        counts.matrix.shape[0] if max_texts is None else check_integer(max_texts, "max_texts")
    )
    nonempty = np.flatnonzero(np.diff(counts.matrix.indptr))
    n_topics = min(n_topics, len(nonempty), max_texts, len(counts.words))
    weights = np.zeros((n_topics, len(counts.words)))
    shares = np.zeros((counts.matrix.shape[0], n_topics))
    if n_topics:
        matrix = counts.matrix[nonempty]
        matrix = matrix if method == "lda" else TfidfTransformer().fit_transform(matrix)
        sample = np.sort(np.random.default_rng(seed).permutation(len(nonempty))[:max_texts])
        model = _create_model(method, n_topics, seed)
        # The top words converge long before the loss does, and a tiny corpus starts at a loss of 0.
        with warnings.catch_warnings(), np.errstate(invalid="ignore", divide="ignore"):
            warnings.simplefilter("ignore", ConvergenceWarning)
            loadings = model.fit(matrix[sample]).transform(matrix)
        if method != "lda":  # NMF may put a topic's scale in either factor
            loadings = loadings * model.components_.sum(axis=1)
        weights, shares[nonempty] = normalize(model.components_, "l1"), normalize(loadings, "l1")
    order = np.argsort(-shares.sum(axis=0), kind="stable")
    return Topics(METHODS[method], counts, weights[order], shares[:, order])


def _create_model(method: str, n_topics: int, seed: int) -> Any:
    if method == "lda":
        # The batch method, because online LDA is biased towards the first texts.
        return LatentDirichletAllocation(n_topics, mean_change_tol=0.02, random_state=seed)
    solver = "cd" if method == "frobenius" else "mu"
    return NMF(n_topics, init="nndsvda", solver=solver, beta_loss=method, random_state=seed)
