"""The LightningDataModule and LightningModule that minimise one objective under Lightning's Trainer."""

import logging
import math
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule, LightningModule, Trainer
from scipy.sparse import csr_array
from torch import Tensor

from clx.errors import require
from clx.optim.objective import Batch, Objective, OptimizerSettings, SampledRows
from clx.sparse.factored import Factored
from clx.sparse.matrix import SparseMatrix
from clx.training.distributed import Ranks
from clx.training.process import HeldSignal, held_signals
from clx.training.solver import Journal, Solve

_NOT_FINITE = "The objective is no longer finite. Lower optimizer.step_size, method.mu or method.ridge."
_QUIET_LOCK, _QUIET_STATE, _quiet_threads = threading.Lock(), ExitStack(), set[int]()


class Batches(LightningDataModule):
    """The data module. Rows are dealt into blocks once, so that each block is laid out once.

    `pairs` is the shard of one among `ranks` processes, and starts at the pair numbered `first`. Every rank has all
    the documents, so the mean of the ranks' estimates is an estimate of the whole.
    """

    def __init__(
        self,
        documents: csr_array,
        pairs: Factored,
        optimizer: OptimizerSettings,
        device: torch.device,
        seed: int,
        first: int = 0,
        ranks: int = 1,
    ) -> None:
        super().__init__()
        self._seed, self._device = seed, device
        self.first_step = 0
        self._documents = self._deal(documents, None, optimizer.document_batch, 0, 1)
        implied = None if pairs.implied is None else SparseMatrix(pairs.implied, device)
        size = optimizer.pair_batch and -(-optimizer.pair_batch // ranks)
        self._pairs = self._deal(pairs.rest, implied, size, first, ranks)

    def batch(self, step: int) -> Batch:
        """Each round takes every block once, in an order that depends only on the seed and the round."""
        return Batch(self._pick(self._documents, step), self._pick(self._pairs, step))

    def _pick(self, blocks: list[SampledRows], step: int) -> SampledRows:
        if len(blocks) == 1:
            return blocks[0]
        turn, at = divmod(step, len(blocks))
        return blocks[int(np.random.default_rng([self._seed, turn]).permutation(len(blocks))[at])]

    def train_dataloader(self) -> Iterator[Batch]:
        return map(self.batch, count(self.first_step))

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch

    def _deal(
        self, matrix: csr_array, implied: SparseMatrix | None, size: int | None, first: int, ranks: int
    ) -> list[SampledRows]:
        height, device = matrix.shape[0], self._device
        if size is None or size >= height:
            return [SampledRows(SparseMatrix(matrix, device, implied), slice(first, first + height), ranks)]
        parts = np.array_split(np.random.default_rng(self._seed).permutation(height), -(-height // size))
        return [
            SampledRows(
                SparseMatrix(matrix[rows], device, implied),
                torch.from_numpy(first + rows).to(device),
                ranks * len(parts),
            )
            for rows in parts
        ]


class ObjectiveModule(LightningModule):
    """One training step is one iteration of the optimizer. `report` gets the objective after each.

    It goes on from the `earlier` steps, if there are any. Once a signal is `held`, or `report` raises CancelledError,
    it stops at the end of the step.
    """

    def __init__(
        self,
        objective: Objective,
        optimizer: OptimizerSettings,
        report: Callable[[float], None],
        held: HeldSignal,
        earlier: Solve | None,
    ) -> None:
        super().__init__()
        self.objective = objective
        self.cut_short = self.cancelled = self.finished = False
        self.values = list(earlier["values"]) if earlier else []
        self._settings, self._report, self._held, self._earlier = optimizer, report, held, earlier
        self._agreed = 0  # the signal that any rank held at the last exchange
        self._on_sigterm = signal.getsignal(signal.SIGTERM)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self._optimizer = self._settings.create(self.objective)
        self._constants = dict(self.objective.named_buffers())
        if self._earlier and self._earlier["optimizer"]:
            _restore(self.objective, self._earlier, self.global_rank)
            self._optimizer.load_state_dict(deepcopy(self._earlier["optimizer"]))
        return self._optimizer

    def on_train_start(self) -> None:
        # Lightning's handler broadcasts to the other ranks, which deadlocks if they are in another exchange.
        # Alone, it would exit with status 0, as if the run had finished.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def training_step(self, batch: Batch) -> Tensor:
        value: Tensor = self.objective(batch)
        if self.trainer.world_size == 1:
            return value
        # DDP averages the gradient but not the value, which a line search needs. The ranks must also stop together.
        heard = [self._held.number == number for number in (signal.SIGINT, signal.SIGTERM)]
        shared = torch.cat([value.detach().reshape(1) / self.trainer.world_size, value.new_tensor(heard)])
        torch.distributed.all_reduce(shared)
        interrupted, terminated = shared[1:].tolist()
        self._agreed = signal.SIGTERM if terminated else signal.SIGINT if interrupted else 0
        return shared[0] + (value - value.detach())

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self.values.append(outputs["loss"].item())
        require(math.isfinite(self.values[-1]), _NOT_FINITE)
        try:
            self._report(self.values[-1])
        except CancelledError:
            self.cancelled = True
        if self.objective.after_step:
            self.objective.after_step(len(self.values))
        converged = getattr(self._optimizer, "converged", None)  # Only some optimizers can tell.
        self.cut_short = converged is False
        self.finished = converged is True or len(self.values) == self._settings.steps
        self._held.number = self._agreed or self._held.number
        self.cancelled |= bool(self._agreed if self.trainer.world_size > 1 else self._held.number)
        self.trainer.should_stop = self.finished or self.cancelled

    def on_train_end(self) -> None:
        require(all(parameter.isfinite().all() for parameter in self.parameters()), _NOT_FINITE)
        buffers = self.objective.named_buffers()
        self._replaced = [name for name, buffer in buffers if buffer is not self._constants.get(name)]

    def solve(self, ranks: int) -> Solve:
        """What the steps did. Every rank must call this."""
        local = {name: self.objective.get_buffer(name).to("cpu", copy=True) for name in self._replaced}
        buffers = [local] * ranks
        if local and ranks > 1:
            torch.distributed.all_gather_object(buffers, local)
        return Solve(
            values=self.values,
            cut_short=self.cut_short,
            parameters=[parameter.detach().to("cpu", copy=True) for parameter in self.objective.parameters()],
            buffers=buffers,
            optimizer=None if self.finished else self._optimizer.state_dict(),
        )


def minimise(
    objective: Objective,
    batches: Batches,
    optimizer: OptimizerSettings,
    ranks: Ranks,
    report: Callable[[float], None],
    journal: Journal | None,
) -> bool:
    """Returns whether it ran out of steps before it converged."""
    earlier = journal.begin() if journal else None
    for value in earlier["values"] if earlier else []:
        report(value)
    if earlier and earlier["optimizer"] is None:
        _restore(objective, earlier, ranks.rank)
        return earlier["cut_short"]

    with _quiet(), held_signals() as held:
        module = ObjectiveModule(objective, optimizer, report, held, earlier)
        batches.first_step = len(module.values)
        trainer = Trainer(max_steps=optimizer.steps, barebones=True, **ranks.trainer_options())
        # Handing each backward pass to another thread costs a GPU a quarter of a step.
        with torch.autograd.set_multithreading_enabled(False):
            trainer.fit(module, datamodule=batches)
        if journal and (module.cancelled or not journal.full):
            journal.keep(module.solve(ranks.count))
    if module.cancelled:
        raise CancelledError
    return module.cut_short


@torch.no_grad()
def _restore(objective: Objective, solve: Solve, rank: int) -> None:
    parameters = list(objective.parameters())
    same = [parameter.shape for parameter in parameters] == [saved.shape for saved in solve["parameters"]]
    require(same, "The checkpoint does not fit this run. Start again, without resume=.")
    for parameter, saved in zip(parameters, solve["parameters"], strict=True):
        parameter.copy_(saved)
    for name, saved in solve["buffers"][rank].items():
        objective.register_buffer(name, saved.to(parameters[0].device, copy=True))


@contextmanager
def _quiet() -> Iterator[None]:
    """Without Lightning's tips and warnings. That is the whole process's state, so the last thread out restores it."""
    with _QUIET_LOCK:
        if not _quiet_threads:
            _QUIET_STATE.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="lightning")
            for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric")):
                _QUIET_STATE.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
        _quiet_threads.add(threading.get_ident())
    try:
        yield
    finally:
        with _QUIET_LOCK:
            _quiet_threads.remove(threading.get_ident())
            if not _quiet_threads:
                _QUIET_STATE.close()
