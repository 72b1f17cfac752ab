"""The regression behind a `Scope`: cross-fitted ridge regression, calibrated by Platt scaling.

A margin is then added until real documents have a high mean probability, and the threshold rejects almost none of
them. So where documents resemble the background, the probability stays near 1 for every text.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array, hstack
from scipy.special import expit

from clx.model.head import MAX_MARGIN, MAX_THRESHOLD, Head, Scope
from clx.optim.ridge import CrossFitted
from clx.stages.settings import ScopeSettings
from clx.text.featuriser import NO_IDF, Featuriser
from clx.text.phi import Phi
from clx.text.texts import Texts

CONTENTLESS_LABEL, USER_LABEL = -0.5, -2.0
"""A regression's prediction seldom passes its label, so a clear negative needs one below 0 to get a low probability."""

_RIDGE = 0.5  # for weights that have a mean of 1
_INTERCEPT_VALUE = 0.3  # of the constant feature. Near copies are found by cosine, which it must not dominate.
_MIN_POSITIVE_LABEL, _MAX_NEGATIVE_LABEL = 0.8, 0.2
_FOLD_PESSIMISM = 0.7  # Over √documents, it is about how far the out-of-fold mean probability is below the final one.
_MAX_SEGMENT_MARGIN = 2.0  # A larger margin makes up for a biased fit, which biases the segments too.
_TRANSFERRED_THRESHOLD_FACTOR = 0.3

Vectoriser = Callable[[Sequence[str]], csr_array]


class Examples(NamedTuple):
    texts: Sequence[str]
    labels: NDArray[np.floating] | float
    """The probability that each is in scope, or less for a clear negative."""
    weight: float
    """The group's total weight."""
    is_reference: bool = True
    """Whether its positive examples stand for the language's documents, in calibration."""


class ScopeFit(NamedTuple):
    """Its logits are for the prior odds of the examples' weights."""

    weights: NDArray[np.float32]
    bias: float
    document_logits: NDArray[np.float64]
    """Those of the positive reference examples, each from a fit that did not see it."""

    def compute_logits(self, rows: csr_array) -> NDArray[np.float64]:
        return np.asarray(rows @ self.weights, float) + self.bias

    def build_scope(self, logits: NDArray[np.float64], settings: ScopeSettings, is_transferred: bool) -> Scope:
        """Set the margin and the threshold on documents' `logits`, of another language if `is_transferred`."""
        pessimism = 0 if is_transferred else _FOLD_PESSIMISM / np.sqrt(len(logits))
        margins = np.linspace(0, MAX_MARGIN, 101)
        means = expit(logits + margins[:, None]).mean(1) + pessimism
        index = min(
            means.searchsorted(settings.min_mean_transferred if is_transferred else settings.min_mean), len(means) - 1
        )
        margin = float(margins[index])
        threshold = min(float(np.quantile(expit(logits + margin), settings.max_rejected)), MAX_THRESHOLD)
        threshold *= _TRANSFERRED_THRESHOLD_FACTOR if is_transferred else 1
        return Scope(
            self.weights, self.bias + margin, min(margin, _MAX_SEGMENT_MARGIN), threshold, min(float(means[index]), 1.0)
        )


def build_vectoriser(phi: Phi, threads: int) -> Vectoriser:
    """Return a function from texts to the rows `√known · φ(text)` that `Scope` describes."""
    if not isinstance(phi, Featuriser):
        return lambda texts: phi.matrix(texts, threads)
    counter = Head(replace(phi, idf=NO_IDF), np.ones((phi.size, 1), np.float32), np.zeros(1, np.float32))

    def vectorise(texts: Sequence[str]) -> csr_array:
        known_fractions = counter.scores(texts, threads)[0][:, 0]
        return csr_array(diags_array(np.sqrt(known_fractions)) @ phi.matrix(texts, threads))

    return vectorise


def fit_regression(vectorise: Vectoriser, examples: Sequence[Examples], settings: ScopeSettings) -> ScopeFit | None:
    """Return None if under `settings.min_examples` of either kind have a known feature."""
    if not (examples := [group for group in examples if len(group.texts)]):
        return None
    rows, sizes = vectorise(Texts.joined(group.texts for group in examples)), [len(group.texts) for group in examples]
    labels = np.concatenate([np.broadcast_to(group.labels, len(group.texts)) for group in examples]).astype(np.float32)
    weights = np.repeat([group.weight / len(group.texts) for group in examples], sizes)
    is_reference = np.repeat([group.is_reference for group in examples], sizes)
    is_known = np.diff(rows.indptr) > 0
    rows, labels, weights, is_reference = (values[is_known] for values in (rows, labels, weights, is_reference))
    is_document, is_negative = is_reference & (labels >= _MIN_POSITIVE_LABEL), labels <= _MAX_NEGATIVE_LABEL
    if min(np.count_nonzero(is_document), np.count_nonzero(is_negative)) < settings.min_examples:
        return None
    coefficients, intercept, out_of_fold = _cross_fit(rows, labels, weights)
    # The user's examples may be near copies, which are in one fold and would all seem to be unrecognised.
    is_shipped = is_negative & (labels > USER_LABEL)
    is_calibrated = is_document | (is_shipped if np.count_nonzero(is_shipped) >= settings.min_examples else is_negative)
    slope, bias = _fit_platt_scaling(out_of_fold[is_calibrated], is_document[is_calibrated], weights[is_calibrated])
    rounded = (slope * coefficients).astype(np.float16).astype(np.float32)  # They join a table that may be float16.
    return ScopeFit(rounded, slope * intercept + bias, slope * out_of_fold[is_document] + bias)


def _cross_fit(
    rows: csr_array, labels: NDArray[np.float32], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float, NDArray[np.float64]]:
    """Return the coefficients and the intercept of a ridge regression, and its out-of-fold predictions."""
    columns, coefficients = np.flatnonzero(np.bincount(rows.indices)), np.zeros(rows.shape[1])
    design = hstack([rows[:, columns], np.full((len(labels), 1), _INTERCEPT_VALUE)], format="csr", dtype=np.float32)
    regression = CrossFitted(design, _RIDGE, (weights / weights.mean()).astype(np.float32), torch.device("cpu"))
    table, _, out_of_fold = regression.fit(labels[:, None] - np.float32(0.5))
    coefficients[columns] = table[:-1, 0]
    return coefficients, _INTERCEPT_VALUE * float(table[-1, 0]), out_of_fold[:, 0].astype(float)


def _fit_platt_scaling(
    scores: NDArray[np.floating], labels: NDArray[np.bool_], weights: NDArray[np.floating]
) -> tuple[float, float]:
    """Return the slope and the bias that minimise the log loss. Smoothed labels keep the slope finite."""
    smoothing = 1 / (len(labels) + 2)
    targets = smoothing + (1 - 2 * smoothing) * labels

    def compute_loss(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = point[0] * scores + point[1]
        errors = weights * (expit(logits) - targets)
        return weights @ (np.logaddexp(0, logits) - targets * logits), np.array([errors @ scores, errors.sum()])

    slope, bias = minimize(compute_loss, [1, 0], jac=True, bounds=[(0, None), (None, None)]).x
    return float(slope), float(bias)
