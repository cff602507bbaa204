"""A fitted model as one file: a zip of numpy arrays and a JSON header, with no pickle.

The header holds the catalogue, the links, the user ids and the encoded model, in which each array
is replaced by its name in the zip. The keys are independent of private Python names:

- A model's key is its public class name, and a parameter's key is its public name.
- `stored = {"key": "attribute"}` declares what a model, or an object within it, has learned.
  A tuple of attribute names, as users' models may give, uses those names as the keys.
- `stored_parts = {"key": class_or_function}` declares what else the attributes may refer to.
- `migrate_saved` converts the values of an older format.

A key never changes once it is released. The fixtures of every format enforce that.
"""

import json
import os
import zlib
from collections.abc import Mapping
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from movierec import recommenders
from movierec.core.errors import InputError
from movierec.data.titles.catalogue import Catalogue
from movierec.io.paths import atomic_path, resolve_user_path
from movierec.recommenders.histories import Histories
from movierec.recommenders.model import Model, TrainingData
from movierec.recommenders.movie_index import MovieIndex

VERSION = 3
# Keys of the training ratings, and their attributes in `Histories`, in the order of `from_arrays`.
_HISTORY_KEYS = {
    "starts": "indptr",
    "movies": "movies",
    "stars": "stars",
    "liked": "liked",
    "days": "days",
}
_CSR_ARRAYS = "data", "indices", "indptr"
_CORRUPTION_ERRORS = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError),
)


def write_model(path: str | os.PathLike[str], model: Model) -> None:
    """Write `model` atomically. A file with users' ratings is readable by its owner only."""
    data, learned_arrays = model.training_data, dict[int, tuple[str, np.ndarray]]()
    if not model.stores_ratings:
        data = data._replace(user_ids=data.user_ids[:0], train=data.train.take([]), description="")
    movies = data.movie_index.catalogue.raw_movies
    header = {
        "version": VERSION,
        "model": _encode(model, learned_arrays),
        "has_stars": data.has_stars,
        "description": data.description,
        "movies": _encode_frame(movies[["movie_id", "title", "year", "genres"]]),
        "links": _encode_frame(model.links),
        "users": _encode_frame(data.user_ids.to_frame(name="user_id")),
    }
    text = json.dumps(header, default=lambda value: value.tolist())
    arrays: dict[str, Any] = {key: getattr(data.train, name) for key, name in _HISTORY_KEYS.items()}
    arrays |= dict(learned_arrays.values()) | {"popularity": model.rating_counts}
    with (
        atomic_path(path, owner_only=model.stores_ratings) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_model[M: Model](path: str | os.PathLike[str], model_class: type[M]) -> M:
    """Read a saved model, which must be a `model_class` or a built-in subclass of it."""
    try:
        with (
            resolve_user_path(path).open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays,
        ):
            header = json.loads(arrays["header"].tobytes())
            if header["version"] > VERSION:
                raise InputError(
                    f"{path} was saved by a newer movierec (format {header['version']}, and this "
                    f"one reads {VERSION}). Upgrade movierec, or fit the model again."
                )
            if header["version"] == 1:
                header |= _convert_version_1(header)
            name = header["model"]["model"]
            if not issubclass(_find_class(name, model_class) or object, model_class):
                raise InputError(f"{path} holds a {name!r} model. Load it with that class.")
            return _decode(header, arrays, model_class)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path} is damaged, or is not a saved model. Fit the model and save it again."
        ) from error


def _get_stored_keys(instance: Any) -> Mapping[str, str]:
    stored = instance.stored
    return stored if isinstance(stored, Mapping) else {name.lstrip("_"): name for name in stored}


def _encode(root: Model, arrays: dict[int, tuple[str, np.ndarray]]) -> Any:
    """Convert `root` to JSON. Each array is added to `arrays` once, by `id`, with its name."""
    part_keys: dict[Any, str] = {}

    def encode_attributes(instance: Any) -> dict[str, Any]:
        keys = _get_stored_keys(instance)
        return {key: encode(getattr(instance, name)) for key, name in keys.items()}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"array": arrays.setdefault(id(value), (f"array_{len(arrays)}", value))[0]}
        if issparse(value):
            parts = [getattr(value.tocsr(), name) for name in _CSR_ARRAYS]
            return {"sparse": encode(parts), "shape": value.shape}
        if isinstance(value, list | tuple):
            return [encode(element) for element in value]
        if isinstance(value, dict):
            return {"dict": {key: encode(element) for key, element in value.items()}}
        if isinstance(value, Model):
            name = type(value).__name__
            if value.stored is None or _find_class(name, type(root)) is not type(value):
                raise InputError(
                    f"{name} cannot be saved. Built-in models that need no extra can be. "
                    "A custom class can be saved, outside a hybrid, if its `stored` names the "
                    "attributes that it learns."
                )
            part_keys.update({part: key for key, part in value.stored_parts.items()})
            learned = (
                {"learned": encode_attributes(value)} if hasattr(value, "training_data") else {}
            )
            return {"model": name, "params": encode(value.params)["dict"], **learned}
        if type(value) in part_keys:
            return {"part": part_keys[type(value)], "learned": encode_attributes(value)}
        if callable(value) and value in part_keys:
            return {"function": part_keys[value]}
        if not isinstance(value, np.generic | str | int | float | None):
            raise InputError(f"{value!r:.80} cannot be saved without pickle.")
        return value

    return encode(root)


def _decode(header: dict[str, Any], arrays: Mapping[str, Any], root_class: type[Model]) -> Any:
    """Invert `_encode`. A file can name only models and their `stored_parts`."""
    training_data, parts = _decode_training_data(header, arrays), dict[str, Any]()

    def decode(value: Any) -> Any:
        match value:
            case list():
                return [decode(element) for element in value]
            case {"array": name}:
                return arrays[name]
            case {"sparse": csr_arrays, "shape": shape}:
                return _check_indices(csr_array(tuple(decode(csr_arrays)), tuple(shape)))
            case {"dict": values}:
                return {key: decode(element) for key, element in values.items()}
            case {"function": key}:
                return parts[key]
            case {"part": key, "learned": learned}:
                return _restore_attributes(object.__new__(parts[key]), decode({"dict": learned}))
            case {"model": name, "params": params}:
                model_class = _find_class(name, root_class)
                parts.update(model_class.stored_parts)
                params = decode({"dict": params})
                learned = decode({"dict": value["learned"]}) if "learned" in value else None
                model_class.migrate_saved(params, learned, header["version"])
                model = model_class(**params)
                if learned is None:
                    return model
                model.attach_training_data(training_data)
                return _restore_attributes(model, learned)
        return value

    return decode(header["model"])


def _restore_attributes(instance: Any, learned: dict[str, Any]) -> Any:
    for key, name in _get_stored_keys(instance).items():
        setattr(instance, name, learned[key])
    return instance


def _find_class(name: str, model_class: type[Model]) -> Any:
    """Return `model_class` or the public model class with this `name`, or None."""
    if name == model_class.__name__:
        return model_class
    candidate = getattr(recommenders, name, None)
    return candidate if isinstance(candidate, type) and issubclass(candidate, Model) else None


def _convert_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Convert a WeightedRules or an EASE of format 1, which counted dislikes as "rated"."""
    size = len(header["movies"]["movie_id"][1])
    learned = {name: {"array": name} for name in ("frequent", "weights")}
    rare = {"sparse": [{"array": f"rare_{name}"} for name in _CSR_ARRAYS], "shape": [size, size]}
    model = {"model": header["kind"], "params": header["params"]}
    model["learned"] = learned | {"rare": rare, "ignored_below": -np.inf}
    return {"model": model, "has_stars": True, "description": ""}


def _decode_training_data(header: dict[str, Any], arrays: Mapping[str, Any]) -> TrainingData:
    movies = _decode_frame(header["movies"])
    users = pd.Index(_decode_frame(header["users"])["user_id"])
    train = Histories.from_arrays(*(arrays[key] for key in _HISTORY_KEYS), n_movies=len(movies))
    _check_indices(csr_array((train.liked, train.movies, train.indptr), (len(users), len(movies))))
    popularity = arrays["popularity"] if header["version"] >= 3 else train.counts
    index = MovieIndex(Catalogue(movies, pd.Series(popularity, movies["movie_id"])))
    links = _decode_frame(header["links"])
    return TrainingData(index, users, train, header["has_stars"], header["description"], links)


def _check_indices(matrix: csr_array) -> csr_array:
    """Return `matrix` if its indices are in range. scipy's loops do not check them."""
    matrix.check_format()
    return matrix


def _encode_frame(frame: pd.DataFrame) -> dict[str, Any]:
    return {
        name: [str(column.dtype), column.astype(object).where(column.notna(), None).tolist()]
        for name, column in frame.items()
    }


def _decode_frame(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: pd.Series(values, dtype=dtype) for name, (dtype, values) in columns.items()}
    )
