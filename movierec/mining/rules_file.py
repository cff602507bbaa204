"""The Parquet format of `Rules.save`: a row for each rule, and a JSON header in the metadata.

docs/rules-at-work.md specifies the format. Every later release must open each version of it, so
the keys here are literal strings, independent of Python names.
"""

import json
import os
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from movierec.core import parallel
from movierec.core.baskets.baskets import Baskets
from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.counting.csr import compute_offsets
from movierec.core.errors import InputError, MovierecError, Option, TooManyPatterns
from movierec.core.id_map import IdMap, to_label_array
from movierec.core.jit import Array
from movierec.core.results.item_lists import build_arrow_lists, format_itemsets, to_arrow_labels
from movierec.core.rules import Rules
from movierec.data.export import get_table_format
from movierec.data.titles.catalogue import Catalogue
from movierec.io.paths import atomic_path, resolve_user_path
from movierec.mining.recount import build_prefix_tree
from movierec.mining.saved_baskets import SavedBaskets
from movierec.mining.statistics.rule_tests import RECORDED_PREFIXES, choose_default_test, run_test

VERSION = 2
MAX_RECORDED_RULES = 200_000  # testing more would take several times as long as writing them
_MAX_SUBSETS = 5_000_000  # of all antecedents; improvement counts each, for the same reason
_ROW_GROUP_SIZE = 2**17  # bounds the memory for writing
_HEADER_KEY, _CHECKSUM_KEY = b"movierec.rules", b"movierec.rules.crc32"
_SIDES = "antecedents", "consequents"
_MEASURES = "count", "support", "confidence", "lift", "antecedent support", "consequent support"
_RECORDED_PREFIX = "recorded."


def write_rules(rules: Rules, path: str | os.PathLike[str]) -> None:
    """Write `rules` to `path` atomically, one row group at a time."""
    get_table_format(path, ["Parquet"])
    tree, recorded = rules.tree, _compute_recorded_columns(rules)
    stored_labels = to_arrow_labels(tree.labels)
    if len(stored_labels.unique()) < len(stored_labels):  # such as 7 and "7"
        stored_labels = pa.array(map(repr, tree.labels.tolist()), pa.large_string())
    fields = _build_header(rules, stored_labels, list(recorded))
    header = json.dumps(fields, default=_convert_to_json).encode()

    def build_row_group(rows: slice) -> pa.Table:
        part, columns = rules.take(rows), {}
        for name, nodes in zip(_SIDES, (part.antecedents, part.consequents), strict=True):
            columns[name] = build_arrow_lists(tree, nodes, stored_labels)
            if fields["movies"] is not None:
                columns[f"{name}.titles"] = pa.array(format_itemsets(tree, nodes), pa.string())
        arrays = {name: part.measure(name) for name in (*_MEASURES, *rules.extras)}
        arrays |= {_RECORDED_PREFIX + name: values[rows] for name, values in recorded.items()}
        for name, values in arrays.items():
            columns[name] = pa.array(values, pa.string() if values.dtype == object else None)
        return pa.table(columns)

    schema = build_row_group(slice(0)).schema
    options = {"compression": "zstd", "store_schema": False, "write_page_checksum": True}
    with atomic_path(path) as file, pq.ParquetWriter(file, schema, **options) as writer:
        for span in parallel.split_range(len(rules), _ROW_GROUP_SIZE):
            writer.write_table(build_row_group(slice(*span)))
        writer.add_key_value_metadata({_HEADER_KEY: header, _CHECKSUM_KEY: str(zlib.crc32(header))})


def _compute_recorded_columns(rules: Rules) -> dict[str, Array]:
    """Compute the columns that need the baskets, if that is quick."""
    if rules.order or len(rules) > MAX_RECORDED_RULES or not isinstance(rules.baskets, Baskets):
        return rules.recorded
    recorded = {
        RECORDED_PREFIXES[test] + name: values
        for test in dict.fromkeys(["size", choose_default_test(rules)])
        for name, values in run_test(rules, test).items()
    }
    if np.exp2(np.minimum(rules.tree.lengths[rules.antecedents], 64.0)).sum() <= _MAX_SUBSETS:
        recorded["improvement"] = rules.measure("improvement")
    return recorded


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, np.number):
        return value.item()
    raise InputError(f"Rules can be saved if items are numbers, text or tuples, got {value!r:.60}.")


def _build_header(rules: Rules, stored_labels: pa.Array, recorded: list[str]) -> dict[str, Any]:
    """Build the header, with only the items and titles that the rules or their cohort contain."""
    tree, vocabulary, movies = rules.tree, rules.baskets.vocabulary, None
    ranks = np.unique(tree.list_items(pd.unique(rules.paired_nodes))[1])
    labels = tree.labels[ranks].tolist()
    if isinstance(vocabulary.catalogue, Catalogue):
        table = vocabulary.catalogue.raw_movies[["movie_id", "title", "year"]]
        movie_ids = list(map(vocabulary.get_movie_id, [*labels, *rules.baskets.targets]))
        table = table[table["movie_id"].isin(movie_ids)]
        movies = {name: table[name].to_numpy(object, na_value=None).tolist() for name in table}
    return {
        "version": VERSION,
        "rules": len(rules),
        "baskets": len(rules.baskets),
        "min_count": rules.min_count,
        "max_len": rules.max_len,
        "min_confidence": rules.min_confidence,
        "max_consequents": rules.max_consequents,
        "order": rules.order,
        "hypotheses": list(rules.hypotheses.items()),
        "extras": list(rules.extras),
        "assigned": sorted(rules.assigned),
        "recorded": recorded,
        "targets": rules.baskets.targets,
        "items": labels,
        "items_as_stored": stored_labels.take(ranks).to_pylist(),
        "item_types": vocabulary.item_types[tree.item_order[ranks]].tolist(),
        "item_counts": rules.baskets.counts[tree.item_order[ranks]].tolist(),
        "movies": movies,
    }


def read_rules(path: str | os.PathLike[str], max_patterns: int) -> Rules:
    """Read a file of any version, or raise `TooManyPatterns` above `max_patterns` rules."""
    file = resolve_user_path(path)
    if not file.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with file.open("rb") as raw, pq.ParquetFile(raw, page_checksum_verification=True) as reader:
            header = _parse_header(reader.metadata.metadata or {}, path)
            if reader.metadata.num_rows > max_patterns:
                raise TooManyPatterns(
                    f"{path} contains {reader.metadata.num_rows:,} rules. Raise ",
                    *(Option("max_patterns"), " if you have the memory."),
                )
            recorded = [_RECORDED_PREFIX + name for name in header["recorded"]]
            table = reader.read([*_SIDES, *_MEASURES, *header["extras"], *recorded])
        return _restore_rules(header, table)
    except MovierecError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"{path} is damaged, or is not a file that rules.save wrote. Copy or save it again."
        ) from error


def _parse_header(metadata: Mapping[bytes, bytes], path: Any) -> dict[str, Any]:
    if _HEADER_KEY not in metadata:
        raise InputError(
            f"{path} was not written by rules.save, or another program has rewritten it. A table "
            "from to_parquet opens with pandas.read_parquet."
        )
    header = json.loads(metadata[_HEADER_KEY])
    if header["version"] > VERSION:
        raise InputError(
            f"{path} is in version {header['version']} of the format, from a newer movierec. This "
            f"one reads up to version {VERSION}: upgrade it."
        )
    _check_field(int(metadata[_CHECKSUM_KEY]) == zlib.crc32(metadata[_HEADER_KEY]), "checksum")
    return header


def _check_field(is_valid: Any, name: str) -> None:
    if not is_valid:
        raise ValueError(f"invalid {name}")


def _restore_tuples(value: Any) -> Any:
    return tuple(map(_restore_tuples, value)) if isinstance(value, list) else value


def _restore_vocabulary(header: dict[str, Any]) -> Vocabulary:
    labels, catalogue = to_label_array(map(_restore_tuples, header["items"])), None
    if header["movies"] is not None:
        table = pd.DataFrame(header["movies"]).astype({"title": object, "year": "Int64"})
        rating_counts = table.set_index("movie_id").get("ratings")  # only in version 1
        movies = table[["movie_id", "title", "year"]].assign(genres=[[]] * len(table))
        catalogue = Catalogue(movies, rating_counts)
    if header["version"] == 1:  # it holds the whole catalogue
        return Vocabulary(labels, catalogue)
    return Vocabulary(
        labels, catalogue, None, np.array(header["item_types"], object), is_partial=True
    )


def _restore_rules(header: dict[str, Any], table: pa.Table) -> Rules:
    def read_column(name: str) -> Array:
        return table[name].to_numpy().copy()

    basket_count, item_counts = header["baskets"], np.array(header["item_counts"], np.int32)
    baskets = SavedBaskets(basket_count, _restore_vocabulary(header), item_counts)
    baskets.targets = _restore_tuples(header["targets"])
    counts = read_column("count")
    supports = np.nan_to_num([read_column("antecedent support"), read_column("consequent support")])
    side_counts = np.rint(basket_count * supports)
    _check_field(len(table) == header["rules"], "number of rules")
    _check_field(
        ((counts >= 0) & (side_counts >= 0) & (side_counts <= basket_count)).all(), "count"
    )
    lists = pa.concat_arrays([table[side].combine_chunks() for side in _SIDES])
    sizes, encoded = lists.value_lengths().to_numpy(), lists.flatten().dictionary_encode()
    items = IdMap(header["items_as_stored"]).get_indices(encoded.dictionary.to_pylist())
    _check_field(sizes.all() and (items >= 0).all(), "items")
    items = items.astype(np.int32)[encoded.indices.to_numpy()]
    tree, nodes = build_prefix_tree(baskets, compute_offsets(sizes), items, side_counts.ravel())
    return Rules(
        tree,
        nodes[: len(table)],
        nodes[len(table) :],
        counts.astype(np.int32),
        min_count=header["min_count"],
        max_len=header["max_len"],
        min_confidence=header["min_confidence"],
        max_consequents=header["max_consequents"],
        extras={name: read_column(name) for name in header["extras"]},
        hypothesis_counts=dict(header["hypotheses"]),
        assigned=frozenset(header["assigned"]),
        order=header["order"],
        recorded={name: read_column(_RECORDED_PREFIX + name) for name in header["recorded"]},
    )
