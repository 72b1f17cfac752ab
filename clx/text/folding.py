"""The folding table normalises case, accents, digits and spellings before a text is cut into words.

The table is saved in every model, so that a model does not change with Python's Unicode version.
An entry is `kind << KIND_SHIFT | mark << MARK_SHIFT | value`. The value is the folded character, and the mark is a
number for the accents that it lost. A SEQUENCE instead has `length << LENGTH_SHIFT | start`, and points at further
entries past the first CODE_POINTS.
"""

import re
import unicodedata
import zlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from clx.text.kernels.words import (
    CODE_POINTS,
    IDEOGRAPH,
    IGNORED,
    KIND_SHIFT,
    LENGTH_SHIFT,
    LETTER,
    MARK_MASK,
    MARK_SHIFT,
    SEPARATOR,
    SEQUENCE,
    UNSPACED,
)
from clx.text.spellings import ARABIC, LATIN, TWO_ALPHABETS, chinese_variants

Folding = NDArray[np.uint32]

# Like ideographs, emoji are words by themselves and in twos, which makes flags. Signs such as © and ™ are not.
_EMOJI = r"[[\p{Extended_Pictographic}\p{Regional_Indicator}]--[©®\p{L}\P{Decomposition_Type=None}]]"
# Later patterns win. Whatever matches none separates words.
_WORDLIKE = r"[\p{L}\p{M}\p{Nd}\p{Nl}]"
_KINDS = (
    (LETTER, _WORDLIKE),
    (IDEOGRAPH, rf"[{_WORDLIKE}&&[\p{{Han}}\p{{scx=Hiragana}}\p{{scx=Katakana}}]]"),
    (UNSPACED, r"[[\p{L}\p{M}]&&[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"),
    (IDEOGRAPH, _EMOJI),
    # Invisible characters, the Arabic stretch mark, skin tones, and the marks that people type unevenly:
    # accents (whose script is Inherited) and vowel points. Kana voicing marks are always typed.
    (
        IGNORED,
        r"[\p{Default_Ignorable_Code_Point}\u0640\p{Emoji_Modifier}"
        r"[[\p{M}&&[\p{Inherited}\p{Common}\p{Cyrillic}\p{Arabic}\p{Hebrew}]]--[\u3099\u309a]]]",
    ),
)
_CHANGEABLE = r"[\p{Latin}\p{Nd}\p{Cased}\p{CWCF}\P{Decomposition_Type=None}]"  # Folding leaves the rest as it is.
# Unicode does not decompose letters such as ł, ø, ɗ and ı, but people type them as l, o, d and i.
_DECORATED = re.compile(r"LATIN SMALL LETTER (?:DOTLESS )?([A-Z])( WITH .*)?")
_STROKE = "\u0335"  # stands for any such decoration
# The dot above is no mark, as upper case changes it in Turkish. Romanian types a cedilla for its comma below.
_ACCENTS = {chr(code): chr(code) for code in range(0x300, 0x370) if code not in (0x307, 0x345)} | {"\u0326": "\u0327"}
# With this seed, each of the sums that Vietnamese needs is distinct.
_MARKS = {
    accent: sum(zlib.crc32(part.encode(), 5) for part in unicodedata.normalize("NFD", same)) % 256
    for accent, same in _ACCENTS.items()
}
_MARKS |= dict.fromkeys("0123456789", 1)


def folding_table(*languages: str, marks: bool = False, emoji: bool = True) -> Folding:
    """The table for texts in these languages. With `marks`, a word with accents is also a feature as it is typed."""
    return _variant(not TWO_ALPHABETS.isdisjoint(languages), marks, emoji)


@cache
def _variant(latinised: bool, marks: bool, emoji: bool) -> Folding:
    table = _full_table(latinised).copy()
    if not marks:
        table[table >> KIND_SHIFT != SEQUENCE] &= ~np.uint32(MARK_MASK)
    if not emoji:
        table[:CODE_POINTS][_matching(_EMOJI) & (_kinds() == IDEOGRAPH)] = SEPARATOR
    return table


@cache
def _full_table(latinised: bool) -> Folding:
    kinds, codes = _kinds(), np.arange(CODE_POINTS, dtype=np.uint32)
    for one, other in (ARABIC | chinese_variants()).items():
        codes[ord(one)] = ord(other)
    plain = kinds << KIND_SHIFT | codes
    for character, mark in _MARKS.items():
        plain[ord(character)] |= mark << MARK_SHIFT

    table = plain.copy()
    sequences: list[int] = []
    for code in np.flatnonzero(_matching(_CHANGEABLE) & (kinds > 0) & (kinds < IGNORED)).tolist():
        folded = _fold(chr(code), latinised)
        if folded == chr(code):
            continue
        entries = [int(plain[ord(part)]) for part in folded if kinds[ord(part)] != IGNORED] or [IGNORED << KIND_SHIFT]
        accents = sum(_MARKS[part] for part in folded if part in _ACCENTS) << MARK_SHIFT
        entries[-1] = entries[-1] & ~MARK_MASK | (entries[-1] + accents) & MARK_MASK
        if len(entries) == 1:
            table[code] = entries[0]
        elif len(entries) <= len(chr(code).encode()):  # The kernel has room for MOST_FOLDED.
            table[code] = SEQUENCE << KIND_SHIFT | len(entries) << LENGTH_SHIFT | CODE_POINTS + len(sequences)
            sequences += entries
    return np.concatenate([table, np.array(sequences, np.uint32)])


@cache
def _kinds() -> NDArray[np.uint32]:
    kinds = np.zeros(CODE_POINTS, np.uint32)
    for kind, pattern in _KINDS:
        kinds[_matching(pattern)] = kind
    kinds[-1] = IGNORED
    return kinds


@cache
def _matching(pattern: str) -> NDArray[np.bool_]:
    """Which code points are in a character class."""
    import regex  # Prediction reads the table from the model, and is spared this import.

    characters = np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    found = np.zeros(CODE_POINTS, bool)
    for run in regex.finditer(pattern + "+", characters, flags=regex.VERSION1):
        found[run.start() : run.end()] = True
    return found


def are_emoji(keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Which features are one emoji. The key of one character is its entry."""
    return np.isin(keys, np.flatnonzero(_matching(_EMOJI)).astype(np.uint64) | np.uint64(IDEOGRAPH << KIND_SHIFT))


def visible(text: str) -> str:
    """Drop invisible characters, and turn lone surrogates into spaces, for features that read unfolded text."""
    import regex

    return regex.sub(r"\p{Cs}", " ", regex.sub(r"\p{Default_Ignorable_Code_Point}", "", text))


def _fold(character: str, latinised: bool) -> str:
    if character.isdecimal():
        return str(int(character))
    # Accents go before case folding, which would turn the Greek iota subscript into a letter.
    lower = unicodedata.normalize("NFKD", character).replace("\u0345", "").casefold()
    if latinised:  # Without its stroke, đ is typed as dj.
        lower = "".join(LATIN.get(part, part) for part in lower).replace("đ", "dj" + _STROKE)
    return "".join(map(_undecorate, unicodedata.normalize("NFKD", lower)))


@cache
def _undecorate(character: str) -> str:
    match = _DECORATED.fullmatch(unicodedata.name(character, ""))
    return match[1].lower() + _STROKE * bool(match[2]) if match else character
