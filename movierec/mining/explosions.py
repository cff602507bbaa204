"""Analysis of a sweep: which cohorts explode into rules, and why."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_local
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS, relax_threshold, support_to_count
from movierec.core.validation import check_integer, check_number
from movierec.mining import paper_settings as paper
from movierec.mining.sweep.sweep import resolve_movie_ids, sweep

GROUPS = ("none", "moderate", "excessive")
MIN_TYPICAL_RULES = 10  # a ratio to fewer rules than this would be noise
_COLUMNS = ["movie_id", "title", "min_support", "baskets", "rules", "shared", "target_rules"]


def get_rule_counts(swept: pd.DataFrame) -> Array:
    """Return the column `rules` of a sweep as floats, infinite where it is `too_many`."""
    if not isinstance(swept, pd.DataFrame) or not set(_COLUMNS) <= set(swept.columns):
        raise InputError(f"swept must be the table that sweep returns, with {', '.join(_COLUMNS)}.")
    return swept["rules"].to_numpy(float, na_value=np.inf)


def _assign_groups(rules: Array, limit: int) -> pd.Categorical:
    codes = (rules > 0).astype(int) + (rules > check_integer(limit, "limit"))
    return pd.Categorical.from_codes(codes, pd.Index(GROUPS), ordered=True)


def compute_typical_curve(swept: pd.DataFrame) -> pd.Series:
    """Return the median rule count of `swept` at each support, weighting movies by their baskets.

    Most of a catalogue is tiny cohorts, so the unweighted median would itself be an explosion.

    >>> baskets = Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])
    >>> compute_typical_curve(sweep(baskets, supports=[0.3, 0.8])).to_dict()
    {0.3: 2.0, 0.8: 0.0}
    """
    table = swept.assign(rules=get_rule_counts(swept))
    medians = {
        support: np.quantile(rows["rules"], 0.5, weights=rows["baskets"], method="inverted_cdf")
        for support, rows in table[table["baskets"] > 0].groupby("min_support")
    }
    return pd.Series(medians, dtype=float, name="rules").rename_axis("min_support")


def detect(
    swept: pd.DataFrame,
    min_support: float = paper.SUPPORT,
    limit: int = paper.RULE_LIMIT,
    factor: float = 10,
) -> pd.DataFrame:
    """Classify each movie of a sweep, by a fixed limit and against the typical curve.

    Parameters
    ----------
    swept : DataFrame
        The result of `sweep`.
    min_support : float
        The support of the sweep at which `limit` applies.
    limit : int
        A movie with more rules is `over_limit`, and its `group` is "excessive".
    factor : float
        A movie `departs` if its `excess` is above this. That is the largest ratio, at any support,
        of its rules to the typical curve's, which count as 10 at least.

    Returns
    -------
    DataFrame
        A row for each movie: its counts at `min_support`, the columns above, and an `explanation`.

    Examples
    --------
    >>> baskets = Baskets.from_transactions([range(30), [0, 1], [0, 1], [0, 1]])
    >>> detect(sweep(baskets, movies=[0, 5]))[["movie_id", "rules", "group"]]
       movie_id  rules      group
    0         0      2   moderate
    1         5    870  excessive
    """
    rules = get_rule_counts(swept)
    support, factor = check_number(min_support, "min_support"), check_number(factor, "factor")
    selected = np.isclose(swept["min_support"], support, rtol=1e-9, atol=0)
    if len(swept) and not selected.any():
        supports = ", ".join(f"{value:g}" for value in swept["min_support"].unique())
        raise InputError(
            Option("min_support"), f" must be a support of the sweep ({supports}), got {support:g}."
        )
    typical = swept["min_support"].map(compute_typical_curve(swept)).to_numpy(float)
    ratios = np.divide(
        rules, typical.clip(MIN_TYPICAL_RULES), out=np.zeros(len(rules)), where=np.isfinite(typical)
    )
    excess = pd.Series(ratios).groupby(swept["movie_id"].to_numpy(), sort=False).transform("max")

    result = swept.loc[selected, _COLUMNS].reset_index(drop=True)
    result["group"] = _assign_groups(rules[selected], limit)
    result["over_limit"] = result["group"] == "excessive"
    result["excess"] = excess.to_numpy()[selected]
    result["departs"] = result["excess"] > factor
    others = rules[selected] - result["target_rules"].to_numpy(float, na_value=0)
    sizes = result["baskets"].tolist(), result["shared"].tolist()
    arguments = zip(*sizes, rules[selected], others, strict=True)
    result["explanation"] = pd.array(
        [_explain_cohort(*values, support) for values in arguments], "str"
    )
    return result


def _explain_cohort(baskets: int, shared: int, rules: float, others: float, support: float) -> str:
    if not baskets:
        return "No basket contains it."
    if baskets == 1:
        return f"One basket, of {format_count(shared, 'movie')}: each implies every other."
    min_count = support_to_count(support, baskets)
    if not rules:
        return f"No rule holds in {min_count:,} or more of its {baskets:,} baskets."
    frequent = f"{min_count:,} of its {baskets:,} baskets make a pair frequent"
    if min_count == 1:
        frequent = f"Any one of its {baskets:,} baskets makes all its pairs frequent"
    if shared == 1 and not others:
        return f"{frequent}. They share no other movie, and every rule contains the movie itself."
    if shared == 1:
        quantity = (
            "too many rules to count" if np.isinf(others) else format_count(int(others), "rule")
        )
        return f"{frequent}, so other movies agree often enough for {quantity} among themselves."
    return f"{frequent}, and every frequent movie implies the {shared:,} that all share."


def group_counts(swept: pd.DataFrame, limit: int = paper.RULE_LIMIT) -> pd.DataFrame:
    """Count the movies of each group at each support, omitting those in no basket.

    Parameters
    ----------
    swept : DataFrame
        The result of `sweep`.
    limit : int
        The highest rule count of the group "moderate".

    Examples
    --------
    >>> baskets = Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])
    >>> group_counts(sweep(baskets, supports=[0.3, 0.8]))
       min_support  none  moderate  excessive
    0          0.3     0         4          0
    1          0.8     1         3          0
    """
    table = swept.assign(group=_assign_groups(get_rule_counts(swept), limit))[swept["baskets"] > 0]
    counts = {group: table["group"] == group for group in GROUPS}
    return pd.DataFrame(counts).groupby(table["min_support"]).sum().reset_index()


def highest_support(swept: pd.DataFrame, share: float = 0.95) -> float | None:
    """Return the highest support at which enough movies have rules, or None.

    Parameters
    ----------
    swept : DataFrame
        The result of `sweep`.
    share : float
        The required fraction of the movies that are in a basket.

    Examples
    --------
    >>> highest_support(sweep(Baskets.from_transactions([[1, 2], [1, 3], [1, 4]])))
    0.3
    """
    if not 0 < check_number(share, "share") <= 1:
        raise InputError(Option("share"), f" must be above 0 and at most 1, got {share:g}.")
    counts = group_counts(swept).set_index("min_support")
    is_sufficient = counts["moderate"] + counts["excessive"] >= relax_threshold(share) * counts.sum(
        axis=1
    )
    return float(counts.index[is_sufficient].max()) if is_sufficient.any() else None


def shrink(
    baskets: Baskets,
    movie: Any,
    sizes: Iterable[int] | None = None,
    min_support: float = paper.SUPPORT,
    min_confidence: float = paper.CONFIDENCE,
    max_len: int | None = paper.MAX_LEN,
    *,
    repeats: int = 9,
    seed: int = 0,
    max_patterns: int = DEFAULT_MAX_PATTERNS,
) -> pd.DataFrame:
    """Sweep random samples of one movie's cohort, which isolates the effect of its size.

    Parameters
    ----------
    baskets : Baskets
        In this process.
    movie : id or title
    sizes : list of int, optional
        The samples' numbers of baskets. By default, from the full cohort down to 1.
    min_support, min_confidence, max_len, max_patterns
        As in `sweep`.
    repeats : int
        The number of samples of each size.
    seed : int

    Returns
    -------
    DataFrame
        The rows of `sweep`, with the index of the sample in `draw`.

    Examples
    --------
    >>> baskets = Baskets.from_transactions([[0, n, n + 10, n + 20] for n in range(1, 9)])
    >>> shrink(baskets, 0, sizes=[8, 1], repeats=1)[["baskets", "rules"]].to_numpy().tolist()
    [[8, 0], [1, 12]]
    """
    baskets = require_local(baskets, "shrink")
    ids = resolve_movie_ids(baskets.vocabulary, [movie])
    if not baskets.item_counts.get(ids[0]):
        raise InputError(f"No basket contains {baskets.names(ids)[0]}. Choose a movie with a like.")
    cohort = baskets.containing(ids)
    if sizes is None:
        sizes = np.geomspace(1, len(cohort), 14).round()
    selected = sorted(
        {min(check_integer(size, "sizes"), len(cohort)) for size in sizes}, reverse=True
    )
    if not selected:
        raise InputError("Give at least one size, such as ", Option("sizes", [100, 10, 3]), ".")
    repeats, seed = check_integer(repeats, "repeats"), check_integer(seed, "seed", 0)

    def sweep_sample(size: int, draw: int) -> pd.DataFrame:
        sample = cohort.sample(size, seed * repeats + draw)
        rows = sweep(sample, ids, min_support, min_confidence, max_len, max_patterns=max_patterns)
        return rows.assign(draw=draw)

    draws = [(n, draw) for n in selected for draw in range(repeats if n < len(cohort) else 1)]
    return pd.concat([sweep_sample(*draw) for draw in draws], ignore_index=True)
