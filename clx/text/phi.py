"""The interface of every kind of features: φ, a fitted vectoriser, and the settings that learn it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clx.ranges import RangeChecked
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows
from clx.threads import in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Part = tuple[str, Sequence[str]]
"""A language, and some texts in it."""


class Phi(ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The number of features."""

    @abstractmethod
    def rows(self, chunk: Sequence[str]) -> SparseRows:
        """Vectorise one chunk of texts. This thread's next call may overwrite the result."""

    def for_language(self, language: str) -> "Phi":
        """Return φ for another language, with the same vocabulary. An unknown language changes nothing."""
        return self

    def block(self, chunk: Sequence[str]) -> "csr_array":
        """Vectorise one chunk of texts into a new matrix."""
        from scipy.sparse import csr_array  # Prediction is spared this import.

        indptr, indices, values = self.rows(chunk)
        return csr_array((values.copy(), indices.copy(), indptr), shape=(len(chunk), self.size))

    def matrix(self, texts: Sequence[str], threads: int = 1) -> "csr_array":
        """Vectorise any number of texts, one row each."""
        from scipy.sparse import vstack

        texts = Texts.of(texts)
        return vstack(in_threads(lambda chunk: self.block(texts[chunk]), texts.chunks(threads), threads), format="csr")

    def mixed_matrix(self, parts: Sequence[Part], threads: int = 1) -> "csr_array":
        """Vectorise all `parts`, each in its own language."""
        from scipy.sparse import vstack

        blocks = [self.for_language(language).matrix(texts, threads) for language, texts in parts]
        return blocks[0] if len(blocks) == 1 else vstack(blocks or [self.matrix([])], format="csr")


class FeatureSettings(RangeChecked, ABC):
    """One value of the `features` group."""

    group = "features"
    min_texts: int
    """A feature is kept if this many texts have it."""

    @abstractmethod
    def learn(self, parts: Sequence[Part], threads: int = 1) -> Phi:
        """Learn one vocabulary for all `parts`. The result reads the first part's language."""


def parts_of(texts: Sequence[str], languages: NDArray[np.str_]) -> list[Part]:
    """Split `texts` wherever their language changes."""
    cuts = [0, *(np.flatnonzero(languages[1:] != languages[:-1]) + 1).tolist(), len(texts)]
    return [(str(languages[start]), texts[start:end]) for start, end in pairwise(cuts) if start < end]
