"""Boilerplate: banners, footers and templates, which recur word for word among messages that are otherwise unlike.

What people repeat, such as a subject line, an error message or a common complaint, may be what their message is about.
So a passage counts only if it is long, comes with words that do not recur, and says nothing of the label. Where too few
labelled documents have it to show that, it must read like a notice, or be very common beside text that has content.
It then becomes a segment of its own, which counts only where the rest of the message has little evidence.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clx.messages.content import estimate_content
from clx.ranges import Count, RangeChecked, Several, Share
from clx.text.folding import Folding
from clx.text.kernels.calls import StoredCall
from clx.text.kernels.sentences import EDGE, any_sentence_found, keep_unknown
from clx.text.kernels.words import CODE_POINTS
from clx.text.sentences import Sentences, run_starts
from clx.text.texts import Texts

_NOTICE_CONTENT = 0.15  # A passage that is less likely to have content reads like a notice.
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class BoilerplateSettings(RangeChecked):
    group = "boilerplate"
    min_documents: Several = 5  # A sentence recurs if so many distinct documents have it.
    min_words: Count = 10  # A run of recurring sentences is a passage if it has so many words,
    min_part: Share = 0.05  # and this share of its document's, as less is not worth searching every text for,
    min_own_words: Count = 3  # and the rest of its document so many.
    min_content: Share = 0.6  # One with content, which too few labelled documents have, needs the rest to have this,
    min_frequency: Share = 0.1  # and must end this share of the unlabelled documents, or be in most of them.
    min_share: Share = 0.5  # A sentence is boilerplate if over this share of its occurrences are in passages.


@dataclass(frozen=True, eq=False)
class Boilerplate:
    folding: Folding
    keys: NDArray[np.uint64]
    """The sentences' hashes, sorted."""
    median_length: float = 0.0
    """That of the labelled documents, in characters. A segment that is far shorter has little evidence."""

    def __post_init__(self) -> None:
        if len(self.folding) < CODE_POINTS or self.median_length < 0:  # The kernel checks no index.
            raise ValueError("the boilerplate's folding table or median length is out of range")

    @classmethod
    def create_empty(cls, folding: Folding) -> "Boilerplate":
        return cls(folding, np.empty(0, np.uint64))

    @classmethod
    def learn(
        cls, documents: Mapping[str, Sequence[str] | None], folding: Folding, settings: BoilerplateSettings
    ) -> "Boilerplate":
        """`documents` has each text's labels, or None."""
        keys = _recurring(Sentences.of(Texts.of(documents)), list(documents.values()), folding, settings)
        lengths = [len(text) for text, labels in documents.items() if labels is not None]
        return cls(folding, keys, float(np.median(lengths or [0])))

    @cached_property
    def size(self) -> int:
        return len(self.keys)

    def find_rows(self, texts: Texts) -> NDArray[np.int64]:
        """Return the indices of the texts that have several sentences, and a known one near either end."""
        if not self.size:
            return np.empty(0, np.int64)
        is_found = np.empty(len(texts), bool)
        any_sentence_found(*self._search(texts.spans, is_found))
        return np.flatnonzero(is_found)

    def finder(self, span: NDArray[np.uint64]) -> StoredCall:
        """A call that tells whether `find_rows` would return the one text that is then at `span`."""
        return StoredCall(any_sentence_found, *self._search(span, np.empty(1, bool)))

    def find_sentences(self, sentences: Sentences) -> NDArray[np.bool_]:
        """Return which sentences are boilerplate. In a text that has no other word, none is."""
        is_unknown = np.empty(len(sentences.texts), bool)
        keep_unknown(sentences.texts.spans, sentences.bounds, self.folding, self.keys, is_unknown)
        return ~is_unknown

    def _search(self, spans: NDArray[np.uint64], found: NDArray[np.bool_]) -> tuple[Any, ...]:
        return spans, self.folding, self.keys, np.empty((EDGE, 2), np.uint64), found


def _recurring(
    sentences: Sentences, labels: Sequence[Sequence[str] | None], folding: Folding, settings: BoilerplateSettings
) -> NDArray[np.uint64]:
    hashes, words, breaks = sentences.hashed(folding)
    worded = np.flatnonzero(words)
    texts, owners, words = sentences.texts[worded], sentences.owners[worded], words[worded]
    keys, numbers = np.unique(hashes[worded], return_inverse=True)
    holders, held = np.divmod(np.unique(owners * len(keys) + numbers), len(keys))
    frequencies = np.bincount(held)[numbers]
    recurring = frequencies >= settings.min_documents
    if not recurring.any():
        return keys[:0]

    # A passage's sentences are about equally common, which keeps a subject line apart from the banner below it.
    opens = np.diff(owners, prepend=-1) > 0
    starts = opens | ~recurring | np.r_[True, ~recurring[:-1] | (np.abs(np.diff(np.log2(frequencies))) >= 1)]
    firsts, passages = np.flatnonzero(starts), starts.cumsum() - 1
    fewest = np.maximum(settings.min_words, settings.min_part * np.bincount(owners, words))[owners]
    counted = recurring & (np.add.reduceat(words, firsts)[passages] >= fewest)
    counted &= np.bincount(owners, words * ~recurring)[owners] >= settings.min_own_words

    labelled = np.array([names is not None for names in labels])
    is_vouched = np.bincount(held, labelled[holders])[numbers] >= settings.min_documents
    if len(rows := np.flatnonzero(counted & ~is_vouched)):
        starts_line = np.r_[True, np.logical_or.reduceat(breaks, worded)[:-1]]
        is_footer = (starts_line[firsts] & np.r_[opens[firsts[1:]], True])[passages]
        min_frequencies = np.where(is_footer, settings.min_frequency, 0.5) * max(np.count_nonzero(~labelled), 1)
        own_content = _estimate_group_content(texts, passages, rows, counted)
        other_content = _estimate_group_content(texts, owners, rows, ~recurring)
        own_content, other_content = (_average_by_key(values, numbers[rows]) for values in (own_content, other_content))
        is_common = frequencies[rows] >= min_frequencies[rows]
        counted[rows] = (own_content < _NOTICE_CONTENT) | (is_common & (other_content >= settings.min_content))

    chosen = np.bincount(numbers, counted) > settings.min_share * np.bincount(numbers)
    if (pairs := chosen[held]).any():
        chosen[_telling(held[pairs], holders[pairs], labels, settings.min_documents)] = False
    # Keys ignore digits, and an error code in an otherwise equal sentence may decide the label.
    if len(rows := np.flatnonzero(chosen[numbers])):
        variants = np.unique([" ".join(_NUMBER.findall(text)) for text in texts[rows]], return_inverse=True)[1]
        variants = variants * len(keys) + numbers[rows]
        chosen[np.array(_telling(variants, owners[rows], labels, settings.min_documents), int) % len(keys)] = False
    return keys[chosen]


def _estimate_group_content(
    texts: Texts, groups: NDArray[np.int64], rows: NDArray[np.int64], is_member: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """For each of `rows`, return the probability that the member sentences of its group have content.

    `groups` has each sentence's group, in ascending order. The group of each of `rows` must have a member.
    """
    members = np.flatnonzero(is_member & np.isin(groups, groups[rows]))
    starts = run_starts(groups[members])
    return estimate_content(texts[members].concatenated(starts))[groups[members][starts].searchsorted(groups[rows])]


def _average_by_key(values: NDArray[np.float64], keys: NDArray[np.int64]) -> NDArray[np.float64]:
    """Replace each of `values` by the mean of those with its key."""
    return np.bincount(keys, values)[keys] / np.bincount(keys)[keys]


def _telling(
    sentences: NDArray[np.int64], holders: NDArray[np.int64], labels: Sequence[Sequence[str] | None], fewest: int
) -> list[int]:
    """The sentences that take some class at least halfway from its share of the labelled documents to certainty."""
    totals = Counter(name for names in labels for name in names or ())
    labelled, seen, counts = len(labels) - labels.count(None), Counter[int](), Counter[tuple[int, str]]()
    for sentence, holder in zip(sentences.tolist(), holders.tolist(), strict=True):
        if (names := labels[holder]) is not None:
            seen[sentence] += 1
            for name in names:
                counts[sentence, name] += 1
    return [
        sentence
        for (sentence, name), count in counts.items()
        if seen[sentence] >= fewest and 2 * count > (1 + totals[name] / labelled) * seen[sentence]
    ]
