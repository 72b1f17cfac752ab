"""Locates, measures, copies and tokenises texts in place.

A text's span is its address and `size << 3 | width`. The width is 1, 2 or 4 bytes a character, as Python keeps a
string, or 0 for UTF-8. Tokens end at ASCII's spaces and control characters.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel, merged
from clx.text.kernels.hashing import slot_of
from clx.text.kernels.intrinsics import characters_of, view_at
from clx.text.kernels.words import MULTIPLIER, ONE


@kernel
def locate(identity: int, span: Array) -> None:
    """Write the span of the string with this `id`."""
    address, length, width = characters_of(identity)
    span[0, 0], span[0, 1] = address, length << u64(3) | width


@kernel
def locate_all(address: int, spans: Array) -> int:
    """Write the spans of the strings in the array of objects at `address`. Returns the length of the longest."""
    identities, longest = view_at(address, len(spans), np.int64), 0
    for row in range(len(spans)):
        locate(identities[row], spans[row:])
        longest = max(longest, int(np.int64(spans[row, 1] >> u64(3))))
    return longest


@merged
def _following(address: Any, size: Any) -> Any:
    """How many of these bytes of UTF-8 do not start a character."""
    data, count = view_at(address, size, np.uint8), np.int32(0)
    for at in range(u64(size)):
        count = np.int32(count + np.int32(data[at] & 0xC0 == 0x80))
    return np.int64(count)


@merged
def length_of(address: Any, shape: Any) -> Any:
    """A span's number of characters."""
    size = np.int64(shape >> u64(3))
    return size if shape & u64(7) else size - _following(address, size)


@merged
def end_of(address: Any, shape: Any, length: Any, last: bool) -> Any:
    """The span of a span's first `length` characters, or of its `last`."""
    size: Any = np.int64(shape >> u64(3))
    width = shape & u64(7)
    kept, counted = min(size, length), np.int64(0)
    while width == 0 and counted < kept < size:
        more = _following(address + u64(size - kept if last else counted), kept - counted)
        kept, counted = min(kept + more, size), kept
    while width == 0 and not last and kept < size and _following(address + u64(kept), np.int64(1)):
        kept += 1
    return address + u64(size - kept) * max(width, ONE) * u64(last), u64(kept) << u64(3) | width


@kernel
def cut_ends(spans: Array, length: int, ends: Array) -> None:
    """Write each span's first `length` characters in `ends[0]`, and its last in `ends[1]`."""
    for last in range(2):
        for row in range(len(spans)):
            ends[last, row, 0], ends[last, row, 1] = end_of(spans[row, 0], spans[row, 1], length, last == 1)


@kernel
def measure(spans: Array, lengths: Array, hashes: Array) -> None:
    """Write each span's number of characters, and a hash of its bytes."""
    for row in range(len(spans)):
        size, width = np.int64(spans[row, 1] >> u64(3)), np.int64(spans[row, 1] & u64(7))
        data = view_at(spans[row, 0], size * (width if width else 1), np.uint8)
        digest = spans[row, 1]
        for word in view_at(spans[row, 0], len(data) // 8, np.uint64):
            digest = _stir(digest ^ word)
        for byte in data[len(data) // 8 * 8 :]:
            digest = _stir(digest ^ u64(byte))
        lengths[row], hashes[row] = length_of(spans[row, 0], spans[row, 1]), digest


@kernel
def copy(spans: Array, ends: Array, out: Array) -> None:
    """Copy each span of UTF-8 to just before `out[ends[row]]`."""
    for row in range(len(spans)):
        text = view_at(spans[row, 0], np.int64(spans[row, 1] >> u64(3)), np.uint8)
        target = out[ends[row] - len(text) : ends[row]]
        for at in range(len(text)):
            target[at] = text[at]


@inlined
def _stir(bits: Any) -> Any:
    bits *= MULTIPLIER
    return (bits ^ bits >> u64(32)) * MULTIPLIER


@inlined
def _split(text: Array, width: Any, tokens: Array, keys: Array, found: Any) -> Any:
    seed = MULTIPLIER + u64(width == 0)  # A byte of UTF-8 is not the character with its number.
    address, start, key = u64(text.ctypes.data), u64(0), seed
    for at in range(u64(len(text)) + ONE):
        code = u64(text[at]) if at < u64(len(text)) else u64(0)
        ended = code <= u64(0x20)
        tokens[found, 0], tokens[found, 1] = address + start * u64(text.itemsize), at - start << u64(3) | width
        keys[found] = key
        found += u64(ended & (at > start))
        start, key = at + ONE if ended else start, seed if ended else (key ^ key >> u64(32) ^ code) * MULTIPLIER
    return found


@kernel
def split(spans: Array, tokens: Array, keys: Array, bounds: Array) -> None:
    """Write each token's span and hash. Those of text i start at `bounds[i]`. There must be room for one more."""
    found = bounds[0] = u64(0)
    for row in range(len(spans)):
        address, size, width = spans[row, 0], np.int64(spans[row, 1] >> u64(3)), spans[row, 1] & u64(7)
        if width == 4:
            found = _split(view_at(address, size, np.uint32), width, tokens, keys, found)
        elif width == 2:
            found = _split(view_at(address, size, np.uint16), width, tokens, keys, found)
        else:
            found = _split(view_at(address, size, np.uint8), width, tokens, keys, found)
        bounds[row + 1] = found


@kernel
def number(wanted: Array, slots: Array, keys: Array, known: int, numbers: Array, new: Array) -> int:
    """Give each key its number. New ones join `keys[1 : known + 1]`, and `new` gets their places. Returns how many."""
    added = 0
    for at in range(len(wanted)):
        slot = slot_of(wanted[at], slots, keys)
        if slots[slot] == 0:
            new[added] = at
            added += 1
            keys[known + added], slots[slot] = wanted[at], known + added
        numbers[at] = slots[slot]
    return added


@inlined
def _encode(text: Array, out: Array, size: int) -> int:
    for at in range(len(text)):
        code = np.int64(text[at])
        following = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
        out[size] = 0xFF80 >> following | code >> 6 * following if following else code
        for part in range(1, following + 1):
            out[size + part] = 0x80 | code >> 6 * (following - part) & 0x3F
        size += following + 1
    return size


@kernel
def write_lines(spans: Array, out: Array) -> int:
    """Write each span as a line of UTF-8, and return their size. `out` has four bytes for each character and line."""
    size = 0
    for row in range(len(spans)):
        address, length, width = spans[row, 0], np.int64(spans[row, 1] >> u64(3)), spans[row, 1] & u64(7)
        if width == 4:
            size = _encode(view_at(address, length, np.uint32), out, size)
        elif width == 2:
            size = _encode(view_at(address, length, np.uint16), out, size)
        elif width == 1:
            size = _encode(view_at(address, length, np.uint8), out, size)
        else:
            for byte in view_at(address, length, np.uint8):
                out[size] = byte
                size += 1
        out[size] = 0x0A
        size += 1
    return size
