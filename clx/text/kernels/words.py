"""Folds a text, finds its words, and cuts each word into features.

A feature is known by a 64-bit key, a polynomial hash of its folded characters. So this is part of the model format.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel
from clx.text.kernels.intrinsics import STRIDE, count_bits, lanes_with, lowest_bit, rarely_called, view_at

# The layout of the folding table; see folding.py.
SEPARATOR, LETTER, IDEOGRAPH, UNSPACED, IGNORED, SEQUENCE = range(6)
CODE_POINTS = 0x32400  # Only private and invisible characters lie above. They read as the last, which is ignored.
KIND_SHIFT = 29
LENGTH_SHIFT = 24
MARK_SHIFT = 21
VALUE_MASK = (1 << MARK_SHIFT) - 1
MARK_MASK = (1 << KIND_SHIFT) - 1 - VALUE_MASK

MOST_FOLDED = 4  # One character folds into at most this many.
LONGEST_WORD = 256  # characters; a longer run is cut into words of this length

ONE = u64(1)
MULTIPLIER = u64(0x9E3779B97F4A7C15)
_POWERS = np.array([pow(int(MULTIPLIER), n, 1 << 64) for n in range(LONGEST_WORD + 1)], np.uint64)
_BOUNDARY = u64(0x20)
_FEWEST_DIGITS = 3  # A word with so many is a number, whose n-grams would mean nothing.
# A word is `marks << 56 | start << 11 | length << 2 | kind`. The sum of its marks wraps around.
_WORD_MARKS, _LOW_32, _ALL_BITS = u64(0xFF << 56), u64(0xFFFFFFFF), ~u64(0)


@inlined
def decode(text: Array, at: Any) -> tuple[Any, Any]:
    """The code point that starts at `text[at]`, and its width in bytes. Broken UTF-8 stays in bounds."""
    first, left = u64(text[at]), u64(len(text)) - at
    if first < u64(0xC0) or left < u64(2):
        return first, ONE
    code = first << u64(6) | text[at + ONE] & u64(0x3F)
    if first < u64(0xE0) or left < u64(3):
        return code & u64(0x7FF), u64(2)
    code = code << u64(6) | text[at + u64(2)] & u64(0x3F)
    if first < u64(0xF0) or left < u64(4):
        return code & u64(0xFFFF), u64(3)
    code = (code << u64(6) | text[at + u64(3)] & u64(0x3F)) & u64(0x1FFFFF)
    return min(code, u64(CODE_POINTS - 1)), u64(4)


@inlined
def mark_of(entry: Any) -> Any:
    return entry >> u64(MARK_SHIFT) << u64(56)


@inlined
def _append(entry: Any, state: Any, prefixes: Array, entries: Array) -> tuple[Any, Any]:
    size, prefix = state[0] + ONE, state[1] * MULTIPLIER + (entry & ~u64(MARK_MASK))
    prefixes[size], entries[size] = prefix, entry
    return size, prefix


@kernel
def _append_sequence(entry: Any, state: Any, folding: Array, prefixes: Array, entries: Array) -> Any:
    rarely_called()
    start, length = entry & u64(VALUE_MASK), min(entry >> u64(LENGTH_SHIFT) & u64(7), u64(MOST_FOLDED))
    for part in range(start, min(start + length, u64(len(folding)))):
        state = _append(u64(folding[part]) % u64(IGNORED << KIND_SHIFT), state, prefixes, entries)
    return state


@inlined
def _fold(code: Any, state: Any, folding: Array, prefixes: Array, entries: Array) -> Any:
    entry = u64(folding[code])
    if entry < u64(IGNORED << KIND_SHIFT):
        state = _append(entry, state, prefixes, entries)
    elif entry >= u64(SEQUENCE << KIND_SHIFT):
        state = _append_sequence(entry, state, folding, prefixes, entries)
    else:
        before = u64(entries[state[0]])
        entries[state[0]] = before & ~u64(MARK_MASK) | before + (entry & u64(MARK_MASK)) & u64(MARK_MASK)
    return state


@inlined
def _fold_all(text: Array, most: Any, state: Any, folding: Array, prefixes: Array, entries: Array) -> Any:
    first, top = u64(0), u64(CODE_POINTS - 1)
    while first < u64(len(text)) and folding[min(u64(text[first]), top)] >> KIND_SHIFT == SEPARATOR:
        first += ONE
    for at in range(first, min(first + most, u64(len(text)))):
        state = _fold(min(u64(text[at]), top), state, folding, prefixes, entries)
    return state


@inlined
def _word(entries: Array, start: Any, end: Any) -> Any:
    return start << u64(11) | end - start << u64(2) | u64(entries[start]) >> u64(KIND_SHIFT)


@inlined
def _end_word(entries: Array, start: Any, end: Any, words: Array, found: Any) -> Any:
    """Finish a word that began in an earlier block, and has its marks in `words[found]`."""
    marks = words[found]
    while start < end:
        words[found] = marks | _word(entries, start, min(start + u64(LONGEST_WORD), end))
        found, start = found + ONE, start + u64(LONGEST_WORD)
    return found


@inlined
def _find_words(entries: Array, first: Any, end: Any, words: Array, found: Any) -> Any:
    """Append the words of `entries[first:end]`, which ends in a separator. A mask has a bit for each of 64 entries."""
    low, high, start = u64(0), u64(0), first  # the two bits of the kind of the entry before the block
    for block in range(first, end, u64(64)):
        lows, highs, marked, size = u64(0), u64(0), u64(0), min(end - block, u64(64))
        for lane in range(u64(0), size, STRIDE):
            lows |= lanes_with(entries, block + lane, u64(1 << KIND_SHIFT)) << lane
            highs |= lanes_with(entries, block + lane, u64(2 << KIND_SHIFT)) << lane
            marked |= lanes_with(entries, block + lane, u64(MARK_MASK)) << lane
        lows, highs = lows & _ALL_BITS >> u64(64) - size, highs & _ALL_BITS >> u64(64) - size
        changes = (lows << ONE | low) ^ lows | (highs << ONE | high) ^ highs
        starts, ends = changes & (lows | highs), changes & ((lows | highs) << ONE | low | high)
        marked &= lows | highs
        if low | high:
            within = ends - ONE & ~ends
            while marked & within:
                words[found] += mark_of(u64(entries[block + lowest_bit(marked)]))
                marked &= marked - ONE
            if ends:
                found, ends = _end_word(entries, start, block + lowest_bit(ends), words, found), ends & ends - ONE
        earlier, ended = found, ends
        while ends:
            words[found] = _word(entries, block + lowest_bit(starts), block + lowest_bit(ends))
            found, starts, ends = found + ONE, starts & starts - ONE, ends & ends - ONE
        if starts:
            start, words[found] = block + lowest_bit(starts), 0
        while marked:
            number = earlier + count_bits(ended & (marked ^ marked - ONE))
            words[number] += mark_of(u64(entries[block + lowest_bit(marked)]))
            marked &= marked - ONE
        low, high = lows >> u64(63), highs >> u64(63)
    return found


@kernel
def scan(
    address: Any, shape: Any, most: Any, before: Any, earlier: Any,
    folding: Array, prefixes: Array, entries: Array, words: Array,
) -> Any:  # fmt: skip
    """Fold a span's text and find its words, the runs of one kind of character.

    It reads `most` characters, from the first word on, and appends to `prefixes[:before]` and `words[:earlier]`.
    Returns their new ends.
    `prefixes[i]` becomes the hash of the first i characters, without their marks.
    """
    prefixes[before] = 0
    size, width, state = np.int64(shape >> u64(3)), shape & u64(7), (before, u64(0))
    if width == 1:
        state = _fold_all(view_at(address, size, np.uint8), most, state, folding, prefixes, entries)
    elif width == 2:
        state = _fold_all(view_at(address, size, np.uint16), most, state, folding, prefixes, entries)
    elif width == 4:
        state = _fold_all(view_at(address, size, np.uint32), most, state, folding, prefixes, entries)
    else:
        text, at = view_at(address, size, np.uint8), u64(0)
        while at < u64(size) and folding[decode(text, at)[0]] >> KIND_SHIFT == SEPARATOR:
            at += decode(text, at)[1]
        end = min(at + most, u64(size))
        while at < end:
            code, at = u64(text[at]), at + ONE
            if code >= u64(0x80):
                code, width = decode(text, at - ONE)
                at, end = at + width - ONE, min(end + width - ONE, u64(size))
            state = _fold(code, state, folding, prefixes, entries)
    state = _append(u64(0), state, prefixes, entries)

    return state[0], _find_words(entries[ONE:], before, state[0], words, earlier)


@inlined
def _hash(prefixes: Array, start: Any, length: Any) -> Any:
    return prefixes[start + length] - prefixes[start] * _POWERS[length]


@inlined
def unpack(word: Any) -> tuple[Any, Any, Any]:
    """A word's start, length and kind."""
    return word >> u64(11) & _LOW_32, word >> u64(2) & u64(0x1FF), word & u64(3)


@inlined
def character(prefixes: Array, at: Any) -> Any:
    return _hash(prefixes, at, ONE) & u64(VALUE_MASK)


@inlined
def is_digit(code: Any) -> Any:
    return code - u64(0x30) < u64(10)


@inlined
def word_key(prefixes: Array, word: Any) -> Any:
    """Words that share a key share a length and a kind, so a collision in the cache cannot overrun a buffer."""
    start, length, _ = unpack(word)
    return _hash(prefixes, start, length) << u64(11) | word & u64(0x7FF)


@inlined
def marked_key(prefixes: Array, word: Any) -> Any:
    """The key of the word as it is typed. Without marks, that is its `word_key`."""
    return word_key(prefixes, word) + (word & _WORD_MARKS)


@inlined
def cut_word(prefixes: Array, word: Any, ngram: Any, keys: Array, size: Any) -> Any:
    """Append the keys of one word's features to `keys[:size]`, and return the new size."""
    start, length, kind = unpack(word)
    if kind == u64(LETTER):
        keys[size] = word_key(prefixes, word)
        size += ONE
        if word & _WORD_MARKS:  # Digits have a mark, so that other words are spared this count.
            digits = 0
            for at in range(start, start + length):
                digits += is_digit(character(prefixes, at))
            keys[size] = marked_key(prefixes, word)
            size += u64(digits == 0)
            ngram = ngram if digits < _FEWEST_DIGITS else u64(0)
        if ngram > u64(0) and length + u64(2) > ngram:  # Otherwise the one n-gram would be the word again.
            inner = ngram - ONE
            keys[size] = _BOUNDARY * _POWERS[inner] + _hash(prefixes, start, inner)
            keys[size + ONE] = _hash(prefixes, start + length - inner, inner) * MULTIPLIER + _BOUNDARY
            size += u64(2)
            for at in range(start, start + length - inner):
                keys[size] = _hash(prefixes, at, ngram)
                size += ONE
    else:
        shortest = ONE if kind == u64(IDEOGRAPH) else min(u64(2), length)
        last = start + length - shortest
        for at in range(start, last):
            keys[size], keys[size + ONE] = _hash(prefixes, at, shortest), _hash(prefixes, at, shortest + ONE)
            size += u64(2)
        keys[size] = _hash(prefixes, last, shortest)
        size += ONE
    return size
