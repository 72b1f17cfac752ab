"""L-BFGS for smooth convex objectives, preconditioned by the Hessian's diagonal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clx.optim.objective import Objective, OptimizerSettings
from clx.ranges import Count, Share

_SUFFICIENT_DECREASE = 1e-4
_BACKTRACKS = 20


@dataclass(frozen=True)
class Lbfgs(OptimizerSettings):
    """The `optimizer=lbfgs` settings."""

    steps: Count
    history: Count
    tolerance: Share

    document_batch = pair_batch = None

    @property
    def copies(self) -> int:
        return 2 * self.history + 4

    def create(self, objective: Objective) -> "PreconditionedLbfgs":
        return PreconditionedLbfgs(objective, self)


class PreconditionedLbfgs(torch.optim.Optimizer):
    """Each `step` is one iteration, and usually one evaluation of the closure, which must be deterministic.

    Convexity keeps the curvature pairs positive, so the line search only backtracks. `converged` is set
    once an iteration promises less than `tolerance` of the objective, or rounding hides any decrease.

    The variables are scaled by the root of the curvature. The recent steps and gradients are the rows of one matrix,
    and the two-loop recursion runs on their inner products. So an iteration reads that matrix twice, and waits for
    a GPU once.
    """

    def __init__(self, objective: Objective, settings: Lbfgs) -> None:
        parameters = list(objective.parameters())
        super().__init__(parameters, {})
        self.converged = False
        self._parameters, self._tolerance = parameters, settings.tolerance
        self._scales = [diagonal.rsqrt() for diagonal in objective.curvature()]
        self._sizes = [parameter.numel() for parameter in parameters]
        # Slot i has a gradient in row 2i, and in row 2i + 1 the direction that was taken from there.
        self._slots = settings.history + 1
        self._rows = parameters[0].new_zeros(2 * self._slots, sum(self._sizes))
        self._products = np.zeros((len(self._rows), len(self._rows)))
        self._lengths = np.zeros(self._slots)
        self._work = parameters[0].new_empty(sum(self._sizes))
        self._taken, self._value = 0, math.nan

    @torch.no_grad()
    def step(self, closure: Callable[[], Any]) -> float:  # type: ignore[override]
        """Returns the objective after the step."""
        here, there = (2 * (step % self._slots) for step in (self._taken, self._taken + 1))
        if not self._taken:
            self._value = self._evaluate(closure, here)
        value, shares = self._value, self._direction()
        used = min(2 * self._taken + 1, len(self._rows))
        mix = torch.from_numpy(shares[:used]).to(self._work.dtype).to(self._work.device, non_blocking=True)
        self._rows[here + 1] = torch.mv(self._rows[:used].T, mix, out=self._work)
        products = self._products @ shares
        products[here + 1] = products @ shares
        self._products[here + 1] = self._products[:, here + 1] = products

        slope, length, moved = products[here], 1.0, 0.0
        for _ in range(_BACKTRACKS):
            self._move(length - moved)
            moved = length
            new_value = self._evaluate(closure, there)
            if new_value <= value + _SUFFICIENT_DECREASE * length * slope:
                break
            # The minimum of the parabola through what is known, within safe bounds.
            excess = new_value - value - slope * length
            length *= min(0.5, max(0.1, -slope * length / (2 * excess))) if 0 < excess < math.inf else 0.1
        else:
            self._move(-moved)
            self.converged = True
            return value

        self._lengths[here // 2], self._value = length, new_value
        self._taken += 1
        self.converged = bool(-slope / 2 <= self._tolerance * abs(value) or new_value >= value)
        return new_value

    def state_dict(self) -> dict[str, Any]:
        return {name: torch.as_tensor(array) for name, array in self._history().items()} | {
            "taken": self._taken,
            "value": self._value,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, array in self._history().items():
            torch.as_tensor(array).copy_(state[name])
        self._taken, self._value = state["taken"], state["value"]

    def _history(self) -> dict[str, Any]:
        return {"rows": self._rows, "products": self._products, "lengths": self._lengths}

    def _evaluate(self, closure: Callable[[], Any], row: int) -> float:
        """The objective. Its gradient goes in `row`."""
        with torch.enable_grad():
            value = closure()
        for parameter, scale, part in self._parts(self._rows[row]):
            torch.mul(torch.zeros_like(part) if parameter.grad is None else parameter.grad, scale, out=part)
        used = min(2 * self._taken + 3, len(self._rows))
        numbers = torch.cat([value.reshape(1), torch.mv(self._rows[:used], self._rows[row])])
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            torch.distributed.broadcast(numbers, 0)  # Ranks that rounded differently would not stop together.
        found, *products = numbers.tolist()
        self._products[row, :used] = self._products[:used, row] = products
        return float(found)

    def _move(self, length: float) -> None:
        for parameter, scale, part in self._parts(self._work):
            parameter.addcmul_(part, scale, value=length)

    def _parts(self, vector: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        parts = zip(self._parameters, self._scales, vector.split(self._sizes), strict=True)
        return [(parameter, scale, part.view_as(parameter)) for parameter, scale, part in parts]

    def _direction(self) -> NDArray[np.float64]:
        """The two-loop recursion, with each vector written as shares of the rows."""
        unit, products, pairs = np.eye(len(self._rows)), self._products, []
        for taken in range(max(self._taken - self._slots + 1, 0), self._taken):
            slot, following = taken % self._slots, (taken + 1) % self._slots
            step, change = self._lengths[slot] * unit[2 * slot + 1], unit[2 * following] - unit[2 * slot]
            if (product := step @ products @ change) > 0 and change @ products @ change > 0:
                pairs.append((step, change, product))
        direction: NDArray[np.float64] = -unit[2 * (self._taken % self._slots)]
        shares = []
        for step, change, product in reversed(pairs):
            shares.append(step @ products @ direction / product)
            direction -= shares[-1] * change
        if pairs:
            _, change, product = pairs[-1]
            direction *= product / (change @ products @ change)
        for (step, change, product), share in zip(pairs, reversed(shares), strict=True):
            direction += (share - change @ products @ direction / product) * step
        return direction
