"""Compiled language detection. Each text's features stay in the processor's cache."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel, merged
from clx.model.kernels import NONE
from clx.sparse.cpu import find_argmax, multiply_row
from clx.text.kernels.intrinsics import lowest_bit, view_at
from clx.text.kernels.reader import (
    WordReader,
    clear_notes,
    features_of,
    next_block,
    note_of,
    open_reader,
    set_note,
    will_read,
    words_of,
)
from clx.text.kernels.sentences import what_ends
from clx.text.kernels.spans import length_of
from clx.text.kernels.words import (
    LETTER,
    LONGEST_WORD,
    MULTIPLIER,
    ONE,
    character,
    is_digit,
    marked_key,
    unpack,
    word_key,
)

READ = 500  # Detection reads this many characters of each text.
# A change of language costs so many times the rule's `switch` where a line ends, where a sentence does, and within one.
_AT_LINE, _AT_SENTENCE, _WITHIN = 0.25, 0.5, 1.5
WORDS = 1 << 14  # Detection keeps the scores of so many distinct words.
MAX_LISTS = 64  # A mask of stop lists is one uint64.
_ALPHABET_BITS = 12
ALPHABET_SLOTS = 1 << _ALPHABET_BITS
_MAX_LENGTH = u64(12)  # `unseen_length` applies to at most this many characters of a word.
_NARROW = 3  # languages
_AHEAD = 32  # features
_ONES = np.ones(2 * LONGEST_WORD, np.float32)  # enough for a word's features, and for a block's words
_SLIGHT = 0.1  # of the opening's sum, for each further READ characters
_NOTICE = 120  # A shorter line has no room for a notice and a message.
# The results of `_compute_word_evidence` for a distinct word, and the language that they are for.
_CACHE_ENTRY = np.dtype([("evidence", "f8"), ("rivals", "u8"), ("penalty", "f4"), ("language", "i4")])
_CACHE_SIZE = WORDS * _CACHE_ENTRY.itemsize // 4  # in float32 values


def compute_scratch_size(language_count: int) -> int:
    """Return the number of float32 values in the `scratch` argument of `detect`."""
    return WORDS * (language_count + 3) + _CACHE_SIZE + MAX_LISTS


@inlined
def _hash_letter(entry: Any) -> Any:
    return (u64(entry) * MULTIPLIER) >> u64(64 - _ALPHABET_BITS)


@kernel
def count_letters(entries: Array, words: Array, counts: Array) -> None:
    """Add each letter of the scanned `words`, with its accents, to `counts` at the letter's hash."""
    for word in words:
        start, length, _ = unpack(word)
        for index in range(start + ONE, start + length + ONE):
            counts[_hash_letter(entries[index])] += 1


@kernel
def write_word_keys(prefixes: Array, words: Array, keys: Array) -> None:
    """Write the scanned `words`' keys without accents in `keys[0]`, and as typed in `keys[1]`."""
    for index in range(len(words)):
        keys[0, index] = word_key(prefixes, words[index])
        keys[1, index] = marked_key(prefixes, words[index])


@merged
def _find_typed_feature(reader: WordReader, word: Any, known: Array, total: Any, whole: Any) -> Any:
    """Return the feature of a word with its accents, or -1. The last three arguments come from `features_of`."""
    if not whole:
        return np.int64(-1)
    padded_length = unpack(reader.words[word])[1] + u64(2)
    ngram_count = (padded_length + ONE - reader.ngram) * u64(padded_length > reader.ngram)
    if total <= ngram_count + ONE:  # Only a word with accents has a second feature before its n-grams.
        return np.int64(known[0])
    if len(known) > 1 and reader.keys[known[1] + ONE] == marked_key(reader.prefixes, reader.words[word]):
        return np.int64(known[1])
    return np.int64(-1)


@inlined
def _compute_word_evidence(reader: WordReader, word: Any, table: Array, masks: Array, language: int, rule: Any) -> Any:
    """Return a word's evidence for `language`, the mask of the rivals that list it, and its penalty against those."""
    known, total, whole = features_of(reader, word)
    start, length, kind = unpack(reader.words[word])
    first = character(reader.prefixes, start)
    if is_digit(first) or (total == 1 and length > u64(2)):  # a number, which has no n-grams
        return 0.0, u64(0), 0.0
    letters = length * u64(2) if first >= u64(rule.syllabic_from) else length
    size = u64(letters > u64(2)) + u64(letters > u64(3))
    mask, is_seen, typed = u64(0), False, _find_typed_feature(reader, word, known, total, whole)
    if typed >= 0:
        mask, is_seen = masks[u64(typed)], table[u64(typed), language] > 0
    is_stop_word = mask & rule.language_mask != 0
    rivals = mask & rule.rival_mask
    penalty = rule.rival_penalties[u64(2) * u64(is_stop_word) + u64(is_seen)]
    if whole and table[known[0], language] > 0:
        base = rule.seen_by_size[size]
        base += rule.seen_unlisted * ((rule.language_mask != 0) & (not is_stop_word))
        base += rule.seen_accents * (not is_seen)
        return base + rule.seen_score * table[known[0], language] + rule.seen_usual * rule.usual, rivals, penalty
    scores, seen = 0.0, 0
    for feature in known:
        scores, seen = scores + table[feature, language], seen + (table[feature, language] > 0)
    if kind != u64(LETTER):
        return rule.unspaced_score * (scores - rule.unspaced_threshold * rule.usual * total), rivals, penalty
    alphabet, in_alphabet = rule.alphabet, u64(1)
    for index in range(start + ONE, start + length + ONE):
        in_alphabet &= alphabet[_hash_letter(reader.entries[index])]
    base = rule.unseen_by_size[size]
    base += rule.unseen_length * min(length, _MAX_LENGTH) + rule.unseen_listed * is_stop_word
    base += rule.unseen_letter * (in_alphabet == 0)
    ngram_evidence = rule.ngram_score * (scores - rule.ngram_threshold * seen) / total
    return base + rule.unseen_usual * rule.usual + ngram_evidence, rivals, penalty


@inlined
def _sum_evidence(
    reader: WordReader, first: Any, end: Any, table: Array, masks: Array, language: int, rule: Any, cache: Array,
    penalties: Array,
) -> Any:  # fmt: skip
    """Return the evidence of `words[first:end]` for `language`, less the highest sum of penalties of any one rival.

    It returns early on reaching `rule.certainty`. `reader.found` has each word's index in `cache`.
    """
    evidence, max_penalty = 0.0, np.float32(0)
    for rival in range(MAX_LISTS):
        penalties[rival] = 0
    for word in range(first, end):
        entry = cache[reader.found[word - first]]
        if entry.language != language:
            result = _compute_word_evidence(reader, word, table, masks, language, rule)
            entry.evidence, entry.rivals, entry.penalty = result
            entry.language = language
        evidence += entry.evidence
        rivals, penalty = entry.rivals, entry.penalty
        while rivals:
            bit = lowest_bit(rivals)
            penalties[bit] += penalty
            max_penalty = max(max_penalty, penalties[bit])
            rivals &= rivals - ONE
        if evidence - max_penalty >= rule.certainty:
            break
    return evidence - max_penalty


@inlined
def _sum_narrow_rows(features: Array, table: Array, sums: Array) -> None:
    """Sum rows of a `table` with at most _NARROW columns. At that width, scalar loads are faster than masked ones."""
    last = u64(table.shape[1] - 1)
    middle = last >> ONE
    first_sum = middle_sum = last_sum = np.float32(0)
    for feature in features:
        first_sum += table[feature, 0]
        middle_sum += table[feature, middle]
        last_sum += table[feature, last]
    sums[0], sums[middle], sums[last] = first_sum, middle_sum, last_sum


@inlined
def _write_word_scores(reader: WordReader, word: Any, table: Array, unknown: float, scores: Array) -> None:
    """Write a word's sum in each language and in an unknown one in `scores[:-2]`."""
    known, total, _ = features_of(reader, word)
    if table.shape[1] <= _NARROW:
        _sum_narrow_rows(known, table, scores)
    else:
        ahead = view_at(known.ctypes.data, len(known) + _AHEAD, np.uint32)  # The next words' rows are fetched too.
        multiply_row(ahead, _ONES, (0, len(known)), table, scores[:-3])
    scores[-3] = unknown * total


@inlined
def _write_top_scores(scores: Array) -> None:
    """Write the two highest of the languages' sums in `scores[-2:]`."""
    first, second = np.float32(0), np.float32(0)
    for column in range(u64(len(scores) - 3)):
        first, second = max(first, scores[column]), max(second, min(first, scores[column]))
    scores[-2], scores[-1] = first, second


@inlined
def _island(scores: Array, rows: Array, column: int, switch: float, unknown_share: float) -> Any:
    """The most that a run of the words can gain by leaving this column, less the changes. It is Kadane's algorithm."""
    cost, share, run, gain = np.float32(switch), np.float32(unknown_share), np.float32(0), np.float32(0)
    for row in rows:
        own, unknown, first, second = scores[row, column], share * scores[row, -3], scores[row, -2], scores[row, -1]
        run = max(run, -cost) + max(second if own == first else first, unknown) - (own if own else -unknown)
        gain = max(gain, run)
    return max(gain - cost, run)


@inlined
def _may_be_mixed(scores: Array, rows: Array, column: int, rule: Any, size: Any, lines: bool) -> Any:
    """Whether another language, known or not, gains enough in the opening of a text of this `size`.

    The longer the text, the more it must gain. But notices in a labelled language may hide a few words of message.
    """
    later, is_known = max(size / READ - 1, 0), column < scores.shape[1] - 3
    gain = _island(scores, rows, column, rule.switch, 1.0 * is_known)
    if not rule.labelled:
        return gain > 1.5 * rule.switch + later * _SLIGHT * scores[0, column]
    if gain > rule.switch * (later + 0.5):
        return True
    at_best = rule.switch * (_AT_LINE if lines else _AT_SENTENCE)
    return is_known and (lines or size > _NOTICE) and _island(scores, rows, column, at_best, 0.0) > rule.switch * later


@inlined
def _advance(before: Array, scores: Array, switch: float, after: Array) -> None:
    """A step of Viterbi's algorithm, between the best totals of the readings that end in each language."""
    changed = before[find_argmax(before)] - np.float32(switch)
    for column in range(len(before)):
        after[column] = max(before[column], changed) + scores[column]


@kernel
def detect(
    spans: Array, folding: Array, ngram: int, slots: Array, keys: Array, table: Array, masks: Array, rules: Array,
    arena: Array, scratch: Array, best: Array, mixed: Array, totals: Array,
) -> int:  # fmt: skip
    """Write in `best` the column of `table` with the highest sum over a text's features, or NONE if the rule refuses.

    `mixed` comes in with whether the text has several lines. It goes out with whether it has no word, or some that fit
    another language far better. If `totals` has rows, they get the sums, and then that of an unknown language.
    Returns `best[0]`.
    `masks` is `LanguageCues.feature_masks`, and `rules` comes from `Detector._build_rule_records`.
    `scratch` has the scores of WORDS words, each with three more numbers than there are languages, then a _CACHE_ENTRY
    for each of those words, and then MAX_LISTS penalties.
    """
    reader, used = open_reader(spans, folding, ngram, slots, keys, len(keys) - 1, arena), u64(2)
    will_read(reader, table)
    scores = scratch[: WORDS * (len(rules) + 3)].reshape(WORDS, len(rules) + 3)
    cache = view_at(scratch[scores.size :].ctypes.data, WORDS, _CACHE_ENTRY)
    penalties = scratch[scores.size + _CACHE_SIZE :]
    sums, part = scores[0, :-2], scores[1]
    for row in range(len(spans)):
        first, end = words_of(reader, spans, row, u64(READ))
        block, lines = first, mixed[row]
        sums[:] = 0
        while first < end:
            block, first = first, next_block(reader, first, end)
            if used + first - block > u64(len(scores)):
                used = u64(2)
                clear_notes(reader)
            first_new = used
            for word in range(block, first):
                if note_of(reader, word) == 0:
                    _write_word_scores(reader, word, table, rules[0].unknown, scores[used])
                    set_note(reader, word, used)
                    used += ONE
                reader.found[word - block] = note_of(reader, word)
            for index in range(first_new, used):  # Reading a masked store at once would stall the processor.
                _write_top_scores(scores[index])
                cache[index].language = NONE
            multiply_row(reader.found[: first - block], _ONES, (0, np.int64(first - block)), scores, part)
            for column in range(len(sums)):
                sums[column] += part[column]
        for column in range(len(sums) if len(totals) else 0):
            totals[row, column] = sums[column]
        language = find_argmax(sums[:-1])
        rule, best[row], mixed[row] = rules[language], NONE, block == end
        if sums[language] > 0:
            evidence = _sum_evidence(reader, block, end, table, masks, language, rule, cache, penalties)
            last, length, _ = unpack(reader.words[end - ONE])
            unread = max(1 - (last + length - unpack(reader.words[block])[0]) / READ, 0.0)
            best[row] = language if evidence + (0 if rule.labelled else rule.slack * unread) >= rule.doubt else NONE
            column = language if best[row] != NONE else find_argmax(sums)
            rows, size = reader.found[: end - block], length_of(spans[row, 0], spans[row, 1])
            mixed[row] = _may_be_mixed(scores, rows, column, rule, size, lines)
    return int(best[0]) if len(spans) else NONE


@merged
def _switch_after(word: Array, switch: float) -> Any:
    line, sentence = what_ends(word[0], word[1])
    return np.float32(switch * (_AT_LINE if line else _AT_SENTENCE if sentence else _WITHIN))


@kernel
def segment(words: Array, bounds: Array, totals: Array, switch: float, columns: Array) -> bool:
    """Write the column of each word's `totals` that is on its text's best path. The totals are overwritten.

    Returns whether any path changes column.
    """
    changes = False
    for text in range(len(bounds) - 1):
        first, end = bounds[text], bounds[text + 1]
        for row in range(first, end):
            scores = totals[row]
            for at in range(len(scores) - 1):  # A word counts against a language that has seen nothing of it.
                scores[at] = scores[at] if scores[at] else -scores[-1]
            if row > first:
                _advance(totals[row - 1], scores, _switch_after(words[row - 1], switch), scores)
        for row in range(end - 1, first - 1, -1):
            column = find_argmax(totals[row])
            if row + 1 < end:
                if totals[row, columns[row + 1]] < totals[row, column] - _switch_after(words[row], switch):
                    changes = True
                else:
                    column = columns[row + 1]
            columns[row] = column
    return changes
