"""The cross-lingual methods on News, and Ferreira's tables and figures on the corpora that are at hand."""

import re
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import clx
from benchmarks import aspects, corpora
from benchmarks.figures import curve, panels, save
from benchmarks.sweeps import options, sweep
from benchmarks.tables import cell, markdown
from benchmarks.timing import measure
from clx.evaluation.outcome import Outcome
from clx.methods.sentcca import SentCca
from clx.threads import thread_count

DIRECTIONS = (("eng", "hau"), ("hau", "eng"))
TUNINGS = {"source": "documents", "target": "dev"}
WORDS = ("january", "president", "said", "oil", "microsoft", "market")

# The presets, cut down to what two cores do in minutes.
_SHORT = ("features.min_texts=2", "optimizer.steps=200")
PRESETS = {
    "split": (*_SHORT, "method.iterations=300", "+tuning.grid={method.ridge:[1e-7,1e-6]}"),
    "sentcca": (*_SHORT, "method.lsa_dimensions=300", "+tuning.grid={method.ridge:[1e-4,1e-2]}"),
    "lrcj_frob": (*_SHORT, "method.ridge=1e-7", "+tuning.grid={method.mu:[0.01,0.1]}"),
    "lrcj_l1": (*_SHORT, "method.ridge=1e-6", "+tuning.grid={method.mu:[0.003,0.03]}"),
}


def accuracy(outcome: Outcome) -> float:
    return float(outcome["test"]["mean"]["accuracy"])


def news_sweep(given: Namespace, settings: Iterable[str], key: str, values: Any) -> dict[Any, list[Outcome]]:
    return sweep(["data=masakhanews", f"data.root={given.root}", *settings, *given.settings], key, values, given.seeds)


def between(given: Namespace, source: str, target: str) -> list[str]:
    """News from one language to the other. Each trains on its `test.tsv`, as that is its larger file."""
    folder = given.root / "masakhanews"
    return [
        f"data.train={folder / source}/test.tsv",
        f"data.language={source}",
        f"data.languages=[{target}]",
        f"data.parallel=[{given.root}/mafand/en-hau,{given.root}/ntrex/*.eng.txt,{given.root}/ntrex/*.hau.txt]",
        "~data.test",
        f"+data.test={{{target}:{folder / target}/test.tsv}}",
        f"data.dev={{{target}:{folder / target}/dev.tsv}}",
    ]


def news(given: Namespace) -> None:
    """Every cross-lingual method at its defaults."""
    methods = ["lrcj_frob", "lrcj_l1", "split", "projected", "glossed", "sentcca", "source_only", "majority"]
    rows = []
    for name, runs in news_sweep(given, [], "method", methods).items():
        languages = runs[0]["test"]["languages"]
        each = [fmean(run["test"]["languages"][code]["accuracy"] for run in runs) for code in languages]
        rows.append([f"`{name}`", *(f"{100 * value:.1f}" for value in each), cell(map(accuracy, runs))])
    markdown(["method", *languages, "mean"], rows)


def table(given: Namespace) -> None:
    """Table 1: the methods in both directions, tuned on the source and on the target."""
    columns: dict[str, dict[str, str]] = {}
    for source, target in DIRECTIONS:
        data = between(given, source, target)
        column = columns[f"{source}→{target}"] = {}
        for name, runs in news_sweep(given, data, "method", ["majority", "glossed", "lrcj_frob"]).items():
            column[f"`{name}`, clx's defaults"] = cell(map(accuracy, runs))
        for name, settings in PRESETS.items():
            preset = [*data, f"experiment=ferreira_{name}", "~tuning.grid", *settings]
            tuned = news_sweep(given, preset, "tuning.by", TUNINGS.values())
            for tuning, runs in zip(TUNINGS, tuned.values(), strict=True):
                column[f"`ferreira_{name}`, {tuning} tuning"] = cell(map(accuracy, runs))
    markdown(["", *columns], ([name, *(cells[name] for cells in columns.values())] for name in column))


def sentcca(given: Namespace) -> None:
    """Figure 3: SentCCA's accuracy against k."""
    figure, [panel] = panels(1)
    for source, target in DIRECTIONS:
        preset = ["experiment=ferreira_sentcca", "tuning.grid=null", *PRESETS["sentcca"][:-1]]
        sizes = (2, 5, 10, 20, 40, 80)
        runs = news_sweep(given, [*between(given, source, target), *preset], "method.dimensions", sizes)
        curve(panel, f"{source}→{target}", runs, lambda outcome: 100 * accuracy(outcome))
    panel.set(xlabel="k", ylabel="accuracy, %")
    panel.legend()
    save(figure, "ferreira-sentcca")


def dimensions(given: Namespace) -> None:
    """Table 3: `lrcj_l1` at three values of k. μ·‖DA‖₁ grows with √k at equal scores, so μ shrinks to match."""
    sizes, rows = (4, 40, 128), []
    for k in sizes:
        preset = ["experiment=ferreira_lrcj_l1", "tuning.grid=null", *PRESETS["lrcj_l1"][:-1]]
        preset += [f"method.dimensions={k}", f"method.mu={0.03 * (40 / k) ** 0.5:.3f}"]
        runs = news_sweep(given, [*between(given, *DIRECTIONS[0]), *preset], "tuning.by", TUNINGS.values())
        rows.append([str(k), *(cell(map(accuracy, outcomes)) for outcomes in runs.values())])
    markdown(["k", *(f"{name} tuning" for name in TUNINGS)], rows)


def words(given: Namespace) -> None:
    """Table 2: the nearest English and German words, by the distance between SentCCA's vectors."""
    overrides = ["data=sib200", "data.languages=[de]", "data.test=null", "experiment=ferreira_sentcca"]
    chosen = aspects.settings(given.root, *overrides, *given.settings)
    method, task = chosen.method, aspects.last_task(chosen)
    assert isinstance(method, SentCca)
    space = method.featurise(task, chosen.features, thread_count(chosen.threads))
    vectors = method.word_vectors(space)(np.ones_like(task.held_out_pairs))
    rows = [[word] for word in WORDS]
    asked = space.source.phi.matrix(WORDS) @ vectors[space.source.rows]
    for side, texts in ((space.source, task.sources), (space.target, task.targets)):
        counts = Counter(word for text in texts for word in re.findall(r"[^\W\d]+", text.lower()))
        known = [word for word, _ in counts.most_common(10_000)]
        found = side.phi.matrix(known) @ vectors[side.rows]
        for row, vector in zip(rows, asked, strict=True):
            row.append(", ".join(known[at] for at in np.linalg.norm(found - vector, axis=1).argsort()[:6]))
    markdown(["", "English", "German"], rows)


def features(given: Namespace) -> None:
    """Each kind of features: the default method's accuracy on `dev.tsv`."""
    kinds = ("ngrams", "words", "stems", "sentencepiece", "paper")
    documents = {code: corpora.news(given.root, code, "dev") for code in corpora.TARGETS}
    texts = {code: list(map(corpora.article, stories)) for code, stories in documents.items()}
    with tempfile.TemporaryDirectory() as folder:
        data = ["data=masakhanews", f"data.root={given.root}", "data.test=null", f"hydra.run.dir={folder}/run"]
        for kind in kinds:
            measure([*corpora.CLX, "train", *data, f"features={kind}", f"output={folder}/{kind}", *given.settings])
        models = {kind: clx.load(Path(folder, kind)) for kind in kinds}
        rows = []
        for kind, model in models.items():
            right = fmean(
                np.mean(np.array(model.predict(texts[code], code)) == [row["category"] for row in documents[code]])
                for code in corpora.TARGETS
            )
            rows.append([f"`{kind}`", f"{100 * right:.1f}"])
    markdown(["features", "accuracy"], rows)


def main() -> None:
    commands = {command.__name__: command for command in (news, table, sentcca, dimensions, words, features)}
    given = options(__doc__, commands)
    commands[given.command](given)


if __name__ == "__main__":
    main()
