from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import torch
from algebra import ALL, CLASSES, CPU, EXACT, RIDGE, D, Y, Z, convex_loss, lrcj, solver_for
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import clx
from clx.methods.lrcj import Evidence, FrobeniusObjective
from clx.model.storage import save
from clx.optim.lbfgs import Lbfgs
from clx.optim.minibatches import Adagrad, Sgd
from clx.sparse.factored import Factored
from clx.text.featuriser import Features
from clx.training.lightning import Batches

MU = 2.0


def frobenius(z=Z, y=Y, d=D, mu=MU, ridge=RIDGE, **options):
    return FrobeniusObjective(z, y, CLASSES, ridge, pairs=d.shape[0], pair_squares=(d**2).sum(0), mu=mu, **options)


def solve(optimizer=EXACT, **options):
    objective = frobenius(**options)
    solver_for(optimizer).over(Z, D).minimise(objective)
    return objective


def convex_optimum(w):
    """The paper's problem, with an embedding A and a fixed W."""
    a = cp.Variable((Z.shape[1], len(w)))
    loss = convex_loss(a @ w, cp.Variable((1, CLASSES)))
    penalty = MU / (2 * D.shape[0]) * cp.sum_squares(D.toarray() @ a) + RIDGE / 2 * cp.sum_squares(a)
    return cp.Problem(cp.Minimize(loss + penalty)).solve(solver=cp.CLARABEL), a.value


def test_gradient_equals_finite_differences():
    objective = frobenius()
    rng = np.random.default_rng(0)
    objective.use_documents(rng.random(30) < 0.8)
    point = {
        name: torch.tensor(rng.normal(size=p.shape), requires_grad=True) for name, p in objective.named_parameters()
    }

    def value(*parameters):
        return torch.func.functional_call(objective, dict(zip(point, parameters, strict=True)), (ALL,))

    assert torch.autograd.gradcheck(value, tuple(point.values()))


def test_lbfgs_under_lightning_reaches_the_optimum_of_cvxpy():
    best, table = convex_optimum(np.eye(CLASSES))
    objective = solve()
    assert objective(ALL).item() == pytest.approx(best, abs=1e-7)
    np.testing.assert_allclose(objective.table.detach(), table, atol=1e-3)


def test_adagrad_on_mini_batches_reaches_the_same_objective():
    objective = solve(Adagrad(steps=1200, step_size=0.1, document_batch=10, pair_batch=10))
    assert objective(ALL).item() == pytest.approx(solve()(ALL).item(), abs=1e-3)


def test_a_round_of_uneven_batches_averages_to_the_whole_objective():
    objective, batches = solve(), Batches(Z, Factored.plain(D), Adagrad(1, 1, document_batch=8, pair_batch=7), CPU, 0)
    values = [objective(batches.batch(step)).item() for step in range(4)]
    assert len(set(values)) == 4
    assert np.mean(values) == pytest.approx(objective(ALL).item())


def test_without_the_coupling_it_is_logistic_regression():
    ours = solve(mu=0)
    theirs = LogisticRegression(alpha=RIDGE * len(Y), tol=1e-10, max_iter=1000).fit(Z, Y)
    np.testing.assert_allclose(ours.table.detach(), theirs.coef_.T, atol=1e-4)
    scores = Z @ ours.table.detach().numpy() + ours.intercept.detach().numpy()
    np.testing.assert_allclose(softmax(scores, axis=1), theirs.predict_proba(Z), atol=1e-5)


def test_more_dimensions_than_classes_add_nothing():
    w = np.random.default_rng(0).normal(size=(7, CLASSES))
    wide = solve(mixing=w)
    np.testing.assert_allclose(wide.table.detach(), convex_optimum(w)[1], atol=1e-3)
    assert np.linalg.matrix_rank(wide.table.detach(), tol=1e-4) <= CLASSES
    square = solve(mixing=np.linalg.cholesky(w.T @ w).T)
    np.testing.assert_allclose(wide.weights().table, square.weights().table, atol=1e-4)
    np.testing.assert_allclose(solve(mixing=np.linalg.qr(w)[0]).weights().table, solve().weights().table, atol=1e-4)


def test_the_papers_problem_has_no_intercept_and_no_ridge_on_the_target():
    ridge = np.repeat([RIDGE, 0], 6)
    a = cp.Variable((12, CLASSES))
    penalty = MU / 50 * cp.sum_squares(D.toarray() @ a) + RIDGE / 2 * cp.sum_squares(a[:6])
    best = cp.Problem(cp.Minimize(convex_loss(a, np.zeros((1, CLASSES))) + penalty)).solve(solver=cp.CLARABEL)
    objective = solve(ridge=ridge, intercept=False)
    assert objective(ALL).item() == pytest.approx(best, abs=1e-7)
    assert not objective.weights().intercept.any()


def test_evidence_lightens_the_ridge_of_a_feature_for_its_own_classes():
    objective, present = frobenius(evidence=Evidence()), Z.toarray() > 0
    objective.use_documents(np.ones(30, bool))
    for feature, number in np.ndindex(12, CLASSES):
        share = np.mean(number == Y)
        given = (np.sum(present[:, feature] & (number == Y)) + 3 * share) / (present[:, feature].sum() + 3)
        assert objective.ridge[feature, number] == pytest.approx(
            RIDGE / (0.5 + max(np.log(given / share), 0)), rel=1e-5
        )


def test_multi_label_data_reaches_the_optimum_of_cvxpy():
    truth, used = np.random.default_rng(0).random((30, CLASSES)) < 0.3, np.arange(30) % 5 > 0
    objective = frobenius(y=truth, evidence=Evidence())
    objective.use_documents(used)
    solver_for(EXACT).over(Z, D).minimise(objective)

    z, truth = Z.toarray()[used], truth[used]  # The unused labels must not reach the ridge either.
    given_feature = ((z > 0).T @ truth.astype(int) + 3 * truth.mean(0)) / ((z > 0).sum(0)[:, None] + 3)
    ridge = RIDGE / (0.5 + np.log(given_feature / truth.mean(0)).clip(0))
    a, c = cp.Variable((12, CLASSES)), cp.Variable((1, CLASSES))
    loss = cp.sum_squares(cp.pos(1 - cp.multiply(2 * truth - 1, z @ a + np.ones((24, 1)) @ c))) / 48
    penalty = MU / 50 * cp.sum_squares(D.toarray() @ a) + cp.sum(cp.multiply(ridge, cp.square(a))) / 2
    assert objective(ALL).item() == pytest.approx(cp.Problem(cp.Minimize(loss + penalty)).solve(), abs=1e-6)


def test_sgd_slows_down_with_the_root_of_the_step():
    by_hand = frobenius()
    for step in (1, 2, 3):
        gradients = torch.autograd.grad(by_hand(ALL), list(by_hand.parameters()))
        for parameter, gradient in zip(by_hand.parameters(), gradients, strict=True):
            parameter.data -= 0.7 / step**0.5 * gradient
    torch.testing.assert_close(solve(Sgd(3, 0.7, 30, 25)).table, by_hand.table)


def test_rows_of_weight_zero_are_as_if_absent():
    weighted = frobenius()
    weighted.use_documents(np.arange(30) % 2 == 0)
    weighted.use_pairs(np.arange(25) < 20, np.array(["en"] * 25))
    solver_for(EXACT).over(Z, D).minimise(weighted)
    cut = frobenius(Z[::2], Y[::2], D[:20])
    solver_for(EXACT).over(Z[::2], D[:20]).minimise(cut)
    torch.testing.assert_close(weighted.table, cut.table, atol=1e-5, rtol=0)


def test_the_saved_model_scores_as_the_training_module_does(task, sample, tmp_path, model):
    fits, heads = lrcj(task, Features(4, 2), Lbfgs(300, 5, 1e-5), tied=True)
    head = heads.final
    save(replace(model, heads={**model.heads, "de": head}), tmp_path)
    table, saved = fits.final.table, clx.load(tmp_path).heads["de"]

    # The mean document, translated by dense algebra. It is projected out of the table.
    sources, targets, documents = (head.featuriser.matrix(texts) for texts in (task.sources, task.targets, task.texts))
    ridge = 70 * np.sqrt((sources > 0).sum(0).clip(1) / 360)
    mean = targets.T @ (sources @ np.linalg.solve(sources.T @ sources + np.diag(ridge), documents.mean(axis=0)))
    texts = [row["text"] for row in sample.test if row["language"] == "de"]
    rows = head.featuriser.matrix(texts).toarray()
    module_scores = (rows - np.outer(rows @ mean, mean) / (mean @ mean)) @ table

    # What is left of the correction is one positive scale, and the log prior.
    saved_scores = saved.scores(texts)[0] - np.log(0.25)
    scale = (saved_scores * module_scores).sum() / (module_scores**2).sum()
    assert scale > 1
    np.testing.assert_allclose(saved_scores, scale * module_scores, atol=0.02 * saved_scores.std())
