"""Which texts have which words, for word alignment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from Stemmer import Stemmer

from clx.text.stems import Stemming
from clx.text.word_spans import Census


class Words(NamedTuple):
    spellings: list[str]
    occurrences: csr_array
    """Texts × words."""

    @classmethod
    def of(cls, found: Census, numbers: NDArray[np.integer] | None = None) -> "Words":
        """The words with these `numbers`, or all."""
        shape = len(found.indptr) - 1, len(found.spans)
        has = csr_array((np.ones(len(found.indices), bool), found.indices, found.indptr), shape)
        return (
            cls(found.spell(np.arange(shape[1])), has)
            if numbers is None
            else cls(found.spell(numbers), has[:, numbers])
        )

    def stemmed(self, language: str) -> "Words":
        """The first form of each stem stands for all, so that they do not split a translation's links."""
        firsts: dict[str, int] = {}
        stemmer = Stemming.of(language, drop_stop_words=False).stemmer
        if stemmer is None or not self.spellings:
            return self
        stems = Stemmer(stemmer, 0).stemWords(list(map(str.lower, self.spellings)))
        kept, numbers = np.unique([firsts.setdefault(stem, at) for at, stem in enumerate(stems)], return_inverse=True)
        merging = csr_array((np.ones(len(stems), bool), numbers, np.arange(len(stems) + 1)), (len(stems), len(kept)))
        return Words([self.spellings[at] for at in kept], self.occurrences @ merging)
