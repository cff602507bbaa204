"""Apply rules to baskets: find the best items that each basket lacks.

Rules fire in order of rank on a tile of baskets, with one bit for each basket, until every basket
of the tile has its offers.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy import uintp
from scipy.sparse import eye_array

from movierec.core import parallel
from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.checks import require_local
from movierec.core.baskets.from_rows import pack_long
from movierec.core.baskets.vocabulary import LIKED, Vocabulary
from movierec.core.errors import InputError
from movierec.core.id_map import IdMap, to_label_array
from movierec.core.jit import Array, kernel
from movierec.core.kernels.simd import count_trailing_zeros
from movierec.core.progress import Progress
from movierec.core.results.item_lists import build_tuples
from movierec.core.results.sorting import argsort_stable
from movierec.core.rules import Rules
from movierec.core.validation import check_integer
from movierec.data.titles.catalogue import Catalogue
from movierec.mining.condensed.kernels.covers import build_bitsets

TILE_BASKETS = 4096  # an item's bitset is 8 cache lines
_MAX_TILE_BITS = 2**28  # bounds the memory of a tile: its baskets times the rules' items


def apply_rules(
    rules: Rules, baskets: Any, n: int, by: str | None, item_types: Any, titles: bool
) -> pd.DataFrame:
    """Implement `Rules.apply`, which documents the parameters."""
    n, tree, vocabulary = check_integer(n, "n"), rules.tree, rules.baskets.vocabulary
    is_lists = not isinstance(baskets, BasketSource)
    local = Baskets.from_transactions(baskets) if is_lists else require_local(baskets, "apply")
    ids = to_label_array(baskets.keys()) if isinstance(baskets, Mapping | pd.Series) else local.ids
    labels = _resolve_labels(local.vocabulary, vocabulary, is_lists)

    order = np.arange(len(rules))
    if by is not None:
        values = rules.measure(by)
        order = argsort_stable(values)[: np.count_nonzero(pd.notna(values))]
    if item_types is not None:
        is_offered = vocabulary.match_types(item_types)
    else:
        is_offered = (vocabulary.item_types == LIKED) | (vocabulary.catalogue is None)
    codes = np.where(
        is_offered[tree.item_order], np.arange(len(tree.item_order), dtype=np.int32), -1
    )
    offsets, items = tree.list_items(rules.consequents[order], codes)
    n = max(1, min(n, int(np.count_nonzero(np.bincount(items + 1)[1:]))))
    rule_lists = *tree.list_items(rules.antecedents[order]), offsets, items
    sizes, offers = _find_offers(rules, rule_lists, local, labels, n)

    rows = order[np.searchsorted(offsets, offers, side="right") - 1]
    fired, items = rules.take(rows), items[offers]
    columns: dict[str, Any] = {
        "basket": ids.repeat(sizes),
        "rank": 1 + np.arange(len(offers)) - (np.cumsum(sizes) - sizes).repeat(sizes),
        "item": pd.Series(tree.labels[items], dtype=tree.labels.dtype).infer_objects(),
    }
    if vocabulary.catalogue is not None:
        columns["title"] = pd.Series(vocabulary.names(tree.labels.tolist())).array.take(items)
    columns["rule"] = rows
    columns["antecedents"] = build_tuples(tree, fired.antecedents, titles)
    columns["consequents"] = build_tuples(tree, fired.consequents, titles)
    for name in "count", "support", "confidence", "lift", *rules.extras:
        columns[f"rule_{name}" if name in columns else name] = fired.measure(name)
    if by is not None and by not in columns:
        columns[by] = values[rows]
    return pd.DataFrame(columns, copy=False)


def _resolve_labels(source: Vocabulary, target: Vocabulary, is_strict: bool) -> list[Any]:
    """Return the labels of `source`, with titles replaced by the movie ids of `target`.

    An unknown title raises an error if `is_strict`, and otherwise matches no rule.
    """
    labels, unknown = source.labels.tolist(), np.flatnonzero(source.map_to(target) < 0).tolist()
    catalogue = target.catalogue
    if len(unknown) == len(labels):
        by_text = {str(label): label for label in target.labels.tolist()}
        similar = [label for label in labels if str(label) in by_text]
        if similar and not (is_strict and catalogue is not None and isinstance(similar[0], str)):
            raise InputError(
                f"The baskets hold {similar[0]!r} where the rules hold "
                f"{by_text[str(similar[0])]!r}. Give the items of both as numbers, or as text."
            )
    if isinstance(catalogue, Catalogue) and source.catalogue is None:
        rows = [row for row in unknown if isinstance(labels[row], str)]
        texts = [labels[row] for row in rows]
        movies = (
            map(target.resolve_label, texts) if is_strict else catalogue.match(texts)["movie_id"]
        )
        for row, movie in zip(rows, movies, strict=True):
            labels[row] = labels[row] if movie is pd.NA else movie
    return labels


def _find_offers(
    rules: Rules,
    rule_lists: tuple[Array, Array, Array, Array],
    baskets: Baskets,
    labels: list[Any],
    n: int,
) -> tuple[Array, Array]:
    """Return each basket's number of offers, and their indices into the consequents' items."""
    vocabulary, item_count = rules.baskets.vocabulary, len(rules.tree.item_order)
    # Each of `labels` matches its own item and that item's categories. The last row is for -1.
    matches = eye_array(len(vocabulary), dtype=bool) + vocabulary.build_implication_matrix()
    matches.resize(len(vocabulary) + 1, len(vocabulary))
    ranks = matches.tocsr()[vocabulary.get_indices(labels)][:, rules.tree.item_order]
    rated, rated_rows = baskets.packed, np.arange(len(baskets))
    if baskets.rated is not None:
        table = baskets.rated[baskets.rated["user_id"].isin(baskets.ids)]
        rated, rated_ids, users = pack_long(table["user_id"], table["movie_id"])
        rated_rows, labels = IdMap(users).get_indices(baskets.ids), rated_ids.tolist()
    # "liked Heat" and "disliked Heat" share a movie, and a rating of it excludes both.
    get_movie_id = vocabulary.get_movie_id
    movie_of_rank, movies = pd.factorize(to_label_array(map(get_movie_id, rules.tree.labels)))
    movie_indices = IdMap(movies).get_indices(map(get_movie_id, labels)).astype(np.int32)

    def match_tile(span: tuple[int, int]) -> tuple[Array, Array]:
        tile, tile_rated = (
            baskets.packed.take(np.arange(*span)),
            rated.take(rated_rows[slice(*span)]),
        )
        width = (span[1] - span[0] + 63) // 64
        matched = ranks[tile.indices]
        indptr = matched.indptr[tile.indptr].astype(np.int64)
        contained = build_bitsets(indptr, matched.indices.astype(np.int32), item_count, width)
        seen = build_bitsets(
            tile_rated.indptr, movie_indices[tile_rated.indices], len(movies), width
        )
        sizes = np.zeros(span[1] - span[0], np.int64)
        offers = np.empty((len(sizes), n), np.int64)
        _fire_rules(*rule_lists, contained, contained | seen[movie_of_rank], sizes, offers)
        progress.advance()
        return sizes, offers[np.arange(n) < sizes[:, None]]

    word_count = max(1, min(TILE_BASKETS, _MAX_TILE_BITS // max(item_count, 32 * n)) // 64)
    tiles = parallel.split_range(len(baskets), 64 * word_count) or [(0, 0)]
    with Progress() as progress:
        progress.start_stage("Applying rules", len(tiles))
        sizes, offers = zip(*parallel.map_in_threads(match_tile, tiles), strict=True)
    return np.concatenate(sizes), np.concatenate(offers)


@kernel
def _fire_rules(
    antecedent_offsets: Array,
    antecedent_items: Array,
    consequent_offsets: Array,
    consequent_items: Array,
    contained: Array,
    excluded: Array,
    sizes: Array,
    offers: Array,
) -> None:
    """Fill each basket's row of `offers` with indices into `consequent_items`, and its `sizes`.

    For each item, `contained` has the baskets that contain it, and `excluded` those that must not
    be offered it.
    """
    word_count, pending_count = contained.shape[1], len(sizes)
    pending, matches = np.zeros(word_count, np.int64), np.empty(word_count, np.int64)
    for basket in range(pending_count):
        pending[basket >> 6] |= 1 << (basket & 63)
    for rule in range(len(antecedent_offsets) - 1):
        for index in range(consequent_offsets[rule], consequent_offsets[rule + 1]):
            if consequent_items[index] < 0:
                continue
            exclusions, any_match = excluded[uintp(consequent_items[index])], 1
            for word in range(word_count):
                matches[word] = pending[word] & ~exclusions[word]
            cursor = antecedent_offsets[rule + 1]
            while any_match and cursor > antecedent_offsets[rule]:  # the rarest item is last
                cursor -= 1
                bitset, any_match = contained[uintp(antecedent_items[uintp(cursor)])], 0
                for word in range(word_count):
                    matches[word] &= bitset[word]
                    any_match |= matches[word]
            for word in range(word_count if any_match else 0):
                bits = matches[word]
                exclusions[word] |= bits
                while bits:
                    bit = count_trailing_zeros(bits)
                    bits &= bits - 1
                    basket = 64 * word + bit
                    offers[basket, sizes[basket]] = index
                    sizes[basket] += 1
                    if sizes[basket] == offers.shape[1]:
                        pending[word] &= ~(1 << bit)
                        pending_count -= 1
        if not pending_count:
            break
