"""`features=paper`: a sentence is the mean of its known words, and a document the mean of its sentences (Ferreira)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clx.ranges import Count
from clx.text.featuriser import NO_IDF, Features, Featuriser, WrappedFeaturiser
from clx.text.folding import folding_table
from clx.text.phi import FeatureSettings, Part
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows

# A full stop between digits ends nothing.
_SENTENCE_END = re.compile(r"[\n\r\x85\u2028\u2029.!?…。！？।॥؟۔።፧։။។](?<!\d\.(?=\d))")


@dataclass(frozen=True, eq=False)
class Averaged(WrappedFeaturiser):
    """A sentence with no known word does not count."""

    def rows(self, chunk: Sequence[str]) -> SparseRows:
        from scipy.sparse import csr_array  # Models with other features are spared this import.

        split = [_SENTENCE_END.split(text) for text in chunk]
        sentences = self.plain.block([sentence for document in split for sentence in document])
        totals = sentences.sum(axis=1)
        used = np.flatnonzero(totals).astype(np.int32)
        owners = np.repeat(np.arange(len(chunk), dtype=np.int32), list(map(len, split)))[used]
        weights = (1 / (totals[used] * np.bincount(owners)[owners])).astype(np.float32)
        means = csr_array((weights, (owners, used)), shape=(len(chunk), len(totals))) @ sentences
        return SparseRows(
            means.indptr.astype(np.int32, copy=False), means.indices.astype(np.int32, copy=False), means.data
        )


@dataclass(frozen=True)
class Means(FeatureSettings):
    """The `features=paper` settings."""

    min_texts: Count

    def learn(self, parts: Sequence[Part], threads: int = 1) -> Averaged:
        folding = folding_table(*(language for language, _ in parts))
        keys, _ = Features(0, self.min_texts).census(Texts.joined(texts for _, texts in parts), folding, threads)
        return Averaged(Featuriser(folding, 0, keys, NO_IDF))
