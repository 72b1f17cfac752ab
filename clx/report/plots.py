"""Where the marks of a plot go, with both axes running from 0 to 1."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

_STRETCHES = 60


class Curve(NamedTuple):
    points: list[tuple[float, float]]
    low: float
    high: float
    steps: int
    last: float


class Panel(NamedTuple):
    """The scores of a sweep's jobs against one setting."""

    setting: str
    values: list[tuple[float, str]]
    jobs: list[tuple[float, float, Any]]
    best: list[tuple[float, float]]
    low: float
    high: float


def curve(values: Sequence[float]) -> Curve:
    """A long curve keeps the highest and the lowest of each stretch, so that no jump is lost."""
    heights, low, high = _scaled(values)
    size = math.ceil(len(values) / _STRETCHES)
    stretches = (range(start, min(start + size, len(values))) for start in range(0, len(values), size))
    kept = sorted({pick(stretch, key=values.__getitem__) for stretch in stretches for pick in (min, max)})
    return Curve([(at / max(len(values) - 1, 1), heights[at]) for at in kept], low, high, len(values), values[-1])


def panels(jobs: Sequence[Any]) -> list[Panel]:
    """Make a panel for each setting in which the scored jobs differ."""
    jobs = [job for job in jobs if job.value is not None]
    by_setting: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, job in enumerate(jobs):
        for setting, _, value in (override.partition("=") for override in job.settings):
            by_setting[setting][value].append(number)
    found = []
    for setting, members in by_setting.items():
        if len(members) > 1:
            heights, low, high = _scaled([job.value for job in jobs])
            values = [((at + 0.5) / len(members), value) for at, value in enumerate(sorted(members, key=_order))]
            marks = [(x, heights[number], jobs[number]) for x, value in values for number in members[value]]
            best = [(x, max(heights[number] for number in members[value])) for x, value in values]
            found.append(Panel(setting, values, marks, best, low, high))
    return found


def centred(values: Iterable[float], reach: float) -> list[float]:
    """Places on an axis that runs from `−reach` to `reach`. Values beyond it go at its ends."""
    return [min(max((1 + value / reach) / 2, 0), 1) for value in values]


def polyline(points: Iterable[Sequence[float]], width: int, height: int) -> str:
    return " ".join(f"{width * x:.0f},{height - height * y:.1f}" for x, y in points)


def _scaled(values: Sequence[float]) -> tuple[list[float], float, float]:
    low, high = min(values), max(values)
    if low == high:
        low, high = low - 0.01, high + 0.01
    return [(value - low) / (high - low) for value in values], low, high


def _order(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return math.inf, value
