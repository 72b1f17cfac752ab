"""Splits segments further by their language and by their scope, and weighs them by a classifier's evidence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.messages.kernels import LINES, PARAGRAPHS
from clx.messages.segments import FROM_MAIL, Segments
from clx.model.decisions import Decisions
from clx.model.detection.detector import UNSTATED, Detector
from clx.model.head import LINE_SPLIT_SCOPE, MAX_THRESHOLD, MIN_SPLIT_LENGTH, SPLIT_SCOPE
from clx.model.kernels import NONE
from clx.text.sentences import Sentences
from clx.text.texts import Texts

Stated = int | NDArray[np.int64]
"""The index of a language that all texts are in, which is believed, or one for each, which may be NONE or UNSTATED."""
Scorer = Callable[[Texts, NDArray[np.int64]], Decisions]
"""Scores texts in the given languages."""
RelevanceEstimator = Callable[[Texts, Decisions], NDArray[np.float64]]
"""Returns the result of `compute_relevance` for texts and their decisions."""

_RELATIVE_RELEVANCE = 0.3  # A piece with less than this fraction of its segment's highest relevance is split off.
_SUFFICIENT_RELEVANCE = 0.06  # A piece with at least this relevance never is.
_MIN_PARAGRAPH_RELEVANCE = 0.2  # Sentences that are split from a less relevant paragraph move down one rank.
_SEGMENT_MARGIN = 1.0  # It makes the scopes of different languages comparable.
_CONTENT_ODDS = 12.0  # A whole text's prior odds of having content, divided by a segment's.
_HALF_EVIDENCE_WORDS = 8  # A segment in an unknown language needs this many words for half of its content to count.
_LABELLED_LANGUAGE_FACTOR = 0.5  # A firm's notices are usually in the language of its labels.
_COUNTED_CHARACTERS = 600
_MAX_PIECE_SCORES = 1 << 22  # pieces × classes, at once
_UNSPACED_WORD_LENGTH = 8  # A longer run of caseless letters counts as several words.


class ScoredSegments(NamedTuple):
    segments: Segments
    decisions: Decisions
    """One row for each segment."""


def split_by_language(
    segments: Segments, detector: Detector, stated: Stated, threads: int
) -> tuple[Segments, NDArray[np.int64], NDArray[np.bool_]]:
    """Return segments of one language each, their languages, and which may consist of symbols alone.

    A piece of a segment that the detector refuses is in its text's `stated` language, if there is one.
    """
    flags = segments.flags
    is_believed = isinstance(stated, int) and stated != UNSTATED
    declared = stated if isinstance(stated, int) else stated[segments.owners]
    if is_believed:
        languages = np.full(len(flags), stated)
        is_mixed = detector.ends_differ(segments.texts, languages, flags & PARAGRAPHS > 0, threads)
        if segments.is_split:
            is_mixed |= segments.is_partial
    else:
        languages, is_mixed = detector.identify(segments.texts, declared, flags, threads)
    if not len(rows := np.flatnonzero(is_mixed)):
        return segments, languages, is_mixed
    passages, columns = detector.segment(segments.texts[rows], threads)
    if len(columns) == len(rows) and not is_believed:
        return segments, languages, is_mixed
    passage_rows = rows[passages.owners]
    _, groups = np.unique(passage_rows * (len(detector.languages) + 1) + columns, return_inverse=True)
    detected = detector.decide(passages.joined(groups), threads)[groups]
    detected = np.where(detected == NONE, np.broadcast_to(declared, len(flags))[passage_rows].clip(NONE), detected)
    if is_believed:  # A text that has no passage in the stated language is read as that language all the same.
        owners = segments.owners[passage_rows]
        detected[np.bincount(owners, detected == stated)[owners] == 0] = stated
    segments, parents, keys = segments.split(rows, passages, detected)
    is_split = np.bincount(parents)[parents] > 1
    is_detected = is_mixed[parents] if is_believed else is_split
    return segments, np.where(is_detected, keys, languages[parents]), is_mixed[parents] & ~is_split


def split_by_scope(scored: ScoredSegments, score: Scorer, estimate_relevance: RelevanceEstimator) -> ScoredSegments:
    """Separate the paragraphs, and then the sentences, that are in scope from those that are not."""
    rows = _find_split_candidates(scored)
    if not len(rows):
        return scored
    scored, parents = _split_pieces(scored, rows, Sentences.of_paragraphs, score, estimate_relevance)
    paragraphs, rows = scored, np.flatnonzero(np.isin(parents, rows, kind="table"))
    scored, parents = _split_pieces(scored, rows, Sentences.of_unwrapped, score, estimate_relevance)
    # One sentence of a notice may be in scope, as "Never give out your password" is for an account's desk.
    if len(rows := np.flatnonzero(np.bincount(parents) > 1)):
        relevance = estimate_relevance(paragraphs.segments.texts[rows], paragraphs.decisions.select(rows))
        scored.segments.fields["depth"] += np.isin(parents, rows[relevance < _MIN_PARAGRAPH_RELEVANCE], kind="table")
    return scored


def _find_split_candidates(scored: ScoredSegments) -> NDArray[np.int64]:
    """Return the segments of mails and of texts that are split already, and the other texts of a low scope."""
    segments, decisions = scored
    flags, scope = segments.flags, decisions.scope
    if segments.is_split:
        is_candidate = segments.is_partial | (flags >= FROM_MAIL)
    elif scope.min(initial=1) < LINE_SPLIT_SCOPE or flags.any():
        is_candidate = flags >= FROM_MAIL
    else:
        return np.empty(0, np.int64)
    rows = np.flatnonzero(scope < SPLIT_SCOPE)
    is_long = segments.texts[rows].measure().lengths >= MIN_SPLIT_LENGTH
    limits = np.where(flags[rows] & LINES, SPLIT_SCOPE, np.where(is_long, LINE_SPLIT_SCOPE, MAX_THRESHOLD))
    is_candidate[rows] |= scope[rows] < limits
    rows = np.flatnonzero(is_candidate & (decisions.best != NONE))
    return rows[np.diff(Sentences.of(segments.texts[rows]).bounds) > 1]


def _split_pieces(
    scored: ScoredSegments,
    rows: NDArray[np.int64],
    split_texts: Callable[[Texts], Sentences],
    score: Scorer,
    estimate_relevance: RelevanceEstimator,
) -> tuple[ScoredSegments, NDArray[np.int64]]:
    """Split the segments `rows` between pieces of high and low scope. Also return each new segment's old index."""
    segments, decisions = scored
    pieces = split_texts(segments.texts[rows])
    if len(pieces.texts) == len(rows):
        return scored, np.arange(len(segments.texts))
    has_several = np.diff(pieces.bounds) > 1
    rows, pieces = rows[has_several], pieces.select(has_several)
    relevance, languages = np.empty(len(pieces.texts)), decisions.languages[rows][pieces.owners]
    batch_size = max(_MAX_PIECE_SCORES // decisions.scores.shape[1], 1)
    for batch in (slice(start, start + batch_size) for start in range(0, len(relevance), batch_size)):
        by_piece = score(pieces.texts[batch], languages[batch])
        relevance[batch] = estimate_relevance(pieces.texts[batch], by_piece) * (by_piece.best != NONE)
    highest = np.maximum.reduceat(relevance, pieces.bounds[:-1])[pieces.owners]
    is_relevant = relevance >= np.minimum(_RELATIVE_RELEVANCE * highest, _SUFFICIENT_RELEVANCE)
    segments, parents, _ = segments.split(rows, pieces, is_relevant)
    decisions = decisions.select(parents)
    if len(changed := np.flatnonzero(np.bincount(parents)[parents] > 1)):
        decisions.assign(changed, score(segments.texts[changed], decisions.languages[changed]))
    return ScoredSegments(segments, decisions), parents


def compute_relevance(
    scope: NDArray[np.float32], margins: NDArray[np.float64] | float, content: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the probabilities `scope`, with one margin in place of their `margins`, times those of `content`."""
    odds = scope * np.exp(_SEGMENT_MARGIN - np.asarray(margins))
    return odds / (odds + (1 - scope)) * content  # type: ignore[no-any-return]


def limit_scope(scope: NDArray[np.float32], content: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return `scope`, lowered where a text clearly has no `content`. A scope model knows only its head's features."""
    odds = content * _CONTENT_ODDS
    return (scope * odds / (odds + (1 - content))).astype(np.float32)


def weigh_segments(
    scored: ScoredSegments,
    relevance: NDArray[np.float64],
    certainties: NDArray[np.floating],
    factors: NDArray[np.float64] | float,
    median_length: float,
) -> NDArray[np.float64]:
    """Return the weights for an evidence of factor · relevance · √certainty, the top probability above chance.

    Segments in an unknown language, or without a known word, have all of their text's weight or none.
    """
    segments, decisions = scored
    evidence = factors * relevance * np.sqrt(certainties.clip(0)) * (decisions.best != NONE)
    is_unknown = decisions.best == NONE
    evidence[is_unknown] = relevance[is_unknown] * compute_length_factors(segments.texts[is_unknown])
    weights = segments.compute_weights(evidence, median_length)
    return segments.normalise(weights * (is_unknown == is_unknown[segments.find_heaviest(weights)][segments.owners]))


def compute_language_factors(
    segments: Segments, languages: NDArray[np.int64], detector: Detector
) -> NDArray[np.float64]:
    """Return a factor under 1 for a segment in a labelled language whose text also has one in a target language."""
    is_labelled, is_known = detector.labelled[languages], languages != NONE
    has_target = np.logical_or.reduceat(is_known & ~is_labelled, segments.starts)[segments.owners]
    return np.where(is_known & is_labelled & has_target, _LABELLED_LANGUAGE_FACTOR, 1)


def compute_length_factors(texts: Texts) -> NDArray[np.float64]:
    """Return a factor from 0 to 1 that grows with each text's words. Capitalised ones, such as names, do not count."""
    counts = np.array([_count_uncapitalised_words(text[:_COUNTED_CHARACTERS]) for text in texts], float)
    return counts / (counts + _HALF_EVIDENCE_WORDS)  # type: ignore[no-any-return]


def _count_uncapitalised_words(text: str) -> int:
    words = [word for word in (text.lower() if text.isupper() else text).split() if word[0].isalpha()]
    caseless = [word for word in words if word.lower() == word.upper() and len(word) > _UNSPACED_WORD_LENGTH]
    return sum(not word[0].isupper() for word in words) + sum(map(len, caseless)) // 3


def combine_segments(
    scored: ScoredSegments, weights: NDArray[np.float64], multilabel: bool
) -> tuple[Decisions, NDArray[np.floating]]:
    """Return each text's decision, and the factors, of shape (segments, classes), whose sum with the scores gives it.

    The scores are a weighted mean of the tempered scores. With several labels, each class takes its highest score.
    """
    segments, decisions = scored
    starts, heaviest = segments.starts, segments.find_heaviest(weights)
    if multilabel:
        eligible = np.where(weights[:, None] > 0, decisions.scores, -np.inf)
        factors = segments.normalise(eligible == np.maximum.reduceat(eligible, starts)[segments.owners])
    else:
        factors = np.broadcast_to(segments.normalise(weights * decisions.sharpness)[:, None], decisions.scores.shape)
    scores = np.add.reduceat(factors * decisions.scores, starts).astype(np.float32)
    sharpness, scope = (
        np.add.reduceat(weights * values, starts).astype(np.float32)
        for values in (decisions.sharpness, decisions.scope)
    )
    best = np.where(decisions.best[heaviest] == NONE, NONE, scores.argmax(1))
    return Decisions(scores, best, sharpness, decisions.languages[heaviest], scope), factors
