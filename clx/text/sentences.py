"""Texts as sentences, some of which can be put together again."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.text.folding import Folding, folding_table
from clx.text.kernels.sentences import sentence_keys, split_sentences
from clx.text.texts import Texts

_USUAL = 64  # Room is first made for a sentence in so many characters.
_FORMULA = 10  # A sentence that occurs so often is a greeting or the like.
_MAX_BLANK_LINE = 4  # characters, such as a space and CRLF
_COPIED = 1 / 3


class Sentences(NamedTuple):
    """Those of text i are `texts[bounds[i] : bounds[i + 1]]`, and make up all of it. None is copied."""

    texts: Texts
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Texts, words: bool = False) -> "Sentences":
        """With `words`, they are cut after every space."""
        bounds = np.empty(len(texts) + 1, np.int64)
        spans = np.empty((2 * len(texts) + int(texts.sizes.sum()) // _USUAL, 2), np.uint64)
        if split_sentences(texts.spans, words, spans, bounds) > len(spans):
            spans = np.empty((bounds[-1], 2), np.uint64)
            split_sentences(texts.spans, words, spans, bounds)
        return cls(Texts(spans[: bounds[-1]], texts), bounds)

    @classmethod
    def of_unwrapped(cls, texts: Texts) -> "Sentences":
        """Like `of`, but a blank line stays with the sentence before it, and a hard-wrapped line ends no sentence."""
        sentences = cls.of(texts)
        contents = list(sentences.texts)
        is_start = [
            not text.isspace() and not (text[:1].islower() and len(previous) > 1 and previous[-1] == "\n")
            for previous, text in pairwise(["", *contents])
        ]
        return sentences._merge(np.array(is_start, bool))

    @classmethod
    def of_paragraphs(cls, texts: Texts) -> "Sentences":
        """Like `of`, but each piece is a paragraph, with the blank lines after it."""
        sentences = cls.of(texts)
        is_blank = np.zeros(len(sentences.texts), bool)
        short_rows = np.flatnonzero(sentences.texts.sizes <= _MAX_BLANK_LINE)
        is_blank[short_rows] = list(map(str.isspace, sentences.texts[short_rows]))
        return sentences._merge(np.roll(is_blank, 1) & ~is_blank)

    def select(self, is_selected: NDArray[np.bool_]) -> "Sentences":
        """Return the sentences of the selected texts."""
        return Sentences(self.texts[is_selected[self.owners]], np.r_[0, np.diff(self.bounds)[is_selected].cumsum()])

    def _merge(self, is_start: NDArray[np.bool_]) -> "Sentences":
        """Join each sentence that is no start, nor the first of its text, to the one before it."""
        is_start[self.bounds[:-1]] = True
        firsts = np.flatnonzero(is_start)
        return Sentences(self.texts.merged(firsts), firsts.searchsorted(self.bounds))

    @property
    def owners(self) -> NDArray[np.int64]:
        """Each sentence's text."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def hashed(self, folding: Folding) -> tuple[NDArray[np.uint64], NDArray[np.int64], NDArray[np.bool_]]:
        """Each one's key, which only its letters decide, its number of words, and whether it ends a line."""
        keys, words, breaks = (np.empty(len(self.texts), kind) for kind in (np.uint64, np.int64, bool))
        sentence_keys(self.texts.spans, folding, keys, words, breaks)
        return keys, words, breaks

    def joined(self, groups: NDArray[np.int64]) -> Texts:
        """A text for each of the sentences' `groups`, in order. A group must lie within one text."""
        order = np.argsort(groups, kind="stable")
        return self.texts[order].concatenated(run_starts(groups[order]))


def run_starts(numbers: NDArray[np.int64], forced: NDArray[np.int64] | slice = slice(1)) -> NDArray[np.int64]:
    """Where a number differs from the one before, and the `forced` places. `np.diff` is far slower on a few."""
    starts = np.empty(len(numbers), bool)
    starts[1:] = numbers[1:] != numbers[:-1]
    starts[:1] = starts[forced] = True
    return starts.nonzero()[0]


def partial_copies(texts: Texts) -> NDArray[np.bool_]:
    """Which texts have a third of their words in sentences that an earlier text has, and few others."""
    sentences = Sentences.of(texts)
    (keys, words, _), owners = sentences.hashed(folding_table()), sentences.owners
    _, firsts, numbers, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    copied = (owners[firsts][numbers] < owners) & (counts[numbers] < _FORMULA)
    return np.bincount(owners, words * copied) > _COPIED * np.bincount(owners, words)
