"""The reports of a training run, an evaluation, a comparison and a sweep, and the words and mistakes they show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

import clx
from clx.atomic import replacing
from clx.data.labelled import Labelled
from clx.evaluation import confusion, wording
from clx.evaluation.compared import ComparedModel
from clx.evaluation.comparison import Change, Comparison, examples
from clx.evaluation.metrics import UNKNOWN_LANGUAGE, Evaluation, Mistake, main_measure, percent, respelt, weakest
from clx.evaluation.outcome import Outcome, checks, cross_validated
from clx.evaluation.verdict import qualities, verdict
from clx.model.classifier import Model
from clx.model.storage import FILE_NAME, REPORT_FILE
from clx.report import plots

_WORDS = 8  # of a class
_MOST_LANGUAGES = 12
_MOST_ROWS = 600  # classes × languages
_EXCERPT = 420  # characters
_LABELS = 3  # explained, of the wrong labels and of the missed ones
_GLOSSES = 8
_CHANGES = {"broken": 48, "fixed": 24, "still_wrong": 12}
_FAINTEST = 0.15  # A word is marked if its pull is above this share of the largest.


class Piece(NamedTuple):
    text: str
    pull: float = 0
    """It runs from −1, towards the true labels, to 1, towards the mistake."""
    meaning: str | None = None


class Quote(NamedTuple):
    mistake: Mistake
    pieces: list[Piece]


def report_training(
    folder: Path, outcome: Outcome, model: Model, documents: Mapping[str, Labelled], curves: Mapping[str, list[float]]
) -> Path:
    """Write the report in the run's `folder`, and beside the model. `documents` are those of `dev` and `test`."""
    scored = checks(outcome)
    content = _shared(model, model.languages, outcome["classes"]) | {
        "outcome": outcome,
        "checks": scored,
        "known": qualities(outcome),
        "validated": cross_validated(outcome),
        "curves": {name: plots.curve(values) for name, values in curves.items()},
    }
    for path in (Path(outcome["model"], REPORT_FILE), folder / REPORT_FILE):
        quoted = {name: _quoted(path, model, check, documents[name]) for name, check in scored.items()}
        _write(path, "training.html", content | {"quoted": quoted})
    return path


def report_evaluation(path: Path, name: str, model: Model, check: Evaluation, documents: Labelled) -> None:
    sizes = {label: scores["documents"] for label, scores in check["all"]["classes"].items()}
    content = {"name": name, "check": check, "quoted": {"test": _quoted(path, model, check, documents)}}
    _write(path, "evaluation.html", _shared(model, list(check["languages"]), sizes) | content)


def report_comparison(
    path: Path, comparison: Comparison, old: ComparedModel, new: ComparedModel, texts: Sequence[str]
) -> None:
    def pieces(change: Change) -> list[Piece]:
        """The words are marked for the model that is wrong, and for the new one if both are."""
        side, given = (old, change["old"]) if change["kind"] == "fixed" else (new, change["new"])
        truth, answer = respelt([change["truth"], given["answer"] or []], side.model.classes)[0]
        mistake = Mistake(
            document=change["document"],
            language=given["language"] or UNKNOWN_LANGUAGE,
            truth=[] if given["answer"] is None else truth,
            answer=answer,
            confidence=given["confidence"] or 0,
        )
        return quote(side.model, side.texts[change["document"]] or texts[change["document"]], mistake).pieces

    quoting = _may_quote(path)
    quoted = {
        kind: [(change, pieces(change) if quoting else None) for change in examples(comparison, texts, kind, most)]
        for kind, most in _CHANGES.items()
    }
    content = {"comparison": comparison, "quoted": quoted, "quoting": quoting}
    _write(path, "comparison.html", content | {"measure": main_measure(comparison["multilabel"])[1]})


def report_sweep(path: Path, groups: Sequence[Sequence[Any]], failed: Sequence[Any], shared: set[str]) -> None:
    """`groups` has the jobs that can be compared with each other, the best first. All have the `shared` settings."""
    _write(path, "sweep.html", {"groups": groups, "failed": failed, "shared": shared, "report": REPORT_FILE})


def _shared(model: Model, languages: Sequence[str], sizes: Mapping[str, int]) -> dict[str, Any]:
    """What both kinds of page need. Strongest words are kept for the first languages and the largest classes."""
    key, measure = main_measure(model.multilabel)
    codes = [code for code in languages if code in model.heads][:_MOST_LANGUAGES]
    classes = sorted(model.classes, key=lambda name: -sizes.get(name, 0))[: _MOST_ROWS // max(len(codes), 4)]
    strongest = {code: words for code in codes if any((words := model.strongest(code, _WORDS, classes)).values())}
    return {"model": model, "key": key, "measure": measure, "strongest": strongest}


def _may_quote(path: Path) -> bool:
    """A page in a model's folder quotes nothing, as that folder gets passed on."""
    return not any((place / FILE_NAME).exists() for place in path.resolve().parents)


def _quoted(path: Path, model: Model, check: Evaluation, documents: Labelled) -> list[Quote] | None:
    if not _may_quote(path):
        return None
    return [quote(model, documents.texts[mistake["document"]], mistake) for mistake in check["mistakes"]]


def quote(model: Model, text: str, mistake: Mistake) -> Quote:
    """Mark up the passage that weighed most.

    A word's pull is its share of the wrong labels' scores, less its share of the missed labels' scores.
    """
    truth, answer = mistake["truth"], mistake["answer"]
    wrong = [name for name in answer if name not in truth]
    missed = [name for name in truth if name not in answer and name in model.classes]
    language = None if mistake["language"] == UNKNOWN_LANGUAGE else mistake["language"]
    pulls: dict[tuple[int, int], float] = defaultdict(float)
    meanings: dict[str, str | None] = {}
    for sign, labels in ((1, wrong), (-1, missed)):
        for label in labels[:_LABELS]:
            explanation = model.explain(text, language, label)
            for word in explanation.words if explanation else []:
                for span in word.spans:
                    pulls[span] += sign * word.share / len(word.spans)
                    meanings[text[slice(*span)]] = word.meaning
    start, stop = _excerpt(len(text), pulls)
    inside = sorted((span for span in pulls if start <= span[0] and span[1] <= stop), key=lambda at: -abs(pulls[at]))
    largest = abs(pulls[inside[0]]) if inside else 0
    texts = dict.fromkeys(text[slice(*span)] for span in inside)
    glossed = [word for word in texts if meanings[word] not in (None, word)][:_GLOSSES]
    pieces, at = [Piece("… " * (start > 0))], start
    for span in sorted(span for span in inside if abs(pulls[span]) > _FAINTEST * largest):
        if span[0] >= at:
            marked = text[slice(*span)]
            meaning = meanings[marked] if marked in glossed else None
            pieces += [Piece(text[at : span[0]]), Piece(marked, pulls[span] / largest, meaning)]
            at = span[1]
    return Quote(mistake, [*pieces, Piece(text[at:stop] + " …" * (stop < len(text)))])


def _excerpt(length: int, pulls: Mapping[tuple[int, int], float]) -> tuple[int, int]:
    """Find the stretch of whole words that has the most weight."""
    spans = sorted(span for span in pulls if span[1] - span[0] <= _EXCERPT)
    if length <= _EXCERPT or not spans:
        return 0, min(length, _EXCERPT)
    starts, ends = np.array(spans).T
    weights = np.array([0, *accumulate(pulls[span] ** 2 for span in spans)])
    lasts = np.maximum.accumulate(ends).searchsorted(starts + _EXCERPT, "right")
    first = int((weights[lasts] - weights[:-1]).argmax())
    return int(starts[first]), int(ends[lasts[first] - 1])


def _write(path: Path, template: str, content: Mapping[str, Any]) -> None:
    page = environment().get_template(template).render(content)
    with replacing(path) as file:
        file.write(page.encode("utf-8", "backslashreplace"))


@cache
def environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "points": wording.points,
        "thousands": "{:,}".format,
        "fraction": "{:z.3f}".format,
        "pick": lambda record, *keys: [record[key] for key in keys],
    }
    environment.globals |= {
        "confusion": confusion,
        "plots": plots,
        "verdict": verdict,
        "weakest": weakest,
        "wording": wording,
        "version": clx.__version__,
    }
    return environment
