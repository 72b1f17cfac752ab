"""`clx evaluate`: score a saved model on labelled documents, or compare two."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from clx.atomic import write_json
from clx.cli.jobs.overrides import launch
from clx.cli.mistakes import reporting_mistakes
from clx.cli.terminal import say
from clx.data.labelled import read_labelled
from clx.data.settings import DataSettings
from clx.errors import require
from clx.io.files import listed, refuse_overwriting
from clx.paths import user_path
from clx.training.config import build, resolved

if TYPE_CHECKING:
    from clx.model.cascade import EncoderUse
    from clx.model.classifier import Model

WORSE_STATUS = 3  # A user's mistake gives 1, or 2 if it is in an option.
# The options of `clx predict` work too, as errors name them. Hydra would take `encoder=` for a group.
_OPTIONS = {
    "--encoder": "use_encoder",
    "encoder": "use_encoder",
    "--encoder-model": "encoder_model",
    "--device": "device",
}
_GATE = "--fail-if-worse"


@dataclass(frozen=True)
class EvaluateSettings:
    """conf/evaluate.yaml describes each field."""

    data: DataSettings
    model: Any
    output: str | None
    use_encoder: Any
    encoder_model: Any
    device: str
    fail_if_worse: bool
    threads: int | None


class _WorseError(Exception):
    """A job of a sweep found its new model worse."""


class _Outputs(NamedTuple):
    scores: Path
    report: Path

    def spare(self, read: list[Path], data: DataSettings, models: list[str]) -> None:
        """Refuse to write over an input. A model that is named by its file has its other files beside that."""
        from clx.model.storage import FILE_NAME, model_files

        folders = [path.parent for path in map(user_path, models) if path.name == FILE_NAME]
        refuse_overwriting(self, chain(read, data.named_files(), *map(model_files, [*models, *map(str, folders)])))

    def show(self) -> None:
        say(f"These scores are in {self.scores}.\nThe report is in {self.report}.")


def main(arguments: list[str]) -> None:
    try:
        launch(job, "evaluate", list(_as_settings(arguments)))
    except _WorseError:
        sys.exit(WORSE_STATUS)


def _as_settings(arguments: list[str]) -> Iterator[str]:
    remaining = iter(arguments)
    for argument in remaining:
        key, equals, value = argument.partition("=")
        if key in _OPTIONS and not equals and key.startswith("--") and (following := next(remaining, None)) is not None:
            equals, value = "=", following
        if key == _GATE:
            yield f"fail_if_worse={value if equals else 'true'}"
        else:
            yield f"{_OPTIONS[key]}={value}" if key in _OPTIONS and equals else argument


def job(config: DictConfig) -> float:
    """Returns the mean score, or the overall difference, for a sweeper to maximise."""
    settings = build(EvaluateSettings, resolved(config))
    names = list(map(str, listed(settings.model)))
    require(
        len(names) in (1, 2),
        f"model= takes one model, or two to compare, not {len(names)}. "
        "To compare several with one, sweep: -m 'model=[old,a],[old,b]'.",
    )
    require(
        len(names) == 2 or not settings.fail_if_worse,
        "fail_if_worse needs two models to compare, as in 'model=[old,new]'.",
    )
    data = settings.data.or_sample()
    require(data.test is not None, "Name the labelled documents to score with data.test=FILE.")
    folder = Path(HydraConfig.get().runtime.output_dir)
    output = user_path(settings.output or folder)
    path = output if output.suffix == ".json" else output / "evaluation.json"
    require(path == output or not output.is_file(), f"output={output} must be a .json file or a folder.")
    outputs = _Outputs(path, (folder if path == output else output) / "evaluation.html")
    # If data.train is given, data.language is its language, and says nothing of data.test.
    language = data.source if data.train is None else None
    return (_score if len(names) == 1 else _compare)(replace(settings, data=data), names, language, outputs)


def _score(settings: EvaluateSettings, names: list[str], language: str | None, outputs: _Outputs) -> float:
    from clx.cli.jobs.screens import show_evaluation  # These bring numba, which `--help` need not wait for.
    from clx.evaluation.metrics import evaluate, main_score
    from clx.report.pages import report_evaluation

    [(model, use)], data = _load(settings, names), settings.data
    documents = read_labelled(data.test, "data.test", data, data.columns(model.about["columns"]), language)
    outputs.spare(documents.files, data, names)
    evaluation = evaluate(model, documents, "data.test", settings.threads, use)
    evaluation["notes"][:0] = documents.notes
    write_json(outputs.scores, evaluation)
    report_evaluation(outputs.report, names[0], model, evaluation, documents)
    show_evaluation(evaluation)
    outputs.show()
    return main_score(evaluation)


def _compare(settings: EvaluateSettings, names: list[str], language: str | None, outputs: _Outputs) -> float:
    from clx.cli.jobs.comparison_screen import show_comparison
    from clx.evaluation.compared import ComparedModel, read_for_both
    from clx.evaluation.comparison import compare
    from clx.evaluation.wording import conclusion
    from clx.report.pages import report_comparison

    models, uses = zip(*_load(settings, names), strict=True)
    kinds = ["multi-label" if model.multilabel else "single-label" for model in models]
    require(
        kinds[0] == kinds[1],
        f"{names[0]} is {kinds[0]} and {names[1]} is {kinds[1]}, so their scores cannot be compared. "
        "Evaluate each by itself.",
    )
    documents, texts = read_for_both(models[0], models[1], settings.data, language)
    outputs.spare(documents.files, settings.data, names)
    old, new = map(ComparedModel, names, models, uses, texts)
    comparison = compare(old, new, documents, settings.threads)
    if uses[0] == uses[1] and user_path(names[0]).samefile(user_path(names[1])):
        comparison["notes"].insert(0, "The old model and the new one are the same.")
    write_json(outputs.scores, comparison)
    report_comparison(outputs.report, comparison, old, new, documents.texts)
    try:
        with reporting_mistakes():
            show_comparison(comparison, new.model, documents.texts)
            outputs.show()
            sys.stdout.flush()
    finally:  # A reader that has closed the pipe must not hide the failure.
        if settings.fail_if_worse and comparison["worse"]:
            _fail(conclusion(comparison))
    return comparison["all"]["difference"]


def _fail(reason: str) -> None:
    with suppress(OSError):
        print(f"Failed, as fail_if_worse is set. {reason}", file=sys.stderr)
    # Hydra runs a sweep's other jobs before it passes an exception on. Outside a sweep, it would only add a line.
    raise _WorseError if HydraConfig.get().mode == RunMode.MULTIRUN else SystemExit(WORSE_STATUS)


def _load(settings: EvaluateSettings, names: list[str]) -> list[tuple["Model", "EncoderUse"]]:
    """Each model, and its use of an encoder. Where only one has an encoder, the encoder's settings are for that."""
    from clx.model.storage import load, load_header

    def for_each(key: str) -> list[Any]:
        value = getattr(settings, key)
        values = value if isinstance(value, list) else [value] * len(names)
        require(len(values) == len(names), f"{key}= takes one value, or a list with one for each model.")
        return values

    encoder_flags = ["encoder" in load_header(name) for name in names]
    loaded = list[Any]()
    encoder_settings = zip(for_each("use_encoder"), for_each("encoder_model"), strict=True)
    for name, has_encoder, (use, source) in zip(names, encoder_flags, encoder_settings, strict=True):
        if any(encoder_flags) and not has_encoder:
            loaded.append((load(name), "unsure" if use == "always" else use))
        else:
            loaded.append((load(name, str(source) if source else None, settings.device), use))
    return loaded
