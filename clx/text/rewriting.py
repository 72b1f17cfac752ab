"""Rewrites texts token by token, for stems and pieces. Results are remembered, so Python sees only new tokens."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from clx.text.kernels.spans import copy, number, split, write_lines
from clx.text.texts import Texts

_MOST_TOKENS = 1 << 19  # that a thread remembers
_MOST_BYTES = 1 << 26
_BLOCK = 1 << 16  # tokens that are looked up together

Rewrite = Callable[[str], str]
"""Maps a line for each token to a line for each replacement. Every line ends in a line feed."""


class Rewriter:
    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite, self._per_thread = rewrite, threading.local()

    def __call__(self, texts: Sequence[str]) -> Texts:
        texts = Texts.of(texts)
        return Texts.joined(self._chunk(texts[chunk]) for chunk in texts.chunks(1))

    def _chunk(self, texts: Texts) -> Texts:
        room = int(texts.sizes.sum()) // 2 + len(texts) + 1
        spans, keys = np.empty((room, 2), np.uint64), np.empty(room, np.uint64)
        bounds = np.empty(len(texts) + 1, np.int64)
        split(texts.spans, spans, keys, bounds)
        used = []  # They keep the replacements alive.
        for start in range(0, bounds[-1], _BLOCK):
            if (memo := getattr(self._per_thread, "memo", None)) is None or memo.full:
                memo = self._per_thread.memo = _Memo()
            used.append(memo)
            block = slice(start, min(start + _BLOCK, bounds[-1]))
            memo.replace(Texts(spans[block], texts), keys[block], self._rewrite)
        replaced = Texts(spans[: bounds[-1]], used)
        offsets = np.zeros(len(replaced) + 1, np.int64)
        data = np.empty(replaced.sizes.cumsum(out=offsets[1:])[-1:].sum(), np.uint8)
        copy(replaced.spans, offsets[1:], data)
        return Texts.encoded(data, offsets[bounds])


class _Memo:
    def __init__(self) -> None:
        self._slots, self._keys = np.zeros(2 * _MOST_TOKENS, np.uint32), np.zeros(_MOST_TOKENS, np.uint64)
        self._spans = np.zeros((_MOST_TOKENS, 2), np.uint64)
        self._buffers: list[NDArray[np.uint8]] = []
        self._known = self._bytes = 0
        self.full = False

    def replace(self, tokens: Texts, keys: NDArray[np.uint64], rewrite: Rewrite) -> None:
        """Point the tokens' spans at their replacements."""
        self.full = True  # If `rewrite` fails, some keys have no replacement, so the memo must go.
        numbers, new = np.empty((2, len(keys)), np.int64)
        if added := number(keys, self._slots, self._keys, self._known, numbers, new):
            unknown = tokens[new[:added]]
            lines = np.empty(4 * (unknown.sizes.sum() + added), np.uint8)
            text = lines[: write_lines(unknown.spans, lines)].tobytes().decode("utf-8", "surrogatepass")
            data = np.frombuffer(rewrite(text).encode("utf-8", "surrogatepass"), np.uint8)
            stored = Texts.encoded(data, np.r_[0, np.flatnonzero(data == ord("\n")) + 1])
            self._spans[self._known + 1 : self._known + 1 + added] = stored.spans
            self._buffers.append(data)
            self._known, self._bytes = self._known + added, self._bytes + len(data)
        self._spans.take(numbers, 0, tokens.spans, "clip")
        self.full = self._known + _BLOCK >= _MOST_TOKENS or self._bytes > _MOST_BYTES
