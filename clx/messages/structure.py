"""Splits one text into blocks by its structure: HTML, the parts of a mail or chat, and links."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.messages.headers import BLANKS
from clx.messages.kernels import LINKS, MAIL, MARKUP, MAY_CHANGE, flag_all, locate_and_flag
from clx.messages.kinds import Kind
from clx.messages.links import between_links, has_letter
from clx.messages.mail import split_mail
from clx.messages.markup import visible_extents, visible_text
from clx.text.texts import Texts

Extents = NDArray[np.int64]
"""Shape (characters, 2): each character's start and end in the original text. Added white space has an empty extent."""

_MAX_CAPTION_LENGTH = 10  # Beside a text of at most so many characters, a link's path is part of the message.
_LINK_PATH = re.compile(r"[<\[(]?(?i:(?:https?|ftp)://|www\.)[^/?#]*+/([^?#>\])]*+)")
_PATH_WORD = re.compile(r"(?<![^\W_])(?<!%)[^\W\d_]{3,20}+(?![^\W_])")


class Block(NamedTuple):
    text: str
    kind: Kind = Kind.MESSAGE
    depth: int = 0
    """0 in the newest message, 1 in the message that it quotes, and so on."""
    extents: Extents | None = None
    is_section: bool = False
    """Whether the text has the structure of a mail or a chat."""

    def extract(self, ranges: list[tuple[int, int]], separator: str) -> "Block":
        """Return the block with only these character `ranges`, joined by the one-character `separator`."""
        text = separator.join(self.text[start:end] for start, end in ranges)
        if self.extents is None:
            return Block(text, self.kind, self.depth, None, self.is_section)
        parts = []
        for start, end in ranges:
            parts += [self.extents[start:end], self.extents[[max(end - 1, 0)]][:, [1, 1]]]
        return Block(text, self.kind, self.depth, np.concatenate(parts[:-1]), self.is_section)


def flag_texts(texts: Texts) -> NDArray[np.uint8]:
    """Return each text's flags, which kernels.py defines."""
    flags = np.empty(len(texts), np.uint8)
    flag_all(texts.spans, flags)
    return flags


def split_blocks(text: str, flags: int = MAY_CHANGE, with_extents: bool = False) -> list[Block]:
    """Return at least one block. The text's `flags` skip the steps that would change nothing."""
    extents = np.array(visible_extents(text), np.int64).reshape(-1, 2) if with_extents else None
    if flags & MARKUP:
        text = visible_text(text)
        flags = locate_and_flag(id(text), np.empty((1, 2), np.uint64))
        flags |= MAY_CHANGE * bool(flags & MARKUP)
    blocks = [Block(text, extents=extents)]
    if flags & MAIL and (sections := split_mail(text)):
        blocks = [
            Block(text, kind, depth, extents, True).extract([(start, start + len(line)) for start, line in lines], "\n")
            for kind, depth, lines in sections
        ]
    return _separate_links(blocks) if flags & LINKS else blocks


def _separate_links(blocks: list[Block]) -> list[Block]:
    """Remove links and addresses, and add a block with the words of the newest message's link paths."""
    gaps = [between_links(block.text) for block in blocks]
    if not any(has_letter(block.text, ranges) for block, ranges in zip(blocks, gaps, strict=True)):
        return blocks
    separated = []
    for block, ranges in zip(blocks, gaps, strict=True):
        if len(ranges) == 1:
            separated.append(block)
            continue
        if trimmed := _trim_ranges(block.text, ranges):
            separated.append(block.extract(trimmed, " "))
        if block.kind == Kind.MESSAGE and (words := _find_path_words(block.text, ranges)):
            is_short = sum(end - start for start, end in trimmed) <= _MAX_CAPTION_LENGTH
            separated.append(block._replace(kind=Kind.MESSAGE if is_short else Kind.LINK).extract(words, " "))
    return separated


def _find_path_words(text: str, gaps: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the ranges of the words in the paths of the links that lie between the `gaps`."""
    paths = (_LINK_PATH.match(text, start, end) for (_, start), (end, _) in pairwise(gaps))
    return [word.span() for path in paths if path for word in _PATH_WORD.finditer(text, *path.span(1))]


def _trim_ranges(text: str, gaps: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the `gaps` between links without the spaces next to the links, and without empty ones."""
    trimmed: list[tuple[int, int]] = []
    for index, (start, end) in enumerate(gaps):
        gap = text[start:end]
        start += len(gap) - len(gap.lstrip(" " if trimmed else BLANKS))
        end -= len(gap) - len(gap.rstrip(" " if index < len(gaps) - 1 else BLANKS))
        if start < end:
            trimmed.append((start, end))
    while trimmed and not text[slice(*trimmed[-1])].strip(BLANKS):
        trimmed.pop()
    return [*trimmed[:-1], *((start, start + len(text[start:end].rstrip(BLANKS))) for start, end in trimmed[-1:])]
