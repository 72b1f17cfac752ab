"""Finding near copies among sparse rows, in about linear time."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from clx.compiled import Array, kernel

_HASHES, _SORTED_BY = 12, 4
_AT_ONCE = 10_000  # comparisons, each of which copies two rows


def copy_groups(rows: csr_array, cosine: float = 0.9) -> NDArray[np.int64]:
    """For each row of unit length, the first of those that are joined to it by steps of at least this `cosine`.

    Near copies mostly have the same weighted MinHashes. So the rows are sorted by a few of those at a time, and only
    neighbours are compared.
    """
    count, width = rows.shape
    clocks = np.random.default_rng(0).exponential(size=(width, _HASHES)).astype(np.float32)
    hashes, parts = np.full((count, _HASHES), -1, np.int32), (rows.indptr, rows.indices, rows.data)
    _min_hashes(*parts, clocks, hashes, np.empty(_HASHES, np.float32))
    found = []
    for first in range(_HASHES):
        keys = np.roll(hashes, -first, axis=1)[:, :_SORTED_BY]
        order = np.lexsort(keys.T[::-1])
        found.append(np.c_[order[:-1], order[1:]][(keys[order[:-1], :2] == keys[order[1:], :2]).all(1)] @ (count, 1))
    one, other = np.divmod(np.unique(np.concatenate(found)), max(count, 1))
    alike = np.zeros(len(one), bool)
    for part in (slice(at, at + _AT_ONCE) for at in range(0, len(one), _AT_ONCE)):
        alike[part] = rows[one[part]].multiply(rows[other[part]]).sum(1) >= cosine
    _, groups = connected_components(coo_array((alike[alike], (one[alike], other[alike])), (count, count)), False)
    return np.unique(groups, return_index=True)[1][groups]  # type: ignore[no-any-return]


def near_copies(rows: csr_array) -> NDArray[np.bool_]:
    """Mark all but the first row of each group."""
    return copy_groups(rows) != np.arange(rows.shape[0])  # type: ignore[no-any-return]


@kernel
def _min_hashes(indptr: Array, indices: Array, values: Array, clocks: Array, hashes: Array, least: Array) -> None:
    """A hash is the column whose exponential clock rings first, when each runs at the rate of its value squared."""
    for row in range(len(hashes)):
        least[:] = np.inf
        for at in range(indptr[row], indptr[row + 1]):
            column, slowness = indices[at], np.float32(1) / (values[at] * values[at])
            for number in range(len(least)):
                if clocks[column, number] * slowness < least[number]:
                    least[number], hashes[row, number] = clocks[column, number] * slowness, column
