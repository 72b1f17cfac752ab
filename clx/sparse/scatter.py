"""The compiled products of sparse rows with a sparse table, which is given as `SparseTable.parts`."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel


@inlined
def add_row(indices: Array, values: Array, table: Any, scores: Array) -> None:
    """`scores += values @ table[indices]`"""
    starts, columns, weights, left, right = table
    for term in range(len(right)):
        factor = np.float32(0)
        for at in range(u64(len(indices))):
            factor += values[at] * left[u64(indices[at]), term]
        for column in range(u64(len(scores))):
            scores[column] += factor * right[term, column]
    for at in range(u64(len(indices))):
        line, value = u64(indices[at]), values[at]
        for place in range(u64(starts[line]), u64(starts[line + u64(1)])):
            scores[np.uint32(columns[place])] += value * weights[place]


@kernel
def add_product(indptr: Array, indices: Array, values: Array, table: Any, scores: Array) -> None:
    """`scores += CSR(indptr, indices, values) @ table`. `indptr` may be a slice of a longer one."""
    for row in range(len(indptr) - 1):
        add_row(indices[indptr[row] : indptr[row + 1]], values[indptr[row] :], table, scores[row])


@kernel
def add_transposed_product(indptr: Array, indices: Array, values: Array, scores: Array, table: Any) -> None:
    """`table += CSR(indptr, indices, values)ᵀ @ scores`, only at the entries of its sparse part."""
    starts, columns, weights, _, _ = table
    for row in range(len(indptr) - 1):
        for at in range(u64(indptr[row]), u64(indptr[row + 1])):
            line, value = u64(indices[at]), values[at]
            for place in range(u64(starts[line]), u64(starts[line + u64(1)])):
                weights[place] += value * scores[row, np.uint32(columns[place])]
