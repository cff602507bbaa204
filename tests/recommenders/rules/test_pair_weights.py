import numpy as np
import pytest
from scipy.sparse import csr_array

from movierec.recommenders import ranking
from movierec.recommenders.rules import pair_weights


@pytest.mark.parametrize("max_products", [0, np.inf])
def test_counter_and_product_give_equal_pair_counts(monkeypatch, max_products):
    monkeypatch.setattr(pair_weights, "MAX_DENSE_PRODUCTS", max_products)
    monkeypatch.setattr(ranking, "BLOCK_CELLS", 500)
    random = np.random.default_rng(0)
    rows, weights = random.random((90, 50)) < np.linspace(0.05, 0.6, 50), random.choice([1, 4], 90)
    order = pair_weights.argsort_by_count(rows.sum(axis=0))[:40]
    actual = pair_weights.count_weighted_pairs(csr_array(np.float32(rows)), weights, order, float)
    expected = [[weights[rows[:, a] & rows[:, b]].sum() for b in order] for a in order]
    assert np.array_equal(np.tril(actual, -1), np.tril(expected, -1))


@pytest.mark.parametrize("n_rows", [1, 15, 90])
def test_inverse_matches_numpy(n_rows):
    rng = np.random.default_rng(0)
    indicators, weights = rng.random((n_rows, 50)) < 0.3, rng.choice([0.5, 2.0], n_rows)
    inverse, indices = pair_weights.invert_gram(
        csr_array(indicators.astype(np.float32)), weights, np.linspace(1, 5, 50)
    )
    expected = np.linalg.inv((indicators.T * weights) @ indicators + np.diag(np.linspace(1, 5, 50)))
    assert np.allclose(inverse[np.ix_(indices, indices)], expected, rtol=0, atol=1e-6)
