"""Accuracy, F1, confusions and calibration against labelled documents, for each language and each class."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise, product
from statistics import fmean
from typing import Any, Literal, NamedTuple, TypedDict, get_args

import numpy as np
from numpy.typing import NDArray

from clx.data.checks.overlap import overlap_notes
from clx.data.labelled import Labelled
from clx.data.labels import label_key
from clx.evaluation.uncertainty import Threshold, interval, thresholds
from clx.model.cascade import MIXED, EncoderUse
from clx.model.classifier import Label, Model

UNKNOWN_LANGUAGE = "unknown"
Measure = Literal["accuracy", "macro_f1", "padded_macro_f1", "micro_f1"]
NOTHING = ""  # in a confusion matrix; no class has this name
_FEWEST_DETECTED = 10  # documents that a language needs to count in the mean, if it was only detected
_MISTAKES = 24
_EDGES = np.arange(11) / 10  # of the bins of confidence


class Bin(TypedDict):
    """The answers whose confidence is above `low` and at most `high`."""

    low: float
    high: float
    answers: int
    confidence: float
    accuracy: float


class Reliability(TypedDict):
    """Whether a confidence means what it says: answers given with 0.8 should be right 80% of the time."""

    error: float
    """The expected calibration error: |accuracy − mean confidence| in each bin, weighted by its share of answers."""
    bins: list[Bin]
    """There are ten of equal width, and the empty ones are left out."""


def calibration(confidences: Sequence[float | None], right: Sequence[bool]) -> Reliability | None:
    """Documents with no answer have no confidence, and are left out. The result is None if none is left."""
    given = np.array(confidences, np.float64)
    answered = ~np.isnan(given)
    if not answered.any():
        return None
    given, correct = given[answered], np.array(right)[answered]
    numbers, edges = _EDGES[1:-1].searchsorted(given), _EDGES.tolist()
    counts, sums, hits = (np.bincount(numbers, weights).tolist() for weights in (None, given, correct))
    bins = [
        Bin(
            low=edges[at],
            high=edges[at + 1],
            answers=int(count),
            confidence=sums[at] / count,
            accuracy=hits[at] / count,
        )
        for at, count in enumerate(counts)
        if count
    ]
    error = sum(bin["answers"] * abs(bin["accuracy"] - bin["confidence"]) for bin in bins) / len(given)
    return Reliability(error=error, bins=bins)


class ClassScores(TypedDict):
    documents: int
    predicted: int
    precision: float
    recall: float
    f1: float


class Scores(TypedDict):
    documents: int
    unanswered: int
    accuracy: float
    """The share of documents whose labels are all right."""
    macro_f1: float
    """The mean over the classes that are a true label or an answer."""
    padded_macro_f1: float
    """It also counts the model's other classes, as 1, which is the polylingual literature's convention."""
    micro_f1: float
    interval: list[float]
    """The 95% interval of the accuracy. With several labels, that of micro-F1."""
    majority: float
    """What giving every document the commonest true class would score, by the same measure."""
    thresholds: list[Threshold]
    calibration: Reliability | None
    """A confidence is read as the probability that all of a document's labels are right."""
    classes: dict[str, ClassScores]
    confusion: dict[str, dict[str, int]]
    """Documents by true class, then by answer, without the zeros.

    A right label counts on the diagonal, and a missed one beside each wrong label that its document got. `NOTHING`
    stands in where none was missed, or none was given in its place.
    """


class Mistake(TypedDict):
    document: int
    """Its place among the labelled documents that were read. The text stays out, as scores get passed on."""
    language: str
    truth: list[str]
    answer: list[str]
    confidence: float


class Evaluation(TypedDict):
    multilabel: bool
    languages: dict[str, Scores]
    mean: dict[str, float]
    """Each language counts once. Documents of no known language are shared out among them."""
    all: Scores
    mistakes: list[Mistake]
    """The most confident ones, taken from each language in turn."""
    notes: list[str]


def main_measure(multilabel: bool) -> tuple[Measure, str]:
    """The key and the name of the measure by which models are compared."""
    return ("micro_f1", "micro-F1") if multilabel else ("accuracy", "accuracy")


def main_score(evaluation: Evaluation) -> float:
    return evaluation["mean"][main_measure(evaluation["multilabel"])[0]]


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def weakest(evaluation: Evaluation) -> list[str]:
    """The twelve weakest languages, the weakest first, or none if there is only one."""
    languages, (key, _) = evaluation["languages"], main_measure(evaluation["multilabel"])
    return sorted(languages, key=lambda code: languages[code][key])[:12] if len(languages) > 1 else []


def f1(hits: Any, predicted: Any, true: Any) -> Any:
    """2·hits / (predicted + true), or 1 where both are 0. The counts may be numbers or NumPy arrays."""
    total = predicted + true
    return (2 * hits + (total == 0)) / (total + (total == 0))


type Case = tuple[tuple[str, ...], tuple[str, ...] | None]
"""A document's true labels, and those that it was given. None is no answer."""


def cases_of(truths: Sequence[Sequence[str]], answers: Sequence[Label]) -> list[Case]:
    given = (None if answer is None else listed_labels(answer) for answer in answers)
    return list(zip(map(tuple, truths), given, strict=True))


def listed_labels(answer: Label) -> tuple[str, ...]:
    return (answer,) if isinstance(answer, str) else tuple(answer or ())


class Marks(NamedTuple):
    """An entry for each document. The main measure is `Σ hits / Σ totals`."""

    right: list[bool]
    hits: NDArray[np.float64]
    totals: NDArray[np.float64]


def mark(cases: Sequence[Case], multilabel: bool) -> Marks:
    is_right = {case: case[1] is not None and {*case[0]} == {*case[1]} for case in set(cases)}
    right = list(map(is_right.__getitem__, cases))
    if not multilabel:
        return Marks(right, np.array(right, float), np.ones(len(right)))
    sets = {case: ({*case[0]}, {*(case[1] or ())}) for case in is_right}
    sizes = {case: (2 * len(truth & given), len(truth) + len(given)) for case, (truth, given) in sets.items()}
    return Marks(right, *np.array([sizes[case] for case in cases], float).T)


def score(
    truths: Sequence[Sequence[str]],
    answers: Sequence[Label],
    known: Sequence[str],
    confidences: Sequence[float | None] = (),
    multilabel: bool = False,
) -> Scores:
    """A missing answer lowers recall, but not precision. `known` has the model's classes."""
    cases = cases_of(truths, answers)
    hits, predicted, true = Counter[str](), Counter[str](), Counter[str]()
    confusion = defaultdict[str, Counter[str]](Counter)
    for case, count in Counter(cases).items():
        truth, given = set(case[0]), set(case[1] or ())
        for tally, names in ((hits, truth & given), (predicted, given), (true, truth)):
            for name in names:
                tally[name] += count
        confused = [] if truth == given else product(truth - given or [NOTHING], given - truth or [NOTHING])
        for row, column in chain(((name, name) for name in truth & given), confused):
            confusion[row][column] += count

    classes = {name: _class_scores(hits[name], predicted[name], true[name]) for name in sorted({*predicted, *true})}
    by_class = [scores["f1"] for scores in classes.values()]
    marks, most = mark(cases, multilabel), max(true.values(), default=0)
    return Scores(
        documents=len(truths),
        unanswered=answers.count(None),
        accuracy=fmean(marks.right),
        macro_f1=fmean(by_class or [1]),
        padded_macro_f1=fmean(by_class + [1.0 for name in known if name not in classes]),
        micro_f1=f1(hits.total(), predicted.total(), true.total()),
        interval=interval(marks.hits, marks.totals),
        majority=f1(most, len(truths), true.total()),
        thresholds=thresholds(confidences, marks.right),
        calibration=calibration(confidences, marks.right),
        classes=classes,
        confusion={row: dict(sorted(confusion[row].items())) for row in sorted(confusion)},
    )


def _class_scores(hits: int, predicted: int, true: int) -> ClassScores:
    precision, recall = hits / max(predicted, 1), hits / max(true, 1)
    return ClassScores(
        documents=true, predicted=predicted, precision=precision, recall=recall, f1=f1(hits, predicted, true)
    )


def evaluate(
    model: Model, documents: Labelled, where: str, threads: int | None = None, encoder: EncoderUse = "unsure"
) -> Evaluation:
    """Score the documents that `where` named. Those said to be in a language that the model lacks are left out."""
    lacking = Counter[str]() if model.cascade else documents.lacking(model.languages, where)
    documents.check_kind(model.multilabel, where)
    rows = [row for row, language in enumerate(documents.languages) if language not in lacking]
    notes = [f"{where}: not scored, as the model has no {code}: {count:,}." for code, count in lacking.items()]

    truths, unseen = respelt([documents.labels[row] for row in rows], model.classes)
    for label, count in unseen.items():
        notes.append(f"{where}: counted as wrong, as training never saw the label {label!r}: {count:,}.")

    texts, stated = [documents.texts[row] for row in rows], [documents.languages[row] for row in rows]
    notes += overlap_notes(model.seen, model.own_words(texts), where)
    answers, confidences, codes = found = model.classify(texts, stated, threads, encoder)
    notes += [f"{where}: {note}" for note in _misstated(model, texts, stated, codes, threads)]
    if out_of_scope_count := found.abstain_reasons.count("out_of_scope"):
        notes.append(f"{where}: counted as wrong, as the model finds them out of scope: {out_of_scope_count:,}.")
    if model.cascade:
        notes.append(f"{where}: answered by the encoder: {found.answered_by.count('encoder'):,} of {len(rows):,}.")
    places = by_language(codes, [*model.languages, *filter(None, stated)])

    def scores_of(part: Sequence[int]) -> Scores:
        true, given = [truths[at] for at in part], [answers[at] for at in part]
        return score(true, given, model.classes, [confidences[at] for at in part], model.multilabel)

    def mistakes_of(code: str) -> Iterator[Mistake]:
        """Yield the most confident first, and each text once."""
        seen = set()
        for at in sorted(places[code], key=lambda at: -(confidences[at] or 0)):
            answer, sure = list(listed_labels(answers[at])), confidences[at]
            if sure is not None and {*answer} != {*truths[at]} and texts[at] not in seen:
                seen.add(texts[at])
                yield Mistake(document=rows[at], language=code, truth=truths[at], answer=answer, confidence=sure)

    languages = {code: scores_of(part) for code, part in places.items()}
    fewest = min(_FEWEST_DETECTED, len(rows) // 20)
    stray = [code for code in languages if code not in stated and len(places[code]) < fewest]
    counted = [code for code in languages if code not in (UNKNOWN_LANGUAGE, *stray)]
    averaged = [languages[code] for code in counted or languages]
    if counted and (unplaced := [at for code in languages if code not in counted for at in places[code]]):
        averaged = list(map(scores_of, _shared_out(unplaced, [places[code] for code in counted])))
    for code in sorted(set(stray) - {UNKNOWN_LANGUAGE}):
        notes.append(f"{where}: not a language of the mean, as so few were taken for {code}: {len(places[code])}.")
    mistakes = in_turn(map(mistakes_of, languages), _MISTAKES, lambda mistake: -mistake["confidence"])
    return Evaluation(
        multilabel=model.multilabel,
        languages=languages,
        mean={measure: fmean(scores[measure] for scores in averaged) for measure in get_args(Measure)},  # type: ignore[literal-required]
        all=score(truths, answers, model.classes, confidences, model.multilabel),
        mistakes=sorted(mistakes, key=lambda mistake: -mistake["confidence"]),
        notes=notes,
    )


def by_language(codes: Sequence[str | None], order: Sequence[str]) -> dict[str, list[int]]:
    """The places in `codes` of each language that occurs. `order` has all that may."""
    places: dict[str, list[int]] = {code: [] for code in [*order, UNKNOWN_LANGUAGE]}
    for at, code in enumerate(codes):
        places[code or UNKNOWN_LANGUAGE].append(at)
    return {code: part for code, part in places.items() if part}


def respelt(labels: Sequence[Sequence[str]], classes: Sequence[str]) -> tuple[list[list[str]], dict[str, int]]:
    """Each document's labels as `classes` spells them, and the count of each label that is not among those."""
    spellings, counts = {label_key(name): name for name in classes}, Counter(chain.from_iterable(labels))
    names = {label: spellings.get(label_key(label), label) for label in counts}
    unseen = {label: count for label, count in counts.items() if label_key(label) not in spellings}
    return [[names[label] for label in row] for row in labels], unseen


def in_turn[T](groups: Iterable[Iterable[T]], most: int, order: Callable[[T], Any]) -> list[T]:
    """The first item of each group, then the second of each, and so on. Each round is sorted by `order`."""
    ranked = [pair for group in groups for pair in enumerate(islice(group, most))]
    return [item for _, item in sorted(ranked, key=lambda pair: (pair[0], order(pair[1])))[:most]]


def _misstated(
    model: Model, texts: Sequence[str], stated: Sequence[str | None], read: Sequence[str | None], threads: int | None
) -> Iterator[str]:
    """Notes on the texts that were not read in their stated language, or of which most seem to be in another."""
    rows, totals = [row for row, code in enumerate(stated) if code in model.heads], Counter(stated)
    detected = model.detect([texts[row] for row in rows], threads)
    for (said, code), count in Counter((stated[row], read[row]) for row in rows).items():
        if code != said:
            yield f"said to be in {said}, but read as {code or 'another language'}, as they plainly are: {count:,}."
    believed = ((stated[row], code) for row, code in zip(rows, detected, strict=True) if stated[row] == read[row])
    for (said, code), count in Counter(believed).items():
        if code not in (None, said, MIXED) and 2 * count > totals[said]:
            yield f"said to be in {said} and scored as that, but they look like {code}: {count:,}."


def _shared_out(unplaced: list[int], languages: list[list[int]]) -> list[list[int]]:
    """Share the documents on which detection failed among the languages, in proportion to their sizes.

    They are mostly wrong, so a mean without them would rise as detection got worse.
    """
    totals = [0, *accumulate(map(len, languages))]
    bounds = pairwise(round(total / totals[-1] * len(unplaced)) for total in totals)
    return [documents + unplaced[start:end] for documents, (start, end) in zip(languages, bounds, strict=True)]
