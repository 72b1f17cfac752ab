"""Logistic regression for thousands of classes. A feature has a weight only for the few classes that it goes with most.

The objective is that of lrcj.py without the coupling, and with all other weights held at zero.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from clx.data.corpus import indicator
from clx.methods.losses import TYPICAL_CURVATURE, Evidence, cooccurrences, document_losses
from clx.optim.linear import Link, Mask
from clx.optim.objective import Batch, Objective, Solver
from clx.sparse.factored import column_squares
from clx.sparse.scatter import add_product, add_transposed_product
from clx.sparse.table import SparseTable
from clx.stages.fit import Weights
from clx.threads import in_threads

_CLASSES_EACH = 32  # of a feature, at most
_CELLS = 250_000  # Documents are scored about this many scores at a time, which stay in the processor's cache.


class SparseObjective(Objective):
    """Only the `used` documents choose the entries. The products run on the CPU, whatever the device."""

    ridge: Tensor

    def __init__(
        self,
        documents: csr_array,
        labels: NDArray[Any],
        classes: int,
        used: Mask,
        ridge: float,
        evidence: Evidence | None,
    ) -> None:
        super().__init__()
        self._documents, self._labels, self._used = documents, torch.from_numpy(labels), used
        rows, truth = documents[used], indicator(labels[used], classes)
        support, pmi = _strongest(*cooccurrences(rows, truth, (evidence or Evidence()).smoothing))
        self._pattern, self._entries = SparseTable.of(support), support.nonzero()
        self.register_buffer(
            "ridge", torch.from_numpy(ridge / (pmi.clip(0) + evidence.floor) if evidence else 0 * pmi + ridge)
        )
        shares = (truth.sum(0).clip(0.5) / len(truth)).astype(np.float32)
        self.weights = torch.nn.Parameter(torch.zeros(support.nnz))
        start = 2 * shares - 1 if labels.ndim == 2 else Link(multilabel=False).logits(shares)
        self.intercept = torch.nn.Parameter(torch.tensor(start, dtype=torch.float32))

        features, columns = self._entries
        own = (rows.power(2).T @ csr_array(truth, dtype=np.float32)).tocsr()[features, columns]
        others = column_squares(rows)[features] * shares[columns]
        self._diagonals = [(TYPICAL_CURVATURE * own + others) / len(truth), shares]

    def forward(self, batch: Batch) -> Tensor:
        chosen = batch.documents.rows
        rows = np.arange(len(self._used))[chosen if isinstance(chosen, slice) else chosen.cpu().numpy()]
        loss: Tensor = _Linearised.apply(lambda *both: self._loss(rows[self._used[rows]], *both), *self.parameters())
        return batch.documents.scale / self._used.sum() * loss + (self.ridge * self.weights.square()).sum() / 2

    def curvature(self) -> list[Tensor]:
        of_weights, of_intercept = map(self.ridge.new_tensor, self._diagonals)
        return [of_weights + self.ridge, of_intercept]

    def start_from(self, earlier: Weights) -> None:
        assert isinstance(earlier.table, SparseTable)
        self.weights.data[:] = torch.from_numpy(earlier.table.matrix[self._entries])
        self.intercept.data[:] = torch.from_numpy(earlier.intercept)

    def result(self) -> Weights:
        weights, intercept = (parameter.detach().to("cpu", copy=True) for parameter in self.parameters())
        return Weights(self._table(weights), intercept.numpy())

    def _table(self, weights: Tensor) -> SparseTable:
        return replace(self._pattern, weights=weights.numpy())

    def _loss(self, rows: NDArray[np.int64], weights: Tensor, intercept: Tensor) -> list[Tensor]:
        """The sum of these documents' losses, and its gradient by each parameter."""
        documents, labels = self._documents[rows], self._labels[rows]
        step, threads = max(_CELLS // len(intercept), 1), torch.get_num_threads()

        def work(first: int) -> list[Tensor]:
            sums = total, slopes, levels = [torch.zeros(()).double(), *map(torch.zeros_like, (weights, intercept))]
            for at in range(first * step, len(rows), threads * step):
                part = documents.indptr[at : at + step + 1], documents.indices, documents.data
                scores = intercept.repeat(len(part[0]) - 1, 1)
                add_product(*part, self._table(weights).parts, scores.numpy())
                with torch.enable_grad():
                    loss = document_losses(scores.requires_grad_(), labels[at : at + step]).sum()
                    [errors] = torch.autograd.grad(loss, scores)
                add_transposed_product(*part, errors.numpy(), self._table(slopes).parts)
                total += loss.detach()
                levels += errors.sum(0)
            return sums

        return [torch.stack(parts).sum(0) for parts in zip(*in_threads(work, range(threads), threads), strict=True)]


def sparse_regression(
    rows: csr_array, labels: NDArray[Any], classes: int, ridge: float, evidence: Evidence | None, solver: Solver
) -> Callable[[Mask], Weights]:
    """A function that fits the rows that it is told to use, starting from its last result."""
    minimise, last = solver.over(rows, rows[:0]).minimise, None

    def fit(used: Mask) -> Weights:
        nonlocal last
        objective = SparseObjective(rows, labels, classes, used, ridge, evidence)
        if last:
            objective.start_from(last)
        minimise(objective)
        last = objective.result()
        return last

    return fit


def _strongest(together: csr_array, pmi: NDArray[np.float32]) -> tuple[csr_array, NDArray[np.float32]]:
    """Each feature's entries with the largest terms of the mutual information, and their `pmi`."""
    features = np.repeat(np.arange(together.shape[0]), np.diff(together.indptr))
    order = np.lexsort((together.indices, -together.data * pmi, features))
    kept = order[np.arange(len(order)) - together.indptr[features] < _CLASSES_EACH]
    starts = np.r_[0, np.diff(together.indptr).clip(max=_CLASSES_EACH).cumsum()]
    kept = kept[np.lexsort((together.indices[kept], features[kept]))]
    return csr_array((together.data[kept], together.indices[kept], starts), together.shape), pmi[kept]


class _Linearised(torch.autograd.Function):
    """A function of the parameters that gives its own gradients, on the CPU."""

    @staticmethod
    def forward(context: Any, function: Callable[..., list[Tensor]], *parameters: Tensor) -> Tensor:
        found = function(*(parameter.detach().cpu() for parameter in parameters))
        value, *context.slopes = (part.to(parameters[0]) for part in found)
        return value

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(slope * gradient for slope in context.slopes)
