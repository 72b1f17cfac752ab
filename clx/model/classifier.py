"""The model that users predict with."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.data_frames import is_table
from clx.errors import ClxError, require
from clx.language_names import stated_language
from clx.languages import language_code
from clx.messages.boilerplate import Boilerplate
from clx.messages.content import ContentModel
from clx.model.cascade import MIXED, OTHER, USES, Cascade, EncoderUse
from clx.model.columns import Chances, Coded, CodedLists
from clx.model.decisions import Decisions
from clx.model.detection.detector import UNSTATED, Detector
from clx.model.encoded_segments import score_with_encoder
from clx.model.explanation import Explanation, Segment, describe_segments, explain_score, strongest
from clx.model.head import Head
from clx.model.kernels import NONE
from clx.model.lexicon import Lexicon, nearest
from clx.model.probabilities import positive_classes
from clx.model.segmentation import Stated
from clx.model.summary import Summary
from clx.model.tables import Reading, Tables
from clx.text.featuriser import plain
from clx.text.texts import LONGEST_TEXT, Texts
from clx.threads import thread_count

_ANSWERERS = np.array(["table", "encoder", None])
ABSTAIN_REASONS = np.array(["no_known_words", "unknown_language", "out_of_scope", "low_confidence", None])
_LISTED = 10  # classes, in a message
_SCORED_AT_ONCE = 1 << 22  # texts × classes

Language = str | Iterable[str | None] | None
"""One code for all texts, one for each, or None. Where there is none, the language is detected."""


Label = str | list[str] | None
"""A multi-label model gives a list, which may be empty. None means that the model has no evidence."""


class _Answers(NamedTuple):
    labels: list[Label]
    confidences: list[float | None]
    languages: list[str | None]


class Predictions(_Answers):
    """Three lists with one entry for each text, which is None where the model has no answer."""

    best: NDArray[np.int64]
    encoded: NDArray[np.bool_] | None
    """Those of `Decisions`, whose scores are too large to keep."""
    reason_codes: NDArray[np.int64]

    @property
    def abstain_reasons(self) -> list[str | None]:
        """Why each text has no label: "no_known_words", "unknown_language" or "out_of_scope". None if it has one."""
        return Coded(ABSTAIN_REASONS, self.reason_codes).tolist()

    @property
    def answered_by(self) -> list[str | None]:
        """A fourth such list, of "table" and "encoder"."""
        return answerers(self.best, self.encoded).tolist()


def find_abstain_reasons(decisions: Decisions) -> NDArray[np.int64]:
    """Return each text's index in ABSTAIN_REASONS, which is NONE if it has a label."""
    codes = np.full(len(decisions.best), NONE)
    if len(rows := np.flatnonzero(decisions.best == NONE)):
        is_foreign = decisions.languages[rows] == NONE
        if decisions.has_letters is not None:
            is_foreign &= decisions.has_letters[rows]
        codes[rows] = np.where(decisions.scope[rows] == 0, 2, is_foreign)
    return codes


def answerers(best: NDArray[np.int64], encoded: NDArray[np.bool_] | None) -> Coded:
    return Coded(_ANSWERERS, np.where(best == NONE, NONE, 0 if encoded is None else encoded))


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier for several languages. `threads=None` uses every core; the result does not depend on it."""

    classes: list[str]
    heads: Mapping[str, Head] = field(repr=False)
    detector: Detector = field(repr=False)
    about: dict[str, Any] = field(repr=False)
    """The settings, library versions and data checksums of the run that made the model."""
    multilabel: bool = False
    """If true, a text gets every class that scores above zero, instead of the highest one."""
    lexicons: Mapping[str, Lexicon] = field(default_factory=dict, repr=False)
    seen: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64), repr=False)
    """Sorted hashes of the training documents, which reveal a test set that repeats them."""
    cascade: Cascade | None = field(default=None, repr=False)
    boilerplate: Boilerplate | None = field(default=None, repr=False)
    """A model that was trained with `data.clean=false` has none, and reads every text whole and in one language."""
    summary: Summary | None = field(default=None, repr=False)
    """What its documents were like, for clx.model.drift. A model of format 1 has none."""
    content: ContentModel | None = field(default=None, repr=False)
    """A model of format 1 or 2 has none."""

    @property
    def languages(self) -> list[str]:
        return list(self.heads)

    @property
    def batch_size(self) -> int:
        """How many texts to score at once. With thousands of classes, all their scores would fill the memory."""
        return max(_SCORED_AT_ONCE // len(self.classes), 1)

    def predict(
        self,
        texts: Iterable[str],
        language: Language = None,
        threads: int | None = None,
        encoder: EncoderUse = "unsure",
    ) -> list[Label]:
        """Each text's label: None if it has no known feature, is out of scope or is in a language that the model lacks.

        If the model has an encoder, that answers those too, and the texts of which the table is "unsure".
        `encoder` may also be "never" or "always".
        """
        stated = None if self.multilabel else self._stated_for_one(texts, language, threads, encoder)
        if stated is not None and (best := self._tables.chooser().choose(texts[0], stated)) is not None:  # type: ignore[index]
            return [self.class_names[best]]
        batches = self.decide_batches(texts, language, threads, encoder)
        labels = self.label_column(*next(batches)[:2]).tolist()
        for batch in batches:
            labels += self.label_column(*batch[:2]).tolist()
        return labels

    def predict_proba(
        self,
        texts: Iterable[str],
        language: Language = None,
        threads: int | None = None,
        encoder: EncoderUse = "unsure",
    ) -> NDArray[np.float64]:
        """One column for each of `classes`. Where `predict` gives None, all are equally likely.

        In a multi-label model each class has a probability of its own. Its threshold is the one that is best for F1,
        which is usually under a half.
        """
        return np.ascontiguousarray(self.probabilities(self.decide(texts, language, threads, encoder)))

    def classify(
        self,
        texts: Iterable[str],
        language: Language = None,
        threads: int | None = None,
        encoder: EncoderUse = "unsure",
    ) -> Predictions:
        """Each text's label, the probability that it is right, and the language in which the text was read.

        With several labels, that is the probability that the whole list is right.
        """
        batches = map(self._classified, self.decide_batches(texts, language, threads, encoder))
        predictions, *others = batches
        for other in others:
            for column, more in zip(predictions, other, strict=True):
                column.extend(more)  # type: ignore[attr-defined]
        predictions.best = np.concatenate([part.best for part in (predictions, *others)])
        predictions.reason_codes = np.concatenate([part.reason_codes for part in (predictions, *others)])
        if predictions.encoded is not None:
            predictions.encoded = np.concatenate([part.encoded for part in (predictions, *others)])
        return predictions

    def decide(self, values: Iterable[str], language: Language, threads: int | None, encoder: EncoderUse) -> Decisions:
        """As one batch, however many the texts are."""
        return next(self._batches(as_texts(values), language, thread_count(threads), encoder, sys.maxsize))

    def decide_batches(
        self, values: Iterable[str], language: Language, threads: int | None, encoder: EncoderUse
    ) -> Iterator[Decisions]:
        """There is always at least one batch."""
        if one := self._decide_one(values, language, threads, encoder):
            return iter([one])
        return self._batches(as_texts(values), language, thread_count(threads), encoder, self.batch_size)

    def decide_by_table(
        self, values: Iterable[str], language: Language, threads: int, encoder: EncoderUse
    ) -> tuple[Decisions, NDArray[np.bool_] | None]:
        """What `decide` gives before it runs the encoder, and which texts that would then read, if it is in use."""
        if one := self._decide_one(values, language, 1, encoder):
            return one, None
        texts, cascade = as_texts(values), self.cascade_for(encoder)
        reading = self._read(texts, *self._stated(texts, language, threads), threads)
        return reading.decisions, self._unsure(cascade, reading, encoder) if cascade else None

    def label_column(self, scores: NDArray[np.float32], best: NDArray[np.int64]) -> Coded | CodedLists:
        if not self.multilabel:
            return Coded(self.class_names, best)
        numbers, offsets = positive_classes(np.where((best != NONE)[:, None], scores, 0))
        return CodedLists(Coded(self.class_names, numbers), offsets, best != NONE)

    def language_column(self, decisions: Decisions) -> Coded:
        names, numbers = self.detector.names, decisions.languages
        if decisions.foreign is not None:
            stated = decisions.foreign.astype(bool)
            others, places = np.unique(decisions.foreign[stated], return_inverse=True)
            names, numbers = np.array([*self.detector.languages, *others, None], object), numbers.copy()
            numbers[stated] = len(self.detector.languages) + places
        return Coded(names, numbers)

    def cascade_for(self, encoder: EncoderUse) -> Cascade | None:
        """The cascade, if this use needs it. A missing encoder is an error now, not only once a text is hard."""
        if encoder not in USES:
            raise ClxError(f"encoder must be unsure, never or always, not {encoder!r}.")
        if self.cascade is None or encoder == "never":
            require(encoder != "always", "The model has no encoder to use always. Train it with encoder=labse.")
            return None
        self.cascade.encoder.find()
        return self.cascade

    def probabilities(self, decisions: Decisions) -> NDArray[np.float64]:
        """Turn the result of `decide` into that of `predict_proba`."""
        encoded = self.multilabel and decisions.encoded is not None
        return self._tables.probabilities(decisions, self._offsets(decisions) if encoded else None)

    def confidences(self, decisions: Decisions, chances: NDArray[np.float64] | None = None) -> NDArray[np.floating]:
        """The probability that each answer is right."""
        return self._tables.confidences(decisions, self.probabilities(decisions) if chances is None else chances)

    def detect(self, texts: Iterable[str], threads: int | None = None) -> list[str | None]:
        """Each text's language, or None if it is unlike all of the model's."""
        return self.detector.names[self._tables.languages(as_texts(texts), thread_count(threads))].tolist()  # type: ignore[no-any-return]

    def own_words(self, texts: Iterable[str]) -> list[str]:
        """Each text's segments of positive weight, without markup, headers and links."""
        texts, size = as_texts(texts), self.batch_size
        readings = (self._tables.read(texts[start : start + size], UNSTATED, 1) for start in range(0, len(texts), size))
        return [text for reading in readings for text in reading.extract_own_words()]

    def segments(self, text: str, language: str | None = None) -> list[Segment]:
        """The segments of one text, each with the weight that the table gives it, also if the text gets no label."""
        return describe_segments(text, self._read_one(text, language), self._tables)

    def explain(self, text: str, language: str | None = None, label: str | None = None) -> Explanation | None:
        """Each word's share of the score of `label`, by default the likeliest. None if the table has no answer."""
        reading = self._read_one(text, language)
        column = None if label is None else self._column(label)
        scores, [best], _, [number], *_ = decisions = reading.decisions
        if best == NONE:
            return None
        column = best if column is None else column
        words, offset = explain_score(text, reading, column, self._tables, self._lexicon)
        chance, score = float(self.probabilities(decisions)[0, column]), float(scores[0, column])
        explanation = Explanation(self.detector.names[number], self.classes[column], chance, score, offset, words)
        explanation.segments = describe_segments(text, reading, self._tables)
        return explanation

    def strongest(
        self, language: str, count: int = 10, classes: Iterable[str] | None = None
    ) -> dict[str, list[tuple[str, str | None]]]:
        """For each class, the words of a language that raise its score most, each with its meaning or None."""
        code, names = self.find_code(language), list(self.classes if classes is None else classes)
        found = strongest(self.heads[code], list(map(self._column, names)), self._lexicon(code), count)
        return dict(zip(names, found, strict=True))

    def nearest(self, word: str, language: str | None = None, count: int = 10) -> dict[str, list[tuple[str, float]]]:
        """In each other language that shares a space with `word`'s, the words nearest to it, with their cosines."""
        return nearest(word, language and self.find_code(language), self.lexicons, count)

    def find_code(self, tag: str) -> str:
        """Return the model's code for a language tag, or raise an error if it lacks the language."""
        code = self._code(tag)
        if code is None:
            raise ClxError(f"The model has no language {tag!r}. It has {', '.join(self.heads)}.")
        return code

    def takes_any_language(self, encoder: EncoderUse) -> bool:
        """Whether it may answer a text that states a language for which it has no table."""
        return bool(self.cascade and (encoder != "never" or MIXED in self.heads))

    def _read_one(self, text: str, language: str | None) -> Reading:
        require(isinstance(text, str), f"Give one text to explain, not a {type(text).__name__}.")
        texts = as_texts([text])
        return self._tables.read(texts, self._stated(texts, language, 1)[0], 1)

    def _table_code(self, tag: str) -> str | None:
        """Like `find_code`, but a model with an encoder takes a language that it has no table for."""
        return self._code(tag) or (None if self.cascade else self.find_code(tag))

    def _code(self, tag: str) -> str | None:
        if tag in self.heads:
            return tag
        code = language_code(tag, "language")
        return code if code in self.heads else None

    def _column(self, label: str) -> int:
        if label not in self.classes:
            import difflib  # Prediction is spared this import.

            close = difflib.get_close_matches(str(label), self.classes, _LISTED, cutoff=0)
            listed = "It has" if len(self.classes) <= _LISTED else f"Of its {len(self.classes):,}, the nearest are"
            raise ClxError(f"The model has no class {label!r}. {listed} {', '.join(sorted(close))}.")
        return self.classes.index(label)

    def _lexicon(self, code: str) -> Lexicon:
        return self.lexicons.get(code) or Lexicon(plain(self.heads[code].featuriser).folding, [], [], None)

    def _stated_for_one(self, texts: Any, language: Language, threads: int | None, use: EncoderUse) -> int | None:
        """The language's number, if this call is for one text that a `Chooser` may take."""
        if type(texts) is not list or len(texts) != 1 or threads not in (None, 1):
            return None
        if use != ("never" if self.cascade else "unsure") or type(texts[0]) is not str or len(texts[0]) > LONGEST_TEXT:
            return None
        stated = self.detector.numbers.get(language) if language is None or type(language) is str else None
        if stated is None and type(language) is str and (code := self._table_code(language)):
            return self.detector.numbers[code]
        return stated

    def _decide_one(self, texts: Any, language: Language, threads: int | None, use: EncoderUse) -> Decisions | None:
        stated = self._stated_for_one(texts, language, threads, use)
        found = None if stated is None else self._tables.chooser().decide(texts[0], stated)
        return Decisions(*found) if found else None

    def _batches(
        self, texts: Texts, language: Language, threads: int, use: EncoderUse, size: int
    ) -> Iterator[Decisions]:
        cascade = self.cascade_for(use)
        stated, foreign = self._stated(texts, language, threads)
        for first in range(0, max(len(texts), 1), size):
            rows = slice(first, first + size)
            some = stated if isinstance(stated, int) else stated[rows]
            reading = self._read(texts[rows], some, None if foreign is None else foreign[rows], threads)
            yield self._ask_encoder(cascade, reading, use, threads) if cascade else reading.decisions

    def _read(self, texts: Texts, stated: Stated, foreign: NDArray[np.object_] | None, threads: int) -> Reading:
        reading = self._tables.read(texts, stated, threads)
        decisions, has_letters = reading.decisions, None
        if (is_unread := decisions.languages == NONE).any():
            has_letters = ~is_unread
            has_letters[is_unread] = reading.find_letters(is_unread)
        return reading._replace(decisions=decisions._replace(foreign=foreign, has_letters=has_letters))

    def _unsure(self, cascade: Cascade, reading: Reading, use: EncoderUse) -> NDArray[np.bool_]:
        """The texts for the encoder: those of which the tables are unsure, or say nothing, if they have a letter."""
        first = reading.decisions
        sure, thresholds = self._tables.undoubted(first), np.full(len(self.detector.names), -1.0)
        sure[(use == "always") | (first.best == NONE)] = -1
        for number in np.unique(first.languages):
            if head := cascade.heads.get(self.detector.names[number] or OTHER):
                thresholds[number] = head.threshold
        unsure = sure < thresholds[first.languages]
        unsure[unsure] = reading.find_letters(unsure)
        return unsure

    def _ask_encoder(self, cascade: Cascade, reading: Reading, use: EncoderUse, threads: int) -> Decisions:
        encoded, decisions, segments = self._unsure(cascade, reading, use), reading.decisions, reading.scored.segments
        for number in np.unique(decisions.languages[encoded]).tolist():
            head = cascade.heads[self.detector.names[number] or OTHER]
            is_selected = encoded & (decisions.languages == number)
            selected = segments.select(is_selected[segments.owners])
            decisions.assign(
                is_selected, score_with_encoder(selected, number, cascade.encoder, head, self._tables, threads)
            )
        return decisions._replace(encoded=encoded)

    def _offsets(self, decisions: Decisions) -> NDArray[np.float32]:
        """Adding these to a multi-label model's scores gives log odds, where the encoder gave some of them."""
        assert self.cascade
        assert decisions.encoded is not None
        languages, encoded = decisions.languages, decisions.encoded
        offsets = self._tables.offsets(np.where(encoded, NONE, languages))
        for number in np.unique(languages[encoded]):
            head = self.cascade.heads[self.detector.names[number] or OTHER]
            offsets[encoded & (languages == number)] = head.words.to_log_odds
        return offsets

    def _stated(self, texts: Texts, given: Language, threads: int) -> tuple[Stated, NDArray[np.object_] | None]:
        """The languages as numbers, and the `foreign` of `Decisions`."""
        if given is None:
            return UNSTATED, None
        if isinstance(given, str):
            if code := self._table_code(given):
                return self.detector.numbers[code], None
            given = [language_code(given, "language")] * len(texts)
        tags = _strings(given)
        require(len(tags) == len(texts), f"There are {len(texts)} texts but {len(tags)} languages.")
        named = {tag: tag if tag in self.heads else stated_language(tag) for tag in set(tags)}
        codes = {tag: code for tag, code in named.items() if code not in self.detector.numbers}
        numbers = {tag: self.detector.numbers.get(code, NONE) for tag, code in named.items()}
        languages = np.fromiter(map(numbers.__getitem__, tags), np.int64, len(tags))
        if not (self.cascade and codes):
            return languages, None
        if mixed := self.detector.numbers.get(MIXED):  # Training may have seen the language without knowing its name.
            lacking = np.flatnonzero(languages == NONE)
            languages[lacking[self._tables.languages(texts[lacking], threads) == mixed]] = mixed
        return languages, np.array(list(map(codes.get, tags)), object)

    def _classified(self, decisions: Decisions) -> Predictions:
        predictions = Predictions(
            self.label_column(decisions.scores, decisions.best).tolist(),
            Chances(self.confidences(decisions), decisions.best != NONE).tolist(),
            self.language_column(decisions).tolist(),
        )
        predictions.best, predictions.encoded = decisions.best, decisions.encoded
        predictions.reason_codes = find_abstain_reasons(decisions)
        return predictions

    @cached_property
    def class_names(self) -> NDArray[np.object_]:
        """The classes, then None, so that the index NONE gives None."""
        return np.array([*self.classes, None], object)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.heads, self.detector, self.boilerplate, len(self.classes), self.multilabel, self.content)


def as_texts(values: Iterable[Any]) -> Texts:
    if isinstance(values, list | Texts):
        with suppress(TypeError):
            return Texts.of(values)
    if _is_arrow_column(values):
        from clx.text.columns import column_texts  # A caller with lists is spared Arrow's import.

        if (texts := column_texts(values)) is not None:
            return texts
    return Texts.of(_strings(values))


def _is_arrow_column(values: Any) -> bool:
    """pandas would also offer a column of Python's objects, which are read faster where they are."""
    offered = hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")
    storage = getattr(dtype := getattr(values, "dtype", None), "storage", None)
    return offered and not (is_table(values) or isinstance(dtype, np.dtype) or storage == "python")


def _strings(values: Iterable[Any]) -> list[str]:
    """None and NaN, which data frames put in empty cells, become empty strings."""
    if isinstance(values, str | bytes | dict) or is_table(values) or not isinstance(values, Iterable):
        raise ClxError(f"Give a list or a column of strings, not one {type(values).__name__}.")
    listing = getattr(values, "tolist", None) or getattr(values, "to_pylist", None)  # Columns are slow to iterate over.
    strings = list(listing() if listing else values)
    if set(map(type, strings)) <= {str}:
        return strings
    for place, value in enumerate(strings):
        if not isinstance(value, str):
            require(str(value) in ("None", "nan", "<NA>"), f"Item {place} is of type {type(value).__name__}, not str.")
            strings[place] = ""
    return strings
