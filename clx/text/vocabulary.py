"""A vocabulary numbers features and counts them in texts, using buffers that each thread keeps."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.errors import require
from clx.text.kernels.hashing import add_counts, index
from clx.text.kernels.reader import arena_size, counts_size, featurise, spell
from clx.text.kernels.words import MOST_FOLDED
from clx.text.texts import Texts

_LONGEST = 200_000_000  # The kernels have 30 bits for a place in a folded text.


def most_features(characters: int, texts: int) -> int:
    """A bound for any folding table. A one-letter word has four features, but another kind of character ends it."""
    return 3 * MOST_FOLDED * characters + texts


class SparseRows(NamedTuple):
    """A CSR matrix, without the cost of importing SciPy."""

    indptr: NDArray[np.int32]
    indices: NDArray[np.int32]
    values: NDArray[np.float32]


class Workspace:
    """One thread's buffers. Fresh ones for each call would cost as much in page faults as the work does.

    They are sized for the worst case, but only the pages that are touched take memory.
    """

    def __init__(self, longest: int, features: int, entries: int) -> None:
        self.longest, self.features, self.entries = longest, features, entries
        self.arena = np.empty(arena_size(longest), np.uint64)
        self.counts = np.zeros(counts_size(features), np.uint8)
        self.indices, self.values = np.empty(entries + 1, np.int32), np.empty(entries + 1, np.float32)
        self.buffers = self.arena, self.counts, self.indices, self.values


_per_thread = threading.local()


def workspace(longest: int, features: int, entries: int) -> Workspace:
    """Return this thread's buffers, with room for a text of `longest` characters and for `entries` non-zeros."""
    held: Workspace = getattr(_per_thread, "held", None) or Workspace(-1, 0, 0)
    if longest > held.longest or features > held.features or entries > held.entries:
        require(
            longest <= _LONGEST, f"A text has {longest:,} bytes once it is prepared, and the limit is {_LONGEST:,}."
        )
        sizes = zip((held.longest, held.features, held.entries), (longest, features, entries), strict=True)
        held = _per_thread.held = Workspace(*(old if new <= old else new + new // 4 for old, new in sizes))
    return held


class Vocabulary:
    """Feature `i` has the key `keys[i]`. With `room`, it takes in that many new features as it meets them."""

    def __init__(self, folding: NDArray[np.uint32], ngram: int, keys: NDArray[np.uint64], room: int = 0) -> None:
        self.size, self.capacity = len(keys), len(keys) + room
        self._keys = np.concatenate([np.zeros(1, np.uint64), keys, np.zeros(room, np.uint64)])
        slots = np.zeros(4 << len(self._keys).bit_length(), np.uint32)
        index(self._keys[: self.size + 1], slots)
        self.parts: tuple[Any, ...] = folding, ngram, slots, self._keys
        """The vocabulary as the kernels' arguments."""

    @property
    def keys(self) -> NDArray[np.uint64]:
        return self._keys[1 : self.size + 1]

    def featurise(self, texts: Texts, idf: NDArray[np.float32]) -> SparseRows:
        """Vectorise one chunk of texts. This thread's next call overwrites the result."""
        sizes, indptr = texts.sizes, np.empty(len(texts) + 1, np.int32)
        memory = workspace(int(sizes.max(initial=0)), self.capacity, most_features(int(sizes.sum()), len(texts)))
        indices, values = memory.indices, memory.values
        self.size = featurise(
            texts.spans, *self.parts, self.size, memory.arena, idf, memory.counts, indptr, indices, values
        )
        return SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]])

    def add(self, keys: NDArray[np.uint64], counts: NDArray[np.int64], totals: NDArray[np.int64]) -> None:
        """Take in `keys`, for which there must be room, and add their counts to `totals[1:]`."""
        self.size = add_counts(keys, counts, *self.parts[2:], totals, self.size)

    def spell(self, chunks: Iterable[Texts]) -> NDArray[np.int32]:
        """List the pairs (word, one of its n-grams), by feature number, for the known words in some texts."""
        seen, found = np.zeros(len(self._keys), np.bool_), [np.empty((0, 2), np.int32)]
        for texts in chunks:
            arena = workspace(int(texts.sizes.max(initial=0)), 0, 0).arena
            out = np.empty((most_features(int(texts.sizes.sum()), len(texts)), 2), np.int32)
            found.append(out[: spell(texts.spans, *self.parts, self.size, arena, seen, out)].copy())
        return np.concatenate(found)
