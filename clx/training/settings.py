"""The settings of a training run, and the tuning grid over them."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

from clx.data.settings import DataSettings
from clx.encoder.settings import EncoderSettings
from clx.errors import require
from clx.messages.boilerplate import BoilerplateSettings
from clx.model.detection.rule import DetectionRule
from clx.optim.objective import OptimizerSettings
from clx.stages import settings as stages
from clx.stages.fit import Method, Recipe
from clx.text.featuriser import Features
from clx.text.phi import FeatureSettings
from clx.training.config import CONF, changed, defaults, flattened
from clx.training.distributed import TrainerSettings
from clx.training.tracking import LoggerSettings

_EXAMPLE = "as in 'tuning.grid={method.mu:[1,3,10],method.ridge:[1e-4,1e-3]}'"


@dataclass(frozen=True)
class Tuning:
    """conf/train.yaml describes each field."""

    grid: Any
    by: str

    def __post_init__(self) -> None:
        require(self.grid is None or isinstance(self.grid, dict), f"tuning.grid maps settings to lists, {_EXAMPLE}.")
        require(
            self.by in ("auto", "dev", "pairs", "documents"),
            f"tuning.by must be auto, dev, pairs or documents, not {self.by!r}.",
        )
        for key, values in self.axes.items():
            require(
                "." in key and key.partition(".")[0] in Recipe._fields,
                f"tuning.grid: {key} cannot be tuned. Settings of {', '.join(Recipe._fields)} can, {_EXAMPLE}.",
            )
            require(isinstance(values, list) and values, f"tuning.grid: {key} needs a list of values, {_EXAMPLE}.")

    @property
    def axes(self) -> dict[str, Any]:
        """The grid's values, under the dotted key of each setting."""
        return dict(flattened(self.grid or {}))


@dataclass(frozen=True)
class TrainSettings:
    """conf/train.yaml describes each field."""

    data: DataSettings
    features: FeatureSettings
    method: Method
    optimizer: OptimizerSettings
    encoder: EncoderSettings
    tuning: Tuning
    detector: DetectionRule
    boilerplate: BoilerplateSettings
    split: stages.SplitSettings
    projection: stages.ProjectionSettings
    refit: stages.RefitSettings
    gloss: stages.GlossSettings
    calibrate: stages.CalibrationSettings
    few_shot: stages.FewShotSettings
    teach: stages.TeachingSettings
    self_train: stages.SelfTrainingSettings
    distil: stages.DistillationSettings
    assess: stages.AssessmentSettings
    doubt: stages.DoubtSettings
    scope: stages.ScopeSettings
    meanings: stages.MeaningSettings
    logger: LoggerSettings
    trainer: TrainerSettings
    device: str
    threads: int | None
    seed: int
    output: str | None
    overwrite: bool
    resume: str | None
    extend: str | None

    def __post_init__(self) -> None:
        require(self.seed >= 0, f"seed must be 0 or more, not {self.seed}.")
        require(self.tuning.by != "dev" or self.data.dev is not None, "tuning.by=dev needs documents in data.dev=FILE.")
        for _, recipe in self.grid:  # A mistake in the grid shows now.
            require(
                not (recipe.method.needs_words and isinstance(recipe.features, Features) and recipe.features.ngram),
                "This method needs whole words, not their n-grams. Use features=words, stems, sentencepiece or paper.",
            )

    @cached_property
    def grid(self) -> list[tuple[dict[str, Any], Recipe]]:
        """Each point of the tuning grid, with its recipe. Without a grid there is one point, which changes nothing."""
        axes, grid = self.tuning.axes, []
        for values in product(*axes.values()):
            point, groups = dict(zip(axes, values, strict=True)), {name: getattr(self, name) for name in Recipe._fields}
            for name in {key.partition(".")[0] for key in point}:
                changes = {key.partition(".")[2]: point[key] for key in point if key.startswith(f"{name}.")}
                groups[name] = changed(groups[name], changes, f"{name}.")
            grid.append((point, Recipe(**groups)))
        return grid

    @property
    def ngram(self) -> int:
        """The length of the n-grams for a language that has no vocabulary from the method."""
        return self.features.ngram if isinstance(self.features, Features) else self.distil.ngram

    def recorded(self) -> dict[str, Any]:
        """What a model records of them: all that decides its scores, apart from the data."""
        groups = {name: getattr(self, name) for name in ("method", "features", "optimizer")}
        chosen = {name: {"class": type(group).__name__, **asdict(group)} for name, group in groups.items()}
        constants = {kind.group: asdict(getattr(self, kind.group)) for kind in stages.GROUPS}
        return chosen | {"seed": self.seed} | constants


def asked_for(values: dict[str, Any], choices: Mapping[str, str | None], typed: Collection[str]) -> list[str]:
    """The keys that the user set: those `typed`, and those whose `values` differ from conf/'s for these `choices`."""
    usual = _usual(**{key: name for key, name in choices.items() if name and (CONF / key / f"{name}.yaml").exists()})
    keys = [*typed, *(key for key, value in flattened(values) if usual.get(key, ...) != value)]
    return [key for key in keys if key in typed or key in usual or key.startswith("tuning.")]


@cache
def _usual(**choices: str) -> dict[str, Any]:
    return dict(flattened(defaults(choices)))
