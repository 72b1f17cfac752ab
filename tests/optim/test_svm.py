import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from clx.optim import svm
from clx.text.featuriser import Features

SOLVERS = {
    "descent": lambda *problem: svm.by_descent(*problem, seed=0, threads=1),
    "primal_dual": lambda *problem: svm.by_primal_dual(*problem, torch.device("cpu")),
    "cuda": lambda *problem: svm.train_svm(*problem, torch.device("cuda"), seed=0, threads=1),
}
GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def problem(sample):
    """Tickets and an empty text, with their four classes and 36 rare ones of noise: more than one block."""
    texts = [row["text"] for row in sample.tickets] + [""]
    labels = np.array([row["label"] for row in sample.tickets] + [""])
    noise = np.random.default_rng(0).random((len(texts), 36)) < 0.05
    return Features(0, 2).fit(texts).matrix(texts), np.hstack([labels[:, None] == np.unique(labels)[1:], noise])


def objective(documents, positive, cost, weights, bias):
    losses = np.maximum(0, 1 - np.where(positive, 1, -1) * (documents @ weights + bias))
    return (weights @ weights + bias**2) / 2 + cost * losses.sum()


@pytest.mark.parametrize("solver", ["descent", "primal_dual", pytest.param("cuda", marks=GPU)])
@pytest.mark.parametrize(("cost", "dense"), [(0.1, False), (10, False), (1, True)])
def test_each_class_reaches_the_objective_of_liblinear(problem, solver, cost, dense):
    documents, positive = problem
    if dense:
        documents = csr_array(documents @ np.random.default_rng(0).normal(0, 0.2, (documents.shape[1], 40)).astype("f"))
    ours = SOLVERS[solver](documents, positive, cost)
    assert ours.gap <= 1e-3
    for number, members in enumerate(positive.T):
        theirs = LinearSVC(C=cost, loss="hinge", tol=1e-6, max_iter=10**6, random_state=0).fit(documents, members)
        best = objective(documents, members, cost, theirs.coef_[0], theirs.intercept_[0])
        reached = objective(documents, members, cost, ours.weights[:, number], ours.bias[number])
        assert reached == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("solver", ["descent", "primal_dual"])
def test_a_class_with_no_document_is_never_predicted(problem, solver):
    documents, positive = problem
    ours = SOLVERS[solver](documents, np.zeros_like(positive[:, :1]), 1)
    assert (documents @ ours.weights + ours.bias).max() < -0.9


def test_threads_change_no_bit(problem):
    one, three = (svm.by_descent(*problem, 1, seed=0, threads=threads) for threads in (1, 3))
    assert (one.weights == three.weights).all()


def test_running_out_of_rounds_is_reported(train, monkeypatch):
    monkeypatch.setattr(svm, "_ROUNDS", 1)
    assert "short of their optimum. A lower method.cost" in train("method=polybow", "method.cost=100", "device=cpu").out
