"""The three kinds of pairs: translations of labelled documents, the terms of a glossary, and sentences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.data.bags import Bags
from clx.data.corpus import FEWEST_PAIRS
from clx.data.memory import Pairs
from clx.text.featuriser import NO_IDF, Features
from clx.text.texts import Texts

_TERM_WORDS, _TERM_BYTES = 2, 32  # the most that each side of a term has, or twice that if the other side is within it
_GLOSSARY, _LEAST_KNOWN = 2000, 2 / 3  # Of more terms, those are kept of whose features the documents have this share.


class SortedPairs(NamedTuple):
    sources: Texts
    targets: Texts
    terms: NDArray[np.bool_]
    documents: NDArray[np.int64]
    """The labelled document that each pair translates, or -1."""


def sort_pairs(pairs: Pairs, documents: Sequence[str], bags: Bags) -> SortedPairs:
    """`documents` are the labelled ones of the source language, and `bags` has read them."""
    sources, targets = Texts.of(pairs.source), Texts.of(pairs.target)
    translated = bags.find(sources)
    terms = (np.maximum(sources.sizes, targets.sizes) <= 2 * _TERM_BYTES) & (translated < 0)
    terms &= np.minimum(sources.sizes, targets.sizes) <= _TERM_BYTES
    words = np.array([[len(text.split()) for text in side[terms]] for side in (sources, targets)], int)
    terms[terms] = (words.min(0) <= _TERM_WORDS) & (words.max(0) <= 2 * _TERM_WORDS)
    kept = np.ones(len(terms), bool)
    if np.count_nonzero(terms) > _GLOSSARY:  # By n-grams, as a dictionary has other forms of a word than the documents.
        phi = replace(Features(ngram=4, min_texts=1).fit(documents), idf=NO_IDF)
        kept[terms] = phi.matrix(sources[terms]).sum(1) >= _LEAST_KNOWN
        kept |= np.count_nonzero(kept) < FEWEST_PAIRS
    return SortedPairs(sources[kept], targets[kept], terms[kept], translated[kept])
