"""`model.predict` beside fastText's `predict`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import fasttext
import numpy as np

import clx
from benchmarks.speed.inputs import SCRIPTS, Inputs
from benchmarks.tables import markdown
from benchmarks.timing import bandwidth, measure, race
from clx.data.parallel import read_memory

CLASSES = (2, 6, 77, 150)
_SUBWORDS = {"th": {"minn": 2, "maxn": 3}, "zh": {"minn": 1, "maxn": 2}}
_IN_A_PROCESS = (
    "import clx, sys; clx.load(sys.argv[1]).predict(open(sys.argv[2], encoding='utf-8').readlines(), 'sw', 1)"
)


def peer(inputs: Inputs, texts: Sequence[str], classes: int, **settings: int) -> Any:
    """fastText with the vocabulary of `texts`. Its time to predict does not depend on what the labels mean."""
    file = inputs.folder / "peer.txt"
    file.write_text("".join(f"__label__{number % classes} {text}\n" for number, text in enumerate(texts)), "utf-8")
    # With fewer threads it leaves part of its table unset.
    return fasttext.train_supervised(str(file), thread=10, verbose=0, epoch=1, **settings)


def with_classes(model: clx.Model, language: str, classes: int) -> clx.Model:
    """A copy of the model, with a random table for this many classes."""
    head = model.heads[language]
    table = np.random.default_rng(0).normal(size=(head.featuriser.size, classes)).astype(np.float32)
    heads = {code: replace(head, table=table, bias=table[0]).narrow() for code in model.languages}
    return replace(model, classes=list(map(str, range(classes))), heads=heads, summary=None)


def run(inputs: Inputs) -> None:
    model = clx.load(inputs.news_model)
    memory, limit = read_memory([inputs.root / "mafand", inputs.root / "ntrex"], "utf-8"), bandwidth()
    print(f"Prediction on one thread. It reads memory at {limit / 1e9:.1f} GB/s.\n")
    batches, singles = [], []
    for script, language in SCRIPTS.items():
        targets, texts = memory.pairs("en", language).target, inputs.texts(language)
        for classes in CLASSES:
            timed = model if classes == len(model.classes) else with_classes(model, language, classes)
            calls: dict[str, Callable[[list[str]], object]] = {
                "clx": partial(timed.predict, language=language, threads=1),
                "detecting": partial(timed.predict, threads=1),
                "fastText": peer(inputs, targets, classes).predict,
            }
            if language in _SUBWORDS:
                calls["subwords"] = peer(inputs, targets, classes, **_SUBWORDS[language]).predict
            for kind, batch in texts.items():
                seconds = race({name: partial(call, batch) for name, call in calls.items()}, rounds=9)
                size = sum(len(text.encode()) for text in batch)
                rates = [f"{len(batch) / seconds['clx']:,.0f}", f"{size / seconds['clx'] / 1e6:.0f}"]
                batches.append(
                    [script, kind, str(classes), *rates, f"{seconds['clx'] * limit / size:.0f}", *_ratios(seconds)]
                )
            short = [[text[:80]] for text in texts["sentences"][:1000]]
            seconds = race({name: partial(_each, call, short) for name, call in calls.items()}, rounds=9)
            singles.append([script, str(classes), f"{seconds['clx'] / len(short) * 1e6:.1f}", *_ratios(seconds)])
    ratios = ["× fastText", "with detection", "× fastText with n-grams"]
    markdown(["script", "texts", "classes", "a second", "MB/s", "× the time to read them", *ratios], batches)
    markdown(["one short text a call", "classes", "µs", *ratios], singles)
    markdown(["Latin", "texts", "ms", f"{inputs.threads} threads × one", "process, MB"], _growth(inputs, model))


def _growth(inputs: Inputs, model: clx.Model) -> list[list[str]]:
    rows = []
    for kind, usual in inputs.texts("sw").items():
        for texts in (usual, usual * 10):
            one, more = race({str(n): partial(model.predict, texts, "sw", n) for n in (1, inputs.threads)}, 15).values()
            file = inputs.folder / "texts.txt"
            file.write_text("\n".join(texts), "utf-8")
            peak = measure([sys.executable, "-c", _IN_A_PROCESS, inputs.news_model, file]).memory
            rows.append([kind, f"{len(texts):,}", f"{one * 1e3:.0f}", f"{one / more:.2f}", f"{peak / 1e6:.0f}"])
    return rows


def _ratios(seconds: dict[str, float]) -> list[str]:
    subwords = f"{seconds['subwords'] / seconds['clx']:.1f}" if "subwords" in seconds else ""
    return [*(f"{seconds['fastText'] / seconds[name]:.1f}" for name in ("clx", "detecting")), subwords]


def _each(call: Callable[[list[str]], object], batches: list[list[str]]) -> None:
    for batch in batches:
        call(batch)
