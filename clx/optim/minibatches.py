"""Steps on mini-batches: AdaGrad, with which Ferreira trains LRCJ, its proximal form, and plain SGD."""

import math
from dataclasses import dataclass

import torch

from clx.optim.objective import Objective, OptimizerSettings
from clx.ranges import Count, NonNegative, Positive


@dataclass(frozen=True)
class MiniBatches(OptimizerSettings):
    steps: Count
    step_size: Positive
    document_batch: Count
    pair_batch: Count


@dataclass(frozen=True)
class Adagrad(MiniBatches):
    """The `optimizer=adagrad` settings."""

    def create(self, objective: Objective) -> torch.optim.Optimizer:
        return torch.optim.Adagrad(objective.parameters(), lr=self.step_size)


@dataclass(frozen=True)
class ProximalAdagrad(Adagrad):
    """The `optimizer=proximal_adagrad` settings. It minimises the objective + `lasso`·‖table‖₁."""

    lasso: NonNegative

    def create(self, objective: Objective) -> torch.optim.Optimizer:
        optimizer, table = super().create(objective), objective.get_parameter("table")

        @torch.no_grad()
        def shrink(*_: object) -> None:
            """Duchi, Hazan and Singer's (2011) composite step: soft-threshold each weight, at its own step size."""
            roots = optimizer.state[table]["sum"].sqrt().add_(optimizer.defaults["eps"])
            limits = (self.step_size * self.lasso) / roots
            table.sub_(table.clamp(-limits, limits))

        optimizer.register_step_post_hook(shrink)
        return optimizer


@dataclass(frozen=True)
class Sgd(MiniBatches):
    """The `optimizer=sgd` settings. Step t has the size `step_size / √t`."""

    def create(self, objective: Objective) -> torch.optim.Optimizer:
        optimizer = torch.optim.SGD(objective.parameters(), lr=self.step_size)

        def slow(*_: object) -> None:
            group = optimizer.param_groups[0]  # The count is kept here, to be part of the optimizer's state.
            group["step"] = group.get("step", 0) + 1
            group["lr"] = self.step_size / math.sqrt(group["step"])

        optimizer.register_step_pre_hook(slow)
        return optimizer
