"""clx with an encoder, beside clx without one, and that encoder with logistic regression at its best setting."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.encoders import LABSE, PeerEncoder, opened
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.peers import best, score, tally
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case
from clx.data.memory import Pairs
from clx.evaluation.metrics import calibration

_USES = {"default": "unsure", "never": "never", "always": "always"}


def _halved(case: Case) -> Iterator[Case]:
    """For a task with no inbox. Each half of the scored documents is the other half's."""
    return (case._replace(spare=case.scored.half(first), scored=case.scored.half(1 - first)) for first in (0, 1))


# In each, `spare` is the inbox.
_VARIANTS: dict[str, Callable[[Case], Any]] = {
    "with the inbox": lambda case: [case],
    "skewed": Case.skewed,
    "an inbox of 300": lambda case: [case._replace(spare=case.inbox.sample(300))],
    "the inbox and no pairs": lambda case: [case._replace(pairs=Pairs([], []))],
    "no inbox": lambda case: [case._replace(spare=None)],
    "no inbox and no pairs": lambda case: [case._replace(spare=None, pairs=Pairs([], []))],
    "adapted": lambda case: [case._replace(spare=case.scored)],
    "adapted to other documents": _halved,
    "other documents and no pairs": lambda case: _halved(case._replace(pairs=Pairs([], []))),
}
_ROWS = {
    "Intents": ["with the inbox", "skewed", "an inbox of 300", "the inbox and no pairs", "no inbox"],
    "Banking": ["with the inbox", "skewed", "an inbox of 300"],
    "Tweets": ["with the inbox", "an inbox of 300", "no inbox and no pairs"],
    "Commands": ["no inbox and no pairs"],
    "Sentences": ["no inbox", "no inbox and no pairs"],
    "Short reviews": ["no inbox and no pairs", "other documents and no pairs", "no inbox"],
    "News": ["no inbox", "adapted", "adapted to other documents"],
    "Reviews": ["no inbox", "adapted to other documents"],
}


def run(options: Options) -> None:
    encoder, rows = PeerEncoder(options.settings.get("encoder.model", LABSE.name)), []
    for task in options.tasks or _ROWS:
        whole = list((TASKS | SHORT_TASKS)[task](options.root, options.test))[: 1 if task == "Reviews" else None]
        for variant in (name for name in _ROWS[task] if whole and name in (options.systems or [name])):
            cases, figures = [made for case in whole for made in _VARIANTS[variant](case)], defaultdict(list)
            for case in cases:
                for name, value in _measure(case, encoder, options.settings).items():
                    figures[name].append(value)
            _, peer = best(systems.encoded([encoder], adapted=False), cases)
            figures["peer"] = [score([counts]) for counts in peer]
            columns = ["none", "peer", *_USES, "encoded", "foretold", "confidence", "calibration error"]
            rows.append(
                [f"{task}, {variant}", *(f"{fmean(figures[name]):.1f}" if figures[name] else "" for name in columns)]
            )
            each = {name: np.round(figures[name], 1).tolist() for name in ("none", "peer", "default")}
            print(*rows[-1], each, sep=" | ", flush=True)
    markdown(["", "`encoder=none`", "Peer", "Default", "`never`", "`always`", *columns[5:]], rows)


def _measure(case: Case, encoder: PeerEncoder, settings: dict[str, Any]) -> dict[str, float]:
    """In per cent. `encoded` is the share of rows that the encoder answered, and `foretold` training's guess."""
    inbox, figures = case.spare.texts if case.spare else None, {}
    if case.pairs.source:
        figures["none"] = score([tally(case, systems.answers(case, systems.trained(case, inbox)))])
    classifier = systems.trained(case, inbox, **{"encoder.model": encoder.name, **settings})
    model = replace(classifier.model_, cascade=replace(classifier.model_.cascade, encoder=opened(encoder)))
    answers = {name: model.classify(case.scored.texts, case.language, encoder=use) for name, use in _USES.items()}
    for name, (labels, _, _) in answers.items():
        if any(label is not None for label in labels):
            figures[name] = score([tally(case, case.indicator(labels))])
    labels, confidences, _ = default = answers["default"]
    right = (case.indicator(labels) == case.indicator(case.scored.labels)).all(1).tolist()
    outcome, reliability = classifier.outcomes_.get(case.language), calibration(confidences, right)
    return figures | {
        "encoded": 100 * default.answered_by.count("encoder") / len(right),
        "foretold": 100 * (outcome["teaching"]["encoded"] if outcome else 1),
        "confidence": 100 * fmean(filter(None, confidences)),
        "calibration error": 100 * (reliability["error"] if reliability else np.nan),
    }
