"""`clx train`: one run, or one job of a sweep."""

import math
import os
import sys
import traceback
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from clx.cli.jobs.overrides import launch, quoted, unquoted
from clx.cli.jobs.progress import progress_line
from clx.cli.jobs.runs import is_temporary
from clx.cli.mistakes import describe, is_mistake
from clx.cli.shutdown import silence_native_stderr_at_exit
from clx.encoder.settings import names_a_model
from clx.errors import require
from clx.paths import user_path
from clx.training import CHOSEN_GROUPS
from clx.training.config import build, register_stages, resolved
from clx.training.process import imports_deeply, lasting_objects

if TYPE_CHECKING:
    from clx.evaluation.outcome import Outcome

ERROR_FILE = "error.txt"
SHARED_FOLDER = ".shared"  # of a sweep's jobs: their cache, and their claims on GPUs


def main(arguments: list[str]) -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages spare torch's large tensors most page faults.
    register_stages()
    try:
        launch(job, "train", _with_earlier_arguments(list(map(_spelt_out, arguments))))
    except SystemExit as stop:
        # If a later rank ended with the status of a signal, Lightning would kill the first while it saves.
        if not (_is_later_rank() and isinstance(stop.code, int) and stop.code > 128):
            raise


def job(config: DictConfig) -> float:
    """Returns the number by which settings are compared, for a sweeper to maximise."""
    hydra = HydraConfig.get()
    if hydra.mode != RunMode.MULTIRUN:
        if outcome := _train(config, Path(hydra.run.dir), sweep=None):
            from clx.cli.jobs.screens import show_outcome

            show_outcome(outcome, Path(hydra.run.dir), sys.argv[1 + (sys.argv[1:2] == ["train"]) :])
    else:
        folder = Path(hydra.sweep.dir, hydra.sweep.subdir)
        print(f"Job {hydra.job.num}: {' '.join(hydra.overrides.task)}", file=sys.stderr)
        try:
            outcome = _train(config, folder, Path(hydra.sweep.dir), hydra.job.num)
        except Exception as error:  # Hydra would say nothing until the end, and then skip the summary.
            message = describe(error) if is_mistake(error) else traceback.format_exc()
            print(f"Job {hydra.job.num} failed: {message}", file=sys.stderr)
            (folder / ERROR_FILE).write_text(message, "utf-8", "backslashreplace")
            return -math.inf
    value = outcome["selection"]["value"] if outcome else None
    return -math.inf if value is None else value


@imports_deeply
def _train(config: DictConfig, folder: Path, sweep: Path | None, number: int = 0) -> "Outcome | None":
    """The outcome, which only the first of several ranks has."""
    values, hydra = resolved(config), HydraConfig.get()
    with progress_line(silent=_is_later_rank()) as progress, ExitStack() as stack:
        progress.stage("Starting")
        silence_native_stderr_at_exit()  # A launcher's worker process does not start in `clx.cli.main`.
        with lasting_objects():  # These bring torch, which `--help` and a mistyped key need not wait for.
            from clx.cli.jobs.recorded_run import RecordedRun
            from clx.training.cache import Cache
            from clx.training.destination import check_destination, refuse_earlier_sweep
            from clx.training.gpus import sweep_device
            from clx.training.pipeline import train
            from clx.training.settings import TrainSettings, asked_for

        settings = build(TrainSettings, values)
        output, shared = model_folder(settings.output, folder, bool(sweep)), None
        require(
            settings.output is not None or not is_temporary(folder),
            "The working folder is read-only, so name a folder for the model with output=FOLDER.",
        )
        if sweep:
            refuse_earlier_sweep([] if settings.overwrite else [output])
            require(settings.trainer.ranks == 1, "Each job of a sweep takes one device, so leave out trainer.*.")
            shared = sweep / SHARED_FOLDER
            shared.mkdir(0o700, exist_ok=True)
            settings = replace(settings, device=stack.enter_context(sweep_device(settings.device, shared, number)))
        elif settings.tuning.grid:
            shared = Path(stack.enter_context(TemporaryDirectory()))
        check_destination(output)
        choices = {group: hydra.runtime.choices[group] for group in CHOSEN_GROUPS}
        typed = [_setting(argument)[0] for argument in hydra.overrides.task if not argument.startswith("~")]
        run = RecordedRun(
            asked_for(values, choices, typed),
            Cache(shared),
            config=values,
            folder=folder,
            output=output,
            sweep=sweep,
            progress=progress,
        )
        progress.stage("Reading the data")
        train(settings, run)
        return run.outcome


def model_folder(output: str | None, run: Path, in_sweep: bool) -> Path:
    return run / "model" if output is None else user_path(output) / (run.name if in_sweep else "")


def _spelt_out(argument: str) -> str:
    key, _, value = argument.partition("=")
    return f"encoder.model={value}" if key == "encoder" and names_a_model(value) else argument


def _with_earlier_arguments(arguments: list[str]) -> list[str]:
    """With `resume=RUN`, the run goes on in its own folder, with the settings that it had unless they are given."""
    given = dict(map(_setting, arguments))
    if given.get("resume", "null") == "null":
        return arguments
    require(not {"-m", "--multirun"} & set(arguments), "resume= goes on with one run, so leave out -m.")
    run = user_path(given["resume"])
    saved = run / ".hydra" / "overrides.yaml"
    require(saved.is_file(), f"resume={run} is not the folder of a run. Those are in runs/.")
    finished = (run / "metrics.json").exists() and not (run / "checkpoint").exists()
    require(not finished, f"The run in {run} has finished, so there is nothing to resume.")
    place = [f"hydra.run.dir={quoted(str(run))}", "hydra.output_subdir=null"]
    earlier = [item for item in (*map(str, OmegaConf.load(saved)), *place) if _setting(item)[0] not in given]
    return earlier + arguments


def _setting(argument: str) -> tuple[str, str]:
    key, _, value = argument.partition("=")
    return key.lstrip("+~"), unquoted(value)


def _is_later_rank() -> bool:
    return os.environ.get("LOCAL_RANK", "0") != "0"
