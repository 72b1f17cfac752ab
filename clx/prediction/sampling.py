"""Testing a stream of any length for drift, by a sample of its texts."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from clx.model.cascade import EncoderUse
from clx.model.classifier import Model
from clx.model.drift import ENOUGH, FEWEST, Drift, compare, observe

SAMPLED_CHARACTERS = 20_000  # of each text
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, whose multiples spread evenly

Sampled = tuple[str, str | None, str | None]
"""A text, the language that was stated for all texts of its call, and the one that was stated for it alone."""


class EvenSample:
    """The ENOUGH texts whose places have the lowest hashes, however the stream is cut into blocks."""

    def __init__(self) -> None:
        self._kept: list[tuple[int, str, str | None]] = []
        self._seen, self._limit = 0, np.iinfo(np.uint64).max

    def add(self, texts: Sequence[str], languages: Sequence[str | None]) -> None:
        hashes = np.arange(self._seen, self._seen + len(texts), dtype=np.uint64) * _GOLDEN
        rows = np.flatnonzero(hashes < self._limit)
        for row in rows[np.argsort(hashes[rows])[:ENOUGH]].tolist():
            self._kept.append((int(hashes[row]), texts[row][:SAMPLED_CHARACTERS], languages[row]))
        self._seen += len(texts)
        if len(self._kept) > ENOUGH:
            self._kept = sorted(self._kept)[:ENOUGH]
            self._limit = self._kept[-1][0]

    @property
    def texts(self) -> list[str]:
        """The sampled texts in order of their hashes, so that every prefix is an even sample too."""
        return [text for _, text, _ in sorted(self._kept)]

    def drift(self, model: Model, language: str | None, encoder: EncoderUse) -> Drift | None:
        return drift_of(model, [(text, language, own) for _, text, own in sorted(self._kept)], encoder)


def drift_of(model: Model, sample: Collection[Sampled], encoder: EncoderUse) -> Drift | None:
    if model.summary is None or len(sample) < FEWEST:
        return None
    groups = defaultdict[str | None, list[tuple[str, str | None]]](list)
    for text, common, own in sample:  # The model that took the texts may have had other languages.
        groups[common if common in model.heads else None].append((text, common or own))
    observations = []
    for common, rows in groups.items():
        texts, each = map(list, zip(*rows, strict=True))
        observations.append(observe(model, texts, common or (each if any(each) else None)))
    return compare(model, np.concatenate(observations), encoder)
