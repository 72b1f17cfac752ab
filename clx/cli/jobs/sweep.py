"""The ranking that ends a sweep. Every run loads this file, even for `--help`, so its slow imports are local."""

import atexit
import json
import math
import shutil
import sys
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from clx.atomic import write_json
from clx.cli.mistakes import reporting_mistakes
from clx.cli.terminal import say, table
from clx.cli.train import ERROR_FILE, SHARED_FOLDER, model_folder
from clx.errors import ClxError
from clx.paths import user_path

SUMMARY_FILE = "summary.json"
REPORT_FILE = "summary.html"


class JobResult(NamedTuple):
    job: str
    settings: list[str]
    languages: tuple[str, ...] = ()
    criterion: str | None = None
    value: float | None = None
    test_measure: str | None = None
    test_score: float | None = None
    model: str | None = None
    error: str | None = None


class SweepRanking(Callback):
    """Ranks the jobs by their selection values. Test scores are shown, and play no part in the order."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with reporting_mistakes():  # Hydra would turn an exception into a warning, and go on.
            _refuse_replacing(config)
        atexit.register(shutil.rmtree, Path(config.hydra.sweep.dir, SHARED_FOLDER).absolute(), ignore_errors=True)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        from clx.report.pages import report_sweep

        folder = Path(config.hydra.sweep.dir)
        jobs = [_read(path.parents[1]) for path in sorted(folder.glob("*/.hydra/overrides.yaml"))]
        jobs.sort(key=lambda job: (_group(job), math.inf if job.value is None else -job.value, len(job.job), job.job))
        write_json(folder / SUMMARY_FILE, [job._asdict() for job in jobs])

        groups = [list(group) for _, group in groupby((job for job in jobs if job.error is None), _group)]
        failed = [job for job in jobs if job.error is not None]
        shared = set.intersection(*(set(job.settings) for job in jobs)) if jobs else set()
        report_sweep(folder / REPORT_FILE, groups, failed, shared)
        for group in groups:
            _show(group, shared, named=len(groups) > 1)
        if len(groups) > 1:
            say("\nThese tables have other languages or scores, so their jobs cannot be compared.")
            if len({group[0].criterion for group in groups}) > 1:
                say("With data.dev=FILE, all would be ranked by their score on it.")
        if groups:
            say(f"The ranking is in {folder / SUMMARY_FILE}, and with a plot in {folder / REPORT_FILE}.")
        if failed:
            sys.exit(f"Error: {len(failed)} of {len(jobs)} jobs failed: {', '.join(job.job for job in failed)}.")


def _refuse_replacing(config: DictConfig) -> None:
    """This runs before any job, so that no folder ends up with the models of two sweeps."""
    from clx.training.destination import refuse_earlier_sweep

    if config.overwrite:
        return
    folder = Path(config.hydra.sweep.dir)
    output = OmegaConf.select(config, "output", throw_on_resolution_failure=False)  # It may depend on the job.
    jobs = [path for path in (folder if output is None else user_path(output)).glob("*") if path.name.isdigit()]
    refuse_earlier_sweep(model_folder(output, path, in_sweep=True) for path in sorted(jobs))
    for path in filter(Path.exists, (folder / SUMMARY_FILE, folder / REPORT_FILE)):
        raise ClxError(f"This sweep would write over {path}. Name another hydra.sweep.dir=, or add overwrite=true.")


def _group(job: JobResult) -> tuple[Any, ...]:
    """Only jobs with the same languages and criterion are ranked together. Those with more languages come first."""
    return -len(job.languages), job.languages, job.criterion or ""


def _show(jobs: list[JobResult], shared: set[str], named: bool) -> None:
    from clx.evaluation.metrics import percent

    measures = " or ".join(dict.fromkeys(job.test_measure for job in jobs if job.test_measure))
    tested, languages = bool(measures), f" for {', '.join(jobs[0].languages)}" * named
    say(f"\nRanked by {jobs[0].criterion}." + " Test scores play no part in the order." * tested)
    rows = (
        [job.job, " ".join(setting for setting in job.settings if setting not in shared), str(job.model)]
        + ["" if job.value is None else f"{job.value:z.3f}"]
        + [percent(job.test_score)] * tested
        for job in jobs
    )
    table(["job", "settings", "model", "score"] + [f"test {measures}"] * tested, rows, left=3)
    say(f"The best model{languages} is in {jobs[0].model}.")


def _read(folder: Path) -> JobResult:
    from clx.evaluation.metrics import UNKNOWN_LANGUAGE, main_measure, main_score
    from clx.model.storage import METRICS_FILE

    job = JobResult(folder.name, list(map(str, OmegaConf.load(folder / ".hydra" / "overrides.yaml"))))
    if (error := folder / ERROR_FILE).exists() or not (folder / METRICS_FILE).exists():
        return job._replace(error=error.read_text("utf-8") if error.exists() else "It did not finish.")
    outcome = json.loads((folder / METRICS_FILE).read_bytes())
    if "test" in outcome:
        job = job._replace(test_measure=main_measure(outcome["multilabel"])[1], test_score=main_score(outcome["test"]))
    # The languages that only an encoder taught count if they are scored. Otherwise no job without one would compare.
    languages = {code for code, one in outcome["languages"].items() if one["documents"] or one["pairs"]}
    languages |= outcome.get("dev", {}).get("languages", {}).keys() - {UNKNOWN_LANGUAGE}
    return job._replace(**outcome["selection"], model=outcome["model"], languages=tuple(sorted(languages)))
