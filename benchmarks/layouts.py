"""One set of ratings as the files that people bring, each written on first use without movierec."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from benchmarks.datasets import MIN_RATING
from benchmarks.synthetic import COLUMNS

ONE_HOT_MOVIES = 500  # a column for every movie would make the file too large


class Layouts:
    """`data` is a MovieLens directory. In the files of baskets, a basket is a user's likes."""

    def __init__(self, data: Path, directory: Path) -> None:
        self.data, self.directory = data.resolve(), directory
        directory.mkdir(exist_ok=True)

    @cached_property
    def ratings(self) -> pd.DataFrame:
        if (self.data / "u.data").exists():
            return pd.read_csv(self.data / "u.data", sep="\t", names=COLUMNS)
        return pd.read_csv(next(self.data.glob("ratings.csv*")), engine="pyarrow")

    @cached_property
    def likes(self) -> pd.DataFrame:
        """Movies are numbered from 0, the most liked first."""
        liked = self.ratings[self.ratings["rating"] >= MIN_RATING]
        numbers = liked["movieId"].value_counts().index.get_indexer(liked["movieId"])
        return liked.assign(movieId=numbers).sort_values(["userId", "movieId"])

    @cached_property
    def log_path(self) -> Path:
        """Viewings without stars, with dates as text."""
        times = pd.to_datetime(self.likes["timestamp"], unit="s")
        return self._write_table(
            "log.csv", self.likes[["userId", "movieId"]].assign(watched_at=times)
        )

    @cached_property
    def profile_path(self) -> Path:
        """One viewer's profile, with a movie a day."""
        seen = self.ratings.drop_duplicates("movieId")[["movieId", "rating"]].head(100)
        return self._write_table(
            "diary.csv", seen.assign(Date=pd.date_range("2020", periods=len(seen)))
        )

    @cached_property
    def lines_path(self) -> Path:
        return self._write_text("baskets.dat", [], "{}", " ")

    @cached_property
    def long_path(self) -> Path:
        """A row for each item, under a key of two columns."""
        shop, card = divmod(self.likes["userId"], 100)
        product = "film " + self.likes["movieId"].astype(str)
        return self._write_table(
            "long.csv", pd.DataFrame({"shop": shop, "card": card, "sku": product})
        )

    @cached_property
    def one_hot_path(self) -> Path:
        common = self.likes[self.likes["movieId"] < ONE_HOT_MOVIES]
        indicators = common.groupby(["userId", "movieId"]).size().unstack(fill_value=0)
        return self._write_table("one-hot.csv", indicators.add_prefix("film "))

    @cached_property
    def attributes_path(self) -> Path:
        """A row for each tenth rating."""
        sampled = self.ratings[::10]
        times = pd.to_datetime(sampled["timestamp"], unit="s").dt
        attributes = {"year": times.year, "month": times.month_name(), "day": times.day_name()}
        return self._write_table(
            "attributes.csv", sampled[["rating"]].assign(hour=times.hour, **attributes)
        )

    @cached_property
    def arff_path(self) -> Path:
        names = [f"@attribute film{n} {{0,1}}" for n in range(self.likes["movieId"].max() + 1)]
        return self._write_text(
            "likes.arff", ["@relation likes", *names, "@data"], "{} 1", ",", "{{{}}}"
        )

    @cached_property
    def spmf_path(self) -> Path:
        names = [f"@ITEM={n}=film {n}" for n in range(self.likes["movieId"].max() + 1)]
        return self._write_text("spmf.txt", ["@CONVERTED_FROM_TEXT", *names], "{}", " ")

    def _write_table(self, name: str, table: pd.DataFrame) -> Path:
        table.to_csv(self.directory / name, index=False)
        return self.directory / name

    def _write_text(
        self, name: str, head: list[str], item: str, separator: str, line: str = "{}"
    ) -> Path:
        movies = self.likes["movieId"].to_numpy()
        baskets = (movies[rows].tolist() for rows in self.likes.groupby("userId").indices.values())
        lines = (line.format(separator.join(map(item.format, basket))) for basket in baskets)
        (self.directory / name).write_text("\n".join([*head, *lines, ""]))
        return self.directory / name
