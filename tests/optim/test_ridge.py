import numpy as np
import pytest
import torch
from scipy.sparse import random_array
from sklearn.linear_model import Ridge as TheirRidge

from clx.optim.ridge import LeaveOneOut, Ridge, least_squares
from clx.sparse.inner import inner_products
from clx.sparse.matrix import SparseMatrix

CPU = torch.device("cpu")


def test_leave_one_out_equals_fitting_without_each_row():
    rng = np.random.default_rng(0)
    rows, wanted = random_array((25, 2500), density=0.1, format="csr", dtype="f4", rng=1), rng.normal(size=(25, 3))
    weights = rng.uniform(0.5, 4, 25)
    left_out = LeaveOneOut(rows, inner_products(rows), 30 / weights).fit(wanted).left_out
    for row, dense in enumerate(rows.toarray()):
        others = np.arange(25) != row
        theirs = TheirRidge(30, fit_intercept=False).fit(rows.toarray()[others], wanted[others], weights[others])
        np.testing.assert_allclose(left_out[row], theirs.predict([dense])[0], atol=1e-4)


def test_ridge_comes_near_the_solution_of_dense_algebra():
    rng = np.random.default_rng(0)
    rows, wanted = random_array((200, 40), density=0.2, format="csr", dtype="f4", rng=1), rng.normal(size=(200, 3))
    weights, ridge, dense = rng.uniform(0, 2, 200), rng.uniform(1, 20, 40), rows.toarray()
    exact = np.linalg.solve(dense.T * weights @ dense + np.diag(ridge), dense.T * weights @ wanted)
    found = Ridge(rows, ridge, torch.device("cpu")).fit(wanted, weights)
    assert np.linalg.norm(found - exact) < 0.03 * np.linalg.norm(exact)


@pytest.mark.parametrize(("rows", "ridge"), [(60, 0.0), (60, 0.1), (10, 0.0)])
def test_conjugate_gradients_equal_dense_least_squares(rows, ridge):
    rng = np.random.default_rng(0)
    matrix = random_array((rows, 20), density=0.4, format="csr", rng=0)
    wanted, weights = rng.normal(size=(rows, 3)) * [1, 100, 0], rng.random(rows)
    found = least_squares(SparseMatrix(matrix, CPU), torch.tensor(wanted), torch.tensor(weights), ridge, steps=200)
    root = weights[:, None] ** 0.5
    system = np.vstack([root * matrix.toarray(), ridge**0.5 * np.eye(20)])
    expected = np.linalg.lstsq(system, np.vstack([root * wanted, np.zeros((20, 3))]))[0]
    np.testing.assert_allclose(found.numpy() / [1, 100, 1], expected / [1, 100, 1], atol=2e-3)
