"""A head is one language's linear map from texts to scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.model.kernels import NONE, score
from clx.model.probabilities import sigmoid
from clx.sparse.cpu import HALVED_FROM, multiply, narrowed
from clx.sparse.scatter import add_product
from clx.sparse.table import AnyTable, SparseTable, rounded
from clx.text.featuriser import Featuriser
from clx.text.folding import folding_table
from clx.text.kernels.calls import StoredCall
from clx.text.phi import Phi
from clx.text.texts import Texts
from clx.text.vocabulary import workspace
from clx.threads import in_threads

SPLIT_SCOPE = 0.9
"""A text of several lines is scored piece by piece if its scope is lower."""
LINE_SPLIT_SCOPE, MIN_SPLIT_LENGTH = 0.5, 120
"""So is a single line with a lower scope than this, if it has so many characters: room for a notice and a request."""
MAX_THRESHOLD = 0.15
"""No text with a higher scope is rejected. One with a lower scope is first scored piece by piece, however short."""
MAX_MARGIN = 10.0
_NO_WEIGHTS = np.empty(0, np.float32)


class Scope(NamedTuple):
    """The probability that a text is in scope is `sigmoid(√known · φ(text)·weights + bias)`.

    `known` is the fraction of the text's features that the head has. It counts as 1 except for n-grams and words.
    """

    weights: NDArray[np.float32]
    bias: float
    margin: float = 0.0
    """The part of `bias` that says that most whole texts are in scope. A segment's evidence is without it."""
    threshold: float = 0.0
    """A text with a lower probability gets no label."""
    mean: float = 1.0
    """The mean probability that is expected of new documents that are in scope."""


class HeadScores(NamedTuple):
    scores: NDArray[np.float32]
    best: NDArray[np.int64]
    """The index of each text's highest score, or NONE if it has no known feature."""
    sharpness: NDArray[np.float32]
    scope: NDArray[np.float32]


class Doubt(NamedTuple):
    """How sharp a text's probabilities are. φ has unit length, so its scores alone do not show how little is known.

        sharpness = scale · familiarity
        familiarity = min(√known, √2 · known) · n / (n + padding)

    `known` is the share of the text's features that the head has, and n the squared norm of their tf-idf values.
    With no `padding`, every text has a familiarity of 1.

    A word can be mistranslated, however clear it looks. So a share `misled` of the probability is spread evenly.
    """

    scale: float = 1.0
    padding: float = 0.0
    misled: float = 0.0


@dataclass(frozen=True, eq=False)
class Head:
    """`scores = φ(text)·table + bias`, with a row of `table` for each feature."""

    featuriser: Phi
    table: AnyTable
    bias: NDArray[np.float32]
    offsets: NDArray[np.float32] | None = None
    """A multi-label model predicts the classes that score above zero. Score plus offset is the log odds."""
    doubt: Doubt = Doubt()  # noqa: RUF009
    scope: Scope | None = None

    def __post_init__(self) -> None:
        if self.table.shape != (self.featuriser.size, len(self.bias)):  # The kernel checks no index.
            raise ValueError(
                f"a table of shape {self.table.shape} does not fit "
                f"{self.featuriser.size} features and {len(self.bias)} scores"
            )
        if self.offsets is not None and self.offsets.shape != self.bias.shape:
            raise ValueError(f"{len(self.offsets)} offsets do not fit {len(self.bias)} scores")
        if self.scope is not None and self.scope.weights.shape != (self.featuriser.size,):
            raise ValueError(f"{len(self.scope.weights)} scope weights do not fit {self.featuriser.size} features")

    @classmethod
    def blank(
        cls, bias: NDArray[np.floating], offsets: NDArray[np.float32] | None = None, ngram: int = 0, language: str = ""
    ) -> "Head":
        """A head that knows no word, and so answers no text. One with no features at all would answer every text."""
        phi = Featuriser(folding_table(language, marks=True), ngram, np.ones(1, np.uint64), np.ones(1, np.float32))
        return cls(phi, np.zeros((1, len(bias)), np.float32), bias.astype(np.float32), offsets)

    @property
    def base(self) -> NDArray[np.float32]:
        """The log odds of a text with no feature."""
        return self.bias if self.offsets is None else self.bias + self.offsets

    @property
    def to_log_odds(self) -> NDArray[np.float32]:
        """Adding this to the scores gives log odds. It is zero with one label each."""
        return self.base - self.bias

    def narrow(self) -> "Head":
        """With many classes, the weights are rounded to float16. They are then saved and read as that."""
        return replace(self, table=rounded(self.table)) if len(self.bias) >= HALVED_FROM else self

    def for_language(self, language: str) -> "Head":
        """The head for texts in `language`. Only stems read languages differently."""
        featuriser = self.featuriser.for_language(language)
        return self if featuriser is self.featuriser else replace(self, featuriser=featuriser)

    def log_odds(self, texts: Sequence[str], threads: int = 1) -> NDArray[np.float32]:
        return self.scores(texts, threads)[0] + self.to_log_odds

    def scores(self, texts: Sequence[str], threads: int = 1) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Each text's scores, and whether it has any known feature."""
        scores, best, _ = self.decide(Texts.of(texts), threads)
        return scores, best != NONE

    def decide(self, texts: Texts, threads: int) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.float32]]:
        """Each text's scores, the index of the highest, which is NONE if it has no known feature, and its sharpness."""
        return self.score_texts(texts, threads)[:3]

    def score_texts(self, texts: Texts, threads: int) -> HeadScores:
        scores, best = np.empty((len(texts), len(self.bias)), np.float32), np.empty(len(texts), np.int64)
        familiarity, scope = np.ones((2, len(texts)), np.float32)

        def fill(chunk: slice) -> None:
            part = texts[chunk]
            if self._fused is None:
                self._fill_by_rows(part, scores[chunk], best[chunk], scope[chunk])
            else:
                arguments = self._arguments(part.spans, int(part.sizes.max(initial=0)))
                score(*arguments, scores[chunk], best[chunk], familiarity[chunk], scope[chunk])

        in_threads(fill, texts.chunks(threads), threads)
        return HeadScores(scores, best, self.doubt.scale * familiarity, scope)

    def stored_call(self, span: NDArray[np.uint64], longest: int, *results: NDArray[Any]) -> StoredCall | None:
        """It gives the best class of the one text that is then at `span`, of at most `longest` characters.

        It writes the `score` kernel's `results` too. There is none for features that the kernel cannot compute.
        """
        if self._fused is None:
            return None
        return StoredCall(score, *self._arguments(span, longest), *results)

    def _arguments(self, spans: NDArray[np.uint64], longest: int) -> tuple[Any, ...]:
        """Those of the `score` kernel, up to its results."""
        assert self._fused
        feature_count = self.featuriser.size
        return spans, *self._fused, *workspace(longest, feature_count, feature_count + len(self.bias) + 1).buffers

    @cached_property
    def _fused(self) -> tuple[Any, ...] | None:
        """The head as arguments of the `score` kernel, or None if it cannot compute this kind of features."""
        if isinstance(self.featuriser, Featuriser) and self.featuriser.size:
            table, rest = self.table.split() if isinstance(self.table, SparseTable) else (self.table, None)
            if self.scope is not None:  # As one more column, the scope costs no further memory access.
                table = np.column_stack([table, self.scope.weights[: len(table)]])
            tables = narrowed(table), rest and rest.parts
            weights, bias, *_ = self.scope or Scope(_NO_WEIGHTS, 0.0)
            scope = weights, bias, (MAX_THRESHOLD, LINE_SPLIT_SCOPE, float(MIN_SPLIT_LENGTH))
            phi = self.featuriser
            return *phi.vocabulary.parts, phi.idf, *tables, self.bias, self.doubt.padding, *scope
        return None

    def _fill_by_rows(
        self, chunk: Texts, scores: NDArray[np.float32], best: NDArray[np.int64], scope: NDArray[np.float32]
    ) -> None:
        rows = self.featuriser.rows(chunk)
        if isinstance(self.table, SparseTable):
            scores[:] = 0
            add_product(*rows, self.table.parts, scores)
        else:
            multiply(*rows, self.table, scores)
        scores += self.bias
        # A head with no features, such as `majority`'s, answers every text.
        best[:] = np.where((np.diff(rows.indptr) > 0) | (self.featuriser.size == 0), scores.argmax(1), NONE)
        if self.scope is not None:
            logits = np.empty((len(chunk), 1), np.float32)
            multiply(*rows, self.scope.weights.reshape(-1, 1), logits)
            scope[:] = np.where(best == NONE, 1, sigmoid(logits[:, 0] + self.scope.bias))
