"""A language's `Profile`: what its new documents are expected to look like, so that drift can be told from them.

A document that a table was fitted on looks more familiar and more certain than a new one. So no document counts
towards its own words, and its class and confidence come from a fit that did not see it. A language without documents
takes those two from the simulated ones of calibration, whose confidence is seldom above that of real ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.data.corpus import Corpus
from clx.model.classifier import Model
from clx.model.decisions import Decisions
from clx.model.detection.detector import Detector
from clx.model.drift import ENOUGH, observe
from clx.model.head import Head
from clx.model.kernels import NONE
from clx.model.summary import Mean, Profile, Summary, distinct_rows, text_hashes, unknown_shares
from clx.model.tables import Tables
from clx.optim.linear import Array, even_rows
from clx.stages.adapted import AdaptedHead
from clx.stages.select import Candidate
from clx.stages.split import Task
from clx.text.featuriser import Features, plain
from clx.text.texts import Texts

_FEWEST = 20  # documents, for a mean
_READ = 2000  # Of more documents, a random sample is read.
_MOST_WORDS = 2000


class _Scored(NamedTuple):
    scores: Array
    sharpness: Array
    documents: int
    """So many independent documents are behind the rows."""


def summarise(
    corpus: Corpus,
    detector: Detector,
    task: Task,
    language: str,
    adapted: AdaptedHead,
    best: Candidate | None,
    unlabelled: Sequence[str],
    threads: int,
) -> Profile:
    head, labelled = adapted.head, corpus.documents.get(language)
    documents = Texts.joined([labelled.texts if labelled else [], unlabelled])
    words, unknown = _common_words(documents[_sample(task, documents)], head, threads)

    scored = _unseen(task, language, adapted, best, Texts.of(unlabelled), threads)
    simulated = best.heads.simulated if best and scored.documents < _FEWEST else None
    scored = _simulated(task, head, simulated[0]) if simulated else scored
    scores, sharpness, count = scored
    if count < _FEWEST or not np.isfinite(scores * sharpness[:, None]).all():  # `assemble` refuses a diverged fit.
        return Profile(len(documents), words, unknown, None, np.zeros(task.classes, np.float32))
    tables = Tables({language: head}, detector, None, task.classes, task.multilabel)
    decisions = Decisions(
        scores,
        scores.argmax(1),
        sharpness,
        np.full(len(scores), detector.numbers[language]),
        np.full(len(scores), head.scope.mean if head.scope else 1, np.float32),
    )
    confidence = Mean.of(tables.confidences(decisions, tables.probabilities(decisions)), count)
    classes = np.bincount(decisions.best, minlength=task.classes) * (count / len(scores))
    trusted = not (simulated and task.multilabel)  # Simulated lists of labels are surer than real ones.
    return Profile(len(documents), words, unknown, confidence if trusted else None, classes.astype(np.float32))


def _sample(task: Task, texts: Texts) -> NDArray[np.int64]:
    rows = np.random.default_rng(task.seed).permutation(len(texts))[:_READ]
    return rows[distinct_rows(text_hashes(texts[rows]))]


def _common_words(texts: Texts, head: Head, threads: int) -> tuple[NDArray[np.uint64], Mean | None]:
    """The commonest of the words that several texts have, and a new text's share of other words.

    A text's word would be among them without that text if it has one text to spare.
    """
    if len(texts) < _FEWEST:
        return np.empty(0, np.uint64), None
    keys, counts = Features(ngram=0, min_texts=2).census(texts, plain(head.featuriser).folding, threads)
    too_few = counts[_MOST_WORDS] if len(counts) > _MOST_WORDS else 1
    return np.sort(keys[counts > too_few]), Mean.of(unknown_shares(texts, keys[counts > too_few + 1], head, threads))


def _unseen(
    task: Task, language: str, adapted: AdaptedHead, best: Candidate | None, unlabelled: Texts, threads: int
) -> _Scored:
    """Those of the language's documents that a table answers without having been fitted on them."""
    head, (texts, log_odds) = adapted.head, adapted.unseen or (unlabelled, None)
    texts = texts[rows := _sample(task, texts)]
    scores = head.scores(texts, threads)[0] if log_odds is None else log_odds[rows] - head.to_log_odds
    # After a vote, `Doubt.scale` fits the self-trained logits, which are sharper than the held-out fit's.
    if best and not (adapted.voted and len(texts) >= _FEWEST):
        held_out = Texts.of(task.documents(task.held_out_documents & (task.text_languages == language)).texts)
        held_out = held_out[_sample(task, held_out)]
        more, _ = best.heads.held_out.for_language(language).scores(held_out, threads)
        texts, scores = Texts.joined([texts, held_out]), np.r_[scores, more]
    _, found, sharpness = head.decide(texts, threads)
    return _Scored(scores[found != NONE], sharpness[found != NONE], int(np.count_nonzero(found != NONE)))


def _simulated(task: Task, head: Head, scores: Array) -> _Scored:
    """Each held-out source document was simulated several times."""
    scores = scores[even_rows(scores)]
    return _Scored(scores, np.full(len(scores), head.doubt.scale), min(int(task.held_out_sources.sum()), len(scores)))


def usual_foreign(model: Model, corpus: Corpus, earlier: Summary | None, threads: int) -> Mean:
    """The share of texts in no language: that of the labelled documents or of the inbox, whichever is higher.

    The detector refuses some labelled documents too, if they are mostly names or codes. A model that is extended
    without an inbox keeps its `earlier` share.
    """
    labelled, inbox = [text for group in corpus.documents.values() for text in group.texts], corpus.unlabelled
    shares = [earlier.foreign if earlier and not inbox.texts else Mean(0.0, 0.0)]
    for texts, stated in ((labelled, None), (inbox.texts, inbox.languages)):
        every = slice(None, None, len(texts) // ENOUGH + 1)
        rows = observe(model, texts[every], stated and stated[every], threads)
        if len(rows := rows[distinct_rows(rows["hash"])]):
            shares.append(Mean.of(rows["language"] == NONE))
    return max(shares)
