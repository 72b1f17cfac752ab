"""The method of multipliers, for an objective with an ℓ1 norm on a residual.

L-BFGS lowers the augmented Lagrangian for a few steps, and then the multipliers take a proximal step. The fixed point
is the optimum of the objective itself, whatever the width of the smoothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from clx.optim.lbfgs import Lbfgs, PreconditionedLbfgs
from clx.optim.objective import Objective
from clx.ranges import Count, Positive


@runtime_checkable
class Augmentable(Protocol):
    def augment(self, width: float) -> None:
        """From now on, be the augmented Lagrangian."""

    def ascend(self) -> None:
        """Move the multipliers, by the residual of the last evaluation."""


@dataclass(frozen=True)
class PrimalDual(Lbfgs):
    """The `optimizer=primal_dual` settings. On a smooth objective it is L-BFGS."""

    width: Positive
    round_steps: Count

    def create(self, objective: Objective) -> PreconditionedLbfgs:
        if not isinstance(objective, Augmentable):
            return super().create(objective)
        objective.augment(self.width)
        return _Multipliers(objective, objective.ascend, self)


class _Multipliers(PreconditionedLbfgs):
    """It has converged once L-BFGS has, at a value that moving the multipliers no longer changed."""

    def __init__(self, objective: Objective, ascend: Callable[[], None], settings: PrimalDual) -> None:
        super().__init__(objective, settings)
        self._ascend, self._round_steps = ascend, settings.round_steps
        self._last_round = math.inf

    def step(self, closure: Callable[[], Any]) -> float:  # type: ignore[override]
        value = super().step(closure)
        if self.converged or self._taken == self._round_steps:
            self.converged &= abs(value - self._last_round) <= self._tolerance * abs(value)
            self._ascend()
            self._taken, self._last_round = 0, value  # The objective has changed, so L-BFGS starts again.
        return value

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"last_round": self._last_round}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._last_round = state["last_round"]
