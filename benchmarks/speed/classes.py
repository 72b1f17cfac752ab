"""Training and prediction with hundreds and thousands of classes, and the kinds of table that could hold them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import clx
from benchmarks.corpora import write_table
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import measure, race
from clx.model.head import Head
from clx.model.storage import FILE_NAME
from clx.optim.blocks import KEPT, by_blocks
from clx.sparse.table import AnyTable, dense

_MOST, _PAIRS = 5000, 5000
_LABELLED, _SCORED = (0, 1, 3, 5, 6), (2, 4)  # places in a passage
_JOINT = ("method.separate_from=null",)
_RANK = 40
_JOBS = [
    (100, ()),
    (200, _JOINT),
    (200, (f"method.dimensions={_RANK}", f"method.mu={_RANK}", f"method.ridge_scale={_RANK / 4}")),
    (200, ()),
    (500, ()),
    (1000, ()),
    (5000, ()),
]


class Passages:
    """A class is seven neighbouring sentences of news. Five are labelled in English, and two are scored in German."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._english, self._german = (
            (inputs.root / "en-de" / f"wmt.{code}").read_text("utf-8").split("\n")[:-1] for code in ("en", "de")
        )
        last = zip(self._english[-_PAIRS:], self._german[-_PAIRS:], strict=True)
        self._pairs = write_table(inputs.folder / "passage-pairs.csv", [{"en": en, "de": de} for en, de in last])

    def command(self, classes: int, output: Path, *settings: str) -> list[str]:
        rows = [{"text": text, "label": label} for text, label in self._rows(self._english, _LABELLED, classes)]
        documents = write_table(self._inputs.folder / "passages.csv", rows)
        data = f"data.train={documents}", "data.language=en", f"data.parallel={self._pairs}"
        return self._inputs.train_command(*data, f"output={output}", *settings)

    def scored(self, classes: int) -> tuple[list[str], list[str]]:
        rows = self._rows(self._german, _SCORED, classes)
        return [text for text, _ in rows], [label for _, label in rows]

    def accuracy(self, model: clx.Model) -> str:
        texts, labels = self.scored(len(model.classes))
        return f"{100 * np.mean(np.array(model.predict(texts, 'de'), object) == labels):.1f}"

    @staticmethod
    def _rows(side: list[str], places: tuple[int, ...], classes: int) -> list[tuple[str, str]]:
        passages = range(0, _MOST, _MOST // classes)
        return [(side[7 * passage + place], f"passage {passage}") for passage in passages for place in places]


def run(inputs: Inputs) -> None:
    measure(inputs.train_command("method.separate_from=2", "method.sparse_from=2"))  # The kernels are compiled once.
    passages = Passages(inputs)
    header = [f"classes, {inputs.threads} threads", "settings", "s", "peak GB", "accuracy", "MB", "µs a sentence"]
    markdown(header, _jobs(inputs, passages))
    markdown(["the table of 1,000 classes", "accuracy", "bytes a feature"], _tables(inputs, passages))


def _jobs(inputs: Inputs, passages: Passages) -> list[list[str]]:
    rows, calls, texts = [], {}, inputs.german["sentences"][:20_000]
    for number, (classes, settings) in enumerate(job for job in _JOBS if job[0] <= inputs.scale * _MOST):
        output = inputs.folder / f"passages-{number}"
        used, model = measure(passages.command(classes, output, *settings)), clx.load(output)
        costs = f"{used.seconds:.1f}", f"{used.memory / 1e9:.2f}"
        size = f"{(output / FILE_NAME).stat().st_size / 1e6:.1f}"
        rows.append([f"{classes:,}", " ".join(settings), *costs, passages.accuracy(model), size])
        calls[output.name] = partial(model.predict, texts, "de", 1)
    seconds = race(calls, rounds=5).values()
    return [[*row, f"{taken / len(texts) * 1e6:.1f}"] for row, taken in zip(rows, seconds, strict=True)]


def _tables(inputs: Inputs, passages: Passages) -> Iterator[list[str]]:
    """Each is made from the same dense table."""
    output = inputs.folder / "passages-dense"
    measure(passages.command(1000, output, "method.sparse_from=null"))
    model = clx.load(output)
    head = model.heads["de"]
    whole, classes = dense(head.table), len(model.classes)
    step = np.abs(whole).max(1, keepdims=True).clip(1e-9) / 127
    scores = head.scores(passages.scored(classes)[0])[0] - head.bias  # The basis suits the very texts that are scored.
    basis = np.linalg.svd(scores, full_matrices=False)[2][: 2 * KEPT].T
    tables: list[tuple[str, AnyTable, int]] = [
        ("dense, float16", whole, 2 * classes),
        ("dense, 8 bits", np.round(whole / step) * step, classes),
        (f"of rank {2 * KEPT}", whole @ basis @ basis.T, 4 * KEPT),
        ("sparse", by_blocks(lambda block: whole[:, block], whole.shape, sparse=True), 4 * KEPT),
    ]
    for name, table, size in tables:
        heads: dict[str, Head] = {**model.heads, "de": replace(head, table=table)}
        yield [name, passages.accuracy(replace(model, heads=heads)), f"{size:,}"]
