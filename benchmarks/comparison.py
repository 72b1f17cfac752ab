"""Simulate comparisons of two models: how often the interval holds the truth, and how often `fail_if_worse` fails."""

import argparse
from itertools import product

import numpy as np

from benchmarks.tables import markdown
from clx.evaluation.paired import Paired, judge

_CLASS_SHARES = np.array([0.5, 0.3, 0.2, 0.2, 0.1, 0.1, 0.05, 0.05])


def simulated(random: np.random.Generator, rows: int, broken: float, fixed: float, multilabel: bool) -> Paired:
    """These shares of the rows are spoilt for only the new model and for only the old one, and a tenth for both.

    A spoilt row is wrong. With several labels, each of its decisions is wrong with a chance of 0.2.
    """
    kinds = random.choice(4, rows, p=[fixed, broken, 0.1, 0.9 - fixed - broken])
    spoilt = np.array([kinds == 0, kinds == 1]) | (kinds == 2)
    if not multilabel:
        return Paired(1.0 - spoilt, np.ones((2, rows)))
    truth, flipped = random.random((2, rows, len(_CLASS_SHARES)))
    given = (truth := truth < _CLASS_SHARES) ^ ((flipped < 0.2) & spoilt[:, :, None])
    return Paired(2.0 * (given & truth).sum(2), 1.0 * given.sum(2) + truth.sum(1))


def coverage(random: np.random.Generator, trials: int, sizes: list[int], multilabel: bool) -> list[float]:
    """One figure for each size, and each of several pairs of models."""
    found = []
    for shares in (0.005, 0.0), (0.02, 0.02), (0.05, 0.01), (0.1, 0.1), (0.3, 0.05):
        old, new = simulated(random, 400_000, *shares, multilabel).scores()
        for rows in sizes:
            lows, highs = np.array([simulated(random, rows, *shares, multilabel).interval() for _ in range(trials)]).T
            found.append(float(np.mean((lows <= new - old) & (new - old <= highs))))
    return found


def failures(
    random: np.random.Generator, trials: int, languages: int, rows: int, loss: float, multilabel: bool
) -> float:
    """Each model alone gets 5% of the rows wrong. In one language, the new one also spoils the share `loss`."""
    count = 0
    for _ in range(trials):
        parts = [simulated(random, rows, 0.05 + loss * (at == 0), 0.05, multilabel) for at in range(languages)]
        whole = Paired(*map(np.hstack, zip(*parts, strict=True)))
        count += "worse" in judge(parts) + judge([whole])
    return count / trials


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.comparison", description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each figure (default: 2000)")
    trials, random = parser.parse_args().trials, np.random.default_rng(0)
    measures = {"accuracy": False, "micro-F1": True}
    covered = ((name, coverage(random, trials, [20, 100, 1000], several)) for name, several in measures.items())
    markdown(
        ["Measure", "Least coverage", "Mean coverage"],
        ([name, f"{min(found):.1%}", f"{np.mean(found):.1%}"] for name, found in covered),
    )
    losses = 0, 0.05, 0.1, 0.2
    markdown(
        ["Measure", "Languages", "Rows in each", *(f"Fails at a loss of {loss:.0%}" for loss in losses)],
        (
            [name, str(languages), str(rows)]
            + [f"{failures(random, trials, languages, rows, loss, measures[name]):.1%}" for loss in losses]
            for name, languages, rows in product(measures, (1, 8, 40), (100, 500))
        ),
    )


if __name__ == "__main__":
    main()
