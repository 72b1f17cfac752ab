"""Confidence calibration: the only step that sets a head's `Doubt`. It changes no weight and no predicted label.

A piece of evidence i is a sample of predictions, the accuracy aᵢ expected on it, and a weight wᵢ. There are at most
two: the expectation from training, and `data.dev`. `Doubt.scale` is the root of

    Σ wᵢ · (mean confidence on sample i − aᵢ) = 0

The expectation is the accuracy estimate from unlabelled texts. Without one, it is the mean confidence of the logits
that `clx.stages.calibrate` fitted on held-out or simulated documents.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clx.data.corpus import Documents, indicator
from clx.model.cascade import EncoderHead
from clx.model.head import Doubt, Head, Scope
from clx.model.kernels import NONE
from clx.model.probabilities import confidence, doubted, sigmoid, tempered
from clx.optim.linear import Array, Link, Mask, even_rows
from clx.optim.scaling import solve_scale
from clx.stages.adapted import AdaptedHead, Encode
from clx.stages.select import Candidate, score_decisions
from clx.stages.settings import DoubtSettings
from clx.stages.split import Task
from clx.stages.trust.estimate import Estimate
from clx.text.featuriser import Featuriser
from clx.text.texts import Texts

_MAX_TEXTS = 2000  # Of more texts, an even sample is scored.
_FEATURES_PER_WORD = 5  # A word and its n-grams, approximately.
_MAX_ACCURACY = 0.99  # A mean confidence of 1 would need an infinite scale.
_MAX_COMPENSATED = 0.9  # Beyond this mean, making up for the scope would leave every probability near 1.
_SCALE_BOUNDS = (0.01, 25.0)


class _Sample(NamedTuple):
    """One head's predictions for the texts that it answers."""

    scores: Array
    """Shape (texts, classes)."""
    offsets: Array | None
    """For a multi-label head, `scores + offsets` are the log odds. None with one label each."""
    familiarity: Array
    """Each text's sharpness at a `Doubt.scale` of 1."""
    texts: Texts | None
    """None for simulated documents."""


class _Constraint(NamedTuple):
    sample: _Sample
    accuracy: float
    """The expected fraction of correct predictions in `sample`. With several labels, of wholly correct lists."""
    weight: float = 1.0


def fit_confidence(
    task: Task,
    language: str,
    adapted: AdaptedHead,
    best: Candidate | None,
    unlabelled: Sequence[str],
    *,
    estimate: Estimate | None,
    dev: Documents | None,
    settings: DoubtSettings,
    threads: int,
) -> AdaptedHead:
    """Return `adapted` with the `Doubt` of its head, and of any encoder head. `dev` is the language's `data.dev`."""
    head = replace(adapted.head, doubt=Doubt(1.0, _compute_padding(adapted.head, settings)))
    adapted = adapted._replace(head=head)
    accuracy = _get_target_accuracy(task, adapted, best, estimate)
    expectation = _build_table_expectation(task, language, adapted, best, unlabelled, accuracy, settings, threads)
    dev_evidence = dev and _measure_table(task, head, dev, threads)
    evidence = _weigh_evidence(expectation, dev_evidence, settings.error)

    is_simulated = _get_simulated_scores(task, language, best, settings) is not None
    is_transferred = (is_simulated and not adapted.lesson) or bool(estimate and estimate.unlabelled)
    smoothing = 0.0
    if evidence and is_transferred and not task.multilabel:
        smoothing = settings.misled * (1 - sum(part.weight * part.accuracy for part in evidence))
    head = replace(head, doubt=Doubt(_fit_scale(evidence, smoothing, head.scope), head.doubt.padding, smoothing))

    encoder_head = adapted.encoder_head
    if encoder_head and adapted.lesson:
        expectation = _build_encoder_expectation(task, adapted, accuracy)
        dev_evidence = dev and _measure_encoder(task, encoder_head, adapted.lesson.encode, dev, threads)
        scale = _fit_scale(_weigh_evidence(expectation, dev_evidence, settings.error), smoothing, encoder_head.scope)
        encoder_head = replace(encoder_head, words=replace(encoder_head.words, doubt=Doubt(scale)))
    return adapted._replace(head=head, encoder_head=encoder_head)


def _fit_scale(evidence: Sequence[_Constraint], smoothing: float, scope: Scope | None) -> float:
    """Solve the module's equation, with a `Doubt.misled` of `smoothing`. Without evidence the scale is 1.

    Confidence is multiplied by the `scope`, so the class probabilities aim higher, as far as they have room.
    """
    mean_scope = scope.mean if scope else 1.0
    targets = [max(part.accuracy, min(part.accuracy / mean_scope, _MAX_COMPENSATED)) for part in evidence]

    def compute_gap(scale: float) -> float:
        return sum(
            weight * (_compute_mean_confidence(sample, scale, smoothing) - target)
            for (sample, _, weight), target in zip(evidence, targets, strict=True)
        )

    return float(solve_scale(compute_gap, _SCALE_BOUNDS)) if compute_gap(1.0) else 1.0


def _compute_mean_confidence(sample: _Sample, scale: float = 1.0, smoothing: float = 0.0) -> float:
    """Return the mean confidence on `sample` at this `Doubt.scale` and `Doubt.misled`, without the scope."""
    sharpness = scale * sample.familiarity
    confidences: Array
    if sample.offsets is None:
        confidences = tempered(sample.scores, sharpness, np.full(len(sharpness), smoothing)).max(1)
    else:
        probabilities = sigmoid(sample.scores + sample.offsets)
        confidences = doubted(confidence(sample.scores, probabilities, multilabel=True), sharpness)
    return float(confidences.mean())


def _weigh_evidence(expectation: _Constraint | None, dev: _Constraint | None, prior_error: float) -> list[_Constraint]:
    """Return the evidence that exists, with inverse-variance weights that sum to 1.

    The expectation's variance grows with its distance from `dev`, so a large gap is closed and noise is mostly ignored.
    """
    if dev is None:
        return [expectation] if expectation else []
    expectation = expectation or _Constraint(dev.sample, _compute_mean_confidence(dev.sample))
    count = len(dev.sample.scores)
    dev_variance = (dev.accuracy * (1 - dev.accuracy) + 1 / count) / count
    prior_variance = prior_error**2 + (dev.accuracy - expectation.accuracy) ** 2 / 2
    dev_weight = prior_variance / (prior_variance + dev_variance)
    return [expectation._replace(weight=1 - dev_weight), dev._replace(weight=dev_weight)]


def _get_target_accuracy(
    task: Task, adapted: AdaptedHead, best: Candidate | None, estimate: Estimate | None
) -> float | None:
    """Return the accuracy to expect on the unlabelled texts, or None if the logits' own confidence is as good a guess.

    An estimate from held-out labels alone adds nothing to the temperature that was fitted on those labels.
    """
    if task.multilabel:
        is_usable = estimate and estimate.unlabelled and not adapted.lesson
        return _convert_f1_to_list_accuracy(best, estimate.value) if is_usable and estimate and best else None
    if estimate and (estimate.unlabelled or adapted.voted):
        return min(estimate.value, _MAX_ACCURACY)
    return None


def _convert_f1_to_list_accuracy(best: Candidate, micro_f1: float) -> float:
    """Return the source's fraction of wholly correct lists, times the fraction of its F1 retained, for each label."""
    task = best.space.task
    head = best.heads.source
    rows = task.held_out_sources
    scores = best.space.source_documents(rows) @ head.table + head.bias
    y_true = task.labels[rows]
    retained = micro_f1 / (score_decisions(task, scores, y_true) or 1)
    return float(((scores > 0) == y_true).all(1).mean() * retained ** max(y_true.sum(1).mean(), 1))


def _build_table_expectation(
    task: Task,
    language: str,
    adapted: AdaptedHead,
    best: Candidate | None,
    unlabelled: Sequence[str],
    accuracy: float | None,
    settings: DoubtSettings,
    threads: int,
) -> _Constraint | None:
    """Choose the sample that is most like new texts: unlabelled, else labelled, else simulated documents."""
    head = adapted.head
    simulated = _get_simulated_scores(task, language, best, settings)
    if accuracy is not None or adapted.voted or adapted.validated:
        texts, log_odds = adapted.unseen or (Texts.of(unlabelled), None)
        scores = None if log_odds is None else log_odds - head.to_log_odds
    elif best and task.count_held_out(language) >= settings.min_documents:
        texts = Texts.of(task.documents(task.held_out_documents & (task.text_languages == language)).texts)
        texts = texts[_select_rows(texts)]
        scores = best.heads.held_out.for_language(language).scores(texts, threads)[0]
    elif simulated is not None:
        simulated = simulated[even_rows(simulated)]
        sample = _Sample(simulated, _get_offsets(task, head), np.ones(len(simulated)), None)
        return _Constraint(sample, _compute_mean_confidence(sample, _compute_discount(task, settings)))
    else:
        texts, scores = Texts.of(task.own_documents(language).texts), None

    rows = _select_rows(texts)
    sample, is_answered = _predict_sample(task, head, texts[rows], threads, None if scores is None else scores[rows])
    if not is_answered.any():
        return None
    if accuracy is not None:
        student_loss = adapted.teaching["loss_without"] if adapted.teaching else None
        return _Constraint(sample, accuracy - (student_loss or 0.0))

    if scores is None:  # Training documents have a confidence near 1, so the least familiar would decide the scale.
        sample = sample._replace(familiarity=np.full_like(sample.familiarity, sample.familiarity.mean()))
    calibrated = sample
    if adapted.inbox and adapted.voted and not adapted.lesson:  # The vote sharpens the logits, which is no evidence.
        calibrated = sample._replace(scores=adapted.inbox.start[rows][is_answered])
    if simulated is not None and not adapted.lesson:
        return _Constraint(sample, _compute_mean_confidence(calibrated, _compute_discount(task, settings)))
    # A temperature that was fitted on real documents allows for their mean familiarity already.
    return _Constraint(sample, _compute_mean_confidence(calibrated._replace(familiarity=np.ones(len(sample.scores)))))


def _get_simulated_scores(task: Task, language: str, best: Candidate | None, settings: DoubtSettings) -> Array | None:
    """Return the scores of the simulated documents, if the language has too few labelled ones to replace them."""
    if best and best.heads.simulated and len(task.own_documents(language).texts) < settings.min_documents:
        return best.heads.simulated[0]
    return None


def _compute_discount(task: Task, settings: DoubtSettings) -> float:
    """Return the factor for a temperature fitted on simulated documents, too sharp for many classes or a glossary."""
    class_factor = min(settings.few_classes / task.classes, 1) ** settings.class_exponent
    return float(class_factor * (1 - settings.glossary * task.terms.mean()))


def _build_encoder_expectation(task: Task, adapted: AdaptedHead, accuracy: float | None) -> _Constraint | None:
    encoder_head, inbox = adapted.encoder_head, adapted.inbox
    if accuracy is None or not (encoder_head and inbox and adapted.lesson):
        return None
    rows = _select_rows(inbox.sample)
    texts = inbox.sample[rows]
    scores = inbox.log_odds[rows] - encoder_head.words.to_log_odds
    familiarity = encoder_head.sharpness(adapted.lesson.encode(texts))
    return _Constraint(_Sample(scores, _get_offsets(task, encoder_head.words), familiarity, texts), accuracy)


def _measure_table(task: Task, head: Head, dev: Documents, threads: int) -> _Constraint | None:
    sample, is_answered = _predict_sample(task, head, Texts.of(dev.texts), threads)
    return _measure_accuracy(task, sample, indicator(dev.labels, task.classes)[is_answered])


def _measure_encoder(task: Task, head: EncoderHead, encode: Encode, dev: Documents, threads: int) -> _Constraint | None:
    rows = _select_rows(dev.texts)
    texts = Texts.of(dev.texts)[rows]
    vectors = encode(texts)
    sample = _Sample(
        head.scores(texts, vectors, threads), _get_offsets(task, head.words), head.sharpness(vectors), texts
    )
    return _measure_accuracy(task, sample, indicator(dev.labels[rows], task.classes))


def _measure_accuracy(task: Task, sample: _Sample, y_true: Mask) -> _Constraint | None:
    if not len(y_true):
        return None
    is_correct = (Link(task.multilabel).decide(sample.scores) == y_true).all(1)
    return _Constraint(sample, float(is_correct.mean()))


def _predict_sample(
    task: Task, head: Head, texts: Texts, threads: int, unseen_scores: Array | None = None
) -> tuple[_Sample, Mask]:
    """Return the sample, and which `texts` are in it. `unseen_scores` replace the head's, if it was fitted on them."""
    scores, class_indices, familiarity = head.decide(texts, threads)
    is_answered = class_indices != NONE
    sample_scores = (scores if unseen_scores is None else unseen_scores)[is_answered]
    return _Sample(sample_scores, _get_offsets(task, head), familiarity[is_answered], texts[is_answered]), is_answered


def _compute_padding(head: Head, settings: DoubtSettings) -> float:
    """Return `Doubt.padding`: the squared tf-idf norm of `settings.padding` rare words."""
    featuriser = head.featuriser
    if not (isinstance(featuriser, Featuriser) and featuriser.size):
        return 0.0
    return settings.padding * float(featuriser.idf.max()) ** 2 * (_FEATURES_PER_WORD if featuriser.ngram else 1)


def _get_offsets(task: Task, head: Head) -> Array | None:
    return head.to_log_odds if task.multilabel else None


def _select_rows(texts: Sequence[str]) -> slice:
    return slice(None, None, len(texts) // _MAX_TEXTS + 1)
