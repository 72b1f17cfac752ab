import numpy as np
import pytest
import torch
from scipy.linalg import svdvals
from scipy.sparse import block_diag, csr_array, eye_array, random_array, vstack

from clx import ClxError
from clx.optim.svd import truncated_svd

CPU = torch.device("cpu")


@pytest.mark.parametrize(("shape", "rank"), [((700, 1500), 40), ((1500, 700), 40), ((9, 30), 9), ((50, 45), 1)])
def test_equals_scipy(shape, rank):
    matrix = random_array(shape, density=15 / max(shape), format="csr", rng=0, dtype=np.float32)
    svd = truncated_svd(matrix, rank, CPU, seed=0)
    exact = svdvals(matrix.toarray().astype(float))
    np.testing.assert_allclose(svd.values, exact[:rank], rtol=1e-4)
    left, right = svd.left.numpy(), svd.right(torch.eye(rank)).numpy()
    for vectors in (left, right):
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(rank), atol=1e-4)
    error = np.linalg.norm(matrix - left * svd.values.numpy() @ right.T)
    assert error == pytest.approx(np.linalg.norm(exact[rank:]), abs=1e-3)


def test_a_value_that_is_repeated_more_often_than_a_block_is_wide():
    matrix = csr_array(block_diag([2 * eye_array(50), eye_array(300)]))
    np.testing.assert_allclose(truncated_svd(matrix, 60, CPU, 0).values, [2] * 50 + [1] * 10)


def test_a_rank_that_the_data_lacks_is_refused():
    matrix = vstack([random_array((7, 300), density=0.2, rng=0, dtype=np.float32)] * 30, format="csr")
    np.testing.assert_allclose(truncated_svd(matrix, 7, CPU, 0).values, svdvals(matrix.toarray())[:7], rtol=1e-4)
    with pytest.raises(ClxError, match=r"method\.dimensions=8 is above the rank of the data, 7"):
        truncated_svd(matrix, 8, CPU, 0)
    assert truncated_svd(matrix, 500, CPU, 0, fewest=7).left.shape == (210, 7)
    with pytest.raises(ClxError, match="210 × 300"):
        truncated_svd(matrix, 211, CPU, 0)


def test_a_size_that_cannot_fit_is_refused():
    with pytest.raises(ClxError, match=r"1,000,000 dimensions needs [\d,.]+ GB"):
        truncated_svd(eye_array(5_000_000, format="csr"), 1_000_000, CPU, 0)
