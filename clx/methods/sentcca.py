"""SentCCA (Ferreira): word vectors for each language, aligned by CCA on the pairs, and then logistic regression.

A language's word vectors are the truncated SVD of its matrix of positive PMI. A text is the weighted sum of its words.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from clx.errors import require
from clx.methods.baselines import Transfer, usual_evidence
from clx.methods.lrcj import logistic_regression
from clx.optim.cca import cca, moments
from clx.optim.linear import Mask, Table, centre
from clx.optim.memory_limits import require_room
from clx.optim.objective import Solver
from clx.optim.svd import truncated_svd
from clx.ranges import Count, NonNegative, Share
from clx.sparse.matrix import SparseMatrix
from clx.stages.featurise import FeatureSpace, texts_by_side
from clx.stages.fit import Estimator, Subset, Weights
from clx.stages.split import Task
from clx.text.phi import Part, Phi
from clx.text.texts import Texts

_BATCH = 16_384  # pairs whose dense vectors are held at once


@dataclass(frozen=True, kw_only=True)
class SentCca(Transfer):
    """`method=sentcca`. conf/method/sentcca.yaml has the defaults, and describes each setting."""

    dimensions: int
    lsa_dimensions: int
    window: Count
    contexts: int
    singular_power: Share
    cca_ridge: NonNegative

    needs_words = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            1 <= self.dimensions <= self.lsa_dimensions <= self.contexts,
            f"method.dimensions ({self.dimensions}) must be from 1 to method.lsa_dimensions ({self.lsa_dimensions}), "
            f"and that at most method.contexts ({self.contexts}).",
        )

    def check(self, task: Task) -> None:
        pairs = np.count_nonzero(~task.held_out_pairs)
        require(
            not self.uses_pairs(task) or self.dimensions < pairs,
            f"method.dimensions={self.dimensions} is above the rank of the {pairs} pairs that {task.language} trains "
            "on. Lower it.",
        )

    def transfer(self, space: FeatureSpace, solver: Solver) -> Estimator:
        task, align = space.task, self.word_vectors(space)

        def fit(subset: Subset) -> Weights:
            vectors = align(subset.pairs)
            embedded = space.documents @ vectors
            # With documents of about unit length, the ridge means what it does in the other methods.
            scale = np.float32(1 / (np.sqrt(np.square(embedded).sum(1).mean()) or 1))
            problem = csr_array(scale * embedded), task.labels, task.classes, self.ridge, usual_evidence(task)
            regression = logistic_regression(*problem, solver)
            weights = regression(subset.documents)
            return Weights(vectors @ (scale * weights.table), weights.intercept, vectors)

        return fit

    def word_vectors(self, space: FeatureSpace) -> Callable[[Mask], Table]:
        """A function from the pairs to use, which are at least those not held out, to a vector for each feature."""
        task = space.task
        size = 4 * self.lsa_dimensions * (space.width + 4 * _BATCH)
        require_room(size, task.device, f"method.lsa_dimensions={self.lsa_dimensions}")
        source_texts, target_texts = texts_by_side(task)
        words = self._lsa(space.source.phi, source_texts, task), self._lsa(space.target.phi, target_texts, task)
        sentences = space.source_sentences(), space.target_sentences()

        def summed_moments(pairs: Mask) -> Tensor:
            rows, total = np.flatnonzero(pairs), words[0].new_zeros((), dtype=torch.float64)
            for batch in np.array_split(rows, len(rows) // _BATCH + 1):
                sides = zip(sentences, words, strict=True)
                total = total + moments(*(SparseMatrix(x[batch], task.device).product(lsa) for x, lsa in sides))
            return total

        shared, means = summed_moments(~task.held_out_pairs), [x.mean(axis=0, dtype=np.float64) for x in sentences]

        def align(pairs: Mask) -> Table:
            total = shared + summed_moments(pairs & task.held_out_pairs)
            sides = zip(words, cca(total, words[0].shape[1], self.dimensions, self.cca_ridge)[:2], means, strict=True)
            # CCA matches the sides only once each has lost its mean.
            return np.concatenate([centre((lsa @ axes.float()).cpu().numpy(), mean) for lsa, axes, mean in sides])

        return align

    def _lsa(self, phi: Phi, texts: Sequence[Part], task: Task) -> Tensor:
        pmi = positive_pmi(phi, texts, self.window, self.contexts)
        svd = truncated_svd(pmi, self.lsa_dimensions, task.device, task.seed, fewest=self.dimensions)
        return svd.left * svd.values**self.singular_power


def positive_pmi(phi: Phi, parts: Sequence[Part], window: int, contexts: int) -> csr_array:
    """Words × the `contexts` commonest words: `max(0, ln(p(w, c) / (p(w)·p(c))))`.

    p is the share among all pairs of known words that are at most `window` apart in one text.
    """
    after = csr_array((phi.size, phi.size), dtype=np.float32)
    for language, texts in parts:
        for chunk in Texts.of(texts).chunks(1):
            after += _followers(phi.for_language(language), texts[chunk], window)
    near = after + after.T
    totals = near.sum(axis=1, dtype=np.float64)
    cells = near[:, :contexts].tocoo()
    cells.data = np.log(cells.data * totals.sum() / (totals[cells.row] * totals[cells.col])).clip(0).astype(np.float32)
    cells.eliminate_zeros()
    return cells.tocsr()


def _followers(phi: Phi, texts: Sequence[str], window: int) -> csr_array:
    """How often each word has each other among the next `window`."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    tokens = [[numbers[token] for token in text.split()] for text in texts]
    # φ forgets the order of a text's words, so it is given one token at a time.
    in_order = phi.block(list(numbers))[np.array([number for text in tokens for number in text], np.int32)]
    words = in_order.indices
    text_of = np.repeat(np.repeat(np.arange(len(texts)), list(map(len, tokens))), np.diff(in_order.indptr))
    starts = {gap: np.flatnonzero(text_of[:-gap] == text_of[gap:]) for gap in range(1, window + 1)}
    first = np.concatenate([words[at] for at in starts.values()])
    second = np.concatenate([words[at + gap] for gap, at in starts.items()])
    return csr_array((np.ones(len(first), np.float32), (first, second)), shape=(phi.size, phi.size))
