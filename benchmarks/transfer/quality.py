"""The expected range and the mean confidence against the true accuracy, over tasks, kinds of pairs and encoders.

The estimate's fitted constants are `assess.vote_gain` and the range's width. The last column leaves a whole corpus
out, takes the width that holds 90% of the others' errors, and tries that on the corpus.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.encoders import LABSE
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.peers import score, tally
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case, Rows, other_pairs, translated
from clx.data.memory import Pairs
from clx.model.classifier import Model

_SYSTEMS: dict[str, dict[str, Any]] = {"clx": {}, "clx, LaBSE": {"encoder.model": LABSE.name}}
_CORPORA = ("Intents", "Banking", "Commands", "Tweets", "Sentences", "News", "Reviews", "Short reviews")
_MIXES = {"ar": ["interface", "dictionary", "interface dictionary", "news interface dictionary"], "tr": ["interface"]}
_MOST_PAIRS, _FEW_PAIRS, _CHECKED = 20_000, 1000, 100


class _Result(NamedTuple):
    corpus: str
    truth: float
    low: float
    high: float
    gaps: list[float]
    """Mean confidence less accuracy: without the inbox, with it, and with checked labels too."""


def run(options: Options) -> None:
    for system in [name for name in _SYSTEMS if name in (options.systems or _SYSTEMS)]:
        settings, results = _SYSTEMS[system] | {"assess.validated_documents": 1} | options.settings, []
        for corpus in [name for name in _CORPORA if name in (options.tasks or _CORPORA)]:
            for kind, case in _variants(corpus, options, encoder=system != "clx"):
                results.append(found := _measure(corpus, case, settings))
                print(corpus, case.name, kind, *(f"{value:.1f}" for value in (*found[1:4], *found.gaps)), flush=True)
        groups = {corpus: [one for one in results if one.corpus == corpus] for corpus, *_ in results} | {"All": results}
        headers = ["models", "mean error", "in the range", "widest", "low end above", "no inbox", "inbox", "checked"]
        markdown([system, *headers, "left out"], ([name, *_cells(group, results)] for name, group in groups.items()))


def _variants(corpus: str, options: Options, encoder: bool) -> Iterator[tuple[str, Case]]:
    """An encoder is slow on long documents, so it gets fewer kinds of pairs."""
    for number, whole in enumerate((TASKS | SHORT_TASKS)[corpus](options.root, options.test)):
        case = whole.with_pairs(_MOST_PAIRS)
        if not encoder or (corpus != "Reviews" and (corpus != "News" or number % 3 == 0)):
            yield "usual", case
        if encoder:
            yield from [("none", case._replace(pairs=Pairs([], [])))] * (corpus != "Reviews" or number == 0)
        elif corpus not in ("Banking", "Tweets"):
            yield "few", case.with_pairs(_FEW_PAIRS)
        for mix in _MIXES.get(case.language, [])[: 2 if encoder else None]:
            yield mix.replace(" ", "+"), case._replace(pairs=other_pairs(options.root, case.language, *mix.split()))
        if corpus in ("Banking", "Sentences"):
            yield "translated", translated(options.root, case, 300 if corpus == "Banking" else 200)


def _measure(corpus: str, case: Case, settings: dict[str, Any]) -> _Result:
    alone, adapted = (systems.trained(case, inbox, **settings) for inbox in (None, case.inbox.texts))
    quality, shuffled = adapted.outcomes_[case.language]["quality"], case.scored.sample(len(case.scored.texts))
    gaps = [_gap(case, alone.model_), _gap(case, adapted.model_), np.nan]
    if len(shuffled.texts) >= 3 * _CHECKED:
        checked, rest = shuffled.at(range(_CHECKED)), shuffled.at(range(_CHECKED, len(shuffled.texts)))
        calibrated = _train_with_dev(case, checked, settings)
        gaps[2] = _gap(case._replace(scored=rest), calibrated)
    truth = score([tally(case, systems.answers(case, adapted))])
    low, high = 100 * np.array([quality["low"], quality["high"]], float)  # With no range, the truth is not in it.
    return _Result(corpus, truth, low, high, gaps)


def _train_with_dev(case: Case, dev: Rows, settings: dict[str, Any]) -> Model:
    """Return the model trained with the case's unlabelled texts, and with `dev` as `data.dev`."""
    rows = ({"text": text, "label": label, "language": case.language} for text, label in zip(*dev, strict=True))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "dev.jsonl")
        path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        settings = settings | {"data.dev": str(path)}
        model: Model = systems.trained(case, case.inbox.texts, **settings).model_
    return model


def _gap(case: Case, model: Model) -> float:
    labels, confidences, _ = model.classify(case.scored.texts, case.language)
    right = (case.indicator(labels) == case.indicator(case.scored.labels)).all(1)
    return 100 * fmean(sure - hit for sure, hit in zip(confidences, right, strict=True) if sure is not None)


def _cells(group: list[_Result], results: list[_Result]) -> list[str]:
    def error(result: _Result) -> float:
        return abs((result.low + result.high) / 2 - result.truth)

    def held(result: _Result) -> bool:
        others = [error(other) for other in results if other.corpus != result.corpus]
        return bool(others and error(result) <= np.nanquantile(others, 0.9))

    truth, low, high = np.array([result[1:4] for result in group]).T
    gaps = [np.abs(column[~np.isnan(column)]) for column in np.array([result.gaps for result in group]).T]
    return [
        str(len(group)),
        f"{np.nanmean(list(map(error, group))):.1f}",
        f"{((low <= truth) & (truth <= high)).mean():.0%}",
        f"{np.nanmax(high - low):.0f}",
        f"{max(np.nanmax(low - truth), 0):.1f}",
        *(f"{column.mean():.1f}" if len(column) else "" for column in gaps),
        f"{fmean(map(held, group)):.0%}",
    ]
