"""The cache of fitted models of `movierec recommend`. It is owner-only, and holds no profile."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

import movierec
from movierec.cli.output import print_remark
from movierec.core.errors import InputError
from movierec.data.dataset import Dataset
from movierec.data.loading import locate_source
from movierec.io.files import Member
from movierec.io.hashing import hash_source_code, hash_value, stat_files
from movierec.io.paths import get_cache_directory, resolve_user_path
from movierec.recommenders import Recommender, WeightedRules, favoured_model

# Enough for a few data sets and thresholds, and for two models of ML-32M.
MAX_MODELS, MAX_BYTES = 8, 2 * 2**30
_HASH = "[0-9a-f]" * 16


def fit_anonymously(data: Dataset, min_rating: float) -> Recommender:
    """Fit the default model to `data` without its user ids and timestamps."""
    user_ids = pd.factorize(data.ratings["user_id"])[0]
    data = data.with_ratings(data.ratings.assign(user_id=user_ids).drop(columns="timestamp"))
    try:
        return favoured_model(min_rating=min_rating).fit(data)
    except InputError:  # SparseRules rejects data in which no movie has five likes.
        return WeightedRules(min_rating=min_rating).fit(data)


def get_cache_path(source: str | None, options: Mapping[str, Any], min_rating: float) -> Path:
    """Return the file of the default model for `load(source, **options)`.

    Its name has two hashes: of the arguments, and of the state of the data files and the code.
    """
    files = [file for table in locate_source(source)[1].values() for file in table]
    if options.get("movies") and (titles := resolve_user_path(options["movies"])).exists():
        files.append(titles)
    paths = sorted({(f.archive if isinstance(f, Member) else f).resolve() for f in files})
    key = hash_value([movierec.__file__, paths, dict(options), min_rating])
    state = hash_value([stat_files(paths), hash_source_code()])
    return get_cache_directory() / "models" / f"{key}-{state}.npz"


def read_model(file: Path) -> Recommender | None:
    """Return the cached model, and mark it as recently used."""
    with suppress(InputError, OSError):  # absent, damaged, or evicted by another process
        model = movierec.recommenders.load(file)
        file.touch(0o600)
        return model
    return None


def write_model(model: Recommender, file: Path) -> None:
    """Cache `model`, or else print why that failed."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.chmod(0o700)
        model.save(file)
        file.chmod(0o600)
        _evict_models(file)
    except (InputError, OSError) as error:
        print_remark(f"The model was not cached ({error}). Set MOVIEREC_CACHE to move the cache.")


def _evict_models(newest: Path) -> None:
    """Delete outdated files, and the least recently used past the limits, temporary or not."""
    with suppress(FileNotFoundError):  # Another process is evicting too.
        total_bytes = newest.stat().st_size
        stats = {
            file: file.stat() for file in newest.parent.glob(f"*{_HASH}.npz") if file != newest
        }
        for model_count, file in enumerate(
            sorted(stats, key=lambda file: -stats[file].st_mtime_ns), 2
        ):
            total_bytes += stats[file].st_size
            is_outdated = file.name[:16] == newest.name[:16]
            if is_outdated or model_count > MAX_MODELS or total_bytes > MAX_BYTES:
                file.unlink()
