"""The `logger` group: where a run's curves and scores go.

Weights & Biases and TensorBoard get settings, numbers, and the names of languages and classes.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from clx.errors import ClxError, require
from clx.evaluation.confusion import Matrix, matrix
from clx.evaluation.metrics import Scores, weakest
from clx.evaluation.outcome import Outcome, checks, cross_validated, scalars
from clx.model import storage
from clx.training.process import lightning_imported

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger
    from wandb import Run

CURVES_FILE = "metrics.csv"  # as Lightning names it
_UPLOADS = ("report", "model")


class Tracker:
    """Passes one run to a Lightning logger. That is made on first use, so featurising need not wait for its import."""

    def __init__(self, create: Callable[[], "Logger"]) -> None:
        self._create = create
        self._logger: Logger | None = None

    def open(self) -> "Logger":
        if self._logger is None:
            lightning_imported().result()
            self._logger = self._create()
        return self._logger

    def step(self, name: str, number: int, objective: float) -> None:
        self.open().log_metrics({f"objective/{name}": objective}, step=number)

    def finish(self, outcome: Outcome, report: Path) -> None:
        last = max(language["steps"] for language in outcome["languages"].values())
        self.open().log_metrics(scalars(outcome), step=last)

    def close(self) -> None:
        if self._logger is not None:
            self._logger.finalize("finished")


@dataclass(frozen=True)
class LoggerSettings:
    """Each file in conf/logger enables one logger, so Hydra's merge of a list of them enables several."""

    csv: bool = False
    tensorboard: bool = False
    wandb: bool = False
    project: str | None = None
    entity: str | None = None
    mode: str | None = None
    upload: list[str] | None = None

    def __post_init__(self) -> None:
        require(
            self.wandb or not (self.project or self.entity or self.mode or self.upload),
            "logger.project, logger.entity, logger.mode and logger.upload are settings of logger=wandb.",
        )
        require(
            self.mode in (None, "online", "offline", "disabled"),
            f"logger.mode must be online, offline or disabled, not {self.mode!r}.",
        )
        for name in self.upload or []:
            require(name in _UPLOADS, f"logger.upload takes {' and '.join(_UPLOADS)}, not {name!r}.")

    @contextmanager
    def open_trackers(self, run_directory: Path, sweep: str | None, config: dict[str, Any]) -> Iterator[list[Tracker]]:
        """Yield a tracker for each enabled logger. `sweep` names the sweep that the run is a job of, if any.

        W&B is contacted on entry, so that its refusal costs no trained model.
        """
        with ExitStack() as stack:
            trackers = []
            if self.csv:
                trackers.append(stack.enter_context(closing(Tracker(lambda: _create_csv_logger(run_directory)))))
            if self.tensorboard:
                trackers.append(stack.enter_context(closing(_BoardTracker(run_directory, config))))
            if self.wandb:
                trackers.append(stack.enter_context(_open_wandb_tracker(self, run_directory, sweep, config)))
            yield trackers


def _create_csv_logger(run_directory: Path) -> "Logger":
    from lightning.pytorch.loggers import CSVLogger

    logger = CSVLogger(run_directory, name="", version="", flush_logs_every_n_steps=1000)
    with warnings.catch_warnings(action="ignore"):  # It warns of Hydra's files in the directory, and leaves them.
        logger.save()
    return logger


@contextmanager
def _open_wandb_tracker(
    settings: LoggerSettings, run_directory: Path, sweep: str | None, config: dict[str, Any]
) -> Iterator[Tracker]:
    """Start one Weights & Biases run, and finish it on exit."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # read at import
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    try:
        run = wandb.init(
            project=settings.project or wandb.setup().settings.project or "clx",
            entity=settings.entity,
            mode=settings.mode,  # type: ignore[arg-type]
            dir=run_directory,
            group=sweep,
            name=f"{sweep}/{run_directory.name}" if sweep else run_directory.name,
            config=config,
            settings=wandb.Settings(console="off", save_code=False, disable_git=True),
        )
    except wandb.Error as error:
        raise ClxError(f"W&B did not start: {error} logger.mode=offline needs no account.") from None
    failed = True
    try:
        run.define_metric("objective/*", step_metric="trainer/global_step")  # Each language counts its steps apart.
        yield _WandbTracker(run, settings.upload or [])
        failed = False
    finally:
        run.finish(exit_code=int(failed))  # Lightning leaves it open, and a sweep's jobs would merge into one.


class _WandbTracker(Tracker):
    def __init__(self, run: "Run", upload: list[str]) -> None:
        def create() -> "Logger":
            from lightning.pytorch.loggers import WandbLogger

            return WandbLogger(experiment=run)

        super().__init__(create)
        self._run, self._upload = run, upload

    def finish(self, outcome: Outcome, report: Path) -> None:
        import wandb

        super().finish(outcome, report)
        panels: dict[str, Any] = {name: wandb.Table(*table) for name, table in _tables(outcome).items()}
        fields = ["Actual", "Predicted", "nPredictions"]  # W&B's own chart wants one row for each document instead.
        for name, confusion in _matrices(outcome).items():
            cells = [
                [row, column, count]
                for row, counts in zip(confusion.rows, confusion.counts, strict=True)
                for column, count in zip(confusion.columns, counts, strict=True)
            ]
            table, same = wandb.Table(list(fields), cells), dict(zip(fields, fields, strict=True))
            panels[name] = wandb.plot_table("wandb/confusion_matrix/v1", table, same, {"title": name})
        if "report" in self._upload:
            panels["report"] = wandb.Html(report, inject=False)
        self._run.log(panels)
        if "model" in self._upload:
            self._run.log_artifact(Path(outcome["model"], storage.FILE_NAME), f"model-{self._run.id}", "model")


class _BoardTracker(Tracker):
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        def create() -> "Logger":
            from lightning.pytorch.loggers import TensorBoardLogger

            return TensorBoardLogger(folder, name="", version="", default_hp_metric=False)

        super().__init__(create)
        self._config = config

    def finish(self, outcome: Outcome, report: Path) -> None:
        logger: Any = self.open()
        logger.log_hyperparams(self._config, scalars(outcome))  # With the scores, which its table of runs then shows.
        tables = _tables(outcome)
        for name, confusion in _matrices(outcome).items():
            rows = [[row, *counts] for row, counts in zip(confusion.rows, confusion.counts, strict=True)]
            tables[name] = _Grid(["true \\ predicted", *confusion.columns], rows)
        for name, table in tables.items():
            # It reads text as Markdown, but not within HTML.
            lines = [_line("th", table.columns), *(_line("td", row) for row in table.rows)]
            logger.experiment.add_text(name, f"<table>{''.join(lines)}</table>")


def _line(tag: str, cells: Sequence[object]) -> str:
    texts = ("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"


class _Grid(NamedTuple):
    columns: list[Any]
    rows: list[list[Any]]


def _tables(outcome: Outcome) -> dict[str, _Grid]:
    tables = {"languages": _table("language", outcome["languages"])}
    for name, check in checks(outcome).items():
        tables[f"{name}/languages"] = _table("language", check["languages"])
    return tables | {f"{name}/classes": _table("class", pool["classes"]) for name, pool in _pooled(outcome).items()}


def _matrices(outcome: Outcome) -> dict[str, Matrix]:
    scores = {f"{name}/confusion": pool for name, pool in _pooled(outcome).items()}
    for name, check in checks(outcome).items():
        scores |= {f"{name}/confusion/{code}": check["languages"][code] for code in weakest(check)}
    return {name: matrix(scores[name]) for name in scores}


def _pooled(outcome: Outcome) -> dict[str, Scores]:
    """Each set of documents that was scored, over all its languages."""
    scores = {name: check["all"] for name, check in checks(outcome).items()}
    return scores | ({"cross_validated": validated} if (validated := cross_validated(outcome)) else {})


def _table(name: str, records: Mapping[str, Mapping[str, Any]]) -> _Grid:
    numbers = {key: dict(_numbers(record)) for key, record in records.items()}
    columns = list(dict.fromkeys(column for row in numbers.values() for column in row))
    return _Grid([name, *columns], [[key, *map(row.get, columns)] for key, row in numbers.items()])


def _numbers(record: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """A record's numbers, and those of the records directly in it. No text gets through."""
    for key, value in record.items():
        inner = {f"{key}_{part}": value[part] for part in value} if isinstance(value, dict) else {key: value}
        yield from ((name, cell) for name, cell in inner.items() if isinstance(cell, int | float))
