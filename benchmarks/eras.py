"""Compare partners with and without the time adjustment, on held-out users.

    python -m benchmarks.eras DATA...

Partners come from a random half of the users. Their agreement is the correlation of the two
movies' ratings among the other users who rated both, after subtracting each user's and each movie's
mean, so it does not depend on who saw what. The tables are dense: use about 100,000 ratings.
"""

import argparse

import numpy as np
import pandas as pd

import movierec as mr
from benchmarks.tables import format_table

SPLIT_COUNT = 4
MIN_FANS = 20  # of a target, in the first half
SELECTIONS = {"the best five": {"k": 5, "alpha": 1}, "significant": {"k": 10}}


def compute_agreement(rules: mr.Rules, residuals: pd.DataFrame) -> float:
    """Correlate the two sides' `residuals`, a frame of users by movies, over all `rules`."""
    left, right = (
        residuals[[movie for (movie,) in rules[side]]].to_numpy()
        for side in ("antecedents", "consequents")
    )
    rated_both = ~np.isnan(left * right)
    return float(np.corrcoef(left[rated_both], right[rated_both])[0, 1])


def measure_agreement(data: mr.Dataset) -> pd.DataFrame:
    """Return the mean number of rules and agreement of each selection, over the splits."""
    baskets = mr.Baskets.from_ratings(data)
    stars = data.ratings.pivot(index="user_id", columns="movie_id", values="rating")
    stars = stars.loc[baskets.ids, baskets.items[baskets.counts >= 5]]
    rows = []
    for seed in range(SPLIT_COUNT):
        train_mask = np.random.default_rng(seed).permutation(len(stars)) < len(stars) / 2
        train, test = baskets.take(train_mask), stars[~train_mask]
        residuals = test.sub(test.mean(axis=1), axis=0)
        residuals -= residuals.mean()
        targets = train.items[train.counts >= MIN_FANS].tolist()
        for name, options in SELECTIONS.items():
            for adjusted in False, True:
                rules = mr.top_rules(train, movies=targets, time_adjusted=adjusted, **options)
                rows.append((name, adjusted, len(rules), compute_agreement(rules, residuals)))
    return pd.DataFrame(rows).groupby([0, 1], sort=False, as_index=False).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    rows = [
        [data.name, name, str(adjusted), f"{rule_count:,.0f}", f"{agreement:.3f}"]
        for data in map(mr.load, parser.parse_args().data)
        for name, adjusted, rule_count, agreement in measure_agreement(data).to_numpy()
    ]
    print(format_table(["Data", "Partners", "time_adjusted", "Rules", "Agreement"], rows))


if __name__ == "__main__":
    main()
