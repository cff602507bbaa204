"""Association rules. Methods that need the analysis layer import it when they are called."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from movierec.core.baskets.base import BasketSource
from movierec.core.errors import InputError
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.measures import MEASURES, ON_REQUEST, compute_measures
from movierec.core.prefix_tree import ItemTree
from movierec.core.results.base import Patterns
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS, check_max_patterns

_MLXTEND_FIRST = ["antecedent support", "consequent support", "support", "confidence", "lift"]
_ON_REQUEST = [*ON_REQUEST, "improvement"]
_RESERVED_NAMES = {
    name.replace(" ", "_") for name in ("antecedents", "consequents", "len", "count", *MEASURES)
}


@dataclass(frozen=True, eq=False, repr=False)
class Rules(Patterns):
    """An immutable table of rules, each from an antecedent to a consequent, with their measures.

    Parameters
    ----------
    tree : ItemTree
        A prefix tree with the counts of the antecedents and consequents.
    antecedents, consequents : ndarray
        Each rule's two nodes in `tree`.
    counts : ndarray
        The number of baskets that contain each rule.
    min_count, max_len, min_confidence, max_consequents
        The thresholds of the search.
    extras : dict of ndarray, optional
        Additional columns, such as p-values.
    hypothesis_counts : dict, optional
        The `hypotheses`, for rules that were not generated from the itemsets of `tree`.
    assigned : frozenset of str, optional
        The names in `extras` that do not depend on the baskets.
    order : str, optional
        For sequential rules, the time window, such as "within 10 ratings".
    recorded : dict of ndarray, optional
        For loaded rules, the columns that were computed from the baskets before saving.

    Examples
    --------
    >>> from movierec import Baskets, apriori
    >>> baskets = Baskets.from_transactions([["milk", "bread"], ["milk"], ["tea"]])
    >>> for rule in apriori(baskets).rules(min_confidence=0.8):
    ...     print(rule.antecedents, rule.consequents, rule.lift)
    ('bread',) ('milk',) 1.5
    """

    tree: ItemTree
    antecedents: Array
    consequents: Array
    counts: Array
    min_count: int
    max_len: int | None
    min_confidence: float
    max_consequents: int | None
    extras: dict[str, Array] = field(default_factory=dict)
    hypothesis_counts: dict[int, int] | None = None
    assigned: frozenset[str] = field(default=frozenset(), kw_only=True)
    order: str = field(default="", kw_only=True)
    recorded: dict[str, Array] = field(default_factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: Any) -> Self:
        rows = self._resolve_rows(rows)

        def take_rows(column: Array) -> Array:
            return np.ascontiguousarray(column[rows])

        return replace(
            self,
            antecedents=take_rows(self.antecedents),
            consequents=take_rows(self.consequents),
            counts=take_rows(self.counts),
            extras={name: take_rows(column) for name, column in self.extras.items()},
            recorded={name: take_rows(column) for name, column in self.recorded.items()},
        )

    @property
    def columns(self) -> list[str]:
        return ["count", *MEASURES, *self.extras]

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *_ON_REQUEST]))

    def _compute_measures(self, names: list[str]) -> dict[str, Array]:
        stored = self.recorded | self.extras
        columns = {name: stored[name].copy() for name in names if name in stored}
        nodes = self.antecedents, self.consequents
        if "count" in names:
            columns["count"] = self.counts.astype(np.int64)
        if "improvement" in names and "improvement" not in columns:
            from movierec.mining.redundancy import compute_improvement

            self.require_unordered("improvement")
            columns["improvement"] = compute_improvement(self.tree, *nodes, self["confidence"])
        derived = [name for name in names if name not in columns]
        columns |= compute_measures(derived, self.counts, *nodes, self.tree.counts)
        return {name: columns[name] for name in names}

    def _get_item_columns(self) -> dict[str, Array]:
        return {"antecedents": self.antecedents, "consequents": self.consequents}

    @property
    def paired_nodes(self) -> Array:
        """The antecedent and consequent nodes, interleaved."""
        return np.column_stack([self.antecedents, self.consequents]).ravel()

    def require_unordered(self, operation: str) -> None:
        """Raise `InputError` for sequential rules.

        Parameters
        ----------
        operation : str
            The name, for the message, of the operation that counts baskets.
        """
        if self.order:
            raise InputError(
                f"{operation} counts baskets, which have no order, but these rules count one side "
                f"and then the other ({self.order})."
            )

    @property
    def hypotheses(self) -> dict[int, int]:
        """The number of rules tested at each length, including those below a threshold."""
        from movierec.mining.statistics.rule_tests import count_possible_rules

        if self.hypothesis_counts is not None:
            return self.hypothesis_counts
        return count_possible_rules(self.tree, self.min_count, self.max_len, self.max_consequents)

    def filter(
        self,
        antecedent: Any = None,
        consequent: Any = None,
        containing: Any = None,
        **conditions: Any,
    ) -> Self:
        """Select the rules that meet all of the conditions.

        Parameters
        ----------
        antecedent, consequent, containing : item or list of items, optional
            Items, by label or title, that must all be on the left, on the right, or on either side.
        **conditions
            `any_of`, `none_of` and `only` take items, and `kinds` takes item types; the prefix
            `antecedent_` or `consequent_` restricts each to one side. A bound is `min_` or `max_`
            followed by `len`, a measure or an assigned column.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> rules = mr.apriori(baskets).rules(0.5)
        >>> rules.filter(antecedent_none_of=["bread", "tea"], min_lift=1.2)[0].consequents
        ('bread',)
        """
        items = {"antecedent": antecedent, "consequent": consequent, "containing": containing}
        return self.take(self._match_conditions(items | conditions))

    def assign(self, /, **columns: Any) -> Self:
        """Add columns of numbers, booleans or strings.

        Parameters
        ----------
        **columns : array-like, scalar or callable
            A value for each rule, one value for all, or a function of the rules that returns
            either. A Series is aligned by its index.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> rules = mr.apriori(baskets).rules(0.5, order_by="confidence")
        >>> rules.assign(gain=lambda rules: rules["confidence"] * [2, 6])["gain"]
        array([2., 3.])
        """
        rules = self
        for keyword, values in columns.items():
            identifier = keyword.replace(" ", "_")
            if identifier in _RESERVED_NAMES:
                raise InputError(f"The column name {keyword!r} is reserved. Choose another name.")
            name = {name.replace(" ", "_"): name for name in rules.extras}.get(identifier, keyword)
            column = rules._convert_column(values(rules) if callable(values) else values, name)
            # A built-in measure is not marked as assigned, because it changes with the baskets.
            assigned = rules.assigned | {name}.difference(_ON_REQUEST)
            rules = replace(rules, extras=rules.extras | {name: column}, assigned=assigned)
        return rules

    def _convert_column(self, values: Any, name: str) -> Array:
        """Copy `values` to an array of numbers, booleans or strings."""
        values = self._align_series(values, name)
        is_scalar = pd.api.types.is_scalar(values)
        if not is_scalar and (np.ndim(values) != 1 or len(values) != len(self)):
            raise InputError(f"{name} needs one value, or one for each of {len(self):,} rules.")
        column = pd.Series([values] if is_scalar else values)
        dtype = pd.api.types.infer_dtype(
            column.astype(object) if column.dtype.kind == "O" else column
        )
        if dtype == "string":
            array = column.astype(object).to_numpy(na_value=None, copy=True)
        elif dtype in ("integer", "boolean") and not column.hasnans:
            array = column.to_numpy(bool if dtype == "boolean" else np.int64, copy=True)
        elif dtype in ("integer", "boolean", "floating", "mixed-integer-float", "decimal", "empty"):
            array = column.astype("Float64").to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            raise InputError(f"{name} must contain numbers, booleans or strings, got {dtype}.")
        return array.repeat(len(self)) if is_scalar else array

    def non_redundant(self) -> Self:
        """Drop each rule whose confidence is matched by one with a subset of its antecedent.

        Examples
        --------
        >>> import movierec as mr
        >>> rules = mr.apriori(mr.Baskets.from_transactions([["a", "b", "c"]])).rules(1, 1)
        >>> len(rules), len(rules.non_redundant())
        (9, 6)
        """
        from movierec.mining.redundancy import is_redundant

        return self.take(~is_redundant(self))

    def significant(
        self, alpha: float = 0.05, test: str | None = None, correction: str = "fdr"
    ) -> Self:
        """Select the statistically significant rules, and add `p_value` and `p_corrected`.

        Parameters
        ----------
        alpha : float, default 0.05
            The maximum corrected p-value; 1 keeps all rules.
        test : {"time", "size", "fisher", "order"}, optional
            "time" allows for each basket's size and the times of its likes, and is the default
            where there are timestamps. Otherwise it is "size", which compares baskets of similar
            size. Both add `adjusted_lift`. "fisher" is Fisher's exact test. Sequential rules take
            only "order".
        correction : {"fdr", "holm"}, default "fdr"
            The multiple-testing correction, over all `hypotheses`.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> mr.apriori(baskets).rules(0.5).significant(alpha=1, test="fisher")["p_value"].round(3)
        array([0.667, 0.667])
        """
        from movierec.mining.statistics.rule_tests import select_significant

        return select_significant(self, alpha, test, correction)

    def in_population(self) -> Self:
        """Measure a cohort's rules on all the baskets from which the cohort was drawn.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> rules = mr.apriori(baskets.containing("jam")).rules().filter(antecedent="jam")
        >>> rules["lift"], rules.in_population()["lift"]
        (array([1.]), array([1.5]))
        """
        from movierec.mining.remeasuring import measure_in_population

        return measure_in_population(self)

    def from_target(self) -> Self:
        """Move a cohort's target into each antecedent, and measure on the whole population.

        Partner → target becomes target → partner, and X → Y becomes target + X → Y. Duplicates
        are dropped, and the result is sorted by lift.

        Examples
        --------
        >>> import movierec as mr
        >>> cohort = mr.Baskets.from_transactions([["bread", "jam"], ["tea"]]).containing("jam")
        >>> [(rule.consequents, rule.lift) for rule in mr.apriori(cohort).rules().from_target()]
        [(('bread',), 2.0)]
        """
        from movierec.mining.remeasuring import move_targets_to_antecedents

        return move_targets_to_antecedents(self).sort("lift")

    def measured_on(self, baskets: BasketSource) -> Self:
        """Count the same rules in other baskets, such as those of held-out users.

        An undefined measure is NaN. Assigned columns are kept, and so are the `hypotheses`,
        because `baskets` may overlap those of the search.

        Parameters
        ----------
        baskets : Baskets
            Local or distributed baskets with the same item labels.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> rules = mr.apriori(baskets).rules(0.5, order_by="confidence")
        >>> rules.measured_on(mr.Baskets.from_transactions([["bread"], ["tea"]]))["confidence"]
        array([nan,  0.])
        """
        from movierec.mining.remeasuring import recount_rules

        return recount_rules(self, baskets, self.hypotheses)

    def union(self, other: Rules) -> Rules:
        """Return these rules, followed by those that only `other` has; also `self | other`.

        Parameters
        ----------
        other : Rules
            Rules that were counted in the same baskets.
        """
        from movierec.mining.remeasuring import merge_rules

        return merge_rules(self, other)

    def difference(self, other: Rules) -> Self:
        """Select the rules that `other` lacks; also `self - other`.

        Parameters
        ----------
        other : Rules
            Rules from any baskets.
        """
        return self.take(~self._is_in(other))

    def intersection(self, other: Rules) -> Self:
        """Select the rules that `other` has too, keeping these measures; also `self & other`.

        Parameters
        ----------
        other : Rules
            Rules from any baskets.
        """
        return self.take(self._is_in(other))

    def _is_in(self, other: Rules) -> Array:
        from movierec.mining.remeasuring import match_rules

        return match_rules(self, other)

    __or__, __sub__, __and__ = union, difference, intersection

    def apply(
        self,
        baskets: Any,
        n: int = 5,
        by: str | None = "confidence",
        *,
        kinds: Any = None,
        titles: bool = False,
    ) -> pd.DataFrame:
        """Return the best items that each basket lacks, each with the rule that fired.

        For baskets built from ratings, no movie that the user rated is offered.

        Parameters
        ----------
        baskets : Baskets, list of lists, or mapping of lists
            In `Baskets` an unknown item is ignored; in lists an unknown title is an error.
        n : int, default 5
            The maximum number of offers per basket.
        by : str or None, default "confidence"
            The measure or column that ranks the rules. Ties, and all rules with None, keep their
            order. A rule whose value is missing does not fire.
        kinds : str or list of str, optional
            The item types to offer. By default "liked" for movies, and otherwise all.
        titles : bool, default False
            Whether the antecedents and consequents hold titles instead of labels.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> offers = mr.apriori(baskets).rules(0.5).apply([["tea"], ["jam", "tea"]])
        >>> offers[["basket", "rank", "item", "antecedents", "confidence"]]
           basket  rank   item antecedents  confidence
        0       1     1  bread      (jam,)         1.0
        """
        from movierec.mining.rule_matching import apply_rules

        return apply_rules(self, baskets, n, by, kinds, titles)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Parquet file for `load_rules`, with only the items that the rules contain.

        Parameters
        ----------
        path : path
            A name that ends in .parquet or .pq.
        """
        from movierec.mining.rules_file import write_rules

        write_rules(self, path)

    def to_mlxtend(self) -> pd.DataFrame:
        """Convert to the columns and frozensets of mlxtend's `association_rules`.

        Assigned columns follow mlxtend's.
        """
        assigned = [name for name in self.extras if name in self.assigned or name in _ON_REQUEST]
        measures = list(dict.fromkeys([*_MLXTEND_FIRST, *MEASURES, *assigned]))
        return self._build_frame(self._build_frozenset_columns(), measures)

    def table(self, n: int | None = 10) -> pd.DataFrame:
        """Return the first rules with titles, the main measures and the additional columns.

        Parameters
        ----------
        n : int or None, default 10
            The number of rows; None gives all.
        """
        rules = self if n is None else self.head(n)
        return rules._build_text_frame(["count", "support", "confidence", "lift", *self.extras])

    def describe(self) -> str:
        """Return one line that describes the rules and their thresholds.

        Examples
        --------
        >>> import movierec as mr
        >>> baskets = mr.Baskets.from_transactions([["bread", "jam"], ["bread"], ["tea"]])
        >>> mr.apriori(baskets).rules().describe()
        '1 rule from 3 baskets, mined at count 1 and confidence 0.8'
        """
        rules, baskets = format_count(len(self), "rule"), format_count(len(self.baskets), "basket")
        if self.order:
            return f"{rules} from {baskets}: one side and then the other, {self.order}"
        if self.hypothesis_counts is not None:
            return f"{rules}, measured on {baskets}"
        return (
            f"{rules} from {baskets}, mined at count {self.min_count:,} and confidence "
            f"{self.min_confidence:.3g}"
        )


def load_rules(path: str | os.PathLike[str], *, max_patterns: int = DEFAULT_MAX_PATTERNS) -> Rules:
    """Read the rules that `Rules.save` wrote, with their titles and additional columns.

    Parameters
    ----------
    path : path
        The Parquet file.
    max_patterns : int, default 20,000,000
        Raise `TooManyPatterns` instead of reading more rules than this.

    Examples
    --------
    >>> import tempfile
    >>> import movierec as mr
    >>> rules = mr.apriori(mr.Baskets.from_transactions([["bread", "jam"], ["bread"]])).rules()
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     rules.save(f"{directory}/rules.parquet")
    ...     load_rules(f"{directory}/rules.parquet")[0].consequents
    ('bread',)
    """
    from movierec.mining.rules_file import read_rules

    return read_rules(path, check_max_patterns(max_patterns))
