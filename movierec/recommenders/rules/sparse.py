"""SparseRules: a small set of positively weighted pair rules, chosen jointly."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy import uintp
from scipy.sparse import csr_array

from movierec.core.errors import InputError
from movierec.core.formatting import format_count
from movierec.core.jit import Array, kernel, should_compile
from movierec.core.rules import Rules
from movierec.data.dataset import Dataset
from movierec.recommenders import explanations
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Count, Fraction, Positive
from movierec.recommenders.ranking import RankedLists
from movierec.recommenders.rules import pair_weights, selection
from movierec.recommenders.rules.base import RuleRecommender

MIN_COUNT = 5  # users behind every rule and every stored count, so that a file can be shared
MAX_JOINT_MOVIES = 10_000  # whose Gram matrix takes 400 MB; rarer movies get pairwise rules
RULES_PER_MOVIE = 10  # by default, both the budget per popular movie and each movie's minimum
POPULAR_LIKES = 20  # from which a movie counts towards the default budget
PAIRWISE_WEIGHT = 0.03  # per unit of cosine; low, as these rules count shared evidence repeatedly
MIN_BUDGET = 25_000  # small data has few popular movies, but needs this many rules to beat EASE
MAX_KERNEL_LENGTH = 300  # of a list; insertion sort is too slow for longer ones
RULE_COLUMNS = "antecedent", "consequent", "weight", "count"
MAX_NAMED = 3  # rules that `because` names; it counts the others


class SparseRules(RuleRecommender):
    """A limited number of rules "A → B", with positive weights that are learned jointly.

    A movie's score is the sum of the weights of the rules from the user's movies to it, each
    multiplied by the strength of the user's rating. A saved model holds no user and no rating.

    Parameters
    ----------
    max_rules : int, optional
        The maximum number of rules. By default, 10 are selected per movie with 20 likes (at least
        25,000), and pairwise rules are added until each movie is the antecedent of 10, where it
        has that many partners.
    regularisation : float
        An antecedent's ridge penalty is this times the square root of its number of likes.
    balance : float
        From 0 to 1. A user's weight is their number of ratings to the power of `-balance`.
    damping : float
        From 0 to 1. A weight is multiplied by its consequent's likes to the power of `-damping`.

    Examples
    --------
    >>> import movierec as mr
    >>> model = SparseRules(max_rules=5_000).fit(mr.load())
    >>> model.recommend("Alien", n=1)["title"].item()
    'Aliens (1986)'
    >>> model.rules.filter(antecedent="Alien").table(1)["consequents"].item()
    'Aliens (1986)'
    """

    max_rules: Count | None = None
    regularisation: Positive = 25.0
    balance: Fraction = 0.5
    damping: Fraction = 0.06

    pads_lists = True
    stores_ratings = False
    stored: ClassVar = {
        "weights": "weights",
        "pair_counts": "_pair_counts",
        "p_values": "_p_values",
        "basket_count": "_basket_count",
        "like_counts": "like_counts",
        "rating_counts": "rating_counts",
        "user_count": "user_count",
        "max_rating": "max_rating",
    }
    param_grid: ClassVar = {"regularisation": [12.0, 18.0, 35.0, 50.0], "balance": [0.3, 0.7]}

    def learn(self, data: Dataset) -> None:
        train, size = self.train, len(self.movie_index)
        self.like_counts, self.rating_counts = (
            counts * (counts >= MIN_COUNT) for counts in (train.like_counts, train.counts)
        )
        if not self.like_counts.any():
            raise InputError(
                f"SparseRules needs a movie that {MIN_COUNT} users like, but the maximum is "
                f"{train.like_counts.max()}. Use more ratings, or WeightedRules."
            )
        likes = train.likes
        rules = self._select_rules(likes).sort_values(["antecedent", "consequent"])
        cells = rules["antecedent"].to_numpy(np.int32), rules["consequent"].to_numpy(np.int32)
        self.weights = csr_array((rules["weight"].to_numpy(np.float32), cells), shape=(size, size))
        self._pair_counts, self._basket_count = rules["count"].to_numpy(np.int32), train.n_baskets
        # The test of `explanations.describe_rule` is run now, since a saved model has no ratings.
        totals = np.bincount(train.size_strata)
        strata = csr_array(np.eye(len(totals), dtype=np.float32)[:, train.size_strata])
        counts = (strata @ likes).toarray().T
        sides = counts[cells[0]], counts[cells[1]]
        self._p_values = explanations.compute_p_values(self._pair_counts, *sides, totals)

    def _select_rules(self, likes: csr_array) -> pd.DataFrame:
        """Return a row for each rule, with the columns `RULE_COLUMNS`."""
        train, user_weights = self.train, np.maximum(self.train.sizes, 1.0) ** -self.balance
        roots = np.sqrt(user_weights / np.average(user_weights, weights=train.sizes))
        joint = pair_weights.argsort_by_count(self.like_counts)[:MAX_JOINT_MOVIES]
        like_counts, shape = self.like_counts[joint].astype(np.float32), (len(train), len(joint))

        def build_design_rows(rows: np.ndarray) -> csr_array:
            users = train.take(rows)
            values = self.compute_strengths(users) * roots[rows][users.user_indices]
            return users.to_matrix(values > 0, values)[:, joint]

        count_type = np.uint16 if self.like_counts.max() < 2**16 else np.uint32
        counts = pair_weights.compute_gram(lambda rows: likes[rows][:, joint], shape, count_type)
        gram = pair_weights.compute_gram(build_design_rows, shape)
        # The targets are strengths, so the ratio converts squared errors to the scale of likes.
        priorities = like_counts * (like_counts / gram.diagonal()) ** 2
        gram[np.diag_indices_from(gram)] += self.regularisation * np.sqrt(like_counts)
        candidates = selection.select_candidates(gram, counts, MIN_COUNT)
        del counts
        popular_count = int(np.count_nonzero(self.like_counts >= POPULAR_LIKES))
        budget = self.max_rules or max(MIN_BUDGET, RULES_PER_MOVIE * popular_count)
        rows, columns, weights = selection.select_rules(gram, candidates, priorities, budget)
        del gram
        weights = weights * (like_counts[rows] / like_counts.mean()) ** -self.damping
        antecedents, counts = (values[rows, columns] for values in candidates)
        rules = _build_rule_frame(joint[antecedents], joint[rows], weights, counts)
        if self.max_rules:
            return rules
        # Pairwise rules come from the candidates. Only movies with too few are counted again.
        cells = np.nonzero(candidates.counts)
        pairs = candidates.counts[cells], (cells[0], joint[candidates.antecedents[cells]])
        parts = [
            rules,
            self._select_by_cosine(joint, csr_array(pairs, (len(joint), train.n_movies))),
        ]
        min_counts = np.full(train.n_movies, MIN_COUNT)
        has_enough = np.count_nonzero(candidates.counts, axis=1) >= RULES_PER_MOVIE
        min_counts[joint[has_enough]] = len(train) + 1
        parts += pair_weights.map_pair_counts(likes, min_counts, self._select_by_cosine)
        rules = pd.concat(parts, ignore_index=True).drop_duplicates(["antecedent", "consequent"])
        is_needed = rules.groupby("antecedent").cumcount() < RULES_PER_MOVIE
        return rules[is_needed | (rules.index < len(rows))]

    def _select_by_cosine(self, movies: np.ndarray, counts: csr_array) -> pd.DataFrame:
        """Return the best pairwise rules from `movies`, whose pair counts are rows of `counts`."""
        movies, partners = np.repeat(movies, np.diff(counts.indptr)), counts.indices
        products = self.like_counts[movies] * self.like_counts[partners].astype(float)
        # The factor lift / (lift + 1) discounts pairs that popularity alone explains.
        excess = counts.data / (1 + products / counts.data / self.train.n_baskets)
        weights = PAIRWISE_WEIGHT * excess / np.sqrt(products)
        top, _ = pair_weights.select_top_entries(counts.indptr, weights, RULES_PER_MOVIE)
        return _build_rule_frame(movies[top], partners[top], weights[top], counts.data[top])

    @cached_property
    def rules(self) -> Rules:
        """The rules, in descending order of the column `weight`. Counts are of likes."""
        from movierec.mining.saved_baskets import build_pair_rules

        cells, ids = self.weights.tocoo(), self.movie_index.ids
        counts = self._basket_count, self.like_counts, cells.row, cells.col, self._pair_counts
        return build_pair_rules(ids, self.catalogue, *counts, weight=cells.data).sort("weight")

    def can_serve(self, users: Histories) -> np.ndarray:
        has_rules = np.diff(self.weights.indptr) > 0
        return self._build_inputs(users).maximum(0) @ has_rules > 0

    def score(self, users: Histories) -> np.ndarray:
        return (self._build_inputs(users) @ self.weights).toarray()

    def score_dislikes(self, users: Histories) -> np.ndarray:
        return (self._build_inputs(users).minimum(0) @ self.weights).toarray()

    def _build_inputs(self, users: Histories) -> csr_array:
        """Return users by movies: the strength of each rating."""
        arrays = self.compute_strengths(users), users.movies, users.indptr.astype(np.int32)
        return csr_array(arrays, shape=(len(users), users.n_movies), copy=True)

    def rank_batch(self, users: Histories) -> RankedLists | None:
        allowed, n, *_ = users.request
        dense_seconds = 5e-9 * len(users) * users.n_movies
        if (
            len(users) == 1
            or n > MAX_KERNEL_LENGTH
            or not should_compile(_rank_rows, dense_seconds)
        ):
            return None
        consequents, weights = self._weights_by_tie_order
        movies, scores = np.zeros((len(users), n), np.int32), np.zeros((len(users), n))
        inputs = users.indptr, users.movies, self.compute_strengths(users)
        columns = np.full(users.n_movies, len(consequents), np.int32)
        columns[consequents] = np.arange(len(consequents))
        initial = np.append(np.where(allowed[consequents], 0, -np.inf), -np.inf)
        _rank_rows(
            *inputs, weights.indptr, weights.indices, weights.data, columns, initial, movies, scores
        )
        rows, ranks = np.nonzero(scores)
        return RankedLists(rows, ranks + 1, consequents[movies[rows, ranks]], scores[rows, ranks])

    @cached_property
    def _weights_by_tie_order(self) -> tuple[np.ndarray, csr_array]:
        """The consequents, in descending order of likes, and their columns of `weights`."""
        consequents = np.unique(self.weights.indices)
        consequents = consequents[np.argsort(-self.like_counts[consequents], kind="stable")]
        return consequents, self.weights[:, consequents]

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        weights = self.weights[user.movies][:, movies].toarray()
        return weights * self.compute_strengths(user)[:, None]

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        texts = explanations.explain_fallback(self, user, movies)
        for index, column in enumerate(self.compute_contributions(user, movies).T):
            entries = explanations.select_largest(column, MAX_NAMED)
            parts = [self._describe_rule(user, entry, movies[index]) for entry in entries]
            if parts:
                other_count = int(np.count_nonzero(column)) - len(parts)
                others = f"and {format_count(other_count, 'more rule')}" if other_count else ""
                texts[index] = explanations.join_explanations([*parts, others])
        return texts

    def _describe_rule(self, user: Histories, entry: int, consequent: int) -> str:
        antecedent = user.movies[entry]
        start, stop = self.weights.indptr[antecedent : antecedent + 2]
        rule = start + self.weights.indices[start:stop].searchsorted(consequent)
        counts = self._pair_counts[rule], self.like_counts[antecedent]
        base_rate = self.like_counts[consequent] / self._basket_count
        return explanations.format_rule(
            self, user, np.array([entry]), self._p_values[rule], *counts, base_rate
        )


def _build_rule_frame(*columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(RULE_COLUMNS, columns, strict=True)))


@kernel
def _rank_rows(
    indptr: Array,
    antecedents: Array,
    strengths: Array,
    rule_indptr: Array,
    rule_columns: Array,
    weights: Array,
    columns: Array,
    initial_totals: Array,
    top_columns: Array,
    top_scores: Array,
) -> None:
    """Sum each user's rules, and insert the highest positive sums into `top_scores`.

    `columns` maps a movie to its column, or to a spare last one. An excluded column is -inf.
    """
    totals, last = initial_totals.copy(), top_scores.shape[1] - 1
    for user in range(len(top_scores)):
        for entry in range(indptr[user], indptr[user + 1]):
            movie, strength = antecedents[entry], strengths[entry]
            totals[columns[movie]] = -np.inf
            for rule in range(uintp(rule_indptr[movie]), uintp(rule_indptr[movie + 1])):
                totals[uintp(rule_columns[rule])] += strength * weights[rule]
        scores, movies, bound = top_scores[user], top_columns[user], 0.0
        for column in range(len(totals)):
            total, totals[column] = totals[column], initial_totals[column]
            if total > bound:
                rank = last
                while rank and scores[rank - 1] < total:
                    scores[rank], movies[rank] = scores[rank - 1], movies[rank - 1]
                    rank -= 1
                scores[rank], movies[rank] = total, column
                bound = scores[last]
