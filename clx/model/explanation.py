"""Explains a score as the sum of its words' shares, and finds each class's strongest words."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from clx.messages.kinds import Kind
from clx.messages.structure import Extents, split_blocks
from clx.model.head import Head
from clx.model.lexicon import Lexicon, root
from clx.model.segmentation import combine_segments
from clx.model.tables import Reading, Tables
from clx.text.featuriser import plain
from clx.text.phi import Phi
from clx.text.word_spans import cut

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CANDIDATES = 10_000  # The strongest words are chosen among this many of the commonest.
_COMMONNESS = 0.15  # A word's strength falls as this power of its rank, as a common word decides more texts.


class Word(NamedTuple):
    text: str
    """The word as the text first spells it."""
    spans: list[tuple[int, int]]
    """The start and end of each place where the text has it."""
    share: float
    """What all those places add to the score."""
    meaning: str | None


class Segment(NamedTuple):
    text: str
    span: tuple[int, int]
    """Its start and end in the text as it was given."""
    kind: str
    """The lower-case name of its `Kind`."""
    language: str | None
    scope: float | None
    """The probability that it is in scope, or None if no scope model read it."""
    weight: float
    """The weights of a text's segments sum to 1."""


class _ExplainedScore(NamedTuple):
    language: str
    label: str
    probability: float
    score: float
    offset: float
    """The score of a text without words."""
    words: list[Word]
    """Each distinct word, from the highest share to the lowest."""


class Explanation(_ExplainedScore):
    """`score = offset + the sum of the words' shares`"""

    segments: list[Segment]


def describe_segments(text: str, reading: Reading, tables: Tables) -> list[Segment]:
    """Return the segments of the one `text` that was read, in order and without blank ones."""
    segments, decisions = reading.scored
    weights = [1.0] if reading.weights is None else reading.weights.tolist()
    descriptions = []
    for index, extents in enumerate(_trace_segments(text, reading, tables)):
        content, language = segments.texts[index], tables.detector.names[decisions.languages[index]]
        if content.strip():
            start, end = len(content) - len(content.lstrip()), len(content.rstrip())
            span = int(extents[start, 0]), int(extents[end - 1, 1])
            is_scored = language is not None and tables.heads[language].scope is not None
            scope = float(decisions.scope[index]) if is_scored else None
            kind = Kind(segments.fields["kind"][index]).name.lower()
            descriptions.append(Segment(content.strip(), span, kind, language, scope, weights[index]))
    return sorted(descriptions, key=lambda segment: segment.span)


def explain_score(
    text: str, reading: Reading, column: int, tables: Tables, get_lexicon: Callable[[str], Lexicon]
) -> tuple[list[Word], float]:
    """Return the `words` and the `offset` of the score in `column`, for the one `text` that was read."""
    segments, decisions = reading.scored
    factors = [1.0]
    if reading.weights is not None:
        factors = combine_segments(reading.scored, reading.weights, tables.multilabel)[1][:, column].tolist()
    words, offset = [], 0.0
    for index, (factor, extents) in enumerate(zip(factors, _trace_segments(text, reading, tables), strict=True)):
        if factor:
            code = tables.detector.languages[decisions.languages[index]]
            offset += factor * float(tables.heads[code].bias[column])
            for word in word_shares(segments.texts[index], tables.heads[code], column, get_lexicon(code)):
                spans = [(int(extents[start, 0]), int(extents[end - 1, 1])) for start, end in word.spans if end > start]
                words.append(word._replace(spans=spans, share=factor * word.share))
    return sorted(words, key=lambda word: -word.share), offset


def _trace_segments(text: str, reading: Reading, tables: Tables) -> list[Extents]:
    """Return the extents in `text` of each segment's characters."""
    segments = reading.scored.segments
    if tables.boilerplate is None:
        return [np.add.outer(np.arange(len(text)), [0, 1])]
    blocks = [cast(Extents, block.extents) for block in split_blocks(text, with_extents=True)]
    positions = zip(segments.fields[["block", "offset"]].tolist(), segments.texts.sizes.tolist(), strict=True)
    return [blocks[block][offset : offset + size] for (block, offset), size in positions]


def word_shares(text: str, head: Head, column: int, lexicon: Lexicon) -> list[Word]:
    """Split each feature's part of one score equally among the words that have the feature."""
    phi = head.featuriser
    spans, keys = cut(text, plain(phi).folding)
    if not len(spans):  # SentencePiece also reads numbers such as ½, which are no words.
        spans, keys = np.array([[0, len(text)]]), np.zeros(1, np.uint64)
    row = phi.block([text])
    parts = row.data.astype(np.float64) * head.table[row.indices, column]
    has = _word_features(text, spans, phi)[:, row.indices]
    holders = has.sum(axis=0)
    shares = has @ (parts / np.where(holders > 0, holders, np.inf))
    shares += parts[holders == 0].sum() / len(shares)  # A SentencePiece piece may span three words.

    places: dict[int, list[int]] = {}
    for place, key in enumerate(keys.tolist()):
        places.setdefault(key, []).append(place)
    words = []
    for repeats in places.values():
        where = [(start, end) for start, end in spans[repeats].tolist()]
        word = text[slice(*where[0])]
        words.append(Word(word, where, float(shares[repeats].sum()), lexicon.meaning(word)))
    return words


def strongest(head: Head, columns: Sequence[int], lexicon: Lexicon, count: int) -> list[list[tuple[str, str | None]]]:
    """List the words that raise each score most, with their meanings. Words of one meaning appear once."""
    words = lexicon.words[:_CANDIDATES]
    rows = head.featuriser.matrix(words)
    weights = np.arange(100, 100 + len(words)) ** -_COMMONNESS
    found = []
    for column in columns:
        strengths = weights * (rows @ head.table[:, column])
        chosen: dict[str, tuple[str, str | None]] = {}
        for number in np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths > 0)].tolist():
            if len(chosen) >= count:
                break
            meaning = lexicon.meaning(words[number])
            chosen.setdefault(root(meaning or words[number]), (words[number], meaning))
        found.append(list(chosen.values()))
    return found


def _word_features(text: str, spans: NDArray[np.int64], phi: Phi) -> "csr_array":
    """A words × features matrix, with 1 for a feature inside a word and ½ for one that spans two neighbours."""
    from scipy.sparse import csr_array

    def present(pieces: list[str]) -> "csr_array":
        return phi.matrix(pieces).astype(bool).astype(np.float64)

    bounds = spans.tolist()
    has = present([text[start:end] for start, end in bounds])
    touching = [not any(map(str.isspace, text[end:start])) for (_, end), (start, _) in pairwise(bounds)]
    firsts = np.flatnonzero(touching)
    if not len(firsts):
        return has
    joint = present([text[bounds[first][0] : bounds[first + 1][1]] for first in firsts])
    across = (joint > has[firsts] + has[firsts + 1]).astype(np.float64)
    places = np.r_[firsts, firsts + 1], np.tile(np.arange(len(firsts)), 2)
    return has + csr_array((np.full(2 * len(firsts), 0.5), places), (len(bounds), len(firsts))) @ across
