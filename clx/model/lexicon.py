"""Each language's words as people write them, with their translations and nearest words in a labelled language."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clx.errors import require
from clx.text.word_spans import Folds

LONGEST_WORD = 40  # characters
_ROOT = 4  # Meanings that share this many first letters count as forms of one word.
_STEM = 0.6  # A stem is at least this share of its word's length.
_SHORTEST_STEM = 0.5  # It is also at least this share of the language's mean word length.
_COMMON = 0.2  # the share of the words that count as common
_LEAD = 2  # Two affixes mean the same if this many more words say so than deny it.


@dataclass(frozen=True, eq=False, repr=False)
class Vectors:
    """One language's words, the commonest first, each with a unit vector in a space that two languages share."""

    words: Sequence[str]
    rows: NDArray[np.float16]

    def __post_init__(self) -> None:
        if len(self.words) != len(self.rows):
            raise ValueError(f"{len(self.words)} words have {len(self.rows)} vectors")

    def nearest(self, vector: NDArray[np.float16], count: int) -> list[tuple[str, float]]:
        """Return the `count` nearest words, with their cosines."""
        cosines = self.rows.astype(np.float32) @ vector.astype(np.float32)
        return [(self.words[at], min(float(cosines[at]), 1)) for at in np.argsort(-cosines, kind="stable")[:count]]


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    folding: NDArray[np.uint32]
    words: Sequence[str]
    """The commonest first."""
    meanings: Sequence[str]
    """One for each word, which is empty where the pairs do not tell."""
    into: str | None
    """The language of the meanings."""
    vectors: tuple[Vectors, Vectors] | None = None
    """The word vectors of this language and of `into`, if the method learns any."""

    def __post_init__(self) -> None:
        if len(self.words) != len(self.meanings):
            raise ValueError(f"{len(self.words)} words have {len(self.meanings)} meanings")
        if self.vectors and (self.into is None or self.vectors[0].rows.shape[1] != self.vectors[1].rows.shape[1]):
            raise ValueError("the word vectors do not fit each other")

    def meaning(self, word: str) -> str | None:
        """Look up a word, or guess from its other forms. A common word is not guessed, as it must be ambiguous."""
        folded = self._fold(word)
        return self._known.get(folded) or (self._guess(folded) if self._known and folded not in self._common else None)

    def find(self, word: str, among: Sequence[str]) -> int | None:
        """Return the index of `word`, ignoring case and accents."""
        folded = self._fold(word).strip()
        return next((number for number, other in enumerate(among) if self._fold(other) == folded), None)

    def _fold(self, word: str) -> str:
        return word.translate(self._folds)

    def _guess(self, word: str) -> str | None:
        """Take a vote among the known words that share the longest stem, and whose affixes do not change meanings."""
        for length in range(min(len(word), LONGEST_WORD), max(math.ceil(_STEM * len(word)), self._shortest) - 1, -1):
            votes = [self._known[other] for other in self._relatives(word, length)]
            if votes:
                best, count = Counter(map(root, votes)).most_common(1)[0]
                return next(vote for vote in votes if root(vote) == best) if 2 * count > len(votes) else None
        return None

    def _relatives(self, word: str, length: int) -> Iterator[str]:
        prefixes, suffixes = self._affixes
        for start in range(len(word) - length + 1):
            stem, ending = word[start : start + length], word[start + length :][::-1]
            for other in self._having.get(stem[: self._shortest], ()):
                if stem in other and length >= _STEM * len(other):
                    before, _, after = other.partition(stem)
                    if suffixes.alike(ending, after[::-1]) and prefixes.alike(word[:start], before):
                        yield other

    @cached_property
    def _folds(self) -> Folds:
        return Folds(self.folding)

    @cached_property
    def _known(self) -> dict[str, str]:
        return {self._fold(word): meaning for word, meaning in zip(self.words, self.meanings, strict=True) if meaning}

    @cached_property
    def _common(self) -> set[str]:
        return set(map(self._fold, self.words[: int(_COMMON * len(self.words))]))

    @cached_property
    def _shortest(self) -> int:
        return math.ceil(_SHORTEST_STEM * (sum(map(len, self._known)) / len(self._known) + 1))

    @cached_property
    def _having(self) -> dict[str, list[str]]:
        """The known words, by each of their parts that is as long as the shortest stem."""
        having, size = defaultdict(list), self._shortest
        for word in self._known:
            for start in range(len(word) - size + 1):
                having[word[start : start + size]].append(word)
        return having

    @cached_property
    def _affixes(self) -> tuple["_Prefixes", "_Prefixes"]:
        """Suffixes are the prefixes of the words written backwards."""
        roots = {word: root(meaning) for word, meaning in self._known.items()}
        return _Prefixes(roots), _Prefixes({word[::-1]: roots[word] for word in roots})


class _Prefixes:
    def __init__(self, roots: dict[str, str]) -> None:
        self._roots, self._sorted = roots, sorted(roots)
        self._after: dict[str, dict[str, str]] = {}
        self._judged: dict[tuple[str, str], bool] = {}

    def alike(self, one: str, other: str) -> bool:
        """Whether known words that differ only in these prefixes mostly mean the same."""
        if one == other:
            return True
        if one[-1:] == other[-1:]:  # The stem is longer, and has been tried.
            return False
        if (one, other) not in self._judged:
            shared = self._rests(one).keys() & self._rests(other).keys()
            same = [self._rests(one)[rest] == self._rests(other)[rest] for rest in shared]
            self._judged[one, other] = 2 * sum(same) >= len(same) + _LEAD
        return self._judged[one, other]

    def _rests(self, prefix: str) -> dict[str, str]:
        """What follows `prefix` in the known words, with the root of each one's meaning."""
        if prefix not in self._after:
            first, end = (bisect_left(self._sorted, prefix + last) for last in ("", "\U0010ffff"))
            size, words = len(prefix), self._sorted[first:end]
            self._after[prefix] = {word[size:]: self._roots[word] for word in words if len(word) > size + 2}
        return self._after[prefix]


def root(meaning: str) -> str:
    return meaning[:_ROOT].casefold()


def nearest(
    word: str, language: str | None, lexicons: Mapping[str, Lexicon], count: int
) -> dict[str, list[tuple[str, float]]]:
    """Search the spaces that `word`'s language shares with others. By default, that is where the word is commonest."""
    require(count >= 1, f"The number of words must be at least 1, not {count}.")
    spaces = {code: lexicon for code, lexicon in lexicons.items() if lexicon.vectors}
    require(
        spaces,
        "This model has no word vectors. They are learned from pairs by method=sentcca, by lrcj_l1, and by lrcj_frob "
        "with method.dimensions=40. `explain` gives any model's meanings of words.",
    )
    found = []
    for code, lexicon in spaces.items():
        sides = list(zip((code, str(lexicon.into)), lexicon.vectors or (), strict=True))
        for (source, vectors), (target, partners) in (sides, sides[::-1]):
            if language in (None, source) and (rank := lexicon.find(word, vectors.words)) is not None:
                found.append((rank, source, target, partners.nearest(vectors.rows[rank], count)))
    require(found, f"The model has no vector for {word!r}" + (f" in {language}." if language else "."))
    commonest = min(found)[1]
    return {target: words for _, source, target, words in found if source == commonest}
