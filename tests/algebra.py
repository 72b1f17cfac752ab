"""A small problem for the objectives and solvers, with its loss as CVXPY takes it, and LRCJ's stages by hand."""

import cvxpy as cp
import numpy as np
import torch
from scipy.sparse import random_array

from clx.methods.lrcj import LrcjFrobenius
from clx.optim.lbfgs import Lbfgs
from clx.sparse.factored import Factored
from clx.stages.calibrate import calibrate
from clx.stages.fit import Recipe, fit
from clx.stages.select import validation_score
from clx.training.config import defaults
from clx.training.distributed import Ranks
from clx.training.lightning import Batches
from clx.training.solver import LightningSolver

CPU = torch.device("cpu")
EXACT = Lbfgs(steps=1000, history=10, tolerance=1e-14)
RIDGE, CLASSES = 0.01, 3
Z = random_array((30, 12), density=0.4, format="csr", rng=1)
D = random_array((25, 12), density=0.3, format="csr", rng=2) - random_array((25, 12), density=0.3, format="csr", rng=3)
Y = np.array([0] * 15 + [1] * 10 + [2] * 5)
ALL = Batches(Z, Factored.plain(D), EXACT, CPU, 0).batch(0)


def solver_for(optimizer):
    return LightningSolver(optimizer, Ranks(CPU))


def convex_loss(table, intercept):
    scores = Z.toarray() @ table + np.ones((len(Y), 1)) @ intercept
    return (cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(cp.multiply(np.eye(CLASSES)[Y], scores))) / len(Y)


def lrcj(task, features, optimizer, **settings):
    """The raw fits, and the heads that calibration makes of them without a refit."""
    usual = {key: value for key, value in defaults({})["method"].items() if key != "_target_"}
    recipe = Recipe(LrcjFrobenius(**usual | {"ridge": 3e-4, "evidence": False} | settings), features, optimizer)
    space = recipe.method.featurise(task, features, 1)
    fits = fit(space, recipe, solver_for(optimizer), validation_score)
    return fits, calibrate(space, fits, recipe)
