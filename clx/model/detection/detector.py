"""Language detection by naive Bayes on words and 4-grams, learned from the model's own training text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clx.messages.background import load_background
from clx.messages.kernels import LINES, PARAGRAPHS
from clx.model.detection.cues import LanguageCues, StopLists
from clx.model.detection.kernels import ALPHABET_SLOTS, READ, compute_scratch_size, detect, segment
from clx.model.detection.rule import DetectionRule
from clx.model.head import Head
from clx.model.kernels import NONE
from clx.sparse.table import dense
from clx.text.featuriser import NO_IDF, Features, Featuriser, plain
from clx.text.folding import folding_table
from clx.text.sentences import Sentences, run_starts
from clx.text.spellings import TWO_ALPHABETS, in_other_alphabet
from clx.text.texts import Texts
from clx.text.vocabulary import workspace
from clx.threads import in_threads

UNSTATED = NONE - 1  # the language of a text that must be detected
_PROBED = 80  # characters
_FEATURES = Features(ngram=4, min_texts=1)
_TRAINING_TEXTS = 20_000  # of each language
_LITTLE_TEXT = 5000  # characters
_MIN_WORDS_WITHOUT_BACKGROUND, _COUNTED_TEXTS = 1000, 2000  # distinct words, in so many texts
_FEATURES_EACH = 20_000
_MOST_CELLS = 16_000_000  # in the table, so with many languages each gets fewer features
NO_TOTALS = np.empty((0, 0), np.float32)
_DEFAULT_RULE = DetectionRule()


@dataclass(frozen=True, eq=False)
class Detector:
    """The head's score for a language is the mean over a text's features of `ln(1 + p(feature) / rule.rarest)`."""

    languages: Sequence[str]
    head: Head
    usual: NDArray[np.float32]
    """Each language's expected score on new text in that language."""
    rule: DetectionRule
    targets: Collection[str] = ()
    """The languages with few labels or none. Their training text may be unlike the user's, so they have the rule's
    `slack`. Their writers quote names and terms of the labelled languages, so they have its `borrowed` too."""
    cues: LanguageCues | None = None
    """None if the model was saved without stop words and alphabets."""

    def __post_init__(self) -> None:
        fits = 0 < len(self.languages) == len(self.usual) == len(self.head.bias)
        fits &= isinstance(self.head.table, np.ndarray)
        fits &= self.cues is None or self.cues.matches_shape(self.head.featuriser.size, len(self.languages))
        if not (fits and isinstance(self.head.featuriser, Featuriser)):  # The kernel checks none.
            raise ValueError("the detector does not fit the languages")

    @classmethod
    def fit(
        cls, texts: Mapping[str, Sequence[str]], threads: int = 1, earlier: "Detector | None" = None,
        rule: DetectionRule = _DEFAULT_RULE, targets: Collection[str] = (),
        inbox: Mapping[str, Sequence[str]] | None = None,
    ) -> "Detector":  # fmt: skip
        """The languages of `earlier` come first and need no texts. Its rule is kept, so that all scores compare.

        `inbox` has further texts, which are sampled by themselves so that many pairs do not drown them.
        """
        rule = earlier.rule if earlier else rule
        languages = [*(earlier.languages if earlier else []), *texts]
        kept = min(_FEATURES_EACH, _MOST_CELLS // len(languages) ** 2)
        folding = plain(earlier.head.featuriser).folding if earlier else folding_table(marks=True, emoji=False)
        samples = {code: _training_texts(code, texts[code], inbox.get(code, ()) if inbox else ()) for code in texts}
        censuses = [_FEATURES.census(sample, folding, threads) for sample in samples.values()]
        stop_lists = StopLists(folding)
        known = plain(earlier.head.featuriser).keys if earlier else np.empty(0, np.uint64)
        keys = np.unique(np.concatenate([known, stop_lists.keys, *(seen[:kept] for seen, _ in censuses)]))
        table, usual = np.zeros((len(keys), len(languages)), np.float32), np.zeros(len(languages), np.float32)
        first = len(languages) - len(texts)
        if earlier:
            table[keys.searchsorted(known), :first], usual[:first] = dense(earlier.head.table), earlier.usual
        for column, (seen, counts) in enumerate(censuses, first):
            total = max(int(counts.sum()), 1)
            _, rows, shared = np.intersect1d(keys, seen, assume_unique=True, return_indices=True)
            table[rows, column] = np.log1p(counts[shared] / total / rule.rarest)
            # Leaving each occurrence out of its own count gives the score of new text.
            usual[column] = counts[shared] / total @ np.log1p((counts[shared] - 1) / total / rule.rarest)
        targets = [code for code in languages if code in (targets if code in texts or not earlier else earlier.targets)]
        lent = np.expm1(table[:, [code not in targets for code in languages]].max(1, initial=0))
        for column in (languages.index(code) for code in targets if code in texts):
            table[:, column] = np.maximum(table[:, column], np.log1p(rule.borrowed * lent))
        head = Head(Featuriser(folding, _FEATURES.ngram, keys, NO_IDF), table, np.zeros(len(languages), np.float32))
        cues = stop_lists.fit_cues(keys, samples, languages[:first], earlier.cues if earlier else None)
        return cls(languages, head, usual, rule, targets, cues)

    def detect(self, texts: Sequence[str], threads: int = 1) -> list[str | None]:
        """Each text's language, or None if it is unlike all of them."""
        return self.names[self.decide(Texts.of(texts), threads)].tolist()  # type: ignore[no-any-return]

    def decide(self, texts: Texts, threads: int) -> NDArray[np.int64]:
        """Return each text's index in `languages`, or NONE."""
        return self.screen(texts, threads)[0]

    def identify(
        self, texts: Texts, stated: NDArray[np.int64] | int, layouts: NDArray[np.uint8], threads: int
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Each text's language, and whether it may have several. One that is `stated` stays unless it is plainly wrong.

        Beyond the opening, only the end is read, and only if the text's survey in `layouts` shows paragraphs.
        """
        paragraphs, lines = layouts & PARAGRAPHS > 0, layouts & LINES > 0
        if isinstance(stated, int):
            languages, mixed = self.screen(texts, threads, lines)
        else:
            totals = np.empty((len(texts), len(self.languages) + 1), np.float32)
            found, mixed = self.screen(texts, threads, lines, totals)
            said, other = (totals[np.arange(len(texts)), columns.clip(0)] for columns in (stated, found))
            wrong = (stated >= 0) & (found != NONE) & (said + self.rule.switch < self.rule.plain * other)
            languages, mixed = np.where(wrong | (stated == UNSTATED), found, stated), mixed & (stated != NONE)
            paragraphs = paragraphs & (stated != NONE)
        if paragraphs.any():
            paragraphs[paragraphs] = texts[paragraphs].measure().lengths > READ
            mixed |= self.ends_differ(texts, languages, paragraphs, threads)
        return languages, mixed

    def ends_differ(
        self, texts: Texts, languages: NDArray[np.int64], asked: NDArray[np.bool_], threads: int
    ) -> NDArray[np.bool_]:
        """Whether each text that is `asked` about starts or ends in another language, as with a banner or a footer."""
        differ = np.zeros(len(texts), bool)
        if len(rows := np.flatnonzero(asked)):
            found, mixed = self.screen(texts[rows].ends(_PROBED), threads)
            differ[rows] = (mixed | ((found != np.tile(languages[rows], 2)) & (found != NONE))).reshape(2, -1).any(0)
        return differ

    def screen(
        self,
        texts: Texts,
        threads: int,
        lines: NDArray[np.bool_] | bool = False,
        totals: NDArray[np.float32] = NO_TOTALS,
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Also return whether each text's opening seems to change language. The kernel describes `totals`."""
        best, mixed = np.empty(len(texts), np.int64), np.full(len(texts), lines)

        def fill(chunk: slice) -> None:
            detect(*self.arguments(texts.spans[chunk]), best[chunk], mixed[chunk], totals[chunk])

        in_threads(fill, texts.chunks(threads, READ), threads)
        return best, mixed

    def segment(self, texts: Texts, threads: int) -> tuple[Sentences, NDArray[np.int64]]:
        """Cut the texts into passages, each with its likeliest language. `len(languages)` stands for an unknown one."""
        words, bounds = Sentences.of(texts, words=True)
        totals = np.empty((len(words), len(self.languages) + 1), np.float32)
        columns, _ = self.screen(words, threads, totals=totals)
        segment(words.spans, bounds, totals, float(self.rule.switch), columns)
        firsts = run_starts(columns, bounds[:-1])
        return Sentences(words.merged(firsts), firsts.searchsorted(bounds)), columns[firsts]

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        """Which languages are no `targets`."""
        return np.array([code not in self.targets for code in self.languages])

    @cached_property
    def numbers(self) -> dict[str | None, int]:
        """Each language's index. None, for a text that states no language, has UNSTATED."""
        return {code: number for number, code in enumerate(self.languages)} | {None: UNSTATED}

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The languages, then None, so that the index NONE gives None."""
        return np.array([*self.languages, None], object)

    def arguments(self, spans: NDArray[np.uint64]) -> tuple[Any, ...]:
        """Those of the `detect` kernel, up to its results."""
        memory = workspace(READ, 0, compute_scratch_size(len(self.languages)))
        return spans, *self._fused, memory.arena, memory.values

    @cached_property
    def _fused(self) -> tuple[Any, ...]:
        cues = self.cues or LanguageCues.create_empty(self.head.featuriser.size, len(self.languages))
        vocabulary = plain(self.head.featuriser).vocabulary
        return *vocabulary.parts, self.head.table, cues.feature_masks, self._build_rule_records(cues)

    def _build_rule_records(self, cues: LanguageCues) -> NDArray[np.void]:
        """Return one record for each language, as each further kernel argument would slow a call for one text."""
        rule = self.rule
        floats = asdict(rule) | {"unknown": rule.foreign * self.usual.mean()}
        floats |= {"usual": self.usual, "labelled": self.labelled}
        floats["seen_accents"] *= cues.has_non_ascii_letters
        masks = {"language_mask": cues.language_masks, "rival_mask": ~np.bitwise_or.reduce(cues.language_masks)}
        lookups = {  # The kernel indexes these instead of branching.
            "seen_by_size": (rule.seen_short, rule.seen_medium, rule.seen_long),
            "unseen_by_size": (rule.unseen_short, rule.unseen_medium, rule.unseen_long),
            "rival_penalties": (rule.rival_unseen, rule.rival_seen, rule.rival_shared, rule.rival_shared),
        }
        layout: list[Any] = [(name, float) for name in floats]
        layout += [(name, np.uint64) for name in masks]
        layout += [(name, float, len(values)) for name, values in lookups.items()]
        records = np.empty(len(self.languages), [*layout, ("alphabet", np.uint8, ALPHABET_SLOTS)])
        for name, value in {**floats, **masks, **lookups, "alphabet": cues.alphabets}.items():
            records[name] = value
        return records


def _training_texts(language: str, *kinds: Sequence[str]) -> list[str]:
    """Sample the texts' distinct beginnings. A duplicate would make new text seem more familiar than it is.

    A glossary lacks the commonest words of its language, so little text is joined by the language's stop words.
    Text of few distinct words is joined by the background, without which ordinary sentences would seem foreign.
    """
    samples = (texts[:: len(texts) // _TRAINING_TEXTS + 1] for texts in kinds)
    openings = list(dict.fromkeys(text[:READ] for sample in samples for text in sample))
    if language in TWO_ALPHABETS:
        openings += list(map(in_other_alphabet, openings))
    is_little = sum(map(len, openings)) < _LITTLE_TEXT
    if (
        len({word for text in openings[:: len(openings) // _COUNTED_TEXTS + 1] for word in text.split()})
        < _MIN_WORDS_WITHOUT_BACKGROUND
    ):
        openings += [text for group in load_background(language) for text in group]
    if not is_little:
        return openings
    from stopwordsiso import stopwords  # Prediction is spared this import.

    return openings + sorted(stopwords(language))
