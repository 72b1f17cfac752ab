"""The parts of a linear classifier: a table of weights, and the link from its scores to probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, log_softmax, softmax

from clx.sparse.table import AnyTable, SparseTable

Array = NDArray[np.floating]
Table = NDArray[np.float32]
"""Weights, with a row for each feature and a column for each class."""
Mask = NDArray[np.bool_]

_FITTED_CELLS = 1_000_000


class Link(NamedTuple):
    """A softmax over the classes, or a sigmoid for each class if the data is multi-label."""

    multilabel: bool

    def probabilities(self, logits: Array) -> Array:
        return expit(logits) if self.multilabel else softmax(logits, axis=1)  # type: ignore[no-any-return]

    def logits(self, probabilities: Array) -> Array:
        clipped = np.clip(probabilities.astype(np.float64), 1e-12, 1 - 1e-12)
        return np.log(clipped / (1 - clipped) if self.multilabel else clipped)

    def loss(self, logits: Array, targets: Array) -> float:
        """The cross-entropy against the probabilities `targets`, summed over the rows."""
        if self.multilabel:
            return float(((1 - targets) * logits - log_expit(logits)).sum())
        return -float((targets * log_softmax(logits, axis=1)).sum())

    def best_scale(self, scores: Array, bias: Array, targets: Array, bounds: tuple[float, float]) -> float:
        """The s that minimises the loss of `s·scores + bias`."""
        rows = even_rows(scores)
        bias, scores, targets = bias[rows] if bias.ndim == 2 else bias, scores[rows], targets[rows]
        found = minimize_scalar(lambda s: self.loss(bias + s * scores, targets), bounds=bounds, method="bounded")
        return float(found.x)

    def decide(self, scores: Array) -> Mask:
        """The classes that the scores choose."""
        return scores > 0 if self.multilabel else scores.argmax(1)[:, None] == np.arange(scores.shape[1])

    def spread(self, scores: Array) -> float:
        """The standard deviation of scores between texts, without the part that a softmax ignores."""
        centred = scores - scores.mean(0)
        return float((centred if self.multilabel else centred - centred.mean(1, keepdims=True)).std())


def even_rows(scores: Array) -> slice:
    """All rows, or an even sample that is enough to fit a few numbers on."""
    return slice(None, None, scores.size // _FITTED_CELLS + 1)


def centre(table: AnyTable, mean: NDArray[np.float64]) -> AnyTable:
    """Project the `mean` text out of the table, so that it scores zero. A dense table's zeros stay zero."""
    if isinstance(table, SparseTable):
        return table.plus_product(-mean[:, None] / (mean @ mean or 1), (mean @ table)[None])
    movable = np.where(table != 0, mean.astype(np.float32)[:, None], 0)
    lengths = mean @ movable
    movable *= np.divide(mean @ table, lengths, out=np.zeros_like(lengths), where=lengths > 0).astype(np.float32)
    return np.subtract(table, movable, dtype=np.float32)


def standardised(scores: Array) -> Array:
    """Each column has a mean of 0, and all together a standard deviation of 1."""
    centred = scores - scores.mean(0)
    return centred / (centred.std() or 1)


def correlate_scores(one: Array, other: Array) -> float:
    """Return Pearson's r over all cells of two score matrices, after centring each column. It is 0 for constants."""
    one, other = one - one.mean(0), other - other.mean(0)
    if not (one.any() and other.any()):
        return 0.0
    return float((one * other).mean() / (one.std() * other.std()))


def signal_to_noise(one: Array, other: Array, doubt: float = 0.0) -> float:
    """r²/(1 − r²), where r is the correlation of two sets of scores, less `doubt`. It is 0 for a negative r."""
    explained = max(correlate_scores(one, other) - doubt, 0) ** 2
    return explained / max(1 - explained, 1e-9)


def mean_row(rows: csr_array) -> NDArray[np.float64]:
    # SciPy's mean would first sort each row.
    return np.bincount(rows.indices, rows.data, rows.shape[1]) / max(rows.shape[0], 1)
