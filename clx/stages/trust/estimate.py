"""Estimating a language's accuracy from evidence on its own texts. This changes no head.

Each witness gives a value and its standard error, and they are averaged by their precision:

- the halves of the pairs: `chance + fidelity · (the source's accuracy − chance)`, on the unlabelled documents;
- with an encoder, in their place, the score that its probabilities expect on the unlabelled documents;
- the language's own labelled documents, each scored by a fit that did not see it.

The gain from self-training is then added.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clx.evaluation.metrics import f1
from clx.model.cascade import familiarity
from clx.model.probabilities import mean_confidence, sigmoid, softmax
from clx.optim.linear import Link, correlate_scores
from clx.stages.adapted import AdaptedHead, Inbox, Lesson
from clx.stages.calibrate import is_simulated
from clx.stages.few_shot import share_changed
from clx.stages.select import Candidate, held_out_score, score_decisions
from clx.stages.settings import AssessmentSettings
from clx.stages.split import Task
from clx.stages.trust.halves import fidelity, halves_answers, reachable_score
from clx.text.texts import Texts

_JUDGED = 2000  # Of more unlabelled documents, an even sample is read.


class Estimate(NamedTuple):
    """The accuracy, or micro-F1, its standard error, and the numbers of documents that it rests on."""

    value: float
    error: float
    labelled: int
    unlabelled: int


class _Witness(NamedTuple):
    value: float
    error: float


def estimate_accuracy(
    task: Task,
    language: str,
    adapted: AdaptedHead,
    best: Candidate | None,
    unlabelled: Sequence[str],
    settings: AssessmentSettings,
    threads: int,
) -> Estimate | None:
    """Return None if the language has fewer than `settings.min_documents` usable documents of either kind."""
    texts = Texts.of(unlabelled)[:: len(unlabelled) // _JUDGED + 1]
    enough, chance = len(texts) >= settings.min_documents, _chance(task, adapted, texts, threads)
    own, labelled = _own_labels(task, language, adapted, best, settings, threads)
    guesses = list(_without_labels(task, adapted, best, texts, chance, bool(own), settings, threads)) if enough else []
    if not (own or guesses):
        return None
    values, errors = np.array(own + guesses).T
    value, error = np.average(values, weights=errors**-2), (errors**-2).sum() ** -0.5
    gain = _estimate_self_training_gain(task, adapted, float(value), chance, settings)
    return Estimate(float(value + gain), float(np.hypot(error, gain / 3)), labelled, len(texts) * bool(guesses))


def _estimate_self_training_gain(
    task: Task, adapted: AdaptedHead, accuracy: float, chance: float, settings: AssessmentSettings
) -> float:
    """Return the accuracy that self-training added to the starting `accuracy`.

    Without an encoder, it is at most the fraction of predictions that changed:

        gain = vote_gain · √changed · (final_r − start_r²) · (accuracy − chance) · (1 − accuracy)

    `final_r` is the correlation of the vote with the final probabilities: how well similar texts predict each other.
    `start_r²` is how much of that the start had already. Its errors are then shared by similar texts, and remain.
    """
    inbox = adapted.inbox
    if not (adapted.voted and inbox) or accuracy <= chance:
        return 0.0
    if adapted.lesson:  # The vectors vote too, and their correlation with the teacher is no evidence.
        return min(adapted.voted * min(settings.vote_gain_encoder * (accuracy - chance), 1), 1 - accuracy)
    votes = inbox.log_odds - inbox.start
    votes -= votes.mean(1, keepdims=True)
    final_r = correlate_scores(votes, softmax(inbox.log_odds))
    changed_fraction = share_changed(task, inbox.start, inbox.log_odds)
    rate = settings.vote_gain * np.sqrt(changed_fraction) * (final_r - adapted.start_r_squared) * (accuracy - chance)
    return float(np.clip(min(rate, 1) * (1 - accuracy), max(-changed_fraction, chance - accuracy), changed_fraction))


def _chance(task: Task, adapted: AdaptedHead, texts: Texts, threads: int) -> float:
    """What the head's answers would score if they were dealt out at random."""
    shares = Link(task.multilabel).probabilities(task.log_prior[None])[0]
    given = (
        Link(task.multilabel).decide(adapted.transferred.scores(texts, threads)[0]).mean(0)
        if texts and not adapted.lesson
        else shares
    )
    return float(f1(given @ shares, given.sum(), shares.sum()))


def _own_labels(
    task: Task, language: str, adapted: AdaptedHead, best: Candidate | None, settings: AssessmentSettings, threads: int
) -> tuple[list[_Witness], int]:
    """The witness, if the language has enough labelled documents that no fit saw, and their number."""
    count, value = task.count_held_out(language), None
    if adapted.lesson:
        value = adapted.lesson.held_out_score
    elif adapted.fair:
        count, value = len(adapted.fair.labels), score_decisions(task, *adapted.fair)
    elif best and not task.few_shot:
        value = held_out_score(task, best.heads, [language], threads)
    if value is None or count < settings.min_documents:
        return [], 0
    unlike = settings.error_translated if task.translated.any() and not adapted.fair else 0
    return [_Witness(value, float(np.hypot(_sampling_error(value, count), unlike)))], count


def _without_labels(
    task: Task,
    adapted: AdaptedHead,
    best: Candidate | None,
    texts: Texts,
    chance: float,
    measured: bool,
    settings: AssessmentSettings,
    threads: int,
) -> Iterator[_Witness]:
    transferred = best and (is_simulated(task, best.recipe.calibrate) or task.translated.any())
    if lesson := adapted.lesson:
        if adapted.inbox and (transferred or not measured) and lesson.validated_count >= settings.min_documents:
            value = _foreseen(task, adapted, lesson, adapted.inbox)
            yield _Witness(value, float(np.hypot(settings.error_encoder, _sampling_error(value, len(texts)))))
    elif best and transferred and best.recipe.method.correct and best.recipe.method.uses_pairs(task):
        source, count = reachable_score(best)
        if source is None:
            return
        scores, known = adapted.transferred.scores(texts, threads)
        faithful = fidelity(best, halves_answers(best, texts, scores), Link(task.multilabel).decide(scores))
        if faithful is not None:
            value = (chance + faithful * (source - chance)) * (1 if adapted.documents else known.mean())
            errors = [settings.error, _sampling_error(value, min(len(texts), count)), adapted.gain / 2]
            yield _Witness(min(value + adapted.gain, 1), float(np.linalg.norm(errors)))


def _foreseen(task: Task, adapted: AdaptedHead, lesson: Lesson, inbox: Inbox) -> float:
    """The score that the taught probabilities expect. An encoder is too sure of a language that it hardly knows."""
    sharpness = familiarity(lesson.encode(inbox.sample), lesson.subject) ** lesson.weight
    if not task.multilabel:
        return mean_confidence(sharpness[:, None] * inbox.start)
    chances, given = sigmoid(inbox.log_odds), inbox.log_odds > adapted.head.to_log_odds
    return float(f1(sharpness @ (chances * given).sum(1), given.sum(), chances.sum()))


def _sampling_error(share: float, count: int) -> float:
    """That of Agresti and Coull, which is not zero where all answers are right."""
    middle = (share * count + 2) / (count + 4)
    return float(np.sqrt(middle * (1 - middle) / (count + 4)))
