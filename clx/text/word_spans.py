"""Finds a text's words and their positions, for explanations and lexicons. No score depends on this.

They are the featuriser's words, except that ICU's dictionaries cut scripts without spaces further.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from clx.compiled import Array, kernel
from clx.text.kernels.hashing import slot_of
from clx.text.kernels.words import (
    CODE_POINTS,
    IDEOGRAPH,
    IGNORED,
    KIND_SHIFT,
    LENGTH_SHIFT,
    MULTIPLIER,
    SEPARATOR,
    SEQUENCE,
    UNSPACED,
    VALUE_MASK,
    mark_of,
)
from clx.text.texts import Texts


class Cut(NamedTuple):
    """Each word's start and end, and a key that is equal for words that fold alike."""

    spans: NDArray[np.int64]
    keys: NDArray[np.uint64]


class Census(NamedTuple):
    """The distinct words of some texts. `indptr` and `indices` are a CSR matrix of texts × words."""

    text: str
    spans: NDArray[np.int64]
    """Where in `text` each word has its usual spelling."""
    indptr: NDArray[np.int32]
    indices: NDArray[np.int32]
    sequence: NDArray[np.int32]
    """The number of every word of every text, in order."""
    ends: NDArray[np.int64]
    """Where each text ends in `sequence`."""

    def spell(self, numbers: NDArray[np.integer]) -> list[str]:
        return [self.text[start:end] for start, end in self.spans[numbers].tolist()]


def cut(text: str, folding: NDArray[np.uint32]) -> Cut:
    return _cut(_codes(text), folding)


def census(texts: Sequence[str], folding: NDArray[np.uint32]) -> Census:
    texts = Texts.of(texts)
    text = texts.runs(np.arange(len(texts))[None])[0]
    codes = _codes(text)
    spans, keys = _cut(codes, folding)
    ends = spans[:, 0].searchsorted((texts.measure().lengths + 1).cumsum())
    slots, seen = np.zeros(2 << len(keys).bit_length(), np.uint32), np.zeros(len(keys) + 1, np.uint64)
    states = np.zeros((len(seen), 4), np.int64)
    indptr, indices = np.zeros(len(texts) + 1, np.int32), np.empty(len(keys), np.int32)
    sequence = np.empty(len(keys), np.int32)
    size = _number(codes, spans, keys, ends, slots, seen, states, indptr, indices, sequence)
    return Census(text, spans[states[1 : size + 1, 0]], indptr, indices[: indptr[-1]], sequence, ends)


class Folds(dict[int, str]):
    """The folding table, for `str.translate`. What separates words becomes a line break."""

    def __init__(self, folding: NDArray[np.uint32]) -> None:
        self._folding = folding

    def __missing__(self, code: int) -> str:
        entry = int(self._folding[min(code, CODE_POINTS - 1)])
        kind, value = entry >> KIND_SHIFT, entry & VALUE_MASK
        parts = self._folding[value : value + (entry >> LENGTH_SHIFT & 7)].tolist() if kind >= SEQUENCE else [entry]
        letters = "".join(chr(min(part & VALUE_MASK, CODE_POINTS)) for part in parts)
        self[code] = "\n" if kind == SEPARATOR else "" if kind == IGNORED else letters
        return self[code]


def _codes(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _cut(codes: NDArray[np.uint32], folding: NDArray[np.uint32]) -> Cut:
    unspaced, breaks = np.zeros(len(codes), np.bool_), np.zeros(len(codes) + 1, np.bool_)
    spans, keys = np.empty((len(codes), 2), np.int64), np.empty(len(codes), np.uint64)
    found = _scan(codes, folding, breaks, unspaced, spans, keys)
    if unspaced.any():
        from icu4py.breakers import WordBreaker

        places = np.flatnonzero(unspaced | np.r_[False, unspaced[:-1]])  # each run, and what ends it
        runs = (
            np.where(unspaced[places], codes[places], ord(" ")).astype("<u4").tobytes().decode("utf-32-le", "replace")
        )
        breaks[places[np.cumsum(list(map(len, WordBreaker(runs, "und"))))[:-1]]] = True
        found = _scan(codes, folding, breaks, unspaced, spans, keys)
    return Cut(spans[:found], keys[:found])


@kernel
def _scan(codes: Array, folding: Array, breaks: Array, unspaced: Array, spans: Array, keys: Array) -> int:
    """Find the runs of one kind of character, also ended by `breaks`, and mark what is `unspaced`. Returns how many."""
    found, before, key, marks = -1, u64(SEPARATOR), u64(0), u64(0)
    for at in range(len(codes)):
        entry = u64(folding[min(u64(codes[at]), u64(CODE_POINTS - 1))])
        kind, first, length = entry >> u64(KIND_SHIFT), u64(0), u64(0)
        if kind >= u64(SEQUENCE):
            first, length = entry & u64(VALUE_MASK), entry >> u64(LENGTH_SHIFT) & u64(7)
            entry = u64(folding[min(first, u64(len(folding) - 1))])
            kind = entry >> u64(KIND_SHIFT)
        if kind == u64(SEPARATOR):
            before = kind
            continue
        if kind != u64(IGNORED):
            if kind != before or breaks[at]:
                found, before, key, marks = found + 1, kind, u64(0), u64(0)
                spans[found, 0] = at
            key = key * MULTIPLIER + (entry & u64(VALUE_MASK))
            for part in range(first + u64(1), min(first + length, u64(len(folding)))):
                key = key * MULTIPLIER + u64(folding[part] & VALUE_MASK)
                marks += mark_of(u64(folding[part]))
        marks += mark_of(entry)
        if before != u64(SEPARATOR):
            spans[found, 1], keys[found] = at + 1, key + marks
            unspaced[at] = before == u64(IDEOGRAPH) or before == u64(UNSPACED)
    return found + 1


@kernel
def _number(
    codes: Array, spans: Array, keys: Array, ends: Array, slots: Array, seen: Array, states: Array,
    indptr: Array, indices: Array, sequence: Array,
) -> int:  # fmt: skip
    """Number the words, and list each text's once. Returns how many there are.

    A word's state holds an occurrence, its spelling, that spelling's lead in a majority vote, and the word's last text.
    """
    size, written, word = 0, 0, 0
    for row in range(len(ends)):
        while word < ends[row]:
            slot = slot_of(keys[word], slots, seen)
            if slots[slot] == 0:
                size += 1
                slots[slot], seen[size] = size, keys[word]
            state, spelling, sequence[word] = states[slots[slot]], 0, slots[slot] - 1
            for at in range(spans[word, 0], spans[word, 1]):
                spelling += codes[at]
            if state[2] == 0:
                state[0], state[1] = word, spelling
            state[2] += 1 if state[1] == spelling else -1
            if state[3] <= row:
                state[3], indices[written] = row + 1, slots[slot] - 1
                written += 1
            word += 1
        indptr[row + 1] = written
    return size
