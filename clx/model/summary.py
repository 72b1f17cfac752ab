"""What a model remembers of its task's documents, for drift.py to compare traffic with. It holds no text."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.model.head import Head
from clx.text.featuriser import NO_IDF, Featuriser, plain
from clx.text.texts import Texts

_DIGITS = re.compile(r"\d+")


class Mean(NamedTuple):
    """The mean of some numbers from 0 to 1, and its standard error."""

    value: float
    error: float

    @classmethod
    def of(cls, values: NDArray[np.floating] | NDArray[np.bool_], independent: int | None = None) -> "Mean":
        """By default, all of the values are `independent`."""
        return cls(
            float(values.mean(dtype=float)), float(values.std(dtype=float)) / (independent or len(values)) ** 0.5
        )


@dataclass(frozen=True, eq=False)
class Profile:
    """What is usual for new documents in one language. A mean is None if there were too few to take it on."""

    documents: int
    """How many the language had, labelled or not. Translations do not count."""
    words: NDArray[np.uint64]
    """The hashes of their commonest words."""
    unknown_words: Mean | None
    """A document's share of other words."""
    confidence: Mean | None
    classes: NDArray[np.float32]
    """How many documents had each class as their likeliest. All are zero if there were too few."""

    def __post_init__(self) -> None:
        _check_means(self.unknown_words, self.confidence)
        if self.documents < 0 or (self.classes < 0).any():
            raise ValueError("a count in the summary is negative")


@dataclass(frozen=True, eq=False)
class Summary:
    profiles: Mapping[str, Profile]
    foreign: Mean = Mean(0.0, 0.0)  # noqa: RUF009
    """The usual share of texts in none of the model's languages."""

    def __post_init__(self) -> None:
        _check_means(self.foreign)


def _check_means(*means: Mean | None) -> None:
    if not all(0 <= number <= 1 for mean in means for number in mean or ()):
        raise ValueError("a mean in the summary is out of range")


def unknown_shares(texts: Texts, words: NDArray[np.uint64], head: Head, threads: int) -> NDArray[np.float32]:
    """Each text's share of words that are not among `words`, as the `head` spells them."""
    if not len(words):  # A head without features would load further kernels.
        return np.ones(len(texts), np.float32)
    phi = Featuriser(plain(head.featuriser).folding, 0, words, NO_IDF)
    known, _ = Head(phi, np.ones((len(words), 1), np.float32), np.zeros(1, np.float32)).scores(texts, threads)
    return (1 - known[:, 0]).clip(0, 1)


def text_hashes(texts: Texts) -> NDArray[np.uint32]:
    """Texts that differ only in their digits have the same one. It is 0 for a text without letters."""
    kept = (_DIGITS.sub("", text).encode(errors="replace") if any(map(str.isalpha, text)) else b"" for text in texts)
    return np.fromiter(map(zlib.crc32, kept), np.uint32, len(texts))


def distinct_rows(hashes: NDArray[np.uint32]) -> NDArray[np.int64]:
    """The first of each text that has letters. Blank and repeated texts count neither in training nor in traffic."""
    values, firsts = np.unique(hashes, return_index=True)
    return firsts[values > 0]
