"""Turns texts into sparse rows of weighted features.

A call looks up each distinct word once, and then caches it. Where few words would recur, as in a small call or in a
script without spaces, each is looked up afresh. Both ways list a text's features in the order of their first use.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel
from clx.text.kernels.hashing import home_of, learn, look_up, slot_of
from clx.text.kernels.intrinsics import STRIDE, copy_stride, fetch_ahead, fill_stride, view_at
from clx.text.kernels.words import LETTER, LONGEST_WORD, MOST_FOLDED, ONE, cut_word, marked_key, scan, unpack, word_key

_BLOCK = 512  # words that go through each stage together
_BLOCK_FEATURES = _BLOCK * 2 * LONGEST_WORD + 16  # the most that a block has, and room to copy past the end
_CACHE_SLOTS = 1 << 17
_CACHE_POOL = 1 << 21
_GROUP_TEXTS, _GROUP_CHARACTERS = 64, 4096  # Short texts are scanned and looked up together, up to about this.
_SMALL_CALL = 4096  # characters
_GROUP = 12  # where it starts in the arena, after the state
_STATE = _GROUP + _GROUP_TEXTS + 2  # even, to keep a cached word in one line
_FIXED_ARENA = _STATE + 2 * _CACHE_SLOTS + _CACHE_POOL // 2 + 2 * _BLOCK + 2 * _BLOCK_FEATURES

# The places in a reader's state: the sizes of its cache, pool and vocabulary, its group's rows, and the placed words.
_CACHED, _POOLED, _KNOWN, _FIRST_ROW, _END_ROW, _FIRST_PLACED, _END_PLACED = range(7)
# Then the call's size, whether the group goes without the cache, and the address and row size of the table to fetch.
_CALL, _AFRESH, _TABLE, _WIDTH = range(7, 11)
_LOW_11, _LOW_12, _LOW_16, _WHOLE = u64(0x7FF), u64(0xFFF), u64(0xFFFF), u64(27)
_ALL = u64(1 << 40)
_LOG_COUNT = (1 + np.log(np.arange(256).clip(1))).astype(np.float32)


class WordReader(NamedTuple):
    """A vocabulary, and the memory that a call works in.

    `keys[1:]` are the vocabulary and `slots` is its index; number 0 stands for every other feature.
    """

    folding: Array
    ngram: Any
    slots: Array
    keys: Array
    state: Array
    group: Array  # for each text of the group, where its words start
    # a word's key, then `start in pool << 40 | known features << 28 | whole << 27 | all << 16 | times in the block`
    cache: Array
    pool: Array  # feature numbers
    places: Array  # of a block's words in the cache
    missed: Array
    gram_keys: Array
    found: Array  # a block's known features
    times: Array  # how often the word of each is in the block
    prefixes: Array
    entries: Array
    words: Array


def arena_size(longest: int) -> int:
    return _FIXED_ARENA + 3 * (_GROUP_CHARACTERS + MOST_FOLDED * longest + 2 + int(STRIDE))


@inlined
def open_reader(
    spans: Array, folding: Array, ngram: int, slots: Array, keys: Array, known: int, arena: Array
) -> WordReader:
    """Lay out `arena`, which has `arena_size` numbers."""
    size = 0
    for row in range(len(spans)):
        size += int(np.int64(spans[row, 1] >> u64(3)))
    # The cache is emptied at each call, so it is kept in proportion to the input. It is emptied again
    # when half full, and the other half holds any block.
    capacity = 2
    while capacity < min(_CACHE_SLOTS, max(size // 12, 2 * min(MOST_FOLDED * size, _BLOCK) + 2)):
        capacity *= 2
    arena[_CACHED], arena[_POOLED], arena[_KNOWN], arena[_END_ROW] = capacity, 0, known, 0
    arena[_CALL], arena[_TABLE], arena[_WIDTH] = size, arena.ctypes.data, 0
    pool = _STATE + 2 * _CACHE_SLOTS
    places = pool + _CACHE_POOL // 2
    gram_keys = places + 2 * _BLOCK
    found, rest, third = gram_keys + _BLOCK_FEATURES, arena[_FIXED_ARENA:], (len(arena) - _FIXED_ARENA) // 3
    return WordReader(
        folding,
        u64(ngram),
        slots,
        keys,
        arena[:_GROUP],
        arena[_GROUP:_STATE],
        arena[_STATE : _STATE + 2 * capacity],
        view_at(arena[pool:].ctypes.data, _CACHE_POOL, np.uint32),
        arena[places : places + _BLOCK],
        arena[places + _BLOCK : gram_keys],
        arena[gram_keys:found],
        view_at(arena[found:].ctypes.data, _BLOCK_FEATURES, np.uint32),
        view_at(arena[found + _BLOCK_FEATURES // 2 :].ctypes.data, _BLOCK_FEATURES, np.uint32),
        rest[:third],
        view_at(rest[third:].ctypes.data, third, np.uint32),
        rest[2 * third :],
    )


@inlined
def will_read(reader: WordReader, table: Array) -> None:
    """Have the reader fetch each feature's row of this table ahead, while it waits for other memory anyway."""
    reader.state[_TABLE], reader.state[_WIDTH] = table.ctypes.data, table.strides[0]


@kernel
def _scan_group(reader: WordReader, spans: Array, row: int, most: Any) -> None:
    state, group, count, size, found = reader.state, reader.group, 0, u64(0), u64(0)
    while row + count < len(spans) and count < _GROUP_TEXTS and size < _GROUP_CHARACTERS and found < _BLOCK // 2:
        group[count] = found
        size, found = scan(
            spans[row + count, 0], spans[row + count, 1], most, size, found,
            reader.folding, reader.prefixes, reader.entries, reader.words,
        )  # fmt: skip
        count += 1
    group[count], state[_FIRST_ROW], state[_END_ROW], state[_END_PLACED] = found, row, row + count, 0
    unspaced = u64(0)
    for word in range(found):
        unspaced += u64(unpack(reader.words[word])[2] != u64(LETTER))
    state[_AFRESH] = state[_CALL] < _SMALL_CALL or u64(3) * unspaced > found


@inlined
def words_of(reader: WordReader, spans: Array, row: int, most: Any) -> Any:
    """Return where a text's words start and end in `words`. Rows must be asked for in order."""
    if u64(row) >= reader.state[_END_ROW]:
        _scan_group(reader, spans, row, most)
    at = row - np.int64(reader.state[_FIRST_ROW])
    return reader.group[at], reader.group[at + 1]


@inlined
def _find_words(words: Array, prefixes: Array, ngram: Any, cache: Array, places: Array, new: Array, keys: Array) -> Any:
    """Set each word's place in the cache. A word that was not there is cut, and its features join `keys`.

    Returns the places of those words, and the keys. Their spans point into `keys`.
    """
    mask = u64(len(cache) - 2)
    misses = u64(0)
    for word in range(u64(len(words))):
        keys[word] = marked_key(prefixes, words[word])
        places[word] = home_of(keys[word], len(cache)) & mask
        fetch_ahead(cache, places[word])
    for word in range(u64(len(words))):  # Most words are at the first place tried.
        new[misses] = word
        misses += u64(cache[places[word]] != keys[word])
    added, grams = u64(0), u64(0)
    for word in new[:misses]:
        key, at = marked_key(prefixes, words[word]), places[word]
        while min(cache[at], cache[at] ^ key) != 0:
            at = (at + u64(2)) & mask
        places[word] = at
        if cache[at] == 0:
            before, grams = grams, cut_word(prefixes, words[word], ngram, keys, grams)
            cache[at], cache[at + ONE] = key, before << u64(40) | grams - before << u64(16)
            new[added] = at
            added += ONE
    return new[:added], keys[:grams]


@inlined
def _add_words(words: Array, prefixes: Array, ngram: Any, cache: Array, places: Array, keys: Array) -> Any:
    """Do `_find_words` as if each word were new. They take the first places, so the cache need not be empty."""
    grams = u64(0)
    for word in range(u64(len(words))):
        before, grams = grams, cut_word(prefixes, words[word], ngram, keys, grams)
        at = places[word] = u64(2) * word
        cache[at], cache[at + ONE] = words[word], before << u64(40) | grams - before << u64(16)
    return places[: len(words)], keys[:grams]


@kernel
def _keep_known(reader: WordReader, wanted: Array, out: Array, size: Any) -> Any:
    """Append the known features among `wanted` to `out[:size]`, and return the new size.

    `times[i]` becomes the size before `wanted[i]`. New features join the vocabulary while `keys` has room.
    """
    state, numbers = reader.state, reader.times
    if state[_KNOWN] + ONE < len(reader.keys):
        state[_KNOWN] = learn(wanted, reader.slots, reader.keys, state[_KNOWN])
    look_up(wanted, reader.slots, reader.keys, numbers, reader.found)
    for at in range(u64(len(wanted))):
        number, numbers[at] = numbers[at], size
        out[size] = number - ONE
        size += u64(number != 0)
    numbers[len(wanted)] = size
    return size


@kernel
def _place(reader: WordReader, first: Any) -> None:
    """Put a block of the group's words in the cache."""
    state, cache, places, starts = reader.state, reader.cache, reader.places, reader.times
    small = state[_CALL] < _SMALL_CALL
    if small:
        state[_POOLED] = 0
    elif state[_CACHED] > u64(len(cache) // 4) or state[_POOLED] > u64(_CACHE_POOL - _BLOCK_FEATURES):
        cache[:] = 0
        state[_CACHED] = state[_POOLED] = 0
    end = min(first + u64(_BLOCK), reader.group[state[_END_ROW] - state[_FIRST_ROW]])
    block, state[_FIRST_PLACED], state[_END_PLACED] = reader.words[first:end], first, end
    if small:
        new, wanted = _add_words(block, reader.prefixes, reader.ngram, cache, places, reader.gram_keys)
    else:
        new, wanted = _find_words(block, reader.prefixes, reader.ngram, cache, places, reader.missed, reader.gram_keys)
    before, table, width = state[_POOLED], view_at(state[_TABLE], 0, np.uint8), state[_WIDTH]
    state[_POOLED] = _keep_known(reader, wanted, reader.pool, before)
    for at in range(before, state[_POOLED]):
        fetch_ahead(table, reader.pool[at] * width)
    for place in new:
        key, length = cache[place + ONE] >> u64(40), cache[place + ONE] >> u64(16) & _LOW_11
        start, stop = u64(starts[key]), u64(starts[key + length])
        whole = u64(starts[key + ONE] != start) & u64(unpack(cache[place])[2] == u64(LETTER))
        cache[place + ONE] = start << u64(40) | stop - start << u64(28) | whole << _WHOLE | length << u64(16)
    state[_CACHED] += u64(len(new))


@inlined
def features_of(reader: WordReader, word: Any) -> Any:
    """Return a word's known features, its number of features, and whether the first known one is the whole word.

    The word must be in the latest block.
    """
    span = reader.cache[reader.places[word - reader.state[_FIRST_PLACED]] + ONE]
    known = reader.pool[span >> u64(40) : (span >> u64(40)) + (span >> u64(28) & _LOW_12)]
    return known, span >> u64(16) & _LOW_11, span >> _WHOLE & ONE != 0


@inlined
def note_of(reader: WordReader, word: Any) -> Any:
    """A caller that never gathers may keep 16 bits with each cached word of the latest block. At first they are 0."""
    return reader.cache[reader.places[word - reader.state[_FIRST_PLACED]] + ONE] & _LOW_16


@inlined
def set_note(reader: WordReader, word: Any, note: Any) -> None:
    reader.cache[reader.places[word - reader.state[_FIRST_PLACED]] + ONE] += note


@inlined
def clear_notes(reader: WordReader) -> None:
    for at in range(1, len(reader.cache), 2):
        reader.cache[at] &= ~_LOW_16


@inlined
def next_block(reader: WordReader, first: Any, end: Any) -> Any:
    """Put the next block of `words[first:end]` in the cache, and return its end."""
    end = min(first + u64(_BLOCK), end)
    if end > reader.state[_END_PLACED]:
        _place(reader, first)
    return end


@inlined
def _gather(reader: WordReader, first: Any, end: Any) -> Any:
    """List the known features of `words[first:end]`, which are in the latest block, in `found`, once for each word.

    Returns the length of the list, the number of the words' known features, and that of all their features.
    """
    state, cache, pool, found = reader.state, reader.cache, reader.pool, reader.found
    distinct, size, known, total = u64(0), u64(0), u64(0), u64(0)
    for place in reader.places[first - state[_FIRST_PLACED] : end - state[_FIRST_PLACED]]:
        span = cache[place + ONE]
        cache[place + ONE], reader.missed[distinct] = span + ONE, place
        distinct += u64(span & _LOW_16 == 0)
        fetch_ahead(pool, span >> u64(40))
    for place in reader.missed[:distinct]:
        span = cache[place + ONE]
        start, length, times = span >> u64(40), span >> u64(28) & _LOW_12, span & _LOW_16
        cache[place + ONE] = span - times
        # Copying a fixed number, some too many, is faster than a loop whose end cannot be predicted.
        copy_stride(pool, start, found, size)
        fill_stride(reader.times, size, times)
        for part in range(STRIDE, length):
            found[size + part], reader.times[size + part] = pool[start + part], times
        size, known, total = size + length, known + times * length, total + times * (span >> u64(16) & _LOW_11)
    return size, known, total


@inlined
def _gather_afresh(reader: WordReader, first: Any, end: Any) -> Any:
    """Do `_gather` without the cache. A word that recurs is listed again."""
    total = u64(0)
    for word in range(first, end):
        total = cut_word(reader.prefixes, reader.words[word], reader.ngram, reader.gram_keys, total)
    size = _keep_known(reader, reader.gram_keys[:total], reader.found, u64(0))
    for at in range(size):
        reader.times[at] = 1
    return size, size, total


def counts_size(features: int) -> int:
    """A count is a byte, so that all stay in the processor's cache. Four more bytes take what does not fit in it."""
    return 5 * (features + -features % 4)


@inlined
def _count(reader: WordReader, size: Any, idf: Array, counts: Array, extra: Array, indices: Array, written: Any) -> Any:
    """Count `found[:size]`, and append those that are new to `indices[:written]`.

    Returns its new end, and whether a count went into `extra`.
    """
    table, width, large = view_at(reader.state[_TABLE], 0, np.uint8), reader.state[_WIDTH], False
    for at in range(size):
        feature = indices[written] = reader.found[at]
        fetch_ahead(idf, u64(feature))
        fetch_ahead(table, feature * width)
        before = u64(counts[feature])
        after = before + reader.times[at]
        if after >= u64(len(_LOG_COUNT)):
            extra[feature], after, large = extra[feature] + after - ONE, ONE, True
        counts[feature], written = after, written + u64(before == 0)
    return written, large


@kernel
def weigh(reader: WordReader, spans: Array, row: int, idf: Array, counts: Array, indices: Array, values: Array) -> Any:
    """Write φ of a text at the start of `indices` and `values`, and return its length.

    Also returned are the share of the text's features that are known, and φ's squared norm before it was scaled.
    `counts` has `counts_size` bytes, which are zero before and after. With an empty `idf`, a feature's value is its
    share of all the text's features.
    """
    first, end = words_of(reader, spans, row, _ALL)
    extra = view_at(counts[len(counts) // 5 :].ctypes.data, len(counts) // 5, np.uint32)
    written, known, total, any_large = u64(0), u64(0), u64(0), False
    while first < end:
        start, first = first, min(first + u64(_BLOCK), end)
        if reader.state[_AFRESH]:
            size, more_known, more = _gather_afresh(reader, start, first)
        else:
            size, more_known, more = _gather(reader, start, next_block(reader, start, end))
        written, large = _count(reader, size, idf, counts, extra, indices, written)
        known, total, any_large = known + more_known, total + more, any_large or large
    if len(idf) and not any_large:  # A call to `log` here, however rare, would keep the values out of registers.
        for at in range(written):
            feature = np.uint32(indices[at])
            values[at], counts[feature] = idf[feature] * _LOG_COUNT[counts[feature]], 0
    else:
        for at in range(written):
            feature = np.uint32(indices[at])
            times, counts[feature] = u64(counts[feature]), 0
            if any_large:
                times, extra[feature] = times + extra[feature], 0
            if len(idf) == 0:
                values[at] = np.float32(times) / np.float32(total)
            elif times < u64(len(_LOG_COUNT)):
                values[at] = idf[feature] * _LOG_COUNT[times]
            else:
                values[at] = idf[feature] * np.float32(1 + np.log(times))
    if len(idf) == 0:
        return written, 1.0, 1.0
    return written, known / max(total, ONE), _normalise(values[:written])


@njit(fastmath={"reassoc"}, error_model="numpy", _nrt=False)
def _normalise(values: Array) -> float:
    squares = 0.0
    for at in range(u64(len(values))):
        squares += np.float64(values[at]) ** 2
    scale = np.float32(1 / np.sqrt(squares))
    for at in range(u64(len(values))):
        values[at] *= scale
    return squares


@kernel
def featurise(
    spans: Array, folding: Array, ngram: int, slots: Array, keys: Array, known: int, arena: Array,
    idf: Array, counts: Array, indptr: Array, indices: Array, values: Array,
) -> int:  # fmt: skip
    """Write φ of each span's text as a CSR row, and return the vocabulary's size."""
    reader = open_reader(spans, folding, ngram, slots, keys, known, arena)
    written = indptr[0] = np.int64(0)
    for row in range(len(spans)):
        written += np.int64(weigh(reader, spans, row, idf, counts, indices[written:], values[written:])[0])
        indptr[row + 1] = written
    return int(reader.state[_KNOWN])


@kernel
def spell(
    spans: Array, folding: Array, ngram: int, slots: Array, keys: Array, known: int, arena: Array,
    seen: Array, out: Array,
) -> int:  # fmt: skip
    """List in `out` each known n-gram of each known word that is not yet `seen`, after its word. Returns how many."""
    reader, size = open_reader(spans, folding, ngram, slots, keys, known, arena), 0
    prefixes, words, gram_keys = reader.prefixes, reader.words, reader.gram_keys
    for row in range(len(spans)):
        first, end = words_of(reader, spans, row, _ALL)
        for word in words[first:end]:
            number = slots[slot_of(word_key(prefixes, word), slots, keys)]
            if number and not seen[number] and unpack(word)[2] == u64(LETTER):
                seen[number] = True
                for key in gram_keys[1 : cut_word(prefixes, word, u64(ngram), gram_keys, u64(0))]:
                    gram = slots[slot_of(key, slots, keys)]
                    if gram:
                        out[size, 0], out[size, 1] = number - 1, gram - 1
                        size += 1
    return size
