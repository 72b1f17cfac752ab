"""A model's answer without its encoder: each segment of a text is scored by its language's head, and weighed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.messages.boilerplate import Boilerplate
from clx.messages.content import ContentModel, fit_content_model
from clx.messages.segments import Segments
from clx.model.chooser import Chooser, Choosers
from clx.model.decisions import Decisions
from clx.model.detection.detector import UNSTATED, Detector
from clx.model.head import MAX_THRESHOLD, Head
from clx.model.kernels import NONE
from clx.model.probabilities import apply_scope, confidence, doubted, sigmoid, softmax, tempered
from clx.model.segmentation import (
    ScoredSegments,
    Stated,
    combine_segments,
    compute_language_factors,
    compute_relevance,
    limit_scope,
    split_by_language,
    split_by_scope,
    weigh_segments,
)
from clx.text.texts import Texts


class Reading(NamedTuple):
    decisions: Decisions
    """One row for each text."""
    scored: ScoredSegments
    weights: NDArray[np.float64] | None = None
    """Each segment's weight. It is None if every text is one segment."""

    def extract_own_words(self) -> Texts:
        """Return each text's segments of positive weight."""
        segments = self.scored.segments
        return segments.texts if self.weights is None else segments.join(self.weights > 0)

    def find_letters(self, is_selected: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return whether each selected text has a letter in any segment."""
        segments = self.scored.segments
        rows = np.flatnonzero(is_selected[segments.owners])
        has_letter = [any(map(str.isalpha, text)) for text in segments.texts[rows]]
        return np.bincount(segments.owners[rows], has_letter, len(is_selected))[is_selected] > 0


@dataclass(frozen=True, eq=False)
class Tables:
    heads: Mapping[str, Head]
    detector: Detector
    boilerplate: Boilerplate | None
    classes: int
    multilabel: bool
    content: ContentModel | None = None
    _used: dict[int, Head] = field(default_factory=dict, init=False)
    _choosers: Choosers = field(default_factory=Choosers, init=False)

    def read(self, texts: Texts, stated: Stated, threads: int) -> Reading:
        segments = Segments.from_structure(texts, self.boilerplate)
        segments, languages, may_be_symbols = self._identify_languages(segments, stated, threads)
        scored = ScoredSegments(segments, self._score(segments.texts, languages, threads))
        if may_be_symbols.any():
            self._score_symbols(scored, np.flatnonzero(may_be_symbols & (languages == NONE)), threads)
        if self.boilerplate is not None:
            scored = split_by_scope(scored, partial(self._score, threads=threads), self._estimate_relevance)
        decisions, weights = scored.decisions, None
        if scored.segments.is_split:
            decisions, weights = self.combine_scores(scored, self._get_scope_values(decisions.languages, "margin"))
        if decisions.scope.min(initial=1) < MAX_THRESHOLD:
            decisions = decisions.reject_out_of_scope(self._get_scope_values(decisions.languages, "threshold"))
        if weights is not None and isinstance(stated, int) and stated != UNSTATED:
            decisions.languages[:] = stated
        return Reading(decisions, scored, weights)

    def combine_scores(
        self, scored: ScoredSegments, margins: NDArray[np.float64], offsets: NDArray[np.float32] | None = None
    ) -> tuple[Decisions, NDArray[np.float64]]:
        """Return each text's decision and each segment's weight.

        `margins` are those of each segment's `Scope`, or NaN where it has none. `offsets` are as for `probabilities`.
        """
        segments, decisions = scored
        combined, weights = decisions.select(segments.starts), np.ones(len(segments.texts))
        if len(rows := np.flatnonzero(segments.is_partial)):
            split = ScoredSegments(segments.select(rows), decisions.select(rows))
            split, weights[rows] = self._weigh_segments(
                split, margins[rows], None if offsets is None else offsets[rows]
            )
            owners = segments.owners[rows][split.segments.starts]
            combined.assign(owners, combine_segments(split, weights[rows], self.multilabel)[0])
        return combined, weights

    def estimate_content(self, texts: Texts) -> NDArray[np.float64]:
        """Return each text's probability of having content. An older model uses the shipped background."""
        return (self.content or fit_content_model()).estimate(texts)

    def languages(self, texts: Texts, threads: int) -> NDArray[np.int64]:
        """Those that `read` would detect. Only the texts that have several segments, or only symbols, are scored."""
        segments = Segments.from_structure(texts, self.boilerplate)
        segments, languages, may_be_symbols = self._identify_languages(segments, UNSTATED, threads)
        rows = np.unique(segments.owners[segments.is_partial | (may_be_symbols & (languages == NONE))])
        languages = languages[segments.starts]
        languages[rows] = self.read(texts[rows], UNSTATED, threads).decisions.languages
        return languages

    def chooser(self) -> Chooser:
        """This thread's quick way to do `read` for one text."""
        if (chooser := self._choosers.chooser) is None:
            chooser = self._choosers.chooser = Chooser(self.heads, self.detector, self.boilerplate, self.classes)
        return chooser

    def probabilities(self, decisions: Decisions, offsets: NDArray[np.float32] | None = None) -> NDArray[np.float64]:
        """With several labels, `offsets` turn the scores into log odds. By default they are the heads'."""
        scores, best, sharpness, languages, scope, *_ = decisions
        if self.multilabel:
            probabilities = sigmoid(scores + (self.offsets(languages) if offsets is None else offsets))
        else:
            misled = np.zeros(len(self.detector.names))  # It holds for the encoder's answers too.
            for number in _present(languages):
                misled[number] = self._head(number).doubt.misled
            probabilities = tempered(scores, sharpness, misled[languages])
            apply_scope(probabilities, best, scope)
        probabilities[best == NONE] = 1 / (2 if self.multilabel else self.classes)
        return probabilities

    def offsets(self, languages: NDArray[np.int64]) -> NDArray[np.float32]:
        offsets = np.zeros((len(self.detector.names), self.classes), np.float32)
        for number in _present(languages):
            offsets[number] = self._head(number).to_log_odds
        return offsets[languages]

    def confidences(self, decisions: Decisions, chances: NDArray[np.float64]) -> NDArray[np.floating]:
        """The probability that each answer is right. With several labels, the sharpness acts on that of the list."""
        sure = confidence(decisions.scores, chances, self.multilabel, decisions.best)
        return decisions.scope * doubted(sure, decisions.sharpness) if self.multilabel else sure

    def undoubted(self, decisions: Decisions) -> NDArray[np.floating]:
        """The same without any `Doubt`, on which the cascade's thresholds were set."""
        chances = self.probabilities(decisions) if self.multilabel else softmax(decisions.scores)
        return confidence(decisions.scores, chances, self.multilabel, decisions.best)

    def _head(self, number: int) -> Head:
        if number not in self._used:
            self._used[number] = self.heads[self.detector.languages[number]]
        return self._used[number]

    def _weigh_segments(
        self, scored: ScoredSegments, margins: NDArray[np.float64], offsets: NDArray[np.float32] | None
    ) -> tuple[ScoredSegments, NDArray[np.float64]]:
        """Return `scored` with the result of `limit_scope`, and the segments' weights."""
        segments, decisions = scored
        content = self.estimate_content(segments.texts)
        median_length = self.boilerplate.median_length if self.boilerplate else 0.0
        relevance = compute_relevance(decisions.scope, np.nan_to_num(margins), content)
        top = self.probabilities(decisions._replace(scope=np.ones_like(decisions.scope)), offsets).max(1)
        if self.multilabel:  # A second request in a labelled language must not count less than the first.
            weights = weigh_segments(scored, relevance, top, 1.0, median_length)
        else:
            chance = 1 / self.classes
            language_factors = compute_language_factors(segments, decisions.languages, self.detector)
            weights = weigh_segments(scored, relevance, (top - chance) / (1 - chance), language_factors, median_length)
        scope = np.where(np.isnan(margins), 1, limit_scope(decisions.scope, content))
        return ScoredSegments(segments, decisions._replace(scope=scope)), weights

    def _estimate_relevance(self, texts: Texts, decisions: Decisions) -> NDArray[np.float64]:
        margins = np.nan_to_num(self._get_scope_values(decisions.languages, "margin"))
        return compute_relevance(decisions.scope, margins, self.estimate_content(texts))

    def _get_scope_values(self, languages: NDArray[np.int64], field_name: str) -> NDArray[np.float64]:
        """Return a field of each language's `Scope`, or NaN where it has none."""
        values = np.full(len(self.detector.names), np.nan)
        for number in _present(languages):
            if scope := self._head(number).scope:
                values[number] = getattr(scope, field_name)
        return values[languages]

    def _identify_languages(
        self, segments: Segments, stated: Stated, threads: int
    ) -> tuple[Segments, NDArray[np.int64], NDArray[np.bool_]]:
        """Return the result of `split_by_language`. A model that reads texts as they are splits none."""
        if self.boilerplate is not None:
            return split_by_language(segments, self.detector, stated, threads)
        if isinstance(stated, int) and stated != UNSTATED:
            return segments, np.full(len(segments.texts), stated), np.zeros(len(segments.texts), bool)
        return segments, *self.detector.identify(segments.texts, stated, segments.flags, threads)

    def _score(self, texts: Texts, languages: NDArray[np.int64], threads: int) -> Decisions:
        present = _present(languages)
        if len(present) == 1 and NONE not in languages:
            scores, best, sharpness, scope = self._head(present[0]).score_texts(texts, threads)
            return Decisions(scores, best, sharpness, languages, scope)
        decisions = Decisions.create_unanswered(languages, self.classes)
        for number in present:
            rows = np.flatnonzero(languages == number)
            decisions.assign(rows, self._score(texts[rows], languages[rows], threads))
        return decisions

    def _score_symbols(self, scored: ScoredSegments, rows: NDArray[np.int64], threads: int) -> None:
        """Score those of the segments `rows` that have no letter, such as emoji, in the first labelled language."""
        texts = scored.segments.texts
        rows = rows[[not any(map(str.isalpha, text)) for text in texts[rows]]]
        if len(rows):
            decisions = self._score(texts[rows], np.full(len(rows), self.detector.labelled.argmax()), threads)
            is_answered = decisions.best != NONE
            scored.decisions.assign(rows[is_answered], decisions.select(is_answered))


def _present(languages: NDArray[np.int64]) -> list[int]:
    return np.flatnonzero(np.bincount(languages - NONE)[1:]).tolist()
