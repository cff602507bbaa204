"""The benchmarks' inputs, made without movierec and saved once for the measuring processes."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import synthetic

MIN_RATING = 4
RATING_TYPES = {"userId": "int32", "movieId": "int32", "rating": "float32"}
SEED = 7


class Datasets:
    """Each method returns the path of a matrix of baskets by items."""

    def __init__(self, scratch: Path, synthetic_directory: Path | None = None) -> None:
        self.scratch = scratch
        self.public = synthetic.get_public_directory()
        self._synthetic_directory = synthetic_directory

    @cached_property
    def synthetic_ratings(self) -> Path:
        return (self._synthetic_directory or synthetic.get_default_directory()) / "ratings.csv"

    def get_or_create_matrix(self, name: str, make: Callable[[], sparse.csr_matrix]) -> Path:
        path = self.scratch / f"{name}.npz"
        if not path.exists():
            sparse.save_npz(path, make(), compressed=False)
        return path

    def get_tiny_matrix(self) -> Path:
        return self.get_or_create_matrix("tiny", lambda: generate_pattern_baskets(200, 12, 5))

    def get_synthetic_matrix(self) -> Path:
        return self.get_or_create_matrix(
            "synthetic", lambda: build_like_matrix(read_ratings(self.synthetic_ratings))
        )

    def get_ml_1m_matrix(self) -> Path:
        assert self.public
        path = self.public / "ml-1m" / "ratings.csv"
        return self.get_or_create_matrix("ml-1m", lambda: build_like_matrix(read_ratings(path)))

    def get_fimi_matrix(self, name: str) -> Path:
        assert self.public
        path = self.public / "baskets" / f"{name}.dat"
        return self.get_or_create_matrix(name, lambda: read_fimi(path))

    def get_generated_matrix(self, baskets: int, items: int, mean_size: int) -> Path:
        name = f"generated-{baskets}-{items}-{mean_size}"
        return self.get_or_create_matrix(
            name, lambda: generate_pattern_baskets(baskets, items, mean_size)
        )

    def get_very_dense_matrix(self) -> Path:
        return self.get_or_create_matrix(
            "very-dense", lambda: generate_attribute_baskets(8_000, 23)
        )


def build_incidence_matrix(baskets: np.ndarray, items: np.ndarray) -> sparse.csr_matrix:
    rows, columns = (pd.factorize(ids, sort=True)[0].astype(np.int32) for ids in (baskets, items))
    return sparse.csr_matrix((np.ones(len(rows), bool), (rows, columns)))


def read_ratings(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, engine="pyarrow", usecols=list(RATING_TYPES), dtype=RATING_TYPES)


def build_like_matrix(ratings: pd.DataFrame) -> sparse.csr_matrix:
    liked = ratings[ratings["rating"] >= MIN_RATING]
    return build_incidence_matrix(liked["userId"].to_numpy(), liked["movieId"].to_numpy())


def read_fimi(path: Path) -> sparse.csr_matrix:
    items = pd.Series(path.read_text().splitlines()).str.split().explode().dropna()
    return build_incidence_matrix(items.index.to_numpy(), items.to_numpy(int))


def generate_pattern_baskets(baskets: int, items: int, mean_size: int) -> sparse.csr_matrix:
    """Generate baskets as IBM's Quest does: unions of damaged, recurring patterns."""
    rng = np.random.default_rng(SEED)
    pattern_size, survival = 6, 0.75

    def draw_skewed(choices: int, size: int | tuple[int, int]) -> np.ndarray:
        weights = rng.exponential(size=choices)
        return rng.choice(choices, size, p=weights / weights.sum())

    patterns = draw_skewed(items, (items, pattern_size))
    per_basket = 1 + rng.poisson(max(mean_size / (pattern_size * survival) - 1, 0), baskets)
    rows = np.repeat(np.arange(baskets), per_basket)
    contents = patterns[draw_skewed(len(patterns), len(rows))]
    survives = rng.random(contents.shape) < survival
    survives[:, 0] = True  # no basket is empty
    return build_incidence_matrix(np.repeat(rows, survives.sum(axis=1)), contents[survives])


def generate_attribute_baskets(
    baskets: int, attributes: int, seed: int = SEED
) -> sparse.csr_matrix:
    """Generate baskets in the manner of the UCI mushrooms, with one value for each attribute.

    Related species share most values, and each varies freely in only a few attributes.
    """
    rng = np.random.default_rng(seed)
    n_species, n_families, n_values, n_free = 23, 4, 9, 8
    change_rates = np.linspace(0, 0.6, attributes)

    def draw_descendants(ancestors: np.ndarray, n: int) -> np.ndarray:
        values = ancestors[np.arange(n) % len(ancestors)]
        changed = rng.random(values.shape) < change_rates
        return np.where(changed, rng.geometric(0.4, values.shape) % n_values, values)

    typical = draw_descendants(
        draw_descendants(np.zeros((1, attributes), int), n_families), n_species
    )
    free = np.argsort(rng.random(typical.shape) * change_rates).argsort() >= attributes - n_free
    weights = 1 / np.arange(1, n_species + 1)
    species_indices = rng.choice(n_species, baskets, p=weights / weights.sum())
    values = (
        typical[species_indices]
        + free[species_indices] * rng.integers(2, size=(baskets, attributes))
    ) % n_values
    items = values + n_values * np.arange(attributes)
    return build_incidence_matrix(np.repeat(np.arange(baskets), attributes), items.ravel())
