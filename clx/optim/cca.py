"""Canonical correlation analysis, from moments that are summed a batch at a time."""

from typing import NamedTuple

import torch
from torch import Tensor


class Canonical(NamedTuple):
    """`(x − x̄)·left` and `(y − ȳ)·right` correlate column by column, the most strongly first."""

    left: Tensor
    right: Tensor
    correlations: Tensor


def moments(x: Tensor, y: Tensor) -> Tensor:
    """`[x y 1]ᵀ [x y 1]`, in double precision. That of many rows is the sum over their batches."""
    rows = torch.cat([x, y, x.new_ones(len(x), 1)], dim=1)
    return (rows.T @ rows).double()


def cca(summed: Tensor, width: int, rank: int, ridge: float) -> Canonical:
    """From the `moments` of x, of `width` columns, and y. Each side's variances grow by `ridge` of their mean."""
    mean = summed[-1, :-1] / summed[-1, -1]
    covariance = summed[:-1, :-1] / summed[-1, -1] - mean.outer(mean)
    left, right = _whitening(covariance[:width, :width], ridge), _whitening(covariance[width:, width:], ridge)
    u, correlations, vt = torch.linalg.svd(left.T @ covariance[:width, width:] @ right, full_matrices=False)
    return Canonical(left @ u[:, :rank], right @ vt[:rank].T, correlations[:rank])


def _whitening(covariance: Tensor, ridge: float) -> Tensor:
    """Directions in which nothing varies are left out."""
    variances, directions = torch.linalg.eigh(covariance)
    varying = variances > torch.finfo(torch.float32).eps * variances[-1]
    whitening: Tensor = directions * torch.where(varying, (variances + ridge * variances.mean()).rsqrt(), 0)
    return whitening
