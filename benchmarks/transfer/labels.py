"""What labelled target documents add: beside a linear SVM on them alone, and when `clx suggest` chooses them.

The method never sees such labels, so each language's transfer is trained once, and only the later stages run again.
"""

import csv
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.corpora import write_table
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.tasks import SEEDS, SHORT_TASKS, TASKS, Case, Rows
from clx.cli import suggest
from clx.data.corpus import Documents
from clx.stages.few_shot import few_shot
from clx.stages.settings import FewShotSettings
from clx.stages.split import Task

_CORPORA = ("Intents", "Banking", "Tweets", "Commands", "Sentences", "News", "Reviews")
_COUNTS, _SUGGESTED, _FEWEST_SCORED = (30, 200, 1000), 200, 100


def run(options: Options) -> None:
    found: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for corpus in [name for name in _CORPORA if name in (options.tasks or _CORPORA)]:
        for case in (TASKS | SHORT_TASKS)[corpus](options.root, options.test):
            classifier = systems.trained(case.with_pairs(20_000), **options.settings)
            variants = {"": case} | ({", skewed": next(case.skewed())} if corpus == "Tweets" else {})
            for name, variant in variants.items():
                for count in _COUNTS:
                    for labelled, scored in _draws(variant, count):
                        both = _ours(case, classifier, labelled, scored), _svm(labelled, scored)
                        found[corpus + name][f"{count:,}"].append(both)
            for seed in range(SEEDS if corpus in ("Intents", "Banking") else 0):
                pool = case.inbox.sample(len(case.inbox.texts) * 9 // 10, seed)
                choices = _suggested(case, classifier, pool), pool.sample(_SUGGESTED)
                first, second = (_ours(case, classifier, labelled, case.scored) for labelled in choices)
                found[corpus]["suggested"].append((first, second))
    columns = [*(f"{count:,}" for count in _COUNTS), "suggested"]
    cells = (
        [name, *("; ".join(f"{fmean(side):.1f}" for side in zip(*row[column], strict=True)) for column in columns)]
        for name, row in found.items()
    )
    markdown(["clx; the SVM", *columns[:-1], f"{_SUGGESTED} suggested; at random"], cells)


def _draws(case: Case, count: int) -> Iterator[tuple[Rows, Rows]]:
    """From the inbox. A task with none gives up some of its scored documents."""
    classes = case.classes
    known = case.inbox.at(row for row, label in enumerate(case.inbox.labels) if label in classes)
    for seed in range(SEEDS):
        pool = known.sample(len(known.texts), seed)
        if len(pool.texts) >= count + (0 if case.spare else _FEWEST_SCORED):
            yield pool.at(range(count)), case.scored if case.spare else pool.at(range(count, len(pool.texts)))


def _ours(case: Case, classifier: Any, labelled: Rows, scored: Rows) -> float:
    source, own, truth = (
        Documents(rows.texts, case.indicator(rows.labels).argmax(1)) for rows in (case.train, labelled, scored)
    )
    task = replace(Task.build(["en"], len(case.classes), {"en": source}, {}), few_shot=own)
    head = few_shot(task, classifier.model_.heads[case.language], [], FewShotSettings(), 1).head
    return 100 * fmean(head.log_odds(truth.texts).argmax(1) == truth.labels)


def _svm(labelled: Rows, scored: Rows) -> float:
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    with warnings.catch_warnings(action="ignore"):  # of classes with one document
        return 100 * float(make_pipeline(vectoriser, LinearSVC(random_state=0)).fit(*labelled).score(*scored))


def _suggested(case: Case, classifier: Any, pool: Rows) -> Rows:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        classifier.save(folder / "model")
        inbox = write_table(
            folder / "inbox.csv", [{"text": text, "row": str(row)} for row, text in enumerate(pool.texts)]
        )
        output = folder / "out.csv"
        suggest.main(
            [str(folder / "model"), str(inbox), f"--language={case.language}", f"-n{_SUGGESTED}", f"-o{output}"]
        )
        with output.open(encoding="utf-8", newline="") as file:
            return pool.at(int(row["row"]) for row in csv.DictReader(file))
