"""Fits the probability that a text is in scope, from a language's documents against background texts.

Texts on other topics are negative only as far as the language has positive examples of the task's own topic. A
language with neither documents nor pairs on that topic learns only to recognise texts without content.

The margin and the threshold are set on real documents that the fit has not seen. A language without any has its fit
repeated on the source side of its pairs, where the labelled documents show how real ones will score.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, logit

from clx.messages.background import Background, load_background
from clx.messages.content import estimate_content
from clx.model.cascade import EncoderHead
from clx.model.head import Scope
from clx.stages.adapted import AdaptedHead, Encode
from clx.stages.scope_regression import (
    CONTENTLESS_LABEL,
    USER_LABEL,
    Examples,
    ScopeFit,
    Vectoriser,
    build_vectoriser,
    fit_regression,
)
from clx.stages.settings import ScopeSettings
from clx.stages.split import Task
from clx.stages.vocabulary import extend_vocabulary
from clx.text.featuriser import Features
from clx.text.folding import folding_table
from clx.text.sentences import Sentences, partial_copies
from clx.text.texts import Texts

_MAX_DOCUMENTS, _MAX_PAIRS, _MAX_ENCODED_BACKGROUND = 2000, 1000, 300  # Of more, a random sample is used.
_MAX_CHARACTERS = 600  # that are read of an example
_MIN_SENTENCE_LENGTH = 30  # characters
_RUN_LENGTH = 3  # background texts that are joined into one long example
_SUFFICIENT_DOCUMENTS = 100  # With this many, texts on other topics are fully negative.
_MIN_CONTENT = 0.03  # An unlabelled document that is less likely to have content is no positive example.
_SOURCE_FEATURES = Features(ngram=4, min_texts=2)


class _LabelledPairs(NamedTuple):
    sources: list[str]
    targets: list[str]
    labels: NDArray[np.float64]
    """The probability that each source is in scope."""
    source_language: str
    source_documents: list[str]


def fit_scope(
    task: Task,
    language: str,
    adapted: AdaptedHead,
    unlabelled: Sequence[str],
    out_of_scope: Mapping[str, Sequence[str]],
    settings: ScopeSettings,
    threads: int,
) -> AdaptedHead:
    """Return `adapted` with a scope in its table and in any encoder head. `out_of_scope` has the user's examples."""
    if not settings.enabled:
        return adapted
    labelled = _sample_texts(task.own_documents(language).texts, _MAX_DOCUMENTS, task.seed)
    inbox = adapted.inbox.sample if adapted.encoder_head and adapted.inbox else unlabelled  # These are encoded already.
    inbox = _sample_texts(inbox, _MAX_DOCUMENTS, task.seed)
    documents = Texts.joined([labelled, inbox[estimate_content(inbox) >= _MIN_CONTENT]])
    if documents:  # Documents that share sentences would vouch for each other across the folds.
        documents = documents[~partial_copies(documents)]
    head, encoder_head = adapted.head, adapted.encoder_head
    if head.featuriser.size > 1:
        if user_texts := _sample_texts(out_of_scope.get(language, []), _MAX_DOCUMENTS, task.seed):
            head = extend_vocabulary(head, user_texts, threads)  # Their words may be in no document.
        vectorise = build_vectoriser(head.featuriser, threads)
        scope = _fit_table_scope(task, language, vectorise, documents, out_of_scope, settings, threads)
        head = replace(head, scope=scope)
    if encoder_head and adapted.lesson:
        encode, encoder_weight = adapted.lesson.encode, adapted.lesson.weight
        encoder_head = fit_encoder_scope(
            task, encoder_head, encode, out_of_scope, settings, language, documents, encoder_weight
        )
    return adapted._replace(head=head, encoder_head=encoder_head)


def fit_encoder_scope(
    task: Task,
    head: EncoderHead,
    encode: Encode,
    out_of_scope: Mapping[str, Sequence[str]],
    settings: ScopeSettings,
    language: str = "",
    documents: Sequence[str] = (),
    encoder_weight: float = 1.0,
) -> EncoderHead:
    """Return `head` with a scope for vectors. `documents` are in `language`; those of `task` may be in any.

    Without enough `documents`, the encoder may not know the language. The logits then count only `encoder_weight`, the
    encoder's share of the scores, and reject no text unless pairs have shown that share.
    """
    if not settings.enabled:
        return head
    is_native = len(documents) >= _SUFFICIENT_DOCUMENTS
    if not is_native:
        documents = Texts.joined([_sample_texts(task.texts, _MAX_DOCUMENTS, task.seed), documents])
    examples, topic_label = [Examples(documents, 1, 1)], 0 if is_native else 0.5
    for background in map(load_background, dict.fromkeys(["en", language])):
        for texts, label in ((background.contentless, CONTENTLESS_LABEL), (background.other_topics, topic_label)):
            examples.append(Examples(_sample_texts(texts, _MAX_ENCODED_BACKGROUND, 0), label, 0.3))
    examples.append(_collect_user_examples([text for texts in out_of_scope.values() for text in texts]))
    fit = fit_regression(lambda texts: csr_array(encode(texts)), examples, settings)
    if fit is None:
        return head
    scope = fit.build_scope(fit.document_logits, settings, is_transferred=not is_native)
    if not is_native:
        weights = (encoder_weight * scope.weights).astype(np.float16).astype(np.float32)
        bias = encoder_weight * scope.bias + (1 - encoder_weight) * float(logit(settings.min_mean_transferred))
        scope = scope._replace(weights=weights, bias=bias, threshold=scope.threshold if task.sources else 0.0)
    return replace(head, scope=scope)


def _fit_table_scope(
    task: Task,
    language: str,
    vectorise: Vectoriser,
    documents: Texts,
    out_of_scope: Mapping[str, Sequence[str]],
    settings: ScopeSettings,
    threads: int,
) -> Scope | None:
    background, pairs = load_background(language), _label_pairs(task, out_of_scope, settings, threads)
    pair_examples = pairs and Examples(pairs.targets, pairs.labels, 1)
    examples = _collect_examples(_shorten_documents(documents, task.seed), background, pair_examples)
    fit = fit_regression(vectorise, [*examples, _collect_user_examples(out_of_scope.get(language, []))], settings)
    if fit is None or len(documents) >= _SUFFICIENT_DOCUMENTS:
        return fit and fit.build_scope(fit.document_logits, settings, is_transferred=False)
    logits = fit.document_logits
    if pairs:
        groups = zip(load_background(pairs.source_language), background, strict=True)
        source_background = Background(
            *(list(_sample_texts(texts, len(target_texts), task.seed)) for texts, target_texts in groups)
        )
        examples = _collect_examples([], source_background, Examples(pairs.sources, pairs.labels, 1))
        vectorise_source, source_fit = _fit_source(pairs.source_language, examples, settings, threads)
        if source_fit:
            logits = source_fit.compute_logits(vectorise_source(pairs.source_documents))
    return fit.build_scope(logits, settings, is_transferred=True)


def _collect_examples(documents: Sequence[str], background: Background, pairs: Examples | None) -> list[Examples]:
    document_support = min(len(documents) / _SUFFICIENT_DOCUMENTS, 1)
    topic_label = (1 - document_support) * (1 - float(np.mean(pairs.labels)) if pairs else 1)
    # Requests on any topic show which words are no sign of a notice. With many documents, those show it.
    request_weight = 0.5 * min(_SUFFICIENT_DOCUMENTS / max(len(documents), 1), 1)
    examples = [
        Examples(documents, 1, max(document_support, 0.5)),
        Examples(_join_runs(background.contentless), CONTENTLESS_LABEL, 0.5),
        Examples(background.other_topics, topic_label, 0.4),
        Examples(background.requests, 1, request_weight, is_reference=topic_label > 0.5),
    ]
    if pairs:
        labels, weight = topic_label + (1 - topic_label) * pairs.labels, 1 - document_support / 2
        examples.append(Examples(pairs.texts, labels, weight, is_reference=document_support < 1))
    return examples


def _collect_user_examples(texts: Sequence[str]) -> Examples:
    return Examples(_sample_texts(texts, _MAX_DOCUMENTS, 0), USER_LABEL, min(len(texts) / _SUFFICIENT_DOCUMENTS, 0.5))


def _label_pairs(
    task: Task, out_of_scope: Mapping[str, Sequence[str]], settings: ScopeSettings, threads: int
) -> _LabelledPairs | None:
    """Return a sample of the sentence pairs with the commonest source language, labelled by a fit in that language."""
    if task.terms.all():
        return None
    languages, counts = np.unique(task.source_languages[~task.terms], return_counts=True)
    language = str(languages[counts.argmax()])
    rows = np.flatnonzero(~task.terms & (task.source_languages == language))
    rows = np.random.default_rng(task.seed).permutation(rows)[:_MAX_PAIRS]
    sources, targets = ([text[:_MAX_CHARACTERS] for text in side[rows]] for side in (task.sources, task.targets))
    labelled = _sample_texts(task.documents(task.text_languages == language).texts, _MAX_PAIRS, task.seed)
    documents = _shorten_documents(labelled, task.seed)
    examples = _collect_examples(documents, load_background(language), None)
    examples.append(_collect_user_examples(out_of_scope.get(language, [])))
    vectorise, fit = _fit_source(language, examples, settings, threads)
    labels = expit(fit.compute_logits(vectorise(sources))) if fit else np.ones(len(rows))
    return _LabelledPairs(sources, targets, labels, language, documents)


def _fit_source(
    language: str, examples: Sequence[Examples], settings: ScopeSettings, threads: int
) -> tuple[Vectoriser, ScopeFit | None]:
    """Fit the `examples` of a source language on features that are learned from them."""
    texts = Texts.joined(group.texts for group in examples)
    vectorise = build_vectoriser(_SOURCE_FEATURES.fit(texts, threads, folding_table(language)), threads)
    return vectorise, fit_regression(vectorise, examples, settings)


def _sample_texts(texts: Sequence[str], max_count: int, seed: int) -> Texts:
    return Texts.of(texts)[np.sort(np.random.default_rng(seed).permutation(len(texts))[:max_count])]


def _shorten_documents(documents: Texts, seed: int) -> list[str]:
    """Return one random sentence of every second document, and the opening of the others, like segments."""
    sentences = Sentences.of(documents)
    keys = np.random.default_rng(seed).random(len(sentences.texts))
    is_long = sentences.texts.measure().lengths >= _MIN_SENTENCE_LENGTH
    chosen = np.lexsort((keys, ~is_long, sentences.owners))[sentences.bounds[:-1]]
    rows = np.flatnonzero(is_long[chosen] & (np.arange(len(documents)) % 2 == 1))
    return [text[:_MAX_CHARACTERS] for text in documents.replaced(rows, sentences.texts[chosen[rows]])]


def _join_runs(texts: list[str]) -> list[str]:
    """Return `texts`, with every second run of neighbours as one text. Length alone must not suggest a document."""
    examples = []
    for start in range(0, len(texts), 2 * _RUN_LENGTH):
        examples += texts[start : start + _RUN_LENGTH]
        examples += filter(None, [" ".join(texts[start + _RUN_LENGTH : start + 2 * _RUN_LENGTH])])
    return examples
