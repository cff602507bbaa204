import numpy as np
import pytest
from scipy.sparse import csr_array

from movierec.core.counting.cooccurrence import count_pairs
from movierec.core.counting.csr import CsrBaskets

pytestmark = pytest.mark.usefixtures("each_path")


@pytest.fixture(params=[0, 0.01, 0.3])
def onehot(request):
    return (np.random.default_rng(0).random((60, 300)) < request.param).astype(np.int32)


def to_csr(onehot):
    matrix = csr_array(onehot)
    counts = onehot.sum(axis=0, dtype=np.int32)
    return CsrBaskets(matrix.indptr.astype(np.int64), matrix.indices, counts)


def test_invert_take_and_contains_match_the_dense_matrix(onehot):
    baskets, rows = to_csr(onehot), np.array([5, 5, 59, 0])
    assert all(map(np.array_equal, baskets.invert(), to_csr(onehot.T), strict=False))
    assert all(map(np.array_equal, baskets.take(rows), to_csr(onehot[rows]), strict=False))
    assert np.array_equal(baskets.contains_all([3, 7]), onehot[:, [3, 7]].all(axis=1))
    assert not baskets.contains(-1).any()


@pytest.mark.parametrize("min_count", [1, 2, 6])
def test_count_pairs_matches_the_gram_matrix(onehot, min_count):
    baskets, items = to_csr(onehot), np.arange(299, 0, -3)
    indptr, partners, counts = count_pairs(baskets, baskets.invert(), items, min_count)
    expected = (onehot.T @ onehot)[items]
    actual = csr_array((counts, partners, indptr), expected.shape).toarray()
    assert np.array_equal(actual, expected * (expected >= min_count))
