"""Texts as bags of words, by which copies are known whatever their case, spacing and punctuation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clx.io.translations.syntax import without_markup
from clx.sparse.copies import copy_groups
from clx.text.featuriser import NO_IDF, Features
from clx.text.texts import Texts

_ALIKE = 0.8  # the tf-idf cosine of near copies. Four words and a rare "Fwd:" reach it.


class Bags:
    def __init__(self, texts: Sequence[str], threads: int = 1) -> None:
        self._texts, self._threads = Texts.of(texts), threads
        self._phi = Features(ngram=0, min_texts=1).fit(self._texts, threads)

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """For each text, the first of its near copies, which may be itself."""
        return copy_groups(self._phi.matrix(self._texts, self._threads), _ALIKE)

    def find(self, others: Sequence[str]) -> NDArray[np.int64]:
        """For each of the `others`, the first text with the same words, or -1. Like pairs, they have no markup."""
        (known, firsts), wanted = self._sorted, self._hashes(Texts.of(others))
        places = known.searchsorted(wanted).clip(max=len(known) - 1)
        return np.where((known[places] == wanted) & (wanted > 0), firsts[places], -1)

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        return np.unique(self._hashes(Texts.of(map(without_markup, self._texts))), return_index=True)

    def _hashes(self, texts: Texts) -> NDArray[np.uint64]:
        """Of each known word and its share of the text. A text with no known word has 0."""
        shares, hashes = replace(self._phi, idf=NO_IDF), []
        for chunk in texts.chunks(1):
            indptr, indices, values = shares.rows(texts[chunk])
            sums = np.r_[np.uint64(0), (shares.keys[indices] * values.view(np.uint32)).cumsum()]
            hashes.append(np.diff(sums[indptr]))
        return np.concatenate(hashes)
