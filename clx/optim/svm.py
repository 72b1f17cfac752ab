"""Linear support vector machines for all classes at once, one against the rest.

For each class, with y = ±1, it minimises liblinear's objective, in which the bias is the weight of a constant feature:

    ½·(‖w‖² + b²)  +  C·Σᵢ max(0, 1 − yᵢ·(xᵢ·w + b))

Coordinate descent does little work, but on one document after another, which suits only a CPU. A GPU
takes hundreds of primal-dual steps, each a product with the whole matrix. Both stop on the same certificate.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from torch import Tensor

from clx.compiled import Array, inlined, kernel
from clx.sparse.cpu import multiply
from clx.sparse.factored import column_squares
from clx.sparse.matrix import SparseMatrix
from clx.threads import in_threads

TOLERANCE = 1e-3
"""The duality gap at which a class is solved. Its objective is then within this share of the optimum."""
_ROUNDS = 250  # measurements of the gap, at most

_STEPS = 40  # primal-dual steps in a round
_BALANCE = 1.5  # of the primal step over the dual one
_RELAXATION = 1.8  # Any value under 2 converges.
_DENSE = 0.1  # the share of non-zeros above which a dense product is the faster

_BLOCK = 32  # classes that coordinate descent solves together
_SWEEPS = 20  # over a working set, at most
_LOOSEST = 0.1  # the first round's slack
_SLACK = 0.1  # A round ends when no margin is off by more than this share of the gap.


class Svm(NamedTuple):
    weights: NDArray[np.float32]
    """Features × classes."""
    bias: NDArray[np.float32]
    gap: float
    """The largest of the classes' duality gaps, each as a share of its objective."""


def train_svm(
    documents: csr_array, positive: NDArray[np.bool_], cost: float, device: torch.device, seed: int, threads: int
) -> Svm:
    """`positive` is documents × classes, and `cost` is C."""
    if device.type == "cpu":
        return by_descent(documents, positive, cost, seed, threads)
    return by_primal_dual(documents, positive, cost, device)


def by_descent(documents: csr_array, positive: NDArray[np.bool_], cost: float, seed: int, threads: int) -> Svm:
    """Dual coordinate descent (Hsieh et al. 2008) on working sets. The result does not depend on `threads`.

    Blocks of classes are solved side by side. One product scores all documents for a whole block. That measures each
    class's duality gap, and finds the few documents on or inside its margin. Each class is then optimised on those
    alone, which fit in the cache.
    """
    matrix, signs = _problem(documents, positive)
    arrays = matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False), matrix.data

    def solve(start: int) -> tuple[NDArray[np.float32], float]:
        block = np.ascontiguousarray(signs[:, start : start + _BLOCK].T)
        return _descend(arrays, matrix.shape[1], block, cost, seed)

    blocks, gaps = zip(*in_threads(solve, range(0, signs.shape[1], _BLOCK), threads), strict=True)
    weights = np.ascontiguousarray(np.vstack(blocks).T)
    return Svm(weights[:-1], weights[-1], max(gaps))


def by_primal_dual(documents: csr_array, positive: NDArray[np.bool_], cost: float, device: torch.device) -> Svm:
    """Chambolle and Pock's method, over-relaxed. A common feature, such as the constant, takes a small step."""
    matrix, signs = _problem(documents, positive)
    if matrix.nnz > _DENSE * np.prod(matrix.shape):
        dense = torch.from_numpy(matrix.toarray()).to(device)
        forward, backward = partial(torch.mm, dense), partial(torch.mm, dense.T)
    else:
        sparse = SparseMatrix(matrix, device)
        forward, backward = partial(sparse.product), partial(sparse.transposed_product)
    squares = column_squares(matrix).astype(np.float32)
    scales = torch.from_numpy(1 / (squares + squares.sum() / matrix.shape[0])).to(device)[:, None]

    probe = torch.randn(len(scales), 1, generator=torch.Generator().manual_seed(0)).to(device)
    for _ in range(_STEPS):  # the scaled matrix's squared norm, by power iteration
        probe = scales.sqrt() * backward(forward(scales.sqrt() * probe / probe.norm()))
    primal_step, dual_step = _BALANCE * scales, 0.9 / (_BALANCE * probe.norm().item())
    pull = primal_step / (1 + primal_step)

    targets = torch.from_numpy(signs).to(device)
    lowest, highest = (cost * targets).clamp(max=0), (cost * targets).clamp(min=0)
    weights, duals = targets.new_zeros(len(scales), signs.shape[1]), torch.zeros_like(targets)  # The duals are αᵢyᵢ.
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            new_weights = weights.lerp(backward(duals), pull)
            residuals = targets - forward(weights.lerp(new_weights, 2))
            new_duals = duals.add(residuals, alpha=dual_step).clamp_(lowest, highest)
            weights.lerp_(new_weights, _RELAXATION)
            duals.lerp_(new_duals, _RELAXATION)
        primal = _half_square(new_weights) + cost * (1 - targets * forward(new_weights)).clamp(min=0).sum(0)
        dual = (new_duals * targets).sum(0) - _half_square(backward(new_duals))
        if (gap := ((primal - dual) / primal).max().item()) <= TOLERANCE:
            break
    result = new_weights.cpu().numpy()
    return Svm(result[:-1], result[-1], gap)


def _problem(documents: csr_array, positive: NDArray[np.bool_]) -> tuple[csr_array, NDArray[np.float32]]:
    """The documents with the constant feature last, and y."""
    constant = csr_array(np.ones((documents.shape[0], 1), np.float32))
    signs = np.where(positive, np.float32(1), np.float32(-1))
    return hstack([documents, constant], format="csr", dtype=np.float32), signs


def _half_square(weights: Tensor) -> Tensor:
    return weights.square().sum(0) / 2


def _descend(
    matrix: tuple[Array, Array, Array], features: int, signs: Array, cost: float, seed: int
) -> tuple[Array, float]:
    """`signs` is classes × documents. Gives classes × features, and the largest duality gap over its objective."""
    indptr, _, values = matrix
    generator = np.random.default_rng(seed)
    steps = 1 / np.add.reduceat(values * values, indptr[:-1])  # No row is empty, as each has the constant.
    weights, duals = np.zeros((len(signs), features), np.float32), np.zeros_like(signs)
    gaps, slacks = np.ones(len(signs)), np.full(len(signs), _LOOSEST)
    unsolved, near = np.arange(len(signs)), np.ones(signs.shape, bool)
    for _ in range(_ROUNDS):
        for number, near_margin in zip(unsolved, near, strict=True):
            rows = np.flatnonzero(near_margin | (duals[number] > 0))
            state = generator.integers(2**63, dtype=np.uint64)
            problem: tuple[Array, Array, Any, Array] = steps, signs[number], np.float32(cost), rows
            _optimise(*matrix, *problem, _SWEEPS, slacks[number], state, duals[number], weights[number])
        scores = np.empty((signs.shape[1], len(unsolved)), np.float32)
        multiply(*matrix, np.ascontiguousarray(weights[unsolved].T), scores)
        margins = signs[unsolved] * scores.T
        squares = (duals[unsolved] * margins).sum(1, np.float64)  # ‖w‖², as w = Σ αᵢyᵢxᵢ
        primal = squares / 2 + cost * np.maximum(1 - margins, 0).sum(1, np.float64)
        gaps[unsolved] = 1 - (duals[unsolved].sum(1, np.float64) - squares / 2) / primal
        slacks = np.minimum(slacks / 2, _SLACK * gaps)
        left = gaps[unsolved] > TOLERANCE
        unsolved, near = unsolved[left], (margins < 1)[left]
        if not len(unsolved):
            break
    return weights, float(gaps.max())


@kernel
def _optimise(
    indptr: Array,
    indices: Array,
    values: Array,
    steps: Array,
    signs: Array,
    cost: Any,
    rows: Array,
    sweeps: int,
    slack: float,
    state: Any,
    duals: Array,
    weights: Array,
) -> None:
    """Sweep one class's `rows` in random orders. A row whose dual stays at a bound leaves them."""
    count = len(rows)
    for _ in range(sweeps):
        kept, worst = 0, np.float32(0)
        for at in range(count):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's MMIX generator
            pick = at + np.int64((state >> np.uint64(32)) * np.uint64(count - at) >> np.uint64(32))
            row, rows[pick] = rows[pick], rows[at]
            start, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            shortfall = np.float32(1) - signs[row] * _dot(indices, values, start, end, weights)
            old = duals[row]
            new = duals[row] = min(max(old + shortfall * steps[row], np.float32(0)), cost)
            if new != old:
                worst, change = max(worst, abs(shortfall)), (new - old) * signs[row]
                for place in range(start, end):
                    weights[np.uint32(indices[place])] += change * values[place]
            if new != old or abs(shortfall) <= slack:
                rows[kept] = row
                kept += 1
        count = kept
        if worst <= slack:
            break


@inlined
def _dot(indices: Array, values: Array, start: Any, end: Any, weights: Array) -> Any:
    """With two sums, so that an addition need not wait for the one before."""
    even = odd = np.float32(0)
    one = np.uint64(1)
    while start + one < end:
        even += values[start] * weights[np.uint32(indices[start])]
        odd += values[start + one] * weights[np.uint32(indices[start + one])]
        start += one + one
    if start < end:
        even += values[start] * weights[np.uint32(indices[start])]
    return even + odd
