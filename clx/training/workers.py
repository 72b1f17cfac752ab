"""Running the pipeline's tasks side by side, with their progress, their checkpoints and their solvers."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from threading import Event, Lock

import torch

from clx.errors import ClxError, require
from clx.methods.baselines import SourceOnly
from clx.model.head import Head
from clx.optim.lbfgs import Lbfgs
from clx.optim.objective import OptimizerSettings
from clx.stages.calibrate import calibrate
from clx.stages.fit import Recipe, fit
from clx.stages.select import validation_score
from clx.stages.split import Task
from clx.text.featuriser import Features
from clx.text.phi import FeatureSettings
from clx.training.cache import Cache, CachedFeatures
from clx.training.checkpoint import Checkpoint
from clx.training.job import Job
from clx.training.results import TrainedLanguages, TrainedModel
from clx.training.solver import Journal, LightningSolver

_MAX_AT_ONCE = 1_000_000  # documents and pairs, of the tasks that run side by side
_PAIR_CHARACTERS = 200  # This much unlabelled text takes about the memory of one pair.
_SPARSE_REFERENCE = 100  # classes


class _Reference(SourceOnly):
    """The classifier that agreement is measured against. No setting reaches it, so that a sweep's jobs compare."""

    def is_sparse(self, task: Task) -> bool:
        return task.classes >= _SPARSE_REFERENCE


_REFERENCE = Recipe(_Reference(ridge=3e-4), Features(ngram=4, min_texts=1), Lbfgs(steps=100, history=5, tolerance=1e-4))


@dataclass
class Run:
    """A run that shows nothing and writes nothing, as the estimator's does. `clx train` has a subclass."""

    asked_for: Collection[str] = ()
    """The keys of the settings that the user gave."""
    cache: Cache = field(default_factory=Cache)
    checkpoint: Checkpoint | None = None

    @contextmanager
    def started(self, job: Job) -> Iterator[None]:
        """Encloses all training and saving, once the job has passed its checks."""
        yield

    def stage(self, description: str) -> None: ...

    def step(self, task: str, number: int, objective: float) -> None: ...

    def save(self, job: Job, trained: TrainedModel) -> None: ...


@dataclass(frozen=True)
class Worker:
    """What one task trains with."""

    job: Job
    cache: Cache
    threads: int
    on_step: Callable[[int, float], None] | None = None
    journal: Journal | None = None
    references: dict[str, Head] = field(default_factory=dict)
    references_lock: Lock = field(default_factory=Lock)

    def solver(self, optimizer: OptimizerSettings, logged: bool = True) -> LightningSolver:
        """Unless it is `logged`, its steps are neither shown nor checkpointed."""
        log = (self.on_step, self.journal) if logged else (None, None)
        return LightningSolver(optimizer, self.job.ranks, self.job.settings.seed, *log, self.cache)

    def cached(self, features: FeatureSettings) -> FeatureSettings:
        return CachedFeatures(features, self.cache)

    def fit_references(self, task: Task) -> dict[str, Head]:
        """A reference classifier for each of the task's source languages. All workers share them."""
        with self.references_lock:
            for code in sorted(task.joined_pairs.keys() - self.references.keys()):
                alone = Task.build([code], task.classes, {code: self.job.corpus.documents[code]}, {})
                features, solver = self.cached(_REFERENCE.features), self.solver(_REFERENCE.optimizer, logged=False)
                space = _REFERENCE.method.featurise(replace(alone, device=task.device), features, self.threads)
                fits = fit(space, _REFERENCE, solver, validation_score)
                self.references[code] = calibrate(space, fits, _REFERENCE).final
        return self.references


def for_each_task(
    job: Job, run: Run, tasks: Sequence[Task], train_task: Callable[[Task, Worker], TrainedLanguages]
) -> list[TrainedLanguages]:
    """The largest tasks start first. A task that the checkpoint has finished is not trained again."""
    workers = _worker_count(job, tasks)
    torch.set_num_threads(job.threads // workers)
    shared, lock, failed, started = Worker(job, run.cache, job.threads // workers), Lock(), Event(), count(1)
    finished, journals = (run.checkpoint.finished, run.checkpoint.journals) if run.checkpoint else ({}, None)

    def work(task: Task) -> None:
        curve = []

        def on_step(step: int, objective: float) -> None:
            if failed.is_set():
                raise CancelledError
            curve.append((step, objective))
            with lock:
                run.step(task.name, step, objective)

        with lock:
            run.stage(f"Learning {task.name} ({next(started)} of {len(tasks)})")
        if task.name in finished:
            for step, objective in finished[task.name][1]:
                on_step(step, objective)
            return
        journal = None if journals is None else journals.setdefault(task.name, Journal())
        with _explaining_failures(job):
            finished[task.name] = train_task(task, replace(shared, on_step=on_step, journal=journal)), curve
        if journals:
            del journals[task.name]

    largest_first = sorted(tasks, key=_size, reverse=True)
    if workers == 1:
        for task in largest_first:
            work(task)
    else:
        with ThreadPoolExecutor(workers) as pool:
            try:
                for future in as_completed([pool.submit(work, task) for task in largest_first]):
                    future.result()
            finally:  # After an error or a signal, the other tasks stop at their next step.
                failed.set()
                pool.shutdown(cancel_futures=True)
    return [finished[task.name][0] for task in tasks]


def _size(task: Task) -> int:
    return len(task.sources) + int(task.in_target.sum())


def _worker_count(job: Job, tasks: Sequence[Task]) -> int:
    """As many as keep their threads busy, and are small together."""
    if job.ranks.count > 1 or job.ranks.device.type != "cpu" or job.encoder:
        return 1
    sizes, unlabelled = list(map(_size, tasks)), sum(map(len, job.corpus.unlabelled.texts)) // _PAIR_CHARACTERS
    most = min(job.threads, round(sum(sizes) / max(sizes)), _MAX_AT_ONCE // (max(sizes) + unlabelled))
    return max(number for number in range(1, max(most, 1) + 1) if job.threads % number == 0)


@contextmanager
def _explaining_failures(job: Job) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise ClxError(f"{job.ranks.device} ran out of memory. Stop other programs on it, or use device=cpu.") from None
    except RuntimeError as error:
        lost = job.ranks.count > 1 and (isinstance(error, torch.distributed.DistError) or "gloo" in str(error))
        require(not lost, f"Rank {job.ranks.rank} stopped, as another one did.")
        raise
