"""The size limit of a condensed result, and a sampled estimate that detects an excess early."""

import threading

import numpy as np

from movierec.core.errors import Option, TooManyPatterns
from movierec.core.formatting import format_count
from movierec.core.jit import Array
from movierec.core.thresholds import DEFAULT_MAX_PATTERNS, MAX_PATTERNS_LIMIT
from movierec.mining.condensed.kernels.search import Settings

ITEMS_PER_PATTERN = 5  # keeps the memory near that of an Apriori result with as many rows
SAMPLE_SIZE = 1024  # nodes at each depth; most children of a deep node belong to another branch
TABLE_SCANS = 10 * SAMPLE_SIZE  # an estimate takes as long as comparing each word this often
MIN_EVIDENCE = 1e4  # the bound is nearly attained only by a result just within the limit
MAX_ROUNDS = 20  # enough for estimates of twice the limit


class SizeLimit:
    """Count a result's rows and stored items from any thread, and raise above a limit on either.

    The message is "More than `max_rows` `noun`s", then `predicate`, and then the parts of `hint`.
    """

    def __init__(self, max_rows: int, noun: str, predicate: str, *hint: object) -> None:
        self.max_rows, self._noun, self._predicate, self._hint = max_rows, noun, predicate, hint
        max_items = ITEMS_PER_PATTERN * max(max_rows, DEFAULT_MAX_PATTERNS)
        self._max_items = min(max_items, MAX_PATTERNS_LIMIT)
        self._row_count, self._item_count, self._lock = 0, 0, threading.Lock()

    def add(self, row_count: int, item_count: int) -> None:
        """Count `row_count` more rows, which store `item_count` items."""
        with self._lock:
            self._row_count += row_count
            self._item_count += item_count
        self.check_lower_bound(self._row_count)
        if self._item_count > self._max_items:
            raise self.make_error(
                f"So many {self._noun}s that they hold over {self._max_items:,} items"
            )

    def check_lower_bound(self, row_count: int) -> None:
        """Raise `TooManyPatterns` if a result of at least `row_count` rows is too large."""
        if row_count > self.max_rows:
            raise self.make_error()

    def make_error(self, subject: str = "") -> TooManyPatterns:
        """Return the error for too many rows, or for another `subject`."""
        subject = subject or f"More than {format_count(self.max_rows, self._noun)}"
        remedy = ", or raise ", Option("max_patterns"), " if you have the memory."
        return TooManyPatterns(f"{subject} {self._predicate}. ", *self._hint, *remedy)


def exceeds_limit(bitsets: Array, settings: Settings, limit: int, seed: int) -> bool:
    """Return whether the items' `bitsets` almost surely give more than `limit` itemsets.

    The estimate is Knuth's (1975) for the size of a search tree, with a population of nodes at
    each depth. It is unbiased. So while the true number is within the limit, the running product
    of estimate / limit is a supermartingale, and reaches `MIN_EVIDENCE` with a probability of at
    most 1 / `MIN_EVIDENCE` (Ville's inequality).
    """
    generator, evidence = np.random.default_rng(seed), 1.0
    for _ in range(MAX_ROUNDS):
        evidence *= estimate_count(bitsets, settings, generator) / limit
        if not 1 < evidence < MIN_EVIDENCE:
            break
    return evidence >= MIN_EVIDENCE


def estimate_count(bitsets: Array, settings: Settings, generator: np.random.Generator) -> float:
    """Estimate the number of closed or maximal itemsets, from bitsets in descending frequency."""
    columns, items = np.ascontiguousarray(bitsets.T).view(np.uint64), np.arange(len(bitsets))
    # The sampled nodes: their covers, closures, each item's count there, last item, and weight.
    covers, closures = (
        np.full((1, len(columns)), -1).view(np.uint64),
        np.zeros((1, len(items)), bool),
    )
    counts = np.bitwise_count(columns).sum(axis=0, dtype=np.int32)[None]
    last_items, weights, total = np.array([len(items)]), np.ones(1), 0.0
    while True:
        is_child = (counts >= settings.min_count) & ~closures & (items < last_items[:, None])
        parents, children = np.nonzero(is_child)
        if not len(parents):
            return total
        # A child with more baskets and more items left to add has a larger subtree.
        child_counts = counts[parents, children]
        scores = weights[parents] * (child_counts - settings.min_count + 1) * (1 + children)
        scores /= scores.sum()
        drawn, repeats = np.unique(
            generator.choice(len(scores), SAMPLE_SIZE, p=scores), return_counts=True
        )
        parents, last_items = parents[drawn], children[drawn]
        weights = weights[parents] * repeats / (SAMPLE_SIZE * scores[drawn])
        covers = covers[parents] & columns.T[last_items]
        counts = np.zeros((len(covers), len(items)), np.int32)
        for cover_words, item_words in zip(covers.T, columns, strict=True):
            counts += np.bitwise_count(cover_words[:, None] & item_words)
        parent_closures, closures = closures[parents], counts == child_counts[drawn, None]
        is_duplicate = (closures & ~parent_closures & (items > last_items[:, None])).any(axis=1)
        weights[is_duplicate | (closures.sum(axis=1) > settings.max_len)] = 0
        counts[weights == 0] = 0
        is_extended = ((counts >= settings.min_count) & ~closures).any(axis=1)
        total += weights[~(is_extended & settings.maximal)].sum()
