"""Cuts texts into sentences, and hashes those. Any line's end is a sentence's end too."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel, merged
from clx.text.kernels.intrinsics import STRIDE, lanes_between, lowest_bit, view_at
from clx.text.kernels.spans import end_of
from clx.text.kernels.words import (
    CODE_POINTS,
    IGNORED,
    KIND_SHIFT,
    MARK_MASK,
    MULTIPLIER,
    ONE,
    SEPARATOR,
    SEQUENCE,
    decode,
    is_digit,
)

_BEFORE_A_SPACE = tuple(map(ord, ".!?]"))
_ANYWHERE = tuple(map(ord, "\n؟۔।።。！？"))
_FIRST_LEAD = "؟".encode()[0]  # In UTF-8, those beyond ASCII start with this byte or a higher one.
EDGE = 500  # characters
_OPENING, _ALL = np.int64(8), np.int64(1 << 40)  # letters


@inlined
def _character(text: Array, width: Any, at: Any) -> Any:
    return decode(text, at) if width == 0 else (u64(text[at]), ONE)


@inlined
def _candidates(text: Array, width: Any, at: Any, words: bool) -> Any:
    """A bit for each of the next STRIDE places at which a sentence may end."""
    size = u64(len(text))
    if size < STRIDE:
        return (ONE << size) - ONE
    start, found = min(at, size - STRIDE), u64(0)
    if words:
        found = lanes_between(text, start, u64(0x20), u64(0x20))
    for code in _BEFORE_A_SPACE:
        found |= lanes_between(text, start, u64(code), u64(code))
    for code in _ANYWHERE:
        if text.itemsize > 1 or code < 0x80:
            found |= lanes_between(text, start, u64(code), u64(code))
    if width == 0:
        found |= lanes_between(text, start, u64(_FIRST_LEAD), u64(0xFF))
    return found >> at - start


@inlined
def _split(text: Array, width: Any, words: bool, out: Array, found: int) -> int:
    address, size, start = u64(text.ctypes.data), u64(len(text)), u64(0)
    for block in range(u64(0), size, STRIDE):
        places = _candidates(text, width, block, words)
        while places:
            at = block + lowest_bit(places)
            code, length = _character(text, width, at)
            end, places = at + length, places & places - ONE
            ends = np.int64(code) in _ANYWHERE or (words and code == 0x20)
            if np.int64(code) in _BEFORE_A_SPACE and end < size and text[end] == 0x20:
                end, ends = end + ONE, True
            if ends and start < end < size:
                if found < len(out):
                    out[found, 0], out[found, 1] = address + start * u64(text.itemsize), end - start << u64(3) | width
                found, start = found + 1, end
    if found < len(out):
        out[found, 0], out[found, 1] = address + start * u64(text.itemsize), size - start << u64(3) | width
    return found + 1


@kernel
def _split_text(address: Any, shape: Any, words: bool, out: Array, found: int) -> int:
    size, width = np.int64(shape >> u64(3)), shape & u64(7)
    if width == 4:
        return _split(view_at(address, size, np.uint32), width, words, out, found)
    if width == 2:
        return _split(view_at(address, size, np.uint16), width, words, out, found)
    return _split(view_at(address, size, np.uint8), width, words, out, found)


@kernel
def split_sentences(spans: Array, words: bool, out: Array, bounds: Array) -> int:
    """Write the sentences' spans as far as there is room, and return their number. Text i's start at `bounds[i]`.

    With `words`, each space ends one.
    """
    bounds[0] = 0
    for row in range(len(spans)):
        bounds[row + 1] = _split_text(spans[row, 0], spans[row, 1], words, out, bounds[row])
    return int(bounds[len(spans)])


@merged
def _character_at(address: Any, size: Any, width: Any, at: Any) -> Any:
    if width == 4:
        return u64(view_at(address, size, np.uint32)[at]), ONE
    if width == 2:
        return u64(view_at(address, size, np.uint16)[at]), ONE
    return _character(view_at(address, size, np.uint8), width, at)


@kernel
def what_ends(address: Any, shape: Any) -> tuple[bool, bool]:
    """Whether a line ends where this span does, and whether a sentence does."""
    address, shape = end_of(address, shape, np.int64(2), np.bool_(True))
    size, at, before, last = shape >> u64(3), u64(0), u64(0), u64(0)
    while at < size:
        code, length = _character_at(address, np.int64(size), shape & u64(7), at)
        before, last, at = last, code, at + length
    return last == 0x0A, np.int64(last) in _ANYWHERE or (last == 0x20 and np.int64(before) in _BEFORE_A_SPACE)


@merged
def _hash_letters(address: Any, shape: Any, folding: Array, most: int) -> Any:
    """Hash the first `most` folded letters. Returns the hash, and the number of words or of unspaced characters."""
    size, width = np.int64(shape >> u64(3)), shape & u64(7)
    at, key, letters, words, before = u64(0), u64(0), 0, 0, u64(SEPARATOR)
    while at < u64(size) and letters < most:
        code, length = _character_at(address, size, width, at)
        entry, at = u64(folding[min(code, u64(CODE_POINTS - 1))]) & ~u64(MARK_MASK), at + length
        kind = entry >> u64(KIND_SHIFT)
        if kind == u64(SEQUENCE):
            entry, kind = code, ONE
        if kind != u64(IGNORED):
            kind = u64(SEPARATOR) if is_digit(entry & u64(0xFFFFFF)) else kind
            if kind != u64(SEPARATOR):
                key, letters = (key + entry) * MULTIPLIER, letters + 1
                words += kind != before or (kind != ONE and letters % 2 == 0)
            before = kind
    return key >> u64(32), words


@kernel
def sentence_keys(spans: Array, folding: Array, keys: Array, words: Array, breaks: Array) -> None:
    """Write each sentence's key, which only its letters decide, its number of words, and if it ends a line.

    A key's upper half hashes the opening alone. Without spaces, two characters count as a word.
    """
    for row in range(len(spans)):
        opening, _ = _hash_letters(spans[row, 0], spans[row, 1], folding, _OPENING)
        whole, words[row] = _hash_letters(spans[row, 0], spans[row, 1], folding, _ALL)
        keys[row] = opening << u64(32) | whole
        breaks[row] = what_ends(spans[row, 0], spans[row, 1])[0]


@merged
def _is_known(address: Any, shape: Any, folding: Array, known: Array) -> bool:
    """Whether a sentence's key is among the sorted `known`. Most are ruled out by their opening."""
    key, low, high = _hash_letters(address, shape, folding, _OPENING)[0] << u64(32), 0, len(known)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if known[middle] < key else (low, middle)
    if low == len(known) or known[low] >> u64(32) != key >> u64(32):
        return False
    key |= _hash_letters(address, shape, folding, _ALL)[0]
    while low + 1 < len(known) and known[low] < key:
        low += 1
    return bool(known[low] == key)


@kernel
def keep_unknown(spans: Array, bounds: Array, folding: Array, known: Array, kept: Array) -> None:
    """Write which sentences are not `known`. A text that would be left without a word keeps all."""
    for text in range(len(bounds) - 1):
        worded = False
        for row in range(bounds[text], bounds[text + 1]):
            kept[row] = not _is_known(spans[row, 0], spans[row, 1], folding, known)
            worded = worded or (kept[row] and _hash_letters(spans[row, 0], spans[row, 1], folding, _OPENING)[1] > 0)
        if not worded:
            kept[bounds[text] : bounds[text + 1]] = True


@kernel
def any_sentence_found(spans: Array, folding: Array, known: Array, scratch: Array, found: Array) -> int:
    """Write whether each text has several sentences, and a known one within EDGE of an end. Returns how many have.

    `scratch` has room for EDGE spans.
    """
    texts = 0
    for row in range(len(spans)):
        found[row] = False
        for end in range(2):
            start, shape = end_of(spans[row, 0], spans[row, 1], np.int64(EDGE), end == 1)
            if end and shape == spans[row, 1]:
                break
            count = _split_text(start, shape, np.bool_(False), scratch, np.int64(0))
            for at in range(count if count > 1 else 0):
                found[row] = found[row] or _is_known(scratch[at, 0], scratch[at, 1], folding, known)
        texts += found[row]
    return texts
