"""Ridge regression on sparse rows: by conjugate gradients, and with leave-one-out or cross-fitted predictions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from clx.optim.blocks import by_blocks
from clx.optim.linear import Array, Table
from clx.sparse.copies import copy_groups
from clx.sparse.factored import column_squares
from clx.sparse.matrix import SparseMatrix
from clx.sparse.table import AnyTable

_FOLDS = 3
_STEPS, _TOLERANCE = 25, 0.02  # Further steps of `Ridge` change no score by enough to matter.


def least_squares(matrix: SparseMatrix, targets: Tensor, weights: Tensor, ridge: float, steps: int) -> Tensor:
    """The B that minimises `Σⱼ weightsⱼ·‖matrixⱼ B − targetsⱼ‖² + ridge·‖B‖²`, or the shortest if there are several."""
    right = matrix.transposed_product(weights[:, None] * targets)
    return _conjugate_gradients(matrix, weights, right.new_tensor(ridge), right, right.new_ones(1), steps, 1e-4)


class Ridge:
    """Finds roughly the B that minimises `Σⱼ weightsⱼ·‖rowsⱼ B − targetsⱼ‖² + Σᵣ ridgeᵣ·‖Bᵣ‖²`."""

    def __init__(self, rows: csr_array, ridge: Array, device: torch.device) -> None:
        self.rows, self._device = rows, device
        self._ridge = self._tensor(ridge[:, None])

    def fit(self, targets: Array, weights: Array, start: Table | None = None) -> Table:
        return self.solve(self.rows.T @ (weights[:, None] * targets).astype(np.float32), weights, start)

    def solve(self, right: Array, weights: Array, start: Table | None = None) -> Table:
        """The B whose normal equations have this right side. A `start` that is near it saves steps."""
        diagonal = self._squares * float(weights.mean()) + self._ridge
        first = None if start is None else self._tensor(start)
        system = self._matrix, self._tensor(weights), self._ridge, self._tensor(right)
        return _conjugate_gradients(*system, diagonal, _STEPS, _TOLERANCE, first).cpu().numpy()

    @cached_property
    def _matrix(self) -> SparseMatrix:
        return SparseMatrix(self.rows, self._device)

    @cached_property
    def _squares(self) -> Tensor:
        return self._tensor(column_squares(self.rows)[:, None])

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)


class RidgeFit(NamedTuple):
    table: AnyTable
    dual_sum: Array
    """The sum of the dual coefficients. Times a constant that was added to the kernel, it is the intercept."""
    left_out: Array
    """Each row's prediction by a fit that did not see it."""


class LeaveOneOut:
    """Kernel ridge regression with a ridge for each row. Its time is cubic in the number of rows."""

    def __init__(self, rows: csr_array, kernel: Table, ridges: Array, sparse: bool = False) -> None:
        self._rows, self._sparse = rows, sparse
        self._inverse = torch.linalg.inv(torch.from_numpy(kernel + np.diag(ridges).astype(np.float32)))

    def fit(self, targets: Array) -> RidgeFit:
        coefficients = (self._inverse @ torch.as_tensor(targets, dtype=torch.float32)).numpy()
        left_out = targets - coefficients / self._inverse.diagonal().numpy()[:, None]
        shape = self._rows.shape[1], targets.shape[1]
        table = by_blocks(lambda block: self._rows.T @ coefficients[:, block], shape, self._sparse)
        return RidgeFit(table, coefficients.sum(0), left_out)


class CrossFitted:
    """Stands in for `LeaveOneOut` in linear time: the rows are dealt into folds, whose fits are averaged.

    Near copies stay in one fold.
    """

    def __init__(
        self, rows: csr_array, ridge: float, weights: Array, device: torch.device, sparse: bool = False
    ) -> None:
        self._sparse = sparse
        self._ridge, self._weights = Ridge(rows, np.full(rows.shape[1], ridge), device), weights
        folds = np.unique(copy_groups(rows), return_inverse=True)[1] % _FOLDS
        self._folds = [folds == fold for fold in range(_FOLDS)]

    def fit(self, targets: Array) -> RidgeFit:
        left_out = np.empty(targets.shape, np.float32)

        def mean_table(block: slice) -> Array:
            tables = [self._ridge.fit(targets[:, block], self._weights * ~members) for members in self._folds]
            for members, table in zip(self._folds, tables, strict=True):
                left_out[members, block] = self._ridge.rows[members] @ table
            return np.mean(tables, axis=0)

        table = by_blocks(mean_table, (self._ridge.rows.shape[1], targets.shape[1]), self._sparse)
        return RidgeFit(table, np.zeros(targets.shape[1], np.float32), left_out)


def _conjugate_gradients(
    matrix: SparseMatrix, weights: Tensor, ridge: Tensor, right: Tensor, diagonal: Tensor, steps: int, tolerance: float,
    start: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The B with `matrixᵀ·diag(weights)·matrix·B + ridge·B = right`, preconditioned by `diagonal`.

    The columns are separate problems that share the products. Each stops at `tolerance` of its right side.
    """
    residual, solution, direction = right.clone(), torch.zeros_like(right), right / diagonal
    enough = tolerance**2 * (residual * direction).sum(0)
    if start is not None:
        solution += start
        residual -= matrix.gram(start, weights).addcmul_(start, ridge)
        direction = residual / diagonal
    squares = (residual * direction).sum(0)
    for _ in range(steps):
        active = squares > enough
        if not active.any():
            break
        change = matrix.gram(direction, weights).addcmul_(direction, ridge)
        length = torch.where(active, squares / (direction * change).sum(0), 0)
        solution.addcmul_(direction, length)
        residual.addcmul_(change, length, value=-1)
        scaled = torch.div(residual, diagonal, out=change)
        before, squares = squares, (residual * scaled).sum(0)
        direction.mul_(torch.where(active, squares / before, 0)).add_(scaled)
    return solution
