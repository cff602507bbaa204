import re
from pathlib import Path

import movierec as mr

PAGE = Path(__file__).parents[2] / "docs" / "condensed.md"


def test_the_examples_run_and_give_the_figures_on_the_page():
    text, names = PAGE.read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    for kind in ("closed", "maximal", "generators"):
        itemsets = mr.apriori(names["cohort"], 0.3, kind=kind)
        assert re.search(rf'\| `"{kind}"` \|.*\| {len(itemsets)} \|', text)
    assert len(names["basis"].filter(max_len=4)) > 0
