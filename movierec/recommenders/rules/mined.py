"""Rules used as they are mined: the paper's cohorts, and rules ranked by a measure."""

from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.sparse import csr_array

from movierec.core import thresholds
from movierec.core.apriori import apriori
from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import Option, TooManyPatterns
from movierec.core.itemsets import Itemsets
from movierec.core.measures import MEASURES, ON_REQUEST
from movierec.core.validation import check_choice, check_integer
from movierec.data.dataset import Dataset
from movierec.mining import paper_settings
from movierec.recommenders import explanations
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count
from movierec.recommenders.rules import pair_weights
from movierec.recommenders.rules.base import RuleRecommender

MAX_ITEMSETS = 500_000  # the limit of the search for a support, which keeps a fit to seconds
MEASURE_NAMES = "count", *MEASURES, *ON_REQUEST, "improvement"


class PaperRules(RuleRecommender):
    """The paper's method: a score is the sum of a movie's supports in the cohorts of the likes.

    Parameters
    ----------
    min_support : float
        The minimum support of a partner in a cohort, which is the users who like one movie.

    Examples
    --------
    >>> import movierec as mr
    >>> PaperRules().fit(mr.load()).recommend("Alien", n=1)["score"].round(2).tolist()
    [0.68]
    """

    min_support: float = paper_settings.SUPPORT

    stored: ClassVar = {"supports": "supports"}
    param_grid: ClassVar = {"min_support": [0.2, 0.3, 0.4, 0.5, 0.6, 0.7]}

    def __post_init__(self) -> None:
        super().__post_init__()
        thresholds.support_to_count(self.min_support, 1)

    @cached_property
    def _min_counts(self) -> np.ndarray:
        return np.ceil(thresholds.relax_threshold(self.min_support) * self.like_counts).astype(int)

    def learn(self, data: Dataset) -> None:
        block_sizes: list[int] = []

        def compute_supports(movies: np.ndarray, counts: csr_array) -> pair_weights.Cells:
            pair_weights.check_cell_count(
                block_sizes, counts.nnz, "Raise ", Option("min_support"), "."
            )
            targets = np.repeat(movies, np.diff(counts.indptr))
            return targets, counts.indices, counts.data / self.like_counts[targets]

        # An unreachable minimum omits the rows of `_small_cohorts`.
        min_counts = np.where(self._min_counts > 1, self._min_counts, len(self.train) + 1)
        parts = pair_weights.map_pair_counts(self.train.likes, min_counts, compute_supports)
        self.supports = pair_weights.build_sparse_matrix(parts, len(self.movie_index))

    @cached_property
    def _small_cohorts(self) -> tuple[csr_array, csr_array]:
        """Two factors whose product is the supports in the cohorts where one basket is frequent.

        That product is quadratic in a basket's size, so it is never stored. Files of format 2 do
        store it in `supports`, and those rows are omitted here.
        """
        likes, is_small = (
            self.train.likes,
            (self._min_counts == 1) & (np.diff(self.supports.indptr) == 0),
        )
        weights = (is_small / np.maximum(self.like_counts, 1))[self.train.movies]
        return self.train.to_matrix(self.train.liked & (weights > 0), weights).T.tocsr(), likes

    def score(self, users: Histories) -> np.ndarray:
        (cohorts, baskets), likes = self._small_cohorts, users.likes
        return (likes @ self.supports + likes @ cohorts @ baskets).toarray()

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        cohorts, baskets = self._small_cohorts
        supports = self.supports[user.movies][:, movies] + cohorts[user.movies] @ baskets[:, movies]
        return supports.toarray() * user.liked[:, None]


class PlainRules(RuleRecommender):
    """Mined rules, which match when the user likes every movie of the antecedent.

    Parameters
    ----------
    by : str
        The measure of `Rules` that is a rule's value. Rules without a positive value are dropped.
    combine : {"sum", "best"}
        Whether a score is the sum or the maximum of the values of the matching rules.
    max_len : int
        The maximum length of a rule, including its one consequent.
    min_support : float, optional
        By default, the lowest support that gives at most 500,000 itemsets.
    min_confidence : float
        The minimum confidence of a rule.
    rules_per_antecedent : int or None
        How many of each antecedent's best rules are kept. None keeps all.

    Examples
    --------
    >>> import movierec as mr
    >>> PlainRules().fit(mr.load()).recommend("Alien", n=1)["title"].item()
    'Aliens (1986)'
    """

    by: str = "cosine"
    combine: Literal["best", "sum"] = "sum"
    max_len: int = 2
    min_support: float | None = None
    min_confidence: float = 0.1
    rules_per_antecedent: Count | None = 10

    stored: ClassVar = {"antecedents": "antecedents", "values": "values"}
    param_grid: ClassVar = {"combine": ["sum", "best"], "rules_per_antecedent": [5, 10, 30, None]}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.by, "by", MEASURE_NAMES)
        self.max_len = check_integer(self.max_len, "max_len", 2)
        thresholds.resolve_min_confidence(self.min_confidence)
        if self.min_support is not None:
            thresholds.support_to_count(self.min_support, 1)

    @classmethod
    def migrate_saved(cls, params: dict[str, Any], learned: Any, version: int) -> None:
        params.setdefault("rules_per_antecedent", None)

    @property
    def name(self) -> str:
        return f"PlainRules by {self.by}"

    def learn(self, data: Dataset) -> None:
        baskets = Baskets.from_matrix(self.train.likes)
        itemsets = self._mine_itemsets(baskets.take(baskets.sizes > 0))
        rules = itemsets.rules(self.min_confidence, max_consequents=1, order_by=None)
        values = rules.measure(self.by).astype(np.float32)
        # An exact rule has infinite conviction, which would make every sum equal.
        values = np.minimum(values, values[np.isfinite(values)].max(initial=1))
        order = np.lexsort((-rules.counts, -values, rules.antecedents))
        nodes = rules.antecedents[order]
        ranks = np.arange(len(order)) - np.searchsorted(nodes, nodes)
        order = order[(ranks < (self.rules_per_antecedent or np.inf)) & (values[order] > 0)]
        rules = rules.take(order)
        _, first_rows, rows = np.unique(rules.antecedents, return_index=True, return_inverse=True)
        table, shape = rules.to_arrow(), (len(first_rows), len(self.movie_index))
        lists = table["antecedents"].take(first_rows).combine_chunks()
        movies, indptr = np.array(lists.flatten(), np.int32), np.array(lists.offsets, np.int32)
        self.antecedents = csr_array((np.ones(len(movies), np.float32), movies, indptr), shape)
        consequents = np.array(table["consequents"].combine_chunks().flatten(), np.int32)
        self.values = csr_array((values[order], (rows, consequents)), shape)

    def _mine_itemsets(self, baskets: Baskets) -> Itemsets:
        if self.min_support is not None:
            return apriori(baskets, self.min_support, self.max_len)
        # The search starts at a count of 5 per 1,000 baskets; lower counts are mostly noise.
        count = max(2, len(baskets) // 200)
        while True:
            try:
                return apriori(
                    baskets, None, self.max_len, min_count=count, max_patterns=MAX_ITEMSETS
                )
            except TooManyPatterns:
                count = int(np.ceil(1.2 * count))

    @cached_property
    def _antecedents_by_movie(self) -> csr_array:
        return self.antecedents.T.tocsr()

    def _match_antecedents(self, users: Histories) -> csr_array:
        """Return users by antecedents: 1 where the user likes every movie of the antecedent."""
        matches = users.likes @ self._antecedents_by_movie
        lengths = np.diff(self.antecedents.indptr)[matches.indices]
        matches.data = (matches.data == lengths).astype(np.float32)
        matches.eliminate_zeros()
        return matches

    def score(self, users: Histories) -> np.ndarray:
        matches = self._match_antecedents(users)
        if self.combine == "sum":
            return (matches @ self.values).toarray()
        scores = np.zeros((len(users), users.n_movies), np.float32)
        for row, (start, stop) in zip(scores, pairwise(matches.indptr), strict=True):
            values = self.values[matches.indices[start:stop]]
            np.maximum.at(row, values.indices, values.data)
        return scores

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        matches = np.sort(self._match_antecedents(user).indices)
        values, texts = self.values[matches][:, movies].tocsc(), []
        count = 1 if self.combine == "best" else explanations.MAX_NAMED
        for movie, (start, stop) in zip(movies, pairwise(values.indptr), strict=True):
            best = values.indices[
                start + explanations.select_largest(values.data[start:stop], count)
            ]
            entries = [
                user.movies.searchsorted(self.antecedents[[row]].indices) for row in matches[best]
            ]
            texts.append(explanations.describe_rules(self, user, movie, entries))
        return texts
