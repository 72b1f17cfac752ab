"""Ferreira's baselines. Most fit logistic regression in the source language, and then carry it over the pairs."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from scipy.sparse import csr_array

from clx.methods.losses import Evidence
from clx.methods.lrcj import logistic_regression, uncoupled
from clx.optim.objective import Solver
from clx.optim.ridge import least_squares
from clx.optim.word_alignment import expected_links
from clx.ranges import Count, NonNegative, Positive
from clx.sparse.matrix import SparseMatrix
from clx.sparse.table import dense
from clx.stages.calibrate import calibrate_source
from clx.stages.featurise import FeatureSpace, SideFeatures, featurise
from clx.stages.fit import Estimator, Method, Subset, Weights
from clx.stages.settings import CalibrationSettings
from clx.stages.split import Task
from clx.text.featuriser import NO_IDF, Featuriser
from clx.text.folding import folding_table
from clx.text.phi import FeatureSettings


def usual_evidence(task: Task) -> Evidence | None:
    return Evidence() if task.multilabel else None


@dataclass(frozen=True, kw_only=True)
class SourceOnly(Method):
    """`method=source_only`: the source's classifier, applied to every language as it is."""

    ridge: Positive

    correct = True

    def uses_pairs(self, task: Task) -> bool:
        return False

    def featurise(self, task: Task, features: FeatureSettings, threads: int) -> FeatureSpace:
        labelled = list(dict.fromkeys(task.text_languages.tolist()))
        return featurise(replace(task.without_pairs(), languages=labelled), features, True, threads)

    def estimator(self, space: FeatureSpace, solver: Solver) -> Estimator:
        return uncoupled(space, self.ridge, usual_evidence(space.task), self.is_sparse(space.task), solver)

    def unused_settings(self, task: Task) -> dict[str, str]:
        return {"optimizer.pair_batch optimizer.width optimizer.round_steps": "this method's objective has no pairs"}


@dataclass(frozen=True, kw_only=True)
class Transfer(SourceOnly):
    """A method that fills the target's rows in a second step. A language with labels needs no such step."""

    correct: bool

    needs_pairs = True

    def uses_pairs(self, task: Task) -> bool:
        return not task.in_target.any()

    @abstractmethod
    def transfer(self, space: FeatureSpace, solver: Solver) -> Estimator: ...

    def featurise(self, task: Task, features: FeatureSettings, threads: int) -> FeatureSpace:
        return featurise(task if self.uses_pairs(task) else task.without_pairs(), features, False, threads)

    def estimator(self, space: FeatureSpace, solver: Solver) -> Estimator:
        return self.transfer(space, solver) if space.task.sources else super().estimator(space, solver)

    def unused_settings(self, task: Task) -> dict[str, str]:
        keys = " ".join(f"method.{field.name}" for field in fields(self) if field.name not in ("ridge", "correct"))
        return super().unused_settings(task) | ({} if self.uses_pairs(task) else {keys: "every language has labels"})


@dataclass(frozen=True, kw_only=True)
class Split(Transfer):
    """`method=split`: LRCJ's two terms in turn. With A fixed, B minimises `‖Xs A − Xt B‖²/N + λt·‖B‖²`."""

    target_ridge: NonNegative
    iterations: Count

    def transfer(self, space: FeatureSpace, solver: Solver) -> Estimator:
        fit_source, device = SourceOnly.estimator(self, space, solver), space.task.device
        sources, targets = space.source_sentences(), SparseMatrix(space.target_sentences(), device)

        def fit(subset: Subset) -> Weights:
            weights = fit_source(subset)
            scores, pair_weights = (
                torch.as_tensor(part, dtype=torch.float32, device=device)
                for part in (sources @ weights.table[space.source.rows], subset.pairs / subset.pairs.sum())
            )
            found = least_squares(targets, scores, pair_weights, self.target_ridge, self.iterations)
            dense(weights.table)[space.target.rows] = found.cpu().numpy()
            return weights

        return fit


@dataclass(frozen=True, kw_only=True)
class Projected(Transfer):
    """`method=projected`: the source's classifier labels the pairs, and the target's learns from those labels."""

    target_ridge: Positive

    def transfer(self, space: FeatureSpace, solver: Solver) -> Estimator:
        task, fit_source, calibrated = space.task, SourceOnly.estimator(self, space, solver), None
        sources, targets = space.source_sentences(), space.target_sentences()

        def fit(subset: Subset) -> Weights:
            nonlocal calibrated
            weights = fit_source(subset)
            calibrated = calibrated or calibrate_source(space, weights, CalibrationSettings())[0]  # on the held-out fit
            head = calibrated(weights)
            scores = sources @ head.table + head.bias
            labels = scores > 0 if task.multilabel else scores.argmax(1)
            problem = targets, labels, task.classes, self.target_ridge, usual_evidence(task)
            target = logistic_regression(*problem, solver)(subset.pairs)
            dense(weights.table)[space.target.rows] = dense(target.table)
            # The correction reads the source's intercept, and sets the target's itself.
            return weights if self.correct else weights._replace(intercept=target.intercept)

        return fit


@dataclass(frozen=True, kw_only=True)
class Glossed(Transfer):
    """`method=glossed`: a target word takes the weights of the source word that it aligns with most often, if any."""

    rounds: Count

    needs_words = True

    def transfer(self, space: FeatureSpace, solver: Solver) -> Estimator:
        fit_source = SourceOnly.estimator(self, space, solver)
        sources, targets = space.source_sentences(), space.target_sentences()

        def fit(subset: Subset) -> Weights:
            weights = fit_source(subset)
            links = expected_links(sources[subset.pairs], targets[subset.pairs], self.rounds)
            glosses = links.argmax(axis=1)
            found = np.flatnonzero((glosses < space.source.phi.size) & (np.diff(links.indptr) > 0))
            weights.table[space.target.rows][found] = weights.table[space.source.rows][glosses[found]]
            return weights

        return fit


@dataclass(frozen=True)
class Majority(Method):
    """`method=majority`: the commonest class, or with several labels each one that most documents have."""

    scores = "priors"

    def featurise(self, task: Task, features: FeatureSettings, threads: int) -> FeatureSpace:
        side = SideFeatures(Featuriser(folding_table(), 0, np.empty(0, np.uint64), NO_IDF), slice(0, 0))
        return FeatureSpace(task, side, side, csr_array((len(task.texts), 0)), threads)

    def estimator(self, space: FeatureSpace, solver: Solver) -> Estimator:
        task, table = space.task, np.empty((0, space.task.classes), np.float32)
        return lambda subset: Weights(table, replace(task, labels=task.labels[subset.documents]).log_prior.astype("f4"))

    def unused_settings(self, task: Task) -> dict[str, str]:
        return {"features optimizer": "this method reads no text"}
