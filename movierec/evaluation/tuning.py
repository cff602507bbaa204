"""Parameter search on a validation part, never on the test part."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.validation import check_integer
from movierec.data import splits
from movierec.data.dataset import Dataset
from movierec.data.loading import load
from movierec.evaluation.task import Task
from movierec.recommenders import Recommender

type Grid = Mapping[str, Sequence[Any]]


def search_params(
    model: Recommender, task: Task, budget: int, grid: Grid | None = None
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Try at most `budget` parameter sets, the model's own first. A larger grid is sampled.

    Return the changes of the best trial, which is the earliest in a tie, and the table of trials.
    A model with nothing to tune is not fitted.
    """
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    grid = model.tuning_grid(task.split.train) if grid is None else grid
    try:
        sampler = ParameterSampler(grid, len(ParameterGrid(grid)), random_state=0)
    except (TypeError, ValueError) as error:
        raise InputError(
            f'grid must list values by parameter, as in {{"k": [20, 50]}}, got {grid!r:.80}.'
        ) from error
    others = [changes for changes in sampler if model.params | changes != model.params]
    trials: list[dict[str, Any]] = [{}, *others][: check_integer(budget, "budget")]
    ndcg = pd.Series([float("nan")])
    if len(trials) > 1:
        runs = (task.run_model(model.with_params(**changes))[0] for changes in trials)
        ndcg = pd.Series([run.scores["ndcg"].mean() for run in runs])
    best_index = ndcg.fillna(0).idxmax()
    initial = {name: model.params[name] for changes in trials for name in changes}
    table = pd.DataFrame([initial | changes for changes in trials])
    return trials[best_index], table.assign(ndcg=ndcg, chosen=ndcg.index == best_index)


def tune(
    model: Recommender,
    data: Dataset,
    budget: int = 8,
    *,
    grid: Grid | None = None,
    split: str | splits.Split = "random",
    k: int = 10,
    min_rating: float | None = 4,
    max_users: int | None = None,
    seed: int = 0,
) -> Recommender:
    """Find the parameters with the best NDCG on a held-out part of `data`.

    This is for a model that you will deploy. To compare tuned models, use `compare(..., tune=8)`,
    which keeps the test ratings out of the search.

    Parameters
    ----------
    model
        The model, whose own parameters are the first trial.
    data
        The ratings.
    budget
        The maximum number of trials.
    grid
        The values to try for each parameter. None takes `model.tuning_grid`.
    split
        The part to hold out: a splitter's name, or a `Split` of `data`.
    k, min_rating, max_users, seed
        As in `evaluate`.

    Returns
    -------
    Recommender
        An unfitted copy. Its `trials` has a row for each trial: the parameters, their `ndcg`, and
        which was `chosen`.

    Examples
    --------
    >>> import movierec as mr
    >>> grid = {"window": [10, 5000]}
    >>> tuned = tune(mr.recommenders.PopularNow(window=10), mr.load(), grid=grid, split="last")
    >>> tuned.trials[["window", "chosen"]]
       window  chosen
    0      10   False
    1    5000    True
    """
    if not isinstance(model, Recommender):
        raise InputError(
            f"model must be a recommender such as EASE(), with the parentheses, got {model!r:.80}."
        )
    data = load(data)
    split = splits.create_split(data, split, seed)
    if not splits.match_pairs(split.test, data.ratings).all():
        raise InputError(
            Option("split"),
            " holds out ratings that are not in data, so tuning would see your test part. "
            "To tune on split.train, pass split.validation().",
        )
    task = Task(split, k, min_rating, max_users, seed)
    changes, trials = search_params(model, task, budget, grid)
    tuned: Any = model.with_params(**changes)
    tuned.trials = trials
    return tuned
