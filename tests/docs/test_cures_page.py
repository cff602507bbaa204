import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "cures.md"


def test_the_examples_run_and_give_the_figures_on_the_page(capsys):
    text, names = PAGE.read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    printed = capsys.readouterr().out
    assert "The evidence is too thin" in printed
    fisher, by_size = re.search(r"^(\d+) (\d+)$", printed, re.MULTILINE).groups()
    assert re.search(rf"\| Sample \| {int(fisher):,} \| [\d,]+ \| {int(by_size):,} \|", text)
    assert len(names["longer"]) > 0
