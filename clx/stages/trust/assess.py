"""Assessing a language: what is known of its accuracy, and what would help it most. Nothing trains here."""

from collections.abc import Sequence

import numpy as np

from clx.evaluation.metrics import Scores, f1
from clx.evaluation.outcome import LanguageOutcome, Quality
from clx.evaluation.uncertainty import wilson
from clx.evaluation.verdict import measured
from clx.optim.linear import Link
from clx.stages.adapted import AdaptedHead
from clx.stages.select import Candidate, GridSearch, held_out_score, score_decisions
from clx.stages.settings import AssessmentSettings
from clx.stages.split import Task
from clx.stages.trust.estimate import Estimate
from clx.text.featuriser import NO_IDF, Features, Featuriser
from clx.text.folding import folding_table
from clx.text.texts import Texts

_CHANCE_AGREEMENT = 0.1  # Below this, the user is warned.
_ENOUGH_UNLABELLED, _NEEDS_NOTHING = 2000, 0.95
_ERRORS, _WIDEST = 1.8, 0.12  # The range reaches so many standard errors to each side, but no further than this.
_COVERAGE_PAIRS, _COVERAGE_DOCUMENTS = 200_000, 2000  # Of more, an even sample is read.


def assess(
    search: GridSearch,
    language: str,
    adapted: AdaptedHead,
    estimate: Estimate | None,
    unlabelled: Sequence[str],
    validated: Scores | None,
    settings: AssessmentSettings,
    threads: int,
) -> LanguageOutcome:
    task, best, lesson = search.task, search.best, adapted.lesson
    held_out = lesson.held_out_score if lesson else best and held_out_score(task, best.heads, [language], threads)
    quality = _quality(task, best, adapted, estimate, unlabelled, settings, threads)
    quality = _with_own_labels(quality, task, language, adapted, held_out, validated)
    if task.translations and task.count_held_out(language) < settings.min_documents:
        held_out = None  # A handful of translations would only mislead.
    if (quality["low"] or 0) >= _NEEDS_NOTHING:
        quality["advice"] = ""
    steps = best.solver.steps if best else 0
    return LanguageOutcome(
        documents=len(task.own_documents(language).texts),
        pairs=len(task.sources),
        adapted=adapted.documents,
        features=adapted.head.featuriser.size,
        steps=steps,
        objective=best.solver.objective if best and steps else None,
        held_out=held_out,
        cross_validated=validated,
        agreement=best.agreement if best else None,
        quality=quality,
        tuning=search.choice,
        teaching=adapted.teaching,
    )


def warnings_about(search: GridSearch, judged: bool) -> list[str]:
    """A language is `judged` if there is better evidence on it than the pairs' agreement."""
    name, best = search.task.name, search.best
    if best is None:
        return []
    notes = [f"{name}: {note}" for note in best.fits.final.notes]
    if not search.task.held_out_documents.any():
        notes.append(
            f"{name} has no held-out score, as no class has split.folds={search.task.settings.folds} documents."
        )
    if best.solver.cut_short:
        notes.append(f"{name} had not converged after {best.recipe.optimizer.steps} steps. Raise optimizer.steps.")
    if not judged and best.agreement is not None and best.agreement < _CHANCE_AGREEMENT:
        notes.append(
            f"{name} agrees with the labelled language no more than by chance, so check it before you rely "
            "on it. Its pairs may be too few, misaligned, or about other things than the documents."
        )
    return notes


def _quality(
    task: Task,
    best: Candidate | None,
    adapted: AdaptedHead,
    estimate: Estimate | None,
    unlabelled: Sequence[str],
    settings: AssessmentSettings,
    threads: int,
) -> Quality:
    shares = Link(task.multilabel).probabilities(adapted.log_prior(task)[None])[0]
    majority = float(f1(shares.max(), 1, shares.sum()))
    advice = "100 checked documents in data.dev" + ", or unlabelled ones in data.unlabelled" * (not unlabelled)
    quality = Quality(
        low=None, high=None, basis="nothing", documents=0, majority=majority, source=None, coverage=None, advice=advice
    )
    usual = 1.0
    if best and task.sources and not adapted.lesson:
        quality["source"] = held_out_score(task, best.heads, set(task.source_languages.tolist()), threads)
        texts = (unlabelled, task.targets) if unlabelled else (task.documents(~task.in_target).texts, task.sources)
        if len(texts[0]):
            quality["coverage"], usual = _coverage(*texts, task.language, threads)
        if best.heads.simulated and (simulated := score_decisions(task, *best.heads.simulated)) is not None:
            quality["simulated"] = simulated
    if estimate:
        quality["low"], quality["high"] = _range(estimate, bool(adapted.voted) or bool(task.translated.any()))
        kind = "translations" if task.translated.any() and not adapted.fair else "labels"
        quality["basis"], quality["documents"] = (
            ("unlabelled", estimate.unlabelled) if estimate.unlabelled else (kind, estimate.labelled)
        )
        quality["advice"] = _advice(quality, estimate.value, usual, adapted, settings)
    return quality


def _with_own_labels(
    quality: Quality, task: Task, language: str, adapted: AdaptedHead, held_out: float | None, validated: Scores | None
) -> Quality:
    """In a labelled language, cross-validation is the best evidence, and even a few labels give an interval."""
    if not task.sources and quality["basis"] == "nothing" and held_out is not None:
        count = task.count_held_out(language)
        low, high = wilson(held_out, count)
        advice = "more labelled documents"
        quality = quality | {"low": low, "high": high, "basis": "labels", "documents": count, "advice": advice}
    if validated and not adapted.voted and not adapted.lesson:
        return measured(quality, validated, "labels") or quality
    return quality


def _range(found: Estimate, inferred: bool) -> list[float]:
    if not (inferred or found.unlabelled):
        return wilson(found.value, found.labelled)
    margin = min(_ERRORS * found.error, _WIDEST)
    return [max(found.value - margin, 0), min(found.value + margin, 1)]


def _advice(quality: Quality, value: float, usual: float, adapted: AdaptedHead, settings: AssessmentSettings) -> str:
    """`usual` is the coverage of text that is like the pairs."""
    source, coverage = quality["source"], quality["coverage"]
    if adapted.lesson and adapted.documents < _ENOUGH_UNLABELLED and quality["basis"] == "unlabelled":
        return "more unlabelled documents"
    if source is None or coverage is None or source - value < settings.small_loss:
        return "more labelled documents"
    more = "pairs from this domain" if usual - coverage > 1 - usual else "more pairs"
    return f"translations of your own documents (`clx to-translate`), its own labels (`clx suggest`), or {more}"


def _coverage(documents: Sequence[str], side: Texts, language: str, threads: int) -> tuple[float, float]:
    """The share of the documents' words that `side` has, and Good and Turing's estimate of that for text like it."""
    folding = folding_table(language)
    keys, counts = Features(ngram=0, min_texts=1).census(side[:: len(side) // _COVERAGE_PAIRS + 1], folding, threads)
    sample = documents[:: len(documents) // _COVERAGE_DOCUMENTS + 1]
    known = Featuriser(folding, 0, keys, NO_IDF).matrix(sample, threads).sum() / len(sample)
    return float(known), 1 - np.count_nonzero(counts == 1) / max(int(counts.sum()), 1)
