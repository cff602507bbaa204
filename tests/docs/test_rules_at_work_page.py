import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "rules-at-work.md"


def test_the_examples_run_and_find_rules(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    assert not re.search(r"^(0 rules|Empty)", capsys.readouterr().out, re.MULTILINE)
    assert len(names["again"]) == len(names["best"]) > 0
    assert names["offers"]["rank"].max() == 5
