"""What `clx train` adds to the pipeline: progress, tracking, a checkpoint if it is stopped, and the saved files."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from clx.atomic import sole_writer, write_json
from clx.cli.jobs.progress import ProgressLine
from clx.cli.mistakes import describe
from clx.evaluation.outcome import Outcome
from clx.io.files import refuse_overwriting
from clx.model.storage import METRICS_FILE, REPORT_FILE, model_files
from clx.paths import user_path
from clx.report.pages import report_training
from clx.training.checkpoint import Checkpoint
from clx.training.destination import ReplacementError, refuse_loss, save_model
from clx.training.distributed import Ranks
from clx.training.job import Job
from clx.training.process import held_signals, lightning_imported
from clx.training.results import TrainedModel, outcome_of
from clx.training.tracking import CURVES_FILE, Tracker
from clx.training.workers import Run


@dataclass(kw_only=True)
class RecordedRun(Run):
    config: dict[str, Any]
    folder: Path
    """The run's folder. The model's is `output`."""
    output: Path
    sweep: Path | None
    progress: ProgressLine
    outcome: Outcome | None = None
    _trackers: list[Tracker] = field(default_factory=list)
    """Only the first of several ranks has any."""
    _curves: dict[str, list[float]] = field(default_factory=dict)
    """The objective after each step, by task name."""
    _until_the_end: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def started(self, job: Job) -> Iterator[None]:
        settings, corpus, folder = job.settings, job.corpus, self.folder
        written = [*model_files(self.output), *(folder / name for name in (METRICS_FILE, REPORT_FILE, CURVES_FILE))]
        checked = (file for documents in corpus.checks.values() for file in documents.files)
        refuse_overwriting(written, chain(corpus.files, checked, settings.data.named_files()))
        self._refuse_loss(job)
        self.checkpoint = Checkpoint(job)
        if settings.resume is not None:
            self.checkpoint.load(user_path(settings.resume))
        job.ranks = Ranks.launch(job.ranks.device, settings.trainer)  # Only now, so that a mistake is reported once.
        if job.ranks.rank:
            yield
            return
        sweep_name = self.sweep.name if self.sweep else None
        with (
            settings.logger.open_trackers(folder, sweep_name, self.config) as self._trackers,
            self._until_the_end,
        ):
            lightning_imported()
            with self._saving_if_stopped(self.checkpoint, name_output=bool(self.sweep and settings.output)):
                yield
            assert self.outcome is not None
            self.stage("Saving the report")
            report = report_training(folder, self.outcome, self._model, corpus.checks, self._curves)
            for tracker in self._trackers:
                tracker.finish(self.outcome, report)

    def stage(self, description: str) -> None:
        self.progress.stage(description)

    def step(self, task: str, number: int, objective: float) -> None:
        self._curves.setdefault(task, []).append(objective)
        for tracker in self._trackers:
            tracker.step(task, number, objective)
        self.progress.step(number, objective)

    def save(self, job: Job, trained: TrainedModel) -> None:
        if job.ranks.rank == 0:
            self.stage("Saving the model")
            self._until_the_end.enter_context(sole_writer(self.output))  # The model, metrics and report are of one run.
            self._refuse_loss(job)  # Another run may have saved there meanwhile.
            save_model(trained.model, self.output)
            self._model, self.outcome = trained.model, outcome_of(job, trained, self.output)
            for place in (self.output, self.folder):
                write_json(place / METRICS_FILE, self.outcome)

    def _refuse_loss(self, job: Job) -> None:
        if not job.settings.overwrite:
            advice = "Or name another output=, or add overwrite=true to replace the model."
            refuse_loss(self.output, dict.fromkeys([*job.kept, *job.corpus.pairs]), job.settings.data.sample, advice)

    @contextmanager
    def _saving_if_stopped(self, checkpoint: Checkpoint, name_output: bool) -> Iterator[None]:
        """A signal, or a failure to save the model, loses no training."""
        try:
            yield
        except (SystemExit, KeyboardInterrupt, OSError, ReplacementError):
            with held_signals():
                try:
                    checkpoint.save(self.folder)
                except OSError as error:
                    print(f"Stopped, and no checkpoint could be saved. {describe(error)}", file=sys.stderr)
                else:
                    command = ["clx", "train", f"resume={self.folder}", *[f"output={self.output}"] * name_output]
                    print(f"Stopped, and saved a checkpoint. To go on: {shlex.join(command)}", file=sys.stderr)
            raise
        checkpoint.discard(self.folder)
