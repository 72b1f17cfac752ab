"""Prediction with each kind of features, on one thread."""

import pickle
from functools import partial

import numpy as np

from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import race
from clx.model.head import Head
from clx.text.featuriser import Features
from clx.text.phi import FeatureSettings
from clx.text.pieces import Pieces
from clx.text.stems import Stems

_KINDS: dict[str, FeatureSettings] = {
    "ngrams": Features(4, 2),
    "stems": Stems(2, True),
    "sentencepiece": Pieces(8000, 2),
}


def run(inputs: Inputs) -> None:
    def reviews(split: str) -> list[str]:
        return [row["text"] for domain in ("books", "dvd", "music") for row in inputs.reviews("de", domain, split)]

    training, new, rows = reviews("train")[::4], reviews("test"), []
    for name, kind in _KINDS.items():
        phi = kind.learn([("de", training)])
        head = Head(phi, np.ones((phi.size, 6), np.float32), np.zeros(6, np.float32))
        for texts in (new[::10], new):
            fresh = [pickle.loads(pickle.dumps(head)) for _ in range(4)]
            for copy in fresh:
                copy.scores(["a"])
            seconds = race({"first": partial(_first, fresh, texts), "again": partial(head.scores, texts)}, rounds=3)
            size = sum(len(text.encode()) for text in texts) / 1e6
            rows.append([name, f"{size:.1f}", *(f"{size / duration:.0f}" for duration in seconds.values())])
    markdown(["features", "MB of German reviews", "MB/s, every word new", "MB/s, words met before"], rows)


def _first(fresh: list[Head], texts: list[str]) -> None:
    fresh.pop().scores(texts)
