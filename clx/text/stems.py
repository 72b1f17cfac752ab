"""`features=stems`: Snowball stems without stop words, as in Moreo, Esuli and Sebastiani."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from clx.errors import ClxError
from clx.ranges import Count
from clx.text.featuriser import Features, Featuriser, WrappedFeaturiser
from clx.text.folding import folding_table, visible
from clx.text.phi import FeatureSettings, Part
from clx.text.rewriting import Rewriter
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows

_WORD = r"[\p{L}\p{M}\p{N}]+|\n"


@dataclass(frozen=True, eq=False)
class Stemming:
    """Rewrites texts as their stems, without the stop words."""

    stemmer: str | None
    """Snowball's name for the stemmer. None keeps words whole."""
    stop_words: Sequence[str]

    @classmethod
    def of(cls, language: str, drop_stop_words: bool) -> "Stemming":
        from Stemmer import Stemmer
        from stopwordsiso import stopwords

        stop_words = sorted(map(_lower, stopwords(language))) if drop_stop_words else []
        try:
            Stemmer(language)
        except KeyError:
            return cls(None, stop_words)
        return cls(language, stop_words)

    @cached_property
    def _stopped(self) -> frozenset[str]:
        return frozenset(self.stop_words) - {"\n"}

    def __call__(self, texts: Sequence[str]) -> Texts:
        return self._rewriter(texts)

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(self._stems)

    def _stems(self, lines: str) -> str:
        import regex  # Models with other features are spared these imports.
        from Stemmer import Stemmer

        try:
            stem = Stemmer(self.stemmer, 0).stemWords if self.stemmer else list  # Threads cannot share one.
        except KeyError:
            raise ClxError(f"The model needs Snowball's stemmer for {self.stemmer}. Upgrade PyStemmer.") from None
        words = regex.findall(_WORD, _lower(visible(lines)))
        return " ".join(stem(list(filterfalse(self._stopped.__contains__, words)))).replace("\n ", "\n")

    def __reduce__(self) -> tuple[Any, ...]:
        return Stemming, (self.stemmer, self.stop_words)


@dataclass(frozen=True, eq=False)
class Stemmed(WrappedFeaturiser):
    stemming: Stemming
    by_language: Mapping[str, Stemming]
    """Every language's stemming, in training. It is empty in a loaded head."""

    def rows(self, chunk: Sequence[str]) -> SparseRows:
        return self.plain.rows(self.stemming(chunk))

    def for_language(self, language: str) -> "Stemmed":
        return replace(self, stemming=self.by_language.get(language, self.stemming))


@dataclass(frozen=True)
class Stems(FeatureSettings):
    """The `features=stems` settings. A stem that two languages share is one feature, and `idf = ln(N / df)`."""

    min_texts: Count
    drop_stop_words: bool

    def learn(self, parts: Sequence[Part], threads: int = 1) -> Stemmed:
        stemmings = {language: Stemming.of(language, self.drop_stop_words) for language, _ in parts}
        stemmed = Texts.joined(stemmings[language](texts) for language, texts in parts)
        folding = folding_table(*stemmings)
        keys, frequencies = Features(0, self.min_texts).census(stemmed, folding, threads)
        kept = frequencies < len(stemmed)  # The others have no weight, so a text of them could not be normalised.
        idf = np.log(len(stemmed) / frequencies[kept]).astype(np.float32)
        return Stemmed(Featuriser(folding, 0, keys[kept], idf), stemmings[parts[0][0]], stemmings)


def _lower(word: str) -> str:
    """Stemmers and stop lists expect composed accents, so the usual folding comes after them."""
    return unicodedata.normalize("NFKC", word).replace("İ", "i").lower()
