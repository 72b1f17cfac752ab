"""Scores texts with the encoder, in windows that fit its token limit and are weighed as any segments are."""

import numpy as np
from numpy.typing import NDArray

from clx.encoder.encoder import Encoder
from clx.messages.segments import Segments
from clx.model.cascade import EncoderHead
from clx.model.decisions import Decisions
from clx.model.kernels import NONE
from clx.model.segmentation import ScoredSegments, compute_relevance, limit_scope, split_by_scope
from clx.model.tables import Tables
from clx.text.sentences import Sentences
from clx.text.texts import Texts

_BATCH_SIZE = 4096  # texts, whose tokens and vectors are held together
_BYTES_PER_TOKEN = 3.5  # of UTF-8. Multilingual tokenisers have about 4 or more, in most scripts.
_MAX_WINDOWS = 32  # of one text. Of more, the first half of this number is read, and an even sample of the rest.


def score_with_encoder(
    segments: Segments, language: int, encoder: Encoder, head: EncoderHead, tables: Tables, threads: int
) -> Decisions:
    """Return a decision for each text of `segments`. All are scored by `head`, which is that of `language`."""

    def score(texts: Texts, languages: NDArray[np.int64]) -> Decisions:
        decisions = Decisions.create_unanswered(languages, tables.classes)
        worded_rows = np.flatnonzero([any(map(str.isalpha, text)) for text in texts])
        for start in range(0, len(worded_rows), _BATCH_SIZE):
            rows = worded_rows[start : start + _BATCH_SIZE]
            vectors = encoder.encode(texts[rows], threads)
            decisions.scores[rows] = scores = head.scores(texts[rows], vectors, threads)
            decisions.best[rows], decisions.sharpness[rows] = scores.argmax(1), head.sharpness(vectors)
            if head.scope is not None:
                decisions.scope[rows] = head.estimate_scope(vectors)
        return decisions

    def estimate_relevance(texts: Texts, decisions: Decisions) -> NDArray[np.float64]:
        return compute_relevance(decisions.scope, margin, tables.estimate_content(texts))

    margin = np.nan if head.scope is None else head.scope.margin
    is_split = head.scope is not None and tables.boilerplate is not None
    if is_split:
        segments = _split_windows(segments, int(_BYTES_PER_TOKEN * encoder.identity.tokens))
    scored = ScoredSegments(segments, score(segments.texts, np.full(len(segments.texts), language)))
    if is_split:
        scored = split_by_scope(scored, score, estimate_relevance)
    offsets = np.broadcast_to(head.words.to_log_odds, scored.decisions.scores.shape)
    decisions, _ = tables.combine_scores(scored, np.where(scored.decisions.best == NONE, np.nan, margin), offsets)
    # `combine_scores` has limited the scope of the texts that have several segments.
    if head.scope is not None and len(rows := np.flatnonzero(~scored.segments.is_partial)):
        owners = scored.segments.owners[rows]
        decisions.scope[owners] = limit_scope(
            decisions.scope[owners], tables.estimate_content(scored.segments.texts[rows])
        )
    return decisions.reject_out_of_scope(0 if head.scope is None else head.scope.threshold)


def _split_windows(segments: Segments, max_bytes: int) -> Segments:
    """Split each segment of over `max_bytes` between sentences, and then one long sentence between words."""
    for by_word in (False, True):
        long_rows = np.flatnonzero(4 * segments.texts.sizes > max_bytes)
        long_rows = long_rows[[_count_bytes(text) > max_bytes for text in segments.texts[long_rows]]]
        if len(long_rows):
            pieces = Sentences.of(segments.texts[long_rows], words=by_word)
            segments = segments.split(long_rows, pieces, _assign_windows(pieces, max_bytes))[0]
    positions = np.arange(len(segments.texts)) - segments.starts[segments.owners]
    half = _MAX_WINDOWS // 2
    steps = np.maximum(-(-(np.bincount(segments.owners)[segments.owners] - half) // half), 1)
    return segments.select((positions < half) | ((positions - half) % steps == 0))


def _assign_windows(pieces: Sentences, max_bytes: int) -> NDArray[np.int64]:
    """Return each piece's window number. A window ends where it is full, and after a blank line."""
    windows, window, size = np.empty(len(pieces.texts), np.int64), 0, 0
    first_pieces, follows_blank = set(pieces.bounds.tolist()), False
    for index, text in enumerate(pieces.texts):
        byte_count, is_blank = _count_bytes(text), text.isspace()
        if index in first_pieces or (not is_blank and (follows_blank or size + byte_count > max_bytes)):
            window, size = window + 1, 0
        windows[index], size, follows_blank = window, size + byte_count, is_blank and "\n" in text
    return windows


def _count_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
