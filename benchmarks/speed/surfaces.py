"""Explanations, `clx info`, `clx.Classifier` and help, on small and large input."""

import csv
import math
import time
from collections.abc import Callable
from functools import partial

import clx
from benchmarks.corpora import CLX, article, news
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import measure, race
from clx.data.settings import SAMPLE


def run(inputs: Inputs) -> None:
    documents = news(inputs.root, "eng", "test")
    _, *tickets = csv.reader((SAMPLE / "tickets.csv").read_text("utf-8").splitlines())
    small, large = (clx.Classifier(language="en", device="cpu", threads=inputs.threads) for _ in range(2))
    fit_small = partial(
        small.fit, [text for text, _ in tickets], [label for _, label in tickets], SAMPLE / "memory.tsv"
    )
    fit_large = partial(
        large.fit, list(map(article, documents)), [row["category"] for row in documents], inputs.root / "mafand/en-swa"
    )
    rows = []
    for name, fit in (("the sample, with imports", fit_small), ("the sample", fit_small), ("News, Swahili", fit_large)):
        started = time.perf_counter()
        fit()
        rows.append([name, f"{time.perf_counter() - started:.2f}"])
    markdown(["Classifier.fit", "s"], rows)

    model, (articles, sentences) = large.set_params(threads=1).model_, inputs.texts("sw").values()
    many = sentences * math.ceil(5 * inputs.scale)
    rows = []
    for name, texts, calls in (("sentence", sentences[:1], 1000), ("sentences", many, 1), ("articles", articles, 1)):
        rivals: list[Callable[[list[str]], object]] = [partial(model.predict, threads=1), large.predict]
        seconds = race({str(n): partial(_repeat, rival, texts, calls) for n, rival in enumerate(rivals)}, 7).values()
        plain, wrapped = (duration / calls for duration in seconds)
        rows.append([f"{len(texts):,} {name}", f"{1e3 * plain:.3f}", f"{1e3 * wrapped:.3f}", f"{wrapped / plain:.2f}"])
    markdown(["Swahili, one thread", "model.predict, ms", "Classifier.predict, ms", "ratio"], rows)

    given = {"a sentence": sentences[0], "an article": articles[0], "100 articles as one": " ".join(articles[:100])}
    seconds = race({name: partial(model.explain, text) for name, text in given.items()}, 3).values()
    rows = [
        [name, f"{len(given[name]):,}", f"{1e3 * duration:.1f}"] for name, duration in zip(given, seconds, strict=True)
    ]
    markdown(["model.explain", "characters", "ms"], rows)

    commands = {"--help": ["--help"]}
    for name, classifier in (("sample", small), ("News", large)):
        classifier.save(folder := str(inputs.folder / f"surfaces-{name}"))
        text = tickets[0][0] if classifier is small else articles[0]
        commands |= {f"explain, {name}": ["explain", folder, text], f"info, {name}": ["info", folder]}
    times = race({name: partial(measure, [*CLX, *arguments]) for name, arguments in commands.items()}, 3)
    markdown(["clx, whole process", "s"], ([name, f"{duration:.2f}"] for name, duration in times.items()))


def _repeat(predict: Callable[[list[str]], object], texts: list[str], calls: int) -> None:
    for _ in range(calls):
        predict(texts)
