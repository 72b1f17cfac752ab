"""The two uses of the ℓ1 norm: on the pairs' residual, and on the weights."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from algebra import ALL, CLASSES, EXACT, RIDGE, D, Y, Z, convex_loss, solver_for

from clx import ClxError
from clx.methods.lrcj import FrobeniusObjective, L1Objective
from clx.optim.minibatches import Adagrad, ProximalAdagrad
from clx.optim.primal_dual import PrimalDual

MU, LASSO = 0.3, 0.01
W = np.random.default_rng(0).normal(size=(5, CLASSES))
COUPLINGS = {L1Objective: lambda residual: cp.sum(cp.abs(residual)), FrobeniusObjective: cp.sum_squares}


def build(kind, w):
    return kind(Z, Y, CLASSES, RIDGE, mixing=w, pairs=25, pair_squares=(D**2).sum(0), mu=MU)


def solve(optimizer, kind=L1Objective, w=W, lasso=0):
    """The optimizer's table, and CVXPY's value of the objective there. Then CVXPY's own table and value."""
    objective = build(kind, w)
    solver_for(optimizer).over(Z, D).minimise(objective)
    a, c = cp.Variable((12, len(w))), cp.Variable((1, CLASSES))
    value = convex_loss(a @ w, c) + RIDGE / 2 * cp.sum_squares(a) + MU / 50 * COUPLINGS[kind](D.toarray() @ a)
    value += lasso * cp.sum(cp.abs(a))
    best, table = cp.Problem(cp.Minimize(value)).solve(solver=cp.CLARABEL), a.value
    a.value, c.value = objective.table.detach().numpy(), objective.intercept.detach().numpy()[None]
    return a.value, value.value, table, best


@pytest.mark.parametrize("width", [0.03, 0.3])
def test_the_primal_dual_solver_reaches_the_optimum_at_any_width(width):
    ours, value, theirs, best = solve(PrimalDual(steps=3000, history=10, tolerance=1e-12, width=width, round_steps=15))
    assert value == pytest.approx(best, abs=1e-6)
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
    assert 0.1 < np.mean(abs(D @ ours) < 1e-5) < 0.9  # Some pairs agree exactly, as only the ℓ1 norm makes them.


def test_subgradient_adagrad_reaches_the_optimum():
    _, value, _, best = solve(Adagrad(steps=2500, step_size=0.05, document_batch=30, pair_batch=25))
    assert value == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("kind", COUPLINGS)
def test_proximal_adagrad_reaches_the_optimum_with_exact_zeros(kind):
    optimizer = ProximalAdagrad(steps=1500, step_size=0.2, document_batch=30, pair_batch=25, lasso=LASSO)
    ours, value, theirs, best = solve(optimizer, kind, np.eye(CLASSES), LASSO)
    assert value == pytest.approx(best, abs=1e-3)
    zeros = abs(theirs) < 1e-6
    assert zeros.any()
    if kind is FrobeniusObjective:
        assert ((ours == 0) == zeros).all()
    else:  # The subgradient keeps jogging a few.
        assert np.mean(ours[zeros] == 0) > 0.5


def test_the_papers_example_of_a_rank_above_the_classes():
    w, a = np.array([[-2, 2], [2, 2], [1, 4]]), cp.Variable((3, 3))
    assert cp.Problem(cp.Minimize(cp.sum(cp.abs(a))), [a @ w == w]).solve(solver=cp.CLARABEL) == pytest.approx(3)
    np.testing.assert_allclose(a.value, np.eye(3), atol=1e-5)
    cp.Problem(cp.Minimize(cp.sum_squares(a)), [a @ w == w]).solve(solver=cp.CLARABEL)
    np.testing.assert_allclose(a.value, w @ np.linalg.inv(w.T @ w) @ w.T, atol=1e-5)  # of rank 2


def test_the_augmented_gradient_equals_finite_differences():
    objective = build(L1Objective, W)
    objective.augment(2.0)
    table = torch.tensor(np.random.default_rng(1).normal(size=(12, 5)), requires_grad=True)

    def value(table):
        return torch.func.functional_call(objective, {"table": table}, (ALL,))

    value(table / -3)
    objective.ascend()
    assert torch.autograd.gradcheck(value, (table,))


def test_lbfgs_refuses_the_corner():
    with pytest.raises(ClxError, match="optimizer=primal_dual"):
        solve(EXACT)
