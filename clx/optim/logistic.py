"""Logistic regression on soft labels, from dense or sparse rows. It minimises

Σᵢ weightᵢ · cross-entropy(rowᵢ·T + b, targetsᵢ)  +  ‖T‖² / 2C
"""

import numpy as np
import torch
from scipy.sparse import csr_array, issparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from clx.optim.lbfgs import Lbfgs
from clx.optim.linear import Array, Link, Table
from clx.optim.memory_limits import require_room
from clx.optim.objective import Objective
from clx.sparse.factored import column_squares
from clx.sparse.matrix import SparseMatrix

_SOLVER = Lbfgs(steps=100, history=5, tolerance=1e-4)
_TABLE_COPIES = 17  # The solver holds this many.
_CPU = torch.device("cpu")


class _SoftLabelObjective(Objective):
    def __init__(self, rows: csr_array | Table, targets: Array, weights: Array, cost: float, link: Link) -> None:
        super().__init__()
        self._rows = SparseMatrix(rows, _CPU) if issparse(rows) else torch.from_numpy(rows)
        self._targets, self._weights = _tensor(targets), _tensor(weights)
        self._squares = _tensor(column_squares(rows) if issparse(rows) else np.square(rows).sum(0))
        self._cost, self._multilabel = cost, link.multilabel
        self._shares = ((weights @ targets + 0.01) / (weights.sum() + 0.02)).astype(np.float32)
        self.table = torch.nn.Parameter(torch.zeros(rows.shape[1], targets.shape[1]))
        self.bias = torch.nn.Parameter(_tensor(link.logits(self._shares)))

    def forward(self) -> Tensor:
        logits = self._rows @ self.table + self.bias
        if self._multilabel:
            losses = binary_cross_entropy_with_logits(logits, self._targets, reduction="none").sum(1)
        else:
            losses = cross_entropy(logits, self._targets, reduction="none")
        return losses @ self._weights + self.table.square().sum() / (2 * self._cost)

    def curvature(self) -> list[Tensor]:
        variances = _tensor(self._shares * (1 - self._shares)) * self._weights.mean()
        return [self._squares[:, None] * variances + 1 / self._cost, len(self._weights) * variances]


def logistic_regression(
    rows: csr_array | Table, targets: Array, weights: Array, cost: float, link: Link
) -> tuple[Table, Table]:
    """T and b. A weight of zero leaves a row out."""
    require_room(4 * _TABLE_COPIES * rows.shape[1] * targets.shape[1], _CPU, "Lower self_train.max_cells: a fit")
    objective = _SoftLabelObjective(rows, targets, weights, cost, link)
    solver = _SOLVER.create(objective)

    def closure() -> Tensor:
        solver.zero_grad()
        value: Tensor = objective()
        value.backward()
        return value.detach()

    for _ in range(_SOLVER.steps):
        solver.step(closure)
        if solver.converged:
            break
    return objective.table.detach().numpy(), objective.bias.detach().numpy()


def _tensor(values: Array) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)
