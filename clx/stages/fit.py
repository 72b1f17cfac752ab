"""Fitting a method twice: a held-out fit, on which everything is measured, and a final fit on all the data.

This file also says what a method is. A method only returns raw weights; the later stages make a classifier of them.
"""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from clx.optim.linear import Mask, Table
from clx.optim.objective import OptimizerSettings, Solver
from clx.ranges import RangeChecked
from clx.sparse.table import AnyTable
from clx.stages.featurise import FeatureSpace, featurise
from clx.stages.projection import RidgeProjection
from clx.stages.settings import CalibrationSettings, GlossSettings, ProjectionSettings, RefitSettings
from clx.stages.split import Scope, Task
from clx.text.phi import FeatureSettings

_LARGE = 1_000_000  # weights and characters. Freeing fewer is not worth a garbage collection.


class Weights(NamedTuple):
    """Raw scores are `x·table + intercept`, where x has a column for each feature of the `FeatureSpace`."""

    table: AnyTable
    intercept: Table
    vectors: Table | None = None
    """A vector for each feature, if the method learns word vectors."""
    notes: tuple[str, ...] = ()
    refitted: AnyTable | None = None
    """What the stages `refit` and `gloss` put in place of the target's rows."""

    def target_table(self, space: FeatureSpace) -> AnyTable:
        return self.table[space.target.rows] if self.refitted is None else self.refitted


class Subset(NamedTuple):
    """The documents and pairs that one fit may learn from."""

    documents: Mask
    pairs: Mask
    validate: Callable[[Weights], float]
    """Scores weights on other data, for a method that keeps its best step."""


class Fits(NamedTuple):
    held_out: Weights
    final: Weights


Estimator = Callable[[Subset], Weights]


class Method(RangeChecked, ABC):
    """One value of the `method` group: a frozen dataclass of its settings, which may replace the defaults here."""

    group = "method"
    scope: ClassVar[Scope] = "paired"
    needs_pairs: ClassVar[bool] = False
    needs_words: ClassVar[bool] = False  # Its features must not overlap, as n-grams do.
    scores: ClassVar[Literal["logits", "margins", "priors"]] = "logits"
    correct: bool = False  # Centre and rescale the scores.
    refit: bool = False
    gloss: bool = False
    tune_thresholds: bool = True
    keep_best_every: int | None = None

    def check(self, task: Task) -> None:
        """Refuse data that the method cannot use. Every task is checked before anything trains."""

    def uses_pairs(self, task: Task) -> bool:
        return bool(task.sources)

    def deferred_coupling(self, task: Task) -> float:
        """μ, if the method fits only the documents, and leaves the pairs to the refit. Otherwise it is 0."""
        return 0.0

    def is_sparse(self, task: Task) -> bool:
        """Whether its table is a `SparseTable`. Those of the later stages then are too."""
        return False

    def unused_settings(self, task: Task) -> dict[str, str]:
        """What has no effect on this task. Each key lists settings or groups between spaces, and its value says why."""
        return {}

    def featurise(self, task: Task, features: FeatureSettings, threads: int) -> FeatureSpace:
        return featurise(task, features, True, threads)

    @abstractmethod
    def estimator(self, space: FeatureSpace, solver: Solver) -> Estimator:
        """Do the work that both fits share. The result is called for the held-out fit, and then for the final one."""


class Recipe(NamedTuple):
    """The settings that decide a task's heads, and that a tuning grid may therefore vary."""

    method: Method
    features: FeatureSettings
    optimizer: OptimizerSettings
    projection: ProjectionSettings = ProjectionSettings()
    refit: RefitSettings = RefitSettings()
    gloss: GlossSettings = GlossSettings()
    calibrate: CalibrationSettings = CalibrationSettings()

    def projection_in(self, space: FeatureSpace) -> RidgeProjection:
        settings = self.projection
        if self.method.deferred_coupling(space.task):
            settings = replace(settings, max_characters=settings.max_characters_separate)
        return space.projection(settings)


Validator = Callable[[FeatureSpace, Recipe, Weights], float]


def fit(space: FeatureSpace, recipe: Recipe, solver: Solver, validator: Validator, final: bool = True) -> Fits:
    """Without `final`, as in cross-validation, the held-out fit stands for both."""
    task, estimator = space.task, recipe.method.estimator(space, solver)
    validate = partial(validator, space, recipe)
    first = last = estimator(Subset(~task.held_out_documents, ~task.held_out_pairs, validate))
    if final:
        # A method that chooses its best step on the held-out documents can never train on them.
        reserved = task.held_out_documents & bool(recipe.method.keep_best_every and not task.dev)
        last = estimator(Subset(~reserved, np.ones_like(task.held_out_pairs), validate))
    del estimator
    if space.width * task.classes + task.sources.sizes.sum() > _LARGE:
        gc.collect()  # Lightning's Trainer has reference cycles, which would keep the table and the pairs alive.
    return Fits(first, last)
