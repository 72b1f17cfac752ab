"""How far a score on labelled documents may be from the truth, and how sure an answer must be to be precise."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

PRECISIONS = (0.8, 0.9, 0.95)
Z = 1.96  # for 95%
_CUTS = np.r_[np.arange(100) / 100, 0.995, 0.999, 0.9999]


class Threshold(TypedDict):
    precision: float
    """The share of the kept answers that is to be right."""
    min_confidence: float | None
    """None if no threshold reaches that."""
    kept: float
    """The share of all the documents that keep their answer."""


def interval(hits: NDArray[np.floating], totals: NDArray[np.floating]) -> list[float]:
    """Wilson's 95% interval for `Σ hits / Σ totals`, where each document has an entry in both.

    A ratio such as micro-F1 is taken for a share of so many trials as would give it the same variance.
    """
    total = float(totals.sum())
    if not total:
        return [0.0, 1.0]
    share = float(hits.sum()) / total
    variance = float(np.square(hits - share * totals).sum()) / total**2
    return wilson(share, min(share * (1 - share) / variance, total) if variance else int(np.count_nonzero(totals)))


def wilson(share: float, trials: float) -> list[float]:
    middle, spread = share + Z**2 / (2 * trials), Z * np.sqrt((share * (1 - share) + Z**2 / (4 * trials)) / trials)
    return (np.array([middle - spread, middle + spread]) / (1 + Z**2 / trials)).clip(0, 1).tolist()  # type: ignore[no-any-return]


def thresholds(confidences: Sequence[float | None], right: Sequence[bool]) -> list[Threshold]:
    """The lowest `--min-confidence` for each of PRECISIONS. One wrong answer is added, as new documents will differ."""
    given = np.array(confidences, float).round(4)  # as `clx predict` writes them
    answered = ~np.isnan(given)
    if not answered.any():
        return []
    parts = given[answered], given[answered & np.array(right)]
    kept, hits = np.array([len(part) - np.sort(part).searchsorted(_CUTS) for part in parts])
    found = []
    for precision in PRECISIONS:
        reached = np.flatnonzero(hits >= precision * (kept + 1))
        cut, count = (float(_CUTS[reached[0]]), int(kept[reached[0]])) if len(reached) else (None, 0)
        found.append(Threshold(precision=precision, min_confidence=cut, kept=count / len(given)))
    return found
