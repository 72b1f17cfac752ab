"""Fitting a job's language detector, and sorting its unlabelled and checked documents by language."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from clx.data.corpus import Documents, are_few, by_language
from clx.data.labelled import Labelled
from clx.messages.reading import extract_own_words, weigh_by_content
from clx.messages.segments import Segments
from clx.messages.structure import flag_texts
from clx.model.detection.detector import Detector
from clx.model.kernels import NONE
from clx.model.segmentation import compute_language_factors, compute_length_factors, split_by_language
from clx.text.texts import Texts
from clx.training.job import Job

_LEARNED = 20_000  # Of more unlabelled documents, the detector learns from an even sample.


def fit_detector(job: Job, languages: Sequence[str]) -> Detector:
    """It is fitted again with the unlabelled documents of whose language it is sure, as pairs may be unlike those.

    With an encoder, the corpus has them already, and a text without a language is answered too, so there is no slack.
    """
    corpus, labelled = job.corpus, job.corpus.documents
    rule = replace(job.settings.detector, slack=0.0) if job.encoder else job.settings.detector
    earlier = job.extension.model.detector if job.extension else None
    targets = [code for code in languages if code not in labelled or are_few(labelled[code], labelled.values())]

    def fitted(inbox: Mapping[str, Sequence[str]]) -> Detector:
        texts = {code: corpus.texts(code) for code in languages}
        return Detector.fit(texts, job.threads, earlier, rule, targets, inbox)

    detector, every = fitted({}), slice(None, None, len(corpus.unlabelled.texts) // _LEARNED + 1)
    if job.encoder or not corpus.unlabelled.texts:
        return detector
    sure = replace(detector, rule=replace(detector.rule, doubt=(rule.doubt + rule.certainty) / 2, slack=0))
    sample = Labelled(corpus.unlabelled.texts[every], languages=corpus.unlabelled.languages[every])
    return fitted(_identified(job, sample, sure).grouped(languages))


def sort_documents(job: Job, detector: Detector) -> tuple[dict[str, Documents], dict[str, list[str]]]:
    """By language: the documents of `data.dev`, and those of `data.unlabelled`."""
    corpus, dev = job.corpus, job.corpus.checks.get("dev")
    new = [code for code in detector.languages if code not in job.kept]
    unlabelled = _identified(job, corpus.unlabelled, detector).grouped(new)
    if others := len(corpus.unlabelled.texts) - sum(map(len, unlabelled.values())):
        fate = "The encoder will answer texts like them." if job.encoder else "encoder=labse would learn from them."
        corpus.notes.append(f"data.unlabelled: skipped, for not being in {', '.join(new)}: {others:,}. {fate}")
    if dev is None:
        return {}, unlabelled
    return checked_documents(job, dev, detector), unlabelled


def sort_out_of_scope(job: Job, detector: Detector) -> dict[str, list[str]]:
    """Return the texts of `data.out_of_scope` by language. Those in an unknown one are counted in a note."""
    examples = job.corpus.out_of_scope
    grouped = _identified(job, examples, detector).grouped(detector.languages)
    if skipped_count := len(examples.texts) - sum(map(len, grouped.values())):
        names = ", ".join(detector.languages)
        job.corpus.notes.append(f"data.out_of_scope: skipped, for not being in {names}: {skipped_count:,}.")
    return grouped


def checked_documents(job: Job, documents: Labelled, detector: Detector) -> dict[str, Documents]:
    """Their own words, by language."""
    texts = extract_own_words(Texts.of(documents.texts), job.corpus.boilerplate)
    found = _identified(job, replace(documents, texts=list(texts)), detector)
    return by_language(found, found.languages, job.corpus.classes, job.corpus.multilabel)


def _identified(job: Job, documents: Labelled, detector: Detector) -> Labelled:
    """The documents with their languages, as a model finds them, and without the notices in other languages."""
    stated = np.array([detector.numbers.get(code, NONE) for code in documents.languages], np.int64)
    segments = Segments.from_whole_texts(Texts.of(documents.texts))
    if job.corpus.boilerplate is None:
        languages, _ = detector.identify(segments.texts, stated, segments.fields["flags"], job.threads)
        return replace(documents, languages=detector.names[languages].tolist())
    segments.fields["flags"] = flag_texts(segments.texts)
    segments, languages, _ = split_by_language(segments, detector, stated, job.threads)
    texts, is_partial = list(documents.texts), segments.is_partial
    if is_partial.any():
        factors, is_unknown = compute_language_factors(segments, languages, detector), is_partial & (languages == NONE)
        factors[is_unknown] = compute_length_factors(segments.texts[is_unknown])
        weights = weigh_by_content(segments, factors)
        main_languages = languages[segments.find_heaviest(weights)]
        is_selected = (weights > 0) & (languages == main_languages[segments.owners])
        rows = np.unique(segments.owners[is_partial])
        for row, text in zip(rows.tolist(), segments.join(is_selected)[rows], strict=True):
            texts[row] = text
        languages = main_languages
    return replace(documents, texts=texts, languages=detector.names[languages].tolist())
