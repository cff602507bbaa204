"""A check of the data before any kernel starts, so that a download or an error occurs once."""

from collections.abc import Iterable, Mapping
from typing import Any

import movierec as mr
from movierec.core.errors import InputError, Option
from movierec.data.likes import binarize_ratings
from movierec.running.reading_options import BASKETS, RATINGS
from movierec.running.subprocesses import call_in_subprocess

_SOURCE_PARAMETERS = ("data", "baskets", "reading", "metadata", "min_rating")


def check_sources(parameter_sets: Iterable[Mapping[str, Any]]) -> tuple[str, int]:
    """Read each distinct data source other than the bundled sample, or raise its error.

    Return the sources' descriptions, and the largest number of ratings or basket items.
    """
    sources: dict[str, Any] = {}
    for values in parameter_sets:
        source = {name: values.get(name) for name in _SOURCE_PARAMETERS}
        source["reading"] = reading = source["reading"] or {}
        content, options = ("baskets", BASKETS) if source["baskets"] else ("ratings", RATINGS)
        if unsupported := reading.keys() - options.keys():
            raise InputError(Option(min(unsupported)), f" does not apply to {content}. Omit it.")
        if (
            source["data"] not in (None, "sample")
            or reading
            or source["baskets"]
            or source["metadata"]
        ):
            sources[repr(source)] = source
    # In this process, the allocator would retain the memory while the notebooks run.
    sizes = sources and call_in_subprocess(
        lambda: dict(_read_source(**source) for source in sources.values())
    )
    return " ".join(sizes), max(sizes.values(), default=0)


def _read_source(
    data: Any, baskets: Any, reading: dict[str, Any], metadata: Any, min_rating: float | None
) -> tuple[str, int]:
    if baskets:
        transactions = mr.read_baskets(baskets, **reading)
        return transactions.describe(), int(transactions.sizes.sum())
    dataset = mr.load(data or "sample", **reading)
    if min_rating is not None:
        binarize_ratings(dataset.ratings, min_rating)  # raises if the ratings are not stars
    if metadata:  # not joined, because notebook 09 can analyse a metadata table by itself
        mr.read_metadata(
            metadata, **{name: reading.get(name) for name in ("encoding", "day_first")}
        )
    return dataset.describe(), len(dataset.ratings)
