"""The default vectoriser: words and character n-grams, weighted `(1 + ln tf)·idf` and scaled to unit length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray

from clx.ranges import Count
from clx.text.folding import Folding, folding_table
from clx.text.kernels.words import CODE_POINTS
from clx.text.phi import FeatureSettings, Part, Phi
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows, Vocabulary
from clx.threads import in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NGRAMS = (0, *range(2, 17))
_SAMPLED_CHUNKS = 8  # This many chunks of a sample hold nearly all of its words.
NO_IDF = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Featuriser(Phi):
    """With NO_IDF, a feature's value is instead its share of all the text's features, known or not."""

    folding: Folding
    ngram: int
    keys: NDArray[np.uint64]
    idf: NDArray[np.float32]

    def __post_init__(self) -> None:
        # The kernel checks no index.
        if len(self.folding) < CODE_POINTS or self.ngram not in _NGRAMS or len(self.idf) not in (0, len(self.keys)):
            raise ValueError("the parts of a featuriser do not fit each other")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.folding, self.ngram, self.keys)

    @property
    def size(self) -> int:
        return len(self.keys)

    def rows(self, chunk: Sequence[str]) -> SparseRows:
        return self.vocabulary.featurise(Texts.of(chunk), self.idf)

    def implied(self, samples: Sequence[Texts], threads: int) -> "csr_array":
        """Row w has the values that word w gives its n-grams when its own is 1. Rare words may be left empty."""
        from scipy.sparse import csr_array

        some = []
        for texts in samples:
            chunks = texts.chunks(1)
            some += [texts[chunk] for chunk in chunks[:: len(chunks) // _SAMPLED_CHUNKS + 1]]
        shares = [some[first::threads] for first in range(threads)]
        spelt, parts = np.zeros(self.size, bool), []
        for found in in_threads(self.vocabulary.spell, shares, threads):
            parts.append(found[~spelt[found[:, 0]]])
            spelt[found[:, 0]] = True
        words, grams = np.concatenate(parts).T
        return csr_array((self.idf[grams] / self.idf[words], (words, grams)), shape=(self.size, self.size))


@dataclass(frozen=True, eq=False)
class WrappedFeaturiser(Phi):
    """The base of the kinds of features that do some work around a plain featuriser."""

    plain: Featuriser

    @property
    def size(self) -> int:
        return self.plain.size


def inverse_frequency(frequencies: NDArray[np.number], texts: float, least: float = 1.0) -> NDArray[np.float32]:
    """The idf of features that so many of the `texts` have."""
    return (least + np.log((1 + texts) / (1 + frequencies.astype(np.float64)))).astype(np.float32)


def plain(phi: Phi) -> Featuriser:
    """The compiled featuriser that `phi` is, or wraps."""
    inner = phi.plain if isinstance(phi, WrappedFeaturiser) else phi
    assert isinstance(inner, Featuriser)
    return inner


@dataclass(frozen=True)
class Features(FeatureSettings):
    """The settings of `features=ngrams` and `words`, which make a featuriser from training texts."""

    ngram: Annotated[int, f"0, or from 2 to {_NGRAMS[-1]}", lambda value: value in _NGRAMS]
    """The length of each word's character n-grams, or 0 for words alone."""
    min_texts: Count

    def learn(self, parts: Sequence[Part], threads: int = 1) -> Featuriser:
        folding = folding_table(*(language for language, _ in parts), marks=True)
        return self.fit(Texts.joined(texts for _, texts in parts), threads, folding)

    def fit(self, texts: Sequence[str], threads: int = 1, folding: Folding | None = None) -> Featuriser:
        folding = folding_table() if folding is None else folding
        keys, frequencies = self.census(texts, folding, threads)
        return Featuriser(folding, self.ngram, keys, inverse_frequency(frequencies, len(texts)))

    def census(
        self, texts: Sequence[str], folding: Folding, threads: int = 1
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Return the kept features' keys and document frequencies. The commonest come first, to share cache lines."""
        texts = Texts.of(texts)

        def tally(share: Sequence[slice]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
            vocabulary = Vocabulary(folding, self.ngram, np.empty(0, np.uint64), room=120_000)
            seen = np.zeros(0, np.int64)
            for chunk in share:
                while True:
                    rows = vocabulary.featurise(texts[chunk], NO_IDF)
                    if vocabulary.size < vocabulary.capacity:
                        break
                    vocabulary = Vocabulary(folding, self.ngram, vocabulary.keys, room=vocabulary.size)
                earlier, seen = seen, np.bincount(rows.indices, minlength=vocabulary.size)
                seen[: len(earlier)] += earlier
            return vocabulary.keys, seen

        parts = texts.chunks(threads)
        tallies = in_threads(tally, [parts[first::threads] for first in range(min(threads, len(parts)))], threads)
        merged = Vocabulary(folding, self.ngram, np.empty(0, np.uint64), room=sum(len(keys) for keys, _ in tallies))
        totals = np.zeros(merged.capacity + 1, np.int64)
        for keys, seen in tallies:
            merged.add(keys, seen, totals)
        kept = np.flatnonzero(totals[1:] >= self.min_texts)
        kept = kept[np.argsort(merged.keys[kept])]  # The order does not depend on the threads.
        order = kept[np.argsort(-totals[1:][kept], kind="stable")]
        return merged.keys[order], totals[1:][order]
