"""Checking that texts are in their declared language: pairs by their vocabulary, and documents by the pairs.

The thresholds for pairs pass some 650 real files of news and of interface strings, in 90 languages.
"""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from clx.data.checks.alignment import OVERRIDE
from clx.data.memory import FileSide
from clx.errors import ClxError, require
from clx.model.detection.detector import Detector
from clx.text.texts import Texts

_SAMPLED = 120  # texts of a side
_READ = 200  # characters of each
_FEWEST_LETTERS = 500
_WORD = regex.compile(r"[\p{L}\p{M}]+")

# The codes of ISO 15924 that are not Unicode's, as they stand for a style of a script or for several scripts.
_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Hrkt": "Hira Kana", "Kore": "Hang Hani"}
_SCRIPTS |= {"Aran": "Arab", "Cyrs": "Cyrl", "Latf": "Latn", "Latg": "Latn", "Hira": "Hira Kana"}
_LEAST_SCRIPT = 0.05  # of the letters
_UNSPACED = ("zh", "ja", "ko", "th")  # Their stop words do not stand alone.
# Short interface strings do not tell these apart.
_SISTERS = [{"gl", "pt"}, {"gl", "es"}, {"nn", "no"}, {"bs", "hr", "sr"}, {"id", "ms"}, {"dsb", "hsb"}]

_COMMON = 0.13  # share of the letters that are in a language's stop words
_COMMON_ENGLISH = 0.27  # Its list is long, and many a translation keeps some English.
_FEWEST_COMMON = 15  # distinct words
_TIMES = 2  # Another language's list covers a real side at most 1.2 times as well as its own.
_CLEARLY = 1.5

_SAMPLED_STRINGS = 1000  # of an app
_LATIN_WEIGHT = 0.3  # Strings in any script have some names in Latin letters.
_LEAST_OWN_SCRIPT = 0.2  # of the letters
_FEWEST_SIGNS = 3  # distinct stop words that speak against English
_MOST_ACCENTED = 0.05  # of the distinct words of English
_LEAST_SHARE = 0.07  # of the letters. A language with no list borrows fewer from its neighbour's.
_AHEAD = 1.2  # times as well as the next language's list

_BUCKETS = 8191
_ALIKE = 0.8  # Two files in one language and on like subjects have a cosine near 0.9, and in two languages near 0.6.
_MARGIN = 0.15
_MOST_COMPARED = 400  # sides

_VOTERS = 2000  # documents whose language is detected
_CLEAR_MAJORITY = 0.9
_FEWEST_STRAYS, _STRAY_SHARE = 10, 0.01


class _SideSample:
    def __init__(self, side: FileSide, most: int = _SAMPLED) -> None:
        self.name, self.language, self.script = side.name, side.language, side.script
        some = side.texts[:: len(side.texts) // most + 1]
        text = unicodedata.normalize("NFC", " ".join(text[:_READ] for text in some)).lower()
        self.words = Counter(_WORD.findall(text))
        self.letters = self._letters(self.words)

    def __str__(self) -> str:
        return f"{self.language}{'-' * bool(self.script)}{self.script} side of {self.name}"

    def has_stop_words(self) -> bool:
        """Whether its language has a list, and the side is not said to be in another script than the list's."""
        if self.language not in _stop_words():
            return False
        return not self.script or bool(_parts(self.script) & _parts(_usual_script(self.language)))

    def stop_share(self, language: str) -> float:
        """The share of the letters that are in that language's stop words."""
        return self._letters(self.words.keys() & _stop_words()[language]) / self.letters

    def looks_like(self, language: str) -> bool:
        enough = _COMMON_ENGLISH if language == "en" else _COMMON
        distinct = len(self.words.keys() & _stop_words()[language])
        return distinct >= _FEWEST_COMMON and self.stop_share(language) >= enough

    def written_in(self, script: str) -> float:
        text, marks = "".join(self.words), "".join(rf"\p{{Script={part}}}" for part in _parts(script))
        return 1 - len(regex.sub(f"[{marks}]+", "", text)) / len(text)

    def profile(self) -> NDArray[np.float32]:
        """A unit vector of the square roots of hashed trigram counts, ignoring accents."""
        text = regex.sub(r"\p{Block=CombiningDiacriticalMarks}", "", unicodedata.normalize("NFD", " ".join(self.words)))
        codes = np.frombuffer(f" {text} ".encode("utf-32-le"), np.uint32).astype(np.int64)
        counts = np.bincount((codes[:-2] * 1_000_003 + codes[1:-1] * 1009 + codes[2:]) % _BUCKETS, minlength=_BUCKETS)
        return np.asarray(np.sqrt(counts / counts.sum()), np.float32)

    def _letters(self, words: Iterable[str]) -> int:
        return sum(len(word) * self.words[word] for word in words)


def check_sides(sides: Iterable[FileSide], wanted: Collection[str] | None = None) -> None:
    """A side in a language that is not `wanted` is only evidence about the others."""
    files: dict[str, list[_SideSample]] = defaultdict(list)
    for sample in map(_SideSample, sides):
        if sample.letters >= _FEWEST_LETTERS:
            files[sample.name].append(sample)
    for samples in files.values():
        for sample in samples:
            if wanted is None or sample.language in wanted:
                _check_partners(sample, samples)
                _check_stated_script(sample)
                _check_stop_words(sample)
    if len(files) > 1:
        _check_other_files([sample for samples in files.values() for sample in samples], wanted)


def _check_partners(sample: _SideSample, partners: Sequence[_SideSample]) -> None:
    """Catch swapped sides. This needs stop words for only one of them."""
    for other in partners:
        language = other.language
        alike = language != sample.language and other.has_stop_words() and sample.looks_like(language)
        if alike and sample.stop_share(language) > _TIMES * other.stop_share(language):
            raise _refusal(f"The {sample} looks like {language}, and its {language} side does not.")


def _check_stated_script(sample: _SideSample) -> None:
    with suppress(regex.error):  # Unicode lacks some scripts.
        if sample.script and sample.written_in(sample.script) < _LEAST_SCRIPT:
            raise _refusal(f"The {sample} is not in the script that its tag names.")


def _check_stop_words(sample: _SideSample) -> None:
    """Languages with no list are skipped: most resemble one that has a list, and many have several scripts."""
    language = sample.language
    # The list for Kurdish is in only one of its two scripts.
    if not sample.has_stop_words() or language == "ku" or sample.looks_like(language):
        return
    if sample.written_in(_usual_script(language)) < _LEAST_SCRIPT:
        advice = f" If it is romanised, tag it {language}-Latn." * (sample.written_in("Latn") > 0.5)
        raise _refusal(f"The {sample} is not in that language's script.{advice}")
    best = max(filter(sample.looks_like, _stop_words()), key=sample.stop_share, default=language)
    told_apart = language not in _UNSPACED and not _are_sisters(language, best)
    if told_apart and sample.stop_share(best) > _TIMES * sample.stop_share(language):
        raise _refusal(f"The {sample} looks like {best}, by its commonest words.")


def _check_other_files(samples: list[_SideSample], wanted: Collection[str] | None) -> None:
    """Refuse a side that is far more like another file's side in another language than like any in its own."""
    samples = sorted(samples, key=lambda sample: -sample.letters)[:_MOST_COMPARED]
    profiles = np.array([sample.profile() for sample in samples])
    names = np.array([sample.name for sample in samples])
    languages = np.array([sample.language for sample in samples])
    latin = np.array([sample.written_in("Latn") > 0.5 for sample in samples])
    likeness = profiles @ profiles.T * (names[:, None] != names) * (latin[:, None] == latin)  # Serbian has two scripts.
    same = languages[:, None] == languages
    scripts = np.where(latin, "Latn", [sample.script or _usual_script(sample.language) for sample in samples])
    native, foreign = likeness * same * (scripts[:, None] == scripts), likeness * ~same

    def subjects(one: int, other: int) -> float:
        """How alike two files are in their other sides. Sister languages that translate one text are alike too."""
        rest = np.arange(len(samples)) != one
        return float(native[np.ix_((names == names[one]) & rest, names == names[other])].max(initial=0))

    margins = foreign.max(1) - native.max(1)
    for side in np.argsort(-margins)[: np.count_nonzero(margins >= _MARGIN)]:
        like, unlike = foreign[side].argmax(), native[side].argmax()
        if native[side].any() and foreign[side, like] >= _ALIKE and (wanted is None or languages[side] in wanted):
            excuse = max(subjects(side, like) - subjects(side, unlike), 0)
            if margins[side] - excuse >= _MARGIN and not _are_sisters(languages[side], languages[like]):
                raise _refusal(f"The {samples[side]} is like the {samples[like]}, and unlike the {samples[unlike]}.")


def _are_sisters(language: str, other: str) -> bool:
    return any({language, other} <= group for group in _SISTERS)


def _refusal(finding: str) -> ClxError:
    return ClxError(f"{finding} Are the sides swapped, or is a language named wrongly? {OVERRIDE}")


@cache
def _stop_words() -> dict[str, set[str]]:
    from stopwordsiso import langs, stopwords

    return {code: {word for word in stopwords(code) if len(word) > 1} for code in sorted(langs())}


@cache
def _usual_script(language: str) -> str:
    from langcodes import Language

    return str(Language.get(language).maximize().script)


def _parts(script: str) -> set[str]:
    """The scripts of Unicode that it is written with."""
    return set(_SCRIPTS.get(script, script).split())


def check_language(detector: Detector, texts: Sequence[str], language: str) -> None:
    """Refuse documents, said to be in `language`, that are like another side of the pairs."""
    found, share = max(_shares(detector, texts).items(), key=lambda item: item[1])
    require(
        found in (language, None) or share < _CLEAR_MAJORITY,
        f"data.train is said to be in {language}, but it looks like the {found} side of data.parallel. "
        f"Is its language named wrongly, or are the pairs' sides swapped? {OVERRIDE}",
    )


def find_language(detector: Detector, texts: Sequence[str], advice: str) -> str:
    """The one language of the pairs that the documents are in."""
    shares = _shares(detector, texts)
    language = max(detector.languages, key=lambda code: shares.get(code, 0))
    unknown = shares.get(None, 0)
    looks = ", ".join(f"{shares.get(code, 0):.0%} {code}" for code in sorted(detector.languages))
    require(
        shares.get(language, 0) > max(unknown, _CLEAR_MAJORITY * (1 - unknown)),
        f"The language of data.train is not clear: of the pairs' languages, it looks {looks}. {advice}",
    )
    return language


def guess_language(texts: Sequence[str]) -> str | None:
    """The language whose stop words fit the texts far better than any other's."""
    sample = _SideSample(FileSide(name="", language="", texts=texts))
    ranked = sorted(filter(sample.looks_like, _stop_words()), key=sample.stop_share, reverse=True)
    clear = len(ranked) == 1 or (ranked and sample.stop_share(ranked[0]) > _CLEARLY * sample.stop_share(ranked[1]))
    return ranked[0] if clear else None


def likely_language(texts: Sequence[str], unlike: Collection[str]) -> str | None:
    """The language of an app's default strings, which is none of `unlike`. It is English unless they show otherwise."""
    sample = _SideSample(FileSide(name="", language="", texts=texts), _SAMPLED_STRINGS)
    if not sample.letters:
        return None
    if sample.written_in("Hrkt") > _LEAST_SCRIPT:
        return "ja"
    shares = {script: sample.written_in(script) for script in set(map(_usual_script, _stop_words())) - {"Jpan"}}
    shares["Kore"] = sample.written_in("Hang")
    script = max(sorted(shares), key=lambda code: shares[code] * (_LATIN_WEIGHT if code == "Latn" else 1))
    codes = [code for code in _stop_words() if _usual_script(code) == script and code not in unlike]
    if shares[script] < _LEAST_OWN_SCRIPT or not codes:
        return None
    best, *others = sorted(codes, key=sample.stop_share, reverse=True)
    share, distinct = sample.stop_share(best), len(sample.words.keys() & _stop_words()[best])
    accented = sum(not word.isascii() for word in sample.words) > max(1, _MOST_ACCENTED * len(sample.words))
    if "en" in codes and not accented and (distinct < _FEWEST_SIGNS or share <= _CLEARLY * sample.stop_share("en")):
        return "en"
    ahead = all(share > _AHEAD * sample.stop_share(code) for code in others)
    clear = ahead and distinct > 1 and share >= _LEAST_SHARE
    return best if clear or script in ("Hans", "Kore", "Thai", "Grek", "Hebr") else None


def find_strays(detector: Detector, texts: Sequence[str], language: str, threads: int) -> dict[str, list[int]]:
    """The rows that are plainly in each other language, if they are too many to be the detector's mistakes."""
    found, stated = defaultdict(list), np.full(len(texts), detector.languages.index(language))
    languages, mixed = detector.identify(Texts.of(texts), stated, np.zeros(len(texts), np.uint8), threads)
    for row, code in enumerate(detector.names[np.where(mixed, stated, languages)]):
        if code != language:
            found[str(code)].append(row)
    return {code: rows for code, rows in found.items() if len(rows) >= max(_FEWEST_STRAYS, _STRAY_SHARE * len(texts))}


def _shares(detector: Detector, texts: Sequence[str]) -> dict[str | None, float]:
    voters = random.Random(0).sample(texts, min(len(texts), _VOTERS))
    return {language: count / len(voters) for language, count in Counter(detector.detect(voters)).items()}
