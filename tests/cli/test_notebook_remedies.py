"""The remedies of profile errors, followed as parameters of the notebook my-movies."""

import re
from pathlib import Path

import pandas as pd

from movierec.cli import main


def test_notebook_remedies_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    likes = [(user, title) for user in range(20) for title in ("Alien", "Heat", "Fargo", "Jaws")]
    pd.DataFrame(likes, columns=["user", "title"]).assign(rating=5).to_csv("all.csv", index=False)
    Path("mine.csv").write_text("Titel,Rating\nAlien,5\n")
    Path("friend.csv").write_text("Title,Rating\nHeat,10\n")
    words = ["run", "my-movies", "data=all.csv", "profile=mine.csv", "members=['friend.csv']"]
    words += ["watchlist=['Fargo', 'Heat', 'Barbie']", "export_to=None"]
    for parameter in ("columns", "member_reading"):
        assert main(words) == 1
        words.append(re.search(rf"{parameter}=\{{.*?\}}", "".join(capsys.readouterr()))[0])
    assert main(words) == 0
    assert pd.read_csv(next(Path("runs").glob("*/results.csv")))["title"].dropna().tolist() == [
        "Fargo"
    ]
