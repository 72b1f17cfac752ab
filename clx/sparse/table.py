"""A table of weights for many classes, which keeps only the strong ones. Prediction with it needs no SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clx.sparse.scatter import add_product

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_Dense = NDArray[np.float32]
MAX_MAGNITUDE = 1e15  # of a weight. Larger ones could overflow a float32 score.
_SCATTERING = 8  # Adding one entry takes as long as adding so many weights of a dense row.


@dataclass(frozen=True, eq=False)
class SparseTable:
    """The matrix `CSR(starts, columns, weights) + left @ right`, of features × classes.

    Centring a table changes every weight by a term of rank one, which the second part holds. The operators give
    what they would for an array, and a result with every class stays sparse.
    """

    starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    weights: _Dense
    left: _Dense
    right: _Dense

    __array_ufunc__: ClassVar[None] = None  # NumPy then leaves `array * table` to this class.

    @classmethod
    def of(cls, matrix: "csr_array", left: _Dense | None = None, right: _Dense | None = None) -> "SparseTable":
        if left is None or right is None:
            left, right = np.zeros((matrix.shape[0], 0), np.float32), np.zeros((0, matrix.shape[1]), np.float32)
        starts, columns = (np.ascontiguousarray(part, np.int32) for part in (matrix.indptr, matrix.indices))
        return cls(starts, columns, *(np.ascontiguousarray(part, np.float32) for part in (matrix.data, left, right)))

    def check(self) -> None:
        """The kernels check no index."""
        starts, (height, width) = self.starts, self.shape
        fits = len(starts) == height + 1 and self.left.shape[1] == len(self.right)
        if not (fits and starts[0] == 0 and starts[-1] == len(self.columns) == len(self.weights)):
            raise ValueError("the parts of a sparse table do not fit each other")
        if (starts[1:] < starts[:-1]).any() or (self.columns < 0).any() or (self.columns >= width).any():
            raise ValueError("a sparse table has an entry outside it")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.right.shape[1]

    @property
    def parts(self) -> tuple[NDArray[Any], ...]:
        return self.starts, self.columns, self.weights, self.left, self.right

    @property
    def matrix(self) -> "csr_array":
        """The sparse part."""
        from scipy.sparse import csr_array

        return csr_array((self.weights, self.columns, self.starts), self.shape)

    def split(self) -> tuple[_Dense, "SparseTable"]:
        """The first rows' entries as an array, and the rest. The commonest features come first, and have the most."""
        sizes, width = np.diff(self.starts), self.shape[1]
        height = int(np.argmax(self.starts - np.arange(len(self.starts)) * (width / _SCATTERING)))
        first, cut = np.zeros((height, width), np.float32), self.starts[height]
        np.add.at(first, (np.repeat(np.arange(height), sizes[:height]), self.columns[:cut]), self.weights[:cut])
        return first, replace(
            self, starts=(self.starts - cut).clip(0), columns=self.columns[cut:], weights=self.weights[cut:]
        )

    def __getitem__(self, key: Any) -> Any:
        """`table[rows]` is sparse. `table[rows, columns]` is dense, and takes one column or a slice of them."""
        if not isinstance(key, tuple):
            return SparseTable.of(self.matrix[key], self.left[key], self.right)
        rows, columns = key
        if not isinstance(columns, slice):
            return self[rows, columns : columns + 1][:, 0]
        return (self._by_columns[:, columns].toarray("C") + self.left @ self.right[:, columns])[rows]

    def __rmatmul__(self, rows: "csr_array | NDArray[np.floating]") -> NDArray[np.floating]:
        if rows.shape[-1] != self.shape[0]:
            raise ValueError(f"A matrix of {rows.shape[-1]} columns cannot multiply one of {self.shape[0]} rows.")
        if isinstance(rows, np.ndarray):
            return rows @ self.matrix + rows @ self.left @ self.right  # type: ignore[no-any-return]
        scores = np.zeros((rows.shape[0], self.shape[1]), np.float32)
        add_product(rows.indptr, rows.indices, rows.data, self.parts, scores)
        return scores

    def __mul__(self, factors: Any) -> "SparseTable":
        """By a number, by a factor for each class, or by a column with one for each feature."""
        factors = np.asarray(factors, np.float32)
        if factors.ndim == 2:
            by_entry = np.repeat(factors[:, 0], np.diff(self.starts))
            return replace(self, weights=self.weights * by_entry, left=self.left * factors)
        by_entry = factors[self.columns] if factors.ndim else factors
        return replace(self, weights=self.weights * by_entry, right=self.right * factors)

    __rmul__ = __mul__

    def __add__(self, other: "AnyTable") -> "SparseTable":
        assert isinstance(other, SparseTable)
        return SparseTable.of(self.matrix + other.matrix, self.left, self.right).plus_product(other.left, other.right)

    def plus_product(self, left: NDArray[np.floating], right: NDArray[np.floating]) -> "SparseTable":
        return replace(
            self, left=np.hstack([self.left, left], dtype="f4"), right=np.vstack([self.right, right], dtype="f4")
        )

    @cached_property
    def _by_columns(self) -> "csc_array":
        return self.matrix.tocsc()


AnyTable = _Dense | SparseTable


def dense(table: AnyTable) -> _Dense:
    """An array is not copied."""
    return table[:, :]


def is_bounded(weights: "AnyTable | NDArray[Any]") -> bool:
    """Return whether no value is NaN or has a magnitude above MAX_MAGNITUDE."""
    arrays = weights.parts if isinstance(weights, SparseTable) else [weights]
    extremes = (float(value) for array in arrays for value in (array.min(initial=0), array.max(initial=0)))
    return all(abs(value) <= MAX_MAGNITUDE for value in extremes)


def rounded(table: AnyTable) -> AnyTable:
    """With weights that float16 can hold, if none is too large for that."""
    if isinstance(table, SparseTable):
        return replace(table, weights=_rounded(table.weights))
    return _rounded(table)


def _rounded(weights: _Dense) -> _Dense:
    fits = np.abs(weights).max(initial=0) <= np.finfo(np.float16).max
    return weights.astype(np.float16).astype(np.float32) if fits else weights


def row_squares(table: AnyTable) -> _Dense:
    """Each feature's sum of squares. Those of a sparse table leave out what centring added."""
    squares: _Dense = table.matrix.power(2).sum(1) if isinstance(table, SparseTable) else np.square(table).sum(1)
    return squares


def spread_rows(table: AnyTable, rows: NDArray[np.integer], height: int) -> AnyTable:
    """A table of this `height`, in which these `rows` are those of `table`, and the others are zero."""
    if not isinstance(table, SparseTable):
        result = np.zeros((height, table.shape[1]), np.float32)
        result[rows] = table
        return result
    from scipy.sparse import csr_array

    placing = csr_array((np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))), (height, len(rows)))
    return SparseTable.of(placing @ table.matrix, placing @ table.left, table.right)


def stacked(tables: Sequence[Any]) -> AnyTable:
    """Tables of one kind, one above another."""
    if not isinstance(tables[0], SparseTable):
        return np.concatenate(tables)
    from scipy.linalg import block_diag
    from scipy.sparse import vstack

    left, right = block_diag(*(table.left for table in tables)), np.vstack([table.right for table in tables])
    return SparseTable.of(vstack([table.matrix for table in tables], format="csr"), left, right)
