"""Two models on the same labelled documents: the difference in each language, and the rows that changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from clx.data.checks.overlap import overlapping
from clx.data.labelled import Labelled
from clx.errors import abridged, require
from clx.evaluation.compared import ComparedModel
from clx.evaluation.metrics import Case, by_language, cases_of, in_turn, listed_labels, mark, respelt
from clx.evaluation.paired import Judgement, Paired, judge
from clx.model.cascade import MIXED
from clx.model.classifier import Model

ChangeKind = Literal["fixed", "broken", "still_wrong"]
_MOST_LISTED = 5  # labels, in a note


class Difference(TypedDict):
    documents: int
    old: float
    new: float
    """Accuracy, or micro-F1 for multi-label data."""
    difference: float
    """The new score minus the old."""
    interval: list[float]
    p_value: float
    """One-sided, in the direction of the difference, and not corrected for the number of languages."""
    verdict: Judgement
    fixed: int
    broken: int
    still_wrong: int
    """The rows whose answer changed from one wrong one to another. With several labels, right means all right."""


class Given(TypedDict):
    """What one model made of a document."""

    answer: list[str] | None
    confidence: float | None
    language: str | None


class Change(TypedDict):
    kind: ChangeKind
    document: int
    """Its place among the labelled documents that were read. The text stays out, as scores get passed on."""
    file: str
    line: int | None
    record: int | None
    """`Item` defines these."""
    language: str
    truth: list[str]
    old: Given
    new: Given


class Comparison(TypedDict):
    models: dict[str, str]
    multilabel: bool
    worse: bool
    """Whether that is the verdict overall, or in any language."""
    languages: dict[str, Difference]
    all: Difference
    notes: list[str]
    changes: list[Change]


class _Results(NamedTuple):
    """One model's, with an entry for each document that is compared."""

    cases: list[Case]
    confidences: list[float | None]
    languages: list[str | None]

    def given(self, at: int) -> Given:
        answer = self.cases[at][1]
        labels = None if answer is None else list(answer)
        return Given(answer=labels, confidence=self.confidences[at], language=self.languages[at])


def compare(old: ComparedModel, new: ComparedModel, documents: Labelled, threads: int | None = None) -> Comparison:
    """Both are scored on the same rows, in the same groups. A row that one cannot answer counts against it."""
    multilabel, notes = new.model.multilabel, list[str]()
    documents.check_kind(multilabel, "data.test")
    rows = _fair_rows(old, new, documents, notes)
    stated, classes = [documents.languages[row] for row in rows], [*old.model.classes, *new.model.classes]
    truths = respelt([documents.labels[row] for row in rows], classes)[0]

    def results(name: str, side: ComparedModel) -> _Results:
        found = side.model.classify([side.texts[row] for row in rows], stated, threads, side.encoder)
        notes.extend(_gaps(name, side, truths, stated))
        if out_of_scope_count := found.abstain_reasons.count("out_of_scope"):
            notes.append(
                f"counted as wrong for the {name} model, as it finds them out of scope: {out_of_scope_count:,}."
            )
        if side.model.cascade:
            notes.append(f"answered by the {name} model's encoder: {found.answered_by.count('encoder'):,}.")
        spelt = respelt(list(map(listed_labels, found.labels)), classes)[0]
        answers = [None if label is None else labels for label, labels in zip(found.labels, spelt, strict=True)]
        return _Results(cases_of(truths, answers), found.confidences, found.languages)

    before, after = results("old", old), results("new", new)
    codes = _shared_languages(old.model, stated, before.languages, after.languages, notes)
    places = by_language(codes, [*old.model.languages, *new.model.languages, *filter(None, stated)])
    was, now = (mark(side.cases, multilabel) for side in (before, after))
    whole = Paired(np.array([was.hits, now.hits]), np.array([was.totals, now.totals]))

    def change(code: str, at: int) -> Change:
        file, line, record = documents.origins[rows[at]]
        return Change(
            kind="fixed" if now.right[at] else "broken" if was.right[at] else "still_wrong",
            document=rows[at],
            file=str(file),
            line=line,
            record=record,
            language=code,
            truth=truths[at],
            old=before.given(at),
            new=after.given(at),
        )

    changes = {
        code: [change(code, at) for at in part if _differ(before.cases[at][1], after.cases[at][1])]
        for code, part in places.items()
    }
    parts = list(map(whole.take, places.values()))
    languages = dict(zip(places, map(_difference, parts, judge(parts), changes.values()), strict=True))
    for code, found in languages.items():  # Losing a language is no matter of chance, however few its rows.
        if code in stated and not new.reads(code) and found["difference"] < 0:
            found["verdict"] = "worse"
    if untested := [code for code in old.model.languages if code not in (MIXED, *places)]:
        lost = [code for code in untested if not new.reads(code)]
        more = f" The new model has no {', '.join(lost)}." * bool(lost)
        notes.append(f"languages not compared, as they have no row: {', '.join(untested)}.{more}")
    changed = sorted((one for some in changes.values() for one in some), key=lambda one: one["document"])
    overall = _difference(whole, judge([whole])[0], changed)
    return Comparison(
        models={"old": old.name, "new": new.name},
        multilabel=multilabel,
        worse=any(found["verdict"] == "worse" for found in (overall, *languages.values())),
        languages=languages,
        all=overall,
        notes=[*documents.notes, *(f"data.test: {note}" for note in notes)],
        changes=changed,
    )


def _fair_rows(old: ComparedModel, new: ComparedModel, documents: Labelled, notes: list[str]) -> list[int]:
    """Those that at least one model can read, and that neither was trained on."""
    known = list(dict.fromkeys([*old.model.languages, *new.model.languages]))
    lacking = Counter[str]() if old.model.cascade or new.model.cascade else documents.lacking(known, "data.test")
    notes += [f"not scored, as neither model has {code}: {count:,}." for code, count in lacking.items()]
    readable = np.array([language not in lacking for language in documents.languages])
    seen = np.array([overlapping(side.model.seen, side.model.own_words(side.texts)) for side in (old, new)]) & readable
    fair = readable & ~seen.any(0)
    counts = "The old model was trained on {:,} of them, and the new one on {:,}.".format(*seen.sum(1))
    require(
        fair.any(),
        f"All the rows of data.test were seen in training. {counts} Compare on documents that neither has seen.",
    )
    if seen.any():
        notes.append(f"left out for both models, as they were seen in training: {seen.any(0).sum():,}. {counts}")
    return np.flatnonzero(fair).tolist()


def _gaps(name: str, side: ComparedModel, truths: Sequence[list[str]], stated: Sequence[str | None]) -> Iterator[str]:
    """Notes on the rows that a model cannot get right."""
    for code, count in Counter(stated).items():
        if code and not side.reads(code):
            yield f"counted as wrong for the {name} model, as it has no {code}: {count:,}."
    if unseen := Counter(respelt(truths, side.model.classes)[1]):
        labels = abridged([repr(label) for label, _ in unseen.most_common()], _MOST_LISTED)
        yield f"counted as wrong for the {name} model, as it never saw their label: {unseen.total():,} ({labels})."


def _shared_languages(
    old: Model,
    stated: Sequence[str | None],
    before: Sequence[str | None],
    after: Sequence[str | None],
    notes: list[str],
) -> list[str | None]:
    """One language for each row: that in which both models read it, or else the one that it states.

    Failing those, it is the old model's choice, so that a new mistake in detection counts against the language that
    suffers it. But the old model cannot have chosen a language that it lacks.
    """

    def settle(said: str | None, first: str | None, second: str | None) -> str | None:
        if first == second:
            return first
        beyond = first in (None, MIXED) or (second != MIXED and second not in old.heads)
        return said or (second if second and beyond else first)

    readings = list(zip(stated, before, after, strict=True))
    counts = Counter(readings)
    settled = {reading: settle(*reading) for reading in counts}
    if count := sum(count for (said, first, second), count in counts.items() if not said and first != second):
        notes.append(f"detected differently by the two models, and grouped under one language for both: {count:,}.")
    if count := sum(count for reading, count in counts.items() if reading[0] not in (None, settled[reading])):
        notes.append(f"grouped under another language than they state, as both models read them so: {count:,}.")
    return list(map(settled.__getitem__, readings))


def _differ(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> bool:
    return one != other and (one is None or other is None or {*one} != {*other})


def _difference(part: Paired, verdict: Judgement, changes: Sequence[Change]) -> Difference:
    (old, new), kinds = part.scores(), Counter(change["kind"] for change in changes)
    return Difference(
        documents=part.hits.shape[1],
        old=old,
        new=new,
        difference=new - old,
        interval=part.interval(),
        p_value=part.p_value(),
        verdict=verdict,
        fixed=kinds["fixed"],
        broken=kinds["broken"],
        still_wrong=kinds["still_wrong"],
    )


def examples(comparison: Comparison, texts: Sequence[str], kind: str, most: int) -> list[Change]:
    """Changes of one kind, each text once. The languages take turns, and each gives the new model's surest first.

    The broken rows of the languages that got worse come before any other.
    """
    languages, groups = comparison["languages"], defaultdict[str, dict[str, Change]](dict)
    changes = (change for change in comparison["changes"] if change["kind"] == kind)
    for change in sorted(changes, key=lambda change: -(change["new"]["confidence"] or 0)):
        groups[change["language"]].setdefault(texts[change["document"]], change)

    def taken(codes: Iterable[str]) -> list[Change]:
        parts = (groups[code].values() for code in codes)
        return in_turn(parts, most, lambda change: languages[change["language"]]["difference"])

    worse = [code for code in groups if kind == "broken" and languages[code]["verdict"] == "worse"]
    return (taken(worse) + taken(code for code in groups if code not in worse))[:most]
