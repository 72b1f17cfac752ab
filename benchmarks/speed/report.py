"""Scoring documents and writing their report, in a process that has already written one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

import clx
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import race
from clx.data.labelled import Labelled
from clx.evaluation.metrics import evaluate
from clx.evaluation.outcome import Outcome
from clx.languages import parse_language
from clx.model.classifier import Model
from clx.model.detection.detector import Detector
from clx.model.head import Head
from clx.report.pages import report_training
from clx.text.featuriser import Features

_SIZES = ((4, 3, 100), (150, 10, 9_000), (150, 10, 90_000), (5_000, 100, 9_000))


def run(inputs: Inputs) -> None:
    rows, texts = [], inputs.german["sentences"]
    for classes, languages, count in _SIZES:
        sample = texts[: max(round(count * inputs.scale), languages)]
        model, outcome, documents = enlarged(
            inputs.model("sample"), inputs.folder / "large", sample, classes, languages
        )
        curves = {code: (1 / np.arange(1, 300)).tolist() for code in model.languages}
        write = partial(report_training, inputs.folder / "report", outcome, model, {"test": documents}, curves)
        score = partial(evaluate, model, documents, "data.test", inputs.threads)
        seconds = race({"score": score, "write": write}, rounds=1).values()
        sizes = (f"{number:,}" for number in (classes, languages, len(sample)))
        rows.append([*sizes, *(f"{duration:.2f}" for duration in seconds), f"{write().stat().st_size / 1e3:.0f}"])
    markdown(["classes", "languages", "test documents", "scoring, s", "report, s", "report, kB"], rows)


def enlarged(
    trained: Path, output: Path, texts: Sequence[str], classes: int, languages: int
) -> tuple[Model, Outcome, Labelled]:
    """A `trained` model's run as if it had been larger, with random weights. Half of the answers are right."""
    random, small = np.random.default_rng(0), clx.load(trained)
    tags = map("".join, product(ascii_lowercase, repeat=2))
    codes = [tag for tag in tags if parse_language(tag) == tag][:languages]
    names = [f"class {number}" for number in range(classes)]
    phi = Features(ngram=4, min_texts=2).fit(texts[:300])
    head = Head(phi, 3 * random.standard_normal((phi.size, classes), np.float32), np.zeros(classes, np.float32))
    model = replace(
        small,
        classes=names,
        heads=dict.fromkeys(codes, head),
        detector=Detector.fit(dict.fromkeys(codes, texts[:10])),
        lexicons=dict.fromkeys(codes, small.lexicons["de"]),
    )
    best = np.concatenate([head.scores(texts[at : at + 1000])[0].argmax(1) for at in range(0, len(texts), 1000)])
    truths = (best + random.integers(2, size=len(texts))) % classes
    stated: Any = [codes[row % languages] for row in range(len(texts))]
    documents = Labelled(list(texts), [[names[number]] for number in truths], languages=stated)
    outcome = json.loads((trained / "metrics.json").read_bytes())
    outcome |= {
        "model": str(output),
        "classes": dict.fromkeys(names, 1),
        "languages": dict.fromkeys(codes, outcome["languages"]["de"]),
        "test": evaluate(model, documents, "data.test"),
    }
    return model, outcome, documents
