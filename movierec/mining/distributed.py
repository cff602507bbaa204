"""Baskets whose partitions are futures on a Dask cluster, and the miner's counter over them.

Everything on the workers is a task's result and never scattered data, so Dask can recompute what
a lost worker stored. Dask is an optional dependency, so the functions import it.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial, reduce
from itertools import batched
from operator import add, attrgetter, call
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from movierec.core.baskets.base import BasketSource
from movierec.core.baskets.baskets import Baskets, BasketTimes
from movierec.core.baskets.csr import MAX_ENTRIES, encode_labels, pack_codes
from movierec.core.baskets.vocabulary import Vocabulary
from movierec.core.counting.counters import Candidates, Counter, Pairs, create_local_counter
from movierec.core.counting.csr import CsrBaskets, compute_offsets
from movierec.core.counting.partitions import Function, Partitions
from movierec.core.errors import InputError, Option
from movierec.core.id_map import to_label_array
from movierec.core.jit import Array
from movierec.core.validation import reject_options
from movierec.data.likes import STARS, is_like
from movierec.data.loading import load
from movierec.data.readers.ratings import RATING_COLUMNS, resolve_rating_columns
from movierec.data.readers.scales import Scale
from movierec.io.columns import choose_columns

if TYPE_CHECKING:
    from dask.dataframe import DataFrame
    from distributed import Client, Future

_FAN_IN = 8  # results that one task merges, so that no process loads those of all partitions
_BYTES_PER_ENTRY = 20  # of a worker's memory, for baskets that are gathered and mined
_PAIRS_PER_BLOCK = 2**20  # bounds the pair counts that a partition returns
_config_lock = Lock()  # Dask's configuration is global
_LOCAL_ATTRIBUTES = {"ids", "sample", "sizes", "take", "to_lists", "to_matrix", "to_onehot"}


class _Partition(NamedTuple):
    """One partition's baskets, with its own numbering of the items."""

    packed: CsrBaskets
    labels: Array
    times: BasketTimes | None


def distribute_baskets(
    source: Any,
    client: Any,
    basket: Any,
    item: Any,
    movies: Any,
    columns: Mapping[str, str] | None,
    reading: Mapping[str, Any],
    **likes: Any,
) -> ClusterBaskets:
    """Implement `Baskets.from_dask`. `reading` goes to `load`, and `likes` to `from_ratings`."""
    try:
        from dask import bag, delayed
        from distributed import default_client

        client = default_client(client)
    except ImportError as error:
        raise InputError(
            f"from_dask needs the extra `cluster` ({error}). In a clone, run "
            '`make install EXTRAS=cluster` or `pip install ".[cluster]"`.'
        ) from error
    except ValueError as error:
        raise InputError(
            "from_dask needs a cluster. Start one with dask.distributed.Client(), or connect to "
            'one with Client("tcp://scheduler:8786").'
        ) from error
    has_ratings = not isinstance(source, bag.Bag) and basket is None and item is None
    build: Callable[[Any], Baskets] = Baskets.from_transactions
    if has_ratings:
        source, reading = _select_rating_columns(
            _read_frame(source), columns or {}, reading, client
        )
        build = partial(_build_from_ratings, reading=reading, likes=likes)
        source = _shuffle_by_basket(source, "user_id", "movie_id")
    else:
        reject_options(
            "These baskets have no ratings", **{**reading, "implicit": reading["implicit"] or None}
        )
        if not isinstance(source, bag.Bag):
            source = _read_frame(source)
            build = partial(Baskets.from_frame, basket=basket, item=item)
            build(pd.DataFrame(columns=source.columns))  # rejects a wrong name before any work
            source = _shuffle_by_basket(source[[basket, item]], basket, item)
    futures = client.compute(
        [delayed(_build_partition)(build, rows) for rows in source.to_delayed()]
    )
    parts = ClusterPartitions(client, futures)

    label_arrays = parts.sum(lambda part: [part.labels])
    as_text = has_ratings and any(labels.dtype == object for labels in label_arrays)
    distinct = {label for labels in label_arrays for label in _convert_labels(labels, as_text)}
    if has_ratings and not distinct:
        raise InputError("No rating is a like. Lower ", Option("min_rating"), ".")
    vocabulary = Vocabulary(encode_labels(to_label_array(distinct))[2])
    if has_ratings or movies is not None:
        ids = pd.DataFrame({"user_id": 0, "movie_id": vocabulary.labels, "rating": 1.0})
        vocabulary.catalogue = load(ids, movies=movies).catalogue
    packed = parts.map(partial(_renumber_items, labels=vocabulary.labels, as_text=as_text))
    has_times = has_ratings and "timestamp" in source.columns
    return ClusterBaskets(packed, vocabulary, parts.map(attrgetter("times")) if has_times else None)


def _convert_labels(labels: Array, as_text: bool) -> list[Any]:
    """`load` converts a partition's text ids to integers if they all look like integers."""
    return list((labels.astype(str) if as_text else labels).tolist())


def _renumber_items(part: _Partition, labels: Array, as_text: bool) -> CsrBaskets:
    positions = Vocabulary(labels).get_indices(_convert_labels(part.labels, as_text))
    return pad_counts(pack_codes(part.packed.indptr, part.packed.indices, positions), len(labels))


def _read_frame(source: Any) -> DataFrame:
    """Return a Dask frame unchanged, or that of some Parquet files."""
    import dask.dataframe as dd

    if isinstance(source, dd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike | list):
        raise InputError(
            f"source must be a Dask DataFrame or Bag, or Parquet files, got {source!r:.60}."
        )
    try:
        frame = dd.read_parquet(source)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {source} as Parquet: {error}") from error
    if not len(frame.columns):
        raise InputError(f"There are no Parquet files at {source}. Check the path.")
    return frame


def _select_rating_columns(
    frame: DataFrame, columns: Mapping[str, str], reading: Mapping[str, Any], client: Any
) -> tuple[DataFrame, Mapping[str, Any]]:
    """Return the columns that `load` uses, and options that hold for every partition."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    header, requested = list(frame.columns), resolve_rating_columns(columns, Scale())
    if reading["implicit"]:
        unused = {"scale": reading["scale"], "unrated": reading["unrated"]}
        reject_options("A log has no ratings", **unused, columns=columns.get("rating"))
        del requested["rating"]
    indices = choose_columns("The Dask frame", header, requested, False)
    names = {header[indices[name]]: name for name in RATING_COLUMNS if name in indices}
    frame = frame[list(names)].rename(columns=names)
    if not reading["implicit"] and reading["scale"] is None:
        is_one = frame["rating"].isin(_list_log_values(reading))
        if all(client.compute(part.all()).result() for part in (is_one.partitions[0], is_one)):
            return frame[frame["rating"].isin([1])].drop(columns="rating"), {"implicit": True}
    return frame, reading


def _list_log_values(reading: Mapping[str, Any]) -> list[float]:
    """A rating column with only these values marks a log of views."""
    return [1] if reading["unrated"] is None else [1, reading["unrated"]]


def _build_from_ratings(
    ratings: pd.DataFrame, reading: Mapping[str, Any], likes: Mapping[str, Any]
) -> Baskets:
    has_default_scale = not reading["implicit"] and reading["scale"] is None
    if has_default_scale and ratings["rating"].dropna().isin(_list_log_values(reading)).all():
        reading = {**reading, "scale": STARS}  # one partition of one-star ratings is not a log
    data = load(ratings, **reading)
    if not is_like(data.ratings, likes["min_rating"], likes["relative"]).any():
        data = data.with_ratings(data.ratings[:0])  # which is no error for one partition
    return Baskets.from_ratings(data, **likes)


def _shuffle_by_basket(frame: DataFrame, basket: Any, item: Any) -> DataFrame:
    """Move all the rows with one id in the column `basket` to one partition."""
    from dask.dataframe.utils import make_meta

    convert = partial(_convert_ids, id_types=dict(frame.dtypes[[basket, item]]))
    return frame.map_partitions(convert, meta=make_meta(frame)).shuffle(basket, ignore_index=True)


def _convert_ids(rows: pd.DataFrame, id_types: Mapping[Any, Any]) -> pd.DataFrame:
    """Give a partition's ids the frame's types, so that equal ids hash equally."""
    rows = rows.copy(deep=False)
    for column, dtype in id_types.items():
        if pd.api.types.is_string_dtype(dtype):
            rows[column] = rows[column].convert_dtypes().astype("str").astype(dtype)
        elif dtype.kind in "iuf" and rows[column].dtype.kind not in "iuf":
            raise InputError(
                f"The ids under {column!r} are numbers in one partition and text in another. Give "
                'a Dask DataFrame whose id columns are converted with astype("str").'
            )
    return rows


def _build_partition(build: Callable[[Any], Baskets], rows: Any) -> _Partition:
    baskets = build(rows)
    if times := baskets.times:  # only the likes' times stay on the worker
        mask = np.asarray(times.mask)
        times = BasketTimes(
            times.event_keys[mask], times.timestamps[mask], mask[mask], times.basket_keys
        )
    return _Partition(baskets.packed, baskets.vocabulary.labels, times)


class ClusterPartitions(Partitions):
    """`Partitions` on the workers. Only sums and final results reach this process."""

    block_size = 2**20  # a task must outlast its scheduling

    def __init__(self, client: Client, futures: list[Future]) -> None:
        self.client, self.futures = client, futures

    def __len__(self) -> int:
        return len(self.futures)

    def get_slot_count(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def get_capacity(self) -> int:
        workers = self.client.scheduler_info()["workers"].values()
        limits = [worker["memory_limit"] // worker["nthreads"] for worker in workers]
        return min([MAX_ENTRIES // 2, *(limit // _BYTES_PER_ENTRY for limit in limits if limit)])

    def map(self, function: Function, *others: Any) -> ClusterPartitions:
        arguments = [self._send(function)] * len(self), self.futures, *(o.futures for o in others)
        return ClusterPartitions(self.client, self.client.map(call, *arguments, pure=False))

    def sum(self, function: Function) -> Any:
        return self._merge(self.map(function).futures, _add_all).result()

    def map_reduce(
        self, mapper: Function, merge: Function, finalize: Function, tasks: Sequence[Any]
    ) -> Iterator[Any]:
        submit = partial(self.client.submit, call, pure=False)
        remote_mapper, remote_finalize = self._send(mapper), self._send(finalize)
        # Few tasks run at a time, since their partial results wait in the workers' memory.
        running, max_running = deque["Future"](), 2 * self.get_slot_count()
        for task in map(self._send, tasks):
            parts = [submit(remote_mapper, future, task) for future in self.futures]
            running.append(submit(remote_finalize, self._merge(parts, merge), task))
            if len(running) >= max_running:
                yield running.popleft().result()
        yield from (future.result() for future in running)

    def _send(self, value: Any) -> Future:
        """Make `value` a task's result. The closure stops Dask from traversing a tuple."""
        import dask

        with (
            _config_lock,
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
        ):
            return self.client.submit(lambda: value, pure=False)

    def _merge(self, futures: Sequence[Future], merge: Function) -> Future:
        while len(futures) > 1:
            groups = batched(futures, _FAN_IN, strict=False)
            futures = [self.client.submit(merge, *group, pure=False) for group in groups]
        return futures[0]


def _add_all(*terms: Any) -> Any:
    return reduce(add, terms)


class ClusterCounter(Counter):
    """The miner's `Counter` as the sum of a local counter in each partition."""

    block_candidates = 2**18  # a task must outlast its scheduling

    def __init__(self, partitions: Partitions, items: Array, counts: Array) -> None:
        self._counts = counts[items].astype(np.int64)
        self._counters = partitions.map(partial(_PartitionCounter, items=items))
        self.block_cycles = 1_000_000_000 * len(partitions)

    def estimate_pair_cycles(self) -> Array:
        """Estimate each root's cost: that of counting, or of returning its pairs if higher."""
        partner_counts = np.arange(len(self._counts))
        returned = np.minimum(partner_counts, 100 * self._counts)
        counting = self._counts * (10 + partner_counts // 100)
        return np.maximum(counting, returned * (self.block_cycles // _PAIRS_PER_BLOCK))

    def count_pairs(self, first: int, end: int, min_count: int) -> Pairs:
        select = partial(_select_frequent_pairs, min_count=min_count)
        [pairs] = self._counters.map_reduce(
            _PartitionCounter.count_all_pairs, _add_all, select, [(first, end)]
        )
        return pairs

    def count(self, candidates: Candidates) -> Array:
        return np.array(self._counters.sum(lambda partition: partition.counter.count(candidates)))


class _PartitionCounter:
    def __init__(self, packed: CsrBaskets, items: Array) -> None:
        self.counter = create_local_counter(packed, items)

    def __sizeof__(self) -> int:
        """Dask spills by this size."""
        from dask.sizeof import sizeof

        return int(sizeof(vars(self.counter)))

    def count_all_pairs(self, span: tuple[int, int]) -> csr_array:
        """A pair that is rare in each partition may be frequent in their sum."""
        sizes, items, counts = self.counter.count_pairs(*span, 1)
        indptr = compute_offsets(sizes).astype(np.int32)
        return csr_array((counts, items, indptr), shape=(len(sizes), span[1]))


def _select_frequent_pairs(pairs: csr_array, _: Any, min_count: int) -> Pairs:
    pairs = pairs.multiply(pairs >= min_count).tocsr().sorted_indices()
    arrays = np.diff(pairs.indptr), pairs.indices, pairs.data
    return Pairs(*(array.astype(np.int32) for array in arrays))


class ClusterBaskets(BasketSource):
    """The result of `Baskets.from_dask`. This process stores only the items and their counts.

    Parameters
    ----------
    partitions : Partitions
        Of `CsrBaskets`, whose item indices follow `vocabulary`.
    vocabulary : Vocabulary
    times : Partitions or None
        Each partition's `Baskets.times`, for ratings with timestamps.
    """

    def __init__(self, partitions: Partitions, vocabulary: Vocabulary, times: Any) -> None:
        self._partitions, self.vocabulary, self.times = partitions, vocabulary, times
        totals = partitions.sum(lambda packed: np.append(packed.counts, len(packed.indptr) - 1))
        self._length, self.counts = int(totals[-1]), totals[:-1].astype(np.int32)
        if self._length > MAX_ENTRIES:
            raise InputError(
                f"from_dask takes at most {MAX_ENTRIES:,} baskets, got {totals[-1]:,}."
            )

    def __len__(self) -> int:
        return self._length

    def __getattr__(self, name: str) -> Any:
        if name not in _LOCAL_ATTRIBUTES:
            raise AttributeError(f"Baskets on a cluster have no attribute {name!r}.")
        raise InputError(
            f"`{name}` needs Baskets in this process, and these are on a cluster. Build them with "
            "Baskets.from_ratings or from_transactions."
        )

    @property
    def partitions(self) -> Partitions:
        return self._partitions

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        result = copy(self)
        result._partitions = self.partitions.map(partial(pad_counts, item_count=len(vocabulary)))
        result.counts = np.pad(self.counts, (0, len(vocabulary) - len(self.counts)))
        result.vocabulary = vocabulary
        return result

    def create_counter(self, item_order: Array) -> Counter:
        return ClusterCounter(self.partitions, item_order, self.counts)

    def _select_containing(self, indices: list[int]) -> Self:
        rows = self.partitions.map(lambda packed: np.flatnonzero(packed.contains_all(indices)))
        times = self.times and self.times.map(_take_times, rows)
        return type(self)(self.partitions.map(CsrBaskets.take, rows), self.vocabulary, times)


def pad_counts(packed: CsrBaskets, item_count: int) -> CsrBaskets:
    """Return `packed` with zero counts for the further items up to `item_count`."""
    return packed._replace(counts=np.pad(packed.counts, (0, item_count - len(packed.counts))))


def _take_times(times: Any, rows: Array) -> Any:
    return times._replace(basket_keys=times.basket_keys[rows])
