"""Distillation: a student learns the taught scores from words alone, and the cascade learns when to trust it.

The student is logistic regression on the unlabelled documents' soft labels, stacked with the untaught head. It is an
ordinary table. On documents that it has not seen, the taught probabilities say what each of its answers loses. The
cascade's threshold is the lowest confidence above which those losses stay within a tolerance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clx.data.corpus import indicator
from clx.evaluation.outcome import Teaching
from clx.model.cascade import ALWAYS, EncoderHead
from clx.model.head import Head
from clx.model.probabilities import confidence, mean_confidence
from clx.optim.linear import Array, Link, Mask, even_rows
from clx.optim.logistic import logistic_regression
from clx.optim.scaling import solve_scale, stacking
from clx.stages.adapted import AdaptedHead, Inbox
from clx.stages.settings import DistillationSettings, SelfTrainingSettings
from clx.stages.split import Task
from clx.stages.vocabulary import extend_vocabulary
from clx.text.featuriser import Featuriser
from clx.text.texts import Texts

_FOLDS = 5
_NEGLIGIBLE = 0.05  # A fit that lacks at most this share of the documents serves as the final one.


def distil(
    task: Task,
    language: str,
    taught: AdaptedHead,
    settings: DistillationSettings,
    self_training: SelfTrainingSettings,
    threads: int,
) -> AdaptedHead:
    """The result's `head` is the student. With no unlabelled documents, that is the untaught head."""
    taught = _temper_soft_labels(task, taught)
    lesson, link, offsets = taught.lesson, Link(task.multilabel), taught.head.to_log_odds
    if lesson is None:
        return taught
    student, compared = lesson.untaught, lesson.held_out
    if inbox := taught.inbox:
        student, rows, log_odds = _learn(task, language, taught, inbox, settings, self_training.min_idf, threads)
        student, compared = replace(student, bias=student.bias - offsets), (log_odds, inbox.log_odds[rows])
        student = replace(student, offsets=offsets) if task.multilabel else student
        taught = taught._replace(
            documents=len(inbox.sample) + len(inbox.rest), validated=(inbox.sample[rows], log_odds)
        )

    teaching = Teaching(weight=lesson.weight, encoded=1.0, loss_without=None)
    threshold = ALWAYS
    if compared:
        scores = compared[0] - student.to_log_odds
        sure = confidence(scores, link.probabilities(compared[0].astype(np.float64)), task.multilabel)
        losses = _losses(link.decide(scores), compared[1], offsets, link)
        threshold = _threshold(sure, losses, settings.tolerance)
        teaching |= {"encoded": float((sure < threshold).mean()), "loss_without": float(losses.mean())}
    head = EncoderHead(lesson.table, taught.head, lesson.subject.copy(), threshold)  # A resumed run could not share it.
    return taught._replace(head=student, encoder_head=head, teaching=teaching)


def _temper_soft_labels(task: Task, taught: AdaptedHead) -> AdaptedHead:
    """Scale single-label logits back to their mean confidence before self-training, whose vote sharpens them."""
    inbox = taught.inbox
    if task.multilabel or not (taught.lesson and taught.voted and inbox):
        return taught
    rows = even_rows(inbox.start)
    target = mean_confidence(inbox.start[rows])
    return taught.rescaled(solve_scale(lambda scale: mean_confidence(scale * inbox.log_odds[rows]) - target))


def _losses(given: Mask, log_odds: Array, offsets: Array, link: Link) -> Array:
    """The accuracy that each text is expected to lose by the answer `given`. For micro-F1 this is to first order."""
    worth = link.probabilities(log_odds) - (link.probabilities(offsets) if link.multilabel else 0)
    best = link.decide(log_odds - offsets)
    return (worth * (best.astype(int) - given)).sum(1) / max(best.sum(1).mean(), 1)  # type: ignore[no-any-return]


def _threshold(sure: Array, losses: Array, tolerance: float) -> float:
    """Conformal risk control: the losses above the threshold, with one wrong answer added, are within `tolerance`."""
    order = np.argsort(-sure, kind="stable")
    trusted = int(np.count_nonzero((losses[order].cumsum() + 1) / (len(losses) + 1) <= tolerance))
    if not trusted:
        return ALWAYS
    return 0.0 if trusted == len(order) else float(np.nextafter(sure[order[trusted]], ALWAYS))


def _learn(
    task: Task,
    language: str,
    taught: AdaptedHead,
    inbox: Inbox,
    settings: DistillationSettings,
    min_idf: float,
    threads: int,
) -> tuple[Head, NDArray[np.int64], Array]:
    """The student, some rows of the inbox's sample, and their log odds from a student that did not see them."""
    assert taught.lesson
    link, labelled, untaught = Link(task.multilabel), task.own_documents(language), taught.lesson.untaught
    texts = Texts.joined([inbox.sample, labelled.texts])
    targets = np.r_[link.probabilities(inbox.log_odds), indicator(labelled.labels, task.classes)].astype(np.float32)
    weights = np.r_[np.ones(len(inbox.sample)), np.full(len(labelled.texts), taught.credibility)]

    def validated(start: Head, enough: int = settings.validated_documents) -> _Student:
        head = extend_vocabulary(start, texts, threads, min_idf)
        regression = _Regression(head.featuriser.matrix(texts, threads), targets, weights, settings.cost, link)
        return _cross_validate(start, head, regression, len(inbox.sample), enough)

    phi, starts = untaught.featuriser, [untaught]
    if isinstance(phi, Featuriser) and (phi.ngram > settings.ngram or not phi.size):
        starts.append(Head.blank(untaught.bias, ngram=settings.ngram, language=language))
    student = min(map(validated, starts), key=lambda found: found.loss)
    if inbox.rest:  # The student labels these itself, and asks the encoder about the hardest.
        log_odds = student.head(student.first_fit).log_odds(inbox.rest, threads)  # Its first fold stays unseen.
        scores = log_odds - taught.head.to_log_odds
        guesses, sure = (
            link.probabilities(settings.sharpening * scores),
            confidence(scores, link.probabilities(log_odds), task.multilabel),
        )
        unsure = np.argsort(sure)[: settings.unsure_documents]
        guesses[unsure] = link.probabilities(taught.log_odds(inbox.rest[unsure], threads))
        texts, targets = Texts.joined([texts, inbox.rest]), np.r_[targets, guesses]
        weights = np.r_[weights, np.ones(len(guesses))]
        student = validated(student.start, enough=1)
    return student.final(), student.rows, student.log_odds


class _Regression:
    """Logistic regression on the columns that its rows use. The pairs' vocabulary has many more."""

    def __init__(self, rows: csr_array, targets: Array, weights: Array, cost: float, link: Link) -> None:
        self.rows, self.targets, self.link, self._weights, self._cost = rows, targets, link, weights, cost
        self._columns = np.union1d(np.flatnonzero(np.bincount(rows.indices)), [0])
        self._used = rows[:, self._columns]

    def fit(self, left_out: NDArray[np.int64]) -> tuple[Array, Array]:
        weights, table = self._weights.copy(), np.zeros((self.rows.shape[1], self.targets.shape[1]), np.float32)
        weights[left_out] = 0
        table[self._columns], bias = logistic_regression(self._used, self.targets, weights, self._cost, self.link)
        return table, bias


class _Student(NamedTuple):
    start: Head
    extended: Head
    regression: _Regression
    first_fit: tuple[Array, Array]
    weights: Array
    """Of the regression's logits and of the extended head's scores."""
    bias: Array
    rows: NDArray[np.int64]
    log_odds: Array
    loss: float

    def final(self) -> Head:
        enough = len(self.rows) <= _NEGLIGIBLE * len(self.regression.targets)
        return self.head(self.first_fit if enough else self.regression.fit(self.rows[:0]))

    def head(self, fit: tuple[Array, Array]) -> Head:
        table, bias = fit
        table = self.weights[0] * table + self.weights[1] * self.extended.table
        return Head(self.extended.featuriser, table, (self.weights[0] * bias + self.bias).astype(np.float32))


def _cross_validate(start: Head, extended: Head, regression: _Regression, sample: int, enough: int) -> _Student:
    """Score folds of the first `sample` rows, and stack those scores with the `extended` head's."""
    link, folds, fits = regression.link, list[NDArray[np.int64]](), []
    for fold in range(_FOLDS):
        if sum(map(len, folds)) < enough:
            folds.append(np.arange(fold, sample, _FOLDS))
            fits.append(regression.fit(folds[-1]))
    parts = [regression.rows[rows] @ table + bias for rows, (table, bias) in zip(folds, fits, strict=True)]
    rows, prior = np.concatenate(folds), link.logits(regression.targets[:sample].mean(0))
    scores = regression.rows[rows] @ extended.table
    terms, levels = [np.concatenate(parts), scores - scores.mean(0)], [prior, np.ones_like(prior)]
    weights, loss = stacking(terms, levels, regression.targets[rows], link)
    level = weights[2] * prior + weights[3]
    log_odds = weights[0] * terms[0] + weights[1] * terms[1] + level
    level -= weights[1] * scores.mean(0)
    return _Student(start, extended, regression, fits[0], weights[:2], level, rows, log_odds, loss)
