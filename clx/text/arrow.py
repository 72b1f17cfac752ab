"""Arrow's arrays of strings, to and from plain buffers.

`pyarrow.array`, a Python value as a kernel's argument and `to_numpy` all import pandas if it is installed, which takes
longer than a small job does. These functions do not.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

_SEARCH_BYTES = 1 << 18  # A chunk and its mask fit in the processor's cache.

type Strings = Any
"""An array of `pa.string()`."""


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> Any:
    """An array of numbers or booleans, which is null where it is not `valid`."""
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_bits(valid), data])


def to_numpy(array: Any) -> NDArray[Any]:
    """The numbers or booleans of an array that has no null."""
    return np.from_dlpack(array.cast(pa.uint8())).view(bool) if array.type == pa.bool_() else np.from_dlpack(array)


def _bits(flags: NDArray[np.bool_] | None) -> Any:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def from_buffer(data: Any, offsets: NDArray[np.integer], valid: NDArray[np.bool_] | None = None) -> Strings:
    """The strings `data[offsets[i] : offsets[i + 1]]`. The bytes are neither copied nor checked."""
    if offsets[-1] > np.iinfo(np.int32).max:
        raise MemoryError("a block of rows has over 2 GB of text")
    buffers = [_bits(valid), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def to_buffer(array: Any) -> tuple[NDArray[np.uint8], NDArray[np.integer]]:
    """The reverse of `from_buffer`, also for large strings. The offsets start at zero."""
    _, ends, data = array.buffers()
    if not len(array):
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    offsets = np.frombuffer(ends, "i8" if array.type == pa.large_string() else "i4", array.offset + len(array) + 1)
    offsets = offsets[array.offset :]
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def from_strings(values: Sequence[str | None]) -> Strings:
    """A lone surrogate, which UTF-8 cannot hold, becomes its escape."""
    try:
        encoded = list(map(str.encode, values))  # type: ignore[arg-type]
    except (TypeError, UnicodeEncodeError):
        encoded = [(value or "").encode("utf-8", "backslashreplace") for value in values]
    offsets = np.append(0, np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum())
    valid = np.array([value is not None for value in values]) if None in values else None
    return from_buffer(b"".join(encoded), offsets, valid)


def from_ranges(data: Any, starts: NDArray[np.integer], ends: NDArray[np.integer]) -> Strings:
    """Copy the strings `data[starts[i] : ends[i]]`, which are in order."""
    with_gaps = from_buffer(data, np.append(np.stack([starts, ends], 1), len(data)))
    return take(with_gaps, np.arange(0, 2 * len(starts), 2))


@lru_cache(maxsize=1024)
def scalar(text: str) -> Any:
    return from_strings([text])[0]


def take(array: Any, rows: Sequence[int] | NDArray[np.integer]) -> Any:
    """The rows of an array or a table. A negative index gives null."""
    indices = np.asarray(rows, np.int64)
    return array.take(from_numpy(indices, indices >= 0 if indices.min(initial=0) < 0 else None))


def whole(column: Any) -> Any:
    """A column as one array."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def holds_strings(column: Any) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def plain_strings(column: Any, kind: Any = None) -> Strings:
    """A column that `holds_strings` as one array of this kind, in which they lie end to end."""
    kind = kind or pa.string()
    if pa.types.is_dictionary(column.type):  # Arrow cannot look up views.
        column = column.cast(pa.dictionary(column.type.index_type, kind))
    return whole(column.cast(kind))


def filled(array: Strings, text: str = "") -> Strings:
    return array.fill_null(scalar(text).cast(array.type)) if array.null_count else array


def joined(*parts: Any) -> Strings:
    """Each row's parts, one after another. A `str` is the same in every row, and a dictionary array has no null.

    Each part of a row takes time, so a `str` is first joined to a `str` or a dictionary beside it.
    """
    fewer: list[Any] = []
    for part in parts:
        last = fewer[-1] if fewer else None
        if isinstance(last, str) and isinstance(part, str):
            fewer[-1] += part
        elif isinstance(last, str) and isinstance(part, pa.DictionaryArray):
            fewer[-1] = pa.DictionaryArray.from_arrays(part.indices, joined(last, part.dictionary), safe=False)
        elif isinstance(last, pa.DictionaryArray) and isinstance(part, str):
            fewer[-1] = pa.DictionaryArray.from_arrays(last.indices, joined(last.dictionary, part), safe=False)
        else:
            fewer.append(part)
    return compute.binary_join_element_wise(*map(_argument, fewer), scalar(""))


def separated(columns: Sequence[Any], separator: str) -> list[Any]:
    """The arguments for `joined` that put a separator between these."""
    return [part for column in columns for part in (separator, column)][1:]


def with_null_as(codes: Any, distinct: Strings, text: str) -> pa.DictionaryArray:
    """The dictionary array `distinct[codes]`, with `text` where the code is null."""
    last = from_numpy(np.array([len(distinct)]))[0]
    dictionary = pa.concat_arrays([distinct, from_strings([text])])
    return pa.DictionaryArray.from_arrays(codes.cast(pa.int64()).fill_null(last), dictionary, safe=False)


def _argument(part: Any) -> Any:
    return (
        scalar(part)
        if isinstance(part, str)
        else part.dictionary_decode()
        if isinstance(part, pa.DictionaryArray)
        else part
    )


def places_of(data: NDArray[np.uint8], wanted: bytes) -> NDArray[np.int64]:
    """Where any of these bytes are."""
    indices = [np.empty(0, np.int64)]
    for start in range(0, len(data), _SEARCH_BYTES):
        chunk = data[start : start + _SEARCH_BYTES]
        is_match = chunk == wanted[0]
        for byte in wanted[1:]:
            is_match |= chunk == byte
        indices.append(np.flatnonzero(is_match) + start)
    return np.concatenate(indices)


def escaped(array: Strings, places: NDArray[np.int64], escapes: Mapping[int, bytes]) -> Strings:
    """Replace each byte that has an escape, in the order of `escapes`. `places` are where those are in the buffer.

    One search of the whole buffer is ten times as fast as Arrow's search of each string.
    """
    if not len(places):
        return array
    data, offsets = to_buffer(array)
    found, text, growth = data[places], data.tobytes(), np.zeros(256, np.int64)
    for byte, escape in _present(escapes, found):
        text, growth[byte] = text.replace(bytes([byte]), escape), len(escape) - 1
    offsets = offsets + np.append(0, growth[found].cumsum())[places.searchsorted(offsets)]
    return from_buffer(text, offsets, to_numpy(array.is_valid()) if array.null_count else None)


def _present(escapes: Mapping[int, bytes], found: NDArray[np.uint8]) -> Iterator[tuple[int, bytes]]:
    counts = np.bincount(found, minlength=256)
    return ((byte, escape) for byte, escape in escapes.items() if counts[byte])
