import re
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).parents[2] / "docs" / "from-mlxtend-and-arules.md"


def test_the_examples_and_every_call_in_the_tables_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.csv").write_text("milk,bread\nmilk\n")
    names = {"path": "shop.csv", "table": pd.DataFrame({"order": [1], "product": ["milk"]})}
    text = PAGE.read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    calls = re.findall(r"\| `([^`]+)` \|$", text, re.MULTILINE)
    assert len(calls) > 20
    for call in calls:
        eval(call, names)

    actual, expected = (
        {(rule.antecedents, rule.consequents, round(rule.lift, 9)) for rule in frame.itertuples()}
        for frame in (names["actual"], names["expected"])
    )
    assert actual == expected
    assert Path("rules.png").exists()
