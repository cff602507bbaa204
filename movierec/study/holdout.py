"""`also_liked` and the paper's method, evaluated on held-out users."""

from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_local
from movierec.core.jit import Array
from movierec.core.thresholds import support_to_count
from movierec.core.validation import check_integer
from movierec.mining import paper_settings as paper
from movierec.mining.partners import top_rules
from movierec.mining.recount import build_rule_tree, count_sets, extract_sets
from movierec.mining.statistics.significance import compute_size_adjusted_test

CONFIRMATION_ALPHA = 0.05  # of the one-sided size-adjusted test on the held-out users
BLOCKBUSTER_COUNT = 50  # the movies that nearly every list of popular ones contains
_BANDS = {"under 10 likes": 1, "10 to 49 likes": 10, "50 likes or more": 50}  # lower bounds


def _find_paper_pairs(baskets: Baskets, targets: Array, n: int) -> Array:
    """At length 2, the rules that contain a target name the frequent movies of its cohort."""
    pairs = []
    for target in targets:
        cohort = baskets._select_containing([target])
        frequent = cohort.rank_items(support_to_count(paper.SUPPORT, len(cohort)))
        pairs += [(target, partner) for partner in frequent[frequent != target][:n]]
    return np.array(pairs, np.int32).reshape(-1, 2)


def _find_top_pairs(baskets: Baskets, targets: Array, n: int, options: dict[str, Any]) -> Array:
    movies = baskets.vocabulary.labels[targets].tolist()
    rules = top_rules(baskets, n, movies, **options)
    return np.hstack(
        [extract_sets(rules.tree, side) for side in (rules.antecedents, rules.consequents)]
    )


def _evaluate_pairs(pairs: Array, train: Baskets, test: Baskets) -> pd.DataFrame:
    sides = build_rule_tree(test, pairs[:, :1], pairs[:, 1:])
    tested = compute_size_adjusted_test(*sides, count_sets(test, pairs))
    return pd.DataFrame(
        {
            "target": pairs[:, 0],
            "confirmed": tested["p_value"] <= CONFIRMATION_ALPHA,
            "adjusted_lift": tested["adjusted_lift"],
            "popularity": train.counts[pairs[:, 1]] / max(1, len(train)),
            "blockbuster": np.isin(pairs[:, 1], train.rank_items()[:BLOCKBUSTER_COUNT]),
        }
    )


def held_out_comparison(
    baskets: Baskets, n: int = 10, movies: int = 200, seed: int = 0, **options: Any
) -> pd.DataFrame:
    """Take both methods' partners from half of the users, and measure them on the other half.

    Parameters
    ----------
    baskets : Baskets
        In this process.
    n : int
        The maximum number of partners of a target.
    movies : int
        The maximum number of targets drawn from each band of likes in the first half.
    seed : int
    **options
        The keyword parameters of `top_rules`.

    Returns
    -------
    DataFrame
        A row for each band and method. `also_liked` may give no partners, so the paper's method
        also has a row for only the targets that it answered. `confirmed` is the fraction of rules
        whose size-adjusted lift exceeds 1 at p <= 0.05, `popularity` the mean fraction of users
        who like a partner, and `blockbusters` the fraction of partners among the 50 most liked.
    """
    baskets, n = require_local(baskets, "held_out_comparison"), check_integer(n, "n")
    movies = check_integer(movies, "movies")
    generator = np.random.default_rng(check_integer(seed, "seed", 0))
    first_half = generator.permutation(len(baskets)) < len(baskets) / 2
    train, test = baskets.take(first_half), baskets.take(~first_half)
    bands = np.digitize(train.counts, list(_BANDS.values()))
    rows = []
    for band, group in enumerate(_BANDS, 1):
        targets = generator.permutation(np.flatnonzero(bands == band))[:movies]
        top = _evaluate_pairs(_find_top_pairs(train, targets, n, options), train, test)
        baseline = _evaluate_pairs(_find_paper_pairs(train, targets, n), train, test)
        matched = baseline[baseline["target"].isin(top["target"])]
        methods = {"paper": baseline, "paper, same targets": matched, "also_liked": top}
        rows += [
            {
                "targets": group,
                "method": method,
                "asked": len(targets),
                "answered": pairs["target"].nunique(),
                "rules": len(pairs),
                "confirmed": pairs["confirmed"].mean(),
                "adjusted_lift": pairs["adjusted_lift"].dropna().median(),
                "popularity": pairs["popularity"].mean(),
                "blockbusters": pairs["blockbuster"].mean(),
            }
            for method, pairs in methods.items()
        ]
    return pd.DataFrame(rows)
