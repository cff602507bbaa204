"""The ranking task of a split, and the results of one model or of precomputed lists on it.

A query is one list to produce: a user or, in a rolling split, a user at one cutoff.
"""

import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movierec import metrics
from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count
from movierec.core.frames import convert_to_pandas
from movierec.core.rules import Rules
from movierec.core.validation import check_integer, ensure_list
from movierec.data.likes import is_like
from movierec.data.splits import Split, match_pairs
from movierec.recommenders import Recommender

type Model = Recommender | Precomputed
type Models = Model | Iterable[Model] | Mapping[str, Model]

POPULARITY_BANDS = ["head", "middle", "tail", "unrated"]

type Precomputed = pd.DataFrame | Rules

# Zero matches where 20 are expected has a Poisson probability of 2e-9.
MIN_EXPECTED_MATCHES = 20


class Run(NamedTuple):
    """One model's results. The fitted model is released, so memory holds one at a time."""

    lists: pd.DataFrame  # the query's columns, rank, movie_id and score
    scores: pd.DataFrame  # the accuracy metrics, by query
    statistics: dict[str, Any]


class Task:
    """Rank `k` movies for each user who has a held-out like and a known rating.

    The queries depend on the data alone, so no model can select its users.

    Attributes
    ----------
    key
        The columns that identify a query.
    relevant
        The queries' held-out likes, with the user's `history_length` and the movie's `band`.
    """

    def __init__(
        self, split: Split, k: int, min_rating: float | None, max_users: int | None, seed: int
    ) -> None:
        self.split, self.k, self.min_rating = split, check_integer(k, "k"), min_rating
        self.key = ["user_id"] if split.source is None else ["user_id", "cutoff"]
        self.seed = check_integer(seed, "seed", 0)
        likes = pd.concat(self._describe_likes(fold) for _, fold in split.iter_folds())
        relevant = likes[likes["history_length"] > 0]
        users = relevant["user_id"].drop_duplicates()
        self.eligible_count = len(users)
        self.excluded_counts = {
            "held-out like": split.test["user_id"].nunique() - likes["user_id"].nunique(),
            "known rating": likes["user_id"].nunique() - len(users),
        }
        if users.empty:
            raise InputError(
                f"After holding out {split.description}, no user has both a held-out like and a "
                "known rating. Use more ratings, another split or a lower ",
                *(Option("min_rating"), "."),
            )
        if max_users is not None and check_integer(max_users, "max_users") < len(users):
            users = users.sample(int(max_users), random_state=np.random.default_rng(self.seed))
        self.relevant = relevant[relevant["user_id"].isin(users)]
        self.history_lengths = self.relevant.groupby(self.key)["history_length"].first()

    def _describe_likes(self, fold: Split) -> pd.DataFrame:
        likes = fold.test.loc[is_like(fold.test, self.min_rating), [*self.key, "movie_id"]]
        lengths = fold.known["user_id"].value_counts().reindex(likes["user_id"], fill_value=0)
        counts = fold.train.ratings["movie_id"].value_counts().sort_index()
        counts = counts.sort_values(ascending=False, kind="stable")
        tertiles = 3 * (counts.cumsum() - counts) // counts.sum()
        codes = tertiles.reindex(likes["movie_id"], fill_value=3)
        bands = pd.Categorical.from_codes(codes, POPULARITY_BANDS)
        return likes.assign(history_length=lengths.to_numpy(), band=bands)

    def __str__(self) -> str:
        user_count = self.relevant["user_id"].nunique()
        users = format_count(self.eligible_count, "user")
        if user_count < self.eligible_count:
            users = f"a random {user_count:,} of {users}"
        if len(self.history_lengths) > user_count:
            users += f", with {len(self.history_lengths):,} lists in all"
        text = (
            f"We hold out {self.split.description}, and test lists of {self.k} on "
            f"{format_count(len(self.relevant), 'held-out like')} of {users}."
        )
        exclusions = [
            f"{format_count(count, 'user')} without a {requirement}"
            for requirement, count in self.excluded_counts.items()
            if count
        ]
        return f"{text} Not applicable: {' and '.join(exclusions)}." if exclusions else text

    def run_model(self, model: Model, lengths: Iterable[int] = ()) -> list[Run]:
        """Fit a copy of `model` on each fold; return a `Run` for each of `lengths`, or for `k`."""
        if not isinstance(model, Recommender):
            check_leakage(model, self.split)
        fold_runs = []
        for cutoff, fold in self.split.iter_folds():
            relevant = self.relevant if cutoff is None else self.relevant.query("cutoff == @cutoff")
            if relevant.empty:
                continue
            fitted, start_time = model, time.perf_counter()
            if isinstance(model, Recommender):
                # The copy leaves the caller's model unchanged, and has none of its fitted state.
                fitted = model.with_params().fit(fold.train)
            fit_seconds = time.perf_counter() - start_time if fitted is not model else np.nan
            fold_runs.append(
                [
                    self._run_fold(fitted, fit_seconds, fold, relevant, k)
                    for k in lengths or [self.k]
                ]
            )
        return [self._merge_runs(runs) for runs in zip(*fold_runs, strict=True)]

    def _run_fold(
        self, model: Model, fit_seconds: float, fold: Split, relevant: pd.DataFrame, k: int
    ) -> Run:
        queries = relevant[self.key].drop_duplicates().sort_values("user_id")
        users = queries["user_id"]
        rmse = mae = serve_ms = np.nan
        if isinstance(model, Recommender):
            options: dict[str, Any] = {"history": fold.history, "candidates": fold.candidates}
            model.recommend_users(users[:1], k, **options)  # Loading kernels is not serving time.
            start_time = time.perf_counter()
            lists = model.recommend_users(users, k, **options)
            serve_ms = 1000 * (time.perf_counter() - start_time) / len(users)
            if model.predicts_ratings and fold.history is None:
                test = fold.test[fold.test["user_id"].isin(users)]
                ratings = test["rating"], model.predict(test[metrics.PAIR])
                rmse, mae = metrics.rmse(*ratings), metrics.mae(*ratings)
        else:
            lists = select_lists(model, fold, queries, k, self.min_rating)
        lists = queries.merge(metrics.truncate_lists(lists, k), on="user_id")
        shares = metrics.popularity(fold.train.ratings)
        catalogue = shares.index if fold.candidates is None else fold.candidates
        statistics = {
            "coverage": metrics.coverage(lists, catalogue),
            "novelty": metrics.novelty(lists, shares),
            "popularity_bias": metrics.popularity_bias(lists, relevant, shares),
            "rmse": rmse,
            "mae": mae,
            "serve_ms": serve_ms,
            "fit_seconds": fit_seconds,
        }
        scores = queries.join(metrics.accuracy(lists, relevant, k), on="user_id")
        return Run(lists, scores.set_index(self.key), statistics)

    def _merge_runs(self, runs: Iterable[Run]) -> Run:
        """Concatenate the folds' lists and scores, and average their statistics."""
        fold_lists, fold_scores, statistics = zip(*runs, strict=True)
        lists, scores = pd.concat(fold_lists), pd.concat(fold_scores).sort_index()
        counts = {
            "users": self.relevant["user_id"].nunique(),
            "empty_lists": len(scores) - len(lists[self.key].drop_duplicates()),
        }
        return Run(lists, scores, pd.DataFrame(statistics).mean().to_dict() | counts)


def label_models(models: Models) -> dict[str, Any]:
    """Return the models by label. Equal names are numbered, so that none replaces another."""
    if isinstance(models := convert_to_pandas(models), Mapping):
        pairs = list(models.items())
    else:
        items = [models] if isinstance(models, pd.DataFrame | Rules) else ensure_list(models)
        pairs = [(m.name if isinstance(m, Recommender) else type(m).__name__, m) for m in items]
    if not pairs:
        raise InputError("models is empty. Omit it to compare the default models.")
    labelled: dict[str, Any] = {}
    for name, entry in pairs:
        model = convert_to_pandas(entry)
        if not isinstance(model, Recommender | pd.DataFrame | Rules):
            raise InputError(
                "models must hold recommenders such as mr.recommenders.EASE(), with the "
                f"parentheses, mined Rules or DataFrames of lists, got {model!r:.80}."
            )
        label, number = str(name), 1
        while label in labelled:
            number += 1
            label = f"{name} ({number})"
        labelled[label] = model
    return labelled


def check_leakage(entry: Precomputed, split: Split) -> None:
    """Raise `InputError` if `entry` is invalid, or was detectably built from `split.test`.

    Rules are checked against their baskets, which rules loaded from a file lack. A recommender
    that was fitted on the test ratings excludes them as watched, so its lists contain none, whereas
    the same lists would contain many if they were assigned to other users.
    """
    if isinstance(entry, Rules):
        baskets = entry.baskets.population
        if not isinstance(baskets, Baskets):
            return
        users, movies = baskets.to_matrix().nonzero()
        pairs = pd.DataFrame({"user_id": baskets.ids[users], "movie_id": baskets.items[movies]})
        count = match_pairs(split.test, pairs).sum()
        # Baskets built from lists have row numbers as ids, which match ratings only by chance.
        if count and count + match_pairs(pairs, split.known).sum() > len(pairs) / 2:
            raise InputError(
                f"The rules were mined from baskets that contain {count:,} test ratings. "
                "Create a Split, mine split.train, and pass that Split as split."
            )
        return
    keys = [*metrics.PAIR, *["cutoff"] * (split.source is not None)]
    if not set(required := [*keys, "rank"]) <= set(entry.columns):
        raise InputError(f"Lists need the columns {required}, got {entry.columns.tolist()}.")
    for column in keys:
        known_ids = pd.concat([split.test[column], split.known.get(column)])
        if not set(entry[column].unique()) & set(known_ids.unique()):
            raise InputError(
                f"No {column} of the lists ({entry[column].dtype}) occurs in the data "
                f"({known_ids.dtype}). Use the same values, of the same type."
            )
    lists = entry[entry["user_id"].isin(split.test["user_id"])]
    permuted = lists.assign(movie_id=lists["movie_id"].sample(frac=1, random_state=0).to_numpy())
    actual, expected = (match_pairs(split.test, table).sum() for table in (lists, permuted))
    if actual == 0 and expected >= MIN_EXPECTED_MATCHES:
        raise InputError(
            f"The lists contain no test rating, where chance gives {expected:,}: they were built "
            "from the test ratings. Create a Split, build them from split.train, and pass that "
            "Split as split."
        )


def select_lists(
    entry: Precomputed, fold: Split, queries: pd.DataFrame, k: int, min_rating: float | None
) -> pd.DataFrame:
    """Return the lists of `queries`, ranked again without known movies and non-candidates."""
    known = fold.known[fold.known["user_id"].isin(queries["user_id"])]
    if isinstance(entry, Rules):
        baskets = Baskets.from_ratings(fold.train.with_ratings(known), min_rating, min_size=0)
        lists = entry.apply(baskets, k, by=None)
        lists = lists.rename(columns={"basket": "user_id", "item": "movie_id"})
    else:
        lists = entry.merge(queries, on=queries.columns.tolist())
    lists = metrics.truncate_lists(lists[[*metrics.PAIR, "rank"]], len(fold.train.movies))
    lists = lists[~match_pairs(lists, known)]
    if fold.candidates is not None:
        lists = lists[lists["movie_id"].isin(fold.candidates)]
    return lists.assign(rank=lists.groupby("user_id").cumcount() + 1)
