"""The study's settings, run again, with each of its figures beside this run's.

The counts for the whole population are from the study's repository, and the rest from its text.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from movierec.core.apriori import apriori
from movierec.core.baskets.baskets import Baskets
from movierec.core.errors import TooManyPatterns
from movierec.data import summaries
from movierec.data.dataset import Dataset
from movierec.mining import explosions
from movierec.mining import paper_settings as paper
from movierec.mining.sweep.sweep import sweep

EXPLODED_IDS = [56, 109, 130, 133, 139, 142, 143, 226, 286]
# Ratings, users, rated movies and mean rating. The mean tells it from data of the same shape.
ML_20M = (20_000_263, 138_493, 26_744, 3.525529)
SETTINGS = (
    "Likes are ratings of 4 or more, and baskets have two or more. The cohorts of movie ids 1 to "
    "300 are swept at supports of 10% to 80%, confidence 100% and length 2. The study's ids are "
    "those of MovieLens 20M; in other data, the same id may be another movie."
)
# The movies whose rules the study counts: their id and title in MovieLens 20M, and that count.
EXAMPLES = {
    1: ("Toy Story (1995)", "32"),
    12: ("Dracula: Dead and Loving It (1995)", "13"),
    33: ("Wings of Courage (1995)", "331"),
}
NOT_APPLICABLE = "n/a (other ids)"


class Figure(NamedTuple):
    """The two values match if their text is equal or, for an approximate figure, if `is_close`."""

    name: str
    study: str
    actual: str
    is_close: bool | None = None
    depends_on_ids: bool = False  # so it has no value on other data


def is_ml_20m(data: Dataset) -> bool:
    """Return whether these are MovieLens 20M's ratings, whatever the data is called."""
    ratings = data.ratings
    if len(ratings) != ML_20M[0]:
        return False
    mean = round(float(ratings["rating"].to_numpy().mean(dtype=np.float64)), 6)
    return (ratings["user_id"].nunique(), ratings["movie_id"].nunique(), mean) == ML_20M[1:]


def replicate(data: Dataset) -> pd.DataFrame:
    """Run the study's settings, and compare each of its figures.

    Parameters
    ----------
    data : Dataset

    Returns
    -------
    DataFrame
        The columns `figure`, `study`, `this_run` and `matches`. On any data but MovieLens 20M,
        `matches` is missing, and a figure about particular movie ids has no value unless the id
        has the same title.
    """
    baskets = Baskets.from_ratings(data, min_rating=4, min_size=paper.MIN_BASKET_SIZE)
    swept = sweep(baskets, [movie for movie in paper.SWEPT_MOVIES if movie in data.catalogue])
    comparable = is_ml_20m(data)
    figures = [
        *_measure_data(data, baskets),
        *_measure_sweep(swept),
        *_measure_examples(data, swept),
        _measure_lift(baskets, swept.loc[swept["baskets"] > 0, "movie_id"].unique().tolist()),
        *_measure_population(baskets),
    ]
    rows = [
        (name, study, actual, study == actual if is_close is None else is_close)
        if comparable
        else (name, study, NOT_APPLICABLE if depends_on_ids else actual, None)
        for name, study, actual, is_close, depends_on_ids in figures
    ]
    table = pd.DataFrame(rows, columns=["figure", "study", "this_run", "matches"])
    return table.astype({"matches": "boolean"})


def _format_list(values: Iterable[object], max_count: int = 9) -> str:
    texts = list(map(str, values))
    more = f" and {len(texts) - 3} more" if len(texts) > max_count else ""
    return ", ".join(texts[:3] if more else texts) + more or "none"


def _format_range(values: pd.Series) -> str:
    return f"{values.min():,} to {values.max():,}"


def _measure_data(data: Dataset, baskets: Baskets) -> Iterator[Figure]:
    mean = float(baskets.counts.sum() / max(1, len(baskets)))
    yield Figure("Mean basket", "about 72", f"{mean:.1f}", abs(mean - 72) < 1.5)
    genres = summaries.genre_counts(data)["genre"].head(2)
    yield Figure("Most common genres", "Drama, Comedy", _format_list(genres))

    ratings, years = data.ratings, data.movies.set_index("movie_id")["year"]
    fractions = []
    for movie in ratings["movie_id"].value_counts().index[:2]:
        rated = ratings.loc[ratings["movie_id"] == movie, "timestamp"].dropna().dt.year
        if len(rated) and pd.notna(years[movie]):
            fractions.append(float((rated <= years[movie]).mean()))
    yield Figure(
        "Rated in the premiere year, two most rated movies",
        "most",
        _format_list(f"{fraction:.0%}" for fraction in fractions) if fractions else "unknown",
        len(fractions) == 2 and min(fractions) > 0.5,
    )
    absent = (movie for movie in paper.SWEPT_MOVIES if movie not in data.catalogue)
    yield Figure(
        "Ids that the catalogue lacks", "91, 221", _format_list(absent), depends_on_ids=True
    )


def _measure_sweep(swept: pd.DataFrame) -> Iterator[Figure]:
    detected = explosions.detect(swept).set_index("movie_id")
    groups = detected["group"].value_counts()
    yield Figure("Movies with no rules at 30%", "2", str(groups["none"]))
    yield Figure("Movies with 1 to 500 rules", "284", str(groups["moderate"]))
    yield Figure("Movies with over 500 rules", "12", str(groups["excessive"]))

    over_limit = set(swept.loc[swept["rules"] > paper.RULE_LIMIT, "movie_id"])
    exploded = detected[["baskets", "shared"]].reindex(EXPLODED_IDS, fill_value=0)
    for name, study, actual in (
        (
            "Named explosions that pass 500 at some support",
            _format_list(EXPLODED_IDS),
            _format_list(movie for movie in EXPLODED_IDS if movie in over_limit),
        ),
        ("Baskets in their cohorts", "3 to 17", _format_range(exploded["baskets"])),
        ("Movies shared, except in 143's", "1 to 7", _format_range(exploded["shared"].drop(143))),
        ("Movies shared in 143's", "27", f"{exploded.at[143, 'shared']:,}"),
    ):
        yield Figure(name, study, actual, depends_on_ids=True)


def _measure_examples(data: Dataset, swept: pd.DataFrame) -> Iterator[Figure]:
    counts = swept[swept["min_support"] == paper.SUPPORT].set_index("movie_id")
    counts = counts[["rules", "target_rules"]].reindex(list(EXAMPLES), fill_value=0)
    for movie, (title, rule_count) in EXAMPLES.items():
        differs = movie not in data.catalogue or data.titles([movie]) != [title]
        rules, target_rules = (f"{count:,}" for count in counts.loc[movie])
        yield Figure(f"Rules of movie {movie}, {title}, at 30%", rule_count, rules, None, differs)
    yield Figure("Of movie 33's, those that contain it", "116", target_rules, None, differs)


def _measure_lift(baskets: Baskets, movies: list[int]) -> Figure:
    ones = total = 0
    for movie in movies:
        with suppress(TooManyPatterns):
            itemsets = apriori(baskets.containing(movie), paper.SUPPORT, paper.MAX_LEN)
            rules = itemsets.filter(containing=movie).rules(paper.CONFIDENCE, order_by=None)
            lifts = rules.measure("lift")
            ones, total = ones + int(np.isclose(lifts, 1).sum()), total + len(lifts)
    name = "Lift 1, among rules that contain the target"
    return Figure(name, "nearly all", f"{ones:,} of {total:,}", ones > 0.95 * total)


def _measure_population(baskets: Baskets) -> Iterator[Figure]:
    for support, rules in ((0.08, "758"), (0.05, "5,487"), (0.03, "28,665")):
        try:
            actual = f"{apriori(baskets, support, max_len=3).count_rules(0.8):,}"
        except TooManyPatterns:
            actual = "too many"
        yield Figure(f"Everyone's rules at {support:.0%}, confidence 80%, length 3", rules, actual)
