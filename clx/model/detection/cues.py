"""Stop words and alphabets, which distinguish a model's language from related languages that the model lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase, digits

import numpy as np
from numpy.typing import NDArray

from clx.model.detection.kernels import ALPHABET_SLOTS, MAX_LISTS, count_letters, write_word_keys
from clx.text.folding import Folding
from clx.text.kernels.intrinsics import STRIDE
from clx.text.kernels.words import LETTER, MOST_FOLDED, scan
from clx.text.texts import Texts

_LIST_ALIASES = {"bs": "hr", "fil": "tl", "nb": "no", "nn": "no", "sr": "hr"}
_ASCII_CHARACTERS = ascii_lowercase + digits  # Every alphabet has these, as any text may quote names and codes.
_MIN_LIST_COVERAGE = 0.25  # A list that has this fraction of a language's word tokens is taken to be its own.
_MIN_LETTER_FREQUENCY = 1e-4  # Rarer letters come from names and quotations.
_MAX_SAMPLED_TEXTS = 3000  # per language


@dataclass(frozen=True, eq=False)
class LanguageCues:
    """Bit i of a mask stands for stop list i. A rival is a list that belongs to none of the model's languages."""

    feature_masks: NDArray[np.uint64]
    """The stop lists that contain each of the detector's features as a whole word, shape (features,)."""
    language_masks: NDArray[np.uint64]
    """The stop list of each language, or 0 if it has none, shape (languages,)."""
    alphabets: NDArray[np.uint8]
    """1 at the hash of each letter that a language uses, shape (languages, ALPHABET_SLOTS)."""

    @classmethod
    def create_empty(cls, feature_count: int, language_count: int) -> "LanguageCues":
        """Return cues with no stop words, and with alphabets that contain every letter."""
        alphabets = np.ones((language_count, ALPHABET_SLOTS), np.uint8)
        return cls(np.zeros(feature_count, np.uint64), np.zeros(language_count, np.uint64), alphabets)

    @property
    def has_non_ascii_letters(self) -> NDArray[np.bool_]:
        """Whether each alphabet has further letters. If not, the training text may have been stripped of accents."""
        return np.asarray(self.alphabets.sum(axis=1) > len(_ASCII_CHARACTERS))

    def matches_shape(self, feature_count: int, language_count: int) -> bool:
        """Return whether the arrays have the shapes that the `detect` kernel assumes."""
        shapes = self.feature_masks.shape, self.language_masks.shape, self.alphabets.shape
        return shapes == ((feature_count,), (language_count,), (language_count, ALPHABET_SLOTS))


class ScannedText:
    """The folded letters and words of some texts."""

    def __init__(self, texts: Sequence[str], folding: Folding) -> None:
        joined = Texts.of([" ".join(texts)])
        capacity = MOST_FOLDED * int(joined.sizes[0]) + 2 + int(STRIDE)
        self._prefixes, words = np.empty((2, capacity), np.uint64)
        self._entries = np.zeros(capacity, np.uint32)
        address, shape = joined.spans[0]
        zero = np.uint64(0)
        _, word_count = scan(
            address, shape, np.uint64(capacity), zero, zero, folding, self._prefixes, self._entries, words
        )
        words = words[:word_count]
        self._words = words[words & np.uint64(3) == LETTER]

    def compute_word_keys(self) -> NDArray[np.uint64]:
        """Return each word token's feature key without accents, and as typed, shape (2, tokens)."""
        keys = np.empty((2, len(self._words)), np.uint64)
        write_word_keys(self._prefixes, self._words, keys)
        return keys

    def count_letters(self) -> NDArray[np.int64]:
        """Return the number of letters with each hash, shape (ALPHABET_SLOTS,)."""
        counts = np.zeros(ALPHABET_SLOTS, np.int64)
        count_letters(self._entries, self._words, counts)
        return counts


class StopLists:
    """The stop lists of `stopwordsiso`, as feature keys. An entry such as "d'un" contributes each of its words."""

    def __init__(self, folding: Folding) -> None:
        from stopwordsiso import langs, stopwords  # Prediction is spared this import.

        self._folding = folding
        self._codes = sorted(langs())[:MAX_LISTS]
        keys = [ScannedText(list(stopwords(code)), folding).compute_word_keys() for code in self._codes]
        self._typed_keys = [typed for _, typed in keys]
        self.keys: NDArray[np.uint64] = np.unique(np.concatenate(keys, axis=1))
        """The features that the detector's vocabulary must contain."""

    def fit_cues(
        self, feature_keys: NDArray[np.uint64], samples: Mapping[str, Sequence[str]], previous_languages: Sequence[str],
        previous_cues: LanguageCues | None,
    ) -> LanguageCues:  # fmt: skip
        """Return the cues of `previous_languages`, followed by the languages of `samples`.

        `feature_keys` is sorted and contains `self.keys`. `previous_cues` belongs to the detector that is extended.
        """
        languages = [*previous_languages, *samples]
        cues = LanguageCues.create_empty(len(feature_keys), len(languages))
        for index, keys in enumerate(self._typed_keys):
            cues.feature_masks[feature_keys.searchsorted(keys)] |= np.uint64(1 << index)
        cues.language_masks[:] = [self._get_mask(language) for language in languages]
        if previous_cues:
            cues.language_masks[: len(previous_languages)] = previous_cues.language_masks
            cues.alphabets[: len(previous_languages)] = previous_cues.alphabets
        is_ascii = ScannedText([_ASCII_CHARACTERS], self._folding).count_letters() > 0
        for index, texts in enumerate(samples.values(), len(previous_languages)):
            scanned = ScannedText(texts[:: len(texts) // _MAX_SAMPLED_TEXTS + 1], self._folding)
            counts = scanned.count_letters()
            cues.alphabets[index] = is_ascii | (counts > _MIN_LETTER_FREQUENCY * counts.sum())
            if not cues.language_masks[index]:
                cues.language_masks[index] = self._infer_mask(scanned)
        return cues

    def _get_mask(self, language: str) -> int:
        code = _LIST_ALIASES.get(language, language)
        return 1 << self._codes.index(code) if code in self._codes else 0

    def _infer_mask(self, scanned: ScannedText) -> int:
        """Find the list of a language whose code names none, as with a dialect or the pooled language `mul`."""
        keys, counts = np.unique(scanned.compute_word_keys()[1], return_counts=True)
        covered = [counts[np.isin(keys, listed)].sum() for listed in self._typed_keys]
        return 1 << int(np.argmax(covered)) if max(covered) > _MIN_LIST_COVERAGE * counts.sum() else 0
