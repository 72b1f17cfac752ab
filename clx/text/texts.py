"""A sequence of texts that the kernels read without copying, from Python strings or from a UTF-8 buffer."""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from clx.errors import require
from clx.text.kernels.spans import copy, cut_ends, locate_all, measure

LONGEST_TEXT = 20_000_000  # characters
_CHUNK = 6_000_000  # characters: enough for the word cache to pay
_SMALLEST_CHUNK = 30_000  # characters: less is not worth a thread
_CODECS = {0: "utf-8", 1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class Texts(Sequence[str]):
    """`spans` are as kernels/spans.py describes, and `owner` keeps their memory alive. A selection copies no text."""

    __slots__ = ("_owner", "spans")

    def __init__(self, spans: NDArray[np.uint64], owner: object) -> None:
        self.spans, self._owner = spans, owner

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Texts":
        """Raises TypeError for an item that is not a string."""
        if isinstance(texts, Texts):
            return texts
        strings = tuple(texts)
        if not all(issubclass(kind, str) for kind in set(map(type, strings))):  # The kernel would take anything.
            raise TypeError("texts must be strings")
        objects, spans = np.fromiter(strings, object, len(strings)), np.empty((len(strings), 2), np.uint64)
        check_length(locate_all(objects.ctypes.data, spans))
        return cls(spans, strings)

    @classmethod
    def encoded(cls, data: NDArray[np.uint8], offsets: NDArray[np.integer]) -> "Texts":
        """The texts `data[offsets[i] : offsets[i + 1]]`, in UTF-8."""
        sizes = np.diff(offsets)
        if sizes.min(initial=0) < 0 or offsets[0] < 0 or offsets[-1] > len(data):
            raise ValueError("the offsets are not within the data")
        return cls(np.stack([offsets[:-1] + np.int64(data.ctypes.data), sizes << 3], 1).astype(np.uint64), data)

    @classmethod
    def joined(cls, parts: Iterable[Iterable[str]]) -> "Texts":
        each = [cls.of(part) for part in parts] or [cls.of([])]
        if len(each) == 1:
            return each[0]
        return cls(np.concatenate([part.spans for part in each]), [part._owner for part in each])

    def __len__(self) -> int:
        return len(self.spans)

    @overload
    def __getitem__(self, rows: int) -> str: ...

    @overload
    def __getitem__(self, rows: slice | NDArray[Any]) -> "Texts": ...

    def __getitem__(self, rows: Any) -> Any:
        spans = self.spans[rows]
        return _read(*spans.tolist()) if spans.ndim == 1 else Texts(np.ascontiguousarray(spans), self._owner)

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), 10_000):
            yield from starmap(_read, self.spans[start : start + 10_000].tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        return Texts.of, (list(self),)  # Addresses mean nothing to another process.

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Each text's size in characters, or in bytes for UTF-8."""
        return self.spans[:, 1].view(np.int64) >> 3

    def runs(self, rows: NDArray[np.int64]) -> "Texts":
        """For each row of indices, join those texts with spaces."""
        spans = self.spans[rows.ravel()]
        if (spans[:, 1] & 7).any() or not rows.size:
            return Texts.of(" ".join(self[row]) for row in rows)
        spaces = np.tile(np.arange(rows.shape[1]) > 0, len(rows))
        ends = ((spans[:, 1] >> 3).astype(np.int64) + spaces).cumsum()
        data = np.full(ends[-1], ord(" "), np.uint8)
        copy(spans, ends, data)
        return Texts.encoded(data, np.r_[0, ends[rows.shape[1] - 1 :: rows.shape[1]]])

    def merged(self, firsts: NDArray[np.int64]) -> "Texts":
        """Like `concatenated`, for texts that follow each other in memory. Nothing is copied."""
        spans = self.spans[firsts]
        spans[:, 1] = np.add.reduceat(self.sizes, firsts).view(np.uint64) << 3 | spans[:, 1] & 7
        return Texts(spans, self._owner)

    def concatenated(self, firsts: NDArray[np.int64]) -> "Texts":
        """Join the texts from each of the `firsts` to the next. Those that are joined must be stored in one width."""
        widths = self.spans[:, 1].view(np.int64) & 7
        sizes = self.sizes * widths.clip(1)
        ends = sizes.cumsum()
        data = np.empty(ends[-1:].sum(), np.uint8)
        copy(np.stack([self.spans[:, 0], sizes.view(np.uint64) << 3], 1), ends, data)
        shapes = np.add.reduceat(self.sizes, firsts) << 3 | widths[firsts]
        return Texts(np.stack([data.ctypes.data + (ends - sizes)[firsts], shapes], 1).view(np.uint64), data)

    def ends(self, length: int) -> "Texts":
        """The first `length` characters of each text, and then the last of each."""
        ends = np.empty((2, len(self), 2), np.uint64)
        cut_ends(self.spans, length, ends)
        return Texts(ends.reshape(-1, 2), self._owner)

    def replaced(self, rows: NDArray[np.int64], others: "Texts") -> "Texts":
        spans = self.spans.copy()
        spans[rows] = others.spans
        return Texts(spans, (self._owner, others._owner))

    def measure(self) -> "Measures":
        measures = Measures(np.empty(len(self), np.int64), np.empty(len(self), np.uint64))
        measure(self.spans, *measures)
        return measures

    def chunks(self, threads: int, most: int = LONGEST_TEXT) -> list[slice]:
        """Slice the texts into chunks of about equal size, small enough to count at once and enough for the threads.

        A text counts for at most `most` characters.
        """
        ends = np.minimum(self.sizes, most).cumsum()
        total = int(ends[-1]) if len(ends) else 0
        number = min(-(-total // (_CHUNK * threads)) * threads, total // _SMALLEST_CHUNK)
        if number < 2:
            return [slice(None)]
        cuts = sorted({0, *ends.searchsorted(np.arange(1, number) * total // number).tolist(), len(self)})
        return [slice(start, end) for start, end in pairwise(cuts)]


class Measures(NamedTuple):
    """Each text's length in characters, and a hash that is equal for equal texts that are stored alike."""

    lengths: NDArray[np.int64]
    hashes: NDArray[np.uint64]


def check_length(longest: int) -> None:
    require(longest <= LONGEST_TEXT, f"A text has {longest:,} characters, and the limit is {LONGEST_TEXT:,}.")


def _read(address: int, shape: int) -> str:
    width = shape & 7
    return ctypes.string_at(address, (shape >> 3) * (width or 1)).decode(_CODECS[width], "surrogatepass")
