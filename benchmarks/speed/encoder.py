"""A model that LaBSE taught, beside sentence-transformers at its defaults. This part downloads LaBSE."""

from functools import partial
from typing import Any

import torch
from sentence_transformers import SentenceTransformer

import clx
from benchmarks.corpora import short_texts
from benchmarks.encoders import LABSE
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import race
from clx.model.cascade import USES

_TASKS = {"Intents": ("intents/xho", "xh", "data.languages=xho"), "Banking": ("banking/ar", "ar")}
_TEXTS = 640


def run(inputs: Inputs) -> None:
    torch.set_num_threads(inputs.threads)
    peer, rows = SentenceTransformer(LABSE.name, device=inputs.device), []
    for task, (folder, code, *settings) in _TASKS.items():
        model = clx.load(inputs.model(task, f"data={task.lower()}", "encoder=labse", *settings))
        texts, labels = short_texts(inputs.root / "short-texts" / folder, "test")
        some = texts[:: len(texts) // _TEXTS][:_TEXTS]
        for size in (_TEXTS, 1):
            calls = [some[at : at + size] for at in range(0, _TEXTS, size)][:: 1 if size > 1 else 10]
            rivals = {use: partial(model.predict, language=code, threads=inputs.threads, encoder=use) for use in USES}
            seconds = race({name: partial(_each, call, calls) for name, call in {"": peer.encode, **rivals}.items()}, 3)
            count, theirs = sum(map(len, calls)), seconds.pop("")
            cells = (f"{count / ours:,.0f} ({theirs / ours:,.1f}×)" for ours in seconds.values())
            rows.append([f"{task}, {size} in each call", f"{count / theirs:.0f}", *cells])

        assert model.cascade
        head = model.cascade.heads[code]
        for name, vectors in (
            ("clx", model.cascade.encoder.encode(texts, inputs.threads)),
            ("float32", peer.encode(texts)),
        ):
            answers = head.scores(texts, vectors, inputs.threads).argmax(1)
            right = sum(model.classes[answer] == label for answer, label in zip(answers, labels, strict=True))
            print(f"{task}: `always` scores {right / len(labels):.1%} on the vectors of {name}.")
    markdown(["Texts a second", "sentence-transformers", *(f"`{use}`" for use in USES)], rows)


def _each(call: Any, batches: list[list[str]]) -> None:
    for batch in batches:
        call(batch)
