"""The tables and figures of Moreo, Esuli and Sebastiani, on Aspects."""

import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import binom, hypergeom

from benchmarks import aspects
from benchmarks.figures import curve, panels, save
from benchmarks.sweeps import options, sweep
from benchmarks.tables import cell, markdown, summary
from clx.evaluation.outcome import Outcome
from clx.methods.polylingual import PolyBow
from clx.optim.svm import train_svm

STEMS = ("features=stems", "features.min_texts=1")
LARGE_CLASSES = "data.reader.fewest_documents=67"  # Dense projections are slow, so their figures take 31 classes.
F1 = {"macro_f1": "macro-F1", "micro_f1": "micro-F1"}
SIZES = (500, 1000, 2500, 5000, 10_000)
DIMENSIONS = {
    "lri": SIZES,
    "ri": SIZES,
    "feature_selection": SIZES,
    "achlioptas": SIZES[:3],
    "cl_lsa": SIZES[:2],
    "mdm": (400,),
}


def run(given: Namespace, settings: list[str], key: str, values: Any) -> dict[Any, list[Outcome]]:
    return sweep(["data=aspects", f"data.root={given.root}", *settings, *given.settings], key, values, given.seeds)


def score(measure: str, language: str | None = None) -> Callable[[Outcome], float]:
    def of(outcome: Any) -> float:
        return float((outcome["test"]["languages"][language] if language else outcome["test"]["all"])[measure])

    return of


def f1_cells(runs: list[Outcome]) -> list[str]:
    return [cell(map(score(measure), runs)) for measure in F1]


def default(given: Namespace) -> None:
    """clx's own settings, for the default method and for two of the paper's."""
    runs = run(given, [], "method", ["lrcj_frob", "polybow", "lri"])
    markdown(["method", *F1.values()], ([name, *f1_cells(outcomes)] for name, outcomes in runs.items()))


def languages(given: Namespace) -> None:
    """Figure 1: what the other languages' documents add to each language."""
    methods = ["monobow", "polybow", "lri"]
    paper = run(given, [], "experiment", [f"moreo_{name}" for name in methods])
    tuned = run(given, [*STEMS, "tuning.grid={method.cost:[0.3,1,3]}"], "method", methods)
    rows = ([name, *f1_cells(paper[f"moreo_{name}"]), *f1_cells(tuned[name])] for name in methods)
    markdown(["method", *(f"{kind} {name}" for kind in ("paper's", "tuned") for name in F1.values())], rows)

    figure, axes = panels(len(F1))
    codes = list(tuned["lri"][0]["languages"])
    for panel, (measure, title) in zip(axes, F1.items(), strict=True):
        for at, name in enumerate(methods):
            for runs, alpha, label in ((tuned[name], 0.35, "tuned"), (paper[f"moreo_{name}"], 1, "paper's settings")):
                means, spreads = zip(*(summary(map(score(measure, code), runs)) for code in codes), strict=True)
                places = np.arange(len(codes)) + 0.27 * (at - 1)
                panel.bar(places, means, 0.25, yerr=spreads, color=f"C{at}", alpha=alpha, label=f"{name}, {label}")
        panel.set(xticks=range(len(codes)), xticklabels=codes, ylabel=title)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(methods))
    save(figure, "moreo-languages")


def dimensions(given: Namespace) -> None:
    """Figure 2: F1 against the number of dimensions."""
    shared = [*STEMS, LARGE_CLASSES]
    whole = run(given, shared, "method", ["polybow", "monobow"])
    runs = {
        name: run(given, [*shared, f"method={name}"], "method.dimensions", sizes) for name, sizes in DIMENSIONS.items()
    }
    rows = [[name, "all", *f1_cells(outcomes)] for name, outcomes in whole.items()]
    rows += [[name, f"{size:,}", *f1_cells(by_size[size])] for name, by_size in runs.items() for size in by_size]
    markdown(["method", "dimensions", *F1.values()], rows)

    figure, axes = panels(len(F1))
    for panel, (measure, title) in zip(axes, F1.items(), strict=True):
        for name, by_size in runs.items():
            curve(panel, name, by_size, score(measure))
        for (name, outcomes), style in zip(whole.items(), ("--", ":"), strict=True):
            panel.axhline(summary(map(score(measure), outcomes))[0], color="black", linestyle=style, label=name)
        panel.set(xscale="log", xlabel="dimensions", ylabel=title)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    save(figure, "moreo-dimensions")


def cost_of(given: Namespace) -> Callable[..., list[dict[str, float]]]:
    """A function from a method's settings to what its projection and its SVMs cost, for each seed."""
    task, documents = aspects.documents(given.root, *STEMS, LARGE_CLASSES, *given.settings)
    train_svm(documents, task.indicator, 1, task.device, 0, 1)  # This loads the kernels.

    def measure(*settings: str) -> list[dict[str, float]]:
        method = aspects.settings(given.root, *settings).method
        assert isinstance(method, PolyBow)
        costs = []
        for seed in range(given.seeds):
            started = time.process_time()
            matrix = method.project(documents, replace(task, seed=seed), np.ones(len(task.texts), bool)).documents
            train_svm(matrix, task.indicator, method.cost, task.device, seed, threads=1)
            seconds = time.process_time() - started
            costs.append(
                {"density": matrix.nnz / np.prod(matrix.shape), "non-zeros": matrix.nnz, "CPU seconds": seconds}
            )
        return costs

    return measure


def efficiency(given: Namespace) -> None:
    """Figure 3: the density and size of the training matrix, and the time to project it and train."""
    measure = cost_of(given)
    costs = {"polybow": measure("method=polybow")} | {name: measure(f"method={name}") for name in DIMENSIONS}
    formats = {"density": (100, 2), "non-zeros": (1e-6, 2), "CPU seconds": (1, 2)}
    rows = (
        [name, *(cell((one[key] for one in repeats), *formats[key]) for key in formats)]
        for name, repeats in costs.items()
    )
    markdown(["method", "density, %", "non-zeros, millions", "CPU seconds"], rows)

    figure, axes = panels(len(formats))
    for panel, key in zip(axes, formats, strict=True):
        means, spreads = zip(*(summary(one[key] for one in repeats) for repeats in costs.values()), strict=True)
        panel.barh(list(costs), means, xerr=spreads, log=True)
        panel.set(xlabel=key)
        panel.invert_yaxis()
    save(figure, "moreo-efficiency")


def orthogonal(size: int, non_zeros: int) -> float:
    """The probability that two index vectors are orthogonal: they share an even number of places, and half disagree."""
    shared = np.arange(0, non_zeros + 1, 2)
    return float(hypergeom.pmf(shared, size, non_zeros, non_zeros) @ binom.pmf(shared // 2, shared, 0.5))


def contours(given: Namespace) -> None:
    """Figure 4: random indexing over its dimensions and its non-zeros."""
    sizes, counts, measure = (1000, 3000, 10_000), (2, 10, 100), cost_of(given)
    f1, seconds, rows = [], [], []
    for count in counts:
        settings = ["method=ri", f"method.non_zeros={count}"]
        runs = run(given, [*STEMS, LARGE_CLASSES, *settings], "method.dimensions", sizes)
        f1.append([list(map(score("macro_f1"), runs[size])) for size in sizes])
        seconds.append([[cost["CPU seconds"] for cost in measure(*settings, f"method.dimensions={n}")] for n in sizes])
        rows.append([str(count), *map(cell, f1[-1])])
    markdown(["non-zeros", *(f"{size:,} dimensions" for size in sizes)], rows)

    fine = np.geomspace(sizes[0], sizes[-1], 30).round().astype(int), np.arange(counts[0], counts[-1] + 1)
    surfaces = {
        "macro-F1": (sizes, counts, np.mean(f1, axis=2)),
        "CPU seconds": (sizes, counts, np.mean(seconds, axis=2)),
        "probability of orthogonality": (*fine, np.vectorize(orthogonal)(*np.meshgrid(*fine))),
    }
    figure, axes = panels(len(surfaces))
    for panel, (title, surface) in zip(axes, surfaces.items(), strict=True):
        figure.colorbar(panel.contourf(*surface), ax=panel)
        panel.set(title=title, xscale="log", yscale="log", xlabel="dimensions", ylabel="non-zeros")
    save(figure, "moreo-contours")


def main() -> None:
    commands = {command.__name__: command for command in (default, languages, dimensions, efficiency, contours)}
    given = options(__doc__, commands)
    commands[given.command](given)


if __name__ == "__main__":
    main()
