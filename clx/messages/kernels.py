"""Tells cheaply which texts may have markup, links or the parts of a mail. It may flag too many, but misses none.

Vector comparisons skip to the few characters that matter. All else reads a text of any width through `_item`, so that
it is compiled once.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel, merged
from clx.messages import phrases
from clx.messages.headers import (
    CHAT_OPENING_LINES,
    LONGEST_ATTRIBUTION,
    LONGEST_PHRASE_LINE,
    MAX_SPEAKER_PREFIX,
    SHORTEST_FRAMED,
)
from clx.text.kernels.intrinsics import STRIDE, lanes_between, lowest_bit, view_at
from clx.text.kernels.spans import locate
from clx.text.kernels.words import MULTIPLIER, ONE

MARKUP, MAIL, LINKS = 1, 2, 4
"""The flags of a text that each of these steps may change. MARKUP implies the other two."""
MAY_CHANGE = MARKUP | MAIL | LINKS
PARAGRAPHS, LINES = 8, 16
"""The flags of a text with two lines that are not blank: with a blank line between, and with or without."""

_KEY_ITEMS = 8


def _forms(listed: list[str]) -> list[bytes]:
    """The low bytes of the phrases, in UTF-8 and in characters."""
    return [form for utf8 in phrases.spellings(listed) for form in (utf8, utf8.decode().encode("utf-16-le")[::2])]


def _key(form: bytes) -> int:
    return int.from_bytes(form) | int.from_bytes(b" " * len(form))


def _phrase_filter() -> Array:
    """A Bloom filter of how the phrases start."""
    ends = [space + mark for space in ("", " ", "\xa0") for mark in ":：*"]
    labels = [label + end for label in phrases.HEADERS["from"] for end in ends]
    prefix_ends = [*ends, "[", "(", "^"]
    labels += [prefix + end for prefix in phrases.SUBJECT_PREFIXES for end in prefix_ends]
    starts = phrases.CLOSINGS + phrases.SENT_FROM + phrases.ORIGINALS + phrases.FORWARDS + labels
    keys = {_key(form[:_KEY_ITEMS]) for form in _forms(starts)}
    hashes, words = np.array(list(keys), np.uint64) * MULTIPLIER, np.zeros(4096, np.uint64)
    for shift in (34, 40, 46):
        np.bitwise_or.at(words, hashes >> u64(52), ONE << (hashes >> u64(shift) & u64(63)))
    return words


_PHRASES = _phrase_filter()
_REPLY_KEYS = np.array(
    sorted({_key(form[:_KEY_ITEMS]) ^ _key(form[-_KEY_ITEMS:]) >> 1 for form in _forms(phrases.REPLY_ABOVE)}), np.uint64
)
"""The first and last items of each line of a help desk."""


@inlined
def _lanes(text: Array, at: Any) -> Any:
    found = lanes_between(text, at, u64(0x0A), u64(0x0A)) | lanes_between(text, at, u64(0x3A), u64(0x3C))
    # However "www" lies across two loads, one of them has a pair.
    w = lanes_between(text, at, u64(0x77), u64(0x77)) | lanes_between(text, at, u64(0x57), u64(0x57))
    dash = lanes_between(text, at, u64(0x2D), u64(0x2D))  # The same goes for "---".
    return found | lanes_between(text, at, u64(0x40), u64(0x40)) | w & w >> ONE | dash & dash >> ONE


@merged
def _skip(text: Array, at: Any) -> Any:
    """The first place from `at` with a line break, one of `:;<@`, "ww" or "--", or else the size (STRIDE or more)."""
    last = u64(len(text)) - STRIDE
    while True:
        load = min(at, last)
        found = _lanes(text, load) >> at - load
        if found:
            return at + lowest_bit(found)
        if at >= last:
            return last + STRIDE
        at += STRIDE


@merged
def _item(address: Any, size: int, width: int, at: int) -> Any:
    """The character or byte at this place, or 0 outside the text."""
    if u64(at) >= u64(size):
        return 0
    if width < 2:
        return np.int64(view_at(address, size, np.uint8)[u64(at)])
    if width == 2:
        return np.int64(view_at(address, size, np.uint16)[u64(at)])
    return np.int64(view_at(address, size, np.uint32)[u64(at)])


@kernel
def _sign(address: Any, size: int, width: int, at: int, code: int) -> Any:
    """MARKUP if this character may belong to a tag or an entity, LINKS if to a link or an address, or else 0."""
    before, after = _item(address, size, width, at - 1), _item(address, size, width, at + 1)
    if code == 0x3C:
        return MARKUP * (0x61 <= after | 0x20 <= 0x7A or after == 0x2F or after == 0x21)
    if code | 0x20 == 0x77:
        return LINKS * (after | 0x20 == 0x77 and _item(address, size, width, at + 2) == 0x2E)
    if code == 0x3A:
        pair = (_item(address, size, width, at - 2) | 0x20) << 8 | before | 0x20
        return LINKS * (after == 0x2F or (after > 0x20 and (pair == 0x746F or pair == 0x6964)))  # mailto:, cid:
    if code == 0x40 and before > 0x20:
        step, goal, reach = 1, 0x2E, 128  # to the dot of a domain
    elif code == 0x3B:
        step, goal, reach = -1, 0x26, 33  # back to the ampersand
    else:
        return 0
    for distance in range(1, reach + 1):
        other = _item(address, size, width, at + step * distance)
        if other == goal:
            return MARKUP if step < 0 else LINKS * (_item(address, size, width, at + distance + 1) > 0x2C)
        if other <= 0x20:
            break
    return 0


@kernel
def _starts_phrase(address: Any, size: int, width: int, start: int, end: int) -> bool:
    step = max(width, 1)
    data, key, found = view_at(address, size * step, np.uint8), u64(0), u64(0)
    for at in range(start, min(start + _KEY_ITEMS, end)):
        key = key << u64(8) | u64(data[u64(at * step)] | 0x20)
        bits = key * MULTIPLIER
        word = _PHRASES[bits >> u64(52)]
        one, two, three = bits >> u64(34) & u64(63), bits >> u64(40) & u64(63), bits >> u64(46) & u64(63)
        found |= word >> one & word >> two & word >> three
    return bool(found & ONE)


@merged
def _is_letter(code: int) -> bool:
    return code > 0x7F or 0x61 <= code | 0x20 <= 0x7A


@kernel
def _is_reply_line(address: Any, size: int, width: int, start: int, end: int) -> bool:
    """Both ends count, since many a plain line starts with "Please"."""
    while start < end and not _is_letter(_item(address, size, width, start)):
        start += 1
    while start < end and not _is_letter(_item(address, size, width, end - 1)):
        end -= 1
    if end - start < _KEY_ITEMS:
        return False
    step = max(width, 1)
    data, head, tail = view_at(address, size * step, np.uint8), u64(0), u64(0)
    for at in range(_KEY_ITEMS):
        head = head << u64(8) | u64(data[u64((start + at) * step)] | 0x20)
        tail = tail << u64(8) | u64(data[u64((end - _KEY_ITEMS + at) * step)] | 0x20)
    key, low, count = head ^ tail >> ONE, 0, len(_REPLY_KEYS)
    while count > 1:
        half = count >> 1
        low, count = low + half * (_REPLY_KEYS[low + half] <= key), count - half
    return bool(_REPLY_KEYS[low] == key)


@kernel
def _is_inner_break(address: Any, size: int, width: int, at: int, code: int) -> bool:
    """Whether a rule's words may follow this dash, the last of its run, or a quote this colon of an attribution."""
    after = at + 1 + (_item(address, size, width, at + 1) == 0x20)
    scale = 1 if width else 4
    if code == 0x2D:
        if _item(address, size, width, at - 1) != 0x2D or _item(address, size, width, at - 2) != 0x2D:
            return False
        return bool(_starts_phrase(address, size, width, after, size))
    if _item(address, size, width, after) != 0x3E or _item(address, size, width, after + 1) != 0x20:
        return False
    if 0x30 <= _item(address, size, width, after + 2) <= 0x39:
        return False
    digits = 0
    for before in range(max(at - LONGEST_ATTRIBUTION * scale, 0), at):
        digits += 0x30 <= _item(address, size, width, before) <= 0x39
    return digits >= 4  # as any date has


@kernel
def _is_mail_line(address: Any, size: int, width: int, earlier: int, start: int, end: int, linked: bool) -> bool:
    """Whether a rule for mail may apply to this line, which is stripped. The line before it starts at `earlier`."""
    first, second = _item(address, size, width, start), _item(address, size, width, start + 1)
    scale, wide_colon = (1, 0xFF1A) if width else (4, 0x9A)  # UTF-8 has up to four bytes a character.
    if first == 0x3E or (first == 0x2D and second == 0x2D and end - start <= 4):
        return True
    for at in range(start, min(end, start + 33 * scale) if linked else start):  # a header with an address
        code = _item(address, size, width, at)
        if code == 0x3A or code == wide_colon:
            return True
    last = _item(address, size, width, end - 1)
    if (last == 0x3A or last == wide_colon) and end - start <= LONGEST_ATTRIBUTION * scale:
        if first | 0x20 == 0x6F and second | 0x20 == 0x6E:  # "On Monday"
            return True
        for at in range(earlier, end):
            code = _item(address, size, width, at)
            if 0x30 <= code <= 0x39 or code == 0x40:
                return True
    if first == 0x2D and second == 0x2D and last == 0x2D and end - start >= SHORTEST_FRAMED:
        for at in range(start, end):  # the time of an attribution between dashes
            if _item(address, size, width, at) == 0x3A and 0x30 <= _item(address, size, width, at + 1) <= 0x39:
                return True
    if end - start > LONGEST_PHRASE_LINE * scale:
        return False
    if _is_reply_line(address, size, width, start, end):
        return True
    while start < end and (first <= 0x20 or first == 0x2A or first == 0x2D or first == 0x3D or first == 0x5F):
        start += 1
        first = _item(address, size, width, start)
    return bool(_starts_phrase(address, size, width, start, end))


@kernel
def _may_name_speaker(address: Any, size: int, width: int, start: int, end: int) -> bool:
    """Return whether the line from `start` to `end` has a colon where a chat line's speaker may end."""
    scale, wide_colon = (1, 0xFF1A) if width else (4, 0x9A)
    for at in range(start + 1, min(end - 1, start + MAX_SPEAKER_PREFIX * scale + 3)):
        code = _item(address, size, width, at)
        if code == 0x3A or (code == wide_colon and (width > 0 or _item(address, size, width, at - 1) == 0xBC)):
            return True
    return False


@merged
def _flags(address: Any, shape: Any) -> Any:
    size, width = np.int64(shape >> u64(3)), np.int64(shape & u64(7))
    flags = at = line = earlier = line_count = speaker_count = np.int64(0)
    begun = blank = linked = False
    while True:
        if size >= 16:
            if width < 2:
                at = np.int64(_skip(view_at(address, size, np.uint8), u64(at)))
            elif width == 2:
                at = np.int64(_skip(view_at(address, size, np.uint16), u64(at)))
            else:
                at = np.int64(_skip(view_at(address, size, np.uint32), u64(at)))
        if at == size and line == 0:
            return flags
        code = _item(address, size, width, at)
        if at == size or code == 0x0A:
            start, end = line, at
            while start < end and _item(address, size, width, start) <= 0x20:
                start += 1
            while start < end and _item(address, size, width, end - 1) <= 0x20:
                end -= 1
            if start < end:
                if begun:
                    flags |= LINES | PARAGRAPHS * blank
                if not flags & MAIL and _is_mail_line(address, size, width, earlier, start, end, linked):
                    flags |= MAIL
                if not begun and _item(address, size, width, start) == 0x5B:  # a tag before a subject's prefix
                    flags |= MAIL
                if line_count < CHAT_OPENING_LINES:
                    speaker_count += _may_name_speaker(address, size, width, start, end)
                begun, line_count = True, line_count + 1
            if at == size:
                return flags | MAIL * (speaker_count > 1 and line_count > 2)
            earlier, line, blank, linked = line, at + 1, start == end, False
        elif not flags & MARKUP:  # With markup, every step runs.
            sign = _sign(address, size, width, at, code)
            flags, linked = flags | sign, linked or (code == 0x40 and sign != 0)
            while code == 0x2D and _item(address, size, width, at + 1) == 0x2D:
                at += 1
            if (code == 0x2D or code == 0x3A) and _is_inner_break(address, size, width, at, code):
                flags |= MAIL
        at += 1


@kernel
def flag_all(spans: Array, flags: Array) -> None:
    """Write each span's flags."""
    for row in range(len(spans)):
        flags[row] = _flags(spans[row, 0], spans[row, 1])


@kernel
def locate_and_flag(identity: int, span: Array) -> int:
    """Write the span of the string with this `id`, and return its flags."""
    locate(identity, span)
    return int(_flags(span[0, 0], span[0, 1]))
