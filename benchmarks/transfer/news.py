"""News in each way that a user might train on it: accuracy, calibration, and single topics against the rest."""

from collections import defaultdict
from statistics import fmean

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.tables import markdown
from benchmarks.transfer.options import Options
from benchmarks.transfer.systems import trained
from benchmarks.transfer.tasks import TASKS, Case, Rows
from clx.evaluation.metrics import calibration

_LABELS = 30


def run(options: Options) -> None:
    cases, rows = list(TASKS["News"](options.root, options.test)), defaultdict[str, list[float]](list)
    for case in cases:
        ways: dict[str, tuple[list[str] | None, Rows | None]] = {"No target text": (None, None)}
        ways["Adapted"] = case.scored.texts, None
        if case.spare:
            ways["Adapted to other documents"] = case.spare.texts, None
            ways[f"Adapted, with {_LABELS} labels"] = case.scored.texts, case.spare.sample(_LABELS)
        for name, (unlabelled, labelled) in ways.items():
            model = trained(case, unlabelled, labelled, **options.settings).model_
            labels, confidences, _ = model.classify(case.scored.texts, case.language)
            right = list(np.equal(labels, case.scored.labels))
            rows[name].append(fmean(right))
            rows[f"{name}: confidence"].append(fmean(filter(None, confidences)))
            rows[f"{name}: calibration error"].append((calibration(confidences, right) or {"error": np.nan})["error"])
        for topic in ("health", "sports"):
            single = _against_the_rest(case, topic)
            for name, unlabelled in (
                (f"{topic} or not: F1", None),
                (f"{topic} or not, adapted: F1", case.scored.texts),
            ):
                labels = trained(single, unlabelled, **options.settings).predict(case.scored.texts, case.language)
                rows[name].append(f1_score(single.scored.labels, labels, pos_label=topic))
    table = ([name, *(f"{100 * value:.1f}" for value in (*values, fmean(values)))] for name, values in rows.items())
    markdown(["News", *(case.name for case in cases), "mean"], table)


def _against_the_rest(case: Case, topic: str) -> Case:
    def relabelled(rows: Rows) -> Rows:
        return rows._replace(labels=[topic if label == topic else "other" for label in rows.labels])

    return case._replace(train=relabelled(case.train), scored=relabelled(case.scored))
