"""What a solver needs from a method, and the batches that pass between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from clx.ranges import RangeChecked
from clx.sparse.factored import Factored
from clx.sparse.matrix import SparseMatrix


class SampledRows(NamedTuple):
    """Some rows of a matrix. A sum over them, times `scale`, estimates the sum over all."""

    matrix: SparseMatrix
    rows: Tensor | slice
    scale: float


class Batch(NamedTuple):
    documents: SampledRows
    pairs: SampledRows


class Objective(torch.nn.Module):
    """Holds the parameters. Called on a batch, it gives an unbiased estimate of its value.

    A resumed run restores only the parameters, and the buffers that were replaced during a solve. So keep any other
    state that changes from step to step in a buffer, and assign a new tensor to it instead of writing in place.
    """

    after_step: Callable[[int], None] | None = None
    """Gets the number of each step that the optimizer has taken. The first is 1."""

    def curvature(self) -> list[Tensor]:
        """For each parameter, an estimate of the Hessian's diagonal, with which L-BFGS is preconditioned."""
        return [parameter.new_ones(()) for parameter in self.parameters()]


class PairRows(Protocol):
    """A matrix with a row for each pair, of which a process makes only its shard."""

    def __len__(self) -> int: ...

    def take(self, rows: slice, threads: int) -> Factored: ...


class Problem(NamedTuple):
    """Matrices that are ready on the device."""

    minimise: Callable[[Objective], None]
    """It starts from the objective's present parameters."""
    pair_squares: NDArray[np.float64]
    """Each column's sum of squares, over all pairs."""


class Solver(Protocol):
    steps: int
    """How many it has taken, over all its problems."""
    objective: float
    """The value on the last step's batch."""
    cut_short: bool
    """The last problem ran out of steps before it converged."""

    @property
    def optimizer(self) -> "OptimizerSettings": ...

    def over(self, documents: csr_array, pairs: csr_array | PairRows) -> Problem: ...


class OptimizerSettings(RangeChecked, ABC):
    """One value of the `optimizer` group. A batch size of None is all rows."""

    group = "optimizer"
    steps: int
    document_batch: int | None
    pair_batch: int | None

    @property
    def copies(self) -> int:
        """How many times the parameters' size it holds."""
        return 2

    @abstractmethod
    def create(self, objective: Objective) -> torch.optim.Optimizer: ...
