"""Making a table a few classes at a time, and pruning it on the way, so that a large one is never whole in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from clx.optim.linear import Array, Mask
from clx.sparse.cpu import TILES
from clx.sparse.table import AnyTable, SparseTable

KEPT = 64  # weights for each feature, on average
_CELLS = 2_000_000  # A block of about this size stays in the processor's cache.


def class_blocks(features: int, classes: int) -> list[slice]:
    width = max(_CELLS // max(features, 1) // TILES[-1], 1) * TILES[-1]
    return [slice(first, min(first + width, classes)) for first in range(0, classes, width)]


def by_blocks(make: Callable[[slice], Array], shape: tuple[int, ...], sparse: bool) -> AnyTable:
    """The table whose columns `make` gives. A `sparse` one keeps the weights of the largest magnitude."""
    blocks = class_blocks(*shape)
    if not sparse:
        table = np.empty(shape, np.float32)
        for block in blocks:
            table[:, block] = make(block)
        return table
    most, least = KEPT * shape[0], np.float32(0)
    found: list[NDArray[Any]] = [np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int32)]
    for block in blocks:
        part = make(block)
        rows, columns = np.divmod(np.flatnonzero(_above(part, least)), part.shape[1])
        more = part[rows, columns], rows, columns + block.start
        found = [np.concatenate([old, new], dtype=old.dtype) for old, new in zip(found, more, strict=True)]
        if len(found[0]) > (most if block == blocks[-1] else 2 * most):
            least = np.partition(np.abs(found[0]), -most - 1)[-most - 1]
            kept = _above(found[0], least)
            found = [values[kept] for values in found]
    return SparseTable.of(coo_array((found[0], tuple(found[1:])), shape).tocsr())


def _above(weights: Array, least: np.floating) -> Mask:
    """NaN is above all, so that pruning cannot hide a failed fit."""
    return ~(np.abs(weights) <= least)
