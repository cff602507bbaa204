import pandas as pd
import pytest

from movierec.plots import training
from movierec.recommenders import LightFM, NeuralFactorisation

FIGURES = [
    (training.losses, NeuralFactorisation, "validation_loss"),
    (training.rankings, LightFM, "precision"),
]
HISTORY = pd.DataFrame(
    {
        "epoch": [1, 2, 3],
        "training_loss": [0.9, 0.7, 0.5],
        "validation_loss": [1.0, 0.8, 0.9],
        "precision": [0.1, 0.3, 0.2],
        "recall": [0.2, 0.4, 0.3],
        "ndcg": [0.1, 0.4, 0.3],
        "seconds": [1, 2, 3],
    }
)


@pytest.mark.parametrize(("draw", "model_class", "column"), FIGURES)
def test_draws_the_history_and_marks_the_kept_epoch(draw, model_class, column):
    model = model_class()
    model.history, model.best_epoch = HISTORY, 2
    figure = draw({r"$\x$": model})
    line = figure.axes[0].lines[-1]
    assert list(line.get_ydata()) == HISTORY[column].tolist()
    assert line.get_xydata()[line.get_markevery(), 0].tolist() == [2]
    assert figure.to_png().startswith(b"\x89PNG")  # the label is not read as a formula


@pytest.mark.parametrize(("draw", "model_class", "column"), FIGURES)
def test_says_so_when_nothing_was_validated(draw, model_class, column):
    model = model_class()
    model.history = HISTORY[:0]
    assert "No epoch" in draw({"model": model}).get_suptitle()
