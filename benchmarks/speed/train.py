"""Whole `clx train` processes, and the same job by projected labels with fastText."""

import json
import sys
from collections.abc import Iterator

from benchmarks.corpora import write_table
from benchmarks.speed.inputs import PAPER_PAIRS, Inputs
from benchmarks.tables import markdown
from benchmarks.timing import measure


def run(inputs: Inputs) -> None:
    measure(inputs.train_command())  # The kernels are compiled once.
    markdown([f"clx train, {inputs.threads} threads, {inputs.device}", "s", "peak GB"], _jobs(inputs))
    if inputs.device == "cpu":
        markdown(["Reviews (books) through en-de", "s", "peak GB", "accuracy", "× clx"], _beside_fasttext(inputs))


def _jobs(inputs: Inputs) -> Iterator[list[str]]:
    jobs = {"the sample": ["data=sample"]}
    if inputs.device == "cpu":
        jobs["News, eight languages"] = ["data=masakhanews", "data.test=null"]
        jobs["Aspects, 148 classes"] = ["data=aspects", "data.test=null"]
        jobs["Short reviews, 148 classes"] = ["data=short_reviews", "data.test=null"]
    for times in (1, 10):
        documents, pairs = inputs.paper_scale(times)
        name = f"{times * inputs.scale * PAPER_PAIRS:,.0f} pairs"
        jobs[name] = [f"data.train={documents}", "data.language=en", f"data.parallel={pairs}"]
    for name, settings in jobs.items():
        used = measure(inputs.train_command(*settings))
        yield [name, f"{used.seconds:.1f}", f"{used.memory / 1e9:.2f}"]


def _beside_fasttext(inputs: Inputs) -> Iterator[list[str]]:
    files = []
    for language, split in (("en", "train"), ("de", "test")):
        rows = [
            {"text": row["text"], "label": str(float(row["label"]) > 3), "language": language}
            for row in inputs.reviews(language, "books", split)
        ]
        files.append(write_table(inputs.folder / f"{split}.csv", rows))
    pairs = inputs.root / "en-de"
    ours = measure(inputs.train_command(f"data.train={files[0]}", f"data.test={files[1]}", f"data.parallel={pairs}"))
    accuracy = json.loads((inputs.folder / "run" / "metrics.json").read_bytes())["test"]["mean"]["accuracy"]
    result = inputs.folder / "accuracy.txt"
    command = [sys.executable, "-m", "benchmarks.projected_fasttext", *files, pairs, f"--threads={inputs.threads}"]
    theirs = measure(command, result)
    for name, used, score in (
        ("clx", ours, accuracy),
        ("projected labels, fastText", theirs, float(result.read_text())),
    ):
        yield [
            name,
            f"{used.seconds:.1f}",
            f"{used.memory / 1e9:.2f}",
            f"{100 * score:.1f}",
            f"{used.seconds / ours.seconds:.1f}",
        ]
