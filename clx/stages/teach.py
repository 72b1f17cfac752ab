"""An encoder as teacher: a classifier of the labelled documents' vectors, which is mixed with each language's head.

The teacher is logistic regression, after the variation within each class has been partly whitened away. It is strongly
regularised, which carries over to other languages best, and is then calibrated by cross-validation.

The teacher and the head are weighed by their signal-to-noise ratios, r²/(1 − r²). In a language with enough labels, r
is the correlation with those. In any other, it is the correlation between the scores of held-out pairs' two sides.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import eigh

from clx.model.cascade import EncoderHead
from clx.model.head import Head
from clx.optim.linear import Array, Link, Mask, Table, signal_to_noise
from clx.optim.logistic import logistic_regression
from clx.optim.memory_limits import require_room
from clx.optim.scaling import Scaling, shrink_temperature, temperature_scaling
from clx.sparse.table import dense
from clx.stages.adapted import AdaptedHead, Encode, Lesson
from clx.stages.calibrate import Heads, is_simulated, multilabel_scaling
from clx.stages.select import Candidate, score_decisions
from clx.stages.settings import CalibrationSettings, TeachingSettings
from clx.stages.split import Task
from clx.text.texts import Texts

_TABLE_COPIES = 5  # Self-training holds this many.
_VALIDATED = 1000  # Cross-validation fits no further fold once it has scored this many documents.
_TELLING = 10  # So many held-out texts give the head half of the share that they find.


class Teacher(NamedTuple):
    encode: Encode
    final: EncoderHead
    held_out: EncoderHead
    """It has not seen the held-out documents."""
    validated_count: int
    """The number of cross-validated documents whose class has at least `split.folds` documents."""


def fit_teacher(task: Task, encode: Encode, settings: TeachingSettings, calibration: CalibrationSettings) -> Teacher:
    """`task` has the labelled documents of every language."""
    rows = _rarest_first(task)[: settings.max_documents]
    vectors, truth, folds = encode([task.texts[row] for row in rows]), task.indicator[rows], task.folds[rows]
    final = _fit(vectors, truth, task.multilabel, settings)
    fits, scores, is_scored = _cross_validate(task, vectors, truth, folds, settings)
    scores = scores[is_scored]
    labels = task.labels[rows][is_scored]
    if not task.multilabel:
        scaling = temperature_scaling(scores, labels, task.log_prior)
        scaling = shrink_temperature(scaling, len(labels), lambda: vectors @ final[0])
    else:
        scaling = multilabel_scaling(task, scores, labels, calibration) if len(labels) else Scaling()
    is_large_class = truth.sum(0) >= task.settings.folds
    validated_count = int(np.count_nonzero(truth[is_scored][:, is_large_class].any(1)))
    blank = Head.blank(np.zeros(task.classes, np.float32))
    subject = vectors.mean(0) / max(float(np.quantile(vectors @ vectors.mean(0), settings.unfamiliar)), 1e-6)
    heads = [
        EncoderHead(np.float32(scaling.scale) * table, scaling.head(blank.featuriser, blank.table, bias), subject)
        for table, bias in (final, fits.get(0, final))
    ]
    return Teacher(encode, heads[0], heads[1], validated_count)


def _cross_validate(
    task: Task, vectors: Table, y_true: Mask, folds: NDArray[np.int64], settings: TeachingSettings
) -> tuple[dict[int, tuple[Table, Table]], Table, Mask]:
    """Return each fold's fit, the out-of-fold logits of shape (documents, classes), and which rows have such logits.

    A single-label document has none if its class is absent from the other folds, as no fit could predict it.
    """
    fits = {}
    logits = np.zeros(y_true.shape, np.float32)
    is_scored = np.zeros(len(y_true), bool)
    for fold in range(task.settings.folds):
        in_fold = folds == fold
        if np.count_nonzero(is_scored) >= _VALIDATED or in_fold.all() or not in_fold.any():
            continue
        weights, bias = fits[fold] = _fit(vectors[~in_fold], y_true[~in_fold], task.multilabel, settings)
        logits[in_fold] = vectors[in_fold] @ weights + bias
        is_scored[in_fold] = task.multilabel or y_true[in_fold] @ y_true[~in_fold].any(0)
    return fits, logits, is_scored


def _rarest_first(task: Task) -> NDArray[np.int64]:
    """The documents' numbers, in a random order in which small classes and small languages run out first."""
    strata = np.where(task.indicator, task.indicator.sum(0), np.inf).argmin(1)  # each document's rarest class
    strata += task.classes * np.unique(task.text_languages, return_inverse=True)[1]
    order = np.lexsort((np.random.default_rng(task.seed).random(len(strata)), strata))
    ranks = np.arange(len(order)) - strata[order].searchsorted(strata[order])
    return order[np.argsort(ranks, kind="stable")]


def _fit(vectors: Table, truth: Mask, multilabel: bool, settings: TeachingSettings) -> tuple[Table, Table]:
    """A table and a bias. With one label each, all classes weigh alike, and calibration adds their shares."""
    mean, targets = vectors.mean(0), truth.astype(np.float32)
    centred = vectors - mean
    within = centred - targets @ (np.linalg.pinv(targets.T @ targets, hermitian=True) @ (targets.T @ centred))
    variances, directions = eigh(within.T @ within)
    whitening = directions / np.sqrt(settings.shrinkage + variances.clip(0) / (variances.mean() or 1))
    rows = centred @ whitening
    length = np.sqrt(np.square(rows).sum(1).mean()) or 1
    weights = np.ones(len(truth)) if multilabel else truth @ (len(truth) / truth.shape[1] / truth.sum(0).clip(1))
    cost = settings.cost_multilabel if multilabel else settings.cost
    table, bias = logistic_regression(rows / length, targets, weights, cost, Link(multilabel))
    table = whitening @ table / length
    return table, bias - mean @ table


def teach(
    task: Task,
    language: str,
    start: AdaptedHead,
    best: Candidate | None,
    teacher: Teacher | None,
    settings: TeachingSettings,
    threads: int,
) -> AdaptedHead:
    """Mix the teacher with `start`, which was made from `best`. A language with no labels and no pairs has none."""
    if teacher is None:
        return start
    start = _densely(start)
    weight, shift, held_out, score = 1.0, np.zeros(task.classes, np.float32), None, None
    rows = np.flatnonzero(task.held_out_documents & (task.text_languages == language))
    if best and is_simulated(task, best.recipe.calibrate):
        weight, shift = _compare_on_pairs(task, best.heads, teacher, settings, threads)
    elif best and len(rows):
        rows = rows[:: len(rows) // _VALIDATED + 1]
        texts, link = [task.texts[row] for row in rows], Link(task.multilabel)
        head, other = best.heads.held_out.for_language(language), teacher.held_out
        alone, taught = head.log_odds(texts, threads), teacher.encode(texts) @ other.table + other.words.base
        truth = 1.0 * task.indicator[rows]
        weight = _share((link.probabilities(taught), truth), (link.probabilities(alone), truth))
        held_out = alone, weight * taught + (1 - weight) * alone
        mixed = _mixed(head, other.words, weight)
        score = score_decisions(task, held_out[1] - mixed.to_log_odds, task.labels[rows])
    if start.fair:  # The teacher has the class shares of all languages together.
        shift = (shift - start.log_prior(task) + task.log_prior).astype(np.float32)
    words = _mixed(start.head, replace(teacher.final.words, bias=teacher.final.words.bias - shift), weight)
    lesson = Lesson(
        teacher.encode,
        np.float32(weight) * teacher.final.table,
        teacher.final.subject,
        weight,
        start.head,
        held_out,
        score,
        teacher.validated_count,
    )
    return start._replace(head=words, lesson=lesson, gain=(1 - weight) * start.gain)


def _densely(start: AdaptedHead) -> AdaptedHead:
    """The later stages join the words' table to the encoder's, which has a weight for every class."""
    features, classes = start.head.table.shape
    what = f"Leave out encoder=: with it, a table of {features:,} features × {classes:,} classes"
    require_room(4 * _TABLE_COPIES * features * classes, torch.device("cpu"), what)
    return start._replace(head=replace(start.head, table=dense(start.head.table)))


def _compare_on_pairs(
    task: Task, heads: Heads, teacher: Teacher, settings: TeachingSettings, threads: int
) -> tuple[float, Table]:
    """The teacher's weight, and how far translation shifts its scores."""
    sides: list[list[Array]] = []
    for code, pairs in task.joined_pairs.items():
        rows = np.unique(np.linspace(0, len(pairs.source) - 1, settings.compared_pairs).astype(int))
        texts = Texts.of(pairs.source)[rows], Texts.of(pairs.target)[rows]
        words = heads.source.for_language(code), heads.held_out.for_language(task.language)
        taught = [teacher.encode(side) @ teacher.final.table for side in texts]
        sides.append(taught + [head.log_odds(side, threads) for head, side in zip(words, texts, strict=True)])
    if not sides:
        return 1.0, np.zeros(task.classes, np.float32)
    scores = [np.concatenate(parts) for parts in zip(*sides, strict=True)]
    source, target, left, right = (part - part.mean(1, keepdims=True) * (not task.multilabel) for part in scores)
    shift = (target - source).sum(0) / (len(source) + task.classes)  # That of a few pairs is mostly noise.
    return _share((source, target), (left, right), settings.pairs_weight), shift


def _share(teacher: tuple[Array, Array], head: tuple[Array, Array], head_weight: float = 1.0) -> float:
    """The teacher's share of the two signal-to-noise ratios. Each correlation is lowered by its standard error.

    A handful of texts cannot show that the head is the better, so they leave most of the weight to the teacher.
    """
    count, classes = teacher[0].shape
    first, second = (signal_to_noise(*two, max((count - 1) * (classes - 1), 1) ** -0.5) for two in (teacher, head))
    heads_share = head_weight * second / (first + head_weight * second) if head_weight * second else 0.0
    return float(1 - heads_share * count**2 / (count**2 + _TELLING**2))


def _mixed(head: Head, teacher: Head, weight: float) -> Head:
    """`head`'s part of the mix, with the bias and the offsets of both."""
    kept, taken = np.float32(1 - weight), np.float32(weight)
    bias, base = kept * head.bias + taken * teacher.bias, kept * head.base + taken * teacher.base
    offsets = None if head.offsets is None and teacher.offsets is None else base - bias
    return (
        Head(head.featuriser, kept * head.table, bias, offsets) if head.featuriser.size else Head.blank(bias, offsets)
    )
