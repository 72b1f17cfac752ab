"""Rejection of out-of-scope texts, and its cost on in-scope texts. The language is always detected.

A text has no label if its label is None, and its confidence then counts as 0. An empty list of labels is a prediction.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score

import clx
from benchmarks.corpora import news, short_texts
from benchmarks.tables import markdown
from benchmarks.transfer.messages import load_cases, load_english_cases, train_model
from benchmarks.transfer.options import Options
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case, Rows, sentence_rows
from clx.data.corpora import Mabsa

_IN_SCOPE_RECALL = 0.95
_HIGH_CONFIDENCE = 0.8
_SAMPLE_DIRECTORY = Path(clx.__file__).parent / "data" / "sample"
_REJECTION_HEADERS = (
    "Model",
    "out-of-scope texts",
    f"rejected at {_IN_SCOPE_RECALL:.0%} in scope",
    f"confidence ≥ {_HIGH_CONFIDENCE}",
    "no label",
    "in scope, no label",
)


class Predictions(NamedTuple):
    """One entry for each text."""

    labels: list[str | list[str] | None]
    confidences: NDArray[np.float64]
    abstained: NDArray[np.bool_]


class OutOfScopeSet(NamedTuple):
    name: str
    texts: list[str]


def run(options: Options) -> None:
    rejection_rows = [*_evaluate_english(options), *_evaluate_sample(options)]
    in_scope_rows = []
    for task in TASKS | SHORT_TASKS:
        metrics: dict[str, list[list[float]]] = {}
        for case in load_cases(options, task):
            out_of_scope = _load_out_of_scope(options, task, case)
            variants = {"": [], ", with the inbox": case.spare.texts} if case.spare else {"": []}
            for suffix, unlabelled_texts in variants.items():
                model = train_model(options, case, unlabelled_texts)
                in_scope = _classify_texts(model, case.scored.texts)
                metrics.setdefault(f"{task}{suffix}", []).append(_compute_in_scope_metrics(case, in_scope))
                if out_of_scope:
                    cells = _evaluate_rejection(model, in_scope, out_of_scope)
                    rejection_rows.append([f"{task}, {case.name}{suffix}", *cells])
        in_scope_rows += [[name, *map(_format_percent, np.mean(values, axis=0))] for name, values in metrics.items()]
    if rejection_rows:
        markdown(_REJECTION_HEADERS, rejection_rows)
    if in_scope_rows:
        markdown(["In scope", "accuracy or micro-F1", "no label", "mean confidence"], in_scope_rows)


def _evaluate_english(options: Options) -> Iterator[list[str]]:
    """Yield rejection rows for Banking and Intents, with held-out English rows as the in-scope texts."""
    for task in ("Banking", "Intents"):
        for case in load_english_cases(options, task):
            model = train_model(options, case, [])
            in_scope = _classify_texts(model, case.scored.texts)
            yield [f"{task}, en", *_evaluate_rejection(model, in_scope, _load_english_queries(options))]


def _evaluate_sample(options: Options) -> Iterator[list[str]]:
    """Yield rejection rows for the bundled sample's model, unless `options.tasks` selects tasks.

    Its test.csv is too small to estimate a threshold, so that column is empty.
    """
    if options.tasks:
        return
    texts, labels = short_texts(_SAMPLE_DIRECTORY, "tickets")
    classifier = clx.Classifier(language="en", settings=options.settings)
    model = classifier.fit(texts, labels, pairs=str(_SAMPLE_DIRECTORY / "memory.tsv")).model_
    in_scope = _classify_texts(model, _read_texts(_SAMPLE_DIRECTORY / "test.csv"))
    for language, out_of_scope in (
        ("en", _load_english_queries(options)),
        ("de", _load_sentences(options, "deu_Latn")),
        ("es", _load_tweets(options, "es")),
    ):
        name, _, *cells = _evaluate_rejection(model, in_scope, out_of_scope)
        yield [f"Sample, {language}", name, "", *cells]


def _classify_texts(model: clx.Model, texts: list[str]) -> Predictions:
    result = model.classify(texts)
    abstained = np.array([label is None for label in result.labels])
    confidences = np.array([confidence or 0.0 for confidence in result.confidences])
    return Predictions(list(result.labels), np.where(abstained, 0.0, confidences), abstained)


def _compute_in_scope_metrics(case: Case, predictions: Predictions) -> list[float]:
    """Return accuracy (micro-F1 if `case.multilabel`), the fraction with no label, and the mean confidence."""
    if case.multilabel:
        score = f1_score(case.indicator(case.scored.labels), case.indicator(predictions.labels), average="micro")
    else:
        pairs = zip(predictions.labels, case.scored.labels, strict=True)
        score = np.mean([predicted == expected for predicted, expected in pairs])
    return [float(score), float(predictions.abstained.mean()), float(predictions.confidences.mean())]


def _evaluate_rejection(model: clx.Model, in_scope: Predictions, out_of_scope: OutOfScopeSet) -> list[str]:
    """Return the cells for `_REJECTION_HEADERS[1:]`.

    A text is rejected if it has no label or its confidence is below the highest threshold that `_IN_SCOPE_RECALL` of
    `in_scope` reach. If too many in-scope texts have no label, the threshold is 0 and that recall is not met.
    """
    predictions = _classify_texts(model, out_of_scope.texts)
    retained_count = int(np.ceil(_IN_SCOPE_RECALL * len(in_scope.confidences)))
    threshold = np.sort(in_scope.confidences)[-retained_count]
    masks = (
        predictions.abstained | (predictions.confidences < threshold),
        predictions.confidences >= _HIGH_CONFIDENCE,
        predictions.abstained,
        in_scope.abstained,
    )
    return [out_of_scope.name, *(_format_percent(float(mask.mean())) for mask in masks)]


def _load_out_of_scope(options: Options, task: str, case: Case) -> OutOfScopeSet | None:
    """Return another corpus's texts in `case.language`, or None if no corpus is assigned to the case."""
    split = _get_split(options)
    match task, case.language:
        case "Banking", "ar":
            return _load_tweets(options, "ar")
        case "Intents", _:
            return OutOfScopeSet("News headlines", [row["headline"] for row in news(options.root, case.name, split)])
        case "Commands", "de":
            reviews = Mabsa(str(options.root / "m-absa"), ["de"], fewest_documents=10).read(f"de/{split}")
            return OutOfScopeSet("Short reviews", Rows.of(reviews).texts)
        case "Commands", "id":
            return OutOfScopeSet("NusaX", _read_texts(options.root / "nusax" / "train.csv"))
        case "Commands", "zh":
            return _load_sentences(options, "zho_Hans")
    return None


def _load_english_queries(options: Options) -> OutOfScopeSet:
    return OutOfScopeSet("CLINC150", _read_texts(options.root / "out-of-scope" / f"{_get_split(options)}.csv"))


def _load_tweets(options: Options, language: str) -> OutOfScopeSet:
    directory = options.root / "short-texts" / "tweets" / language
    return OutOfScopeSet("Tweets", _read_texts(directory / f"{_get_split(options)}.csv"))


def _load_sentences(options: Options, directory_name: str) -> OutOfScopeSet:
    """SIB-200's `dev` belongs to the test split of Sentences, so development reads `train`."""
    splits = ("dev", "test") if options.test else ("train",)
    return OutOfScopeSet("Sentences", sentence_rows(options.root, directory_name, *splits).texts)


def _read_texts(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def _get_split(options: Options) -> str:
    return "test" if options.test else "dev"


def _format_percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"
