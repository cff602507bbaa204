"""Figures of models that learn in epochs. Each takes fitted models by label."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from movierec.plots.style import (
    BLUE,
    ORANGE,
    Chart,
    create_figure,
    create_placeholder,
    format_integer_axes,
    format_label,
    format_percent_axes,
)
from movierec.recommenders.neural.training import EpochRecommender

Models = Mapping[str, EpochRecommender]

_EMPTY_MESSAGE = "No epoch was validated: there are too few ratings, or patience is None."
_MARKER_NOTE = "the dot marks the epoch that is kept"


def losses(models: Models) -> Chart:
    """Draw training and validation loss by epoch.

    Parameters
    ----------
    models
        Fitted `NeuralFactorisation` models, by label.
    """
    if not (models := _select_validated(models)):
        return create_placeholder(_EMPTY_MESSAGE)
    figure = create_figure(f"Loss by epoch; {_MARKER_NOTE}", height=3.2)
    axes = figure.subplots(1, len(models), squeeze=False)[0]
    for ax, (label, model) in zip(axes, models.items(), strict=True):
        ax.plot(model.history["epoch"], model.history["training_loss"], c=BLUE, label="training")
        _draw_curve(ax, model, "validation_loss", c=ORANGE, label="validation")
        squared = model.params["loss"] == "mse"
        ax.set(
            title=format_label(label), ylabel=f"Mean {'squared' if squared else 'absolute'} error"
        )
    axes[0].legend(frameon=False)
    return figure


def rankings(models: Models) -> Chart:
    """Draw validation precision, recall and NDCG, and training time, by epoch.

    Parameters
    ----------
    models
        Fitted `LightFM` models, by label.
    """
    if not (models := _select_validated(models)):
        return create_placeholder(_EMPTY_MESSAGE)
    figure = create_figure(f"Lists and time by epoch; {_MARKER_NOTE}", width=10, height=3.2)
    titles = {"precision": "Precision@10", "recall": "Recall@10", "ndcg": "NDCG@10"}
    titles["seconds"] = "Seconds of training"
    axes = figure.subplots(1, len(titles))
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        for label, model in models.items():
            _draw_curve(ax, model, column, label=format_label(label))
        ax.set(title=title, ylim=(0, 1.05 * ax.get_ylim()[1]))
    format_percent_axes(axes[0].yaxis, axes[1].yaxis)
    axes[0].legend(frameon=False)
    return figure


def _select_validated(models: Models) -> Models:
    return {label: model for label, model in models.items() if len(model.history)}


def _draw_curve(ax: Axes, model: EpochRecommender, column: str, **style: Any) -> None:
    best_index = [model.best_epoch - 1]
    ax.plot(
        model.history["epoch"], model.history[column], marker="o", markevery=best_index, **style
    )
    ax.set_xlabel("Epoch")
    format_integer_axes(ax.xaxis)
