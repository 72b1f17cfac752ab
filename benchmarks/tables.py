"""Results as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev


def summary(numbers: Iterable[float]) -> tuple[float, float]:
    """The mean and the standard deviation."""
    numbers = list(numbers)
    return fmean(numbers), stdev(numbers) if len(numbers) > 1 else 0.0


def cell(numbers: Iterable[float], scale: float = 100, digits: int = 1) -> str:
    mean, spread = summary(numbers)
    return f"{scale * mean:.{digits}f} ± {scale * spread:.{digits}f}"


def markdown(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()
