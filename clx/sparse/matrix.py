"""A constant sparse matrix whose products with a dense tensor can be differentiated quickly."""

from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor

from clx.errors import require
from clx.sparse.products import CpuProducts, GpuProducts


class SparseMatrix:
    """`matrix`, or `matrix · (I + implied)`. Its transpose is built once, not at each step as by autograd."""

    def __init__(self, matrix: csr_array, device: torch.device, implied: "SparseMatrix | None" = None) -> None:
        require(matrix.nnz < 2**31, f"A matrix has {matrix.nnz:,} non-zeros, and the limit is 2³¹. Use fewer pairs.")
        self.rows, self.columns = matrix.shape
        self._products = CpuProducts(matrix) if device.type == "cpu" else GpuProducts(matrix, device)
        self._implied = implied

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _Product.apply(self, dense)
        return product

    def squares(self, dense: Tensor, weights: Tensor) -> Tensor:
        """`Σ weights·‖row @ dense‖²`. One `gram` gives both it and its gradient."""
        total: Tensor = _Squares.apply(self, dense, weights)
        return total

    # The next three methods are not differentiable.

    def product(self, dense: Tensor) -> Tensor:
        return self._products.product(self._expand(dense))

    def transposed_product(self, dense: Tensor) -> Tensor:
        _check(self.rows, dense)
        return self._contract(self._products.transposed_product(dense))

    def gram(self, dense: Tensor, weights: Tensor) -> Tensor:
        """`selfᵀ · diag(weights) · self · dense`, on a CPU in one pass and with no transpose."""
        _check(self.rows, weights)
        return self._contract(self._products.gram(self._expand(dense), weights))

    def _expand(self, dense: Tensor) -> Tensor:
        _check(self.columns, dense)
        return dense if self._implied is None else self._implied.product(dense).add_(dense.detach())

    def _contract(self, dense: Tensor) -> Tensor:
        return dense if self._implied is None else self._implied.transposed_product(dense).add_(dense)


def _check(lines: int, dense: Tensor) -> None:
    if len(dense) != lines:  # The kernels check no index.
        raise ValueError(f"A matrix of {lines} columns cannot multiply one of {len(dense)} rows.")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.product(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.transposed_product(gradient)


class _Squares(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, dense: Tensor, weights: Tensor) -> Tensor:
        context.half = half = matrix.gram(dense, weights)
        return (half * dense).sum()  # A dot product would round far more.

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, context.half * (2 * gradient), None
