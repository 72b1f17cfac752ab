"""The cascade: a language's table answers first, and the encoder answers where the table is unsure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from clx.encoder.encoder import Encoder
from clx.errors import require
from clx.model.head import Head, Scope
from clx.model.probabilities import sigmoid

EncoderUse = Literal["unsure", "never", "always"]
USES = get_args(EncoderUse)
ALWAYS = 2.0  # a threshold that no confidence reaches
MIXED = "mul"  # ISO 639's code for several languages. It names those of an inbox that training could not identify.
OTHER = "other"  # the key of the head for texts that are in none of the model's languages
_LEAST_FAMILIAR = 0.01


def familiarity(vectors: NDArray[np.float32], subject: NDArray[np.float32]) -> NDArray[np.floating]:
    return (vectors.astype(np.float64) @ subject).clip(_LEAST_FAMILIAR, 1)


@dataclass(frozen=True, eq=False)
class EncoderHead:
    """`scores = vector(text)·table + words(text)`. The head `words` has the bias and the offsets."""

    table: NDArray[np.float32]
    words: Head
    subject: NDArray[np.float32]
    """The labelled documents' mean vector, scaled so that nearly all of them have a product of 1 or more with it."""
    threshold: float = ALWAYS
    """It answers where the confidence of the language's own table, at a sharpness of 1, is below this."""
    scope: Scope | None = None
    """Its weights are for the vector. A head without one reads only the first tokens of each segment."""

    def __post_init__(self) -> None:
        if self.table.shape[1] != len(self.words.bias):
            raise ValueError(f"a table of shape {self.table.shape} does not fit {len(self.words.bias)} scores")
        if len(self.subject) != len(self.table):
            raise ValueError(f"a mean vector of {len(self.subject)} does not fit a table of shape {self.table.shape}")
        if self.scope is not None and len(self.scope.weights) != len(self.table):
            raise ValueError(f"{len(self.scope.weights)} scope weights do not fit a table of shape {self.table.shape}")

    def estimate_scope(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the probability that each text is in scope."""
        assert self.scope
        return sigmoid(vectors.astype(np.float64) @ self.scope.weights + self.scope.bias).astype(np.float32)

    def sharpness(self, vectors: NDArray[np.float32]) -> NDArray[np.floating]:
        """Like a table's, but it falls for a text that is far from the labelled documents' subject."""
        return self.words.doubt.scale * familiarity(vectors, self.subject)

    def scores(self, texts: Sequence[str], vectors: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
        require(vectors.shape[1] == len(self.table), "The model is damaged: its tables do not fit its encoder.")
        # In single precision, the rounding would depend on the number of rows.
        return self.words.scores(texts, threads)[0] + (vectors.astype(np.float64) @ self.table).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Cascade:
    encoder: Encoder
    heads: Mapping[str, EncoderHead]
    """By language, and for OTHER. A language that was trained without the encoder has none."""
