"""Text embeddings from a pretrained model, cached on disk so that each text is encoded once."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from importlib.util import find_spec
from itertools import batched
from typing import Any

import numpy as np

from movierec.core.errors import InputError, Option
from movierec.core.progress import Progress
from movierec.io.paths import get_cache_directory, resolve_user_path
from movierec.text.words import check_texts

DEFAULT_MODEL = "sentence-transformers/all-mpnet-base-v2"
SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_SIZE = 32  # each batch is committed to the cache, so an interruption loses at most this many


def embed_texts(texts: Iterable[str], model: str = DEFAULT_MODEL) -> np.ndarray:
    """Return an embedding of unit length for each text.

    Parameters
    ----------
    texts : iterable of str
        The texts. A missing value is an empty text.
    model : str
        A sentence-transformers model: its name on Hugging Face, or its directory.
    """
    if not isinstance(model, str) or not model.strip():
        raise InputError(
            Option("model"),
            f" must be a name such as {SMALL_MODEL!r}, or a directory, got {model!r:.80}.",
        )
    texts, model_key = check_texts(texts), _get_model_key(model)
    with _open_cache(model_key) as cache, Progress() as progress:
        query = "SELECT vector FROM vectors WHERE text = ?"
        rows = ((text, cache.execute(query, [_hash_text(text)]).fetchone()) for text in texts)
        blobs = {text: row[0] for text, row in rows if row}
        # Batches of similar lengths need the least padding.
        missing = sorted(set(texts) - set(blobs), key=lambda text: (-len(text), text))
        batches = list(batched(missing, BATCH_SIZE, strict=False))
        for batch in progress.track(batches, f"Encoding {len(missing):,} texts", len(batches)):
            vectors = _load_encoder(*model_key).encode(
                list(batch), normalize_embeddings=True, show_progress_bar=False
            )
            blobs.update(zip(batch, map(np.ndarray.tobytes, vectors.astype("<f4")), strict=True))
            with cache:
                records = ((_hash_text(text), blobs[text]) for text in batch)
                cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", records)
    values = np.frombuffer(bytearray().join(blobs[text] for text in texts), "<f4")
    return values.reshape(len(texts), -1 if texts else 0)


def is_installed() -> bool:
    """Return whether the extra `embeddings` is installed."""
    return find_spec("sentence_transformers") is not None


def _get_model_key(model: str) -> tuple[str, int]:
    """Return the name, or a directory and its modification time, which retraining changes."""
    directory = resolve_user_path(model)
    if not directory.is_dir():
        return model, 0
    times = (file.stat().st_mtime_ns for file in directory.rglob("*") if file.is_file())
    return str(directory.resolve()), max(times, default=0)


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


@contextmanager
def _open_cache(model_key: tuple[str, int]) -> Iterator[sqlite3.Connection]:
    """SQLite commits a batch atomically, and lets several processes share the file."""
    path = get_cache_directory() / "embeddings" / f"{_hash_text(repr(model_key)).hex()[:16]}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB)")
            yield cache
    except (OSError, sqlite3.DatabaseError) as error:
        raise InputError(
            f"Cannot use the embedding cache {path} ({error}). Delete it if it is corrupt, "
            "or set MOVIEREC_CACHE to a writable directory."
        ) from error


@lru_cache(maxsize=1)
def _load_encoder(model: str, modification_time: int) -> Any:
    """Load `model`. `modification_time` only invalidates the `lru_cache`."""
    if not is_installed():
        raise InputError(
            "Embeddings need the extra 'embeddings'. Install it with: "
            "pip install sentence-transformers, or in a clone: make install EXTRAS=embeddings"
        )
    from sentence_transformers import SentenceTransformer

    with suppress(OSError, ValueError):  # a downloaded model must not wait for the network
        return SentenceTransformer(model, local_files_only=True)
    try:
        return SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {model!r}. Check the name and the connection to Hugging Face, "
            f"or give a model's directory. The cause: {str(error).partition('\n')[0]}"
        ) from error
