"""Results as the figures of the docs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.tables import summary

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def curve(axes: Axes, name: str, runs: Mapping[Any, Sequence[Any]], measure: Callable[[Any], float]) -> None:
    """`measure` against the swept value, with its spread."""
    means, spreads = zip(*(summary(map(measure, outcomes)) for outcomes in runs.values()), strict=True)
    axes.errorbar(list(runs), means, spreads, label=name, marker="o", markersize=4, capsize=2)


def panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1.2 + 4 * count, 3.6), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def save(figure: Figure, name: str) -> None:
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=90)
    print(f"The figure is in {FIGURES / name}.png.")
