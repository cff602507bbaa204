import numpy as np
import pandas as pd
import pytest

from movierec.plots import comparison

NAMES = ["$5 for $10 \\frac", "<b>x</b>"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("second", [0.0, 0.4])
def test_figures_order_rows_and_keep_names_as_text(second):
    measures = ["ndcg", "coverage", "fit_seconds", "serve_ms", "accuracy"]
    table = pd.DataFrame({"model": NAMES} | dict.fromkeys(measures, (0, second)))
    table = table.assign(ndcg_low=np.nan, ndcg_high=np.nan, rmse=[second, 0])
    groups = pd.DataFrame([[3, 0, second]], columns=["users", *NAMES]).rename_axis("group")
    figures = comparison.overview(table), comparison.rating_errors(table)
    for figure in (*figures, comparison.breakdown(groups, "Title")):
        assert figure.to_png().startswith(b"\x89PNG")
        labels = [
            label.get_text().replace("\\$", "$") for label in figure.axes[0].get_yticklabels()
        ]
        assert labels == (NAMES[::-1] if second else NAMES)
