"""Evaluate several models on the same queries, and summarise the results with intervals."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from movierec import metrics
from movierec.core.errors import InputError, Option
from movierec.core.progress import Progress
from movierec.core.tables import format_text
from movierec.core.validation import check_choice, check_integer, ensure_list
from movierec.data import splits
from movierec.data.dataset import Dataset
from movierec.data.loading import load
from movierec.evaluation.default_models import create_default_models
from movierec.evaluation.task import Models, Run, Task, label_models
from movierec.evaluation.tuning import search_params
from movierec.recommenders import Recommender

# The distributions whose version can change a result.
RECORDED_PACKAGES = [
    *("movierec", "numpy", "scipy", "pandas", "numba", "scikit-learn"),
    *("implicit", "scikit-surprise", "lightfm-next", "torch"),
]

RESAMPLE_COUNT = 2_000  # leaves 50 resamples in each tail of the interval
CONFIDENCE_LEVEL = 0.95
MIN_USERS = 10  # resampling fewer gives intervals that are far too narrow


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `evaluate`: the table of `compare`, and the scores behind it.

    Attributes
    ----------
    task
        The queries. `str(task)` describes the protocol.
    runs
        Each model's lists and scores, by label.
    record
        What reproduces the run: `protocol`, `seed`, `versions` of Python and the packages, and
        `data_hash`, a SHA-256 digest of the ratings that ignores their row order.

    Examples
    --------
    >>> import movierec as mr
    >>> result = evaluate(mr.load(), [mr.recommenders.Popularity(), mr.recommenders.Genres()])
    >>> result.differences("Genres")["verdict"].to_dict()
    {'Popularity': 'better'}
    >>> result.by_popularity().index.tolist()
    ['head', 'middle', 'tail', 'unrated']
    >>> result.side_by_side(result.typical_user()).shape
    (10, 2)
    """

    task: Task
    runs: Mapping[str, Run] = field(repr=False)
    record: dict[str, Any]

    def __repr__(self) -> str:
        return f"{self.task}\n{format_text(self.table())}"

    def table(self) -> pd.DataFrame:
        """Return one row per model, in the order given, with `record` as its `attrs`."""
        ndcg = self.intervals().set_axis(["ndcg", "ndcg_low", "ndcg_high"], axis=1)
        table = pd.DataFrame(
            {"model": name, **ndcg.loc[name], **run.scores.mean(), **run.statistics}
            for name, run in self.runs.items()
        )
        table.attrs = self.record
        return table

    def scores(self, metric: str = "ndcg") -> pd.DataFrame:
        """Return one row per test user, or per user and cutoff, and one column per model.

        Parameters
        ----------
        metric
            One of `movierec.metrics.ACCURACY`.
        """
        check_choice(metric, "metric", metrics.ACCURACY)
        table = pd.DataFrame({name: run.scores[metric] for name, run in self.runs.items()})
        return table.rename_axis(columns="model")

    def intervals(self, metric: str = "ndcg") -> pd.DataFrame:
        """Return each model's mean, with a 95% bootstrap interval that resamples users.

        Parameters
        ----------
        metric
            One of `movierec.metrics.ACCURACY`.
        """
        return estimate_means(self.scores(metric), self.task.seed)

    def differences(self, baseline: str | None = None, metric: str = "ndcg") -> pd.DataFrame:
        """Return each model's paired difference from a baseline, with its 95% interval.

        Parameters
        ----------
        baseline
            A model's label. None takes the best model.
        metric
            One of `movierec.metrics.ACCURACY`.
        """
        scores = self.scores(metric)
        baseline = scores.mean().idxmax() if baseline is None else baseline
        check_choice(baseline, "baseline", self.runs)
        return estimate_differences(scores, baseline, self.task.seed)

    def by_history(self, metric: str = "ndcg", intervals: bool = False) -> pd.DataFrame:
        """Return the accuracy in each quartile of the users' known rating counts.

        Parameters
        ----------
        metric
            One of `movierec.metrics.ACCURACY`.
        intervals
            False gives a row per group, with its size and a column per model. True gives a row
            per group and model, with the mean and its 95% interval.
        """
        lengths = self.task.history_lengths
        by_quartile = lengths.groupby(np.searchsorted(lengths.quantile([0.25, 0.5, 0.75]), lengths))
        labels = [f"{group.min():,} to {group.max():,}" for _, group in by_quartile]
        groups = pd.Categorical.from_codes(by_quartile.ngroup(), labels)
        return self._summarise(self.scores(metric), groups, "known ratings", "users", intervals)

    def by_popularity(self, intervals: bool = False) -> pd.DataFrame:
        """Return the fraction of held-out likes that were listed, by the movie's popularity.

        Head, middle and tail each hold a third of the training ratings, from the most rated
        movies down.

        Parameters
        ----------
        intervals
            As in `by_history`.
        """
        columns = [*self.task.key, "movie_id"]
        likes = pd.MultiIndex.from_frame(self.task.relevant[columns])
        hits = {
            name: likes.isin(pd.MultiIndex.from_frame(run.lists[columns]))
            for name, run in self.runs.items()
        }
        bands = self.task.relevant["band"].array
        return self._summarise(pd.DataFrame(hits, likes), bands, "movies", "likes", intervals)

    def _summarise(
        self, scores: pd.DataFrame, groups: Any, group_name: str, unit: str, intervals: bool
    ) -> pd.DataFrame:
        grouped = scores.groupby(groups)
        if intervals:
            estimates = {label: estimate_means(rows, self.task.seed) for label, rows in grouped}
            return pd.concat(estimates, names=[group_name, "model"])
        table = pd.concat([grouped.size().rename(unit), grouped.mean()], axis=1)
        return table.set_axis(pd.Index(table.index.tolist(), name=group_name))

    def typical_user(self) -> Any:
        """Return the id of the test user whose history has the median length."""
        lengths = self.task.history_lengths.sort_values(kind="stable")
        return lengths.index.get_level_values("user_id")[len(lengths) // 2]

    def side_by_side(self, user: Any, models: Iterable[str] | None = None) -> pd.DataFrame:
        """Return one user's lists as titles, a column per model. A tick marks a held-out like.

        Parameters
        ----------
        user
            A test user's id, or that id as text. A rolling split shows their latest cutoff.
        models
            The labels of the models to show. None shows all.
        """
        likes = self.task.relevant[self.task.relevant["user_id"].astype(str) == str(user)]
        if likes.empty:
            raise InputError(
                Option("user"), f" must have a held-out like and a known rating, got {user!r}."
            )
        query = likes[self.task.key].tail(1)
        liked = set(likes.merge(query)["movie_id"])
        columns = {}
        for name in self.runs if models is None else ensure_list(models):
            check_choice(name, "models", self.runs)
            movies = self.runs[name].lists.merge(query).set_index("rank")["movie_id"]
            titles = zip(movies, self.task.split.train.titles(movies), strict=True)
            marked = [f"✓ {title}" if movie in liked else title for movie, title in titles]
            columns[name] = pd.Series(marked, index=movies.index, dtype="str")
        return pd.DataFrame(columns).rename_axis("rank")


def evaluate(
    data: Dataset,
    models: Models | None = None,
    *,
    split: str | splits.Split = "random",
    k: int = 10,
    min_rating: float | None = 4,
    tune: int = 0,
    max_users: int | None = None,
    seed: int = 0,
) -> Comparison:
    """Fit a copy of each model on the training part, and test its lists on the held-out likes.

    Parameters
    ----------
    data
        The ratings, or anything that `movierec.load` accepts.
    models
        A list, or a dict by label. None takes the default models. Besides recommenders, it may
        hold mined `Rules`, which fire in their order, and DataFrames of precomputed lists:
        user_id, rank, movie_id and, for a rolling split, cutoff.
    split
        A key of `movierec.data.splits.SPLITTERS`, or a `Split` of `data`.
    k
        The list length.
    min_rating
        The lowest held-out rating that is a like. The models that you pass keep their own.
    tune
        How many parameter sets each model may try on a validation split of the training part.
    max_users
        Test a random sample of this many users. Training still uses all.
    seed
        The seed of the split, of that sample and of the intervals.

    Examples
    --------
    >>> import movierec as mr
    >>> models = [mr.recommenders.Popularity(), mr.recommenders.PopularNow()]
    >>> evaluate(mr.load(), models, split="rolling").scores().mean().idxmax()
    'PopularNow'
    """
    return _evaluate_lengths(load(data), models, split, [k], seed, min_rating, tune, max_users)[0]


def compare(
    data: Dataset,
    models: Models | None = None,
    *,
    split: str | splits.Split | Iterable[str | splits.Split] = "random",
    k: int | Iterable[int] = 10,
    min_rating: float | None = 4,
    tune: int = 0,
    max_users: int | None = None,
    seed: int | Iterable[int] = 0,
) -> pd.DataFrame:
    """Return the table of `evaluate`: one row per model, with the run's record as `attrs`.

    Parameters
    ----------
    data, models, min_rating, tune, max_users
        As in `evaluate`.
    split, k, seed
        As in `evaluate`, or a list of such values, which adds a column of that name and a row for
        each value. One fit serves all lengths `k`, and tuning optimises the first.

    Examples
    --------
    >>> import movierec as mr
    >>> compare(mr.load(), [mr.recommenders.Popularity()], k=[5, 10])[["model", "k"]]
            model   k
    0  Popularity   5
    1  Popularity  10
    """
    options: dict[str, Any] = {"split": split, "k": k, "seed": seed}
    varied = [name for name, value in options.items() if pd.api.types.is_list_like(value)]
    options = {name: list(value) if name in varied else [value] for name, value in options.items()}
    if empty := [name for name in varied if not options[name]]:
        raise InputError(Option(empty[0]), " is an empty list. Pass one value or more.")
    data, models = load(data), None if models is None else label_models(models)
    tables = []
    for run_split, run_seed in product(options["split"], options["seed"]):
        description = getattr(run_split, "description", run_split)
        for result in _evaluate_lengths(
            data, models, run_split, options["k"], run_seed, min_rating, tune, max_users
        ):
            labels = {"split": description, "k": result.task.k, "seed": run_seed}
            tables.append(result.table())
            for name in reversed(varied):
                tables[-1].insert(1, name, labels[name])
    table = pd.concat(tables, ignore_index=True)
    protocols = dict.fromkeys(part.attrs["protocol"] for part in tables)
    seeds = options["seed"] if "seed" in varied else seed
    table.attrs = tables[0].attrs | {"protocol": "\n".join(protocols), "seed": seeds}
    return table


def _evaluate_lengths(
    data: Dataset,
    models: Models | None,
    split: str | splits.Split,
    lengths: list[int],
    seed: int,
    min_rating: float | None,
    tune: int,
    max_users: int | None,
) -> list[Comparison]:
    """Return a comparison for each list length, from one fit of each model."""
    split = splits.create_split(data, split, seed)
    models = label_models(
        create_default_models(split.train, min_rating, split) if models is None else models
    )
    tasks = [Task(split, k, min_rating, max_users, seed) for k in lengths]
    if check_integer(tune, "tune", 0):
        validation = Task(split.validation(), lengths[0], min_rating, max_users, seed)
    runs: dict[str, list[Run]] = {}  # by label, a run for each length
    with Progress() as progress:
        for name, model in progress.track(models.items(), "Comparing", len(models)):
            labels = {"params": "", "tuned": "not tuned" if tune else ""}
            if isinstance(model, Recommender):
                if tune:
                    changes, trials = search_params(model, validation, tune)
                    model = model.with_params(**changes)
                    if len(trials) > 1:
                        assignments = [f"{key}={value}" for key, value in changes.items()]
                        labels["tuned"] = ", ".join(assignments) or "unchanged"
                # A model's repr lists exactly its non-default parameters.
                labels["params"] = repr(model).partition("(")[2].removesuffix(")")
            runs[name] = [
                run._replace(statistics=run.statistics | labels)
                for run in tasks[0].run_model(model, [task.k for task in tasks])
            ]
    record = {"seed": seed, "data_hash": _hash_ratings(data.ratings), "versions": _get_versions()}
    return [
        Comparison(
            task, {name: runs[name][index] for name in runs}, {"protocol": str(task)} | record
        )
        for index, task in enumerate(tasks)
    ]


def _hash_ratings(ratings: pd.DataFrame) -> str:
    dtypes = {"rating": "float32", "timestamp": "datetime64[us]"}
    rows = ratings[[*metrics.PAIR, *dtypes]].astype(dtypes)
    return hashlib.sha256(np.sort(pd.util.hash_pandas_object(rows, index=False))).hexdigest()


def _get_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: distribution.version
        for name in RECORDED_PACKAGES
        for distribution in metadata.distributions(name=name)
    }


def estimate_means(scores: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Return each column's mean with its interval: the columns mean, low and high.

    The first index level of `scores` is the user. A user's rows are resampled together, and all
    columns share the resamples. Below `MIN_USERS` users, the interval is NaN.
    """
    by_user = scores.groupby(level=0)
    sums, sizes = by_user.sum().to_numpy(float), by_user.size().to_numpy()
    low = high = np.full(scores.shape[1], np.nan)
    if (count := len(sizes)) >= MIN_USERS:
        generator = np.random.default_rng(seed)
        draws = (generator.integers(count, size=count) for _ in range(RESAMPLE_COUNT))
        resamples = (np.bincount(draw, minlength=count) for draw in draws)
        means = [weights @ sums / (weights @ sizes) for weights in resamples]
        tail = (1 - CONFIDENCE_LEVEL) / 2
        low, high = np.quantile(means, [tail, 1 - tail], axis=0)
    return pd.DataFrame({"mean": scores.mean(), "low": low, "high": high})


def estimate_differences(scores: pd.DataFrame, baseline: str, seed: int = 0) -> pd.DataFrame:
    """Return paired differences from the column `baseline`, with low, high, ratio and verdict."""
    others = scores.drop(columns=baseline)
    table = estimate_means(others.sub(scores[baseline], axis=0), seed)
    table["ratio"] = others.mean() / (scores[baseline].mean() or np.nan)
    conditions = [table["low"] > 0, table["high"] < 0]
    table["verdict"] = np.select(conditions, ["better", "worse"], "not clear")
    return table.rename(columns={"mean": "difference"})
