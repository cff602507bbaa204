"""NextRules: a user's taste, what follows their latest movies, and what is being watched."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import bdtrc

from movierec.data.dataset import Dataset
from movierec.recommenders import explanations, ranking
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Model, NonNegativeInt, Positive
from movierec.recommenders.next_rules.training import (
    PRIOR_COEFFICIENTS,
    RULE_FEATURE_COUNT,
    Trends,
    compute_session_sizes,
    fit_coefficients,
    iter_holdouts,
    solve_order_weights,
)
from movierec.recommenders.rules.ridge import WeightedRules

NOW_CHOICES = "end", "user"  # the columns of PRIOR_COEFFICIENTS
ORDER_HALF_LIVES = 1, 3, 10  # in ratings: the last movie, a short series, a session
VIEWING_STRENGTH = 0.8  # of a viewing that is no like, as evidence of order
MIN_DECAY = 0.01  # entries with a smaller factor are dropped, which keeps the inputs sparse
# The weights of the unit-length rule scores for an undated query, selected on validation data.
UNDATED_WEIGHTS = 0.45, 0.05, 0.35, 0.15
# These bound the time and the memory of fitting the coefficients.
MAX_INNER_RATINGS, MAX_INNER_MOVIES, MAX_INNER_USERS, CANDIDATE_COUNT = 1_000_000, 1_000, 500, 500

RECENT_DAYS = 30  # a span that readers can picture
MIN_RECENT_COUNT = 3  # fewer likes are no trend
# Bonferroni's threshold for the rules of a default list of 10.
ORDER_ALPHA = explanations.ALPHA / (10 * explanations.MAX_NAMED)


class NextRules(WeightedRules):
    """WeightedRules, plus the rules "A, and then B", plus what others are watching.

    The logarithm of a score is a weighted sum of features, whose `coefficients` are fitted on a
    backtest inside the training data. A query without dates uses the rules alone, and its movies
    count as just watched. On data without timestamps the model equals WeightedRules.

    Parameters
    ----------
    now
        When the list is for. "end" is a user's next visit after the end of the data. "user"
        continues each user's latest session, with the trends of that time.
    order_regularisation
        The ridge penalty of the rules "A, and then B".
    seed
        Orders the ratings that share a timestamp, and samples users.
    regularisation, max_movies, min_count, balance, damping, recency
        As for `WeightedRules`.

    Examples
    --------
    >>> import movierec as mr
    >>> NextRules().fit(mr.load()).recommend("Alien", n=1)["because"].item()
    'you liked Alien (1979) (count 58, confidence 68%, lift 5.2)'
    """

    now: Literal["end", "user"] = "end"
    order_regularisation: Positive = 50.0
    seed: NonNegativeInt = 0

    stored: ClassVar[dict[str, str]] = WeightedRules.stored | {
        "order": "order_weights",
        "trends": "trends",
        "shares": "_linear_weights",
        "coefficients": "_coefficients",
    }
    stored_parts: ClassVar[dict[str, Any]] = {"Trends": Trends}

    @classmethod
    def migrate_saved(cls, params: dict[str, Any], learned: Any, version: int) -> None:
        """Format 2 has no coefficients, but linear weights that include three trends."""
        if version > 2:
            return
        params["now"] = params["now"] or ("end" if learned and learned["at_end"] else "user")
        if learned:
            learned["coefficients"] = None
        if learned and (trends := learned["trends"]):
            counts = np.zeros((len(trends.counts), learned["rare"].shape[0]), np.float32)
            counts[:, learned["frequent"]] = trends.counts
            trends.counts = counts

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        grid = super().tuning_grid(data)
        if not data.has_timestamps:
            return grid
        return {"regularisation": grid["regularisation"], "order_regularisation": [15.0, 150.0]}

    @property
    def coefficients(self) -> dict[str, float]:
        """The weight of each feature in a score."""
        weights = self._linear_weights if self._coefficients is None else self._coefficients
        return dict(zip(PRIOR_COEFFICIENTS, weights.tolist(), strict=False))

    @property
    def mix(self) -> dict[str, float]:
        """The fractions of taste, order and trend in the sum of the absolute `coefficients`."""
        sums = dict.fromkeys(["taste", "order", "trend"], 0.0)
        for name, value in self.coefficients.items():
            sums[name.partition(",")[0]] += abs(value)
        return {part: value / sum(sums.values()) for part, value in sums.items()}

    def learn(self, data: Dataset) -> None:
        self._coefficients: Any = None
        self._linear_weights = np.ones(1)
        if not np.isnan(self.train.days).all():
            prior = np.array([*PRIOR_COEFFICIENTS.values()])[:, NOW_CHOICES.index(self.now)]
            self._coefficients, self._linear_weights = prior, np.array(UNDATED_WEIGHTS)
            if examples := list(self._iter_examples(data)):
                features, labels = map(np.concatenate, zip(*examples, strict=True))
                self._coefficients = fit_coefficients(features, labels, prior)
        self._learn_parts(data)

    def _learn_parts(self, data: Dataset) -> None:
        super().learn(data)
        train, order = self.train, self.train.argsort_by_time(self.seed)
        self.order_weights: Any = None
        self.trends: Any = None
        if (dated := order[~np.isnan(train.days[order])]).size:
            self.trends = Trends(train, compute_session_sizes(train, order))
            weights = np.where(train.liked, np.float32(1), np.float32(VIEWING_STRENGTH))
            self.order_weights = solve_order_weights(
                train, dated, self.frequent_indices, weights, self.order_regularisation
            )
            self.order_weights *= (train.counts[self.frequent] ** -self.damping).astype(np.float32)

    def _iter_examples(self, data: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield features and labels of held-out users' candidates, for `fit_coefficients`."""
        sample = self.train.sample(MAX_INNER_RATINGS, self.seed)
        sample = sample.filter_entries(~np.isnan(sample.days))
        for known_mask, target_mask in iter_holdouts(sample, self.now, self.seed):
            known = sample.filter_entries(known_mask)
            targets = sample.to_matrix(target_mask & sample.liked)
            rows = np.flatnonzero((np.diff(targets.indptr) > 0) & (known.like_sizes > 0))
            rows = np.random.default_rng(self.seed).permutation(rows)[:MAX_INNER_USERS]
            if not rows.size:
                continue
            inner = self.with_params(max_movies=min(self.max_movies, MAX_INNER_MOVIES))
            inner.attach_training_data(self.training_data._replace(train=known))
            inner._learn_parts(data)
            for block in ranking.split_blocks(len(rows), len(PRIOR_COEFFICIENTS) * known.n_movies):
                users = known.take(rows[block])
                features = np.stack(np.broadcast_arrays(*inner._compute_features(users)), axis=-1)
                scores = ranking.mask_excluded(
                    features @ self._coefficients, users, known.counts > 0
                )
                labels = np.where(np.isinf(scores), -1, targets[rows[block]].toarray())
                candidates = (
                    np.arange(len(users))[:, None],
                    np.argsort(-scores)[:, :CANDIDATE_COUNT],
                )
                yield features[candidates], labels[candidates]

    def score(self, users: Histories) -> np.ndarray:
        if self.trends is None:
            return super().score(users)
        scores = np.empty((len(users), users.n_movies), np.float32)
        linear = self._uses_linear_weights(users)
        if linear.any():
            subset = users.take(np.flatnonzero(linear))
            # Only format 2 has weights for the trends.
            trends = self.trends.decayed_counts[:3, self._get_periods(subset)]
            parts = [*self._score_rules(subset)[0], *(trends / _compute_norms(trends))]
            scores[linear] = sum(
                map(np.multiply, self._linear_weights.tolist(), parts, strict=False)
            )
        if not linear.all():
            features = self._compute_features(users.take(np.flatnonzero(~linear)))
            terms = map(np.multiply, self._coefficients.tolist(), features, strict=True)
            scores[~linear] = np.exp(sum(sorted(terms, key=len)))  # single rows first
        return scores

    def _uses_linear_weights(self, users: Histories) -> np.ndarray:
        return np.isnan(users.drop_dislikes(self.dislike_threshold).get_latest_days()) | (
            self._coefficients is None
        )

    def _get_days(self, users: Histories) -> np.ndarray:
        """Return the day that each user's list is for. A profile may be newer than the data."""
        end, latest = (
            self.trends.period_ends[-1],
            users.drop_dislikes(self.dislike_threshold).get_latest_days(),
        )
        return np.fmax(latest, end) if self.now == "end" else np.fmin(latest, end)

    def _get_periods(self, users: Histories) -> np.ndarray:
        """Return the number of periods before each user's list, or one number for all."""
        return self.trends.count_periods(self._get_days(users))[: 1 if self.now == "end" else None]

    def _compute_order_inputs(self, users: Histories) -> Iterator[np.ndarray]:
        """Yield each entry's input for each half-life. Equal times share their positions' mean."""
        steps = users.count_later_entries()
        tie_ids = users.indptr[users.user_indices] + steps.astype(np.intp)
        tie_sizes = np.bincount(tie_ids)[tie_ids]
        strengths = np.where(users.has_opinion, self.compute_strengths(users), VIEWING_STRENGTH)
        strengths = np.maximum(strengths, 0) * (self.frequent_indices[users.movies] >= 0)
        for factor in np.exp2(-1 / np.array(ORDER_HALF_LIVES)):
            decay = factor**steps
            tie_means = (1 - factor**tie_sizes) / (1 - factor) / tie_sizes
            yield strengths * decay * (decay > MIN_DECAY) * tie_means

    def _score_rules(self, users: Histories) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the normalised scores by taste and by order, and the norms.

        The norms ignore dislikes, so that a dislike raises no score.
        """
        positive = users.drop_dislikes(self.dislike_threshold)
        parts, columns = [super().score(positive)], self.frequent_indices[positive.movies]
        for inputs in self._compute_order_inputs(positive):
            matrix = positive.to_matrix(inputs > 0, inputs, columns, len(self.frequent)).tocsc()
            scores = np.pad(matrix @ self.order_weights, ((0, 0), (0, 1)))
            parts.append(scores.take(self.frequent_indices, axis=1))  # -1 selects the padding
        norms = [_compute_norms(part) for part in parts]
        parts[0] += self.score_dislikes(users)
        return list(map(np.divide, parts, norms, strict=True)), norms

    def _compute_features(self, users: Histories) -> list[np.ndarray]:
        """Return the features of `PRIOR_COEFFICIENTS`, each broadcastable to users by movies."""
        # A smooth square root, since the odds of a like grow more slowly than a rule score.
        taste, *order = (10 * s / np.sqrt(np.abs(s) + 0.01) for s in self._score_rules(users)[0])
        users, periods = users.drop_dislikes(self.dislike_threshold), self._get_periods(users)
        session_counts, order_factors = self._describe_sessions(users)
        counts, last_periods = (
            self.trends.decayed_counts,
            self.trends.count_periods(users.get_latest_days()),
        )
        ages = np.maximum(periods[:, None] - self.trends.first_periods, 0) / len(self.trends.counts)
        days, rows = np.unique(self._get_days(users), return_inverse=True)
        years = 1970 + days[:, None] / 365.25 - self.movie_index.years
        is_new = np.nan_to_num(np.exp(-np.abs(years), dtype=np.float32))[rows]
        return [
            taste,
            *(part * order_factors for part in order),
            *np.log1p(counts[:, periods]),
            np.log1p(counts[-1, last_periods]),
            np.log(ages + 0.02, dtype=np.float32),
            is_new,
            is_new * (np.log(session_counts) - 1),
        ]

    def _describe_sessions(self, users: Histories) -> np.ndarray:
        """Return two columns: each user's session count, and the factor of their order scores.

        The last movies of a long session were rated from memory, and say little about the next
        visit, unlike one evening's viewing.
        """
        order = users.argsort_by_time(0)
        sizes = compute_session_sizes(users, order)
        counts = np.bincount(users.user_indices, 1 / sizes, len(users))
        factors = sizes[order[users.indptr[1:] - 1]] ** (-0.5 if self.now == "end" else 0)
        return np.array([np.maximum(counts, 1), factors], np.float32)[..., None]

    def compute_contributions(self, user: Histories, movies: np.ndarray) -> np.ndarray:
        taste = super().compute_contributions(user, movies)
        if self.trends is None:
            return taste
        weights = self._linear_weights[:RULE_FEATURE_COUNT].copy()
        if not self._uses_linear_weights(user)[0]:
            weights = self._coefficients[:RULE_FEATURE_COUNT].copy()
            weights[1:] *= self._describe_sessions(user.drop_dislikes(self.dislike_threshold))[
                1
            ].item()
        weights /= np.ravel(self._score_rules(user)[1])
        inputs = np.zeros(len(user.movies))
        inputs[~user.is_disliked(self.dislike_threshold)] = weights[1:] @ [
            *self._compute_order_inputs(user.drop_dislikes(self.dislike_threshold))
        ]
        rows, columns = self.frequent_indices[user.movies], self.frequent_indices[movies]
        order = self.order_weights[np.ix_(rows, columns)] * np.outer(inputs, columns >= 0)
        return weights[0] * taste + order

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        if self.trends is None:
            return super().explain(user, movies)
        uses_trend = self.mix["trend"] > 0 and not np.isnan(user.days).all()
        day, results = self._get_days(user)[0], []
        for movie, column in zip(movies, self.compute_contributions(user, movies).T, strict=True):
            entries = explanations.select_largest(column)
            texts = [describe_order(self, user, movie, entry) for entry in entries]
            texts.append(describe_trend(self, movie, day) if uses_trend else "")
            results.append(explanations.join_explanations(texts) or "popular with recent users")
        return results

    def score_similarity(self, user: Histories) -> np.ndarray:
        return super().score(user)

    def explain_similarity(self, user: Histories, movies: np.ndarray) -> list[str]:
        contributions = super().compute_contributions(user, movies)
        texts = explanations.explain_pair_rules(self, user, movies, contributions)
        return [type(text)(text.removeprefix("you ")) for text in texts]


def _compute_norms(scores: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm of each row as a column, with infinity for a row of zeros."""
    norms = np.sqrt(np.vecdot(scores, scores))[..., None]
    return np.where(norms > 1e-12, norms, np.inf)


def describe_order(model: Model, user: Histories, movie: int, entry: int) -> str:
    """Describe the rule from the user's `entry` to `movie`, as an order if the data shows one.

    That takes a significant association, and a significant direction among contemporaries: users
    who could have watched the two movies in either order.
    """
    from movierec.mining.sequences.search import count_contemporary_orders

    text = explanations.describe_rule(model, user, movie, np.array([entry]))
    if not isinstance(text, explanations.SignificantText):
        return text
    train, pair = model.train, [user.movies[entry], movie]
    days = np.full((2, len(train)), np.nan)
    for row, index in zip(days, pair, strict=True):
        np.put(row, *train.get_raters(index, liked=False))
    forward, reverse = count_contemporary_orders(*days)
    if forward <= reverse or bdtrc(forward - 1, forward + reverse, 0.5) > ORDER_ALPHA:
        return text
    count = np.count_nonzero(days[1] > days[0])
    confidence = count / np.count_nonzero(~np.isnan(days[0]))
    lift = confidence * len(train) / train.counts[movie]
    if lift <= 1:  # the figures of the order would contradict the recommendation
        return text
    first, second = model.movie_index.get_titles(pair)
    return explanations.SignificantText(
        f"after {first}, {confidence:.0%} watched {second} (count {count:,}, lift {lift:.1f})"
    )


def describe_trend(model: Model, movie: int, now: float) -> str:
    """State that `movie` was popular or new on the day `now`, or else nothing."""
    _, days = model.train.get_raters(movie, liked=True)
    count = np.count_nonzero((days > now - RECENT_DAYS) & (days <= now))
    verb, date = explanations.get_like_verb(model), np.datetime64(int(now // 1), "D")
    text = f"popular at the time: {verb} by {count:,} users in the {RECENT_DAYS} days to {date}"
    if count >= MIN_RECENT_COUNT:
        return text
    year = model.movie_index.years[movie]
    return f"a new release, of {year:.0f}" if 0 <= 1970 + now / 365.25 - year < 2 else ""
