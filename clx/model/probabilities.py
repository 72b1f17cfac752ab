"""From scores to probabilities. SciPy has these functions, but prediction is spared its import."""

import numpy as np
from numpy.typing import NDArray

_SHORT_ROW = 32  # NumPy is several times faster down the columns than along shorter rows.
_MIN_FACTOR = 0.01
_BLUNTEST = 1e-6  # A text with no known feature has a sharpness of zero.


def sigmoid(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    probabilities: NDArray[np.float64] = np.exp(-np.logaddexp(0, -scores, dtype=np.float64))
    return probabilities


def softmax(scores: NDArray[np.floating], sharpness: NDArray[np.floating] | None = None) -> NDArray[np.float64]:
    odds = np.array(scores, np.float64, order="F" if scores.shape[1] < _SHORT_ROW else "C")
    if sharpness is not None:
        odds *= sharpness[:, None]
    odds -= odds.max(1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(1, keepdims=True)
    return odds


def tempered(
    scores: NDArray[np.floating], sharpness: NDArray[np.floating], misled: NDArray[np.floating]
) -> NDArray[np.float64]:
    """The softmax at each text's `sharpness`, with its share `misled` spread evenly over the classes."""
    probabilities = softmax(scores, sharpness)
    if misled.any():
        probabilities *= 1 - misled[:, None]
        probabilities += misled[:, None] / scores.shape[1]
    return probabilities


def apply_scope(probabilities: NDArray[np.float64], best: NDArray[np.int64], scope: NDArray[np.float32]) -> None:
    """Mix each row of `probabilities` with the uniform one, in place, to multiply its `best` class's by `scope`.

    A row that would reach chance stops just above it, so that its classes keep their order.
    """
    if scope.min(initial=1) == 1:
        return
    chance, top = 1 / probabilities.shape[1], probabilities[np.arange(len(best)), best]
    factors = (1 - (1 - scope) * top / np.maximum(top - chance, _MIN_FACTOR**2)).clip(_MIN_FACTOR)[:, None]
    probabilities *= factors
    probabilities += (1 - factors) * chance


def confidence(
    scores: NDArray[np.floating],
    probabilities: NDArray[np.floating],
    multilabel: bool,
    best: NDArray[np.int64] | None = None,
) -> NDArray[np.floating]:
    """The probability that each row's answer is right: its highest class, or its whole list of positive ones.

    `best` has each row's highest class, if that is known already.
    """
    if multilabel:
        return np.abs((scores <= 0) - probabilities).prod(1)
    return probabilities[np.arange(len(scores)), scores.argmax(1) if best is None else best]


def mean_confidence(scores: NDArray[np.floating]) -> float:
    return float(softmax(scores).max(1).mean())


def doubted(lists: NDArray[np.floating], sharpness: NDArray[np.floating]) -> NDArray[np.floating]:
    """The confidence in whole lists of labels, at each text's sharpness."""
    return lists ** (1 / sharpness.clip(_BLUNTEST))  # type: ignore[no-any-return]


def positive_classes(scores: NDArray[np.floating]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The classes that score above zero, row by row with the highest first, and where each row's start."""
    rows, classes = np.nonzero(scores > 0)
    return classes[np.lexsort((-scores[rows, classes], rows))], rows.searchsorted(np.arange(len(scores) + 1))
