"""The truncated SVD of a sparse matrix, by block Lanczos on the Gram matrix of its shorter side."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from scipy.sparse import csr_array
from torch import Tensor

from clx.errors import require
from clx.optim.memory_limits import require_room
from clx.sparse.matrix import SparseMatrix

_BLOCK = 32  # vectors
_TOLERANCE = 3e-3  # An eigenpair's residual, as a share of its value. The value's error is about the square of it.
_ROUNDING = 20  # An eigenvalue under this many roundings of the largest counts as zero.


class Svd(NamedTuple):
    """`matrix ≈ left · diag(values) · Vᵀ`, with the largest value first. V, columns × rank, is not held."""

    left: Tensor
    values: Tensor
    matrix: SparseMatrix

    def right(self, dense: Tensor) -> Tensor:
        """`V @ dense`."""
        return self.matrix.transposed_product(self.left @ (dense / self.values[:, None]))


def truncated_svd(matrix: csr_array, rank: int, device: torch.device, seed: int, fewest: int | None = None) -> Svd:
    """Computes in the matrix's own precision.

    A matrix whose own rank is lower is refused. With `fewest`, it gives what it has, if that is as many.
    """
    rows, columns = matrix.shape
    size = min(rows, columns)
    fewest, rank = fewest or rank, min(rank, size)
    refusal = f"method.dimensions={fewest} is above the rank"
    require(fewest <= size, f"{refusal} of a {rows:,} × {columns:,} matrix. Lower it.")
    most = min(size, 6 * rank + 32 * _BLOCK)
    numbers = size * most + 4 * most**2 + rows * rank
    require_room(numbers * matrix.dtype.itemsize, device, f"An SVD to {rank:,} dimensions")

    sparse = SparseMatrix(matrix, device)
    inner, outer = (sparse.transposed_product, sparse.product)[:: 1 if rows <= columns else -1]
    basis = torch.empty(most, size, dtype=torch.from_numpy(matrix.data).dtype, device=device)
    squares, vectors = _lanczos(lambda block: outer(inner(block)), basis, rank, torch.Generator().manual_seed(seed))
    found = int((squares > _floor(squares)).sum())
    require(found >= fewest, f"{refusal} of the data, {found:,}. Lower it.")
    values, vectors = squares[:found].sqrt(), vectors[:, :found]
    return Svd(vectors if rows <= columns else sparse.product(vectors) / values, values, sparse)


def _lanczos(
    gram: Callable[[Tensor], Tensor], basis: Tensor, rank: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues of `gram`, and their vectors. The rows of `basis` are filled until those converge."""
    most, size = basis.shape
    projected = basis.new_zeros(most, most)
    block, filled, check = basis.new_zeros(size, _BLOCK), 0, 5 * rank // 2 + 2 * _BLOCK
    while True:
        block = _extend(basis[:filled], block[:, : most - filled], generator)
        new = slice(filled, filled := filled + block.shape[1])
        basis[new] = block.T
        block = gram(block)
        projected[:filled, new] = basis[:filled] @ block
        block -= basis[:filled].T @ projected[:filled, new]
        if filled >= min(check, most):
            squares, mixes = torch.linalg.eigh(projected[:filled, :filled], UPLO="U")
            squares, mixes = squares[-rank:].flip(0), mixes[:, -rank:].flip(1)
            residuals = (block @ mixes[new]).norm(dim=0)
            if filled == most or (residuals <= _TOLERANCE * squares + _floor(squares)).all():
                return squares, basis[:filled].T @ mixes
            check = filled * 13 // 10


def _extend(basis: Tensor, block: Tensor, generator: torch.Generator) -> Tensor:
    """Orthonormal columns for `block`, which has been projected off the rows of `basis` once.

    Where it has too few directions, random ones fill in, and the search goes on in the rest of the space.
    """
    block, triangle = torch.linalg.qr(block)
    lengths = triangle.diagonal().abs()
    spent = lengths <= _floor(lengths)
    block[:, spent] = torch.randn(len(block), int(spent.sum()), generator=generator, dtype=block.dtype).to(block.device)
    while True:
        before = block.norm(dim=0)
        block, triangle = torch.linalg.qr(block - basis.T @ (basis @ block))
        if not (triangle.diagonal().abs() < before / 2).any():  # Little cancelled, so rounding left little behind.
            return block


def _floor(values: Tensor) -> Tensor:
    return _ROUNDING * torch.finfo(values.dtype).eps * values.max()
