"""Model selection without test labels: scoring heads on held-out data, and keeping the best point of a grid."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from clx.data.corpus import Documents, indicator
from clx.evaluation.metrics import f1
from clx.evaluation.outcome import Choice, GridPoint, select
from clx.model.head import Head
from clx.optim.linear import Array, Link, Mask
from clx.optim.objective import Solver
from clx.stages.calibrate import Heads, calibrate
from clx.stages.featurise import FeatureSpace
from clx.stages.fit import Fits, Recipe, Weights
from clx.stages.refit import refit
from clx.stages.split import Task


class Candidate(NamedTuple):
    """What one recipe made of a task."""

    recipe: Recipe
    solver: Solver
    space: FeatureSpace
    fits: Fits
    heads: Heads
    agreement: float | None


@dataclass
class GridSearch:
    """Iterate over it for the recipes to fit, and `offer` each result. It keeps the `best`, and its `choice`."""

    task: Task
    grid: Sequence[tuple[dict[str, Any], Recipe]]
    by: str
    choice: Choice | None = None
    best: Candidate | None = None

    def __iter__(self) -> Iterator[Recipe]:
        for self._point, recipe in self.grid if self.task.can_be_fitted else []:  # noqa: B020
            yield recipe
            if self.choice and not self.choice["tried"]:  # There is nothing to choose by.
                return

    def offer(self, candidate: Candidate) -> None:
        if len(self.grid) == 1:
            self.best = candidate
            return
        task, heads, threads = self.task, candidate.heads, candidate.space.threads
        agreement = None if self.by == "documents" else candidate.agreement
        held_out = held_out_score(task, heads, task.languages if task.in_target.any() else None, threads)
        found = select(task.multilabel, dev_score(task, heads, threads), agreement, held_out)
        tried, value = self.choice["tried"] if self.choice else [], found["value"]
        if value is None or all(value > earlier["value"] for earlier in tried):
            self.best, self.choice = candidate, Choice(criterion=found["criterion"], settings=self._point, tried=tried)
        if value is not None:
            tried.append(GridPoint(settings=self._point, value=value))


def validation_score(space: FeatureSpace, recipe: Recipe, weights: Weights) -> float:
    """How good the weights of one step are, once refitted and calibrated. `method.keep_best_every` goes by this."""
    task, heads = space.task, calibrate(space, refit(space, Fits(weights, weights), recipe), recipe)
    dev, held_out = dev_score(task, heads, space.threads), held_out_score(task, heads, None, space.threads)
    return select(task.multilabel, dev, None, held_out)["value"] or 0.0


def pair_agreement(task: Task, heads: Heads, references: Mapping[str, Head], threads: int) -> float | None:
    """Cohen's κ between the answers for the held-out pairs' target side, and a reference's for their source side.

    Plain agreement would reward a constant classifier, and a reference that changed with the settings could not
    compare two of them.
    """
    expected, given = [], []
    for language, pairs in task.joined_pairs.items():
        expected.append(Link(task.multilabel).decide(references[language].scores(pairs.source, threads)[0]))
        given.append(
            Link(task.multilabel).decide(heads.held_out.for_language(task.language).scores(pairs.target, threads)[0])
        )
    return kappa(np.concatenate(given), np.concatenate(expected)) if given else None


def held_out_score(task: Task, heads: Heads, languages: Collection[str] | None, threads: int) -> float | None:
    """The held-out fit's score on the held-out documents in `languages`, or in all."""
    codes = [code for code in np.unique(task.text_languages).tolist() if languages is None or code in languages]
    documents = {code: task.documents(task.held_out_documents & (task.text_languages == code)) for code in codes}
    return _score(task, heads.held_out, heads.source, documents, threads)


def dev_score(task: Task, heads: Heads, threads: int) -> float | None:
    return _score(task, heads.final, heads.source, task.dev, threads)


def score_decisions(task: Task, scores: Array, labels: NDArray[Any], known: Mask | bool = True) -> float | None:
    """Accuracy, or micro-F1 with several labels. A text that is not `known` has no answer. None if none has a label."""
    given = Link(task.multilabel).decide(scores) & np.reshape(known, (-1, 1))
    hits, predicted, true = _counts(given, indicator(labels, task.classes)).sum(1)
    return float(f1(hits, predicted, true) if task.multilabel else hits / true) if true else None


def kappa(one: Mask, other: Mask) -> float:
    """1 − disagreements / those that chance would give, both summed over the classes, which are the columns."""
    both, first, second = _counts(one, other) / len(one)
    chance = (first + second - 2 * first * second).sum()
    return float(1 - (first + second - 2 * both).sum() / chance) if chance else 0.0


def _counts(given: Mask, truth: Mask) -> NDArray[np.int64]:
    """For each class: the texts that were rightly given it, that were given it, and that have it."""
    import torchmetrics  # Another thread may be importing it, and naming a submodule here could deadlock with that.

    if not len(truth):
        return np.zeros((3, truth.shape[1]), np.int64)
    by_class = torch.from_numpy(given.T), torch.from_numpy(truth.T)
    found = torchmetrics.functional.stat_scores(*by_class, "binary", multidim_average="samplewise", validate_args=False)
    hits, false_alarms, _, _, true = found.reshape(-1, 5).numpy().T
    return np.array([hits, hits + false_alarms, true])


def _score(task: Task, target: Head, source: Head, documents: Mapping[str, Documents], threads: int) -> float | None:
    parts = []
    for code, (texts, labels) in documents.items():
        scores, known = (target if code in task.languages else source).for_language(code).scores(texts, threads)
        parts.append((scores, labels, known))
    return score_decisions(task, *map(np.concatenate, zip(*parts, strict=True))) if parts else None
