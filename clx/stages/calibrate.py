"""Calibration: turning raw weights into heads whose scores are log-probabilities.

The raw scores `x·B` of a transferred table have two faults. What all documents share adds an offset that grows with a
text's length, so the mean document m is projected out. And the scores are shrunken, so a scale is fitted:

    T = scale · (B − m·mᵀB / mᵀm)        b = log prior, or −scale · thresholds with several labels

A language with enough held-out documents takes m and the scale from those. For any other, m is the source's mean
document, projected across the pairs, and the scale is fitted on simulated target documents.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.model.head import Head
from clx.optim.linear import Link, Mask, Table, centre, mean_row
from clx.optim.scaling import Scaling, platt_scaling, shrink_temperature, temperature_scaling, tune_thresholds
from clx.sparse.table import AnyTable
from clx.stages.featurise import FeatureSpace
from clx.stages.fit import Fits, Recipe, Weights
from clx.stages.settings import CalibrationSettings
from clx.stages.split import Task
from clx.stages.vocabulary import borrow_features

_MIN_HELD_OUT = 10  # With fewer held-out documents, the simulation uses all.
_MIN_SLOPE = 1e-3
_SPREAD_RATIOS = (0.25, 10.0)  # A few held-out pairs can give any ratio.


class Heads(NamedTuple):
    final: Head
    held_out: Head
    source: Head
    """The held-out fit's head for documents in a source language."""
    simulated: tuple[Table, NDArray[Any]] | None = None
    """The calibrated scores and the labels of the simulated target documents, where there were any."""


def is_simulated(task: Task, settings: CalibrationSettings) -> bool:
    """Whether the target has too few held-out documents to be calibrated on them."""
    held_out = np.count_nonzero(task.in_target & task.held_out_documents)
    return bool(task.sources and held_out < settings.min_target_documents)


def calibrate(space: FeatureSpace, fits: Fits, recipe: Recipe) -> Heads:
    task, method, settings = space.task, recipe.method, recipe.calibrate
    if method.correct and is_simulated(task, settings):
        return _calibrate_transfer(space, fits, recipe)
    if method.correct and not task.multilabel:
        head, _ = _calibrate_side(space, True, fits.held_out, [task.in_target], settings)
        source = calibrate_source(space, fits.held_out, settings)[0] if task.sources else head
        return Heads(head(fits.final), head(fits.held_out), source(fits.held_out))

    scaling = Scaling()
    if method.scores == "margins" or (task.multilabel and method.scores == "logits"):
        rows = task.held_out_documents & (is_simulated(task, settings) | task.in_target)
        scores, labels = space.documents[rows] @ fits.held_out.table + fits.held_out.intercept, task.labels[rows]
        if not task.multilabel:  # This makes probabilities of an SVM's margins, and changes no decision.
            scaling = temperature_scaling(scores, labels, np.zeros(task.classes))
        elif method.tune_thresholds:
            scaling = multilabel_scaling(task, scores, labels, settings)
        else:
            scaling = platt_scaling(scores, labels, task.log_prior, np.zeros(task.classes, np.float32))
    sides = (space.target, fits.final), (space.target, fits.held_out), (space.source, fits.held_out)
    final, held_out, source_head = (scaling.head(side.phi, raw.table[side.rows], raw.intercept) for side, raw in sides)
    return Heads(final, held_out, source_head)


def calibrate_source(
    space: FeatureSpace, held_out: Weights, settings: CalibrationSettings
) -> tuple[Callable[[Weights], Head], NDArray[np.float64]]:
    """A function from any weights to their calibrated source head, and the mean source document."""
    groups = [space.task.text_languages == code for code in dict.fromkeys(space.task.source_languages.tolist())]
    return _calibrate_side(space, False, held_out, groups, settings)


def _calibrate_side(
    space: FeatureSpace, target: bool, held_out: Weights, groups: Sequence[Mask], settings: CalibrationSettings
) -> tuple[Callable[[Weights], Head], NDArray[np.float64]]:
    """Calibrate on the held-out documents in `groups`, each of which is centred on its own mean."""
    task, side = space.task, space.target if target else space.source
    documents = space.documents[:, side.rows] if space.source.rows != space.target.rows else space.documents

    def table_of(weights: Weights) -> AnyTable:
        return weights.target_table(space) if target else weights.table[side.rows]

    tables = (centre(table_of(held_out), mean_row(documents[group])) for group in groups)
    rows = [group & task.held_out_documents for group in groups]
    scores = np.concatenate([documents[part] @ table for part, table in zip(rows, tables, strict=True)])
    labels, mean = np.concatenate([task.labels[part] for part in rows]), mean_row(documents[np.any(groups, axis=0)])
    if task.multilabel:
        scores = scores + mean.astype(np.float32) @ table_of(held_out) + held_out.intercept
        scaling = multilabel_scaling(task, scores, labels, settings)
    else:
        scaling = temperature_scaling(scores, labels, task.target_log_prior if target else task.log_prior)
        scaling = shrink_temperature(
            scaling, len(labels), lambda: documents[np.any(groups, axis=0)] @ centre(table_of(held_out), mean)
        )

    def head(weights: Weights) -> Head:
        table = table_of(weights)
        mean_scores = mean @ table + weights.intercept if task.multilabel else 0.0
        return scaling.head(side.phi, centre(table, mean), mean_scores)

    return head, mean


def _calibrate_transfer(space: FeatureSpace, fits: Fits, recipe: Recipe) -> Heads:
    task, settings, projection = space.task, recipe.calibrate, recipe.projection_in(space)
    source_head, source_mean = calibrate_source(space, fits.held_out, settings)
    mean = projection.text_to_target(source_mean)
    tables = [centre(raw.target_table(space), mean) for raw in fits]

    projected = centre(projection.table_to_source(tables[0]), source_mean)
    scores, labels, documents = _simulate(space, tables[0], projected, settings.simulated_documents)
    units = _standardising_factors(task, scores)
    if task.multilabel:
        spread_out = np.float32(settings.spread_factor) * (scores * units)
        scaling = multilabel_scaling(task, spread_out, labels, settings, settings.min_scale)
    else:
        scaling = temperature_scaling(scores * units, labels, task.log_prior, settings.min_scale, documents)
    held_out, final = (scaling.head(space.target.phi, table * units) for table in tables)

    source = source_head(fits.held_out)
    if fits.final.refitted is not None and task.joined_pairs:  # Only now can the two sides' weights be compared.
        left, right = (side.std(0).mean() for side in space.joined_pair_scores(source.table, held_out.table))
        ratio = np.float32(np.clip(left / (right or 1), *_SPREAD_RATIOS))
        refit, separate = recipe.refit, recipe.method.deferred_coupling(task)
        weight = refit.borrowed_weight_separate if separate else refit.borrowed_weight
        lent = source_head(fits.final).table * (1 / ratio)
        most = lent.shape[0] if recipe.method.is_sparse(task) else refit.borrowed_features  # Sparse rows cost little.
        final = borrow_features(final, space.source.phi, lent, most, weight)
    return Heads(final, held_out, source, (scaling.scale * units * scores + scaling.bias, labels))


def _simulate(space: FeatureSpace, table: AnyTable, projected: AnyTable, count: int) -> tuple[Table, NDArray[Any], int]:
    """The scores and labels of simulated target documents, and how many source documents they are made from.

    `projected` is the target's `table` projected to the source, so it scores a held-out source document only by what
    the pairs can translate. Held-out pairs show how a target text's scores follow those: `slope · source + noise`.
    """
    task = space.task
    chosen = task.held_out_sources if task.held_out_sources.sum() >= _MIN_HELD_OUT else ~task.in_target
    rows = np.flatnonzero(chosen)
    repeats = max(count // len(rows), 1)
    scores = np.tile(space.source_documents(chosen) @ projected, (repeats, 1))
    if task.joined_pairs:
        left, right = space.joined_pair_scores(projected, table)
        slope = max((left * right).sum() / np.square(left).sum(), _MIN_SLOPE) if left.any() else 1
        generator = np.random.default_rng(task.seed)
        signs = generator.choice([-1, 1], (len(scores), 1))
        scores = slope * scores + signs * generator.choice(right - slope * left, len(scores))
    return scores.astype(np.float32), task.labels[np.tile(rows, repeats)], len(rows)


def _standardising_factors(task: Task, scores: Table) -> Table:
    """They give the scores a spread of 1. With several labels, a rare class's spread first goes halfway to the rest."""
    factors = np.ones(task.classes, np.float32)
    if task.multilabel:
        spreads = scores.std(0)
        np.divide(1, np.sqrt(np.maximum(spreads, spreads.max() / 100)), out=factors, where=spreads > 0)
    return factors / np.float32(Link(task.multilabel).spread(scores * factors) or 1)


def multilabel_scaling(
    task: Task, scores: Table, truth: Mask, settings: CalibrationSettings, min_scale: float = 1.0
) -> Scaling:
    thresholds = tune_thresholds(scores, truth, task.labels.sum(0), settings.macro_f1_weight, settings.f1_tolerance)
    return platt_scaling(scores, truth, task.log_prior, thresholds, min_scale)
