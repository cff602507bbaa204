"""The best pair rules of each movie, with no support threshold: as rules or as a table."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_baskets
from movierec.core.counting.cooccurrence import count_pairs
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.progress import Progress
from movierec.core.results.item_lists import format_itemsets
from movierec.core.rules import Rules
from movierec.core.thresholds import resolve_min_confidence, support_to_count
from movierec.core.validation import check_boolean, check_integer, check_number
from movierec.data.dataset import Dataset
from movierec.data.export import write_table
from movierec.data.loading import load
from movierec.io.paths import atomic_path
from movierec.mining.item_index import IndexedPartition, build_item_index, get_cached
from movierec.mining.recount import build_rule_tree
from movierec.mining.statistics.null_models import MIN_COUNT, SizeModel, TimeModel, get_null_model
from movierec.mining.statistics.rule_tests import adjust_p_values, check_alpha

PRIOR = 10.0  # pseudo-baskets that shrink a lift towards 1; chosen on ML-100K
ALPHA = 0.05  # the conventional false discovery rate
MAX_TESTED = 200  # partners of a movie that get a p-value; the others count as p = 1
_MOVIE_OVERHEAD = 500  # the fixed cost of ranking one movie, in pair counts
_COLUMNS = ("adjusted_lift", "shrunk_lift", "p_value", "p_corrected")
_NO_RULES = np.empty((0, 3 + len(_COLUMNS)))

PairCounts = tuple[Array, Array, Array]  # a CSR matrix: indptr, partners, counts

MEASURES = ("confidence", "lift", "shrunk_lift", "p_corrected")


def top_rules(
    baskets: BasketSource,
    k: int = 10,
    movies: Any = None,
    *,
    min_count: int = MIN_COUNT,
    min_support: float | None = None,
    min_confidence: float = 0,
    alpha: float = ALPHA,
    prior: float = PRIOR,
    time_adjusted: bool = True,
    include_uncertain: bool = False,
) -> Rules:
    """Find the best rules movie → partner for each of `movies`.

    A pair's expected count allows for each basket's size and, where there are timestamps, for the
    times of its likes. Partners are sorted by `shrunk_lift`, which must exceed 1.

    Parameters
    ----------
    baskets : Baskets
        Local or on a cluster.
    k : int
        The maximum number of partners of a movie.
    movies : id, title or list of them, optional
        By default, every movie in `min_count` baskets, the most frequent first.
    min_count : int
        The minimum number of baskets that contain both movies.
    min_support : float, optional
        A further minimum, as a fraction of all baskets.
    min_confidence : float
        The minimum fraction of the movie's baskets that contain the partner.
    alpha : float
        The false discovery rate among one movie's partners. 1 disables the test.
    prior : float
        The pseudo-count in `shrunk_lift`. A larger value favours popular partners.
    time_adjusted : bool
        Whether the expected count allows for time. Ignored for baskets without timestamps.
    include_uncertain : bool
        Fill each list up to `k` with the best partners that fail the test. They follow the
        others, and the added column `significant` is false for them.

    Returns
    -------
    Rules
        With the columns `adjusted_lift`, count / expected; `shrunk_lift`,
        (count + prior) / (expected + prior); `p_value`; and `p_corrected`.

    Examples
    --------
    >>> from movierec import Baskets
    >>> rows = [["tea", "milk"]] * 20 + [["beer", "nuts"]] * 20
    >>> top_rules(Baskets.from_transactions(rows), movies="tea").measure("count").tolist()
    [20]
    """
    baskets = require_baskets(baskets, "top_rules")
    k, min_count = check_integer(k, "k"), check_integer(min_count, "min_count")
    alpha, prior = check_alpha(alpha), check_number(prior, "prior")
    if not 0 <= prior < np.inf:
        raise InputError(Option("prior"), f" must be finite and at least 0, got {prior:g}.")
    check_boolean(include_uncertain, "include_uncertain")
    check_boolean(time_adjusted, "time_adjusted")
    min_confidence = resolve_min_confidence(min_confidence)
    rule_min_count = max(
        min_count, support_to_count(min_support, len(baskets)) if min_support else 1
    )
    vocabulary, frequent = baskets.vocabulary, baskets.rank_items(min_count)
    requested = frequent if movies is None else dict.fromkeys(vocabulary.find_all(movies))
    items = np.array([item for item in requested if item >= 0], np.int64)
    rank = partial(
        _rank_partners,
        model=get_null_model(baskets, min_count, time_adjusted),
        k=k,
        min_counts=np.maximum(rule_min_count, min_confidence * baskets.counts),
        alpha=alpha,
        prior=prior,
        include_uncertain=include_uncertain,
        hypothesis_count=max(0, len(frequent) - 1),
        find_implied=vocabulary.find_related_items if vocabulary.implied_by else None,
    )

    partitions, cohort_sizes = get_cached(baskets, build_item_index)
    # A pair that is rare in each of several partitions may be frequent in their sum.
    count = partial(_count_partners, min_count=rule_min_count if len(partitions) == 1 else 1)
    sizes = np.minimum(cohort_sizes[items], len(vocabulary)) + _MOVIE_OVERHEAD
    blocks = partitions.split_into_blocks(items, sizes, overhead=len(vocabulary))
    with Progress() as progress:
        results = partitions.map_reduce(count, _add_pair_counts, rank, blocks)
        rows = np.concatenate([_NO_RULES, *progress.track(results, "Movies", len(blocks))])

    antecedents, consequents, counts = rows[:, :3].T.astype(np.int32, order="C")
    extras = dict(zip(_COLUMNS, rows[:, 3:].T.copy(), strict=True))
    if include_uncertain:
        extras["significant"] = extras["p_corrected"] <= alpha
    sides = build_rule_tree(baskets, antecedents[:, None], consequents[:, None])
    hypotheses = {2: len(items) * max(0, len(frequent) - 1)}
    return Rules(*sides, counts, rule_min_count, 2, min_confidence, 1, extras, hypotheses)


def _count_partners(partition: IndexedPartition, items: Array, min_count: int) -> PairCounts:
    return count_pairs(*partition, items, min_count)


def _add_pair_counts(*parts: PairCounts) -> PairCounts:
    from scipy.sparse import csr_array

    shape = len(parts[0][0]) - 1, 1 + max(partners.max(initial=0) for _, partners, _ in parts)
    matrices = (csr_array(part[::-1], shape) for part in parts)
    total = sum(matrices, next(matrices))
    return total.indptr, total.indices.astype(np.int32), total.data


def _rank_partners(
    pair_counts: PairCounts,
    items: Array,
    *,
    model: SizeModel | TimeModel,
    k: int,
    min_counts: Array,
    alpha: float,
    prior: float,
    include_uncertain: bool,
    hypothesis_count: int,
    find_implied: Callable[[int], Any] | None,
) -> Array:
    """Return a row for each best rule of `items`: item, partner, count and the `_COLUMNS`."""
    blocks, limit = [_NO_RULES], max(MAX_TESTED, k)
    for item, (start, end) in zip(items.tolist(), pairwise(pair_counts[0].tolist()), strict=True):
        partners, counts = pair_counts[1][start:end], pair_counts[2][start:end]
        implied = np.isin(partners, find_implied(item)) if find_implied else partners == item
        eligible = np.flatnonzero(~implied & (counts >= min_counts[item]))
        if not len(eligible):
            continue
        partners, counts = partners[eligible], counts[eligible]
        expected = model.compute_expected(item, partners)
        # Rounding keeps the order of equal scores the same on every machine.
        scores = np.round((counts + prior) / (expected + prior), 10)
        cutoff = np.partition(scores, -limit)[-limit] if len(scores) > limit else 0
        best = np.flatnonzero((scores > 1) & (scores >= cutoff))
        best = best[np.lexsort((partners[best], -scores[best]))[:limit]]
        partners, counts, expected = partners[best], counts[best], expected[best]
        p_values = model.compute_p_values(item, partners, counts, expected)
        corrected = adjust_p_values(p_values, hypothesis_count, "fdr")
        row_count = k if include_uncertain else min(k, np.count_nonzero(corrected <= alpha))
        measures = counts / expected, scores[best], p_values, corrected
        rows = np.column_stack([np.full(len(best), item), partners, counts, *measures])
        blocks.append(rows[np.argsort(corrected > alpha, kind="stable")[:row_count]])
    return np.concatenate(blocks)


@dataclass(frozen=True, eq=False, repr=False)
class AlsoLiked(Rules):
    """The rules of one movie. `summary` states their evidence, or why there are none."""

    summary: str = ""

    def table(self, n: int | None = 10) -> pd.DataFrame:
        """Return the first `n` partners, or all for None, with titles and the main measures."""
        if "shrunk_lift" not in self.extras:  # measured on other baskets
            return super().table(n)
        rules = self if n is None else self.head(n)
        names = ["count", "confidence", "lift", "shrunk_lift", "p_corrected"]
        names += [name for name in self.extras if name not in _COLUMNS]
        titles = {"also liked": format_itemsets(self.tree, rules.consequents)}
        return pd.DataFrame(titles | {name: rules.measure(name) for name in names})

    def describe(self) -> str:
        """Return the movie's number of baskets, and whether any partner is significant."""
        return self.summary if "shrunk_lift" in self.extras else super().describe()


def also_liked(baskets: BasketSource, movie: Any, n: int = 10, **options: Any) -> AlsoLiked:
    """Find what people who liked `movie` also liked: its `top_rules`, with a summary.

    Parameters
    ----------
    baskets : Baskets
        Local or on a cluster. For the movie's own cohort, its population is used.
    movie : id or title
    n : int
        The maximum number of partners. Thin evidence gives fewer, or none.
    **options
        The keyword parameters of `top_rules`: `min_count`, `min_support`, `min_confidence`,
        `alpha`, `prior`, `time_adjusted` and `include_uncertain`.

    Returns
    -------
    Rules
        With the columns of `top_rules`. `describe()` states the evidence.

    Examples
    --------
    >>> from movierec import Baskets
    >>> also_liked(Baskets.from_ratings("sample"), "Toy Story").table(1)["also liked"].item()
    'Toy Story 2 (1999)'
    """
    vocabulary = require_baskets(baskets, "also_liked").vocabulary
    label, item = vocabulary.resolve_label(movie), vocabulary.find(movie)
    if label in baskets.targets:
        baskets = baskets.population  # the cohort has no basket without the movie
    rules = top_rules(baskets, check_integer(n, "n"), [movie], **options)
    count = baskets.counts[item] if item >= 0 else 0
    summary = (
        f"{baskets.names([label])[0]} is in {count:,} of {format_count(len(baskets), 'basket')}. "
    )
    if (rules["p_corrected"] <= options.get("alpha", ALPHA)).any():
        subject = "The significant partners" if options.get("include_uncertain") else "These"
        time = ", time" if is_time_adjusted(baskets, options) else ""
        summary += f"{subject} go with it more often than popularity{time} and basket size explain."
    else:
        has_floors = options.get("min_support") or options.get("min_confidence")
        summary += "The evidence is too thin: no partner stands out from chance"
        summary += " and passes min_support and min_confidence." if has_floors else "."
    attributes = {field.name: getattr(rules, field.name) for field in fields(rules)}
    return AlsoLiked(**attributes, summary=summary)


def is_time_adjusted(baskets: BasketSource, options: dict[str, Any]) -> bool:
    """Return whether `top_rules(baskets, **options)` adjusts for time."""
    arguments = options.get("min_count", MIN_COUNT), options.get("time_adjusted", True)
    return isinstance(get_null_model(baskets, *arguments), TimeModel)


@dataclass(frozen=True, eq=False, repr=False)
class Partners:
    """The result of `partners`.

    Attributes
    ----------
    data : Dataset
    baskets : Baskets
    candidates : Rules
        From each movie to its partners, uncertain ones included, with the column `significant`.
    min_rating : float or None
    time_adjusted : bool
        Whether the expected counts allow for time, which needs timestamps.
    include_uncertain : bool
        The default of `to_frame`.
    """

    data: Dataset
    baskets: Baskets
    candidates: Rules
    min_rating: float | None
    time_adjusted: bool
    include_uncertain: bool

    def __repr__(self) -> str:
        return self.describe()

    @property
    def rules(self) -> Rules:
        """The significant rules from each movie to its partners, the best first."""
        return self.candidates.take(self.candidates["significant"])

    def describe(self) -> str:
        """Return how many movies have partners, and how many have too little evidence."""
        rules, movie_count = self.rules, len(self.data.catalogue)
        answered = len(np.unique(rules.antecedents))
        rare = movie_count - np.count_nonzero(self.baskets.counts >= rules.min_count)
        return (
            f"Found {format_count(len(rules), 'partner')} for {answered:,} of "
            f"{format_count(movie_count, 'movie')}. {movie_count - answered:,} had too little "
            f"evidence: {rare:,} with fewer than {rules.min_count} fans, and "
            f"{movie_count - answered - rare:,} with no partner that stands out from chance."
        )

    def to_frame(self, include_uncertain: bool | None = None) -> pd.DataFrame:
        """Return a row for each movie and partner, from the most liked movie down.

        Parameters
        ----------
        include_uncertain : bool, optional
            Add the likeliest partners that fail the test, and the column `significant`.
            By default, as given to `partners`.

        Examples
        --------
        >>> partners("sample").to_frame().query("movie_id == 1")["partner_title"].iloc[0]
        'Toy Story 2 (1999)'
        """
        include = self.include_uncertain if include_uncertain is None else include_uncertain
        rules, tree = self.candidates if include else self.rules, self.candidates.tree
        antecedents, consequents = tree.items[rules.antecedents], tree.items[rules.consequents]
        titles = pd.array(self.data.titles(tree.labels.tolist()), "str")
        columns = {
            "movie_id": tree.labels[antecedents],
            "title": titles[antecedents],
            "rank": pd.Series(antecedents).groupby(antecedents).cumcount() + 1,
            "partner_id": tree.labels[consequents],
            "partner_title": titles[consequents],
            "count": rules["count"],
            "movie_count": tree.counts[rules.antecedents],
            "partner_count": tree.counts[rules.consequents],
        }
        names = (*MEASURES, "significant") if include else MEASURES
        return pd.DataFrame(columns | {name: rules[name] for name in names})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame()` to `path` as CSV, Parquet or SQLite, according to its suffix."""
        write_table(self.to_frame(), path, "partners", ["movie_id", "rank"])

    def save_atlas(self, path: str | os.PathLike[str]) -> None:
        """Write the atlas to `path`: one HTML file that needs no Python, server or network."""
        from movierec.atlas.page import render_atlas

        with atomic_path(path) as temporary_path:
            temporary_path.write_bytes(render_atlas(self).encode())


def partners(
    data: Any = "sample",
    n: int = 10,
    *,
    min_rating: float | None = 4,
    include_uncertain: bool = False,
    **options: Any,
) -> Partners:
    """Find the partners of every movie, as `also_liked` does for one.

    Parameters
    ----------
    data : Dataset, or any source that `load` accepts
    n : int
        The maximum number of partners of a movie.
    min_rating : float or None
        The lowest rating that is a like. None takes every rating.
    include_uncertain : bool
        Whether the table also lists the likeliest partners that fail the test.
    **options
        The other keyword parameters of `top_rules`: `min_count`, `min_support`,
        `min_confidence`, `alpha`, `prior` and `time_adjusted`.

    Returns
    -------
    Partners

    Examples
    --------
    >>> partners("sample", n=3).to_frame()["rank"].max().item()
    3
    """
    check_boolean(include_uncertain, "include_uncertain")
    n, data = check_integer(n, "n"), load(data)
    baskets = Baskets.from_ratings(data, min_rating)
    rules = top_rules(baskets, n, include_uncertain=True, **options)
    adjusted = is_time_adjusted(baskets, options)
    return Partners(data, baskets, rules, min_rating, adjusted, include_uncertain)
