"""Whole `clx predict` and `clx evaluate` processes, beside fastText's command line."""

import csv
import io
import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from benchmarks.corpora import CLX, write_table
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.predict import peer
from benchmarks.tables import markdown
from benchmarks.timing import measure, race
from clx.data.parallel import read_memory

_USUAL, _LARGE = 2e8, 1e9  # bytes of text
_FORMATS = {"lines": ".txt", "CSV": ".csv", "JSON Lines": ".jsonl", "Parquet": ".parquet"}


def run(inputs: Inputs) -> None:
    model = inputs.model("reviews", "data=webis")
    german = read_memory(inputs.root / "en-de", "utf-8").pairs("en", "de").target
    rival = inputs.made("reviews.bin", lambda path: peer(inputs, german, 2).save_model(str(path)))
    markdown(["clx predict, one thread", "s", "MB of text a second", "× fastText"], _formats(inputs, model, rival))
    markdown(
        ["large files", "s on one thread", f"speed-up on {inputs.threads}", "peak MB"], _large_files(inputs, model)
    )

    line = inputs.made("line.txt", lambda path: path.write_text("Ein wunderbares Buch\n"))
    commands = {"clx": [*CLX, "predict", model, line], "fastText": ["fasttext", "predict-prob", rival, line]}
    seconds = race({name: partial(measure, command) for name, command in commands.items()}, rounds=7)
    markdown(["one line, whole process", "s"], ([name, f"{duration:.2f}"] for name, duration in seconds.items()))

    rows = []
    labelled = [{"text": text, "label": "positive", "language": "de"} for text in inputs.german["reviews"]]
    for documents in (labelled[:1], labelled, labelled * 10):
        file = write_table(inputs.folder / "labelled.csv", documents)
        used = measure(
            [*CLX, "evaluate", f"model={model}", f"data.test={file}", f"hydra.run.dir={inputs.folder / 'run'}"]
        )
        rows.append([f"{len(documents):,}", f"{used.seconds:.1f}", f"{used.memory / 1e6:.0f}"])
    markdown(["clx evaluate, reviews", "s", "peak MB"], rows)


def _formats(inputs: Inputs, model: Path, rival: Path) -> Iterator[list[str]]:
    """fastText reads only lines, on one thread, and writes only labels. clx writes each row back."""
    for kind in inputs.german:
        lines = _file(inputs, kind, ".txt", _USUAL)
        commands: dict[str, list[object]] = {"fastText": ["fasttext", "predict-prob", rival, lines]}
        for name, suffix in _FORMATS.items():
            command = _predict(inputs, model, _file(inputs, kind, suffix, _USUAL), 1)
            commands |= {name: [*command, "--language=de"], f"{name}, detecting": command}
        seconds = race({name: partial(measure, command) for name, command in commands.items()}, rounds=3)
        for name, taken in seconds.items():
            rate = lines.stat().st_size / taken / 1e6
            yield [f"{kind}, {name}", f"{taken:.1f}", f"{rate:.0f}", f"{seconds['fastText'] / taken:.2f}"]


def _large_files(inputs: Inputs, model: Path) -> Iterator[list[str]]:
    for kind in inputs.german:
        for name, suffix in _FORMATS.items():
            file = _file(inputs, kind, suffix, _LARGE)
            one, more = (
                measure([*_predict(inputs, model, file, count), "--language=de"]) for count in (1, inputs.threads)
            )
            file.unlink()
            yield [
                f"{kind}, {name}",
                f"{one.seconds:.1f}",
                f"{one.seconds / more.seconds:.2f}",
                f"{more.memory / 1e6:.0f}",
            ]


def _predict(inputs: Inputs, model: Path, file: Path, threads: int) -> list[object]:
    """Lines become JSON Lines on standard output. A table is saved in its own format."""
    output = [] if file.suffix == ".txt" else ["-o", inputs.folder / f"out{file.suffix}"]
    return [*CLX, "predict", model, file, f"--threads={threads}", *output]


def _file(inputs: Inputs, kind: str, suffix: str, size: float) -> Path:
    texts = inputs.german[kind]
    copies = math.ceil(inputs.scale * size / sum(len(text.encode()) + 1 for text in texts))
    return inputs.made(f"{kind}-{copies}{suffix}", partial(_write, texts, copies))


def _write(texts: list[str], copies: int, path: Path) -> None:
    if path.suffix == ".parquet":
        table = pa.table({"id": range(len(texts)), "text": texts})
        parquet.write_table(pa.concat_tables([table] * copies), path)
        return
    body = io.StringIO()
    if path.suffix == ".csv":
        csv.writer(body).writerows(enumerate(texts))
    elif path.suffix == ".jsonl":
        body.writelines(
            json.dumps({"id": at, "text": text}, ensure_ascii=False) + "\n" for at, text in enumerate(texts)
        )
    else:
        body.writelines(text + "\n" for text in texts)
    with path.open("wb") as file:
        file.writelines([b"id,text\r\n" * (path.suffix == ".csv"), *[body.getvalue().encode()] * copies])
