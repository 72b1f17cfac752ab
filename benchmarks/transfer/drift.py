"""How often drift is raised on samples of a task's own unseen text, and of other tasks' text.

The other tasks' text is in the model's own language, except in the last column.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case, Rows, skew
from clx.model import drift
from clx.model.classifier import Model

_ROWS, _SAMPLES = 500, 100
_MOST_PAIRS, _MOST_TEXTS, _HELD_OUT = 20_000, 3000, 700
_KINDS = ("labels", "an inbox", "pairs alone")
_COLUMNS = ("same task", "same task, skewed", "other tasks", "a quarter from them", "other languages")

_Pools = dict[str, dict[str, list[str]]]
"""Texts by language and task."""


def run(options: Options) -> None:
    cases = {task: list(read(options.root, options.test)) for task, read in (TASKS | SHORT_TASKS).items()}
    pools: _Pools = defaultdict(dict)
    for task in cases:
        for case in cases[task]:
            pools["en"].setdefault(task, case.train.sample(_MOST_TEXTS).texts)
            pools[case.language].setdefault(task, case.scored.sample(_MOST_TEXTS).texts)
    rates: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    tasks = [task for task in options.tasks or cases if cases[task]]
    for task in tasks:
        for case in cases[task]:
            for kind, model, language, unseen in _models(case, options):
                found = []
                for column, name, rate in _rates(model, task, language, unseen, pools):
                    found.append(f"{name} {rate:.0%}")
                    for row in (task, "All"):
                        rates[kind, row, column].append(rate)
                print(f"{task}, {case.name}, {kind}: {', '.join(found)}", flush=True)
    rows = ((kind, task) for kind in _KINDS for task in [*tasks, "All"])
    cells = ([*row, *(_cell(rates[*row, column]) for column in _COLUMNS)] for row in rows)
    markdown(["the language has", "task", *_COLUMNS], cells)


def _cell(rates: list[float]) -> str:
    return f"{fmean(rates):.1%}" if rates else ""


def _models(case: Case, options: Options) -> Iterator[tuple[str, Model, str, Rows]]:
    """For each of _KINDS, a model, a language, and the documents in it that the model has not seen."""
    shuffled = case.train.sample(count := len(case.train.texts))
    held_out = min(count // 3, _HELD_OUT)
    case = case.with_pairs(_MOST_PAIRS)._replace(train=shuffled.at(range(held_out, count)))
    inbox, scored = (case.spare, case.scored) if case.spare else (case.scored.half(0), case.scored.half(1))
    settings: dict[str, Any] = {"assess.validated_documents": 1} | options.settings
    adapted, alone = (systems.trained(case, texts, **settings).model_ for texts in (inbox.texts, None))
    yield _KINDS[0], adapted, "en", shuffled.at(range(held_out))
    yield _KINDS[1], adapted, case.language, scored
    yield _KINDS[2], alone, case.language, Rows(scored.texts + inbox.texts, scored.labels + inbox.labels)


def _rates(model: Model, task: str, language: str, unseen: Rows, pools: _Pools) -> Iterator[tuple[str, str, float]]:
    """Each kind of traffic's column, its name, and the share of its samples that are raised."""
    generator, unseen = np.random.default_rng(0), unseen.sample(_MOST_TEXTS)

    same = drift.observe(model, unseen.texts)

    def drawn(pool: drift.Observations, count: int = _ROWS) -> drift.Observations:
        return generator.permutation(pool)[:count]

    def mixed(pool: drift.Observations) -> drift.Observations:
        own = drawn(same, _ROWS * 3 // 4)
        return np.concatenate([own, drawn(pool, len(own) // 3)])

    def skewed(pool: drift.Observations) -> drift.Observations:
        classes = list(dict.fromkeys([*model.classes, *map(str, unseen.labels)]))  # The model may lack a rare one.
        return drawn(pool[skew(classes, generator)(unseen)])

    def rate(draw: Callable[[drift.Observations], drift.Observations], pool: drift.Observations) -> float:
        found = (drift.compare(model, draw(pool)) for _ in range(_SAMPLES))
        return fmean(one.raised for one in found if one)

    yield _COLUMNS[0], "same", rate(drawn, same)
    if not model.multilabel and len(same) >= 4 * drift.FEWEST:
        yield _COLUMNS[1], "skewed", rate(skewed, same)
    for name in (name for name in pools[language] if name != task):
        other = drift.observe(model, pools[language][name])
        yield _COLUMNS[2], name, rate(drawn, other)
        yield _COLUMNS[3], f"a quarter {name}", rate(mixed, other)
    for code in (code for code in ("es", "ar") if code not in model.languages):
        for stated in (None, language):
            name = f"{code} tweets{f' as {stated}' if stated else ''}"
            yield _COLUMNS[4], name, rate(drawn, drift.observe(model, pools[code]["Tweets"], stated))
