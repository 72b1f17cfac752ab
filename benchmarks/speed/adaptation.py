"""Whole processes of `clx train` with unlabelled documents, and of `clx suggest`, at two sizes."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.corpora import CLX
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import measure

_SIZES = (0, 100_000, 1_000_000)


def run(inputs: Inputs) -> None:
    rows, model = [], inputs.folder / "adapted"
    job = "data=webis", "data.test=null", "data.most_pairs=40000", f"output={model}"
    for count in (int(inputs.scale * size) for size in _SIZES):
        inbox = inputs.made(f"inbox-{count}.txt", partial(_write, inputs, count))
        used = [measure(inputs.train_command(*job, *[f"data.unlabelled={inbox}"] * bool(count)))]
        used += [measure([*CLX, "suggest", str(model), str(inbox)])] if count else []
        cells = [cell for usage in used for cell in (f"{usage.seconds:.1f}", f"{usage.memory / 1e9:.2f}")]
        rows.append([f"{count:,}", *cells, *[""] * (4 - len(cells))])
    markdown(["unlabelled documents", "clx train, s", "peak GB", "clx suggest, s", "peak GB"], rows)


def _write(inputs: Inputs, count: int, path: Path) -> None:
    """Each document is two sentences of German reviews, which lie near each other."""
    sentences, generator = inputs.german["sentences"], np.random.default_rng(0)
    firsts = generator.integers(len(sentences) - 50, size=count)
    seconds = firsts + generator.integers(1, 50, size=count)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{sentences[one]} {sentences[other]}\n" for one, other in zip(firsts, seconds, strict=True))
