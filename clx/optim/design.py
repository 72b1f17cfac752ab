"""Optimal experimental design: the points whose labels would lower a kernel regression's variance most."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def most_informative(
    kernel: NDArray[np.float32], weights: NDArray[np.floating], noise: float, count: int
) -> Iterator[int]:
    """Greedy I-optimality: each point most lowers the sum of all points' posterior variances, times their `weights`.

    The posterior covariance is `kernel − factorsᵀ·factors`, so each step takes one product with the kernel.
    """
    weights = weights.astype(np.float32)
    variances, falls = (
        kernel.diagonal().astype(np.float64),
        np.einsum("i,ij,ij->j", weights, kernel, kernel, dtype="f8"),
    )
    factors = np.zeros((min(count, len(kernel)), len(kernel)), np.float32)
    for step, factor in enumerate(factors):
        point, earlier = int((falls / (variances + noise)).argmax()), factors[:step]
        yield point
        factor[:] = (kernel[point] - earlier[:, point] @ earlier) / np.sqrt(variances[point] + noise)
        weighted = weights * factor
        falls += factor * (factor * (factor @ weighted) - 2 * (kernel @ weighted - (earlier @ weighted) @ earlier))
        variances -= factor**2
        falls[point] = -np.inf
