"""Cross-validation in the labelled language, which shows the classes that are hard before any change of language."""

from dataclasses import replace

import numpy as np

from clx.data.corpus import Corpus
from clx.evaluation.metrics import Scores, score
from clx.model.classifier import Label, Model
from clx.model.detection.detector import Detector
from clx.optim.objective import Solver
from clx.stages.calibrate import calibrate
from clx.stages.fit import fit
from clx.stages.select import Candidate, validation_score
from clx.stages.split import Task


def cross_validate(
    corpus: Corpus, detector: Detector, task: Task, best: Candidate, solver: Solver, enough: int
) -> dict[str, Scores]:
    """The scores of the language with the most labels, if that is the task's and its labels are carried to another.

    The held-out fit is the first fold. Others follow until `enough` documents are scored, unless pairs make them slow.
    """
    language = max(corpus.documents, key=lambda code: len(corpus.documents[code].texts))
    if language not in task.languages or not any(corpus.pairs.values()):
        return {}
    truths, answers, confidences = list[list[str]](), list[Label](), list[float | None]()
    for fold in range(1 if task.sources else task.settings.folds):
        rows, heads = (task.folds == fold) & (task.text_languages == language), best.heads
        if len(truths) >= enough or not rows.any() or (task.folds == fold).all():
            continue
        if fold:
            space = replace(best.space, task=replace(best.space.task, folds=(task.folds - fold) % task.settings.folds))
            heads = calibrate(space, fit(space, best.recipe, solver, validation_score, final=False), best.recipe)
        model = Model(corpus.classes, {language: heads.held_out.for_language(language)}, detector, {}, task.multilabel)
        found = model.classify(task.documents(rows).texts, language, best.space.threads)
        truths += [[corpus.classes[number] for number in np.flatnonzero(row)] for row in task.indicator[rows]]
        answers += found.labels
        confidences += found.confidences
    return {language: score(truths, answers, corpus.classes, confidences, task.multilabel)} if truths else {}
