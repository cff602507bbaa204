import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["evaluation.md", "what-next.md"])
def test_examples_run(page):
    text, namespace = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, namespace)
    if page == "what-next.md":
        assert namespace["shelves"]["movie_id"].isin(namespace["available"]).all()
        assert namespace["shelves"].groupby("user_id")["anchor_id"].nunique().tolist() == [3, 3]
    else:
        assert namespace["tuned"].trials["chosen"].sum() == 1
