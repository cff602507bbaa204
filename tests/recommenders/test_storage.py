import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec import recommenders as models
from movierec.recommenders import serialization
from tests.recommenders.contract import build_planted_data

# WeightedRules(max_movies=3) on four users, two of whom like Alien and Aliens.
VERSION_1 = Path(__file__).with_name("version-1.model")
# A Stack of every model that format 2 began with, on `planted_with_text`, with the zip compressed.
# Beside each name is the sum of user 3's five best scores, as the model gave it before saving.
VERSION_2 = Path(__file__).with_name("version-2.model")
SUMS = {
    "Popularity": 1.1656,
    "PopularNow": 0.2667,
    "PaperRules": 36.2081,
    "PlainRules by confidence": 3.4333,
    "EASE": 2.8422,
    "WeightedRules": 1.2487,
    "NextRules": 1.7308,
    "UserNeighbours": 2.8144,
    "ItemNeighbours": 4.8008,
    "SVD": 19.9424,
    "ALS": 3.9127,
    "Genres": 5.0,
    "Plot": 5.0,
    "Credits": 5.0,
    "LearnedContent": 8.5411,
    "Cascade": 2.2833,
    "Blend": 1.1602,
}

# A Stack of the models that format 3 added or changed, and a SparseRules without ratings, both on
# the planted data. The JSON file has each model's list from before it was saved.
VERSION_3 = Path(__file__).with_name("version-3.model")
VERSION_3_SPARSE = Path(__file__).with_name("version-3-sparse-rules.model")


@pytest.mark.parametrize("model_class", [models.EASE, models.WeightedRules])
def test_loaded_model_returns_equal_lists(model_class, tmp_path):
    model = model_class(max_movies=40, min_rating=np.float32(4.5)).fit(build_planted_data())
    model.save(tmp_path / "model")
    loaded = models.load(tmp_path / "model")
    assert (type(loaded), loaded.params) == (model_class, model.params)
    for query in ({"user": 3}, {"liked": "film 101", "genres": "Horror", "min_year": 1990}, {}):
        pd.testing.assert_frame_equal(loaded.recommend(**query), model.recommend(**query))
    assert mr.read_profile(["Film 101"], loaded)["movie_id"].tolist() == [101]


def test_text_ids_without_titles(tmp_path):
    ratings = pd.DataFrame({"user_id": ["ann", "ann"], "movie_id": ["007", "x"], "rating": 5})
    models.EASE().fit(ratings).save(tmp_path / "model")
    loaded = models.EASE.load(tmp_path / "model")
    assert loaded.recommend("x")["movie_id"].tolist() == ["007"]
    assert not loaded.catalogue.has_titles


def test_version_1_loads_without_heavy_libraries():
    script = (
        "import sys, movierec as mr\n"
        "print(mr.recommenders.load(sys.argv[1]).recommend('alien', n=1)['title'][0])\n"
        "print({'numba', 'sklearn', 'implicit', 'surprise'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, VERSION_1], text=True)
    assert printed.splitlines() == ["Aliens (1986)", "set()"]


@pytest.mark.parametrize("name", SUMS)
def test_version_2_loads_every_model(name):
    (model,) = (member for member in models.load(VERSION_2).fitted if member.name == name)
    if name == "ALS":
        pytest.importorskip("implicit")
    # Stars now change these two models' scores, so their sums are for likes without stars.
    uses_stars = name in ("WeightedRules", "NextRules")
    actual = model.recommend(**{"liked": [100, 103, 105, 210]} if uses_stars else {"user": 3}, n=5)
    assert actual["score"].sum() == pytest.approx(SUMS[name], rel=1e-3)
    assert actual["because"].str.len().min() > 5
    if name in ("Plot", "Credits", "LearnedContent"):
        assert model.similar_to("a ghost haunts", n=1)["movie_id"].item() in [
            *range(100, 120),
            1000,
        ]
    if model.predicts_ratings:
        assert model.predict(build_planted_data().ratings.head(3)).min() >= 1


def test_version_3_loads_every_changed_model():
    expected = json.loads(VERSION_3.with_suffix(".json").read_text("utf-8"))
    members = [*models.load(VERSION_3).fitted, models.load(VERSION_3_SPARSE)]
    assert len(members) == len(expected)
    for model, (name, movies, total) in zip(members, expected, strict=True):
        actual = model.recommend(rated={100: 5, 103: 4, 210: 3, 301: 1}, n=5)
        assert name.startswith(type(model).__name__)
        assert actual["movie_id"].tolist() == movies
        assert actual["score"].sum() == pytest.approx(total, rel=1e-4)
    assert len(members[-1].rules) == 200


def test_version_1_round_trip_returns_equal_lists(tmp_path):
    old = models.load(VERSION_1)
    old.save(tmp_path / "model")
    assert models.load(tmp_path / "model").recommend_users().equals(old.recommend_users())


def test_custom_model_is_saved_if_it_declares_stored(tmp_path):
    class Newest(models.Recommender):
        def learn(self, data):
            self.years = data.movies["year"].to_numpy(int)

        def score(self, users):
            return np.tile(self.years, (len(users), 1))

    model, path = Newest().fit(build_planted_data()), tmp_path / "model"
    with pytest.raises(mr.InputError, match="`stored`"):
        model.save(path)
    Newest.stored = ("years",)
    model.save(path)
    assert Newest.load(path).recommend(100).equals(model.recommend(100))
    with pytest.raises(mr.InputError, match="Load it with that class"):
        models.load(path)
    model.years = model.years.astype(object)
    with pytest.raises(mr.InputError, match="without pickle"):
        model.save(path)


def test_corruption_raises_input_error_or_has_no_effect(tmp_path):
    complete, path = VERSION_1.read_bytes(), tmp_path / "model"
    expected = models.load(VERSION_1).recommend("Alien")
    for offset in range(0, len(complete), 37):
        path.write_bytes(complete[:offset])
        with pytest.raises(mr.InputError, match="damaged"):
            models.load(path)
        path.write_bytes(complete[:offset] + bytes([complete[offset] ^ 4]) + complete[offset + 1 :])
        try:
            loaded = models.load(path)
        except mr.InputError:
            continue
        assert loaded.recommend("Alien").equals(expected)


def test_newer_missing_or_mismatched_file_raises_input_error(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "VERSION", serialization.VERSION + 1)
        models.load(VERSION_1).save(tmp_path / "newer")
    with pytest.raises(mr.InputError, match="newer movierec"):
        models.load(tmp_path / "newer")
    with pytest.raises(mr.InputError, match="Cannot read"):
        models.load(tmp_path / "absent")
    with pytest.raises(mr.InputError, match="holds a 'WeightedRules'"):
        models.EASE.load(VERSION_1)


def test_failed_save_preserves_existing_file(tmp_path, monkeypatch):
    def write_partially(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez", write_partially)
    with pytest.raises(KeyboardInterrupt):
        models.load(VERSION_1).save(path)
    assert [element.read_bytes() for element in tmp_path.iterdir()] == [b"old"]
