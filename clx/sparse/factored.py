"""A sparse matrix in which some columns imply others, stored without what is implied."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clx.sparse.cpu import add_squares


@dataclass(frozen=True)
class Factored:
    """The matrix `rest · (I + implied)`.

    A word implies its n-grams. Leaving them to the second factor takes out three quarters of the non-zeros.
    """

    rest: csr_array
    implied: csr_array | None
    column_squares: NDArray[np.float64]
    """Each column's sum of squares in the whole product."""

    @classmethod
    def plain(cls, matrix: csr_array) -> "Factored":
        return cls(matrix, None, column_squares(matrix))


def column_squares(matrix: csr_array) -> NDArray[np.float64]:
    squares = np.zeros(matrix.shape[1])
    add_squares(matrix.indices[: matrix.nnz], matrix.data, squares)
    return squares
