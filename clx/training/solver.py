"""The solver that methods are given, and the journal of its solves from which a stopped run resumes.

Nothing here imports Lightning before it has to, so the pairs can be featurised during that slow import.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypedDict

import torch
from scipy.sparse import csr_array
from torch import Tensor

from clx.optim.memory_limits import require_room
from clx.optim.objective import Objective, OptimizerSettings, PairRows, Problem
from clx.sparse.factored import Factored
from clx.training.cache import Cache
from clx.training.distributed import Ranks
from clx.training.process import lightning_imported

_GPU_BYTES = 72  # for each non-zero, while the matrix and its transpose are laid out
_MAX_KEPT = 64_000_000  # parameters of one task's finished solves. Later ones would be solved again.


class Solve(TypedDict):
    """All that some steps did to an objective."""

    values: list[float]
    """The objective after each step."""
    cut_short: bool
    parameters: list[Tensor]
    buffers: list[dict[str, Tensor]]
    """For each rank, those that were replaced."""
    optimizer: dict[str, Any] | None
    """Its state, if it has more steps to take."""


@dataclass
class Journal:
    """A task's solves, in order. Methods are deterministic, so a resumed run poses the same and replays them."""

    solves: dict[int, Solve] = field(default_factory=dict)
    _turn: int = field(default=0, init=False)

    def begin(self) -> Solve | None:
        """Turn to the next solve, and give what an earlier run did of it."""
        self._turn += 1
        return self.solves.get(self._turn)

    def keep(self, solve: Solve) -> None:
        self.solves[self._turn] = solve

    @property
    def full(self) -> bool:
        earlier = (solve["parameters"] for turn, solve in self.solves.items() if turn < self._turn)
        return sum(parameter.numel() for parameters in earlier for parameter in parameters) >= _MAX_KEPT


@dataclass
class LightningSolver:
    optimizer: OptimizerSettings
    ranks: Ranks
    seed: int = 0
    on_step: Callable[[int, float], None] | None = None
    """Gets each step's number, counted over all of this solver's problems, and its objective."""
    journal: Journal | None = None
    cache: Cache = field(default_factory=Cache)
    steps: int = field(default=0, init=False)
    objective: float = field(default=math.nan, init=False)
    cut_short: bool = field(default=False, init=False)

    def over(self, documents: csr_array, pairs: csr_array | PairRows) -> Problem:
        ranks, device = self.ranks, self.ranks.device
        if isinstance(pairs, csr_array):
            rows = ranks.shard(pairs.shape[0])
            shard = Factored.plain(pairs if ranks.count == 1 else pairs[rows])
        else:
            rows = ranks.shard(len(pairs))
            shard = self.cache.get((pairs, rows), partial(pairs.take, rows, torch.get_num_threads()))
        if device.type == "cuda":
            what = f"Use device=cpu, more trainer.devices or data.most_pairs: a matrix of {shard.rest.shape[0]:,} pairs"
            require_room(_GPU_BYTES * shard.rest.nnz, device, what)
        lightning_imported().result()
        from clx.training.lightning import Batches, minimise

        batches = Batches(documents, shard, self.optimizer, device, self.seed, rows.start, ranks.count)

        def solve(objective: Objective) -> None:
            self.cut_short = minimise(objective, batches, self.optimizer, ranks, self._count, self.journal)

        return Problem(solve, ranks.total(shard.column_squares))

    def _count(self, value: float) -> None:
        self.steps, self.objective = self.steps + 1, value
        if self.on_step:
            self.on_step(self.steps, value)
