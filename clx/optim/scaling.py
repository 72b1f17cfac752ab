"""Temperature scaling, Platt scaling and decision thresholds, all fitted on held-out scores."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from clx.data.corpus import indicator
from clx.evaluation.metrics import f1
from clx.model.head import Head
from clx.optim.linear import Array, Link, Mask, Table, even_rows
from clx.sparse.table import AnyTable
from clx.text.phi import Phi

_MAX_SCALE, _FACTORS = 100.0, (0.01, 5.0)
_OFFSET_STEPS, _OFFSET_VARIANCES = 15, (0.05, 3.0)
_MIN_VALIDATED = 10
_PRIOR_LOGIT_STD = 2.5  # The calibrated value on few-shot samples of the benchmark tasks is mostly from 1 to 5.
_MAX_CELLS = 500_000  # Platt scaling takes an even sample of more scores than this.
# The grid of thresholds: slopes in standard deviations of the scores, and numbers of answers beside the true number.
_SLOPES, _ANSWER_RATIOS = np.linspace(-1, 1, 21), np.geomspace(0.25, 4.0, 60)


class Scaling(NamedTuple):
    """Raw scores become `scale·raw + bias`. With several labels, adding `offsets` to those gives the log odds."""

    scale: float = 1.0
    bias: Array = np.zeros(1)
    offsets: Array | None = None

    def head(self, phi: Phi, table: AnyTable, intercept: Array | float = 0.0) -> Head:
        bias = (self.scale * intercept + self.bias).astype(np.float32)
        offsets = None if self.offsets is None else self.offsets.astype(np.float32)
        return Head(phi, np.float32(self.scale) * table, bias, offsets)


def temperature_scaling(
    scores: Table, labels: NDArray[np.int64], bias: Array, min_scale: float = 1.0, documents: int | None = None
) -> Scaling:
    """Fit the scale that minimises the log loss of `scale·scores + bias`.

    Labels are smoothed by 1/(distinct documents + 2), so that a few right answers do not make the scale infinite.
    """
    if not len(labels):
        return Scaling(1.0, bias)
    smoothing = 1 / ((documents or len(labels)) + 2)
    scores, labels = scores[even_rows(scores)], labels[even_rows(scores)]
    targets = (1 - smoothing) * indicator(labels, len(bias)) + smoothing / len(bias)
    return Scaling(Link(multilabel=False).best_scale(scores, bias, targets, (min_scale, _MAX_SCALE)), bias)


def shrink_temperature(scaling: Scaling, validated_count: int, get_training_scores: Callable[[], Table]) -> Scaling:
    """Return `scaling`, moved geometrically towards a prior if it was fitted on under `_MIN_VALIDATED` documents.

    The prior scale gives the training documents' raw scores a standard deviation of `_PRIOR_LOGIT_STD`. Its weight
    is 1 with a `validated_count` of 0, where a regularised fit's raw scores would be far too unconfident.
    """
    prior_weight = 1 - validated_count / _MIN_VALIDATED
    if prior_weight <= 0:
        return scaling
    score_std = Link(multilabel=False).spread(get_training_scores())
    prior_scale = min(_PRIOR_LOGIT_STD / score_std, _MAX_SCALE) if score_std else 1.0
    return scaling._replace(scale=prior_scale**prior_weight * scaling.scale ** (1 - prior_weight))


def solve_scale(excess: Callable[[float], float], bounds: tuple[float, float] = _FACTORS) -> np.float32:
    """Return the factor within `bounds` at which `excess` is nearest to zero."""
    found = minimize_scalar(lambda log: abs(excess(np.exp(log))), bounds=np.log(bounds), method="bounded")
    return np.float32(np.exp(found.x))


def platt_scaling(scores: Table, truth: Mask, log_prior: Array, thresholds: Array, min_scale: float = 1.0) -> Scaling:
    """Fit multi-label log odds as `scale·scores + a·log_prior + b`. The decisions stay `scores > thresholds`."""
    step = truth.size // _MAX_CELLS + 1
    scores, truth = scores[::step], truth[::step]
    positives = np.count_nonzero(truth)
    if not 0 < positives < truth.size:
        return Scaling(1.0, -thresholds)
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (truth.size - positives + 2))
    sizes = log_prior - log_prior.mean()

    def loss(point: NDArray[np.float64]) -> tuple[Any, Any]:
        logits = point[0] * scores + point[1] * sizes + point[2]
        errors = expit(logits) - targets
        gradient = np.array([(errors * scores).sum(), errors.sum(0) @ sizes, errors.sum()])
        return Link(multilabel=True).loss(logits, targets) / positives, gradient / positives

    bounds = [(min_scale, _MAX_SCALE), (None, None), (None, None)]
    scale, slope, level = minimize(loss, [1, 0, 0], jac=True, bounds=bounds, tol=1e-6).x
    return Scaling(float(scale), -scale * thresholds, scale * thresholds + slope * sizes + level)


def stacking(
    parts: Sequence[Array],
    levels: Sequence[Array],
    targets: Array,
    link: Link,
    base: Array | float = 0.0,
    prior: tuple[Array, Array] | None = None,
) -> tuple[Array, float]:
    """The weights at which `base` plus a sum of logits best predicts the probabilities `targets`, and its mean loss.

    Each of `parts` has a row for each text, and a weight of 0 or more. Each of `levels` is one row for all texts.
    `prior` has the weights' Gaussian means and standard deviations.
    """
    terms = np.stack(np.broadcast_arrays(*parts, *levels), -1).astype(np.float64)
    start, deviations = prior or (np.eye(terms.shape[-1])[0], np.inf)

    def loss(weights: NDArray[np.float64]) -> tuple[float, Any]:
        logits, distances = terms @ weights + base, (weights - start) / deviations
        gradient = np.tensordot(link.probabilities(logits) - targets, terms) + distances / deviations
        return float(link.loss(logits, targets) + distances @ distances / 2) / len(targets), gradient / len(targets)

    bounds = [(0, _MAX_SCALE)] * len(parts) + [(-_MAX_SCALE, _MAX_SCALE)] * len(levels)
    found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-6)
    return found.x.astype(np.float32), float(found.fun)


def class_offsets(logits: Array, truth: Array, link: Link) -> tuple[Array, Array]:
    """What to add to each class's logit to fit the `truth`, and for each row, about what it would be without that row.

    The offsets have a Gaussian prior, whose variance is estimated from how far the counts miss beyond chance.
    """
    offsets, variance = np.zeros(truth.shape[1]), None
    for _ in range(_OFFSET_STEPS):
        chances = link.probabilities(logits + offsets)
        misses, curvature = (truth - chances).sum(0), (chances * (1 - chances)).sum(0)
        variance = variance or np.clip(
            (misses**2 - curvature).sum() / (curvature @ curvature + 1e-9), *_OFFSET_VARIANCES
        )
        curvature += 1 / variance
        offsets += ((misses - offsets / variance) / curvature / 2).clip(-1, 1)  # half a Newton step
    return offsets, offsets - (truth - chances) / curvature


def tune_thresholds(
    scores: Array, truth: Mask, counts: NDArray[np.integer], macro_weight: float, tolerance: float
) -> NDArray[np.float32]:
    """The thresholds `level + slope·ln(counts)` that are best for a mix of micro-F1 and macro-F1.

    `counts` has each class's training documents. A rare class has one or two held-out examples, so a free threshold
    would fit their noise. Even two numbers are noisy, so all grid points within `tolerance` of the best are averaged.
    """
    positives = truth.sum(0)
    if not positives.any():
        return np.zeros(len(counts), np.float32)
    sizes = np.log(np.maximum(counts, 1))
    sizes -= sizes.mean()
    quantiles = 1 - np.minimum(_ANSWER_RATIOS * positives.sum() / truth.size, 1)
    tilts = (slope * sizes for slope in _SLOPES * scores.std(0).mean())
    grid = np.concatenate([np.quantile(scores - tilt, quantiles)[:, None] + tilt for tilt in tilts])

    hits, predicted = np.empty((2, *grid.shape))
    for number, (column, members) in enumerate(zip(scores.T, truth.T, strict=True)):
        for above, values in ((predicted, column), (hits, column[members])):
            above[:, number] = len(values) - np.sort(values).searchsorted(grid[:, number], "right")
    macro = f1(hits, predicted, positives)[:, positives > 0].mean(1)
    merits = (1 - macro_weight) * f1(hits.sum(1), predicted.sum(1), positives.sum()) + macro_weight * macro
    return grid[merits >= merits.max() - tolerance].mean(0).astype(np.float32)  # type: ignore[no-any-return]
