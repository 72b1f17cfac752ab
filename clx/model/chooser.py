"""Decides one text at a time. Making a batch's arrays would take several times as long as scoring it."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clx.compiled import compiled_for
from clx.messages.boilerplate import Boilerplate
from clx.messages.kernels import LINES, MAY_CHANGE, PARAGRAPHS, locate_and_flag
from clx.messages.structure import split_blocks
from clx.model.detection.detector import NO_TOTALS, UNSTATED, Detector
from clx.model.detection.kernels import READ, detect, segment
from clx.model.head import LINE_SPLIT_SCOPE, SPLIT_SCOPE, Head
from clx.model.kernels import (
    DETECT,
    FIND_BOILERPLATE,
    LOCATE,
    MIXED,
    NONE,
    SCORERS,
    UNUSUAL,
    choose,
)
from clx.text.kernels.calls import StoredCall
from clx.text.kernels.sentences import split_sentences
from clx.text.texts import Texts

_MOST_WORDS = 1000  # With more, a batch's arrays cost little beside the work.


class _LanguageFinder:
    """The detector's calls for the one text that is at `span`."""

    def __init__(self, detector: Detector, span: NDArray[np.uint64]) -> None:
        self._words, bounds = np.empty((_MOST_WORDS, 2), np.uint64), np.empty(2, np.int64)
        columns, flags = np.empty(_MOST_WORDS, np.int64), np.zeros(_MOST_WORDS, bool)
        totals = np.empty((_MOST_WORDS, len(detector.languages) + 1), np.float32)
        self.mixed, self.language = flags[:1], np.empty(1, np.int64)
        self.detect = StoredCall(detect, *detector.arguments(span), self.language, flags, NO_TOTALS)
        self._split = span, True, self._words, bounds
        self._sum = *detector.arguments(span)[1:], columns, flags, totals
        self._sum_words = compiled_for(detect, span, *self._sum)
        self._segment = self._words, bounds, totals, float(detector.rule.switch), columns

    def has_one_passage(self) -> bool:
        """Whether `Detector.segment` would leave the text whole. A text of very many words is not tried."""
        if (count := split_sentences(*self._split)) > _MOST_WORDS:
            return False
        self._sum_words(self._words[:count], *self._sum)
        return not segment(*self._segment)


class Chooser:
    """One thread's kernel calls, with their arguments in place. Each reads the text that was located last."""

    def __init__(
        self, heads: Mapping[str, Head], detector: Detector, boilerplate: Boilerplate | None, classes: int
    ) -> None:
        self._scores, self._familiarity = np.empty((1, classes), np.float32), np.empty(1, np.float32)
        self._scope, self._best = np.empty(1, np.float32), np.empty(1, np.int64)
        self._sentence_buffers = np.empty((1, 2), np.uint64), np.empty(2, np.int64)
        self._heads, self._detector, self._boilerplate = heads, detector, boilerplate
        self._span, self._longest = np.empty((1, 2), np.uint64), 0
        self._locate = compiled_for(locate_and_flag, id(self), self._span)
        self._has_boilerplate = boilerplate.finder(self._span) if boilerplate and boilerplate.size else None
        self._finder: _LanguageFinder | None = None
        self._scorers: dict[int, Callable[[], int]] = {}
        self._stored_locate = StoredCall(locate_and_flag, 0, self._span)
        self._plan = np.zeros(SCORERS + len(detector.languages), np.int64)
        self._plan[LOCATE] = self._stored_locate.address
        self._plan[FIND_BOILERPLATE] = self._has_boilerplate.address if self._has_boilerplate else 0
        self._choose = compiled_for(choose, id(self), UNSTATED, self._plan)

    def choose(self, text: str, stated: int) -> int | None:
        """The class's index, or NONE. None if the text needs `Tables.read` after all."""
        if len(text) <= self._longest and (best := self._choose(id(text), stated, self._plan)) != UNUSUAL:
            return best
        return self._choose_in_steps(text, stated)

    def decide(self, text: str, stated: int) -> tuple[Any, ...] | None:
        """The first five fields of its `Decisions`. None if the text has no answer, or needs `Tables.read`."""
        self._familiarity[0] = self._scope[0] = 1
        if (best := self.choose(text, stated)) in (None, NONE):
            return None
        language = self._detected if stated == UNSTATED else stated
        if not self._plan[SCORERS + language]:  # No stored call has written the scores.
            return None
        sharpness = self._heads[self._detector.languages[language]].doubt.scale * self._familiarity
        return self._scores.copy(), np.array([best]), sharpness, np.array([language]), self._scope.copy()

    @property
    def _detected(self) -> int:
        assert self._finder
        return int(self._finder.language[0])

    def _choose_in_steps(self, text: str, stated: int) -> int | None:
        flags, lines = self._locate(id(text), self._span), False
        if self._boilerplate is not None:
            if flags:
                if flags & MAY_CHANGE:
                    if len(blocks := split_blocks(text, flags)) > 1 or blocks[0].is_section:
                        return None
                    text = blocks[0].text
                    flags = self._locate(id(text), self._span)
                lines = flags & LINES > 0
                if flags & PARAGRAPHS and (stated != UNSTATED or len(text) > READ):
                    return None
            if self._has_boilerplate and self._has_boilerplate.run():
                return None
        if stated == UNSTATED:
            if (finder := self._finder) is None:
                finder = self._finder = _LanguageFinder(self._detector, self._span)
                self._plan[[DETECT, MIXED]] = finder.detect.address, finder.mixed.ctypes.data
            finder.mixed[0] = lines
            stated = finder.detect.run()
            if finder.mixed[0] and (stated == NONE or not finder.has_one_passage()):
                return None
            if stated == NONE:
                return NONE
        self._scope[0] = 1
        best = self._scorer(stated, len(text))()
        if best != UNUSUAL:
            return None if lines and self._scope[0] < SPLIT_SCOPE else best
        if split_sentences(self._span, False, *self._sentence_buffers) > 1:
            return None
        scope = self._heads[self._detector.languages[stated]].scope
        return NONE if scope and self._scope[0] < np.float64(scope.threshold) else int(self._best[0])

    def _scorer(self, language: int, length: int) -> Callable[[], int]:
        if length > self._longest:
            self._plan[SCORERS:] = 0
            self._longest, self._scorers = max(2 * length, READ), {}
        if language not in self._scorers:
            head = self._heads[self._detector.languages[language]]
            results = self._scores, self._best, self._familiarity, self._scope
            if stored := head.stored_call(self._span, self._longest, *results):
                self._scorers[language], self._plan[SCORERS + language] = stored.run, stored.address
            else:
                self._scorers[language] = partial(self._score_unfused, head)
        return self._scorers[language]

    def _score_unfused(self, head: Head) -> int:
        """Return what the `score` kernel would, for a head whose features it cannot compute."""
        result = head.score_texts(Texts(self._span, None), 1)
        self._scope[:], self._best[:] = result.scope, result.best
        return UNUSUAL if result.scope[0] < LINE_SPLIT_SCOPE else int(result.best[0])


class Choosers(threading.local):
    """Each thread finds its own `chooser` here, once it has made one. A copy starts with none."""

    chooser: Chooser | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Choosers, ()
