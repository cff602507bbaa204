import os
import sys

import numpy as np
import pytest

from movierec.core.errors import InputError
from movierec.text import embeddings
from movierec.text.embeddings import BATCH_SIZE, SMALL_MODEL, embed_texts


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MOVIEREC_CACHE", str(tmp_path / "cache_directory"))
    return tmp_path / "cache_directory"


class FakeEncoder:
    """Encodes a text as its length, and is interrupted once it has seen `limit` texts."""

    limit = np.inf

    def __init__(self):
        self.seen = []

    def encode(self, texts, **_):
        if len(self.seen) >= self.limit:
            raise KeyboardInterrupt
        self.seen += texts
        return np.array([[len(text), 1.0] for text in texts])


@pytest.fixture
def encoder(monkeypatch):
    fake_encoder = FakeEncoder()
    monkeypatch.setattr(embeddings, "_load_encoder", lambda *_: fake_encoder)
    return fake_encoder


def test_each_text_is_encoded_once_per_model(encoder):
    assert embed_texts(["a", "ccc", "a"])[:, 0].tolist() == [1, 3, 1]
    assert embed_texts(["bb", "a"])[:, 0].tolist() == [2, 1]
    assert sorted(encoder.seen) == ["a", "bb", "ccc"]
    embed_texts(["a"], "another/model")
    assert encoder.seen.count("a") == 2


def test_interrupted_encoding_resumes(encoder):
    texts = ["x" * length for length in range(3 * BATCH_SIZE)]
    encoder.limit = BATCH_SIZE
    with pytest.raises(KeyboardInterrupt):
        embed_texts(texts)
    encoder.limit = np.inf
    assert embed_texts(texts)[:, 0].tolist() == list(range(3 * BATCH_SIZE))
    assert sorted(encoder.seen) == texts


def test_modified_model_directory_invalidates_the_cache(encoder, tmp_path):
    (weights := tmp_path / "model" / "weights").parent.mkdir()
    weights.touch()
    for timestamp in (1, 1, 2):
        os.utime(weights, (timestamp, timestamp))
        embed_texts(["a"], str(weights.parent))
    assert encoder.seen == ["a", "a"]


def test_corrupt_cache_raises_input_error(encoder, cache_directory):
    embed_texts(["a"])
    (path,) = cache_directory.rglob("*.sqlite")
    path.write_bytes(b"damage" * 1000)
    with pytest.raises(InputError, match=f"{path.name}.*Delete it"):
        embed_texts(["a"])


def test_missing_extra_error_has_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"pip install sentence-transformers.*EXTRAS=embeddings"):
        embed_texts(["a"], "not/loaded")


def test_pretrained_model_ranks_paraphrase_higher():
    pytest.importorskip("sentence_transformers")
    texts = ["A starship lands on Mars.", "Astronauts reach a far planet.", "She bakes a cake."]
    vectors = embed_texts(texts, SMALL_MODEL)
    assert vectors.shape == (3, 384)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2


def test_directory_without_a_model_raises_input_error(tmp_path):
    pytest.importorskip("sentence_transformers")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="Cannot load the model"):
        embed_texts(["a"], str(tmp_path / "empty"))
