"""The SVM solver beside scikit-learn's liblinear, on Aspects, with the same objective and cores."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.svm import LinearSVC

from benchmarks.aspects import documents
from benchmarks.tables import markdown
from benchmarks.timing import race
from clx.devices import find_device
from clx.optim.svm import TOLERANCE, Svm, by_descent, by_primal_dual

_TOLERANCES = (0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4)


def liblinear(matrix: csr_array, positive: NDArray[np.bool_], cost: float, tolerance: float, threads: int) -> Svm:
    """It releases the GIL, so threads share the classes with nothing copied."""

    def fit(members: NDArray[np.bool_]) -> NDArray[np.float64]:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = LinearSVC(C=cost, loss="hinge", tol=tolerance, max_iter=10**6, random_state=0).fit(matrix, members)
        return np.append(svm.coef_, svm.intercept_)

    with ThreadPoolExecutor(threads) as pool:
        weights = np.stack(list(pool.map(fit, positive.T)), axis=1).astype(np.float32)
    return Svm(weights[:-1], weights[-1], np.nan)


def objective(matrix: csr_array, positive: NDArray[np.bool_], cost: float, svm: Svm) -> float:
    losses = np.maximum(0, 1 - np.where(positive, 1, -1) * (matrix @ svm.weights + svm.bias))
    return float((np.square(svm.weights, dtype=float).sum() + svm.bias @ svm.bias) / 2 + cost * losses.sum())


def compare(root: Path, features: str, cost: float, threads: int, primal_dual: str | None) -> list[list[str]]:
    task, matrix = documents(root, f"features={features}")
    positive, doubles = task.indicator, matrix.astype(np.float64)  # liblinear would convert them for each class.
    value = partial(objective, doubles, positive, cost)
    best = value(liblinear(doubles, positive, cost, 1e-5, threads))
    # liblinear gets the loosest tolerance at which it comes as near the optimum as clx promises to.
    loosest = next(
        tolerance
        for tolerance in _TOLERANCES
        if value(liblinear(doubles, positive, cost, tolerance, threads)) <= best * (1 + TOLERANCE)
    )
    rivals = {
        f"liblinear, tol={loosest}": partial(liblinear, doubles, positive, cost, loosest, threads),
        "clx": partial(by_descent, matrix, positive, cost, 0, threads),
    }
    if primal_dual:
        rivals[f"primal-dual on {primal_dual}"] = partial(
            by_primal_dual, matrix, positive, cost, find_device(primal_dual)
        )
    seconds = race(rivals, rounds=3)
    theirs = next(iter(seconds.values()))
    return [
        [
            features,
            f"{cost:g}",
            name,
            f"{value(rivals[name]()) / best - 1:.3%}",
            f"{duration:.2f}",
            f"{theirs / duration:.1f}×",
        ]
        for name, duration in seconds.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the corpora's folder")
    parser.add_argument("--features", nargs="+", default=["stems", "ngrams"])
    parser.add_argument("--cost", type=float, nargs="+", default=[1.0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--primal-dual", metavar="DEVICE", help="also time the GPU's algorithm, on cuda or cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    rows = [
        row
        for features in options.features
        for cost in options.cost
        for row in compare(options.root, features, cost, options.threads, options.primal_dual)
    ]
    markdown(["features", "C", "solver", "above the optimum", "seconds", "speed"], rows)


if __name__ == "__main__":
    main()
