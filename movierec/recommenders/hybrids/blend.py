"""A ranker that learns, on a split inside the training data, how to weigh other models."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import expit

from movierec.data.dataset import Dataset
from movierec.recommenders import ranking
from movierec.recommenders.base import Recommender
from movierec.recommenders.baselines import Genres
from movierec.recommenders.explanations import SignificantText
from movierec.recommenders.histories import Histories
from movierec.recommenders.hybrids.ensembles import Ensemble, create_content_models
from movierec.recommenders.model import Count, NonNegativeInt
from movierec.recommenders.neighbours import ItemNeighbours, UserNeighbours
from movierec.recommenders.next_rules.model import NextRules
from movierec.recommenders.rules.ridge import EASE, WeightedRules

PERIOD_COUNT = 64  # each holds an equal fraction of the ratings
PRIOR_COUNT = 10  # pseudo-ratings that shrink a movie's statistics towards the mean
MAX_NEGATIVES = 250_000  # more add time and little accuracy
MAX_DEVIATIONS = 5  # standardised features are clipped, so outliers do not saturate the network

HOLDOUT_FRACTION = 0.2  # as in the default splits
LATEST_FRACTIONS = {"random": 0, "both": 0.5, "latest": 1}  # users whose latest are held out
MAX_RANK = 200  # the rank feature saturates here, and fits in a byte
MIN_EXAMPLES = 200  # positive and negative ones; on fewer, the first member is more accurate


class Context:
    """Statistics of the training ratings, as fractions, so they carry over to more ratings."""

    stored: ClassVar[dict[str, str]] = {
        "years": "years",
        "mean": "mean_rating",
        "popularity": "log_popularity",
        "quality": "biases",
        "like_rate": "like_rates",
        "edges": "period_edges",
        "trends": "period_shares",
        "first_days": "first_days",
    }

    def __init__(self, years: np.ndarray, train: Histories) -> None:
        self.years, self.mean_rating = years, float(train.stars.mean(dtype=float))
        residuals = train.stars - np.float32(self.mean_rating)
        denominators = train.counts + PRIOR_COUNT
        self.log_popularity = np.log((train.counts + 1) / len(train.movies))
        self.biases = np.bincount(train.movies, residuals, train.n_movies) / denominators
        self.like_rates = (train.like_counts + PRIOR_COUNT * train.liked.mean()) / denominators
        self.period_edges: np.ndarray | None = None
        self.period_shares = self.first_days = np.full(train.n_movies, np.nan)
        if (dated := ~np.isnan(train.days)).any():
            days = train.days[dated]
            self.period_edges = np.quantile(days, np.arange(1, PERIOD_COUNT) / PERIOD_COUNT)
            cells = np.searchsorted(self.period_edges, days) * train.n_movies + train.movies[dated]
            flat_counts = np.bincount(cells, minlength=PERIOD_COUNT * train.n_movies)
            counts = flat_counts.reshape(PERIOD_COUNT, -1).astype(np.float32)
            self.period_shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            np.fmin.at(self.first_days, train.movies, train.days)

    def compute_features(
        self, users: Histories, rows: np.ndarray, movies: np.ndarray
    ) -> list[np.ndarray]:
        """Return feature columns for the pairs of user `rows[i]` and `movies[i]`."""
        years, popularity = self.years[users.movies].astype(float), self.log_popularity[movies]
        mean_year = users.average_entries(years)[rows]
        year_deviation = np.sqrt(
            np.maximum(users.average_entries(years**2)[rows] - mean_year**2, 0)
        )
        columns = [
            popularity,
            self.biases[movies],
            self.like_rates[movies],
            self.years[movies],
            np.log1p(users.sizes)[rows],
            users.average_entries(users.liked.astype(float))[rows],
            users.average_entries(users.stars - self.mean_rating - self.biases[users.movies])[rows],
            users.average_entries(self.biases[users.movies])[rows],
            popularity - users.average_entries(self.log_popularity[users.movies])[rows],
            (self.years[movies] - mean_year) / (year_deviation + 1),
        ]
        if self.period_edges is None:
            return columns
        # The movie's relative popularity while the user was active, and at their latest rating.
        latest = users.get_latest_days()[rows]
        periods = np.searchsorted(self.period_edges, users.days)
        activity = users.to_matrix(~np.isnan(users.days), 1, periods, PERIOD_COUNT).toarray()
        activity /= np.maximum(activity.sum(axis=1, keepdims=True), 1)
        while_active = (activity @ self.period_shares)[rows, movies]
        at_latest = self.period_shares[np.searchsorted(self.period_edges, latest), movies]
        ratios = np.where(np.isnan(latest), np.nan, [while_active, at_latest] / np.exp(popularity))
        return [
            *columns,
            *np.log(ratios + 0.1),
            np.arcsinh((latest - self.first_days[movies]) / 30),
            np.arcsinh(1970 + latest / 365.25 - self.years[movies]),
        ]


class Ranker:
    """Logistic regression and a network with one hidden layer, with their log-odds averaged.

    On small data the network alone overfits the inner split, and the linear model stabilises it.
    Both are kept as arrays, so that they can be saved without pickle.
    """

    stored: ClassVar[dict[str, str]] = {
        "means": "means",
        "spreads": "deviations",
        "line": "linear_weights",
        "hidden": "hidden_weights",
        "hidden_biases": "hidden_biases",
        "outputs": "output_weights",
        "bias": "bias",
    }

    def __init__(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from sklearn.neural_network import MLPClassifier

        fraction = min(1.0, MAX_NEGATIVES / np.count_nonzero(~labels))
        keep_mask = labels | (np.random.default_rng(seed).random(len(labels)) < fraction)
        features, labels = features[keep_mask], labels[keep_mask]
        valid = np.ma.masked_invalid(features.astype(float))
        self.means, self.deviations = valid.mean(0).filled(0), valid.std(0).filled(0) + 1e-9
        features = self._standardise(features)
        linear = LogisticRegression(alpha=100, max_iter=500).fit(features, labels)
        network = MLPClassifier(
            (48,),
            alpha=0.05,
            batch_size=min(512, len(features)),
            learning_rate_init=0.002,
            max_iter=12,  # stopping before convergence limits overfitting
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(features.astype(np.float32), labels)
        self.hidden_weights, self.hidden_biases = network.coefs_[0], network.intercepts_[0]
        self.linear_weights, self.output_weights = linear.coef_[0] / 2, network.coefs_[1][:, 0] / 2
        self.bias = float(linear.intercept_[0] + network.intercepts_[1][0]) / 2 + np.log(fraction)

    def predict_probabilities(self, features: np.ndarray) -> np.ndarray:
        """Return the probability of a like for each row of `features`."""
        features = self._standardise(features)
        hidden = np.maximum(features @ self.hidden_weights + self.hidden_biases, 0)
        return expit(features @ self.linear_weights + hidden @ self.output_weights + self.bias)

    def _standardise(self, features: np.ndarray) -> np.ndarray:
        z_scores = np.nan_to_num((features - self.means) / self.deviations)
        return np.clip(z_scores, -MAX_DEVIATIONS, MAX_DEVIATIONS)


class Blend(Ensemble):
    """Members propose movies, and a learned ranker orders them by their scores and the context.

    Neither members nor ranker see a user's dislikes. A score is then multiplied by the factor by
    which the dislikes lower it in the first member that is a WeightedRules.

    Parameters
    ----------
    members
        The models. With too few ratings to train the ranker, the first one's list is used.
        None takes WeightedRules, an EASE on all ratings, both neighbour models, content models
        and, with timestamps, NextRules.
    pool
        The number of movies that the first member proposes. The others add a tenth as many each.
    holdout
        Which of a user's ratings the ranker learns to predict: "random" ones, the "latest", or
        "both", each for half of the users.
    max_users
        The maximum number of users that the ranker is trained on. The members use all.
    seed
        The seed of the holdout and of the ranker.

    Examples
    --------
    >>> import movierec as mr
    >>> members = [mr.recommenders.Popularity(), mr.recommenders.Genres()]
    >>> len(Blend(members, max_users=100).fit(mr.load()).recommend("Alien"))
    10
    """

    members: Sequence[Recommender] | None = None
    pool: Count = 100
    holdout: Literal["random", "both", "latest"] = "both"
    max_users: Count = 6_000
    seed: NonNegativeInt = 0

    stored: ClassVar[dict[str, str]] = Ensemble.stored | {
        "ranker": "_ranker",
        "context": "_context",
    }
    stored_parts: ClassVar[dict[str, Any]] = {"Ranker": Ranker, "Context": Context}

    def tuning_grid(self, data: Dataset) -> dict[str, list[Any]]:
        return {"holdout": ["random", "latest"]} if data.has_timestamps else {}

    @classmethod
    def migrate_saved(cls, params: dict[str, Any], learned: Any, version: int) -> None:
        params["holdout"] = params["holdout"] or "both"  # None in format 2

    def _create_default_members(self, data: Dataset) -> list[Recommender]:
        sampling: dict[str, Any] = {"max_ratings": 1_000_000, "seed": self.seed}
        neighbours = UserNeighbours(**sampling), ItemNeighbours(**sampling)
        members = self.copy_like_params(WeightedRules(), *neighbours, *create_content_models(data))
        if data.has_stars:
            members.insert(1, EASE(min_rating=None, max_movies=4_000, min_count=10))
        if data.has_timestamps and self.holdout != "random":
            # The holdout continues from each user's latest known rating.
            next_rules = self.copy_like_params(NextRules(now="user", seed=self.seed))
            members.insert(0 if self.holdout == "latest" else 1, *next_rules)
        return members

    def learn(self, data: Dataset) -> None:
        members = self.members or self._create_default_members(data)
        # Genres alone are too little evidence for a movie that nobody has rated.
        self.uses_content = any(m.uses_content and not isinstance(m, Genres) for m in members)
        self._ranker = self._train_ranker(members, data)
        self.fit_members(members, data, self.train)
        self._context = Context(self.movie_index.years, self.train)

    def _mark_holdout(self, rows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Return a mask of the training entries of the users `rows` that members must not see."""
        users = self.train.take(rows)
        indices = users.user_indices
        by_time = generator.random(len(rows)) < LATEST_FRACTIONS[self.holdout]
        days = np.where(by_time[indices], np.nan_to_num(users.days, nan=-np.inf), 0)
        order = np.lexsort((generator.random(len(indices)), -days, indices))
        positions = np.arange(len(indices)) - users.indptr[indices]
        entries = np.flatnonzero(np.isin(self.train.user_indices, rows))[order]
        mask = np.zeros(len(self.train.movies), bool)
        mask[entries] = positions < np.rint(HOLDOUT_FRACTION * users.sizes)[indices]
        return mask

    def _train_ranker(self, members: Sequence[Recommender], data: Dataset) -> Ranker | None:
        """Fit the members without a holdout, and learn which of their proposals it likes."""
        generator = np.random.default_rng(self.seed)
        rows = np.sort(generator.permutation(len(self.train))[: self.max_users])
        holdout = self._mark_holdout(rows, generator)
        targets = self.train.to_matrix(holdout & self.train.liked)
        if targets.nnz < MIN_EXAMPLES:
            return None
        inner = replace(self.train.filter_entries(~holdout), rows=self.train.rows)
        # Members may read data.ratings, so the holdout is removed from it too.
        user_rows = self.user_ids.get_indexer(data.ratings["user_id"])
        movies = self.movie_index.find_all(data.ratings["movie_id"])
        keep_mask = self.train.to_matrix(holdout)[user_rows, movies] == 0
        self.fit_members(members, data.with_ratings(data.ratings[keep_mask]), inner)
        self._context = Context(self.movie_index.years, inner)
        rows = rows[np.diff(targets.indptr)[rows] > 0]
        examples = []
        for block in ranking.split_blocks(len(rows), len(self.movie_index)):
            users = inner.take(rows[block])
            sample = users.take(np.arange(0, len(block), 5))
            for queries, known in ((users, users), (_simulate_typed(sample, generator), sample)):
                *pairs, features = self._propose_movies(queries)
                # A movie that a simulated user really rated is neither a positive nor a negative.
                valid = known.rated.toarray()[*pairs] == 0
                examples.append((features[valid], targets[known.rows].toarray()[*pairs][valid] > 0))
        features, labels = map(np.concatenate, zip(*examples, strict=True))
        enough = min(labels.sum(), (~labels).sum()) >= MIN_EXAMPLES
        return Ranker(features, labels, self.seed) if enough else None

    def _score_by_member(self, member: Recommender, users: Histories) -> np.ndarray:
        return ranking.compute_scores(member, self.convert_likes(member, users))

    def _propose_movies(self, users: Histories) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the user, the movie and the features of each proposal.

        Filters and dislikes change no feature, so a disliked movie may be among the proposals.
        """
        allowed, n, *_ = users.request
        eligible = allowed if self.uses_content else allowed & (self.train.counts > 0)
        queries = users.drop_dislikes(self.train.scale_midpoint).with_request(
            allowed=np.ones(users.n_movies, bool), n=MAX_RANK
        )
        proposed = np.zeros((len(users), users.n_movies), bool)
        member_results = []
        for member in self.fitted:
            converted = self.convert_likes(member, queries)
            scores = ranking.compute_scores(member, converted)
            lists = unfiltered = ranking.rank_by_model(member, converted, scores)
            count = max(self.pool, n) // (1 if member is self.fitted[0] else 10) or 1
            if count > MAX_RANK or not allowed.all():
                lists = ranking.rank_by_model(
                    member, converted.with_request(allowed=eligible, n=count), scores
                )
            lists = lists.take((lists.ranks <= count) & eligible[lists.movies])
            proposed[lists.users, lists.movies] = True
            if member is self.fitted[0]:  # Disliked proposals must not leave the list short.
                lists = ranking.rank_by_model(
                    member, users.with_request(allowed=eligible, n=n), scores
                )
                proposed[lists.users, lists.movies] = True
            member_results.append((scores, unfiltered))
        rows, movies = np.nonzero(proposed)
        columns = []
        for scores, lists in member_results:
            ranks = np.full(proposed.shape, MAX_RANK + 1, np.uint8)
            ranks[lists.users, lists.movies] = lists.ranks
            top_means = (
                np.bincount(lists.users, lists.scores * (lists.ranks <= 10), len(users)) / 10
            )
            columns += [
                scores[rows, movies],
                scores[rows, movies] / np.where(top_means, top_means, np.nan)[rows],
                np.log(ranks[rows, movies], dtype=np.float32),
            ]
        columns += self._context.compute_features(queries, rows, movies)
        features = np.stack(columns, axis=1, dtype=np.float32)
        return rows, movies, np.where(np.isfinite(features), features, np.nan)

    def score(self, users: Histories) -> np.ndarray:
        scores = np.full((len(users), users.n_movies), np.nan, np.float32)
        positive = users.drop_dislikes(self.train.scale_midpoint)
        if self._ranker is None:
            first_scores = self._score_by_member(self.fitted[0], positive)
            rows, _, movies, values = ranking.rank_by_model(self.fitted[0], users, first_scores)
        else:
            rows, movies, features = self._propose_movies(users)
            values = self._ranker.predict_probabilities(features)
        scores[rows, movies] = values
        rules = next((m for m in self.fitted if isinstance(m, WeightedRules)), None)
        if rules and len(positive.movies) < len(users.movies):
            after, before = (self._score_by_member(rules, h) for h in (users, positive))
            lowered = (after < before) & (before > 0) & (scores > 0)
            scores[lowered] *= np.maximum(after[lowered] / before[lowered], 0)
        return scores

    def explain(self, user: Histories, movies: np.ndarray) -> list[str]:
        """Give the first member's explanation that is significant, or else the first of all."""
        user, texts, pending = (
            user.drop_dislikes(self.train.scale_midpoint),
            dict.fromkeys(movies.tolist(), ""),
            movies,
        )
        for member in self.fitted:
            for movie, text in self.explain_by_member(member, user, pending).items():
                texts[movie] = text if isinstance(text, SignificantText) else texts[movie] or text
            pending = pending[[not isinstance(texts[m], SignificantText) for m in pending.tolist()]]
            if not pending.size:
                break
        return list(texts.values())


def _simulate_typed(users: Histories, generator: np.random.Generator) -> Histories:
    """Reduce each user to a few undated likes, so that the ranker also learns typed queries."""
    probabilities = generator.integers(1, 8, len(users)) / np.maximum(users.like_sizes, 1)
    sampled = generator.random(len(users.movies)) < probabilities[users.user_indices]
    users = users.filter_entries(users.liked & sampled)
    missing = np.full(len(users.movies), np.nan)
    return replace(users, stars=missing.astype(np.float32), days=missing)
