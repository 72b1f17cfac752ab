"""LRCJ (Ferreira): logistic regression, with a penalty on representing a text and its translation differently.

With M labelled documents zᵢ, and N pairs whose sides differ by dⱼ = xsⱼ − xtⱼ, it minimises

    1/M · Σᵢ loss(zᵢ A W + c, yᵢ)   +   μ/(2N) · Σⱼ coupling(dⱼ A)   +   ½ · Σᵣ λᵣ·‖Aᵣ‖²

    A          features × k. An untied table stacks the paper's two matrices: the source's rows, then the target's.
    W          k × classes, fixed and drawn from N(0, 1). By default k is the number of classes, and W = I.
    c          The intercept, which is not penalised. The paper has none.
    loss       The cross-entropy. With several labels, ½·Σ max(0, 1 ∓ score)² over the classes, with − for true ones.
    coupling   ‖·‖² in `lrcj_frob`, and ‖·‖₁ in `lrcj_l1`. Each source language has a term, with its own N.
    λᵣ         The ridge of row r: one value for the source's rows, and one for an untied target's.

With `evidence`, which is not in the paper, each weight's ridge is divided by ½ + max(0, ln(p(class | feature) /
p(class))), so that a class is learned from the features that go with it.

With many classes the terms are minimised in turn: the first and the last here, and the coupling by the refit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from clx.data.corpus import indicator
from clx.errors import ClxError, require
from clx.methods.losses import TYPICAL_CURVATURE, Evidence, cooccurrences, document_losses
from clx.methods.sparse_regression import sparse_regression
from clx.optim.blocks import KEPT
from clx.optim.linear import Mask
from clx.optim.memory_limits import require_room
from clx.optim.objective import Batch, Objective, SampledRows, Solver
from clx.ranges import Count, NonNegative, Positive
from clx.sparse.factored import column_squares
from clx.sparse.table import dense, spread_rows
from clx.stages.featurise import FeatureSpace, featurise
from clx.stages.fit import Estimator, Method, Subset, Weights
from clx.stages.split import Task
from clx.text.phi import FeatureSettings

_TABLE_COPIES, _SCORE_COPIES = 10, 4  # that an objective holds, beside the optimizer's
_JOINT_ONLY = "optimizer.pair_batch projection.max_characters refit.weight refit.neighbours refit.borrowed_weight"
_SEPARATE_ONLY = "projection.max_characters_separate refit.borrowed_weight_separate"
_FOR_MANY_CLASSES = "Use method=lrcj_frob at its defaults, or with a lower method.separate_from and method.sparse_from"


class FrobeniusObjective(Objective):
    """The objective with the Frobenius coupling. With μ = 0 it is logistic regression, which the baselines use.

    The parameters are A and, in place of c, the mean document's scores `c + mean(z)·A W`. That frees the intercept
    from A, and saves about a third of the iterations.
    """

    labels: Tensor
    mean_document: Tensor
    document_squares: Tensor
    document_weights: Tensor
    pair_squares: Tensor
    pair_weights: Tensor
    row_ridge: Tensor
    ridge: Tensor
    mixing: Tensor | None

    def __init__(
        self,
        documents: csr_array,
        labels: NDArray[Any],
        classes: int,
        ridge: float | NDArray[np.float64],
        mixing: NDArray[np.float64] | None = None,
        intercept: bool = True,
        evidence: Evidence | None = None,
        mu: float = 0.0,
        pairs: int = 0,
        pair_squares: NDArray[np.float64] | float = 0.0,
    ) -> None:
        """`mixing` is W. `pair_squares` has the sum of squares of each column of the differences."""
        super().__init__()
        count, features = documents.shape
        self._documents, self._classes, self._evidence, self.mu = documents, classes, evidence, mu
        self.hold(
            mean_document=documents.mean(axis=0),
            document_squares=column_squares(documents)[:, None] / count,
            document_weights=np.full(count, 1 / count),
            pair_squares=np.reshape(pair_squares, (-1, 1)) / max(pairs, 1),
            pair_weights=np.ones(pairs) / max(pairs, 1),
            row_ridge=np.reshape(ridge, (-1, 1)),
            ridge=np.reshape(ridge, (-1, 1)),
            mixing=mixing,
        )
        self.register_buffer("labels", torch.from_numpy(labels))
        self.table = torch.nn.Parameter(self.ridge.new_zeros(features, classes if mixing is None else len(mixing)))
        self.mean_scores = torch.nn.Parameter(self.ridge.new_zeros(classes)) if intercept else None
        if labels.ndim == 2 and self.mean_scores is not None:
            self.mean_scores.data += torch.from_numpy(2 * labels.mean(0) - 1)  # the optimum for a table of zeros

    def forward(self, batch: Batch) -> Tensor:
        documents, pairs = batch
        scores = self._mixed(documents.matrix @ self.table) + self.intercept
        losses = document_losses(scores, self.labels[documents.rows])
        value: Tensor = documents.scale * (self.document_weights[documents.rows] * losses).sum()
        ridge: Tensor = _RidgePenalty.apply(self.table, self.ridge)
        value = value + ridge
        return value + self.mu / 2 * pairs.scale * self.coupling(pairs) if self.mu and pairs.matrix.rows else value

    def coupling(self, pairs: SampledRows) -> Tensor:
        return pairs.matrix.squares(self.table, self.pair_weights[pairs.rows])

    def coupling_curvature(self) -> Tensor:
        return self.mu * self.pair_squares

    def curvature(self) -> list[Tensor]:
        typical = self.ridge.new_tensor(TYPICAL_CURVATURE)
        diagonal = self.document_squares * (typical if self.mixing is None else typical * self.mixing.square().sum(1))
        diagonal = diagonal + self.ridge + self.coupling_curvature()
        # A row that nothing acts on has no gradient either.
        return [torch.where(diagonal > 0, diagonal, 1), *[typical] * (self.mean_scores is not None)]

    def use_documents(self, used: Mask) -> None:
        self.document_weights.copy_(torch.from_numpy(used / used.sum()))
        if self._evidence:
            labels = indicator(self.labels.cpu().numpy()[used], self._classes)
            together, pmi = cooccurrences(self._documents[used], labels, self._evidence.smoothing)
            together.data = pmi.clip(0)
            evidence = together.toarray() + np.float32(self._evidence.floor)
            self.ridge = self.row_ridge / torch.from_numpy(evidence).to(self.row_ridge)

    def use_pairs(self, used: Mask, languages: NDArray[np.str_]) -> None:
        _, language = np.unique(languages, return_inverse=True)
        self.pair_weights.copy_(torch.from_numpy(used / np.bincount(language, used)[language]))

    def hold(self, **arrays: NDArray[Any] | None) -> None:
        """Keep constants as buffers in the documents' precision, so that they move to the device with the rest."""
        for name, values in arrays.items():
            self.register_buffer(name, None if values is None else torch.tensor(values.astype(self._documents.dtype)))

    @property
    def intercept(self) -> Tensor:
        if self.mean_scores is None:
            return self.table.new_zeros(self._classes)
        return self.mean_scores - self._mixed(self.mean_document @ self.table)

    @torch.no_grad()
    def weights(self) -> Weights:
        """A W and c."""
        return Weights(self._mixed(self.table).cpu().numpy().copy(), self.intercept.cpu().numpy().copy())

    def _mixed(self, vectors: Tensor) -> Tensor:
        return vectors if self.mixing is None else vectors @ self.mixing


class L1Objective(FrobeniusObjective):
    """The objective with the ℓ1 coupling. The norm is on the pairs' residual r, so it makes no weight zero.

    As it stands, its gradient is the subgradient that the paper gives to AdaGrad. After `augment`, each |r| is replaced
    by its augmented Lagrangian, with a multiplier y in [−1, 1] and a width τ:

        min over z of  |z| + y·(r − z) + (r − z)²/(2τ)   =   y′·r − τ/2·(y′ − y)²,      y′ = clip(y + r/τ, −1, 1)

    The best z is the proximal step, `r + τ·y` soft-thresholded by τ. This is smooth in r, with the derivative y′.
    """

    multipliers: Tensor

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._width = 0.0
        self.register_buffer("multipliers", self.table.new_zeros(()))  # Later, a row for each of this rank's pairs.
        self._proposed: Tensor | None = None

    def coupling(self, pairs: SampledRows) -> Tensor:
        residual = pairs.matrix @ self.table
        if self._width:
            self._proposed = torch.add(self.multipliers, residual.detach(), alpha=1 / self._width).clamp_(-1, 1)
            moved = (self._proposed - self.multipliers).square_().sum(1)
            norms = (self._proposed * residual).sum(1) - self._width / 2 * moved
        else:
            norms = residual.abs().sum(1)
        return (self.pair_weights[pairs.rows] * norms).sum()

    def coupling_curvature(self) -> Tensor:
        if not self._width:
            raise ClxError("L-BFGS needs a smooth objective. Give lrcj_l1 optimizer=primal_dual or optimizer=adagrad.")
        return self.mu / (2 * self._width) * self.pair_squares

    def augment(self, width: float) -> None:
        """`width` is in units of the scores. The multipliers of an earlier fit are kept."""
        self._width = width if self.mixing is None else width / float(self.mixing.square().sum(0).mean().sqrt())

    def ascend(self) -> None:
        """Take the y′ of the last evaluation as the multipliers."""
        if self._proposed is not None:
            self.multipliers, self._proposed = self._proposed, None


@dataclass(frozen=True, kw_only=True)
class LrcjFrobenius(Method):
    """`method=lrcj_frob`. conf/method/lrcj_frob.yaml has the defaults, and describes each setting."""

    mu: NonNegative
    ridge: Positive | None
    ridge_scale: Positive
    ridge_scale_multilabel: Positive
    tied: bool | None
    untie_from: Count
    target_ridge: NonNegative | None
    evidence: bool
    evidence_smoothing: Positive
    evidence_floor: Positive
    dimensions: Count | None
    intercept: bool
    correct: bool
    refit: bool
    gloss: bool = True
    keep_best_every: Count | None
    separate_from: Count | None = None
    sparse_from: Count | None = None

    objective: ClassVar[type[FrobeniusObjective]] = FrobeniusObjective

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.mu or self.tied is not False,
            "With method.mu=0 and method.tied=false, nothing reaches the target's table.",
        )

    def featurise(self, task: Task, features: FeatureSettings, threads: int) -> FeatureSpace:
        return featurise(task, features, self._is_tied(task), threads)

    def deferred_coupling(self, task: Task) -> float:
        return self.mu if task.sources and self._is_separate(task) else 0.0

    def is_sparse(self, task: Task) -> bool:
        return self._is_separate(task) and task.classes >= (self.sparse_from or math.inf)

    def estimator(self, space: FeatureSpace, solver: Solver) -> Estimator:
        task, columns = space.task, self.dimensions or space.task.classes
        scale = self.ridge_scale_multilabel if task.multilabel else self.ridge_scale
        source_ridge = self.ridge or scale / len(task.texts)
        evidence = Evidence(self.evidence_smoothing, self.evidence_floor) if self._uses_evidence(task) else None
        if self._is_separate(task):
            return uncoupled(space, source_ridge, evidence, self.is_sparse(task), solver)

        advice = "Leave out method.dimensions, or lower it" if columns > task.classes else _FOR_MANY_CLASSES
        _check_memory(space, advice, space.width, columns, solver)
        minimise, pair_squares = solver.over(space.documents, space.differences())

        ridge = np.full(space.width, source_ridge)
        if self._has_target_ridge(task):
            ridge[space.target.rows] = 1 / len(task.sources) if self.target_ridge is None else self.target_ridge
        objective = self.objective(
            space.documents,
            task.labels,
            task.classes,
            ridge,
            mixing=np.random.default_rng(task.seed).normal(size=(columns, task.classes)) if self.dimensions else None,
            intercept=self.intercept,
            evidence=evidence,
            mu=self.mu,
            pairs=len(task.sources),
            pair_squares=pair_squares,
        )

        def fit(subset: Subset) -> Weights:
            objective.use_documents(subset.documents)
            objective.use_pairs(subset.pairs, task.source_languages)
            if self.keep_best_every:
                weights = _best_step(objective, minimise, self.keep_best_every, subset.validate)
            else:
                minimise(objective)  # The final fit starts where the held-out one ended.
                weights = objective.weights()
            return weights._replace(vectors=objective.table.detach().cpu().numpy() if self.dimensions else None)

        return fit

    def check(self, task: Task) -> None:
        require(
            not self.keep_best_every or task.dev or task.held_out_documents.any() or not task.sources,
            f"method.keep_best_every has nothing to judge {task.language} by, as there are too few documents to hold "
            "any out. Give data.dev, or set it to null.",
        )

    def unused_settings(self, task: Task) -> dict[str, str]:
        unused = {}
        if not task.sources:
            unused["method.mu method.tied method.untie_from optimizer.pair_batch"] = "there are no pairs"
        if self.tied is not None or not self.mu:
            unused["method.untie_from"] = "method.tied or method.mu=0 decides whether the table is tied"
        if not self._has_target_ridge(task):
            unused["method.target_ridge"] = "it is for an untied table in a language without labels"
        if self._is_tied(task):
            unused["refit.borrowed_features refit.borrowed_weight"] = "a tied table has the source's features already"
        if self.ridge:
            unused["method.ridge_scale method.ridge_scale_multilabel"] = "method.ridge is set"
        if self.evidence != self._uses_evidence(task):
            unused["method.evidence"] = "method.dimensions turns it off, and multi-label data turns it on"
        if not self._uses_evidence(task):
            unused["method.evidence_smoothing method.evidence_floor"] = "evidence is not in use"
        if self.is_sparse(task):
            unused["refit.borrowed_features"] = "a sparse table borrows all"
        if self._is_separate(task):
            unused[_JOINT_ONLY] = "the classes reach method.separate_from"
        else:
            unused[_SEPARATE_ONLY] = "the fit is joint"
        if self.objective is FrobeniusObjective:
            unused["optimizer.width optimizer.round_steps"] = "the objective is smooth"
        return unused

    def _is_separate(self, task: Task) -> bool:
        """A setting that only the joint fit can follow asks for that."""
        joint = self.dimensions or self.keep_best_every or self.target_ridge is not None
        usual = self.mu and self.intercept and self.correct and self.refit and self.objective is FrobeniusObjective
        return bool(usual and not joint and task.classes >= (self.separate_from or math.inf))

    def _is_tied(self, task: Task) -> bool:
        return (len(task.sources) < self.untie_from or not self.mu) if self.tied is None else self.tied

    def _has_target_ridge(self, task: Task) -> bool:
        return not (self._is_tied(task) or task.in_target.any())

    def _uses_evidence(self, task: Task) -> bool:
        return (self.evidence or task.multilabel) and not self.dimensions


@dataclass(frozen=True, kw_only=True)
class LrcjL1(LrcjFrobenius):
    """`method=lrcj_l1`."""

    objective = L1Objective


def logistic_regression(
    rows: csr_array, labels: NDArray[Any], classes: int, ridge: float, evidence: Evidence | None, solver: Solver
) -> Callable[[Mask], Weights]:
    """A function that fits the rows that it is told to use, starting from its last result."""
    objective = FrobeniusObjective(rows, labels, classes, ridge, evidence=evidence)
    minimise = solver.over(rows, rows[:0]).minimise

    def fit(used: Mask) -> Weights:
        objective.use_documents(used)
        minimise(objective)
        return objective.weights()

    return fit


def uncoupled(space: FeatureSpace, ridge: float, evidence: Evidence | None, sparse: bool, solver: Solver) -> Estimator:
    """Logistic regression on the labelled documents alone."""
    task, used = space.task, np.unique(space.documents.indices)  # Most of the pairs' features are in no document.
    if sparse:
        what = f"Raise features.min_texts, or give fewer pairs: a table of {space.width:,} features"
        require_room(8 * _TABLE_COPIES * KEPT * space.width, torch.device("cpu"), what)
    else:
        _check_memory(space, _FOR_MANY_CLASSES, len(used), task.classes, solver)
    kind = sparse_regression if sparse else logistic_regression
    regression = kind(space.documents[:, used], task.labels, task.classes, ridge, evidence, solver)

    def fit(subset: Subset) -> Weights:
        weights = regression(subset.documents)
        return weights._replace(table=spread_rows(weights.table, used, space.width))

    return fit


def _check_memory(space: FeatureSpace, advice: str, row_count: int, column_count: int, solver: Solver) -> None:
    """Raise ClxError unless the solver's device and the host each have memory for what they hold.

    The device holds the parameters, of shape (row_count, column_count), their optimizer state and the logits.
    The host holds the later stages' copies of the whole weight matrix, of shape (features, classes).
    """
    task = space.task
    logit_count = _SCORE_COPIES * len(task.texts) * task.classes
    solver_value_count = (_TABLE_COPIES + solver.optimizer.copies) * row_count * column_count + logit_count
    description = f"{advice}: a table of {space.width:,} features × {task.classes:,} classes"
    require_room(4 * solver_value_count, task.device, description)
    require_room(4 * _TABLE_COPIES * space.width * task.classes, torch.device("cpu"), description)


def _best_step(
    objective: FrobeniusObjective, minimise: Callable[[Objective], None], every: int, score: Callable[[Weights], float]
) -> Weights:
    """Minimise from a table of zeros, and keep the best weights of every so many steps and the last, as the paper does.

    They are kept in the objective's buffers, which a resumed run restores. A tie goes to the later step.
    """

    def offer(step: int) -> None:
        if (
            step % every == 0
            and (value := score(weights := objective.weights())) >= objective.get_buffer("best").item()
        ):
            objective.register_buffer("best", torch.tensor(value, dtype=torch.float64))
            objective.hold(best_table=dense(weights.table), best_intercept=weights.intercept)

    objective.table.data.zero_()
    objective.register_buffer("best", torch.tensor(-math.inf))
    objective.after_step = offer
    minimise(objective)
    offer(0)
    return Weights(
        objective.get_buffer("best_table").cpu().numpy(), objective.get_buffer("best_intercept").cpu().numpy()
    )


class _RidgePenalty(torch.autograd.Function):
    """`½·Σ ridge·table²`. Autograd would pass over the table three times as often."""

    @staticmethod
    def forward(context: Any, table: Tensor, ridge: Tensor) -> Tensor:
        context.slope = slope = ridge * table
        return (slope * table).sum() / 2

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.slope * gradient, None
