"""What a training run found. It is saved as metrics.json, and the last screen is drawn from it."""

from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Any, NotRequired, TypedDict

from clx.evaluation.metrics import Evaluation, Scores, main_measure, main_score


class GridPoint(TypedDict):
    settings: dict[str, Any]
    value: float


class Choice(TypedDict):
    """The point of the tuning grid that was kept, and what it was chosen by."""

    criterion: str
    settings: dict[str, Any]
    tried: list[GridPoint]


class Quality(TypedDict):
    low: float | None
    high: float | None
    """The accuracy, or micro-F1, to expect. None where there is no evidence on the language's own texts."""
    basis: str
    """What the range rests on: "dev", "labels", "translations", "unlabelled" or "nothing"."""
    documents: int
    """How many of those."""
    majority: float
    """What always answering the largest class would score."""
    simulated: NotRequired[float]
    """The score on simulated target documents. It knows nothing of the real ones, so it is only a hint."""
    source: float | None
    """The score on the held-out source documents."""
    coverage: float | None
    """The share of the documents' words that the pairs have: of the unlabelled ones, or else of the labelled ones."""
    advice: str


class Teaching(TypedDict):
    """What an encoder does for a language."""

    weight: float
    """Its share of the scores before self-training. The pairs or the language's own labels have the rest."""
    encoded: float
    """The share of texts that the cascade is expected to send to it."""
    loss_without: float | None
    """The accuracy, or micro-F1, that the table alone is expected to lose. None without documents to compare on."""


class LanguageOutcome(TypedDict):
    documents: int
    pairs: int
    adapted: int
    """How many unlabelled documents it was adapted to."""
    features: int
    steps: int
    objective: float | None
    """None, and no steps, where the method uses no `optimizer`."""
    held_out: float | None
    """Accuracy, or micro-F1 for multi-label data."""
    cross_validated: Scores | None
    agreement: float | None
    quality: Quality | None
    tuning: Choice | None
    teaching: NotRequired[Teaching | None]


class Selection(TypedDict):
    """The number that ranks the jobs of a sweep. It never comes from `data.test`."""

    criterion: str
    value: float | None


class Outcome(TypedDict):
    model: str
    sample: bool
    device: str
    seconds: float
    multilabel: bool
    classes: dict[str, int]
    languages: dict[str, LanguageOutcome]
    selection: Selection
    notes: list[str]
    dev: NotRequired[Evaluation]
    test: NotRequired[Evaluation]


def select(multilabel: bool, dev: float | None, agreement: float | None, held_out: float | None) -> Selection:
    """The first of these scores that is known. Tuning grids, `keep_best_every` and sweeps all choose in this order."""
    _, measure = main_measure(multilabel)
    criteria = f"{measure} on data.dev", "agreement on held-out pairs", f"{measure} on held-out documents"
    for criterion, value in zip(criteria, (dev, agreement, held_out), strict=True):
        if value is not None:
            return Selection(criterion=criterion, value=value)
    return Selection(criterion="nothing, as there is too little data to hold any out", value=None)


def select_run(multilabel: bool, dev: Evaluation | None, languages: Collection[LanguageOutcome]) -> Selection:
    def mean(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return fmean(known) if known else None

    agreement, held_out = mean(one["agreement"] for one in languages), mean(one["held_out"] for one in languages)
    if dev is None and any(one.get("teaching") for one in languages):  # Agreement says nothing of the encoder.
        expected = mean(map(expected_score, languages))
        if expected is not None:
            return Selection(criterion="expected accuracy on data.unlabelled", value=expected)
        agreement = None
    return select(multilabel, None if dev is None else main_score(dev), agreement, held_out)


def expected_score(language: LanguageOutcome) -> float | None:
    """The middle of the range, if that is an estimate."""
    quality = language["quality"]
    return middle(quality) if quality and quality["basis"] in ("unlabelled", "translations") else None


def middle(quality: Quality) -> float | None:
    return None if quality["low"] is None or quality["high"] is None else (quality["low"] + quality["high"]) / 2


def checks(outcome: Outcome) -> dict[str, Evaluation]:
    """The scores on `data.dev` and `data.test`, where they were given."""
    return {name: scores for name, scores in (("dev", outcome.get("dev")), ("test", outcome.get("test"))) if scores}


def cross_validated(outcome: Outcome) -> Scores | None:
    """The scores of the labelled language."""
    return next(filter(None, (language["cross_validated"] for language in outcome["languages"].values())), None)


def scalars(outcome: Outcome) -> dict[str, float]:
    """The numbers for a dashboard."""
    key, _ = main_measure(outcome["multilabel"])
    numbers = {"selection": outcome["selection"]["value"], "seconds": outcome["seconds"]}
    for code, language in outcome["languages"].items():
        numbers |= {f"agreement/{code}": language["agreement"], f"held_out/{code}": language["held_out"]}
        numbers[f"expected/{code}"] = expected_score(language)
        numbers[f"encoded/{code}"] = teaching["encoded"] if (teaching := language.get("teaching")) else None
    for name, evaluation in checks(outcome).items():
        numbers |= {f"{name}/{measure}": value for measure, value in evaluation["mean"].items()}
        numbers |= {f"{name}/{key}/{code}": scores[key] for code, scores in evaluation["languages"].items()}
    return {name: value for name, value in numbers.items() if value is not None}
