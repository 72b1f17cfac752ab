"""The inner products of a few thousand sparse rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_DENSE = 2000  # columns


def inner_products(rows: csr_array) -> NDArray[np.float32]:
    """`rows · rowsᵀ`. Nearly all the work is in the commonest columns, so those are multiplied as a dense matrix."""
    order = np.argsort(-np.bincount(rows.indices, minlength=rows.shape[1]), kind="stable")
    common, rest = rows[:, order[:_DENSE]].toarray(), rows[:, order[_DENSE:]]
    products: NDArray[np.float32] = common @ common.T + (rest @ rest.T).toarray()
    return products
