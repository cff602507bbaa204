import numpy as np
import pandas as pd

from movierec.plots import content


def test_correlations_show_each_pair_once():
    table = pd.DataFrame({"a": [1, 2, 3], "b": [3, 2, 1], "c": [1, 3, 2]}).corr()
    ax = content.correlations(table).axes[0]
    assert [text.get_text() for text in ax.texts] == ["-1.00", "0.50", "-0.50"]
    assert "too few" in content.correlations(table.iloc[:1, :1]).get_suptitle()


def test_variance_marks_the_kept_components():
    shares = np.array([0.5, 0.3, 0.1])
    assert content.variance(shares, 2).axes[0].texts[0].get_text() == "2 keep 80%"
    assert content.variance(shares, 60).axes[0].texts[0].get_text() == "3 keep 90%"


def test_cold_start_puts_the_best_first():
    table = pd.DataFrame({"model": ["Genres", "Plot"], "ndcg": [0.1, 0.2]})
    ax = content.cold_start(table.assign(ndcg_low=0.05, ndcg_high=0.25)).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Plot", "Genres"]
    assert np.allclose([bar.get_width() for bar in ax.patches], [0.2, 0.1])
